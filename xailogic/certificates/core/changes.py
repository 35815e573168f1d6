"""Claims about how near to a row an instance of another class is."""

import math
from typing import Any

from xailogic.certificates.core.absences import Argument, NoInstance
from xailogic.certificates.core.claims import Claim, Instances, differing
from xailogic.certificates.core.distance import FAR, NORMS, Ball, Distance
from xailogic.certificates.core.features import Floats
from xailogic.certificates.core.model import Goal
from xailogic.certificates.core.parsing import fields, number, one_of, require, value_text

_KEYS = "classes", "probability", "distance", "weights", "frozen", "where"


class Changes:
    """The changes of a row that a question allows, their goal, and their distance."""

    def __init__(self, claim: Claim, *more: str) -> None:
        question = fields(claim.question, "the question", *_KEYS, *more)
        classes, probability, norm, weights, frozen, where = question[: len(_KEYS)]
        self.claim, self.model = claim, claim.model
        self.goal = Goal(self.model.read_classes(classes))
        if probability is not None:
            label, least = fields(probability, "the probability", "class", "at least")
            (index,) = self.model.read_classes([label])
            require(not self.model.is_cut, "the model's classes have no probability")
            reached = index, number(least, "a probability", math.ulp(0), 1)
            self.goal = self.goal._replace(probability=reached)
        self.frozen = self.model.read_features(frozen)
        self.where = self.model.read_constraints(where)
        self.instances = instances = Instances(claim, self.where, pinned=True)
        ends, allowed = claim.scope.ends(instances.space)
        self.box = {f: cells | 1 << instances.row_cells[f] for f, cells in allowed.items()}
        self.box |= instances.keeping(self.frozen)
        norm, weights = one_of(norm, "the distance", *NORMS), claim.read_weights(weights)
        self.distance = Distance(instances.space, claim.row, norm, weights, ends)

    def none_within(self, radius: float) -> NoInstance:
        """Say that no allowed change within a distance reaches the goal."""
        ball = Ball(self.distance, radius) if radius < math.inf else None
        return self.instances.none(self.goal, self.box, ball)

    def read_instance(self, given: Any) -> Floats:
        """Read an allowed change that reaches the goal."""
        point = self.instances.example(given, "the instance", self.goal, self.box)
        changed = differing(self.claim.row, point)
        require(set(self.frozen).isdisjoint(changed), "the instance changes a frozen feature")
        require(self.distance.to(point) < FAR, f"the instance lies past a distance of {FAR}")
        return point

    def instance_text(self, point: Floats) -> str:
        """Return what a change is, what it gives, and how far it goes."""
        values = self.claim.values_text(point, differing(self.claim.row, point))
        how_far = self.distance_text(self.distance.to(point))
        return f"the change to {values} gives {self.goal_text()} at {how_far}"

    def goal_text(self) -> str:
        """Return words such as "class 1 and a probability of at least 0.8 for class 1"."""
        classes = self.model.classes_text(self.goal.classes)
        if self.goal.probability is None:
            return classes
        label, least = self.goal.probability
        whose = self.model.classes_text([label])
        return f"{classes} and a probability of at least {value_text(least)} for {whose}"

    def distance_text(self, length: float) -> str:
        """Return words such as "L1 distance 0.5"."""
        if self.distance.norm == "l0" and (self.distance.weights == 1).all():
            return f"a distance of {value_text(length)} change{'' if length == 1 else 's'}"
        return f"{NORMS[self.distance.norm]} distance {value_text(length)}"

    def limits_text(self) -> str:
        """Return clauses for the weights, and for what the question does not allow."""
        text = self.claim.weights_text(self.distance.weights)
        if self.frozen:
            text += f", leaving {self.model.features_text(self.frozen)} unchanged"
        return f"{text}, where {self.model.constraints_text(self.where)}" if self.where else text


def nearest(claim: Claim) -> Argument:
    """Argue that a change reaches the goal and none under a bound does, or that none does."""
    changes = Changes(claim)
    if claim.answer is None:
        statement = f"no change gives {changes.goal_text()}{changes.limits_text()}"
        return Argument(statement, {"absence": changes.none_within(math.inf)})
    given, stated, bound = fields(claim.answer, "the answer", "instance", "distance", "bound")
    point = changes.read_instance(given)
    length = changes.distance.to(point)
    require(number(stated, "the distance") == length, f"the distance is {length}, not as stated")
    bound = number(bound, "the bound", 0, math.nextafter(length, math.inf))
    nearer = "nearer" if bound == length else f"nearer than {value_text(bound)}"
    statement = f"{changes.instance_text(point)}, and none that does so is {nearer}"
    absence = changes.none_within(math.nextafter(bound, -math.inf))
    return Argument(statement + changes.limits_text(), {"optimality": absence})


def robustness(claim: Claim) -> Argument:
    """Argue that no change within a radius reaches the goal, or that one does."""
    changes = Changes(claim, "radius")
    radius = number(claim.question["radius"], "the radius", 0, math.nextafter(FAR, 0))
    within, limits = f"within {changes.distance_text(radius)}", changes.limits_text()
    if claim.answer is None:
        statement = f"no change {within} gives {changes.goal_text()}{limits}"
        return Argument(statement, {"robustness": changes.none_within(radius)})
    point = changes.read_instance(*fields(claim.answer, "the answer", "instance"))
    require(changes.distance.to(point) <= radius, "the instance lies outside the radius")
    return Argument(f"{changes.instance_text(point)}, which is {within}{limits}")
