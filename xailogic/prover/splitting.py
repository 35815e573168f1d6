"""Writes proofs by splits, from the steps of branch and bound.

The kernel knows one inequality and a rounded budget. Where it comes upon a point that something
else rules out, the box is split around that point, and the kernel is asked about the rest.
"""

import threading
from functools import lru_cache
from itertools import pairwise

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import BITS
from xailogic.backends.branch_and_bound.layout import lay_out
from xailogic.backends.branch_and_bound.refutations import Closed, Split, refutation
from xailogic.backends.branch_and_bound.surrogates import separating
from xailogic.backends.oracle import Found, Region
from xailogic.certificates.claims import Rejected
from xailogic.certificates.needs import Need
from xailogic.certificates.splits import Box, Problem, Step, halves
from xailogic.encode.knowledge import conditions_in, related_in
from xailogic.features.space import CellSet, Space, members
from xailogic.models.model import Model
from xailogic.models.sums import Comparison
from xailogic.pairs.movement import Movement
from xailogic.solvers.deadline import Deadline

_COST_BITS = 59
_MOST_COMPARED = 500
"""How many points may break a relation between features before clauses are left to do better."""

_lock = threading.Lock()
"""A driver does one thing at a time."""


class Unsettled(Exception):
    """The proof depends on where, inside their cells, compared features lie, or on more of
    a gap than the difference of two sums."""


@lru_cache(maxsize=2)
def _driver(model: Model, space: Space) -> Driver:
    return Driver(space, lay_out(model, space))


def steps_for(problem: Problem, deadline: Deadline) -> list[list[Step]]:
    """A proof for each way. Raises `Rejected` if the problem has a solution."""
    with _lock:
        return [_Way(problem, needs, deadline).steps() for needs in problem.ways]


