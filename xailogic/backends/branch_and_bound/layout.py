"""Laying a model's trees out in the kernel's memory, in time and space about linear in their nodes.

`kernel/memory.py` says what each array holds. This module gives each its size, and fills in those
that describe the trees.
"""

from functools import partial
from itertools import chain

import numpy as np

from xailogic.arrays import Array
from xailogic.features.space import Space
from xailogic.kernel import extension
from xailogic.kernel.bitvectors import WORD_BITS
from xailogic.kernel.extension import element_types, view
from xailogic.kernel.memory import (
    MOST_CHANGES,
    NONE,
    SAVED_PARAMETERS,
    SOFTPLUS_RANGE,
    SOFTPLUS_STEPS,
    Memory,
)
from xailogic.kernel.subsets import LEAF_RECORD
from xailogic.models.model import Model
from xailogic.solvers.deadline import NEVER, Deadline

_MOST_SAVED = 1 << 22
"""How many floats may hold the messages of the boxes that are waiting."""
_LARGEST_ARENA = 1 << 22
"""How many integers the look-ahead search may use for its ranges, and for its frames."""

# The arrays that start as zeros, by what indexes them.
_BY_NODE = """above spans parent left edge live_slot outer best_weight next_fork edge_cost path_cost
    live_edge edge_message subtree_bound soft_value edge_term edge_penalty detour_edge detour_tree
    detour_feature detour_node ranking_weight pending_live"""
_BY_CELL = """closed cost true_cost opened extra_cost tension regret belief prefix_max suffix_max
    cumulative run run_importance run_cells sums"""
_BY_DEPTH = "decision_feature decision_first decision_end decision_cut"
_BY_FEATURE = """anchor kept point changed core first end home live_features first_slot movable
    previous_point order region_first region_end best_share marked deletion_order"""
_BY_BIT = "leaf_of_bit drop importance word_info"


class Layout:
    """Fills the memory in stages, so that a deadline can stop it and a later call can go on."""

    def __init__(self, model: Model, space: Space) -> None:
        self._memory = extension.Memory()
        stages = _add_nodes, _add_spans, _add_intervals
        self._stages = [partial(stage, self._memory, model, space) for stage in stages]

    def finished(self, deadline: Deadline) -> Memory:
        """Run the stages that are left, and return the memory."""
        while self._stages:
            deadline.check()
            self._stages[0]()
            del self._stages[0]
        return self._memory


def lay_out(model: Model, space: Space) -> Memory:
    """Return memory that is ready for a search, once a `Goal` has added its own arrays."""
    return Layout(model, space).finished(NEVER)


def _store(memory: Memory, **arrays: Array) -> None:
    """Set some fields to arrays, converted to the types that `Memory` declares."""
    for name, array in arrays.items():
        setattr(memory, name, view(np.ascontiguousarray(array, element_types(Memory)[name])))


def _reserve(memory: Memory, names: str, size: int) -> None:
    """Set some fields, whose names are separated by spaces, to arrays of zeros."""
    _store(memory, **{name: np.zeros(size, element_types(Memory)[name]) for name in names.split()})


def _reserve_scratch(memory: Memory, names: str, size: int) -> None:
    """Do as `_reserve` does for large arrays that are written before they are read.

    Most searches touch little of them, and zeroing them could take longer than the search.
    """
    _store(memory, **{name: np.empty(size, element_types(Memory)[name]) for name in names.split()})


def _add_nodes(memory: Memory, model: Model, space: Space) -> None:
    """Give each node its test, its slot and its children, and reserve the working arrays."""
    assert model.inner.tree_body is not None
    trees, features, cells = model.inner.tree_body.trees, len(space), int(space.offsets[-1])
    nodes = len(trees.test)
    # A leaf's test is -1, which selects the spare feature and the spare condition.
    feature = np.append(model.inner.table.feature, features)[trees.test]
    test = trees.test % (len(model.inner.conditions) + 1)
    # A slot is a distinct pair of a tree and a feature, which is coded as one number.
    slot, pairs = np.full(nodes, NONE), trees.tree[trees.inner] * features + feature[trees.inner]
    pairs, slot[trees.inner] = np.unique(pairs, return_inverse=True)
    memory.features, memory.slots, memory.trees = features, len(pairs), len(trees)
    midpoints = (np.arange(SOFTPLUS_STEPS * SOFTPLUS_RANGE) + 0.5) / SOFTPLUS_STEPS
    _store(
        memory,
        offsets=space.offsets,
        unordered=np.array([axis.feature.kind == "categorical" for axis in space.axes]),
        roots=trees.roots,
        slot=slot,
        feature=feature,
        test=test,
        child=trees.low,
        slot_feature=pairs % max(1, features),
        every_leaf=~np.zeros(1, np.uint64),
        softplus=np.append(np.log1p(np.exp(-midpoints)), 0.0),
    )
    _reserve(memory, _BY_NODE, nodes + 1)
    _reserve(memory, _BY_CELL, cells + 1)
    # Each decision takes at least one cell out of the box.
    _reserve(memory, _BY_DEPTH, cells + 1)
    _reserve(memory, _BY_FEATURE, features + 1)
    # A leaf has up to two bits, and each of a vector's two parts is padded to a whole word.
    _reserve(memory, _BY_BIT, 2 * nodes + 2 * WORD_BITS)
    _reserve(memory, "pending", 2 * nodes + 1)
    _reserve(memory, "live_roots reached", len(trees))
    _reserve(memory, "first_fork next_slot", len(pairs))
    _reserve(memory, "improving_start base_score picked", MOST_CHANGES + 1)
    _reserve(memory, "few_feature few_first few_end", MOST_CHANGES)
    _reserve(memory, "gain_bound", MOST_CHANGES * features)
    _reserve_scratch(memory, "improving", MOST_CHANGES * LEAF_RECORD * (len(trees.leaves) + 1))
    memory.arena_size = min(_LARGEST_ARENA, 256 * nodes)
    _reserve_scratch(memory, "ranges frames", memory.arena_size)
    memory.live_edge[nodes] = NONE
    _reserve(memory, "addend", 1)
    memory.single = view(np.zeros(1, np.float32))


