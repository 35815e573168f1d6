"""Statistics of a population that a proof of no direct effect says nothing about.

A model may treat groups differently without reading the protected feature. This module measures
that in two ways: each group's rate of each class, and the *proxy features*, which go with a
protected feature closely enough to reveal it. The *adverse-impact ratio* of a class is the lowest
group's rate of it over the highest group's (29 CFR 1607.4(D), the "four-fifths rule").
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import DataError
from xailogic.features.extents import plain
from xailogic.features.feature import Feature, is_missing
from xailogic.features.floats import rounded
from xailogic.population.population import SHOWN_DIGITS, SMALLEST_GROUP, Population, decimal_places
from xailogic.population.small_groups import pool_small_groups
from xailogic.rows.spelling import decimal_marks, number_in

STRONG = 0.3
"""The association from which a feature is called a proxy of another."""
MOST_GROUPS = 100
"""How many values of one feature get rates of their own. The rarer ones are pooled."""

_QUARTERS = 4
_BINS = 8
"""A number with more distinct values than this is cut at its quantiles."""


@dataclass(frozen=True, eq=False)
class Column:
    """One feature's code in each row of a population."""

    feature: Feature
    codes: Floats

    @classmethod
    def of(cls, population: Population, feature: int) -> Self:
        """Take a column from a population, whether or not the model reads it."""
        about, codes = population.features[feature], population.points[:, feature]
        if feature not in population.raw_columns:
            return cls(about, codes)
        # A column that the model drops lists one placeholder category, whatever it holds.
        return cls.read(about.name, population.raw_columns[feature], len(about.categories) == 1)

    @classmethod
    def read(cls, name: str, entries: Sequence[Any], may_be_numbers: bool = True) -> Self:
        """Make a column from a table's own entries: numbers if all are, or else categories."""
        values = [_cleaned(entry) for entry in entries]
        numbers = _numbers(values) if may_be_numbers else None
        if numbers is not None:
            return cls(Feature(name), numbers)
        categories = sorted(set(values) - {None}, key=str)
        code_of = {category: float(code) for code, category in enumerate(categories)}
        codes = np.array([code_of.get(value, math.nan) for value in values])
        return cls(Feature(name, "categorical", categories=tuple(categories)), codes)

    @cached_property
    def decimals(self) -> int | None:
        return decimal_places(self.feature, self._finite)

    @cached_property
    def _has_many_numbers(self) -> bool:
        return self.feature.kind == "numeric" and len(np.unique(self._finite)) > _BINS

    @property
    def _finite(self) -> Floats:
        return np.asarray(self.codes[np.isfinite(self.codes)])

    def _quantiles(self, parts: int) -> Floats:
        return np.unique(np.quantile(self._finite, np.arange(1, parts) / parts, method="lower"))

    def _written(self, code: float) -> float:
        """Undo the error of float32 in a number that the data writes with few decimal places."""
        return code if self.decimals is None else round(code, self.decimals)

    def groups(self) -> dict[str, Ints]:
        """Return the rows of each group, by the group's description.

        A group is a category, a value, or a quarter of a number that has many values. Groups with
        too few rows are pooled, and the rare values among them are not named.
        """
        if len(self.codes) < SMALLEST_GROUP:
            return {}
        names, group_of_row = self._by_quarter() if self._has_many_numbers else self._by_value()
        sizes = np.bincount(group_of_row, minlength=len(names))
        alone, pooled, host = pool_small_groups(sizes.tolist(), MOST_GROUPS)
        groups = {names[group]: np.flatnonzero(group_of_row == group) for group in alone}
        if sizes[pooled].any():
            rest = f"rarer values of {plain(self.feature.name)}"
            name = rest if host is None else f"{names[host]}, or {rest}"
            groups[name] = np.flatnonzero(np.isin(group_of_row, pooled))
        return groups

    def _by_value(self) -> tuple[list[str], Ints]:
        """Return a description of each distinct value, and the number of each row's value."""
        name = plain(self.feature.name)
        distinct, group_of_row = np.unique(self.codes, return_inverse=True)
        names = [
            f"{name} is missing"
            if math.isnan(code)
            else f"{name} = {plain(self.feature.decode(self._written(code)))}"
            for code in distinct.tolist()
        ]
        return names, group_of_row

    def _by_quarter(self) -> tuple[list[str], Ints]:
        """Return a description of each quarter and of "missing", and each row's number among them.

        A quartile is one row's value, so it is rounded up.
        """
        name = plain(self.feature.name)
        quartiles = map(self._written, self._quantiles(_QUARTERS).tolist())
        cuts = sorted({rounded(value, SHOWN_DIGITS, ROUND_CEILING) for value in quartiles})
        names = [
            f"{name} <= {plain(cuts[0])}",
            *(f"{plain(low)} < {name} <= {plain(high)}" for low, high in pairwise(cuts)),
            f"{name} > {plain(cuts[-1])}",
            f"{name} is missing",
        ]
        values = self.codes if self.decimals is None else self.codes.round(self.decimals)
        return names, np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))

    @cached_property
    def _bins(self) -> Ints:
        """The number of each row's category, value, or eighth of a number with many values."""
        codes = self.codes
        if self._has_many_numbers:
            codes = np.where(np.isnan(codes), -1, np.searchsorted(self._quantiles(_BINS), codes))
        return np.unique(codes, return_inverse=True)[1]

    @cached_property
    def _ranks(self) -> Floats:
        return mean_ranks(self.codes)

    def association(self, other: "Column") -> float:
        """Measure how closely two columns go together, from 0 to 1.

        That is Cramér's V, or Spearman's rank correlation of two numbers if that is stronger.
        """
        strength = _cramers_v(self._bins, other._bins)
        if "categorical" in (self.feature.kind, other.feature.kind):
            return strength
        complete = ~(np.isnan(self.codes) | np.isnan(other.codes))
        if complete.all():
            ranks = [self._ranks, other._ranks]
        else:
            ranks = [mean_ranks(column.codes[complete]) for column in (self, other)]
        if not all(own.size and np.ptp(own) for own in ranks):
            return strength
        return max(strength, abs(float(np.corrcoef(ranks[0], ranks[1])[0, 1])))


