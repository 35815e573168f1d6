"""A model with its solver and its background knowledge, ready to answer any kind of question."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, cast

from xailogic.backends.workspace import Workspace
from xailogic.errors import Undecided
from xailogic.formats.population import read_population
from xailogic.importers.load import load
from xailogic.models.model import Model
from xailogic.questions.cross_validation import CrossValidation
from xailogic.questions.kind import Answer, Kind
from xailogic.questions.options import statement
from xailogic.results import Enumeration
from xailogic.solvers import Deadline, OutOfTime, check_solver
from xailogic.solvers.registry import ALL

_SETUP_SECONDS = 60
"""The least time for checking `assume` and for translating, however short the time limit is."""


class Reasoner:
    """All of `Explainer` but its method for each kind. Batches and audits need no more."""

    def __init__(
        self,
        model: Any,
        solver: str = "auto",
        time_limit: float | None = 60,
        assume: str | None = None,
        via: str | None = None,
        data: Any = None,
    ) -> None:
        if solver != "auto":
            check_solver(solver)
        Deadline.after(time_limit)  # It refuses anything but a number of seconds.
        self.model: Model = load(model, None if isinstance(model, Model) else data)
        self.data = None if data is None else read_population(data, self.model)
        self.solver, self.time_limit, self.assume, self.via = solver, time_limit, assume, via
        seconds = None if time_limit is None else max(time_limit, _SETUP_SECONDS)
        with finishing("assume was read"):
            knowledge = statement("assume", assume, self.model, Deadline.after(seconds)).parts
        encoded = None
        if via is not None:
            from xailogic.translations.via import stand_in

            encoded = stand_in(self.model, via, seconds)
        self.workspace = Workspace(self.model, solver, knowledge, encoded, assume, self.data)
        if knowledge:
            with finishing("assume was shown to be consistent"):
                self.workspace.check_knowledge(Deadline.after(seconds))

    @property
    def settings(self) -> dict[str, Any]:
        """The constructor's arguments after the model. Pickling keeps these and the model."""
        settings = {name: getattr(self, name) for name in ("solver", "time_limit", "assume", "via")}
        return settings if self.data is None else settings | {"data": self.data}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, *self.settings.values())

    def close(self) -> None:
        """Release the solvers. A later call starts them again."""
        self.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ask(self, question: Kind[Answer], row: Any = None) -> Answer:
        """Every question is answered through here. Threads take turns, and waiting is not timed."""
        with self.workspace.lock:
            if self.solver == ALL:
                checked = CrossValidation(self.workspace, question, row, self.time_limit)
                answer = cast(Answer, checked.answer())
            else:
                answer = question.ask(self.workspace, row, self.time_limit)
        if isinstance(answer, Enumeration):
            answer.lock = self.workspace.lock
        return answer


@contextmanager
def finishing(outcome: str) -> Iterator[None]:
    """For work that has no result in which to say that time ran out."""
    try:
        yield
    except OutOfTime:
        raise Undecided(f"time ran out before {outcome}") from None
