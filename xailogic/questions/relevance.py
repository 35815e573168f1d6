"""The features that are in some minimal reason of a row, and those that are in every one."""

from collections.abc import Sequence
from dataclasses import dataclass

from xailogic.algorithms.contrast_search import contrast_search
from xailogic.algorithms.relevance import Decided, necessary_features, relevant_features
from xailogic.answering import Answering, about_row
from xailogic.backends.workspace import Case
from xailogic.linear.causes import targeted_search
from xailogic.linear.workspace import LinearCase
from xailogic.questions.question import AboutRow, Essence, R
from xailogic.questions.units import ByUnits
from xailogic.results import NecessaryResult, RelevantResult, Result, Status
from xailogic.solvers.deadline import Deadline


@dataclass(frozen=True, kw_only=True)
class _Membership(AboutRow[R]):
    """A question that decides, for each feature, whether it is in the row's minimal reasons."""

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        return results[0].indices

    def _result(self, by: ByUnits, answer: Answering[R], which: str, decided: Decided) -> R:
        """Word the answer. `which` is "some" or "every", as in "in some minimal reason"."""
        proved, undecided = decided
        status, summary = Status.SOLVED, f"{by.share_text(proved)} are in {which} minimal reason."
        if undecided:
            status = Status.FEASIBLE if proved else Status.UNKNOWN
            summary = f"At least {summary} Time ran out with {undecided.bit_count()} undecided."
        named = {
            self.kind: by.names(proved),
            "undecided": by.names(undecided),
        }
        return answer(
            status, by.features(proved), summary=summary, groups=by.groups(proved), **named
        )


@dataclass(frozen=True, kw_only=True)
class Relevant(_Membership[RelevantResult]):
    """Asks for the features that are in some minimal reason."""

    kind = "relevant"

    def answer(self, case: Case, deadline: Deadline) -> RelevantResult:
        answer, by = (
            about_row(RelevantResult, case, **case.workspace.stated_groups),
            ByUnits.of(case),
        )
        search = None
        if by.units is None:
            search = (
                targeted_search(case) if isinstance(case, LinearCase) else contrast_search(case)
            )
        return self._result(by, answer, "some", relevant_features(by.problem(), deadline, search))


@dataclass(frozen=True, kw_only=True)
class Necessary(_Membership[NecessaryResult]):
    """Asks for the features that are in every minimal reason."""

    kind = "necessary"

    def answer(self, case: Case, deadline: Deadline) -> NecessaryResult:
        answer, by = (
            about_row(NecessaryResult, case, **case.workspace.stated_groups),
            ByUnits.of(case),
        )
        return self._result(by, answer, "every", necessary_features(by.problem(), deadline))
