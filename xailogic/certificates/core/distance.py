"""Distances from a row.

A number's *move* is how far it changes, in its own units. Any other change, such as of a category
or of a missing value, is a move of 1, and under L0 so is every change. The distance is a norm of
the moves, each times its feature's weight, computed in float64. Rounding never reverses an order,
so the distance to the nearest end of a cell is a lower bound for every value in that cell.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from xailogic.certificates.core.features import LARGEST, Box, Floats, Space

NORMS = {"l0": "L0", "l1": "L1", "l2": "L2", "linf": "L-infinity"}
FAR = 1e150
"""Every distance in a claim is below this, so that lower bounds can be capped here and squared."""


def whole_numbers(costs: Floats) -> tuple[list[int], Fraction]:
    """Return floats as the smallest integers in the same proportions, and the unit they count."""
    listed = costs.tolist()
    ratios = {cost: cost.as_integer_ratio() for cost in set(listed)}
    denominator = max((below for _, below in ratios.values()), default=1)
    scaled = {cost: above * (denominator // below) for cost, (above, below) in ratios.items()}
    common = math.gcd(*scaled.values()) or 1
    return [scaled[cost] // common for cost in listed], Fraction(common, denominator)


def cells_where(space: Space, allowed: NDArray[np.bool_]) -> Box:
    """Return the box of the allowed cells, given a truth value for each cell of each feature."""
    mask = int.from_bytes(np.packbits(allowed, bitorder="little").tobytes(), "little")
    return {f: mask >> space.starts[f] & axis.everything for f, axis in enumerate(space.axes)}


@dataclass(frozen=True, eq=False)
class Distance:
    """A weighted norm around a row."""

    space: Space
    row: Floats
    norm: str
    weights: Floats
    ends: Floats
    """As two rows, the least and the greatest number that a change may give in each cell."""

    def to(self, point: Floats) -> float:
        """Return the distance of a point."""
        moves, columns = [], np.array([self.row, point, self.weights]).T.tolist()
        for axis, (old, new, weight) in zip(self.space.axes, columns, strict=True):
            if old != new and not (math.isnan(old) and math.isnan(new)):
                is_number = axis.feature.kind != "categorical" and math.isfinite(old)
                is_measured = self.norm != "l0" and is_number and not math.isnan(new)
                moves.append(weight * abs(new - old) if is_measured else weight)
        return self.total(moves) if all(move < FAR for move in moves) else math.inf

    def total(self, moves: Sequence[float]) -> float:
        """Return the norm of some weighted moves."""
        if self.norm == "linf":
            return max(moves, default=0.0)
        if self.norm != "l2":
            return math.fsum(moves)
        if max(moves, default=0.0) < 1 / FAR:
            # The squares would round to 0, as for a step from 0 across a threshold of 0.
            return math.hypot(*moves)
        return math.sqrt(math.fsum(move * move for move in moves))

    @cached_property
    def reach(self) -> Floats:
        """For each cell of each feature, the least weighted move that gets there."""
        sizes = np.diff(self.space.starts)
        moves = np.ones(self.space.starts[-1])
        with np.errstate(over="ignore"):
            if self.norm != "l0":
                codes = np.where(np.isinf(self.row), math.nan, self.row).repeat(sizes)
                moves = np.maximum(self.ends[0] - codes, codes - self.ends[1])
                moves = np.where(np.isnan(moves), 1.0, moves.clip(0, LARGEST))
            reach: Floats = np.minimum(moves * self.weights.repeat(sizes), FAR)
        reach[np.add(self.space.starts[:-1], self.space.cells(self.row))] = 0
        return reach


@dataclass(frozen=True, eq=False)
class Ball:
    """The instances whose distance is at most `radius`."""

    distance: Distance
    radius: float

    def box(self) -> Box:
        """Return the cells to which each feature alone can move within the radius."""
        distance, space = self.distance, self.distance.space
        near = distance.reach <= self.radius
        # A move just past the radius can round to it, as from -1 to the least number above 0.
        is_measured = distance.norm != "l0" and self.radius > 0
        for place in np.flatnonzero(distance.reach == self.radius) if is_measured else ():
            feature = int(np.searchsorted(space.starts, place, "right")) - 1
            code, (least, most) = distance.row.item(feature), distance.ends[:, place].tolist()
            if math.isfinite(code) and not math.isnan(least) and distance.weights[feature] == 1:
                nearest = min(max(code, least), most)
                near[place] = abs(Fraction(nearest) - Fraction(code)) <= self.radius
        return cells_where(space, near)

    @property
    def underflows(self) -> bool:
        """Whether the squares of the moves are too small to be added up."""
        return self.distance.norm == "l2" and self.radius < 2 / FAR

    def costs(self) -> tuple[list[list[int]], int] | None:
        """Return each cell's cost as a whole number, and the greatest total within the radius.

        The result is `None` where the distance is no sum, so that `box` says all that is known.
        """
        reach, squared = self.distance.reach, self.distance.norm == "l2"
        if self.distance.norm == "linf" or self.underflows or self.radius < 0:
            return None
        costs = reach**2 if squared else reach
        whole, unit = whole_numbers(np.where(reach > self.radius, 0, costs))
        # A sum is rounded to a float before it is compared, so bisect for the last that fits.
        most, beyond = 0, sum(whole) + 1
        while most + 1 < beyond:
            middle = (most + beyond) // 2
            total = middle * unit.numerator / unit.denominator
            fits = (math.sqrt(total) if squared else total) <= self.radius
            most, beyond = (middle, beyond) if fits else (most, middle)
        return [whole[start:end] for start, end in pairwise(self.distance.space.starts)], most
