"""Principal reasons: the few features that a decline letter names.

Features are ranked by causal responsibility, which `algorithms.responsibility` computes. Ties go to
the feature that alone can move the score furthest. Each reason comes with the nearest change that
shows its part.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Annotated, Any

from xailogic.algorithms.leverage import leverage
from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.algorithms.responsibility import Cause, causes
from xailogic.answering import about_row, class_sentence, class_text
from xailogic.backends.oracle import Classes, FeatureSet, Found, Region
from xailogic.backends.workspace import Case, Workspace
from xailogic.encode.knowledge import holds
from xailogic.encode.weights import feature_set
from xailogic.errors import QueryError
from xailogic.features.extents import just_inside, plain, rounded_inwards
from xailogic.features.space import members
from xailogic.linear import causes as linear_causes
from xailogic.linear.workspace import LinearCase
from xailogic.questions.counterfactual import Counterfactual
from xailogic.questions.options import Exclude, Features, Form, Limit, Option, Target, check_limit
from xailogic.questions.question import AboutRow, Essence
from xailogic.questions.reason import ruled_out
from xailogic.results import PrincipalReason, PrincipalReasonsResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class PrincipalReasons(AboutRow[PrincipalReasonsResult]):
    """Asks for the features that are most responsible for a row's class, in order."""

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
        case = case.in_own_number_type()
        grouped = case.keeping_dummies()
        workspace, codes = grouped.workspace, self._codes(case.workspace)
        wanted, _ = ruled_out(case, self.target)
        excluded = feature_set(case.model.features, self.exclude)
        # Each reason is kept under its code's wording, or else under its feature.
        ranked: dict[str | int, tuple[int, PrincipalReason]] = {}
        final = False
        with suppress(OutOfTime):
            usable = list(members(workspace.bearing & ~excluded))
            # A dummy cannot move alone within its group, so ties are broken without the groups.
            target = None if self.target is None else min(wanted)
            if isinstance(case, LinearCase):
                moves = linear_causes.leverage(case, target)
            else:
                moves = leverage(case, usable, target, deadline)
            usable.sort(key=lambda feature: -moves[feature])
            nearby = Counterfactual(target=self.target, distance="l1").recourse(grouped, deadline)
            if isinstance(grouped, LinearCase):
                found = linear_causes.causes(grouped, wanted, usable, deadline)
            else:
                found = causes(grouped, wanted, usable, deadline)
            with closing(found), nearby.around:
                witness_of = cache(partial(_witness, nearby.around, deadline=deadline))
                while len(ranked) != self.limit and (cause := next(found, None)):
                    code = codes.get(cause.feature, cause.feature)
                    if code not in ranked:
                        witness, move = list(witness_of(cause.contrast)), moves[cause.feature]
                        entry = _entry(grouped, wanted, cause, code, move, witness)
                        ranked[code] = cause.feature, entry
            final = True
        data = None
        if workspace.population is not None:
            data = f"{len(workspace.population):,} rows, for ties and the values shown"
        status, summary = self._verdict(case, len(ranked), final)
        answer = about_row(
            PrincipalReasonsResult,
            grouped,
            limit=self.limit,
            exclude=workspace.named(excluded),
            groups=_by_code(workspace, codes),
            target=self.target,
        )
        ranking = [entry for _, entry in ranked.values()]
        return replace(
            answer(status, summary=summary, ranking=ranking, data=data),
            indices=tuple(feature for feature, _ in ranked.values()),
            features=tuple(entry.feature for entry in ranking),
        )

    def essence(self, results: Sequence[PrincipalReasonsResult], complete: bool) -> Essence:
        return tuple((entry.feature, entry.changes) for entry in results[0].ranking)

    def _codes(self, workspace: Workspace) -> dict[int, str]:
        """Check `groups`, and return the reason code's wording for each feature that has one."""
        if not isinstance(self.groups, Mapping | None):
            raise QueryError("groups must map each reason code's wording to its features")
        codes: dict[int, str] = {}
        for wording, features in (self.groups or {}).items():
            for feature in members(feature_set(workspace.model.features, features)):
                if codes.setdefault(feature, str(wording)) != str(wording):
                    raise QueryError(f"{workspace.names[feature]!r} is in two groups")
        return codes

    def _verdict(self, case: Case, count: int, final: bool) -> tuple[Status, str]:
        """Return the status and the summary for a ranking of so many reasons."""
        subject = f"Principal reasons for {class_text(case.model, case.label)}"
        if not final and count:
            return Status.FEASIBLE, f"{subject}. Time ran out after the first {count}."
        if not final:
            return Status.UNKNOWN, "Time ran out before the first principal reason was proved."
        if count == self.limit:
            return Status.SOLVED, f"{subject}, in order."
        if count:
            return Status.SOLVED, f"{subject}, in order. There are no others."
        return (
            Status.NO_SOLUTION,
            "No principal reason: no change that is allowed alters the class.",
        )


