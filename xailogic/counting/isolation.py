"""Run a native counter in the worker process, where a crash cannot end the caller."""

import sys
from collections.abc import Callable

from xailogic.counting.effort import TooHard
from xailogic.errors import SolverError
from xailogic.solvers import isolate
from xailogic.solvers.deadline import Deadline

_MEMORY = 4 << 30
"""By how many bytes a counter may grow the worker."""


def count_in_worker(counter: Callable[..., int], *arguments: object, deadline: Deadline) -> int:
    """Return `counter(*arguments)`, computed in the worker.

    Raises a `LimitError` if the counter gives up, runs out of memory or crashes, so that the caller
    can try another method. Raises `OutOfTime` at the deadline.
    """
    # Earlier work may have used up the worker's address space, so a new worker gets a second try.
    for _ in range(2):
        try:
            outcome = isolate.run(_count, counter, arguments, deadline=deadline, memory=_MEMORY)
            break
        except SolverError as error:
            outcome = TooHard(f"the counter failed: {error}")
    if isinstance(outcome, TooHard):
        raise outcome
    return outcome


def _count(counter: Callable[..., int], arguments: tuple[object, ...]) -> int | TooHard:
    """Call a counter in the worker. `TooHard` is returned, since raising it ends the worker."""
    # A native counter may hand over its count as decimal text, of any length.
    most_digits = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        return counter(*arguments)
    except TooHard as error:
        return error
    finally:
        sys.set_int_max_str_digits(most_digits)
