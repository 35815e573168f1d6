"""Counterfactuals: the nearest instance that has another class, and several diverse ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np

from xailogic.algorithms.counterfactuals import Nearest, blocking, moves_of
from xailogic.algorithms.margins import Margin
from xailogic.algorithms.neighbourhood import Neighbourhood, Placed
from xailogic.answering import (
    Answering,
    about_row,
    class_text,
    number_type_remark,
    scope_of_changes,
)
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, FeatureSet
from xailogic.backends.workspace import Case, Workspace
from xailogic.display import counted
from xailogic.encode.distances import FAR, check_norm
from xailogic.encode.knowledge import features_in
from xailogic.encode.weights import feature_weights, real
from xailogic.errors import QueryError
from xailogic.features.constraints import Statement
from xailogic.features.extents import at_least, plain
from xailogic.linear.neighbourhood import neighbourhood
from xailogic.models.assured import assured
from xailogic.questions.intervals import working_intervals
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
from xailogic.questions.question import AboutRow, Essence, Listing
from xailogic.questions.recourse import blocking_directions, fewest_units, nearest_instance
from xailogic.results import CounterfactualResult, Result, ResultStream, Status, unstarted
from xailogic.solvers.deadline import Deadline, OutOfTime

DISTANCE_NAMES = {
    "l0": "cost of the changes",
    "l1": "total move (L1)",
    "l2": "straight-line distance (L2)",
    "linf": "largest move (Linf)",
}
"""What a summary calls each norm. Where no feature has a weight, L0 is a number of changes."""


@dataclass(frozen=True, kw_only=True)
class _CounterfactualOptions:
    """What a counterfactual must reach, how its distance is measured, and what it may change."""

    relies_on_population = True
    seeks_range = True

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
        """Check the options against one row, and set up the search for its counterfactuals."""
        goal, wanted, outcome = self._goal(case)
        goal = goal.in_own_number_type().keeping_dummies()
        workspace, features = goal.workspace, case.model.features
        where = statement("where", self.where, case.model, deadline, goal.row)
        workspace.check_categories(where)
        population, domain = workspace.statistics(features_in(where.constraints))
        frozen, weights = (
            workspace.features_named(self.frozen),
            workspace.weights_named(self.weights),
        )
        actions, point = workspace.actions, goal.row.point
        spreads = np.ones(len(features)) if population is None else population.spreads
        scales = feature_weights(features, weights, usual=1 / spreads)
        check_norm(self.distance)
        around = neighbourhood(
            goal,
            wanted,
            self.distance,
            feature_weights(features, weights) if self.distance == "l0" else scales,
            frozen | (actions.frozen(point) if actions else 0),
            where.constraints,
            named=where,
            domain=domain and domain.with_unseen(goal.space, where.unseen),
            margin=self._margin(goal, where, spreads),
            limits=actions.limits(point) if actions and actions.up | actions.down else None,
        )
        answer = about_row(
            CounterfactualResult,
            goal,
            target=self.target,
            distance=self.distance,
            weights=weights,
            frozen=workspace.named(frozen),
            where=where.text,
            probability=self.probability,
            margin=self.margin,
            population=None if population is None else len(population),
            **workspace.stated_policy,
        )
        # The result gives the row's class in the user's model, which the goal's may not be.
        if goal is not case:
            answer = replace(answer, case=replace(case, row=goal.row))
        return _Recourse(case, around, scales, outcome, answer)

    def _margin(self, case: Case, where: Statement, spreads: Floats) -> Margin | None:
        """Check the margin, and measure it in each feature's spread. A dummy is never off."""
        if self.margin is not None and not 0 <= real(self.margin) < FAR:
            raise QueryError(f"margin must be a finite number from 0, not {self.margin!r}")
        if not self.margin:
            return None
        widths = real(self.margin) * spreads
        for group in case.workspace.dummies:
            widths[list(group.features)] = 0
        axes = case.space.refined((), where.missing, where.unseen).axes
        missing = [feature for feature, axis in enumerate(axes) if axis.missing]
        unseen = [feature for feature, axis in enumerate(axes) if axis.has_unseen]
        return Margin(case.model.inner.space.refined((), missing, unseen), widths)

    def _goal(self, case: Case) -> tuple[Case, Classes, str]:
        """Return the row in the model to search, the classes to reach there, and words for them.

        With a probability, that is a derived model whose second class is "the target, and so sure".
        Without, the words are empty, since they depend on the class that is found.
        """
        model, workspace, probability = case.model, case.workspace, self.probability
        wanted = (
            case.others
            if self.target is None
            else frozenset({model.inner.class_index(self.target)})
        )
        if probability is None:
            return case, wanted, ""
        if not 0 < real(probability) <= 1:
            raise QueryError(f"probability must be above 0 and at most 1, not {probability!r}")
        if len(wanted) != 1:
            classes = list(model.classes)
            raise QueryError(f"say whose probability to reach: target is one of {classes}")
        (target,) = wanted

        def derived() -> Workspace:
            return workspace.variant(assured(model, target, probability))

        goal = workspace.resource(("probability", target, probability), derived).case(case.row)
        chance = f"P({plain(model.classes[target])}) >= {plain(probability)}"
        outcome = f"{class_text(model, target)} and {chance}"
        return replace(goal, started=case.started), frozenset({1}), outcome


