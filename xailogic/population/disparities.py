"""Statistics of a population that a proof of no direct effect says nothing about."""

import math
from itertools import pairwise

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.features.extents import plain
from xailogic.population.population import Population

STRONG = 0.3
"""The association from which one feature is said to stand in for another."""

_GROUPS = 4
_BINS = 8


def groups(population: Population, feature: int) -> dict[str, Ints]:
    """The rows of each category or value, or of each quarter if there are many numbers."""
    about, codes = population.features[feature], population.points[:, feature]
    name, present = plain(about.name), np.unique(codes[~np.isnan(codes)])
    if about.kind != "numeric" or len(present) <= _BINS:
        found = {
            f"{name} = {plain(about.decode(code))}": codes == code for code in present.tolist()
        }
    else:
        places, found = population.decimals[feature], {}
        for low, high in pairwise([-math.inf, *_quantiles(codes, _GROUPS), math.inf]):
            start, end = (_short(code, places) for code in (low, high))
            words = f"{name} > {start}" if math.isinf(high) else f"{name} <= {end}"
            between = math.isfinite(low) and math.isfinite(high)
            found[f"{start} < {words}" if between else words] = (low < codes) & (codes <= high)
    found[f"{name} is missing"] = np.isnan(codes)
    return {words: np.flatnonzero(rows) for words, rows in found.items() if rows.any()}


def _short(code: float, places: int | None) -> str:
    return f"{code:.6g}" if places is None else plain(round(code, places))


def _quantiles(codes: Floats, parts: int) -> list[float]:
    shares = np.arange(1, parts) / parts
    return list(
        map(float, np.unique(np.quantile(codes[np.isfinite(codes)], shares, method="lower")))
    )


def association(population: Population, first: int, second: int) -> float:
    """From 0 to 1: Cramér's V, or the rank correlation of two numbers if that is stronger."""
    strength = _cramers_v(_binned(population, first), _binned(population, second))
    if any(population.features[feature].kind == "categorical" for feature in (first, second)):
        return strength
    pairs = population.points[:, [first, second]]
    ranks = [_ranks(codes) for codes in pairs[~np.isnan(pairs).any(axis=1)].T]
    if not all(rank.size and np.ptp(rank) for rank in ranks):
        return strength
    return max(strength, abs(float(np.corrcoef(ranks[0], ranks[1])[0, 1])))


def _ranks(codes: Floats) -> Floats:
    """Equal values share the mean of their ranks."""
    ordered = np.sort(codes)
    return np.asarray((ordered.searchsorted(codes) + ordered.searchsorted(codes, "right")) / 2)


def _binned(population: Population, feature: int) -> Ints:
    codes = population.points[:, feature]
    if population.features[feature].kind == "numeric" and len(np.unique(codes)) > _BINS + 1:
        codes = np.where(np.isnan(codes), -1, np.searchsorted(_quantiles(codes, _BINS), codes))
    return np.unique(codes, return_inverse=True)[1]


def _cramers_v(first: Ints, second: Ints) -> float:
    """With Bergsma's correction, so that many rare categories do not look like an association."""
    count, (rows, columns) = len(first), (int(bins.max()) + 1 for bins in (first, second))
    if min(rows, columns) < 2 or max(rows, columns) == count:
        return 0.0
    pairs, together = np.unique(first * columns + second, return_counts=True)
    apart = np.bincount(first)[pairs // columns] * np.bincount(second)[pairs % columns]
    phi = float((together**2 / apart).sum()) - 1 - (rows - 1) * (columns - 1) / (count - 1)
    freedom = min(size - 1 - (size - 1) ** 2 / (count - 1) for size in (rows, columns))
    return min(1.0, math.sqrt(max(0.0, phi) / freedom))
