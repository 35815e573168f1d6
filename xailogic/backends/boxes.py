"""Cutting a region of cells into parts, and searching those parts best first.

A *cell* is a range of one feature's values that the model does not tell apart, and a set of cells
is a bit mask. A *box* maps some features to the cells that they may take. A `Region` is a box
around an *anchor*, the row being explained, in which the `kept` features stay in the anchor's
cells.
"""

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
    """Return the cells that a region allows to one feature."""
    if region.kept >> feature & 1:
        anchor_cell: int = region.anchor.item(feature)
        return 1 << anchor_cell
    return region.within.get(feature, space.axes[feature].everything)


def narrowed(space: Space, region: Region, box: Mapping[int, CellSet]) -> Region | Empty:
    """Return the part of a region inside a box. If it is empty, the core is a feature at fault."""
    within = dict(region.within)
    for feature, cells in box.items():
        shared = allowed_cells(space, region, feature) & cells
        if not shared:
            return Empty(1 << feature)
        if not region.kept >> feature & 1:
            within[feature] = shared
    return region._replace(within=within)


def outside(space: Space, region: Region, box: Box) -> Iterator[Region | Empty]:
    """Split the part of a region outside a box into disjoint pieces.

    Each piece leaves the box in one feature, and stays inside it in all the features before.
    """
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
    """Yield points of a region by increasing cost, by Lawler's partition over a relaxation.

    `relaxed` returns the optimum of a part under the relaxation. `judge` returns that point's true
    cost, which is infinite if the point is not admissible, and a box around it that needs no more
    search. The rest of the part is split and searched later. A box of `None` closes the whole part.

    The last answer has no point, and says that no more exist. If time runs out, the last answer is
    instead the best point that is waiting, and is not final.
    """
    # Both heaps break ties by age. A part's key is a lower bound on the cost of its points.
    age = itertools.count()
    parts = [(0.0, next(age), region)]
    # The entry without a point is a sentinel, which stays last.
    points: list[tuple[float, int, Ints | None]] = [(math.inf, -1, None)]
    while parts or len(points) > 1:
        if not parts or points[0][0] <= parts[0][0]:
            cost, _, cells = heapq.heappop(points)
            yield Cheapest(cells, cost, final=True)
            continue
        bound, _, part = heapq.heappop(parts)
        if isinstance(part, Empty):
            continue
        answer = relaxed(part)
        bound, settled_box = max(bound, answer.bound), None
        if answer.cells is not None:
            cost, settled_box = judge(answer.cells)
            if cost < math.inf:
                heapq.heappush(points, (cost, next(age), answer.cells))
        if not answer.final or (settled_box is not None and not deadline.remaining):
            least_cost, _, best = points[0]
            other_parts = parts[0][0] if parts else math.inf
            yield Cheapest(best, min(bound, least_cost, other_parts), final=False)
            return
        if settled_box is not None:
            for piece in outside(space, part, settled_box):
                heapq.heappush(parts, (bound, next(age), piece))
    yield Cheapest(None, math.inf, final=True)
