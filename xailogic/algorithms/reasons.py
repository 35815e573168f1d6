"""One sufficient reason (an abductive explanation, or AXp): features that fix a row's class.

A *minimal* reason has no needless feature, and is found by deletion (`deletion.py`). A *minimum*
reason is the cheapest of all, and is found by hitting sets (`minimum.py`).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.deletion import reasons_by_deletion
from xailogic.algorithms.minimum import minimum_reasons
from xailogic.algorithms.problem import ExplanationProblem
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, Empty, FeatureSet, ReasonByDeletion, Region
from xailogic.encode.weights import whole_numbers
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
    problem: ExplanationProblem,
    wanted: Classes,
    deadline: Deadline,
    minimum: bool = False,
    excluded: FeatureSet = 0,
    costs: Floats | None = None,
    groups: Sequence[FeatureSet] = (),
) -> Sufficient | None:
    """Find a minimal reason that avoids `excluded`, or with `minimum`, a cheapest one.

    `groups` ranks features from the most preferred down, and features in no group come last. The
    reason avoids less preferred features, whatever that costs in more preferred ones.

    Return `None` if every reason needs an excluded feature. When time runs out, return the best
    reason so far, or raise `OutOfTime` if there is none yet.
    """
    allowed = problem.everything & ~excluded
    order = deletion_order(problem, allowed, costs, complete=bool(groups))
    for group in reversed(groups):
        # Deletion keeps what it tries last.
        order.sort(key=lambda feature: group >> feature & 1)
    # The whole row is a reason, so without exclusions there is an answer before any search.
    kept = None if excluded else mask_of(order)
    bound, final = 0.0, not minimum
    try:
        for smaller in _shrinking(problem, wanted, order, deadline, proved=kept is not None):
            kept = smaller
        if kept is None:
            return None
        if minimum:
            weights, unit = whole_numbers(np.ones(len(problem.anchor)) if costs is None else costs)
            weights, by_deletion = _lexicographic(weights, groups), kept
            for hit in minimum_reasons(problem, wanted, kept, allowed, weights, deadline):
                kept = hit.chosen
                bound = 0.0 if groups else float(hit.bound * unit)
                final = hit.bound >= sum(weights[feature] for feature in members(kept))
            if kept != by_deletion and 0 in weights:
                # A feature that costs nothing can be in a cheapest reason without being needed.
                *_, kept = _shrinking(problem, wanted, list(members(kept)), deadline, proved=True)
    except OutOfTime:
        if kept is None:
            raise
        final = False
    return Sufficient(kept, final, bound)


def deletion_order(
    problem: ExplanationProblem, allowed: FeatureSet, costs: Floats | None, complete: bool = False
) -> list[int]:
    """List the allowed features in the order that deletion tries them, the dearest first.

    Unless `complete` is set, the list may leave out features that deletion would be sure to drop.
    """
    order = problem.order
    if costs is None and allowed == problem.everything and not (complete or problem.has_knowledge):
        return order
    order = [*members(problem.bearing & ~mask_of(order)), *order]
    order = [feature for feature in order if allowed >> feature & 1]
    return order if costs is None else sorted(order, key=lambda feature: -costs[feature])


def _lexicographic(weights: list[int], groups: Sequence[FeatureSet]) -> list[int]:
    """Scale weights so that any saving in a less preferred group outweighs all earlier groups."""
    if not groups:
        return weights
    ungrouped = (1 << len(weights)) - 1 - sum(groups)
    scaled, scale = list(weights), 1
    for group in [*groups, ungrouped]:
        for feature in members(group):
            scaled[feature] *= scale
        scale += sum(scaled[feature] for feature in members(group))
    return scaled


def _shrinking(
    problem: ExplanationProblem, wanted: Classes, order: list[int], deadline: Deadline, proved: bool
) -> Iterator[FeatureSet]:
    """Yield ever smaller reasons among the features of `order`, if they are a reason at all.

    `proved` says that they are already known to be one.
    """
    oracle, anchor, kept = problem.oracle, problem.anchor, mask_of(order)
    if proved or isinstance(oracle.find(Region(anchor, kept), wanted, deadline), Empty):
        yield kept
        deadline.check()
        minimal = oracle.shortcut(ReasonByDeletion(order), Region(anchor), wanted, deadline)
        if minimal is not None:
            yield minimal
        else:
            yield from reasons_by_deletion(oracle, anchor, wanted, order, deadline)
