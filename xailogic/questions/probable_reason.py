"""Probable reasons: features of a row under which its class holds for most values of the others.

They are also called probabilistic abductive explanations. `algorithms/probable.py` has the search.
"""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any

from xailogic.algorithms.probable import Completions, Share, probable_subsets
from xailogic.algorithms.reasons import find_reason
from xailogic.answering import about_row, class_text
from xailogic.backends.workspace import Case
from xailogic.encode.weights import real
from xailogic.errors import QueryError
from xailogic.linear.completions import LinearCompletions
from xailogic.linear.workspace import LinearCase
from xailogic.questions.options import Form, Option, population_for
from xailogic.questions.question import AboutRow
from xailogic.questions.reason import reason_result
from xailogic.results import ProbableReasonResult
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class ProbableReason(AboutRow[ProbableReasonResult]):
    """The question of `Explainer.probable_reason`.

    It starts from the minimal reason, and drops features for as long as the share holds.
    """

    kind = "probable-reason"
    relies_on_population = True

    share: Annotated[
        float, Option(Form.NUMBER, "The share of completions that must keep the class")
    ] = 0.95
    confidence: Annotated[float, Option(Form.NUMBER, "Estimate the share with this confidence")] = (
        0.999
    )
    data: Any = None
    """The rows whose frequencies the free features follow, in place of the population."""

    def __post_init__(self) -> None:
        if not 0 < real(self.share) <= 1:
            raise QueryError(f"share must be above 0 and at most 1, not {self.share!r}")
        if not 0 < real(self.confidence) < 1:
            raise QueryError(f"confidence must lie between 0 and 1, not {self.confidence!r}")

    def answer(self, case: Case, deadline: Deadline) -> ProbableReasonResult:
        case = case.as_printed()
        share, confidence = self.share, self.confidence
        population = population_for(case.workspace, self.data)
        kind: Any = LinearCompletions if isinstance(case, LinearCase) else Completions
        completions = kind(case, population, Fraction(repr(float(share))), 1 - confidence)
        start = find_reason(case, case.others, deadline)
        assert start is not None
        kept, best, final = start.kept, Share(1.0, 1.0, exact=True), False
        if start.final:
            with suppress(OutOfTime):
                for smaller in probable_subsets(completions, kept, deadline):
                    kept, best = smaller
                final = True
        distribution = (
            "independent features, each uniform over its cells"
            if population is None
            else "independent features, each with its frequencies in the data"
        )
        if not final:
            proof = "Time ran out, so fewer may do."
        elif completions.estimates_made:
            proof = f"Samples did not show, with confidence {confidence:g}, that any can go."
        else:
            proof = "No one of them can be dropped."
        amount = f"{best.estimate:.6g}" if best.exact else f"at least {share:g}"
        conclusion = class_text(case.model, case.label)
        count = kept.bit_count()
        return reason_result(
            about_row(ProbableReasonResult, case, share=share, confidence=confidence),
            case,
            kept,
            final,
            outcome=f"{conclusion} for a share of {amount} of the completions",
            summary=f"Probable reason with {count} of {len(case.space)} features. {proof}",
            cost=float(count),
            share=best.estimate,
            least_share=None if best.exact else best.least,
            confidence=None if best.exact else confidence,
            distribution=distribution,
        )
