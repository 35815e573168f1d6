"""The answer to a question that has many answers, such as every minimal reason of a row."""

import threading
from collections.abc import Generator, Iterator
from itertools import islice
from typing import Any, Generic, TypeVar

from xailogic import display
from xailogic.results.result import Result

R = TypeVar("R", bound=Result, covariant=True)

_FIRST_SHOWN = 5

ResultStream = Generator[R, None, bool]
"""A search that yields results, and returns whether it stopped because nothing was left."""


def unstarted() -> ResultStream[Any]:
    """Yield nothing, for a question whose time ran out before its search began."""
    yield from ()
    return False


class Enumeration(Generic[R]):
    """A lazy list of results: each is searched for only when it is asked for.

    Iterating again repeats the results found so far, and then goes on searching.

    Parameters
    ----------
    source : generator of Result
        The search. It returns whether it stopped because nothing was left.

    Attributes
    ----------
    complete : bool
        Whether the search ended because nothing was left, and not at a limit.

    Examples
    --------
    >>> import xailogic as xl
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> either = DecisionTreeClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 1])
    >>> reasons = xl.Explainer(either).reasons([1, 1])
    >>> sorted(reason.features for reason in reasons)
    [('x0',), ('x1',)]
    >>> reasons.complete
    True
    """

    def __init__(self, source: ResultStream[R]) -> None:
        self._source: ResultStream[R] | None = source
        self._found: list[R] = []
        self._position = 0
        self.complete = False
        self.lock = threading.RLock()
        """Held while it searches. An explainer replaces it with the lock on its own solvers."""

    def _reaches(self, position: int) -> bool:
        """Tell whether there is a result at a position, and search if it is the next one."""
        with self.lock:
            if position == len(self._found) and self._source is not None:
                try:
                    self._found.append(next(self._source))
                except StopIteration as stop:
                    self._source, self.complete = None, bool(stop.value)
            return position < len(self._found)

    def __iter__(self) -> Iterator[R]:
        position = 0
        while self._reaches(position):
            yield self._found[position]
            position += 1

    def __next__(self) -> R:
        with self.lock:
            if not self._reaches(self._position):
                raise StopIteration
            self._position += 1
            return self._found[self._position - 1]

    def __repr__(self) -> str:
        if self._source and not self._found:
            return "<enumeration: not started; iterate over it, or pass it to list()>"
        unfinished = "more may follow" if self._source else "cut short"
        state = "complete" if self.complete else unfinished
        return f"<enumeration: {len(self._found)} found, {state}>"

    def _repr_html_(self) -> str:
        """Show the results found so far. If there are none yet, search for the first few."""
        if not self._found:
            list(islice(self, _FIRST_SHOWN))
        return display.notebook([r.layout() for r in self._found], repr(self).strip("<>"))
