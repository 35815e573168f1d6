"""From an entry as people write it to a feature's value."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from xailogic.errors import DataError
from xailogic.features.feature import Feature, is_missing
from xailogic.features.intake import Container

_MISSING = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_WORDS = {
    "true": 1.0,
    "false": 0.0,
    "yes": 1.0,
    "no": 0.0,
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "infinity")},
}
_ONES = str.maketrans("23456789", "1" * 8)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PLAIN = re.compile(r"-?\d+(\.\d+)?")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=\{mark}?\d)(\d*|[1-9]\d{{0,2}}(\d?,\d\d(?=,))*([\{other} '’]\d{{3}})+)"
        rf"(\{mark}\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
"""A number with each decimal mark. The other mark, a space or an apostrophe may group digits."""


def _simplified(text: str) -> str:
    """Text without what varies in how it is typed: letter case, spacing, colour, Unicode forms."""
    text = unicodedata.normalize("NFKC", _COLOUR.sub("", text))
    return " ".join(text.replace("−", "-").casefold().split())


def decimal_marks(entries: Iterable[str]) -> set[str]:
    """The marks that some entry can only be read with."""
    found = set()
    # Which digits a number has matters only for a leading 0, so few entries differ in shape.
    joined = "\0".join(entries).translate(_ONES)
    shapes = set(joined.replace("10", "11").replace("10", "11").split("\0"))
    for text in map(_simplified, {re.sub(r"(?<=\d)0", "1", shape) for shape in shapes}):
        fitting = [mark for mark, number in _NUMBER.items() if number.fullmatch(text)]
        if len(fitting) == 1:
            found.add(fitting[0])
    return found


def number_in(entry: Any, marks: str = ".") -> float | None:
    """The number that an entry holds, if any, given the decimal marks that its column may use."""
    if not isinstance(entry, str):
        try:
            return float(entry)
        except (TypeError, ValueError, OverflowError):
            return None
    text = _simplified(entry)
    readings = {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
        for mark, number in _NUMBER.items()
        if number.fullmatch(text)
    }
    values = {value for mark, value in readings.items() if mark in marks} or {*readings.values()}
    if len(values) > 1:
        options = " or ".join(f"{value:.15g}" for value in sorted(values))
        raise DataError(f"{entry!r}, which could be {options}; drop the thousands separators")
    return values.pop() if values else _WORDS.get(text)


@dataclass(frozen=True)
class EntryReader:
    """Reads the entries of one column for one feature."""

    feature: Feature
    marks: str
    container: Container = "file"
    typed: bool = False
    """Whether a program wrote the column, so that its values count exactly as they are."""

    def value(self, entry: Any) -> Any:
        """The value as the source takes it: a number, a category, or NaN."""
        if self._plain and isinstance(entry, str) and _PLAIN.fullmatch(entry):
            return float(entry)
        if type(entry) is float and not self.feature.discrete:
            return entry
        if type(entry) not in (str, int):
            return self._read(entry)
        if entry not in self._seen:
            self._seen[entry] = self._read(entry)
        return self._seen[entry]

    @cached_property
    def _seen(self) -> dict[str | int, Any]:
        """A column of categories or counts repeats a few entries."""
        return {}

    def _read(self, entry: Any) -> Any:
        if entry is None and self.container != "file" and self.feature.none_is_category:
            return None
        if is_missing(entry):
            return self._gap
        entry = self.feature.meant_by(entry, self.container)
        if self.typed and self.feature.categories:
            # Spelling is forgiven only in a value on which the source itself would not predict.
            with suppress(DataError):
                self.feature.encode(entry)
                return self.feature.marked(entry)
        if self.feature.categories and (known := self._known(entry)) is not None:
            return self.feature.marked(known)
        if isinstance(entry, str) and _simplified(entry) in _MISSING:
            return self._gap
        if any(isinstance(category, str) for category in self.feature.categories):
            return self._unseen(entry)
        number = self._number(entry)
        if number is None:
            raise DataError(f"{self.feature.name!r} must be a number, not {entry!r:.60}")
        if self.feature.categories:
            return self.feature.marked(int(number) if number.is_integer() else number)
        return self.feature.decode(number) if number.is_integer() else number

    @cached_property
    def _gap(self) -> float | None:
        """A file has one kind of gap, which is None for a source that knows only that one."""
        only_none = None in self.feature.categories and not self.feature.missing
        return None if only_none and self.container == "file" else math.nan

    @cached_property
    def _plain(self) -> bool:
        return self.marks == "." and not self.feature.discrete

    def _number(self, entry: Any) -> float | None:
        try:
            return number_in(entry, self.marks)
        except DataError as error:
            raise DataError(f"{self.feature.name!r} has {error}") from None

    @cached_property
    def _spellings(self) -> dict[Hashable, list[Hashable]]:
        spellings: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        for category in (c for c in self.feature.categories if c is not None):
            spellings["text", _simplified(str(category))].append(category)
            spellings["number", number_in(category)].append(category)
            spellings["exact", category].append(category)
        return dict(spellings)

    def _known(self, entry: Any) -> Hashable | None:
        if not isinstance(entry, Hashable):
            raise DataError(f"{self.feature.name!r} must be one category, not {entry!r:.60}")
        found = self._spellings.get(("exact", entry))
        found = found or self._spellings.get(("text", _simplified(str(entry))))
        if not found and (number := self._number(entry)) is not None:
            found = self._spellings.get(("number", number))
        if found and len(found) > 1:
            raise DataError(f"{self.feature.name!r} has {entry!r}, which could be any of {found}")
        return found[0] if found else None

    def _unseen(self, entry: Any) -> Any:
        """A category that the model does not list, unless it looks like a garbled one."""
        if not isinstance(entry, str):
            return entry
        if self.feature.intake.coding and entry.strip().removeprefix("-").isdecimal():
            code = int(entry)
            if (meant := self.feature.meant_by(code, self.container)) is not code:
                return meant
        for category in map(str, self.feature.categories):
            if _outline(category) == _outline(entry):
                raise DataError(
                    f"{self.feature.name!r} has {entry!r}, which may be {category!r} mistyped or"
                    " saved in another encoding than UTF-8"
                )
        return entry.strip()


def _outline(text: str) -> str:
    """What is left of a word after a wrong encoding, a stray control code or a full stop."""
    return re.sub(r"[^ -~]|\?", "", text).strip(" .").lower()
