"""One forest for two instances, in which all that they share cancels.

A *fork* is a node that tests a feature in which the two may differ. Each tree follows the first
instance, and asks at each fork whether the second goes the same way. A tree with forks gets an
*echo*, which follows the second instance, and adds nothing unless the two part. So the size grows
with the forks on a path, and not with the pairs of leaves.
"""

from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Ints
from xailogic.models.trees import LEAF, Trees

_TOGETHER, _APART = 2, 3
"""The stages of a walk. At 0 or 1 it is at a fork, and its own instance has gone to that side."""
_NONE = -1


class _Walk(NamedTuple):
    trees: Trees
    origin: Ints
    """The source's node that each node stands for."""
    other: Ints
    """Where the other instance went when the two parted, or `_NONE`."""


class DifferenceTrees:
    """`seconds` has the second instance's own condition at each fork, and elsewhere the shared one.

    `partings` says for each node and side whether the first instance can go there alone.
    """

    def __init__(self, source: Trees, seconds: Ints, partings: Bools) -> None:
        self.source = source
        forked = partings[:, 0] | partings[:, 1]
        for nodes in reversed(source.levels):
            forked[nodes] |= forked[source.low[nodes]] | forked[source.high[nodes]]
        self.affected = np.flatnonzero(forked[source.roots])
        """The source's trees in which the two can part."""
        own = _walk(source, source.roots, source.test, seconds, partings, np.ones_like(forked))
        roots = source.roots[self.affected]
        echo = _walk(source, roots, seconds, source.test, partings[:, ::-1], forked)
        self.trees = Trees.joined([own.trees, echo.trees])
        self._origin = np.append(own.origin, echo.origin)
        self._other = np.append(own.other, echo.other)
        self.apart = self._other != _NONE
        """The nodes at which the two have parted."""
        leaf = self.trees.test == LEAF
        echoed = np.arange(len(leaf)) >= len(own.origin)
        self._firsts, self._parted = leaf & ~echoed, leaf & self.apart & ~echoed
        self._seconds = leaf & self.apart & echoed

    def leaves(self, reached: Ints) -> tuple[Ints, Ints]:
        """The source's leaves for the first instance and for the second, from rows of these."""
        first, echoes = np.split(reached, [len(self.source)], axis=1)
        first = self._origin[first]
        second = first.copy()
        together = first[:, self.affected]
        second[:, self.affected] = np.where(self._seconds[echoes], self._origin[echoes], together)
        return first, second

    def first(self, weights: Ints) -> Ints:
        """Weights that add up to what the source's do on the first instance."""
        return np.where(self._firsts, weights[self._origin], 0)

    def second(self, weights: Ints) -> Ints:
        return self.first(weights) - self.difference(weights)

    def difference(self, weights: Ints) -> Ints:
        """The first instance's sum less the second's. It is 0 wherever the two stay together.

        Both are measured from the mean at their fork, so that neither tree gains much alone.
        """
        means = self.source.upward(weights, lambda low, high: (low + high) // 2)
        centred = weights[self._origin] - means[self.source.parent[self._other]]
        return np.asarray(centred * self._parted - centred * self._seconds)

    def gaining(self, heights: Ints) -> Bools:
        """The leaves at which the two have parted, and the first may be higher than the second."""
        lowest = self.source.upward(heights, np.minimum)
        return np.asarray(self._parted & (heights[self._origin] > lowest[self._other]))


def _walk(
    source: Trees, roots: Ints, own: Ints, others: Ints, partings: Bools, needed: Bools
) -> _Walk:
    """Trees that follow one instance. While the two are together, they end at a node not needed."""
    nodes, stage, other = roots, np.full(len(roots), _TOGETHER), np.full(len(roots), _NONE)
    levels, count = [np.zeros((4, 0), np.int64)], 0
    while len(nodes):
        inner = (source.test[nodes] != LEAF) & (needed[nodes] | (stage == _APART))
        test = np.where(inner, np.where(stage < _TOGETHER, others[nodes], own[nodes]), LEAF)
        count += len(nodes)
        levels.append(np.stack([test, count + 2 * (inner.cumsum() - 1), nodes, other]))
        nodes, stage, other = (each[inner].repeat(2) for each in (nodes, stage, other))
        side, asked = np.arange(len(nodes)) % 2, stage < _TOGETHER
        waits, parts = (stage == _TOGETHER) & partings[nodes, side], asked & (stage != side)
        other = np.where(parts, source.low[nodes] + side, other)
        nodes = np.where(waits, nodes, source.low[nodes] + np.where(asked, stage, side))
        stage = np.select([waits, parts, asked], [side, _APART, _TOGETHER], stage)
    test, low, origin, other = np.hstack(levels)
    trees, old = Trees.build(np.arange(len(roots)), test, low, low + 1)
    return _Walk(trees, origin[old], other[old])
