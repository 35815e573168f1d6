"""Categories that CatBoost knows only by the hash of their names.

The hash is the low half of CityHash64, version 1.0.2, by Geoff Pike and Jyrki Alakuijala. A
category whose name is lost gets a *stand-in*: a text with the same hash, which CatBoost cannot tell
from it.
"""

import string
from itertools import count
from typing import Any

import numpy as np

HIDDEN = "(hidden)"
"""The second half of every stand-in."""

_MASK = (1 << 64) - 1
_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_MIX = 0x9DDFEA08EB382D69
_PLAIN = f"{string.ascii_letters}{string.digits}#$&*.:?^_~".encode()
"""The bytes that a stand-in may start with: none that a table would need quoted."""


def name_hash(name: str) -> int:
    text = name.encode(errors="surrogatepass")
    return (_short if len(text) <= 32 else _medium if len(text) <= 64 else _long)(text) % 2**32


def text_with_hash(wanted: int) -> str:
    """A text with this hash.

    The hash of 16 bytes can be run backwards to their first 8. That is done for one high half of
    the hash after another, until those 8 are plain characters.
    """
    inverse, last = pow(_MIX, -1, 1 << 64), _word(HIDDEN.encode(), 0)
    other, plain = _rotated(last + 16, 16), np.isin(np.arange(256), list(_PLAIN))
    for start in count(0, 1 << 14):
        hashes = np.arange(start, start + (1 << 14), dtype=np.uint64) << 32 | wanted
        inner = _folded((hashes ^ last) * inverse) * inverse ^ other
        first = (_folded(inner) * inverse ^ other).astype("<u8").view(np.uint8).reshape(-1, 8)
        if len(found := first[plain[first].all(axis=1)]):
            break
    return str(found[0].tobytes().decode()) + HIDDEN


def _word(text: bytes, at: int, size: int = 8) -> int:
    return int.from_bytes(text[at : at + size or None], "little")


def _rotated(value: int, by: int) -> int:
    value &= _MASK
    return (value >> by | value << 64 - by) & _MASK


def _folded(value: Any) -> Any:
    value = value & _MASK
    return value ^ value >> 47


def _joined(u: int, v: int) -> int:
    return int(_folded((v ^ _folded((u ^ v) * _MIX)) * _MIX) * _MIX & _MASK)


def _short(text: bytes) -> int:
    size = len(text)
    if size > 16:
        a, b = _word(text, 0) * _K1, _word(text, 8)
        c, d = _word(text, -8) * _K2, _word(text, -16) * _K0
        first = _rotated(a - b, 43) + _rotated(c, 30) + d
        return _joined(first, a + _rotated(b ^ _K3, 20) - c + size)
    if size > 8:
        return _joined(_word(text, 0), _rotated(_word(text, -8) + size, size)) ^ _word(text, -8)
    if size >= 4:
        return _joined(size + (_word(text, 0, 4) << 3), _word(text, -4, 4))
    if size:
        y, z = text[0] + (text[size // 2] << 8), size + (text[-1] << 2)
        return int(_folded(y * _K2 ^ z * _K3) * _K2)
    return _K2


def _medium(text: bytes) -> int:
    def half(a: int, second: int, third: int, z: int) -> tuple[int, int]:
        total = a + second + third
        turned = _rotated(a + z, 52) + _rotated(a, 37) + _rotated(a + second, 7)
        return total + z, turned + _rotated(total, 31)

    start = _word(text, 0) + (len(text) + _word(text, -16)) * _K0
    v = half(start, *(_word(text, at) for at in (8, 16, 24)))
    w = half(_word(text, 16) + _word(text, -32), *(_word(text, at) for at in (-24, -16, -8)))
    return int(_folded(_folded((v[0] + w[1]) * _K2 + (w[0] + v[1]) * _K0) * _K0 + v[1]) * _K2)


def _long(text: bytes) -> int:
    def block(at: int, a: int, b: int) -> tuple[int, int]:
        first, second, third, last = (_word(text, at + step) for step in range(0, 32, 8))
        a += first
        total = a + second + third
        return total + last, _rotated(b + a + last, 21) + _rotated(total, 44) + a

    y = _word(text, -16) ^ _K1
    v, w = block(-64, len(text), y), block(-32, len(text) * _K1, _K0)
    z = (_word(text, -56) ^ _K0) + _folded(v[1]) * _K1
    x, y = _rotated(z + _word(text, 0), 39) * _K1, _rotated(y, 33) * _K1
    for at in range(0, len(text) - 64, 64):
        x = _rotated(x + y + v[0] + _word(text, at + 16), 37) * _K1 ^ w[1]
        y = _rotated(y + v[1] + _word(text, at + 48), 42) * _K1 ^ v[0]
        z = _rotated(z ^ w[0], 33)
        v, w = block(at, v[1] * _K1 & _MASK, x + w[0]), block(at + 32, z + w[1], y)
        x, z = z, x
    return _joined(_joined(v[0], w[0]) + _folded(y) * _K1 + z, _joined(v[1], w[1]) + x)
