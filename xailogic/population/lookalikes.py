"""Made-up rows that resemble a population's, to be shown in place of anyone's record."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.features.space import Axis, CellSet, Space, members
from xailogic.population.population import Population

_PATIENCE = 50
"""How many made-up rows in a run may turn out to be real before no more are tried."""
_TRIES = 200
"""How many points of a box are tried."""


def lookalikes(population: Population, around: Bools, read: Ints) -> Iterator[Floats]:
    """Blends of the neighbours of some rows, at the population's precision. None is a real row.

    A number lies between two neighbours' values. A category is one neighbour's, or the commonest
    if it is not among the features in `read`, since it may then be a name or an identifier.
    """
    rng, seeds, failures = np.random.default_rng(0), np.flatnonzero(around), 0
    columns = np.arange(len(population.features))
    numeric = np.array([feature.kind == "numeric" for feature in population.features])
    unread = np.setdiff1d(columns[~numeric], read)
    commonest = [_commonest(population.points[:, feature]) for feature in unread]
    while seeds.size and failures < _PATIENCE:
        near = population.points[population.nearest(population.points[rng.choice(seeds)])]
        # Two different neighbours, or a number that identifies one of them would be copied.
        pairs = rng.random((len(near), len(columns))).argsort(axis=0)[[0, -1]]
        first, second = near[pairs, columns]
        blend = numeric & np.isfinite(first) & np.isfinite(second)
        point = first.copy()
        point[blend] += (second[blend] - first[blend]) * rng.random(blend.sum())
        point[unread] = commonest
        for feature in np.flatnonzero(numeric).tolist():
            code, places = point.item(feature), population.decimals[feature]
            point[feature] = float(f"{code:.4g}") if places is None else round(code, places)
        failures = failures + 1 if population.has(point) else 0
        if not failures:
            yield point


def _commonest(codes: Floats) -> float:
    values, counts = np.unique(codes, return_counts=True)
    return float(values[counts.argmax()])


def plausible_code(
    population: Population | None, feature: int, axis: Axis, cell: int, near: float
) -> float:
    """A code in a cell, close to `near`, and at a population's precision if the cell has one."""
    code = axis.typical(cell, near)
    places = None if population is None else population.decimals[feature]
    if places is None or not math.isfinite(code):
        return code
    return next((near for near in _decimals_near(code, places) if axis.cell(near) == cell), code)


def lifelike(space: Space, box: Mapping[int, CellSet], population: Population) -> Floats | None:
    """A point of a box, near the population's medians, that is none of its rows.

    `None` if every point that was tried is one, as when the data holds all of a small box.
    """
    rng, portable = np.random.default_rng(0), space.holding(space.portable)
    options = []
    for feature, axis in enumerate(space.axes):
        cells = box.get(feature, axis.everything)
        cells = cells & portable.get(feature, -1) or cells
        column, decimals = population.points[:, feature], population.decimals[feature]
        options.append(_ordinary_codes(axis, cells, column, decimals))
    point = np.array([codes[0] for codes in options])
    for _ in range(_TRIES):
        if not population.has(point):
            return point
        if not (free := [feature for feature, codes in enumerate(options) if len(codes) > 1]):
            break
        feature = rng.choice(free)
        point[feature] = rng.choice(options[feature])
    return None


def _ordinary_codes(
    axis: Axis, cells: CellSet, column: Floats, decimals: int | None
) -> list[float]:
    """Codes in some cells, with the most ordinary first."""
    present = column[np.isfinite(column)]
    if axis.feature.kind != "numeric" or not present.size:
        counts = np.bincount(axis.cells_of(column), minlength=axis.size)
        return [axis.typical(cell) for cell in sorted(members(cells), key=lambda c: -counts[c])]
    median = float(np.median(present))
    if decimals is None:
        decimals = 3 - math.floor(math.log10(abs(median) or 1))
    codes = []
    for cell in members(cells & axis.present):
        least, most = axis.usable(cell)
        short = _decimals_near(min(max(median, least), most), decimals)
        whole = [code for code in short if code.is_integer() or not axis.feature.integer]
        codes += [code for code in whole if least <= code <= most] or [axis.typical(cell, median)]
    missing = [math.nan] * (cells > axis.present)
    return sorted(codes, key=lambda code: abs(code - median)) + missing


def _decimals_near(code: float, places: int) -> list[float]:
    """The nearest number with so many decimal places, and then the next above and below it."""
    return [round(code + shift * 10.0**-places, places) for shift in (0, 1, -1)]
