"""Spatial branch and bound, for the points at which a combination meets some inequalities.

A *combination*, such as a stack or calibrated folds, decides from several sums of trees. A *way* to
a class is a conjunction of inequalities, in which each sum counts through a non-decreasing
function, its *gain* (see `sum_boxes.py`). The *kernel* is the compiled branch and bound on trees.

The way's inequalities are not linear in the sums, and the kernel takes only a linear one. So the
search branches in the space of the sums, as global optimisers do. For each box of sums, it finds a
half-space that holds all the box's *good* sums, which are those that meet the inequalities. The
kernel then searches that half-space. If it is empty, the box is done.

An unwanted point that the kernel finds is a *miss*, and the next half-space must exclude it
(`separation.py`). If none does so by a clear margin, the box of sums is split. If the misses
surround good sums, the region of features is split instead.

Each sum also has a proved *ceiling*, the most that it can be in the region. A gain with steps, such
as an isotonic calibration, can need hundreds of boxes under high ceilings, each with a proof over
the whole region. So a region that proves costly is halved, and each half starts afresh under its
own lower ceilings.

Misses only guide the search. The proof is that each box lies above a ceiling, or that its last
half-space holds no wanted point.
"""

from collections.abc import Generator, Iterator

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.half_spaces import HalfSpaces, Miss
from xailogic.backends.branch_and_bound.region_splits import RegionSplitter
from xailogic.backends.branch_and_bound.separation import Separation, separate
from xailogic.backends.branch_and_bound.sum_boxes import SumBox
from xailogic.backends.oracle import Region
from xailogic.features.space import CellSet

_CLEARANCE = 0.1
"""A half-space should lie at least this share of the way from the misses to the good sums."""
_NEAR = 1e-3
"""Misses this near to good sums, as a share of their ranges, are too near to be worth a split."""
_FEATURE_TURN = 4
"""One split in so many is of a feature. On a flat gain, boxes of sums could shrink for ever."""
_STALE = 0.9
"""Ceilings are lowered again when the best cost has fallen to this share of what it was."""
_WORK = 1_000_000
"""After so much of the kernel's work, a region that has several boxes of sums left is halved."""

_Part = tuple[Region, SumBox]


