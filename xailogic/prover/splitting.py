"""Writing proofs by splits, from the steps of the kernel's branch and bound.

A *proof by splits* cuts a box of cells into parts, and shows that no point of any part meets some
*needs*, which are linear inequalities on the leaves (see `certificates/core/splits.py`). A *way* is
a list of needs that must hold together. The *kernel* is the compiled search.

The kernel knows one inequality and a rounded budget. A problem may have several needs, constraints
and an exact budget. So the needs are added up in *shares*, and where the kernel finds a point that
something else rules out, the box is split around that point and the kernel is asked again.
"""

import threading
from functools import lru_cache
from itertools import pairwise
from typing import cast

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import BITS
from xailogic.backends.branch_and_bound.layout import lay_out
from xailogic.backends.branch_and_bound.refutations import Closed, Split, refutation
from xailogic.backends.branch_and_bound.surrogates import separating
from xailogic.backends.oracle import Found, Region
from xailogic.certificates.core.constraints import Relation, atoms
from xailogic.certificates.core.features import CellSet, Space, members
from xailogic.certificates.core.forest import LEAF, Forest
from xailogic.certificates.core.needs import Need
from xailogic.certificates.core.splits import Part, Problem, Step, halves
from xailogic.certificates.library import library_space
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, FeatureKind
from xailogic.models.model import Model
from xailogic.models.sums import Comparison, Vote
from xailogic.models.trees import Trees
from xailogic.solvers.deadline import Deadline

_COST_BITS = 59
"""The most bits that the kernel's budget may have."""
_MOST_COMPARED = 500
"""How many points may break a relation between features before clauses are left to do better."""

_lock = threading.Lock()
"""A driver does one thing at a time."""


class Unsettled(Exception):
    """Splits cannot prove the claim, though it may be true.

    It depends on where two compared features lie inside their cells, or on more of a gap than the
    difference of two sums shows.
    """


class Refuted(Exception):
    """The claim is false, as the point in `cells` shows."""

    def __init__(self, cells: list[int]) -> None:
        super().__init__(cells)
        self.cells = cells


@lru_cache(maxsize=2)
def _driver(forest: Forest, space: Space) -> tuple[Driver, Trees]:
    """Lay a forest out for the kernel, which needs only its shape and its cells."""
    features = tuple(
        Feature(str(index), cast(FeatureKind, own.kind), categories=(*range(len(own.categories)),))
        for index, own in enumerate(axis.feature for axis in space.axes)
    )
    trees = Trees(forest.roots, forest.test, forest.low, forest.low + (forest.test != LEAF))
    body = Vote(trees, "brt", np.zeros(len(forest.test), object), (1,) * len(forest.roots))
    model = Model(features, (0, 1), tuple(Condition(*own) for own in forest.conditions), body)
    cells = library_space(space, features)
    return Driver(cells, lay_out(model, cells)), trees


def steps_for(problem: Problem, deadline: Deadline, is_loose: bool = False) -> list[list[Step]]:
    """Return a proof for each of a problem's ways, or raise `Refuted` or `Unsettled`.

    With `is_loose`, many unwanted points may meet the needs, so the first ends the search.
    """
    with _lock:
        return [_Way(problem, needs, deadline, is_loose).steps() for needs in problem.ways]


