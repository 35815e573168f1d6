"""Sets of instances, in which each feature independently takes a value from one of its pieces.

A *piece* is a closed interval of codes that lies in one cell of the model. A category is a piece
with equal ends, and a missing value is one whose ends are NaN. A piece may be limited to a *grid*,
such as the whole numbers or the numbers with two decimal places.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.encode.distances import FAR
from xailogic.encode.domain import Domain
from xailogic.features.conditions import Condition
from xailogic.features.space import Space
from xailogic.models.linear import LinearForm


def onto_grid(values: Floats, scales: Floats, direction: Floats | int) -> Floats:
    """Round values up or down to their grids. A scale is the steps in a unit, or 0 for no grid."""
    safe = np.where(scales > 0, scales, 1.0)
    steps = np.round(values * safe)
    steps = steps + direction * (direction * (steps / safe - values) < 0)
    return np.where(scales > 0, steps / safe, values)


def nearest_on_grid(values: Floats, scales: Floats) -> Floats:
    """Round values to the nearest step of their grids."""
    return np.divide(np.round(values * scales), scales, out=values.copy(), where=scales > 0)


def are_equal(first: Floats, second: Floats) -> Bools:
    """Compare codes, of which two missing ones are equal."""
    return np.asarray((first == second) | ((first != first) & (second != second)))


@dataclass(frozen=True, eq=False)
class Pieces:
    """The pieces of `width` features. Each array has an entry for each piece, sorted by feature."""

    width: int
    owner: Ints
    """The feature of each piece."""
    low: Floats
    high: Floats
    scale: Floats
    """The steps of its grid in one unit, or 0 if it has every number."""
    place: Ints
    """The position of its cell in the arrays of the model's `LinearForm`."""

    @classmethod
    def of(cls, form: LinearForm, space: Space) -> Self:
        """Make a piece of each cell of a space that is at least as fine as the model's."""
        owner = np.arange(len(space)).repeat(space.sizes)
        low, high = space.exact.clip(-FAR, FAR)
        place = form.space.offsets[owner]
        for feature, axis in enumerate(space.axes):
            own, start = form.space.axes[feature], space.offsets.item(feature)
            if axis.feature.categories:
                codes = slice(start, start + len(axis.cuts) + 1)
                low[codes] = high[codes] = range(len(axis.cuts) + 1)
            if own.size > 1:
                place[start : start + axis.size] += own.cells_of(low[start : start + axis.size])
        is_whole = np.array([axis.feature.discrete for axis in space.axes], dtype=float)
        return cls(len(space), owner, low, high, is_whole[owner], place)

    @cached_property
    def starts(self) -> Ints:
        """Where the pieces of each feature start."""
        return self.owner.searchsorted(np.arange(self.width))

    @cached_property
    def has_grid(self) -> bool:
        """Whether some piece is limited to a grid."""
        return bool(self.scale.any())

    @cached_property
    def is_empty(self) -> bool:
        """Whether some feature has no piece, so that there is no instance."""
        return not np.bincount(self.owner, minlength=self.width).all()

    @property
    def _arrays(self) -> tuple[Array, ...]:
        return self.owner, self.low, self.high, self.scale, self.place

    def taken(self, chosen: Array) -> Self:
        """Return some of the pieces, by a mask or by their positions."""
        return type(self)(self.width, *(part[chosen] for part in self._arrays))

    def joined(self, *others: "Pieces") -> Self:
        """Return these pieces together with others, which follow them in each feature."""
        every = [self._arrays, *(own._arrays for own in others)]
        width = max([self.width, *(own.width for own in others)])
        whole = type(self)(width, *map(np.concatenate, zip(*every, strict=True)))
        return whole.taken(whole.owner.argsort(kind="stable"))

    def between(self, low: Floats, high: Floats, scale: Floats | None = None) -> Self:
        """Clip each piece to its own entry of `low` and `high`, and drop those that become empty.

        NaN is no limit. With `scale`, a piece that has no grid yet gets that one.
        """
        scale = self.scale if scale is None else np.where(self.scale > 0, self.scale, scale)
        low, high = (
            np.where(low > self.low, low, self.low),
            np.where(high < self.high, high, self.high),
        )
        if scale.any():
            low, high = onto_grid(low, scale, 1), onto_grid(high, scale, -1)
        return type(self)(self.width, self.owner, low, high, scale, self.place).taken(~(low > high))

    def within(self, ranges: Floats) -> Self:
        """Keep each feature within a range. `ranges` has two rows, with NaN for no limit."""
        return self.between(ranges[0, self.owner], ranges[1, self.owner])

    def limited(self, feature: int, low: float = -math.inf, high: float = math.inf) -> Self:
        """Keep one feature within a range, which leaves out its missing value."""
        own = self.owner == feature
        cut = self.between(np.where(own, low, math.nan), np.where(own, high, math.nan))
        return cut.present([feature])

    def present(self, features: Sequence[int]) -> Self:
        """Leave out the missing values of some features."""
        is_missing = np.isnan(self.low)
        return (
            self.taken(~(is_missing & np.isin(self.owner, features))) if is_missing.any() else self
        )

    def inside(self, domain: Domain) -> Self:
        """Keep the values that a population allows: its ranges, precision and categories."""
        limits = np.full((3, self.width), [[math.nan], [math.nan], [0.0]])
        for feature, (low, high, places) in domain.numbers.items():
            limits[:, feature] = low, high, 0 if places is None else 10**places
        pieces = self.between(*limits[:, self.owner])
        for feature, holes in domain.holes.items():
            for low, high in holes:
                own = pieces.taken(pieces.owner == feature)
                rest = pieces.taken((pieces.owner != feature) | np.isnan(pieces.low))
                pieces = rest.joined(own.limited(feature, high=low), own.limited(feature, low=high))
        kept = np.ones(len(pieces.owner), dtype=bool)
        for feature, codes in domain.codes.items():
            own = pieces.owner == feature
            kept[own] = np.isin(pieces.low[own], codes) | np.isnan(pieces.low[own])
        return pieces.taken(kept)

    def halves(self, feature: int) -> list[Self]:
        """Split a feature's pieces in two, or its only piece at the middle."""
        own = np.flatnonzero(self.owner == feature)
        if len(own) > 1:
            parts = own[: len(own) // 2], own[len(own) // 2 :]
            return [self.taken(np.delete(np.arange(len(self.owner)), part)) for part in parts]
        middle = (self.low.item(own[0]) + self.high.item(own[0])) / 2
        above = math.nextafter(middle, math.inf)
        return [self.limited(feature, high=middle), self.limited(feature, low=above)]

    def meeting(self, condition: Condition) -> Self:
        """Keep the pieces on which a condition holds. It must not cut through any."""
        own = np.flatnonzero(self.owner == condition.feature)
        kept = np.ones(len(self.owner), dtype=bool)
        kept[own] = list(map(condition.holds, self.low[own].tolist()))
        return self.taken(kept)

    def holding(self, point: Floats) -> Bools:
        """Mark the pieces that hold a point's codes."""
        codes = point[self.owner]
        is_inside = (self.low <= codes) & (codes <= self.high)
        is_on_grid = onto_grid(codes, self.scale, 1) == codes
        return np.asarray(is_inside & is_on_grid | np.isnan(self.low) & np.isnan(codes))

    def holding_only(self, point: Floats) -> Bools:
        """Mark the pieces that hold a point's code and nothing else."""
        return are_equal(self.low, point[self.owner]) & ~(self.low < self.high)

    def features_of(self, marked: Bools) -> Bools:
        """Mark the features that have a marked piece."""
        return np.bincount(self.owner, marked, self.width) > 0

    def minima(self, values: Floats) -> Floats:
        """Return for each feature the least of its pieces' values. Each must have a piece."""
        return np.minimum.reduceat(values, self.starts)

    def maxima(self, values: Floats) -> Floats:
        """Return for each feature the greatest of its pieces' values. Each must have a piece."""
        return np.maximum.reduceat(values, self.starts)

    def least(self, values: Array) -> Ints:
        """Return for each feature the position of the first of its pieces with the least value."""
        count = len(values)
        if count == self.width:
            return self.starts
        is_least = values == self.minima(values)[self.owner]
        return np.minimum.reduceat(np.where(is_least, np.arange(count), count), self.starts)


def single(form: LinearForm, point: Floats) -> Pieces:
    """Make the set whose only instance is one point."""
    width = len(point)
    return Pieces(width, np.arange(width), point, point, np.zeros(width), form.places(point))
