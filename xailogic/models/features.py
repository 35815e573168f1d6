"""The columns that a model reads."""

import difflib
import math
import numbers
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from xailogic.errors import DataError, ModelError, QueryError

Kind = Literal["boolean", "numeric", "categorical"]

_TRUTH = {"true": 1.0, "false": 0.0}


def fold(name: object) -> str:
    """A name without the letter case and spacing that matching ignores.

    A space counts as an underscore, which is what LightGBM turns it into.
    """
    return "_".join(str(name).split()).casefold()


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


class Indicator(NamedTuple):
    """The source's 0/1 column for the category with this code."""

    code: int
    place: int
    name: str


@dataclass(frozen=True)
class Feature:
    """One column. Inside the library its value is a float, its *code*.

    A number is its own code, a category's code is its position, an unseen category's is the
    number of categories, and a missing value's is NaN.
    """

    name: str
    kind: Kind = "numeric"
    missing: bool = False
    """Whether "missing" is one of its cells in every question."""
    integer: bool = False
    categories: tuple[Hashable, ...] = ()
    accepts_missing: bool = False
    """Whether the source predicts on NaN here."""
    accepts_unseen: bool = False
    """Whether the source predicts on a category that is not listed."""
    positive: bool = field(default=False, repr=False, compare=False)
    """Whether the source takes its logarithm, so that 0 will not do as an arbitrary value."""
    float32: bool = field(default=False, repr=False, compare=False)
    """Whether it is among the columns that `float32_differs` takes to come in float32."""
    float32_differs: tuple[tuple[float, ...], ...] = field(default=(), repr=False, compare=False)
    """Each `(low, high, stand_in)` where the source treats a float32 as the float64 `stand_in`,
    and not as the equal one. Where no float64 is treated alike, there is no third number."""
    one_hot: tuple[Indicator, ...] = field(default=(), repr=False, compare=False)
    """Its columns, if the source reads it one-hot encoded."""

    def __post_init__(self) -> None:
        if self.kind not in ("boolean", "numeric", "categorical"):
            raise ModelError(f"feature {self.name!r} has the unknown kind {self.kind!r}")
        if (self.kind == "categorical") != bool(self.categories):
            raise ModelError(f"feature {self.name!r} must list categories if it is categorical")
        if len(set(self.categories)) != len(self.categories):
            raise ModelError(f"feature {self.name!r} lists a category twice")
        if self.missing and not self.accepts_missing:
            raise ModelError(f"the model cannot predict when {self.name!r} is missing")
        if any(len(interval) not in (2, 3) for interval in self.float32_differs):
            raise ModelError(f"a float32 interval of {self.name!r} must have two or three numbers")
        if any(column.code not in range(len(self.categories)) for column in self.one_hot):
            raise ModelError(f"a one-hot column of {self.name!r} stands for no category")

    @property
    def discrete(self) -> bool:
        """Whether its codes are whole numbers."""
        return self.integer or self.kind != "numeric"

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def encode(self, value: Any) -> float:
        """The code of a user's value."""
        if is_missing(value):
            if not self.accepts_missing:
                raise DataError(f"{self.name!r} is missing, and the model cannot predict on that")
            return math.nan
        if self.kind == "categorical":
            return self._encode_category(value)
        try:
            code = _TRUTH[fold(value)] if fold(value) in _TRUTH else float(value)
        except (TypeError, ValueError, OverflowError):
            raise DataError(f"{self.name!r} must be a number, not {value!r:.60}") from None
        if math.isnan(code):
            return self.encode(code)
        if self.kind == "boolean" and code not in (0, 1):
            raise DataError(f"{self.name!r} must be 0 or 1, not {value!r}")
        return code

    def _encode_category(self, value: Any) -> float:
        if isinstance(value, Hashable) and value in self._codes:
            return float(self._codes[value])
        if self.accepts_unseen and isinstance(value, Hashable) and not self._misspelt(value):
            return float(len(self.categories))
        known = ", ".join(map(repr, self.categories[:8])) + ", ..." * (len(self.categories) > 8)
        raise DataError(f"{self.name!r} has no category {value!r}; it has {known}")

    def _misspelt(self, value: Hashable) -> bool:
        """Whether libraries differ on if it is a listed category, as with "3" or 3.5 for 3."""
        if isinstance(value, float | np.floating) and not float(value).is_integer():
            return all(isinstance(category, int) for category in self.categories)
        return str(value) in map(str, self.categories)

    def decode(self, code: float) -> Any:
        """A value with this code, as the source's `predict` takes it."""
        if math.isnan(code):
            return math.nan
        if self.kind == "categorical":
            return self.categories[int(code)] if code < len(self.categories) else self._unseen()
        return int(code) if self.discrete else float(code)

    def _unseen(self) -> Hashable:
        numeric = [c for c in self.categories if isinstance(c, int | float)]
        if len(numeric) == len(self.categories):
            return int(max(numeric)) + 1
        value = "(unseen)"
        while value in self._codes:
            value = f"({value})"
        return value


def unnamed(count: int, kind: Kind = "boolean") -> tuple[Feature, ...]:
    """Features called x0, x1, ..."""
    return tuple(Feature(f"x{index}", kind) for index in range(count))


def locate(features: Sequence[Feature], key: object) -> int:
    """The index of the feature that a user names by name or by index."""
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        if not 0 <= int(key) < len(features):
            raise QueryError(f"no feature has index {key}; the model has {len(features)} features")
        return int(key)
    names = [feature.name for feature in features]
    if isinstance(key, str) and key in names:
        return names.index(key)
    alike = [index for index, name in enumerate(names) if fold(name) == fold(key)]
    if len(alike) == 1:
        return alike[0]
    close = difflib.get_close_matches(str(key), names, n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise QueryError(f"the model has no feature {key!r}{hint}")


def locate_all(features: Sequence[Feature], keys: Any) -> list[int]:
    """The indices of one feature, of several, or of `None`."""
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        keys = [] if keys is None else [keys]
    return [locate(features, key) for key in keys]