class _Way:
    def __init__(self, problem: Problem, needs: list[Need], deadline: Deadline) -> None:
        assert problem.model.tree_body is not None
        self.problem, self.needs, self.deadline = problem, needs, deadline
        self.trees, self.compared = problem.model.tree_body.trees, 0
        # Costs round down and the budget rounds up, so that the kernel's bounds hold of exact ones.
        self.cost_shift = shift = max(0, problem.budget.bit_length() - _COST_BITS)
        self.budget = -(-problem.budget >> shift)
        costs = [cost >> shift for own in problem.prices for cost in own.costs]
        self.costs = np.array([min(c, self.budget + 1) for c in costs], np.int64) if costs else None

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        waiting: list[tuple[list[CellSet], list[Ints]]] = [(self.problem.cells, [])]
        while waiting:
            self.deadline.check()
            cells, points = waiting.pop()
            if isinstance(outcome := self._settled(Box(self.problem, cells), points), list):
                steps += outcome
                continue
            steps.append(["below", *outcome])
            for half in reversed(halves(self.problem, cells, *outcome)):
                feature = outcome[0]
                waiting.append((half, [p for p in points if half[feature] >> p.item(feature) & 1]))
        return steps

    def _settled(self, box: Box, points: list[Ints]) -> list[Step] | tuple[int, int]:
        """The steps that close a box, or where to split it. It adds to the points known in it."""
        if box.is_empty:
            return [["empty"]]
        while True:
            if points and (split := self._against(box, points[-1])):
                return split
            if (shares := self._shares(points)) is None:
                return self._apart(box, points)
            if isinstance(outcome := self._searched(box, shares), list):
                return outcome
            points.append(outcome)

    def _against(self, box: Box, point: Ints) -> tuple[int, int] | None:
        """A split towards a box that is empty, if the point is too far or breaks a constraint."""
        problem, cells = self.problem, point.tolist()
        if (alone := Box(problem, [1 << cell for cell in cells])).spare < 0:
            for feature, (prices, cell) in enumerate(zip(problem.prices, cells, strict=True)):
                if cheaper := box.cells[feature] & prices.up_to(prices.costs[cell] - 1):
                    return feature, cell + (cheaper.bit_length() > cell)
        for constraint in problem.constraints:
            if alone.truth(constraint) is not False:
                continue
            for test in conditions_in([constraint]):
                holds, cell = problem.cells_of(test), cells[test.feature]
                if other := box.cells[test.feature] & (~holds if holds >> cell & 1 else holds):
                    below = other & (1 << cell) - 1
                    return test.feature, below.bit_length() or next(members(other))
            self.compared += 1
            if self.compared > _MOST_COMPARED:
                raise Unsettled
            return _beside(box, cells, related_in([constraint]))
        return None

    def _shares(self, points: list[Ints]) -> list[int] | None:
        """Shares of the needs under which none of the points reaches the bound."""
        if not points:
            # Of needs on the same sum, the one with the highest bound says all.
            return [int(not any(_implies(o, need) for o in self.needs)) for need in self.needs]
        if len(self.needs) < 2:
            return None
        reached = [self.problem.model.leaves_at(self.problem.space, point) for point in points]
        margins = [
            [int(n.weights[leaves].sum()) - n.bound for n in self.needs] for leaves in reached
        ]
        # Needs whose leaves are all exact have small weights, which are scaled as the kernel would.
        scales = [1 << max(0, BITS - self._span(need.weights)) for need in self.needs]
        shares = separating(
            (np.array(margins, object) * scales).clip(-4 << BITS, 4 << BITS).astype(int)
        )
        return None if shares is None else [*map(int.__mul__, shares.tolist(), scales)]

    def _apart(self, box: Box, points: list[Ints]) -> list[Step] | tuple[int, int]:
        """Split between points that no shares rule out together, or down to the last one."""
        problem, cells = self.problem, points[-1].tolist()
        if problem.is_wanted(cells):
            alone = Box(problem, [1 << cell for cell in cells])
            if None in map(alone.truth, problem.constraints):
                raise Unsettled
            if not alone.is_empty:
                raise Rejected("false")
        if isinstance(problem.model.body, Movement):
            raise Unsettled
        if (spread := np.ptp(points, axis=0)).any():
            feature = int(spread.argmax())
            return feature, int(min(p[feature] for p in points) + (spread[feature] + 1) // 2)
        if box.is_refuted_by_replay(self.needs):
            return [["replay"]]
        if (split := _beside(box, cells, [*range(len(cells))])) is None:
            raise Unsettled
        return split

    def _span(self, weights: Ints) -> int:
        return int(np.maximum.reduceat(abs(weights), self.trees.roots).sum()).bit_length()

    def _searched(self, box: Box, shares: list[int]) -> list[Step] | Ints:
        """The kernel's steps for the box, or the point that it finds."""
        problem, trees = self.problem, self.trees
        used = [(share, need) for share, need in zip(shares, self.needs, strict=True) if share]
        weights = sum((share * n.weights for share, n in used), np.zeros(len(trees.test), np.int64))
        bound = sum(share * need.bound for share, need in used)
        up, down = max(0, BITS - self._span(weights)), max(0, self._span(weights) - BITS)
        weights, bound = (-(-weights << up >> down)).astype(np.int64), bound << up >> down
        bound = max(-4 << BITS, min(4 << BITS, bound))
        counted = sorted({tree for _, need in used for tree in need.trees}) or [0]
        # Only on a single need can the kernel step past a near tie by itself.
        replays = len(self.needs) == 1
        comparison = Comparison(np.array(counted), weights, bound, 8 << BITS if replays else bound)

        def accepts(cells: Ints) -> bool:
            return not self.needs[0].fails(problem.model.leaves_at(problem.space, cells))

        anchor = np.array([next(members(own)) for own in box.cells], dtype=np.int64)
        region, driver = (
            Region(anchor, 0, dict(enumerate(box.cells))),
            _driver(problem.model, problem.space),
        )
        steps: list[Step] = []
        for step in refutation(
            driver, trees, comparison, region, accepts, self.deadline, self.costs, self.budget
        ):
            if isinstance(step, Found):
                return step.cells
            if isinstance(step, Split):
                steps.append(["below" if step.lower_first else "from", step.feature, step.cell])
            elif isinstance(step, Closed):
                top, bottom = step.rate.as_integer_ratio() if self.costs is not None else (0, 1)
                rate = [top << down, bottom << self.cost_shift]
                steps.append(["bound", [s << up for s in shares], rate, _paid(step.payments, down)])
            else:
                steps.append(["replay"])
        return steps


def _implies(need: Need, other: Need) -> bool:
    return need.bound > other.bound and np.array_equal(need.weights, other.weights)


def _beside(box: Box, cells: list[int], features: list[int]) -> tuple[int, int] | None:
    """A split next to a point, on the first of some features that has another cell."""
    for feature in features:
        if others := box.cells[feature] & ~(1 << cells[feature]):
            return feature, cells[feature] + (others.bit_length() > cells[feature])
    return None


def _paid(runs: Ints, shift: int) -> list[list[int]]:
    """The kernel's runs of cells, as a list of changes for each tree and feature."""
    if not len(runs):
        return []
    same = (runs[1:, :2] == runs[:-1, :2]).all(axis=1)
    changes = np.column_stack([runs[:, 2], runs[:, 4], runs[:, 3], np.zeros(len(runs), np.int64)])
    kept = np.ones(changes.shape, bool)
    kept[:-1, 2:] = ~(same & (runs[1:, 2] == runs[:-1, 3]))[:, None]
    kept = np.column_stack([np.append(True, ~same)] * 2 + [kept])
    flat = np.column_stack([runs[:, :2], changes])[kept].tolist()
    starts = np.append(0, kept.sum(axis=1).cumsum())[np.append(kept[:, 0], True)].tolist()
    payments = [flat[start:end] for start, end in pairwise(starts)]
    for payment in payments if shift else ():
        payment[3::2] = [amount << shift for amount in payment[3::2]]
    return payments
