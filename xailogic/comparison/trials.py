"""Measure one solver on one question, in a process of its own.

`Entrant.trials` runs in the caller. It starts a `_Process`, inside which a `_Stopwatch` answers and
times each row.
"""

import contextvars
import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from xailogic.comparison.generators import random_model
from xailogic.errors import XailogicError
from xailogic.explainer import Explainer
from xailogic.formats.tables import Record
from xailogic.models.model import Model
from xailogic.questions import Outcome, Question
from xailogic.questions.asking import waits_for_row
from xailogic.questions.question import Essence
from xailogic.solvers import Deadline, OutOfTime, Statistics, open_session, recording
from xailogic.solvers.isolate import Remote, Worker
from xailogic.solvers.rules import rules

_GRACE = 10.0
"""A process that is still busy this many seconds after its time limit is killed."""


@dataclass(frozen=True)
class Trial:
    """The measurements of one solver answering one query about one row of one model.

    Attributes
    ----------
    model, query : str
        The names of the model and of the query.
    row : int or None
        The row's number, or None for a query that is about no row.
    solver : str
        The solver's name, with its options.
    status : str
        The status of the result, or ``"error"``.
    holds : bool or None
        The verdict of the result.
    cost : float or None
        The cost of the answer, if the query optimises.
    answers : int
        How many answers were found.
    agrees : bool or None
        Whether all the solvers that finished this row gave the same answer. It is None unless
        this solver and at least one other finished.
    seconds : float
        The time on the clock for the whole call.
    grounding, encoding, solving : float
        The seconds spent in gringo, in making clauses, and in the solver.
    calls : int
        How often the solver was called.
    portable : int
        How many minimisations the portable optimiser made in place of the solver's own.
    atoms, rules, clauses, constraints : int
        The size of all that has been grounded and encoded, up to and including this row.
    megabytes : float
        The most that memory has grown since the solver's library was loaded.
    error : str or None
        The message, if the trial failed.
    via : str or None
        The language that the model was translated into, if any.
    """

    model: str
    query: str
    row: int | None
    solver: str
    status: str
    holds: bool | None = None
    cost: float | None = None
    answers: int = 0
    agrees: bool | None = None
    seconds: float = 0.0
    grounding: float = 0.0
    encoding: float = 0.0
    solving: float = 0.0
    calls: int = 0
    portable: int = 0
    atoms: int = 0
    rules: int = 0
    clauses: int = 0
    constraints: int = 0
    megabytes: float = 0.0
    error: str | None = None
    via: str | None = None

    @property
    def entrant(self) -> str:
        """The name under which the trial is reported: its solver, and its translation if any."""
        return self.solver if self.via is None else f"{self.solver} via {self.via}"

    @property
    def finished(self) -> bool:
        """Whether the solver reached a final answer in time."""
        return self.status in ("solved", "no-solution")


@dataclass(frozen=True)
class Entrant:
    """One solver, with the model and the question that it is to be measured on."""

    blank: Trial
    """A trial with only its names filled in, from which each row's trial is made."""
    model: Model
    question: Question[Any]
    settings: Mapping[str, Any]
    """The keyword arguments of the Explainer that answers."""
    fresh: bool
    """Whether each row gets a new Explainer."""

    def trials(
        self, records: Sequence[Record | None]
    ) -> Generator[tuple[Trial, Essence | None], None, None]:
        """Yield each row's trial, with the part of its answer that all solvers must agree on.

        A crash or a hang costs one row, and the next row starts a new process.
        """
        process, limit = None, self.settings["time_limit"]
        try:
            for record in records:
                blank = replace(self.blank, row=record.number if record else None)
                started = time.perf_counter()
                try:
                    if record and record.error:
                        raise record.error
                    if process is None or not process.worker.alive:
                        process = _Process(self)
                        started = time.perf_counter()
                    deadline = Deadline.after(None if limit is None else limit + _GRACE)
                    yield process.trial(blank, record, deadline)
                except OutOfTime:
                    yield replace(blank, seconds=time.perf_counter() - started), None
                except Exception as error:
                    cause = str(error) if isinstance(error, XailogicError) else repr(error)
                    yield replace(blank, status="error", error=cause), None
        finally:
            if process is not None:
                process.worker.kill()


