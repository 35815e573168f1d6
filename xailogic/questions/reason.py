"""Sufficient reasons: features of a row that fix its class, whatever the other features are.

A reason is minimal if no feature can be dropped from it, and is then also called an abductive
explanation (AXp). It is minimum if no other reason has a smaller total weight.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Annotated, Any

from xailogic.algorithms.reasons import find_reason
from xailogic.answering import Answering, about_row, class_text
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, FeatureSet
from xailogic.backends.workspace import Case
from xailogic.errors import DataError, QueryError
from xailogic.features.extents import plain
from xailogic.features.space import members
from xailogic.linear.box import WithinRounding
from xailogic.linear.workspace import LinearCase
from xailogic.questions.options import (
    Against,
    Exclude,
    Features,
    Form,
    Option,
    Weights,
    ranked_groups,
)
from xailogic.questions.question import AboutRow, Essence, R
from xailogic.questions.units import ByUnits
from xailogic.results import ReasonResult, Result, Status
from xailogic.solvers.deadline import Deadline, OutOfTime

_NEAR_TIE = "With fewer, some instance lies within rounding error of the boundary"


@dataclass(frozen=True, kw_only=True)
class ReasonOptions(AboutRow[R]):
    """The options and the search that a reason and the widest rule share."""

    gives_reasons = True

    minimum: Annotated[bool, Option(Form.FLAG, "Use a reason of the least weight")] = False
    weights: Weights = None
    exclude: Exclude = ()
    rank: Annotated[
        Iterable[Features],
        Option(Form.GROUPS, "A group of features to prefer; repeat it for the next best"),
    ] = ()
    against: Against = None

    def reason(self, case: Case, deadline: Deadline) -> ReasonResult:
        """Find a minimal reason, or with `minimum` one of the least weight."""
        workspace = case.workspace
        kind = "minimum-reason" if self.minimum else "reason"
        wanted, outcome = ruled_out(case, self.against)
        weights, excluded = (
            workspace.weights_named(self.weights),
            workspace.features_named(self.exclude),
        )
        by, rank = ByUnits.of(case, excluded), ranked_groups(workspace, self.rank)
        costs = None if weights is None else by.costs(weights)
        preferences = by.touching(excluded), costs, _ranked_units(by, rank)
        answer = about_row(
            ReasonResult,
            case,
            weights=weights,
            exclude=workspace.named(excluded),
            rank=[*map(workspace.named, rank)],
            against=self.against,
            **workspace.stated_groups,
        )
        fields = {}
        try:
            try:
                found = find_reason(by.problem(), wanted, deadline, self.minimum, *preferences)
            except WithinRounding:
                assert isinstance(case, LinearCase)
                cautious = ByUnits(case.cautious(), by.units).problem()
                found = find_reason(cautious, wanted, deadline, False, *preferences)
                if found is None:
                    raise
                found = found._replace(final=False)
                fields["summary"] = _unfinished(by.share_text(found.kept), kind, _NEAR_TIE)
        except OutOfTime:
            summary = "Time ran out before any reason was found."
            return answer(Status.UNKNOWN, kind=kind, summary=summary)
        if found is None:
            summary = "No reason: the features that are not excluded do not fix the class."
            return answer(Status.NO_SOLUTION, kind=kind, summary=summary)
        cost = weight_of(found.kept, costs)
        bound = (cost if found.final else found.bound) if self.minimum else None
        return reason_result(
            answer,
            by,
            found.kept,
            found.final,
            kind=kind,
            outcome=outcome,
            cost=cost,
            bound=bound,
            **fields,
        )

    def essence(self, results: Sequence[Result], complete: bool) -> Essence:
        (result,) = results
        return result.holds, result.cost if self.minimum else result.indices


@dataclass(frozen=True, kw_only=True)
class Reason(ReasonOptions[ReasonResult]):
    """Asks for features of the row that fix its class, of which none can be dropped."""

    kind = "reason"

    def answer(self, case: Case, deadline: Deadline) -> ReasonResult:
        return self.reason(case.as_printed(), deadline)


@dataclass(frozen=True, kw_only=True)
class MinimumReason(Reason):
    """Asks for a reason of the least weight."""

    kind = "minimum-reason"

    minimum: bool = field(default=True, init=False)


def ruled_out(case: Case, label: Any) -> tuple[Classes, str]:
    """Return the classes that a reason must rule out, and its conclusion in words.

    They are all but the row's own class, unless `label` names one.
    """
    if label is None:
        return case.others, class_text(case.model, case.label)
    if (index := case.model.inner.class_index(label)) == case.label:
        raise DataError(f"the row has the class {case.model.classes[index]!r} itself")
    return frozenset({index}), f"class != {plain(case.model.classes[index])}"


def weight_of(features: FeatureSet, costs: Floats | None) -> float:
    """Add up the costs of some features. Without costs, count them."""
    if costs is None:
        return float(features.bit_count())
    return math.fsum(costs[list(members(features))].tolist())


def _ranked_units(by: ByUnits, rank: list[FeatureSet]) -> list[FeatureSet]:
    """Turn ranked sets of features into sets of units, and refuse a rank that splits a group."""
    ranked = list(map(by.touching, rank))
    for first, second in combinations(ranked, 2):
        if first & second:
            raise QueryError(f"rank splits the group {by.names(first & second)[0]!r}")
    return ranked


def reason_result(
    answer: Answering[R], by: ByUnits | Case, kept: FeatureSet, final: bool, **fields: Any
) -> R:
    """Make a reason's result: a rule in which the kept units' features stay in their cells."""
    if isinstance(by, Case):
        by = ByUnits(by, None)
    elif by.units is not None:
        fields["groups"] = by.groups(kept)
    kind, count, features = fields.get("kind"), by.share_text(kept), by.features(kept)
    proved = f"{_best(kind).capitalize()} reason with {count}."
    fields.setdefault("summary", proved if final else _unfinished(count, kind, "Time ran out"))
    status = Status.SOLVED if final else Status.FEASIBLE
    return answer(status, features, rule=by.case.rule_of(features), **fields)


def _best(kind: str | None) -> str:
    return "minimum" if kind == "minimum-reason" else "minimal"


def _unfinished(count: str, kind: str | None, cause: str) -> str:
    """Write the summary of a reason that is proved sufficient, and no more."""
    return f"Sufficient reason with {count}. {cause}, so it is not proved {_best(kind)}."
