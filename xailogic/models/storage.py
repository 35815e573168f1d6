"""The parts of a model as JSON values and back. Each is checked against its declared type."""

import hashlib
import json
import math
import types
from collections.abc import Hashable, Sequence
from dataclasses import fields, is_dataclass
from datetime import date
from fractions import Fraction
from functools import cache
from typing import (
    Any,
    ClassVar,
    Literal,
    Protocol,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from numpy.typing import NDArray

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features import dates
from xailogic.models.exact_numbers import exact, numeral

FORMAT = "xailogic-model"
VERSION = 1

_DTYPES = ("bool", "int32", "int64", "float32", "float64", "object")
_ENTRIES = {"b": tuple[bool, ...], "i": tuple[int, ...], "f": tuple[float, ...]}

_hints = cache(get_type_hints)


class _Saved(Protocol):
    """A model, which imports this module."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def language(self) -> str: ...


def stored(value: Any) -> Any:
    """A part of a model in strict JSON. A number that readers would round becomes an object."""
    if type(value) is int and abs(value) < 2**53:
        return value
    if isinstance(value, np.generic):
        value = dates.python_value(value)
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if type(value) is int and abs(value) < 2**53:
        return value
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | Fraction):
        return {"exact": numeral(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, np.ndarray):
        plain = value.dtype.kind in "bi" or (value.dtype.kind == "f" and np.isfinite(value).all())
        entries = value.ravel().tolist()
        return {
            "dtype": value.dtype.name,
            "shape": list(value.shape),
            "data": entries if plain else stored(entries),
        }
    if isinstance(value, list | tuple):
        return list(map(stored, value))
    if is_dataclass(value):
        return {"type": type(value).__name__, **_stored_fields(value)}
    raise ModelError(
        f"{value!r} cannot be saved: a label or a category must be text, a number or a date"
    )


def _stored_fields(value: Any) -> dict[str, Any]:
    """A field with the metadata `optional` is left out at its default, as older files have it."""
    return {
        field.name: stored(getattr(value, field.name))
        for field in fields(value)
        if not (field.metadata.get("optional") and getattr(value, field.name) == field.default)
    }


def document(model: _Saved) -> dict[str, Any]:
    parts = _stored_fields(model)
    return {"format": FORMAT, "version": VERSION, "language": model.language, **parts}


def json_text(model: _Saved) -> str:
    return _compact(document(model))


def _compact(parts: dict[str, Any]) -> str:
    return json.dumps(parts, allow_nan=False, separators=(",", ":"))


def model_hash(model: _Saved) -> str:
    """The SHA-256 of a model's saved form, which saving and loading keep.

    It leaves out the features' intake, which says how rows are read and not what the model is.
    """
    parts = document(model)
    for feature in parts["features"]:
        feature.pop("intake", None)
    return hashlib.sha256(_compact(parts).encode()).hexdigest()


def restored(value: Any, hint: Any, where: str, kinds: Sequence[type] = ()) -> Any:
    """The inverse of `stored`, for a value that should have the type `hint`.

    `kinds` are the dataclasses that may stand for an abstract `hint`. A class with a `from_saved`
    method is built by that, which checks what its constructor takes on trust.
    """
    if type(value) is hint:
        return value
    origin, options = get_origin(hint), get_args(hint)
    if hint == int | tuple[int, ...]:
        return restored(value, options[isinstance(value, list)], where)
    if isinstance(value, dict) and "type" in value:
        for kind in (hint, *options, *kinds) if origin in (None, Union, types.UnionType) else ():
            named = isinstance(kind, type) and kind.__name__ == value["type"]
            if named and is_dataclass(kind) and issubclass(kind, hint):
                return _build(kind, restored_fields(value, kind, where), where)
    elif isinstance(value, dict) and "dtype" in value and origin in (np.ndarray, NDArray):
        return _array(value, where)
    elif isinstance(value, dict) and len(value) == 1 and hint in (int, float, Hashable):
        if "exact" in value and isinstance(number := exact(value["exact"]), hint):
            return number
        if hint is Hashable and (day := dates.from_iso(str(value.get("date")))):
            return day
        if value.get("float") in ("inf", "-inf", "nan") and hint is not int:
            return float(value["float"])
    elif isinstance(value, list) and (origin is tuple or hint is Hashable):
        item = options[0] if options else Hashable
        if set(map(type, value)) <= {item}:
            return tuple(value)
        return tuple(restored(entry, item, f"{where}[{n}]") for n, entry in enumerate(value))
    elif isinstance(value, list) and len(value) == len(getattr(hint, "_fields", ())) > 0:
        parts = zip(hint._fields, value, _hints(hint).values(), strict=True)
        return _build(hint, {name: restored(v, part, where) for name, v, part in parts}, where)
    elif (
        (origin is Literal and value in options)
        or (value is None and type(None) in options)
        or (hint is float and type(value) is int)
        or (hint is Hashable and isinstance(value, Hashable))
    ):
        return value
    raise ModelError(f"{where} cannot be {value!r:.60}")


def restored_fields(
    given: dict[str, Any], kind: Any, where: str, kinds: Sequence[type] = ()
) -> dict[str, Any]:
    """The arguments for a dataclass."""
    names = [f.name for f in fields(kind) if f.name in given or not f.metadata.get("optional")]
    hints = _hints(kind)
    if absent := [name for name in names if name not in given]:
        raise ModelError(f"{where} has no {absent[0]!r}")
    return {name: restored(given[name], hints[name], f"{where}.{name}", kinds) for name in names}


def _array(given: dict[str, Any], where: str) -> Array:
    try:
        dtype, data = _DTYPES[_DTYPES.index(given["dtype"])], given["data"]
        if dtype == "object":
            data = [exact(restored(entry, Hashable, where)) for entry in data]
        else:
            data = restored(data, _ENTRIES[np.dtype(dtype).kind], where)
        return np.array(data, dtype=dtype).reshape(given["shape"])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ModelError(f"{where} is not an array with a dtype, a shape and its data") from None


def _build(kind: Any, parts: dict[str, Any], where: str) -> Any:
    try:
        return getattr(kind, "from_saved", kind)(**parts)
    except (IndexError, TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{where} is damaged: {error}") from None
