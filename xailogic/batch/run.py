"""`Run`: answering the rows of a table one after another, and saving each answer as it comes."""

import numbers
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from xailogic.batch.collected import Batch
from xailogic.batch.jobs import Task, check_certifiable, outcomes
from xailogic.batch.journal import Journal, digest
from xailogic.batch.summary import Origin
from xailogic.batch.targets import RowTargets
from xailogic.errors import DataError, QueryError
from xailogic.features.feature import fold, is_missing
from xailogic.files import content_of
from xailogic.formats.tables import Record, Table, read_table
from xailogic.importers.load import load
from xailogic.importers.recognition import is_model
from xailogic.models.model import Model
from xailogic.models.storage import model_hash
from xailogic.progress import Progress
from xailogic.questions import READY_MADE, Outcome, Question
from xailogic.questions.asking import waits_for_row
from xailogic.questions.cutoffs import uses_median
from xailogic.results.saving import NOT_READ
from xailogic.rows.containers import FullValues
from xailogic.rows.frames import Frame, is_frame

if TYPE_CHECKING:
    from xailogic.explainer import Explainer

Output = str | os.PathLike[str] | None


class Run:
    """A batch that answers its rows as it is iterated, and keeps none of the answers.

    Iterating it gives an outcome for each row, in order, with the row's `number`, `id`, `results`
    and `error`. Use it in place of `Explainer.explain_many` when the results are too many to hold.

    Parameters
    ----------
    explainer : Explainer
        What answers.
    rows : table or path
        A data frame, a matrix, a list of rows, or a data file.
    question : Question
        What is asked about each row. Its `target` or `against` may hold a class for each row.
    jobs : int, default 1
        How many processes answer rows at once. -1 uses every core.
    output : path, optional
        A .csv or .jsonl file, to which each result is written when it is known.
    resume : bool, default False
        Whether to skip the rows that `output` has already.
    progress : bool, default False
        Whether to show a progress bar.
    certify : bool, default False
        Whether each outcome carries the evidence for a certificate, as `claims`.

    Attributes
    ----------
    resumed : dict of int to bool
        The rows that `output` has already, and whether each had run out of time.
    targets : RowTargets or None
        The class for each row, if the question has one for each.

    Raises
    ------
    QueryError
        If the question is not about a row, or an option is wrong.
    DataError
        If the table cannot be read. A single bad row only fails its own outcome.
    XailogicError
        If `output` cannot be written, or holds the answers to something else.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.batch import Run
    >>> from xailogic.examples import loan_model
    >>> rows = [[30, 50, 10, 0], [30, 20, 10, 0]]
    >>> for outcome in Run(xl.Explainer(loan_model()), rows, xl.Question("reason")):
    ...     print(outcome.number, outcome.results[0].prediction)
    0 approve
    1 refuse
    """

    resumed: dict[int, bool]
    targets: RowTargets | None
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
        _check_about_rows(explainer, question)
        records = records_of(rows, explainer.model)
        origin, is_whole = Origin(rows, explainer.model), not isinstance(rows, Table)
        self.targets = RowTargets.of(question, origin, records, is_whole)
        if self.targets is not None:
            # A Series or a generator is replaced by plain labels, in the order of the rows.
            question = self.targets.question(question, self.targets.labels)
        self._task = Task(explainer, question, certify, self.targets)
        self._jobs, self._progress = int(jobs), progress
        records = _without_dropped_columns(records, self._task)
        self._journal = None if output is None else Journal(output, _identity(explainer, question))
        self.resumed = self._journal.resume(records) if self._journal and resume else {}
        self._records = {r.number: r for r in records if r.number not in self.resumed}

    def __iter__(self) -> Generator[Outcome, None, None]:
        expected, journal, is_finished = deque(self._records), self._journal, False
        # Workers finish in any order, so an outcome waits here until those before it are out.
        early: dict[int, Outcome] = {}
        with ExitStack() as stack:
            if journal:
                stack.callback(lambda: journal.close(is_finished))
            bar = stack.enter_context(Progress(len(expected), "row", self._progress))
            answers = outcomes(self._task, self._records.values(), self._jobs)
            for outcome in stack.enter_context(closing(answers)):
                if journal:
                    journal.write(self._records[outcome.number], outcome)
                bar.advance()
                early[outcome.number] = outcome
                while expected and expected[0] in early:
                    yield early.pop(expected.popleft())
            is_finished = True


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
    return Batch(tuple(run), tuple(run.resumed), Origin(rows, explainer.model), run.targets)


