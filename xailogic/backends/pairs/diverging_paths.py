"""Where two instances that differ only in some features part ways in one tree.

They part at a *fork*: a node that tests such a feature. If no tree can then put them in leaves
that move the class, the model cannot tell them apart.
"""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.encode.knowledge import Box
from xailogic.encode.self_composition import Difference
from xailogic.features.space import CellSet, Space, members
from xailogic.kernel.extension import view
from xailogic.models.model import Model
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import Deadline

_KEPT_SETS = 1 << 14


class Lead(NamedTuple):
    """Two leaves of one tree, of which the first is higher in some lever."""

    box: Box
    """Where the first instance reaches its leaf, and the second can reach the other."""
    cells: tuple[Ints, Ints]
    """Two such instances."""


def _cells_into(model: Model, space: Space, node: int) -> CellSet:
    """The cells for which a node's parent leads to it."""
    assert model.tree_body is not None
    trees = model.tree_body.trees
    condition = model.conditions[trees.test.item(parent := trees.parent.item(node))]
    axis = space.axes[condition.feature]
    return axis.cells(condition) ^ (0 if node == trees.high[parent] else axis.everything)


class DivergingPaths:
    """Walks both instances down from each node that tests a differing feature.

    A box holds the cells left for each feature, and under `~feature` those of the second instance
    where it may differ. `within` limits both instances. The levers are by default those of the
    class, and otherwise these `heights`.
    """

    def __init__(
        self, model: Model, space: Space, within: Box, heights: list[Ints] | None = None
    ) -> None:
        body = model.tree_body
        assert body is not None
        trees, self.space, self.within = body.trees, space, within
        self._trees = trees
        # A set of cells for every node would take cells times nodes of memory.
        self._cells = lru_cache(_KEPT_SETS)(partial(_cells_into, model, space))
        self._tested = np.append(model.table.feature, LEAF)[trees.test]
        self.feature, self.low, self.parent = map(view, (self._tested, trees.low, trees.parent))
        if heights is None:
            heights = body.levers(Difference.falling(model, 0).clashes)
        self._ranges = [
            (view(trees.upward(own, np.maximum)), view(trees.upward(own, np.minimum)))
            for own in (np.asarray(lever, dtype=np.int64) for lever in heights)
        ]

    def _may_gain(self, first: int, second: int) -> bool:
        return any(tops[first] > bottoms[second] for tops, bottoms in self._ranges)

    def _leaves(self, features: int, direction: int, deadline: Deadline) -> Iterator[Box]:
        """For each fork and way round, the box of one pair of leaves at which the first gains."""
        for feature in members(features):
            for node in np.flatnonzero(self._tested == feature).tolist():
                sides = self.low[node], self.low[node] + 1
                for start in (own for own in (sides, sides[::-1]) if self._may_gain(*own)):
                    deadline.check()
                    shared = self._reaching(node)
                    if not all(shared.values()):
                        continue
                    box = self._descend(*start, shared, features, direction, deadline)
                    if box is not None:
                        yield shared | box

    def _reaching(self, node: int) -> Box:
        box = dict(self.within)
        for parent, child in self._trees.path(node):
            box[self.feature[parent]] = box.get(self.feature[parent], -1) & self._cells(child)
        return box

    def pairs(self, features: int, direction: int, deadline: Deadline) -> Iterator[Lead]:
        for box in self._leaves(features, direction, deadline):
            first = np.zeros(len(self.space), dtype=np.int64)
            for feature, cells in box.items():
                if feature >= 0:
                    first[feature] = next(members(cells))
            second = first.copy()
            for feature in (feature for feature in members(features) if ~feature in box):
                second[feature] = next(members(box[~feature]))
                if direction:
                    higher, own = (second, ~feature) if direction > 0 else (first, feature)
                    higher[feature] = box[own].bit_length() - 1
            yield Lead({f: cells for f, cells in box.items() if f >= 0}, (first, second))

    def _enter(self, box: Box, shared: Box, node: int, mirrored: int, direction: int) -> Box | None:
        """The box after a step into a node. The features of `mirrored` are the second's own."""
        feature = self.feature[self.parent[node]]
        key = ~feature if mirrored >> feature & 1 else feature
        cells = box.get(key, shared.get(feature, -1)) & self._cells(node)
        if direction and ~feature in box:
            lower, higher = (
                (cells, box[~key]) if (key < 0) == (direction < 0) else (box[~key], cells)
            )
            cells *= (lower & -lower).bit_length() < higher.bit_length() and lower > 0
        return {**box, key: cells} if cells else None

    def _descend(
        self,
        first: int,
        second: int,
        shared: Box,
        features: int,
        direction: int,
        deadline: Deadline,
    ) -> Box | None:
        """Its box is about the features tested from the fork on. Both instances lie in `shared`."""
        box: Box | None = {}
        if direction:
            feature = features.bit_length() - 1
            numbers = self.space.axes[feature].present & shared.get(feature, -1)
            box = {feature: numbers, ~feature: numbers}
        for node, mirrored in ((first, 0), (second, features)):
            box = None if box is None else self._enter(box, shared, node, mirrored, direction)
        waiting = [(first, second, box)]
        while waiting:
            deadline.check()
            first, second, box = waiting.pop()
            if box is None or not self._may_gain(first, second):
                continue
            if self.feature[first] != LEAF:
                children = self.low[first], self.low[first] + 1
                waiting += [
                    (c, second, self._enter(box, shared, c, 0, direction)) for c in children
                ]
            elif self.feature[second] != LEAF:
                children = self.low[second], self.low[second] + 1
                waiting += [
                    (first, c, self._enter(box, shared, c, features, direction)) for c in children
                ]
            else:
                return box
        return None
