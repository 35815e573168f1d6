"""Features, which are the columns that a model reads, and finding them by name.

Inside the library every value is a float, called its *code*. A number is its own code. A category's
code is its position in the feature's list, and all unseen categories share the next code. The code
of a missing value is NaN.
"""

import ast
import difflib
import math
import numbers
import re
import sys
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from xailogic.errors import DataError, ModelError, QueryError
from xailogic.features import dates
from xailogic.features.hashed_names import HIDDEN, name_hash
from xailogic.features.intake import EXACT_IN_FLOAT32, Intake

FeatureKind = Literal["boolean", "numeric", "categorical"]

ANY = "(any)"
"""The value that an answer gives to a column that nothing looks at."""
ANY_KNOWN = "(any value from training)"
"""The same, where an encoder that refuses unknown values sees the column before it is dropped."""

_TRUTH_WORDS = {"true": 1.0, "false": 0.0}
_FLOAT_TYPES = (float, np.floating)
_CATEGORIES_IN_ERRORS = 8
_INTEGER_STEP = re.compile(r"square|negative|absolute|times [1-9][0-9]{0,29}")
"""The operations on integers that can overflow, as `Intake.wraps` names them."""


def fold(name: object) -> str:
    """Return a name without the letter case and spacing that matching ignores.

    A space counts as an underscore, because LightGBM turns it into one.
    """
    return "_".join(label_text(name).split()).casefold()


def label_text(label: object) -> str:
    """Return a column's label as text.

    A label with several levels is a tuple, or the text of one. Its levels are joined by spaces.
    """
    if isinstance(label, str) and label.startswith("('") and len(label) < 1000:
        with suppress(ValueError, SyntaxError):
            label = ast.literal_eval(label)
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def is_missing(value: object) -> bool:
    """Tell whether a value is None, NaN, or one of pandas' marks for a missing value."""
    if isinstance(value, _FLOAT_TYPES):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


class Indicator(NamedTuple):
    """One 0/1 column of a one-hot encoded feature."""

    code: int
    """The code of the category for which the column is 1."""
    place: int
    """The column's position among the source's columns."""
    name: str


