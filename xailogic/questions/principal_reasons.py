"""Principal reasons: the few features that a decline letter names.

With a population, features are ranked by their harm, which `harm.py` measures. Without one, they
are ranked by causal responsibility, which `algorithms.responsibility` computes, and ties go to the
feature that alone can move the score furthest. Each reason comes with the nearest change that shows
its part, which `letters.py` chooses.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Annotated, Any

from xailogic.answering import about_row, class_text, scope_of, without_special_codes
from xailogic.backends.workspace import Case, Workspace
from xailogic.errors import QueryError
from xailogic.features.space import members
from xailogic.questions.counterfactual import Counterfactual
from xailogic.questions.harm import harms, reference
from xailogic.questions.letters import Letter
from xailogic.questions.options import Exclude, Features, Form, Limit, Option, Target, check_limit
from xailogic.questions.question import AboutRow, Essence
from xailogic.questions.reason import ruled_out
from xailogic.results import PrincipalReason, PrincipalReasonsResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class PrincipalReasons(AboutRow[PrincipalReasonsResult]):
    """Asks for the features that counted most against a row, in order."""

    kind = "principal-reasons"
    relies_on_population = True

    limit: Limit = 4
    exclude: Exclude = ()
    groups: Annotated[
        Mapping[str, Features] | None,
        Option(Form.NAMED_GROUPS, "A reason code's wording, and the features that it covers"),
    ] = None
    target: Target = None

    def check(self, workspace: Workspace, row: Any, deadline: Deadline) -> None:
        super().check(workspace, row, deadline)
        self._codes(workspace)

    def answer(self, case: Case, deadline: Deadline) -> PrincipalReasonsResult:
        check_limit(self.limit)
        wanted, _ = ruled_out(case, self.target)
        target = None if self.target is None else min(wanted)
        rows, own_type = reference(case.workspace, wanted), case.in_own_number_type()
        grouped = own_type.keeping_dummies()
        workspace, codes = grouped.workspace, self._codes(case.workspace)
        excluded = workspace.features_named(self.exclude)
        entries: list[PrincipalReason] = []
        harm, letter, final = None, None, False
        with suppress(OutOfTime), ExitStack() as stack:
            harm = None if rows is None else harms(case, target, rows, deadline)
            if self.limit != 0:
                nearby = Counterfactual(target=self.target, distance="l1")
                around = stack.enter_context(nearby.recourse(grouped, deadline).around)
                letter = Letter(own_type, around, target, excluded, codes, harm, deadline)
                found = stack.enter_context(closing(letter.entries(every=self.limit is None)))
                for entry in islice(found, self.limit):
                    entries.append(entry)  # Those found so far are kept if time runs out.
            final = True
        answer = about_row(
            PrincipalReasonsResult,
            grouped,
            limit=self.limit,
            exclude=workspace.named(excluded),
            groups=_by_code(workspace, codes),
            target=self.target,
            order=None if rows is None else "harm",
            **workspace.stated_policy,
            **({"special codes": "avoided"} if letter and letter.avoids_special_codes else {}),
        )
        if letter and around.domain and (letter.avoids_special_codes or around.limits is not None):
            scope = scope_of(workspace, grouped.space)
            answer = answer.within(without_special_codes(scope, grouped.space, around.domain))
        status, summary = self._verdict(case, entries, final)
        read, names = members(case.workspace.read), workspace.names
        result = answer(
            status,
            summary=summary,
            ranking=entries,
            harms={} if harm is None else {names[f]: harm.item(f) for f in read},
            data=None if rows is None else f"harm is measured against {rows.text}",
            groups=tuple(letter.ranked_groups) if letter else (),
        )
        features = tuple(entry.feature for entry in entries)
        return replace(result, indices=tuple(map(names.index, features)), features=features)

    def essence(self, results: Sequence[PrincipalReasonsResult], complete: bool) -> Essence:
        (result,) = results
        names = result.groups or result.features
        return tuple(zip(names, (entry.changes for entry in result.ranking), strict=True))

    def _codes(self, workspace: Workspace) -> dict[int, str]:
        """Check `groups`, and return the reason code's wording for each feature that has one."""
        if not isinstance(self.groups, Mapping | None):
            raise QueryError("groups must map each reason code's wording to its features")
        codes: dict[int, str] = {}
        for wording, features in (self.groups or {}).items():
            for feature in members(workspace.features_named(features)):
                if codes.setdefault(feature, str(wording)) != str(wording):
                    raise QueryError(f"{workspace.names[feature]!r} is in two groups")
        return codes

    def _verdict(
        self, case: Case, entries: list[PrincipalReason], final: bool
    ) -> tuple[Status, str]:
        """Return the status and the summary for a ranking."""
        subject, count = f"Principal reasons for {class_text(case.model, case.label)}", len(entries)
        if not final and count:
            return Status.FEASIBLE, f"{subject}. Time ran out after the first {count}."
        if not final:
            return Status.UNKNOWN, "Time ran out before the first principal reason was proved."
        if count == self.limit:
            return Status.SOLVED, f"{subject}, in order."
        least_harm = entries[-1].harm if entries else None
        if self.limit is not None and least_harm is not None and least_harm >= 0:
            return Status.SOLVED, f"{subject}, in order. Any other helped, or no change needs it."
        if count:
            return Status.SOLVED, f"{subject}, in order. There are no others."
        return (
            Status.NO_SOLUTION,
            "No principal reason: no change that is allowed alters the class.",
        )


def _by_code(workspace: Workspace, codes: Mapping[int, str]) -> dict[str, list[str]] | None:
    """List the features of each reason code by name, for the result's record of the question."""
    groups: dict[str, list[str]] = {}
    for feature, wording in codes.items():
        groups.setdefault(wording, []).append(workspace.names[feature])
    return groups or None
