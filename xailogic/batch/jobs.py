"""Answering a batch's rows, in this process or in worker processes.

A bad row, or one that kills its worker, fails alone: the batch goes on with the others.
"""

import copyreg
import io
import math
import pickle
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from xailogic.batch.cluster import active_client, on_cluster
from xailogic.batch.targets import RowTargets, nothing_to_explain
from xailogic.errors import DataError, LimitError, QueryError, SolverError, XailogicError
from xailogic.formats.tables import Record
from xailogic.population.population import Population
from xailogic.questions import KINDS, Outcome, Question
from xailogic.questions.inflated_reason import InflatedReason
from xailogic.questions.principal_reasons import PrincipalReasons
from xailogic.questions.query import Query
from xailogic.questions.question import Listing
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.solvers.isolate import Request, Worker

if TYPE_CHECKING:
    from xailogic.explainer import Explainer

_TURN_SECONDS = 0.02
"""After so many seconds a worker starts no new row before it hands in its answers."""

_BLOCK = 128
_PROTOCOL = pickle.DEFAULT_PROTOCOL

_kept = threading.local()
"""In a worker, the task of the current batch. Dask runs several workers as threads of a process."""


@dataclass(frozen=True)
class Task:
    """The question that a batch asks of each row. Calling it with a row answers that row."""

    explainer: "Explainer"
    question: Question[Any]
    certify: bool = False
    targets: RowTargets | None = None

    def answers(self, records: Sequence[Record]) -> Iterator[Outcome]:
        """Answer rows in order. They are predicted a block at a time."""
        for first in range(0, len(records), _BLOCK):
            block = records[first : first + _BLOCK]
            with suppress(DataError):
                self.explainer.workspace.expect([r.values for r in block if r.values is not None])
            yield from map(self, block)

    def __call__(self, record: Record) -> Outcome:
        """Answer one row. A `QueryError` is the question's fault, so it ends the batch."""
        try:
            if record.error is not None:
                raise record.error
            outcome = Outcome.of(self.question, self._answer(record), record.number, record.id)
            return certified(self.explainer, self.question, outcome) if self.certify else outcome
        except QueryError:
            raise
        except XailogicError as error:
            return self.failure(error, record)
        except MemoryError:
            return self.failure(LimitError("it needs more memory than there is"), record)

    def _answer(self, record: Record) -> Any:
        """Ask the question about a row, with the row's own target if each has one."""
        if self.targets is None:
            return self.explainer.ask(self.question, record.values)
        label = self.targets.label(record.number, self.explainer.model)
        # A counterfactual has an answer for the row's own class too, which changes nothing.
        if not self.question.seeks_range:
            case = self.explainer.workspace.case(record.values)
            if case.model.classes[case.label] == label:
                return nothing_to_explain(self.question, case)
        return self.explainer.ask(self.targets.question(self.question, label), record.values)

    def failure(self, error: XailogicError, record: Record) -> Outcome:
        return Outcome.failed(self.question, error, record.number, record.id)


def check_certifiable(question: Question[Any]) -> None:
    """Refuse a question whose answers have no certificate."""
    from xailogic.prover import KINDS as CERTIFIED

    kinds = [kind for kind in KINDS if kind in CERTIFIED]
    if question.kind not in kinds:
        raise QueryError(f"{question.kind} has no certificate; these have: {', '.join(kinds)}")
    if isinstance(question, Query) and question.count:
        raise QueryError("a count has no certificate")
    if isinstance(question, Query) and (question.every or question.limit is not None):
        raise QueryError("an enumeration of a query's answers has no certificate")


def certified(explainer: "Explainer", question: Question[Any], outcome: Outcome) -> Outcome:
    """Add to an outcome the evidence for each final result, or why there is none."""
    from xailogic.prover import claimed, prove

    # The placeholder result of an empty enumeration is about no row, and has no evidence.
    results = [result for result in outcome.results if result.final]
    results = [result for result in results if result.row is not None or result.kind == "query"]
    listing = isinstance(question, Listing)
    for result in claimed(results, outcome.complete) if listing else results:
        try:
            claim = prove(explainer.workspace, result, explainer.time_limit)
            outcome = replace(outcome, claims=(*outcome.claims, claim))
        except OutOfTime:
            return replace(outcome, timed_out=True, uncertified="time ran out")
        except (QueryError, LimitError) as refusal:
            outcome = replace(outcome, uncertified=str(refusal))
    return outcome


