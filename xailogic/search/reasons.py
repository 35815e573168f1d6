"""Sufficient reasons: features of a row that fix its class, whatever the others are."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from xailogic.models.arrays import Floats
from xailogic.models.space import members
from xailogic.programs.weights import feature_set, feature_weights, whole_numbers
from xailogic.result import Result, Status
from xailogic.search.minimum import cheapest_reasons
from xailogic.search.oracle import Classes, Empty, FeatureSet, Found, Region
from xailogic.search.shrink import shrink
from xailogic.search.workspace import Case
from xailogic.solvers.deadline import Deadline, OutOfTime


def reason(
    case: Case,
    deadline: Deadline,
    minimum: bool = False,
    weights: Mapping[Any, float] | None = None,
    exclude: Any = (),
) -> Result:
    """A subset-minimal reason without the excluded features; with `minimum`, a cheapest one."""
    features, wanted = case.model.features, case.others
    kind = "minimum-reason" if minimum else "reason"
    costs = feature_weights(features, weights)
    allowed = case.everything & ~feature_set(features, exclude)
    order = deletion_order(case, allowed, None if weights is None else costs)
    # The row itself is a reason, so there is an answer before any search.
    kept = sum(1 << feature for feature in order) if allowed == case.everything else None
    bound, minimal, final = 0.0, False, False
    try:
        for kept in shrinking(case, wanted, order, deadline, proved=kept is not None):  # noqa: B007, B020
            pass
        if kept is None:
            summary = "No reason: the features that are not excluded do not fix the class."
            return case.result(kind, Status.NO_SOLUTION, summary=summary)
        final = minimal = True
        if minimum:
            final = False
            whole, unit = whole_numbers(costs)
            for hit in cheapest_reasons(case, wanted, kept, allowed, whole, deadline):
                minimal &= hit.chosen == kept
                kept, bound = hit.chosen, float(hit.bound * unit)
                final = hit.bound >= sum(whole[feature] for feature in members(kept))
            if not minimal and not all(whole):
                # A feature that costs nothing can be in a cheapest reason without being needed.
                *_, kept = shrinking(case, wanted, list(members(kept)), deadline, proved=True)
    except OutOfTime:
        if kept is None:
            return case.result(
                kind, Status.UNKNOWN, summary="Time ran out before any reason was found."
            )
    cost = math.fsum(costs[list(members(kept))].tolist())
    if not minimum:
        return reason_result(case, kind, kept, final, cost=cost)
    return reason_result(case, kind, kept, final, cost=cost, bound=cost if final else bound)


def deletion_order(case: Case, allowed: FeatureSet, costs: Floats | None) -> list[int]:
    """The allowed features in the order that deletion tries them: the dearest first."""
    order = case.order
    if costs is None and allowed == case.everything and not case.workspace.knowledge:
        return order
    order = [*members(case.everything - sum(1 << feature for feature in order)), *order]
    order = [feature for feature in order if allowed >> feature & 1]
    return order if costs is None else sorted(order, key=lambda feature: -costs[feature])


def shrinking(
    case: Case, wanted: Classes, order: list[int], deadline: Deadline, proved: bool = False
) -> Iterator[FeatureSet]:
    """Ever smaller parts of `order` that rule out the wanted classes; none if it does not."""
    oracle = case.oracle

    def test(kept: FeatureSet) -> Found | Empty:
        return oracle.find(Region(case.cells, kept), wanted, deadline)

    kept = sum(1 << feature for feature in order)
    if isinstance(answer := Empty(kept) if proved else test(kept), Empty):
        yield from shrink(test, kept, order, answer.core)


def reason_result(case: Case, kind: str, kept: FeatureSet, final: bool, **fields: Any) -> Result:
    """A reason as a rule over the row's cells."""
    count = f"{kept.bit_count()} of {len(case.space)} features"
    best = "minimum" if kind == "minimum-reason" else "minimal"
    cut_short = f"Sufficient reason with {count}. Time ran out, so it is not proved {best}."
    fields.setdefault(
        "summary", f"{best.capitalize()} reason with {count}." if final else cut_short
    )
    fields.setdefault("outcome", case.describe(case.label))
    if "rule" not in fields:
        axes = case.space.axes
        fields["rule"] = tuple(axes[f].extent(1 << case.cells.item(f)) for f in members(kept))
    return case.result(kind, Status.SOLVED if final else Status.FEASIBLE, kept, **fields)
