"""Sufficient reasons (abductive explanations, or AXps): features of a row that fix its class."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.deletion import reasons_by_deletion
from xailogic.algorithms.minimum import minimum_reasons
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, Empty, FeatureSet, Region
from xailogic.backends.workspace import Case
from xailogic.encode.weights import whole_numbers
from xailogic.features.extents import Extent
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import Deadline, OutOfTime


class Sufficient(NamedTuple):
    """Features that are proved to rule out the wanted classes."""

    kept: FeatureSet
    final: bool
    """Whether they are proved minimal, or cheapest if that was asked."""
    bound: float = 0.0
    """A proved lower bound on the cost of every reason."""


def find_reason(
    case: Case,
    wanted: Classes,
    deadline: Deadline,
    minimum: bool = False,
    excluded: FeatureSet = 0,
    costs: Floats | None = None,
    groups: Sequence[FeatureSet] = (),
) -> Sufficient | None:
    """A subset-minimal reason without the excluded features; with `minimum`, a cheapest one.

    `groups` lists the most wanted features first, and the rest are wanted least. A reason avoids
    the less wanted at any cost in the more wanted. Raises `OutOfTime` only when it has no reason.
    """
    allowed = case.everything & ~excluded
    order = deletion_order(case, allowed, costs, whole=bool(groups))
    for group in reversed(groups):
        order.sort(key=lambda feature: group >> feature & 1)
    # The row itself is a reason, so there is an answer before any search.
    kept = None if excluded else mask_of(order)
    bound, minimal, final = 0.0, True, not minimum
    try:
        for kept in shrinking(case, wanted, order, deadline, proved=kept is not None):  # noqa: B007, B020
            pass
        if kept is None:
            return None
        if minimum:
            whole, unit = whole_numbers(np.ones(len(case.space)) if costs is None else costs)
            whole = _lexicographic(whole, groups)
            for hit in minimum_reasons(case, wanted, kept, allowed, whole, deadline):
                minimal &= hit.chosen == kept
                kept, bound = hit.chosen, 0.0 if groups else float(hit.bound * unit)
                final = hit.bound >= sum(whole[feature] for feature in members(kept))
            if not minimal and not all(whole):
                # A feature that costs nothing can be in a cheapest reason without being needed.
                *_, kept = shrinking(case, wanted, list(members(kept)), deadline, proved=True)
    except OutOfTime:
        if kept is None:
            raise
        final = False
    return Sufficient(kept, final, bound)


def rule_of(case: Case, kept: FeatureSet) -> tuple[Extent, ...]:
    """The row's cell in each of some features."""
    return tuple(case.space.axes[f].extent(1 << case.cells.item(f)) for f in members(kept))


def _lexicographic(weights: list[int], groups: Sequence[FeatureSet]) -> list[int]:
    """Weights under which any saving in a less wanted group outweighs all the more wanted ones."""
    if not groups:
        return weights
    scaled, scale = list(weights), 1
    for group in [*groups, (1 << len(weights)) - 1 - sum(groups)]:
        for feature in members(group):
            scaled[feature] *= scale
        scale += sum(scaled[feature] for feature in members(group))
    return scaled


def deletion_order(
    case: Case, allowed: FeatureSet, costs: Floats | None, whole: bool = False
) -> list[int]:
    """The allowed features in the order that deletion tries them: the dearest first.

    Unless `whole`, it may leave out features that this order would be sure to delete.
    """
    order = case.order
    if costs is None and allowed == case.everything and not (whole or case.workspace.knowledge):
        return order
    order = [*members(case.workspace.bearing & ~mask_of(order)), *order]
    order = [feature for feature in order if allowed >> feature & 1]
    return order if costs is None else sorted(order, key=lambda feature: -costs[feature])


def shrinking(
    case: Case, wanted: Classes, order: list[int], deadline: Deadline, proved: bool = False
) -> Iterator[FeatureSet]:
    """Ever smaller parts of `order` that rule out the wanted classes; none if it does not."""
    oracle, cells, kept = case.oracle, case.cells, mask_of(order)
    if proved or isinstance(oracle.find(Region(cells, kept), wanted, deadline), Empty):
        yield kept
        deadline.check()
        if (least := oracle.deleted(cells, wanted, order)) is not None:
            yield least
        else:
            yield from reasons_by_deletion(oracle, cells, wanted, order, deadline)
