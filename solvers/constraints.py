"""Pseudo-Boolean constraints, and the one normal form in which engines receive them.

A *normalised* constraint has positive weights on distinct variables, a total below 2³⁰, and is
neither trivial nor equivalent to clauses.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from xailogic.solvers.digits import split
from xailogic.solvers.interface import Term

Clause = Sequence[int]


class AtLeast(NamedTuple):
    """The constraint that the weights of the true literals reach `bound`.

    It applies wherever the literal `when` is true, or always if that is `None`.
    """

    terms: Sequence[Term]
    bound: int
    when: int | None = None


ClauseOrSum = Clause | AtLeast


def positive(terms: Iterable[Term]) -> tuple[list[Term], int]:
    """Rewrite a sum as terms of positive weight on distinct variables, plus a constant."""
    weights: dict[int, int] = {}
    constant = 0
    for weight, literal in terms:
        if literal < 0:
            constant += weight
            weight, literal = -weight, -literal
        weights[literal] = weights.get(literal, 0) + weight
    constant += sum(weight for weight in weights.values() if weight < 0)
    merged = [
        (weight, variable) if weight > 0 else (-weight, -variable)
        for variable, weight in weights.items()
        if weight
    ]
    return merged, constant


def normalise(constraint: AtLeast, fresh: Callable[[], int]) -> list[ClauseOrSum]:
    """Return clauses and normalised constraints that together say what one constraint does.

    Weights that are too large are split into digits, with carries taken from `fresh`.
    """
    terms, constant = positive(constraint.terms)
    bound, when = constraint.bound - constant, constraint.when
    unless = [] if when is None else [-when]
    if bound <= 0:
        return []
    terms = [(min(weight, bound), literal) for weight, literal in terms]
    slack = sum(weight for weight, _ in terms) - bound
    if slack < 0:
        return [unless]
    # A literal that weighs more than the slack cannot be false.
    if forced := [term for term in terms if term[0] > slack]:
        rest = [term for term in terms if term[0] <= slack]
        others = AtLeast(rest, bound - sum(weight for weight, _ in forced), when)
        return [*([*unless, literal] for _, literal in forced), *normalise(others, fresh)]
    divisor = math.gcd(*(weight for weight, _ in terms))
    terms = [(weight // divisor, literal) for weight, literal in terms]
    bound = (bound + divisor - 1) // divisor
    if all(weight >= bound for weight, _ in terms):
        return [[*unless, *(literal for _, literal in terms)]]
    parts = split(terms, bound, fresh)
    if parts == [(terms, bound)]:
        return [AtLeast(terms, bound, when)]
    return [piece for part in parts for piece in normalise(AtLeast(*part, when), fresh)]


def clauses_and_sums(
    mixed: Iterable[ClauseOrSum], fresh: Callable[[], int]
) -> tuple[list[Clause], list[AtLeast]]:
    """Normalise some constraints, and return the clauses and the sums among them apart."""
    clauses: list[Clause] = []
    constraints: list[AtLeast] = []
    for given in mixed:
        if not isinstance(given, AtLeast):
            clauses.append(given)
            continue
        for part in normalise(given, fresh):
            if isinstance(part, AtLeast):
                constraints.append(part)
            else:
                clauses.append(part)
    return clauses, constraints


def satisfied(constraint: ClauseOrSum, is_true: Callable[[int], bool]) -> bool:
    """Return whether a clause or a sum holds under the valuation `is_true`."""
    if not isinstance(constraint, AtLeast):
        return any(map(is_true, constraint))
    if constraint.when is not None and not is_true(constraint.when):
        return True
    total = sum(weight for weight, literal in constraint.terms if is_true(literal))
    return total >= constraint.bound


def renamed(constraint: ClauseOrSum, rename: Callable[[int], int]) -> ClauseOrSum:
    """Return a clause or a sum with each of its literals passed through `rename`."""
    if not isinstance(constraint, AtLeast):
        return list(map(rename, constraint))
    terms, bound, when = constraint
    terms = [(weight, rename(literal)) for weight, literal in terms]
    return AtLeast(terms, bound, None if when is None else rename(when))


def literals_of(constraint: ClauseOrSum) -> Sequence[int]:
    """Return a constraint's literals, each signed so that its truth helps the constraint.

    The negation of `when`, if there is one, comes last.
    """
    if not isinstance(constraint, AtLeast):
        return constraint
    literals = [literal if weight > 0 else -literal for weight, literal in constraint.terms]
    return literals if constraint.when is None else [*literals, -constraint.when]
