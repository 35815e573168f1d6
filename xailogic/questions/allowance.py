"""The time limit of an enumeration, which counts only the time spent inside it."""

import time
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

from xailogic.questions.options import check_limit
from xailogic.results import Enumeration, Result, ResultStream
from xailogic.solvers.deadline import Deadline, OutOfTime

R = TypeVar("R", bound=Result)


class Allowance(Deadline):
    """A deadline that recedes while its enumeration waits to be asked again."""

    @classmethod
    def of(cls, seconds: float | None) -> "Allowance":
        return cls(Deadline.after(seconds).at)

    def enumeration(self, source: ResultStream[R], limit: int | None) -> Enumeration[R]:
        """At most `limit` results of a source that works to this deadline."""
        check_limit(limit)
        return Enumeration(self._metered(source, limit, time.monotonic()))

    def _metered(
        self, source: ResultStream[R], limit: int | None, paused: float
    ) -> ResultStream[R]:
        with closing(source):
            count = 0
            while count != limit:
                resumed = time.monotonic()
                object.__setattr__(self, "at", self.at + resumed - paused)
                try:
                    result = next(source)
                except StopIteration as stop:
                    return bool(stop.value)
                except OutOfTime:
                    break
                paused, count = time.monotonic(), count + 1
                yield replace(result, seconds=paused - resumed)
        return False
