"""One forest for two instances, in which all that they share cancels.

A *fork* is a node that tests a feature in which the two instances may differ. Each source tree
becomes a tree that follows the first instance, and asks at each fork whether the second goes the
same way. If not, the two have *parted*. A source tree with forks also gets a *second tree*, which
follows the second instance in the same manner.

Where the two never part, they reach the same leaf, and both trees add 0 to the difference of their
sums. So that difference is itself a sum of trees, whose size grows with the forks on a path, and
not with the pairs of leaves.
"""

from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Ints
from xailogic.models.trees import LEAF, Trees

_TOGETHER, _APART = 2, 3
"""Two of the stages of a walk. At the stages 0 and 1 it is at a fork: the instance that it follows
has gone to that side, and the other instance is being asked."""
_NONE = -1


class _Walk(NamedTuple):
    """Trees that follow one of the two instances."""

    trees: Trees
    origin: Ints
    """The source's node that each node stands for."""
    other: Ints
    """Where the other instance went when the two parted, or `_NONE`."""


class DifferenceTrees:
    """The trees of a pair of instances, made from the trees `source` of a single one.

    `second_tests` has, for each node of the source, the condition that the second instance is
    tested on. It differs from the node's own only at a fork. `partings` says for each node and side
    whether the first instance can go to that side alone.
    """

    def __init__(self, source: Trees, second_tests: Ints, partings: Bools) -> None:
        self.source = source
        # Mark each node that is a fork, or has one below it.
        forked = partings[:, 0] | partings[:, 1]
        for nodes in reversed(source.levels):
            forked[nodes] |= forked[source.low[nodes]] | forked[source.high[nodes]]
        self.affected = np.flatnonzero(forked[source.roots])
        """The source's trees in which the two can part."""
        first = _walk(
            source, source.roots, source.test, second_tests, partings, np.ones_like(forked)
        )
        roots = source.roots[self.affected]
        second = _walk(source, roots, second_tests, source.test, partings[:, ::-1], forked)
        self.trees = Trees.joined([first.trees, second.trees])
        self._origin = np.append(first.origin, second.origin)
        self._other = np.append(first.other, second.other)
        self.apart = self._other != _NONE
        """The nodes at which the two have parted."""
        leaf = self.trees.test == LEAF
        in_second_tree = np.arange(len(leaf)) >= len(first.origin)
        self._first_leaves = leaf & ~in_second_tree
        self._first_parted = self._first_leaves & self.apart
        self._second_parted = leaf & self.apart & in_second_tree

    def leaves(self, reached: Ints) -> tuple[Ints, Ints]:
        """Turn rows of leaves of these trees into the source's leaves for each instance."""
        first, second_tree_leaves = np.split(reached, [len(self.source)], axis=1)
        first = self._origin[first]
        second = first.copy()
        together = first[:, self.affected]
        second[:, self.affected] = np.where(
            self._second_parted[second_tree_leaves], self._origin[second_tree_leaves], together
        )
        return first, second

    def first(self, weights: Ints) -> Ints:
        """Move weights from the source's leaves to these, to give the first instance's sum."""
        return np.where(self._first_leaves, weights[self._origin], 0)

    def second(self, weights: Ints) -> Ints:
        """Move weights from the source's leaves to these, to give the second instance's sum."""
        return self.first(weights) - self.difference(weights)

    def difference(self, weights: Ints) -> Ints:
        """Return weights that give the first instance's sum less the second's.

        They are 0 wherever the two stay together. Elsewhere both leaves are measured from the mean
        at their fork. That cancels, and keeps each tree's best leaf small, which tightens bounds.
        """
        means = self.source.upward(weights, lambda low, high: (low + high) // 2)
        centred = weights[self._origin] - means[self.source.parent[self._other]]
        return np.asarray(centred * self._first_parted - centred * self._second_parted)

    def gaining(self, heights: Ints) -> Bools:
        """Mark the leaves at which the two have parted, and the first may be the higher."""
        lowest = self.source.upward(heights, np.minimum)
        return np.asarray(self._first_parted & (heights[self._origin] > lowest[self._other]))


def _walk(
    source: Trees, roots: Ints, tests: Ints, other_tests: Ints, partings: Bools, needed: Bools
) -> _Walk:
    """Build, level by level, trees that follow one instance down from some of the source's roots.

    `tests` and `other_tests` have each node's condition for that instance and for the other. While
    the two are together, the walk ends at any node that is not `needed`. Each new node is a source
    node with a stage, and with the node that the other instance went to if the two have parted.
    """
    nodes, stage, other = roots, np.full(len(roots), _TOGETHER), np.full(len(roots), _NONE)
    levels, count = [np.zeros((4, 0), np.int64)], 0
    while len(nodes):
        inner = (source.test[nodes] != LEAF) & (needed[nodes] | (stage == _APART))
        test = np.where(inner, np.where(stage < _TOGETHER, other_tests[nodes], tests[nodes]), LEAF)
        count += len(nodes)
        first_child = count + 2 * (inner.cumsum() - 1)
        levels.append(np.stack([test, first_child, nodes, other]))
        # The next level has two children for each inner node.
        nodes, stage, other = (each[inner].repeat(2) for each in (nodes, stage, other))
        side, asked = np.arange(len(nodes)) % 2, stage < _TOGETHER
        # At a fork the walk waits at the same source node, to ask the other instance.
        waits = (stage == _TOGETHER) & partings[nodes, side]
        now_part = asked & (stage != side)
        other = np.where(now_part, source.low[nodes] + side, other)
        nodes = np.where(waits, nodes, source.low[nodes] + np.where(asked, stage, side))
        stage = np.select([waits, now_part, asked], [side, _APART, _TOGETHER], stage)
    test, low, origin, other = np.hstack(levels)
    trees, old = Trees.build(np.arange(len(roots)), test, low, low + 1)
    return _Walk(trees, origin[old], other[old])
