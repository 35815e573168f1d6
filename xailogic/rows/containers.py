"""The containers in which rows arrive: lists, arrays, sparse matrices and the libraries' own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats
from xailogic.errors import DataError
from xailogic.features import dates
from xailogic.features.feature import Feature
from xailogic.features.intake import Container, RowForm
from xailogic.rows.frames import Frame


class FullValues(tuple[Any, ...]):
    """The values of a full row that has already been read.

    Reading it again changes nothing. In particular, None stays a missing value or a category, and
    does not leave the feature undefined.
    """

    __slots__ = ()


class ReadValues(FullValues):
    """`FullValues` that remember what their `Row` holds, so that they need not be read again."""

    point: Floats
    features: tuple[Feature, ...] | None
    """The features whose codes `point` has, or None if the values have to be read again."""
    form: RowForm
    given: Floats | None

    def __getstate__(self) -> dict[str, Any]:
        """Pickle only what the values themselves do not say."""
        return {"features": None, "form": self.form, "given": self.given}


def container_of(given: Any) -> Container:
    """Return the kind of container that a row or a table is."""
    if type(given) is list:
        return "list"
    if isinstance(given, np.ndarray):
        return "frame" if given.dtype.names else "matrix"
    if isinstance(given, Frame):
        return "frame" if given.is_pandas else "arrow"
    is_by_name = isinstance(given, FullValues) or hasattr(given, "keys") or field_names(given)
    return "frame" if is_by_name else "list"


def is_always_full(row: Any) -> bool:
    """Tell whether a row cannot be partial, because it is a frame's or has already been read."""
    is_series = hasattr(row, "keys") and hasattr(row, "dtype")
    return is_series or isinstance(row, FullValues | Frame)


def holds_float32(row: Any, values: list[Any]) -> bool:
    """Tell whether any of a row's values is given as a float32. In a list, that does not count."""
    if type(row) is list:
        return False
    if isinstance(row, Frame):
        return "float32" in row.types
    return getattr(row, "dtype", None) == np.float32 or np.float32 in map(type, values)


def field_names(row: Any) -> Sequence[str]:
    """Return the field names of a named tuple or a numpy record, and nothing for other rows."""
    return (row.dtype.names or ()) if isinstance(row, np.void) else getattr(row, "_fields", ())


def as_list(items: Any) -> list[Any]:
    """Return the items as a list. pandas gives them several times faster in one call."""
    return list(items.to_list() if hasattr(items, "to_list") else items)


def is_sparse(rows: Any) -> bool:
    """Tell whether rows are one of SciPy's sparse matrices."""
    return hasattr(type(rows), "tocoo")


def as_dense(features: Sequence[Feature], given: Any) -> Any:
    """Convert a sparse matrix, a DMatrix, a Pool or a special array to a plain numpy array.

    Anything else is returned unchanged. Rows that carry an offset to the score are refused.
    """
    if hasattr(type(given), "get_base_margin"):
        _refuse_offsets(given.get_base_margin(), "DMatrix has a base_margin")
        given = given.get_data()
    elif hasattr(type(given), "get_baseline"):
        _refuse_offsets(given.get_baseline(), "Pool has a baseline")
        return given.get_features()
    if is_sparse(given):
        return _from_sparse(features, given)
    if not isinstance(given, np.ndarray):
        return given
    if given.dtype.kind in "Mm" and not any(feature.categories for feature in features):
        require_time_types(features, [given.dtype.name] * len(features))
        return np.fromiter(np.asarray(given).flat, object, given.size).reshape(given.shape)
    if given.dtype.kind in "Mm":
        times = np.fromiter(map(dates.canonical, np.asarray(given).flat), object, given.size)
        return times.reshape(given.shape)
    # This drops any mask, since every library reads the values under it.
    return np.asarray(given)


def require_time_types(features: Sequence[Feature], types: Sequence[str]) -> None:
    """Refuse a column of times in another unit than a feature's, as the source would misread it."""
    for feature, kind in zip(features, types, strict=True):
        own = feature.intake.time
        is_time = own and kind.startswith(("datetime", "timedelta"))
        if is_time and dates.without_zone(kind) != dates.without_zone(own):
            raise DataError(
                f"{feature.name!r} has the type {kind}, but had {own} in the data, and the source"
                " counts a column's own units; convert the column"
            )


def _refuse_offsets(offsets: Any, what: str) -> None:
    if np.size(offsets):
        raise DataError(
            f"this {what}, an offset to each row's score that is no feature of the model, so"
            " answers would not match the source's predictions; pass the rows without it to ask"
            " about the model with no offset"
        )


def _from_sparse(features: Sequence[Feature], sparse: Any) -> Array:
    """Fill in the entries that a sparse matrix does not store, with 0 or NaN as the source does."""
    matrix: Array = sparse.toarray()
    rules = {feature.intake.absent for feature in features}
    if rules <= {"zero"}:
        return matrix
    stored = sparse.tocoo(copy=True)
    if "only zero" in rules:
        zeros = stored.data == 0
        if zeros.any():
            matrix = matrix.astype(np.float64)
            matrix[stored.row[zeros], stored.col[zeros]] = np.nextafter(0, 1)
        return matrix
    stored.data[:] = 1
    absent = stored.toarray() == 0
    if "refused" in rules and absent.any():
        raise DataError(
            "the source's steps treat an absent entry of a sparse matrix unlike any value,"
            " so its rows must be dense"
        )
    return np.where(absent, np.float32(np.nan), matrix)
