"""Random forests, boosted trees and boosted regression trees in exact integers.

`TreeSum` and the classes above it document the methods that `Vote` overrides.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.models.exact_numbers import numeral
from xailogic.models.facts.parsing import FactTables, integer
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums.forest import mean_shifts
from xailogic.models.sums.inequalities import Comparison, Inequality, Way
from xailogic.models.sums.tree_sum import TreeSum, sum_term
from xailogic.models.trees import Clashes, Trees
from xailogic.models.trees.tree_body import check_leaf_values, monotone_rankings, read_trees

_LARGEST_MARGIN = 10**300
"""An exact sum is clipped to this before it becomes a float."""


@dataclass(frozen=True, eq=False)
class Vote(TreeSum):
    """Gives class 1 where the sum over the trees of weight times leaf is at least 0.

    These are the languages of de Colnet and Marquis (IJCAI 2023). A random forest ("rf") has leaves
    of 1 and -1, and no weights. Boosted trees ("bt") add a weight for each tree. Boosted regression
    trees ("brt") have any integers as leaves.
    """

    trees: Trees
    kind: Literal["rf", "bt", "brt"]
    values: Array
    """A Python integer for each node that is a leaf."""
    weights: tuple[int, ...]

    def __post_init__(self) -> None:
        leaves = self.trees.leaves
        if len(self.weights) != len(self.trees):
            raise ModelError(f"{len(self.trees)} trees have {len(self.weights)} weights")
        if self.kind != "brt" and (bad_leaves := leaves[abs(self.values[leaves]) != 1]).size:
            value = self.values[bad_leaves[0]]
            raise ModelError(
                f"leaf {bad_leaves[0]} is {value}, but a leaf in {self.kind} is 1 or -1"
            )
        if self.kind != "bt" and set(self.weights) - {1}:
            raise ModelError(f"the trees in {self.kind} carry no weights; use bt")

    @classmethod
    def from_saved(cls, trees: Trees, values: Array, **rest: Any) -> Self:
        """Build the body from the parts in a JSON file, after checking its leaves."""
        check_leaf_values(trees, values, 1)
        if not set(map(type, values.tolist())) <= {int}:
            raise ValueError("its leaves must hold whole numbers")
        return cls(trees, values=values, **rest)

    @classmethod
    def from_facts(cls, kind: Literal["rf", "bt", "brt"], facts: FactTables, inputs: int) -> Self:
        """Read the body from its facts, over so many conditions."""

        def value(term: str) -> int:
            if abs(number := integer(term)) != 1 and kind != "brt":
                raise ModelError(f"a leaf in {kind} is 1 or -1, not {term}")
            return number

        trees, names, values = read_trees(facts, inputs, facts.keyed("leaf", 2, value))
        weights = facts.keyed("weight", 2, integer) if kind == "bt" else dict.fromkeys(names, 1)
        if unmatched_trees := sorted(weights.keys() ^ set(names)):
            raise ModelError(f"tree {unmatched_trees[0]} needs both a root and a weight")
        return cls(
            trees, kind, np.array(values, dtype=object), tuple(map(weights.__getitem__, names))
        )

    @property
    def language(self) -> str:
        return self.kind

    @property
    def size(self) -> int:
        stored = {"rf": (), "bt": self.weights, "brt": self.values[self.trees.leaves].tolist()}
        return len(self.trees.test) + sum(abs(w).bit_length() + 1 for w in stored[self.kind])

    @cached_property
    def weighted(self) -> Array:
        """What each leaf adds to the sum, in int64 where no sum can overflow it."""
        leaves = self.trees.leaves
        added = np.zeros(len(self.trees.test), dtype=object)
        weights = np.array(self.weights, dtype=object)[self.trees.tree[leaves]]
        added[leaves] = self.values[leaves].astype(object) * weights
        return added.astype(np.int64) if abs(added).sum() < 2**60 else added

    def label(self, leaves: Ints) -> Ints:
        return np.asarray(self.weighted[leaves].sum(axis=1) >= 0, dtype=np.int64)

    def margin(self, truth: Truth, label: int) -> Floats:
        sums = self.weighted[self.trees.reach(truth)].sum(axis=1) * (1 if label else -1)
        return np.array(
            [max(-_LARGEST_MARGIN, min(_LARGEST_MARGIN, total)) for total in sums.tolist()],
            dtype=float,
        )

    def ways(self, wanted: Collection[int] | None = None) -> list[Way]:
        """Give class 0 where the one sum is negative, and class 1 elsewhere."""
        ways = [Way(0, (Inequality(None, 0, 0, True),)), Way(1, (Inequality(0, None, 0, False),))]
        return [way for way in ways if wanted is None or way.label in wanted]

    def comparison(self, inequality: Inequality, bits: int) -> Comparison:
        """Return the sum itself, which is in integers already and has no rounding band."""
        weights = self.weighted if inequality.minus is None else -self.weighted
        bound = int(inequality.strict)
        return Comparison(np.arange(len(self.trees)), weights, bound, sure=bound)

    def breaks(self, inequality: Inequality, leaves: Ints) -> bool:
        label_where_true = 1 if inequality.minus is None else 0
        return bool(self.label(leaves[None])[0] != label_where_true)

    def facts(self) -> Iterator[str]:
        yield from self.trees.facts()
        leaf = 'leaf({},"{}").' if self.kind == "brt" else "leaf({},{})."
        values = map(numeral, self.values[self.trees.leaves].tolist())
        yield from map(leaf.format, self.trees.leaves.tolist(), values)
        if self.kind == "bt":
            yield from (f'weight({tree},"{numeral(w)}").' for tree, w in enumerate(self.weights))

    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        values = self.values.astype(object) * np.array(self.weights, object)[self.trees.tree]
        fires = sum_term(terms, self.trees, values, 0, inputs, staircase)
        return {0: -fires, 1: fires}

    @cached_property
    def _shifts(self) -> Floats:
        """The `mean_shifts` of the leaves, scaled down so that they fit floats."""
        scaled = self.weighted / max(1, abs(self.weighted).max(initial=0))
        return mean_shifts(self.trees, scaled.astype(float))

    def support(self, nodes: Ints, label: int) -> Floats:
        return self._shifts[nodes] if label else -self._shifts[nodes]

    def leaves_for_class(self, label: int) -> tuple[Self, Array]:
        return self, np.array(
            [1 if (w >= 0) == (label == 1) else -1 for w in self.weights], dtype=object
        )

    def clash_rankings(self, clashes: Clashes) -> list[Ints]:
        return monotone_rankings(self.weighted, clashes)

    def leaf_text(self, leaf: int, classes: Sequence[str]) -> str:
        return f"{self.weighted[leaf]:+}"
