"""Users' rows and tables, read as the source reads them, into codes of a model's features."""

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.errors import DataError
from xailogic.features.feature import Feature, fold
from xailogic.features.intake import BY_VALUE, EXACT_IN_FLOAT32, Container, RowForm
from xailogic.rows.float32 import as_float64
from xailogic.rows.frames import Frame, is_frame, type_name
from xailogic.rows.one_hot import Groups
from xailogic.rows.sparse import densified

_NUMBERS = {float, int, bool}
_SYMBOLS = {"0": 0, "1": 1, "_": None, "⊥": None}

Read = TypeVar("Read")


class _Misfit(DataError):
    """Other columns than the features."""


class FullValues(tuple[Any, ...]):
    """A full row that has been read. Reading it again changes nothing, and `None` stays a gap."""

    __slots__ = ()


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
    def _real_shape(self) -> tuple[int] | None:
        """That of a row, if every feature is a real number."""
        return None if any(f.discrete for f in self.features) else (len(self.features),)

    @cached_property
    def _flags(self) -> tuple[Bools, Bools, Bools]:
        """Which features are Boolean, which whole numbers, and which may be missing."""
        flags = [(f.kind == "boolean", f.discrete, f.accepts_missing) for f in self.features]
        boolean, discrete, optional = np.array(flags, dtype=bool).reshape(-1, 3).T.copy()
        return boolean, discrete, optional

    @cached_property
    def _ordinary_range(self) -> tuple[Floats, Floats]:
        boolean, largest = self._flags[0], float(EXACT_IN_FLOAT32)
        return np.where(boolean, 0.0, -largest), np.where(boolean, 1.0, largest)

    @cached_property
    def _all_defined(self) -> Bools:
        """Full rows share it, so it cannot be written to."""
        return np.broadcast_to(True, len(self.features))

    def match(self, header: Iterable[Any]) -> list[int]:
        """The position of each feature among named columns. Other columns are ignored.

        Letter case and surrounding spaces do not matter. Where the model or the columns have no
        names of their own, and are equally many, they match in order.
        """
        header = _listed(header)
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
    def _heeds_types(self) -> bool:
        return any(feature.float32 or feature.intake.cast for feature in self.features)

    def _form(self, given: Any) -> RowForm:
        """How a table or a row is given. Types are looked up only where they can matter."""
        container = _container(given)
        if not self._heeds_types or isinstance(given, FullValues):
            return RowForm(container)
        if container == "list":
            return RowForm(
                container, ["int64"] * len(self.features) if _all_integers(given) else ()
            )
        if isinstance(given, Frame):
            return RowForm(container, [given.types[place] for place in self.match(given.header)])
        dtype = getattr(given, "dtype", object)
        if container == "matrix" or (hasattr(given, "keys") and dtype != np.dtype(object)):
            return RowForm(container, [type_name(dtype)] * len(self.features))
        values = self._values(given)
        return RowForm(
            container, [type_name(v.dtype) if hasattr(v, "dtype") else "" for v in values]
        )

    def dense(self, given: Any) -> Any:
        """A sparse matrix, or a library's own kind of array, as numpy's. Anything else stays."""
        if hasattr(type(given), "num_nonmissing"):
            given = given.get_data()  # XGBoost's DMatrix
        elif hasattr(type(given), "get_features"):
            return given.get_features()  # CatBoost's Pool
        if hasattr(type(given), "tocoo"):
            return densified(self.features, given)
        # Every library reads what lies under a mask.
        return np.asarray(given) if isinstance(given, np.ndarray) else given

    def table(self, rows: Any) -> Floats:
        """The codes of a matrix, a data frame, or a sequence of rows."""
        rows = Frame(rows) if is_frame(rows) else self.dense(rows)
        try:
            return self._table(rows)
        except _Misfit as misfit:
            return self.groups.collapsed(self._by_source(lambda source: source.table(rows), misfit))

    def _table(self, rows: Any) -> Floats:
        if isinstance(rows, str | Mapping) or not hasattr(rows, "__len__"):
            raise DataError(f"expected a table of rows, not {type(rows).__name__}")
        if isinstance(rows, Frame):
            columns, form = list(map(rows.array, self.match(rows.header))), self._form(rows)
            return as_float64(self.features, self._encode(columns, len(rows), form), form)
        if isinstance(rows, np.ndarray) and rows.ndim == 2:
            return self._matrix(rows, self._form(rows))
        listed = list(map(self._unwrapped, rows))
        values = list(map(self._values, listed))
        matrix = np.array(values, dtype=object).reshape(len(listed), len(self.features))
        forms = list(map(self._form, listed))
        if all(form == forms[0] for form in forms):
            return self._matrix(matrix, forms[0] if forms else BY_VALUE)
        # numpy gives a list of rows of several types the widest of them.
        points = [
            self._matrix(matrix[[n]], RowForm(form.container)) for n, form in enumerate(forms)
        ]
        return np.concatenate(points)

    def full_rows(self, rows: Sequence[Sequence[Any]], form: RowForm) -> Floats | None:
        """The points that `row` gives, read by column; `None` if it might refuse one of them."""
        with suppress(DataError):
            points = self._matrix(np.array(rows, dtype=object).reshape(len(rows), -1), form)
            if not (np.isinf(points).any() or (points[:, self._flags[1]] % 1 > 0).any()):
                return points
        return None

    def _matrix(self, rows: Array, form: RowForm) -> Floats:
        self._check_width(rows.shape[1])
        points = rows.astype(np.float64) if self._numbers and rows.dtype.kind in "biuf" else None
        if points is None or not self._valid(points):
            points = self._encode(list(rows.T), len(rows), form)
        return as_float64(self.features, points, form)

    def _valid(self, points: Floats, which: int | slice = slice(None)) -> bool:
        boolean, optional = self._flags[0][which], self._flags[2][which]
        fits = np.where(np.isnan(points), optional, ~boolean | (points == 0) | (points == 1))
        return bool(fits.all())

    def _encode(self, columns: Sequence[Array], count: int, form: RowForm) -> Floats:
        points = np.empty((count, len(self.features)))
        for index, (feature, column) in enumerate(zip(self.features, columns, strict=True)):
            if feature.kind != "categorical" and column.dtype.kind in "biufO":
                with suppress(TypeError, ValueError, OverflowError):
                    points[:, index] = column
                    if self._valid(points[:, index], index):
                        continue
            points[:, index] = _codes(feature, column.tolist(), form.container)
        return points

    def _unwrapped(self, row: Any) -> Any:
        if type(row) in (np.ndarray, list, FullValues):
            return row
        if isinstance(row, Row):
            return row.values
        if isinstance(row, Iterator):
            return list(row)
        return Frame(row) if is_frame(row) else self.dense(row)

    def _values(self, row: Any) -> list[Any]:
        """One row's values in the model's order."""
        if type(row) is list:
            values: list[Any] = row.copy()
        elif isinstance(row, str):
            if odd := [symbol for symbol in row if symbol not in _SYMBOLS]:
                raise DataError(f"a row given as text holds 0, 1 and _, not {odd[0]!r}")
            values = [_SYMBOLS[symbol] for symbol in row]
        elif isinstance(row, Frame):
            if len(row) != 1:
                raise DataError(f"expected one row, but the table has {len(row)}")
            values = list(map(row.first_row().__getitem__, self.match(row.header)))
        elif hasattr(row, "keys"):
            given = _listed(row.values() if isinstance(row, Mapping) else row)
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

    def row(self, row: Any, partial: bool = False, form: RowForm | None = None) -> Row:
        """One instance. `form` is that of the table which its values were taken from.

        `None` is a gap, except that it leaves a feature of a partial instance undefined, unless
        the row comes from a data frame.
        """
        if type(row) is np.ndarray and row.shape == self._real_shape and row.dtype == np.float64:
            # The commonest row of all. A gap, or a number past the ordinary range, fails this test.
            if math.hypot(*(values := row.tolist())) <= EXACT_IN_FLOAT32 and not form:
                return Row(FullValues(values), row.copy(), self._all_defined)
        elif isinstance(row, Row):
            return row if partial else self._full(row)
        row = self._unwrapped(row)
        try:
            values = self._values(row)
        except _Misfit as misfit:
            own = self._by_source(lambda source: source.row(row), misfit)
            places, codes = self.groups.places, self.groups.collapsed(own.point[None])[0].tolist()
            return self.row(
                FullValues(
                    own.values[places[index]] if index in places else feature.decode(codes[index])
                    for index, feature in enumerate(self.features)
                )
            )
        form = form or self._form(row)
        point, defined = None, self._all_defined
        if self._numbers and (
            isinstance(row, np.ndarray) or _NUMBERS.issuperset(map(type, values))
        ):
            given = row.ravel() if isinstance(row, np.ndarray) else np.array(values)
            point = given.astype(np.float64) if given.dtype.kind in "biuf" else None
        if point is None or not self._ordinary(point):
            if isinstance(row, str) or (partial and not _is_full(row)):
                defined = np.array([value is not None for value in values], dtype=bool)
            point, values = self._encoded(values, defined, form.container)
        if form.types:
            given, point = point, as_float64(self.features, point[None], form)[0]
            for index in ((point < given) | (point > given)).nonzero()[0].tolist():
                values[index] = point.item(index)
        if np.count_nonzero(defined) == len(values):
            return Row(FullValues(values), point, defined)
        return self.row(Row(tuple(values), point, defined), partial)

    def _full(self, row: Row) -> Row:
        if np.count_nonzero(row.defined) < len(row.values):
            raise DataError(f"{self.names[row.defined.argmin()]!r} is undefined; give it a value")
        return row

    def _ordinary(self, point: Floats) -> bool:
        """Whether numbers are their own codes, and can stay in the row as they are given."""
        (low, high), (_, whole, optional) = self._ordinary_range, self._flags
        nearest = np.minimum(np.maximum(point, low), high)
        odd = np.floor(nearest, out=nearest, where=whole) != point
        return not (np.count_nonzero(odd) and np.count_nonzero(odd & ~(optional & np.isnan(point))))

    def _encoded(
        self, values: list[Any], defined: Bools, container: Container
    ) -> tuple[Floats, list[Any]]:
        """One row's codes, and its values in the form that our answers have."""
        codes, tidy = [], []
        for feature, value, given in zip(self.features, values, defined.tolist(), strict=True):
            code, value = _read(feature, value, container) if given else (0.0, None)
            codes.append(code)
            tidy.append(value)
        return np.array(codes), tidy


