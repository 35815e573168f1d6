"""What a search is asked for: inequalities on sums over the features, and a cost to minimise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.linear.pieces import Pieces, are_equal
from xailogic.models.linear import Curve


class Lines(NamedTuple):
    """For each piece and inequality, a line `level + slope * code` that is above what it adds."""

    levels: Floats
    slopes: Floats
    bulges: Floats
    """How much of each level allows for a curve, which may rise above its chord."""


@dataclass(frozen=True, eq=False)
class Inequalities:
    """Sums that must not be negative. Each array has a column for each inequality.

    A piece in the cell `place` adds `points[place] + weights[place] * curve(code)`.
    """

    points: Floats
    weights: Floats
    offsets: Floats
    curves: Mapping[int, Curve] = field(default_factory=dict)
    shifts: Mapping[int, Floats] = field(default_factory=dict)
    """For a feature with a curve, what each inequality adds to the code before the curve."""

    def added(self, owner: Ints, place: Ints, codes: Floats) -> Floats:
        """Return what some codes, of these features and in these cells, add to each sum."""
        weights = self.weights[place]
        values = np.broadcast_to(codes[:, None], weights.shape)
        if self.curves:
            values = values.copy()
            for feature in self.curves.keys() & set(owner.tolist()):
                own = owner == feature
                values[own] = self.curves[feature](values[own] + self.shifts.get(feature, 0.0))
        return np.asarray(self.points[place] + weights * np.where(weights != 0, values, 0.0))

    def at_ends(self, pieces: Pieces) -> Floats:
        """Return what each piece adds at its low end and its high end, which are its extremes."""
        return np.array(
            [self.added(pieces.owner, pieces.place, end) for end in (pieces.low, pieces.high)]
        )

    def lines(self, pieces: Pieces) -> Lines:
        """Bound what each piece adds by a line, which is exact unless the feature has a curve."""
        levels, slopes = self.points[pieces.place], self.weights[pieces.place]
        bulges = np.zeros_like(levels)
        for feature, curve in self.curves.items():
            own = np.flatnonzero((pieces.owner == feature) & slopes.any(axis=1))
            shifts = self.shifts.get(feature, np.zeros(1))
            low, high = pieces.low[own, None], pieces.high[own, None]
            start, end = curve(low + shifts), curve(high + shifts)
            chords = (end - start) / np.where(high > low, high - low, 1.0)
            bulge = curve.bulge((low + shifts).ravel(), (high + shifts).ravel())
            bulges[own] = abs(slopes[own]) * bulge.reshape(start.shape)
            levels[own] += slopes[own] * (start - chords * low) + bulges[own]
            slopes[own] *= chords
        return Lines(levels, slopes, bulges)


@dataclass(frozen=True, eq=False)
class Cost:
    """A sum over the features. A change pays its `toll`, and a move `(rate * move) ** power`.

    A change that is not between two numbers counts as a move of one unit.
    """

    anchor: Floats
    is_number: Bools
    """Whether each feature moves along the number line from the anchor."""
    rates: Floats
    tolls: Floats
    power: int = 1

    def moves(self, point: Floats) -> Floats:
        """Return each feature's weighted move."""
        is_measured = self.is_number & ~np.isnan(point)
        units = np.where(is_measured, abs(point - self.anchor), ~are_equal(point, self.anchor))
        return np.asarray(units * self.rates)

    def paid(self, point: Floats) -> Floats:
        """Return the tolls that a point pays."""
        return np.asarray(self.tolls * ~are_equal(point, self.anchor))

    def of(self, point: Floats) -> float:
        """Return the cost of a point."""
        return float((self.moves(point) ** self.power).sum() + self.paid(point).sum())
