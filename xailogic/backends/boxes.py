"""Cutting a region into parts, and best-first search over those parts."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Mapping

from xailogic.arrays import Ints
from xailogic.backends.oracle import Cheapest, Empty, Region
from xailogic.encode.knowledge import Box
from xailogic.features.space import CellSet, Space
from xailogic.solvers.deadline import Deadline


def allowed_cells(space: Space, region: Region, feature: int) -> CellSet:
    if region.kept >> feature & 1:
        return 1 << region.anchor.item(feature)
    return region.within.get(feature, space.axes[feature].everything)


def narrowed(space: Space, region: Region, box: Mapping[int, CellSet]) -> Region | Empty:
    """The part of a region inside a box."""
    within = dict(region.within)
    for feature, cells in box.items():
        if not (left := allowed_cells(space, region, feature) & cells):
            return Empty(1 << feature)
        if not region.kept >> feature & 1:
            within[feature] = left
    return region._replace(within=within)


def outside(space: Space, region: Region, box: Box) -> Iterator[Region | Empty]:
    """The part of a region outside a box, in disjoint pieces."""
    inside: Box = {}
    for feature, cells in box.items():
        yield narrowed(space, region, {**inside, feature: ~cells})
        inside[feature] = cells


def best_first(
    space: Space,
    region: Region | Empty,
    relaxed: Callable[[Region], Cheapest],
    judge: Callable[[Ints], tuple[float, Box | None]],
    deadline: Deadline,
) -> Iterator[Cheapest]:
    """Points of a region by increasing cost, by Lawler's partition over a relaxation.

    `judge` gives the true cost of a part's relaxed optimum, infinite to refuse it, and a box around
    it that needs no more search; `None` for the whole part. The last answer has no point, unless
    time ran out: it is then the best one waiting, and not final.
    """
    numbers = itertools.count()
    parts = [(0.0, next(numbers), region)]
    points: list[tuple[float, int, Ints | None]] = [(math.inf, -1, None)]
    while parts or len(points) > 1:
        if not parts or points[0][0] <= parts[0][0]:
            cost, _, cells = heapq.heappop(points)
            yield Cheapest(cells, cost, final=True)
            continue
        floor, _, part = heapq.heappop(parts)
        if isinstance(part, Empty):
            continue
        answer = relaxed(part)
        floor, box = max(floor, answer.bound), None
        if answer.cells is not None:
            cost, box = judge(answer.cells)
            if cost < math.inf:
                heapq.heappush(points, (cost, next(numbers), answer.cells))
        if not answer.final or (box is not None and not deadline.remaining):
            floors = [floor, points[0][0], *(entry[0] for entry in parts[:1])]
            yield Cheapest(points[0][2], min(floors), final=False)
            return
        for piece in () if box is None else outside(space, part, box):
            heapq.heappush(parts, (floor, next(numbers), piece))
    yield Cheapest(None, math.inf, final=True)
