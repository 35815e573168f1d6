"""A trained decision tree, which is also a sum of one tree, and so can take a cut-off."""

from dataclasses import dataclass

import numpy as np

from xailogic.arrays import Array, Floats
from xailogic.features.conditions import Truth
from xailogic.models.sums.ensemble import Ensemble
from xailogic.models.trees import DecisionTree, TreeBody, Trees


@dataclass(frozen=True, eq=False)
class ScoredTree(DecisionTree):
    """A decision tree that still has the probabilities or values at its leaves."""

    scored: Ensemble

    @classmethod
    def of(cls, scored: Ensemble) -> "ScoredTree":
        """Build the tree from an ensemble of one tree, by working out the class of each leaf."""
        return cls(scored.trees, scored.label(np.arange(len(scored.trees.test))[:, None]), scored)

    def margin(self, truth: Truth, label: int) -> Floats:
        return self.scored.margin(truth, label)

    def check(self) -> None:
        self.scored.check()

    @property
    def leaf_values(self) -> Array:
        return self.scored.values

    def with_trees(self, trees: Trees, leaf_values: Array) -> TreeBody:
        return self.of(self.scored.with_trees(trees, leaf_values))
