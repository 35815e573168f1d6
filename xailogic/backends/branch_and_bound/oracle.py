"""The oracle for a sum of trees, such as a boosted model or a forest.

A *way* to a class is a conjunction of inequalities on the sum, which are called its *needs*. With
two classes, or when any other class will do, each way is usually a single inequality. That becomes
a `Goal`, for which the *kernel* (the compiled branch and bound) searches directly. A single way
with several inequalities goes to `surrogates.py`. Anything else goes to a solver.

The kernel's weights are rounded. So a point in the *rounding band*, where the sum is too near a tie
to tell, is *replayed*: the model's own arithmetic gives its class.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import BITS, Goal, narrowed
from xailogic.backends.branch_and_bound.layout import Layout
from xailogic.backends.branch_and_bound.surrogates import Conjunction, NeedsSolver
from xailogic.backends.oracle import (
    ALL_FEATURES,
    CellOracle,
    ChangeScores,
    Cheapest,
    Classes,
    Empty,
    FeatureSet,
    FewChanges,
    Found,
    NearSearch,
    QuickSearch,
    ReasonByDeletion,
    Region,
    Shortcut,
    SingleChanges,
    Undecided,
)
from xailogic.features.space import Space, mask_of
from xailogic.kernel.memory import MOST_CHANGES, NEAR, QUICK
from xailogic.models.model import Model
from xailogic.models.sums import Inequality, TreeSum
from xailogic.solvers.deadline import Deadline, OutOfTime

_NAME = "branch-and-bound"
_MOST_SUBSETS = 1_000_000
"""With more subsets of features than this to try, `FewChanges` is not a shortcut."""
_KEPT_WEIGHTS = 1 << 25
"""The cache of goals is emptied when it holds more leaf weights than this."""
_KEPT_REASONS = 10_000
_MASK_ROOM = 1 << 23
"""How many words the masks of leaves may take, if every class is set against every other."""
_MOST_TO_DELETE, _DELETION_SHARE = 64, 0.1
"""`ReasonByDeletion` is served for up to so many features, and within this share of the time.

