"""`solver="all"`: each question is answered by four routes that share no state, and compared.

A route is one solver with a workspace of its own. clingo, Z3 and PySAT each search alone, but all
three read the same ASP rules, and would share a fault in them. So `auto` is the fourth route. It
needs no rules for most models, and where it uses them, the model's separate SMT semantics confirms
each step. Routes may differ among equally good answers, so only their `essence` is compared.

A query about a bound row is also answered with the model as a theory, on each of the three solvers.
"""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from xailogic.backends.oracle import Region
from xailogic.backends.semantics import Semantics, confirming
from xailogic.backends.workspace import Workspace
from xailogic.encode.knowledge import Knowledge
from xailogic.errors import Disagreement
from xailogic.features.space import mask_of
from xailogic.linear.search import TOLERANCE
from xailogic.questions.query import Query
from xailogic.questions.question import Essence, Question, same
from xailogic.results import Enumeration, Result, ResultStream, Status
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.registry import ALL, BUILT_IN, THEORY

ROUTES = ("auto", *(solver.name for solver in BUILT_IN))
"""The user gets the answer of the first route."""

_LOOPS = tuple(f"{solver.name}:{THEORY}" for solver in BUILT_IN)
"""The routes that run a query on the lemma loop."""

_MOST_LISTED = 1000
"""A count is confirmed by listing answers, up to this many."""


