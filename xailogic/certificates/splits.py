"""The checker for trees and sums of trees. All its arithmetic is on Python's whole numbers.

A proof cuts a box of cells into parts, and closes each part by one of three rules. "Why a proof
by splits is sound", in the manual's page on certificates, follows this file rule by rule.
"""

import operator
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from xailogic.certificates.claims import Rejected, require
from xailogic.certificates.needs import Need
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, Constraint, Not, Relation
from xailogic.features.space import CellSet, Space
from xailogic.models.model import Model

Step = list[Any]
"""A split is `["below", feature, cell]` or `["from", feature, cell]`, by the half that comes first.

A box is closed by `["empty"]`, `["bound", shares, rate, payments]` or `["replay"]`.
"""


class Forest(NamedTuple):
    """For each node, the feature that it tests or -1, where the test holds, and its children."""

    roots: list[int]
    feature: list[int]
    holds: list[CellSet]
    low: list[int]
    high: list[int]


@lru_cache(maxsize=2)
def forest_of(model: Model, space: Space) -> Forest:
    assert model.tree_body is not None
    shape = model.tree_body.trees
    # A leaf's test is -1, and so reads the last entry.
    features = [*(condition.feature for condition in model.conditions), -1]
    cells = [*(space.axes[c.feature].cells(c) for c in model.conditions), 0]
    tests = shape.test.tolist()
    tested = [features[test] for test in tests], [cells[test] for test in tests]
    return Forest(shape.roots.tolist(), *tested, shape.low.tolist(), shape.high.tolist())


class Prices:
    """What each cell of one feature costs."""

    def __init__(self, costs: Sequence[int]) -> None:
        order = sorted(range(len(costs)), key=costs.__getitem__)
        self.costs, self._rising = costs, [costs[cell] for cell in order]
        self._cheapest = [0, *accumulate((1 << cell for cell in order), operator.or_)]
        self._least: dict[CellSet, int] = {}

    def least(self, cells: CellSet) -> int:
        if cells not in self._least:
            count = bisect_left(self._cheapest, True, key=lambda some: some & cells != 0)
            self._least[cells] = self._rising[count - 1]
        return self._least[cells]

    def up_to(self, cost: int) -> CellSet:
        return self._cheapest[bisect_right(self._rising, cost)]


@dataclass(frozen=True, eq=False)
class Problem:
    """No point of `cells` costs at most `budget`, keeps the constraints, and is wanted.

    Every wanted point meets all the needs of one of the `ways`.
    """

    model: Model
    space: Space
    cells: list[CellSet]
    ways: list[list[Need]]
    is_wanted: Callable[[list[int]], bool]
    """Runs the model on a point, given by its cells."""
    constraints: Sequence[Constraint] = ()
    prices: Sequence[Prices] = ()
    """For each feature, or none if nothing costs anything."""
    budget: int = 0

    @cached_property
    def cells_of(self) -> Callable[[Condition], CellSet]:
        return cache(lambda test: self.space.axes[test.feature].cells(test))


def check(problem: Problem, proofs: Sequence[Sequence[Step]]) -> None:
    """Raises `Rejected` unless each way has steps, in pre-order, that close all of the box."""
    require(len(proofs) == len(problem.ways), f"it needs {len(problem.ways)} lists of steps")
    for needs, steps in zip(problem.ways, proofs, strict=True):
        waiting = [problem.cells]
        for number, (rule, *given) in enumerate(steps):
            require(waiting, "it goes on after its end")
            cells = waiting.pop()
            if rule in ("below", "from"):
                waiting += halves(problem, cells, *given)[:: 1 if rule == "from" else -1]
                continue
            require(rule in ("empty", "bound", "replay"), f"step {number} follows no rule")
            box = Box(problem, cells)
            closed = box.is_empty
            closed = closed or (rule == "bound" and box.falls_short(needs, *given))
            closed = closed or (rule == "replay" and box.is_refuted_by_replay(needs))
            require(closed, f"step {number} does not close its box")
        require(not waiting, "it leaves a box open")


