"""What it takes to show that a probability or an output moves by at most a gap, or by more."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from xailogic.certificates.absences import Absence, NoInstance
from xailogic.certificates.claims import Reading, require
from xailogic.encode.weights import real
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint, Not, Relation
from xailogic.features.extents import plain
from xailogic.features.space import Space
from xailogic.pairs import MOVED, Measure, movement_model
from xailogic.rows import Row


class Gap:
    """A question's `gap`. It limits a measure, or else counts places in the list of classes."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.size = reading, real(reading.question.get("gap", 0))
        require(0 <= self.size < np.inf, "the gap is not a number from 0")
        measure = Measure.of(reading.model) if "gap" in reading.question else None
        counts_places = measure is None or (self.size >= 1 and measure.is_probability)
        self.measure = None if counts_places else measure

    def forbidden(self, direction: int, whose: str = "the") -> str:
        verb, limit = ("changes", "lowers", "raises")[direction], f"by more than {plain(self.size)}"
        if self.measure is None:
            return f"{verb} {whose} class" + f" {limit} places" * bool(self.size)
        *earlier, last = self.measure.names.values()
        if earlier and direction:
            return f"{verb} {last}, or moves {earlier[0]} the other way, {limit}"
        return f"{verb} {'any probability' if earlier else last} {limit}"

    def is_passed(self, lower: Row, upper: Row, direction: int) -> bool:
        """By two instances. With a direction, the feature is the greater in the second."""
        if self.measure is None:
            fall = self.reading.decide(lower) - self.reading.decide(upper)
            return (fall * direction if direction else abs(fall)) > self.size
        before, after = self.measure.at(np.array([lower.point, upper.point]))
        return bool((self.measure.moves(before, after, direction) > self.size).any())

    def absences(self, features: Sequence[int], direction: int) -> dict[str, Absence]:
        """That no measured output falls by more from one instance to a changed copy of it.

        The pair is one instance of a model that has the copies of the features after the others.
        """
        reading, measure, found = self.reading, self.measure, dict[str, Absence]()
        assert measure is not None
        axes, mask = reading.space.axes, sum(1 << feature for feature in features)
        space = Space((*axes, *(axes[feature] for feature in features)))
        copies = {feature: copy for copy, feature in enumerate(features, len(axes))}
        known = [*reading.knowledge, *(_copied(part, copies) for part in reading.knowledge)]
        boxes: dict[str, dict[int, int]] = {"": {}}
        if reading.claim["row"] is not None:
            own = reading.keeping(range(len(axes)))
            second = {copies.get(feature, feature): cells for feature, cells in own.items()}
            boxes = {" from the row": own, " to the row": second}
        for output, sense in zip(measure.outputs, measure.senses(direction).tolist(), strict=True):
            if direction and not sense:
                continue
            model, order = movement_model(measure, [output], self.size, mask, sense), []
            if sense:
                terms = (features[0], Fraction(sense)), (len(axes), Fraction(-sense))
                order = [Relation(terms, Fraction(0), strict=True)]
            for role, box in boxes.items():
                absence = NoInstance(model, space, MOVED, [*known, *order], box)
                found[f"the gap of output {output}{role}"] = absence
        return found


def _copied(constraint: Constraint, copies: Mapping[int, int]) -> Constraint:
    if isinstance(constraint, Condition):
        return constraint._replace(feature=copies.get(constraint.feature, constraint.feature))
    if isinstance(constraint, Relation):
        terms = sorted((copies.get(feature, feature), a) for feature, a in constraint.terms)
        return replace(constraint, terms=tuple(terms))
    if isinstance(constraint, Not):
        return Not(_copied(constraint.part, copies))
    return replace(constraint, parts=tuple(_copied(part, copies) for part in constraint.parts))
