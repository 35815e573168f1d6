"""Projected model counting of clauses, by Ganak (Sharma, Roy, Soos and Meel, IJCAI 2019).

Ganak's count is probabilistic. It looks up the components that it has already counted by a hash
alone, so a collision would give a wrong count, and its Python binding cannot turn that off. A
result that uses such a count must say so, and must never call it exact.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from xailogic.counting.effort import TooHard
from xailogic.counting.isolation import count_in_worker
from xailogic.solvers import Deadline
from xailogic.solvers.export import GroundFormula


def is_installed() -> bool:
    """Return whether pyganak is installed. It is optional, since few platforms have a wheel."""
    return find_spec("pyganak") is not None


def count_models(formula: GroundFormula, literals: Collection[int], deadline: Deadline) -> int:
    """Count the different ways in which the formula's models give truth values to `literals`.

    Raises a `LimitError` if Ganak is not installed or fails, and `OutOfTime` at the deadline.
    """
    if not is_installed():
        raise TooHard("pyganak is not installed")
    # Variable 1 is always true. It keeps the set from being empty, and changes no count.
    variables = sorted({1, *map(abs, literals)})
    return count_in_worker(_count, formula, variables, deadline=deadline)


def _count(formula: GroundFormula, variables: list[int]) -> int:
    """Run Ganak. This is called in the worker process, which a deadline or Ctrl-C can end."""
    import pyganak

    formula, counter = formula.as_clauses(), pyganak.Counter()
    if not all(formula.clauses):
        return 0
    counter.new_vars(formula.variables)
    counter.add_clauses(formula.clauses)
    counter.set_sampling_set(variables)
    with _silence():
        return int(counter.count())


@contextmanager
def _silence() -> Iterator[None]:
    """Discard standard output, to which Ganak prints a line of progress at any verbosity."""
    kept = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
