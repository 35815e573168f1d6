"""Sets of instances, in which each feature independently takes a value from one of its pieces."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xailogic.certificates.core.claims import rounded_upwards
from xailogic.certificates.core.constraints import Constraint, Joined, Relation
from xailogic.certificates.core.features import LARGEST, Axis, CellSet, members
from xailogic.certificates.core.linear.model import LinearModel


class Piece(NamedTuple):
    """A closed interval of codes within one cell. Both ends of a missing value are NaN."""

    cell: int
    low: float
    high: float
    places: int | None = None
    """The decimal places of its numbers, if they are limited."""

    def within(self, low: float | Fraction, high: float | Fraction) -> list["Piece"]:
        """Return the part between two exact ends, in a list that is empty if there is none."""
        if math.isnan(self.low):
            return [self]
        if low > self.high or high < self.low:
            return []
        least, most = float(max(low, self.low)), float(min(high, self.high))
        least = math.nextafter(least, math.inf) if least < low else least
        most = math.nextafter(most, -math.inf) if most > high else most
        if self.places is not None:
            least, negated = rounded_upwards(np.array([least, -most]), self.places).tolist()
            most = -negated
        return [self._replace(low=least, high=most)] if least <= most else []


Domain = list[list[Piece]]
"""The pieces of each feature."""


def pieces_of(model: LinearModel, feature: int, axis: Axis, cells: CellSet) -> list[Piece]:
    """Return the finite values of some cells that lie within a feature's range."""
    ends = model.ranges.get(feature, (-LARGEST, LARGEST))
    places = 0 if axis.feature.integer else None
    whole = (Piece(cell, axis.least[cell], axis.greatest[cell], places) for cell in members(cells))
    return [part for piece in whole for part in piece.within(*ends)]


def halves(domain: Domain, feature: int, cut: float) -> tuple[Domain, Domain]:
    """Split a domain into the codes up to a cut, and those above it or missing."""
    lower, upper, above = domain.copy(), domain.copy(), math.nextafter(cut, math.inf)
    present = [piece for piece in domain[feature] if not math.isnan(piece.low)]
    lower[feature] = [part for piece in present for part in piece.within(-math.inf, cut)]
    upper[feature] = [part for piece in domain[feature] for part in piece.within(above, math.inf)]
    return lower, upper


def truths(constraint: Constraint, domain: Domain) -> set[bool]:
    """Return the truth values that a constraint may have in a domain. It may list too many."""
    if isinstance(constraint, Relation):
        return _relation_truths(constraint, domain)
    if not isinstance(constraint, Joined):
        return {constraint.holds(piece.low) for piece in domain[constraint.feature]}
    parts = [truths(part, domain) for part in constraint.parts]
    # One false part decides "all", and one true part decides "any" and "none".
    deciding = constraint.word != "all"
    found = {deciding} if any(deciding in part for part in parts) else set()
    if all((not deciding) in part for part in parts):
        found.add(not deciding)
    return {not truth for truth in found} if constraint.word == "none" else found


def _relation_truths(relation: Relation, domain: Domain) -> set[bool]:
    """Try a relation at the two corners where its sum is least and greatest."""
    least, most, found = {}, {}, set()
    for feature, factor in relation.terms:
        ends = _ends(domain[feature])
        if len(ends) < 2 * len(domain[feature]):
            found.add(False)
        if not ends:
            return found
        least[feature], most[feature] = (min(ends), max(ends))[:: 1 if factor > 0 else -1]
    return found | {relation.holds(least), relation.holds(most)}


def _ends(pieces: Sequence[Piece]) -> list[float]:
    return [end for piece in pieces for end in (piece.low, piece.high) if not math.isnan(end)]
