"""Fairness: whether changing only some protected features never changes the class.

That is called having no *direct effect*. With a gap, the question is whether such a change never
moves the probability by more. It is asked of every instance, or of one row.

A protected column may be only in the data. The model then cannot read it, and the answer lies in
the statistics of its groups.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Annotated, Any

import numpy as np

from xailogic.algorithms.breaches import labels_in_time
from xailogic.algorithms.pair_invariants import Changes, ClassStability, OutputStability
from xailogic.answering import Answering, about_model, about_row, class_text
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import FeatureSet, Region, pack
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.pairs.variation import Variation
from xailogic.backends.workspace import Case, Workspace
from xailogic.display import enumerated
from xailogic.encode.distances import fragile
from xailogic.encode.weights import feature_set
from xailogic.errors import Disagreement, QueryError
from xailogic.features.feature import fold
from xailogic.features.space import mask_of, members
from xailogic.linear.audits import LinearOutputStability, partner_of_row
from xailogic.linear.neighbourhood import neighbourhood
from xailogic.linear.workspace import LinearCase
from xailogic.models.model import Model
from xailogic.models.output_names import amount, regressor_name
from xailogic.population.disparities import STRONG, Column, adverse_impact
from xailogic.population.dummies import groups_kept_by
from xailogic.questions import gaps
from xailogic.questions.options import Features, Form, Option
from xailogic.questions.properties import (
    Wording,
    caveat,
    derived,
    dummy_groups,
    listed,
    pair_property,
    within_groups,
)
from xailogic.questions.question import Question, WithCutoffs
from xailogic.questions.robustness import changed
from xailogic.results import FairnessResult, Status
from xailogic.scope import Scope
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class Fairness(WithCutoffs, Question[FairnessResult]):
    """The question of `Explainer.fairness`."""

    kind = "fairness"
    about_model = True
    needs_classes = False

    features: Annotated[Features, Option(Form.FEATURES, "The protected features")]
    gap: gaps.Gap = None
    favourable: Annotated[
        Hashable, Option(Form.CLASS, "The class whose adverse-impact ratio is wanted")
    ] = None

    def __post_init__(self) -> None:
        gaps.checked(self.gap)

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        protected, _ = self._protected(workspace)
        if protected:
            self._invariant(workspace, protected)
        if row is not None:
            workspace.case(row)
        self._favourable(workspace.model)

    def ask(self, workspace: Workspace, row: Any, time_limit: float | None) -> FairnessResult:
        favourable = self._favourable(workspace.model)
        result = self._answer(workspace, row, Deadline.after(time_limit))
        if favourable is None:
            return result
        ratios = [entry for entry in result.adverse_impact if entry["class"] == favourable]
        question = {**result.question, "favourable": favourable}
        return replace(result, adverse_impact=ratios, question=question)

    def _favourable(self, model: Model) -> Hashable:
        """Return the favourable class as the model spells it, or None if it was not given."""
        if self.favourable is None:
            return None
        if model.inner.is_regressor:
            raise QueryError("a regressor has no favourable class: cut its output off with above")
        return model.classes[model.inner.class_index(self.favourable)]

    def _answer(self, workspace: Workspace, row: Any, deadline: Deadline) -> FairnessResult:
        protected, columns = self._protected(workspace)
        if not protected:
            return _of_other_columns(workspace, row, columns, deadline)
        invariant = self._invariant(workspace, protected)
        # The invariant's workspace may have more cells than the Explainer's own.
        workspace, protected = invariant.workspace, invariant.variation.features
        arguments: dict[str, Any] = {
            "features": workspace.named(protected),
            "columns": columns,
            "gap": gaps.checked(self.gap),
        }
        if row is None:
            answer = about_model(FairnessResult, workspace, **arguments)
            return _of_model(invariant, columns, answer, deadline)
        case = workspace.case(row)
        return _of_row(invariant, case, row, about_row(FairnessResult, case, **arguments), deadline)

    def _protected(self, workspace: Workspace) -> tuple[FeatureSet, list[str]]:
        """Split what is protected into the model's features, and columns that only the data has."""
        given: Any = () if self.features is None else self.features
        keys = (
            list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        )
        if not keys:
            raise QueryError("fairness needs at least one protected feature")
        population = workspace.population
        others = population.other_columns if population and population.has_rows else {}
        by_folded_name = {fold(name): name for name in others}
        features, columns = [], []
        for key in keys:
            if isinstance(key, str) and fold(key) in by_folded_name:
                columns.append(key if key in others else by_folded_name[fold(key)])
            else:
                features.append(key)
        return feature_set(workspace.model.features, features), list(dict.fromkeys(columns))

    def _invariant(self, workspace: Workspace, protected: FeatureSet) -> ClassStability:
        # One dummy of a group cannot change alone, so protecting it protects the whole group.
        for group in dummy_groups(workspace, protected):
            protected |= mask_of(group.features)
        unseen = [
            feature for feature in members(protected) if _may_be_all_zeros(workspace, feature)
        ]
        workspace = derived(workspace, unseen=unseen)
        return gaps.invariant(workspace, Variation(protected), gaps.checked(self.gap))