def _codes(feature: Feature, values: list[Any], container: Container) -> list[float]:
    """Of one column, which usually repeats a few values."""

    def code(value: Any) -> float:
        return feature.encode(feature.meant_by(value, container))

    with suppress(DataError, TypeError):
        return list(map(lru_cache(None, typed=True)(code), values))
    codes: list[float] = []
    try:
        codes += map(code, values)
    except DataError as error:
        raise DataError(f"row {len(codes)}: {error}") from None
    return codes


def _read(feature: Feature, value: Any, container: Container) -> tuple[float, Any]:
    """One value's code, and its tidy form."""
    if isinstance(value, float) and math.isfinite(value) and not feature.discrete:
        return float(value), float(value)
    value = feature.meant_by(value.item() if isinstance(value, np.generic) else value, container)
    if math.isinf(code := feature.encode(value)) and not feature.intake.infinite:
        raise DataError(f"{feature.name!r} must be finite, not {code!r}")
    if feature.integer and code % 1 > 0:
        raise DataError(f"{feature.name!r} must be a whole number, not {code!r}")
    return code, _tidy(feature, value, code)


def _listed(items: Any) -> list[Any]:
    """pandas gives its labels and values several times faster in one call than one by one."""
    return list(items.to_list() if hasattr(items, "to_list") else items)


