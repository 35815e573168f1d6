"""What a search is asked for: inequalities on sums over the features, and a cost to minimise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.linear.pieces import Pieces, are_equal
from xailogic.models.linear import Curve


class Lines(NamedTuple):
    """For each piece and inequality, a line `level + slope * code` that bounds what it adds."""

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
        values = codes[:, None]
        if self.curves:
            values = values.repeat(weights.shape[1], axis=1)
            for feature in self.curves.keys() & set(owner.tolist()):
                own = owner == feature
                values[own] = self.curves[feature](values[own] + self.shifts.get(feature, 0.0))
        return np.asarray(self.points[place] + weights * np.where(weights != 0, values, 0.0))

    def at_ends(self, pieces: Pieces) -> Floats:
        """Return what each piece adds at its low end and its high end, which are its extremes."""
        return np.array(
            [self.added(pieces.owner, pieces.place, end) for end in (pieces.low, pieces.high)]
        )

    def best_values(self, pieces: Pieces, preferred: Floats) -> tuple[Floats, Floats]:
        """Return the code at which each feature adds most to each inequality, and what it adds.

        Within a piece that adds the same everywhere, the code is the nearest to `preferred`.
        """
        at_low, at_high = self.at_ends(pieces)
        low, high = pieces.low[:, None], pieces.high[:, None]
        near = np.where(np.isfinite(preferred), preferred, 0.0)[pieces.owner, None].clip(low, high)
        codes = np.where(at_high > at_low, high, np.where(at_low > at_high, low, near))
        most = np.maximum(at_low, at_high)
        best = np.column_stack([pieces.least(-column) for column in most.T])
        inequalities = np.arange(most.shape[1])
        return codes[best, inequalities], most[best, inequalities]

    def lines(self, pieces: Pieces) -> Lines:
        """Bound what each piece adds from above by a line. It is exact unless there is a curve."""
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
    """The cost of a point, which is a sum over the features in which it differs from `anchor`.

    Each such feature pays its fixed cost, and `(rate * move) ** power`. A change that is not
    between two numbers counts as a move of one unit.
    """

    anchor: Floats
    is_number: Bools
    """Whether each feature moves along the number line from the anchor."""
    rates: Floats
    fixed_costs: Floats
    power: int = 1

    def moves(self, point: Floats) -> Floats:
        """Return each feature's move, times its rate."""
        is_measured = self.is_number & ~np.isnan(point)
        units = np.where(is_measured, abs(point - self.anchor), ~are_equal(point, self.anchor))
        return np.asarray(units * self.rates)

    def by_feature(self, point: Floats) -> Floats:
        """Return what each feature of a point costs."""
        is_changed = ~are_equal(point, self.anchor)
        return np.asarray(self.moves(point) ** self.power + self.fixed_costs * is_changed)

    def of(self, point: Floats) -> float:
        """Return the cost of a point."""
        return float(self.by_feature(point).sum())

    def taken(self, features: Array) -> "Cost":
        """Return the cost over some of the features, given by a mask or by their positions."""
        rates, fixed_costs = self.rates[features], self.fixed_costs[features]
        return Cost(self.anchor[features], self.is_number[features], rates, fixed_costs, self.power)


def cost_of_changes(anchor: Floats, fixed_costs: Floats) -> Cost:
    """Return the weighted L0 distance, in which a feature costs the same however far it moves."""
    return Cost(anchor, np.zeros(len(anchor), dtype=bool), np.zeros(len(anchor)), fixed_costs)


class Budget(NamedTuple):
    """A limit on the weighted number of changes, beside the cost that a search minimises."""

    weights: Floats
    """What it costs to change each feature."""
    most: float
