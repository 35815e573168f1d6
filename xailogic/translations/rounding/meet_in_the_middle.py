"""List every combination of a small ensemble's leaves whose sum lies in its rounding band.

That is a subset-sum problem, on which Z3 is weak. So this meets in the middle (Horowitz and Sahni,
1974): it lists the combinations of each half of the trees, and pairs those whose sums add up to a
near tie. Two leaves *fit* if some instance reaches both.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.backends.paths import edges
from xailogic.encode.knowledge import Box
from xailogic.features.space import Space, members
from xailogic.models.model import Model
from xailogic.models.sums import Comparison, Ensemble
from xailogic.models.trees import Trees

_BITS = 60
"""The precision to which leaf values are rounded as whole weights."""
_MOST_LEAVES = 512
_MOST_BYTES = 2**27
"""The most memory for the combinations of one half."""
_MOST_PAIRS = 2**24
_BATCH = 2**16
"""How many pairs are examined at once. It is also the most combinations that are listed."""


class TooMany(Exception):
    """There are too many combinations to list, so those listed so far prove nothing."""


class _Half(NamedTuple):
    """The combinations of one leaf from each of half the trees."""

    sums: Ints
    """The total weight of each combination."""
    fitting: Array
    """For each combination, a packed bit for each leaf of the model that fits all of its leaves."""


def band_points(model: Model, space: Space, only_class: int | None = None) -> Iterator[Ints]:
    """Yield batches of instances, as cells, that reach every combination in the rounding band.

    With `only_class`, it keeps to the bands in which rounding may decide whether the class is that
    one. If the list is not complete, it ends by raising `TooMany`.
    """
    body = model.inner.body
    assert isinstance(body, Ensemble)
    if only_class is None:
        # Each strict inequality is the negation of one that is not, and has the same band.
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
    """Yield instances for the combinations whose sum is from `sides.bound` up to `sides.sure`."""
    if sides.bound == sides.sure:
        return
    used = trees.leaves[np.isin(trees.tree[trees.leaves], sides.trees)]
    if len(used) > _MOST_LEAVES:
        raise TooMany
    leaves, boxes = _live_leaves(model, trees, used, space)
    fits = np.eye(len(leaves), dtype=bool)
    for one, other in combinations(range(len(leaves)), 2):
        fits[one, other] = fits[other, one] = all(
            cells & boxes[other].get(feature, -1) for feature, cells in boxes[one].items()
        )
    left, right = _halves(trees.tree[leaves], sides.weights[leaves], np.packbits(fits, axis=1))
    # Each left combination pairs with a run of right ones. The pairs are numbered run after run.
    first, last = (np.searchsorted(right.sums, at - left.sums) for at in (sides.bound, sides.sure))
    safe = space.holding(space.float32_safe)
    ends, listed = np.cumsum(last - first, dtype=np.int64), 0
    for start in range(0, int(ends[-1]), _BATCH):
        pairs: Ints = np.arange(start, min(start + _BATCH, int(ends[-1])))
        ours = np.searchsorted(ends, pairs, side="right")
        both = left.fitting[ours] & right.fitting[last[ours] - (ends[ours] - pairs)]
        # Only their own leaves can fit both halves, and all of those must.
        both = both[np.bitwise_count(both).sum(axis=1) == len(sides.trees)]
        listed += len(both)
        if listed > _BATCH or start > _MOST_PAIRS:
            raise TooMany
        chosen = ([boxes[leaf] for leaf in np.flatnonzero(np.unpackbits(bits))] for bits in both)
        candidates = (_inside(leaf_boxes, space, safe) for leaf_boxes in chosen)
        if points := [cells for cells in candidates if cells]:
            yield np.array(points, dtype=np.int64)


def _live_leaves(
    model: Model, trees: Trees, leaves: Ints, space: Space
) -> tuple[list[int], list[Box]]:
    """Return those of some leaves that an instance can reach, and the box of each."""
    tested, cells = edges(model, space)
    # A later step on a feature leaves it fewer cells, so it is the one to keep.
    boxes = {
        leaf: {tested[parent]: cells[child] for parent, child in [*trees.path(leaf)][::-1]}
        for leaf in leaves.tolist()
    }
    live = [leaf for leaf, box in boxes.items() if all(box.values())]
    return live, [boxes[leaf] for leaf in live]


def _halves(tree_of: Ints, weights: Ints, fits: Array) -> list[_Half]:
    """Return the combinations of two halves of the trees, each sorted by its sums.

    Neighbouring trees rule out most of each other's leaves, so the halves grow from the two ends of
    the ensemble. The half with fewer combinations takes the next tree.
    """
    halves = [_Half(np.zeros(1, np.int64), np.full((1, fits.shape[1]), 255, np.uint8))] * 2
    waiting = np.unique(tree_of).tolist()
    while waiting:
        side = int(len(halves[1].sums) < len(halves[0].sums))
        sums, fitting = halves[side]
        tree = waiting.pop() if side else waiting.pop(0)
        leaves = np.flatnonzero(tree_of == tree).tolist()
        rows = {leaf: _packed_column(fitting, leaf) for leaf in leaves}
        if sum(map(np.count_nonzero, rows.values())) * (fits.shape[1] + 8) > _MOST_BYTES:
            raise TooMany
        halves[side] = _Half(
            np.concatenate([sums[kept] + weights[leaf] for leaf, kept in rows.items()]),
            np.concatenate([fitting[kept] & fits[leaf] for leaf, kept in rows.items()]),
        )
    orders = [np.argsort(half.sums) for half in halves]
    return [
        _Half(half.sums[order], half.fitting[order])
        for half, order in zip(halves, orders, strict=True)
    ]


def _packed_column(packed: Array, column: int) -> Array:
    """Return one column of a table whose rows `np.packbits` has packed, highest bit first."""
    byte, bit = divmod(column, 8)
    return np.asarray(packed[:, byte] & (0b1000_0000 >> bit) != 0)


def _inside(boxes: list[Box], space: Space, safe: Box) -> list[int] | None:
    """Return an instance that lies in all the boxes, in float32-safe cells where it can.

    Returns `None` if there is none, since sets of categories can overlap in pairs and yet have
    nothing in common.
    """
    shared = [axis.everything for axis in space.axes]
    for box in boxes:
        for feature, cells in box.items():
            shared[feature] &= cells
    if not all(shared):
        return None
    for feature, cells in safe.items():
        shared[feature] = shared[feature] & cells or shared[feature]
    return [next(members(cells)) for cells in shared]