def _container(given: Any) -> Container:
    if type(given) is list:
        return "list"
    if isinstance(given, np.ndarray):
        return "frame" if given.dtype.names else "matrix"
    if isinstance(given, Frame):
        return "frame" if given.is_pandas else "arrow"
    by_name = isinstance(given, FullValues) or hasattr(given, "keys") or _field_names(given)
    return "frame" if by_name else "list"


def _is_full(row: Any) -> bool:
    """Whether a row has been read, or is a frame's, where `None` is a gap."""
    return isinstance(row, FullValues | Frame) or (hasattr(row, "keys") and hasattr(row, "dtype"))


def _all_integers(row: Iterable[Any]) -> bool:
    return all(issubclass(kind, numbers.Integral) for kind in set(map(type, row)))


def _field_names(row: Any) -> Sequence[str]:
    """Those of a named tuple or of a numpy record."""
    return (row.dtype.names or ()) if isinstance(row, np.void) else getattr(row, "_fields", ())


def _tidy(feature: Feature, value: Any, code: float) -> Any:
    """A given value as the source takes it: a number for a text, 3 for the category 3.0, or NaN."""
    if code == len(feature.categories) > 0 or feature.hidden_codes:
        numbered = isinstance(feature.categories[0], int) or feature.hidden_codes
        whole = isinstance(value, float) and numbered
        return feature.marked(int(value) if whole and value.is_integer() else value)
    return feature.decode(code) if code.is_integer() else code
