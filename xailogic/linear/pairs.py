"""Pairs of instances of a linear model that differ only in some features.

A pair is one point with more features: those of the first instance, and then a copy of each in
which the second may differ. So the usual search finds it, with inequalities for both instances.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from xailogic.arrays import Floats
from xailogic.backends.pairs.variation import Variation
from xailogic.encode.distances import FAR
from xailogic.encode.knowledge import features_in, related_in
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint, Not, Relation
from xailogic.features.space import members
from xailogic.linear.box import CERTAIN, Box, settled, with_short_numbers
from xailogic.linear.problem import Inequalities
from xailogic.linear.search import Node, Search, free_cost
from xailogic.models.linear import Way
from xailogic.solvers.deadline import Deadline


class Pairs:
    """The pairs in a box. For monotonicity, the second instance has the greater value."""

    def __init__(self, box: Box, variation: Variation) -> None:
        self._box, self._variation = box, variation
        self._varied = list(members(variation.features))
        self._width, self._cells = box.cells.width, len(box.form.points)
        self._copy = {feature: self._width + n for n, feature in enumerate(self._varied)}
        self._pieces = box.node.pieces
        if variation.ordered is not None:
            self._pieces = self._pieces.present([variation.ordered])

    def _ends(self, factors: Floats) -> Floats:
        """Return what each piece adds to a weighted sum of the scores, at its two ends."""
        sums = self._box.weighted_scores(factors[:, None])
        return sums.at_ends(self._pieces)[:, :, 0].T

    def score_range(self) -> tuple[float, float]:
        """Bound the one score of every instance."""
        ends, base = self._ends(np.ones(1)), self._box.form.body.base.item()
        least, most = self._pieces.minima(ends.min(axis=1)), self._pieces.maxima(ends.max(axis=1))
        return float(least.sum()) + base, float(most.sum()) + base

    def most_change(self, factors: Floats) -> float:
        """Bound how far a weighted sum of the scores can rise from the first to the second."""
        if self._pieces.is_empty:
            return 0.0
        ends, total = self._ends(factors), 0.0
        for feature in self._varied:
            added = ends[self._pieces.owner == feature].ravel()
            is_ordered = feature == self._variation.ordered and not self._variation.switches_dummy
            # An ordered feature only goes up, and so from an earlier end to a later one.
            total += (added - np.minimum.accumulate(added)).max() if is_ordered else np.ptp(added)
        return total

    def can_lead(self, first: Way, second: Way) -> bool:
        """Tell whether the scores can move by more than the band, from one way towards another."""
        count = len(self._box.band)
        if count > 1:
            towards = np.eye(count)[second.label] - np.eye(count)[first.label]
        else:
            ways = self._box.form.ways_to_each()
            towards = np.sign([float(ways.index(second) - ways.index(first))])
        return bool(self.most_change(towards) > self._box.band @ abs(towards))

    def _root(self) -> Node:
        """Return the joint instances, of which each half meets the box's constraints."""
        box, variation, pieces = self._box, self._variation, self._pieces
        # An unbounded cell of a number that is only binned shrinks to one ordinary value.
        related = related_in([*box.node.relations, *box.node.choices])
        is_open = (np.maximum(-pieces.low, pieces.high) >= FAR) & ~np.isin(pieces.owner, related)
        typical = np.where(is_open, np.clip(0.0, pieces.low + 1, pieces.high - 1).round(), np.nan)
        pieces = pieces.between(typical, typical)
        is_varied = np.isin(pieces.owner, self._varied)
        first = replace(pieces, place=pieces.place + self._cells * is_varied)
        varied = pieces.taken(is_varied)
        owner = self._width + np.searchsorted(self._varied, varied.owner)
        width = self._width + len(self._varied)
        second = replace(varied, width=width, owner=owner, place=varied.place + 2 * self._cells)
        across: list[Constraint] = [*box.node.relations, *box.node.choices]
        across += [
            _renamed(part, self._copy)
            for part in across
            if features_in([part]) & variation.features
        ]
        if (ordered := variation.ordered) is not None and variation.switches_dummy:
            across += [Condition.exactly(ordered, 0), Condition.exactly(self._copy[ordered], 1)]
        elif ordered is not None:
            terms = (ordered, Fraction(1)), (self._copy[ordered], Fraction(-1))
            across.append(Relation(terms, Fraction(0), strict=False))
        return Node(first.joined(second)).under(across)

    def _goal(self, first: Way, second: Way, band: Floats) -> Inequalities:
        """Join the inequalities of the first instance and of the second.

        The model's cells are laid out three times: for a feature that both instances share, for
        the first instance's value of a varied feature, and for the second's.
        """
        one, two = (self._box.goal(way, CERTAIN, band) for way in (first, second))

        def joined(a: Floats, b: Floats) -> Floats:
            return np.block([[a, b], [a, 0 * b], [0 * a, b]])

        curves = dict(one.curves) | {
            self._copy[f]: one.curves[f] for f in self._varied if f in one.curves
        }
        offsets = np.append(one.offsets, two.offsets)
        return Inequalities(
            joined(one.points, two.points), joined(one.weights, two.weights), offsets, curves
        )

    def find(
        self, first: Way, second: Way, refutes: Callable[[Floats], bool], deadline: Deadline
    ) -> Floats | None:
        """Find a pair whose instances certainly meet two ways, and make it simple to read.

        If it can, the pair holds in float32, differs in few features and has short numbers. None of
        that may turn a pair that `refutes` accepts into one that it does not.
        """
        box, root = self._box, self._root()
        cost = free_cost(np.append(box.centre, box.centre[self._varied]))
        search = Search(root, self._goal(first, second, box.band), cost)
        point = settled(search.any(deadline), deadline)
        if point is None:
            return None
        safe = replace(search, goal=self._goal(first, second, 2 * box.float32_band))
        safer = point if safe.accepts(point) else safe.any(deadline.share(1 / 4)).point
        if safer is not None and (refutes(self._split(safer)) or not refutes(self._split(point))):
            search, point = safe, safer

        def is_witness(joint: Floats) -> bool:
            return search.accepts(joint) and refutes(self._split(joint))

        for feature, copy in self._copy.items():
            closer = point.copy()
            closer[copy] = point[feature]
            point = closer if is_witness(closer) else point
        return self._split(with_short_numbers(point, root.pieces, is_witness))

    def _split(self, joint: Floats) -> Floats:
        """Return the two instances of a joint point."""
        pair = np.array([joint[: self._width]] * 2)
        pair[1, self._varied] = joint[self._width :]
        return pair


def _renamed(constraint: Constraint, names: Mapping[int, int]) -> Constraint:
    """Return a constraint about other features."""
    if isinstance(constraint, Condition):
        return constraint._replace(feature=names.get(constraint.feature, constraint.feature))
    if isinstance(constraint, Relation):
        return replace(constraint, terms=tuple((names.get(f, f), a) for f, a in constraint.terms))
    if isinstance(constraint, Not):
        return Not(_renamed(constraint.part, names))
    return type(constraint)(tuple(_renamed(part, names) for part in constraint.parts))
