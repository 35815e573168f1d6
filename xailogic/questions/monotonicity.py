"""Whether raising one feature never gives an earlier class, or never a later one.

With a gap, it is whether that never moves the probability the wrong way by more.
"""

from dataclasses import dataclass
from typing import Annotated, Any

from xailogic.answering import about_model
from xailogic.backends.workspace import Workspace
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.features.feature import locate
from xailogic.questions import gaps
from xailogic.questions.options import FeatureKey, Form, Option
from xailogic.questions.properties import pair_property
from xailogic.questions.question import AboutModel
from xailogic.results import MonotonicityResult
from xailogic.solvers.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class Monotonicity(AboutModel[MonotonicityResult]):
    kind = "monotonicity"

    feature: Annotated[FeatureKey, Option(Form.FEATURE, "The feature that is raised")]
    increasing: Annotated[bool, Option(Form.FLAG, "Whether the class must rise with it")] = True
    gap: gaps.Gap = None

    def __post_init__(self) -> None:
        if self.increasing not in (True, False):
            raise QueryError(f"increasing must be true or false, not {self.increasing!r}")
        gaps.checked(self.gap)

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        gaps.invariant(workspace, 1 << self._index(workspace), 1, gaps.checked(self.gap))

    def answer(self, workspace: Workspace, deadline: Deadline) -> MonotonicityResult:
        index, rising = self._index(workspace), bool(self.increasing)
        name, gap = workspace.names[index], gaps.checked(self.gap)
        answer = about_model(
            MonotonicityResult, workspace, feature=name, increasing=rising, gap=gap
        )
        invariant = gaps.invariant(workspace, 1 << index, 1 if rising else -1, gap)
        claim = f"raising {plain(name)} never {gaps.forbidden(invariant)}"
        within = " within the gap" * bool(gap)
        verdicts = f"Monotone{within}", f"Not monotone{within}"
        return pair_property(invariant, answer, verdicts, claim, deadline)

    def _index(self, workspace: Workspace) -> int:
        features = workspace.model.features
        if features[index := locate(features, self.feature)].kind == "categorical":
            name = features[index].name
            raise QueryError(
                f"the categories of {name!r} have no order, so nothing is monotone in it"
            )
        return index
