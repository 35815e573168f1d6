"""Strict reading of a certificate's JSON, and the text of a value in a printed statement."""

import hashlib
import json
import math
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, TypeVar

from xailogic.errors import DataError

FORMAT, VERSION = "xailogic-certificate", 3
T = TypeVar("T")


class Rejected(Exception):
    """Some part of a certificate does not show what it should."""


def require(condition: object, fault: str) -> None:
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


class Parts(NamedTuple):
    """A certificate of any version. Its `head` is all of it but the claims and the checksum."""

    head: dict[str, Any]
    claims: Iterable[Any]
    checksum: Callable[[], Any]
    """Returns the checksum that the file states. Call it after the last claim is read."""


def sha256(value: Any) -> str:
    """Return the SHA-256 of a JSON value, however it was laid out."""
    return hashlib.sha256(canonical(value).encode()).hexdigest()


def parts_of(text: bytes, name: str) -> Parts:
    """Split a certificate's text into its parts, or raise `DataError`."""
    head = parsed(text, name)
    if not isinstance(head, dict) or head.get("format") != FORMAT:
        raise DataError(f"{name} is not in the format {FORMAT}")
    if type(version := head.get("version")) is not int or not 1 <= version <= VERSION:
        raise DataError(f"{name} has format version {version!r:.40}; 1 to {VERSION} are known")
    for part, kind in {"model": dict, "model hash": str, "claims": list, "checksum": str}.items():
        if not isinstance(head.get(part), kind) or not head[part]:
            raise DataError(f"{name} is damaged: it has no {part}")
    claims, checksum = head.pop("claims"), head.pop("checksum")
    return Parts(head, claims, lambda: checksum)


def parsed(text: bytes, name: str) -> Any:
    """Parse JSON. A repeated key is refused, since readers differ on which of its values counts."""

    def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(entries := dict(pairs)) < len(pairs):
            raise ValueError("an object has the same key twice")
        return entries

    try:
        return json.loads(text, object_pairs_hook=without_duplicates)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{name} is damaged, or no certificate: {error}") from None
