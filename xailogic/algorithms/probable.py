"""Probable reasons: features under which the class holds for a given share of the completions.

A *completion* keeps the row's values in some features, and gives the other, *free* features any
values. The free features are independent, and each cell has a whole weight: 1, or its count in the
population. That distribution is then conditioned on the background knowledge.

A share is exact if the completions can be listed or counted. Otherwise it is estimated from
samples, with a lower bound from Chernoff's inequality.
"""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.reasons import deletion_order
from xailogic.arrays import Bools, Ints
from xailogic.backends.oracle import FeatureSet
from xailogic.backends.workspace import Case
from xailogic.counting import TooHard, Wanted, count_instances
from xailogic.counting.effort import BRIEF
from xailogic.encode.knowledge import Knowledge, conditions_in
from xailogic.errors import DataError
from xailogic.features.space import members
from xailogic.population.population import Population
from xailogic.solvers.deadline import Deadline

_LISTED = 1 << 15
"""Up to this many completions, they are all evaluated."""
_SAMPLES = (512, 2048, 8192, 32768)
"""The sizes of the fresh samples that one set of features gets, until one settles its share."""


class Share(NamedTuple):
    """How many of the completions keep the class."""

    estimate: float
    least: float
    """A lower bound on it, which is the estimate itself if that is exact."""
    exact: bool


def probable_subsets(
    completions: "Completions", kept: FeatureSet, deadline: Deadline
) -> Iterator[tuple[FeatureSet, Share]]:
    """Yield ever smaller parts of a reason under which the share holds, until no feature can go."""
    # Dropping one feature can raise the share, so a feature that was needed is tried again.
    waiting, refused = deletion_order(completions.case, kept, None, complete=True), 0
    while refused < len(waiting):
        deadline.check()
        feature = waiting.pop(0)
        smaller = kept & ~(1 << feature)
        if share := completions.reaching(smaller, deadline):
            kept, refused = smaller, 0
            yield kept, share
        else:
            waiting.append(feature)
            refused += 1


