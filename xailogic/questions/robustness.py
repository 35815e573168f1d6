"""Robustness: whether a row keeps its class within a radius, and the largest radius where it does.

Both questions range over every value in the ball, in the row's own number type. From the
population they take only its groups of dummy columns.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from xailogic.algorithms.neighbourhood import Neighbourhood, Placed
from xailogic.answering import (
    Answering,
    about_row,
    class_text,
    number_type_remark,
    scope_of_changes,
)
from xailogic.arrays import Ints
from xailogic.backends.workspace import Case
from xailogic.display import counted
from xailogic.encode.weights import feature_set, feature_weights, real
from xailogic.errors import QueryError
from xailogic.features.extents import at_least, plain
from xailogic.features.space import members
from xailogic.linear.neighbourhood import neighbourhood
from xailogic.linear.workspace import LinearCase
from xailogic.questions.counterfactual import DISTANCE_NAMES
from xailogic.questions.options import Form, Frozen, Norm, Option, Weights
from xailogic.questions.question import AboutRow, R
from xailogic.results import RobustnessResult, SafeRadiusResult, Status
from xailogic.solvers.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class _Ball(AboutRow[R]):
    """A question about the instances within some distance of a row."""

    distance: Norm = "linf"
    weights: Weights = None
    frozen: Frozen = ()
    tolerance: Annotated[
        float | None, Option(Form.NUMBER, "How far a regressor's output may move")
    ] = None
    """It becomes a pair of cut-offs before the question is answered. See `cutoffs.py`."""

    @property
    def _counts_changes(self) -> bool:
        """Whether a distance is a plain number of changes."""
        return self.distance == "l0" and self.weights is None

    def _around(
        self, result_class: type[R], case: Case, **more: Any
    ) -> tuple[Neighbourhood, Answering[R]]:
        """Return the row's neighbours of other classes, and what makes the result."""
        case = case.in_own_number_type().keeping_dummies()
        workspace, features = case.workspace, case.model.features
        costs, kept = feature_weights(features, self.weights), feature_set(features, self.frozen)
        frozen = workspace.named(kept)
        answer = about_row(
            result_class, case, weights=self.weights, distance=self.distance, frozen=frozen, **more
        )
        around = neighbourhood(case, case.others, self.distance, costs, kept)
        return around, answer.within(scope_of_changes(case))


@dataclass(frozen=True, kw_only=True)
class Robustness(_Ball[RobustnessResult]):
    """Asks whether every instance within a radius has the row's class."""

    kind = "robustness"

    radius: Annotated[float, Option(Form.NUMBER, "How far the row may move")]

    def __post_init__(self) -> None:
        if not real(self.radius) >= 0:
            raise QueryError(f"radius must be a number from 0, not {self.radius!r}")

    def answer(self, case: Case, deadline: Deadline) -> RobustnessResult:
        radius = real(self.radius)
        around, answer = self._around(RobustnessResult, case, radius=radius)
        with around:
            cells, bound, final = around.inside(radius, deadline)
            ball = self._ball(radius)
            if cells is not None:
                witness = around.witness(cells, deadline, radius)
                return changed(around, witness, answer, f"Not robust {ball}:")
        claim = f"every instance {ball} has {class_text(case.model, case.label)}"
        if final:
            return answer(Status.SOLVED, summary=f"Robust: {claim}. This is proved.")
        summary = f"Time ran out before it was decided whether {claim}."
        return answer(Status.UNKNOWN, summary=summary, bound=bound)

    def _ball(self, radius: float) -> str:
        if self._counts_changes and math.isfinite(radius):
            return f"within {counted(math.floor(radius), 'change')}"
        return f"within a {DISTANCE_NAMES[self.distance]} of {plain(radius)}"


@dataclass(frozen=True, kw_only=True)
class SafeRadius(_Ball[SafeRadiusResult]):
    """Asks for the least radius at which the row is not robust."""

    kind = "safe-radius"

    def answer(self, case: Case, deadline: Deadline) -> SafeRadiusResult:
        around, answer = self._around(SafeRadiusResult, case)
        with around:
            cells, bound, final = around.nearest(deadline)
            if cells is not None:
                return self._with_boundary(around, answer, cells, bound, final, deadline)
        if final:
            summary = "Safe at every distance: no change gives another class. This is proved."
            return answer(Status.SOLVED, summary=summary, cost=bound, bound=bound)
        summary = f"{self._safe_below(bound)}; time ran out before another class was found."
        return answer(Status.UNKNOWN, summary=summary, bound=bound)

    def _with_boundary(
        self,
        around: Neighbourhood,
        answer: Answering[SafeRadiusResult],
        cells: Ints,
        bound: float,
        final: bool,
        deadline: Deadline,
    ) -> SafeRadiusResult:
        """Make the result from the cells of the nearest instance, or of the best in time."""
        edge = around.exact(cells, deadline)
        radius = edge.cost
        if isinstance(around.case, LinearCase):
            # The band of rounding error lies between the proved radius and the instance.
            radius = bound if final else radius
        elif final:
            # Its distance may have been rounded down, to a radius that falls just short of it.
            ball = around.inside(radius, deadline, cells)
            if ball.cells is None and ball.final:
                radius = math.nextafter(radius, math.inf)
        names, safe = around.case.workspace.names, self._safe_below(bound)
        return changed(
            around,
            around.answer(cells, deadline),
            answer,
            f"{safe}; past that," if final else f"{safe}; time ran out. Further off,",
            Status.SOLVED if final else Status.FEASIBLE,
            holds=True,
            cost=radius,
            bound=radius if final else bound,
            boundary={names[feature]: edge.instance[feature] for feature in members(edge.changed)},
        )

    def _safe_below(self, bound: float) -> str:
        if self._counts_changes:
            return f"Safe with fewer than {counted(math.floor(bound), 'change')}"
        return f"Safe while the {DISTANCE_NAMES[self.distance]} is below {at_least(bound)}"


def changed(
    around: Neighbourhood,
    witness: Placed,
    answer: Answering[R],
    verdict: str,
    status: Status = Status.SOLVED,
    **fields: Any,
) -> R:
    """Make the result that shows a changed row with another class. `verdict` starts its summary."""
    case = around.case
    outcome = class_text(case.model, case.workspace.confirm(witness.instance, case.others))
    needs_type = case.workspace.needed_number_type(witness.instance, around.wanted)
    if issubclass(answer.result_class, RobustnessResult | SafeRadiusResult):
        fields["needs_type"] = needs_type
    return answer(
        status,
        witness.changed,
        summary=f"{verdict} this change gives {outcome}.{number_type_remark(needs_type)}",
        instance=witness.instance,
        witnesses=[witness.instance],
        outcome=outcome,
        solver=around.oracle.name,
        **{"holds": False, "cost": witness.cost, **fields},
    )
