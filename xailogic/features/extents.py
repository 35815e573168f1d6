"""Sets of one feature's values, in the user's own units and words."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import cached_property, lru_cache
from typing import Any

from xailogic.features.feature import Feature, is_missing
from xailogic.features.floats import rounded
from xailogic.features.portable import portable_range

_CLOSE = 1e-6
"""How far, relative to its size, a printed bound may lie inside the true one."""
_DIGITS = 4
"""How many digits of a bound a reader gets, unless it has more before its point."""


def plain(value: Any) -> str:
    """A value as one line of text that is safe on a terminal and reads back as itself."""
    if is_missing(value):
        return "missing"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    text = str(value)
    return text if text.isprintable() and text == text.strip() and text else repr(text)


def at_least(bound: float) -> str:
    """A lower bound in six digits, rounded down so that the text is true too."""
    return plain(rounded(bound, 6, ROUND_FLOOR))


@lru_cache(maxsize=1 << 14)
def shortest(start: float, stop: float) -> float:
    """The number with the fewest digits from `start` to `stop`, the nearest to `start` of those."""
    if min(start, stop) <= 0 <= max(start, stop):
        return 0.0
    rounding = ROUND_CEILING if stop > start else ROUND_FLOOR
    for digits in range(1, 18):
        value = rounded(start, digits, rounding)
        if min(start, stop) <= value <= max(start, stop):
            return value
    return start


def just_inside(edge: float, toward: float) -> float:
    """A short number at `edge` or a hair from it, on the side of `toward` and not past it."""
    step = max(abs(edge) * _CLOSE, 1e-30)
    return shortest(edge, min(toward, edge + step) if toward > edge else max(toward, edge - step))


def rounded_inwards(bound: float, limit: float, decimals: int | None) -> float:
    """A bound rounded towards a limit, with extra places only so as not to pass it."""
    if not bound or bound == limit or math.isinf(bound):
        return bound
    exact = Decimal(repr(bound))
    first = max(0, _DIGITS - 1 - exact.adjusted()) if decimals is None else decimals
    for places in range(first, -int(exact.as_tuple().exponent)):
        step, rounding = Decimal(1).scaleb(-places), ROUND_CEILING if limit > bound else ROUND_FLOOR
        if (
            min(bound, limit)
            <= (near := float(exact.quantize(step, rounding)))
            <= max(bound, limit)
        ):
            return near + 0.0
    return bound


def first_above(feature: Feature, cut: float) -> float:
    """A numeric feature's least value above a cut."""
    above = cut if math.isinf(cut) else math.nextafter(cut, math.inf)
    return max(cut + 1, above) if feature.integer else above


def _printable_ends(feature: Feature, low: float, high: float) -> tuple[float, float]:
    """An interval's first and last portable number, or its own ends if it holds none."""
    exact = first_above(feature, low), high
    least, most = portable_range(feature, *exact)
    return (least, most) if least <= most else exact


@dataclass(frozen=True)
class Extent:
    """Some values of one feature: a cell, or a union of cells."""

    feature: Feature
    intervals: tuple[tuple[float, float], ...] = ()
    """For a numeric feature, each `(low, high)` holds the values with `low < value <= high`."""
    categories: tuple[Hashable, ...] = ()
    """For a Boolean or categorical feature."""
    missing: bool = False
    unseen: bool = False
    """Whether it holds the categories that the model does not list."""

    def __contains__(self, value: Any) -> bool:
        if is_missing(value) and not (value is None and self.feature.none_is_category):
            return self.missing
        if self.feature.kind == "numeric":
            return any(
                low < value <= high or value == low == -math.inf for low, high in self.intervals
            )
        if self.feature.kind == "categorical" and value not in self.feature.categories:
            return self.unseen
        return value in self.categories

    @cached_property
    def _text(self) -> str:
        return self.describe()

    def __str__(self) -> str:
        return self._text

    def describe(self, value: Any = None, decimals: int | None = None) -> str:
        """A condition such as `age <= 40`, which `value` meets if it lies in the extent.

        Bounds are shortened inwards, so every value that meets the text lies in the extent. It
        stays there in float32 or 15 digits, unless `value` itself would not, or no value would.
        Around a value they are rounded further, to `decimals` places or to about four digits.
        """
        name = plain(self.feature.name)
        parts = [self._interval(name, low, high, value, decimals) for low, high in self.intervals]
        parts += self._categories(name)
        parts += [f"{name} is missing"] * self.missing
        return parts[0] if len(parts) == 1 else f"({' or '.join(parts)})"

    def _categories(self, name: str) -> list[str]:
        """A long list reads as its shorter complement."""
        own = set(self.categories)
        others = [category for category in self.feature.categories if category not in own]
        if len(own) > max(2, len(others)):
            if not others:
                return [f"{name} is any {'' if self.unseen else 'known '}category"]
            known = "" if self.unseen else " is a known category"
            return [f"{name}{known} not in {{{', '.join(map(plain, others))}}}"]
        listed = ", ".join(map(plain, self.categories))
        parts = [f"{name} = {listed}" if len(own) == 1 else f"{name} in {{{listed}}}"] * bool(own)
        return parts + [f"{name} is an unseen category"] * self.unseen

    def _interval(
        self, name: str, low: float, high: float, value: Any, decimals: int | None
    ) -> str:
        if math.isinf(low) and math.isinf(high):
            return f"{name} is any number"
        least, most = _printable_ends(self.feature, low, high)
        if inside := not is_missing(value) and low < value <= high:
            least, most = min(least, float(value)), max(most, float(value))
        if not self.feature.integer and math.isfinite(low):
            least = just_inside(least, float(value) if inside else most)
        if not self.feature.integer and math.isfinite(high):
            most = just_inside(most, float(value) if inside else least)
        if value is not None:
            least = rounded_inwards(least, float(value) if inside else most, decimals)
            most = rounded_inwards(most, float(value) if inside else least, decimals)
        if least == most:
            return f"{name} = {plain(most)}"
        if math.isinf(high):
            return f"{name} >= {plain(least)}"
        if math.isinf(low):
            return f"{name} <= {plain(most)}"
        return f"{plain(least)} <= {name} <= {plain(most)}"

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, with `None` for an unbounded end."""
        if self.feature.kind != "numeric":
            return {
                "categories": list(self.categories),
                "unseen": self.unseen,
                "missing": self.missing,
            }
        ends = [[None if math.isinf(end) else end for end in ends] for ends in self.intervals]
        return {"intervals": ends, "missing": self.missing}
