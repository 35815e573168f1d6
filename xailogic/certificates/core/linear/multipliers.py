"""Proofs by multipliers, which show that no instance of a linear model meets a goal.

Such an instance would meet some linear inequalities, and so any sum of them with multipliers that
are not negative (Farkas's lemma). In that sum, each feature can take its best value alone. If the
sum is negative even then, there is no instance. A limit on the distance is one more inequality.

A proof has a list of steps for each way to the goal. They are the nodes of a tree in preorder:

- `{"feature": name, "cut": number}` splits the instances into those up to the cut, and the rest.
- `"excluded"` says that no instance here meets the constraints.
- A list has a multiplier for each inequality: the way's, the relations', and the distance's.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from xailogic.certificates.core.absences import NoInstance, narrowed
from xailogic.certificates.core.claims import Claim
from xailogic.certificates.core.constraints import Relation
from xailogic.certificates.core.distance import whole_numbers
from xailogic.certificates.core.linear.model import Lead, LinearModel
from xailogic.certificates.core.linear.pieces import Domain, Piece, halves, pieces_of, truths
from xailogic.certificates.core.parsing import fields, number, require, typed

_ZERO = Fraction(0)
_SPACING = Fraction(1, 2**52)
"""A relation reads a float as the decimal that it prints as, which is within this share of it."""


class Line(NamedTuple):
    """The function `level + slope * code`."""

    level: Fraction
    slope: Fraction = _ZERO


class Problem:
    """The instances of which an absence speaks, and the inequalities that they would meet."""

    def __init__(self, absence: NoInstance, claim: Claim) -> None:
        assert isinstance(absence.model, LinearModel)
        self.model, self.ball, self.space = absence.model, absence.ball, absence.space
        self.ways = self.model.ways(absence.goal)
        cells, self.constraints = narrowed(self.space, absence.constraints, absence.box)
        self.relations = [own for own in self.constraints if isinstance(own, Relation)]
        self.norm = self.ball.distance.norm if self.ball else None
        self.home = self.space.cells(claim.row)
        """The row's cells, which the limits on a change and on its distance leave alone."""
        self._lines: dict[tuple[Lead, int, Piece], Line] = {}
        self.domain: Domain = [
            pieces_of(self.model, feature, axis, cells[feature])
            for feature, axis in enumerate(self.space.axes)
        ]
        for feature, (low, high, places) in claim.scope.ranges.items():
            kept = [piece for piece in self.domain[feature] if piece.cell == self.home[feature]]
            moved = [piece for piece in self.domain[feature] if piece.cell != self.home[feature]]
            on_grid = (p._replace(places=places) if p.places is None else p for p in moved)
            self.domain[feature] = kept + [part for p in on_grid for part in p.within(low, high)]
        for feature, pieces in enumerate(self.domain) if self.ball else ():
            self.domain[feature] = [part for piece in pieces for part in self._near(feature, piece)]

    def price(self, feature: int, piece: Piece) -> tuple[Fraction, Fraction | None]:
        """Return a piece's weight in the distance, and the code from which its move is measured.

        Without such a code, the move is 1. The row's own cell weighs nothing.
        """
        if self.ball is None or piece.cell == self.home[feature]:
            return _ZERO, None
        code, weight = self.ball.distance.row.item(feature), self.ball.distance.weights[feature]
        is_number = self.model.features[feature].kind != "categorical" and math.isfinite(code)
        is_measured = is_number and self.norm != "l0" and not math.isnan(piece.low)
        return Fraction(weight), Fraction(code) if is_measured else None

    def _near(self, feature: int, piece: Piece) -> list[Piece]:
        """Return the part of a piece to which its feature alone can move within the radius."""
        assert self.ball is not None
        (weight, start), radius = self.price(feature, piece), Fraction(self.ball.radius)
        if start is None or not weight:
            return [piece] if weight <= radius else []
        return piece.within(start - radius / weight, start + radius / weight)

    @property
    def budget(self) -> Fraction:
        """The most that the features' costs add up to. Under L2, a cost is a squared move."""
        if self.ball is None or self.norm == "linf":
            return _ZERO
        radius = Fraction(self.ball.radius)
        if self.norm == "l0":
            unit = whole_numbers(self.ball.distance.weights)[1]
            return radius // unit * unit
        return radius**2 if self.norm == "l2" else radius

    def offsets(self, way: Sequence[Lead]) -> list[Fraction]:
        """Return the constant of each inequality, with the band in favour of the instance."""
        model = self.model
        leads = [lead.of(model.base) - lead.level + model.allowance(lead) for lead in way]
        return [*leads, *(relation.bound for relation in self.relations)]

    def lines(self, way: Sequence[Lead], feature: int, piece: Piece) -> list[Line]:
        """Bound from above what a piece adds to each inequality."""
        lines = []
        for lead in way:
            if (key := (lead, feature, piece)) not in self._lines:
                self._lines[key] = self._line(*key)
            lines.append(self._lines[key])
        for relation in self.relations:
            factor = dict(relation.terms).get(feature, _ZERO)
            size = 0.0 if math.isnan(piece.low) else max(-piece.low, piece.high)
            lines.append(Line(abs(factor) * Fraction(size) * _SPACING, -factor))
        return lines

    def _line(self, lead: Lead, feature: int, piece: Piece) -> Line:
        """Bound what a piece adds to one lead. A curve is replaced by its chord."""
        added, weights = self.model.line(feature, piece.low)
        if weights is None:
            return Line(lead.of(added))
        curve, weight = self.model.curves[feature], lead.of(weights)
        if not curve.steps:
            return Line(lead.of(added), weight)
        low, high = Fraction(piece.low), Fraction(piece.high)
        start, end = Fraction(curve(piece.low)), Fraction(curve(piece.high))
        chord = (end - start) / (high - low or 1)
        level = lead.of(added) + weight * (start - chord * low)
        if self.bends_matter(feature):
            level += abs(weight) * Fraction(curve.bulge(piece.low, piece.high))
        return Line(level, weight * chord)

    def bends_matter(self, feature: int) -> bool:
        """Return whether a number itself is in the sum, beside its curve.

        Otherwise the sum is monotone in the number, and so the ends of the chord bound it.
        """
        is_related = any(feature in dict(relation.terms) for relation in self.relations)
        return is_related or self.norm in ("l1", "l2")

    def best(
        self, way: Sequence[Lead], domain: Domain, multipliers: Sequence[Fraction]
    ) -> Fraction:
        """Return the greatest value that the sum of the inequalities has in a domain."""
        *factors, toll = multipliers
        total = toll * self.budget
        total += sum(a * b for a, b in zip(factors, self.offsets(way), strict=True))
        for feature, pieces in enumerate(domain):
            values = []
            for piece in pieces:
                pairs = list(zip(factors, self.lines(way, feature, piece), strict=True))
                level = sum((factor * line.level for factor, line in pairs), _ZERO)
                slope = sum((factor * line.slope for factor, line in pairs), _ZERO)
                values.append(level + self._best_move(feature, piece, slope, toll))
            total += max(values)
        return total

    def _best_move(self, feature: int, piece: Piece, slope: Fraction, toll: Fraction) -> Fraction:
        """Return the greatest `slope * code - toll * cost` in a piece."""
        weight, start = self.price(feature, piece) if self.norm != "linf" else (_ZERO, None)
        power = 2 if self.norm == "l2" else 1
        rate = toll * weight**power
        if start is None or not rate:
            end = piece.high if slope > 0 else piece.low
            return -rate if math.isnan(end) else slope * Fraction(end) - rate
        # The function is concave, so it is greatest at an end, or at a value beside its peak.
        peak = start + slope / (2 * rate) if power == 2 else start
        parts = piece.within(-math.inf, peak) + piece.within(peak, math.inf)
        codes = [Fraction(end) for part in parts for end in (part.low, part.high)]
        return max(slope * code - rate * abs(code - start) ** power for code in codes)

    def is_excluded(self, domain: Domain) -> bool:
        """Return whether a domain plainly has no instance that meets the constraints."""
        return not all(domain) or any(True not in truths(own, domain) for own in self.constraints)


def check(problem: Problem, given: Any) -> None:
    """Raise `Rejected` unless some steps show that no instance meets the goal in any way."""
    require(len(typed(given, list, "the ways")) == len(problem.ways), "it needs steps for each way")
    for way, steps in zip(problem.ways, given, strict=True):
        waiting = [problem.domain]
        for step in typed(steps, list, "the steps"):
            require(waiting, "it has too many steps")
            domain = waiting.pop()
            if type(step) is dict:
                name, cut = fields(step, "a split", "feature", "cut")
                waiting += halves(domain, problem.model.place(name), number(cut, "a cut"))[::-1]
            elif step == "excluded":
                require(problem.is_excluded(domain), "the constraints do not exclude a part")
            else:
                listed = typed(step, list, "a step")
                multipliers = [Fraction(number(own, "a multiplier", least=0)) for own in listed]
                require(problem.best(way, domain, multipliers) < 0, "some multipliers show nothing")
        require(not waiting, "its steps end too soon")
