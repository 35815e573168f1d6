"""The problem of a proof by splits that an output never falls by more than a gap.

An output passes the gap only if its score falls by some amount, which follows from the slope of the
link. The difference between two instances' scores is itself a sum of trees, over the first
instance's features and a copy of each feature in which the second may differ.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xailogic.certificates.core import needs
from xailogic.certificates.core.absences import NoFall, narrowed
from xailogic.certificates.core.bodies import Sums
from xailogic.certificates.core.constraints import Constraint, Joined, Relation
from xailogic.certificates.core.features import Condition, Space
from xailogic.certificates.core.forest import LEAF, Forest
from xailogic.certificates.core.splits import Problem


class _Walk(NamedTuple):
    """A node of a tree of differences, which follows one instance down one of the model's trees."""

    follows: int
    """0 for the first instance, and 1 for the second."""
    node: int
    went: int | None = None
    """The side that it has taken at this node, if the other instance is yet to be asked."""
    parted_at: int | None = None
    """The node at which the two instances went different ways, if they have."""


class Doubled:
    """The pairs that a `NoFall` rules out, each as one point of a `space` with `constraints`."""

    def __init__(self, fall: NoFall) -> None:
        self.fall, axes = fall, fall.space.axes
        self.copies = {feature: copy for copy, feature in enumerate(fall.features, len(axes))}
        self.space = Space((*axes, *(axes[feature] for feature in fall.features)))
        on_second = [_renumbered(own, self.copies) for own in fall.constraints]
        self.constraints = [*fall.constraints, *on_second]
        if sign := Fraction(fall.direction):
            terms = (fall.features[0], sign), (len(axes), -sign)
            self.constraints.append(Relation(terms, Fraction(0), strict=True))

    def is_wanted(self, cells: Sequence[int]) -> bool:
        """Return whether the output falls by more than the gap, for the pair in these cells."""
        model, point = self.fall.model, self.space.point(cells)
        features = range(len(model.features))
        first, second = point[features], point[[self.copies.get(f, f) for f in features]]
        place = list(model.output_names).index(self.fall.output)
        return model.outputs(first)[place] - model.outputs(second)[place] > self.fall.gap

    @cached_property
    def problem(self) -> Problem | None:
        """The problem for the difference of the two scores, if the link's slope is known."""
        sums = self.fall.model.sums
        if sums is None or not needs.is_tame(sums) or (least := self._least_fall(sums)) is None:
            return None
        score = needs.one_sum(sums, self.fall.output)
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
        cells, others = narrowed(self.space, self.constraints, self.fall.box)
        return Problem(forest, self.space, cells, [[need]], self.is_wanted, others)

    def _least_fall(self, sums: Sums) -> Fraction | None:
        """Bound from below how far the float score falls, when the output passes the gap."""
        if sums.link.function == "identity":
            fall = self.fall.gap
        elif sums.link.function in ("sigmoid", "samme"):
            # Over a width w, the logistic function rises by at most tanh(w / 4). SAMME's is twice
            # as steep. Computing either errs by a few epsilons.
            rise = min(self.fall.gap, 1.0) - 32 * float(needs.epsilon(sums))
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
        if not self.fall.direction or len(condition.cuts) != 1:
            return True
        is_smaller = (follows == 0) == (self.fall.direction > 0)
        return is_smaller == (bool(side) == condition.below)


def _renumbered(constraint: Constraint, numbers: Mapping[int, int]) -> Constraint:
    """Return the same constraint about other features, where `numbers` names any."""
    if isinstance(constraint, Condition):
        return constraint._replace(feature=numbers.get(constraint.feature, constraint.feature))
    if isinstance(constraint, Relation):
        terms = sorted((numbers.get(feature, feature), a) for feature, a in constraint.terms)
        return Relation(tuple(terms), constraint.bound, constraint.strict)
    return Joined(constraint.word, tuple(_renumbered(part, numbers) for part in constraint.parts))
