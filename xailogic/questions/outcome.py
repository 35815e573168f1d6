"""A finished answer about one row, as batches and `bench` record it.

An `Explainer` returns a result or a lazy enumeration, or it raises. An `Outcome` holds any of the
three as plain values, which can be saved and sent between processes.
"""

from dataclasses import dataclass
from typing import Any, Self

from xailogic.errors import XailogicError
from xailogic.questions.question import Question
from xailogic.results import Enumeration, Result, ResultStream, Status, class_for


@dataclass(frozen=True)
class Outcome:
    """What came of one row: its results, or the error that it caused."""

    number: int
    """The row's position in its table, from 0."""
    id: str | None
    """The value in the row's id column, if the table has one."""
    results: tuple[Result, ...]
    """Never empty. Only an enumeration has several."""
    complete: bool = True
    """False for an enumeration that stopped at its limit, or at the time limit."""
    timed_out: bool = False
    error: XailogicError | None = None
    claims: tuple[Any, ...] = ()
    """The evidence for a certificate, if it was asked for."""
    uncertified: str | None = None
    """Why some of that evidence is lacking."""

    @classmethod
    def of(
        cls,
        question: Question[Any],
        answer: Result | Enumeration[Result],
        number: int = 0,
        id: str | None = None,
    ) -> Self:
        """Record an answer. An enumeration is run to its end."""
        if isinstance(answer, Result):
            at_limit = question.stopped_at_limit(answer)
            return cls(number, id, (answer,), not at_limit, not (answer.final or at_limit))
        results = tuple(answer)
        timed_out = ran_out(question, answer, len(results)) or not all(r.final for r in results)
        results = results or (no_results(question, answer),)
        return cls(number, id, results, answer.complete, timed_out)

    @classmethod
    def failed(
        cls, question: Question[Any], error: XailogicError, number: int, id: str | None
    ) -> Self:
        """Record an error, with an "unknown" result that quotes it."""
        message, kind = str(error).removeprefix(f"row {number}: "), question.kind
        result = class_for(kind)(kind, Status.UNKNOWN, None, f"No answer: {message}")
        return cls(number, id, (result,), False, error=type(error)(message))

    @property
    def label(self) -> str:
        """The row's name in messages, such as "row 3 (A-17)"."""
        return f"row {self.number}" + ("" if self.id is None else f" ({self.id})")

    @property
    def answer(self) -> Result | Enumeration[Result] | XailogicError:
        """The error, the one result, or the results again as an enumeration."""
        first, *others = self.results
        if self.error:
            return self.error
        if not others and (self.complete or not first.final):
            return first

        def again() -> ResultStream[Result]:
            yield from self.results
            return self.complete

        return Enumeration(again())


def ran_out(question: Question[Any], ended: Enumeration[Result], found: int) -> bool:
    """Tell whether it was the time limit that ended an enumeration after `found` results."""
    limit = getattr(question, "limit", None)
    return not ended.complete and (limit is None or found < limit)


def no_results(question: Question[Any], ended: Enumeration[Result]) -> Result:
    """Make the result that stands for an enumeration that gave none."""
    kind, result = question.kind, class_for(question.kind)
    if ended.complete:
        return result(kind, Status.NO_SOLUTION, False, "There are none. This is proved.")
    return result(kind, Status.UNKNOWN, None, "None was found within the limits.")
