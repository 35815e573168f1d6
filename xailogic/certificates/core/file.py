"""Reading a certificate's JSON. Its *head* is all of it but the claims and the checksum."""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from xailogic.certificates.core.parsing import canonical
from xailogic.errors import DataError

FORMAT, VERSION = "xailogic-certificate", 3


class Parts(NamedTuple):
    """The parts of a certificate of any version, of which only the format has been checked."""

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
