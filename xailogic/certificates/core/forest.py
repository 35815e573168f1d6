"""The shape of some binary trees, and the leaves that a point reaches in them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from xailogic.certificates.core.features import CellSet, Condition, Floats, Ints, Space
from xailogic.certificates.core.parsing import require

LEAF = -1
Node = TypeVar("Node")
Split = Callable[[Node], tuple[int, Node, Node] | None]
"""Gives a node's test and its two children, or `None` for a leaf."""


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose nodes are numbered one tree after another, each in breadth-first order.

    `test` gives the condition that each node reads, or `LEAF`. A node's child where the condition
    is false is `low`, and its child where it is true comes next. A leaf is its own `low`.
    """

    conditions: Sequence[Condition]
    roots: Ints
    test: Ints
    low: Ints

    def __post_init__(self) -> None:
        nodes, inner = np.arange(len(self.test)), self.test != LEAF
        # In this order, the children of each inner node follow those of the one before it.
        earlier = np.cumsum(inner) - inner
        in_order = (
            ((self.test >= LEAF) & (self.test < len(self.conditions))).all()
            and len(nodes) == 2 * inner.sum() + len(self.roots)
            and np.array_equal(self.roots, 2 * earlier[self.roots] + np.arange(len(self.roots)))
            and np.array_equal(self.low, np.where(inner, 2 * earlier + self.tree + 1, nodes))
            and (self.low > nodes)[inner].all()
            and (np.diff(self.roots, prepend=-1) > 0).all()
        )
        require(in_order, "the nodes do not form trees over its conditions, in breadth-first order")

    @classmethod
    def unfold(
        cls, conditions: Sequence[Condition], starts: Iterable[Node], split: Split[Node]
    ) -> tuple["Forest", list[Node]]:
        """Grow trees from nodes of any type, and return those nodes in order too."""
        nodes: list[Node] = []
        tests: list[int] = []
        roots, lows = [], []
        for start in starts:
            roots.append(len(nodes))
            nodes.append(start)
            while (at := len(tests)) < len(nodes):
                test, *children = split(nodes[at]) or (LEAF,)
                tests.append(test)
                lows.append(len(nodes) if children else at)
                nodes += children
        return cls(conditions, *(np.array(own, np.int64) for own in (roots, tests, lows))), nodes

    @cached_property
    def tree(self) -> Ints:
        return np.asarray(np.searchsorted(self.roots, np.arange(len(self.test)), "right") - 1)

    @cached_property
    def _table(self) -> tuple[NDArray[Any], ...]:
        """Arrays of every cut, with its condition, and of every condition's other fields."""
        owners = [index for index, own in enumerate(self.conditions) for _ in own.cuts]
        cuts = [cut for own in self.conditions for cut in own.cuts]
        features, below, missing = ([own[part] for own in self.conditions] for part in (0, 2, 3))
        whole = (np.array(own, np.int64) for own in (owners, features, below, missing))
        return np.array(cuts), *whole

    def leaves(self, point: Floats) -> Ints:
        """Return the leaf that a point reaches in each tree."""
        cuts, owners, features, below, missing = self._table
        codes = point[features]
        flips = np.bincount(owners[codes[owners] > cuts], minlength=len(codes))
        # A leaf reads the last entry, which is false, and so stays where it is.
        truths = np.append(np.where(np.isnan(codes), missing, (below + flips) & 1), 0)
        nodes = self.roots
        while (tests := self.test[nodes]).max(initial=LEAF) != LEAF:
            nodes = self.low[nodes] + truths[tests]
        return nodes

    def upward(self, values: list[Any], join: Callable[[Any, Any], Any]) -> list[Any]:
        """Return the leaves' values, and for each other node the `join` of its children's."""
        values, low = values.copy(), self.low.tolist()
        for node in np.flatnonzero(self.test != LEAF)[::-1].tolist():
            values[node] = join(values[low[node]], values[low[node] + 1])
        return values


CellForest = tuple[list[int], list[int], list[CellSet], list[int]]
"""The roots, and each node's feature (or `LEAF`), the cells where its test holds, and its `low`."""


@lru_cache(maxsize=2)
def over_cells(forest: Forest, space: Space) -> CellForest:
    """Return a forest's tests as sets of cells. The space must have all its conditions' cuts."""
    features = [*(condition.feature for condition in forest.conditions), LEAF]
    cells = [*(space.axes[own.feature].cells(own) for own in forest.conditions), 0]
    tests = forest.test.tolist()
    tested, holding = [features[test] for test in tests], [cells[test] for test in tests]
    return forest.roots.tolist(), tested, holding, forest.low.tolist()
