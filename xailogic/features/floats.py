"""Finding and rounding exact boundaries among floating-point numbers.

A library rounds as it computes, so the value at which its prediction changes is seldom the
threshold that it stores. The true boundary is found by bisection on the *ranks* of floats, which
number them all in order. That takes at most 64 steps, whatever the size of the numbers.
"""

import math
import operator
import sys
from bisect import bisect_left
from collections.abc import Callable
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from functools import cache, lru_cache

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints

LARGEST = sys.float_info.max
_LARGEST_FRACTION = Fraction(LARGEST)
LARGEST_SINGLE = float(np.finfo(np.float32).max)
_SCORES_PER_STEP = 128
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
"""The powers of ten that a float holds exactly."""
_context = cache(Context)


def rounded(value: float, digits: int, rounding: str) -> float:
    """Round a number to so many significant digits, in one of the `decimal` module's modes."""
    return float(_context(digits, rounding).create_decimal(repr(float(value))))


def rounded_up(values: Floats, digits: int) -> Floats:
    """Round each of many numbers up to so many significant digits, which are at most 15."""
    with np.errstate(all="ignore"):
        places = np.nan_to_num(digits - 1 - np.floor(np.log10(abs(values))))
        scales = _POWERS_OF_TEN[places.clip(0, len(_POWERS_OF_TEN) - 1).astype(np.int64)]
        counts = np.rint(values * scales)
        # A quotient of two exact floats is the float nearest to that decimal.
        results = (counts + (counts / scales < values)) / scales
    # Where the scale did not give exactly so many digits, the slow way takes over.
    others = ~((10.0 ** (digits - 1) < abs(counts)) & (abs(counts) < 10.0**digits))
    results[others] = [rounded(value, digits, ROUND_CEILING) for value in values[others].tolist()]
    return np.asarray(results)


@lru_cache(maxsize=4096)
def decimal(value: float) -> Fraction:
    """Return the exact number that a float prints as. For 0.1, that is one tenth."""
    return Fraction(Decimal(repr(float(value))))


def greatest_float(limit: Fraction) -> float:
    """Return the greatest float that prints as a number no greater than the limit."""
    near = float(max(-_LARGEST_FRACTION, min(_LARGEST_FRACTION, limit)))
    return near if decimal(near) <= limit else math.nextafter(near, -math.inf)


def _swap_bits_and_rank(bits: Ints) -> Ints:
    """Turn a float's bits into its rank among all floats, or a rank back into bits."""
    return np.where(bits < 0, -(2**63) - bits, bits)


def last_true(holds: Callable[[Floats], Bools], count: int, reach: float = LARGEST) -> Floats:
    """Find, for each of `count` tests, the greatest float64 at which it holds.

    `holds` takes one number for each test. Each test must be true up to some point, and false above
    it. The answer is `inf` for one that holds at `reach`, and `-inf` for one that fails at
    `-reach`.
    """
    ends = np.full(count, reach)
    with np.errstate(all="ignore"):
        always, never = holds(ends), ~holds(-ends)
        low, high = (
            _swap_bits_and_rank((-ends).view(np.int64)),
            _swap_bits_and_rank(ends.view(np.int64)),
        )
        while (low + 1 < high).any():
            # This is the mean of the two ranks, in a form that cannot overflow.
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            held = holds(_swap_bits_and_rank(middle).view(np.float64))
            low, high = np.where(held, middle, low), np.where(held, high, middle)
    return np.select([always, never], [np.inf, -np.inf], _swap_bits_and_rank(low).view(np.float64))


def single_cuts(thresholds: Array, strict: bool = False) -> Floats:
    """Move thresholds on float32 values into cuts on float64 values.

    `x <= cut` holds exactly where `float32(x) <= threshold` does, or `<` if `strict`. The cut lies
    halfway between the last float32 that passes and the next one.
    """
    down, up = np.float32(-np.inf), np.float32(np.inf)
    with np.errstate(all="ignore"):
        near = thresholds.astype(np.float32)
        past = near >= thresholds if strict else near > thresholds
        last = np.where(past, np.nextafter(near, down), near)
        # Past the largest float32, numbers round to infinity as if it were the next power of two.
        ends = np.clip(np.array([last, np.nextafter(last, up)], np.float64), -(2.0**128), 2.0**128)
        halfway = (ends[0] + ends[1]) / 2
        rounds_down = halfway.astype(np.float32) == last
        cuts = np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf))
    return np.where(last == up, np.inf, np.where(past & (near == down), -np.inf, cuts))


def last_score(holds: Callable[[Array], Bools], base: Array) -> float:
    """Find the greatest score, in the float type of `base`, at which a test holds.

    The test must be true up to some score, and false above it. The answer is infinite if the test
    holds everywhere or nowhere.
    """
    kind = base.dtype.type
    reach = np.float64(np.finfo(kind).max)
    low, high = _swap_bits_and_rank(np.array([-reach, reach]).view(np.int64)).tolist()
    with np.errstate(all="ignore"):
        # One call tests many scores in about the time of one, so this takes few steps.
        while True:
            ranks = [*range(low, high, max(1, (high - low) // _SCORES_PER_STEP)), high]
            scores = _swap_bits_and_rank(np.array(ranks, np.int64)).view(np.float64).astype(kind)
            held = holds(scores)
            if held[-1]:
                return math.inf
            if not held[0]:
                return -math.inf
            passed = bisect_left(held.tolist(), True, key=operator.not_)
            low, high = ranks[passed - 1], ranks[passed]
            if low + 1 == high:
                return float(scores[passed - 1])


def exponential(values: Array) -> Array:
    """Compute exp as the C library does, from which numpy's own can differ in the last bit."""
    with np.errstate(over="ignore"):
        if values.dtype == np.float64:
            # For a complex argument numpy calls the C library.
            return np.asarray(np.exp(values.astype(np.complex128)).real)
        return np.asarray(np.exp(values.astype(np.float64)).astype(values.dtype))
