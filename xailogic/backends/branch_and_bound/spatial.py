"""Spatial branch and bound: the wanted points of a combination, along one way to their class.

The kernel takes one linear inequality over the trees. So the space of the members' *sums* is split
into boxes, and the good sums of each box are covered by a half-space, which the kernel searches.
An unwanted point that it finds there is a *miss*, and the next half-space must shut it out. Where
none does so with room to spare, the box is split; and where the misses surround good sums, the
region of features is. Misses only guide the search: the proof is that each box lies above some
addend's ceiling, or that its last half-space holds no wanted point.
"""

from collections.abc import Generator, Iterator

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.half_spaces import HalfSpaces, Miss
from xailogic.backends.branch_and_bound.separation import Separation, separate
from xailogic.backends.branch_and_bound.sum_boxes import SumBox
from xailogic.backends.oracle import Region
from xailogic.features.space import CellSet

_MISSES = 60
"""How many of the latest misses a half-space must shut out, besides those of its own box."""
_ROOM = 0.25
"""A half-space should lie at least this share of the way from the misses to the good sums."""
_NEAR = 1e-3
"""Misses this near to good sums, as a share of their ranges, are too near to be worth a split."""
_TURN = 4
"""Beside a plateau of gains, boxes of sums grow endlessly thin. So one split in so many is of the
region of features."""
_STALE = 0.9
"""Ceilings are lowered again when the best cost has fallen to this share."""

_Part = tuple[Region, SumBox]


class SpatialSearch:
    def __init__(self, known: HalfSpaces, region: Region) -> None:
        self.known, self._region, self._needs = known, region, known.needs
        self.floor = 0.0
        """No wanted point costs less."""
        self._ceilings = np.ones(len(known.needs.whole))
        self._lowered_at: float | None = None
        self._splits = 0

    def points(self) -> Iterator[Ints]:
        """Ever cheaper wanted points. When they end, none is left."""
        waiting = [(self._region, self._needs.whole)]
        while waiting:
            self.known.deadline.check()
            region, wide = waiting.pop()
            if (box := self._needs.narrowed(wide, self._ceilings)) is not None:
                is_all = region is self._region and wide is self._needs.whole
                waiting += yield from self._settle(region, box, is_all)
        self.floor = self.known.least

    def _settle(
        self, region: Region, box: SumBox, is_all: bool
    ) -> Generator[Ints, None, list[_Part]]:
        """Search a box, and return the parts of it that are left."""
        known, needs = self.known, self._needs
        table, first = needs.table(box), max(0, len(known.misses) - _MISSES)
        while True:
            misses = known.misses_in(region, first)
            if misses and (self._lowered_at is None or known.least < _STALE * self._lowered_at):
                yield from known.lower(self._region, self._ceilings)
                self._lowered_at = known.least
                return [(region, needs.whole if is_all else box)]
            bad = np.array([miss.sums for miss in misses] or [table.sums[:, 0] - 1])
            found = separate(table, bad)
            mean, depth = found.mixture @ bad, max(0.0, found.depth)
            if misses and depth < _ROOM * (short := needs.shortfall(box, mean)) and short > _NEAR:
                between = mean + depth + _ROOM * (short - depth)
                if (halves := needs.halves(box, between, found.hoped)) is not None:
                    return [(region, half) for half in halves]
            half_space = needs.half_space(found.shares, found.least)
            if misses and depth < _ROOM * _NEAR:
                if (yield from known.enumerate(region, half_space)):
                    return []
                if depth <= needs.resolution:
                    return self._split(region, box, misses, found)
            exhausted = yield from known.search(region, half_space)
            if is_all:
                self.floor = max(self.floor, known.floor)
            if exhausted:
                return []

    def _split(
        self, region: Region, box: SumBox, misses: list[Miss], found: Separation
    ) -> list[_Part]:
        """For misses that no half-space shuts out."""
        mean, space = found.mixture @ np.array([m.sums for m in misses]), self.known.driver.space
        halves = self._needs.halves(box, mean, found.hoped)
        cells = np.array([miss.cells for miss in misses])[found.mixture > 1e-3]
        spread = np.ptp(cells, axis=0) / space.sizes
        if (costs := self.known.costs) is not None:
            spread = 1e-9 * spread + np.ptp(costs[space.offsets[:-1] + cells], axis=0)
        self._splits += 1
        if halves == [] or (halves and (self._splits % _TURN or not spread.any())):
            return [(region, half) for half in halves]
        if spread.any():
            own = cells[:, feature := int(spread.argmax())]
            lower = (2 << (int(own.min()) + int(own.max())) // 2) - 1
            parts = [self._within(region, feature, side) for side in (lower, ~lower)]
        else:
            # Only rounding keeps this miss from being good, so it goes with all that is like it.
            self.known.core |= region.kept
            parts = list(self._around(region, self.known.leaves(cells[0])))
        return [(part, box) for part in parts if all(part.within.values())]

    def _within(self, region: Region, feature: int, cells: CellSet) -> Region:
        allowed = region.within.get(feature, self.known.driver.space.axes[feature].everything)
        return region._replace(within={**region.within, feature: allowed & cells})

    def _around(self, region: Region, leaves: Ints) -> Iterator[Region]:
        """The region without the points that reach these leaves, in disjoint parts."""
        trees, box = self.known.body.trees, dict[int, CellSet]()
        for parent, child in (step for leaf in leaves.tolist() for step in trees.path(leaf)):
            condition = self.known.model.conditions[trees.test[parent]]
            cells = self.known.driver.space.axes[condition.feature].cells(condition)
            passing = cells if trees.high[parent] == child else ~cells
            box[condition.feature] = box.get(condition.feature, -1) & passing
        for feature, cells in box.items():
            if not region.kept >> feature & 1:
                yield self._within(region, feature, ~cells)
                region = self._within(region, feature, cells)