def adverse_impact(
    rates: Mapping[str, Sequence[float]], classes: Sequence[Hashable]
) -> Iterator[dict[str, Any]]:
    """Yield the adverse-impact ratio of each class, from each group's rate of each class.

    A class that no group gets has no ratio, and nor has a single group.
    """
    for index, label in enumerate(classes if len(rates) > 1 else ()):
        of_group = {group: own[index] for group, own in rates.items()}
        lowest, *_, highest = sorted(of_group, key=of_group.__getitem__)
        if of_group[highest]:
            ratio = of_group[lowest] / of_group[highest]
            yield {"class": label, "ratio": ratio, "lowest": lowest, "highest": highest}


def _cleaned(value: Any) -> Hashable:
    """Return an entry of a table as a category, or `None` if it is blank or missing."""
    if is_missing(value):
        return None
    if isinstance(value, str):
        return value.strip() or None
    return value if isinstance(value, Hashable) else str(value)


def _numbers(values: Sequence[Hashable]) -> Floats | None:
    """Read a column as numbers. Return `None` if any entry is something else."""
    if any(isinstance(value, bool) for value in values):
        return None
    marks = "".join(decimal_marks([value for value in values if isinstance(value, str)])) or "."
    try:
        numbers = [math.nan if value is None else number_in(value, marks) for value in values]
    except DataError:
        return None
    return None if None in numbers else np.array(numbers, dtype=float)


def mean_ranks(codes: Floats) -> Floats:
    """Rank some codes. Equal codes share the mean of their ranks."""
    _, value_of_row, counts = np.unique(codes, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[value_of_row])


def _cramers_v(first: Ints, second: Ints) -> float:
    """Compute Cramér's V of two columns of bin numbers.

    It has the bias correction of Bergsma (2013), so that many rare categories do not look like an
    association.
    """
    count, height, width = len(first), int(first.max()) + 1, int(second.max()) + 1
    if min(height, width) < 2 or max(height, width) == count:
        return 0.0
    # Only the occupied cells of the contingency table are made, since it may be vast.
    cells, observed = np.unique(first * width + second, return_counts=True)
    margins = np.bincount(first)[cells // width] * np.bincount(second)[cells % width]
    bias = (height - 1) * (width - 1) / (count - 1)
    phi_squared = float((observed**2 / margins).sum()) - 1 - bias
    freedom = min(size - 1 - (size - 1) ** 2 / (count - 1) for size in (height, width))
    return min(1.0, math.sqrt(max(0.0, phi_squared) / freedom))
