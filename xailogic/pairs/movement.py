"""The movement model: it says whether an output falls by more than a gap between two instances.

A point of this model is a pair of instances of the original one, so an ordinary search finds a pair
that breaks fairness or monotonicity. The *gap* is their tolerance, and a *fall* is the event that
one output is lower on the second instance by more than that. A *way* to a class is a conjunction of
inequalities on sums of trees, which `relaxation.py` supplies.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.space import members
from xailogic.models.combinations.separable import Separable
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.model import Model
from xailogic.models.sums import Inequality, Way
from xailogic.models.trees import Clashes, Trees
from xailogic.pairs.difference_trees import DifferenceTrees
from xailogic.pairs.measure import Measure
from xailogic.pairs.relaxation import Fall

MOVED = frozenset({1})
"""The class of the pairs that pass the gap."""


@dataclass(frozen=True, eq=False)
class Movement(SeparableForest):
    """The body of a movement model. It is only searched, and never saved, explained or rebuilt."""

    trees: Trees
    measure: Measure
    difference_trees: DifferenceTrees
    outputs: list[int]
    gap: float

    @cached_property
    def falls(self) -> list[Fall]:
        """The event for each output, any one of which gives the class `MOVED`."""
        return [
            Fall(self.measure, self.difference_trees, output, self.gap) for output in self.outputs
        ]

    def excess(self, leaves: Ints) -> Floats:
        """Return by how much the largest fall passes the gap, for each row of leaves."""
        first, second = map(self.measure.on_leaves, self.difference_trees.leaves(leaves))
        return np.asarray((first - second)[:, self.outputs].max(axis=1) - self.gap)

    def label(self, leaves: Ints) -> Ints:
        return (self.excess(leaves) > 0).astype(np.int64)

    def ways(self, wanted: Collection[int] | None = None) -> list[Way]:
        return [way for way in self._ways if wanted is None or way.label in wanted]

    @cached_property
    def _ways(self) -> list[Way]:
        """Every fall's ways to the class `MOVED`, and then the one way in which nothing falls."""
        moved = [Way(1, needs) for fall in self.falls for needs in fall.ways()]
        return [*moved, Way(0, tuple(fall.within for fall in self.falls))]

    def _relaxed(self, inequality: Inequality, bits: int) -> Separable:
        (fall,) = (fall for fall in self.falls if fall.output == inequality.plus)
        return fall.relaxed(inequality, bits)

    def support(self, nodes: Ints, label: int) -> Floats:
        """Return 0 for every node, since a movement model is never explained."""
        return np.zeros(len(nodes))

    @property
    def language(self) -> str:
        return "movement"

    @property
    def size(self) -> int:
        return len(self.trees.test)

    def facts(self) -> Iterator[str]:
        _refuse()

    @property
    def leaf_values(self) -> Array:
        _refuse()

    def with_trees(self, trees: Trees, carried: Array) -> NoReturn:
        _refuse()

    def leaves_for_class(self, label: int) -> NoReturn:
        _refuse()

    def clash_rankings(self, clashes: Clashes) -> list[Ints]:
        _refuse()


def _refuse() -> NoReturn:
    raise ModelError("the model of a pair of instances can only be searched")


def movement_model(
    measure: Measure, outputs: list[int], gap: float, features: int, direction: int = 0
) -> Model:
    """Build the model that says whether an output is over `gap` lower on a pair's second instance.

    The second instance may differ from the first in `features`, a bit mask. With a `direction` of 1
    or -1 there is one such feature, and the model is smaller, but right only where the second
    instance has the greater number, or the smaller one.
    """
    model, source = measure.model, measure.body.trees
    copies = {feature: len(model.features) + n for n, feature in enumerate(members(features))}
    # A copy's name is longer than any other, so that it cannot clash with one.
    primes = "'" * (1 + max(len(feature.name) for feature in model.features))
    copied = [replace(model.features[f], name=model.features[f].name + primes) for f in copies]
    conditions, count = list(model.inner.conditions), len(model.inner.conditions)
    # For each condition: the one that the second instance is tested by, and for each side whether
    # the first instance can go there alone. The last entries are for the leaves, whose test is -1.
    second_tests, can_diverge = (
        np.append(np.arange(count), -1),
        np.zeros((count + 1, 2), dtype=bool),
    )
    for number, condition in enumerate(model.inner.conditions):
        if condition.feature in copies:
            second_tests[number], can_diverge[number] = len(conditions), True
            conditions.append(condition._replace(feature=copies[condition.feature]))
            if direction and len(condition.cuts) < 2:
                # The two can go different ways only with the smaller number below the cut.
                side_of_first = int(condition.below == (direction > 0))
                can_diverge[number] = False
                can_diverge[number, side_of_first] = bool(condition.cuts)
    difference_trees = DifferenceTrees(source, second_tests[source.test], can_diverge[source.test])
    body = Movement(difference_trees.trees, measure, difference_trees, outputs, gap)
    return Model((*model.features, *copied), (0, 1), tuple(conditions), body)
