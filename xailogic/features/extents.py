"""Sets of one feature's values, and how they are written for a reader.

An `Extent` is exact. Its text is shorter: each bound is rounded *inwards*, so that every value
which meets the text lies in the extent.

A number is *float32-safe* if it stays in its interval when it is stored with less precision.
"""

import datetime
import math
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from xailogic.features.dates import date_text, duration_text, roundest, time_at
from xailogic.features.feature import Feature, is_missing
from xailogic.features.float32_safe import first_safe, is_clear_of, step_limit
from xailogic.features.floats import rounded

_CLOSE = 1e-6
"""How far `just_inside` may go, as a share of the number's size."""
_DIGITS = 4
"""How many digits of a bound a reader gets, unless it has more before its point."""
_FLOAT64_DIGITS = 17
_LEAST_FLOAT32 = 2.0**-149
_NUMBERS = (float, int)

Interval = tuple[float, float]


def plain(value: Any) -> str:
    """Write a value as one line of text that is safe on a terminal and reads back as itself."""
    if type(value) is str and value.isprintable() and value == value.strip() and value:
        return value
    if is_missing(value):
        return "missing"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return duration_text(value)
    text = date_text(value) if isinstance(value, datetime.date) else str(value)
    return text if text.isprintable() and text == text.strip() and text else repr(text)


def at_least(bound: float) -> str:
    """Write a lower bound in six digits, rounded down so that the text is true too."""
    return plain(rounded(bound, 6, ROUND_FLOOR))


@lru_cache(maxsize=1 << 14)
def shortest(start: float, stop: float) -> float:
    """Return the number with the fewest digits from `start` to `stop`, nearest to `start`."""
    low, high = min(start, stop), max(start, stop)
    if low <= 0 <= high:
        return 0.0
    rounding = ROUND_CEILING if stop > start else ROUND_FLOOR
    for digits in range(1, _FLOAT64_DIGITS + 1):
        value = rounded(start, digits, rounding)
        if low <= value <= high:
            return value
    return start


def just_inside(edge: float, toward: float) -> float:
    """Return a short number at `edge` or a hair from it, towards `toward` and not past that."""
    step = max(abs(edge) * _CLOSE, 1e-30)
    return shortest(edge, min(toward, edge + step) if toward > edge else max(toward, edge - step))


def rounded_inwards(bound: float, limit: float, decimals: int | None) -> float:
    """Round a bound towards a limit, to `decimals` places or else to about four digits.

    It takes more places where that is needed so as not to pass the limit.
    """
    if not bound or bound == limit or math.isinf(bound):
        return bound
    if decimals is not None and round(float(bound), decimals) == bound:
        return bound
    exact = Decimal(repr(float(bound)))
    first = max(0, _DIGITS - 1 - exact.adjusted()) if decimals is None else decimals
    rounding = ROUND_CEILING if limit > bound else ROUND_FLOOR
    for places in range(first, -int(exact.as_tuple().exponent)):
        near = float(exact.quantize(Decimal(1).scaleb(-places), rounding))
        if min(bound, limit) <= near <= max(bound, limit):
            return near + 0.0  # Adding zero turns -0.0 into 0.0.
    return bound


def first_above(feature: Feature, cut: float) -> float:
    """Return a numeric feature's least value above a cut."""
    above = cut if math.isinf(cut) else math.nextafter(cut, math.inf)
    return max(cut + 1, above) if feature.integer else above + 0.0  # This is never -0.0.


class _Print(NamedTuple):
    """An extent as a reader sees it, with its bounds rounded."""

    intervals: list[Interval]
    text: str
    needs_float64: bool