class _Process:
    """The caller's handle on an entrant's process, which also tracks its peak memory.

    Memory is read after each row, and ten times a second during it.
    """

    def __init__(self, entrant: Entrant) -> None:
        self.worker = Worker()
        self._stopwatch = Remote(self.worker, _Stopwatch, entrant)
        self._baseline = self._peak = self.worker.memory()

    def trial(
        self, blank: Trial, record: Record | None, deadline: Deadline
    ) -> tuple[Trial, Essence | None]:
        call = self._stopwatch.call
        trial, verdict = call("trial", blank, record, deadline=deadline, watch=self._note_memory)
        self._note_memory(self.worker)
        return replace(trial, megabytes=(self._peak - self._baseline) / 2**20), verdict

    def _note_memory(self, worker: Worker) -> None:
        self._peak = max(self._peak, worker.memory())


class _Stopwatch:
    """Answers and times an entrant's rows, from inside the entrant's process."""

    def __init__(self, entrant: Entrant) -> None:
        self._entrant = entrant
        self._explainer: Explainer | None = None
        self._warm_up()
        self._reset()

    def _reset(self) -> None:
        """Drop the Explainer and all that it has learned, and start new statistics."""
        if self._explainer is not None:
            self._explainer.close()
        self._explainer = None
        with recording() as self._recording:
            # The context outlives the block, so every row's sessions join this recording.
            self._context = contextvars.copy_context()

    def _warm_up(self) -> None:
        """Load the libraries, here and in the solver's own worker, before the clock starts."""
        solver, limit = self._entrant.blank.solver, self._entrant.settings["time_limit"]
        waits_for_row(self._entrant.question, self._entrant.model)
        with Explainer(random_model("brt", features=4, nodes=7, trees=3), solver, limit) as small:
            small.reason([0] * 4, minimum=True)
            # A program that is not trusted always goes to the worker.
            session = open_session(
                rules("points.lp"), small.workspace.session_solver, untrusted=True
            )
        session.close()

    def trial(self, blank: Trial, record: Record | None) -> tuple[Trial, Essence | None]:
        """Answer one row. Return its trial, and the essence of the answer unless time ran out."""
        if self._entrant.fresh:
            self._reset()
        before, started = self._recording.total(), time.perf_counter()
        outcome = self._context.run(self._answer, record)
        seconds, figures = time.perf_counter() - started, _since(before, self._recording.total())
        if outcome.timed_out:
            # Running out of time may have ended the solver's worker.
            self._warm_up()
        first = outcome.results[0]
        status = first.status.value
        if outcome.timed_out and first.final:
            status = "feasible"
        answers = len(outcome.results) if first.holds else 0
        trial = replace(blank, status=status, holds=first.holds, cost=first.cost, answers=answers)
        trial = replace(trial, seconds=seconds, **figures)
        return trial, None if outcome.timed_out else self._entrant.question.essence(
            outcome.results, outcome.complete
        )

    def _answer(self, record: Record | None) -> Outcome:
        """Answer one row. The first row also pays for making the Explainer."""
        entrant = self._entrant
        if self._explainer is None:
            self._explainer = Explainer(
                entrant.model, entrant.blank.solver, via=entrant.blank.via, **entrant.settings
            )
        answer = self._explainer.ask(entrant.question, record and record.values)
        return Outcome.of(entrant.question, answer)


def _since(before: Statistics, now: Statistics) -> dict[str, Any]:
    """Return one row's figures: its own times and counts, and the sizes reached so far."""
    figures = asdict(now)
    del figures["loads"]
    for name in ("grounding", "encoding", "solving", "calls", "portable"):
        figures[name] -= getattr(before, name)
    return figures
