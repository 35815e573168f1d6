"""What the path to each node says about the features."""

from typing import NamedTuple

from xailogic.models.model import Model
from xailogic.models.space import CellSet, Space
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
        test, low, parent = (
            a.tolist() for a in (tree.trees.test, tree.trees.low, tree.trees.parent)
        )
        holds = [space.axes[c.feature].cells(c) for c in model.conditions]
        feature = [LEAF if k == LEAF else model.conditions[k].feature for k in test]
        cells, classes, label = [0] * len(test), [0] * len(test), tree.label.tolist()
        allowed = [axis.everything for axis in space.axes]
        # An entry sets one feature's cells and then enters a node, or with LEAF only restores them.
        waiting: list[tuple[int, int, CellSet]] = [(0, LEAF, 0)]
        while waiting:
            node, tested, left = waiting.pop()
            if tested != LEAF:
                allowed[tested] = left
            if node == LEAF:
                continue
            cells[node], own = left, feature[node]
            if own == LEAF:
                classes[node] = 1 << label[node]
                continue
            before = allowed[own]
            waiting.append((LEAF, own, before))
            if before & holds[test[node]]:
                waiting.append((low[node] + 1, own, before & holds[test[node]]))
            if before & ~holds[test[node]]:
                waiting.append((low[node], own, before & ~holds[test[node]]))
        for node in range(len(test) - 1, 0, -1):
            classes[parent[node]] |= classes[node]
        return cls(feature, low, parent, cells, classes)
