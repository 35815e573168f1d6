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
    """A deadline whose clock stops while its enumeration waits to be asked for the next result.

    The search holds on to this one object, so it is moved later in place each time that the search
    resumes.
    """

    @classmethod
    def of(cls, seconds: float | None) -> "Allowance":
        """Allow so many seconds of searching, or any time for None."""
        return cls(Deadline.after(seconds).at)

    def enumeration(self, source: ResultStream[R], limit: int | None) -> Enumeration[R]:
        """Enumerate at most `limit` results of a search that works to this deadline."""
        check_limit(limit)
        return Enumeration(self._metered(source, limit, time.monotonic()))

    def _metered(
        self, source: ResultStream[R], limit: int | None, paused: float
    ) -> ResultStream[R]:
        """Pass on the results, each with the time that it took. `paused` is when waiting began."""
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