@dataclass(frozen=True)
class Extent:
    """Some values of one feature: a cell, or a union of cells."""

    feature: Feature
    intervals: tuple[Interval, ...] = ()
    """For a numeric feature, each `(low, high)` holds the values with `low < value <= high`."""
    categories: tuple[Hashable, ...] = ()
    """For a Boolean or categorical feature, the values that it holds."""
    missing: bool = False
    """Whether it holds the missing value."""
    unseen: bool = False
    """Whether it holds the categories that the model does not list."""

    def __contains__(self, value: Any) -> bool:
        if is_missing(value) and not (value is None and self.feature.none_is_category):
            return self.missing
        if self.feature.kind == "numeric":
            value = self._number(value)
            return any(
                low < value <= high or value == low == -math.inf for low, high in self.intervals
            )
        if self.feature.kind == "categorical" and value not in self.feature.categories:
            return self.unseen
        return value in self.categories

    def _number(self, value: Any) -> Any:
        """Return a date or a duration as the number that the model sees."""
        is_time = self.feature.intake.time and not is_missing(value)
        return self.feature.encode(value) if is_time else value

    @cached_property
    def _text(self) -> str:
        return self.describe()

    def __str__(self) -> str:
        return self._text

    def describe(self, value: Any = None, decimals: int | None = None) -> str:
        """Write a condition such as `age <= 40`, which `value` meets if it lies in the extent.

        Its bounds are those of `printed_intervals`.
        """
        if usual := self._usual_print(value, decimals):
            return usual.text
        return self._written(self.printed_intervals(value, decimals))

    def _usual_print(self, value: Any, decimals: int | None) -> _Print | None:
        """Return the print that most rows share, or None if this value may need one of its own.

        A value only changes the print if the usual rounding of a bound would leave it out.
        """
        if self.intervals and (self.feature.intake.time or not isinstance(value, _NUMBERS)):
            return None
        usual = self._usual_prints.get(decimals)
        if usual is None:
            # No interval holds NaN, so the bounds are rounded as for a row, but are not held back.
            printed = self.printed_intervals(math.nan, decimals)
            usual = _Print(printed, self._written(printed), self._leaves_in_float32(printed))
            self._usual_prints[decimals] = usual
        for least, most in usual.intervals:
            if least <= value <= most:
                return usual
        return None if self.intervals else usual

    @cached_property
    def _usual_prints(self) -> dict[int | None, _Print]:
        """The usual print for each number of decimal places. It owes nothing to any row."""
        return {}

    def _written(self, printed: list[Interval]) -> str:
        """Write the condition, given the ends that are shown for each interval."""
        name = plain(self.feature.name)
        parts = [_interval_text(self.feature, *ends) for ends in printed]
        if self.feature.kind != "numeric":
            parts += self._category_texts(name)
        if self.missing:
            parts.append(f"{name} is missing")
        return parts[0] if len(parts) == 1 else f"({' or '.join(parts)})"

    def printed_intervals(self, value: Any = None, decimals: int | None = None) -> list[Interval]:
        """Return the least and the greatest number that the text shows for each interval.

        With `decimals`, they leave out no number that has so few places. Without, they have about
        four digits if a `value` is given, and about seven if not. They never leave out `value`.
        """
        return [self._printed_ends(low, high, value, decimals) for low, high in self.intervals]

    def needs_float64(self, value: Any = None, decimals: int | None = None) -> bool:
        """Tell whether a number that meets the text could leave the extent if stored in float32."""
        if usual := self._usual_print(value, decimals):
            return usual.needs_float64
        return self._leaves_in_float32(self.printed_intervals(value, decimals))

    def _leaves_in_float32(self, printed: list[Interval]) -> bool:
        """Tell whether some number between the printed ends is not float32-safe."""
        for (low, high), (least, most) in zip(self.intervals, printed, strict=True):
            if not self._are_safe(least, most, first_above(self.feature, low), high):
                return True
        return False

    def _are_safe(self, least: float, most: float, first: float, last: float) -> bool:
        """Tell whether two ordered numbers are float32-safe in the range from `first` to `last`."""
        feature = self.feature
        return is_clear_of(feature, least, first, 1) and is_clear_of(feature, most, last, -1)

    def _printed_ends(self, low: float, high: float, value: Any, decimals: int | None) -> Interval:
        """Round both ends of one interval inwards, never past `value` if that lies inside it."""
        least, most, value = first_above(self.feature, low), high, self._number(value)
        row_value = float(value) if not is_missing(value) and low < value <= high else None
        if row_value is not None:
            least, most = min(least, row_value), max(most, row_value)
        if unit := self.feature.intake.time:
            least = roundest(least, most if row_value is None else row_value, unit)
            return least, roundest(most, least if row_value is None else row_value, unit)
        if self.feature.integer:
            return least, most
        if decimals is not None:
            least = rounded_inwards(least, most if row_value is None else row_value, decimals)
            return least, rounded_inwards(most, least if row_value is None else row_value, decimals)
        is_brief = value is not None

        def shortened(edge: float, limit: float, direction: int) -> float:
            short = _shortened(edge, limit, is_brief)
            if is_clear_of(self.feature, short, edge, direction):
                return short
            return _giving_way(short, edge, limit, first_safe(self.feature, edge, direction))

        least = shortened(least, most if row_value is None else row_value, 1)
        return least, shortened(most, least if row_value is None else row_value, -1)

    def _category_texts(self, name: str) -> list[str]:
        """Write the alternatives for the categories. A long list is written as its complement."""
        included = set(self.categories)
        others = [category for category in self.feature.categories if category not in included]
        if len(included) > max(2, len(others)):
            if not others:
                return [f"{name} is any {'' if self.unseen else 'known '}category"]
            known = "" if self.unseen else " is a known category"
            return [f"{name}{known} not in {{{', '.join(map(plain, others))}}}"]
        listed, texts = ", ".join(map(plain, self.categories)), []
        if included:
            texts.append(f"{name} = {listed}" if len(included) == 1 else f"{name} in {{{listed}}}")
        if self.unseen:
            texts.append(f"{name} is an unseen category")
        return texts

    def to_dict(self) -> dict[str, Any]:
        """Convert the extent to values for JSON, with `None` for an unbounded end."""
        if self.feature.kind != "numeric":
            return {
                "categories": list(self.categories),
                "unseen": self.unseen,
                "missing": self.missing,
            }
        ends = [[None if math.isinf(end) else end for end in ends] for ends in self.intervals]
        return {"intervals": ends, "missing": self.missing}


