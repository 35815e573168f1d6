"""What the bodies that are made of trees have in common."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.models.body import Body
from xailogic.models.boolean_circuit import FALSE, TRUE
from xailogic.models.fact_tables import (
    FactTables,
    in_order,
    index_below,
)
from xailogic.models.terms import Terms
from xailogic.models.trees.shape import LEAF, Trees

Clashes = frozenset[tuple[int, int]]
"""Pairs of classes: one for a first instance, and one for a second."""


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
    def carried(self) -> Array:
        """What each node gives if it is a leaf: a class, a number or a row of numbers."""

    @abstractmethod
    def regrown(self, trees: Trees, carried: Array) -> "TreeBody":
        """The same body with as many other trees, and what their nodes carry."""

    @abstractmethod
    def forcing(self, label: int) -> tuple["TreeBody", Array]:
        """For a class that no point has, a leaf for each tree that should give it.

        They come with a body that predicts as this one does, and can hold them.
        """

    @abstractmethod
    def levers(self, clashes: Clashes) -> list[Ints]:
        """Heights of leaves. Classes clash only if a tree puts the first instance higher in one.

        That needs no allowance for rounding, because floating-point addition is monotone.
        """

    def alike_term(self, terms: Terms, inputs: Sequence[int], truth: Truth) -> int:
        """A term that holds on a single point, and only on points of its class."""
        tests = self.trees.tests_passed(truth).items()
        return terms.all_of([inputs[test] if holds else -inputs[test] for test, holds in tests])

    def leaf_text(self, leaf: int, classes: Sequence[str]) -> str:
        """For a drawing of its tree."""
        return ", ".join(f"{value:.3g}" for value in self.carried[leaf])


def ranks(values: Array) -> Ints:
    """Each value's place among the distinct ones."""
    return np.unique(values, return_inverse=True)[1]


def ordered_levers(values: Array, clashes: Clashes) -> list[Ints]:
    """`TreeBody.levers` where a greater leaf can only bring a later class."""
    return [ranks(values) * sign for sign in sorted({np.sign(a - b) for a, b in clashes})]


def check_carried(trees: Trees, carried: Array, dimensions: int) -> None:
    if len(carried) != len(trees.test) or carried.ndim != dimensions:
        raise ValueError("it needs one value for each node")


def value_terms(
    terms: Terms, trees: Trees, values: Array, inputs: Sequence[int]
) -> Iterator[dict[int, int]]:
    """For each tree, the term under which it gives each of its values."""
    test, low, high, value = (a.tolist() for a in (trees.test, trees.low, trees.high, values))
    for root, end in pairwise([*trees.roots.tolist(), len(test)]):
        gives: dict[int, dict[int, int]] = {}
        for node in range(end - 1, root - 1, -1):
            if test[node] == LEAF:
                gives[node] = {value[node]: TRUE}
                continue
            then, otherwise, asked = gives.pop(high[node]), gives.pop(low[node]), inputs[test[node]]
            gives[node] = {
                given: terms.decision(asked, then.get(given, FALSE), otherwise.get(given, FALSE))
                for given in then | otherwise
            }
        yield gives[root]


def read_trees(
    facts: FactTables, inputs: int, leaves: Mapping[str, Any]
) -> tuple[Trees, list[str], list[Any]]:
    """The shape of the trees, their names, and what each node carries if it is a leaf, or 0."""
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