def _action_text(name: str, action: str) -> str:
    return f"{plain(name)} is fixed" if action == "fixed" else f"{plain(name)} only goes {action}"


class _Recourse(NamedTuple):
    """Searches for one row's counterfactuals, and words them."""

    case: Case
    around: Neighbourhood
    scales: Floats
    """What a unit of each feature's move counts for."""
    outcome: str
    """The goal in words, if it is more than a class."""
    answer: Answering[CounterfactualResult]

    def nearest(self, deadline: Deadline) -> CounterfactualResult:
        """Find the nearest counterfactual, or else the constraints that block every one."""
        result = self._search(0, deadline)
        if result.status is not Status.NO_SOLUTION:
            return result
        blockers = blocking(self.around, deadline)
        one_way, are_needed = blocking_directions(self.around, blockers, deadline)
        workspace, frozen = self.case.workspace, self.answer.question.get("frozen", ())
        actions = self.answer.question.get("actions", {})
        texts = [
            f"frozen {plain(name)}" if name in frozen else _action_text(name, actions[name])
            for name in workspace.named(blockers.frozen)
        ]
        texts += [_action_text(name, actions[name]) for name in workspace.named(one_way)]
        texts += [self.around.named.parts[number].text for number in blockers.where]
        if blockers.domain:
            texts.append("the data's values")
        if blockers.margin:
            texts.append("the margin")
        if not texts:
            return result
        is_minimal = blockers.minimal and are_needed
        need = ", and each is needed to." if is_minimal else "; time ran out, so fewer may."
        summary = f"{result.summary} These constraints block it{need}"
        return self._result(result.status, result.solver, summary, blocked_by=texts)

    def diverse(self, deadline: Deadline) -> ResultStream[CounterfactualResult]:
        """Yield counterfactuals. After each, the feature or group that it moved most is frozen."""
        spent, units = 0, self.case.workspace.units
        while (result := self._search(spent, deadline)).instance is not None:
            yield result
            if not result.final or not result.indices:
                return result.final
            moves = moves_of(self.around.origin, result.instance, self.scales)
            most_moved = 1 << max(result.indices, key=moves.item)
            spent |= units.features_of(units.touching(most_moved)) if units else most_moved
        return result.final

    def _search(self, spent: FeatureSet, deadline: Deadline) -> CounterfactualResult:
        """Find the nearest counterfactual that also keeps the `spent` features."""
        around = replace(self.around, frozen=self.around.frozen | spent)
        units = self.case.workspace.units
        if units and around.norm == "l0":
            costs = units.costs(self.answer.question.get("weights"))
            best = fewest_units(around, units, costs, self.scales, deadline)
        else:
            best = nearest_instance(around, self.scales, deadline)
        found = best.found
        if found is None and best.final:
            summary = "No counterfactual exists. This is proved."
            return self._result(Status.NO_SOLUTION, best.solver, summary)
        if found is None:
            summary = "Time ran out before any counterfactual was found."
            return self._result(Status.UNKNOWN, best.solver, summary, bound=best.bound)
        workspace = around.origin.workspace
        label = workspace.confirm(found.instance, around.wanted)
        outcome = self.outcome or class_text(self.case.model, label)
        needs_type = workspace.needed_number_type(found.instance, around.wanted)
        question = dict(self.answer.question)
        if spent:
            question["diverse"] = spent.bit_count()
        summary = (
            f"Counterfactual with {outcome}: {self._size(found)} ({self._proof(best, spent)})."
        )
        return self._result(
            Status.SOLVED if best.final else Status.FEASIBLE,
            best.solver,
            summary + self._margin_remark() + number_type_remark(needs_type),
            features=found.changed,
            instance=found.instance,
            outcome=outcome,
            cost=found.cost,
            bound=best.bound,
            needs_type=needs_type,
            intervals=working_intervals(around, found.instance, found.changed, label),
            groups=units.named(units.touching(found.changed)) if units else (),
            question=question,
        )

    def _size(self, found: Placed) -> str:
        """Say how large a change is, as in "2 changes, with a total move (L1) of 0.4"."""
        norm, units = self.around.norm, self.case.workspace.units
        count = (units.touching(found.changed) if units else found.changed).bit_count()
        changes = counted(count, "change")
        if norm != "l0":
            return f"{changes}, with a {DISTANCE_NAMES[norm]} of {found.cost:.6g}"
        return changes if found.cost == count else f"{changes}, at a cost of {found.cost:.6g}"

    def _proof(self, best: Nearest, spent: FeatureSet) -> str:
        """Say what is proved about the distance."""
        keeping = f", keeping {self.case.workspace.listed(spent)}" if spent else ""
        if not best.final:
            return f"time ran out; none is nearer than {at_least(best.bound)}{keeping}"
        if best.found is not None and best.bound < best.found.least:
            return (
                f"nearest whose class is certain{keeping}; within the source's rounding error,"
                f" one may be as near as {at_least(best.bound)}"
            )
        ties = "" if best.least_moves else "; smaller moves are not ruled out"
        return f"proved nearest{keeping}{ties}"

    def _margin_remark(self) -> str:
        if self.around.margin is None:
            return ""
        width = plain(self.answer.question["margin"])
        unit = " of its spread" if self.around.domain else ""
        return f" That holds while each number is off by up to {width}{unit}."

    def _result(
        self, status: Status, solver: str, summary: str, **fields: Any
    ) -> CounterfactualResult:
        scope = scope_of_changes(self.around.origin, self.around.named, self.around.domain)
        return self.answer(status, scope=scope, solver=solver, summary=summary, **fields)


@dataclass(frozen=True, kw_only=True)
class Counterfactual(_CounterfactualOptions, AboutRow[CounterfactualResult]):
    """Asks for the nearest instance of another class."""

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
class Counterfactuals(_CounterfactualOptions, Listing[CounterfactualResult]):
    """Asks for diverse counterfactuals. None changes the feature that an earlier one moved most."""

    kind = "counterfactuals"

    limit: Limit = 3

    def answers(self, case: Case, deadline: Deadline) -> ResultStream[CounterfactualResult]:
        try:
            return self.recourse(case, deadline).diverse(deadline)
        except OutOfTime:
            return unstarted()

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        """Compare only the first answers, since the others depend on how its ties were broken."""
        return super().essence(results[:1], complete)
