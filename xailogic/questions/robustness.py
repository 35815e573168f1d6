"""Whether a row keeps its class within a radius, and the largest radius at which it does."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from xailogic.algorithms.neighbourhood import Neighbourhood, Placed
from xailogic.answering import Answering, about_row, class_text
from xailogic.backends.workspace import Case
from xailogic.encode.weights import feature_set, feature_weights, real
from xailogic.errors import QueryError
from xailogic.features.extents import at_least, plain
from xailogic.features.space import members
from xailogic.questions.options import Form, Frozen, Norm, Option, Weights
from xailogic.questions.properties import caveat
from xailogic.questions.question import AboutRow, R
from xailogic.results import RobustnessResult, SafeRadiusResult, Status
from xailogic.solvers.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class _Ball(AboutRow[R]):
    distance: Norm = "linf"
    weights: Weights = None
    frozen: Frozen = ()

    def _around(
        self, result_class: type[R], case: Case, **more: Any
    ) -> tuple[Neighbourhood, Answering[R]]:
        """Every float64 instance of another class, and what makes the result."""
        workspace, features = case.workspace, case.model.features
        costs, kept = feature_weights(features, self.weights), feature_set(features, self.frozen)
        frozen = workspace.named(kept)
        answer = about_row(
            result_class, case, weights=self.weights, distance=self.distance, frozen=frozen, **more
        )
        return Neighbourhood(case, case.others, self.distance, costs, kept), answer


@dataclass(frozen=True, kw_only=True)
class Robustness(_Ball[RobustnessResult]):
    kind = "robustness"

    radius: Annotated[float, Option(Form.NUMBER, "How far the row may move")]

    def __post_init__(self) -> None:
        if not real(self.radius) >= 0:
            raise QueryError(f"radius must be a number from 0, not {self.radius!r}")

    def answer(self, case: Case, deadline: Deadline) -> RobustnessResult:
        radius = real(self.radius)
        around, answer = self._around(RobustnessResult, case, radius=radius)
        ball = f"within {self.distance} distance {plain(radius)}"
        with around:
            cells, bound, final = around.inside(radius, deadline)
            if cells is not None:
                witness = around.witness(cells, deadline, radius)
                return changed(around, witness, answer, f"Not robust {ball}:")
        claim = f"every instance {ball} has {class_text(case.model, case.label)}"
        if final:
            summary = f"Robust: {claim}. This is proved."
            return answer(Status.SOLVED, summary=summary)
        summary = f"Time ran out before it was decided whether {claim}."
        return answer(Status.UNKNOWN, summary=summary, bound=bound)


@dataclass(frozen=True, kw_only=True)
class SafeRadius(_Ball[SafeRadiusResult]):
    """The least radius at which the row is not robust."""

    kind = "safe-radius"

    def answer(self, case: Case, deadline: Deadline) -> SafeRadiusResult:
        around, answer = self._around(SafeRadiusResult, case)
        with around:
            cells, bound, final = around.nearest(deadline)
            safe = f"Safe at every {self.distance} distance below {at_least(bound)}"
            if cells is not None:
                edge = around.answer(cells, deadline)
                radius = edge.cost
                # Its distance may have been rounded down, to a radius that falls just short of it.
                if final and (ball := around.inside(radius, deadline, cells)).cells is None:
                    radius = math.nextafter(radius, math.inf) if ball.final else radius
                names = case.workspace.names
                boundary = {names[f]: edge.instance[f] for f in members(edge.changed)}
                return changed(
                    around,
                    around.witness(cells, deadline),
                    answer,
                    f"{safe}; past that," if final else f"{safe}; time ran out. Further off,",
                    Status.SOLVED if final else Status.FEASIBLE,
                    holds=True,
                    cost=radius,
                    bound=radius if final else bound,
                    boundary=boundary,
                )
        if final:
            summary = "Safe at every distance: no change gives another class. This is proved."
            return answer(
                Status.SOLVED,
                summary=summary,
                cost=bound,
                bound=bound,
            )
        summary = f"{safe}; time ran out before another class was found."
        return answer(Status.UNKNOWN, summary=summary, bound=bound)


def changed(
    around: Neighbourhood,
    witness: Placed,
    answer: Answering[R],
    verdict: str,
    status: Status = Status.SOLVED,
    **fields: Any,
) -> R:
    """The result that shows a row with another class."""
    case = around.case
    outcome = class_text(case.model, case.workspace.confirm(witness.instance, case.others))
    return answer(
        status,
        witness.changed,
        summary=f"{verdict} this change gives {outcome}.{caveat(witness.portable)}",
        instance=witness.instance,
        witnesses=[witness.instance],
        outcome=outcome,
        solver=around.oracle.name,
        **{"holds": False, "cost": witness.cost, **fields},
    )
