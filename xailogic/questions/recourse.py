"""The nearest instance of a neighbourhood for any kind of model, by features or by groups."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from xailogic.algorithms.counterfactuals import Blockers, Nearest, nearest
from xailogic.algorithms.grouping import ContrastTree
from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.arrays import Floats
from xailogic.backends.oracle import ALL_FEATURES, Empty, FeatureSet, Found, Region, pack
from xailogic.encode.knowledge import features_in
from xailogic.encode.policy import Units
from xailogic.features.space import members
from xailogic.linear.grouped import bounds_for
from xailogic.linear.neighbourhood import LinearNeighbourhood
from xailogic.questions.letter_changes import advisable
from xailogic.solvers.deadline import Deadline, OutOfTime

_TIE_SECONDS = 5.0
"""Under a time limit, the search among equally cheap sets of units gets this long."""


def nearest_instance(around: Neighbourhood, scales: Floats, deadline: Deadline) -> Nearest:
    """Find the nearest instance. For L0, it moves least under `scales` among the nearest."""
    if isinstance(around, LinearNeighbourhood):
        return around.best(scales, deadline)
    return nearest(around, scales, deadline)


def fewest_units(
    around: Neighbourhood, units: Units, costs: Floats, scales: Floats, deadline: Deadline
) -> Nearest:
    """Find the instance whose changed units cost least, and among those the one that moves least.

    Each cheapest set of units is freed in turn, and searched for its smallest total move.
    """
    everything = around.origin.everything
    useful = (around.origin.bearing | features_in(around.where)) & ~around.frozen
    # A value that only `where` brings into scope could gain more than the bound allows for.
    limited = None if around.named.missing or around.named.unseen else advisable(around)
    tree = ContrastTree(
        lambda kept: _any(around, units, kept, deadline),
        units.touching(useful),
        bounds_for(limited, units, around.frozen)(around.wanted),
    )
    best, is_done = None, False
    with around, suppress(OutOfTime):
        for free in tree.lightest(costs, deadline, moved=pack(costs == 0)):
            frozen = around.frozen | (everything & ~units.features_of(free))
            moves = replace(around, norm="l1", weights=scales, frozen=frozen)
            own = nearest_instance(moves, scales, deadline)
            if best is None:
                for_ties = deadline if math.isinf(deadline.at) else deadline.within(_TIE_SECONDS)
            if own.found is not None and (best is None or own.found.cost < best.cost):
                best, tree.most = own.found, tree.bound
            if not own.final:
                raise OutOfTime
            for_ties.check()
        is_done = True
    solver = around.origin.oracle.name
    if best is None:
        return Nearest(None, math.inf if is_done else tree.bound, is_done, solver)
    cost = tree.most
    return Nearest(best._replace(cost=cost, least=cost), cost, True, solver, is_done)


def _any(
    around: Neighbourhood, units: Units, kept: FeatureSet, deadline: Deadline
) -> Found | Empty:
    """Tell whether a neighbourhood has an instance that keeps some units."""
    frozen = around.frozen | units.features_of(kept)
    if isinstance(around, LinearNeighbourhood) or not around.by_cells:
        if _is_empty(replace(around, frozen=frozen), deadline):
            return Empty(ALL_FEATURES)
        return Found(around.origin.anchor, ~kept)
    within = {f: cells for f, cells in around.region.within.items() if not frozen >> f & 1}
    answer = around.oracle.find(Region(around.case.cells, frozen, within), around.wanted, deadline)
    if isinstance(answer, Empty):
        return Empty(units.touching(answer.core))
    return Found(answer.point, units.touching(answer.changed))


def _is_empty(around: Neighbourhood, deadline: Deadline) -> bool:
    with around:
        cells, _, final = around.inside(math.inf, deadline)
    if cells is None and not final:
        raise OutOfTime
    return cells is None


def blocking_directions(
    around: Neighbourhood, blockers: Blockers, deadline: Deadline
) -> tuple[FeatureSet, bool]:
    """Find the one-way features that `blockers` need, and say if each is proved to be needed."""
    if around.limits is None:
        return 0, True
    blocked = replace(
        around,
        frozen=blockers.frozen,
        where=[around.where[number] for number in blockers.where],
        domain=around.domain if blockers.domain else None,
        margin=around.margin if blockers.margin else None,
    )
    limits, needed = around.limits, pack(np.asarray(~np.isnan(around.limits).all(axis=0)))
    with suppress(OutOfTime):
        for feature in members(needed):
            freer = limits.copy()
            freer[:, feature] = math.nan
            if _is_empty(replace(blocked, limits=freer), deadline):
                limits, needed = freer, needed ^ 1 << feature
        return needed, True
    return needed, False
