"""Inflated reasons: a reason whose features are each widened as far as the class allows.

The algorithm is the greedy one of Izza, Ignatiev, Stuckey and Marques-Silva, "Delivering inflated
explanations", AAAI 2024. A numeric feature grows into an interval, and any other into a set.

A *cell* is a range of one feature's values that the model does not tell apart. A reason is held as
a *box*, which gives each of its features a bit mask of cells, and the *anchor* is the row's own
cells. A cell is *safe* if adding it lets no point of a *wanted* class into the box. The wanted
classes are those that the reason must rule out.
"""

from collections.abc import Iterable, Iterator
from functools import partial

from xailogic.algorithms.speculation import Find, SpeculativeSearch
from xailogic.arrays import Ints
from xailogic.backends.oracle import CellOracle, Classes, Empty, Found, Region
from xailogic.encode.knowledge import Box
from xailogic.features.floats import LARGEST_SINGLE
from xailogic.features.space import CellSet, Space, members
from xailogic.solvers.deadline import Deadline

_WHOLE_TRIES = 3
"""How often all the remaining cells on one side are tried at once, before they are bisected.

Oracles prefer points near the anchor, so the first point usually marks the end of the interval.
"""


def inflated_reasons(
    oracle: CellOracle, anchor: Ints, wanted: Classes, reason: Box, deadline: Deadline
) -> Iterator[Box]:
    """Yield ever wider boxes that rule out the wanted classes, as `reason` must, to a widest."""
    features = list(reason)

    def grow(box: Box, find: Find) -> Iterator[Box]:
        # The features before the last one that was widened have been tried already.
        widened = (place for place, f in enumerate(features) if box[f] != reason[f])
        return inflations(oracle.space, anchor, box, find, features[max(widened, default=0) :])

    search = SpeculativeSearch(oracle, wanted, grow, partial(Region, anchor, 0), deadline)
    return search.proved_states(reason)


def inflations(
    space: Space, anchor: Ints, reason: Box, find: Find, features: Iterable[int] | None = None
) -> Iterator[Box]:
    """Yield ever wider boxes in which `find` finds nothing, until no feature can be widened."""
    box = dict(reason)
    for feature in reason if features is None else features:
        for cells in _widenings(space, anchor, box, feature, find):
            box[feature] |= cells
            yield dict(box)


def _widenings(space: Space, anchor: Ints, box: Box, feature: int, find: Find) -> Iterator[CellSet]:
    """Yield further cells that one feature can safely take, while the others stay in the box."""
    axis, start = space.axes[feature], box[feature]

    def find_in(cells: CellSet) -> Found | Empty:
        return find(Region(anchor, 0, {**box, feature: cells}))

    def each_safe(cells: Iterable[int]) -> Iterator[CellSet]:
        """Test cells one by one, and yield those that are safe and new."""
        for cell in cells:
            if not start >> cell & 1 and isinstance(find_in(1 << cell), Empty):
                yield 1 << cell

    def safe_prefix(run: range) -> Iterator[CellSet]:
        """Yield, in pieces, the cells of a run up to the first that is not safe."""
        tries = 0
        while run:
            part = run if tries < _WHOLE_TRIES else run[: (len(run) + 1) // 2]
            tries += 1
            cells = ((1 << len(part)) - 1) << min(part[0], part[-1])
            answer = find_in(cells)
            if isinstance(answer, Found):
                run = run[: run.index(answer.cells.item(feature))]
            else:
                yield cells
                run = run[len(part) :]

    if axis.feature.kind != "numeric":
        yield from each_safe(range(axis.size))
        return
    number_cells, interval = len(axis.cuts) + 1, start & axis.present
    if not interval:
        # The value is missing, so the interval grows from the first safe cell. CatBoost sends a
        # missing value to a cell below every real number, and that cell is tried last.
        first_real = 1 if axis.bounds(0)[1] <= -LARGEST_SINGLE / 2 else 0
        interval = next(each_safe([*range(first_real, number_cells), *range(first_real)]), 0)
        if not interval:
            return
        yield interval
    lowest, highest = next(members(interval)), interval.bit_length() - 1
    yield from safe_prefix(range(highest + 1, number_cells))
    yield from safe_prefix(range(lowest - 1, -1, -1))
    if axis.missing:
        yield from each_safe([number_cells])
