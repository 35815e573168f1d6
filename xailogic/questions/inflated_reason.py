"""A reason as the widest rule (an inflated abductive explanation)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.algorithms.inflation import inflated_reasons
from xailogic.backends.workspace import Case
from xailogic.features.space import mask_of, members
from xailogic.questions.kind import Essence
from xailogic.questions.options import population_for
from xailogic.questions.reason import Reason, ruled_out
from xailogic.result import Result, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class InflatedReason(Reason):
    """A reason in which no interval or set of categories can take one more cell."""

    name = "inflated-reason"
    relies_on_population = True

    data: Any = None
    """The rows on which the rule's coverage is measured, in place of the population."""

    def answer(self, case: Case, deadline: Deadline) -> Result:
        population = population_for(case.workspace, self.data)
        reason = super().answer(case, deadline)
        if not reason.holds:
            return replace(reason, kind=self.name)
        box, final = {feature: 1 << case.cells.item(feature) for feature in reason.indices}, False
        if reason.final:
            with suppress(OutOfTime):
                wanted = ruled_out(case, self.against)[0]
                for wider in inflated_reasons(case.oracle, case.cells, wanted, box, deadline):
                    box = wider
                final = True
        details = {}
        if population is not None:
            covered = np.ones(len(population), dtype=bool)
            for feature, cells in box.items():
                axis = case.space.axes[feature]
                covered &= np.isin(axis.cells_of(population.points[:, feature]), [*members(cells)])
            details = {"coverage": float(covered.mean()), "rows covered": int(covered.sum())}
        proof = "None can be widened." if final else "Time ran out, so it may not be the widest."
        return case.result(
            self.name,
            Status.SOLVED if final else Status.FEASIBLE,
            mask_of(box),
            summary=f"Inflated reason with {len(box)} of {len(case.space)} features. {proof}",
            rule=tuple(case.space.axes[feature].extent(cells) for feature, cells in box.items()),
            outcome=reason.outcome,
            cost=reason.cost,
            bound=reason.bound,
            details=details,
            question=reason.question,
        )

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        return super().essence(results, complete) if self.minimum else results[0].rule
