"""Checks a proof by splits, which shows that no point of a box meets some needs.

The proof is the tree of a branch and bound. It cuts a box of cells into parts, and closes each part
by one of three rules. The bound is a Lagrangian decomposition, whose multipliers, the *payments*,
are part of the proof. All arithmetic is on whole numbers. "Why a proof by splits is sound", in the
manual's page on certificates, follows this file rule by rule.
"""

import operator
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from xailogic.certificates.core.constraints import Constraint, Relation
from xailogic.certificates.core.features import Box, CellSet, Condition, Space, members
from xailogic.certificates.core.forest import LEAF, Forest, over_cells
from xailogic.certificates.core.needs import Need
from xailogic.certificates.core.parsing import Rejected, require, typed

Step = list[Any]
"""A rule's name and its arguments. A split is "below" or "from", by the half that comes first."""
_Payment = tuple[int, list[tuple[CellSet, int]]]
"""A feature, and the amount that one tree pays it in each run of cells."""
_LENGTHS = {"below": 2, "from": 2, "empty": 0, "bound": 3, "replay": 0}


class Prices:
    """What each cell of one feature costs."""

    def __init__(self, costs: Sequence[int]) -> None:
        order = sorted(range(len(costs)), key=costs.__getitem__)
        self.costs, self._rising = costs, [costs[cell] for cell in order]
        self._cheapest = [0, *accumulate((1 << cell for cell in order), operator.or_)]
        self._least: dict[CellSet, int] = {}

    def least(self, cells: CellSet) -> int:
        """Return the cost of the cheapest of some cells."""
        if cells not in self._least:
            count = bisect_left(self._cheapest, True, key=lambda some: some & cells != 0)
            self._least[cells] = self._rising[count - 1]
        return self._least[cells]

    def up_to(self, cost: int) -> CellSet:
        """Return the cells that cost at most so much."""
        return self._cheapest[bisect_right(self._rising, cost)]


@dataclass(frozen=True, eq=False)
class Problem:
    """The claim that no point of `cells` is wanted, keeps the constraints and is within budget.

    `is_wanted` runs the model on a point's cells. A wanted point meets all the needs of some way.
    """

    forest: Forest
    space: Space
    cells: list[CellSet]
    ways: list[list[Need]]
    is_wanted: Callable[[list[int]], bool]
    constraints: Sequence[Constraint] = ()
    prices: Sequence[Prices] = ()
    """The prices of each feature, or none if nothing costs anything."""
    budget: int = 0

    @cached_property
    def cells_of(self) -> Callable[[Condition], CellSet]:
        return cache(lambda test: self.space.axes[test.feature].cells(test))


def check(problem: Problem, proofs: Any) -> None:
    """Raise `Rejected` unless each way has steps, in pre-order, that close all of the box."""
    count = len(problem.ways)
    require(len(typed(proofs, list, "it")) == count, f"it needs {count} lists of steps")
    for needs, steps in zip(problem.ways, proofs, strict=True):
        waiting = [problem.cells]
        for number, (rule, *given) in enumerate(steps):
            require(waiting, "it goes on after its end")
            require(_LENGTHS.get(rule) == len(given), f"step {number} follows no rule")
            cells = waiting.pop()
            if rule in ("below", "from"):
                lower, upper = halves(problem, cells, *given)
                waiting += [upper, lower] if rule == "below" else [lower, upper]
                continue
            part = Part(problem, cells)
            closed = part.is_empty
            closed = closed or (rule == "bound" and part.falls_short(needs, *given))
            closed = closed or (rule == "replay" and part.is_refuted_by_replay(needs))
            require(closed, f"step {number} does not close its box")
        require(not waiting, "it leaves a box open")


def halves(problem: Problem, cells: list[CellSet], feature: int, cut: int) -> list[list[CellSet]]:
    """Return the box with the feature's cells under `cut`, and the box with the rest."""
    _require_whole([feature], len(cells))
    _require_whole([cut], problem.space.axes[feature].size)
    lower = cells[feature] & _run(0, cut)
    sides = lower, cells[feature] ^ lower
    return [[*cells[:feature], side, *cells[feature + 1 :]] for side in sides]


def _run(first: int, end: int) -> CellSet:
    """Return the cells from `first` up to, but not including, `end`."""
    return (1 << end) - (1 << first)


def _require_whole(numbers: Sequence[Any], end: int = 1 << 8192) -> None:
    if numbers and (set(map(type, numbers)) != {int} or min(numbers) < 0 or max(numbers) >= end):
        raise Rejected("a step has a number that is not whole, or is out of range")