class _Way:
    """The search for a proof that no point of a problem's box meets one list of needs."""

    def __init__(
        self, problem: Problem, needs: list[Need], deadline: Deadline, is_loose: bool
    ) -> None:
        self.problem, self.needs, self.deadline, self.is_loose = problem, needs, deadline, is_loose
        self.compared = 0
        """How many of the points found have broken a relation."""
        # Costs round down and the budget rounds up, so that the kernel's bounds hold of exact ones.
        self.cost_shift = shift = max(0, problem.budget.bit_length() - _COST_BITS)
        self.budget = -(-problem.budget >> shift)
        costs = [cost >> shift for own in problem.prices for cost in own.costs]
        self.costs = np.array([min(c, self.budget + 1) for c in costs], np.int64) if costs else None

    def _leaves(self, cells: Ints) -> Ints:
        return self.problem.forest.leaves(self.problem.space.point(cells.tolist()))

    def steps(self) -> list[Step]:
        """Return the steps in pre-order. Each box that waits has the points known to lie in it."""
        steps: list[Step] = []
        waiting: list[tuple[list[CellSet], list[Ints]]] = [(self.problem.cells, [])]
        while waiting:
            self.deadline.check()
            cells, points = waiting.pop()
            if isinstance(outcome := self._settled(Part(self.problem, cells), points), list):
                steps += outcome
                continue
            steps.append(["below", *outcome])
            for half in reversed(halves(self.problem, cells, *outcome)):
                feature = outcome[0]
                waiting.append((half, [p for p in points if half[feature] >> p.item(feature) & 1]))
        return steps

    def _settled(self, box: Part, points: list[Ints]) -> list[Step] | tuple[int, int]:
        """Return the steps that close a box, or where to split it. New points join `points`."""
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

    def _against(self, box: Part, point: Ints) -> tuple[int, int] | None:
        """If a point is too far or breaks a constraint, return a split towards an empty box."""
        problem, cells = self.problem, point.tolist()
        if (alone := Part(problem, [1 << cell for cell in cells])).spare < 0:
            for feature, (prices, cell) in enumerate(zip(problem.prices, cells, strict=True)):
                if cheaper := box.cells[feature] & prices.up_to(prices.costs[cell] - 1):
                    return feature, cell + (cheaper.bit_length() > cell)
        for constraint in problem.constraints:
            if alone.truth(constraint) is not False:
                continue
            related: set[int] = set()
            for test in atoms([constraint]):
                if isinstance(test, Relation):
                    related.update(feature for feature, _ in test.terms)
                    continue
                holds, cell = problem.cells_of(test), cells[test.feature]
                if other := box.cells[test.feature] & (~holds if holds >> cell & 1 else holds):
                    below = other & (1 << cell) - 1
                    return test.feature, below.bit_length() or next(members(other))
            self.compared += 1
            if self.compared > _MOST_COMPARED:
                raise Unsettled
            return _beside(box, cells, sorted(related))
        return None

    def _shares(self, points: list[Ints]) -> list[int] | None:
        """Return shares of the needs under which none of the points reaches the bound."""
        if not points:
            # Of needs on the same sum, the one with the highest bound says all.
            return [int(not any(_implies(o, need) for o in self.needs)) for need in self.needs]
        if len(self.needs) < 2:
            return None
        reached = list(map(self._leaves, points))
        margins = [
            [int(n.weights[leaves].sum()) - n.bound for n in self.needs] for leaves in reached
        ]
        # Needs whose leaves are all exact have small weights, which are scaled as the kernel would.
        scales = [1 << max(0, BITS - self._span(need.weights)) for need in self.needs]
        shares = separating(
            (np.array(margins, object) * scales).clip(-4 << BITS, 4 << BITS).astype(int)
        )
        return None if shares is None else [*map(int.__mul__, shares.tolist(), scales)]

    def _apart(self, box: Part, points: list[Ints]) -> list[Step] | tuple[int, int]:
        """Split between points that no shares rule out together, or down to the last one."""
        problem, cells = self.problem, points[-1].tolist()
        if problem.is_wanted(cells):
            alone = Part(problem, [1 << cell for cell in cells])
            if None in map(alone.truth, problem.constraints):
                raise Unsettled
            if not alone.is_empty:
                raise Refuted(cells)
        if self.is_loose:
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
        """Return how many bits a sum of one weight from each tree can need."""
        return int(np.maximum.reduceat(abs(weights), self.problem.forest.roots).sum()).bit_length()

    def _searched(self, box: Part, shares: list[int]) -> list[Step] | Ints:
        """Return the kernel's steps for a box, or the point that it finds."""
        driver, trees = _driver(self.problem.forest, self.problem.space)
        used = [(share, need) for share, need in zip(shares, self.needs, strict=True) if share]
        weights = sum((share * n.weights for share, n in used), np.zeros(len(trees.test), np.int64))
        bound = sum(share * need.bound for share, need in used)
        # The kernel works best when the sum spans `BITS` bits. Weights round up and the bound down.
        up, down = max(0, BITS - self._span(weights)), max(0, self._span(weights) - BITS)
        weights, bound = (-(-weights << up >> down)).astype(np.int64), bound << up >> down
        bound = max(-4 << BITS, min(4 << BITS, bound))
        counted = sorted({tree for _, need in used for tree in need.trees}) or [0]
        # Only on a single need can the kernel step past a near tie by itself.
        replays = len(self.needs) == 1
        comparison = Comparison(np.array(counted), weights, bound, 8 << BITS if replays else bound)

        def accepts(cells: Ints) -> bool:
            return not self.needs[0].fails(self._leaves(cells))

        anchor = np.array([next(members(own)) for own in box.cells], dtype=np.int64)
        region = Region(anchor, 0, dict(enumerate(box.cells)))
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
    """Return whether one need is the other with a higher bound."""
    return need.bound > other.bound and np.array_equal(need.weights, other.weights)


def _beside(box: Part, cells: list[int], features: list[int]) -> tuple[int, int] | None:
    """Return a split next to a point, on the first of some features that has another cell."""
    for feature in features:
        if others := box.cells[feature] & ~(1 << cells[feature]):
            return feature, cells[feature] + (others.bit_length() > cells[feature])
    return None


def _paid(runs: Ints, shift: int) -> list[list[int]]:
    """Turn the kernel's rows of (tree, feature, first cell, end cell, amount) into payments."""
    if not len(runs):
        return []
    # Each run gives two changes: to its amount at its first cell, and back to 0 at its end. The
    # second is left out where the next run starts there. A payment names its tree and feature once.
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
