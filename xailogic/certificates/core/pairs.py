"""Absences of pairs of instances, which differ only in some features, and two ways to prove them.

*Tree by tree*: adding floats never reverses an order, so a score cannot move in a way that none of
its trees does. This needs no evidence, and covers a model with a monotone constraint.

*By splits*: an output moves by more than a gap only if its score moves by some amount, and the
difference between the two instances' scores is itself a sum of trees.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from xailogic.certificates.core import needs
from xailogic.certificates.core.absences import narrowed
from xailogic.certificates.core.bodies import Array, Sums, Tree
from xailogic.certificates.core.constraints import Constraint, Relation, renumbered
from xailogic.certificates.core.features import Box, CellSet, Condition, Space
from xailogic.certificates.core.forest import LEAF, CellForest, Forest, over_cells
from xailogic.certificates.core.model import Model
from xailogic.certificates.core.splits import Problem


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

    @property
    def problem(self) -> Problem | None:
        """It has no proof by splits."""
        return None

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
        trees = over_cells(forest, self.space)
        roots = forest.roots[np.unique(forest.tree[np.isin(trees.feature, self.features)])].tolist()
        for heights in (lever.tolist() for lever in levers):
            highest, lowest = forest.upward(heights, max), forest.upward(heights, min)
            if any(self._falls(trees, root, highest, lowest) for root in roots):
                return False
        return True

    def _falls(self, trees: CellForest, root: int, highest: list[int], lowest: list[int]) -> bool:
        """Walk both instances down one tree, in search of leaves of which the first is higher."""
        # The cells are kept by feature and instance. A feature that the two share is the first's.
        waiting: list[tuple[int, int, dict[tuple[int, int], CellSet]]] = [(root, root, {})]
        while waiting:
            *nodes, cells = waiting.pop()
            if highest[nodes[0]] <= lowest[nodes[1]] or not self._can_be_ordered(cells):
                continue
            if not (inner := [which for which in (0, 1) if trees.feature[nodes[which]] != LEAF]):
                return True
            which = min(inner, key=nodes.__getitem__)
            node, feature = nodes[which], trees.feature[nodes[which]]
            key = feature, which if feature in self.features else 0
            own = cells.get(key, self.space.axes[feature].everything)
            for side, part in enumerate((own & ~trees.holds[node], own & trees.holds[node])):
                if part:
                    nodes[which] = trees.low[node] + side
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


class _Walk(NamedTuple):
    """A node of a tree of differences, which follows one instance down one of the model's trees."""

    follows: int
    """0 for the first instance, and 1 for the second."""
    node: int
    went: int | None = None
    """The side that it has taken at this node, if the other instance is yet to be asked."""
    parted_at: int | None = None
    """The node at which the two instances went different ways, if they have."""


