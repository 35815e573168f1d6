"""The domain of a population: the values that a change may give, to look like real data."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np
from cachetools import LRUCache

from xailogic.arrays import Floats
from xailogic.features.conditions import Condition
from xailogic.features.space import Space
from xailogic.population.population import Population

_KEPT_SPACES = 16


@dataclass(frozen=True, eq=False)
class Domain:
    """Limits on the new values of some features. A feature that it does not name has none."""

    numbers: Mapping[int, tuple[float, float, int | None]]
    """For a numeric feature: its least and greatest value, and its decimal places if limited."""
    codes: Mapping[int, tuple[int, ...]]
    """For a Boolean or categorical feature: the codes that it may take."""
    special: Mapping[int, tuple[float, ...]] = field(default_factory=dict)
    """For each feature with special codes, such as 99 for "unknown": those codes, encoded."""
    holes: Mapping[int, tuple[tuple[float, float], ...]] = field(default_factory=dict)
    """For a numeric feature: open intervals inside its range that hold a special code."""

    @classmethod
    def of(cls, population: Population) -> Self:
        """Take each feature's range, precision and categories from a population.

        Its special codes are left out, and so is every number between a code and the nearest
        ordinary value. That shortens the range, or else makes a hole in it.
        """
        numbers, holes, special = {}, {}, population.special_codes
        for feature, ends in enumerate(population.ranges):
            if ends is None:
                continue
            (least, most), beside = ends, population.beside_codes.get(feature, ())
            for low, high in beside:
                if math.isinf(low) and math.isinf(high):
                    # The column holds nothing but codes, so the crossed ends allow no change.
                    least, most = 1.0, 0.0
                elif math.isinf(low):
                    least = high
                elif math.isinf(high):
                    most = low
            numbers[feature] = least, most, population.decimals[feature]
            if inner := tuple(hole for hole in beside if all(map(math.isfinite, hole))):
                holes[feature] = inner
        codes = {
            feature: tuple(code for code in seen if code not in special.get(feature, ()))
            for feature, seen in population.codes_seen.items()
        }
        return cls(numbers, codes, special, holes)

    def is_special(self, feature: int, code: float) -> bool:
        """Tell whether an encoded value is a special code, or lies beside or beyond one."""
        special = self.special.get(feature, ())
        if not special or feature not in self.numbers:
            return code in special
        least, most, _ = self.numbers[feature]
        is_outside = (code < least and min(special) < least) or (
            code > most and max(special) > most
        )
        return is_outside or any(low < code < high for low, high in self.holes.get(feature, ()))

    def hole_edges(self, features: Iterable[int]) -> list[Condition]:
        """Return conditions that make each hole of some features a cell of its own."""
        edges = ((f, edge) for f in features for hole in self.holes.get(f, ()) for edge in hole)
        return [Condition.exactly(feature, edge) for feature, edge in edges]

    def with_unseen(self, space: Space, features: Iterable[int]) -> Self:
        """Let some features take a category that the model does not list."""
        added = {
            feature: (*{*self.codes[feature], len(space.axes[feature].feature.categories)},)
            for feature in features
            if feature in self.codes
        }
        return replace(self, codes={**self.codes, **added}) if added else self

    @cached_property
    def steps(self) -> dict[int, Fraction]:
        """For each feature with limited decimal places, the step between neighbouring values."""
        return {
            feature: Fraction(1, 10**places)
            for feature, (_, _, places) in self.numbers.items()
            if places is not None
        }

    def ends(self, space: Space) -> Floats:
        """Return the least and the greatest allowed value of each cell. Rows share the array."""
        ends = self._ends_by_space.get(space)
        if ends is None:
            ends = self._ends_by_space[space] = self.narrowed(space, space.exact)
        return ends

    @cached_property
    def _ends_by_space(self) -> LRUCache[Space, Floats]:
        return LRUCache(_KEPT_SPACES)

    def narrowed(self, space: Space, ends: Floats) -> Floats:
        """Move the ends of each cell inwards to allowed values. They cross if the cell has none."""
        # For each feature: its least value, its greatest, and the number of steps in one unit.
        limits = np.full((3, len(space)), [[-math.inf], [math.inf], [math.nan]])
        for feature, (low, high, places) in self.numbers.items():
            scale = math.nan if places is None else 10**places
            limits[:, feature] = low, high, 1 if space.axes[feature].feature.integer else scale
        lows, highs, scales = limits.repeat(space.sizes, axis=1)
        ends = np.array([np.maximum(ends[0], lows), np.minimum(ends[1], highs)])
        for feature, holes in self.holes.items():
            start = space.offsets[feature]
            least, most = ends[:, start : start + len(space.axes[feature].cuts) + 1]
            for low, high in holes:
                least[(low < least) & (least < high)] = high
            for low, high in reversed(holes):
                most[(low < most) & (most < high)] = low
        for side, inwards in zip(ends, (1, -1), strict=True):
            with np.errstate(over="ignore", invalid="ignore"):
                steps = np.round(side * scales)
                is_outside = inwards * (steps / scales - side) < 0
            steps[is_outside] += inwards
            side[:] = np.where(np.isnan(scales), side, steps / scales)
        for feature, codes in self.codes.items():
            for cell in set(range(len(space.axes[feature].cuts) + 1)).difference(codes):
                ends[:, space.offsets[feature] + cell] = 1, 0
        return ends
