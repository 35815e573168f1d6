"""Absences of pairs of instances that differ only in some features, and proofs *tree by tree*.

Adding floats never reverses an order, so a score cannot move in a way that none of its trees does.
Such a proof needs no evidence, and covers a model with a monotone constraint.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from xailogic.certificates.core.bodies import Array, Sums, Tree
from xailogic.certificates.core.constraints import Constraint
from xailogic.certificates.core.features import Box, CellSet, Space
from xailogic.certificates.core.forest import LEAF, CellForest, Forest, over_cells
from xailogic.certificates.core.model import Model


@dataclass(frozen=True, eq=False)
class NoPair:
    """No two instances differ only in `features`, while the second's class is earlier.

    It must be more than `gap` places earlier. With a `direction` of 1 or -1 there is one feature,
    and it must be a greater number in the second instance, or a smaller one.
    """

    model: Model
    space: Space
    constraints: Sequence[Constraint]
    features: Sequence[int]
    direction: int
    gap: float = 0
    problem = None
    """Only a `NoFall` has a proof by splits, whose problem `gaps` builds."""

    @property
    def clashes(self) -> frozenset[tuple[int, int]]:
        """The classes of the first and second instance that the claim rules out."""
        classes = range(len(self.model.classes))
        return frozenset((a, b) for a, b in product(classes, classes) if a - b > self.gap)

    def levers(self) -> tuple[Forest, list[Array]] | None:
        """Return the trees, and several *levers*, each of which gives every leaf a height.

        A pair that the claim rules out has a tree whose first leaf is the higher by some lever.
        """
        body = self.model.body
        if body is None:
            return self.model.library.levers(self.clashes)
        if not isinstance(body, Sums):
            return body.forest, [body.labels if isinstance(body, Tree) else body.added]
        if body.cutoffs is not None:
            bands = product(enumerate(body.cutoffs.labels), repeat=2)
            signs = {1 if i > j else -1 for (i, a), (j, b) in bands if a - b > self.gap}
            pulls = {(body.cutoffs.output, sign) for sign in signs}
        elif body.link.function == "softmax":
            # Every score bears on how a near tie of two others rounds.
            pulls = set(product(range(len(body.base)), (1, -1)))
        else:
            pulls = {pull for a, b in self.clashes for pull in ((a, 1), (b, -1))}
        return body.forest, [sign * body.added(score) for score, sign in pulls]

    def holds_tree_by_tree(self) -> bool:
        """Return whether no tree puts the first instance higher than the second by any lever."""
        if (found := self.levers()) is None:
            return False
        forest, levers = found
        _, tested, *_ = trees = over_cells(forest, self.space)
        roots = forest.roots[np.unique(forest.tree[np.isin(tested, self.features)])].tolist()
        for heights in (lever.tolist() for lever in levers):
            highest, lowest = forest.upward(heights, max), forest.upward(heights, min)
            if any(self._falls(trees, root, highest, lowest) for root in roots):
                return False
        return True

    def _falls(self, trees: CellForest, root: int, highest: list[int], lowest: list[int]) -> bool:
        """Walk both instances down one tree, in search of leaves of which the first is higher."""
        _, tested, holds, low = trees
        # The cells are kept by feature and instance. A feature that the two share is the first's.
        waiting: list[tuple[int, int, dict[tuple[int, int], CellSet]]] = [(root, root, {})]
        while waiting:
            *nodes, cells = waiting.pop()
            if highest[nodes[0]] <= lowest[nodes[1]] or not self._can_be_ordered(cells):
                continue
            if not (inner := [which for which in (0, 1) if tested[nodes[which]] != LEAF]):
                return True
            which = min(inner, key=nodes.__getitem__)
            node, feature = nodes[which], tested[nodes[which]]
            key = feature, which if feature in self.features else 0
            own = cells.get(key, self.space.axes[feature].everything)
            for side, part in enumerate((own & ~holds[node], own & holds[node])):
                if part:
                    nodes[which] = low[node] + side
                    waiting.append((nodes[0], nodes[1], {**cells, key: part}))
        return False

    def _can_be_ordered(self, cells: dict[tuple[int, int], CellSet]) -> bool:
        """Return whether the feature can lie in a later cell where the direction says it must."""
        if not self.direction:
            return True
        (feature,) = self.features
        present = self.space.axes[feature].present
        first, second = (cells.get((feature, which), present) & present for which in (0, 1))
        lower, upper = (first, second) if self.direction > 0 else (second, first)
        return 0 < (lower & -lower).bit_length() < upper.bit_length()


@dataclass(frozen=True, eq=False)
class NoFall(NoPair):
    """As `NoPair`, but it is an `output` that falls by more than `gap`, and not the class.

    The first instance, followed by the second's `features`, lies in `box`.
    """

    output: int = 0
    box: Box = field(default_factory=dict)

    def levers(self) -> tuple[Forest, list[Array]] | None:
        """Return the output's own score as the one lever, if the output depends on it alone."""
        sums = self.model.sums
        if sums is None or sums.link.function == "softmax":
            return None
        return sums.forest, [sums.added(self.output)]
