"""Monotonicity: whether raising one feature never lowers the prediction, or never raises it.

The prediction is the class, in the order of `model.classes`. Where the classes are ranges of an
output, it is the range, in the order of that output. With a gap, it is the probability or the
output itself, which may move the wrong way by at most the gap.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Annotated, Any

from xailogic.algorithms.pair_invariants import ClassStability
from xailogic.answering import about_model
from xailogic.arrays import Floats
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.pairs.variation import Variation
from xailogic.backends.workspace import Workspace
from xailogic.display import counted
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.features.feature import locate
from xailogic.features.space import mask_of
from xailogic.models.model import Model
from xailogic.models.outputs import cuts_value
from xailogic.pairs.output_order import ranked_model
from xailogic.questions import gaps
from xailogic.questions.options import FeatureKey, Form, Option
from xailogic.questions.properties import Wording, derived, dummy_groups, listed, pair_property
from xailogic.questions.question import AboutModel
from xailogic.results import MonotonicityResult
from xailogic.solvers.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class Monotonicity(AboutModel[MonotonicityResult]):
    """The question of `Explainer.monotonicity`."""

    kind = "monotonicity"
    needs_classes = False

    feature: Annotated[FeatureKey, Option(Form.FEATURE, "The feature that is raised")]
    increasing: Annotated[bool, Option(Form.FLAG, "Whether the class must rise with it")] = True
    gap: gaps.Gap = None

    def __post_init__(self) -> None:
        if self.increasing not in (True, False):
            raise QueryError(f"increasing must be true or false, not {self.increasing!r}")
        gaps.checked(self.gap)

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        self._invariant(workspace)

    def answer(self, workspace: Workspace, deadline: Deadline) -> MonotonicityResult:
        invariant, raised = self._invariant(workspace), self._raised(workspace)
        is_ranked = invariant.workspace.model is not workspace.model
        answer = about_model(
            MonotonicityResult,
            workspace,
            feature=workspace.names[raised],
            increasing=bool(self.increasing),
            gap=gaps.checked(self.gap),
            order="output" if is_ranked else None,
            group=workspace.named(invariant.variation.features & ~(1 << raised)),
        )
        return pair_property(invariant, answer, _wording(workspace, invariant), deadline)

    def _raised(self, workspace: Workspace) -> int:
        index = locate(workspace.model.features, self.feature)
        feature = workspace.model.features[index]
        if feature.kind == "categorical":
            raise QueryError(
                f"the categories of {feature.name!r} have no order, so nothing is monotone in it"
            )
        return index

    def _invariant(self, workspace: Workspace) -> ClassStability:
        raised = self._raised(workspace)
        # No instance can raise one dummy of a group alone, so the others may change with it.
        groups = dummy_groups(workspace, 1 << raised)
        features = mask_of(groups[0].features) if groups else 1 << raised
        variation = Variation(features, raised, 1 if self.increasing else -1)
        invariant = gaps.invariant(workspace, variation, gaps.checked(self.gap))
        if invariant.measure is not None:
            return invariant
        return replace(invariant, workspace=derived(workspace, model=ranked_model(workspace.model)))


def _wording(workspace: Workspace, invariant: ClassStability) -> Wording:
    variation, is_ranked = invariant.variation, invariant.workspace.model is not workspace.model
    assert variation.ordered is not None
    raised, name = 1 << variation.ordered, plain(workspace.names[variation.ordered])

    def breach(
        changed: FeatureSet, pair: Floats, classes: list[Hashable]
    ) -> tuple[str, dict[str, Any]]:
        effect, fields = gaps.happening(invariant, pair, classes)
        if is_ranked:
            crossing = _crossing(workspace.model, invariant)
            is_across = classes[0] == classes[1]
            effect = f"{crossing}, " + ("across the whole band" if is_across else f"and {effect}")
        if changed != raised:
            return (
                f"raising {name} in place of {listed(workspace, changed ^ raised)} {effect}",
                fields,
            )
        return f"raising only {name} {effect}", fields

    change = f"raising {name}"
    if variation.switches_dummy:
        change += " in place of any other category of its group"
    forbidden = _crossing(workspace.model, invariant) if is_ranked else gaps.forbidden(invariant)
    within = " within the gap" if invariant.gap else ""
    return Wording(
        f"Monotone{within}", f"Not monotone{within}", f"{change} never {forbidden}", breach
    )


def _crossing(model: Model, invariant: ClassStability) -> str:
    """Say what must not happen to an output that has cut-offs."""
    output = "output" if cuts_value(model) else "probability"
    way = "down" if invariant.direction > 0 else "up"
    cutoffs = (
        f"more than {counted(int(invariant.gap), 'cut-off')}" if invariant.gap else "a cut-off"
    )
    return f"moves the {output} {way} past {cutoffs}"
