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
    # A feature that is a contrast by itself is in no other minimal one.
    rest = [feature for feature in order if not sole_causes >> feature & 1]
    fixed = problem.everything - mask_of(rest)
    with closing(Duality(problem, wanted, rest, fixed)) as duality:
        if duality.all_contrasts:
            known = (_smallest_known(duality, feature) for feature in rest)
            yield from sorted(filter(None, known), key=lambda cause: cause.contrast.bit_count())
        elif rest:
            yield from _joint_causes(duality, deadline)


def _smallest_known(duality: Duality, feature: int) -> Cause | None:
    """Pair a feature with the smallest known contrast that contains it, if there is one."""
    known = duality.minimal[Side.CONTRAST].sets
    containing = [contrast for contrast in known if contrast >> feature & 1]
    return Cause(feature, min(containing, key=int.bit_count)) if containing else None


def _joint_causes(duality: Duality, deadline: Deadline) -> Iterator[Cause]:
    """Yield the causes that need other changes too, by one best-first search for all features.

    Each feature starts with the branch of the points that change it. The fewest changes in a branch
    include a minimal contrast. If that contrast lacks the feature, then no point that changes all
    of it is an answer, so those points are cut out and the rest of the branch is split.
    """
    anchor, known = duality.problem.anchor, duality.minimal[Side.CONTRAST]

    def fewest_changes(branch: Branch, at_least: int) -> Found | Empty | None:
        return duality.problem.oracle.fewest_changes(
            Region(anchor, branch.kept), branch.moved, duality.wanted, at_least, deadline
        )

    # The smallest contrast of all gives every feature its first lower bound.
    least_size = 2
    while (smallest_change := fewest_changes(Branch(duality.fixed), least_size)) is None:
        if isinstance(duality.find(duality.universe, deadline), Empty):
            return
        least_size += 1
    if isinstance(smallest_change, Empty):
        return
    least_size = smallest_change.changed.bit_count()

    def contrast_among(changed: FeatureSet) -> FeatureSet:
        """Return a minimal contrast within some changes, and record it if it is new."""
        if (contrast := known.subset_of(changed)) is None:
            is_minimal = changed.bit_count() == least_size
            contrast = changed if is_minimal else duality.shrunk(Side.CONTRAST, changed, deadline)
            duality.record(Side.CONTRAST, contrast)
        return contrast

    contrast_among(smallest_change.changed)
    age, ranked = itertools.count(), 0
    heap = [
        _Entry(least_size, place, next(age), Branch(duality.fixed, moved=1 << feature))
        for place, feature in enumerate(duality.order)
    ]
    while heap:
        deadline.check()
        size, place, _, branch, contrast = heapq.heappop(heap)
        feature = duality.order[place]
        if ranked >> feature & 1:
            continue
        cause = _smallest_known(duality, feature)
        if cause is not None and cause.contrast.bit_count() <= size:
            ranked |= 1 << feature
            yield cause
        elif contrast is not None:
            for piece in branch.without(contrast):
                heapq.heappush(heap, _Entry(size, place, next(age), piece))
        elif (answer := fewest_changes(branch, size)) is None:
            heapq.heappush(heap, _Entry(size + 1, place, next(age), branch))
        elif isinstance(answer, Found):
            size, contrast = answer.changed.bit_count(), contrast_among(answer.changed)
            heapq.heappush(heap, _Entry(size, place, next(age), branch, contrast))
