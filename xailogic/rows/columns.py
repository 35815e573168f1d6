"""Reading a row or a table, in any container, into the codes of a model's features.

A *point* is the array of one row's codes (see `xailogic.features.feature`). A row is *partial* if
it leaves some features undefined, which is not the same as a missing value: undefined stands for
any value at all.
"""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.errors import DataError
from xailogic.features.feature import Feature, fold
from xailogic.features.intake import BY_VALUE, EXACT_IN_FLOAT32, Container, RowForm
from xailogic.rows.containers import (
    FullValues,
    ReadValues,
    as_dense,
    as_list,
    container_of,
    field_names,
    holds_float32,
    is_always_full,
    is_sparse,
    require_time_types,
)
from xailogic.rows.float32 import as_float64
from xailogic.rows.frames import Frame, is_frame, type_name
from xailogic.rows.headers import WrongColumns, check_width, match_names
from xailogic.rows.one_hot import Groups
from xailogic.rows.values import ValueReader

_PYTHON_NUMBERS = {float, int, bool}
_TIMES = {np.datetime64, np.timedelta64}
_NUMERIC_KINDS = "biuf"
"""numpy's letters for Booleans, signed and unsigned integers, and floats."""
_SYMBOLS = {"0": 0, "1": 1, "_": None, "⊥": None}
"""The characters of a row that is given as text, such as "10_1"."""

Read = TypeVar("Read")


@dataclass(frozen=True, eq=False)
class Row:
    """One instance that has been read. It may be partial."""

    values: tuple[Any, ...]
    """The user's values in the order of the features, with None where one is undefined."""
    point: Floats
    """The values' codes, with 0 where one is undefined."""
    defined: Bools
    form: RowForm = BY_VALUE
    """How it was given. The types are there if they matter to the source, or if one is float32."""
    given: Floats | None = None
    """The codes before `as_float64` moved any of them, or None if it moved none."""


class _Masks(NamedTuple):
    """Which of the features have each property."""

    boolean: Bools
    discrete: Bools
    accepts_missing: Bools


