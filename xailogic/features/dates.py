"""Dates and times as categories.

numpy, pandas and Python each have their own type for a point in time, and numpy's comes in many
units. Equal times of different types need not compare or hash alike, so a model holds only Python's
`datetime` and `date`, and files hold them as ISO 8601 text.
"""

import math
import re
from collections.abc import Sequence
from datetime import date, datetime, time
from typing import Any, cast

import numpy as np

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def canonical(value: Any) -> Any:
    """Return a time of numpy or pandas as Python's own type, and any other value unchanged.

    "Not a time" becomes NaN. A time that Python cannot hold exactly, such as one with nanoseconds,
    is returned unchanged too.
    """
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.isnat(value):
            return math.nan
        in_microseconds = value.astype(f"{value.dtype.kind}8[us]")
        converted = in_microseconds.item()
        # numpy gives an integer for a year that Python does not have.
        return converted if in_microseconds == value and not isinstance(converted, int) else value
    if type(value).__name__ == "NaTType":
        return math.nan
    if type(value).__name__ == "Timestamp" and not value.nanosecond:
        return value.to_pydatetime()
    return value


def python_value(value: Any) -> Any:
    """Return a numpy scalar or a pandas time as Python's own type.

    Use this in place of numpy's `item`, which turns a time in nanoseconds into an integer.
    """
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        return value.item()
    return canonical(value)


def are_alike(day: date, value: Any) -> bool:
    """Tell whether a value is of a day's sort: a date, a time with a time zone or one without."""
    if not isinstance(value, date) or isinstance(value, datetime) != isinstance(day, datetime):
        return False
    return (getattr(value, "tzinfo", None) is None) == (getattr(day, "tzinfo", None) is None)


def latest(values: Sequence[Any]) -> date | None:
    """Return the latest of some values if they are all dates of one sort, and otherwise None."""
    if values and isinstance(values[0], date) and all(are_alike(values[0], v) for v in values):
        return cast(date, max(values))
    return None


def in_type_of(day: date, value: Any) -> Any:
    """Convert a time or its ISO text to the type of `day`, where a date equals its midnight.

    A value that cannot be converted exactly is returned unchanged.
    """
    value = (from_iso(value) or value) if isinstance(value, str) else canonical(value)
    if isinstance(day, datetime):
        return datetime.combine(value, time()) if type(value) is date else value
    is_midnight = isinstance(value, datetime) and value == datetime.combine(value, time(), None)
    return value.date() if is_midnight else value


def from_iso(text: str) -> date | None:
    """Read ISO 8601 text as a `date`, or as a `datetime` if it has a time. Return None if not."""
    if not _ISO_DATE.match(text):
        return None
    try:
        return (date if _ISO_DATE.fullmatch(text) else datetime).fromisoformat(text)
    except ValueError:
        return None


def date_text(day: date) -> str:
    """Write a date for a person, leaving out a time of midnight that has no time zone."""
    return str(day).removesuffix(" 00:00:00")


def quoted(value: Any) -> str:
    """Write any value for an error message: a date as a person would, and the rest by `repr`."""
    return date_text(value) if isinstance(value, date) else repr(value)
