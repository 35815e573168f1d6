"""Dates and times as categories.

numpy, pandas and Python each have their own type for a point in time, and numpy's comes in many
units. Equal times of different types need not compare or hash alike, so a model holds only Python's
`datetime` and `date`, and files hold them as ISO 8601 text.
"""

import math
import re
from datetime import date, datetime, time
from typing import Any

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


def as_datetime(day: date) -> datetime:
    """Return a date as its midnight, and a `datetime` unchanged."""
    return day if isinstance(day, datetime) else datetime.combine(day, time())


def comparable(first: date, second: date) -> bool:
    """Tell whether two dates both have a time zone, or both have none."""
    return (as_datetime(first).tzinfo is None) == (as_datetime(second).tzinfo is None)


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
