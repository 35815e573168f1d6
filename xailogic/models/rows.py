"""Users' rows and tables, as points over a model's features."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from xailogic.errors import DataError
from xailogic.models.arrays import Array, Bools, Floats
from xailogic.models.features import Feature, fold
from xailogic.models.float32 import type_name, widened
from xailogic.models.groups import Groups

_NUMBERS = {float, int, bool}
_SYMBOLS = {"0": 0, "1": 1, "_": None, "⊥": None}

Read = TypeVar("Read")


class _Misfit(DataError):
    """Other columns than the features."""


@dataclass(frozen=True, eq=False)
class Row:
    """One instance, perhaps partial."""

    values: tuple[Any, ...]
    """As the user gave them, in the model's order, with `None` for undefined."""
    point: Floats
    """Their codes; 0 where undefined."""
    defined: Bools


@dataclass(frozen=True)
class Columns:
    """Reads what users pass as rows into the codes of these features."""

    features: tuple[Feature, ...]

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def _numbers(self) -> bool:
        return all(feature.kind != "categorical" for feature in self.features)

    @cached_property
    def _flags(self) -> tuple[Bools, Bools, Bools]:
        """Which features are Boolean, which whole numbers, and which may be missing."""
        flags = [(f.kind == "boolean", f.discrete, f.accepts_missing) for f in self.features]
        boolean, discrete, optional = np.array(flags, dtype=bool).reshape(-1, 3).T
        return boolean, discrete, optional

    def match(self, header: Iterable[Any]) -> list[int]:
        """The position of each feature among named columns. Other columns are ignored.

        Letter case and surrounding spaces do not matter. Where the model or the columns have no
        names of their own, and are equally many, they match in order.
        """
        header = list(header)
        if header == self.names:
            return list(range(len(header)))
        places: dict[str, list[int]] = {}
        for position, name in enumerate(header):
            places.setdefault(fold(name), []).append(position)
        found = [places.get(fold(name), []) for name in self.names]
        found = [
            [p for p in ps if header[p] == name]
            or [p for p in ps if str(header[p]).replace(" ", "_") == name]
            or ps
            for name, ps in zip(self.names, found, strict=True)
        ]
        if twice := [name for name, ps in zip(self.names, found, strict=True) if len(ps) > 1]:
            raise DataError(f"more than one column is called {twice[0]!r}")
        absent = [name for name, ps in zip(self.names, found, strict=True) if not ps]
        if not absent:
            return [positions[0] for positions in found]
        anonymous = self.names == [f"x{index}" for index in range(len(self.names))]
        from_one = list(map(fold, header)) == [f"x{n + 1}" for n in range(len(header))]
        if (anonymous and (from_one or not any(found))) or header == list(range(len(header))):
            self._check_width(len(header))
            return list(range(len(header)))
        more = f" or {len(absent) - 3} more" if len(absent) > 3 else ""
        raise _Misfit(f"no column is called {', '.join(map(repr, absent[:3]))}{more}")

    def _check_width(self, width: int) -> None:
        if width != len(self.features):
            raise _Misfit(
                f"the row has {width} values, but the model has {len(self.features)} features"
            )

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.features)

    @cached_property
    def _source(self) -> "Columns":
        return Columns(self.groups.columns)

    def _by_source(self, read: Callable[["Columns"], Read], misfit: _Misfit) -> Read:
        """What is read in the source's one-hot columns, when it does not fit the features."""
        if any(feature.one_hot for feature in self.features):
            with suppress(_Misfit):
                return read(self._source)
        raise DataError(str(misfit)) from None

    @cached_property
    def _rounds(self) -> bool:
        return any(feature.float32 for feature in self.features)

    def _types(self, given: Any) -> list[str]:
        """Each feature's column type. A list has none, so the source reads it as float64."""
        if hasattr(given, "columns"):
            header, types = given.columns, list(given.dtypes)
        elif getattr(given, "dtype", object) != np.dtype(object) or not hasattr(given, "keys"):
            return [type_name(getattr(given, "dtype", ""))] * len(self.features)
        else:
            header, types = given.keys(), [getattr(item, "dtype", "") for item in _items(given)]
        return [type_name(types[position]) for position in self.match(header)]

    def table(self, rows: Any) -> Floats:
        """The codes of a matrix, a data frame, or a sequence of rows."""
        rows = _frame(rows)
        try:
            points = self._table(rows)
        except _Misfit as misfit:
            return self.groups.collapsed(self._by_source(lambda source: source.table(rows), misfit))
        return widened(self.features, points, self._types(rows)) if self._rounds else points

    def _table(self, rows: Any) -> Floats:
        if isinstance(rows, str | Mapping) or not hasattr(rows, "__len__"):
            raise DataError(f"expected a table of rows, not {type(rows).__name__}")
        if hasattr(rows, "columns"):
            header = list(rows.columns)
            by_position = rows.iloc if hasattr(rows, "iloc") else rows
            columns = [np.asarray(by_position[:, position]) for position in self.match(header)]
            return self._encode(columns, len(rows))
        if not (isinstance(rows, np.ndarray) and rows.ndim == 2):
            listed = [self._values(row) for row in rows]
            rows = np.array(listed, dtype=object).reshape(len(listed), len(self.features))
        self._check_width(rows.shape[1])
        if self._numbers and rows.dtype.kind in "biuf":
            points: Floats = rows.astype(np.float64)
            if self._valid(points):
                return points
        return self._encode(list(rows.T), len(rows))

    def _valid(self, points: Floats, which: int | slice = slice(None)) -> bool:
        boolean, optional = self._flags[0][which], self._flags[2][which]
        fits = np.where(np.isnan(points), optional, ~boolean | (points == 0) | (points == 1))
        return bool(fits.all())

    def _encode(self, columns: Sequence[Array], count: int) -> Floats:
        points = np.empty((count, len(self.features)))
        for index, (feature, column) in enumerate(zip(self.features, columns, strict=True)):
            if feature.kind != "categorical" and column.dtype.kind in "biuf":
                points[:, index] = column
                if self._valid(points[:, index], index):
                    continue
            # scikit-learn's imputers and encoders take None among texts for one more category.
            texts = feature.accepts_unseen and isinstance(feature.categories[0], str)
            none = feature.decode(len(feature.categories)) if texts else None
            for number, value in enumerate(column.tolist()):
                try:
                    points[number, index] = feature.encode(none if value is None else value)
                except DataError as error:
                    raise DataError(f"row {number}: {error}") from None
        return points

    def _values(self, row: Any) -> list[Any]:
        """One row's values in the model's order."""
        if isinstance(row, str):
            if odd := [symbol for symbol in row if symbol not in _SYMBOLS]:
                raise DataError(f"a row given as text holds 0, 1 and _, not {odd[0]!r}")
            values: list[Any] = [_SYMBOLS[symbol] for symbol in row]
        elif hasattr(row, "__len__") and hasattr(row, "columns"):
            if len(row) != 1:
                raise DataError(f"expected one row, but the table has {len(row)}")
            by_position = row.iloc if hasattr(row, "iloc") else row
            values = [by_position[0, position] for position in self.match(row.columns)]
            if not hasattr(row, "iloc"):
                # A null of polars is a missing number.
                pairs = zip(self.features, values, strict=True)
                values = [math.nan if v is None and not f.categories else v for f, v in pairs]
        elif hasattr(row, "keys"):
            given = _items(row)
            values = [given[position] for position in self.match(row.keys())]
        elif isinstance(row, np.ndarray) and (row.ndim == 1 or row.shape[:-1] == (1,)):
            values = row.ravel().tolist()
        elif names := _field_names(row):
            # pandas' `itertuples` calls a column _1, _2, ... if its name is no identifier.
            own = list(map(fold, self.names))
            ordered = len(names) == len(own) and all(
                fold(name) == due or fold(name) not in own
                for name, due in zip(names, own, strict=True)
            )
            values = list(row) if ordered else [row[p] for p in self.match(names)]
        elif isinstance(row, Iterable) and not isinstance(row, bytes | set | np.ndarray):
            values = list(row)
        else:
            shape = f" of shape {row.shape}" if isinstance(row, np.ndarray) else ""
            raise DataError(f"expected one row of values, not {type(row).__name__}{shape}")
        self._check_width(len(values))
        return values

    def row(self, row: Any, partial: bool = False, types: Sequence[str] = ()) -> Row:
        """One instance. `None` is an undefined feature, which only a partial instance may have.

        `types` are those of the columns that its values come from.
        """
        if type(row) not in (np.ndarray, list):
            row = row.values if isinstance(row, Row) else _frame(row)
        try:
            values = self._values(row)
        except _Misfit as misfit:
            own = self._by_source(lambda source: source.row(row), misfit)
            places, codes = self.groups.places, self.groups.collapsed(own.point[None])[0].tolist()
            row = values = [
                own.values[places[index]] if index in places else feature.decode(codes[index])
                for index, feature in enumerate(self.features)
            ]
        _, discrete, _ = self._flags
        defined = np.ones(len(values), dtype=bool)
        point = None
        if self._numbers and (isinstance(row, np.ndarray) or set(map(type, values)) <= _NUMBERS):
            numbers = row.ravel() if isinstance(row, np.ndarray) else np.array(values)
            point = numbers.astype(np.float64) if numbers.dtype.kind in "biuf" else None
        if point is None or not self._valid(point):
            values = [v.item() if isinstance(v, np.generic) else v for v in values]
            defined = np.array([value is not None for value in values], dtype=bool)
            if not partial and not defined.all():
                name = self.names[values.index(None)]
                raise DataError(f"{name!r} is undefined; give a value, or NaN if it is missing")
            pairs = zip(self.features, values, strict=True)
            point = np.array([0.0 if v is None else feature.encode(v) for feature, v in pairs])
            values = list(map(_tidy, self.features, values, point.tolist()))
        if (unfit := np.isinf(point) | (discrete & (point > np.floor(point)))).any():
            index = int(unfit.argmax())
            wanted = "finite" if np.isinf(point[index]) else "a whole number"
            raise DataError(f"{self.names[index]!r} must be {wanted}, not {values[index]!r}")
        if self._rounds:
            given, point = point, widened(self.features, point[None], types or self._types(row))[0]
            for index in np.flatnonzero((point < given) | (point > given)).tolist():
                values[index] = point.item(index)
        return Row(tuple(values), point, defined)


def _frame(given: Any) -> Any:
    """A sparse, masked or Arrow table as one that is read the usual way. A gap is NaN."""
    if isinstance(given, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(given), np.nan, given.data)
    if isinstance(given, np.matrix):
        return np.asarray(given)
    if hasattr(given, "iloc"):
        return given
    if hasattr(given, "column_names"):
        return given.to_pandas()
    return given.toarray() if hasattr(given, "toarray") else given


def _items(row: Any) -> list[Any]:
    return list(row.values() if isinstance(row, Mapping) else row)


def _field_names(row: Any) -> Sequence[str]:
    """Those of a named tuple or of a numpy record."""
    return (row.dtype.names or ()) if isinstance(row, np.void) else getattr(row, "_fields", ())


def _tidy(feature: Feature, value: Any, code: float) -> Any:
    """A given value as the source takes it: a number for a text, 3 for the category 3.0, or NaN."""
    if value is None:
        return None
    if code == len(feature.categories) > 0:
        whole = isinstance(value, float) and isinstance(feature.categories[0], int)
        return int(value) if whole and value.is_integer() else value
    return feature.decode(code) if code.is_integer() else code