class Completions:
    """Decides whether a set of a row's features keeps the class in a `share` of its completions.

    The chance that samples ever make it accept a set wrongly is at most `risk`, over all its calls.
    """

    def __init__(
        self, case: Case, population: Population | None, share: Fraction, risk: float
    ) -> None:
        self.case, self.share, self.risk = case, share, risk
        self.estimates_made = 0
        """How many samples were drawn."""
        self.knowledge = knowledge = Knowledge(case.space, case.workspace.constraints)
        tangled = {*knowledge.related, *(c.feature for c in conditions_in(knowledge.tangled))}
        self._tangled = sorted(tangled)
        self._rng = np.random.default_rng(0)
        self.weights: dict[int, list[int]] = {}
        """The weight of each cell, for each feature that can matter."""
        for feature in members(case.workspace.bearing):
            axis = case.space.axes[feature]
            counts = [1] * axis.size
            if population is not None:
                counts = population.cell_counts(feature, axis)
            allowed = knowledge.within.get(feature, -1)
            self.weights[feature] = [
                count if allowed >> cell & 1 else 0 for cell, count in enumerate(counts)
            ]
            if not any(self.weights[feature]):
                raise DataError(f"the data has no usable value of {axis.feature.name!r}")
        self._one_tree = case.model.inner.body.is_one_tree and not knowledge.tangled
        self._too_many = math.inf
        """The fewest free features whose completions the counter has given up on."""

    def reaching(self, kept: FeatureSet, deadline: Deadline) -> Share | None:
        """Return the share under these features if it is shown to be large enough, or `None`."""
        free = [feature for feature in self.weights if not kept >> feature & 1]
        few = math.prod(len(self.weights[feature]) for feature in free) <= _LISTED
        counted = self._list(free) if few and not self._one_tree else self._count(free, deadline)
        if counted is None:
            return self._sample(free, deadline)
        same, total = counted
        if not total or same < self.share * total:
            return None
        return Share(same / total, same / total, exact=True)

    def _count(self, free: list[int], deadline: Deadline) -> tuple[int, int] | None:
        """Count the weight of the completions that keep the class, and of all, if that is quick."""
        if len(free) >= self._too_many:
            return None
        case, own = self.case, self.case.cells.tolist()
        # A kept feature has all its weight in the row's cell.
        weights = {
            feature: [int(cell == own[feature]) for cell in range(axis.size)]
            for feature, axis in enumerate(case.space.axes)
        }
        weights |= {feature: self.weights[feature] for feature in free}
        given = case.workspace.constraints, weights, deadline, BRIEF
        try:
            same = count_instances(case.space, [Wanted(case.model, {case.label})], *given)
            return same, count_instances(case.space, (), *given)
        except TooHard:
            self._too_many = len(free)
            return None

    def _list(self, free: list[int]) -> tuple[int, int]:
        """Predict every completion. Return the weight of those that keep the class, and of all."""
        sizes = [len(self.weights[feature]) for feature in free]
        cells = np.tile(self.case.cells, (math.prod(sizes), 1))
        masses, rest = np.ones(len(cells), dtype=object), np.arange(len(cells))
        for feature, size in zip(free, sizes, strict=True):
            rest, cells[:, feature] = np.divmod(rest, size)
            if set(self.weights[feature]) != {1}:
                masses *= np.array(self.weights[feature], dtype=object)[cells[:, feature]]
        admitted, same = self._judge(cells)
        return int(masses[same].sum()), int(masses[admitted].sum())

    def _sample(self, free: list[int], deadline: Deadline) -> Share | None:
        """Draw ever larger samples, until they show the share to be large enough or not."""
        for count in _SAMPLES:
            deadline.check()
            self.estimates_made += 1
            total, same = (int(flags.sum()) for flags in self._drawn(free, count))
            # These risks sum to `risk` over any number of tests.
            risk = self.risk / (self.estimates_made * (self.estimates_made + 1))
            if (least := lower_bound(same, total, risk)) >= self.share:
                return Share(same / total, least, exact=False)
            if 1 - lower_bound(total - same, total, 0.01) < self.share:
                break
        return None

    def _drawn(self, free: list[int], count: int) -> tuple[Bools, Bools]:
        """Draw completions at random, and judge them."""
        cells = np.tile(self.case.cells, (count, 1))
        for feature in free:
            ends = np.cumsum(self.weights[feature])
            cells[:, feature] = ends.searchsorted(self._rng.integers(ends[-1], size=count), "right")
        return self._judge(cells)

    def _judge(self, cells: Ints) -> tuple[Bools, Bools]:
        """Mark the rows of cells that the knowledge admits, and those that also keep the class."""
        admitted = np.ones(len(cells), dtype=bool)
        if self._tangled:
            _, firsts, kinds = np.unique(
                cells[:, self._tangled], return_index=True, return_inverse=True, axis=0
            )
            verdicts = [self.knowledge.objection(cells[first].tolist()) is None for first in firsts]
            admitted = np.array(verdicts)[kinds.ravel()]
        labels = self.case.model.inner.classes_at(self.case.space, cells)
        return admitted, admitted & (labels == self.case.label)


def lower_bound(successes: int, trials: int, risk: float) -> float:
    """Return a lower bound on a probability, which is wrong with a chance of at most `risk`.

    It inverts Chernoff's bound, in its form with the Kullback-Leibler divergence, by bisection.
    """
    low, high = 0.0, successes / max(1, trials)
    mean = high
    for _ in range(50 if successes else 0):
        middle = (low + high) / 2
        pairs = (mean, middle), (1 - mean, 1 - middle)
        divergence = sum(seen * math.log(seen / true) for seen, true in pairs if seen)
        low, high = (middle, high) if trials * divergence > -math.log(risk) else (low, middle)
    return low
