"""Decision trees, and the shape and interface that all families made of trees share."""

from xailogic.models.body import Family
from xailogic.models.trees.decision_tree import DecisionTree
from xailogic.models.trees.shape import LEAF, Trees
from xailogic.models.trees.tree_body import Clashes, TreeBody

__all__ = ["FAMILY", "LEAF", "Clashes", "DecisionTree", "TreeBody", "Trees"]

FAMILY = Family((DecisionTree,), {"dt": DecisionTree.from_facts})
