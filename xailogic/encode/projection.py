"""The point of a polyhedron that is nearest to a target, in exact fractions.

This is the dual active-set method of Goldfarb and Idnani (Mathematical Programming, 1983). It
starts at the target and takes in one broken inequality at a time. The *active* inequalities are
those that hold with equality, each with a Lagrange multiplier that says how hard it pushes the
point. One whose multiplier falls to zero is dropped.

Each variable has an *ease*, which is the inverse of its weight in the squared distance.
"""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

Vector = dict[int, Fraction]
"""A value for each of some variables."""

_NONE_DROPPED = -1


class HalfSpace(NamedTuple):
    """The points whose product with `normal` is at most `bound`."""

    normal: Vector
    bound: Fraction

    def excess(self, point: Vector) -> Fraction:
        """Return how far a point is past the bound. It is positive outside the half-space."""
        return _dot(self.normal, point) - self.bound


def project(target: Vector, ease: Vector, halves: Sequence[HalfSpace]) -> Vector | None:
    """Find the point of all the half-spaces with the least sum of `move**2 / ease`.

    It is None if the half-spaces have no point in common.
    """
    point = dict(target)
    active: list[HalfSpace] = []
    multipliers: list[Fraction] = []
    while broken := next((half for half in halves if half.excess(point) > 0), None):
        new_multiplier = Fraction(0)
        while (excess := broken.excess(point)) > 0:
            direction, rates = _direction(broken.normal, [half.normal for half in active], ease)
            # A step ends where an active multiplier reaches zero, or the broken inequality holds.
            stops = [
                (multiplier / rate, position)
                for position, (multiplier, rate) in enumerate(zip(multipliers, rates, strict=True))
                if rate > 0
            ]
            if progress := _dot(broken.normal, direction):
                stops.append((excess / progress, _NONE_DROPPED))
            if not stops:
                return None
            step, dropped = min(stops)
            for variable, move in direction.items():
                point[variable] -= step * move
            multipliers = [
                multiplier_before - step * rate
                for multiplier_before, rate in zip(multipliers, rates, strict=True)
            ]
            new_multiplier += step
            if dropped != _NONE_DROPPED:
                del active[dropped], multipliers[dropped]
        active.append(broken)
        multipliers.append(new_multiplier)
    return point


def _direction(
    normal: Vector, active: Sequence[Vector], ease: Vector
) -> tuple[Vector, list[Fraction]]:
    """Return the part of a normal along which the active inequalities stay equalities.

    With it comes the rate at which each active multiplier falls in a step along that part.
    """
    eased = [
        {variable: factor * ease[variable] for variable, factor in vector.items()}
        for vector in (*active, normal)
    ]
    rates = _solved([[_dot(row, column) for column in eased] for row in active])
    direction = eased.pop()
    for rate, vector in zip(rates, eased, strict=True):
        for variable, factor in vector.items():
            direction[variable] = direction.get(variable, 0) - rate * factor
    return direction, rates


def _solved(rows: list[list[Fraction]]) -> list[Fraction]:
    """Solve linear equations, each with its right-hand side last, by Gauss-Jordan elimination.

    The matrix is positive definite, so it needs no pivoting.
    """
    for column in range(len(rows)):
        pivot = rows[column] = [entry / rows[column][column] for entry in rows[column]]
        for number, row in enumerate(rows):
            if number != column and row[column]:
                pairs = zip(row, pivot, strict=True)
                rows[number] = [entry - row[column] * pivot_entry for entry, pivot_entry in pairs]
    return [row[-1] for row in rows]


def _dot(sparse: Mapping[int, Fraction], other: Mapping[int, Fraction]) -> Fraction:
    shared = (variable for variable in sparse if variable in other)
    return sum((sparse[variable] * other[variable] for variable in shared), Fraction(0))
