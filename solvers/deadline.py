"""When a call must end."""

import math
import numbers
import time
from dataclasses import dataclass

from xailogic.errors import QueryError


class OutOfTime(Exception):
    """The deadline passed. Searches catch this and report what they have."""


@dataclass(frozen=True)
class Deadline:
    """A moment on the monotonic clock; infinitely far by default."""

    at: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        if seconds is None:
            return cls()
        if not (isinstance(seconds, numbers.Real) and float(seconds) >= 0):
            raise QueryError(f"time_limit must be a number of seconds or None, not {seconds!r}")
        return cls(time.monotonic() + float(seconds))

    @property
    def remaining(self) -> float:
        return max(0.0, self.at - time.monotonic())

    def within(self, seconds: float) -> "Deadline":
        """This deadline, or one `seconds` from now if that comes first."""
        return Deadline(min(self.at, time.monotonic() + seconds))

    def share(self, share: float) -> "Deadline":
        """When a positive share of the time that is left has passed."""
        return self.within(share * self.remaining)

    def check(self) -> None:
        if time.monotonic() >= self.at:
            raise OutOfTime


NEVER = Deadline()
