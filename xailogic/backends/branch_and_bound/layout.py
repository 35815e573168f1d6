"""Lays a forest out in the kernel's memory, in time and space about linear in its nodes."""

from functools import partial
from itertools import chain

import numpy as np

from xailogic.arrays import Array
from xailogic.features.space import Space
from xailogic.kernel import extension
from xailogic.kernel.bitvectors import WIDTH
from xailogic.kernel.extension import element_types, view
from xailogic.kernel.memory import DIALS, MOST_CHANGES, NONE, REACH, STEPS, Memory
from xailogic.kernel.subsets import HOPE
from xailogic.models.model import Model
from xailogic.solvers.deadline import NEVER, Deadline

_SAVED = 1 << 22
"""How many floats may hold the messages of the boxes that are waiting."""

_HEAP = 1 << 22
"""How many integers the search on bit vectors may use."""

_BY_NODE = """above spans parent left edge tests outer gain next_fork placed nearest edge_toll
    path_toll value price piece exact_value exact_piece worth walker mover arrived"""
_BY_CELL = """closed cost true_cost opened toll decision_feature decision_first decision_end
    decision_cut belief rising falling sums forgone run run_stake chosen"""
_BY_FEATURE = """anchor kept point changed core first end home live_features first_slot order
    marked before movable whole_first whole_end best_share"""


class Layout:
    """Fills the memory in stages, so that a deadline can stop it and a later call go on."""

    def __init__(self, model: Model, space: Space) -> None:
        self._laid = extension.Memory()
        self._stages = [
            partial(stage, self._laid, model, space) for stage in (_shape, _span, _divide)
        ]

    def finished(self, deadline: Deadline) -> Memory:
        while self._stages:
            deadline.check()
            self._stages[0]()
            del self._stages[0]
        return self._laid


def lay_out(model: Model, space: Space) -> Memory:
    """The forest's arrays, and room for the rest. A goal brings the comparison's own arrays."""
    return Layout(model, space).finished(NEVER)


def _shape(laid: Memory, model: Model, space: Space) -> None:
    """Give each node its slot and children, and reserve what is sized by the forest."""
    assert model.tree_body is not None
    trees, width, cells = model.tree_body.trees, len(space), int(space.offsets[-1])
    nodes = len(trees.test)
    slot = np.full(nodes, NONE)
    feature = np.append(model.table.feature, width)[trees.test]
    keys = trees.tree[trees.inner] * width + feature[trees.inner]
    keys, slot[trees.inner] = np.unique(keys, return_inverse=True)
    laid.features, laid.slots, laid.trees = width, len(keys), len(trees)
    softening = np.log1p(np.exp(-(np.arange(STEPS * REACH) + 0.5) / STEPS))
    _store(laid, softening=np.append(softening, 0.0), offsets=space.offsets, roots=trees.roots)
    _store(laid, slot=slot, child=trees.low, slot_feature=keys % max(1, width))
    _store(laid, feature=feature, test=trees.test % (len(model.conditions) + 1))
    _store(laid, unordered=np.array([axis.feature.kind == "categorical" for axis in space.axes]))
    _reserve(laid, _BY_NODE, nodes + 1)
    _reserve(laid, _BY_CELL, cells + 1)
    _reserve(laid, _BY_FEATURE, width + 1)
    _reserve(laid, "pending ranked step stake scales", 2 * nodes + 2 * WIDTH)
    _reserve(laid, "live_roots reached", len(trees))
    _reserve(laid, "first_fork next_slot", len(keys))
    _reserve(laid, "listed assured picked", MOST_CHANGES + 1)
    _reserve(laid, "promise", MOST_CHANGES * width)
    _reserve(laid, "hopes", MOST_CHANGES * HOPE * (len(trees.leaves) + 1))
    laid.heap_size = min(_HEAP, 256 * nodes)
    _reserve(laid, "heap frames", laid.heap_size)
    laid.nearest[nodes] = NONE


def _store(laid: Memory, **arrays: Array) -> None:
    for name, array in arrays.items():
        setattr(laid, name, view(np.ascontiguousarray(array, element_types(Memory)[name])))


def _reserve(laid: Memory, names: str, size: int) -> None:
    _store(laid, **{name: np.zeros(size, element_types(Memory)[name]) for name in names.split()})


def _span(laid: Memory, model: Model, space: Space) -> None:
    """Give each edge its runs of cells."""
    assert model.tree_body is not None
    trees = model.tree_body.trees
    flips = [space.axes[condition.feature].flips(condition) for condition in model.conditions]
    counts = np.fromiter(map(len, flips), np.int64, len(flips))
    shifted = np.fromiter(chain.from_iterable(flips), np.int32)
    shifted += np.repeat(space.offsets[model.table.feature], counts)
    _index_flips(laid, shifted, np.repeat(np.arange(len(flips)), counts), len(flips))
    parent, starts = view(trees.parent), view(np.concatenate([[0], np.cumsum(counts)]))
    nodes = room = len(trees.test)
    extension.link_edges(laid, nodes)
    count = NONE
    while count == NONE:
        _reserve(laid, "span_first_cell span_end_cell", room := 2 * room)
        count = extension.span_edges(laid, nodes, parent, starts, view(shifted), room)
    laid.span_first_cell = laid.span_first_cell[:count]
    laid.span_end_cell = laid.span_end_cell[:count]


def _index_flips(laid: Memory, cells: Array, conditions: Array, count: int) -> None:
    """List by cell the conditions that change there, and start before each feature's first cell."""
    order, offsets = np.argsort(cells), np.asarray(laid.offsets)
    starts = np.searchsorted(cells[order], np.arange(offsets[-1] + 1))
    _store(laid, flips=starts, flipped=conditions[order], followed=offsets - 1)
    _reserve(laid, "holds", count + 1)


def _divide(laid: Memory, model: Model, space: Space) -> None:
    """Cut each slot into intervals at the ends of its spans."""
    assert model.tree_body is not None
    edge_slot = np.asarray(laid.slot)[model.tree_body.trees.parent].astype(np.int64)
    feature, stride = np.asarray(laid.slot_feature), int(space.offsets[-1]) + 1
    owner, ends = np.repeat(edge_slot, np.diff(laid.spans)), space.offsets[feature + 1]
    # A place is a slot and a cell, as one number.
    span_first, span_end = np.asarray(laid.span_first_cell), np.asarray(laid.span_end_cell)
    firsts, lasts = owner * stride + span_first, owner * stride + span_end
    wholes = np.arange(len(feature)) * stride + space.offsets[feature]
    cuts = np.sort(np.concatenate([wholes, firsts, lasts[span_end < ends[owner]]]))
    starts = cuts[np.diff(cuts, prepend=NONE) != 0]
    slot, first = np.divmod(starts, stride)
    _store(
        laid,
        span_first=np.searchsorted(starts, firsts),
        span_end=np.searchsorted(starts, lasts),
        intervals=np.searchsorted(slot, np.arange(len(feature) + 1)),
        interval_first=first,
        interval_end=np.where(np.diff(slot, append=NONE) != 0, ends[slot], np.roll(first, -1)),
    )
    laid.saves = min(stride - 1, _SAVED // (len(starts) + DIALS))
    _reserve(laid, "saved", laid.saves * (len(starts) + DIALS))
    _reserve(laid, "marginal message", len(starts))
