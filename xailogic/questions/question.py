"""A question as a value, which can be kept, listed, and sent to another process."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from xailogic.errors import QueryError, XailogicError
from xailogic.models.model import Model
from xailogic.questions.kind import Essence, Kind
from xailogic.questions.reasoner import Reasoner
from xailogic.questions.registry import KINDS
from xailogic.results import Enumeration, Result, ResultStream, Status, class_for
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True)
class Outcome:
    """What came of one row: its results, or the error that it cost."""

    number: int
    id: str | None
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

    @property
    def label(self) -> str:
        return f"row {self.number}" + ("" if self.id is None else f" ({self.id})")

    @property
    def answer(self) -> Result | Enumeration[Result] | XailogicError:
        """The one result, the results with whether they are all that there are, or the error."""
        first, *others = self.results
        if self.error or not (others or (first.final and not self.complete)):
            return self.error or first

        def again() -> ResultStream[Result]:
            yield from self.results
            return self.complete

        return Enumeration(again())


@dataclass(frozen=True)
class Question:
    """The name of a kind, and the arguments of its method.

    Unless `row` is among them, the row is given when the question is asked.
    """

    kind: str = "reason"
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise QueryError(f"unknown kind {self.kind!r}: choose {', '.join(KINDS)}")
        kind = KINDS[self.kind]
        known = [*kind.parameters(), *["row"] * kind.about_row]
        if extra := [name for name in self.options if name not in known]:
            takes = ", ".join(known) or "no options"
            raise QueryError(f"the kind {self.kind} has no option {extra[0]}; it takes {takes}")
        if absent := [name for name in kind.required() if name not in self.options]:
            raise QueryError(f"the kind {self.kind} needs the option {absent[0]}")

    @cached_property
    def parsed(self) -> Kind[Result | Enumeration[Result]]:
        return KINDS[self.kind](**{n: value for n, value in self.options.items() if n != "row"})

    def check(self, reasoner: Reasoner) -> None:
        """Refuse what answering would, as far as the time limit lets it be read."""
        row, deadline = self.options.get("row"), Deadline.after(reasoner.time_limit)
        with suppress(OutOfTime):
            self.parsed.check(reasoner.workspace, row, deadline)

    def reads_row(self, model: Model, time_limit: float | None = None) -> bool:
        """Whether it waits for a row. A query that is too long to read in time is taken to."""
        try:
            deadline = Deadline.after(time_limit)
            return "row" not in self.options and self.parsed.reads_row(model, deadline)
        except OutOfTime:
            return True

    def ask(self, reasoner: Reasoner, row: Any = None) -> Result | Enumeration[Result]:
        return reasoner.ask(self.parsed, self.options.get("row", row))

    def outcome(self, reasoner: Reasoner, row: Any, number: int, name: str | None) -> Outcome:
        """The answer in full: an enumeration is run to its end."""
        answer = self.ask(reasoner, row)
        if isinstance(answer, Result):
            at_limit = self.parsed.stopped_at_limit(answer)
            return Outcome(number, name, (answer,), not at_limit, not (answer.final or at_limit))
        results = tuple(answer)
        timed_out = self.ran_out(answer, len(results)) or not all(r.final for r in results)
        return Outcome(number, name, results or (self.nothing(answer),), answer.complete, timed_out)

    def essence(self, outcome: Outcome) -> Essence:
        """What every solver that finishes must agree on."""
        return self.parsed.essence(outcome.results, outcome.complete)

    def ran_out(self, ended: Enumeration[Result], found: int) -> bool:
        """Whether it was the time limit that ended an enumeration."""
        limit = getattr(self.parsed, "limit", None)
        return not ended.complete and (limit is None or found < limit)

    def nothing(self, ended: Enumeration[Result]) -> Result:
        """What stands for an enumeration that gave no result."""
        if ended.complete:
            return class_for(self.kind)(
                self.kind, Status.NO_SOLUTION, False, "There are none. This is proved."
            )
        return class_for(self.kind)(
            self.kind, Status.UNKNOWN, None, "None was found within the limits."
        )

    def failure(self, error: XailogicError, number: int, name: str | None) -> Outcome:
        message = str(error).removeprefix(f"row {number}: ")
        result = class_for(self.kind)(self.kind, Status.UNKNOWN, None, f"No answer: {message}")
        return Outcome(number, name, (result,), False, error=type(error)(message))
