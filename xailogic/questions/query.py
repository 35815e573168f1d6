"""The questions that users write themselves: formulas of the query language, and logic programs.

The parser and the planner take longer to load than most answers take, so they are imported on first
use.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from xailogic.backends.workspace import Workspace
from xailogic.errors import QueryError
from xailogic.files import read_text
from xailogic.importers.recognition import is_model
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.model import Model
from xailogic.questions.allowance import Allowance
from xailogic.questions.options import Limit
from xailogic.questions.question import Essence, Question
from xailogic.results import Enumeration, Result, ResultStream
from xailogic.solvers.deadline import Deadline

if TYPE_CHECKING:
    from xailogic.dtfoil.solving.routes import Route


@dataclass(frozen=True, kw_only=True)
class Query(Question[Result | Enumeration[Result]]):
    """A formula of the query language, with rows or models bound to some of its variables.

    It asks for one answer, for an enumeration with `every` or a `limit`, or for a `count`. When it
    is asked about a row, that row is bound to `variable`.
    """

    kind = "query"
    about_model = True

    text: Any
    bindings: Mapping[str, Any] = field(default_factory=dict)
    variable: str = "u"
    every: bool = False
    limit: Limit = None
    count: bool = False
    """Whether to give only the number of answers."""

    def __post_init__(self) -> None:
        if self.count and self._lists:
            raise QueryError("a count lists no answers, so it takes neither all nor a limit")

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        """Return the part of the answers on which all solvers must agree."""
        if self.count:
            return (results[0].count,)
        # Of the answers that project to the same atoms, any one may be given.
        if not (complete and self._lists) or "#project" in str(self.text):
            return super().essence(results, complete)
        return tuple(sorted(f"{result.cells} {result.details.get('atoms')}" for result in results))

    def listing(self, limit: int) -> "Query":
        return replace(self, count=False, limit=limit)

    @property
    def _lists(self) -> bool:
        """Whether the question asks for an enumeration."""
        return self.every or self.limit is not None

    def check_shared_rules(self, workspace: Workspace, deadline: Deadline) -> None:
        """Test the rules that all solvers share, which comparing the solvers cannot do."""
        from xailogic.dtfoil.language.sentences import Needs
        from xailogic.dtfoil.solving.bindings import Bindings
        from xailogic.dtfoil.solving.spot_checks import spot_check

        if isinstance(workspace, LinearWorkspace):
            return
        bindings = Bindings(workspace, self.bindings)
        spot_check(bindings.models(Needs(frozenset(bindings.others))), deadline)

    def ask(
        self, workspace: Workspace, row: Any, time_limit: float | None
    ) -> Result | Enumeration[Result]:
        bindings = self._with_row(row)
        workspace = self._suited(workspace, bindings)
        if self.count:
            from xailogic.dtfoil.counts import count

            program = isinstance(self, Program)
            return count(workspace, self.text, bindings, Deadline.after(time_limit), program)
        if not self._lists:
            return self._one(workspace, bindings, Deadline.after(time_limit))
        deadline = Allowance.of(time_limit)
        return deadline.enumeration(self._all(workspace, bindings, deadline), self.limit)

    def _suited(self, workspace: Workspace, bindings: Mapping[str, Any]) -> Workspace:
        """Return the workspace to ask. A linear model gets cells only from the bound rows."""
        if not isinstance(workspace, LinearWorkspace):
            return workspace
        from xailogic.dtfoil.solving.linear import around_rows, refusal

        if self.count:
            raise refusal("counting answers")
        return around_rows(workspace, {k: own for k, own in bindings.items() if not is_model(own)})

    def _with_row(self, row: Any) -> Mapping[str, Any]:
        """Return the bindings, with the row among them if there is one."""
        return {**self.bindings, **({} if row is None else {self.variable: row})}

    def route(self, workspace: Workspace, row: Any, deadline: Deadline) -> "Route":
        """Return the route on which the search for one answer would start."""
        from xailogic.dtfoil.solving import answers

        return answers.route_of(workspace, self.text, self._with_row(row), deadline)

    def suits_loop(self, workspace: Workspace, row: Any, deadline: Deadline) -> bool:
        """Say whether a workspace would search for the answers with the model as a theory."""
        has_two_routes = workspace.model.inner.body.has_cells
        return has_two_routes and not self.count and self.route(workspace, row, deadline).is_theory

    def reads_row(self, model: Model, deadline: Deadline) -> bool:
        """Say whether the text mentions the row's variable, and nothing else is bound to it."""
        return self.variable not in self.bindings and self.variable in self._free(model, deadline)

    def _free(self, model: Model, deadline: Deadline) -> Iterable[str]:
        """Return the names in the text that a binding could fix."""
        from xailogic.dtfoil.solving.answers import free_variables

        return free_variables(model, self.text, deadline, self.bindings)

    def _one(self, workspace: Workspace, bindings: Mapping[str, Any], deadline: Deadline) -> Result:
        from xailogic.dtfoil.solving import answers

        return answers.query(workspace, self.text, bindings, deadline)

    def _all(
        self, workspace: Workspace, bindings: Mapping[str, Any], deadline: Deadline
    ) -> ResultStream[Result]:
        from xailogic.dtfoil.language import syntax
        from xailogic.dtfoil.solving import answers

        return answers.answers(workspace, syntax.text_of(self.text), bindings, deadline)


