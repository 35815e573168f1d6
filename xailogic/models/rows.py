"""Users' rows and tables, as points over a model's features."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.models.arrays import Array, Bools, Floats
from xailogic.models.features import Feature, fold

_NUMBERS = {float, int, bool}
_SYMBOLS = {"0": 0, "1": 1, "_": None, "⊥": None}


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
            [p for p in ps if header[p] == n] or ps for n, ps in zip(self.names, found, strict=True)
        ]
        if twice := [name for name, ps in zip(self.names, found, strict=True) if len(ps) > 1]:
            raise DataError(f"more than one column is called {twice[0]!r}")
        absent = [name for name, ps in zip(self.names, found, strict=True) if not ps]
        if not absent:
            return [positions[0] for positions in found]
        anonymous = self.names == [f"x{index}" for index in range(len(self.names))]
        if (anonymous and not any(found)) or header == list(range(len(header))):
            self._check_width(len(header))
            return list(range(len(header)))
        more = f" or {len(absent) - 3} more" if len(absent) > 3 else ""
        raise DataError(f"no column is called {', '.join(map(repr, absent[:3]))}{more}")

    def _check_width(self, width: int) -> None:
        if width != len(self.features):
            raise DataError(
                f"the row has {width} values, but the model has {len(self.features)} features"
            )

    def table(self, rows: Any) -> Floats:
        """The codes of a matrix, a pandas or polars frame, or a sequence of rows."""
        points = self._table(rows)
        self._check_precision(rows, points)
        return points

    def _check_precision(self, given: Any, points: Floats) -> None:
        """Refuse a float32 value that the source's scaler would round across a threshold."""
        if not self._rounds or "float32" not in map(fold, _types(given)):
            return
        for feature, codes in zip(self.features, points.T, strict=True):
            for low, high in feature.float32_differs:
                if (inside := codes[(low < codes) & (codes <= high)]).size:
                    raise DataError(
                        f"the source treats {feature.name!r} = {inside[0]:g} differently in float32"
                        " and float64; load it with float32 rows as data, or pass float64"
                    )

    @cached_property
    def _rounds(self) -> bool:
        return any(feature.float32_differs for feature in self.features)

    def _table(self, rows: Any) -> Floats:
        if hasattr(rows, "columns"):
            header = list(rows.columns)
            by_position = rows.iloc if hasattr(rows, "iloc") else rows
            columns = [np.asarray(by_position[:, position]) for position in self.match(header)]
            return self._encode(columns, len(rows))
        rows = rows.toarray() if hasattr(rows, "toarray") else rows
        if isinstance(rows, str | Mapping) or not hasattr(rows, "__len__"):
            raise DataError(f"expected a table of rows, not {type(rows).__name__}")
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
            for number, value in enumerate(column.tolist()):
                try:
                    points[number, index] = feature.encode(value)
                except DataError as error:
                    raise DataError(f"row {number}: {error}") from None
        return points

    def _values(self, row: Any) -> list[Any]:
        """One row's values in the model's order."""
        if isinstance(row, str):
            if odd := [symbol for symbol in row if symbol not in _SYMBOLS]:
                raise DataError(f"a row given as text holds 0, 1 and _, not {odd[0]!r}")
            values: list[Any] = [_SYMBOLS[symbol] for symbol in row]
        elif hasattr(row, "columns"):
            if len(row) != 1:
                raise DataError(f"expected one row, but the table has {len(row)}")
            by_position = row.iloc if hasattr(row, "iloc") else row
            values = [by_position[0, position] for position in self.match(row.columns)]
        elif hasattr(row, "keys"):
            given = list(row.values() if isinstance(row, Mapping) else row)
            values = [given[position] for position in self.match(row.keys())]
        elif isinstance(row, np.ndarray) and (row.ndim == 1 or row.shape[:-1] == (1,)):
            values = row.ravel().tolist()
        elif isinstance(row, Iterable) and not isinstance(row, bytes | set | np.ndarray):
            values = list(row)
        else:
            shape = f" of shape {row.shape}" if isinstance(row, np.ndarray) else ""
            raise DataError(f"expected one row of values, not {type(row).__name__}{shape}")
        self._check_width(len(values))
        return values

    def row(self, row: Any, partial: bool = False) -> Row:
        """One instance. `None` is an undefined feature, which only a partial instance may have."""
        if isinstance(row, Row):
            row = row.values
        values = self._values(row)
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
        self._check_precision(row, point[None])
        return Row(tuple(values), point, defined)


def _types(given: Any) -> list[Any]:
    """The number types of a frame, an array, or the items of a list or mapping."""
    if hasattr(given, "columns"):
        return list(given.dtypes)
    if str(getattr(given, "dtype", "object")) != "object":
        return [given.dtype]
    items = given.values() if isinstance(given, Mapping) else given
    return [getattr(item, "dtype", "") for item in items]


def _tidy(feature: Feature, value: Any, code: float) -> Any:
    """A given value as the source takes it: text read as a number, and NaN for a missing one."""
    if value is None or (feature.categories and not math.isnan(code)):
        return value
    return feature.decode(code) if code.is_integer() else code
