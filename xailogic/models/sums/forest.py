"""The base of all bodies with many trees, whose class follows from inequalities between scores.

A *body* is the part of a model that turns the truth of its conditions into a class. A *way* to a
class is a conjunction of inequalities between scores, which are called its *needs*.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.features.conditions import ConditionTable, Truth
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums.inequalities import Inequality, Way
from xailogic.models.trees import TreeBody, Trees


class Forest(TreeBody):
    """A body whose class follows from scores, to which one leaf of each tree contributes."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    values: Array

    @abstractmethod
    def ways(self, wanted: Collection[int] | None = None) -> list[Way]:
        """List the ways to the wanted classes: a point has one of them exactly where a way holds.

        A way's own `label` is then not always the class, since one wanted class need not beat
        another. With None, list the ways of every class, each with all that its label needs.
        """

    @abstractmethod
    def label(self, leaves: Ints) -> Ints:
        """Return the class index for each row of leaves, which has one leaf of each tree."""

    @abstractmethod
    def support(self, nodes: Ints, label: int) -> Floats:
        """Estimate how much the step from its parent into each of some nodes favours a class."""

    @property
    def leaf_values(self) -> Array:
        return self.values

    def with_trees(self, trees: Trees, leaf_values: Array) -> Self:
        return replace(self, trees=trees, values=leaf_values)

    def way_terms(self, terms: Terms, holds: Callable[[Inequality], int]) -> dict[int, int]:
        """Build `Body.terms`, given a function that builds the term of one inequality."""
        ways, holds = defaultdict(list), cache(holds)
        for label, needs in self.ways():
            ways[label].append(terms.all_of(list(map(holds, needs))))
        return {label: terms.any_of(ways[label]) for label in sorted(ways)}

    def decide(self, truth: Truth) -> Ints:
        return self.label(self.trees.reach(truth))

    def trace(self, table: ConditionTable, point: Floats, read: Ints) -> tuple[int, list[int]]:
        """Order the features by how much their tests favour the class on the point's paths.

        This is the attribution of Saabas ("Interpreting Random Forests", 2014), with all children
        weighted equally.
        """
        trees = self.trees
        leaves = trees.reach(table.on(point[None]))
        label, path = self.label(leaves).item(), trees.descent(leaves[0])
        tested = table.feature[trees.test[trees.parent[path]]]
        credit = np.bincount(tested, self.support(path, label), len(point))[read]
        return label, read[credit.argsort(kind="stable")].tolist()


def mean_shifts(trees: Trees, values: Floats) -> Floats:
    """Return, for each node, its mean value less that of its parent.

    A leaf's mean is its value, and an inner node's is the mean of its two children's.
    """
    means = trees.upward(values, lambda low, high: (low + high) / 2)
    return np.asarray(means - means[trees.parent])
