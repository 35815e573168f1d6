"""Saving the parts of a model as JSON values, and restoring them.

The parts are dataclasses, and the format follows their fields. On the way back, each value is
checked against its field's declared type, so a file can make nothing but those dataclasses. A field
with the metadata "optional" is left out at its default, which keeps older files valid.
`docs/model-files.md` describes the format.
"""

import hashlib
import json
import math
import types
from collections.abc import Hashable, Sequence
from dataclasses import Field, fields, is_dataclass
from datetime import date
from fractions import Fraction
from functools import cache
from typing import Any, Literal, Protocol, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features import dates
from xailogic.models.exact_numbers import exact, numeral

FORMAT = "xailogic-model"
VERSION = 1

_EXACT_IN_FLOAT64 = 2**53
"""Many readers of JSON hold every number as a float64, and would round an integer past this."""
_ARRAY_TYPES = ("bool", "int32", "int64", "float32", "float64", "object")
_DATA_HINTS = {"b": tuple[bool, ...], "i": tuple[int, ...], "f": tuple[float, ...]}
"""The type of an array's data, by numpy's letter for its kind."""

_field_hints = cache(get_type_hints)


class _Model(Protocol):
    """What this module needs of `Model`, which it cannot import because that imports it."""

    inner: Any

    @property
    def language(self) -> str: ...


