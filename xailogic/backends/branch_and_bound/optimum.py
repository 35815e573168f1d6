"""The greatest or least sum of trees in a region, by one branch and bound with a rising bound.

The *record* is the best sum so far, in the model's own floats. The kernel looks for a point that
beats it. When it finds one, the record rises and the same search goes on, so no box is searched
twice. When no box is left, the record is the optimum. The least sum is the greatest of the negated
leaves, since rounding is symmetric about 0.
"""

import copy
import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import BITS, Goal
from xailogic.backends.branch_and_bound.layout import Layout
from xailogic.backends.oracle import CellOracle, Cheapest, Classes, Empty, Found, Region
from xailogic.features.space import Space
from xailogic.kernel.extension import view
from xailogic.kernel.memory import Memory
from xailogic.models.model import Model
from xailogic.models.sums import Comparison, Cutoffs, Ensemble, Inequality
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import Deadline


class SignedSum:
    """One score of an ensemble, or with a `sign` of -1 its negation, in integer weights."""

    def __init__(self, body: Ensemble, score: int, sign: int) -> None:
        self.body, self.score, self.sign = body, score, sign
        self.start = sign * float(body.base[score])
        column = body.values[:, score if body.values.shape[1] > 1 else 0]
        self.addends: Floats = sign * column.astype(np.float64)
        plus, minus = (score, None) if sign > 0 else (None, score)
        # With cut-offs, a comparison leaves no room for the link's rounding, which plays no part.
        unlinked = replace(body, cutoffs=Cutoffs((), (0,)))
        above_start = unlinked.comparison(Inequality(plus, minus, self.start, strict=True), BITS)
        self.comparison = self._strictly_ordered(above_start)

    def _strictly_ordered(self, comparison: Comparison) -> Comparison:
        """Raise the weights a little where needed, so that a greater addend has a greater one."""
        trees, weights = self.body.trees, comparison.weights
        leaves = trees.leaves
        if len(comparison.trees) < len(trees):
            leaves = leaves[np.isin(trees.tree[leaves], comparison.trees)]
        leaves = leaves[self.addends[leaves].argsort()]
        # Less the rank of its addend, a weight must never fall.
        ranks = np.append(0, np.cumsum(np.diff(self.addends[leaves]) > 0))
        raised = weights.copy()
        raised[leaves] = np.maximum.accumulate(weights[leaves] - ranks) + ranks
        added = int(np.maximum.reduceat(raised - weights, trees.roots).sum())
        return replace(comparison, weights=raised, sure=comparison.sure + added)

    def at(self, leaves: Ints) -> float:
        """Return the sum at one leaf of each tree, as the model rounds it."""
        return self.sign * float(self.body.scores(leaves[None])[0, self.score])

    @cached_property
    def simple_bound(self) -> float:
        """The sum of each tree's best leaf, as the model would round it. No point exceeds it."""
        trees = self.body.trees
        best = np.maximum.reduceat(np.where(trees.test == LEAF, self.addends, -np.inf), trees.roots)
        addends = np.append(self.start, best[self.comparison.trees])
        return float(addends.astype(self.body.base.dtype).cumsum()[-1])

    def band(self, level: float) -> tuple[int, int]:
        """Return the total weights from which a sum may be above a level, and surely is."""
        if level == -math.inf:
            return -(1 << BITS + 2), -(1 << BITS + 2)
        comparison = self.comparison
        rise = (Fraction(level) - Fraction(self.start)) * Fraction(comparison.scale)
        return comparison.bound + math.floor(rise), comparison.sure + math.floor(rise)


def signed_sum(body: Ensemble, score: int, sign: int) -> SignedSum:
    """Return a `SignedSum`, which is worked out only once for as long as the ensemble lives."""
    known = _signed_sums.setdefault(body, {})
    if (score, sign) not in known:
        # A copy, since a reference to the key would keep it alive.
        known[score, sign] = SignedSum(copy.copy(body), score, sign)
    return known[score, sign]


_signed_sums: WeakKeyDictionary[Ensemble, dict[tuple[int, int], SignedSum]] = WeakKeyDictionary()


@dataclass
class Record:
    """The sum to beat. The caller raises it, once it has accepted a point."""

    sum: SignedSum
    level: float = -math.inf


class _RisingGoal(Goal):
    """The goal of beating a record. The kernel itself decides the points of the rounding band."""

    def __init__(self, record: Record, shared: Memory) -> None:
        own = record.sum
        super().__init__(0, own.comparison, own.body.trees, shared, lambda _: True, narrow=False)
        self.record = record

    def install(self, shared: Memory) -> None:
        super().install(shared)
        own, level = self.record.sum, self.record.level
        shared.bound, shared.sure = own.band(level)
        shared.seeks_record, shared.record = 1, level
        shared.first_addend, shared.addend = own.start, view(own.addends)
        shared.adds_singles = int(own.body.base.itemsize == 4)


class RecordOracle(CellOracle):
    """Finds points that beat a record, whatever classes are asked for. Only `find` is offered.

    It has the form of an oracle so that the views for constraints and for dummy columns can wrap
    it. Set `record` before asking.
    """

    def __init__(self, model: Model, space: Space) -> None:
        self.model, self.space, self.name = model, space, "branch-and-bound"
        self.record: Record | None = None
        self._layout = Layout(model, space)
        self._driver: Driver | None = None
        self._goal: _RisingGoal | None = None
        self._paused: tuple[Region, float] | None = None
        """The region of a search that has stopped at a point, and the record that it had then."""

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        record, paused, self._paused = self.record, self._paused, None
        assert record is not None
        if self._driver is None:
            self._driver = Driver(self.space, self._layout.finished(deadline))
        if self._goal is None or self._goal.record is not record:
            self._goal, paused = _RisingGoal(record, self._driver.memory), None
        resume = paused is not None and _is_same(paused[0], region) and paused[1] < record.level
        found = self._driver.advance(region, self._goal, resume, deadline)
        if isinstance(found, Found):
            self._paused = region, record.level
        return found

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        raise NotImplementedError("a search for a record has no costs")


def _is_same(first: Region, second: Region) -> bool:
    """Say whether two regions that keep no feature have the same cells."""
    return not (first.kept or second.kept) and first.within == second.within
