"""A reason as the widest rule (an inflated abductive explanation)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from xailogic.algorithms.inflation import inflated_reasons
from xailogic.answering import Answering
from xailogic.backends.workspace import Case
from xailogic.features.space import mask_of, members
from xailogic.questions.options import population_for
from xailogic.questions.question import Essence
from xailogic.questions.reason import ReasonOptions, ruled_out
from xailogic.results import InflatedReasonResult, Result, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class InflatedReason(ReasonOptions[InflatedReasonResult]):
    """A reason in which no interval or set of categories can take one more cell."""

    kind = "inflated-reason"
    relies_on_population = True

    data: Any = None
    """The rows on which the rule's coverage is measured, in place of the population."""

    def answer(self, case: Case, deadline: Deadline) -> InflatedReasonResult:
        population = population_for(case.workspace, self.data)
        reason = self.reason(case, deadline)
        answer = Answering(
            InflatedReasonResult, case.workspace, case.space, reason.question, case, case.started
        )
        if not reason.holds:
            return answer(reason.status, summary=reason.summary)
        box, final = {feature: 1 << case.cells.item(feature) for feature in reason.indices}, False
        if reason.final:
            with suppress(OutOfTime):
                wanted = ruled_out(case, self.against)[0]
                for wider in inflated_reasons(case.oracle, case.cells, wanted, box, deadline):
                    box = wider
                final = True
        coverage = {}
        if population is not None:
            covered = np.ones(len(population), dtype=bool)
            for feature, cells in box.items():
                axis = case.space.axes[feature]
                covered &= np.isin(axis.cells_of(population.points[:, feature]), [*members(cells)])
            coverage = {"coverage": float(covered.mean()), "rows_covered": int(covered.sum())}
        proof = "None can be widened." if final else "Time ran out, so it may not be the widest."
        return answer(
            Status.SOLVED if final else Status.FEASIBLE,
            mask_of(box),
            summary=f"Inflated reason with {len(box)} of {len(case.space)} features. {proof}",
            rule=tuple(case.space.axes[feature].extent(cells) for feature, cells in box.items()),
            outcome=reason.outcome,
            cost=reason.cost,
            bound=reason.bound,
            **coverage,
        )

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        return super().essence(results, complete) if self.minimum else results[0].rule
