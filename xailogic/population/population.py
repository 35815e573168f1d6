"""The population: a sample of real rows, and the statistics that questions take from it.

The rows are people's records, so this module limits what can leave them:

- Statistics are taken only of the features that matter to the model's answers.
- A range is rounded outwards, since its exact end is one person's value.
- A pickle holds the statistics and no row, unless `sharing_rows` asks for the rows.
"""

import copy
import hashlib
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.errors import DataError, QueryError
from xailogic.features.feature import Feature, locate
from xailogic.features.floats import rounded
from xailogic.features.space import Axis, CellSet, Space
from xailogic.population.dummies import DummyGroup, dummy_groups
from xailogic.population.special_codes import special_codes_in, surroundings

SMALLEST_GROUP = 10
"""A group of fewer rows than this could identify its members, and gets no figure of its own."""
SHOWN_DIGITS = 3
"""How many significant digits are kept of a number that is one row's value, such as a maximum."""

_MOST_DIGITS = 9
"""Numbers that need more significant digits than this were computed, not written down."""
_FLOAT32_DIGITS = 7
_NEIGHBOURS = 8
"""How many rows `Population.nearest` marks."""
_MOST_COMPARED = 1 << 19
"""About how many values are compared to find a point's neighbours."""
_PICKLED = (
    *("features", "described", "size", "fingerprint"),
    *("ranges", "decimals", "spreads", "codes_seen", "dummy_groups", "_histograms"),
    *("declared_codes", "special_codes", "beside_codes", "strata", "median_output"),
)
"""The attributes that a pickle holds. None of them holds a row."""


def needs_rows(subject: str) -> str:
    """Return the sentence that tells a user why an unpickled Explainer cannot give something."""
    return f"{subject} needs the data's rows, which a pickle does not hold: give data again."


class _Rows(NamedTuple):
    """All that a population holds of single rows. `Population` describes the fields."""

    points: Floats
    positions: Ints
    raw_columns: Mapping[int, Sequence[Any]]
    other_columns: Mapping[str, Sequence[Any]]


class _Histogram(NamedTuple):
    """How many rows lie in each cell of one feature."""

    cuts: frozenset[float]
    """The cuts between the cells."""
    codes: Floats
    """A code that stands for each cell. It is a cut or a category's number, not a row's value."""
    counts: Ints


