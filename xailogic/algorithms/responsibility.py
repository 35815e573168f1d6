"""Features by causal responsibility (Chockler and Halpern, JAIR 2004).

A feature's responsibility for a row's class is 1/k, where k is the size of the smallest minimal
contrast that contains it.
"""

import heapq
import itertools
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.duality import Duality, Side
from xailogic.backends.boxes import outside
from xailogic.backends.oracle import Classes, Empty, FeatureSet, Found, Region
from xailogic.backends.workspace import Case
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import Deadline, OutOfTime


class Cause(NamedTuple):
    feature: int
    contrast: FeatureSet
    """A smallest of the minimal contrasts that contain it."""


def causes(
    case: Case, wanted: Classes, order: Sequence[int], deadline: Deadline
) -> Generator[Cause, None, None]:
    """The features of `order` that are in some minimal contrast, the most responsible first.

    Ties follow the order, and the features outside it keep their values.
    """
    alone = 0
    for feature in _sole_causes(case, wanted, order, deadline):
        alone |= 1 << feature
        yield Cause(feature, 1 << feature)
    # A feature that is a contrast by itself is in no other minimal one.
    rest = [feature for feature in order if not alone >> feature & 1]
    fixed = case.everything - mask_of(rest)
    with closing(Duality(case, wanted, rest, fixed)) as duality:
        if duality.all_contrasts:
            known = (_smallest_known(duality, feature) for feature in rest)
            yield from sorted(filter(None, known), key=lambda cause: cause.contrast.bit_count())
        elif rest:
            yield from _joint_causes(duality, deadline)


def _sole_causes(
    case: Case, wanted: Classes, order: Sequence[int], deadline: Deadline
) -> Iterator[int]:
    if (singles := case.oracle.single_changes(case.cells, wanted, deadline)) is not None:
        return filter(np.logical_or.reduceat(singles.wanted, case.space.offsets[:-1]).item, order)
    regions = ((f, Region(case.cells, case.everything ^ 1 << f)) for f in order)
    return (f for f, own in regions if isinstance(case.oracle.find(own, wanted, deadline), Found))


def _smallest_known(duality: Duality, feature: int) -> Cause | None:
    own = [c for c in duality.minimal[Side.CONTRAST].sets if c >> feature & 1]
    return Cause(feature, min(own, key=int.bit_count)) if own else None


def _joint_causes(duality: Duality, deadline: Deadline) -> Iterator[Cause]:
    """Best-first search, for all features at once, over regions in which one of them changes.

    The fewest changes in such a region hold a minimal contrast. If that lacks the feature, the
    points that change all of it are cut out of the region, as no answer is among them.
    """
    case, known = duality.case, duality.minimal[Side.CONTRAST]
    costs = case.space.changes(case.cells)

    def away(features: FeatureSet) -> dict[int, int]:
        axes = case.space.axes
        return {f: axes[f].everything ^ 1 << case.cells.item(f) for f in members(features)}

    def fewest(region: Region, floor: int) -> tuple[int, FeatureSet | None] | None:
        """How many changes the region needs, with a minimal contrast if so many suffice."""
        answer = case.oracle.find_few(region, duality.wanted, floor, None, deadline)
        if isinstance(answer, Empty):
            return floor + 1, None
        if answer is None:
            best = case.oracle.cheapest(region, duality.wanted, costs, deadline)
            if not best.final:
                raise OutOfTime
            if best.cells is None:
                return None
            answer = Found.at(best.cells, case.cells)
        if (contrast := known.within(changed := answer.changed)) is None:
            is_least = changed.bit_count() == least
            contrast = changed if is_least else duality.shrunk(Side.CONTRAST, changed, deadline)
            duality.record(Side.CONTRAST, contrast)
        return changed.bit_count(), contrast

    everywhere, least, smallest = Region(case.cells, duality.fixed), 2, None
    while smallest is None:
        if (first := fewest(everywhere, least)) is None:
            return
        least, smallest = first
        if smallest is None and isinstance(duality.find(duality.universe, deadline), Empty):
            return
    numbers, done = itertools.count(), 0
    heap: list[tuple[int, int, int, Region | Empty, FeatureSet | None]] = [
        (least, place, next(numbers), everywhere._replace(within=away(1 << feature)), None)
        for place, feature in enumerate(duality.order)
    ]
    while heap:
        deadline.check()
        floor, place, _, region, contrast = heapq.heappop(heap)
        if done >> (feature := duality.order[place]) & 1 or isinstance(region, Empty):
            continue
        if (cause := _smallest_known(duality, feature)) and cause.contrast.bit_count() <= floor:
            done |= 1 << feature
            yield cause
        elif contrast is not None:
            for piece in outside(case.space, region, away(contrast)):
                heapq.heappush(heap, (floor, place, next(numbers), piece, None))
        elif solved := fewest(region, floor):
            heapq.heappush(heap, (solved[0], place, next(numbers), region, solved[1]))
