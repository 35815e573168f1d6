"""What it takes to show how near to a row another class is."""

import math

from xailogic.certificates.budgets import Budget, Ruler
from xailogic.certificates.claims import Reading, require
from xailogic.certificates.obligations import Argument, NoInstance
from xailogic.models.rows import Row
from xailogic.models.space import CellSet


def _reachable(reading: Reading) -> dict[int, CellSet]:
    """Frozen features stay, and no value becomes missing."""
    axes = enumerate(zip(reading.space.axes, reading.row.point.tolist(), strict=True))
    present = {f: axis.present for f, (axis, code) in axes if axis.missing and not math.isnan(code)}
    return present | reading.keeping(reading.features("frozen"))


def _moved(reading: Reading, what: str, wanted: frozenset[int]) -> Row:
    """The answer's one instance, which must be a move that the question allows."""
    (given,) = reading.answer["instances"]
    instance = reading.example(given, what, wanted, _reachable(reading))
    frozen = set(reading.features("frozen"))
    require(frozen.isdisjoint(reading.changed(instance)), f"{what} changes a frozen feature")
    return instance


def nearest(reading: Reading) -> Argument:
    """A counterfactual, or the radius at which the class first changes."""
    usual = "l0" if reading.claim["kind"] == "counterfactual" else "linf"
    ruler = Ruler(reading, reading.question.get("distance", usual))
    wanted, box = reading.classes("target"), _reachable(reading)
    if not reading.answer.get("instances"):
        reading.agrees("holds", reading.claim["kind"] != "counterfactual")
        absence = NoInstance.of_class(reading, wanted, box)
        return Argument("no change that is allowed gives such a class", {"absence": absence})
    instance = _moved(reading, "the instance", wanted)
    reading.agrees("holds", True)
    reading.lists(reading.changed(instance))
    reading.agrees("cost", cost := ruler.to(instance.point))
    statement = f"the class changes at {ruler.norm} distance {cost:.6g}, and at none that is less"
    nearer = Budget(ruler, math.nextafter(cost, -math.inf))
    return Argument(statement, {"optimality": NoInstance.of_class(reading, wanted, box, nearer)})


def robustness(reading: Reading) -> Argument:
    ruler = Ruler(reading, reading.question.get("distance", "linf"))
    ball, wanted = Budget(ruler, float(reading.question["radius"])), reading.classes()
    within = f"within {ruler.norm} distance {ball.radius:.6g}"
    if reading.answer["holds"]:
        absence = NoInstance.of_class(reading, wanted, _reachable(reading), ball)
        return Argument(f"the class stays the same {within}", {"robustness": absence})
    witness = _moved(reading, "the witness", wanted)
    require(ruler.to(witness.point) <= ball.radius, "the witness lies outside the radius")
    return Argument(f"the class changes {within}")
