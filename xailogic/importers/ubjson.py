"""Parse the part of Universal Binary JSON (UBJSON) that XGBoost writes.

Reading it here keeps a damaged file away from native code, and needs no XGBoost.
"""

import struct
from typing import Any

import numpy as np

_CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
"""The code of Python's `struct` for each marker that starts a number."""
_NUMBERS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_ELEMENTS = {marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = dict(zip(b"ZTF", [None, True, False], strict=True))
_OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _STRING, _TYPED, _COUNTED = b"{}[]S$#"


def loads(content: bytes) -> Any:
    """Parse a document. An array of one number type becomes a numpy array."""

    # Each of these readers takes a position, and returns what is there and the position after it.
    def length(at: int) -> tuple[int, int]:
        number = _NUMBERS[content[at]]
        (count,) = number.unpack_from(content, at + 1)
        if type(count) is not int or not 0 <= count < len(content) - at - number.size:
            raise IndexError
        return count, at + 1 + number.size

    def text(at: int) -> tuple[str, int]:
        count, at = length(at)
        return content[at : at + count].decode(), at + count

    def array(at: int) -> tuple[Any, int]:
        if content[at] == _TYPED:
            kind, (count, at) = _ELEMENTS[content[at + 1]], length(at + 3)
            return np.frombuffer(content, kind, count, at), at + count * kind.itemsize
        items: list[Any] = []
        if content[at] == _COUNTED:
            count, at = length(at + 1)
            for _ in range(count):
                item, at = value(at)
                items.append(item)
            return items, at
        while content[at] != _ARRAY_END:
            item, at = value(at)
            items.append(item)
        return items, at + 1

    def value(at: int) -> tuple[Any, int]:
        marker, at = content[at], at + 1
        if marker == _ARRAY:
            return array(at)
        if marker == _STRING:
            return text(at)
        if marker == _OBJECT:
            entries = {}
            while content[at] != _OBJECT_END:
                key, at = text(at)
                entries[key], at = value(at)
            return entries, at + 1
        if marker in _CONSTANTS:
            return _CONSTANTS[marker], at
        return _NUMBERS[marker].unpack_from(content, at)[0], at + _NUMBERS[marker].size

    try:
        return value(0)[0]
    except (IndexError, struct.error):
        raise ValueError("it ends too early") from None
    except KeyError:
        raise ValueError("it is not valid UBJSON") from None
