"""The part of Universal Binary JSON that XGBoost writes.

Reading it here keeps a damaged file away from native code, and needs no XGBoost.
"""

import io
from typing import Any

import numpy as np

_NUMBERS = {
    marker.encode(): np.dtype(f">{kind}")
    for marker, kind in zip("iUIlLdD", ["i1", "u1", "i2", "i4", "i8", "f4", "f8"], strict=True)
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    """The document, with arrays of one number type as numpy arrays."""
    stream = io.BytesIO(content)

    def take(count: int) -> bytes:
        if not 0 <= count <= len(content) - stream.tell():
            raise ValueError("it ends too early")
        return stream.read(count)

    def length(marker: bytes) -> int:
        if marker not in _NUMBERS:
            raise ValueError(f"byte {stream.tell()} is not valid UBJSON")
        return int.from_bytes(take(_NUMBERS[marker].itemsize), signed=marker != b"U")

    def array(marker: bytes) -> Any:
        if marker == b"$":
            kind, _ = _NUMBERS[take(1)], take(1)
            return np.frombuffer(take(length(take(1)) * kind.itemsize), kind)
        if marker == b"#":
            return [value(take(1)) for _ in range(length(take(1)))]
        items = []
        while marker != b"]":
            items.append(value(marker))
            marker = take(1)
        return items

    def value(marker: bytes) -> Any:
        if marker == b"{":
            keys = (take(length(start)).decode() for start in iter(lambda: take(1), b"}"))
            return {key: value(take(1)) for key in keys}
        if marker == b"[":
            return array(take(1))
        if marker == b"S":
            return take(length(take(1))).decode()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker in (b"d", b"D"):
            return np.frombuffer(take(_NUMBERS[marker].itemsize), _NUMBERS[marker]).item()
        return length(marker)

    return value(take(1))