@dataclass(frozen=True)
class Feature:
    """One column that a model reads.

    `xailogic.load` builds a model's features, and `model.features` lists them. The first five
    fields describe the column. The others record how the *source*, which is the trained object
    that the model was loaded from, reads it.

    Parameters
    ----------
    name : str
        The column's name.
    kind : {"numeric", "boolean", "categorical"}
        The kind of value that it holds.
    missing : bool
        Whether every question considers instances in which the value is missing.
    integer : bool
        Whether a numeric feature takes whole numbers only.
    categories : tuple
        The values of a categorical feature: texts, numbers or dates.
    accepts_missing : bool
        Whether the source predicts when the value is missing.
    accepts_unseen : bool
        Whether the source predicts on a category that is not listed.
    positive : bool
        Whether the source takes its logarithm, so that 0 will not do as an arbitrary value.
    float32 : bool
        Whether `float32_differs` was worked out for this column arriving as float32.
    float32_differs : tuple of tuple of float
        The intervals in which the source treats a float32 otherwise than the equal float64. Each is
        ``(low, high, equivalent)``, where `equivalent` is a float64 that the source treats like
        those float32 values. It is left out if there is none.
    one_hot : tuple of Indicator
        The source's 0/1 columns, if it reads the feature one-hot encoded.
    intake : Intake
        How the source reads the feature in each form of row.

    Raises
    ------
    ModelError
        If the fields contradict each other, or a category is listed twice.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[23], [51]], ["no", "yes"])
    >>> feature = xl.load(tree, integers=["x0"]).features[0]
    >>> feature.name, feature.kind, feature.integer
    ('x0', 'numeric', True)
    """

    name: str
    kind: FeatureKind = "numeric"
    missing: bool = False
    integer: bool = False
    categories: tuple[Hashable, ...] = ()
    accepts_missing: bool = False
    accepts_unseen: bool = False
    positive: bool = field(default=False, repr=False, compare=False)
    float32: bool = field(default=False, repr=False, compare=False)
    float32_differs: tuple[tuple[float, ...], ...] = field(default=(), repr=False, compare=False)
    one_hot: tuple[Indicator, ...] = field(default=(), repr=False, compare=False)
    intake: Intake = field(default=Intake(), repr=False, compare=False, metadata={"optional": True})

    def __post_init__(self) -> None:
        if self.kind not in ("boolean", "numeric", "categorical"):
            raise ModelError(f"feature {self.name!r} has the unknown kind {self.kind!r}")
        if (self.kind == "categorical") != bool(self.categories):
            raise ModelError(f"feature {self.name!r} must list categories if it is categorical")
        if not set(map(type, self.categories)) <= {str, int, float}:
            object.__setattr__(self, "categories", tuple(map(dates.canonical, self.categories)))
            if any(isinstance(category, np.datetime64) for category in self.categories):
                raise ModelError(f"feature {self.name!r} has a time finer than a microsecond")
        if len(set(self.categories)) != len(self.categories):
            raise ModelError(f"feature {self.name!r} lists a category twice")
        if self.missing and not self.accepts_missing:
            raise ModelError(f"the model cannot predict when {self.name!r} is missing")
        if any(len(interval) not in (2, 3) for interval in self.float32_differs):
            raise ModelError(f"a float32 interval of {self.name!r} must have two or three numbers")
        if not all(map(_INTEGER_STEP.fullmatch, self.intake.wraps)):
            raise ModelError(f"feature {self.name!r} names an unknown step that may overflow")
        if self.intake.time and not dates.is_time_type(self.intake.time):
            raise ModelError(f"feature {self.name!r} has an unknown unit of time")
        if (among := self.intake.among) and not (len(among) == 2 and 0 <= among[0] < among[1]):
            raise ModelError(f"feature {self.name!r} has no valid place among its source's columns")
        if any(column.code not in range(len(self.categories)) for column in self.one_hot):
            raise ModelError(f"a one-hot column of {self.name!r} stands for no category")

    @cached_property
    def discrete(self) -> bool:
        """Whether the feature is Boolean, categorical or a whole number."""
        return self.integer or self.kind != "numeric"

    @cached_property
    def is_ignored(self) -> bool:
        """Whether nothing looks at the column, so that it has a placeholder for its one value."""
        return self.categories in ((ANY,), (ANY_KNOWN,))

    @property
    def has_unseen(self) -> bool:
        """Whether a row can hold an unlisted category, by its name or by a position in a matrix."""
        return self.accepts_unseen or self.intake.coding == "positions"

    @cached_property
    def none_is_category(self) -> bool:
        """Whether the source takes None for one more category, as scikit-learn does among texts."""
        if None in self._codes:
            return True
        if self.intake.coding not in ("", "words") or None in self.intake.placeholders:
            return False
        return self.accepts_unseen and any(isinstance(c, str) for c in self.categories)

    @cached_property
    def hidden_codes(self) -> dict[int, int]:
        """Each category's code by the hash of its name, if CatBoost has lost some of the names."""
        if self.intake.coding != "text":
            return {}
        names = list(map(str, self.categories))
        if not any(name.endswith(HIDDEN) for name in names):
            return {}
        return {name_hash(name): code for code, name in enumerate(names)}

    @cached_property
    def is_numbered(self) -> bool:
        """Whether some category is a number, or a text that reads like one."""
        return any(str(c).lstrip("-").replace(".", "", 1).isdecimal() for c in self.categories)

    @property
    def is_worded(self) -> bool:
        """Whether all categories are known by name, and none could be taken for a position."""
        all_texts = bool(self.categories) and all(isinstance(c, str) for c in self.categories)
        return all_texts and not self.is_numbered and not self.hidden_codes

    @cached_property
    def latest_date(self) -> date | None:
        """The latest category if the categories are dates, and otherwise None."""
        listed = [category for category in self.categories if category is not None]
        return dates.latest(listed)

    @cached_property
    def _codes(self) -> dict[Hashable, int]:
        return {category: code for code, category in enumerate(self.categories)}

    def encode(self, value: Any) -> float:
        """Return the number by which the library knows a value.

        Parameters
        ----------
        value : object
            A number, a category or a missing value. A date may be given as ISO 8601 text.

        Returns
        -------
        float
            The number itself, the category's position, or NaN for a missing value. Every unseen
            category gets the position after the last.

        Raises
        ------
        DataError
            If the source cannot predict on the value.

        Examples
        --------
        >>> import xailogic as xl
        >>> xl.Feature("home", "categorical", categories=("own", "rent")).encode("rent")
        1.0
        """
        if is_missing(value) and not (value is None and self.none_is_category):
            if not self.accepts_missing:
                raise DataError(f"{self.name!r} is missing, and the model cannot predict on that")
            return math.nan
        if self.kind == "categorical":
            return self._encode_category(value)
        if self.intake.time and (time := dates.as_time(value)) is not None:
            return self._encode_time(time)
        try:
            word = None if type(value) in (float, int) else fold(value)
            code = _TRUTH_WORDS[word] if word in _TRUTH_WORDS else float(value)
        except (TypeError, ValueError, OverflowError):
            raise DataError(f"{self.name!r} must be a number, not {value!r:.60}") from None
        if math.isnan(code):
            return self.encode(code)
        if self.kind == "boolean" and code not in (0, 1):
            raise DataError(f"{self.name!r} must be 0 or 1, not {value!r}")
        return code

    def _encode_time(self, time: Any) -> float:
        """Count the units in a date or a duration, which must be a whole number of them."""
        if (count := dates.count_of(time, self.intake.time)) is None:
            raise DataError(
                f"{self.name!r} has the type {self.intake.time}, which cannot hold {time}"
            )
        return float(count)

    def _encode_category(self, value: Any) -> float:
        """Return the code of a listed, unseen or missing category, or raise `DataError`."""
        unseen_code = float(len(self.categories))
        if self.is_ignored:
            return 0.0 if isinstance(value, str) and value in self._codes else unseen_code
        if self.latest_date is not None:
            value = dates.in_type_of(self.latest_date, value)
        if isinstance(value, Hashable):
            if value in self._codes:
                return float(self._codes[value])
            if value in self.intake.placeholders:
                return self.encode(math.nan)
            if self.hidden_codes:
                hashed = name_hash(self.intake.text_of(value))
                return float(self.hidden_codes.get(hashed, unseen_code))
            if self.accepts_unseen and not self._is_ambiguous(value):
                return unseen_code
            if self.has_unseen and value == self._unseen_example():
                return unseen_code
        shown = self.categories[:_CATEGORIES_IN_ERRORS]
        known = ", ".join(map(dates.quoted, shown))
        if len(shown) < len(self.categories):
            known += ", ..."
        raise DataError(f"{self.name!r} has no category {dates.quoted(value)}; it has {known}")

    def _is_ambiguous(self, value: Hashable) -> bool:
        """Tell whether an unlisted value may have been meant as a listed one, as "3" for 3."""
        if self.one_hot:
            # The source never sees the names, so an unlisted one can only be a mistake.
            return True
        if self.latest_date is not None:
            return not dates.are_alike(self.latest_date, value)
        if self.intake.coding == "words":
            return not isinstance(value, str) or value.isdecimal()
        if isinstance(value, _FLOAT_TYPES) and not float(value).is_integer():
            # A library whose categories are integers may drop the fraction.
            return all(isinstance(category, int) for category in self.categories)
        spellings = (str(category) for category in self.categories if category is not None)
        return value is not None and str(value) in spellings

    def decode(self, code: float) -> Any:
        """Return a value that has this code, in the form that the source's `predict` takes.

        Parameters
        ----------
        code : float
            A number as `encode` returns it.

        Returns
        -------
        object
            The number, the date or duration that it counts, the category, an example of an unseen
            category, or NaN.

        Examples
        --------
        >>> import xailogic as xl
        >>> xl.Feature("home", "categorical", categories=("own", "rent")).decode(1.0)
        'rent'
        """
        if math.isnan(code):
            return math.nan
        if self.kind == "categorical":
            is_listed = code < len(self.categories)
            category = self.categories[int(code)] if is_listed else self._unseen_example()
            return self.intake.marked(category)
        if self.intake.time:
            return dates.time_at(code, self.intake.time)
        # A source that casts integers to float32 takes a large one exactly only as a float.
        largest_integer = EXACT_IN_FLOAT32 if self.intake.cast else sys.float_info.max
        return int(code) if self.discrete and abs(code) <= largest_integer else float(code)

    def _unseen_example(self) -> Hashable:
        """Return a value of the same type as the categories that is not one of them."""
        if self.latest_date is not None:
            example = self.latest_date
            # The last date that there is often stands for "never", and has no day after it.
            step = timedelta(days=-1 if example.year == datetime.max.year else 1)
            while example in self._codes:
                example += step
            return example
        listed = [category for category in self.categories if category is not None]
        numeric = [category for category in listed if isinstance(category, int | float)]
        if numeric and len(numeric) == len(listed):
            return int(max(filter(math.isfinite, numeric), default=0)) + 1
        text = "(unseen)"
        while text in self._codes:
            text = f"({text})"
        return text


