"""Inflated reasons: each feature of a reason widened as far as the class allows."""

from collections.abc import Iterable, Iterator
from functools import partial

from xailogic.algorithms.optimism import Find, Optimist
from xailogic.arrays import Ints
from xailogic.backends.oracle import Classes, Empty, Found, Oracle, Region
from xailogic.encode.knowledge import Box
from xailogic.features.floats import LARGEST_SINGLE
from xailogic.features.space import CellSet, Space
from xailogic.solvers.deadline import Deadline

_WHOLE_TRIES = 3
"""Points come near the anchor as a rule. After so many, the rest of a run is bisected."""


def inflated_reasons(
    oracle: Oracle, anchor: Ints, wanted: Classes, reason: Box, deadline: Deadline
) -> Iterator[Box]:
    """As `inflations`, for a box that must rule out the wanted classes."""
    features = list(reason)

    def grow(box: Box, find: Find) -> Iterator[Box]:
        # The features before the last one that was widened are done.
        last = max((n for n, f in enumerate(features) if box[f] != reason[f]), default=0)
        return inflations(oracle.space, anchor, box, find, features[last:])

    return Optimist(oracle, wanted, deadline).grown(reason, grow, partial(Region, anchor, 0))


def inflations(
    space: Space, anchor: Ints, reason: Box, find: Find, features: Iterable[int] | None = None
) -> Iterator[Box]:
    """Ever wider boxes in which nothing is found. In the last, no feature can take another cell."""
    box = dict(reason)
    for feature in reason if features is None else features:
        for cells in _widenings(space, anchor, box, feature, find):
            box[feature] |= cells
            yield dict(box)


def _widenings(space: Space, anchor: Ints, box: Box, feature: int, find: Find) -> Iterator[CellSet]:
    """Cells that one feature can take as well, while the others stay in the box."""
    axis, own = space.axes[feature], box[feature]

    def look(cells: CellSet) -> Found | Empty:
        return find(Region(anchor, 0, {**box, feature: cells}))

    def safe(cells: Iterable[int]) -> Iterator[int]:
        return (c for c in cells if not own >> c & 1 and isinstance(look(1 << c), Empty))

    def along(run: range) -> Iterator[CellSet]:
        """The longest start of a run of cells that is safe."""
        tries = 0
        while run:
            part, tries = run if tries < _WHOLE_TRIES else run[: (len(run) + 1) // 2], tries + 1
            cells = (1 << len(part)) - 1 << min(part[0], part[-1])
            if isinstance(answer := look(cells), Found):
                run = run[: run.index(answer.cells.item(feature))]
            else:
                yield cells
                run = run[len(part) :]

    numbers = len(axis.cuts) + 1
    if axis.feature.kind != "numeric":
        yield from (1 << cell for cell in safe(range(axis.size)))
        return
    if not (present := own & axis.present):
        # CatBoost sends a missing value to a cell below every real one, which then comes last.
        unreal = axis.bounds(0)[1] <= -LARGEST_SINGLE / 2
        if (first := next(safe([*range(unreal, numbers), *range(unreal)]), None)) is None:
            return
        yield (present := 1 << first)
    yield from along(range(present.bit_length(), numbers))
    yield from along(range((present & -present).bit_length() - 2, -1, -1))
    yield from (1 << cell for cell in safe(range(numbers, axis.size)))