def halves(problem: Problem, cells: list[CellSet], feature: int, cut: int) -> list[list[CellSet]]:
    """The box with the feature's cells under `cut`, and the box with the rest."""
    _whole([feature], len(cells))
    _whole([cut], problem.space.axes[feature].size)
    sides = cells[feature] & (1 << cut) - 1, cells[feature] & -1 << cut
    return [[*cells[:feature], side, *cells[feature + 1 :]] for side in sides]


def _whole(numbers: Sequence[Any], end: int = 1 << 8192) -> None:
    if numbers and not (
        set(map(type, numbers)) == {int} and 0 <= min(numbers) <= max(numbers) < end
    ):
        raise Rejected("a step has a number that is not whole, or is out of range")


class Box:
    """A part of a problem's box, without the cells that no point within the budget has."""

    def __init__(self, problem: Problem, cells: list[CellSet]) -> None:
        self.problem, self.cells = problem, cells
        self.spare = problem.budget if all(cells) else -1
        """What is left of the budget when each feature takes its cheapest cell."""
        if problem.prices and self.spare >= 0:
            self.spare -= sum(map(Prices.least, problem.prices, cells))
            self.cells = [
                own & prices.up_to(prices.least(own) + self.spare)
                for prices, own in zip(problem.prices, cells, strict=True)
            ]

    @property
    def is_empty(self) -> bool:
        """The first rule: no point is within the budget, or one constraint is false on all."""
        return self.spare < 0 or False in map(self.truth, self.problem.constraints)

    def truth(self, constraint: Constraint) -> bool | None:
        """The value that a constraint has throughout the box, or `None` if that is not plain."""
        if isinstance(constraint, Condition):
            own = self.cells[constraint.feature]
            holding = own & self.problem.cells_of(constraint)
            return True if holding == own else None if holding else False
        if isinstance(constraint, Relation):
            return self._compared(constraint)
        if isinstance(constraint, Not):
            return None if (truth := self.truth(constraint.part)) is None else not truth
        truths, deciding = set(map(self.truth, constraint.parts)), not isinstance(constraint, AllOf)
        return deciding if deciding in truths else None if None in truths else not deciding

    def _compared(self, relation: Relation) -> bool | None:
        """A sum is least and greatest at corners. A relation is false on a missing value."""
        least, most, complete = {}, {}, True
        for feature, factor in relation.terms:
            axis = self.problem.space.axes[feature]
            if not (own := self.cells[feature] & axis.present):
                return False
            complete &= own == self.cells[feature]
            ends = axis.ends(_first(own))[0], axis.ends(own.bit_length() - 1)[1]
            least[feature], most[feature] = ends if factor > 0 else ends[::-1]
        if not relation.holds(least):
            return False
        return True if complete and relation.holds(most) else None

    def _extra(self, feature: int, cells: CellSet, wider: CellSet) -> int:
        """How much more the cheapest of some cells costs than the cheapest of wider ones."""
        prices = self.problem.prices
        return prices[feature].least(cells) - prices[feature].least(wider) if prices else 0

    def leaves(self, tree: int) -> Iterator[tuple[int, dict[int, CellSet]]]:
        """The leaves that points within the budget reach, each with the cells that it narrows."""
        roots, tested, holds, low, high = self._forest
        waiting: list[tuple[int, dict[int, CellSet], int]] = [(roots[tree], {}, self.spare)]
        while waiting:
            node, path, spare = waiting.pop()
            while (feature := tested[node]) >= 0:
                own = path.get(feature) or self.cells[feature]
                if (true := own & holds[node]) in (0, own):
                    node = high[node] if true else low[node]
                    continue
                for child, side in ((low[node], own ^ true), (high[node], true)):
                    if (left := spare - self._extra(feature, side, own)) >= 0:
                        waiting.append((child, {**path, feature: side}, left))
                break
            else:
                yield node, path

    @cached_property
    def _forest(self) -> Forest:
        return forest_of(self.problem.model, self.problem.space)

    def falls_short(
        self, needs: list[Need], shares: list[int], rate: list[int], payments: list[list[int]]
    ) -> bool:
        """The second rule: no point's weights reach the needs' bounds, each taken in its share.

        A payment is `[tree, feature, cell, amount, cell, amount, ...]`. From each of its cells on,
        the tree pays the feature that amount. `rate` is a fraction, paid for each unit of cost.
        """
        _whole([*shares, *rate])
        (top, bottom), shared = rate, [p for p in zip(shares, needs, strict=True) if p[0]]
        require(bottom, "a rate divides by 0")
        paying: dict[int, list[tuple[int, list[tuple[CellSet, int]]]]] = {
            tree: [] for _, need in shared for tree in need.trees
        }
        rises: list[Counter[int]] = [Counter({0: 0}) for _ in self.cells]
        for payment in payments:
            _whole(payment)
            tree, feature = payment[:2]
            cuts, amounts = (
                [0, *payment[2::2], self.problem.space.axes[feature].size],
                payment[3::2],
            )
            require(tree in paying and cuts == sorted(cuts), "a payment is out of place")
            for cut, (before, after) in zip(cuts[1:-1], pairwise([0, *amounts]), strict=True):
                rises[feature][cut] += after - before
            runs = [(1 << end) - (1 << first) for first, end in pairwise(cuts)]
            paying[tree].append((feature, [*zip(runs, [0, *amounts], strict=True)]))
        kept = sum(self._kept(tree, shared, paid) for tree, paid in paying.items())
        earned = sum(self._earned(f, own, top, bottom) for f, own in enumerate(rises))
        bound = sum(share * need.bound for share, need in shared)
        return kept * bottom + earned + top * self.spare < bound * bottom

    def _kept(
        self,
        tree: int,
        shared: list[tuple[int, Need]],
        paid: list[tuple[int, list[tuple[CellSet, int]]]],
    ) -> int:
        """The most that a tree can have left of a leaf's weight, after paying."""
        least: dict[tuple[int, CellSet], int] = {}
        left = []
        for leaf, path in self.leaves(tree):
            weight = 0
            for share, need in shared:
                weight += share * need.weights.item(leaf)
            for place, (feature, runs) in enumerate(paid):
                own = path.get(feature) or self.cells[feature]
                if (place, own) not in least:
                    least[place, own] = min([amount for run, amount in runs if run & own])
                weight -= least[place, own]
            left.append(weight)
        return max(left)

    def _earned(self, feature: int, rises: Counter[int], top: int, bottom: int) -> int:
        """The most that a feature is paid in one cell, less its charge there, times `bottom`."""
        own, cuts = self.cells[feature], sorted(rises)
        runs = pairwise([*cuts, self.problem.space.axes[feature].size])
        return max(
            amount * bottom - top * self._extra(feature, cells, own)
            for (first, end), amount in zip(runs, accumulate(rises[c] for c in cuts), strict=True)
            if (cells := own & (1 << end) - (1 << first))
        )

    def is_refuted_by_replay(self, needs: list[Need]) -> bool:
        """The third rule: the box is one point that is not wanted, or one failing sum of leaves."""
        single = all(own.bit_count() == 1 for own in self.cells)
        if single and not self.problem.is_wanted([*map(_first, self.cells)]):
            return True
        reached = [[leaf for leaf, _ in self.leaves(t)] for t in range(len(self._forest.roots))]
        leaves = np.array([own[0] for own in reached], dtype=np.int64)
        settled = (need for need in needs if all(len(reached[t]) == 1 for t in need.trees))
        return any(need.fails(leaves) for need in settled)


def _first(cells: CellSet) -> int:
    return (cells & -cells).bit_length() - 1
