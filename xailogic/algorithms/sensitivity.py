"""Narrowing down where a change to one feature of a row can decide the class.

A point *needs* the change if it has another class than the row, but gets the row's class once that
feature is put back to the row's value. A feature is relevant exactly if some minimal contrast holds
it, and the witness of such a contrast needs the change. Only the trees that test the feature can
tell a point from the same point put back, and for most features those are few. So their paths give
a few boxes, outside which no search is needed.

A *contrast* (CXp) is a set of features whose change can alter the row's class. A *box* limits some
features to sets of *cells*, which are the ranges of values that no test tells apart. A *move* of a
tree is a pair of its leaves: that of a point, and that of the same point put back.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from xailogic.arrays import Array
from xailogic.backends.workspace import Case
from xailogic.encode.knowledge import Box
from xailogic.models.sums import TreeSum
from xailogic.models.sums.tree_sum import TERM_BITS
from xailogic.models.trees import LEAF, Trees
from xailogic.solvers.deadline import Deadline

_MOST_MOVES = 20_000
"""How many pairs of leaves are looked at before the trees' joint effect is given up."""

_Move = tuple[int, int, Box]
"""A point's leaf, its leaf once the feature is put back, and the box in which that is so."""


class Sensitivity:
    """Finds where changing one feature of a row can matter, in a model that is made of trees.

    A *fork* is a node that tests that feature.
    """

    def __init__(self, case: Case, trees: Trees, feature: int) -> None:
        self._case, self._trees, self._feature = case, trees, feature
        table = case.model.inner.table
        self._truth = table.on(case.row.point[None]).matrix()[0]
        self._forks = trees.inner[table.feature[trees.test[trees.inner]] == feature]
        self._above_fork = np.zeros(len(trees.test), dtype=bool)
        self._above_fork[self._forks] = True
        for nodes in reversed(trees.levels):
            below = self._above_fork[trees.low[nodes]] | self._above_fork[trees.high[nodes]]
            self._above_fork[nodes] |= below
        self._moves_left = _MOST_MOVES

    def boxes(self, deadline: Deadline) -> Iterator[Box]:
        """Return boxes that together hold every point that needs the change."""
        body = self._case.model.inner.body
        if isinstance(body, TreeSum):
            exact = list(self._harmful(body, deadline))
            if self._moves_left:
                return iter(exact)
        return self._diverted(deadline)

    def _diverted(self, deadline: Deadline) -> Iterator[Box]:
        """Yield, for each fork, the box that leads to the branch that the row does not take."""
        trees = self._trees
        for node in (trees.low[self._forks] + ~self._truth[trees.test[self._forks]]).tolist():
            deadline.check()
            box: Box = {}
            for parent, child in trees.path(node):
                box = self._entered(box, parent, child)
            if all(box.values()):
                yield box

    def _harmful(self, body: TreeSum, deadline: Deadline) -> Iterator[Box]:
        """Yield the boxes in which the change can take a sum below what the row's class needs.

        This is a depth-first search that chooses a move in each tree with a fork. It drops a branch
        when even the worst moves of the trees that are left cannot lower any sum far enough.
        """
        inequalities = list(body.comparisons(body.ways({self._case.label}), TERM_BITS).values())
        weights = (
            np.array([inequality.weights for inequality in inequalities])
            .reshape(-1, len(body.values))
            .T
        )
        roots = [root for root in self._trees.roots.tolist() if self._above_fork[root]]
        worst_rises = [
            np.min([weights[changed] - weights[restored] for changed, restored, _ in moves], axis=0)
            for moves in (self._moves(root, {}) for root in roots)
            if moves
        ]
        # A sum that passed and then fails has risen by less than the width of its rounding band.
        # With n trees still to choose, the rise so far must be below `rise_limits[n]`.
        rise_limits: list[Array] = [
            np.array([inequality.sure - inequality.bound for inequality in inequalities])
        ]
        for rise in reversed(worst_rises):
            rise_limits.append(rise_limits[-1] - rise)
        # Each entry has the trees done, the rise of each sum, whether a leaf's value has changed,
        # and the box.
        waiting: list[tuple[int, Array, bool, Box]] = [
            (0, np.zeros_like(rise_limits[0]), False, {})
        ]
        while waiting and self._moves_left:
            deadline.check()
            done, rise, differs, box = waiting.pop()
            if not (rise < rise_limits[len(roots) - done]).any():
                continue
            if done < len(roots):
                for changed, restored, part in self._moves(roots[done], box):
                    is_same = np.array_equal(body.values[changed], body.values[restored])
                    total = rise + weights[changed] - weights[restored]
                    waiting.append((done + 1, total, differs or not is_same, part))
            elif differs:
                yield box

    def _moves(self, root: int, box: Box) -> list[_Move]:
        """List the moves of one tree within a box, as far as the allowance of moves goes."""
        moves = list(islice(self._walk(root, box), self._moves_left))
        self._moves_left -= len(moves)
        return moves

    def _walk(self, root: int, box: Box) -> Iterator[_Move]:
        """Take a point and the same point put back down a tree, along every path within a box.

        They stop at their leaves, or together at a node below which no test could part them.
        """
        trees, waiting = self._trees, [(root, root, box)]
        while waiting:
            changed, restored, box = waiting.pop()
            while trees.test[restored] != LEAF and self._tested(restored) == self._feature:
                restored = trees.low.item(restored) + self._truth.item(trees.test[restored])
            node = restored if trees.test[changed] == LEAF else changed
            if trees.test[node] == LEAF or (changed == restored and not self._above_fork[node]):
                yield changed, restored, box
                continue
            for child in (trees.low.item(node), trees.high.item(node)):
                part = self._entered(box, node, child)
                if all(part.values()):
                    next_changed = child if changed == node else changed
                    next_restored = child if restored == node else restored
                    waiting.append((next_changed, next_restored, part))

    def _tested(self, node: int) -> int:
        return self._case.model.inner.conditions[self._trees.test.item(node)].feature

    def _entered(self, box: Box, parent: int, child: int) -> Box:
        """Narrow a box to the points that go from a node to one of its children."""
        condition = self._case.model.inner.conditions[self._trees.test[parent]]
        axis = self._case.space.axes[condition.feature]
        cells = axis.cells(condition)
        cells = cells if child == self._trees.high[parent] else axis.everything & ~cells
        return {**box, condition.feature: box.get(condition.feature, cells) & cells}
