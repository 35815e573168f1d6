"""Comparing the paths that the two instances of a pair take through each tree.

Two instances that differ only in some features stay together until a *fork*: a node that tests such
a feature. Below it they may reach different leaves. A *divergence* is such a pair of leaves in
which the first instance's leaf is the higher. If no tree has one, then no sum of the trees can be
higher on the first instance either, since floating-point addition is monotone. That proves fairness
or monotonicity without a solver.

A *cell* is a range of one feature's values that no test tells apart, and a *box* maps some features
to the cells that they may take, as bit masks.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.pairs.variation import Pair
from xailogic.encode.knowledge import Box
from xailogic.features.space import CellSet, Space, members
from xailogic.kernel.extension import view
from xailogic.models.model import Model
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import Deadline

_CACHED_NODES = 1 << 14
_ANY_CELL: CellSet = -1

_PairBox = dict[int, CellSet]
"""The cells left to two instances. The key `feature` is for the first instance, and for the second
too where they cannot differ. Where they can, the second's cells are under the key `~feature`."""


class Divergence(NamedTuple):
    """Two leaves of one tree that a pair can reach, of which the first is the higher."""

    box: Box
    """Where the first instance reaches its leaf, and the second can reach the other."""
    pair: Pair
    """Two such instances."""


class _Fork(NamedTuple):
    """What stays the same while two instances descend from one fork."""

    shared: Box
    """The cells that lead both instances to the fork."""
    features: FeatureSet
    direction: int


class DivergingPaths:
    """Finds the divergences of a model's trees, among the instances in the box `within`.

    `heights` has one or more orders of the leaves, each as a number for every node. A leaf counts
    as higher than another if it is higher in any of them.
    """

    def __init__(self, model: Model, space: Space, within: Box, heights: list[Ints]) -> None:
        assert model.inner.tree_body is not None
        self._trees = trees = model.inner.tree_body.trees
        self._space, self._within = space, within
        # A set of cells for every node would take cells times nodes of memory.
        self._cells_into = lru_cache(_CACHED_NODES)(partial(_cells_into, model, space))
        self._tested = np.append(model.inner.table.feature, LEAF)[trees.test]
        self._feature, self._low, self._parent = map(view, (self._tested, trees.low, trees.parent))
        # For each order, the highest and the lowest leaf below each node.
        self._extremes = [
            (view(trees.upward(order, np.maximum)), view(trees.upward(order, np.minimum)))
            for order in (np.asarray(given, dtype=np.int64) for given in heights)
        ]

    def divergences(
        self, features: FeatureSet, direction: int, deadline: Deadline
    ) -> Iterator[Divergence]:
        """Yield at most one divergence for each fork and each way of parting there.

        With a `direction` of 1 or -1 there is one feature, and the second instance has a greater
        number there, or a smaller one.
        """
        for feature in members(features):
            for node in np.flatnonzero(self._tested == feature).tolist():
                low, high = self._children(node)
                for first, second in ((low, high), (high, low)):
                    if not self._may_be_higher(first, second):
                        continue
                    deadline.check()
                    fork = _Fork(self._box_reaching(node), features, direction)
                    if not all(fork.shared.values()):
                        continue
                    box = self._descend(fork, first, second, deadline)
                    if box is not None:
                        yield self._divergence(fork, fork.shared | box)

    def _children(self, node: int) -> tuple[int, int]:
        return self._low[node], self._low[node] + 1

    def _may_be_higher(self, first: int, second: int) -> bool:
        """Say whether some leaf below the first node is higher than some leaf below the second."""
        return any(highest[first] > lowest[second] for highest, lowest in self._extremes)

    def _box_reaching(self, node: int) -> Box:
        """Return the part of the box `within` that leads from the root to a node."""
        box = dict(self._within)
        for parent, child in self._trees.path(node):
            feature = self._feature[parent]
            box[feature] = box.get(feature, _ANY_CELL) & self._cells_into(child)
        return box

    def _descend(self, fork: _Fork, first: int, second: int, deadline: Deadline) -> _PairBox | None:
        """Search depth first, from two children of a fork, for leaves that make a divergence.

        Return the cells that lead there, for the features that are tested from the fork on.
        """
        box: _PairBox | None = {}
        if fork.direction:
            (feature,) = members(fork.features)
            present_cells = self._space.axes[feature].present & fork.shared.get(feature, _ANY_CELL)
            box = {feature: present_cells, ~feature: present_cells}
        for node, is_second in ((first, False), (second, True)):
            box = None if box is None else self._step(fork, box, node, is_second)
        waiting = [(first, second, box)]
        while waiting:
            deadline.check()
            first, second, box = waiting.pop()
            if box is None or not self._may_be_higher(first, second):
                continue
            if self._feature[first] != LEAF:
                for child in self._children(first):
                    waiting.append((child, second, self._step(fork, box, child, is_second=False)))
            elif self._feature[second] != LEAF:
                for child in self._children(second):
                    waiting.append((first, child, self._step(fork, box, child, is_second=True)))
            else:
                return box
        return None

    def _step(self, fork: _Fork, box: _PairBox, node: int, is_second: bool) -> _PairBox | None:
        """Narrow a box so that one instance goes into a node. Return `None` if it cannot."""
        feature = self._feature[self._parent[node]]
        key = ~feature if is_second and fork.features >> feature & 1 else feature
        cells = box.get(key, fork.shared.get(feature, _ANY_CELL)) & self._cells_into(node)
        if not cells:
            return None
        box = {**box, key: cells}
        if fork.direction and ~feature in box:
            smaller, greater = (box[feature], box[~feature])[:: fork.direction]
            if _first_cell(smaller) >= _last_cell(greater):
                return None
        return box

    def _divergence(self, fork: _Fork, box: _PairBox) -> Divergence:
        """Choose a pair in a box. With a direction, its two numbers lie furthest apart."""
        first_box = {feature: cells for feature, cells in box.items() if feature >= 0}
        first = np.zeros(len(self._space), dtype=np.int64)
        for feature, cells in first_box.items():
            first[feature] = _first_cell(cells)
        second = first.copy()
        for feature in (~key for key in box if key < 0):
            choose = _last_cell if fork.direction > 0 else _first_cell
            second[feature] = choose(box[~feature])
            if fork.direction < 0:
                first[feature] = _last_cell(box[feature])
        return Divergence(first_box, (first, second))


def _cells_into(model: Model, space: Space, node: int) -> CellSet:
    """Return the cells for which a node's parent leads to it."""
    assert model.inner.tree_body is not None
    trees = model.inner.tree_body.trees
    parent = trees.parent.item(node)
    condition = model.inner.conditions[trees.test.item(parent)]
    axis = space.axes[condition.feature]
    holding = axis.cells(condition)
    return holding if node == trees.high[parent] else axis.everything & ~holding


def _first_cell(cells: CellSet) -> int:
    return next(members(cells))


def _last_cell(cells: CellSet) -> int:
    return cells.bit_length() - 1
