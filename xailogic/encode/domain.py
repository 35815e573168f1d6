"""The values that a change may give each feature, if it is to look like real data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from xailogic.arrays import Floats
from xailogic.features.space import Space
from xailogic.population.population import Population


@dataclass(frozen=True, eq=False)
class Domain:
    """A feature that it does not name may take any value."""

    numbers: Mapping[int, tuple[float, float, int | None]]
    """The least and the greatest value, and the decimal places if they are limited."""
    codes: Mapping[int, tuple[int, ...]]
    """For a Boolean or categorical feature."""

    @classmethod
    def of(cls, population: Population) -> Self:
        limits = enumerate(zip(population.ranges, population.decimals, strict=True))
        seen = {
            feature: tuple(int(code) for code in np.unique(column[~np.isnan(column)]))
            for feature, column in enumerate(population.points.T)
            if population.features[feature].kind != "numeric"
        }
        return cls({f: (*ends, places) for f, (ends, places) in limits if ends}, seen)

    def written(self, names: Sequence[str]) -> dict[str, dict[str, list[Any]]]:
        """As JSON values, by the features' names."""
        parts = {"numbers": self.numbers, "codes": self.codes}
        return {key: {names[f]: list(own[f]) for f in own} for key, own in parts.items()}

    @classmethod
    def read(cls, written: Mapping[str, Any], names: Sequence[str]) -> Self:
        parts = (written["numbers"], written["codes"])
        return cls(*({names.index(name): tuple(own[name]) for name in own} for own in parts))

    @cached_property
    def steps(self) -> dict[int, Fraction]:
        places = {feature: own[2] for feature, own in self.numbers.items()}
        return {f: Fraction(1, 10**count) for f, count in places.items() if count is not None}

    def narrowed(self, space: Space, ends: Floats) -> Floats:
        """The ends of each cell's values, moved inwards to allowed ones. They cross if none is."""
        limits = np.full((3, len(space)), [[-math.inf], [math.inf], [math.nan]])
        for feature, (low, high, places) in self.numbers.items():
            whole = space.axes[feature].feature.integer
            scale = 1 if whole else math.nan if places is None else 10**places
            limits[:, feature] = low, high, scale
        lows, highs, scales = limits.repeat(space.sizes, axis=1)
        ends = np.array([np.maximum(ends[0], lows), np.minimum(ends[1], highs)])
        for side, inwards in zip(ends, (1, -1), strict=True):
            with np.errstate(over="ignore", invalid="ignore"):
                counts = np.round(side * scales)
                counts += inwards * (inwards * (counts / scales - side) < 0)
            side[:] = np.where(np.isnan(scales), side, counts / scales)
        for feature, codes in self.codes.items():
            for cell in set(range(len(space.axes[feature].cuts) + 1)).difference(codes):
                ends[:, space.offsets[feature] + cell] = 1, 0
        return ends
