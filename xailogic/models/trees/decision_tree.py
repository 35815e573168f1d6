"""A single decision tree.

It is a *body*: the part of a model that turns the truth of its conditions into a class. `Body` and
`TreeBody` document the methods that it overrides.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import ConditionTable, Truth
from xailogic.models.body import BodyRules, Trace
from xailogic.models.facts.parsing import FactTables, index_below
from xailogic.models.semantics.terms import Terms
from xailogic.models.trees.shape import LEAF, Trees
from xailogic.models.trees.tree_body import (
    Clashes,
    TreeBody,
    check_leaf_values,
    monotone_rankings,
    read_trees,
    value_terms,
)


@dataclass(frozen=True, eq=False)
class DecisionTree(TreeBody):
    """One tree with a class at each leaf."""

    is_one_tree = True

    trees: Trees
    label: Ints
    """The class index of each node that is a leaf."""

    def __post_init__(self) -> None:
        if len(self.trees) != 1:
            raise ModelError(f"a decision tree has one root, not {len(self.trees)}")

    @classmethod
    def from_saved(cls, trees: Trees, label: Array, **rest: Any) -> Self:
        """Build the tree from the parts in a JSON file, after checking its leaves."""
        check_leaf_values(trees, label, 1)
        if label.dtype.kind != "i":
            raise ValueError("its leaves must hold whole numbers")
        return cls(trees, label, **rest)

    @classmethod
    def from_facts(cls, facts: FactTables, inputs: int) -> Self:
        """Read the tree from its facts, over so many conditions."""
        leaves = facts.keyed("leaf", 2, index_below(2**31, "class"))
        trees, _, labels = read_trees(facts, inputs, leaves)
        return cls(trees, np.array(labels, dtype=np.int64))

    @property
    def language(self) -> str:
        return "dt"

    @property
    def size(self) -> int:
        return len(self.trees.test)

    @property
    def gives(self) -> Ints:
        return self.label[self.trees.leaves]

    def decide(self, truth: Truth) -> Ints:
        return self.label[self.trees.reach(truth)[:, 0]]

    def trace(self, table: ConditionTable, points: Floats, read: Ints) -> list[Trace]:
        return [self._trace_one(table, point) for point in points.tolist()]

    def _trace_one(self, table: ConditionTable, point: list[float]) -> Trace:
        """Return a point's class, and the features on its path in order from the root."""
        node, path = 0, []
        while (test := self.trees.test.item(node)) != LEAF:
            condition = table.conditions[test]
            path.append(condition.feature)
            # The high child comes right after the low one.
            node = self.trees.low.item(node) + condition.holds(point[condition.feature])
        return self.label.item(node), list(dict.fromkeys(path))

    def facts(self, leaf: str = "leaf") -> Iterator[str]:
        """Yield the tree's facts, with `leaf` as the predicate that gives a leaf its class."""
        yield from self.trees.facts()
        labelled = zip(self.trees.leaves.tolist(), self.gives.tolist(), strict=True)
        yield from (f"{leaf}({node},{label})." for node, label in labelled)

    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        return BodyRules(("trees.lp",), partial(self.facts, "xl_label"))

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        return next(value_terms(terms, self.trees, self.label, inputs))

    @property
    def leaf_values(self) -> Array:
        return self.label

    def with_trees(self, trees: Trees, leaf_values: Array) -> TreeBody:
        return DecisionTree(trees, leaf_values)

    def leaves_for_class(self, label: int) -> tuple[TreeBody, Array]:
        return DecisionTree(self.trees, self.label), np.array([label])

    def clash_rankings(self, clashes: Clashes) -> list[Ints]:
        return monotone_rankings(self.label, clashes)

    def leaf_text(self, leaf: int, classes: Sequence[str]) -> str:
        return classes[int(self.label[leaf])]
