"""Setting up a workspace, and putting questions to it. Every question is asked through `ask`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, cast

from xailogic.backends.workspace import Workspace
from xailogic.encode.policy import Actions, Units
from xailogic.errors import QueryError, Undecided
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.model import Model
from xailogic.population.population import Population
from xailogic.questions.cross_validation import CrossValidation
from xailogic.questions.cutoffs import Cut, median_of, needs_cutoff
from xailogic.questions.harm import strata_of
from xailogic.questions.options import statement
from xailogic.questions.question import Answer, Question
from xailogic.results import Enumeration
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.registry import ALL

_SETUP_SECONDS = 60


def setup_seconds(time_limit: float | None) -> float | None:
    """Allow each step of the set-up a minute, however short the time limit for answers is."""
    return None if time_limit is None else max(time_limit, _SETUP_SECONDS)


def open_workspace(
    model: Model,
    solver: str = "auto",
    time_limit: float | None = 60,
    assume: str | None = None,
    translated: Model | None = None,
    population: Population | None = None,
    actions: Any = None,
    groups: Any = None,
) -> Workspace:
    """Make a workspace under some background knowledge, which must be consistent.

    `translated` is what the solvers see in place of the model. The caller closes the workspace.
    """
    seconds = setup_seconds(time_limit)
    with finishing("assume was read"):
        knowledge = statement("assume", assume, model, Deadline.after(seconds)).parts
    kind = Workspace if model.inner.body.has_cells else LinearWorkspace
    workspace = kind(model, solver, knowledge, translated, assume, population)
    if groups is not None and (units := Units.read(model.features, groups)).groups:
        workspace.units = units
    if (
        actions is not None
        and (read := Actions.read(model.features, actions, workspace.units)).stated
    ):
        workspace.actions = read
    if workspace.population is not None:
        workspace.population.stratify = partial(strata_of, model)
        if model.inner.is_regressor:
            workspace.population.find_median = partial(median_of, model)
    if knowledge:
        with finishing("assume was shown to be consistent"):
            workspace.check_knowledge(Deadline.after(seconds))
    return workspace


def ask(
    workspace: Workspace, question: Question[Answer], row: Any, time_limit: float | None
) -> Answer:
    """Answer a question. Threads take turns, and the time spent waiting is not counted."""
    if not isinstance(question, Question):
        raise QueryError(f'ask takes a Question, such as Question("reason"), not {question!r:.60}')
    if "row" in question.options:
        if row is not None:
            raise QueryError("the question holds its own row, so it takes no other")
        row = question.options["row"]
    with workspace.lock:
        if needs_cutoff(workspace, question):
            cut = Cut.of(workspace, question, row)
            cut.workspace.cutoff = cut.cutoff
            answer = cast(
                Answer, cut.restated(ask(cut.workspace, cut.question, cut.row, time_limit))
            )
        elif workspace.solver == ALL:
            answer = cast(Answer, CrossValidation(workspace, question, row, time_limit).answer())
        else:
            answer = question.ask(workspace, row, time_limit)
    if isinstance(answer, Enumeration):
        answer.lock = workspace.lock
    return answer


def check(workspace: Workspace, question: Question[Any], time_limit: float | None) -> None:
    """Refuse what `ask` would refuse, as far as the question can be read in the time limit."""
    row = question.options.get("row")
    if needs_cutoff(workspace, question):
        cut = Cut.of(workspace, question, row)
        workspace, question = cut.workspace, cut.question
    with suppress(OutOfTime):
        question.check(workspace, row, Deadline.after(time_limit))


def waits_for_row(question: Question[Any], model: Model, time_limit: float | None = None) -> bool:
    """Tell whether a question is to be asked of each row of a table.

    A query that is too long to read in time is assumed to be.
    """
    if "row" in question.options:
        return False
    try:
        return question.reads_row(model, Deadline.after(time_limit))
    except OutOfTime:
        return True


@contextmanager
def finishing(outcome: str) -> Iterator[None]:
    """Turn running out of time into `Undecided`, for work that has no partial answer."""
    try:
        yield
    except OutOfTime:
        raise Undecided(f"time ran out before {outcome}") from None
