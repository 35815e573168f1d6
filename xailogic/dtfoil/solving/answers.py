"""Answer a query's text: with its truth, with one answer, or with all of its answers.

A formula whose free variables are all bound gets a verdict. Otherwise the planner sends a
well-known shape to its own algorithm, and any other formula goes to the general search of
`minimisation`.

A free variable with a binding is a *parameter*, and one without is an *unknown*, which is solved
for. A *route* is the method that answers a query (see `routes`).
"""

import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import closing
from functools import cached_property
from typing import Any

from xailogic.answering import recorded
from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language import fragments
from xailogic.dtfoil.language.atomic_formulas import Setting
from xailogic.dtfoil.language.cardinalities import clashes, merged, scaled, size, total
from xailogic.dtfoil.language.definitions import parse_statement
from xailogic.dtfoil.language.expansion import Optimum
from xailogic.dtfoil.language.formulas import Quantified
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.printing import show_partial
from xailogic.dtfoil.language.queries import ParsedQuery
from xailogic.dtfoil.language.sentences import Needs, read_query
from xailogic.dtfoil.language.syntax import deadline_for
from xailogic.dtfoil.solving.bindings import Bindings, bound_models
from xailogic.dtfoil.solving.cuts import cuts_in_words
from xailogic.dtfoil.solving.evaluation import Evaluator
from xailogic.dtfoil.solving.minimisation import (
    Candidate,
    costs_apply,
    every_answer,
    improvements,
    problem_for,
)
from xailogic.dtfoil.solving.planner import Planned
from xailogic.dtfoil.solving.query_cache import QueryCache, known_values
from xailogic.dtfoil.solving.results import ResultBuilder, query_scope
from xailogic.dtfoil.solving.routes import ALGORITHM, THEORY, Route, route_for_query
from xailogic.dtfoil.solving.turns import in_turns
from xailogic.errors import QueryError
from xailogic.features.space import members
from xailogic.models.alignment import MAIN_MODEL
from xailogic.models.model import Model
from xailogic.results import Result, ResultStream, Status, unstarted
from xailogic.solvers import NEVER, Deadline, OutOfTime

_NO_BINDINGS: Mapping[str, Any] = {}


