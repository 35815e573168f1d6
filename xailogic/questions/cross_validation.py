"""`solver="all"`: each question is answered by four routes that share no state, and compared.

clingo, Z3 and PySAT each ground the rules and search alone. They would share a fault of the rules,
so `auto` answers too: mostly without rules, and elsewhere with the SMT semantics confirming them.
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
from xailogic.questions.question import Essence, Question, same
from xailogic.results import Enumeration, Result, ResultStream, Status
from xailogic.solvers import Deadline, OutOfTime
from xailogic.solvers.registry import ALL, BUILT_IN

ROUTES = ("auto", *(solver.name for solver in BUILT_IN))
"""The first one's answer is the one given."""


_MOST_LISTED = 1000


class CrossValidation:
    """One question about one row."""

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

    def answer(self) -> Result | Enumeration[Result]:
        """The routes share the time limit. If one runs out, its unfinished answer is given."""
        deadline = Deadline.after(self._time_limit)
        # With no time left, each route says so in the question's own words.
        with confirming(), suppress(OutOfTime):
            self._question.check_shared_rules(self._route("auto"), deadline)
        results: dict[str, Result] = {}
        for route in ROUTES:
            seconds = None if self._time_limit is None else deadline.remaining
            result: Result | Enumeration[Result] = self._ask(route, seconds)
            if isinstance(result, Enumeration):
                return self._enumeration(seconds)
            if not (result.final or self._question.stopped_at_limit(result)):
                return result
            if result.count is not None:
                return self._recounted(result, result.count, deadline)
            results[route] = result
        self._compare({r: self._question.essence([x], x.final) for r, x in results.items()})
        return self._confirmed(list(results.values()), deadline)

    def _recounted(self, result: Result, count: int, deadline: Deadline) -> Result:
        """Every route would use the same counter, so each solver lists the answers instead."""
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
        """`auto` sees the model itself, and so checks a translation as well."""
        own = self._workspace
        encoded = None if solver == "auto" else own.encoded
        make = partial(
            Workspace, own.model, solver, own.knowledge, encoded, own.assume, own.population
        )
        return own.resource(("route", solver), make)

    def _enumeration(self, seconds: float | None) -> Enumeration[Result]:
        """Each route, and the confirmation of reasons, gets an equal part of the time."""
        share = seconds and seconds / (len(ROUTES) + 1)
        return Enumeration(self._in_step({r: self._ask(r, share) for r in ROUTES}, share))

    def _in_step(
        self, listings: dict[str, Enumeration[Result]], seconds: float | None
    ) -> ResultStream[Result]:
        """Each answer waits for one from every route. Their sets are compared at the end."""
        found: dict[str, list[Result]] = {route: [] for route in ROUTES}
        limit, given = getattr(self._question, "limit", None), found["auto"]
        while True:
            with confirming():
                step = {"auto": next(listings["auto"], None)}
            step |= {route: next(listings[route], None) for route in ROUTES[1:]}
            for route, result in step.items():
                if result is not None:
                    found[route].append(result)
                elif not listings[route].complete and len(found[route]) != limit:
                    return False
            if not (results := [result for result in step.values() if result is not None]):
                break
            if not all(result.final for result in results):
                return False
            if len(results) < len(ROUTES) or len(given).bit_count() == 1:
                self._compare_lists(found, dict.fromkeys(ROUTES, False))
            if step["auto"] is not None:
                deadline = Deadline.after(seconds)
                if not (confirmed := self._confirmed(results, deadline)).final:
                    return False
                seconds = seconds and deadline.remaining
                yield confirmed
        self._compare_lists(found, {route: listings[route].complete for route in ROUTES})
        return listings["auto"].complete

    def _compare_lists(self, found: dict[str, list[Result]], complete: dict[str, bool]) -> None:
        essence = self._question.essence
        self._compare({r: essence(found[r], complete[r]) if found[r] else () for r in ROUTES})

    def _compare(self, essences: dict[str, Essence]) -> None:
        for route, essence in essences.items():
            if not same(essences["auto"], essence):
                raise Disagreement(
                    f"the solvers disagree about {self._question.kind}:"
                    f" auto has {essences['auto']!r:.200}, and {route} has {essence!r:.200}"
                )

    def _confirmed(self, results: Sequence[Result], deadline: Deadline) -> Result:
        """The first result, once each that is a reason is shown to be sufficient."""
        given = replace(results[0], solver=ALL, seconds=sum(r.seconds for r in results))
        if not (self._question.gives_reasons and given.holds):
            return given
        workspace = self._workspace
        case = workspace.case(self._row)
        against = getattr(self._question, "against", None)
        wanted = case.others if against is None else frozenset({case.model.class_index(against)})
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
