"""The domain of a population: the values that a change may give, to look like real data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from xailogic.arrays import Floats
from xailogic.features.space import Space
from xailogic.population.population import Population


@dataclass(frozen=True, eq=False)
class Domain:
    """Limits on the new values of some features. A feature that it does not name has none."""

    numbers: Mapping[int, tuple[float, float, int | None]]
    """For a numeric feature: its least and greatest value, and its decimal places if limited."""
    codes: Mapping[int, tuple[int, ...]]
    """For a Boolean or categorical feature: the codes that it may take."""

    @classmethod
    def of(cls, population: Population) -> Self:
        """Take each feature's range, precision and categories from a population."""
        limits = enumerate(zip(population.ranges, population.decimals, strict=True))
        numbers = {feature: (*ends, places) for feature, (ends, places) in limits if ends}
        return cls(numbers, population.codes_seen)

    def with_unseen(self, space: Space, features: Iterable[int]) -> Self:
        """Let some features take a category that the model does not list."""
        added = {
            feature: (*{*self.codes[feature], len(space.axes[feature].feature.categories)},)
            for feature in features
            if feature in self.codes
        }
        return replace(self, codes={**self.codes, **added}) if added else self

    def written(self, names: Sequence[str]) -> dict[str, dict[str, list[Any]]]:
        """Convert the domain to values for JSON, by the features' names."""
        parts = {"numbers": self.numbers, "codes": self.codes}
        return {key: {names[f]: list(own[f]) for f in own} for key, own in parts.items()}

    @classmethod
    def read(cls, written: Mapping[str, Any], names: Sequence[str]) -> Self:
        """Read back what `written` gave."""
        parts = (written["numbers"], written["codes"])
        return cls(*({names.index(name): tuple(own[name]) for name in own} for own in parts))

    @cached_property
    def steps(self) -> dict[int, Fraction]:
        """For each feature with limited decimal places, the step between neighbouring values."""
        return {
            feature: Fraction(1, 10**places)
            for feature, (_, _, places) in self.numbers.items()
            if places is not None
        }

    def narrowed(self, space: Space, ends: Floats) -> Floats:
        """Move the ends of each cell inwards to allowed values. They cross if the cell has none."""
        # For each feature: its least value, its greatest, and the number of steps in one unit.
        limits = np.full((3, len(space)), [[-math.inf], [math.inf], [math.nan]])
        for feature, (low, high, places) in self.numbers.items():
            scale = math.nan if places is None else 10**places
            limits[:, feature] = low, high, 1 if space.axes[feature].feature.integer else scale
        lows, highs, scales = limits.repeat(space.sizes, axis=1)
        ends = np.array([np.maximum(ends[0], lows), np.minimum(ends[1], highs)])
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
