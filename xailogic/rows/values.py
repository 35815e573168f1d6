"""Reading one entry of a row or a file as a value of a feature.

Every value that a user gives passes through a `ValueReader`, in up to three steps:

1. If a person may have typed the entry, its spelling is forgiven: " RENT " becomes the category
   "rent", and "1.234,5" becomes a number.
2. The source's own rules apply (see `Intake`), so that a number may stand for a category.
3. The value is checked, and turned into its code (see `Feature.encode`).
"""

import math
import numbers
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.features import dates
from xailogic.features.feature import Feature, is_missing
from xailogic.features.intake import Container, NamedFloat, NamedInt
from xailogic.rows import spelling
from xailogic.rows.spelling import PLAIN_DECIMAL, Notation

_COMMON_TYPES = (str, int, float, bool)
_NEVER_POSITIONS = (str, bool, NamedInt, NamedFloat)
_REPEATING_TYPES = frozenset({str, int, bool, NamedInt})
_REMEMBERED_ENTRIES = 4096


@dataclass(frozen=True)
class ValueReader:
    """Reads the entries of one column as values of one feature."""

    feature: Feature
    container: Container = "file"
    notation: Notation | None = None
    """How the column was written. If it is None, no spelling is forgiven."""
    typed: bool = False
    """Whether a program wrote the column. Then only what the source would refuse is forgiven."""

    def read(self, entry: Any) -> tuple[float, Any]:
        """Return an entry's code, and its value in the form that answers have."""
        kind = type(entry)
        if kind is str and self.takes_plain_decimals and PLAIN_DECIMAL.fullmatch(entry):
            number = float(entry)
            return number, number
        if kind in _REPEATING_TYPES:
            return self._read_remembering(entry)
        if isinstance(entry, float) and math.isfinite(entry) and not self.feature.discrete:
            return float(entry), float(entry)
        return self._read(entry)

    def read_column(self, entries: list[Any]) -> tuple[Sequence[float], Sequence[Any]]:
        """Do as `read` does for many entries, and return their codes and their values."""
        kinds = set(map(type, entries))
        if (
            kinds == {str}
            and self.takes_plain_decimals
            and all(map(PLAIN_DECIMAL.fullmatch, entries))
        ):
            floats = list(map(float, entries))
            return floats, floats
        is_repeating = kinds <= _REPEATING_TYPES and not self.takes_plain_decimals
        read = self._read_remembering if is_repeating else self.read
        # One flat list holds no pairs, which would keep the garbage collector busy.
        both = list(chain.from_iterable(map(read, entries)))
        return both[::2], both[1::2]

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave out of a pickle the entries that were read, since they come from people's rows."""
        return type(self), (self.feature, self.container, self.notation, self.typed)

    def value(self, entry: Any) -> Any:
        """Return the number, category or NaN that an entry stands for, without checking it."""
        if self.takes_plain_decimals and isinstance(entry, str) and PLAIN_DECIMAL.fullmatch(entry):
            return float(entry)
        if type(entry) not in _COMMON_TYPES or self._has_own_rules:
            if self.feature.intake.dropped:
                return self._number_or_missing(entry)
            if self.feature.is_ignored and not _is_simple(entry):
                return self.feature.categories[0]
            if not self.feature.categories and (time := self._time(entry)) is not None:
                return time
            entry = dates.python_value(entry)
        if self.notation is not None:
            entry = self._respelt(entry, self.notation)
        return self._as_source_reads(entry)

    def codes(self, entries: list[Any]) -> list[float]:
        """Return the codes of a whole column, for prediction. An error names its row.

        Unlike `read`, this lets a fraction or an infinity through, since sources predict on them.
        """

        def code(entry: Any) -> float:
            return self.feature.encode(self.value(entry))

        # A column usually repeats a few values. An unhashable entry gives a TypeError here.
        with suppress(DataError, TypeError):
            return list(map(lru_cache(None, typed=True)(code), entries))
        codes = []
        for number, entry in enumerate(entries):
            try:
                codes.append(code(entry))
            except DataError as error:
                raise DataError(f"row {number}: {error}") from None
        return codes

    @cached_property
    def _read_remembering(self) -> Callable[[Any], tuple[float, Any]]:
        """`_read` with a memory of the latest entries, since a column repeats a few values."""
        return lru_cache(_REMEMBERED_ENTRIES, typed=True)(self._read)

    @cached_property
    def _has_own_rules(self) -> bool:
        """Whether even a text or a number needs reading, as a time or as a dropped number."""
        return bool(self.feature.intake.time) or self.feature.intake.dropped

    @cached_property
    def takes_plain_decimals(self) -> bool:
        """Whether text such as "-0.25" can go straight to `float`, as most entries of files do."""
        has_points = self.notation is not None and self.notation.decimal_marks == "."
        return has_points and not self.feature.discrete

    def _number_or_missing(self, entry: Any) -> float:
        """Read an entry of a dropped column of numbers, which may hold anything."""
        number = None
        with suppress(DataError):
            number = self._number(entry, self.notation or Notation())
        fits = number is not None and (number.is_integer() or not self.feature.integer)
        return number if number is not None and fits else math.nan

    def _time(self, entry: Any) -> Any:
        """Return a date or a duration that is given for a number, or None if the entry is neither.

        Where the feature's unit is not known, the result is the count of the entry's own units.
        """
        feature = self.feature
        if type(entry) in (int, float):
            return None
        is_numpy = isinstance(entry, np.datetime64 | np.timedelta64)
        if type(entry).__name__ == "NaTType" or (is_numpy and np.isnat(entry)):
            raise DataError(f"{feature.name!r} is NaT, which the source takes for no missing value")
        if feature.intake.time:
            is_written = isinstance(entry, str) and self.notation is not None
            if is_written and dates.as_time(entry) is None and feature.intake.time[0] == "d":
                entry = self._date(entry, self.notation or Notation())
            return dates.as_time(entry)
        has_unit = is_numpy or (isinstance(entry, date | timedelta) and hasattr(entry, "unit"))
        if has_unit and (time := dates.as_time(entry)) is not None:
            return float(time.astype(np.int64))
        return None

    # Step 1: forgive the spelling.

    def _respelt(self, entry: Any, notation: Notation) -> Any:
        """Return the value that a person meant by an entry."""
        feature = self.feature
        if entry is None and self.container != "file" and feature.none_is_category:
            return None
        if is_missing(entry):
            return self._missing_value
        entry = self._as_source_reads(entry)
        if feature.latest_date is not None:
            return self._date(entry, notation)
        if self.typed and feature.categories:
            with suppress(DataError):
                feature.encode(entry)
                return feature.intake.marked(entry)
        if feature.categories and (category := self._listed(entry, notation)) is not None:
            return feature.intake.marked(category)
        if spelling.says_missing(entry):
            return self._missing_value
        if any(isinstance(category, str) for category in feature.categories):
            return self._unlisted(entry, notation) if isinstance(entry, str) else entry
        number = self._number(entry, notation)
        if number is None:
            raise DataError(f"{feature.name!r} must be a number, not {entry!r:.60}")
        if feature.categories:
            return feature.intake.marked(int(number) if number.is_integer() else number)
        return feature.decode(number) if number.is_integer() and not feature.intake.time else number

    @cached_property
    def _missing_value(self) -> float | None:
        """NaN, or None where the source knows only None and a file cannot tell the two apart."""
        knows_only_none = None in self.feature.categories and not self.feature.missing
        return None if knows_only_none and self.container == "file" else math.nan

    def _number(self, entry: Any, notation: Notation) -> float | None:
        try:
            return spelling.number_in(entry, notation.decimal_marks)
        except DataError as error:
            raise DataError(f"{self.feature.name!r} has {error}") from None

    def _date(self, entry: Any, notation: Notation) -> Any:
        if spelling.says_missing(entry):
            return self._missing_value
        try:
            day = spelling.date_in(entry, notation.date_orders) if isinstance(entry, str) else entry
        except DataError as error:
            raise DataError(f"{self.feature.name!r} has {error}") from None
        if not isinstance(day, date):
            name = self.feature.name
            raise DataError(f"{name!r} must be a date such as 2024-12-31, not {entry!r:.60}")
        return day

    @cached_property
    def _spellings(self) -> dict[tuple[str, Hashable], list[Hashable]]:
        """The categories by their exact value, by their simplified text and by their number."""
        spellings = defaultdict[tuple[str, Hashable], list[Hashable]](list)
        for category in self.feature.categories:
            if category is not None:
                spellings["exact", category].append(category)
                spellings["text", spelling.simplified(str(category))].append(category)
                spellings["number", spelling.number_in(category)].append(category)
        return dict(spellings)

    def _listed(self, entry: Any, notation: Notation) -> Hashable | None:
        """Return the listed category that an entry spells, or None if it spells none."""
        if not isinstance(entry, Hashable):
            raise DataError(f"{self.feature.name!r} must be one category, not {entry!r:.60}")
        found = self._spellings.get(("exact", entry))
        found = found or self._spellings.get(("text", spelling.simplified(str(entry))))
        if not found and (number := self._number(entry, notation)) is not None:
            found = self._spellings.get(("number", number))
        if found and len(found) > 1:
            raise DataError(f"{self.feature.name!r} has {entry!r}, which could be any of {found}")
        return found[0] if found else None

    def _unlisted(self, entry: str, notation: Notation) -> Any:
        """Read text that spells no category as an unseen one, unless it may be a garbled one."""
        feature = self.feature
        if feature.intake.coding and entry.strip().removeprefix("-").isdecimal():
            position = int(entry)
            if (category := self._as_source_reads(position)) is not position:
                return category
        if notation.encoding_is_guessed and not entry.isascii() and self._may_be_misread(entry):
            raise DataError(
                f"{feature.name!r} has {entry!r}, which is no known category, and may be misread"
                ' because the file is not in UTF-8; save it as "CSV UTF-8"'
            )
        for name in map(str, feature.categories):
            if spelling.ascii_outline(name) == spelling.ascii_outline(entry):
                raise DataError(
                    f"{feature.name!r} has {entry!r}, which may be {name!r} mistyped or"
                    " saved in another encoding than UTF-8"
                )
        return entry.strip()

    def _may_be_misread(self, entry: str) -> bool:
        """Tell whether unlisted text could be a listed category in another encoding."""
        if self.feature.hidden_codes:
            return self.feature.encode(entry.strip()) == len(self.feature.categories)
        return not all(str(category).isascii() for category in self.feature.categories)

    # Step 2: apply the source's rules.

    def _as_source_reads(self, value: Any) -> Any:
        """Return the category that the source takes a value for, or else the value itself."""
        if self.feature.latest_date is not None and isinstance(value, date | str):
            return self._date_as_source_reads(value, self.feature.latest_date)
        if self.feature.intake.strict_booleans and (self.typed or self.container != "file"):
            self._refuse_swapped_booleans(value)
        coding = self.feature.intake.coding
        if coding in ("", "words"):
            return value
        if coding == "text":
            if isinstance(value, bool) and self.feature.intake.bools_as_numbers:
                value = int(value)
            text = self.feature.intake.text_of(value)
            return value if is_missing(value) else self._by_text.get(text, value)
        if isinstance(value, _NEVER_POSITIONS) or not isinstance(value, numbers.Real):
            return value
        number: Any = value
        if coding == "codes":
            # Libraries differ on a code between -1 and 0, so it stays as it is, to be refused.
            return int(number) if math.isfinite(number) and not -1 < number < 0 else number
        if math.isnan(number) or (self.container in ("frame", "file") and self.feature.is_numbered):
            return number
        return self._category_at(number)

    def _refuse_swapped_booleans(self, value: Any) -> None:
        """Refuse 1 for the category True, and True for the category 1."""
        categories = self.feature.categories
        if isinstance(value, numbers.Real) and value in categories:
            listed = categories[categories.index(value)]
            if isinstance(listed, bool) != isinstance(value, bool):
                raise DataError(
                    f"{self.feature.name!r} had values such as {listed!r} in training, and the"
                    f" source reads {value!r} otherwise; convert the column"
                )

    @cached_property
    def _by_text(self) -> dict[str, Hashable]:
        return {str(category): category for category in self.feature.categories}

    def _category_at(self, position: float) -> Any:
        """Return the category at a position, and refuse a number that also names another one."""
        feature, count = self.feature, len(self.feature.categories)
        if position in feature.intake.gap_codes:
            return math.nan
        if -1 < position < 0 or (feature.intake.coding == "ranks" and position not in range(count)):
            raise DataError(
                f"{feature.name!r} must be a code from 0 to {count - 1}, not {position!r}"
            )
        category = feature.decode(int(position) if 0 <= position < count else count)
        if self.container != "matrix" and category != position and position in feature.categories:
            namesake = feature.categories[feature.categories.index(position)]
            # A float for an integer category was taken from a matrix. Others may have been typed.
            if isinstance(position, numbers.Integral) or isinstance(namesake, float):
                raise DataError(
                    f"{feature.name!r} is {position}, which could be the category {namesake} or the"
                    f" code {position}; give categories in a dict or a pandas frame, and codes in a"
                    " numpy array"
                )
        return category

    def _date_as_source_reads(self, value: date | str, listed: date) -> Any:
        """Convert a date to the type of the listed ones, unless the source would not know it."""
        is_arrow_date = self.container == "arrow" and type(value) is date
        takes_for_unseen = self.feature.accepts_unseen and not dates.are_alike(listed, value)
        if takes_for_unseen and self.container != "file" and not is_arrow_date:
            raise DataError(
                f"{self.feature.name!r} is {value!r:.60}, which the source takes for an unseen"
                f" category whatever its day; give it in the type of {listed!r}"
            )
        return dates.in_type_of(listed, value)

    # Step 3: check and encode.

    def _read(self, entry: Any) -> tuple[float, Any]:
        feature = self.feature
        value = self.value(entry)
        code = feature.encode(value)
        if math.isinf(code) and not feature.intake.infinite:
            raise DataError(f"{feature.name!r} must be finite, not {code!r}")
        if feature.integer and code % 1 > 0:
            raise DataError(f"{feature.name!r} must be a whole number, not {code!r}")
        is_unseen = bool(feature.categories) and code == len(feature.categories)
        if not (is_unseen or feature.hidden_codes):
            return code, feature.decode(code) if code.is_integer() else code
        # The code does not say which category this is, so the answer keeps the user's name for it.
        has_integer_names = isinstance(feature.categories[0], int) or feature.hidden_codes
        if has_integer_names and isinstance(value, float) and value.is_integer():
            value = int(value)
        return code, feature.intake.marked(value)


def _is_simple(entry: Any) -> bool:
    """Tell whether an entry is a text, a number, a time or missing, and not some other object."""
    return isinstance(entry, str | numbers.Real | np.generic | date | timedelta) or is_missing(
        entry
    )