@dataclass(frozen=True, kw_only=True)
class Program(Query):
    """A logic program in gringo's language, with the same options as a `Query`."""

    kind = "run"

    def _free(self, model: Model, deadline: Deadline) -> Iterable[str]:
        from xailogic.dtfoil.language.syntax import text_of

        return re.findall(r"\w+", re.sub("%.*", "", text_of(self.text)))

    def route(self, workspace: Workspace, row: Any, deadline: Deadline) -> "Route":
        from xailogic.dtfoil.solving import programs

        return programs.route_of(workspace, self.text, self._with_row(row), deadline)

    def _one(self, workspace: Workspace, bindings: Mapping[str, Any], deadline: Deadline) -> Result:
        from xailogic.dtfoil.solving import programs

        return programs.best_answer(workspace, self.text, bindings, deadline)

    def _all(
        self, workspace: Workspace, bindings: Mapping[str, Any], deadline: Deadline
    ) -> ResultStream[Result]:
        from xailogic.dtfoil.solving import programs

        return programs.answer_sets(workspace, self.text, bindings, deadline)


@dataclass(frozen=True, kw_only=True)
class Sentence(Question[Result]):
    """A formula that is true or false, since `let` binds its free variables. Audits ask these."""

    kind = "sentence"
    about_row, about_model = False, True

    text: str
    let: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not isinstance(self.let, Mapping):
            raise QueryError("a query is text, and let is a table of its variables")

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        from xailogic.dtfoil.solving.answers import free_variables

        for value in self.let.values():
            workspace.model.inner.given.row(value, partial=True)
        self._require_values(free_variables(workspace.model, self.text, deadline))

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> Result:
        result = cast(Result, self._query.ask(workspace, None, time_limit))
        # The check beforehand may have run out of time.
        self._require_values(result.values)
        return result

    def check_shared_rules(self, workspace: Workspace, deadline: Deadline) -> None:
        self._query.check_shared_rules(workspace, deadline)

    @property
    def _query(self) -> Query:
        return Query(text=self.text, bindings=self.let)

    def _require_values(self, variables: Iterable[str]) -> None:
        """Refuse a free variable, since solving for it would pass what is only satisfiable."""
        if free := [name for name in variables if name not in self.let]:
            raise QueryError(f"{free[0]} has no value: give it one with let, or quantify it")


def read_query(path: str | Path) -> str:
    """Read the text of a query or a logic program from a file."""
    return read_text(Path(path), QueryError)
