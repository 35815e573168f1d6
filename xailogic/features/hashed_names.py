"""Categories that CatBoost knows only by the hash of their names.

The hash is the low half of CityHash64, version 1.0.2, by Geoff Pike and Jyrki Alakuijala. The
private functions here compute it, and their arithmetic has no meaning beyond mixing bits.

A category whose name is lost gets a *placeholder name*: a text with the same hash, which CatBoost
cannot tell from the real one. So an answer that holds it can still be passed to CatBoost.
"""

import string
from itertools import count
from typing import Any

import numpy as np

HIDDEN = "(hidden)"
"""The second half of every placeholder name."""

_MASK = (1 << 64) - 1
_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557
_MIX = 0x9DDFEA08EB382D69
_PLAIN = f"{string.ascii_letters}{string.digits}#$&*.:?^_~".encode()
"""The bytes that a placeholder name may start with. None of them needs quoting in a table."""


def name_hash(name: str) -> int:
    """Return the 32-bit hash by which CatBoost knows a category's name."""
    text = name.encode(errors="surrogatepass")
    if len(text) <= 32:
        return _short(text) % 2**32
    return (_medium(text) if len(text) <= 64 else _long(text)) % 2**32


def text_with_hash(wanted: int) -> str:
    """Return a placeholder name that has this hash.

    The 64-bit hash of 16 bytes can be run backwards to the first 8, given the last 8. Only its low
    half is fixed, so high halves are tried in turn until those first 8 bytes are plain characters.
    """
    inverse, last = pow(_MIX, -1, 1 << 64), _word(HIDDEN.encode(), 0)
    other, plain = _rotated(last + 16, 16), np.isin(np.arange(256), list(_PLAIN))
    for start in count(0, 1 << 14):
        hashes = np.arange(start, start + (1 << 14), dtype=np.uint64) << 32 | wanted
        inner = _shift_mix((hashes ^ last) * inverse) * inverse ^ other
        first = (_shift_mix(inner) * inverse ^ other).astype("<u8").view(np.uint8).reshape(-1, 8)
        plain_starts = first[plain[first].all(axis=1)]
        if len(plain_starts):
            break
    return str(plain_starts[0].tobytes().decode()) + HIDDEN


def _word(text: bytes, at: int, size: int = 8) -> int:
    """Read a little-endian integer at a position, which counts from the end if it is negative."""
    return int.from_bytes(text[at : at + size or None], "little")


def _rotated(value: int, by: int) -> int:
    """Rotate a 64-bit word to the right."""
    value &= _MASK
    return (value >> by | value << 64 - by) & _MASK


def _shift_mix(value: Any) -> Any:
    """Mix the high bits of a 64-bit word into its low ones. Doing so twice undoes it."""
    value = value & _MASK
    return value ^ value >> 47


def _hash_pair(u: int, v: int) -> int:
    """Hash two 64-bit words into one."""
    return int(_shift_mix((v ^ _shift_mix((u ^ v) * _MIX)) * _MIX) * _MIX & _MASK)


def _short(text: bytes) -> int:
    """Hash up to 32 bytes."""
    size = len(text)
    if size > 16:
        a, b = _word(text, 0) * _K1, _word(text, 8)
        c, d = _word(text, -8) * _K2, _word(text, -16) * _K0
        first = _rotated(a - b, 43) + _rotated(c, 30) + d
        return _hash_pair(first, a + _rotated(b ^ _K3, 20) - c + size)
    if size > 8:
        return _hash_pair(_word(text, 0), _rotated(_word(text, -8) + size, size)) ^ _word(text, -8)
    if size >= 4:
        return _hash_pair(size + (_word(text, 0, 4) << 3), _word(text, -4, 4))
    if size:
        y, z = text[0] + (text[size // 2] << 8), size + (text[-1] << 2)
        return int(_shift_mix(y * _K2 ^ z * _K3) * _K2)
    return _K2


def _medium(text: bytes) -> int:
    """Hash 33 to 64 bytes."""

    def half(a: int, second: int, third: int, z: int) -> tuple[int, int]:
        total = a + second + third
        turned = _rotated(a + z, 52) + _rotated(a, 37) + _rotated(a + second, 7)
        return total + z, turned + _rotated(total, 31)

    start = _word(text, 0) + (len(text) + _word(text, -16)) * _K0
    v = half(start, *(_word(text, at) for at in (8, 16, 24)))
    w = half(_word(text, 16) + _word(text, -32), *(_word(text, at) for at in (-24, -16, -8)))
    return int(_shift_mix(_shift_mix((v[0] + w[1]) * _K2 + (w[0] + v[1]) * _K0) * _K0 + v[1]) * _K2)


def _long(text: bytes) -> int:
    """Hash more than 64 bytes, 64 at a time."""

    def block(at: int, a: int, b: int) -> tuple[int, int]:
        first, second, third, last = (_word(text, at + step) for step in range(0, 32, 8))
        a += first
        total = a + second + third
        return total + last, _rotated(b + a + last, 21) + _rotated(total, 44) + a

    y = _word(text, -16) ^ _K1
    v, w = block(-64, len(text), y), block(-32, len(text) * _K1, _K0)
    z = (_word(text, -56) ^ _K0) + _shift_mix(v[1]) * _K1
    x, y = _rotated(z + _word(text, 0), 39) * _K1, _rotated(y, 33) * _K1
    for at in range(0, len(text) - 64, 64):
        x = _rotated(x + y + v[0] + _word(text, at + 16), 37) * _K1 ^ w[1]
        y = _rotated(y + v[1] + _word(text, at + 48), 42) * _K1 ^ v[0]
        z = _rotated(z ^ w[0], 33)
        v, w = block(at, v[1] * _K1 & _MASK, x + w[0]), block(at + 32, z + w[1], y)
        x, z = z, x
    return _hash_pair(_hash_pair(v[0], w[0]) + _shift_mix(y) * _K1 + z, _hash_pair(v[1], w[1]) + x)
