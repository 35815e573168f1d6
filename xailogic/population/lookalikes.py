"""Made-up rows that resemble a population's, to be shown in place of anyone's record."""

import math
from collections.abc import Iterator, Mapping
from decimal import ROUND_HALF_EVEN

import numpy as np

from xailogic.arrays import Bools, Floats
from xailogic.features.floats import rounded
from xailogic.features.space import Axis, CellSet, Space, members
from xailogic.population.population import SHOWN_DIGITS, SMALLEST_GROUP, Population

_TRIES = 200
"""How many points of a box are tried."""
_DIGITS = 4
"""The significant digits of a made-up number, where the data has no precision of its own."""


def lookalikes(population: Population, around: Bools) -> Iterator[Floats]:
    """Yield an endless stream of made-up points near the rows marked in `around`.

    Each point blends the nearest neighbours of one such row, at the population's precision.

    Each number lies between two neighbours' values. Each category, and each group of dummy columns,
    is one neighbour's. A blend may happen to be a real row, which the caller must check.
    """
    rng, seeds = np.random.default_rng(0), np.flatnonzero(around)
    columns = np.arange(len(population.features))
    is_numeric = np.array([feature.kind == "numeric" for feature in population.features])
    while seeds.size:
        near = population.points[population.nearest(population.points[rng.choice(seeds)])]
        # Each column takes two different neighbours, so that no one's own number is copied.
        shuffled = rng.random((len(near), len(columns))).argsort(axis=0)
        first, second = near[shuffled[[0, -1]], columns]
        blended = is_numeric & np.isfinite(first) & np.isfinite(second)
        point = first.copy()
        point[blended] += (second[blended] - first[blended]) * rng.random(blended.sum())
        for feature in np.flatnonzero(is_numeric & np.isfinite(point)).tolist():
            code = point.item(feature) if blended[feature] else _blurred(point.item(feature))
            places = population.decimals[feature]
            point[feature] = float(f"{code:.{_DIGITS}g}") if places is None else round(code, places)
        for group in population.dummy_groups:
            dummies = list(group.features)
            point[dummies] = near[shuffled[0, dummies[0]], dummies]
        yield point


def _blurred(code: float) -> float:
    """Round a number that is one row's own value, so that it no longer identifies that row."""
    return rounded(code, SHOWN_DIGITS, ROUND_HALF_EVEN)


def plausible_code(
    population: Population | None, feature: int, axis: Axis, cell: int, near: float
) -> float:
    """Return a code in a cell, close to `near`, and at the population's precision if one fits."""
    code = axis.typical(cell, near)
    places = None if population is None else population.decimals[feature]
    if places is None or not math.isfinite(code):
        return code
    fitting = (short for short in _roundings(code, places) if axis.cell(short) == cell)
    return next(fitting, code)


def lifelike(space: Space, box: Mapping[int, CellSet], population: Population) -> Floats | None:
    """Return a point of a box, near the population's medians, that is no one's record.

    Return `None` if every point that was tried is one, as when the data holds all of a small box.
    """
    rng, float32_safe = np.random.default_rng(0), space.holding(space.float32_safe)
    described, options = set(population.described), []
    for feature, axis in enumerate(space.axes):
        cells = box.get(feature, axis.everything)
        # Cells that can hold a float32-safe number are preferred, if the box has any.
        cells = (cells & float32_safe.get(feature, cells)) or cells
        column = population.points[:, feature] if feature in described else np.zeros(0)
        options.append(_ordinary_codes(axis, cells, column, population.decimals[feature]))
    point = np.array([codes[0] for codes in options])
    free = [feature for feature, codes in enumerate(options) if len(codes) > 1]
    for _ in range(_TRIES):
        if not population.has(point):
            return point
        if not free:
            break
        feature = rng.choice(free)
        point[feature] = rng.choice(options[feature])
    return None


def _ordinary_codes(
    axis: Axis, cells: CellSet, column: Floats, decimals: int | None
) -> list[float]:
    """List codes in some cells, with those that are most ordinary in a column first."""
    present = column[np.isfinite(column)]
    if axis.feature.kind != "numeric" or not present.size:
        counts = np.bincount(axis.cells_of(column), minlength=axis.size)
        # That a rare category occurs at all is not to be shown.
        counts[counts < SMALLEST_GROUP] = 0
        commonest_first = sorted(members(cells), key=lambda cell: -counts[cell])
        return [axis.typical(cell) for cell in commonest_first]
    median = _blurred(float(np.median(present)))
    if decimals is None:
        decimals = _DIGITS - 1 - math.floor(math.log10(abs(median) or 1))
    codes = []
    for cell in members(cells & axis.present):
        least, most = axis.usable(cell)
        fitting = [
            code
            for code in _roundings(min(max(median, least), most), decimals)
            if least <= code <= most and (code.is_integer() or not axis.feature.integer)
        ]
        codes += fitting or [axis.typical(cell, median)]
    codes.sort(key=lambda code: abs(code - median))
    return [*codes, math.nan] if cells & ~axis.present else codes


def _roundings(code: float, places: int) -> list[float]:
    """List the nearest number with so many decimal places, and then the next above and below it."""
    return [round(code + shift * 10.0**-places, places) for shift in (0, 1, -1)]
