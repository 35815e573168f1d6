"""Each feature's harm over many rows: its size, and the direction in which the feature hurts.

A feature's *harm* to a row comes from the row's principal reasons. It is positive where the row's
value holds it back from the wanted class, and negative where the value helps. The harms of one
feature over many rows are a *swarm*, after the beeswarm plot that shows them.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.features.extents import plain
from xailogic.features.feature import Feature, is_missing
from xailogic.population.disparities import mean_ranks
from xailogic.population.population import SMALLEST_GROUP
from xailogic.population.special_codes import special_codes_in
from xailogic.results import PrincipalReasonsResult, Result

NO_TREND = "no clear trend"

_CLEAR_TREND = 0.3
"""The rank correlation of value and harm from which a number is said to hurt in one direction."""
_STACKS = 60
"""A plot's width is cut into so many parts, and the dots in each part are stacked."""


@dataclass(frozen=True, eq=False)
class Swarm:
    """One feature's harm to each of some rows, with each row's value of the feature."""

    feature: str
    harms: Floats
    values: Sequence[Any]
    effect: str
    """What a harmful value does to the first row, such as "favours refuse"."""

    @property
    def size(self) -> float:
        """The mean size of the harm, whether it hurt or helped."""
        return float(abs(self.harms).mean())

    @cached_property
    def shades(self) -> Floats:
        """Each row's rank among the values, from 0 to 1.

        Ranks keep the colours of a plot apart, however skewed the column is. A category, a missing
        value and a special code are neither high nor low, and have NaN.
        """
        numbers = np.array([v if isinstance(v, Real) else np.nan for v in self.values], dtype=float)
        numbers[np.isin(numbers, special_codes_in(Feature(self.feature), numbers))] = np.nan
        is_known = ~np.isnan(numbers)
        if is_known.any():
            ranks = mean_ranks(numbers[is_known])
            numbers[is_known] = (ranks - ranks.min()) / np.ptp(ranks) if np.ptp(ranks) else 0.5
        return numbers

    @property
    def direction(self) -> str:
        """Which values hurt, in words that name the class. It is empty if the rows are too few.

        It means something only if the rows share one class, as in `swarms_by_class`.
        """
        if len(self.harms) < SMALLEST_GROUP or not self.harms.any():
            return ""
        is_number = ~np.isnan(self.shades)
        if not is_number.any():
            return self._worst_category()
        shades, ranks = self.shades[is_number], mean_ranks(self.harms[is_number])
        trend = np.corrcoef(shades, ranks)[0, 1] if np.ptp(shades) and np.ptp(ranks) else 0.0
        if abs(trend) < _CLEAR_TREND:
            return NO_TREND
        return f"{'higher' if trend > 0 else 'lower'} {self.effect}"

    def _worst_category(self) -> str:
        """Name the category with the greatest mean harm, among those that enough rows have."""
        harms: dict[str, list[float]] = defaultdict(list)
        for value, harm in zip(self.values, self.harms.tolist(), strict=True):
            if value is not None:
                harms["missing" if is_missing(value) else plain(value)].append(harm)
        means = {name: np.mean(own) for name, own in harms.items() if len(own) >= SMALLEST_GROUP}
        worst = max(means, key=means.__getitem__, default=None)
        if worst is None or means[worst] <= max(0.0, self.harms.mean()):
            return ""
        return f'"{worst}" {self.effect}'

    def dots(self, low: float, high: float, most: int) -> tuple[Ints, Floats]:
        """Choose up to `most` rows to plot from `low` to `high`, and give each a height.

        The rows are evenly spread in the order of harm, so both extremes are among them. Dots with
        nearly the same harm are stacked around 0, to a height of at most 1 on either side.
        """
        order = np.argsort(self.harms, kind="stable")
        rows = order[np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)]
        stack = ((self.harms[rows] - low) / (high - low) * _STACKS).astype(int)
        # A stack is filled in the rows' order, since the order of harm would draw it as an arrow.
        place = np.lexsort((rows, stack)).argsort() - np.searchsorted(stack, stack)
        heights = (place + 1) // 2 * np.where(place % 2, 1.0, -1.0)
        return rows, heights / max(5.0, heights.max())


def swarms(results: Iterable[Result]) -> list[Swarm]:
    """Collect each feature's harms from the results that have them, the largest mean size first."""
    harms: dict[str, list[float]] = defaultdict(list)
    values: dict[str, list[Any]] = defaultdict(list)
    measured = list(filter(harms_of, results))
    for result in measured:
        row = dict(zip(result.names, result.row or (), strict=False))
        for feature, harm in harms_of(result).items():
            harms[feature].append(harm)
            # A group of features has no value of its own.
            values[feature].append(row.get(feature))
    found = [
        Swarm(name, np.array(own), values[name], _effect(measured[0]))
        for name, own in harms.items()
    ]
    return sorted(found, key=lambda swarm: -swarm.size)


def _effect(result: Result) -> str:
    """Say what a harmful value does to a result's row. "Hurts" would be odd for an approved one."""
    target = result.question.get("target")
    if target is not None:
        return f"works against {plain(target)}"
    return f"favours {result.side or plain(result.prediction)}"


def harms_of(result: Result) -> dict[str, float]:
    """Return each feature's harm to a result's row. Only principal reasons with data have any."""
    return result.harms if isinstance(result, PrincipalReasonsResult) else {}


def swarms_by_class(results: Iterable[Result]) -> dict[str, list[Swarm]]:
    """Collect the swarms of each class apart, by the class's description, the commonest first.

    What hurts a row of one class helps a row of another, so together they would show no direction.
    """
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in filter(harms_of, results):
        target = result.question.get("target")
        wanted = "" if target is None else f" in place of {plain(target)}"
        groups[class_of(result) + wanted].append(result)
    return {name: swarms(groups[name]) for name in sorted(groups, key=lambda n: -len(groups[n]))}


def class_of(result: Result) -> str:
    """Describe the class of a result's row, or the range that a regressor's output is in."""
    return result.side or f"class {plain(result.prediction)}"


def harm_range(shown: Iterable[Swarm]) -> tuple[float, float]:
    """Return the ends of an axis that holds 0 and every harm of some swarms."""
    harms = np.concatenate([[0.0], *(swarm.harms for swarm in shown)])
    room = 0.03 * float(np.ptp(harms)) or 1.0
    return float(harms.min()) - room, float(harms.max()) + room
