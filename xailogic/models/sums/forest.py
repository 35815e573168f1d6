"""The base of all bodies with many trees, whose class follows from inequalities between scores.

A *body* is the part of a model that turns the truth of its conditions into a class. A *way* to a
class is a conjunction of inequalities between scores, which are called its *needs*.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.features.conditions import ConditionTable, Truth
from xailogic.kernel import extension
from xailogic.kernel.extension import view
from xailogic.models.body import Trace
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

    def trace(self, table: ConditionTable, points: Floats, read: Ints) -> list[Trace]:
        """Order the features by how much their tests favour the class on a point's paths.

        This is the attribution of Saabas ("Interpreting Random Forests", 2014), with all children
        weighted equally.
        """
        trees, credit = self.trees, np.zeros(points.shape)
        leaves = trees.reach(table.on(points))
        labels, reached = self.label(leaves).tolist(), view(leaves.T.ravel())
        paths = view(trees.parent), view(trees.test), view(table.feature)
        for number, label in enumerate(labels):
            if label not in self._supports:
                self._supports[label] = self.support(np.arange(len(trees.test)), label).astype(
                    float
                )
            sums = view(self._supports[label]), view(credit[number])
            extension.add_credit(reached, len(trees), number, len(points), *paths, *sums)
        orders = read[credit[:, read].argsort(kind="stable")].tolist()
        return list(zip(labels, orders, strict=True))

    @cached_property
    def _supports(self) -> dict[int, Floats]:
        """The `support` of every node, for the classes that have been traced."""
        return {}


def mean_shifts(trees: Trees, values: Floats) -> Floats:
    """Return, for each node, its mean value less that of its parent.

    A leaf's mean is its value, and an inner node's is the mean of its two children's.
    """
    means = trees.upward(values, lambda low, high: (low + high) / 2)
    return np.asarray(means - means[trees.parent])
