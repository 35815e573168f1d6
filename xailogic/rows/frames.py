"""Data frames of any library, read column by column through narwhals."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import DataError


def is_frame(given: Any) -> bool:
    """Tell whether something is a data frame, without the cost of importing any library."""
    return hasattr(type(given), "columns") and hasattr(given, "__len__")


class Frame:
    """A frame of pandas, polars, Arrow or another library that narwhals knows."""

    def __init__(self, native: Any) -> None:
        import narwhals.stable.v2 as narwhals

        self.is_pandas: bool = narwhals.dependencies.is_pandas_like_dataframe(native)
        labels = list(native.columns) if self.is_pandas else None
        if labels is not None and not native.columns.is_unique:
            # narwhals refuses a label that occurs twice, even on columns that are never read.
            native = native.set_axis(range(len(labels)), axis=1)
        try:
            known = narwhals.from_native(native, eager_only=True, pass_through=True)
            if not isinstance(known, narwhals.DataFrame):
                known = narwhals.from_arrow(native, backend="pyarrow")
        except (TypeError, ValueError) as error:
            raise DataError(f"this {type(native).__name__} cannot be read: {error}") from None
        self._frame = known
        self._keys: list[Any] = known.columns
        self.header: list[Any] = self._keys if labels is None else labels

    def __len__(self) -> int:
        return len(self._frame)

    def array(self, place: int) -> Array:
        """Return a column as numbers, with NaN where one is missing, or else as objects."""
        column = self._frame.get_column(self._keys[place])
        if column.dtype.is_numeric() or self.types[place] == "bool":
            return np.asarray(column.to_numpy())
        return np.fromiter(column.to_list(), object, len(column))

    def values(self, place: int) -> list[Any]:
        """Return a column as a list of Python's own values."""
        return self._frame.get_column(self._keys[place]).to_list()

    def first_row(self) -> Sequence[Any]:
        return self._frame.row(0) if self.is_pandas else self._frame.rows()[0]

    def selected(self, names: Sequence[Any]) -> Any:
        """Return the columns with these names, as a frame of the original library."""
        return self._frame[:, list(map(self.header.index, names))].to_native()

    @cached_property
    def types(self) -> list[str]:
        """The name that numpy has for each column's type, or "category"."""
        if self.is_pandas:
            # narwhals does not tell pandas' nullable numbers from numpy's, and scikit-learn does.
            return list(map(type_name, self._frame.to_native().dtypes))
        return list(map(_arrow_type_name, self._frame.schema.dtypes()))

    @property
    def categories(self) -> dict[int, list[Any]]:
        """The categories of each column whose type lists them in a fixed order, by position."""
        found = {}
        for place, kind in enumerate(self.types):
            if kind != "category":
                continue
            column = self._frame.get_column(self._keys[place])
            if hasattr(column.dtype, "categories"):
                found[place] = list(column.dtype.categories)
            elif self.is_pandas:
                found[place] = column.cat.get_categories().to_list()
        return found


_NUMPY_NAMES = {
    "boolean": "bool",
    "categorical": "category",
    "enum": "category",
    "date": "datetime64[D]",
    "datetime": "datetime64",
    "duration": "timedelta64",
}


def _arrow_type_name(kind: Any) -> str:
    """Return numpy's name for one of narwhals' types. A time zone is written as pandas does."""
    name = str(kind).lower().partition("(")[0]
    parts = [getattr(kind, part, None) for part in ("time_unit", "time_zone")]
    unit = ", ".join(filter(None, parts))
    return _NUMPY_NAMES.get(name, name) + (f"[{unit}]" if unit else "")


@lru_cache
def _numpy_name(dtype: np.dtype[Any]) -> str:
    """Look up a type's name once. numpy works it out anew, which is slower than reading a row."""
    return dtype.name


def type_name(dtype: Any) -> str:
    """Return numpy's name for a type.

    pandas' nullable numbers count as 64 bits wide, as they do in scikit-learn.
    """
    if isinstance(dtype, np.dtype):
        return _numpy_name(dtype)
    if hasattr(dtype, "subtype") and hasattr(dtype, "fill_value"):
        return type_name(dtype.subtype)
    widest = {"f": "float64", "i": "int64", "u": "uint64", "b": "boolean"}
    return widest.get(getattr(dtype, "kind", ""), str(dtype).lower())
