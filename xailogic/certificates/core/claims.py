"""A claim's parts, and the instances about which it argues."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from xailogic.certificates.core.absences import NoInstance
from xailogic.certificates.core.constraints import Constraint, Relation, atoms, holds
from xailogic.certificates.core.distance import Ball
from xailogic.certificates.core.features import Box, Condition, Floats
from xailogic.certificates.core.model import Goal, Model
from xailogic.certificates.core.parsing import Rejected, fields, number, require, typed, value_text
from xailogic.certificates.core.scope import Scope

_KEYS = "kind", "row", "scope", "question", "answer", "examples", "proofs"


class Claim:
    """One statement with its evidence. Each kind reads `question` and `answer` for itself."""

    def __init__(self, model: Model, given: Any) -> None:
        kind, row, scope, *rest = fields(given, "the claim", *_KEYS)
        self.model, self.kind, self.scope = model, typed(kind, str, "a kind"), Scope(model, scope)
        self.question, self.answer, examples, proofs = rest
        self.examples = typed(examples, list, "the examples")
        self.proofs = typed(proofs, dict, "the proofs")
        self.has_row = row is not None
        self.row: Floats = np.full(len(model.features), math.nan)
        self.label = -1
        if self.has_row:
            values, label = fields(row, "the row", "values", "class")
            pairs = zip(model.features, typed(values, list, "the row"), strict=True)
            self.row = np.array([feature.encode(value) for feature, value in pairs])
            covered = all(map(self.scope.covers, range(len(values)), self.row.tolist()))
            require(covered, "the row has a missing or unseen value that the scope leaves out")
            admitted = all(holds(own, self.row) for own in self.scope.constraints)
            require(admitted, "the row breaks the assumptions")
            self.label = model.decide(self.row)
            stated = model.read_classes([label])
            require(self.label in stated, f"the row has {model.classes_text([self.label])}")

    def read_weights(self, given: Any) -> Floats:
        """Return each feature's weight, which is 1 unless the object names it."""
        weights = np.ones(len(self.model.features))
        for index in self.model.read_features(list(typed(given, dict, "the weights"))):
            weights[index] = number(given[self.model.features[index].name], "a weight", least=0)
        return weights

    def weights_text(self, weights: Floats) -> str:
        """Return a clause that gives the weights other than 1, if there are any."""
        pairs = zip(self.model.features, weights.tolist(), strict=True)
        listed = [f"{feature}: {value_text(weight)}" for feature, weight in pairs if weight != 1]
        return f", with the weights ({', '.join(listed)})" if listed else ""

    def values_text(self, point: Floats, features: Iterable[int] | None = None) -> str:
        """Return the values of a point, for some of the features or for all."""
        shown = range(len(point)) if features is None else features
        named = ((self.model.features[index], point.item(index)) for index in shown)
        return f"({', '.join(f'{feature} = {feature.text(code)}' for feature, code in named)})"


def differing(first: Floats, second: Floats) -> list[int]:
    """Return the features in which two points differ."""
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return list(np.flatnonzero(~same).tolist())


class Instances:
    """The instances in a claim's scope that meet some `more` constraints, and their cells.

    With `pinned`, a value of the row that a relation reads gets a cell to itself. Keeping its cell
    is then keeping that very value.
    """

    def __init__(self, claim: Claim, more: Sequence[Constraint] = (), pinned: bool = False) -> None:
        self.claim, self.model, scope = claim, claim.model, claim.scope
        self.constraints = [*scope.constraints, *more]
        conditions = []
        for atom in atoms(self.constraints):
            if not isinstance(atom, Relation):
                conditions.append(atom)
            elif pinned:
                codes = {feature: claim.row.item(feature) for feature, _ in atom.terms}
                conditions += [
                    Condition.exactly(f, c) for f, c in codes.items() if math.isfinite(c)
                ]
        self.space = self.model.space(scope.missing, scope.unseen, tuple(conditions))
        self.row_cells = self.space.cells(claim.row)

    def keeping(self, features: Iterable[int]) -> Box:
        """Return the box in which these features keep the row's cells."""
        return {feature: 1 << self.row_cells[feature] for feature in features}

    def none(self, goal: Goal, box: Box, ball: Ball | None = None) -> NoInstance:
        """Return the absence of an instance that meets a goal, inside a box and a ball."""
        return NoInstance(self.model, self.space, goal, self.constraints, box, ball)

    def read(self, given: Any, what: str) -> Floats:
        """Read one of these instances, of which a claim lists the values that are not the row's."""
        model, scope, point = self.model, self.claim.scope, self.claim.row.copy()
        features = model.read_features(list(typed(given, dict, what)))
        require(self.claim.has_row or len(features) == len(point), f"{what} lacks a value")
        for index in features:
            point[index] = code = model.features[index].encode(given[model.features[index].name])
            inside = scope.covers(index, code) and scope.allows_change(index, code)
            require(inside and not math.isinf(code), f"{what} has a value outside the scope")
        require(all(holds(own, point) for own in self.constraints), f"{what} breaks a constraint")
        return point

    def example(self, given: Any, what: str, goal: Goal, box: Box) -> Floats:
        """Read an instance that must meet a goal, inside a box."""
        point = self.read(given, what)
        if not self.model.meets(goal, point):
            found = self.model.classes_text([self.model.decide(point)])
            raise Rejected(f"{what} misses the goal, and has {found}")
        for feature, allowed in box.items():
            if not allowed >> self.space.axes[feature].cell(point.item(feature)) & 1:
                raise Rejected(f"{what} has a barred value of {self.model.features[feature]}")
        return point

    def contrast(self, given: Any, what: str, goal: Goal) -> frozenset[int]:
        """Return the features in which an instance that meets a goal leaves the row's cells."""
        cells = self.space.cells(self.example(given, what, goal, {}))
        return frozenset(f for f, cell in enumerate(cells) if cell != self.row_cells[f])