def _add_spans(memory: Memory, model: Model, space: Space) -> None:
    """Give each edge its spans of cells."""
    assert model.inner.tree_body is not None
    trees = model.inner.tree_body.trees
    # List, condition by condition, the cells at which its truth changes.
    each = [space.axes[condition.feature].flips(condition) for condition in model.inner.conditions]
    counts = np.fromiter(map(len, each), np.int64, len(each))
    flips = np.fromiter(chain.from_iterable(each), np.int32)
    flips += np.repeat(space.offsets[model.inner.table.feature], counts)
    _index_flips(memory, flips, np.repeat(np.arange(len(each)), counts), len(each))

    nodes, parent = len(trees.test), view(trees.parent)
    starts = view(np.concatenate([[0], np.cumsum(counts)]))
    extension.link_edges(memory, nodes, parent)
    count, capacity = NONE, nodes
    while count == NONE:
        capacity *= 2
        _reserve(memory, "span_first_cell span_end_cell", capacity)
        count = extension.span_edges(memory, nodes, parent, starts, view(flips), capacity)
    memory.span_first_cell = memory.span_first_cell[:count]
    memory.span_end_cell = memory.span_end_cell[:count]


def _index_flips(memory: Memory, cells: Array, conditions: Array, count: int) -> None:
    """List by cell the conditions whose truth changes there, for local search.

    Every condition starts false, at an imaginary point just before each feature's first cell.
    """
    order, offsets = np.argsort(cells), np.asarray(memory.offsets)
    starts = np.searchsorted(cells[order], np.arange(offsets[-1] + 1))
    _store(memory, flips=starts, flipped=conditions[order], holds_at=offsets - 1)
    _reserve(memory, "holds", count + 1)


def _add_intervals(memory: Memory, model: Model, space: Space) -> None:
    """Cut each slot into intervals, at the ends of its spans."""
    assert model.inner.tree_body is not None
    edge_slot = np.asarray(memory.slot)[model.inner.tree_body.trees.parent].astype(np.int64)
    span_slot = np.repeat(edge_slot, np.diff(memory.spans))
    span_first, span_end = np.asarray(memory.span_first_cell), np.asarray(memory.span_end_cell)
    feature = np.asarray(memory.slot_feature)
    slot_first, slot_end = space.offsets[feature], space.offsets[feature + 1]
    # A slot and a cell are coded as one number, so that one sort orders all the slots' cuts.
    stride = int(space.offsets[-1]) + 1
    span_firsts, span_ends = span_slot * stride + span_first, span_slot * stride + span_end
    slot_firsts = np.arange(len(feature)) * stride + slot_first
    inner_ends = span_ends[span_end < slot_end[span_slot]]
    cuts = np.sort(np.concatenate([slot_firsts, span_firsts, inner_ends]))
    starts = cuts[np.diff(cuts, prepend=NONE) != 0]
    slot, first = np.divmod(starts, stride)
    is_last_of_slot = np.diff(slot, append=NONE) != 0
    _store(
        memory,
        span_first=np.searchsorted(starts, span_firsts),
        span_end=np.searchsorted(starts, span_ends),
        intervals=np.searchsorted(slot, np.arange(len(feature) + 1)),
        interval_first=first,
        interval_end=np.where(is_last_of_slot, slot_end[slot], np.roll(first, -1)),
    )
    saved_size = len(starts) + SAVED_PARAMETERS
    memory.saved_boxes = min(stride - 1, _MOST_SAVED // saved_size)
    _reserve_scratch(memory, "saved", memory.saved_boxes * saved_size)
    _reserve(memory, "marginal message", len(starts))
