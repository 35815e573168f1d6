"""Explanations over groups of features, through an oracle whose "features" are the groups.

A *unit* is a group, or a feature that is in none. To keep a unit is to keep all its features, and
to free it is to free them all. A point of the grouped oracle only says which units are free, so
every algorithm that needs no more than a `FeatureOracle` works on units unchanged.

The lightest change is found in a hitting-set tree (Reiter, "A theory of diagnosis from first
principles", 1987): a set of units that can change the class must meet every reason.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.deletion import shrink
from xailogic.algorithms.problem import ExplanationProblem, Problem
from xailogic.arrays import Floats
from xailogic.backends.oracle import (
    ALL_FEATURES,
    Classes,
    Empty,
    FeatureOracle,
    FeatureSet,
    Found,
    Region,
    unpack,
)
from xailogic.encode.policy import Units
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline

_TRIED_BLINDLY = 2
"""Sets of fewer units are quicker to test one by one than to rule out by a minimal reason."""


FewestMore = Callable[[FeatureSet, FeatureSet], float]
"""Given the free units and the available ones, a lower bound on how many of those must be added."""
Bounds = Callable[[Classes], FewestMore | None]
"""Gives such a bound for reaching some classes, if it has one."""


class ContrastTree:
    """Searches for sets of units whose change reaches a goal, and remembers the reasons it meets.

    `test` looks for a point that keeps some units. `useful` are the units that could ever help.
    """

    def __init__(
        self,
        test: Callable[[FeatureSet], Found | Empty],
        useful: FeatureSet,
        fewest_more: FewestMore | None = None,
    ) -> None:
        self._test, self._useful, self._fewest_more = cache(test), useful, fewest_more
        self._reasons: list[FeatureSet] = []
        self.most = math.inf
        """The greatest weight of interest. A caller may lower it during a search."""
        self.bound = 0.0
        """No set that the latest search has yet to yield weighs less than this."""

    def lightest(
        self, weights: Floats, deadline: Deadline, kept: FeatureSet = 0, moved: FeatureSet = 0
    ) -> Iterator[FeatureSet]:
        """Yield sets that reach the goal, by increasing weight, up to the weight `most`.

        Each has the units of `moved`, and none of `kept`. Every minimal such set is among them.
        """
        if isinstance(self._test(kept & self._useful), Empty):
            return
        listed = weights.tolist()
        heap: list[_Node] = []

        def add(free: FeatureSet, banned: FeatureSet) -> None:
            """Queue the sets that have the `free` units and no `banned` one, by a lower bound."""
            available = self._useful & ~free & ~banned
            more = self._fewest_more(free, available) if self._fewest_more else 0
            if more < math.inf:
                terms = [listed[unit] for unit in members(free)]
                if more:
                    terms += sorted(listed[unit] for unit in members(available))[: int(more)]
                heapq.heappush(heap, _Node(math.fsum(terms), int(more), free, banned))

        add(moved, kept)
        while heap and heap[0].bound <= self.most:
            deadline.check()
            self.bound, more, free, banned = heapq.heappop(heap)
            reason = self._useful & ~free if more else self._missed_reason(free, banned)
            if reason is None:
                yield free
                continue
            for unit in members(reason & ~banned):
                add(free | 1 << unit, banned)
                banned |= 1 << unit

    def _missed_reason(self, free: FeatureSet, banned: FeatureSet) -> FeatureSet | None:
        """Return a reason that has none of the free units, or None if those reach the goal."""
        if missed := [reason for reason in self._reasons if not reason & free]:
            return min(missed, key=lambda reason: (reason & ~banned).bit_count())
        answer = self._test(self._useful & ~free)
        if isinstance(answer, Found):
            return None
        reason = self._useful & ~free & answer.core
        if free.bit_count() >= _TRIED_BLINDLY:
            *_, reason = shrink(self._test, reason, list(members(reason)))
            self._reasons.append(reason)
        return reason


class _Node(NamedTuple):
    bound: float
    more: int
    """At least so many more units must be freed."""
    free: FeatureSet
    banned: FeatureSet


class GroupedOracle(FeatureOracle):
    """Answers about the units of one row, by asking the oracle of its features."""

    def __init__(
        self, problem: ExplanationProblem, units: Units, frozen: FeatureSet, bounds: Bounds | None
    ) -> None:
        self._problem, self._units, self.name = problem, units, problem.oracle.name
        self._frozen, self._bounds = frozen, bounds
        self._trees: dict[Classes, ContrastTree] = {}
        self._deadline: Deadline

    def _found(self, changed: FeatureSet) -> Found:
        return Found(unpack(changed, len(self._units.masks)), changed)

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        problem, units = self._problem, self._units
        own = Region(problem.anchor, units.features_of(region.kept) | self._frozen)
        answer = problem.oracle.find(own, wanted, deadline)
        if isinstance(answer, Empty):
            return Empty(units.touching(answer.core))
        return self._found(units.touching(answer.changed & problem.bearing))

    def lightest_change(
        self,
        region: Region,
        moved: FeatureSet,
        wanted: Classes,
        weights: Floats,
        deadline: Deadline,
    ) -> Found | Empty:
        self._deadline = deadline
        if wanted not in self._trees:
            self._trees[wanted] = ContrastTree(
                lambda kept: self.find(Region(region.anchor, kept), wanted, self._deadline),
                self._units.touching(self._problem.bearing),
                self._bounds(wanted) if self._bounds else None,
            )
        free = next(self._trees[wanted].lightest(weights, deadline, region.kept, moved), None)
        return Empty(ALL_FEATURES) if free is None else self._found(free)


def over_units(
    problem: ExplanationProblem, units: Units, frozen: FeatureSet = 0, bounds: Bounds | None = None
) -> Problem:
    """Restate a problem so that its features are the units. The `frozen` features never change."""
    oracle = GroupedOracle(problem, units, frozen, bounds)
    # A unit is tried for deletion when the last of its features would be.
    last_first = (units.touching(1 << feature).bit_length() - 1 for feature in problem.order[::-1])
    return Problem(
        fetch_oracle=lambda: oracle,
        anchor=np.zeros(len(units.masks), dtype=bool),
        others=problem.others,
        order=list(dict.fromkeys(last_first))[::-1],
        read=units.touching(problem.read),
        bearing=units.touching(problem.bearing),
        has_knowledge=problem.has_knowledge,
        solver=problem.solver,
    )