def unnamed(count: int, kind: FeatureKind = "boolean") -> tuple[Feature, ...]:
    """Return features called x0, x1, and so on."""
    return tuple(Feature(f"x{index}", kind) for index in range(count))


def locate(features: Sequence[Feature], key: object) -> int:
    """Return the index of the feature that a user gives by its name or its position."""
    names = [feature.name for feature in features]
    if isinstance(key, numbers.Integral) and not isinstance(key, bool):
        return _locate_number(names, int(key))
    if isinstance(key, str) and key in names:
        return names.index(key)
    alike = [index for index, name in enumerate(names) if fold(name) == fold(key)]
    if len(alike) == 1:
        return alike[0]
    close = difflib.get_close_matches(str(key), names, n=1)
    hint = f"; did you mean {close[0]!r}?" if close else ""
    raise QueryError(f"the model has no feature {key!r}{hint}")


def _locate_number(names: list[str], number: int) -> int:
    """Read an integer as a position or as a column's label, and refuse it if those differ."""
    is_position = 0 <= number < len(names)
    if str(number) not in names:
        if not is_position:
            raise QueryError(f"no feature has index {number}; the model has {len(names)} features")
        return number
    labelled = names.index(str(number))
    if is_position and labelled != number:
        raise QueryError(
            f"{number} could be the column labelled {number} or the one at position {number},"
            f" which is {names[number]!r}; write {str(number)!r} or {names[number]!r}"
        )
    return labelled


def locate_all(features: Sequence[Feature], keys: Any) -> list[int]:
    """Return the indices of the features that a user gives: one, several, or None for none."""
    if keys is None:
        return []
    if isinstance(keys, str) or not isinstance(keys, Iterable):
        keys = [keys]
    return [locate(features, key) for key in keys]