class QueryCall:
    """One query with its bindings, read and ready to be answered. It builds the call's results."""

    def __init__(
        self,
        workspace: Workspace,
        text: str,
        bindings: Mapping[str, Any],
        deadline: Deadline = NEVER,
    ) -> None:
        started = time.perf_counter()
        self._bindings = Bindings(workspace, bindings)
        prepared = QueryCache.of(self._bindings).prepare(text, self._bindings, deadline)
        self.plan, self.evaluator, given = prepared
        self.query: ParsedQuery = self.plan.query
        self.rows = {name: given[name] for name in self.query.parameters}
        used = {name: given[name] for name in (*self.rows, *self.query.decided_parameters)}
        rows_and_constants = {**self.rows, **self.query.constant_rows}
        question = recorded(
            workspace,
            query=text,
            bindings={name: list(row.values) for name, row in used.items()} or None,
            models=list(self._bindings.others),
        )
        structure = self.evaluator.structure
        scope = query_scope(workspace, structure, self.query.decided_spaces)
        self.results = ResultBuilder(
            "query", structure, rows_and_constants, question, started, scope
        )
        self.everything = self.evaluator.structure.everything
        self._text, self._deadline = text, deadline
        self._unused = [name for name in given if name not in used]

    @cached_property
    def route(self) -> Route:
        """The route of the general search, which answers unless the planner has an algorithm."""
        rows = [name for name, row in self.rows.items() if row.defined.all()]
        return route_for_query(self.query, self.evaluator.structure, rows)

    def known(self, evaluator: Evaluator, deadline: Deadline) -> dict[str, Partial]:
        """Return the cells of the constants and parameters, after checking the orders for them."""
        return known_values(self.query, self.rows, evaluator, deadline)

    def result(
        self, status: Status, summary: str, found: Mapping[str, Partial], **fields: Any
    ) -> Result:
        """Build a result, with the remarks that hold of every answer to this query.

        `found` and `fields` are passed on to `ResultBuilder.result`, which documents them.
        """
        if self.query.ranks_cells:
            summary += " The order counts numbers in one cell as equal."
        if self.query.has_decided_sentences:
            summary += " Each sentence in the query also covers the values that it names itself."
        if "route" not in fields:
            fields |= self.route.fields
        if self._unused:
            fields["unused_bindings"] = self._unused
        return self.results.result(status, summary, found, **fields)

    def every(self, deadline: Deadline) -> ResultStream[Result]:
        """Start listing every answer, by the planner's algorithm if there is one."""
        planned = self.plan.every(self.rows, deadline)
        return (
            _searched_results(self, deadline)
            if planned is None
            else _planned_results(self, planned)
        )

    def unanswered(self) -> Result:
        """Build the result for a search that found nothing in its time."""
        return self.result(Status.UNKNOWN, "Time ran out before the query was answered.", {})

    def searched(self, known: Mapping[str, Partial]) -> Result:
        """Run the general search, on the evaluator's route and until its deadline."""
        goal, best = self.query.goal, None
        try:
            if not self.query.unknowns:
                return self._verdict(known)
            problem = problem_for(self.evaluator, self.query, goal, known)
            for best in improvements(problem, goal, known, self.everything):  # noqa: B007
                pass
        except OutOfTime:
            if best is None:
                return self.unanswered()
        return self.answer(None, final=True) if best is None else self.solved(best, known)

    def _verdict(self, known: Mapping[str, Partial]) -> Result:
        """Decide a formula that has nothing to solve for.

        If it starts with a quantifier, the result has the instances that decide it.
        """
        evaluator, formula, witness = self.evaluator, self.query.formula, None
        if isinstance(formula, Quantified) and not formula.atomic:
            witness = evaluator.witness(formula.negation if formula.universal else formula, known)
            holds = (witness is None) == formula.universal
        else:
            holds = evaluator.holds(formula, known)
        fields: dict[str, Any] = {"holds": holds}
        if witness:
            texts = {
                name.replace("′", "'"): show_partial(p, self.query.space)
                for name, p in witness.items()
            }
            fields["example" if holds else "counterexample"] = texts
            if not holds and all(partial.full for partial in witness.values()):
                fields["witnesses"] = [self.results.values(partial) for partial in witness.values()]
        return self.result(
            Status.SOLVED, f"The query {'holds' if holds else 'does not hold'}.", {}, **fields
        )

    def answer(self, found: Mapping[str, Partial] | None, final: bool, **fields: Any) -> Result:
        """Build the result for some values of the unknowns, or for None if there is no answer."""
        if found is None:
            return self.result(
                Status.NO_SOLUTION, "No answer exists. This is proved.", {}, **fields
            )
        cost = f", of cost {fields['cost']}" if "cost" in fields else ""
        if not final:
            summary = f"An answer{cost}. Time ran out, so it is not proved optimal."
        else:
            summary = "An answer." if self.query.goal is None else f"An optimal answer{cost}."
        if cost and self._cost_is_a_distance:
            summary += cuts_in_words(self.evaluator.structure)
        return self.result(Status.SOLVED if final else Status.FEASIBLE, summary, found, **fields)

    @property
    def _cost_is_a_distance(self) -> bool:
        """Whether the order's first cost compares the cells of two instances."""
        assert self.query.goal is not None
        return any(test.other for count in self.query.goal.order.levels[0] for test in count.tests)

    def planned(self, planned: Planned) -> Result:
        """Build the result for what one of the planner's algorithms found."""
        found = None if planned.found is None else {self.query.unknowns[0]: planned.found}
        return self.answer(found, planned.final, **planned.fields, **ALGORITHM.fields)

    def solved(self, candidate: Candidate, known: Mapping[str, Partial]) -> Result:
        """Build the result for what the general search found."""
        costs = self._costs(self.query.goal, candidate, known) if self.query.goal else {}
        result = self.answer(candidate.values, candidate.final, **costs)
        if self.query.by_cells and candidate.final and not self._holds_of(result.values):
            raise QueryError(
                "the answer depends on how two unknown numbers compare within one cell;"
                " bind one side of that comparison"
            )
        return result

    def _holds_of(self, values: Mapping[str, Any]) -> bool:
        """Say whether an answer's real values satisfy the query, unless time runs out first."""
        given = self._bindings
        bound = Bindings(given.workspace, {**given.others, **given.rows, **values})
        try:
            return QueryCache.of(bound).holds(self._text, bound, tuple(values), self._deadline)
        except OutOfTime:
            return True

    def _costs(
        self, goal: Optimum, candidate: Candidate, known: Mapping[str, Partial]
    ) -> dict[str, Any]:
        """Return the result's fields for the cost, if the order starts with a size or a distance.

        For a distance from a bound row, they also say which features the answer changes.
        """
        if not costs_apply(goal, known, self.everything):
            return {}
        values, level = {**known, **candidate.values}, goal.order.levels[0]
        sign = -1 if level and level[0].weight < 0 else 1
        bound = None if candidate.bound is None else sign * candidate.bound
        fields: dict[str, Any] = {"cost": sign * total(level, values), "bound": bound}
        if scaled(level, sign) == size(goal.term, self.everything):
            return fields
        for name, centre in values.items():
            if level and scaled(level, sign) == merged(clashes(name, goal.term, self.everything)):
                answer = values[goal.term]
                if name in self.rows and len(candidate.values) == 1 and answer.full and centre.full:
                    fields["indices"] = tuple(members(self.everything & ~answer.alike(centre)))
                    fields["row"] = list(self.rows[name].values)
                return fields
        return {}