def outcomes(task: Task, records: Iterable[Record], jobs: int) -> Generator[Outcome, None, None]:
    """Yield each row's outcome as soon as it is known, which need not be in order."""
    if jobs == 1:
        yield from task.answers(list(records))
        return
    waiting, pickled, batch = deque(records), _pickled(task), uuid4().hex
    if (client := active_client()) is not None:
        answers = on_cluster(client, partial(_answer, batch), pickled, waiting)
    else:
        answers = _WorkerPool(batch, pickled, waiting, _processes(jobs)).outcomes()
    with closing(answers):
        for record, outcome in answers:
            yield outcome or task.failure(SolverError("its worker process died"), record)


def _pickled(task: Task) -> bytes:
    """Pickle a task for the workers. The population's rows go only if the answers need them."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file, _PROTOCOL)
    if _needs_rows(task.question):
        pickler.dispatch_table = {**copyreg.dispatch_table, Population: _reduced_with_rows}
    pickler.dump(task)
    return file.getvalue()


def _needs_rows(question: Question[Any]) -> bool:
    """Tell whether answers read the data's rows: for coverage, or for harm at a cut-off."""
    if isinstance(question, PrincipalReasons) and (question.above, question.below) != (None, None):
        return True
    return isinstance(question, InflatedReason)


def _reduced_with_rows(population: Population) -> Any:
    return population.sharing_rows().__reduce_ex__(_PROTOCOL)


def _processes(jobs: int) -> int:
    """Count the workers to start. As in scikit-learn, -1 is every core, and -2 all but one."""
    if jobs > 0:
        return jobs
    from joblib import cpu_count

    return max(1, int(cpu_count()) + 1 + jobs)


class _WorkerPool:
    """Deals rows out to worker processes, and collects their outcomes.

    A message costs as much as an easy row, so a worker's *share*, the number of rows that it gets
    at once, doubles while it keeps up. A new worker starts with one row.
    """

    def __init__(self, batch: str, pickled: bytes, waiting: deque[Record], jobs: int) -> None:
        self._batch, self._pickled, self._waiting, self._jobs = batch, pickled, waiting, jobs
        self._busy: dict[Worker, list[Record]] = {}
        self._idle: list[tuple[Worker | None, int]] = [(None, 1)] * min(jobs, len(waiting))
        """Each idle worker, with its share. `None` is a worker that is yet to be started."""
        self._cleanup = ExitStack()

    def outcomes(self) -> Generator[tuple[Record, Outcome | None], None, None]:
        """Yield each row with its outcome, which is `None` if the row kills its worker."""
        with self._cleanup:
            self._deal()
            while self._busy:
                for worker in Worker.first_done(self._busy):
                    answered = self._collect(worker)
                    self._deal()
                    yield from answered

    def _deal(self) -> None:
        """Give each idle worker its share of the waiting rows, but no more than a fair part."""
        dealt = []
        while self._idle and self._waiting:
            worker, share = self._idle.pop()
            task = b"" if worker else self._pickled
            if worker is None:
                worker = Worker()
                self._cleanup.callback(worker.kill)
            count = min(share, math.ceil(len(self._waiting) / self._jobs))
            self._busy[worker] = [self._waiting.popleft() for _ in range(count)]
            dealt.append((worker, task))
        # Sending a model waits for its worker to start, so all are started first.
        for worker, task in dealt:
            worker.send(Request(_answer_some, (self._batch, task, self._busy[worker])))

    def _collect(self, worker: Worker) -> list[tuple[Record, Outcome | None]]:
        """Take a worker's answers, and put the rows that it did not reach back in the queue."""
        records = self._busy.pop(worker)
        try:
            answers = worker.receive()
        except SolverError:
            if worker.alive:
                raise
            # Only a row that was alone is blamed for a death. Any others are tried again.
            answers = [None] if len(records) == 1 else []
        unanswered = records[len(answers) :]
        self._waiting.extendleft(reversed(unanswered))
        share = len(answers) if unanswered else 2 * len(answers)
        self._idle.append((worker, share) if worker.alive else (None, 1))
        return list(zip(records, answers, strict=False))


def _answer_some(batch: str, pickled: bytes, records: list[Record]) -> list[Outcome]:
    """In a worker, answer the first of some rows, and as many more as one turn allows."""
    answered, turn = [], Deadline.after(_TURN_SECONDS)
    for outcome in _kept_task(batch, pickled).answers(records):
        answered.append(outcome)
        if not turn.remaining:
            break
    return answered


def _answer(batch: str, pickled: bytes, record: Record) -> Outcome:
    """In a worker, answer one row."""
    return _kept_task(batch, pickled)(record)


def _kept_task(batch: str, pickled: bytes) -> Task:
    """In a worker, return a batch's task. It is unpickled once, so its solvers keep learning."""
    if getattr(_kept, "batch", None) != batch:
        if hasattr(_kept, "task"):
            _kept.task.explainer.close()
        _kept.task, _kept.batch = pickle.loads(pickled), batch
    task: Task = _kept.task
    return task