class Population:
    """A sample of the rows that a model meets.

    A *code* is a value as a float: a number itself, the position of a category, or NaN for a
    missing value. A *special code* is something else: a value such as 99 that means "unknown".

    `points` has the codes of each row, and `positions` the place of each row in the user's data.
    `raw_columns` has each row's value, as the data gives it, for the columns in which the model
    lists too few categories to give every value a code of its own. `other_columns` has the same for
    the columns that are no features, by name. Only fairness reads one, if it is asked to.
    """

    stratify: Callable[[Floats], Any] | None = None
    """Summarises the rows by the model's output, for `strata`.

    A population knows no model, so whoever opens a workspace on it sets this.
    """
    find_median: Callable[[Floats], Any] | None = None
    """Finds a regressor's median output over the rows, for `median_output`. It is set likewise."""

    def __init__(
        self,
        features: tuple[Feature, ...],
        points: Floats,
        positions: Ints,
        raw_columns: Mapping[int, Sequence[Any]] | None = None,
        other_columns: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        self.features, self.size = features, len(points)
        self._relevant = frozenset(range(len(features)))
        self._rows: _Rows | None = _Rows(points, positions, raw_columns or {}, other_columns or {})
        self.declared_codes: Mapping[int, tuple[float, ...]] = {}
        """The special codes that the user gave for some features. No others are sought there."""
        self._space: Space | None = None
        self._is_shared = False
        """Whether it is a worker's copy, whose pickle holds the rows."""

    def __len__(self) -> int:
        return self.size

    def __repr__(self) -> str:
        return f"<population of {len(self):,} rows>"

    def about(self, space: Space | None, features: Iterable[int]) -> "Population":
        """Return the same rows, with statistics of only some features.

        A pickle of it counts the rows in the cells of `space`. A population that has lost its rows
        is returned as it is.
        """
        if self._rows is None:
            return self
        narrowed = Population(self.features, *self._rows)
        narrowed._relevant, narrowed._space = frozenset(features), space
        narrowed.declared_codes = self.declared_codes
        narrowed.stratify, narrowed.find_median = self.stratify, self.find_median
        if self._is_shared:
            # Its other columns are blank, so what depends on them cannot be worked out again.
            narrowed.fingerprint, narrowed.dummy_groups = self.fingerprint, self.dummy_groups
        return narrowed

    def declaring(self, special_codes: Mapping[Any, Any]) -> "Population":
        """Return the same rows, with the special codes that a user gives for some features."""
        if not isinstance(special_codes, Mapping):
            raise QueryError(
                'special_codes must map features to their codes, as {"age": [99]} does'
            )
        declared = Population(self.features, *self._required_rows)
        codes = dict(self.declared_codes)
        for key, given in special_codes.items():
            index = locate(self.features, key)
            is_several = isinstance(given, Iterable) and not isinstance(given, str)
            encoded = map(self.features[index].encode, given if is_several else [given])
            codes[index] = tuple(sorted({code for code in encoded if math.isfinite(code)}))
        declared.declared_codes = codes
        return declared

    def including(self, features: Iterable[int]) -> "Population":
        """Return the population with statistics of some more features, which a user has named."""
        added = set(features).difference(self.described)
        if not added:
            return self
        if not self.has_rows:
            raise DataError(needs_rows(f"the range of {self.features[min(added)].name!r}"))
        return self.about(self._space, added | self._relevant)

    @cached_property
    def described(self) -> tuple[int, ...]:
        """The features that have statistics: those given to `about`, and their fellow dummies."""
        dummies = (feature for group in self.dummy_groups for feature in group.features)
        return tuple(sorted(self._relevant.union(dummies)))

    # The rows.

    @property
    def has_rows(self) -> bool:
        """Whether it still has its rows. After pickling it has only their statistics."""
        return self._rows is not None

    @property
    def _required_rows(self) -> _Rows:
        if self._rows is None:
            raise DataError(needs_rows("this question"))
        return self._rows

    @property
    def points(self) -> Floats:
        """The codes of each row."""
        return self._required_rows.points

    @property
    def positions(self) -> Ints:
        """Where each row stands in the data, from 0. Rows that cannot be read are left out."""
        return self._required_rows.positions

    @property
    def raw_columns(self) -> Mapping[int, Sequence[Any]]:
        """Each row's value in the columns that have unlisted categories, by feature."""
        return self._required_rows.raw_columns

    @property
    def other_columns(self) -> Mapping[str, Sequence[Any]]:
        """Each row's value in the columns of the data that are not features, by name."""
        return self._required_rows.other_columns

    def has(self, point: Floats) -> bool:
        """Say whether showing a point would show the record of one row, or of a few.

        Only the described features are compared, and as closely as float32 allows. Values that
        `SMALLEST_GROUP` rows or more share are nobody's record.
        """
        matching = np.arange(len(self))
        for feature in self.described:
            column = self.points[matching, feature]
            matching = matching[np.isclose(column, point[feature], 1e-7, 0, equal_nan=True)]
            if not matching.size:
                return False
        return len(matching) < SMALLEST_GROUP

    def nearest(self, point: Floats) -> Bools:
        """Mark the few rows that are most like a point.

        Numbers are compared in standard deviations. A different category counts 1, as does a value
        that is missing on one side only. Of a large table, only an even sample is compared.
        """
        features = list(self.described)
        stride = 1 + len(self) * len(features) // _MOST_COMPARED
        rows, target = self.points[::stride, features], point[features]
        numeric = [self.features[feature].kind == "numeric" for feature in features]
        with np.errstate(invalid="ignore", over="ignore"):
            apart = np.where(numeric, abs(rows - target) / self.spreads[features], rows != target)
        both_missing = np.isnan(rows) & np.isnan(target)
        distances = np.where(np.isfinite(apart), apart, 1.0).sum(axis=1, where=~both_missing)
        chosen = np.zeros(len(self), dtype=bool)
        last = min(_NEIGHBOURS, len(distances)) - 1
        near = np.flatnonzero(distances <= np.partition(distances, last)[last])
        chosen[stride * near[distances[near].argsort(kind="stable")[:_NEIGHBOURS]]] = True
        return chosen

    def affected(self, rows: Bools) -> dict[str, Any]:
        """Return the count, the share and the positions of some rows, as fields of a result."""
        count = int(rows.sum())
        return {
            "rows_affected": count,
            "share_affected": count / len(self),
            "row_positions": self.positions[rows].tolist(),
        }

    # The statistics.

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all the rows, by which a resumed batch knows that its data is the same."""
        return hashlib.sha256(self.points.tobytes()).hexdigest()

    @cached_property
    def _numbers(self) -> list[Floats]:
        """The finite values of each described numeric feature, and no values for the others."""
        numbers = [np.zeros(0)] * len(self.features)
        for feature in self.described:
            if self.features[feature].kind == "numeric":
                column = self.points[:, feature]
                numbers[feature] = column[np.isfinite(column)]
        return numbers

    @cached_property
    def special_codes(self) -> dict[int, tuple[float, ...]]:
        """The encoded values that mean "unknown" or the like, for each feature that has some."""
        codes = {
            feature: self.declared_codes[feature]
            if feature in self.declared_codes
            else special_codes_in(self.features[feature], self.points[:, feature])
            for feature in self.described
        }
        return {feature: found for feature, found in codes.items() if found}

    @cached_property
    def _ordinary_numbers(self) -> list[Floats]:
        """The same as `_numbers`, without the special codes."""
        numbers = list(self._numbers)
        for feature, codes in self.special_codes.items():
            # A float32 column holds 999.9 as 999.90002.
            is_code = np.isclose(numbers[feature][:, None], codes, 1e-7, 0).any(axis=1)
            numbers[feature] = numbers[feature][~is_code]
        return numbers

    @cached_property
    def beside_codes(self) -> dict[int, tuple[tuple[float, float], ...]]:
        """For each number with special codes, open intervals around them that no change may enter.

        Each reaches from the nearest ordinary value below a code to the nearest above it.
        """
        intervals = {}
        for feature, codes in self.special_codes.items():
            if self.features[feature].kind == "numeric":
                ordinary, places = self._ordinary_numbers[feature], self.decimals[feature]
                written = ordinary if places is None else ordinary.round(places)
                intervals[feature] = surroundings(codes, written, SHOWN_DIGITS)
        return intervals

    @cached_property
    def ranges(self) -> tuple[tuple[float, float] | None, ...]:
        """Each feature's least and greatest number, rounded outwards, or `None` if it has none."""
        return tuple(
            _range(values, places) if values.size else None
            for values, places in zip(self._numbers, self.decimals, strict=True)
        )

    @cached_property
    def decimals(self) -> tuple[int | None, ...]:
        """How many decimal places each feature is written with, or `None` if it has no limit."""
        return tuple(map(decimal_places, self.features, self._ordinary_numbers))

    @cached_property
    def spreads(self) -> Floats:
        """Each feature's standard deviation, without its special codes. It is 1 for a constant."""
        columns = self._ordinary_numbers
        with np.errstate(over="ignore", invalid="ignore"):
            spreads = np.array(
                [values.std() if values.size and np.ptp(values) else 1 for values in columns],
                dtype=float,
            )
        return np.where(np.isfinite(spreads) & (spreads > 0), spreads, 1.0)

    @cached_property
    def codes_seen(self) -> dict[int, tuple[int, ...]]:
        """The codes that occur in each described Boolean or categorical feature."""
        seen = {}
        for feature in self.described:
            if self.features[feature].kind != "numeric":
                column = self.points[:, feature]
                seen[feature] = tuple(np.unique(column[~np.isnan(column)]).astype(int).tolist())
        return seen

    @cached_property
    def dummy_groups(self) -> tuple[DummyGroup, ...]:
        """The groups of dummy columns in the rows that have a feature given to `about`."""
        groups = dummy_groups(self.features, self.points)
        return tuple(group for group in groups if self._relevant.intersection(group.features))

    @cached_property
    def strata(self) -> Any:
        """What `stratify` makes of the rows, from which harm is measured, or else None."""
        return self.stratify(self.points) if self.has_rows and self.stratify else None

    @cached_property
    def median_output(self) -> Any:
        """What `find_median` makes of the rows, which is the default cut-off, or else None."""
        return self.find_median(self.points) if self.has_rows and self.find_median else None

    def cells(self, feature: int, axis: Axis) -> CellSet:
        """Return the cells of a feature that meet its range. "Missing" is not among them."""
        ends = self.ranges[feature]
        if ends is None:
            return axis.present
        first, last = map(axis.cell, ends)
        return (1 << last + 1) - (1 << first)

    def cell_counts(self, feature: int, axis: Axis) -> list[int]:
        """Count the rows in each cell of a feature."""
        if self.has_rows:
            counts = np.bincount(axis.cells_of(self.points[:, feature]), minlength=axis.size)
        else:
            histogram = self._histograms.get(feature)
            is_numeric = axis.feature.kind == "numeric"
            if histogram is None or (is_numeric and not histogram.cuts.issuperset(axis.cuts)):
                raise DataError(needs_rows(f"counting the values of {axis.feature.name!r}"))
            counts = np.bincount(axis.cells_of(histogram.codes), histogram.counts, axis.size)
        return [int(count) for count in counts[: axis.size]]

    @cached_property
    def _histograms(self) -> dict[int, _Histogram]:
        if self._space is None:
            return {}
        axes = self._space.axes
        return {f: _histogram(axes[f], self.points[:, f]) for f in self._relevant}

    # Pickling.

    def sharing_rows(self) -> Self:
        """Return a copy whose pickle holds the described columns of the rows, for a worker."""
        if not self.has_rows:
            return self
        shared = copy.copy(self)
        vars(shared).update(self._statistics())
        points, columns = np.zeros_like(self.points), list(self.described)
        points[:, columns] = self.points[:, columns]
        shared._rows, shared._is_shared = _Rows(points, self.positions, {}, {}), True
        return shared

    def _statistics(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PICKLED}

    def __getstate__(self) -> dict[str, Any]:
        rows = self._rows if self._is_shared else None
        return self._statistics() | {"_rows": rows, "_space": None, "_is_shared": self._is_shared}

    def __copy__(self) -> Self:
        """Copy it with its rows, which the default way, through `__getstate__`, would lose."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return copy.copy(self)


def rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Widen a range of finite numbers until each end has `SHOWN_DIGITS` significant digits."""
    largest = sys.float_info.max
    return (
        max(rounded(low, SHOWN_DIGITS, ROUND_FLOOR), -largest),
        min(rounded(high, SHOWN_DIGITS, ROUND_CEILING), largest),
    )


def _range(values: Floats, places: int | None) -> tuple[float, float]:
    """Return the range of some numbers with so many decimal places, rounded outwards."""
    low, high = float(values.min()), float(values.max())
    if places is not None:
        # A float32 column holds 6.97 as 6.96999979, which would be rounded down to 6.96.
        low, high = round(low, places), round(high, places)
    return rounded_outwards(low, high)


def decimal_places(feature: Feature, values: Floats) -> int | None:
    """Return the fewest decimal places that hold a feature's values, or `None` if that is many."""
    # A float32 value beside a threshold is read as another float64, which nobody wrote down.
    replacements = [interval[2] for interval in feature.float32_differs if len(interval) == 3]
    is_written = ~np.isin(values, replacements)
    values = np.unique(values[is_written] if is_written.any() else values)
    if not values.size:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        whole_digits = int(np.floor(np.log10(abs(values).max() or 1))) + 1
        for places in range(max(0, _MOST_DIGITS - whole_digits) + 1):
            short = values.round(places)
            # A float32 column holds 13.99 as 13.98999977, and has only seven digits to give.
            fits_float32 = whole_digits + places <= _FLOAT32_DIGITS
            if (short == values).all() or (fits_float32 and (np.float32(short) == values).all()):
                return places
    return None


def _histogram(axis: Axis, column: Floats) -> _Histogram:
    """Count a column's codes. Each number is first replaced by the upper end of its cell."""
    if axis.feature.kind == "numeric":
        column = np.array([*axis.cuts, math.inf, math.nan])[axis.cells_of(column)]
    return _Histogram(frozenset(axis.cuts), *np.unique(column, return_counts=True))
