"""The nearest instance that gets another class, and several diverse ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from xailogic.algorithms.counterfactuals import blocking, moves_of, nearest
from xailogic.algorithms.margins import Margin
from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.answering import Answering, about_row, class_text, scope_of
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, FeatureSet
from xailogic.backends.workspace import Case, Workspace
from xailogic.encode.distances import FAR, check_norm
from xailogic.encode.weights import feature_set, feature_weights, real
from xailogic.errors import QueryError
from xailogic.features.constraints import Statement
from xailogic.features.extents import at_least, plain
from xailogic.models.assured import assured
from xailogic.questions.options import (
    UNREAD,
    Form,
    Frozen,
    Limit,
    Norm,
    Option,
    Target,
    Weights,
    statement,
)
from xailogic.questions.properties import caveat
from xailogic.questions.question import AboutRow, Essence, Listing
from xailogic.results import CounterfactualResult, Result, ResultStream, Status, unstarted
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class _Wish:
    """What a counterfactual must reach, how its distance is measured, and what it may change."""

    relies_on_population = True

    target: Target = None
    probability: Annotated[
        float | None, Option(Form.NUMBER, "The target's probability must be at least this")
    ] = None
    distance: Norm = "l0"
    weights: Weights = None
    frozen: Frozen = ()
    where: Annotated[
        str | None, Option(Form.FORMULA, "A constraint on the counterfactual x, with u for the row")
    ] = None
    margin: Annotated[
        float | None,
        Option(
            Form.NUMBER, "The class must hold while each number is off by this, times its spread"
        ),
    ] = None

    def recourse(self, case: Case, deadline: Deadline) -> "_Recourse":
        """The question about one row, checked."""
        workspace, features = case.workspace, case.model.features
        where = statement("where", self.where, case.model, deadline, case.row)
        goal, wanted, remark = self._goal(case)
        frozen, population = feature_set(features, self.frozen), workspace.population
        spreads = np.ones(len(features)) if population is None else population.spreads
        scales = feature_weights(features, self.weights, usual=1 / spreads)
        check_norm(self.distance)
        answer = about_row(
            CounterfactualResult,
            case,
            target=self.target,
            distance=self.distance,
            weights=self.weights,
            frozen=workspace.named(frozen),
            where=where.text,
            probability=self.probability,
            margin=self.margin,
            population=None if population is None else len(population),
        )
        around = Neighbourhood(
            goal,
            wanted,
            self.distance,
            feature_weights(features, self.weights) if self.distance == "l0" else scales,
            frozen,
            where.constraints,
            domain=workspace.domain,
            margin=self._margin(goal, spreads),
        )
        return _Recourse(case, around, scales, where, remark, answer)

    def _margin(self, case: Case, spreads: Floats) -> Margin | None:
        if self.margin is not None and not 0 <= real(self.margin) < FAR:
            raise QueryError(f"margin must be a finite number from 0, not {self.margin!r}")
        if not self.margin:
            return None
        return Margin(case.model.space.admitting(case.row.point), real(self.margin) * spreads)

    def _goal(self, case: Case) -> tuple[Case, Classes, str]:
        """The row in the model whose classes are searched, those classes, and words for them."""
        model, workspace, probability = case.model, case.workspace, self.probability
        wanted = case.others if self.target is None else frozenset({model.class_index(self.target)})
        if probability is None:
            return case, wanted, ""
        if not 0 < real(probability) <= 1:
            raise QueryError(f"probability must be above 0 and at most 1, not {probability!r}")
        if len(wanted) != 1:
            classes = list(model.classes)
            raise QueryError(f"say whose probability to reach: target is one of {classes}")
        (target,) = wanted

        def derived() -> Workspace:
            sure = assured(model, target, probability)
            return Workspace(sure, workspace.solver, workspace.knowledge)

        goal = workspace.resource(("probability", target, probability), derived).case(case.row)
        chance = f"P({plain(model.classes[target])}) >= {plain(probability)}"
        return goal, frozenset({1}), f"{class_text(case.model, target)} and {chance}"


class _Recourse(NamedTuple):
    """Searches for one row's counterfactuals, and words them."""

    case: Case
    around: Neighbourhood
    scales: Floats
    """What a unit of each feature's move counts for."""
    where: Statement
    remark: str
    answer: Answering[CounterfactualResult]

    def nearest(self, deadline: Deadline) -> CounterfactualResult:
        result = self._search(0, deadline)
        if result.status is not Status.NO_SOLUTION:
            return result
        needed, minimal = blocking(self.around, deadline)
        if not needed:
            return result
        texts = [f"frozen {plain(name)}" for name in self.case.workspace.names]
        texts += [*(part.text for part in self.where.parts), "the data's values", "the margin"]
        need = ", and each is needed to." if minimal else "; time ran out, so fewer may."
        summary = f"{result.summary} These constraints block it{need}"
        blocked_by = [texts[number] for number in needed]
        return self._result(result.status, result.solver, summary, blocked_by=blocked_by)

    def diverse(self, deadline: Deadline) -> ResultStream[CounterfactualResult]:
        """Each is the nearest that leaves alone the feature that each earlier one moved most."""
        spent = 0
        while (result := self._search(spent, deadline)).instance is not None:
            yield result
            if not result.final or not result.indices:
                return result.final
            moves = moves_of(self.case, result.instance, self.scales)
            spent |= 1 << max(result.indices, key=moves.item)
        return result.final

    def _search(self, spent: FeatureSet, deadline: Deadline) -> CounterfactualResult:
        """`spent` has the features that earlier answers moved most."""
        around = replace(self.around, frozen=self.around.frozen | spent)
        found, bound, final, solver, least_moves = nearest(around, self.scales, deadline)
        keeping = f", keeping {self.case.workspace.listed(spent)}" if spent else ""
        if found is None and final:
            summary = "No counterfactual exists. This is proved."
            return self._result(Status.NO_SOLUTION, solver, summary)
        if found is None:
            summary = "Time ran out before any counterfactual was found."
            return self._result(Status.UNKNOWN, solver, summary, bound=bound)
        label = around.origin.workspace.confirm(found.instance, around.wanted)
        outcome = self.remark or class_text(self.case.model, label)
        if not final:
            proof = f"time ran out; none is nearer than {at_least(bound)}{keeping}"
        else:
            proof = f"proved nearest{keeping}" + "; smaller moves are not ruled out" * (
                not least_moves
            )
        summary = f"Counterfactual with {outcome} at {around.norm} distance {found.cost:.6g}"
        return self._result(
            Status.SOLVED if final else Status.FEASIBLE,
            solver,
            f"{summary} ({proof}).{self._steadiness()}{caveat(found.portable)}",
            features=found.changed,
            instance=found.instance,
            outcome=outcome,
            cost=found.cost,
            bound=found.cost if final else bound,
            question={**self.answer.question, "diverse": spent.bit_count()}
            if spent
            else self.answer.question,
        )

    def _steadiness(self) -> str:
        if self.around.margin is None:
            return ""
        width = plain(self.answer.question["margin"]) + " of its spread" * bool(self.around.domain)
        return f" That holds while each number is off by up to {width}."

    def _result(
        self, status: Status, solver: str, summary: str, **fields: Any
    ) -> CounterfactualResult:
        scope = scope_of(self.case.workspace, self.case.space, within_data=True)
        return self.answer(status, scope=scope, solver=solver, summary=summary, **fields)


@dataclass(frozen=True, kw_only=True)
class Counterfactual(_Wish, AboutRow[CounterfactualResult]):
    kind = "counterfactual"

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        self.recourse(workspace.case(row), deadline)

    def answer(self, case: Case, deadline: Deadline) -> CounterfactualResult:
        try:
            recourse = self.recourse(case, deadline)
        except OutOfTime:
            return about_row(CounterfactualResult, case)(Status.UNKNOWN, summary=UNREAD, solver="")
        return recourse.nearest(deadline)


@dataclass(frozen=True, kw_only=True)
class Counterfactuals(_Wish, Listing[CounterfactualResult]):
    """Nearest first. None changes the feature that an earlier one moved most."""

    kind = "counterfactuals"

    limit: Limit = 3

    def answers(self, case: Case, deadline: Deadline) -> ResultStream[CounterfactualResult]:
        try:
            return self.recourse(case, deadline).diverse(deadline)
        except OutOfTime:
            return unstarted()

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        """The later ones depend on which of several nearest came first."""
        return super().essence(results[:1], complete)
