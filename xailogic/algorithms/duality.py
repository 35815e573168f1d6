"""Enumerating minimal reasons (AXps) and minimal contrasts (CXps) by hitting-set duality.

A *reason* is a set of features whose values in a row rule out some *wanted* classes, which are
usually all but the row's own. A *contrast* is a set whose change can reach a wanted class. Sets of
features are bit masks.

The minimal reasons of a row are exactly the minimal hitting sets of its minimal contrasts, and the
other way round (Ignatiev, Narodytska, Asher and Marques-Silva, AIxIA 2020). So each set that is
found on one *side* guides the search on the other.

In no particular order, both sides are enumerated by MARCO (Liffiton, Previti, Malik and
Marques-Silva, Constraints 2016). By increasing weight, reasons are found as implicit hitting sets
(see `minimum.py`), and contrasts by Lawler's partition (Management Science, 1972).
"""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from enum import IntEnum
from typing import NamedTuple

from xailogic.algorithms.deletion import shrink
from xailogic.algorithms.minimum import add_disjoint_contrasts
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.algorithms.set_family import SetFamily
from xailogic.arrays import Floats
from xailogic.backends.hitting_sets import HittingSets
from xailogic.backends.oracle import (
    AllContrasts,
    Classes,
    Empty,
    FeatureSet,
    Found,
    NearSearch,
    Region,
    unpack,
)
from xailogic.encode.weights import whole_numbers
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime


class Side(IntEnum):
    """One of the two dual kinds of explanation."""

    REASON = 0
    CONTRAST = 1

    @property
    def other(self) -> "Side":
        return Side(1 - self)


class Branch(NamedTuple):
    """The points that keep some features of the row and change some others."""

    kept: FeatureSet
    moved: FeatureSet = 0

    def without(self, contrast: FeatureSet) -> Iterator["Branch"]:
        """Split the points that do not change all of a contrast, by the first feature they keep."""
        moved = self.moved
        for feature in members(contrast & ~moved):
            yield Branch(self.kept | (1 << feature), moved)
            moved |= 1 << feature


