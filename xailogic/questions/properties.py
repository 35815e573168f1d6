"""What fairness and monotonicity share: deciding a property of pairs, and wording the answer.

Where the data shows groups of dummy columns, a witness must keep to them. A proof is first sought
for all instances, since that is the stronger claim. Only if that fails on an impossible witness is
the claim narrowed to the groups, and the result's scope then says so.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xailogic.algorithms.breaches import keeps_to, with_dummies_set
from xailogic.algorithms.pair_invariants import ClassStability
from xailogic.answering import NEEDS_FLOAT64, Answering, recorded, scope_of
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet, pack
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.workspace import Workspace
from xailogic.display import enumerated
from xailogic.encode.knowledge import conditions_in
from xailogic.errors import Disagreement
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint, Stated
from xailogic.features.space import mask_of
from xailogic.models.model import Model
from xailogic.population.dummies import DummyGroup
from xailogic.questions.evidence import Evidence, Witnesses, gather
from xailogic.questions.question import R
from xailogic.results import Status
from xailogic.solvers.deadline import Deadline, OutOfTime


class Wording(NamedTuple):
    """The words for a property of pairs."""

    proved: str
    """The verdict if it holds, such as "Monotone"."""
    refuted: str
    claim: str
    """What holds then, such as "raising age never lowers the class"."""
    breach: Callable[[FeatureSet, Floats, list[Hashable]], tuple[str, dict[str, Any]]]
    """Says what two witnesses show, from the features in which they differ, their codes and their
    classes. It gives the words, and fields for the result."""


def listed(workspace: Workspace, features: FeatureSet) -> str:
    """Name some features in a sentence. A long list ends with a count of the rest."""
    return enumerated(workspace.named(features))


def dummy_groups(workspace: Workspace, features: FeatureSet = -1) -> tuple[DummyGroup, ...]:
    """Return the data's groups of dummy columns that have one of some features, or all of them."""
    groups = workspace.population.dummy_groups if workspace.population else ()
    return tuple(group for group in groups if mask_of(group.features) & features)


def derived(
    workspace: Workspace,
    constraints: Iterable[Constraint] = (),
    model: Model | None = None,
    unseen: Sequence[int] = (),
) -> Workspace:
    """Return a variant of a workspace, which that workspace keeps and closes.

    It may have more constraints, another model of the same conditions, or a cell for the unseen
    categories of some more features.
    """
    more = tuple(Stated("", constraint) for constraint in constraints)
    if not (more or model or unseen):
        return workspace

    def make() -> Workspace:
        made = workspace.variant(model, knowledge=workspace.knowledge + more)
        made.space = workspace.space.refined(conditions_in(made.constraints), unseen=unseen)
        return made

    return workspace.resource(("derived", more, model is None, tuple(unseen)), make)


def within_groups(answer: Answering[R], groups: Sequence[DummyGroup]) -> dict[str, Any]:
    """Return the fields of a result whose claim covers only instances that keep to some groups."""
    if not groups:
        return {}
    grouped = answer.workspace.keeping(groups)
    question = {**answer.question, **recorded(grouped)}
    return {"scope": scope_of(grouped, answer.space), "question": question}


