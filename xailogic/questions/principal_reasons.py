"""The few features that a decline letter names, ranked by what would change the outcome."""

from collections.abc import Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Annotated, Any

from xailogic.algorithms.leverage import leverage
from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.algorithms.responsibility import Cause, causes
from xailogic.answering import about_row, class_text
from xailogic.backends.oracle import FeatureSet, Found, Region
from xailogic.backends.workspace import Case, Workspace
from xailogic.encode.knowledge import holds
from xailogic.encode.weights import feature_set
from xailogic.errors import QueryError
from xailogic.features.extents import just_inside, plain, rounded_inwards
from xailogic.features.space import members
from xailogic.questions.counterfactual import Counterfactual
from xailogic.questions.options import Exclude, Features, Form, Limit, Option, Target, check_limit
from xailogic.questions.question import AboutRow, Essence
from xailogic.questions.reason import ruled_out
from xailogic.results import PrincipalReason, PrincipalReasonsResult, Status
from xailogic.solvers.deadline import Deadline, OutOfTime


@dataclass(frozen=True, kw_only=True)
class PrincipalReasons(AboutRow[PrincipalReasonsResult]):
    """By causal responsibility, and then by how far each feature alone can move the score."""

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
        workspace, codes = case.workspace, self._codes(case.workspace)
        wanted, _ = ruled_out(case, self.target)
        excluded = feature_set(case.model.features, self.exclude)
        ranked: dict[str | int, Cause] = {}
        ranking: list[PrincipalReason] = []
        final = False
        with suppress(OutOfTime):
            usable = list(members(workspace.bearing & ~excluded))
            moves = leverage(case, usable, None if self.target is None else min(wanted), deadline)
            usable.sort(key=lambda feature: -moves[feature])
            nearby = Counterfactual(target=self.target, distance="l1").recourse(case, deadline)
            with (
                closing(causes(case, wanted, usable, deadline)) as found,
                replace(nearby.around, portable=True) as around,
            ):
                witness_of = cache(partial(_witness, around, deadline=deadline))
                while len(ranking) != self.limit and (cause := next(found, None)):
                    if (code := codes.get(cause.feature, cause.feature)) not in ranked:
                        witness = list(witness_of(cause.contrast))
                        ranking.append(
                            self._entry(case, cause, code, moves[cause.feature], witness)
                        )
                        ranked[code] = cause
            final = True
        indices = tuple(cause.feature for cause in ranked.values())
        data = None
        if workspace.population is not None:
            data = f"{len(workspace.population):,} rows, for ties and the values shown"
        status, summary = self._verdict(case, len(ranking), final)
        answer = about_row(
            PrincipalReasonsResult,
            case,
            limit=self.limit,
            exclude=workspace.named(excluded),
            groups=_by_code(workspace, codes),
            target=self.target,
        )
        result = answer(status, summary=summary, ranking=ranking, data=data)
        return replace(result, indices=indices, features=tuple(workspace.names[f] for f in indices))

    def essence(self, results: Sequence[PrincipalReasonsResult], complete: bool) -> Essence:
        return tuple((entry.feature, entry.changes) for entry in results[0].ranking)

    def _codes(self, workspace: Workspace) -> dict[int, str]:
        """The wording of each feature that is in a group."""
        if not isinstance(self.groups, Mapping | None):
            raise QueryError("groups must map each reason code's wording to its features")
        codes: dict[int, str] = {}
        for wording, features in (self.groups or {}).items():
            for feature in members(feature_set(workspace.model.features, features)):
                if codes.setdefault(feature, str(wording)) != str(wording):
                    raise QueryError(f"{workspace.names[feature]!r} is in two groups")
        return codes

    def _entry(
        self, case: Case, cause: Cause, code: str | int, move: float, witness: list[Any]
    ) -> PrincipalReason:
        workspace = case.workspace
        label = case.model.classes[workspace.confirm(witness, ruled_out(case, self.target)[0])]
        changed = sorted(members(cause.contrast), key=lambda feature: feature != cause.feature)
        changed += [
            feature
            for feature, (new, old) in enumerate(zip(witness, case.row.values, strict=True))
            if new is not old and feature not in changed and plain(new) != plain(old)
        ]
        texts = [map(plain, (workspace.names[f], witness[f], case.row.values[f])) for f in changed]
        *first, last = (f"{name} {new} in place of {old}" for name, new, old in texts)
        changes = f"{', '.join(first)} and {last}" if first else last
        return PrincipalReason(
            feature=workspace.names[cause.feature],
            group=code if isinstance(code, str) else None,
            changes=cause.contrast.bit_count(),
            contrast=workspace.named(cause.contrast),
            score_change=move,
            witness=witness,
            sentence=f"With {changes}, the class is {plain(label)}.",
        )

    def _verdict(self, case: Case, count: int, final: bool) -> tuple[Status, str]:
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


def _witness(around: Neighbourhood, contrast: FeatureSet, deadline: Deadline) -> list[Any]:
    """The nearest sensible values that change just the contrast, portable ones first; or any."""
    case = around.origin
    for portable in (True, False):
        with nullcontext(around) if portable else replace(around, portable=False) as attempt:
            if (cells := attempt.changing(contrast, deadline)) is not None:
                return _readable(case, attempt.answer(cells, deadline).instance, contrast)
    region = Region(case.cells, case.everything ^ contrast)
    found = case.oracle.find(region, around.wanted, deadline)
    assert isinstance(found, Found)
    return case.workspace.instance(case.space, found.cells, case.row)


def _readable(case: Case, instance: list[Any], contrast: FeatureSet) -> list[Any]:
    """With about four digits in each number that has no precision from a population."""
    workspace, rounded = case.workspace, list(instance)
    for feature in members(contrast):
        axis, value, population = case.space.axes[feature], instance[feature], workspace.population
        if axis.feature.discrete or (population and population.decimals[feature] is not None):
            continue
        least, most = axis.usable(axis.cell(value))
        if population and (ends := population.ranges[feature]):
            least, most = max(least, ends[0]), min(most, ends[1])
        if least <= value <= most:
            far = least if value < case.row.point[feature] else most
            rounded[feature] = rounded_inwards(just_inside(value, far), far, None)
    if not workspace.constraints:
        return rounded
    point = case.model.columns.row(rounded).point
    return rounded if all(holds(part, point) for part in workspace.constraints) else instance


def _by_code(workspace: Workspace, codes: Mapping[int, str]) -> dict[str, list[str]] | None:
    groups: dict[str, list[str]] = {}
    for feature, wording in codes.items():
        groups.setdefault(wording, []).append(workspace.names[feature])
    return groups or None
