"""Answer the questions that users write as logic programs, in gringo's language.

A program reads a fixed vocabulary about partial instances, such as `value/3` and `class/2`. It is
checked, joined with the rules that define that vocabulary, and solved by `instances` or on the
lemma loop.

The *lemma loop* leaves the models' rules out, and asks the models about each candidate (see
`theory`). A *survey* finds out whether a program can run on it (see `program_sessions`).
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from xailogic.answering import recorded
from xailogic.backends.cache import Resource
from xailogic.backends.workspace import Workspace
from xailogic.dtfoil.language.comparisons import is_unseen
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.sentences import Needs
from xailogic.dtfoil.language.syntax import deadline_for, text_of
from xailogic.dtfoil.solving import vocabulary
from xailogic.dtfoil.solving.bindings import Bindings, placed
from xailogic.dtfoil.solving.instances import Instances, Solution
from xailogic.dtfoil.solving.namespaces import CONSTANT
from xailogic.dtfoil.solving.program_sessions import ProgramSession, Survey, Surveyor
from xailogic.dtfoil.solving.results import ResultBuilder
from xailogic.dtfoil.solving.routes import NO_ROW, THEORY, Route, route_for_models
from xailogic.dtfoil.solving.turns import in_turns
from xailogic.dtfoil.solving.user_programs import UserProgram, own_facts, require_declared
from xailogic.errors import QueryError
from xailogic.results import Result, ResultStream, Status, unstarted
from xailogic.solvers import Deadline, OutOfTime, isolate


class Grounded(ProgramSession):
    """A program's session that holds the models' own rules too."""

    instances: Instances


def _named_by(text: str, bound: Bindings, deadline: Deadline) -> tuple[Needs, set[int | None]]:
    """Return the models and unseen categories that a program names, and its `missing_features`."""
    if not (bound.others or "missing_cell" in text or "category" in text):
        return Needs(), set()
    usage = isolate.run(vocabulary.usage, text, deadline=deadline_for(text, deadline))
    named = {model for _, model, _, _ in usage.models}
    # A variable may stand for any model. A name that is not bound is reported with them all.
    models = frozenset(named if named <= bound.others.keys() else bound.others)
    features = bound.models(Needs(models)).workspace.model.features
    listed = {str(category) for feature in features for category in feature.categories}
    categories = tuple(
        (feature.name, category)
        for number, category in usage.categories
        for index, feature in enumerate(features)
        if index == number or (number is None and category not in listed)
        if is_unseen(feature, category)
    )
    return Needs(models, categories), usage.missing_features


class ProgramCall:
    """One logic program with its bindings, and the models and cells that it ranges over."""

    def __init__(
        self,
        workspace: Workspace,
        program: str | Path,
        bindings: Mapping[str, Any],
        deadline: Deadline,
    ) -> None:
        # A program can read the model's own facts, which a translation's would overwrite.
        bound = Bindings(workspace, bindings, translated=False)
        for name in bindings:
            if not CONSTANT.fullmatch(name):
                raise QueryError(f"{name!r} cannot name an instance: start it with a small letter")
        self.text = text_of(program)
        needs, missing = _named_by(self.text, bound, deadline)
        self._models = models = bound.models(needs)
        setting = bound.setting(needs)
        for error in setting.unreadable.values():
            raise error
        self.rows = setting.rows
        possibly_missing = (
            [
                index
                for index, feature in enumerate(models.workspace.model.features)
                if feature.accepts_missing and (index in missing or None in missing)
            ]
            if missing
            else []
        )
        space = models.space.refined(missing=possibly_missing)
        for row in self.rows.values():
            space = space.admitting(row.point)
        self.structure = models.structure(space)
        self.results = ResultBuilder(
            "program", self.structure, self.rows, recorded(workspace, program=self.text)
        )
        self.route: Route | None = None
        """The route that answers the program, once `choose_route` has chosen it."""
        self._bound = {name: bool(row.defined.all()) for name, row in self.rows.items()}

    def _read(self, deadline: Deadline) -> UserProgram:
        """Parse the program in the worker process, and collect the model's facts that it reads."""
        usage = isolate.run(vocabulary.usage, self.text, deadline=deadline)
        facts = own_facts(self.structure.workspace.model, usage, deadline)
        refusals = self._models.refusals
        return UserProgram(self.structure, self.text, usage, facts, self._bound, refusals)

    def _remembered(self, kind: str, make: Callable[[], Resource]) -> Resource:
        """Return what the workspace keeps for this program and rows of this shape."""
        key = kind, self._models, self.text, self.structure.space, tuple(self._bound.items())
        return self.structure.workspace.resource(key, make)

    def ground(self, deadline: Deadline) -> Grounded:
        """Ground the program with the models in a new session, which the caller must close."""
        program = self._read(deadline)
        instances = Instances(program.structure, program.complete, deadline, untrusted=True)
        require_declared(program, instances.session, deadline)
        return Grounded(program, instances)

    def choose_route(self, known: Mapping[str, Partial], deadline: Deadline) -> Survey | None:
        """Set `route`, and return the program's survey if that is the lemma loop."""
        route, survey = route_for_models(self.structure), None
        if route.is_theory and not any(self._bound.values()):
            route = NO_ROW
        if route.is_theory:
            surveyor = self._remembered("survey", lambda: Surveyor(self._read(deadline), deadline))
            survey = surveyor.survey(known, deadline)
            route = survey.route
        self.route = route
        return survey if route.is_theory else None

    def best(self, deadline: Deadline) -> Result:
        """Find an answer set, which is an optimal one if the program minimises."""
        try:
            known = placed(self.structure, self.rows, deadline)
            survey = self.choose_route(known, deadline)
            loop = None if survey is None else survey.loop(known, deadline)
        except OutOfTime:
            return self._unanswered()
        if loop is None:
            return self._searched(None, known, deadline)

        def attempt(route: Route, until: Deadline) -> Result:
            """Search on one route until the end of its turn."""
            self.route = route
            return self._searched(loop if route.is_theory else None, known, until)

        with closing(loop):
            if self.route is THEORY:
                return in_turns(attempt, self.structure, deadline)
            return self._searched(loop, known, deadline)

    def _searched(
        self, loop: ProgramSession | None, known: Mapping[str, Partial], deadline: Deadline
    ) -> Result:
        """Search on the lemma loop, or if there is none on the grounded model."""
        solutions = []
        try:
            session = loop or self.kept(deadline)
            for solution in session.improvements(known, deadline):
                solutions.append(solution)
        except OutOfTime:
            if not solutions:
                return self._unanswered()
        return self.result(session, solutions)

    def _unanswered(self) -> Result:
        return self._without_answer(Status.UNKNOWN, "Time ran out before any answer was found.")

    def kept(self, deadline: Deadline) -> Grounded:
        """Return the workspace's session for this program, in which rows arrive as assumptions."""
        return self._remembered("program", lambda: self.ground(deadline))

    def every(self, deadline: Deadline) -> ResultStream[Result]:
        """Yield every answer, or every optimal one, and return whether the list is complete."""
        known, optimum = placed(self.structure, self.rows, deadline), None
        survey = self.choose_route(known, deadline)
        with closing(survey.loop(known, deadline) if survey else self.ground(deadline)) as grounded:
            grounded.tell_apart()
            while found := list(grounded.improvements(known, deadline)):
                best = found[-1]
                answer = best.answer
                if optimum is not None and answer.bounds > optimum:
                    break
                if answer.bounds != answer.costs:
                    return False
                yield self.result(grounded, [best])
                grounded.exclude(best)
                optimum = answer.costs
        return True

    def result(self, grounded: ProgramSession, found: Sequence[Solution]) -> Result:
        """Build the result for the best of the solutions so far. With none, there is no answer."""
        if not found:
            return self._without_answer(Status.NO_SOLUTION, "No answer exists. This is proved.")
        best = min(reversed(found), key=grounded.costs)
        costs, bounds = grounded.costs(best), list(found[-1].answer.bounds)
        truth = grounded.truth(best)
        summary = f"An optimal answer, of cost {costs[0]}." if costs else "An answer."
        if costs != bounds:
            summary = f"An answer, of cost {costs[0]}. Time ran out, so it is not proved optimal."
        return self.results.result(
            Status.SOLVED if costs == bounds else Status.FEASIBLE,
            summary,
            {str(name): value for name, value in best.instances.items() if name not in self.rows},
            cost=costs[0] if costs else None,
            bound=bounds[0] if bounds else None,
            atoms=[text for text, b in grounded.shown if truth[b]],
            costs=costs if len(costs) > 1 else None,
            **(self.route.fields if self.route else {}),
        )

    def _without_answer(self, status: Status, summary: str) -> Result:
        """Build a result that has no answer set."""
        return self.results.result(status, summary, {}, **(self.route.fields if self.route else {}))


def best_answer(
    workspace: Workspace, program: str | Path, bindings: Mapping[str, Any], deadline: Deadline
) -> Result:
    """Find an answer set of a program, which is an optimal one if the program minimises."""
    text = text_of(program)
    try:
        call = ProgramCall(workspace, text, bindings, deadline)
    except OutOfTime:
        results = ResultBuilder.before_reading("program", workspace, program=text)
        return results.result(Status.UNKNOWN, "Time ran out while the program was read.", {})
    return call.best(deadline)


def route_of(
    workspace: Workspace, program: str | Path, bindings: Mapping[str, Any], deadline: Deadline
) -> Route:
    """Return the route on which `best_answer` would start, without searching for an answer."""
    call = ProgramCall(workspace, program, bindings, deadline)
    call.choose_route(placed(call.structure, call.rows, deadline), deadline)
    assert call.route is not None
    return call.route


def answer_sets(
    workspace: Workspace, program: str | Path, bindings: Mapping[str, Any], deadline: Deadline
) -> ResultStream[Result]:
    """List every answer set, or every optimal one, that differs in an instance or a user's atom."""
    try:
        return ProgramCall(workspace, program, bindings, deadline).every(deadline)
    except OutOfTime:
        return unstarted()
