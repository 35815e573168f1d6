"""What the path to each node says about the features."""

from typing import NamedTuple

from xailogic.features.space import CellSet, Space
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, DecisionTree


class Paths(NamedTuple):
    """One decision tree over a space, as lists by node."""

    feature: list[int]
    """The feature that a node tests, or `LEAF`."""
    low: list[int]
    """Its first child. The second comes right after."""
    parent: list[int]
    cells: list[CellSet]
    """The cells that the whole path to a node leaves for the feature that its parent tests."""
    classes: list[int]
    """The classes that instances passing through a node can get, as a bit mask."""

    @classmethod
    def of(cls, model: Model, space: Space) -> "Paths":
        tree = model.body
        assert isinstance(tree, DecisionTree)
        feature, cells = edges(model, space)
        parent, label = tree.trees.parent.tolist(), tree.label.tolist()
        classes = [0] * len(feature)
        for node in range(len(feature) - 1, -1, -1):
            if feature[node] == LEAF and (cells[node] or not node):
                classes[node] = 1 << label[node]
            if node:
                classes[parent[node]] |= classes[node]
        return cls(feature, tree.trees.low.tolist(), parent, cells, classes)


def edges(model: Model, space: Space) -> tuple[list[int], list[CellSet]]:
    """`Paths.feature` and `Paths.cells` for every node of a model's trees. A dead path has none."""
    assert model.tree_body is not None
    trees = model.tree_body.trees
    test, low = trees.test.tolist(), trees.low.tolist()
    holds = [space.axes[condition.feature].cells(condition) for condition in model.conditions]
    tested = [*(condition.feature for condition in model.conditions), LEAF]
    feature = [tested[condition] for condition in test]
    cells, latest = [0] * len(test), [-1] * len(space)
    everything = [axis.everything for axis in space.axes]
    # An entry makes an edge the latest on its feature, and then enters it or only restores it.
    waiting = [(root, LEAF, True) for root in trees.roots.tolist()]
    while waiting:
        node, on, enter = waiting.pop()
        if on != LEAF:
            latest[on] = node
        if not enter or (own := feature[node]) == LEAF:
            continue
        child, before = low[node], latest[own]
        left = everything[own] if before < 0 else cells[before]
        cells[child + 1] = high = left & holds[test[node]]
        cells[child] = left ^ high
        waiting.append((before, own, False))
        if high and feature[child + 1] != LEAF:
            waiting.append((child + 1, own, True))
        if left != high and feature[child] != LEAF:
            waiting.append((child, own, True))
    return feature, cells
