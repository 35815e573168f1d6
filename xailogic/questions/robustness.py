"""Whether a row keeps its class within a radius, and the largest radius at which it does."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

from xailogic.algorithms.neighbourhood import Neighbourhood, Placed
from xailogic.backends.workspace import Case
from xailogic.encode.weights import feature_set, feature_weights, real
from xailogic.errors import QueryError
from xailogic.features.extents import at_least, plain
from xailogic.features.space import members
from xailogic.questions.kind import AboutRow
from xailogic.questions.options import Form, Frozen, Norm, Option, Weights
from xailogic.questions.properties import caveat
from xailogic.result import Result, Status, jsonable
from xailogic.solvers.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class _Ball(AboutRow):
    distance: Norm = "linf"
    weights: Weights = None
    frozen: Frozen = ()

    def _around(self, case: Case, **more: Any) -> tuple[Neighbourhood, dict[str, Any]]:
        """Every float64 instance of another class, and the question for the result."""
        workspace, features = case.workspace, case.model.features
        costs, kept = feature_weights(features, self.weights), feature_set(features, self.frozen)
        frozen = workspace.named(kept)
        question = workspace.question(self.weights, distance=self.distance, frozen=frozen, **more)
        return Neighbourhood(case, case.others, self.distance, costs, kept), question


@dataclass(frozen=True, kw_only=True)
class Robustness(_Ball):
    name = "robustness"

    radius: Annotated[float, Option(Form.NUMBER, "How far the row may move")]

    def __post_init__(self) -> None:
        if not real(self.radius) >= 0:
            raise QueryError(f"radius must be a number from 0, not {self.radius!r}")

    def answer(self, case: Case, deadline: Deadline) -> Result:
        radius = real(self.radius)
        around, question = self._around(case, radius=radius)
        ball = f"within {self.distance} distance {plain(radius)}"
        with around:
            cells, bound, final = around.inside(radius, deadline)
            if cells is not None:
                witness = around.witness(cells, deadline, radius)
                return changed(around, witness, self.name, f"Not robust {ball}:", question=question)
        claim = f"every instance {ball} has {case.describe(case.label)}"
        if final:
            summary = f"Robust: {claim}. This is proved."
            return case.result(self.name, Status.SOLVED, summary=summary, question=question)
        summary = f"Time ran out before it was decided whether {claim}."
        return case.result(
            self.name, Status.UNKNOWN, summary=summary, bound=bound, question=question
        )


@dataclass(frozen=True, kw_only=True)
class SafeRadius(_Ball):
    """The least radius at which the row is not robust."""

    name = "safe-radius"

    def answer(self, case: Case, deadline: Deadline) -> Result:
        around, question = self._around(case)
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
                boundary = {names[f]: jsonable(edge.instance[f]) for f in members(edge.changed)}
                return changed(
                    around,
                    around.witness(cells, deadline),
                    self.name,
                    f"{safe}; past that," if final else f"{safe}; time ran out. Further off,",
                    Status.SOLVED if final else Status.FEASIBLE,
                    holds=True,
                    cost=radius,
                    bound=radius if final else bound,
                    details={"boundary": boundary},
                    question=question,
                )
        if final:
            summary = "Safe at every distance: no change gives another class. This is proved."
            return case.result(
                self.name,
                Status.SOLVED,
                summary=summary,
                cost=bound,
                bound=bound,
                question=question,
            )
        summary = f"{safe}; time ran out before another class was found."
        return case.result(
            self.name, Status.UNKNOWN, summary=summary, bound=bound, question=question
        )

    @classmethod
    def meaning(cls, result: Result) -> list[str]:
        found = result.final and result.instance is not None
        return super().meaning(result) + ["No change within the safe radius does so."] * found


def changed(
    around: Neighbourhood,
    witness: Placed,
    kind: str,
    verdict: str,
    status: Status = Status.SOLVED,
    **fields: Any,
) -> Result:
    """The result that shows a row with another class."""
    case = around.case
    outcome = case.describe(case.workspace.confirm(witness.instance, case.others))
    return case.result(
        kind,
        status,
        witness.changed,
        summary=f"{verdict} this change gives {outcome}.{caveat(witness.portable)}",
        instance=witness.instance,
        witnesses=[witness.instance],
        outcome=outcome,
        solver=around.oracle.name,
        **{"holds": False, "cost": witness.cost, **fields},
    )
