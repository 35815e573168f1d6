"""Whether changing only some protected features never changes a class (no direct effect).

With a gap, it is whether that never moves the probability by more.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from xailogic.algorithms.breaches import Change, Insensitivity, Steadiness
from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.answering import Answering, about_model, about_row, class_text
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet, Region, pack
from xailogic.backends.workspace import Case, Workspace
from xailogic.encode.distances import fragile
from xailogic.encode.weights import feature_set
from xailogic.errors import Disagreement, QueryError
from xailogic.features.extents import plain
from xailogic.features.space import members
from xailogic.population import disparities
from xailogic.questions import gaps
from xailogic.questions.options import Features, Form, Option
from xailogic.questions.properties import caveat, pair_property
from xailogic.questions.question import Question
from xailogic.questions.robustness import changed
from xailogic.results import FairnessResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class Fairness(Question[FairnessResult]):
    """Of one row if there is one, and otherwise of every instance."""

    kind = "fairness"
    about_model = True

    features: Annotated[Features, Option(Form.FEATURES, "The protected features")]
    gap: gaps.Gap = None

    def __post_init__(self) -> None:
        gaps.checked(self.gap)

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        self._invariant(workspace)
        super().check(workspace, row, deadline)

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> FairnessResult:
        deadline, invariant = Deadline.after(time_limit), self._invariant(workspace)
        protected, gap = invariant.features, gaps.checked(self.gap)
        arguments: dict[str, Any] = {"features": workspace.named(protected), "gap": gap}
        effect = "direct effect" + " past the gap" * bool(gap)
        if row is not None:
            case = workspace.case(row)
            answer = about_row(FairnessResult, case, **arguments)
            return self._of_row(case, invariant, effect, answer, deadline)
        claim = f"changing only {workspace.listed(protected)} never {gaps.forbidden(invariant)}"
        answer = about_model(FairnessResult, workspace, **arguments)
        result = pair_property(invariant, answer, (f"No {effect}", f"A {effect}"), claim, deadline)
        details = _disparities(workspace, protected)
        summary = result.summary + _indirectly(details.get("proxies")) * bool(result.holds)
        return replace(result, summary=summary, **details)

    def _of_row(
        self,
        case: Case,
        invariant: Insensitivity,
        effect: str,
        answer: Answering[FairnessResult],
        deadline: Deadline,
    ) -> FairnessResult:
        verdict, fields = f"A {effect} on this row:", dict[str, Any]()
        final, others = True, case.everything & ~invariant.features
        if isinstance(invariant, Steadiness):
            try:
                witness, fields["solver"] = _moved(case, invariant, deadline)
            except OutOfTime:
                witness, final = None, False
            if witness is not None:
                return self._moving(case, invariant, witness, answer, verdict, **fields)
        elif wanted := invariant.too_far(case.label):
            with Neighbourhood(case, wanted, frozen=others, gaps=True) as around:
                cells, _, final = around.inside(math.inf, deadline)
                if cells is not None:
                    placed = around.witness(cells, deadline)
                    return changed(around, placed, answer, verdict, **fields)
        listed, happens = (
            case.workspace.listed(invariant.features),
            gaps.forbidden(invariant, "its"),
        )
        if final:
            summary = (
                f"No {effect} on this row: no change to only {listed} {happens}. This is proved."
            )
            return answer(Status.SOLVED, summary=summary, **fields)
        summary = f"Time ran out before it was decided whether, on this row, {listed} {happens}."
        return answer(Status.UNKNOWN, summary=summary, **fields)

    def _moving(
        self,
        case: Case,
        invariant: Steadiness,
        witness: Floats,
        answer: Answering[FairnessResult],
        verdict: str,
        **fields: Any,
    ) -> FairnessResult:
        workspace, classes = case.workspace, case.model.classes
        instance = workspace.decoded(witness.tolist(), case.row)
        label = workspace.confirm(instance, range(len(classes)))
        pair = np.array([case.row.point, case.model.columns.row(instance).point])
        if not invariant.is_broken_by(pair):
            raise Disagreement(f"{fields['solver']} found a change that the model contradicts")
        effect, details = gaps.happening(invariant, pair, [classes[case.label], classes[label]])
        differing = ~np.isclose(pair[0], pair[1], 0, 0, equal_nan=True)
        portable = not differing[fragile(case.model, witness)].any()
        return answer(
            Status.SOLVED,
            pack(differing),
            holds=False,
            summary=f"{verdict} this change {effect}.{caveat(portable)}",
            instance=instance,
            witnesses=[instance],
            outcome=class_text(case.model, label),
            **details,
            **fields,
        )

    def _invariant(self, workspace: Workspace) -> Insensitivity:
        if not (protected := feature_set(workspace.model.features, self.features)):
            raise QueryError("fairness needs at least one protected feature")
        return gaps.invariant(workspace, protected, 0, gaps.checked(self.gap))


def _moved(case: Case, invariant: Steadiness, deadline: Deadline) -> tuple[Floats | None, str]:
    """The row with a change that passes the gap, portable if one is, and who searched."""
    space, point, auto = case.space, case.row.point, case.workspace.solver == "auto"
    every = {f: space.axes[f].everything for f in members(invariant.features)}
    portable = {f: cells for f, cells in space.holding(space.portable).items() if f in every}
    usable = every | {f: cells | 1 << case.cells.item(f) for f, cells in portable.items()}
    for within in (usable, every) if portable else (every,):
        region = Region(case.cells, case.everything & ~invariant.features, within)
        change = Change(point, case.label, 0, space, region)
        cells, solver = invariant.partner(change, deadline, predicting=auto)
        if cells is not None:
            return invariant.placed(change, cells, case.workspace.population), solver
    return None, solver


def _disparities(workspace: Workspace, protected: FeatureSet) -> dict[str, Any]:
    """Each protected group's share of each class, and the features that go with being in one."""
    if (population := workspace.population) is None:
        return {}
    classes, labels = workspace.model.classes, workspace.model.decide(population.points)
    rates = {}
    for feature in members(protected):
        for group, rows in disparities.groups(population, feature).items():
            shares = np.bincount(labels[rows], minlength=len(classes)) / len(rows)
            pairs = zip(classes, shares.tolist(), strict=True)
            rates[group] = {"rows": len(rows), **{f"class = {plain(c)}": s for c, s in pairs}}
    strengths = {
        workspace.names[other]: max(
            disparities.association(population, f, other) for f in members(protected)
        )
        for other in members(workspace.read & ~protected)
    }
    ranked = sorted(strengths.items(), key=lambda pair: -pair[1])
    stand_ins = {
        name: round(strength, 2) for name, strength in ranked if strength >= disparities.STRONG
    }
    return {"outcome_rates": rates, "proxies": stand_ins}


def _indirectly(stand_ins: Iterable[str] | None) -> str:
    if not stand_ins:
        return " An effect through other features is not ruled out."
    return (
        f" But in the data, {', '.join(map(plain, stand_ins))} can stand in for what is protected."
    )
