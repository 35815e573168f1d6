"""Formal feature attribution: each feature's share of a row's minimal reasons.

The definition is that of Yu, Ignatiev and Stuckey, "On Formal Feature Attribution and Its
Approximation" (2023). The reasons are enumerated, and each feature in them is counted.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice

from xailogic.algorithms.duality import Side
from xailogic.algorithms.enumeration import all_features
from xailogic.answering import about_row
from xailogic.backends.workspace import Case
from xailogic.features.space import mask_of, members
from xailogic.questions.options import Limit, check_limit
from xailogic.questions.question import AboutRow, Essence
from xailogic.questions.units import ByUnits
from xailogic.results import AttributionResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class Attribution(AboutRow[AttributionResult]):
    """Asks for the shares among all minimal reasons, or among the first `limit` found."""

    kind = "attribution"

    limit: Limit = None

    def answer(self, case: Case, deadline: Deadline) -> AttributionResult:
        check_limit(self.limit)
        counts: Counter[int] = Counter()
        total, complete, by = 0, False, ByUnits.of(case)
        with closing(all_features(by.problem())) as duality, suppress(OutOfTime):
            found = duality.lazily(Side.REASON, deadline)
            for kept in islice(found, self.limit):
                counts.update(members(kept))
                total += 1
            complete = next(found, None) is None
        ranked = sorted(counts, key=lambda feature: (-counts[feature], feature))
        if complete:
            noun = "group" if by.units else "feature"
            status, summary = Status.SOLVED, f"Each {noun}'s share of all {total} minimal reasons."
        else:
            status = Status.FEASIBLE if total else Status.UNKNOWN
            cause = "The limit was reached" if total == self.limit else "Time ran out"
            summary = f"{cause}, so these are shares of only the first {total} minimal reasons."
        shares = {by.names(1 << unit)[0]: counts[unit] / total for unit in ranked}
        answer = about_row(
            AttributionResult, case, limit=self.limit, **case.workspace.stated_groups
        )
        return answer(
            status,
            by.features(mask_of(counts)),
            groups=by.groups(mask_of(counts)),
            summary=summary,
            shares=shares,
            reasons=total,
            complete=complete,
        )

    def essence(self, results: Sequence[AttributionResult], complete: bool) -> Essence:
        return (results[0].shares if complete else results[0].reasons,)

    def stopped_at_limit(self, result: AttributionResult) -> bool:
        return not result.final and result.reasons == self.limit
