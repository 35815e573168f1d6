"""Numbers, dates and words as people and spreadsheets write them.

An *entry* is the content of one cell of a table. Some entries mean different things in different
countries, such as `1,234` and `01/02/2024`. The other entries of the file decide between the
readings. If they do not, the entry is refused, and never guessed.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

from xailogic.errors import DataError
from xailogic.features import dates

_WORDS_FOR_MISSING = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_WORDS_FOR_NUMBERS = {
    "true": 1.0,
    "false": 0.0,
    "yes": 1.0,
    "no": 0.0,
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "infinity")},
}
PLAIN_DECIMAL = re.compile(r"-?[0-9]{1,300}(?:\.[0-9]+)?")
"""Where the decimal mark is a point, such text can go straight to `float`."""
_DIGITS_TO_ONES = str.maketrans("23456789", "1" * 8)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_WRITTEN_DATE = re.compile(r"(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?: (\d\d?(?::\d\d){1,2}))?")


def _number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    """Match a number whose digits may be grouped by `group_mark`, a space or an apostrophe."""
    has_a_digit = rf"(?=\{decimal_mark}?\d)"
    indian_pairs = r"(\d?,\d\d(?=,))*"
    grouped = rf"[1-9]\d{{0,2}}{indian_pairs}([\{group_mark} '’]\d{{3}})+"
    return re.compile(rf"[-+]?{has_a_digit}(\d*|{grouped})(\{decimal_mark}\d*)?(e[-+]?\d+)?")


_NUMBER_BY_MARK = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


@dataclass(frozen=True)
class Notation:
    """What is known about how one column was written."""

    decimal_marks: str = "."
    """The decimal marks that it may use: a point, a comma, or both if nothing settles it."""
    date_orders: frozenset[str] = frozenset()
    """The orders of day and month that its dates show. See `date_orders`."""
    encoding_is_guessed: bool = False
    """Whether the file was not Unicode, so that letters outside ASCII may have been misread."""


def simplified(text: str) -> str:
    """Remove what varies in how text is typed: letter case, spacing, colours and Unicode forms."""
    text = unicodedata.normalize("NFKC", _TERMINAL_COLOUR.sub("", text))
    return " ".join(text.replace("−", "-").casefold().split())


def ascii_outline(text: str) -> str:
    """Return the part of a text that survives a wrong encoding, a control code or a full stop."""
    return re.sub(r"[^ -~]|\?", "", text).strip(" .").lower()


def says_missing(entry: Any) -> bool:
    """Tell whether an entry is blank, or is a word such as "N/A"."""
    return isinstance(entry, str) and simplified(entry) in _WORDS_FOR_MISSING


def decimal_marks(entries: Iterable[str]) -> set[str]:
    """Return each decimal mark that is the only way to read some entry as a number."""
    # Only a leading 0 affects how a number may be read. With every other digit turned into a 1, a
    # long column has few distinct shapes. The plain replacements do most of that work quickly.
    joined = "\0".join(entries).translate(_DIGITS_TO_ONES).replace("10", "11").replace("10", "11")
    shapes = {re.sub(r"(?<=\d)0", "1", shape) for shape in set(joined.split("\0"))}
    found = set()
    for shape in map(simplified, shapes):
        fitting = [mark for mark, number in _NUMBER_BY_MARK.items() if number.fullmatch(shape)]
        if len(fitting) == 1:
            found.add(fitting[0])
    return found


def number_in(entry: Any, marks: str = ".") -> float | None:
    """Return the number that an entry holds, or None if it holds none.

    `marks` are the decimal marks that its column may use. If they leave two readings, that is a
    `DataError`, whose message follows the words "the column has".
    """
    if not isinstance(entry, str):
        try:
            return float(entry)
        except (TypeError, ValueError, OverflowError):
            return None
    text = simplified(entry)
    readings = {
        mark: float(re.sub(rf"[^-+\de{mark}]", "", text).replace(",", "."))
        for mark, number in _NUMBER_BY_MARK.items()
        if number.fullmatch(text)
    }
    values = {value for mark, value in readings.items() if mark in marks} or {*readings.values()}
    if len(values) > 1:
        options = " or ".join(f"{value:.15g}" for value in sorted(values))
        raise DataError(f"{entry!r}, which could be {options}; drop the thousands separators")
    return values.pop() if values else _WORDS_FOR_NUMBERS.get(text)


def _date_readings(entry: str) -> dict[str, datetime]:
    """Return the valid readings of three numbers and an optional time, by the order of each."""
    written = _WRITTEN_DATE.fullmatch(simplified(entry))
    if not written:
        return {}
    first, separator, second, third, clock = written.groups("0")
    orders = {}
    if len(first) == 4:
        orders["year first"] = first, second, third
    elif len(third) == 4:
        orders["day first"] = third, second, first
        if separator != ".":
            orders["month first"] = third, first, second
    readings = {}
    for order, (year, month, day) in orders.items():
        with suppress(ValueError):
            time_of_day = time(*map(int, clock.split(":")))  # type: ignore[arg-type]
            readings[order] = datetime.combine(date(int(year), int(month), int(day)), time_of_day)
    return readings


def date_orders(entries: Iterable[str]) -> frozenset[str]:
    """Return each order, such as "day first", that is the only way to read some entry as a date."""
    all_readings = map(_date_readings, set(entries))
    return frozenset(order for readings in all_readings if len(readings) == 1 for order in readings)


def date_in(entry: str, orders: frozenset[str]) -> date | None:
    """Return the date that an entry holds, or None if it holds none.

    `orders` are those that its column shows. If they leave two readings, that is a `DataError`,
    whose message follows the words "the column has".
    """
    if iso_date := dates.from_iso(entry.strip()):
        return iso_date
    readings = _date_readings(entry)
    days = {day for order, day in readings.items() if order in orders} or {*readings.values()}
    if len(days) > 1:
        options = " or ".join(map(dates.date_text, sorted(days)))
        raise DataError(f"{entry!r}, which could be {options}; write the year first")
    return days.pop() if days else None
