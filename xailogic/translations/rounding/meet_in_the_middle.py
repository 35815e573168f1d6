"""List every combination of a small ensemble's leaves that lies in its rounding band.

That is subset sum, on which Z3 is weak. So it meets in the middle: it lists the combinations of
each half of the trees, and pairs those whose sums add up to a tie.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.backends.paths import edges
from xailogic.encode.knowledge import Box
from xailogic.features.space import Space
from xailogic.models.model import Model
from xailogic.models.sums import Comparison, Ensemble
from xailogic.models.trees import Trees

_BITS, _MOST_LEAVES, _MOST_BYTES, _MOST_PAIRS, _BATCH = 60, 512, 2**27, 2**24, 2**16


class TooMany(Exception):
    """The combinations are too many to list."""


class _Half(NamedTuple):
    sums: Ints
    fitting: Array
    """For each combination, a bit for each leaf of the model that clashes with none of its own."""


def band_points(model: Model, space: Space, only_class: int | None = None) -> Iterator[Ints]:
    """Batches of cells that reach every such combination, unless it ends by raising `TooMany`.

    With `only_class`, those where rounding may decide whether the class is that one.
    """
    body = model.body
    assert isinstance(body, Ensemble)
    if only_class is None:
        # The others are their negations.
        needs = [need for way in body.ways() for need in way.needs if not need.strict]
    else:
        needs = [need for way in body.ways({only_class}) for need in way.needs]
    complete = True
    for sides in (body.comparison(need, _BITS) for need in needs):
        for points in _near_bound(model, body.trees, sides, space):
            # Beside these leaves, the trees of other scores can reach any of theirs.
            complete &= len(sides.trees) == len(body.trees)
            yield points
    if not complete:
        raise TooMany


def _near_bound(model: Model, trees: Trees, sides: Comparison, space: Space) -> Iterator[Ints]:
    if sides.bound == sides.sure:
        return
    used = trees.leaves[np.isin(trees.tree[trees.leaves], sides.trees)]
    if len(used) > _MOST_LEAVES:
        raise TooMany
    leaves, boxes = _live_leaves(model, trees, used, space)
    fits = np.eye(len(leaves), dtype=bool)
    for a, b in combinations(range(len(leaves)), 2):
        fits[a, b] = fits[b, a] = all(cells & boxes[b].get(f, -1) for f, cells in boxes[a].items())
    left, right = _halves(trees.tree[leaves], sides.weights[leaves], np.packbits(fits, axis=1))
    first, last = (np.searchsorted(right.sums, at - left.sums) for at in (sides.bound, sides.sure))
    portable = space.holding(space.portable)
    ends, listed = np.cumsum(last - first, dtype=np.int64), 0
    for start in range(0, int(ends[-1]), _BATCH):
        pairs: Ints = np.arange(start, min(start + _BATCH, int(ends[-1])))
        ours = np.searchsorted(ends, pairs, side="right")
        both = left.fitting[ours] & right.fitting[last[ours] - (ends[ours] - pairs)]
        # Only their own leaves can fit both halves, and all of those must.
        both = both[np.bitwise_count(both).sum(axis=1) == len(sides.trees)]
        if (listed := listed + len(both)) > _BATCH or start > _MOST_PAIRS:
            raise TooMany
        chosen = ([boxes[leaf] for leaf in np.flatnonzero(np.unpackbits(bits))] for bits in both)
        if points := [
            cells for cells in (_inside(own, space, portable) for own in chosen) if cells
        ]:
            yield np.array(points, dtype=np.int64)


def _live_leaves(
    model: Model, trees: Trees, leaves: Ints, space: Space
) -> tuple[list[int], list[Box]]:
    tested, cells = edges(model, space)
    # A later step on a feature leaves it fewer cells, so it is the one to keep.
    boxes = {
        leaf: {tested[parent]: cells[child] for parent, child in [*trees.path(leaf)][::-1]}
        for leaf in leaves.tolist()
    }
    live = [leaf for leaf, box in boxes.items() if all(box.values())]
    return live, [boxes[leaf] for leaf in live]


def _halves(tree_of: Ints, weights: Ints, fits: Array) -> list[_Half]:
    """Each sorted by its sums. Neighbouring trees clash most, so the halves grow from the ends."""
    halves = [_Half(np.zeros(1, np.int64), np.full((1, fits.shape[1]), 255, np.uint8))] * 2
    waiting = np.unique(tree_of).tolist()
    while waiting:
        side = int(len(halves[1].sums) < len(halves[0].sums))
        sums, fitting = halves[side]
        leaves = np.flatnonzero(tree_of == waiting.pop(-side)).tolist()
        rows = {leaf: fitting[:, leaf // 8] & 128 >> leaf % 8 > 0 for leaf in leaves}
        if sum(map(np.count_nonzero, rows.values())) * (fits.shape[1] + 8) > _MOST_BYTES:
            raise TooMany
        halves[side] = _Half(
            np.concatenate([sums[kept] + weights[leaf] for leaf, kept in rows.items()]),
            np.concatenate([fitting[kept] & fits[leaf] for leaf, kept in rows.items()]),
        )
    orders = [np.argsort(half.sums) for half in halves]
    return [_Half(h.sums[order], h.fitting[order]) for h, order in zip(halves, orders, strict=True)]


def _inside(boxes: list[Box], space: Space, portable: Box) -> list[int] | None:
    """Cells in all the boxes, portable ones if possible.

    Sets of categories can meet in pairs, and yet share none.
    """
    shared = [axis.everything for axis in space.axes]
    for box in boxes:
        for feature, cells in box.items():
            shared[feature] &= cells
    for feature, cells in portable.items():
        shared[feature] = shared[feature] & cells or shared[feature]
    return [(cells & -cells).bit_length() - 1 for cells in shared] if all(shared) else None