class Duality:
    """The reasons and contrasts of one row that are known so far, and the searches for more.

    Explanations are subsets of the *universe*, which is the features of `order`. A feature outside
    it keeps the row's value if it is in `fixed`, and is otherwise free.
    """

    def __init__(
        self,
        problem: ExplanationProblem,
        wanted: Classes,
        order: Iterable[int],
        fixed: FeatureSet = 0,
    ) -> None:
        self.problem, self.wanted, self.fixed = problem, wanted, fixed
        self.order = list(order)
        """The order of deletion, which a caller may rearrange between steps."""
        self.universe = mask_of(self.order)
        self.minimal = SetFamily(), SetFamily()
        """For each side, the minimal sets found so far."""
        self._proved = SetFamily(), SetFamily()
        """For each side, all the sets that are proved, minimal or not. They save oracle calls."""
        self._map = HittingSets((), problem.solver)
        """MARCO's map. Its solutions hit every known contrast, and include no known reason."""
        listed_contrasts = problem.oracle.shortcut(
            AllContrasts(), Region(problem.anchor, fixed), wanted, NEVER
        )
        self.all_contrasts = listed_contrasts is not None
        """Whether every minimal contrast is known from the start, as on a single tree."""
        if listed_contrasts is not None:
            # Leaving features out of the universe can make one contrast a subset of another.
            stay_minimal = not problem.read & ~self.universe
            contrasts = {contrast & self.universe for contrast in listed_contrasts}
            for contrast in sorted(contrasts, key=lambda each: (each.bit_count(), each)):
                if stay_minimal or self.minimal[Side.CONTRAST].subset_of(contrast) is None:
                    self.record(Side.CONTRAST, contrast)

    def close(self) -> None:
        self._map.close()

    def record(self, side: Side, features: FeatureSet) -> None:
        """Remember a new minimal set."""
        self.minimal[side].add(features)
        self._proved[side].add(features)
        if side is Side.CONTRAST:
            self._map.add(features)
        else:
            self._map.block(features)

    def find(self, free: FeatureSet, deadline: Deadline) -> Found | Empty:
        """Look for a wanted point that changes no feature of the universe outside `free`."""
        region = Region(self.problem.anchor, (self.universe & ~free) | self.fixed)
        return self.problem.oracle.find(region, self.wanted, deadline)

    def proved_subset(
        self, side: Side, features: FeatureSet, deadline: Deadline
    ) -> FeatureSet | None:
        """Return a subset of some features that is on a side, or `None` if they are not on it.

        Either the features are on this side, or the rest of the universe is on the other.
        """
        if (known := self._proved[side].subset_of(features)) is not None:
            return known
        rest = self.universe & ~features
        if self._proved[side.other].subset_of(rest) is not None:
            return None
        deadline.check()
        if self.all_contrasts:
            # No known contrast lies among the free features, so the kept ones are a reason.
            return features if side is Side.REASON else None
        free = features if side is Side.CONTRAST else rest
        answer = self.find(free, deadline)
        if isinstance(answer, Found):
            proved_side, subset = Side.CONTRAST, answer.changed & free
        else:
            proved_side, subset = Side.REASON, answer.core & self.universe & ~free
        self._proved[proved_side].add(subset)
        return subset if proved_side is side else None

    def shrunk(self, side: Side, features: FeatureSet, deadline: Deadline) -> FeatureSet:
        """Return the minimal set that plain deletion leaves of a reason or a contrast."""
        order = self.order if side is Side.REASON else self.order[::-1]
        if side is Side.REASON and self.all_contrasts:
            in_order = [feature for feature in order if features >> feature & 1]
            return self.minimal[Side.CONTRAST].minimal_hitting(in_order)

        def test(part: FeatureSet) -> Found | Empty:
            # `shrink` reads only the sets in an answer, so the anchor serves for the point.
            core = self.proved_subset(side, part, deadline)
            if core is None:
                return Found(self.problem.anchor, self.universe & ~part)
            return Empty(core)

        *_, last = shrink(test, features, order)
        return last

    def step(self, side: Side, deadline: Deadline) -> bool:
        """Run one step of MARCO, which records a new minimal set, preferably of this side.

        Return `False` if all the minimal sets of this side are known.
        """
        # The seed is a minimal hitting set of this side's known sets.
        seed = 0
        if self.minimal[side].sets:
            kept = self._map.any_of(self.universe, deadline)
            if kept is None:
                return False
            hitting = kept if side is Side.CONTRAST else ~kept
            seed = self.minimal[side].minimal_hitting([f for f in self.order if hitting >> f & 1])
        elif 0 in self.minimal[side.other].sets:
            return False
        if self.proved_subset(side.other, seed, deadline) is not None:
            # A proper subset would miss a set of this side, so the seed is already minimal.
            self.record(side.other, seed)
        else:
            self.record(side, self.shrunk(side, self.universe & ~seed, deadline))
        return True

    def lazily(self, side: Side, deadline: Deadline) -> Iterator[FeatureSet]:
        """Yield every minimal set of one side, searching only when another is asked for."""
        known, yielded = self.minimal[side].sets, 0
        all_known = side is Side.CONTRAST and self.all_contrasts
        while yielded < len(known) or (not all_known and self.step(side, deadline)):
            if yielded < len(known):
                yield known[yielded]
                yielded += 1

    def exchange(self, side: Side, old: FeatureSet, new: FeatureSet, deadline: Deadline) -> bool:
        """Try to record a minimal set that has `new` features in place of one feature of `old`."""
        for feature in members(old):
            candidate = (old ^ (1 << feature)) | new
            if self.proved_subset(side, candidate, deadline) is not None:
                self.record(side, self.shrunk(side, candidate, deadline))
                return True
        return False

    def cheapest_reasons(self, costs: Floats, deadline: Deadline) -> Iterator[FeatureSet]:
        """Yield every minimal reason, by increasing total of its features' costs."""
        problem, contrasts = self.problem, SetFamily()
        for contrast in self.minimal[Side.CONTRAST].sets:
            contrasts.add(contrast)

        def refute(kept: FeatureSet) -> Found | Empty:
            """Return a contrast that avoids the kept features, or `Empty` if they are a reason."""
            region = Region(problem.anchor, kept | self.fixed)
            near = problem.oracle.shortcut(NearSearch(), region, self.wanted, deadline)
            if isinstance(near, Found):
                # A contrast that is small prunes well enough, without being minimal.
                contrast = near.changed & self.universe
            elif near is not None or self.proved_subset(Side.REASON, kept, deadline) is not None:
                return Empty(kept)
            else:
                contrast = self.shrunk(Side.CONTRAST, self.universe & ~kept, deadline)
                self.record(Side.CONTRAST, contrast)
            contrasts.add(contrast)
            return Found(problem.anchor, contrast)

        weights, _ = whole_numbers(costs)
        with closing(HittingSets(weights, problem.solver)) as hitting:
            for contrast in contrasts.sets:
                hitting.add(contrast)
            # Nothing hits an empty contrast.
            while 0 not in contrasts.sets and (hit := hitting.cheapest(deadline)) is not None:
                deadline.check()
                if hit.bound < hitting.weight(hit.chosen):
                    raise OutOfTime
                # A cheapest hitting set may hold needless features that cost nothing.
                candidate = contrasts.minimal_hitting(list(members(hit.chosen)))
                missed, reason = add_disjoint_contrasts(hitting, refute, candidate)
                if not missed and reason == candidate:
                    hitting.block(candidate)
                    yield candidate

    def cheapest_contrasts(self, costs: Floats, deadline: Deadline) -> Iterator[FeatureSet]:
        """Yield every minimal contrast, by increasing total of its features' costs.

        The lightest change in a branch includes a minimal contrast. The points that change all of
        that contrast give no other, so the rest of the branch is split and searched, best first.
        """
        known = self.minimal[Side.CONTRAST]

        def weight(features: FeatureSet) -> float:
            return math.fsum(costs[list(members(features))])

        if self.all_contrasts:
            yield from sorted(known.sets, key=weight)
            return
        # Both heaps break ties by age. A branch's key is a lower bound on the contrasts in it.
        age = itertools.count()
        branches = [(0.0, next(age), Branch(self.fixed))]
        waiting: list[tuple[float, int, FeatureSet]] = []
        while branches or waiting:
            if waiting and (not branches or waiting[0][0] <= branches[0][0]):
                *_, contrast = heapq.heappop(waiting)
                yield contrast
                continue
            *_, branch = heapq.heappop(branches)
            answer = self._lightest_change(branch, costs, deadline)
            if isinstance(answer, Empty):
                continue
            changed = answer.changed & self.universe
            if (included := known.subset_of(changed)) is None:
                included = self.shrunk(Side.CONTRAST, changed, deadline)
                self.record(Side.CONTRAST, included)
                heapq.heappush(waiting, (weight(included), next(age), included))
            for piece in branch.without(included):
                heapq.heappush(branches, (weight(changed), next(age), piece))

    def _lightest_change(self, branch: Branch, costs: Floats, deadline: Deadline) -> Found | Empty:
        """Find the wanted point of a branch whose changes within the universe cost least."""
        deadline.check()
        problem = self.problem
        oracle, region = problem.oracle, Region(problem.anchor, branch.kept)
        changes_free_of_charge = problem.bearing & ~self.universe & ~self.fixed
        if not changes_free_of_charge and len(set(costs[self.order].tolist())) == 1:
            # Every change costs the same, so it is enough to count them.
            for size in range(1, len(self.order) + 1):
                answer = oracle.fewest_changes(region, branch.moved, self.wanted, size, deadline)
                if answer is not None:
                    return answer
        weights = costs * unpack(self.universe, len(costs))
        return oracle.lightest_change(region, branch.moved, self.wanted, weights, deadline)
