"""Deadlines: the moments by which calls must end."""

import math
import numbers
import time
from dataclasses import dataclass

from xailogic.errors import QueryError


class OutOfTime(Exception):
    """The deadline passed. Searches catch this and report what they have."""


@dataclass(frozen=True)
class Deadline:
    """A moment on the monotonic clock by which work must end. By default it never comes."""

    at: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        """Return the deadline that is `seconds` from now, or that never comes if given `None`."""
        if seconds is None:
            return cls()
        if not (isinstance(seconds, numbers.Real) and float(seconds) >= 0):
            raise QueryError(f"time_limit must be a number of seconds or None, not {seconds!r}")
        return cls(time.monotonic() + float(seconds))

    @property
    def remaining(self) -> float:
        """The seconds that are left, which is 0 once the deadline has passed."""
        return max(0.0, self.at - time.monotonic())

    def within(self, seconds: float) -> "Deadline":
        """Return this deadline, or one `seconds` from now if that comes first."""
        return Deadline(min(self.at, time.monotonic() + seconds))

    def share(self, share: float) -> "Deadline":
        """Return the moment at which a positive share of the remaining time will have passed."""
        return self.within(share * self.remaining)

    def check(self) -> None:
        """Raise `OutOfTime` if the deadline has passed."""
        if time.monotonic() >= self.at:
            raise OutOfTime


NEVER = Deadline()
