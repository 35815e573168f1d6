"""Claims that a model is fair, is monotone or obeys a rule, or that witnesses refute that."""

from collections.abc import Iterator
from typing import Any

from xailogic.certificates.core.absences import Absence, Argument, NoFall, NoPair
from xailogic.certificates.core.claims import Claim, Instances, differing
from xailogic.certificates.core.features import Floats
from xailogic.certificates.core.model import Goal
from xailogic.certificates.core.parsing import fields, number, one_of, require, typed, value_text


def _witnesses(claim: Claim, instances: Instances, count: int) -> list[Floats]:
    (listed,) = fields(claim.answer, "the answer", "witnesses")
    require(len(typed(listed, list, "the witnesses")) == count, f"it needs {count} witnesses")
    return [instances.read(given, "a witness") for given in listed]


def rule(claim: Claim) -> Argument:
    """Argue that no instance which meets a condition has certain classes, or that one does."""
    model = claim.model
    when, never = fields(claim.question, "the question", "when", "never")
    conditions, goal = model.read_constraints(when), Goal(model.read_classes(never))
    require(goal.classes, "the rule forbids no class")
    instances = Instances(claim, conditions)
    barred = model.classes_text(goal.classes)
    statement = f"if {model.constraints_text(conditions)}, then no instance has {barred}"
    if claim.answer is None:
        return Argument(statement, {"the rule": instances.none(goal, {})})
    (witness,) = _witnesses(claim, instances, 1)
    require(model.meets(goal, witness), "the witness refutes nothing")
    return Argument(f"{claim.values_text(witness)} refutes this: {statement}")


class Pairs:
    """The claim that changing only some features moves something by at most a gap.

    What is `measured` is the place of the "class" in the model's list, the "band" between cut-offs
    that the score is in, or each "output". With a `direction` of 1 or -1, one feature rises, and
    only a move downwards or upwards counts.
    """

    def __init__(self, claim: Claim, names: Any, direction: int, gap: Any, measured: Any) -> None:
        self.claim, self.instances, self.direction = claim, Instances(claim, pinned=True), direction
        self.features, self.gap = claim.model.read_features(names), number(gap, "the gap", 0)
        require(self.features, "no feature may change")
        self.raised = self.features[0]
        self.measured = one_of(measured, "the measure", "class", "band", "output")
        self.model = claim.model.banded if self.measured == "band" else claim.model

    def _senses(self) -> list[int]:
        """Give each output 1 if it must not fall as the feature rises, -1 if not rise, or else 0.

        Classes that move up take probability to the last class, and from the first.
        """
        senses = [0] * len(self.model.output_names)
        senses[0], senses[-1] = -self.direction, self.direction
        return senses

    def forbidden_text(self) -> str:
        """Return what must never happen, such as "lowers the output by more than 0.1"."""
        verbs = {0: "changes", 1: "lowers", -1: "raises"}
        verb, limit = verbs[self.direction], f"by more than {value_text(self.gap)}"
        if self.measured == "output":
            pairs = zip(self.model.output_names.values(), self._senses(), strict=True)
            moves = [f"{verbs[own]} {name}" for name, own in pairs if own or not self.direction]
            return f"{' or '.join(moves)} {limit}"
        if self.measured == "band":
            count = f"more than {value_text(self.gap)} cut-offs" if self.gap else "a cut-off"
            return f"{verb} the score past {count}"
        order = " < ".join(map(value_text, self.model.classes))
        if not self.gap:
            return f"{verb} the class ({order})" if self.direction else f"{verb} the class"
        return f"{verb} the class ({order}) {limit} places"

    def argument(self, change: str, name: str) -> Argument:
        """Argue for the claim or against it. A proof about classes is filed under `name`."""
        claim, statement = self.claim, f"{change} never {self.forbidden_text()}"
        if claim.answer is None:
            return Argument(statement, dict(self._absences(name)))
        witnesses = _witnesses(claim, self.instances, 1 if claim.has_row else 2)
        first, second = [claim.row, *witnesses] if claim.has_row else witnesses
        changed = differing(first, second)
        require(set(changed) <= set(self.features), "the witnesses differ in another feature")
        require(self._refuted_by(first, second), "the witnesses refute nothing")
        start = "" if claim.has_row else f" from {claim.values_text(first)}"
        end = claim.values_text(second, changed)
        return Argument(f"the change{start} to {end} refutes this: {statement}")

    def _refuted_by(self, first: Floats, second: Floats) -> bool:
        rise = second.item(self.raised) - first.item(self.raised)
        if self.direction and not abs(rise) > 0:
            return False
        lower, upper = (second, first) if rise < 0 else (first, second)
        if self.measured == "output":
            before, after = self.model.outputs(lower), self.model.outputs(upper)
            falls = [
                (a - b, sense) for a, b, sense in zip(before, after, self._senses(), strict=True)
            ]
        else:
            falls = [(self.model.decide(lower) - self.model.decide(upper), self.direction)]
        moves = (fall * sense if self.direction else abs(fall) for fall, sense in falls)
        return max(moves) > self.gap

    def _absences(self, name: str) -> Iterator[tuple[str, Absence]]:
        claim, model, instances = self.claim, self.model, self.instances
        if not any(condition.feature in self.features for condition in model.conditions):
            return
        shared = model, instances.space, instances.constraints, self.features
        own = instances.keeping(range(len(claim.row))) if claim.has_row else {}
        if self.measured == "output":
            # Either the first instance of a pair is the row, or the second is.
            copies = {feature: copy for copy, feature in enumerate(self.features, len(own))}
            second = {copies.get(feature, feature): cell for feature, cell in own.items()}
            boxes = {" from the row": own, " to the row": second} if claim.has_row else {"": own}
            for output, sense in zip(model.output_names, self._senses(), strict=True):
                for role, box in boxes.items() if sense or not self.direction else ():
                    absence = NoFall(*shared, sense, self.gap, box, output)
                    yield f"the gap of output {output}{role}", absence
        elif claim.has_row:
            classes = range(len(model.classes))
            far = frozenset(label for label in classes if abs(label - claim.label) > self.gap)
            kept = {feature: cell for feature, cell in own.items() if feature not in self.features}
            yield name, instances.none(Goal(far), kept)
        else:
            yield name, NoPair(*shared, self.direction, self.gap)


def fairness(claim: Claim) -> Argument:
    """Argue about changing only protected features, in the row if there is one, or anywhere."""
    names, gap, measured = fields(claim.question, "the question", "features", "gap", "measure")
    require(measured != "band", "fairness is not measured in bands")
    pairs = Pairs(claim, names, 0, gap, measured)
    return pairs.argument(f"changing only {claim.model.features_text(pairs.features)}", "fairness")


def monotonicity(claim: Claim) -> Argument:
    """Argue about raising one feature from one number to another."""
    keys = "feature", "increasing", "gap", "measure"
    name, increasing, gap, measured = fields(claim.question, "the question", *keys)
    direction = 1 if typed(increasing, bool, "increasing") else -1
    pairs = Pairs(claim, [name], direction, gap, measured)
    feature = claim.model.features[pairs.features[0]]
    require(feature.kind != "categorical", "categories have no order")
    return pairs.argument(f"raising only {feature}", "monotonicity")
