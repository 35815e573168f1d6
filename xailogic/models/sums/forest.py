"""What bodies of many trees share: the ways to each class, and the order of deletion."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.features.conditions import ConditionTable, Truth
from xailogic.models.sums.inequalities import Inequality, Way
from xailogic.models.terms import Terms
from xailogic.models.trees import TreeBody, Trees


class Forest(TreeBody):
    """A body whose class follows from scores, to which one leaf of each tree contributes."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    values: Array

    @abstractmethod
    def ways(self, wanted: Collection[int] | None = None) -> list[Way]:
        """Ways such that the class is in `wanted` exactly where some way's inequalities hold.

        With `None`, the ways of every class, each with all that its label needs.
        """

    @abstractmethod
    def label(self, leaves: Ints) -> Ints:
        """The class index for each row of leaves, one leaf for each tree."""

    @abstractmethod
    def support(self, nodes: Ints, label: int) -> Floats:
        """How much the step into each of some nodes does for a class."""

    @property
    def carried(self) -> Array:
        return self.values

    def regrown(self, trees: Trees, carried: Array) -> Self:
        return replace(self, trees=trees, values=carried)

    def way_terms(self, terms: Terms, holds: Callable[[Inequality], int]) -> dict[int, int]:
        """`Body.terms`, from the term for each inequality."""
        ways, holds = defaultdict(list), cache(holds)
        for label, needs in self.ways():
            ways[label].append(terms.all_of(list(map(holds, needs))))
        return {label: terms.any_of(ways[label]) for label in sorted(ways)}

    def decide(self, truth: Truth) -> Ints:
        return self.label(self.trees.reach(truth))

    def trace(self, table: ConditionTable, point: Floats, read: Ints) -> tuple[int, list[int]]:
        """The features by the credit that their tests get on the point's paths (after Saabas)."""
        trees = self.trees
        leaves = trees.reach(table.on(point[None]))
        label, path = self.label(leaves).item(), trees.descent(leaves[0])
        tested = table.feature[trees.test[trees.parent[path]]]
        credit = np.bincount(tested, self.support(path, label), len(point))[read]
        return label, read[credit.argsort(kind="stable")].tolist()


def mean_shifts(trees: Trees, values: Floats) -> Floats:
    """For each node, how far the step into it moves the mean of the leaves below."""
    means = trees.upward(values, lambda low, high: (low + high) / 2)
    return np.asarray(means - means[trees.parent])
