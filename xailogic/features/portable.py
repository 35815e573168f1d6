"""Numbers that stay on their side of a threshold when they are stored with less precision.

An answer is cast to float32, or kept in a spreadsheet with 15 digits, before someone tries it on
the model. A number is *portable* in a cell if it has at most 15 digits, and every such copy of it
lies in the cell too. Rounding is monotone, so a cell's portable numbers are those between two ends.
"""

from functools import lru_cache

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.features.feature import Feature
from xailogic.features.floats import LARGEST_SINGLE, rounded_up, single_cuts

DIGITS = 15
ROOM = 4e-7
"""Two numbers that differ by this share of their size are still apart in float32."""

Differences = tuple[tuple[float, ...], ...]
"""A feature's `float32_differs`."""


def in_spreadsheet(values: Floats) -> Floats:
    return np.array([float(f"{value:.{DIGITS}g}") for value in values.tolist()])


def _single(values: Floats) -> Array:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)


def _readings(singles: Array) -> list[Floats]:
    """Float32s as they are, in a spreadsheet, and as the text that a CSV writer gives them."""
    exact = singles.astype(np.float64)
    return [exact, in_spreadsheet(exact), singles.astype(str).astype(np.float64)]


def copies(features: tuple[Feature, ...], point: Floats) -> Floats:
    """A row for each way in which a point may come back, as the codes that its source then sees."""
    readings = _readings(_single(point))
    scaled = readings[0].copy()
    for index, feature in enumerate(features):
        for low, high, *stand_in in feature.float32_differs:
            if stand_in and low < readings[0][index] <= high:
                scaled[index] = stand_in[0]
    return np.array([scaled, *readings, in_spreadsheet(point)])


def portable_ends(feature: Feature, least: Floats, most: Floats) -> tuple[Floats, Floats]:
    """The first and last portable number of each range. They cross where it holds none."""
    differs, integer = feature.float32_differs, feature.integer
    first, last = _portable(differs, integer, least, 1), _portable(differs, integer, most, -1)
    lost = (np.isnan(first) | np.isnan(last)) & ~np.isnan(least)
    return np.where(lost, np.inf, first), np.where(lost, -np.inf, last)


def portable_range(feature: Feature, least: float, most: float) -> tuple[float, float]:
    """As `portable_ends`, for one range. If it holds none, they cross or one is NaN."""
    differs, integer = feature.float32_differs, feature.integer
    return _portable_end(differs, integer, least, 1), _portable_end(differs, integer, most, -1)


@lru_cache(maxsize=1 << 14)
def _portable_end(differs: Differences, integer: bool, end: float, direction: int) -> float:
    """Rules end at the same thresholds row after row."""
    return _portable(differs, integer, np.array([end]), direction).item()


def _portable(differs: Differences, integer: bool, ends: Floats, direction: int) -> Floats:
    """From each end, the nearest portable number upwards or downwards. NaN if there is none."""
    found = _inwards(differs, ends, direction)
    # A Pipeline that overflows in float32 misreads every number from some point on.
    with np.errstate(invalid="ignore"):
        found[direction * (found - ends) > LARGEST_SINGLE / 4] = np.nan
    return np.ceil(direction * found) * direction if integer else found


def _inwards(differs: Differences, ends: Floats, direction: int) -> Floats:
    ends, held = ends.copy(), abs(ends) < LARGEST_SINGLE / 2
    edges, onwards = ends[held], np.float32(direction * np.inf)
    singles = _single(edges)
    unsettled = np.arange(len(edges))
    with np.errstate(over="ignore"):
        while len(unsettled):
            tried = singles[unsettled]
            behind = (direction * (_readings(tried) - edges[unsettled]) < 0).any(axis=0)
            misread, beyond = _misread(differs, tried, direction)
            singles[unsettled] = np.where(misread, beyond, tried)
            singles[unsettled[behind]] = np.nextafter(tried[behind], onwards)
            unsettled = unsettled[behind | misread]
    # The numbers that round to a float32 begin half a step before it.
    before = single_cuts(direction * singles, strict=True)
    ends[held] = np.maximum(direction * edges, np.nextafter(before, np.inf)) * direction
    return direction * rounded_up(direction * ends, DIGITS)


def _misread(differs: Differences, singles: Array, direction: int) -> tuple[Bools, Array]:
    """Which float32s a Pipeline scales across a threshold, and the next float32 to try for each."""
    if not differs:
        return np.zeros(len(singles), dtype=bool), singles
    lows, highs = np.array([interval[:2] for interval in differs]).T
    places = np.searchsorted(highs, singles).clip(max=len(highs) - 1)
    inside = (lows[places] < singles) & (singles <= highs[places]) & np.isfinite(singles)
    step = np.nextafter(singles, np.float32(direction * np.inf))
    if direction > 0:
        return inside, np.maximum(step, _single(highs[places]))
    return inside, np.minimum(step, _single(lows[places]))
