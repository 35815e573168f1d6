"""The shape of binary trees whose nodes test conditions, and walks over that shape.

What a leaf gives is not stored here: each body keeps that in an array with an entry for each node.
No walk is recursive, so a tree may be of any depth.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from xailogic.arrays import Array, Bools, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Truth
from xailogic.kernel import extension
from xailogic.kernel.extension import view

LEAF = -1

T = TypeVar("T")

_Walk = tuple[Any, int, Any, Any, Any, Any, Any, Any, int, int]
"""The first arguments of the kernel's `walk`."""


@dataclass(frozen=True, eq=False)
class Trees:
    """The shape of some trees, as arrays over all their nodes. Make one with `build`.

    Tree `t` has the nodes from `roots[t]` up to the next root, in breadth-first order. So a parent
    comes before its children, and its high child comes right after its low one.
    """

    roots: Ints
    test: Ints
    """The condition that each node reads, or `LEAF`."""
    low: Ints
    """The child where the condition is false. A leaf is its own child."""
    high: Ints
    """The child where the condition is true."""

    @classmethod
    def build(cls, roots: Ints, test: Ints, low: Ints, high: Ints) -> tuple["Trees", Ints]:
        """Check and renumber nodes given in any order, and drop those that no root reaches.

        Return the trees and the old number of each node, with which to reorder the leaves' values.
        """
        roots, test, low, high = (np.asarray(a, dtype=np.int64) for a in (roots, test, low, high))
        # Go down all trees a level at a time, and note the tree of each node that is reached.
        tree = np.full(len(test), -1)
        levels = [roots[:0]]
        nodes, owners = roots, np.arange(len(roots))
        while len(nodes):
            absent = nodes[(nodes < 0) | (nodes >= len(test))]
            if absent.size:
                raise ModelError(f"a tree refers to node {absent[0]}, which does not exist")
            again = tree[nodes] >= 0
            # Writing positions and reading them back finds a node that one level holds twice.
            tree[nodes] = positions = np.arange(len(nodes))
            shared = nodes[again | (tree[nodes] != positions)]
            if shared.size:
                raise ModelError(f"node {shared[0]} is on a cycle or has two parents")
            tree[nodes] = owners
            levels.append(nodes)
            inner = test[nodes] != LEAF
            nodes = np.column_stack([low[nodes[inner]], high[nodes[inner]]]).ravel()
            owners = np.repeat(owners[inner], 2)
        # A stable sort by tree keeps the breadth-first order within each.
        reached = np.concatenate(levels)
        old = reached[np.argsort(tree[reached], kind="stable")]
        new = np.zeros(len(test), dtype=np.int64)
        new[old] = np.arange(len(old))
        leaf = test[old] == LEAF
        low, high = (new[np.where(leaf, old, child[old])] for child in (low, high))
        return cls(new[roots], test[old], low, high), old

    @classmethod
    def unfold(
        cls, roots: Iterable[T], split: Callable[[T], tuple[int, T, T] | None]
    ) -> tuple["Trees", list[T]]:
        """Build trees from nodes of any type, and return them with those nodes in their new order.

        `split` gives a node's condition, low child and high child, or None for a leaf.
        """
        nodes, test, low = list(roots), [], []
        starts = np.arange(len(nodes))
        # The list is its own queue: a node's two children are added to its end.
        for node in nodes:
            low.append(len(nodes))
            condition, *children = split(node) or (LEAF,)
            test.append(condition)
            nodes += children
        trees, old = cls.build(starts, np.array(test), np.array(low), np.add(low, 1))
        return trees, [nodes[number] for number in old.tolist()]

    @classmethod
    def from_saved(cls, **arrays: Ints) -> "Trees":
        """Build trees from the arrays of a file, which must already be in the right order."""
        if any(array.ndim != 1 or array.dtype.kind != "i" for array in arrays.values()):
            raise ValueError("it must hold flat arrays of integers")
        trees, old = cls.build(**arrays)
        if not np.array_equal(old, np.arange(len(arrays["test"]))):
            raise ValueError("its nodes must all be reached, in breadth-first order")
        return trees

    @classmethod
    def constants(cls, count: int) -> "Trees":
        """Build trees that are one leaf each."""
        nodes = np.arange(count)
        return cls(nodes, np.full(count, LEAF), nodes, nodes)

    @classmethod
    def joined(cls, parts: Sequence["Trees"]) -> "Trees":
        """Put the trees of several parts one after another. All must read the same conditions."""
        starts = np.cumsum([0, *(len(part.test) for part in parts[:-1])])
        pairs = zip(parts, starts, strict=True)
        moved = [(p.roots + start, p.test, p.low + start, p.high + start) for p, start in pairs]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))

    def some(self, trees: slice) -> tuple["Trees", slice]:
        """Return some consecutive trees on their own, and the slice of their nodes here."""
        start, end = np.searchsorted(self.tree, [trees.start, trees.stop]).tolist()
        low, high = self.low[start:end] - start, self.high[start:end] - start
        return Trees(self.roots[trees] - start, self.test[start:end], low, high), slice(start, end)

    def __len__(self) -> int:
        return len(self.roots)

    @cached_property
    def tree(self) -> Ints:
        """The tree of each node."""
        return np.repeat(np.arange(len(self)), np.diff(self.roots, append=len(self.test)))

    @cached_property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.test == LEAF)

    @cached_property
    def inner(self) -> Ints:
        """The nodes that are not leaves."""
        return np.flatnonzero(self.test != LEAF)

    @cached_property
    def parent(self) -> Ints:
        """The parent of each node, or -1 for a root."""
        parent = np.full(len(self.test), -1)
        parent[self.low[self.inner]] = parent[self.high[self.inner]] = self.inner
        return parent

    @cached_property
    def leaves_by_tree(self) -> list[Ints]:
        return np.split(self.leaves, np.searchsorted(self.leaves, self.roots[1:]))

    @cached_property
    def levels(self) -> list[Ints]:
        """The inner nodes at each depth, from the roots down."""
        levels, nodes = [], self.roots
        while len(nodes := nodes[self.test[nodes] != LEAF]):
            levels.append(nodes)
            nodes = np.concatenate([self.low[nodes], self.high[nodes]])
        return levels

    @cached_property
    def depths(self) -> Ints:
        """How many decisions lie above each node."""
        depths = np.zeros(len(self.test), dtype=np.int64)
        for depth, nodes in enumerate(self.levels, 1):
            depths[self.low[nodes]] = depths[self.high[nodes]] = depth
        return depths

    def upward(self, values: Array, join: Callable[[Array, Array], Array]) -> Array:
        """Fill in a value for each inner node, as `join` of the values of its two children."""
        values = values.copy()
        for nodes in reversed(self.levels):
            values[nodes] = join(values[self.low[nodes]], values[self.high[nodes]])
        return values

    def path(self, node: int) -> Iterator[tuple[int, int]]:
        """Yield each step on the way to a node as (parent, child), from the node up to the root."""
        while (parent := self.parent.item(node)) >= 0:
            yield parent, node
            node = parent

    def tests_passed(self, truth: Truth) -> dict[int, bool]:
        """Return the conditions on the paths of a single point, each with its truth value there."""
        steps = (step for leaf in self.reach(truth)[0].tolist() for step in self.path(leaf))
        return {self.test.item(parent): self.high.item(parent) == child for parent, child in steps}

    def reach(self, truth: Truth) -> Ints:
        """Return the leaf that each point reaches in each tree, with a row for each point."""
        reached = np.empty((len(self.roots), len(truth.columns)), dtype=np.int64)
        extension.walk(*self.walk_arguments(truth), view(reached.ravel()))
        return reached.T

    def walk_arguments(self, truth: Truth, trees: Ints | None = None) -> _Walk:
        """Return what the kernel needs to walk some points down some trees, by default all."""
        (column, cut, truths), values = truth.table.for_walking, truth.columns
        roots, test, low, tests = self._for_walking
        if tests >= len(cut) or values.shape[1] < truth.table.width:
            raise ModelError("the trees read a condition that the points do not give")
        roots = roots if trees is None else roots[trees]
        shape = view(roots), len(roots), view(test), view(low)
        conditions = view(column), view(cut), view(truths)
        return *shape, *conditions, view(values.ravel()), len(values), values.shape[1]

    @cached_property
    def _for_walking(self) -> tuple[Ints, Ints, Ints, int]:
        """The arrays as the kernel takes them, and how many conditions they need."""
        roots, test, low = (
            np.ascontiguousarray(a, np.int64) for a in (self.roots, self.test, self.low)
        )
        return roots, test, low, int(test.max(initial=LEAF)) + 1

    def tests_after_one_change(self, holds: Bools, tested: Ints) -> Ints:
        """List the conditions whose change could reroute a point when only one feature changes.

        `holds` has each condition's truth on the point, and `tested` has its feature. The walk
        takes both sides of every test on the changed feature, so it may list more than can matter.
        """
        # Each walk has its node, and the feature that it has changed, or -1 if none yet.
        met, nodes, changed = [self.roots[:0]], self.roots, np.full(len(self), -1)
        while (inner := self.test[nodes] != LEAF).any():
            nodes, changed = nodes[inner], changed[inner]
            tests = self.test[nodes]
            same_side = self.low[nodes] + holds[tests]
            may_turn = (changed < 0) | (changed == tested[tests])
            met.append(tests[may_turn])
            other_side = (self.low[nodes] + self.high[nodes] - same_side)[may_turn]
            nodes, changed = (
                np.append(same_side, other_side),
                np.append(changed, tested[tests[may_turn]]),
            )
        return np.unique(np.concatenate(met))

    def facts(self) -> Iterator[str]:
        """Yield the facts `root(Tree, Node)` and `decision(Node, Condition, Else, Then)`."""
        yield from map("root({},{}).".format, range(len(self)), self.roots.tolist())
        nodes = self.inner
        columns = (a.tolist() for a in (nodes, self.test[nodes], self.low[nodes], self.high[nodes]))
        yield from map("decision({},{},{},{}).".format, *columns)
