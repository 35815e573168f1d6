"""Counterfactuals: the nearest instance that gets another class."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from xailogic.errors import Disagreement, QueryError
from xailogic.programs.weights import feature_set, feature_weights
from xailogic.result import Result, Status
from xailogic.search.distances import Distance
from xailogic.search.oracle import Cheapest, Classes, Found, Region, pack
from xailogic.search.workspace import Case
from xailogic.solvers.deadline import Deadline, OutOfTime


def counterfactual(
    case: Case,
    deadline: Deadline,
    target: Any = None,
    distance: str = "l0",
    weights: Mapping[Any, float] | None = None,
    frozen: Any = (),
) -> Result:
    """The nearest instance of the target class, or of any other. No value becomes missing."""
    model = case.model
    wanted = case.others if target is None else frozenset({model.class_index(target)})
    if case.label in wanted:
        raise QueryError(f"the row already has the target class {target!r}")
    metric = Distance(case, distance, feature_weights(model.features, weights))
    best = nearest(metric, present(case, feature_set(model.features, frozen)), wanted, deadline)
    if best.cells is None:
        if best.final:
            summary = "No counterfactual exists. This is proved."
            return case.result("counterfactual", Status.NO_SOLUTION, summary=summary)
        summary = "Time ran out before any counterfactual was found."
        return case.result("counterfactual", Status.UNKNOWN, summary=summary, bound=best.bound)
    instance, cost = metric.instance(best.cells), metric.to(best.cells)
    label, _ = case.workspace.tracer.trace(model.columns.row(instance).point)
    if label not in wanted:
        raise Disagreement(f"{case.oracle.name} found a point that the model contradicts")
    outcome = case.describe(label)
    proof = (
        "proved nearest" if best.final else f"time ran out; none is nearer than {best.bound:.6g}"
    )
    return case.result(
        "counterfactual",
        Status.SOLVED if best.final else Status.FEASIBLE,
        pack(best.cells != case.cells),
        summary=f"Counterfactual with {outcome} at {distance} distance {cost:.6g} ({proof}).",
        instance=instance,
        outcome=outcome,
        cost=cost,
        bound=cost if best.final else best.bound,
    )


def present(case: Case, kept: int = 0) -> Region:
    """The points that keep some features, and in which no value has become missing."""
    if not case.space.possibly_missing:
        return Region(case.cells, kept)
    within = {
        index: axis.present
        for index, axis in enumerate(case.space.axes)
        if axis.missing and not kept >> index & 1 and not math.isnan(case.row.point.item(index))
    }
    return Region(case.cells, kept, within)


def ball(metric: Distance, region: Region, radius: float) -> Region:
    """The part of a region where no single feature moves further than `radius`."""
    space, near = metric.case.space, pack(metric.reach <= radius)
    within = {
        index: near >> start & region.within.get(index, axis.everything)
        for index, (axis, start) in enumerate(zip(space.axes, space.offsets.tolist(), strict=False))
        if not region.kept >> index & 1
    }
    return region._replace(within=within)


def nearest(metric: Distance, region: Region, wanted: Classes, deadline: Deadline) -> Cheapest:
    """The nearest wanted point of a region, with its bound as a distance."""
    oracle = metric.case.oracle
    if metric.norm != "linf":
        best = oracle.cheapest(region, wanted, metric.costs, deadline)
        return best._replace(bound=metric.from_cost(best.bound))
    # The least radius that holds a point is one of the cells' own distances.
    radii = np.unique(np.append(metric.reach, 0.0)).tolist()
    low, high, cells = 0, len(radii), None
    try:
        while low < high:
            middle = high - 1 if cells is None else (low + high) // 2
            answer = oracle.find(ball(metric, region, radii[middle]), wanted, deadline)
            if isinstance(answer, Found):
                cells, high = answer.cells, radii.index(metric.to(answer.cells))
            else:
                low = middle + 1
    except OutOfTime:
        return Cheapest(cells, radii[low], final=False)
    if cells is None:
        return Cheapest(None, math.inf, final=True)
    # The norm ignores all but the largest move, so take back the moves that are not needed.
    for index in np.flatnonzero(cells != region.anchor).tolist():
        back = cells.copy()
        back[index] = region.anchor[index]
        try:
            if region.within.get(index, -1) >> back.item(index) & 1:
                whole = Region(back, metric.case.everything)
                cells = back if isinstance(oracle.find(whole, wanted, deadline), Found) else cells
        except OutOfTime:
            break
    return Cheapest(cells, radii[low], final=True)