def _may_be_all_zeros(workspace: Workspace, index: int) -> bool:
    """Say whether a one-hot feature may have a category whose column was dropped.

    That category has a 0 in every column, as an unseen one does, and fairness must cover it.
    """
    feature, population = workspace.model.features[index], workspace.population
    if not (feature.one_hot and feature.accepts_unseen):
        return False
    return population is None or len(feature.categories) in population.codes_seen.get(index, ())


def _effect(invariant: ClassStability) -> str:
    return "direct effect past the gap" if invariant.gap else "direct effect"


# Of every instance.


def _of_other_columns(
    workspace: Workspace, row: Any, columns: list[str], deadline: Deadline
) -> FairnessResult:
    """Answer for protected columns that the model is never given, so that no search is needed."""
    summary = f"No direct effect: the model is not given {enumerated(columns)}."
    fields: dict[str, Any] = {"summary": summary, "solver": "", "scope": Scope()}
    if row is not None:
        answer = about_row(FairnessResult, workspace.case(row), columns=columns)
        return answer(Status.SOLVED, **fields)
    answer = about_model(FairnessResult, workspace, columns=columns)
    fields |= _disparities(workspace, 0, columns, deadline)
    return _with_indirect_effects(answer(Status.SOLVED, **fields))


def _of_model(
    invariant: ClassStability,
    columns: list[str],
    answer: Answering[FairnessResult],
    deadline: Deadline,
) -> FairnessResult:
    workspace, protected = invariant.workspace, invariant.variation.features

    def breach(
        differing: FeatureSet, pair: Floats, classes: list[Hashable]
    ) -> tuple[str, dict[str, Any]]:
        effect, fields = gaps.happening(invariant, pair, classes)
        return f"changing only {listed(workspace, differing)} {effect}", fields

    # The statistics come first, so that a hard proof cannot leave them without time.
    statistics = _disparities(workspace, protected, columns, deadline.share(1 / 3))
    claim = f"changing only {listed(workspace, protected)} never {gaps.forbidden(invariant)}"
    wording = Wording(f"No {_effect(invariant)}", f"A {_effect(invariant)}", claim, breach)
    result = replace(pair_property(invariant, answer, wording, deadline), **statistics)
    return _with_indirect_effects(result) if result.holds else result


def _with_indirect_effects(result: FairnessResult) -> FairnessResult:
    """Add to a proof of no direct effect what it leaves open."""
    remark = "An effect through other features is not ruled out."
    if result.proxies:
        proxies = enumerated(list(result.proxies))
        remark = f"But in the data, {proxies} can reveal what is protected."
    return replace(result, summary=f"{result.summary} {remark}")


def _disparities(
    workspace: Workspace, protected: FeatureSet, columns: Sequence[str], deadline: Deadline
) -> dict[str, Any]:
    """Return the result's fields for the groups' rates, their ratios and the proxy features."""
    model, population = workspace.model, workspace.population
    if population is None or not population.has_rows:
        return {}
    others = {
        workspace.names[feature]: Column.of(population, feature)
        for feature in members(workspace.read & ~protected)
    }
    rates: dict[str, dict[str, float]] = {}
    ratios: list[dict[str, Any]] = []
    strengths = dict.fromkeys(others, 0.0)
    is_finished = False
    with suppress(OutOfTime):
        labels = np.array(list(labels_in_time(workspace.model, population.points, deadline)))
        for column in chain(
            (Column.of(population, feature) for feature in members(protected)),
            (Column.read(name, population.other_columns[name]) for name in columns),
        ):
            deadline.check()
            groups = column.groups()
            for group, rows in groups.items():
                rates[group] = _outcomes(workspace, labels[rows], population.points[rows])
            if regressor_name(model.classes) is None:
                shares = {group: _shares(model, labels[rows]) for group, rows in groups.items()}
                ratios += adverse_impact(shares, model.classes)
            for name, other in others.items():
                deadline.check()
                strengths[name] = max(strengths[name], column.association(other))
        is_finished = True
    strongest_first = sorted(strengths.items(), key=lambda pair: -pair[1])
    proxies = {name: round(value, 2) for name, value in strongest_first if value >= STRONG}
    return {
        "outcome_rates": rates,
        "adverse_impact": ratios,
        "proxies": proxies,
        "statistics_cut_short": not is_finished,
    }


def _outcomes(workspace: Workspace, labels: Ints, points: Floats) -> dict[str, float]:
    """Sum up a group's rows by the share of each class, or by a regressor's mean output."""
    model = workspace.model
    if (name := regressor_name(model.classes)) is not None:
        return {"rows": len(points), f"mean {name}": float(model.inner.outputs(points).mean())}
    by_class = {
        class_text(model, label): share for label, share in enumerate(_shares(model, labels))
    }
    return {"rows": len(labels), **by_class}


