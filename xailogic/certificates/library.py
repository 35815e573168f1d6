"""The bridge between the checker's core and the rest of xailogic.

The core runs trees and sums of trees by itself. For any other model, for a calibrated probability
and for a clausal proof, it relies on the library's own reading of the model, which the search
shares. This module is loaded only then. It also converts cells and constraints between the two.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats
from xailogic.certificates.core import constraints as core_constraints
from xailogic.certificates.core import features as core_features
from xailogic.certificates.core import model as core_model
from xailogic.certificates.core import needs
from xailogic.certificates.core.absences import NoFall, narrowed
from xailogic.certificates.core.forest import Forest
from xailogic.certificates.core.gaps import Doubled
from xailogic.certificates.core.parsing import Rejected, require
from xailogic.certificates.core.splits import Problem
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Not, Relation
from xailogic.features.feature import Feature
from xailogic.features.space import Axis, Space, mask_of
from xailogic.formats import saved
from xailogic.models.assured import assured, reaching
from xailogic.models.combinations.separable import Separable
from xailogic.models.model import Model
from xailogic.models.outputs import with_link
from xailogic.models.sums import Way
from xailogic.pairs import MOVED, Measure, Movement, movement_model

_GAP_BITS = 30
"""The precision to which the library rounds the sums of a pair."""


class LibraryModel:
    """A saved model as the library reads it. It implements the core's `Library`."""

    def __init__(self, document: Any) -> None:
        self.model = saved.read(document)
        self.reaching = lru_cache(maxsize=4)(partial(reaching, self.model))
        self.assured = lru_cache(maxsize=4)(partial(assured, self.model))

    def decide(self, point: Floats) -> int:
        """Return the index of a point's class."""
        return int(self.model.inner.decide(point[None])[0])

    def reaches(self, point: Floats, label: int, probability: float) -> bool:
        """Return whether a class has at least this probability at a point."""
        return bool(self.reaching(label, probability).inner.decide(point[None])[0])

    def linked(self, scores: Array) -> float:
        """Return a regressor's output at these scores, after its target's steps."""
        body = with_link(self.model.inner.body)
        require(body is not None and body.link.calibrator is None, "its output is calibrated")
        assert body is not None
        return float(body.link(scores[None]).item(0))

    @cached_property
    def measure(self) -> Measure:
        """The outputs that a gap limits."""
        if (measure := Measure.of(self.model)) is None:
            raise Rejected("the model has no probability or output")
        return measure

    def output_names(self) -> dict[int, str]:
        """Return the words for each output that a gap limits, by its index."""
        return self.measure.names

    def outputs(self, point: Floats) -> list[float]:
        """Return those outputs at a point."""
        return list(self.measure.at(point[None])[0].tolist())

    def clash_rankings(
        self, clashes: frozenset[tuple[int, int]]
    ) -> tuple[Forest, list[Array]] | None:
        """Return the model's trees and their rankings, if it is made of trees."""
        body = self.model.inner.tree_body
        return None if body is None else (_core_forest(self.model), body.clash_rankings(clashes))

    def goal_model(self, goal: core_model.Goal) -> tuple[Model, frozenset[int]]:
        """Return a model, and those of its classes that it gives just where a goal is met."""
        if goal.probability is None:
            return self.model, goal.classes
        if len(goal.classes) == len(self.model.classes):
            return self.reaching(*goal.probability), frozenset({1})
        require(goal.classes == {goal.probability[0]}, "the probability is another class's")
        return self.assured(*goal.probability), frozenset({1})

    def pair_model(self, fall: NoFall) -> Model:
        """Return the model of a pair, which gives the class `MOVED` where the output falls."""
        features = mask_of(fall.features)
        return movement_model(self.measure, [fall.output], fall.gap, features, fall.direction)


def library_of(model: core_model.Model) -> LibraryModel:
    """Return the library's reading of a model that the core has read."""
    assert isinstance(model.library, LibraryModel)
    return model.library


def library_space(space: core_features.Space, features: Sequence[Feature]) -> Space:
    """Return the same cells as the library holds them."""
    pairs = zip(features, space.axes, strict=True)
    return Space(tuple(Axis(feature, axis.cuts, axis.missing) for feature, axis in pairs))


def library_constraint(constraint: core_constraints.Constraint) -> Constraint:
    """Return the same constraint as the library holds it."""
    if isinstance(constraint, core_features.Condition):
        return Condition(*constraint)
    if isinstance(constraint, core_constraints.Relation):
        return Relation(constraint.terms, constraint.bound, constraint.strict)
    parts = tuple(map(library_constraint, constraint.parts))
    if constraint.word == "none":
        return Not(parts[0] if len(parts) == 1 else AnyOf(parts))
    return AllOf(parts) if constraint.word == "all" else AnyOf(parts)


def written_constraint(constraint: Constraint, names: Sequence[str]) -> dict[str, Any]:
    """Return one of the library's constraints as a claim holds it."""
    if isinstance(constraint, Condition):
        # A cut at minus infinity has no number below it, and JSON cannot hold it.
        under = sum(cut == -np.inf for cut in constraint.cuts)
        return {
            "feature": names[constraint.feature],
            "cuts": [float(cut) for cut in constraint.cuts if np.isfinite(cut)],
            "below": bool(constraint.below) != bool(under),
            "missing": bool(constraint.missing),
        }
    if isinstance(constraint, Relation):
        terms = {names[feature]: str(factor) for feature, factor in constraint.terms}
        return {"terms": terms, "bound": str(constraint.bound), "strict": constraint.strict}
    if isinstance(constraint, Not):
        return {"none": [written_constraint(constraint.part, names)]}
    word = "all" if isinstance(constraint, AllOf) else "any"
    return {word: [written_constraint(part, names) for part in constraint.parts]}


def relaxed_fall(fall: NoFall) -> Problem:
    """Return the problem of a gap, with the needs that the library works out for the pair."""
    model = library_of(fall.model).pair_model(fall)
    assert isinstance(model.inner.body, Movement)
    ways = [list(_needs(model.inner.body, way)) for way in model.inner.body.ways(MOVED)]
    pair = Doubled(fall)
    cells, others = narrowed(pair.space, pair.constraints, fall.box)
    return Problem(_core_forest(model), pair.space, cells, ways, pair.is_wanted, others)


def _needs(body: Movement, way: Way) -> Iterator[needs.Need]:
    """Yield a need for each of a way's inequalities that is about one sum."""
    for inequality in way.needs:
        separable = body.separable(inequality, _GAP_BITS)
        if len(separable.addends) == 1:
            (addend,) = separable.addends
            least = bisect_left(range(addend.most + 1), True, key=partial(_is_possible, separable))
            yield needs.exact(addend.weights, least, len(body.trees))


def _is_possible(separable: Separable, total: int) -> bool:
    return bool(separable.possible(np.array([[total]]))[0])


def _core_forest(model: Model) -> Forest:
    assert model.inner.tree_body is not None
    trees = model.inner.tree_body.trees
    conditions = [core_features.Condition(*condition) for condition in model.inner.conditions]
    return Forest(conditions, trees.roots, trees.test, trees.low)