def _entry(
    case: Case, wanted: Classes, cause: Cause, code: str | int, move: float, witness: list[Any]
) -> PrincipalReason:
    """Put one cause and its witness in words."""
    workspace, names, row = case.workspace, case.workspace.names, case.row.values
    index = workspace.confirm(witness, wanted)
    changed = sorted(members(cause.contrast), key=lambda feature: feature != cause.feature)
    # The knowledge can move other features inside their cells.
    changed += [
        feature
        for feature, (new, old) in enumerate(zip(witness, row, strict=True))
        if new is not old and feature not in changed and plain(new) != plain(old)
    ]
    *first, last = (
        f"{plain(names[feature])} {plain(witness[feature])} in place of {plain(row[feature])}"
        for feature in changed
    )
    changes = f"{', '.join(first)} and {last}" if first else last
    needs_type = workspace.needed_number_type(witness, wanted)
    in_type = f" (in {needs_type})" if needs_type else ""
    return PrincipalReason(
        feature=names[cause.feature],
        group=code if isinstance(code, str) else None,
        changes=cause.contrast.bit_count(),
        contrast=workspace.named(cause.contrast),
        score_change=move,
        witness=witness,
        sentence=f"With {changes}, {class_sentence(case.model, index)}{in_type}.",
    )


def _witness(around: Neighbourhood, contrast: FeatureSet, deadline: Deadline) -> list[Any]:
    """Return the nearest values within the data's that change just a contrast, or else any."""
    case = around.origin
    cells = around.changing(contrast, deadline)
    if cells is not None:
        instance = around.answer(cells, deadline).instance
        return instance if isinstance(case, LinearCase) else _readable(around, instance, contrast)
    region = Region(case.anchor, case.everything ^ contrast)
    found = case.oracle.find(region, around.wanted, deadline)
    assert isinstance(found, Found)
    return case.workspace.instance(case.space, found.cells, case.row)


def _readable(around: Neighbourhood, instance: list[Any], contrast: FeatureSet) -> list[Any]:
    """Round each changed number that has no precision from the data to about four digits.

    It is rounded away from the row's value and stays in its cell, so the class stays too.
    """
    case, domain = around.origin, around.domain
    rounded = list(instance)
    for feature in members(contrast):
        axis, value = case.space.axes[feature], instance[feature]
        if axis.feature.discrete or (domain and feature in domain.steps):
            continue
        least, most = axis.ends(axis.cell(value))
        if domain and feature in domain.numbers:
            low, high, _ = domain.numbers[feature]
            least, most = max(least, low), min(most, high)
        if least <= value <= most:
            far = least if value < case.row.point[feature] else most
            rounded[feature] = rounded_inwards(just_inside(value, far), far, None)
    if not case.workspace.constraints:
        return rounded
    point = case.model.inner.columns.row(rounded).point
    return rounded if all(holds(part, point) for part in case.workspace.constraints) else instance


def _by_code(workspace: Workspace, codes: Mapping[int, str]) -> dict[str, list[str]] | None:
    """List the features of each reason code by name, for the result's record of the question."""
    groups: dict[str, list[str]] = {}
    for feature, wording in codes.items():
        groups.setdefault(wording, []).append(workspace.names[feature])
    return groups or None