def _shortened(edge: float, limit: float, is_brief: bool) -> float:
    """Shorten the end of an interval without passing a limit, to four digits if `is_brief`."""
    if math.isinf(edge):
        return edge
    short = just_inside(edge, limit)
    return rounded_inwards(short, limit, None) if is_brief else short


def _giving_way(short: float, edge: float, limit: float, safe: float) -> float:
    """Replace a shortened end by a float32-safe one, if one lies within about a float32 step.

    `safe` is the first float32-safe number from the edge.
    """
    furthest = step_limit(edge, limit)
    if edge <= short < safe <= furthest or furthest <= safe < short <= edge:
        return shortest(safe, furthest)
    return short


def _interval_text(feature: Feature, least: float, most: float) -> str:
    """Write the closed interval from `least` to `most` as a condition on the feature."""
    name, unit = plain(feature.name), feature.intake.time
    first, last = (plain(time_at(end, unit) if unit else end) for end in (least, most))
    if feature.intake.absent == "only zero" and 0 < least < _LEAST_FLOAT32 < most:
        return f"{name} > 0" if math.isinf(most) else f"0 < {name} <= {last}"
    if least == most:
        return f"{name} = {last}"
    if math.isinf(least) and math.isinf(most):
        return f"{name} is any number"
    if math.isinf(most):
        return f"{name} >= {first}"
    if math.isinf(least):
        return f"{name} <= {last}"
    return f"{first} <= {name} <= {last}"
