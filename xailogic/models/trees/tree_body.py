"""The interface of the bodies that are made of trees, and the helpers that they share.

A *body* is the part of a model that turns the truth of its conditions into a class. A *term* is a
node of the Boolean circuit that states a body for SMT solvers, and `inputs` are the terms of the
conditions.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.models.body import Body
from xailogic.models.facts.parsing import FactTables, in_order, index_below
from xailogic.models.semantics.boolean_circuit import FALSE, TRUE
from xailogic.models.semantics.terms import Terms
from xailogic.models.trees.shape import LEAF, Trees

Clashes = frozenset[tuple[int, int]]
"""The pairs of classes that violate a property of two instances: the first's, and the second's."""


class TreeBody(Body):
    """A body whose class follows from the leaf that a point reaches in each of its trees."""

    trees: Trees

    @property
    def width(self) -> int:
        return len(self.trees)

    @property
    def reads(self) -> Ints:
        return self.trees.test[self.trees.inner]

    @property
    @abstractmethod
    def leaf_values(self) -> Array:
        """For each node, what it gives if it is a leaf: a class, a number or a row of numbers."""

    @abstractmethod
    def with_trees(self, trees: Trees, leaf_values: Array) -> "TreeBody":
        """Return the same kind of body with as many other trees, and the values of their leaves."""

    @abstractmethod
    def leaves_for_class(self, label: int) -> tuple["TreeBody", Array]:
        """Make up a leaf for each tree, such that together they should give a class.

        This is for a class that no point has, so that no real leaves can be copied. Return a body
        that predicts as this one does and can hold the new leaves, and their values.
        """

    @abstractmethod
    def clash_rankings(self, clashes: Clashes) -> list[Ints]:
        """Return rankings of the leaves, which give a necessary condition for a clash.

        Two instances can have one of these pairs of classes only if, in some ranking, some tree
        takes the first to a higher leaf than the second. That needs no allowance for rounding,
        because floating-point addition is monotone.
        """

    def same_class_term(self, terms: Terms, inputs: Sequence[int], truth: Truth) -> int:
        """Build a term that holds on one given point, and only on points of the same class."""
        tests = self.trees.tests_passed(truth).items()
        return terms.all_of([inputs[test] if holds else -inputs[test] for test, holds in tests])

    def leaf_text(self, leaf: int, classes: Sequence[str]) -> str:
        """Return the text that a drawing of its tree shows at a leaf."""
        return ", ".join(f"{value:.3g}" for value in self.leaf_values[leaf])


def ranks(values: Array) -> Ints:
    """Return each value's position among the distinct values in increasing order."""
    return np.unique(values, return_inverse=True)[1]


def monotone_rankings(values: Array, clashes: Clashes) -> list[Ints]:
    """Compute `TreeBody.clash_rankings` where a greater leaf can only bring a later class."""
    return [ranks(values) * sign for sign in sorted({np.sign(a - b) for a, b in clashes})]


def check_leaf_values(trees: Trees, leaf_values: Array, dimensions: int) -> None:
    """Refuse saved leaf values that do not match the nodes."""
    if len(leaf_values) != len(trees.test) or leaf_values.ndim != dimensions:
        raise ValueError("it needs one value for each node")


def value_terms(
    terms: Terms, trees: Trees, values: Array, inputs: Sequence[int]
) -> Iterator[dict[int, int]]:
    """Yield, for each tree, the term under which it gives each of its values."""
    test, low, high, value = (a.tolist() for a in (trees.test, trees.low, trees.high, values))
    for root, end in pairwise([*trees.roots.tolist(), len(test)]):
        terms_by_node: dict[int, dict[int, int]] = {}
        # Children come after their parents, so going backwards finishes them first.
        for node in range(end - 1, root - 1, -1):
            if test[node] == LEAF:
                terms_by_node[node] = {value[node]: TRUE}
                continue
            then, otherwise, test_term = (
                terms_by_node.pop(high[node]),
                terms_by_node.pop(low[node]),
                inputs[test[node]],
            )
            terms_by_node[node] = {
                given: terms.decision(
                    test_term, then.get(given, FALSE), otherwise.get(given, FALSE)
                )
                for given in then | otherwise
            }
        yield terms_by_node[root]


def read_trees(
    facts: FactTables, inputs: int, leaves: Mapping[str, Any]
) -> tuple[Trees, list[str], list[Any]]:
    """Read the facts `root` and `decision`, given the value of each leaf by its name.

    Return the trees, their names, and for each node its value if it is a leaf, or else 0.
    """
    condition = index_below(inputs, "input")
    decisions = facts.keyed("decision", 4, lambda k, low, high: (condition(k), low, high))
    roots = facts.keyed("root", 2, str)
    names = in_order(roots)
    if both := decisions.keys() & leaves.keys():
        raise ModelError(f"node {min(both)} is both a leaf and a decision")
    seen: set[str] = set()

    def split(node: str) -> tuple[int, str, str] | None:
        if node in seen:
            raise ModelError(f"node {node} is on a cycle or has two parents")
        if node not in decisions and node not in leaves:
            raise ModelError(f"node {node} does not exist: it is neither a leaf nor a decision")
        seen.add(node)
        return decisions.get(node)

    trees, nodes = Trees.unfold([roots[name] for name in names], split)
    if stray := [node for node in (*decisions, *leaves) if node not in seen]:
        raise ModelError(f"node {stray[0]} is on a cycle, or no root leads to it")
    return trees, names, [leaves.get(node, 0) for node in nodes]