@dataclass(frozen=True)
class Columns:
    """Reads what users pass as rows into the codes of these features.

    `row` reads one instance to be explained, and `table` reads many for prediction. Both check
    plain numbers with a few array operations, and leave all other values to a `ValueReader`.
    """

    features: tuple[Feature, ...]

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def groups(self) -> Groups:
        """How the features relate to the source's one-hot columns."""
        return Groups(self.features)

    def match(self, header: Iterable[Any]) -> list[int]:
        """Return the position of each feature among named columns. See `match_names`."""
        return match_names(self.names, as_list(header))

    def dense(self, given: Any) -> Any:
        """Convert a sparse matrix or a library's own kind of array to numpy's. See `as_dense`."""
        places, width = self._among
        if places and getattr(given, "shape", ())[-1:] == (width,) and not hasattr(given, "keys"):
            given = given.tocsr()[..., places] if is_sparse(given) else given[..., places]
        return as_dense(self.features, given)

    def source_values(self, row: Any) -> list[Any]:
        """Return a row as the source's own `predict` takes it."""
        read = self.row(row)
        values = list(read.values)
        for index, feature in enumerate(self.features):
            if feature.intake.time and feature.intake.after:
                values[index] = read.point.item(index)
            elif feature.intake.absent == "only zero" and values[index] == 0:
                values[index] = math.nan
        places, width = self._among
        if not places:
            return self.groups.expanded(values)
        by_place = dict(zip(places, values, strict=True))
        return [by_place.get(place, 0) for place in range(width)]

    # Many rows

    def table(self, rows: Any) -> Floats:
        """Return the points of a matrix, a data frame or a sequence of rows."""
        rows = Frame(rows) if is_frame(rows) else self.dense(rows)
        try:
            return self._table(rows)
        except WrongColumns as error:
            points = self._in_source_columns(lambda source: source.table(rows), error)
            return self.groups.collapsed(points)

    def _table(self, rows: Any) -> Floats:
        if isinstance(rows, str | Mapping) or not hasattr(rows, "__len__"):
            raise DataError(f"expected a table of rows, not {type(rows).__name__}")
        if isinstance(rows, Frame):
            columns, form = list(map(rows.array, self.match(rows.header))), self._form(rows)
            return as_float64(self.features, self._encode_columns(columns, len(rows), form), form)
        if isinstance(rows, np.ndarray) and rows.ndim == 2:
            return self._matrix(rows, self._form(rows))
        listed = list(map(self._unwrapped, rows))
        values = list(map(self._values, listed))
        matrix = np.array(values, dtype=object).reshape(len(listed), len(self.features))
        forms = list(map(self._form, listed))
        if all(form == forms[0] for form in forms):
            return self._matrix(matrix, forms[0] if forms else BY_VALUE)
        # numpy would give rows of several types the widest of them, so their own types are ignored.
        points = [
            self._matrix(matrix[[number]], RowForm(form.container))
            for number, form in enumerate(forms)
        ]
        return np.concatenate(points)

    def _matrix(self, rows: Array, form: RowForm) -> Floats:
        """Return the points of a matrix whose columns are in the order of the features."""
        check_width(rows.shape[1], len(self.features))
        is_numeric = self._has_no_categories and rows.dtype.kind in _NUMERIC_KINDS
        points = rows.astype(np.float64) if is_numeric else None
        if points is None or not self._are_codes(points):
            points = self._encode_columns(list(rows.T), len(rows), form)
        return as_float64(self.features, points, form)

    def _are_codes(self, numbers: Floats, features: int | slice = slice(None)) -> bool:
        """Tell whether numbers are valid codes of some features that are not categorical."""
        in_range = ~self._masks.boolean[features] | (numbers == 0) | (numbers == 1)
        valid = np.where(np.isnan(numbers), self._masks.accepts_missing[features], in_range)
        return bool(valid.all())

    def _encode_columns(self, columns: Sequence[Array], length: int, form: RowForm) -> Floats:
        points = np.empty((length, len(self.features)))
        readers = self._readers(form.container)
        for index, (reader, column) in enumerate(zip(readers, columns, strict=True)):
            # numpy would cast its own times to numbers, whatever their unit.
            is_plain = column.dtype.kind == "O" and not _TIMES & set(map(type, column))
            if not reader.feature.categories and (is_plain or column.dtype.kind in _NUMERIC_KINDS):
                with suppress(TypeError, ValueError, OverflowError):
                    points[:, index] = column
                    if self._are_codes(points[:, index], index):
                        continue
            points[:, index] = reader.codes(column.tolist())
        return points

    # One row

    def row(self, row: Any, partial: bool = False, form: RowForm | None = None) -> Row:
        """Read one instance.

        With `partial`, None leaves a feature undefined, unless the row comes from a data frame.
        Otherwise None is a missing value. `form` describes the table that the values were taken
        from, if the row itself no longer shows that.
        """
        if type(row) is np.ndarray and row.shape == self._real_shape and row.dtype == np.float64:
            # This is the commonest row of all. A NaN or a very large number fails the next test.
            values = row.tolist()
            if math.hypot(*values) <= EXACT_IN_FLOAT32 and not form:
                return Row(FullValues(values), row.copy(), self._all_defined)
        elif isinstance(row, Row):
            return row if partial else self._require_full(row)
        elif type(row) is ReadValues and row.features is self.features:
            return Row(row, row.point, self._all_defined, row.form, row.given)
        row = self._unwrapped(row)
        try:
            values = self._values(row)
        except WrongColumns as error:
            return self._collapsed(self._in_source_columns(lambda source: source.row(row), error))
        form = form or self._form(row, with_types=holds_float32(row, values))
        point, defined = self._plain_point(row, values), self._all_defined
        if point is None:
            if isinstance(row, str) or (partial and not is_always_full(row)):
                defined = np.array([value is not None for value in values], dtype=bool)
            point, values = self._read_values(values, defined, form.container)
        if isinstance(row, ReadValues):
            return self.full_row(values, point, row.form, row.given)
        (read,) = self._in_own_types(point[None], [values], form)
        if np.count_nonzero(defined) == len(values):
            return read
        return self.row(replace(read, values=tuple(read.values), defined=defined), partial)

    def from_columns(
        self, columns: list[tuple[Sequence[float], Sequence[Any]]], count: int, form: RowForm
    ) -> list[Row]:
        """Make so many full rows from the codes and the values of each feature's column."""
        codes = np.array([own for own, _ in columns], float).reshape(len(columns), count)
        rows = list(zip(*(own for _, own in columns), strict=True)) or [()] * count
        return self._in_own_types(codes.T.copy(), rows, form)

    def _in_own_types(
        self, points: Floats, rows: Sequence[Sequence[Any]], form: RowForm
    ) -> list[Row]:
        """Make full rows from codes and values, allowing for their types with `as_float64`."""
        widened, form = as_float64(self.features, points, form), form if form.types else BY_VALUE
        read = [self.full_row(values, widened[n], form) for n, values in enumerate(rows)]
        if widened is not points:
            # Unlike !=, this test is false for NaN.
            is_moved = (widened < points) | (widened > points)
            for n in np.flatnonzero(is_moved.any(axis=1)).tolist():
                triples = zip(rows[n], widened[n].tolist(), is_moved[n], strict=True)
                values = [code if moved else value for value, code, moved in triples]
                read[n] = self.full_row(values, widened[n], form, points[n])
        return read

    def full_row(
        self, values: Iterable[Any], point: Floats, form: RowForm, given: Floats | None = None
    ) -> Row:
        """Put a row together from its values and their codes."""
        read = ReadValues(values)
        read.point, read.features, read.form, read.given = point, self.features, form, given
        return Row(read, point, self._all_defined, form, given)

    def _require_full(self, row: Row) -> Row:
        if np.count_nonzero(row.defined) < len(row.values):
            raise DataError(f"{self.names[row.defined.argmin()]!r} is undefined; give it a value")
        return row

    def _plain_point(self, row: Any, values: list[Any]) -> Floats | None:
        """Return a row's point if its values are numbers that need no reading, and else None."""
        if not self._has_no_categories or self._has_times:
            return None
        if isinstance(row, np.ndarray):
            given = row.ravel()
        elif _PYTHON_NUMBERS.issuperset(map(type, values)):
            given = np.array(values)
        else:
            return None
        if given.dtype.kind not in _NUMERIC_KINDS:
            return None
        point = given.astype(np.float64)
        # A plain number survives being clipped to its range, and rounded if it must be whole.
        low, high = self._plain_range
        clipped = np.minimum(np.maximum(point, low), high)
        changed = np.floor(clipped, out=clipped, where=self._masks.discrete) != point
        if np.count_nonzero(changed):
            changed &= ~(self._masks.accepts_missing & np.isnan(point))
        return None if np.count_nonzero(changed) else point

    def _read_values(
        self, entries: list[Any], defined: Bools, container: Container
    ) -> tuple[Floats, list[Any]]:
        """Return one row's point, and its values in the form that answers have."""
        codes, values = [], []
        readers = self._readers(container)
        for reader, entry, is_defined in zip(readers, entries, defined.tolist(), strict=True):
            code, value = reader.read(entry) if is_defined else (0.0, None)
            codes.append(code)
            values.append(value)
        return np.array(codes), values

    # Containers

    def _unwrapped(self, row: Any) -> Any:
        """Return a row in one of the containers that `_values` knows."""
        if type(row) in (list, FullValues, ReadValues) or (
            type(row) is np.ndarray and row.dtype.kind == "f"
        ):
            return row
        if isinstance(row, Row):
            return row.values
        if isinstance(row, Iterator):
            return list(row)
        return Frame(row) if is_frame(row) else self.dense(row)

    def _values(self, row: Any) -> list[Any]:
        """Return one row's entries in the order of the features."""
        if type(row) is list:
            values: list[Any] = row.copy()
        elif isinstance(row, str):
            if unknown := [symbol for symbol in row if symbol not in _SYMBOLS]:
                raise DataError(f"a row given as text holds 0, 1 and _, not {unknown[0]!r}")
            values = [_SYMBOLS[symbol] for symbol in row]
        elif isinstance(row, Frame):
            if len(row) != 1:
                raise DataError(f"expected one row, but the table has {len(row)}")
            entries = row.first_row()
            values = [entries[place] for place in self.match(row.header)]
        elif hasattr(row, "keys"):
            entries = as_list(row.values() if isinstance(row, Mapping) else row)
            values = [entries[place] for place in self.match(row.keys())]
        elif isinstance(row, np.ndarray) and (row.ndim == 1 or row.shape[:-1] == (1,)):
            values = row.ravel().tolist()
        elif names := field_names(row):
            values = list(row) if self._are_in_order(names) else [row[p] for p in self.match(names)]
        elif isinstance(row, Iterable) and not isinstance(row, bytes | set | np.ndarray):
            values = list(row)
        else:
            shape = f" of shape {row.shape}" if isinstance(row, np.ndarray) else ""
            raise DataError(f"expected one row of values, not {type(row).__name__}{shape}")
        if len(values) != len(self.features):
            places, width = self._among
            values = [values[place] for place in places] if len(values) == width else values
            check_width(len(values), len(self.features))
        return values

    def _are_in_order(self, fields: Sequence[str]) -> bool:
        """Tell whether a named tuple has a field for each feature, and none in another's place.

        The names need not all match, since pandas' `itertuples` renames a column to _1, _2, and so
        on if its name is no identifier.
        """
        names = list(map(fold, self.names))
        return len(fields) == len(names) and all(
            fold(field) == name or fold(field) not in names
            for field, name in zip(fields, names, strict=True)
        )

    def _form(self, given: Any, with_types: bool = False) -> RowForm:
        """Return the container of a table or a row, and its column types if they can matter."""
        container, width = container_of(given), len(self.features)
        if not (with_types or self.depends_on_types) or isinstance(given, FullValues):
            return RowForm(container)
        if container == "list":
            # Sources read a list of floats as float64, even if each of them is a float32.
            all_integers = all(issubclass(kind, numbers.Integral) for kind in set(map(type, given)))
            return RowForm(container, ["int64"] * width if all_integers else ())
        if isinstance(given, Frame):
            types = [given.types[place] for place in self.match(given.header)]
            require_time_types(self.features, types)
            return RowForm(container, types)
        dtype = getattr(given, "dtype", object)
        if container == "matrix" or (hasattr(given, "keys") and dtype != np.dtype(object)):
            return RowForm(container, [type_name(dtype)] * width)
        types = [
            type_name(value.dtype) if hasattr(value, "dtype") else ""
            for value in self._values(given)
        ]
        return RowForm(container, types)

    # Rows that hold the source's one-hot columns in place of a category

    @cached_property
    def _source_columns(self) -> "Columns":
        return Columns(self.groups.columns)

    def _in_source_columns(self, read: Callable[["Columns"], Read], error: WrongColumns) -> Read:
        """Try `read` on the source's own columns, and report `error` if those do not fit either."""
        if any(feature.one_hot for feature in self.features):
            with suppress(WrongColumns):
                return read(self._source_columns)
        raise DataError(str(error)) from None

    def _collapsed(self, source_row: Row) -> Row:
        """Turn a row of the source's columns into one with a category for each one-hot group."""
        places = self.groups.places
        codes = self.groups.collapsed(source_row.point[None])[0].tolist()
        values = FullValues(
            source_row.values[places[index]] if index in places else feature.decode(codes[index])
            for index, feature in enumerate(self.features)
        )
        row = self.row(values)
        if not source_row.form.types:
            return row
        types = [
            source_row.form.types[places[index]] if index in places else ""
            for index in range(len(self.features))
        ]
        form = RowForm(source_row.form.container, types)
        given = source_row.given
        if given is not None:
            given = self.groups.collapsed(given[None])[0]
        return self.full_row(row.values, row.point, form, given)

    # Facts about the features, worked out once

    def _readers(self, container: Container) -> list[ValueReader]:
        known = self._readers_by_container
        if container not in known:
            known[container] = [ValueReader(feature, container) for feature in self.features]
        return known[container]

    @cached_property
    def _readers_by_container(self) -> dict[Container, list[ValueReader]]:
        return {}

    @cached_property
    def _has_no_categories(self) -> bool:
        return not any(feature.categories for feature in self.features)

    @cached_property
    def _has_times(self) -> bool:
        return any(feature.intake.time for feature in self.features)

    @cached_property
    def depends_on_types(self) -> bool:
        """Whether the source's prediction can depend on the number types of the columns."""
        rules = (feature.intake for feature in self.features)
        return any(f.float32 for f in self.features) or any(
            r.cast or r.wraps or r.time for r in rules
        )

    @cached_property
    def _among(self) -> tuple[list[int], int]:
        """The features' places among all the source's columns, and the number of those.

        There are no places unless the model leaves out the columns that it does not read.
        """
        pairs = [feature.intake.among for feature in self.features]
        return ([place for place, _ in pairs], pairs[0][1]) if pairs and all(pairs) else ([], -1)

    @cached_property
    def _real_shape(self) -> tuple[int] | None:
        """The shape of a row if every feature is a real number, and otherwise None."""
        return None if self._masks.discrete.any() else (len(self.features),)

    @cached_property
    def _masks(self) -> _Masks:
        return _Masks(
            np.array([feature.kind == "boolean" for feature in self.features], dtype=bool),
            np.array([feature.discrete for feature in self.features], dtype=bool),
            np.array([feature.accepts_missing for feature in self.features], dtype=bool),
        )

    @cached_property
    def _plain_range(self) -> tuple[Floats, Floats]:
        """For each feature, the lowest and the highest number that needs no reading."""
        boolean, largest = self._masks.boolean, float(EXACT_IN_FLOAT32)
        return np.where(boolean, 0.0, -largest), np.where(boolean, 1.0, largest)

    @cached_property
    def _all_defined(self) -> Bools:
        """The `defined` of every full row. They share it, so it is read-only."""
        return np.broadcast_to(True, len(self.features))
