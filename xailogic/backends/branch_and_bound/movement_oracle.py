"""`auto`'s oracle for a movement model: it finds pairs whose output falls by more than a gap.

A point here is a pair of instances (see `xailogic.pairs`). A *fall* is the event that one output is
lower on the second instance by more than the tolerance `gap`. A point's *height* is how far its
output drops beyond the gap, so a point of positive height is an answer. The *kernel* is the
compiled branch and bound. The search takes the first of these steps that settles it:

1. The kernel looks for a large enough difference of sums. That there is none proves most gaps.
2. A small region is predicted in full.
3. Hill climbing looks for a positive height, which refutes most other gaps.
4. The search over boxes of sums of `CombinationOracle` decides the rest. A softmax has too many
   sums for that, so its region is split on the trees' tests instead.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, partial

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.boxes import allowed_cells
from xailogic.backends.branch_and_bound.combination_oracle import CombinationOracle
from xailogic.backends.branch_and_bound.goals import Goal
from xailogic.backends.local_search import LocalSearch
from xailogic.backends.oracle import Classes, Empty, Found, Region, unpack
from xailogic.features.space import mask_of
from xailogic.models.combinations.combination import SEARCH_BITS
from xailogic.pairs import Movement
from xailogic.pairs.relaxation import Fall
from xailogic.solvers.deadline import Deadline

_PREDICTED = 1 << 17
"""A region is settled by predicting all of it, if its points times the trees are no more."""
_CLIMBS = 6


class MovementOracle(CombinationOracle):
    """Finds a pair in a region whose output falls past the gap. No other class can be wanted."""

    body: Movement

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Take the module's four steps in order, until one finds a pair or proves there is none."""
        empty = Empty(region.kept | mask_of(region.within))
        if not all(region.within.values()):
            return empty
        if (start := self._different(region, self.body.falls, deadline)) is None:
            return empty
        if self._is_small(region, self._tested):
            cells = self._best(region, start, self._tested)
        elif (cells := self._climbed(region, start, deadline)) is None:
            if not self.body.falls[0].is_softmax:
                return super().find(region, wanted, deadline)
            cells = self._by_splitting(region, deadline)
        return empty if cells is None else Found.at(cells, region.anchor)

    @cached_property
    def _goals(self) -> dict[Fall, list[Goal]]:
        """The kernel's goals for each fall, which are made when they are first needed."""
        return {}

    def _different(self, region: Region, falls: Iterable[Fall], deadline: Deadline) -> Ints | None:
        """Return a point whose sums differ enough for one of some falls, if the region has one."""
        trees, memory = self.body.trees, self._driver.memory
        for fall in falls:
            if fall not in self._goals:
                self._goals[fall] = [
                    Goal(number, difference, trees, memory, lambda _: True)
                    for number, difference in enumerate(fall.least_differences(SEARCH_BITS))
                ]
            if isinstance(found := self._driver.find(region, self._goals[fall], deadline), Found):
                return found.cells
        return None

    def _heights(self, cells: Ints) -> Floats:
        """Return the height of each row of a matrix of points."""
        truth = self.model.inner.table.on(self.space.point(cells))
        return self.body.excess(self.body.trees.reach(truth))

    def _options(self, region: Region, feature: int) -> Ints:
        """List the cells that a region allows to a feature."""
        size = self.space.axes[feature].size
        return np.flatnonzero(unpack(allowed_cells(self.space, region, feature), size))

    @property
    def _tested(self) -> list[int]:
        """The features that some tree tests."""
        return list(self.model.inner.features_read.tolist())

    def _is_small(self, region: Region, features: list[int]) -> bool:
        """Say whether it is cheap to predict every combination of these features' cells."""
        sizes = (allowed_cells(self.space, region, f).bit_count() for f in features)
        return math.prod(sizes) * len(self.body.trees) <= _PREDICTED

    def _best(self, region: Region, point: Ints, features: list[int]) -> Ints | None:
        """Try every change of some features of a point. Return the highest, if it falls."""
        cells = point[None]
        for feature in features:
            if len(options := self._options(region, feature)) > 1:
                cells = cells.repeat(len(options), axis=0)
                cells[:, feature] = np.resize(options, len(cells))
        heights = self._heights(cells)
        return cells[heights.argmax()] if heights.max() > 0 else None

    def _climbed(self, region: Region, start: Ints, deadline: Deadline) -> Ints | None:
        """Climb from a point whose sums differ enough, and then from random points.

        A difference of sums moves the output most where the link is steep. So the second climb at
        first keeps the features that make the sums differ, and moves only the others.
        """
        box = {f: allowed_cells(self.space, region, f) for f in range(len(self.space))}
        trees, tested = self.body.trees, self.model.inner.table.feature
        odds = np.sqrt(np.bincount(tested[self.body.reads], minlength=len(self.space)))
        leaves, odds_without_parting = self.model.inner.leaves_at(self.space, start), odds.copy()
        parted = leaves[self.body.difference_trees.apart[leaves]].tolist()
        parting = [node for leaf in parted for node, _ in trees.path(leaf)]
        odds_without_parting[tested[trees.test[parting]]] = 0
        search = LocalSearch(self.space, box)
        for number in range(_CLIMBS):
            point = search.draw(1)[0] if number >= _CLIMBS // 2 else start
            if number % 2 and point is start:
                point = search.climb(self._heights, point, odds_without_parting, deadline)
            point = search.climb(self._heights, point, odds, deadline)
            if self._heights(point[None]) > 0:
                return point
        return None

    def _by_splitting(self, region: Region, deadline: Deadline) -> Ints | None:
        """Split a region on the test that matters most, until each part is refuted or small."""
        waiting, trees = [region], self.body.trees
        while waiting:
            deadline.check()
            chances = self._splitter.chances(part := waiting.pop())
            forks, spreads = self._splitter.forks(chances), dict(self._spreads(chances > 0))
            if (point := self._different(part, spreads, deadline)) is None:
                continue
            features = np.unique(self.model.inner.table.feature[trees.test[forks]]).tolist()
            small = not features or self._is_small(part, features)
            if (found := self._best(part, point, features if small else [])) is not None:
                return found
            if not small:
                spread = np.sum(list(spreads.values()), axis=0)[forks] + 1e-9
                test = int(np.bincount(trees.test[forks], spread).argmax())
                # The half that holds the point is searched first.
                halves = self._splitter.halves(part, test)
                waiting += sorted(halves, key=partial(Region.admits, cells=point))
        return None

    def _spreads(self, live: Bools) -> Iterator[tuple[Fall, Floats]]:
        """Yield each fall that the best live leaves allow, with how much each node matters."""
        trees = self.body.trees
        for fall in self.body.falls:
            apart = self.body.separable(fall.apart, SEARCH_BITS)
            tops = trees.upward(np.where(live[:, None], apart.weights, 0), np.maximum)
            if apart.possible(tops[trees.roots].sum(axis=0)[None])[0]:
                yield fall, abs(tops[trees.low] - tops[trees.high]).sum(axis=1, dtype=float)