def _check_about_rows(explainer: "Explainer", question: Question[Any]) -> None:
    """Refuse a question whose answer would be the same for every row."""
    if waits_for_row(question, explainer.model, explainer.time_limit):
        return
    if question.kind in READY_MADE:
        raise QueryError(f"this {question.kind} is not a question about each row")
    variable = question.options.get("variable", "u")
    raise QueryError(f"each row is bound to {variable}, but that is not free in the query")


def records_of(rows: Any, model: Model) -> Sequence[Record]:
    """Read and number the rows of a file, a data frame, a matrix or any iterable."""
    if isinstance(rows, Table):
        return rows.records
    if isinstance(rows, str | os.PathLike) or is_frame(rows) or model.inner.preparation:
        return read_table(rows, model).records
    rows = model.inner.columns.dense(rows)
    if isinstance(rows, Mapping) or not isinstance(rows, Iterable):
        raise DataError(f"expected a table of rows, not {type(rows).__name__}")
    return list(_numbered(rows, model))


def _numbered(rows: Iterable[Any], model: Model) -> Iterator[Record]:
    for number, row in enumerate(rows):
        try:
            yield Record(number, None, model.inner.columns.row(row).values)
        except DataError as error:
            yield Record(number, None, None, error)


def _without_dropped_columns(records: Sequence[Record], task: Task) -> Sequence[Record]:
    """Blank the columns that the source drops, so that they reach no worker, file or report.

    A dropped column of numbers stays if the question or the knowledge could compare it.
    """
    workspace, options = task.explainer.workspace, task.question.options
    formulas = fold(" ".join(str(options.get(name) or "") for name in ("text", "when", "where")))

    def is_compared(index: int, name: str) -> bool:
        # A subscript, as in x[3] or x[f], may name any column.
        return "[" in formulas or fold(name) in formulas or bool(workspace.bearing >> index & 1)

    unread = {
        index
        for index, feature in enumerate(workspace.model.features)
        if feature.is_ignored or (feature.intake.dropped and not is_compared(index, feature.name))
    }
    if not unread:
        return records

    def blanked(values: Sequence[Any]) -> FullValues:
        own = enumerate(values)
        return FullValues(NOT_READ if n in unread and not is_missing(v) else v for n, v in own)

    return [replace(r, values=r.values and blanked(r.values)) for r in records]


def _identity(explainer: "Explainer", question: Question[Any]) -> str:
    """Hash all that an answer depends on besides its row, so that a resumed batch is the same one.

    The solver and the time limit are left out, since they may change between runs.
    """
    model = explainer.model
    options = {name: _contents(value, model) for name, value in question.options.items()}
    relies_on_data = question.relies_on_population or uses_median(model, question)
    if relies_on_data and "data" not in options and explainer.data:
        options["data"] = explainer.data.fingerprint
        if explainer.data.declared_codes:
            options["special codes"] = sorted(explainer.data.declared_codes.items())
    if policy := explainer.workspace.stated_policy:
        # It has a key of its own, since a question may have an option called "groups" too.
        options["policy"] = policy
    return digest([model_hash(model), explainer.assume, question.kind, options])


def _contents(option: Any, model: Model) -> Any:
    """Return an option in a form that is the same in every run, and changes when its meaning does.

    A file, a model or a table is given by its contents, and a set in sorted order.
    """
    if isinstance(option, str | os.PathLike) and os.path.isfile(option):
        return content_of(Path(option), QueryError)
    if isinstance(option, Mapping) and any(map(is_model, option.values())):
        return {
            name: model_hash(load(value)) if is_model(value) else value
            for name, value in option.items()
        }
    if hasattr(option, "shape"):
        labels = Frame(option).header if is_frame(option) else list(getattr(option, "index", ()))
        return [labels, np.asarray(model.inner.columns.dense(option)).tolist()]
    return sorted(option, key=repr) if isinstance(option, set | frozenset) else option
