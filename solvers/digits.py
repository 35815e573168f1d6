"""Exact linear constraints on solvers whose integers have 32 bits."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

LIMIT = 2**30
"""A part's absolute weights total less than this, and so does its bound."""


def split(
    terms: Iterable[tuple[int, Key]], bound: int, fresh: Callable[[], Key]
) -> list[tuple[list[tuple[int, Key]], int]]:
    """Turn `sum(weight * key) >= bound`, over 0/1 keys, into such constraints on small integers.

    The parts, lowest digit first, can be met by some values of the carry keys taken from `fresh`
    exactly when the constraint holds. No part repeats a key or has a weight of zero.
    """
    merged: dict[Key, int] = {}
    for weight, key in terms:
        merged[key] = merged.get(key, 0) + weight
    rest = [(weight, key) for key, weight in merged.items() if weight]
    parts: list[tuple[list[tuple[int, Key]], int]] = []
    while True:
        least, most = _range(rest)
        if most - least < LIMIT and abs(bound) < LIMIT:
            return [*parts, (rest, bound)]
        if not least < bound <= most:
            return [*parts, ([], int(bound > most))]
        # As little as possible is split off, so that the top part alone prunes well.
        needed = (most - least).bit_length() - LIMIT.bit_length() + 2
        base = 2 ** min(needed, (LIMIT // (8 * len(rest) + 16)).bit_length() - 1)
        digits = [(w % base if w > 0 else -(-w % base), w, key) for w, key in rest]
        low = [(digit, key) for digit, _, key in digits if digit]
        high = [((w - digit) // base, key) for digit, w, key in digits if w != digit]
        bound, low_bound = divmod(bound, base)
        # The carry is at most (low sum - low_bound) // base; it is written from its least value.
        first, last = ((total - low_bound) // base for total in _range(low))
        carry = [(2**place, fresh()) for place in range((last - first).bit_length())]
        if carry:
            parts.append((low + [(-base * w, key) for w, key in carry], low_bound + base * first))
        rest, bound = high + carry, bound - first


def _range(terms: list[tuple[int, Key]]) -> tuple[int, int]:
    return sum(w for w, _ in terms if w < 0), sum(w for w, _ in terms if w > 0)
