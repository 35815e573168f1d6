"""Float32-safe numbers, which stay on their side of a threshold when stored with less precision.

A *cell* is a range of one feature's values between two of a model's thresholds.

An answer is often cast to float32, or kept in a spreadsheet with 15 digits, before someone tries it
on the model. A number is *float32-safe* in a cell if it has at most 15 digits, and every such copy
of it lies in the cell too. Rounding is monotone, so a cell's safe numbers lie between two ends.

A witness is float32-safe wherever it can be. An answer that claims to be nearest moves to a safe
number only if that is within `step_limit`, and otherwise says that it needs float64.
"""

import math
from functools import lru_cache

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.features.feature import Feature
from xailogic.features.floats import LARGEST_SINGLE, rounded_up, single_cuts
from xailogic.features.intake import EXACT_IN_FLOAT32

DIGITS = 15
"""How many significant digits a spreadsheet keeps."""
ROOM = 4e-7
"""Two numbers that differ by this share of their size are still apart in float32."""

_MOST_STEPS = 2
"""How many float32 steps past a threshold a nearest value may lie. The next float32 is up to one
step away, and the text that a CSV writer gives it may be half a step short of it."""
_FLOAT64_PER_FLOAT32 = 2**29
_LEAST_FLOAT32 = 2.0**-149

Differences = tuple[tuple[float, ...], ...]
"""A feature's `float32_differs`: the ranges in which a Pipeline scales a float32 otherwise."""


def step_limit(edge: float, far: float) -> float:
    """Return the furthest that a nearest value may go from the edge of its range towards `far`."""
    reach = _MOST_STEPS * max(math.ulp(edge) * _FLOAT64_PER_FLOAT32, _LEAST_FLOAT32)
    return min(far, edge + reach) if far > edge else max(far, edge - reach)


def in_spreadsheet(values: Floats) -> Floats:
    """Round numbers to the digits that a spreadsheet keeps."""
    return np.array([float(f"{value:.{DIGITS}g}") for value in values.tolist()])


def _as_float32(values: Floats) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _readings(singles: Array) -> list[Floats]:
    """Read float32s back in three ways: exactly, from a spreadsheet, and from a CSV file's text."""
    exact = singles.astype(np.float64)
    return [exact, in_spreadsheet(exact), singles.astype(str).astype(np.float64)]


def copies(features: tuple[Feature, ...], point: Floats) -> Floats:
    """Return a row for each way in which a stored point may come back, as its source sees it."""
    readings = _readings(_as_float32(point))
    stored = readings[0]
    scaled = stored.copy()
    for index, feature in enumerate(features):
        for low, high, *read_as in feature.float32_differs:
            if read_as and low < stored[index] <= high:
                scaled[index] = read_as[0]
    return np.array([scaled, *readings, in_spreadsheet(point)])


def as_written(feature: Feature, column: Floats) -> Floats:
    """Undo the reading of a float32 column, which replaced each number that a Pipeline misreads.

    Such a number lay in a range of a few float32 steps, and is taken to be the shortest one there.
    """
    written = column.copy()
    for low, high, *read_as in feature.float32_differs:
        if read_as and math.isfinite(low) and math.isfinite(high):
            replaced = column == read_as[0]
            if replaced.any():
                texts = (f"{(low + high) / 2:.{digits}g}" for digits in range(1, DIGITS + 1))
                inside = (float(text) for text in texts if low < float(np.float32(text)) <= high)
                written[replaced] = 0.0 if low < 0 <= high else next(inside, read_as[0])
    return written


