"""Ranking features by causal responsibility (Chockler and Halpern, JAIR 2004).

A feature's responsibility for a row's class is 1/k, where k is the size of the smallest minimal
contrast that contains it. A feature that is in no minimal contrast is no cause at all.

A *contrast* (CXp) is a set of features whose change can give the row one of the `wanted` classes. A
*branch* is the set of points that keep some features of the row and change some others.
"""

import heapq
import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property, partial
from typing import NamedTuple

from xailogic.algorithms.duality import Branch, Duality, Side
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.backends.oracle import Classes, Empty, FeatureSet, Found, Region
from xailogic.features.space import mask_of
from xailogic.solvers.deadline import Deadline


class Cause(NamedTuple):
    """A feature, and a smallest one of the minimal contrasts that contain it."""

    feature: int
    contrast: FeatureSet


class _Entry(NamedTuple):
    """A branch that waits to be searched for one feature. The first three fields order the heap."""

    size: int
    """A lower bound on the number of changes of each wanted point in the branch."""
    place: int
    """The feature's place in the order."""
    age: int
    branch: Branch
    contrast: FeatureSet | None = None
    """Once the branch is solved, a minimal contrast among its fewest changes."""


def causes(
    problem: ExplanationProblem, wanted: Classes, order: Sequence[int], deadline: Deadline
) -> Generator[Cause, None, None]:
    """Yield the features of `order` that are causes, the most responsible first.

    Ties follow the order. Features outside the order keep their values.
    """
    sole_causes = 0
    for feature in problem.oracle.sole_causes(problem.anchor, order, wanted, deadline):
        sole_causes |= 1 << feature
        yield Cause(feature, 1 << feature)
    with closing(_JointCauses(problem, wanted, order, sole_causes, deadline)) as joint:
        yield from joint.among(joint.duality.order)


class CauseFinder:
    """Finds the contrast of one feature at a time. Features outside `usable` keep their values."""

    def __init__(
        self, problem: ExplanationProblem, wanted: Classes, usable: list[int], deadline: Deadline
    ) -> None:
        self._sole = mask_of(problem.oracle.sole_causes(problem.anchor, usable, wanted, deadline))
        self._start = partial(_JointCauses, problem, wanted, usable, self._sole, deadline)
        self._joint: _JointCauses | None = None

    def smallest_with(self, features: Sequence[int]) -> FeatureSet | None:
        """Return a smallest minimal contrast that has one of some usable features, if any has."""
        for feature in features:
            if self._sole >> feature & 1:
                return 1 << feature
        self._joint = self._joint or self._start()
        cause = next(self._joint.among(features), None)
        return None if cause is None else cause.contrast

    def close(self) -> None:
        if self._joint is not None:
            self._joint.close()


def _smallest_known(duality: Duality, feature: int) -> Cause | None:
    """Pair a feature with the smallest known contrast that contains it, if there is one."""
    known = duality.minimal[Side.CONTRAST].sets
    containing = [contrast for contrast in known if contrast >> feature & 1]
    return Cause(feature, min(containing, key=int.bit_count)) if containing else None


class _JointCauses:
    """Searches for the causes that need other changes too, and keeps the contrasts it meets."""

    def __init__(
        self,
        problem: ExplanationProblem,
        wanted: Classes,
        order: Sequence[int],
        sole_causes: FeatureSet,
        deadline: Deadline,
    ) -> None:
        # A feature that is a contrast by itself is in no other minimal one.
        rest = [feature for feature in order if not sole_causes >> feature & 1]
        self.duality = Duality(problem, wanted, rest, problem.everything - mask_of(rest))
        self._deadline = deadline

    def close(self) -> None:
        self.duality.close()

    def _fewest_changes(self, branch: Branch, at_least: int) -> Found | Empty | None:
        problem = self.duality.problem
        region = Region(problem.anchor, branch.kept)
        return problem.oracle.fewest_changes(
            region, branch.moved, self.duality.wanted, at_least, self._deadline
        )

    @cached_property
    def _least_size(self) -> int | None:
        """The size of the smallest contrast of all, which bounds every feature's from below."""
        duality, size = self.duality, 2
        while (smallest := self._fewest_changes(Branch(duality.fixed), size)) is None:
            if isinstance(duality.find(duality.universe, self._deadline), Empty):
                return None
            size += 1
        if isinstance(smallest, Empty):
            return None
        self._contrast_among(smallest.changed, is_minimal=True)
        return smallest.changed.bit_count()

    def _contrast_among(self, changed: FeatureSet, is_minimal: bool) -> FeatureSet:
        """Return a minimal contrast within some changes, and record it if it is new."""
        duality = self.duality
        if (contrast := duality.minimal[Side.CONTRAST].subset_of(changed)) is None:
            contrast = (
                changed if is_minimal else duality.shrunk(Side.CONTRAST, changed, self._deadline)
            )
            duality.record(Side.CONTRAST, contrast)
        return contrast

    def among(self, features: Sequence[int]) -> Iterator[Cause]:
        """Yield those of some features that are causes, by one best-first search for them all.

        Each feature starts with the branch of the points that change it. The fewest changes in a
        branch include a minimal contrast. If that contrast lacks the feature, then no point that
        changes all of it is an answer, so those points are cut out and the rest is split.
        """
        duality = self.duality
        if duality.all_contrasts:
            known = (_smallest_known(duality, feature) for feature in features)
            yield from sorted(filter(None, known), key=lambda cause: cause.contrast.bit_count())
            return
        if not features or self._least_size is None:
            return
        age, ranked = itertools.count(), 0
        heap = [
            _Entry(self._least_size, place, next(age), Branch(duality.fixed, moved=1 << feature))
            for place, feature in enumerate(features)
        ]
        while heap:
            self._deadline.check()
            size, place, _, branch, contrast = heapq.heappop(heap)
            feature = features[place]
            if ranked >> feature & 1:
                continue
            cause = _smallest_known(duality, feature)
            if cause is not None and cause.contrast.bit_count() <= size:
                ranked |= 1 << feature
                yield cause
            elif contrast is not None:
                for piece in branch.without(contrast):
                    heapq.heappush(heap, _Entry(size, place, next(age), piece))
            elif (answer := self._fewest_changes(branch, size)) is None:
                heapq.heappush(heap, _Entry(size + 1, place, next(age), branch))
            elif isinstance(answer, Found):
                size = answer.changed.bit_count()
                contrast = self._contrast_among(answer.changed, size == self._least_size)
                heapq.heappush(heap, _Entry(size, place, next(age), branch, contrast))