class SpatialSearch:
    """One search of a region, depth first over its halves, and in each over boxes of sums."""

    def __init__(self, half_spaces: HalfSpaces, region: Region, splitter: RegionSplitter) -> None:
        self.half_spaces, self._region, self._needs = half_spaces, region, half_spaces.needs
        self.floor = 0.0
        """A lower bound on the cost of every wanted point."""
        self._splitter, self._splits = splitter, 0
        # The half that is being searched, its ceilings, and the best cost when they were lowered.
        self._half, self._ceilings = region, np.ones(len(half_spaces.needs.whole))
        self._lowered_at: float | None = None

    def points(self) -> Iterator[Ints]:
        """Yield ever cheaper wanted points, until it is proved that there is no cheaper one."""
        waiting = [(self._region, self._ceilings)]
        while waiting:
            self._half, inherited = waiting.pop()
            self._ceilings = inherited.copy()
            if self._half is not self._region:
                yield from self._lower_ceilings()
            halves = yield from self._search_half()
            waiting += [(half, self._ceilings) for half in halves]
        self.floor = self.half_spaces.least

    def _lower_ceilings(self) -> Iterator[Ints]:
        yield from self.half_spaces.lower_ceilings(self._half, self._ceilings)
        self._lowered_at = self.half_spaces.least

    def _search_half(self) -> Generator[Ints, None, list[Region]]:
        """Search the current half to the end, or give up and return its own two halves."""
        half_spaces, whole = self.half_spaces, self._needs.whole
        waiting, work_limit = [(self._half, whole)], half_spaces.work + _WORK
        while waiting:
            half_spaces.deadline.check()
            is_costly = len(waiting) > 1 and half_spaces.work > work_limit
            if is_costly and (halves := self._splitter.split(self._half)):
                return halves
            region, unreduced = waiting.pop()
            if (box := self._needs.reduced(unreduced, self._ceilings)) is not None:
                is_root = region is self._region and unreduced is whole
                waiting += yield from self._settle(region, box, is_root)
        return []

    def _settle(
        self, region: Region, box: SumBox, is_root: bool
    ) -> Generator[Ints, None, list[_Part]]:
        """Search one part, yielding its wanted points, and return the parts that replace it.

        `is_root` says that the part is the whole problem, so that its lower bounds hold for all.
        """
        half_spaces, needs = self.half_spaces, self._needs
        gain_table, first = needs.table(box), half_spaces.first_recent_miss
        while True:
            misses = half_spaces.misses_in(region, first)
            if misses and (
                self._lowered_at is None or half_spaces.least < _STALE * self._lowered_at
            ):
                yield from self._lower_ceilings()
                return [(region, needs.whole if is_root else box)]
            # With no miss yet, a vector below the box serves as one.
            bad_sums = np.array([miss.sums for miss in misses] or [gain_table.sums[:, 0] - 1])
            separation = separate(gain_table, bad_sums)
            mean_miss, depth = separation.mixture @ bad_sums, max(0.0, separation.depth)
            shortfall = needs.shortfall(box, mean_miss) if misses else 0.0
            if depth < _CLEARANCE * shortfall and shortfall > _NEAR:
                between = mean_miss + depth + _CLEARANCE * (shortfall - depth)
                if (halves := needs.halves(box, between, separation.relaxed_gains)) is not None:
                    return [(region, half) for half in halves]
            half_space = needs.half_space(separation.shares, separation.least)
            if misses and depth < _CLEARANCE * _NEAR:
                # The misses all but touch the half-space, so it should hold few of them.
                exhausted = yield from half_spaces.enumerate(region, half_space)
                if exhausted:
                    return []
                if depth <= needs.resolution:
                    return self._split(region, box, misses, separation)
            exhausted = yield from half_spaces.search(region, half_space)
            if is_root:
                self.floor = max(self.floor, half_spaces.floor)
            if exhausted:
                return []

    def _split(
        self, region: Region, box: SumBox, misses: list[Miss], separation: Separation
    ) -> list[_Part]:
        """Split a part whose misses no half-space excludes, in its sums or in a feature."""
        mean, space = (
            separation.mixture @ np.array([m.sums for m in misses]),
            self.half_spaces.driver.space,
        )
        halves = self._needs.halves(box, mean, separation.relaxed_gains)
        cells = np.array([miss.cells for miss in misses])[separation.mixture > 1e-3]
        spread = np.ptp(cells, axis=0) / space.sizes
        if (costs := self.half_spaces.costs) is not None:
            spread = 1e-9 * spread + np.ptp(costs[space.offsets[:-1] + cells], axis=0)
        self._splits += 1
        is_feature_turn = self._splits % _FEATURE_TURN == 0 and spread.any()
        if halves is not None and not (halves and is_feature_turn):
            return [(region, half) for half in halves]
        if spread.any():
            feature = int(spread.argmax())
            middle = (int(cells[:, feature].min()) + int(cells[:, feature].max())) // 2
            below = (2 << middle) - 1
            parts = [self._within(region, feature, side) for side in (below, ~below)]
        else:
            # Only rounding keeps this miss from being good, so cut out all points with its leaves.
            self.half_spaces.core |= region.kept
            parts = list(self._around(region, self.half_spaces.leaves(cells[0])))
        return [(part, box) for part in parts if all(part.within.values())]

    def _within(self, region: Region, feature: int, cells: CellSet) -> Region:
        """Confine one feature of a region to some cells."""
        allowed = region.within.get(feature, self.half_spaces.driver.space.axes[feature].everything)
        return region._replace(within={**region.within, feature: allowed & cells})

    def _around(self, region: Region, leaves: Ints) -> Iterator[Region]:
        """Split a region, less the points that reach these leaves, into disjoint parts."""
        trees, box = self.half_spaces.body.trees, dict[int, CellSet]()
        for parent, child in (step for leaf in leaves.tolist() for step in trees.path(leaf)):
            condition = self.half_spaces.model.inner.conditions[trees.test[parent]]
            cells = self.half_spaces.driver.space.axes[condition.feature].cells(condition)
            passing = cells if trees.high[parent] == child else ~cells
            box[condition.feature] = box.get(condition.feature, -1) & passing
        for feature, cells in box.items():
            if not region.kept >> feature & 1:
                yield self._within(region, feature, ~cells)
                region = self._within(region, feature, cells)
