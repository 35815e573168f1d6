"""A limit on the distance from a row, as a sum of whole numbers."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xailogic.encode.distances import FAR, Distance
from xailogic.encode.weights import whole_numbers
from xailogic.features.space import CellSet

_BITS = 12
"""The precision of the relaxed sum. What it lets through wrongly is excluded case by case."""


@dataclass(frozen=True, eq=False)
class Budget:
    """The instances whose distance is at most `radius`."""

    metric: Distance
    radius: float

    @cached_property
    def _moves(self) -> list[list[float]]:
        """For each feature and cell, the least weighted move that gets there."""
        return [
            own.tolist() for own in np.split(self.metric.reach, self.metric.space.offsets[1:-1])
        ]

    def _fits(self, moves: Collection[float]) -> bool:
        return self.metric.total(np.array([*moves])) <= self.radius

    def box(self) -> dict[int, CellSet]:
        """The cells that are within the radius on their own, for the features that have others."""
        reach = self.metric.reach
        return self.metric.space.holding(np.array([reach, np.full_like(reach, self.radius)]))

    @property
    def underflows(self) -> bool:
        return self.metric.norm == "l2" and self.radius < 2 / FAR

    def whole(self) -> tuple[list[int], int] | None:
        """Each cell's cost exactly, and the greatest total of an instance within the radius."""
        metric = self.metric
        if metric.norm == "linf" or self.underflows or not 0 <= self.radius < math.inf:
            return None
        whole, unit = whole_numbers(np.where(metric.reach <= self.radius, metric.costs, 0))
        # A sum is rounded to a float before it is compared, so bisect for the last that fits.
        most, beyond = 0, sum(whole) + 1
        while most + 1 < beyond:
            middle = (most + beyond) // 2
            fits = metric.from_cost(float(middle * unit)) <= self.radius
            most, beyond = (middle, beyond) if fits else (most, middle)
        return whole, most

    def relaxed(self) -> tuple[list[int], int] | None:
        """The same, rounded down to a few bits."""
        if (exact := self.whole()) is None:
            return None
        whole, most = exact
        shift = max(0, most.bit_length() - _BITS)
        return [weight >> shift for weight in whole], most >> shift

    def excess(self, cells: Sequence[int]) -> dict[int, CellSet] | None:
        """If these cells lie too far, nearer cells of which any instance that fits has one."""
        moves = {f: self._moves[f][cell] for f, cell in enumerate(cells) if self._moves[f][cell]}
        if self._fits(moves.values()):
            return None
        for feature in sorted(moves, key=moves.__getitem__):
            if not self._fits([move for f, move in moves.items() if f != feature]):
                del moves[feature]
        return {
            feature: sum(1 << cell for cell, move in enumerate(self._moves[feature]) if move < own)
            for feature, own in moves.items()
        }