class _WitnessSearch:
    """Searches all instances for two witnesses that are float32-safe and keep to the dummies."""

    def __init__(self, invariant: ClassStability, deadline: Deadline) -> None:
        self._invariant, self._deadline = invariant, deadline
        self._workspace = invariant.workspace
        self.solver = self._workspace.session_solver
        """The step or the solver that settled the question."""
        self.groups: tuple[DummyGroup, ...] = ()
        """The groups of dummies to which the search had to be narrowed."""

    def __call__(self) -> Witnesses:
        workspace, variation = self._workspace, self._invariant.variation
        groups = dummy_groups(workspace)
        if variation.switches_dummy:
            self.groups = dummy_groups(workspace, variation.features)
        points = self._among(self.groups, (), self._deadline)
        if points is not None and not keeps_to(groups, points):
            self.groups = groups
            points = self._with_dummies_fixed()
            if points is None:
                points = self._among(groups, (), self._deadline)
        return [] if points is None else [workspace.decoded(point) for point in points.tolist()]

    def _with_dummies_fixed(self) -> Floats | None:
        """Search briefly with one category in each group that cannot change.

        Local search then draws only possible instances, which it seldom does among all of them.
        """
        varied = dummy_groups(self._workspace, self._invariant.variation.features)
        fixed = [
            Condition.exactly(feature, int(feature == group.features[0]))
            for group in self.groups
            if group not in varied
            for feature in group.features
        ]
        with suppress(OutOfTime):
            return self._among(varied, fixed, self._deadline.share(1 / 4)) if fixed else None
        return None

    def _among(
        self, groups: Sequence[DummyGroup], more: Sequence[Constraint], deadline: Deadline
    ) -> Floats | None:
        """Search the instances that keep to some groups and meet some more constraints."""
        workspace = derived(self._workspace, [*(group.constraint for group in groups), *more])
        points = self._search(workspace, deadline)
        if points is not None and not all(map(self._invariant.is_float32_safe, points)):
            with suppress(OutOfTime):
                safer = self._search(workspace.float32_safe, deadline)
                points = points if safer is None else safer
        if points is None:
            return None
        return with_dummies_set(replace(self._invariant, workspace=workspace), points)

    def _search(self, workspace: Workspace, deadline: Deadline) -> Floats | None:
        search = PairSearch.of(workspace)
        try:
            return self._invariant.search(workspace, deadline)
        finally:
            self.solver = search.name


def pair_property(
    invariant: ClassStability, answer: Answering[R], wording: Wording, deadline: Deadline
) -> R:
    """Prove an invariant of pairs, or refute it by two witnesses."""
    search = _WitnessSearch(invariant, deadline)
    # A real row is changed only within its groups of dummies.
    varied = dummy_groups(invariant.workspace, invariant.variation.features)
    grouped = derived(invariant.workspace, [group.constraint for group in varied])
    evidence = gather(replace(invariant, workspace=grouped), search, deadline)
    if evidence.holds is None:
        return undecided(answer, wording.claim, search.solver, evidence)
    fields = {"solver": search.solver, **evidence.details}
    if evidence.holds:
        summary = f"{wording.proved}: {wording.claim}. This is proved."
        fields |= within_groups(answer, search.groups)
        if not answer.workspace.model.inner.body.has_cells:
            scope = fields.get("scope") or scope_of(answer.workspace, answer.space)
            fields["scope"] = scope.beyond_rounding(
                answer.workspace.named(invariant.variation.features)
            )
        return answer(Status.SOLVED, summary=summary, **fields)
    workspace, model = answer.workspace, answer.workspace.model
    labels = [workspace.confirm(own, range(len(model.classes))) for own in evidence.witnesses]
    points = model.inner.columns.table(evidence.witnesses)
    if not invariant.is_broken_by(points):
        raise Disagreement(f"{search.solver} found a pair that the model contradicts")
    changed = pack(~np.isclose(points[0], points[1], 0, 0, equal_nan=True))
    breach, shown = wording.breach(changed, points, [model.classes[label] for label in labels])
    is_safe = all(map(invariant.is_float32_safe, points))
    return answer(
        Status.SOLVED,
        changed,
        holds=False,
        summary=f"{wording.refuted}: {breach}.{evidence.extent}{caveat(is_safe)}",
        witnesses=evidence.witnesses,
        **shown,
        **fields,
    )


def caveat(is_float32_safe: bool) -> str:
    """Return what a summary adds about instances that may change class when they are rounded."""
    return "" if is_float32_safe else NEEDS_FLOAT64


def undecided(answer: Answering[R], claim: str, solver: str, evidence: Evidence) -> R:
    """Make the result of an audit that ran out of time."""
    summary = f"Time ran out before it was decided whether {claim}.{evidence.extent}"
    return answer(Status.UNKNOWN, summary=summary, solver=solver, **evidence.details)
