"""Dates and times as categories, and dates and durations as numbers.

numpy, pandas and Python each have their own type for a point in time, and numpy's comes in many
units. Equal times of different types need not compare or hash alike, so a model holds only Python's
`datetime` and `date`, and files hold them as ISO 8601 text.

A trained model that takes a date or a duration for a number sees the *count* of its column's units,
such as the microseconds since 1970. A *time type* is numpy's name for such a column's type, with
any time zone after the unit, as pandas writes it. Dates with a time zone are counted in UTC.
"""

import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, cast

import numpy as np

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_TYPE = re.compile(r"(datetime|timedelta)64\[(D|s|ms|us|ns)(, [^\]]{1,60})?\]")
_DURATION = re.compile(r"(?:(-?\d{1,9}) days?,? ?)?(?:\+?(\d{1,9}):(\d\d):(\d\d)(\.\d{1,9})?)?")
_ROUND_UNITS = ("D", "h", "m", "s", "ms", "us")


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


def is_time_type(name: str) -> bool:
    """Tell whether a column's type is that of dates or of durations."""
    return bool(_TIME_TYPE.fullmatch(name))


def without_zone(time_type: str) -> str:
    """Return the type in which numpy holds the times of a time type."""
    return re.sub(r",.*\]", "]", time_type)


def as_time(value: Any) -> Any:
    """Return a date, a duration or the text of one in numpy's type, and None for anything else."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value
    if isinstance(value, str):
        return _time_in(value.strip())
    if not isinstance(value, date | timedelta):
        return None
    if hasattr(value, "to_numpy"):
        return value.to_numpy()
    if isinstance(value, datetime) and value.tzinfo is not None:
        value = value.astimezone(UTC).replace(tzinfo=None)
    return np.datetime64(value) if isinstance(value, date) else np.timedelta64(value)


def _time_in(text: str) -> Any:
    """Read an ISO 8601 date, or a duration as Python and pandas write it: "3 days 04:00:00"."""
    if (day := from_iso(text)) is not None:
        # numpy keeps the nanoseconds that Python would drop.
        return np.datetime64(text) if re.search(r"\.\d{7,9}$", text) else as_time(day)
    if not text or not (written := _DURATION.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in written.groups()[:4])
    whole = np.timedelta64(((days * 24 + hours) * 60 + minutes) * 60 + seconds, "s")
    return whole + np.timedelta64(round(float(written[5]) * 1e9), "ns") if written[5] else whole


def count_of(value: Any, time_type: str) -> int | None:
    """Count the units in a numpy time. Return None unless that type holds it exactly."""
    time_type = without_zone(time_type)
    if value.dtype.kind != np.dtype(time_type).kind:
        return None
    try:
        converted = value.astype(time_type)
    except OverflowError:
        return None
    return int(converted.astype(np.int64)) if converted.astype(value.dtype) == value else None


def time_at(count: float, time_type: str) -> Any:
    """Return the date or duration with this count of units, or the count if there is none.

    It has Python's own type, unless it needs nanoseconds.
    """
    if not (abs(count) < 2**63 and float(count).is_integer()):
        return count
    numpy_type = without_zone(time_type)
    value = np.int64(count).astype(numpy_type)
    # numpy gives an integer for a year that Python does not have.
    if isinstance(value.astype(f"{value.dtype.kind}8[s]").item(), int):
        return count
    python_time = canonical(value)
    has_zone = numpy_type != time_type and isinstance(python_time, datetime)
    return python_time.replace(tzinfo=UTC) if has_zone else python_time


def roundest(start: float, stop: float, time_type: str) -> float:
    """Return a count from `start` to `stop` in the largest whole unit, and nearest to `start`."""
    if math.isinf(start):
        return start
    column_unit = np.array(1, f"m8[{np.datetime_data(without_zone(time_type))[0]}]")
    for unit in _ROUND_UNITS:
        size = max(1, int(np.array(1, f"m8[{unit}]") // column_unit))
        count = -(-int(start) // size) * size if stop > start else int(start) // size * size
        if min(start, stop) <= count <= max(start, stop):
            return count
    return start


def duration_text(duration: timedelta | np.timedelta64) -> str:
    """Write a duration for a person, as in "3 days" or "3 days, 4:00:00"."""
    if isinstance(duration, timedelta):
        return str(timedelta(duration.days, duration.seconds, duration.microseconds)).removesuffix(
            ", 0:00:00"
        )
    seconds, nanoseconds = divmod(int(duration.astype("m8[ns]").astype(np.int64)), 10**9)
    return f"{timedelta(seconds=seconds)}.{nanoseconds:09}"
