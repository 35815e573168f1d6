"""A reason as the widest rule: an inflated abductive explanation (Izza et al., AAAI 2024)."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.algorithms.covering.wording import meets, places_covering
from xailogic.algorithms.inflation import inflated_reasons
from xailogic.answering import Answering
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes
from xailogic.backends.workspace import Case
from xailogic.encode.knowledge import Box
from xailogic.features.float32_safe import as_written
from xailogic.features.space import mask_of
from xailogic.linear.inflation import Widening
from xailogic.linear.workspace import LinearCase
from xailogic.population.population import Population, needs_rows
from xailogic.questions.options import population_for
from xailogic.questions.question import Essence
from xailogic.questions.reason import ReasonOptions, ruled_out
from xailogic.results import InflatedReasonResult, Result, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class InflatedReason(ReasonOptions[InflatedReasonResult]):
    """Asks for a reason in which no interval or set of categories can take one more cell."""

    kind = "inflated-reason"
    relies_on_population = True

    data: Any = None
    """The rows on which the rule's coverage is measured, in place of the population."""

    def answer(self, case: Case, deadline: Deadline) -> InflatedReasonResult:
        population = population_for(case.workspace, self.data)
        if any(feature.float32_differs for feature in case.model.features):
            # A Pipeline can put a float32 on the other side of a threshold from the equal float64.
            case = case.in_own_number_type()
        reason = self.reason(case, deadline)
        answer = Answering(
            InflatedReasonResult, case.workspace, case.space, reason.question, case, case.started
        )
        if not reason.holds:
            return answer(reason.status, summary=reason.summary)
        case, box, final = _widened(case, reason, ruled_out(case, self.against)[0], deadline)
        cause = "Time ran out" if not deadline.remaining else "A tie lies within rounding error"
        proof = "None can be widened." if final else f"{cause}, so it may not be the widest."
        summary = f"Rule with {len(box)} of {len(case.space)} features. {proof}"
        coverage = {}
        if population is not None and population.has_rows:
            coverage = _coverage(case, box, population)
        elif population is not None:
            summary += f" {needs_rows('Coverage')}"
        return answer(
            Status.SOLVED if final else Status.FEASIBLE,
            mask_of(box),
            summary=summary,
            rule=tuple(case.space.axes[feature].extent(cells) for feature, cells in box.items()),
            outcome=reason.outcome,
            groups=reason.groups,
            cost=reason.cost,
            bound=reason.bound,
            **coverage,
        )

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        return super().essence(results, complete) if self.minimum else results[0].rule


def _widened(
    case: Case, reason: Result, wanted: Classes, deadline: Deadline
) -> tuple[Case, Box, bool]:
    """Widen a reason. Return the case in whose cells the rule is, the rule, and if it is widest."""
    final = False
    if isinstance(case, LinearCase):
        rule = Widening(case, reason.indices, wanted)
        with suppress(OutOfTime):
            rule.widen(deadline)
            final = reason.final
        space, box = rule.cells()
        return replace(case, space=space), box, final
    box = {feature: 1 << case.cells.item(feature) for feature in reason.indices}
    if reason.final:
        with suppress(OutOfTime):
            for wider in inflated_reasons(case.oracle, case.cells, wanted, box, deadline):
                box = wider
            final = True
    return case, box, final


def _coverage(case: Case, box: Box, population: Population) -> dict[str, Any]:
    """Count the rows that a rule covers, and choose decimal places whose text covers them too.

    It returns fields of the result. The count is that of the rows which meet the printed text.
    """
    axes, rows, decimals = case.space.axes, np.arange(len(population)), {}

    def column(feature: int) -> Floats:
        return as_written(axes[feature].feature, population.points[:, feature][rows])

    for feature, cells in box.items():
        rows = rows[axes[feature].holds(cells, column(feature))]
    covered = np.ones(len(rows), dtype=bool)
    for feature, cells in box.items():
        extent, own = axes[feature].extent(cells), case.row.values[feature]
        if not extent.intervals:
            continue
        values = column(feature)
        places = places_covering(extent, own, values, population.decimals[feature])
        covered &= meets(values, extent.printed_intervals(own, places))
        if places is not None:
            decimals[extent.feature.name] = places
    count = int(covered.sum())
    return {"coverage": count / len(population), "rows_covered": count, "decimals": decimals}