class Part:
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
        """Return the value that a constraint has throughout, or `None` if that is not plain."""
        if isinstance(constraint, Condition):
            own = self.cells[constraint.feature]
            holding = own & self.problem.cells_of(constraint)
            return holding == own if holding in (0, own) else None
        if isinstance(constraint, Relation):
            return self._relation_truth(constraint)
        truths = set(map(self.truth, constraint.parts))
        # One false part decides "all", and one true part decides "any" or "none".
        if (constraint.word != "all") in truths:
            return constraint.word == "any"
        return None if None in truths else constraint.word != "any"

    def _relation_truth(self, relation: Relation) -> bool | None:
        """Try a relation at the two corners of the box where its sum is least and greatest."""
        least, most, never_missing = {}, {}, True
        for feature, factor in relation.terms:
            axis = self.problem.space.axes[feature]
            if not (own := self.cells[feature] & axis.present):
                return False
            never_missing &= own == self.cells[feature]
            ends = axis.least[next(members(own))], axis.greatest[own.bit_length() - 1]
            least[feature], most[feature] = ends if factor > 0 else ends[::-1]
        if not relation.holds(least):
            return False
        return True if never_missing and relation.holds(most) else None

    def _extra(self, feature: int, cells: CellSet, wider: CellSet) -> int:
        """Return how much more the cheapest of some cells costs than the cheapest of wider ones."""
        prices = self.problem.prices
        return prices[feature].least(cells) - prices[feature].least(wider) if prices else 0

    def leaves(self, tree: int) -> Iterator[tuple[int, Box]]:
        """Yield the leaves that points within the budget reach, each with the cells on its path."""
        roots, tested, holds, low = over_cells(self.problem.forest, self.problem.space)
        waiting: list[tuple[int, Box, int]] = [(roots[tree], {}, self.spare)]
        while waiting:
            node, path, spare = waiting.pop()
            while (feature := tested[node]) != LEAF:
                own = path.get(feature) or self.cells[feature]
                if (true := own & holds[node]) in (0, own):
                    node = low[node] + 1 if true else low[node]
                    continue
                for child, side in ((low[node], own ^ true), (low[node] + 1, true)):
                    if (left := spare - self._extra(feature, side, own)) >= 0:
                        waiting.append((child, {**path, feature: side}, left))
                break
            else:
                yield node, path

    def falls_short(
        self, needs: list[Need], shares: list[int], rate: list[int], payments: list[list[int]]
    ) -> bool:
        """Apply the second rule: no point's weights reach the needs' bounds, taken in shares.

        A payment is `[tree, feature, cell, amount, cell, amount, ...]`. From each of its cells on,
        the tree pays the feature that amount. `rate` is a fraction, paid for each unit of cost.
        """
        _require_whole([*shares, *rate])
        top, bottom = rate
        require(bottom, "a rate divides by 0")
        shared = [(share, need) for share, need in zip(shares, needs, strict=True) if share]
        paying: dict[int, list[_Payment]] = {tree: [] for _, need in shared for tree in need.trees}
        # For each feature, by how much the total that it is paid rises at some cells.
        rises: list[Counter[int]] = [Counter({0: 0}) for _ in self.cells]
        for payment in payments:
            _require_whole(payment)
            tree, feature = payment[:2]
            cuts = [0, *payment[2::2], self.problem.space.axes[feature].size]
            amounts = [0, *payment[3::2]]
            require(tree in paying and cuts == sorted(cuts), "a payment is out of place")
            for cut, (before, after) in zip(cuts[1:-1], pairwise(amounts), strict=True):
                rises[feature][cut] += after - before
            runs = [_run(first, end) for first, end in pairwise(cuts)]
            paying[tree].append((feature, list(zip(runs, amounts, strict=True))))
        kept = sum(self._kept(tree, shared, paid) for tree, paid in paying.items())
        earned = sum(self._earned(feature, own, top, bottom) for feature, own in enumerate(rises))
        bound = sum(share * need.bound for share, need in shared)
        return kept * bottom + earned + top * self.spare < bound * bottom

    def _kept(self, tree: int, shared: list[tuple[int, Need]], paid: list[_Payment]) -> int:
        """Return the most that a tree can have left of a leaf's weight, after paying."""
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
        """Return the most that a feature is paid in a cell, less its charge, times `bottom`."""
        own, cuts = self.cells[feature], sorted(rises)
        runs = pairwise([*cuts, self.problem.space.axes[feature].size])
        amounts = accumulate(rises[cut] for cut in cuts)
        return max(
            amount * bottom - top * self._extra(feature, cells, own)
            for (first, end), amount in zip(runs, amounts, strict=True)
            if (cells := own & _run(first, end))
        )

    def is_refuted_by_replay(self, needs: list[Need]) -> bool:
        """Apply the third rule: the box is one unwanted point, or has one sum that fails."""
        is_point = all(own.bit_count() == 1 for own in self.cells)
        if is_point and not self.problem.is_wanted([own.bit_length() - 1 for own in self.cells]):
            return True
        trees = range(len(self.problem.forest.roots))
        reached = [[leaf for leaf, _ in self.leaves(tree)] for tree in trees]
        leaves = np.array([own[0] for own in reached], dtype=np.int64)
        settled = (need for need in needs if all(len(reached[tree]) == 1 for tree in need.trees))
        return any(need.fails(leaves) for need in settled)
