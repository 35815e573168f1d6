"""Encode normalised pseudo-Boolean constraints as clauses, with PySAT's encoders."""

from collections.abc import Callable

from xailogic.solvers.constraints import AtLeast

DEFAULT = "binmerge"


def encode(constraint: AtLeast, encoding: str, fresh: Callable[[], int]) -> list[list[int]]:
    """Encode a pseudo-Boolean constraint as clauses.

    The constraint must be normalised, as those that an engine receives are. PySAT's encoders are
    wrong on trivial constraints and on huge weights.

    Parameters
    ----------
    constraint : AtLeast
        Terms of positive weight, the bound that they must reach, and the literal under which the
        constraint applies, or None if it always does.
    encoding : str
        PySAT's encoding: ``"binmerge"``, ``"watchdog"``, ``"mixedradix"`` or ``"adder"``.
    fresh : callable
        Returns an unused variable each time that it is called.

    Returns
    -------
    list of list of int
        Clauses that can be satisfied exactly where the constraint holds.

    Examples
    --------
    >>> from itertools import count
    >>> from pysat.solvers import Solver
    >>> from xailogic.solvers.cnf import encode
    >>> from xailogic.solvers.constraints import AtLeast
    >>> two_of_three = AtLeast([(1, 1), (1, 2), (1, 3)], 2)
    >>> with Solver(bootstrap_with=encode(two_of_three, "binmerge", count(4).__next__)) as solver:
    ...     solver.solve([-1]), solver.solve([-1, -2])
    (True, False)
    """
    from pysat.pb import EncType, PBEnc

    terms, bound, when = constraint
    # PySAT numbers the terms from 1, then the condition, then its own variables. `names` has our
    # literal for each of those numbers.
    names = [0, *(literal for _, literal in terms)]
    inputs, weights = list(range(1, len(names))), [weight for weight, _ in terms]
    method = getattr(EncType, encoding)
    encoded = PBEnc.geq(inputs, weights, bound, encoding=method, conditionals=[len(names)])
    names.append(when or fresh())
    units = [] if when else [[names[-1]]]
    names += [fresh() for _ in range(encoded.nv + 1 - len(names))]
    # A negative index counts from the end, so this makes `names` work for negated numbers too.
    names += [-name for name in reversed(names[1:])]
    return units + [[names[literal] for literal in clause] for clause in encoded.clauses]


def clause_estimate(constraint: AtLeast) -> int:
    """Estimate how many clauses the largest encoding of a constraint takes."""
    ones = sum(weight.bit_count() for weight, _ in constraint.terms)
    slack = sum(weight for weight, _ in constraint.terms) - constraint.bound
    return ones * min(len(constraint.terms), slack)