def query(
    workspace: Workspace, text: str, bindings: Mapping[str, Any], deadline: Deadline
) -> Result:
    """Return the truth of a formula, or values for its variables that have no binding."""
    unanswered = ResultBuilder.before_reading("query", workspace, query=text)
    try:
        call = QueryCall(workspace, text, bindings, deadline)
    except OutOfTime:
        return unanswered.result(Status.UNKNOWN, "Time ran out while the query was read.", {})
    try:
        if (planned := call.plan.one(call.rows, deadline)) is not None:
            return call.planned(planned)
        known = call.known(call.evaluator, deadline)
    except OutOfTime:
        if call.plan.has_algorithm(call.rows):
            call.route = ALGORITHM
        return call.unanswered()
    evaluator, theory = call.evaluator, call.evaluator.theory

    def attempt(route: Route, until: Deadline) -> Result:
        """Search on one route until the end of its turn."""
        call.route, evaluator.deadline = route, until
        evaluator.theory = theory if route.is_theory else None
        return call.searched(known)

    if call.route is THEORY:
        return in_turns(attempt, evaluator.structure, deadline)
    return call.searched(known)


def answers(
    workspace: Workspace, text: str, bindings: Mapping[str, Any], deadline: Deadline
) -> ResultStream[Result]:
    """List every answer, or for a `min` every minimal one. A bad query is refused at once.

    A formula with nothing to solve for has one answer if it holds.
    """
    try:
        call = QueryCall(workspace, text, bindings, deadline)
    except OutOfTime:
        return unstarted()
    return call.every(deadline)


def _planned_results(
    call: QueryCall, found: Generator[Planned, None, None]
) -> ResultStream[Result]:
    """Yield the results of one of the planner's enumerations, and return that it is complete."""
    with closing(found):
        yield from map(call.planned, found)
    return True


def _searched_results(call: QueryCall, deadline: Deadline) -> ResultStream[Result]:
    """Yield the results of the general search, and return whether they are all that there are."""
    # Excluding answers spoils a problem for later calls, so these are not the workspace's.
    with closing(Evaluator(call.evaluator.structure)) as evaluator:
        known = call.known(evaluator, deadline)
        for candidate in every_answer(evaluator, call.query, known):
            if not candidate.final:
                return False
            yield call.solved(candidate, known)
    return True


def _read_without_values(
    model: Model, text: str, bound: Iterable[str], bindings: Mapping[str, Any], deadline: Deadline
) -> ParsedQuery:
    """Read a query whole, with the models among the bindings and a placeholder for each row."""
    models = Bindings(Workspace(model), bound_models(bindings))

    def setting_for(needs: Needs) -> Setting:
        """Return the models that a formula needs, with an arbitrary row for each bound name."""
        setting = models.setting(needs)
        row = setting.models[MAIN_MODEL].inner.columns.row(
            [axis.value(0) for axis in setting.space.axes]
        )
        return setting._replace(rows={name: row for name in bound if name not in models.others})

    return read_query(text, setting_for, None, eliminating=False, deadline=deadline).query


def inspect(
    model: Model, text: str, bindings: Mapping[str, Any] = _NO_BINDINGS
) -> fragments.Report:
    """Report a query's fragment, its cost and its simplified form. Bound rows need no values."""
    return fragments.report(_read_without_values(model, text, bindings, bindings, NEVER))


def route_of(
    workspace: Workspace, text: str, bindings: Mapping[str, Any], deadline: Deadline
) -> Route:
    """Return the route on which `query` would start, without searching for an answer."""
    call = QueryCall(workspace, text, bindings, deadline)
    return ALGORITHM if call.plan.has_algorithm(call.rows) else call.route


def free_variables(
    model: Model, text: str, deadline: Deadline = NEVER, bindings: Mapping[str, Any] = _NO_BINDINGS
) -> tuple[str, ...]:
    """Return the variables of a query that a binding can fix. A short one ignores the deadline."""
    deadline = deadline_for(text, deadline)
    _, node = parse_statement(text, deadline=deadline)
    nodes = [] if node is None else node.walk()
    names = [part.value for part in nodes if part.kind in ("name", "word")]
    # With every name bound, no comparison of two features can be refused.
    return _read_without_values(model, text, names, bindings, deadline).parameters


def has_formula(text: str) -> bool:
    """Say whether a text has a formula, and not only definitions."""
    return parse_statement(text)[1] is not None