@dataclass(frozen=True, eq=False)
class NoFall(NoPair):
    """As `NoPair`, but it is an `output` that falls by more than `gap`, and not the class.

    The pair is one point of `doubled`, which lies in `box`.
    """

    output: int = 0
    box: Box = field(default_factory=dict)

    @cached_property
    def copies(self) -> dict[int, int]:
        """For each feature that may differ, the index of the second instance's copy of it."""
        return {feature: copy for copy, feature in enumerate(self.features, len(self.space.axes))}

    @cached_property
    def doubled(self) -> Space:
        """The first instance's cells, and then those of the copies."""
        return Space((*self.space.axes, *(self.space.axes[feature] for feature in self.features)))

    @property
    def pair_constraints(self) -> list[Constraint]:
        """The constraints on both instances, and the direction, in terms of `doubled`."""
        both = [*self.constraints, *(renumbered(own, self.copies) for own in self.constraints)]
        if not self.direction:
            return both
        sign = Fraction(self.direction)
        terms = (self.features[0], sign), (len(self.space.axes), -sign)
        return [*both, Relation(terms, Fraction(0), strict=True)]

    def is_wanted(self, cells: Sequence[int]) -> bool:
        """Return whether the output falls by more than the gap, for the pair in these cells."""
        point, width = self.doubled.point(cells), len(self.space.axes)
        second = point[[self.copies.get(feature, feature) for feature in range(width)]]
        place = list(self.model.output_names).index(self.output)
        before, after = (self.model.outputs(own)[place] for own in (point[:width], second))
        return before - after > self.gap

    def levers(self) -> tuple[Forest, list[Array]] | None:
        """Return the output's own score as the one lever, if the output depends on it alone."""
        sums = self.model.sums
        if sums is None or sums.link.function == "softmax":
            return None
        return sums.forest, [sums.added(self.output)]

    @cached_property
    def problem(self) -> Problem | None:
        """The problem for the difference of the two scores, if the link's slope is known."""
        sums = self.model.sums
        if sums is None or not needs.is_tame(sums) or (least := self._least_fall(sums)) is None:
            return None
        score = needs.one_sum(sums, self.output)
        scale = 2.0 ** min(900, needs.BITS - math.frexp(4 * score.size)[1])
        # The first instance's leaves round up and the second's round down.
        up, down = (side(score.values * scale).astype(int).tolist() for side in (np.ceil, np.floor))
        # Measuring both from the mean where they part keeps the total, and bounds tighter.
        mean = sums.forest.upward(up, lambda low, high: (low + high) // 2)
        forest, walks = self._differences(sums.forest, score.trees)
        weights = np.zeros(len(walks), np.int64)
        for index, (follows, node, _, fork) in enumerate(walks):
            if fork is not None:
                weights[index] = mean[fork] - down[node] if follows else up[node] - mean[fork]
        bound = math.floor((least - 2 * score.error) * Fraction(scale))
        need = needs.Need(list(range(len(forest.roots))), weights, bound, lambda leaves: False)
        cells, others = narrowed(self.doubled, self.pair_constraints, self.box)
        return Problem(forest, self.doubled, cells, [[need]], self.is_wanted, others)

    def _least_fall(self, sums: Sums) -> Fraction | None:
        """Bound from below how far the float score falls, when the output passes the gap."""
        if sums.link.function == "identity":
            fall = self.gap
        elif sums.link.function in ("sigmoid", "samme"):
            # Over a width w, the logistic function rises by at most tanh(w / 4). SAMME's is twice
            # as steep. Computing either errs by a few epsilons.
            rise = min(self.gap, 1.0) - 32 * float(needs.epsilon(sums))
            if rise <= 0:
                return None
            fall = math.atanh(rise) * (4 if sums.link.function == "sigmoid" else 2) * (1 - 1e-9)
        else:
            return None
        return Fraction(fall) * needs.unit(sums) - needs.link_blur(sums, flattens=False)

    def _differences(self, source: Forest, trees: list[int]) -> tuple[Forest, list[_Walk]]:
        """Build two trees for each of the source's, whose leaves say where each instance ends.

        At a *fork*, which is a node that tests a feature that may differ, the other instance is
        asked too. A walk ends early where the two are together and no fork lies below.
        """
        copied = [
            own._replace(feature=self.copies.get(own.feature, own.feature))
            for own in source.conditions
        ]
        conditions = [*source.conditions, *copied]
        test, low, count = source.test.tolist(), source.low.tolist(), len(copied)
        forks = [own != LEAF and source.conditions[own].feature in self.copies for own in test]
        has_fork = forks.copy()
        for node in np.flatnonzero(source.test != LEAF)[::-1].tolist():
            has_fork[node] |= has_fork[low[node]] or has_fork[low[node] + 1]

        def split(walk: _Walk) -> tuple[int, _Walk, _Walk] | None:
            follows, node, went, parted_at = walk
            if test[node] == LEAF or (parted_at is None and not has_fork[node]):
                return None
            if went is not None:
                together = _Walk(follows, low[node] + went)
                apart = together._replace(parted_at=node)
                sides = (apart, together) if went else (together, apart)
                return test[node] + count * (1 - follows), *sides
            asks = parted_at is None and forks[node]
            false, true = (
                _Walk(follows, node, side)
                if asks and self._can_part(source.conditions[test[node]], follows, side)
                else _Walk(follows, low[node] + side, None, parted_at)
                for side in (0, 1)
            )
            return test[node] + count * follows, false, true

        roots = source.roots[trees].tolist() or [int(np.argmax(source.test == LEAF))]
        return Forest.unfold(conditions, [_Walk(k, root) for root in roots for k in (0, 1)], split)

    def _can_part(self, condition: Condition, follows: int, side: int) -> bool:
        """Return whether an instance can be alone on a side. The smaller cannot be, above a cut."""
        if not self.direction or len(condition.cuts) != 1:
            return True
        is_smaller = (follows == 0) == (self.direction > 0)
        return is_smaller == (bool(side) == condition.below)
