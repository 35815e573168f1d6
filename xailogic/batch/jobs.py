"""Answering rows here or in worker processes. A bad row or a dead worker costs one row."""

import copyreg
import io
import pickle
import threading
from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from xailogic.batch.cluster import active_client, on_cluster
from xailogic.errors import LimitError, QueryError, SolverError, XailogicError
from xailogic.formats.tables import Record
from xailogic.population.population import Population
from xailogic.questions import KINDS, Outcome, Question
from xailogic.questions.query import Query
from xailogic.questions.question import Listing
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.solvers.isolate import Request, Worker

if TYPE_CHECKING:
    from xailogic.explainer import Explainer

_MOMENT = 0.02
"""After so many seconds a worker starts no new row before it hands in its answers."""

_PROTOCOL = pickle.DEFAULT_PROTOCOL

_kept = threading.local()


@dataclass(frozen=True)
class Task:
    """What to do with each row."""

    explainer: "Explainer"
    question: Question[Any]
    certify: bool = False

    def __call__(self, record: Record) -> Outcome:
        """A `QueryError` is the question's fault, not the row's, so it ends the batch."""
        try:
            if record.error is not None:
                raise record.error
            answer = self.explainer.ask(self.question, record.values)
            outcome = Outcome.of(self.question, answer, record.number, record.id)
            return certified(self.explainer, self.question, outcome) if self.certify else outcome
        except QueryError:
            raise
        except XailogicError as error:
            return self.failure(error, record)
        except MemoryError:
            return self.failure(LimitError("it needs more memory than there is"), record)

    def failure(self, error: XailogicError, record: Record) -> Outcome:
        return Outcome.failed(self.question, error, record.number, record.id)


def check_certifiable(question: Question[Any]) -> None:
    from xailogic.certificates import KINDS as CERTIFIED

    kinds = [kind for kind in KINDS if kind in CERTIFIED]
    if question.kind not in kinds:
        raise QueryError(f"{question.kind} has no certificate; these have: {', '.join(kinds)}")
    if isinstance(question, Query) and question.count:
        raise QueryError("a count has no certificate")
    if isinstance(question, Query) and (question.every or question.limit is not None):
        raise QueryError("an enumeration of a query's answers has no certificate")


def certified(explainer: "Explainer", question: Question[Any], outcome: Outcome) -> Outcome:
    """With the evidence for each final result, as far as it can be had. The answers stay."""
    from xailogic.prover import claimed, prove

    # What stands for an empty enumeration is about no row, and has no evidence.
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
    """Each row's outcome, as soon as it is known."""
    if jobs == 1:
        yield from map(task, records)
        return
    waiting, pickled, batch = deque(records), _pickled(task), uuid4().hex
    if (client := active_client()) is not None:
        answers = on_cluster(client, partial(_answer, batch), pickled, waiting)
    else:
        answers = _in_workers(batch, pickled, waiting, _processes(jobs))
    with closing(answers):
        for record, outcome in answers:
            yield outcome or task.failure(SolverError("its worker process died"), record)


def _pickled(task: Task) -> bytes:
    """Pickle a task for the workers. The population's rows go only if the question needs them."""
    file = io.BytesIO()
    pickler = pickle.Pickler(file, _PROTOCOL)
    if task.question.relies_on_population:
        pickler.dispatch_table = {**copyreg.dispatch_table, Population: _reduced_with_rows}
    pickler.dump(task)
    return file.getvalue()


def _reduced_with_rows(population: Population) -> Any:
    return population.sharing_rows().__reduce_ex__(_PROTOCOL)


def _processes(jobs: int) -> int:
    """As in scikit-learn, -1 is every core that this process may use, and -2 all but one."""
    if jobs > 0:
        return jobs
    from joblib import cpu_count

    return max(1, int(cpu_count()) + 1 + jobs)


def _in_workers(
    batch: str, pickled: bytes, waiting: deque[Record], jobs: int
) -> Generator[tuple[Record, Outcome | None], None, None]:
    """Each row with its outcome, which is `None` if the row kills its worker.

    A message costs as much as an easy row, so a worker's share doubles while it keeps up. A new
    worker starts with one row, and only a row that is alone is blamed for a death.
    """
    busy: dict[Worker, list[Record]] = {}
    # Each has its share, and `None` is a worker that is yet to be started.
    idle: list[tuple[Worker | None, int]] = [(None, 1)] * min(jobs, len(waiting))

    def assign() -> None:
        given = []
        while idle and waiting:
            known, share = idle.pop()
            if (worker := known) is None:
                stack.callback((worker := Worker()).kill)
            count = min(share, 1 + (len(waiting) - 1) // jobs)
            busy[worker] = [waiting.popleft() for _ in range(count)]
            given.append((worker, b"" if known else pickled))
        # Sending a model waits for its worker to start, so all are started first.
        for worker, task in given:
            worker.send(Request(_answer_some, (batch, task, busy[worker])))

    with ExitStack() as stack:
        assign()
        while busy:
            for worker in Worker.first_done(busy):
                records = busy.pop(worker)
                try:
                    answered = worker.receive()
                except SolverError:
                    if worker.alive:
                        raise
                    answered = [None] * (len(records) == 1)
                left = records[len(answered) :]
                waiting.extendleft(reversed(left))
                share = len(answered) * (1 if left else 2)
                idle.append((worker, share) if worker.alive else (None, 1))
                assign()
                yield from zip(records, answered, strict=False)


def _answer_some(batch: str, pickled: bytes, records: list[Record]) -> list[Outcome]:
    """The outcomes of the first rows: at least one, and as many as a moment allows."""
    answered, moment = [], Deadline.after(_MOMENT)
    for record in records:
        answered.append(_answer(batch, pickled, record))
        if not moment.remaining:
            break
    return answered


def _answer(batch: str, pickled: bytes, record: Record) -> Outcome:
    """In a worker. Its Explainer, with all that it has learned, lasts as long as the batch."""
    if getattr(_kept, "batch", None) != batch:
        if hasattr(_kept, "task"):
            _kept.task.explainer.close()
        _kept.task, _kept.batch = pickle.loads(pickled), batch
    task: Task = _kept.task
    return task(record)
