"""The questions that can be asked about one model."""

import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

from xailogic.errors import QueryError
from xailogic.formats.load import load
from xailogic.result import Result
from xailogic.search import counterfactuals, reasons
from xailogic.search.workspace import Workspace
from xailogic.solvers import check_solver
from xailogic.solvers.deadline import Deadline

FeatureKey = str | int
"""A feature's name or index."""


def _stated(text: Any, name: str, model: Any, row: Any = None) -> tuple[Any, ...]:
    if text is None:
        return ()
    from xailogic.logic.knowledge import constraints

    return constraints(text, model, row)


class Explainer:
    """Answers exact questions about a model. What its solvers learn carries over between calls.

    `solver` is "auto", "clingo", "z3", "pysat", an engine such as "pysat:glucose4", or "all" to
    cross-check the three. `time_limit` is in seconds for each call, and `None` lifts it.
    """

    def __init__(
        self,
        model: Any,
        solver: str = "auto",
        time_limit: float | None = 60,
        assume: str | None = None,
    ) -> None:
        if solver != "auto":
            check_solver(solver)
        if time_limit is not None and not (
            isinstance(time_limit, numbers.Real) and time_limit >= 0
        ):
            raise QueryError(f"time_limit must be a number of seconds or None, not {time_limit!r}")
        self.model, self.solver, self.time_limit, self.assume = (
            load(model),
            solver,
            time_limit,
            assume,
        )
        self.workspace = Workspace(self.model, solver, _stated(assume, "assume", self.model))
        if assume:
            self.workspace.check_knowledge(Deadline())

    def _deadline(self) -> Deadline:
        return Deadline.after(self.time_limit)

    def close(self) -> None:
        """Release the solvers. A later call starts them again."""
        self.workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reason(
        self,
        row: Any,
        minimum: bool = False,
        weights: Mapping[FeatureKey, float] | None = None,
        exclude: Iterable[FeatureKey] = (),
    ) -> Result:
        """Features of the row that fix its class, whatever the others are.

        No feature can be dropped from the reason. With `minimum`, no reason weighs less.
        """
        deadline = self._deadline()
        return reasons.reason(self.workspace.case(row), deadline, minimum, weights, exclude)

    def counterfactual(
        self,
        row: Any,
        target: Hashable = None,
        distance: str = "l0",
        weights: Mapping[FeatureKey, float] | None = None,
        frozen: Iterable[FeatureKey] = (),
    ) -> Result:
        """The nearest instance of the target class, or of any other class."""
        deadline, case = self._deadline(), self.workspace.case(row)
        return counterfactuals.counterfactual(case, deadline, target, distance, weights, frozen)
