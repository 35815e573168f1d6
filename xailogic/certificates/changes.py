"""What it takes to show how near to a row another class is."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from xailogic.certificates.absences import Argument, NoInstance
from xailogic.certificates.budgets import Budget
from xailogic.certificates.claims import Reading, require
from xailogic.display import brief
from xailogic.encode.distances import Distance, fragile, pins, portable_values, spoilt_copy
from xailogic.encode.domain import Domain
from xailogic.features.extents import at_least, plain
from xailogic.features.space import CellSet, Space
from xailogic.models.assured import assured, reaching
from xailogic.rows import Row


class _PortableReading(Reading):
    """A value of the row that rounding may move has a cell to itself."""

    @cached_property
    def space(self) -> Space:
        point = self.row.point
        space = Reading(self.model, self.claim).space
        return space.refined(pins(point, fragile(self.model, point)))


def _metric(reading: Reading, space: Space | None = None) -> Distance:
    """Over the reading's cells, or over all the numbers of finer ones."""
    usual = "linf" if reading.claim["kind"] in ("robustness", "safe-radius") else "l0"
    norm, row = reading.question.get("distance", usual), reading.row
    ends = (reading.space if space is None else space).exact
    if space is None:
        space = reading.space
        if isinstance(reading, _PortableReading):
            ends = portable_values(space, reading.model)
        if "domain" in reading.question:
            domain = Domain.read(reading.question["domain"], reading.model.columns.names)
            ends = domain.narrowed(space, ends)
    return Distance(space, row, norm, reading.weights, space.cells(row.point), ends)


def _movable(reading: Reading, metric: Distance, radius: float = math.inf) -> dict[int, CellSet]:
    """Frozen features stay, no value becomes missing, and none alone leaves the ball."""
    box = metric.open | reading.keeping(reading.features("frozen"))
    reachable = np.split(metric.reachable(radius), metric.space.offsets[1:-1])
    for feature, near in enumerate(reachable if radius < math.inf else ()):
        box[feature] = box.get(feature, -1) & sum(1 << c for c in np.flatnonzero(near).tolist())
    return box


def moved(
    reading: Reading, wanted: frozenset[int], box: dict[int, CellSet], kept: list[int]
) -> Row:
    """The answer's one instance, which must keep the row's very values for some features."""
    (given,) = reading.answer["instances"]
    instance = reading.example(given, "the instance", wanted, box)
    changed = reading.changed(instance)
    require(set(kept).isdisjoint(changed), "the instance changes a feature that must stay")
    reading.lists(changed)
    return instance


def _distance(reading: Reading, instance: Row) -> float:
    """That of cells which hold the instance's values alone."""
    space = reading.space.refined(pins(instance.point, reading.changed(instance)))
    return _metric(reading, space).to(space.cells(instance.point))


def _goal(reading: Reading, alone: bool = False) -> tuple[Reading, frozenset[int], str]:
    """The claim about the model whose classes are to be reached, those, and words for them."""
    wanted, goal = reading.classes("target"), "another class"
    if "target" in reading.question:
        goal = f"the class {brief(reading.question['target'])}"
    if (probability := reading.question.get("probability")) is None:
        return reading, wanted, goal
    (target,) = wanted
    model = (reaching if alone else assured)(reading.model, target, probability)
    return (
        replace(reading, model=model),
        frozenset({1}),
        f"{goal} with " * (not alone) + "that probability",
    )


def values_of(reading: Reading) -> str:
    """The values among which a counterfactual is nearest: "portable" if it is, or else "exact"."""
    reading, wanted, _ = _goal(_PortableReading(reading.model, reading.claim))
    instance = reading.instance(reading.answer["instances"][0], "the instance")
    space, changed = reading.space, reading.changed(instance)
    least, most = _metric(reading).ends[:, space.offsets[:-1] + space.cells(instance.point)]
    outside = ((instance.point < least) | (instance.point > most))[changed].any()
    spoilt = spoilt_copy(reading.model, instance.point, wanted) is not None
    return "exact" if outside or spoilt else "portable"


def counterfactual(reading: Reading) -> Argument:
    stated = reading
    if portable := reading.answer.get("values") == "portable":
        reading = _PortableReading(reading.model, reading.claim)
    # In a saved claim that does not say what values it ranges over, a probability stands alone.
    alone = "instances" in reading.answer and "values" not in reading.answer
    reading, wanted, goal = _goal(reading, alone)
    both = reading.model is not stated.model and not alone
    source = (stated.model, stated.classes("target")) if both else None
    box = _movable(reading, metric := _metric(reading))
    reading.agrees("holds", "instances" in reading.answer)
    if "instances" not in reading.answer:
        return _unreachable(replace(NoInstance.of_class(reading, wanted, box), source=source), goal)
    instance = moved(reading, wanted, box, reading.features("frozen"))
    reading.agrees("cost", cost := _distance(reading, instance))
    if "domain" in reading.question:
        changed = reading.changed(instance)
        pinned = reading.space.refined(pins(instance.point, changed))
        domain = Domain.read(reading.question["domain"], reading.model.columns.names)
        allowed, cells = (
            pinned.holding(domain.narrowed(pinned, pinned.exact)),
            pinned.cells(instance.point),
        )
        inside = all(allowed.get(f, -1) >> cells.item(f) & 1 for f in changed)
        require(inside, "the instance has a value outside the domain")
    require(not portable or values_of(stated) == "portable", "the instance is not portable")
    budget = Budget(metric, math.nextafter(cost, -1))
    nearer = NoInstance.of_class(reading, wanted, box, budget)
    nearer = replace(nearer, portable=portable, source=source)
    change = f"change that gives {goal}" + ", also in float32 and in 15 digits," * portable
    statement = f"the nearest {change} is at {metric.norm} distance {cost:.6g}"
    return Argument(statement, {"optimality": nearer})


def _unreachable(absence: NoInstance, goal: str) -> Argument:
    return Argument(f"no change that is allowed gives {goal}", {"absence": absence})


def safe_radius(reading: Reading) -> Argument:
    wanted, metric = reading.classes(), _metric(reading)
    reading.agrees("holds", True)
    if "instances" not in reading.answer:
        absence = NoInstance.of_class(reading, wanted, _movable(reading, metric))
        return _unreachable(absence, "another class")
    instance = moved(reading, wanted, _movable(reading, metric), reading.features("frozen"))
    radius = _distance(reading, instance)
    # A distance that was rounded down gives a ball that falls just short of the instance.
    if reading.answer.get("cost") == math.nextafter(radius, math.inf):
        radius = math.nextafter(radius, math.inf)
    reading.agrees("cost", radius)
    below = math.nextafter(radius, -1)
    safe = NoInstance.of_class(
        reading, wanted, _movable(reading, metric, below), Budget(metric, below)
    )
    statement = f"the nearest change that gives another class is at {metric.norm} distance"
    return Argument(f"{statement} {at_least(radius)}", {"optimality": safe})


def robustness(reading: Reading) -> Argument:
    metric, radius = _metric(reading), float(reading.question["radius"])
    require(radius >= 0, "the radius is not a number from 0")
    wanted, box = reading.classes(), _movable(reading, metric, radius)
    within = f"within {metric.norm} distance {plain(radius)}"
    if reading.answer["holds"]:
        absence = NoInstance.of_class(reading, wanted, box, Budget(metric, radius))
        return Argument(f"the class stays the same {within}", {"robustness": absence})
    cost = _distance(reading, moved(reading, wanted, box, reading.features("frozen")))
    reading.agrees("cost", cost)
    require(cost <= radius, "the instance lies outside the radius")
    return Argument(f"the class changes {within}")