def _shares(model: Model, labels: Ints) -> list[float]:
    """Return the share of each class among some rows."""
    counts = np.bincount(labels, minlength=len(model.classes))
    return [count / len(labels) for count in counts.tolist()]


# Of one row.


def _of_row(
    invariant: ClassStability,
    case: Case,
    row: Any,
    answer: Answering[FairnessResult],
    deadline: Deadline,
) -> FairnessResult:
    workspace, protected = invariant.workspace, invariant.variation.features
    groups = groups_kept_by(dummy_groups(workspace, protected), case.row.point)
    if groups:
        grouped = derived(workspace, [group.constraint for group in groups])
        invariant, case = replace(invariant, workspace=grouped), grouped.case(row)
    verdict, is_final = f"A {_effect(invariant)} on this row:", True
    fields = within_groups(answer, groups)
    if isinstance(invariant, OutputStability):
        try:
            witness, fields["solver"] = _partner(invariant, case, deadline)
        except OutOfTime:
            witness, is_final = None, False
        if witness is not None:
            return _moved_output(invariant, case, witness, answer, verdict, fields["solver"])
    elif forbidden := invariant.forbidden_classes(case.label):
        others = case.everything & ~protected
        with neighbourhood(case, forbidden, frozen=others, any_may_go_missing=True) as around:
            cells, _, is_final = around.inside(math.inf, deadline)
            if cells is not None:
                return changed(around, around.witness(cells, deadline), answer, verdict)
    names, happens = listed(workspace, protected), gaps.forbidden(invariant, "its")
    if not is_final:
        summary = f"Time ran out before it was decided whether, on this row, {names} {happens}."
        return answer(Status.UNKNOWN, summary=summary, **fields)
    summary = f"No {_effect(invariant)} on this row: no change to only {names} {happens}."
    return answer(Status.SOLVED, summary=f"{summary} This is proved.", **fields)


def _outcome(model: Model, label: int, point: Floats) -> str:
    """Write a point's class, or a regressor's output there."""
    name = regressor_name(model.classes)
    if name is None:
        return class_text(model, label)
    return f"{name} = {amount(model.inner.outputs(point[None]).item(0))}"


def _partner(
    invariant: OutputStability, case: Case, deadline: Deadline
) -> tuple[Floats | None, str]:
    """Return the row with a change that passes the gap, if there is one, and what found it.

    The cells that hold a float32-safe number are tried first.
    """
    if isinstance(invariant, LinearOutputStability) and isinstance(case, LinearCase):
        return partner_of_row(invariant, case.box, case.row.point, deadline), case.oracle.name
    space, workspace, protected = case.space, case.workspace, invariant.variation.features
    every_cell = {feature: space.axes[feature].everything for feature in members(protected)}
    safe_cells = every_cell | {
        feature: cells | 1 << case.cells.item(feature)
        for feature, cells in space.holding(space.float32_safe).items()
        if feature in every_cell
    }
    for within in [every_cell] if safe_cells == every_cell else [safe_cells, every_cell]:
        region = Region(case.cells, case.everything & ~protected, within)
        changes = Changes(case.row.point, case.label, 0, space, region)
        if workspace.solver == "auto" and invariant.can_predict(changes):
            cells, solver = invariant.predicted_partner(changes, deadline), "prediction"
        else:
            cells = invariant.searched_partner(changes, deadline)
            solver = PairSearch.of(workspace).name
        if cells is not None:
            return invariant.placed(changes, cells, workspace.population), solver
    return None, solver


def _moved_output(
    invariant: OutputStability,
    case: Case,
    witness: Floats,
    answer: Answering[FairnessResult],
    verdict: str,
    solver: str,
) -> FairnessResult:
    """Make the result for a changed row whose output moves past the gap."""
    workspace, model = case.workspace, case.model
    instance = workspace.decoded(witness.tolist(), case.row)
    label = workspace.confirm(instance, range(len(model.classes)))
    pair = np.array([case.row.point, model.inner.columns.row(instance).point])
    if not invariant.is_broken_by(pair):
        raise Disagreement(f"{solver} found a change that the model contradicts")
    classes = [model.classes[case.label], model.classes[label]]
    effect, fields = gaps.happening(invariant, pair, classes)
    differing = ~np.isclose(pair[0], pair[1], 0, 0, equal_nan=True)
    is_float32_safe = not differing[fragile(model, witness)].any()
    return answer(
        Status.SOLVED,
        pack(differing),
        holds=False,
        summary=f"{verdict} this change {effect}.{caveat(is_float32_safe)}",
        instance=instance,
        witnesses=[instance],
        outcome=_outcome(model, label, pair[1]),
        solver=solver,
        **fields,
    )