class CrossValidation:
    """Asks one question on every route, and raises `Disagreement` if they contradict each other."""

    def __init__(
        self, workspace: Workspace, question: Question[Any], row: Any, time_limit: float | None
    ) -> None:
        self._workspace, self._row, self._time_limit = workspace, row, time_limit
        # An option given as an iterator would be used up by the first route.
        options = {
            name: list(value) if isinstance(value, Iterator) else value
            for name, value in question.options.items()
        }
        self._question = type(question)(options=options)
        self._routes = ROUTES

    def answer(self) -> Result | Enumeration[Result]:
        """Ask each route in turn, within one time limit.

        If a route runs out of time, its unfinished answer is returned. But once the lemma loop has
        answered on every solver, the routes that ground the model are compared only if they finish.
        """
        deadline = Deadline.after(self._time_limit)
        # With no time left, each route says so in the question's own words.
        with confirming(), suppress(OutOfTime):
            query, checked_by = self._question, deadline
            if isinstance(query, Query) and query.suits_loop(
                self._route(_LOOPS[0]), self._row, deadline
            ):
                # The check grounds the model, and must leave the loop its time.
                self._routes, checked_by = (ROUTES[0], *_LOOPS, *ROUTES[1:]), deadline.share(0.25)
            query.check_shared_rules(self._route("auto"), checked_by)
        results: dict[str, Result] = {}
        for route in self._routes:
            seconds = None if self._time_limit is None else deadline.remaining
            result: Result | Enumeration[Result] = self._ask(route, seconds)
            if isinstance(result, Enumeration):
                return self._enumeration(seconds)
            if not (result.final or self._question.stopped_at_limit(result)):
                if _LOOPS[-1] not in results:
                    return result
                remark = f"Time ran out before {route} confirmed it on the grounded model."
                first = results["auto"]
                results["auto"] = replace(first, summary=f"{first.summary} {remark}")
                break
            if result.count is not None:
                return self._recounted(result, result.count, deadline)
            results[route] = result
        self._compare({r: self._question.essence([x], x.final) for r, x in results.items()})
        return self._confirmed(list(results.values()), deadline)

    def _recounted(self, result: Result, count: int, deadline: Deadline) -> Result:
        """Confirm a count by having each solver list the answers, since all share one counter."""
        listing = self._question.listing(_MOST_LISTED + 1)
        for route in ROUTES[1:]:
            seconds = None if self._time_limit is None else deadline.remaining
            answers = listing.ask(self._route(route), self._row, seconds)
            listed = sum(answer.final for answer in answers)
            if listed <= min(count, _MOST_LISTED) and not answers.complete:
                summary = f"{result.summary} Time ran out before {route} confirmed it."
                return replace(result, status=Status.FEASIBLE, summary=summary)
            self._compare({"auto": (min(count, _MOST_LISTED + 1),), route: (listed,)})
        if count > _MOST_LISTED:
            scope = f"The solvers confirm only that there are over {_MOST_LISTED:,}."
            return replace(result, summary=f"{result.summary} {scope}")
        return replace(result, solver=ALL)

    def _ask(self, route: str, seconds: float | None) -> Any:
        with confirming() if route == "auto" else nullcontext():
            return self._question.ask(self._route(route), self._row, seconds)

    def _route(self, solver: str) -> Workspace:
        """Return a route's workspace. `auto` ignores `via`, and so checks the translation too."""
        own = self._workspace
        encoded = None if solver == "auto" else own.encoded
        make = partial(own.with_solver, solver, encoded)
        return own.resource(("route", solver), make)

    def _enumeration(self, seconds: float | None) -> Enumeration[Result]:
        """Start an enumeration on each route. They and the confirmation share the time equally."""
        share = seconds and seconds / (len(self._routes) + 1)
        return Enumeration(self._in_step({r: self._ask(r, share) for r in self._routes}, share))

    def _in_step(
        self, listings: dict[str, Enumeration[Result]], seconds: float | None
    ) -> ResultStream[Result]:
        """Advance all the enumerations together, and yield the results of `auto`.

        The routes list their answers in different orders, so the whole sets can be compared only
        at the end. Before that, only what holds for unfinished lists is compared: whenever some
        route has ended, and each time that the number of answers doubles.
        """
        found: dict[str, list[Result]] = {route: [] for route in listings}
        limit, given = getattr(self._question, "limit", None), found["auto"]
        while True:
            with confirming():
                step = {"auto": next(listings["auto"], None)}
            step |= {route: next(listings[route], None) for route in self._routes[1:]}
            for route, result in step.items():
                if result is not None:
                    found[route].append(result)
                elif not listings[route].complete and len(found[route]) != limit:
                    return False
            if not (results := [result for result in step.values() if result is not None]):
                break
            if not all(result.final for result in results):
                return False
            if len(results) < len(listings) or len(given).bit_count() == 1:
                self._compare_lists(found, dict.fromkeys(listings, False))
            if step["auto"] is not None:
                deadline = Deadline.after(seconds)
                if not (confirmed := self._confirmed(results, deadline)).final:
                    return False
                seconds = seconds and deadline.remaining
                yield confirmed
        self._compare_lists(found, {route: listings[route].complete for route in listings})
        return listings["auto"].complete

    def _compare_lists(self, found: dict[str, list[Result]], complete: dict[str, bool]) -> None:
        essence = self._question.essence
        self._compare({r: essence(found[r], complete[r]) if found[r] else () for r in found})

    @property
    def _has_cells(self) -> bool:
        """Whether the model has finitely many cells. Only then has it an SMT semantics."""
        return self._workspace.model.inner.body.has_cells

    def _compare(self, essences: dict[str, Essence]) -> None:
        # Each route finds a linear model's nearest instance only to within a tolerance.
        tolerance = 1e-9 if self._has_cells else 4 * TOLERANCE
        for route, essence in essences.items():
            if not same(essences["auto"], essence, tolerance):
                raise Disagreement(
                    f"the solvers disagree about {self._question.kind}:"
                    f" auto has {essences['auto']!r:.200}, and {route} has {essence!r:.200}"
                )

    def _confirmed(self, results: Sequence[Result], deadline: Deadline) -> Result:
        """Return the first result, once the SMT semantics confirms each route's reason."""
        given = replace(results[0], solver=ALL, seconds=sum(r.seconds for r in results))
        if not (self._question.gives_reasons and given.holds and self._has_cells):
            return given
        workspace = self._workspace
        case = workspace.case(self._row)
        against = getattr(self._question, "against", None)
        wanted = (
            case.others if against is None else frozenset({case.model.inner.class_index(against)})
        )
        knowledge = Knowledge(case.space, workspace.constraints)
        try:
            make = partial(Semantics, workspace.model, knowledge, deadline)
            semantics = workspace.resource(("semantics", case.space), make)
            for kept in {mask_of(result.indices) for result in results}:
                semantics.confirm_empty(Region(case.cells, kept), wanted, deadline)
        except OutOfTime:
            summary = f"{given.summary} Time ran out before the SMT semantics confirmed it."
            return replace(given, status=Status.FEASIBLE, summary=summary)
        return given