def stored(value: Any) -> Any:
    """Convert a part of a model to strict JSON.

    A number that JSON would lose or round becomes an object, and so does a date.
    """
    if isinstance(value, np.generic):
        value = dates.python_value(value)
    if type(value) is int and abs(value) < _EXACT_IN_FLOAT64:
        return value
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int | Fraction):
        return {"exact": numeral(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, date):
        return {"date": value.isoformat()}
    if isinstance(value, np.ndarray):
        kind, entries = value.dtype.kind, value.ravel().tolist()
        is_plain = kind in "bi" or (kind == "f" and np.isfinite(value).all())
        data = entries if is_plain else stored(entries)
        return {"dtype": value.dtype.name, "shape": list(value.shape), "data": data}
    if isinstance(value, list | tuple):
        return list(map(stored, value))
    if is_dataclass(value):
        return {"type": type(value).__name__, **_stored_fields(value)}
    raise ModelError(
        f"{value!r} cannot be saved: a label or a category must be text, a number or a date"
    )


def _saved_fields(kind: Any) -> list[Field[Any]]:
    return [field for field in fields(kind) if field.metadata.get("saved", True)]


def _stored_fields(value: Any) -> dict[str, Any]:
    return {
        field.name: stored(getattr(value, field.name))
        for field in _saved_fields(value)
        if not (field.metadata.get("optional") and getattr(value, field.name) == field.default)
    }


def document(model: _Model) -> dict[str, Any]:
    """Return a whole model as the JSON object that its file holds."""
    parts = _stored_fields(model.inner)
    return {"format": FORMAT, "version": VERSION, "language": model.language, **parts}


def json_text(model: _Model) -> str:
    """Return the text of a model's JSON file."""
    return _compact(document(model))


def _compact(parts: dict[str, Any]) -> str:
    return json.dumps(parts, allow_nan=False, separators=(",", ":"))


def model_hash(model: _Model) -> str:
    """Return the SHA-256 of a model's saved form, which is the same after saving and loading.

    It leaves out the features' intake, which says how rows are read and not what the model is.
    """
    parts = document(model)
    for feature in parts["features"]:
        feature.pop("intake", None)
    return hashlib.sha256(_compact(parts).encode()).hexdigest()


def restored(value: Any, hint: Any, where: str, kinds: Sequence[type] = ()) -> Any:
    """Undo `stored` for a value that should have the type `hint`.

    `where` names the value in errors. `kinds` are the dataclasses that may stand for an abstract
    `hint`.
    """
    if type(value) is hint:
        return value
    origin, options = get_origin(hint), get_args(hint)
    if hint == int | tuple[int, ...]:
        return restored(value, tuple[int, ...] if isinstance(value, list) else int, where)
    if isinstance(value, dict):
        return _from_object(value, hint, where, kinds)
    if isinstance(value, list):
        return _from_list(value, hint, where)
    if (
        (origin is Literal and value in options)
        or (value is None and type(None) in options)
        or (hint is float and type(value) is int)
        or (hint is Hashable and isinstance(value, Hashable))
    ):
        return value
    raise _wrong_type(value, where)


def _wrong_type(value: Any, where: str) -> ModelError:
    return ModelError(f"{where} cannot be {value!r:.60}")


def _from_object(value: dict[str, Any], hint: Any, where: str, kinds: Sequence[type]) -> Any:
    """Restore a dataclass, an array, or a number or a date that JSON has no form for."""
    origin = get_origin(hint)
    if "type" in value:
        is_class_or_union = origin in (None, Union, types.UnionType)
        for kind in (hint, *get_args(hint), *kinds) if is_class_or_union else ():
            is_named = isinstance(kind, type) and kind.__name__ == value["type"]
            if is_named and is_dataclass(kind) and issubclass(kind, hint):
                return _build(kind, restored_fields(value, kind, where), where)
    elif "dtype" in value and origin in (np.ndarray, NDArray):
        return _array(value, where)
    elif len(value) == 1 and hint in (int, float, Hashable):
        if "exact" in value and isinstance(number := exact(value["exact"]), hint):
            return number
        if value.get("float") in ("inf", "-inf", "nan") and hint is not int:
            return float(value["float"])
        if hint is Hashable and (day := dates.from_iso(str(value.get("date")))):
            return day
    raise _wrong_type(value, where)


def _from_list(value: list[Any], hint: Any, where: str) -> Any:
    """Restore a tuple or a named tuple."""
    if get_origin(hint) is tuple or hint is Hashable:
        item_hint = Hashable if hint is Hashable else get_args(hint)[0]
        if set(map(type, value)) <= {item_hint}:
            return tuple(value)
        return tuple(restored(item, item_hint, f"{where}[{n}]") for n, item in enumerate(value))
    if value and len(value) == len(getattr(hint, "_fields", ())):
        named = zip(_field_hints(hint).items(), value, strict=True)
        parts = {name: restored(item, item_hint, where) for (name, item_hint), item in named}
        return _build(hint, parts, where)
    raise _wrong_type(value, where)


def restored_fields(
    given: dict[str, Any], kind: Any, where: str, kinds: Sequence[type] = ()
) -> dict[str, Any]:
    """Restore the arguments for the constructor of the dataclass `kind`."""
    names = [
        f.name for f in _saved_fields(kind) if f.name in given or not f.metadata.get("optional")
    ]
    hints = _field_hints(kind)
    if absent := [name for name in names if name not in given]:
        raise ModelError(f"{where} has no {absent[0]!r}")
    return {name: restored(given[name], hints[name], f"{where}.{name}", kinds) for name in names}


def _array(given: dict[str, Any], where: str) -> Array:
    try:
        dtype, data = given["dtype"], given["data"]
        if dtype not in _ARRAY_TYPES:
            raise ValueError(dtype)
        if dtype == "object":
            data = [exact(restored(entry, Hashable, where)) for entry in data]
        else:
            data = restored(data, _DATA_HINTS[np.dtype(dtype).kind], where)
        return np.array(data, dtype=dtype).reshape(given["shape"])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ModelError(f"{where} is not an array with a dtype, a shape and its data") from None


def _build(kind: Any, parts: dict[str, Any], where: str) -> Any:
    """Construct a part, by its `from_saved` if it has one.

    That method checks what the plain constructor takes on trust from an importer.
    """
    try:
        return getattr(kind, "from_saved", kind)(**parts)
    except (IndexError, TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{where} is damaged: {error}") from None
