"""A model as JSON values. `formats.saved` reads them back."""

import hashlib
import json
import math
from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.models.weights import numeral

if TYPE_CHECKING:
    from xailogic.models.model import Model

FORMAT = "xailogic-model"
VERSION = 1


def stored(value: Any) -> Any:
    """A part of a model in strict JSON. A number that readers would round becomes an object."""
    if type(value) is int and abs(value) < 2**53:
        return value
    if isinstance(value, np.generic):
        return stored(value.item())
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
        parts = {field.name: stored(getattr(value, field.name)) for field in fields(value)}
        return {"type": type(value).__name__, **parts}
    raise ModelError(f"{value!r} cannot be saved: a label or a category must be text or a number")


def document(model: "Model") -> dict[str, Any]:
    parts = {field.name: stored(getattr(model, field.name)) for field in fields(model)}
    return {"format": FORMAT, "version": VERSION, "language": model.language, **parts}


def json_text(model: "Model") -> str:
    return json.dumps(document(model), allow_nan=False, separators=(",", ":"))


def model_hash(model: "Model") -> str:
    """The SHA-256 of a model's saved form, which saving and loading keep."""
    return hashlib.sha256(json_text(model).encode()).hexdigest()
