"""State linear constraints of any size exactly, on solvers whose integers have 32 bits.

As in written addition, the low digits of the weights are summed apart, and pass a carry on to the
high digits.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

LIMIT = 2**30
"""The absolute weights of each part total less than this, and so does its bound."""


def split(
    terms: Iterable[tuple[int, Key]], bound: int, fresh: Callable[[], Key]
) -> list[tuple[list[tuple[int, Key]], int]]:
    """Split `sum(weight * key) >= bound`, over 0/1 keys, into constraints on small integers.

    Returns the parts as (terms, bound), lowest digit first. They read new carry keys, taken from
    `fresh`. Some values of the carries meet all the parts exactly when the constraint holds. No
    part repeats a key or has a weight of zero.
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
            # What is left always holds (0 >= 0) or never does (0 >= 1).
            return [*parts, ([], 1 if bound > most else 0)]
        # As little as possible is split off, so that the top part alone prunes well.
        needed = (most - least).bit_length() - LIMIT.bit_length() + 2
        # The low part, with its carry, must itself stay within the limit.
        affordable = (LIMIT // (8 * len(rest) + 16)).bit_length() - 1
        base = 2 ** min(needed, affordable)
        low, high = [], []
        for weight, key in rest:
            digit = weight % base if weight > 0 else -(-weight % base)
            if digit:
                low.append((digit, key))
            if weight != digit:
                high.append(((weight - digit) // base, key))
        bound, low_bound = divmod(bound, base)
        # The carry is at most (low sum - low_bound) // base; it is written from its least value.
        first, last = ((total - low_bound) // base for total in _range(low))
        carry = [(2**place, fresh()) for place in range((last - first).bit_length())]
        if carry:
            carried_off = [(-base * weight, key) for weight, key in carry]
            parts.append((low + carried_off, low_bound + base * first))
        rest, bound = high + carry, bound - first


def _range(terms: list[tuple[int, Key]]) -> tuple[int, int]:
    """Return the least and the greatest value that a sum can take."""
    least = sum(weight for weight, _ in terms if weight < 0)
    most = sum(weight for weight, _ in terms if weight > 0)
    return least, most
