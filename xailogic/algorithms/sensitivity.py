"""Where it can matter to a row's class that one feature has left the row's value.

A point *needs* the change if it has another class, and the row's once the feature is put back. Only
the trees that test the feature can tell the two apart, and for most features those are few.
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

_MOVES = 20_000
"""How many pairs of leaves are looked at before the trees' joint effect is given up."""

_Move = tuple[int, int, Box]
"""A point's leaf, its leaf once the feature is put back, and the box in which that is so."""


class Sensitivity:
    """Of a model with trees, on one row, to one feature."""

    def __init__(self, case: Case, trees: Trees, feature: int) -> None:
        self._case, self._trees, self._feature = case, trees, feature
        table = case.model.table
        self._truth = table.on(case.row.point[None]).matrix()[0]
        self._forks = trees.inner[table.feature[trees.test[trees.inner]] == feature]
        self._above_fork = np.zeros(len(trees.test), dtype=bool)
        self._above_fork[self._forks] = True
        for nodes in reversed(trees.levels):
            below = self._above_fork[trees.low[nodes]] | self._above_fork[trees.high[nodes]]
            self._above_fork[nodes] |= below
        self._left = _MOVES

    def boxes(self, deadline: Deadline) -> Iterator[Box]:
        """Boxes that together hold every point that needs the change."""
        body = self._case.model.body
        if isinstance(body, TreeSum):
            exact = list(self._harmful(body, deadline))
            if self._left:
                return iter(exact)
        return self._diverted(deadline)

    def _diverted(self, deadline: Deadline) -> Iterator[Box]:
        """The paths to the branches that the row's value of the feature does not take."""
        trees = self._trees
        for node in (trees.low[self._forks] + ~self._truth[trees.test[self._forks]]).tolist():
            deadline.check()
            box: Box = {}
            for parent, child in trees.path(node):
                box = self._entered(box, parent, child)
            if all(box.values()):
                yield box

    def _harmful(self, body: TreeSum, deadline: Deadline) -> Iterator[Box]:
        """Where the change can take one of the sums that the row's class needs below its bound."""
        needs = list(body.comparisons(body.ways({self._case.label}), TERM_BITS).values())
        weights = np.array([need.weights for need in needs]).reshape(-1, len(body.values)).T
        roots = [root for root in self._trees.roots.tolist() if self._above_fork[root]]
        worst = [
            np.min([weights[a] - weights[b] for a, b, _ in moves], axis=0)
            for root in roots
            if (moves := self._moves(root, {}))
        ]
        # A sum that passed and then fails has risen by less than the width of its rounding band.
        most: list[Array] = [np.array([need.sure - need.bound for need in needs])]
        for rise in reversed(worst):
            most.append(most[-1] - rise)
        waiting: list[tuple[int, Array, bool, Box]] = [(0, 0 * most[0], False, {})]
        while waiting and self._left:
            deadline.check()
            done, rise, differs, box = waiting.pop()
            if not (rise < most[len(roots) - done]).any():
                continue
            if done < len(roots):
                for a, b, part in self._moves(roots[done], box):
                    same = not differs and np.array_equal(body.values[a], body.values[b])
                    waiting.append((done + 1, rise + weights[a] - weights[b], not same, part))
            elif differs:
                yield box

    def _moves(self, root: int, box: Box) -> list[_Move]:
        moves = list(islice(self._walk(root, box), self._left))
        self._left -= len(moves)
        return moves

    def _walk(self, root: int, box: Box) -> Iterator[_Move]:
        """Both points go down together, and stop where no test is left that could part them."""
        trees, waiting = self._trees, [(root, root, box)]
        while waiting:
            changed, back, box = waiting.pop()
            while trees.test[back] != LEAF and self._tested(back) == self._feature:
                back = trees.low.item(back) + self._truth.item(trees.test[back])
            node = back if trees.test[changed] == LEAF else changed
            if trees.test[node] == LEAF or (changed == back and not self._above_fork[node]):
                yield changed, back, box
                continue
            for child in (trees.low.item(node), trees.high.item(node)):
                if all((part := self._entered(box, node, child)).values()):
                    waiting.append(
                        (
                            child if changed == node else changed,
                            child if back == node else back,
                            part,
                        )
                    )

    def _tested(self, node: int) -> int:
        return self._case.model.conditions[self._trees.test.item(node)].feature

    def _entered(self, box: Box, parent: int, child: int) -> Box:
        condition = self._case.model.conditions[self._trees.test[parent]]
        axis = self._case.space.axes[condition.feature]
        cells = axis.cells(condition)
        cells = cells if child == self._trees.high[parent] else axis.everything & ~cells
        return {**box, condition.feature: box.get(condition.feature, cells) & cells}
