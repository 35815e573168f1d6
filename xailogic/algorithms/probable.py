"""Probable reasons: features under which the class holds for a given share of the completions.

Free features are independent, and each cell has a whole weight: 1, or its count in some data. The
distribution is then conditioned on the background knowledge.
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
"""Up to how many completions are all evaluated."""
_SAMPLES = (512, 2048, 8192, 32768)
"""The fresh samples that one set of features gets, until one of them settles it."""


class Share(NamedTuple):
    """How many of the completions keep the class."""

    estimate: float
    least: float
    exact: bool


def probable_subsets(
    completions: "Completions", kept: FeatureSet, deadline: Deadline
) -> Iterator[tuple[FeatureSet, Share]]:
    """Ever smaller parts of a reason under which the share holds, until no feature can go."""
    # Dropping one feature can raise the share, so a feature that was needed is tried again.
    waiting, refused = deletion_order(completions.case, kept, None, complete=True), 0
    while refused < len(waiting):
        deadline.check()
        feature = waiting.pop(0)
        if share := completions.reaching(kept ^ 1 << feature, deadline):
            kept, refused = kept ^ 1 << feature, 0
            yield kept, share
        else:
            waiting.append(feature)
            refused += 1


class Completions:
    """Tests sets of a row's features. All its sampled acceptances together risk only `risk`."""

    def __init__(
        self, case: Case, population: Population | None, share: Fraction, risk: float
    ) -> None:
        self.case, self.share, self.risk = case, share, risk
        self.tests = 0
        """How many samples were drawn."""
        self.knowledge = knowledge = Knowledge(case.space, case.workspace.constraints)
        tangled = {*knowledge.related, *(c.feature for c in conditions_in(knowledge.tangled))}
        self._tangled = sorted(tangled)
        self._rng = np.random.default_rng(0)
        self.weights: dict[int, list[int]] = {}
        for feature in members(case.workspace.bearing):
            axis = case.space.axes[feature]
            counts = [1] * axis.size
            if population is not None:
                counts = population.cell_counts(feature, axis)
            allowed = knowledge.within.get(feature, -1)
            self.weights[feature] = [counts[c] * (allowed >> c & 1) for c in range(axis.size)]
            if not any(self.weights[feature]):
                raise DataError(f"the data has no usable value of {axis.feature.name!r}")
        self._one_tree = case.model.body.is_one_tree and not knowledge.tangled
        self._too_many = math.inf
        """The fewest free features whose completions the counter has given up on."""

    def reaching(self, kept: FeatureSet, deadline: Deadline) -> Share | None:
        """The share under these features, if it is shown to be large enough."""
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
        """The weight of the completions that keep the class, and of all; if that is quick."""
        if len(free) >= self._too_many:
            return None
        case, own = self.case, self.case.cells.tolist()
        weights = {
            f: [int(c == own[f]) for c in range(a.size)] for f, a in enumerate(case.space.axes)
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
        for count in _SAMPLES:
            deadline.check()
            self.tests += 1
            cells = np.tile(self.case.cells, (count, 1))
            for feature in free:
                ends = np.cumsum(self.weights[feature])
                cells[:, feature] = ends.searchsorted(
                    self._rng.integers(ends[-1], size=count), "right"
                )
            total, same = (int(flags.sum()) for flags in self._judge(cells))
            # These risks sum to `risk` over any number of tests.
            risk = self.risk / (self.tests * (self.tests + 1))
            if (least := lower_bound(same, total, risk)) >= self.share:
                return Share(same / total, least, exact=False)
            if 1 - lower_bound(total - same, total, 0.01) < self.share:
                break
        return None

    def _judge(self, cells: Ints) -> tuple[Bools, Bools]:
        """Which rows of cells the knowledge admits, and which of those have the row's class."""
        admitted = np.ones(len(cells), dtype=bool)
        if self._tangled:
            _, firsts, kinds = np.unique(
                cells[:, self._tangled], return_index=True, return_inverse=True, axis=0
            )
            verdicts = [self.knowledge.objection(cells[first].tolist()) is None for first in firsts]
            admitted = np.array(verdicts)[kinds.ravel()]
        labels = self.case.model.classes_at(self.case.space, cells)
        return admitted, admitted & (labels == self.case.label)


def lower_bound(successes: int, trials: int, risk: float) -> float:
    """A probability that the true one is below with at most this risk, by Chernoff's bound."""
    low, high = 0.0, successes / max(1, trials)
    mean = high
    for _ in range(50 if successes else 0):
        middle = (low + high) / 2
        pairs = (mean, middle), (1 - mean, 1 - middle)
        divergence = sum(seen * math.log(seen / true) for seen, true in pairs if seen)
        low, high = (middle, high) if trials * divergence > -math.log(risk) else (low, middle)
    return low
