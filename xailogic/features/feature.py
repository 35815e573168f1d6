"""The columns that a model reads."""

import ast
import difflib
import math
import numbers
import sys
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from xailogic.errors import DataError, ModelError, QueryError
from xailogic.features.hashed_names import HIDDEN, name_hash
from xailogic.features.intake import EXACT_IN_FLOAT32, Container, Intake, NamedFloat, NamedInt

FeatureKind = Literal["boolean", "numeric", "categorical"]

_TRUTH = {"true": 1.0, "false": 0.0}
_FLOATS = (float, np.floating)
_NO_CODES = (str, bool, NamedInt, NamedFloat)


def fold(name: object) -> str:
    """A name without the letter case and spacing that matching ignores.

    A space counts as an underscore, which is what LightGBM turns it into.
    """
    return "_".join(label_text(name).split()).casefold()


def label_text(label: object) -> str:
    """A column's label as text. The levels of a tuple, or of its text, are joined by spaces."""
    if isinstance(label, str) and label.startswith("('") and len(label) < 1000:
        with suppress(ValueError, SyntaxError):
            label = ast.literal_eval(label)
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def is_missing(value: object) -> bool:
    if isinstance(value, _FLOATS):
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
    kind: FeatureKind = "numeric"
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
    intake: Intake = field(default=Intake(), repr=False, compare=False, metadata={"optional": True})
    """How the source reads it in each form of row."""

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

    @cached_property
    def discrete(self) -> bool:
        """Whether its codes are whole numbers."""
        return self.integer or self.kind != "numeric"

    @property
    def has_unseen(self) -> bool:
        """Whether a row can hold an unlisted category: by its name, or by a code in a matrix."""
        return self.accepts_unseen or self.intake.coding == "positions"

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def encode(self, value: Any) -> float:
        """The code of a user's value."""
        if is_missing(value) and not (value is None and self.none_is_category):
            if not self.accepts_missing:
                raise DataError(f"{self.name!r} is missing, and the model cannot predict on that")
            return math.nan
        if self.kind == "categorical":
            return self._encode_category(value)
        try:
            word = None if type(value) in (float, int) else fold(value)
            code = _TRUTH[word] if word in _TRUTH else float(value)
        except (TypeError, ValueError, OverflowError):
            raise DataError(f"{self.name!r} must be a number, not {value!r:.60}") from None
        if math.isnan(code):
            return self.encode(code)
        if self.kind == "boolean" and code not in (0, 1):
            raise DataError(f"{self.name!r} must be 0 or 1, not {value!r}")
        return code

    @cached_property
    def none_is_category(self) -> bool:
        """Whether the source takes None for one more category, as scikit-learn does among texts."""
        texts = any(isinstance(category, str) for category in self.categories)
        is_gap = self.intake.coding not in ("", "words") or None in self.intake.placeholders
        return None in self._codes or (texts and self.accepts_unseen and not is_gap)

    @cached_property
    def hidden_codes(self) -> dict[int, int]:
        """The codes by the hashes of their names, where some categories are stand-ins."""
        texts = list(map(str, self.categories)) if self.intake.coding == "text" else []
        hides = any(text.endswith(HIDDEN) for text in texts)
        return {name_hash(text): code for code, text in enumerate(texts)} if hides else {}

    def _encode_category(self, value: Any) -> float:
        if isinstance(value, Hashable):
            if value in self._codes:
                return float(self._codes[value])
            if value in self.intake.placeholders:
                return self.encode(math.nan)
            if self.hidden_codes:
                return float(self.hidden_codes.get(name_hash(_text(value)), len(self.categories)))
            if self.accepts_unseen and not self._misspelt(value):
                return float(len(self.categories))
            if self.has_unseen and value == self._unseen():
                return float(len(self.categories))
        known = ", ".join(map(repr, self.categories[:8])) + ", ..." * (len(self.categories) > 8)
        raise DataError(f"{self.name!r} has no category {value!r}; it has {known}")

    def _misspelt(self, value: Hashable) -> bool:
        """Whether libraries differ on if it is a listed category, as with "3" or 3.5 for 3."""
        if self.intake.coding == "words":
            return not isinstance(value, str) or value.isdecimal()
        if isinstance(value, _FLOATS) and not float(value).is_integer():
            return all(isinstance(category, int) for category in self.categories)
        spellings = (str(category) for category in self.categories if category is not None)
        return value is not None and str(value) in spellings

    def meant_by(self, value: Any, container: Container) -> Any:
        """The value itself, or the category that it stands for if the source takes it as a code."""
        coding = self.intake.coding
        if coding == "text":
            if is_missing(value):
                return value
            return self._by_text.get(_text(value), value)
        is_code = not isinstance(value, _NO_CODES) and isinstance(value, numbers.Real)
        if coding in ("", "words") or not is_code:
            return value
        if coding == "codes":
            # Libraries differ on a code between -1 and 0, which is therefore refused.
            return int(value) if math.isfinite(value) and not -1 < value < 0 else value
        if math.isnan(value) or (container in ("frame", "file") and self._numbered):
            return value
        if value in self.intake.gap_codes:
            return math.nan
        count = len(self.categories)
        if -1 < value < 0 or (coding == "ranks" and value not in range(count)):
            raise DataError(f"{self.name!r} must be a code from 0 to {count - 1}, not {value!r}")
        meant = self.decode(int(value) if 0 <= value < count else count)
        if container != "matrix" and value in self._codes and meant != value:
            # 1.0 for the category 1 comes from a matrix. A 1 may as well have been typed.
            listed = self.categories[self._codes[value]]
            if isinstance(value, numbers.Integral) or isinstance(listed, float):
                raise DataError(
                    f"{self.name!r} is {value}, which could be the category {listed} or the code"
                    f" {value}; give categories in a dict or a pandas frame, and codes in a numpy"
                    " array"
                )
        return meant

    @cached_property
    def _by_text(self) -> dict[str, Hashable]:
        return {str(category): category for category in self.categories}

    @cached_property
    def _numbered(self) -> bool:
        """Whether some category is a number, or reads like one."""
        return any(str(c).lstrip("-").replace(".", "", 1).isdecimal() for c in self.categories)

    @property
    def is_worded(self) -> bool:
        """Whether its categories are known by name, and none could be taken for a code."""
        texts = self.categories and all(isinstance(c, str) for c in self.categories)
        return bool(texts) and not (self._numbered or self.hidden_codes)

    def decode(self, code: float) -> Any:
        """A value with this code, as the source's `predict` takes it."""
        if math.isnan(code):
            return math.nan
        if self.kind == "categorical":
            known = code < len(self.categories)
            return self.marked(self.categories[int(code)] if known else self._unseen())
        # A source that casts integers to float32 takes a large one exactly only as a float.
        largest = EXACT_IN_FLOAT32 if self.intake.cast else sys.float_info.max
        return int(code) if self.discrete and abs(code) <= largest else float(code)

    def marked(self, category: Any) -> Any:
        """A category in a form that is not taken for a position when its row is read again."""
        if self.intake.coding in ("positions", "ranks") and type(category) in (int, float):
            return NamedInt(category) if type(category) is int else NamedFloat(category)
        return category

    def _unseen(self) -> Hashable:
        numeric = [c for c in self.categories if isinstance(c, int | float)]
        if numeric and len(numeric) + (None in self._codes) == len(self.categories):
            return int(max(filter(math.isfinite, numeric), default=0)) + 1
        value = "(unseen)"
        while value in self._codes:
            value = f"({value})"
        return value


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def unnamed(count: int, kind: FeatureKind = "boolean") -> tuple[Feature, ...]:
    """Features called x0, x1, ..."""
    return tuple(Feature(f"x{index}", kind) for index in range(count))


def locate(features: Sequence[Feature], key: object) -> int:
    """The index of the feature that a user names by name or by index."""
    names = [feature.name for feature in features]
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        index, is_index = int(key), 0 <= int(key) < len(features)
        labelled = names.index(str(index)) if str(index) in names else index
        if is_index and labelled != index:
            raise QueryError(
                f"{index} could be the column labelled {index} or the one at position {index},"
                f" which is {names[index]!r}; write {str(index)!r} or {names[index]!r}"
            )
        if not is_index and str(index) not in names:
            raise QueryError(f"no feature has index {key}; the model has {len(features)} features")
        return labelled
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
