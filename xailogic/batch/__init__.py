"""One question about many rows: in parallel, in order, saved as they finish, and resumable."""

import numbers
import os
from collections import deque
from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from xailogic.batch.jobs import Task, check_certifiable, outcomes
from xailogic.batch.journal import COLUMNS, Journal, digest, flat_records
from xailogic.batch.summary import FeatureCounts, Origin, tallies
from xailogic.errors import DataError, QueryError, XailogicError
from xailogic.files import content_of
from xailogic.formats.tables import Record, Table, read_table
from xailogic.importers.load import load
from xailogic.importers.recognition import is_model
from xailogic.models.model import Model
from xailogic.models.storage import model_hash
from xailogic.progress import Progress
from xailogic.questions import READY_MADE, Outcome, Question
from xailogic.questions.asking import waits_for_row
from xailogic.results import Result
from xailogic.rows.frames import Frame, is_frame

if TYPE_CHECKING:
    from xailogic.explainer import Explainer

Output = str | os.PathLike[str] | None


@dataclass(frozen=True, repr=False)
class Batch(Sequence[Result]):
    """The results, in the order of the rows: one for each row, or several for an enumeration.

    A row that failed has an "unknown" result, and an entry in `errors`.
    """

    rows: tuple[Outcome, ...]
    resumed: tuple[int, ...] = ()
    """The rows that were left out because the output file had them already."""
    origin: Origin | None = field(default=None, compare=False)
    """Where the rows came from, for grouping them."""

    @cached_property
    def _results(self) -> tuple[Result, ...]:
        return tuple(result for row in self.rows for result in row.results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | Sequence[Result]:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        late = sum(row.timed_out for row in self.rows)
        return f"<batch: {len(self.rows)} rows, {len(self.errors)} failed, {late} out of time>"

    @property
    def errors(self) -> dict[int, XailogicError]:
        return {row.number: row.error for row in self.rows if row.error is not None}

    def to_frame(self) -> Any:
        """A pandas DataFrame with a line for each result."""
        records = [record for row in self.rows for record in flat_records(row)]
        return data_frame(records, COLUMNS)

    def tallies(self, by: Any = None) -> dict[Hashable, FeatureCounts]:
        """The figures of `summary` for each group, without pandas. With no `by`, it is `None`."""
        return tallies({row.number: row.results for row in self.rows}, by, self.origin)

    def summary(self, by: Any = None) -> Any:
        """A pandas DataFrame of how often each feature is in an answer, the commonest first.

        `by` is a column of the rows, which the model need not read, or "prediction", or a value
        for each row. The index then has the group before the feature.
        """
        groups = self.tallies(by)
        index = ([] if by is None else [by if isinstance(by, str) else "group"]) + ["feature"]
        ranked = any(tally.ranked for tally in groups.values())
        records = [
            {index[0]: group, **count._asdict()}
            for group, tally in groups.items()
            for count in tally.counts
        ]
        return data_frame(records, [*index, "rows", "share", *["first"] * ranked]).set_index(index)


def data_frame(records: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> Any:
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise XailogicError("a DataFrame needs pandas: pip install pandas") from None
    return pandas.DataFrame(records, columns=list(columns))


class Run:
    """A batch that answers its rows as it is iterated, and keeps none of them.

    With `certify`, each outcome carries the evidence for a certificate.
    """

    resumed: dict[int, bool]
    """The rows that the output file has already, and whether each had timed out."""
    _task: Task
    _jobs: int
    _progress: bool
    _journal: Journal | None
    _records: dict[int, Record]

    def __init__(
        self,
        explainer: "Explainer",
        rows: Any,
        question: Question[Any],
        *,
        jobs: int = 1,
        output: Output = None,
        resume: bool = False,
        progress: bool = False,
        certify: bool = False,
    ) -> None:
        if not isinstance(jobs, numbers.Integral) or jobs == 0:
            raise QueryError(f"jobs must be a whole number, or -1 for every core, not {jobs!r}")
        if resume and output is None:
            raise QueryError("there is nothing to resume without an output file")
        if certify:
            check_certifiable(question)
        if not waits_for_row(question, explainer.model, explainer.time_limit):
            if question.kind in READY_MADE:
                raise QueryError(f"this {question.kind} is not a question about each row")
            variable = question.options.get("variable", "u")
            raise QueryError(f"each row is bound to {variable}, but that is not free in the query")
        self._task, self._jobs = Task(explainer, question, certify), int(jobs)
        self._progress = progress
        records = records_of(rows, explainer.model)
        self._journal = None if output is None else Journal(output, _identity(explainer, question))
        self.resumed = self._journal.resume(records) if self._journal and resume else {}
        self._records = {r.number: r for r in records if r.number not in self.resumed}

    def __iter__(self) -> Generator[Outcome, None, None]:
        expected, early, finished = deque(self._records), {}, False
        with ExitStack() as stack:
            if journal := self._journal:
                stack.callback(lambda: journal.close(finished))
            bar = stack.enter_context(Progress(len(expected), "row", self._progress))
            answers = outcomes(self._task, self._records.values(), self._jobs)
            for outcome in stack.enter_context(closing(answers)):
                if journal:
                    journal.write(self._records[outcome.number], outcome)
                bar.advance()
                early[outcome.number] = outcome
                while expected and expected[0] in early:
                    yield early.pop(expected.popleft())
            finished = True


def explain_many(
    explainer: "Explainer",
    rows: Any,
    kind: str = "reason",
    *,
    jobs: int = 1,
    output: Output = None,
    resume: bool = False,
    progress: bool = False,
    **options: Any,
) -> Batch:
    """Ask one question, with its method's `options`, about each row of a table or a file."""
    question: Question[Any] = Question(kind, options)
    run = Run(explainer, rows, question, jobs=jobs, output=output, resume=resume, progress=progress)
    return Batch(tuple(run), tuple(run.resumed), Origin(rows, explainer.model))


def records_of(rows: Any, model: Model) -> Sequence[Record]:
    """The numbered rows of a file, a data frame, a matrix or any iterable."""
    if isinstance(rows, Table):
        return rows.records
    if isinstance(rows, str | os.PathLike) or is_frame(rows):
        return read_table(rows, model).records
    rows = model.columns.dense(rows)
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise DataError(f"expected a table of rows, not {type(rows).__name__}")
    return list(_numbered(rows, model))


def _numbered(rows: Iterable[Any], model: Model) -> Iterator[Record]:
    for number, row in enumerate(rows):
        try:
            yield Record(number, None, model.columns.row(row).values)
        except DataError as error:
            yield Record(number, None, None, error)


def _identity(explainer: "Explainer", question: Question[Any]) -> str:
    """All that an answer depends on, besides its row. The solver and the time limit may change."""
    options = {name: _settled(value, explainer.model) for name, value in question.options.items()}
    if question.relies_on_population and "data" not in options and explainer.data:
        options["data"] = explainer.data.fingerprint
    return digest([model_hash(explainer.model), explainer.assume, question.kind, options])


def _settled(option: Any, model: Model) -> Any:
    """A file or a table by its contents, and a set in an order that no hash seed changes."""
    if isinstance(option, str | os.PathLike) and os.path.isfile(option):
        return content_of(Path(option), QueryError)
    if isinstance(option, Mapping) and any(map(is_model, option.values())):
        return {name: model_hash(load(v)) if is_model(v) else v for name, v in option.items()}
    if hasattr(option, "shape"):
        labels = Frame(option).header if is_frame(option) else list(getattr(option, "index", ()))
        return [labels, np.asarray(model.columns.dense(option)).tolist()]
    return sorted(option, key=repr) if isinstance(option, set | frozenset) else option