def float32_safe_ends(feature: Feature, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """Return the first and last float32-safe number of each range. They cross if it has none."""
    differs, integer = feature.float32_differs, feature.integer
    first, last = _safe_ends(differs, integer, least, 1), _safe_ends(differs, integer, most, -1)
    has_none = (np.isnan(first) | np.isnan(last)) & ~np.isnan(least)
    return np.where(has_none, np.inf, first), np.where(has_none, -np.inf, last)


def float32_safe_range(feature: Feature, least: float, most: float) -> tuple[float, float]:
    """Return the first and the last float32-safe number of one range.

    If the range has none, they cross or one of them is NaN, so that `first <= last` is false.
    """
    return first_safe(feature, least, 1), first_safe(feature, most, -1)


def first_safe(feature: Feature, end: float, direction: int) -> float:
    """Return the first float32-safe number from one end of a range, or NaN if there is none.

    The direction is 1 from a lower end, and -1 from an upper one.
    """
    return _safe_end(feature.float32_differs, feature.integer, end, direction)


def is_clear_of(feature: Feature, number: float, end: float, direction: int) -> bool:
    """Tell whether a number is at or past `first_safe`."""
    differs, size = feature.float32_differs, abs(number)
    if not differs and size < LARGEST_SINGLE / 2 and float(f"{number:.{DIGITS}g}") == number:
        # Trying the number's own copies is far quicker than finding the first safe number.
        if direction * (number - end) > max(ROOM * size, 4 * _LEAST_FLOAT32):
            return True
        readings = _readings(np.array([number], np.float32))
        if all(direction * (reading.item() - end) >= 0 for reading in readings):
            return True
    safe = first_safe(feature, end, direction)
    return number >= safe if direction > 0 else number <= safe


@lru_cache(maxsize=1 << 14)
def _safe_end(differs: Differences, integer: bool, end: float, direction: int) -> float:
    """Do `_safe_ends` for one end. Row after row meets the same thresholds, so it is cached."""
    if not differs and abs(end) < EXACT_IN_FLOAT32 and end % 1 == 0:
        # Every copy of a small whole number is exact.
        return end
    return _safe_ends(differs, integer, np.array([end]), direction).item()


def _safe_ends(differs: Differences, integer: bool, ends: Floats, direction: int) -> Floats:
    """Find the nearest safe number above each end, or below it for direction -1. NaN is none."""
    safe_ends = _moved_inwards(differs, ends, direction)
    # A Pipeline that overflows in float32 misreads every number from some point on.
    with np.errstate(invalid="ignore"):
        safe_ends[direction * (safe_ends - ends) > LARGEST_SINGLE / 4] = np.nan
    return np.ceil(direction * safe_ends) * direction if integer else safe_ends


def _moved_inwards(differs: Differences, ends: Floats, direction: int) -> Floats:
    """Move each end to the first number of 15 digits whose every copy is at or past that end."""
    ends, fits_float32 = ends.copy(), abs(ends) < LARGEST_SINGLE / 2
    edges, onwards = ends[fits_float32], np.float32(direction * np.inf)
    singles = _as_float32(edges)
    unsettled = np.arange(len(edges))
    with np.errstate(over="ignore"):
        while len(unsettled):
            tried = singles[unsettled]
            falls_short = (direction * (_readings(tried) - edges[unsettled]) < 0).any(axis=0)
            misread, beyond = _misread(differs, tried, direction)
            singles[unsettled] = np.where(misread, beyond, tried)
            singles[unsettled[falls_short]] = np.nextafter(tried[falls_short], onwards)
            unsettled = unsettled[falls_short | misread]
    # The numbers that round to a float32 begin half a step before it.
    before = single_cuts(direction * singles, strict=True)
    ends[fits_float32] = np.maximum(direction * edges, np.nextafter(before, np.inf)) * direction
    return direction * rounded_up(direction * ends, DIGITS)


def _misread(differs: Differences, singles: Array, direction: int) -> tuple[Bools, Array]:
    """Mark the float32s that a Pipeline scales across a threshold, and give the next one to try."""
    if not differs:
        return np.zeros(len(singles), dtype=bool), singles
    lows, highs = np.array([interval[:2] for interval in differs]).T
    places = np.searchsorted(highs, singles).clip(max=len(highs) - 1)
    inside = (lows[places] < singles) & (singles <= highs[places]) & np.isfinite(singles)
    step = np.nextafter(singles, np.float32(direction * np.inf))
    if direction > 0:
        return inside, np.maximum(step, _as_float32(highs[places]))
    return inside, np.minimum(step, _as_float32(lows[places]))
