"""Strict reading of JSON values, and their text in a printed statement."""

import json
import math
from collections.abc import Collection
from typing import Any, TypeVar

T = TypeVar("T")


class Rejected(Exception):
    """Some part of a certificate does not show what it should."""


def require(condition: object, fault: str) -> None:
    """Raise `Rejected` with the given message unless the condition is true."""
    if not condition:
        raise Rejected(fault)


def typed(value: Any, kind: type[T], what: str) -> T:
    """Return a value that has exactly this type. A Boolean does not pass for an integer."""
    if type(value) is not kind:
        raise Rejected(f"{what} cannot be {value!r:.60}")
    return value


def fields(value: Any, what: str, *keys: str, optional: Collection[str] = ()) -> list[Any]:
    """Return an object's values under `keys`. It may have no other key but the optional ones."""
    for key in typed(value, dict, what).keys() - {*keys, *optional}:
        raise Rejected(f"{what} has the unknown key {key!r:.40}")
    for key in keys:
        require(key in value, f"{what} has no {key!r}")
    return [value[key] for key in keys]


def one_of(value: Any, what: str, *words: str) -> str:
    """Return a text that is one of the given words."""
    require(typed(value, str, what) in words, f"{what} cannot be {value!r:.60}")
    return str(value)


def number(value: Any, what: str, least: float = -math.inf, most: float = math.inf) -> float:
    """Return a finite number in a range. An integer must be one that a float holds exactly."""
    is_float = type(value) in (int, float) and math.isfinite(value) and float(value) == value
    if not (is_float and least <= value <= most):
        raise Rejected(f"{what} cannot be {value!r:.60}")
    return float(value)


def canonical(value: Any) -> str:
    """Return the one JSON text of a value that hashes are taken of."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False)


def value_text(value: Any) -> str:
    """Return a label or a number in full. Text is quoted, so it cannot pass for our own words."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 change" or "2 changes"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"
