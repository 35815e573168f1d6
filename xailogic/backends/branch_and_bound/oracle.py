"""The oracle on a sum of trees: the kernel's goals for some classes, and replay for near ties."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import BITS, Goal, narrowed
from xailogic.backends.branch_and_bound.layout import Layout
from xailogic.backends.branch_and_bound.surrogates import Beyond, Conjunction
from xailogic.backends.oracle import Cheapest, Classes, Empty, Found, Oracle, Region, SingleChanges
from xailogic.features.space import Space, mask_of
from xailogic.kernel.memory import FRUGAL, HASTY, MOST_CHANGES
from xailogic.models.model import Model
from xailogic.models.sums import Inequality, TreeSum
from xailogic.solvers.deadline import Deadline, OutOfTime

_NAME = "branch-and-bound"
_MOST_SUBSETS = 1_000_000
_KEPT_WEIGHTS = 1 << 25
"""How many leaf weights are kept for classes other than those at hand."""


class BranchingOracle(Oracle):
    """`fallback` answers where several conjunctions of inequalities are wanted, and where
    no single inequality decides a near tie."""

    def __init__(self, model: Model, space: Space, fallback: Oracle) -> None:
        assert isinstance(model.body, TreeSum)
        self.model, self.body, self.space, self.name = model, model.body, space, _NAME
        self._fallback = fallback
        self._layout: Layout | None = None
        self._driver: Driver | None = None
        self._goals: dict[Classes, list[Goal]] = {}
        self._singles: tuple[Ints | None, Classes, SingleChanges | None] = None, frozenset(), None
        """Those last asked for, after their anchor and classes."""

    def close(self) -> None:
        self._fallback.close()
        # The goals' replays refer back to this oracle, and would keep the memory alive.
        self._layout, self._driver, self._goals = None, None, {}

    def _ready(self, deadline: Deadline) -> Driver:
        if self._driver is None:
            self._layout = self._layout or Layout(self.model, self.space)
            self._driver = Driver(self.space, self._layout.finished(deadline))
        self.name = _NAME
        return self._driver

    def _leaves(self, cells: Ints) -> Ints:
        return self.model.leaves_at(self.space, cells)

    def _is_wanted(self, leaves: Ints, wanted: Classes) -> bool:
        return self.body.label(leaves[None])[0] in wanted

    def _replay(self, inequality: Inequality, wanted: Classes, cells: Ints) -> bool:
        if self._is_wanted(leaves := self._leaves(cells), wanted):
            return True
        if not self.body.breaks(inequality, leaves):
            raise Beyond
        return False

    def _simple(self, wanted: Classes, driver: Driver, deadline: Deadline) -> list[Goal] | None:
        """A goal for each way to a wanted class, if each way is one inequality."""
        if wanted not in self._goals:
            ways, goals, trees = self.body.ways(wanted), [], self.body.trees
            if any(len(way.needs) != 1 for way in ways):
                return None
            if sum(map(len, self._goals.values())) * len(trees.test) > _KEPT_WEIGHTS:
                self._goals.clear()
            for label, (need,) in ways:
                deadline.check()
                replay = partial(self._replay, need, wanted)
                goals.append(
                    Goal(label, self.body.comparison(need, BITS), trees, driver.memory, replay)
                )
            self._goals[wanted] = goals
        return self._goals[wanted]

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        try:
            driver = self._ready(deadline)
            if (goals := self._simple(wanted, driver, deadline)) is not None:
                return driver.find(region, goals, deadline)
            *_, last = self._improvements(
                region, wanted, np.zeros(self.space.offsets[-1]), deadline
            )
        except Beyond:
            self.name = self._fallback.name
            return self._fallback.find(region, wanted, deadline)
        if last.cells is None:
            return Empty(region.kept | mask_of(region.within))
        return Found.at(last.cells, region.anchor)

    def glance(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty | None:
        return self._search(region, wanted, HASTY, deadline)

    def find_near(
        self, region: Region, wanted: Classes, deadline: Deadline
    ) -> Found | Empty | None:
        return self._search(region, wanted, FRUGAL, deadline)

    def _search(
        self, region: Region, wanted: Classes, manner: int, deadline: Deadline
    ) -> Found | Empty | None:
        try:
            driver = self._ready(deadline)
            if (goals := self._simple(wanted, driver, deadline)) is not None:
                return driver.search(region, goals, manner, deadline)
        except Beyond:
            pass
        return self.find(region, wanted, deadline) if manner == HASTY else None

    def single_changes(
        self, anchor: Ints, wanted: Classes, deadline: Deadline
    ) -> SingleChanges | None:
        if self._singles[0] is not anchor or self._singles[1] != wanted:
            driver = self._ready(deadline)
            goals = self._simple(wanted, driver, deadline)

            def are_wanted(cells: Ints) -> Bools:
                return np.isin(self.model.decide(self.space.point(cells)), list(wanted))

            singles = driver.single_changes(anchor, goals, are_wanted) if goals else None
            self._singles = anchor, wanted, singles
        return self._singles[2]

    def find_few(
        self, region: Region, wanted: Classes, most: int, costs: Floats | None, deadline: Deadline
    ) -> Found | Empty | None:
        driver, anchor = self._ready(deadline), region.anchor
        forced = sum(not cells >> anchor.item(f) & 1 for f, cells in region.within.items())
        if most == 1 and not forced and costs is not None:
            singles = self.single_changes(anchor, wanted, deadline)
            return singles and driver.cheapest_among(region, singles.wanted, costs)
        free = len(anchor) - region.kept.bit_count() - forced
        if most > MOST_CHANGES or math.comb(free, max(0, most - forced)) > _MOST_SUBSETS:
            return None
        with suppress(Beyond):
            if (goals := self._simple(wanted, driver, deadline)) is None:
                return None
            if costs is None:
                return driver.find_few(region, goals, most, deadline)
            *_, best = driver.improvements(region, goals, costs, deadline, most=most)
            return Empty(-1) if best.cells is None else Found.at(best.cells, anchor)
        return None

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        best = Cheapest(None, 0.0, final=False)
        try:
            for best in self._improvements(region, wanted, costs, deadline):  # noqa: B007
                pass
        except OutOfTime:
            pass
        except Beyond:
            self.name = self._fallback.name
            last = self._fallback.cheapest(region, wanted, costs, deadline)
            cells = best.cells if last.cells is None else last.cells
            return Cheapest(cells, max(best.bound, last.bound), last.final)
        return best

    def _improvements(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Iterator[Cheapest]:
        driver = self._ready(deadline)
        if (goals := self._simple(wanted, driver, deadline)) is not None:
            yield from driver.improvements(region, goals, costs, deadline)
            return
        ways, trees = self.body.ways(wanted), self.body.trees
        if len(ways) != 1 or not ways[0].needs:
            raise Beyond
        comparisons = [narrowed(self.body.comparison(n, BITS), trees) for n in ways[0].needs]
        conjunction = Conjunction(
            driver, trees, comparisons, self._leaves, partial(self._is_wanted, wanted=wanted)
        )
        yield from conjunction.improvements(region, costs, deadline)
