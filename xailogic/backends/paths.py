"""The cells that the path to each node of a tree leaves to the features.

A *cell* is a range of one feature's values that no test tells apart, and a set of cells is a bit
mask. Each node stores only the cells of the feature that its parent tests, as narrowed by every
test of that feature on the way. What a whole path allows is then its last such entry for each
feature.
"""

from typing import NamedTuple

from xailogic.features.space import CellSet, Space
from xailogic.models.model import Model
from xailogic.models.trees import LEAF, DecisionTree


class Paths(NamedTuple):
    """One decision tree over a space, as lists with an entry for each node."""

    feature: list[int]
    """The feature that a node tests, or `LEAF`."""
    low: list[int]
    """The child for a false test. The child for a true one is the next node."""
    parent: list[int]
    cells: list[CellSet]
    """The cells that the whole path to a node leaves for the feature that its parent tests."""
    classes: list[int]
    """The classes that instances passing through a node can get, as a bit mask."""

    @classmethod
    def of(cls, model: Model, space: Space) -> "Paths":
        """Work out the paths of a model that is one decision tree."""
        tree = model.inner.body
        assert isinstance(tree, DecisionTree)
        feature, cells = edges(model, space)
        parent, label = tree.trees.parent.tolist(), tree.label.tolist()
        classes = [0] * len(feature)
        for node in reversed(range(len(feature))):
            is_root = node == 0
            if feature[node] == LEAF and (is_root or cells[node]):
                classes[node] = 1 << label[node]
            if not is_root:
                classes[parent[node]] |= classes[node]
        return cls(feature, tree.trees.low.tolist(), parent, cells, classes)


def edges(model: Model, space: Space) -> tuple[list[int], list[CellSet]]:
    """Return `Paths.feature` and `Paths.cells` for every node of a model's trees.

    A node that no instance reaches has no cells.
    """
    assert model.inner.tree_body is not None
    trees = model.inner.tree_body.trees
    test, low = trees.test.tolist(), trees.low.tolist()
    holds = [space.axes[condition.feature].cells(condition) for condition in model.inner.conditions]
    tested = [*(condition.feature for condition in model.inner.conditions), LEAF]
    feature = [tested[condition] for condition in test]
    cells, latest = [0] * len(test), [-1] * len(space)
    everything = [axis.everything for axis in space.axes]
    # The walk is depth first. `latest` has the last node of the current path for each feature.
    # An entry of the stack makes a node the latest, either to enter it or on the way back up.
    waiting = [(root, LEAF, True) for root in trees.roots.tolist()]
    while waiting:
        node, edge_feature, enter = waiting.pop()
        if edge_feature != LEAF:
            latest[edge_feature] = node
        tested_here = feature[node]
        if not enter or tested_here == LEAF:
            continue
        child, previous = low[node], latest[tested_here]
        arriving = everything[tested_here] if previous < 0 else cells[previous]
        cells[child + 1] = high = arriving & holds[test[node]]
        cells[child] = arriving ^ high
        waiting.append((previous, tested_here, False))
        if high and feature[child + 1] != LEAF:
            waiting.append((child + 1, tested_here, True))
        if arriving != high and feature[child] != LEAF:
            waiting.append((child, tested_here, True))
    return feature, cells