Past those, guesses are too often wrong or too slow to prove, and the general route does better.
"""


class BranchingOracle(CellOracle):
    """Answers by the kernel's branch and bound, and replays near ties on the model.

    `fallback` answers when the wanted classes need a disjunction of conjunctions, or when a near
    tie is not decided by any single inequality. The oracle then takes the fallback's name.
    """

    def __init__(self, model: Model, space: Space, fallback: CellOracle) -> None:
        assert isinstance(model.inner.body, TreeSum)
        self.model, self.body, self.space, self.name = model, model.inner.body, space, _NAME
        self._fallback = fallback
        self._layout: Layout | None = None
        self._driver: Driver | None = None
        self._goals: dict[Classes, list[Goal]] = {}
        self._scored: tuple[Ints | None, Classes, ChangeScores | None] = None, frozenset(), None
        """The last anchor and classes whose single changes were scored, with those scores."""
        self._reasons: dict[Hashable, FeatureSet] = {}
        """What deletion left for earlier rows. Rows in the same cells have the same reason."""

    def close(self) -> None:
        self._fallback.close()
        # The goals' replays refer back to this oracle, and would keep the memory alive.
        self._layout, self._driver, self._goals = None, None, {}

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Search with the kernel, or ask the fallback if the kernel cannot settle the question."""
        try:
            driver = self._ready(deadline)
            if (goals := self._single_inequalities(wanted, driver, deadline)) is not None:
                return driver.find(region, goals, deadline)
            no_costs = np.zeros(self.space.offsets[-1])
            *_, last = self._improvements(region, wanted, no_costs, deadline)
        except NeedsSolver:
            self.name = self._fallback.name
            return self._fallback.find(region, wanted, deadline)
        if last.cells is None:
            return Empty(region.kept | mask_of(region.within))
        return Found.at(last.cells, region.anchor)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        """Minimise with the kernel. If the fallback takes over, keep the higher lower bound."""
        best = Cheapest(None, 0.0, final=False)
        try:
            for better in self._improvements(region, wanted, costs, deadline):
                best = better
        except OutOfTime:
            pass
        except NeedsSolver:
            self.name = self._fallback.name
            last = self._fallback.cheapest(region, wanted, costs, deadline)
            cells = best.cells if last.cells is None else last.cells
            return Cheapest(cells, max(best.bound, last.bound), last.final)
        return best

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        """Serve the searches for one point, deletion, and the scoring of single changes."""
        try:
            match request:
                case QuickSearch():
                    return self._search(region, wanted, QUICK, deadline)
                case ReasonByDeletion(order) if len(order) <= _MOST_TO_DELETE:
                    return self._minimal_reason(region, wanted, order, deadline)
                case NearSearch():
                    return self._search(region, wanted, NEAR, deadline)
                case FewChanges(most, costs):
                    return self._few_changes(region, wanted, most, costs, deadline)
                case SingleChanges():
                    return self._single_changes(region, wanted, deadline)
        except NeedsSolver:
            pass
        return None

    def _ready(self, deadline: Deadline) -> Driver:
        """Start a call: lay the trees out if that is not yet done, and return the driver."""
        if self._driver is None:
            self._layout = self._layout or Layout(self.model, self.space)
            self._driver = Driver(self.space, self._layout.finished(deadline))
        self.name = _NAME
        return self._driver

    def _leaves(self, cells: Ints) -> Ints:
        return self.model.inner.leaves_at(self.space, cells)

    def _is_wanted(self, leaves: Ints, wanted: Classes) -> bool:
        return self.body.label(leaves[None])[0] in wanted

    def _replay(self, inequality: Inequality, wanted: Classes, cells: Ints) -> bool:
        """Say whether a point in the rounding band of an inequality really has a wanted class.

        The kernel rejects a point along with all that reach the same leaves in the inequality's
        trees. That is sound only if the inequality itself fails there.
        """
        leaves = self._leaves(cells)
        if self._is_wanted(leaves, wanted):
            return True
        if not self.body.breaks(inequality, leaves):
            raise NeedsSolver
        return False

    def _single_inequalities(
        self, wanted: Classes, driver: Driver, deadline: Deadline
    ) -> list[Goal] | None:
        """Return a goal for each way to a wanted class, or `None` unless each is one inequality."""
        if wanted not in self._goals:
            ways, goals, trees = self.body.ways(wanted), [], self.body.trees
            if any(len(way.needs) != 1 for way in ways):
                return None
            if sum(map(len, self._goals.values())) * len(trees.test) > _KEPT_WEIGHTS:
                self._goals.clear()
            room = _MASK_ROOM // max(1, math.perm(len(self.model.classes), 2))
            for label, (inequality,) in ways:
                deadline.check()
                comparison = self.body.comparison(inequality, BITS)
                replay = partial(self._replay, inequality, wanted)
                goals.append(Goal(label, comparison, trees, driver.memory, replay, mask_room=room))
            self._goals[wanted] = goals
        return self._goals[wanted]

    def _search(
        self, region: Region, wanted: Classes, mode: int, deadline: Deadline
    ) -> Found | Empty | Undecided | None:
        """Search in the kernel's mode `QUICK` or `NEAR`, if each way is one inequality."""
        driver = self._ready(deadline)
        goals = self._single_inequalities(wanted, driver, deadline)
        return None if goals is None else driver.search(region, goals, mode, deadline)

    def _minimal_reason(
        self, region: Region, wanted: Classes, order: Sequence[int], deadline: Deadline
    ) -> FeatureSet | None:
        """Serve `ReasonByDeletion` where there is one goal, unless that takes too long."""
        driver = self._ready(deadline)
        goals = self._single_inequalities(wanted, driver, deadline)
        if goals is None or len(goals) != 1:
            return None
        key = region.anchor.tobytes(), wanted, tuple(order), tuple(region.within.items())
        if (reason := self._reasons.get(key)) is None:
            with suppress(OutOfTime):
                until = deadline.share(_DELETION_SHARE)
                reason = driver.minimal_reason(region, goals[0], order, until)
                if len(self._reasons) == _KEPT_REASONS:
                    self._reasons.clear()
                self._reasons[key] = reason
        return reason

    def _single_changes(
        self, region: Region, wanted: Classes, deadline: Deadline
    ) -> ChangeScores | None:
        """Serve `SingleChanges`. The last answer that scored every feature is kept."""
        anchor, scored_for, scores = self._scored
        if anchor is region.anchor and scored_for == wanted and not region.kept:
            return scores
        driver = self._ready(deadline)
        goals = self._single_inequalities(wanted, driver, deadline)

        def are_wanted(cells: Ints) -> Bools:
            return np.isin(self.model.inner.decide(self.space.point(cells)), list(wanted))

        scores = driver.single_changes(region, goals, are_wanted) if goals else None
        if scores is not None and not region.kept:
            self._scored = region.anchor, wanted, scores
        return scores

    def _few_changes(
        self, region: Region, wanted: Classes, most: int, costs: Floats | None, deadline: Deadline
    ) -> Found | Empty | None:
        """Serve `FewChanges`, or return `None` if the kernel cannot do so quickly."""
        driver, anchor = self._ready(deadline), region.anchor
        home = anchor.tolist()
        forced_changes = sum([not cells >> home[f] & 1 for f, cells in region.within.items()])
        if most == 1 and not forced_changes and costs is not None:
            scores = self._single_changes(Region(anchor), wanted, deadline)
            if scores is None:
                return None
            return driver.cheapest_single_change(region, scores.wanted, costs)
        free_features = len(anchor) - region.kept.bit_count() - forced_changes
        if (
            most > MOST_CHANGES
            or math.comb(free_features, max(0, most - forced_changes)) > _MOST_SUBSETS
        ):
            return None
        if (goals := self._single_inequalities(wanted, driver, deadline)) is None:
            return None
        if costs is None:
            return driver.find_few(region, goals, most, deadline)
        *_, best = driver.improvements(region, goals, costs, deadline, most=most)
        return Empty(ALL_FEATURES) if best.cells is None else Found.at(best.cells, anchor)

    def _improvements(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Iterator[Cheapest]:
        """Yield ever cheaper points and higher bounds, of which the last is final."""
        driver = self._ready(deadline)
        if (goals := self._single_inequalities(wanted, driver, deadline)) is not None:
            yield from driver.improvements(region, goals, costs, deadline)
            return
        ways, trees = self.body.ways(wanted), self.body.trees
        if len(ways) != 1 or not ways[0].needs:
            raise NeedsSolver
        comparisons = [narrowed(self.body.comparison(need, BITS), trees) for need in ways[0].needs]
        is_wanted = partial(self._is_wanted, wanted=wanted)
        conjunction = Conjunction(driver, trees, comparisons, self._leaves, is_wanted)
        yield from conjunction.improvements(region, costs, deadline)
