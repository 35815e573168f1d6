"""Surrogate relaxation (Glover, 1968): searching for a point that meets several inequalities.

To be the target class among many, a class must beat every other, but the *kernel* (the compiled
branch and bound) takes only one inequality. Any weighted sum of the inequalities, a *surrogate*,
holds wherever they all do. So the kernel searches a surrogate. A point that it finds but that has
the wrong class is a *miss*, and the next surrogate is weighted to exclude all the misses so far.
Where no weights do that, the region is split between the misses.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import Goal
from xailogic.backends.oracle import Cheapest, Region
from xailogic.models.sums import Comparison
from xailogic.models.trees import Trees
from xailogic.solvers.deadline import Deadline

_SHARE_BITS = 12
"""The weights of a surrogate total about 2 to this power."""
_ROUNDS = 60
"""How many steps of descent `separating` takes."""


class NeedsSolver(Exception):
    """Raised when the kernel cannot settle a question, which then goes to a solver."""


class _Miss(NamedTuple):
    """An unwanted point, and how far its sum lies above each inequality's bound."""

    cells: Ints
    margins: list[int]


@dataclass(frozen=True)
class Conjunction:
    """Inequalities that must all hold for a wanted class."""

    driver: Driver
    trees: Trees
    comparisons: Sequence[Comparison]
    leaves: Callable[[Ints], Ints]
    """Returns the leaves that a point reaches."""
    is_wanted: Callable[[Ints], bool]
    """Says whether the model gives those leaves a wanted class."""

    def improvements(self, region: Region, costs: Floats, deadline: Deadline) -> Iterator[Cheapest]:
        """Yield ever cheaper wanted points and higher bounds, of which the last is final.

        The search is best first, over parts of the region, each with a lower bound and its misses.
        """
        starts, age = self.driver.space.offsets[:-1], itertools.count()
        best, best_cost = None, math.inf
        if costs.any():
            # Best first finds its first point last, so get one in case time runs out.
            *_, (best, _, _) = self.improvements(region, np.zeros_like(costs), deadline)
            if best is None:
                yield Cheapest(None, best_cost, final=True)
                return
            best_cost = math.fsum(costs[starts + best].tolist())
            yield Cheapest(best, 0.0, final=False)
        # Among parts with equal bounds, the newest goes first.
        parts: list[tuple[float, int, Region, list[_Miss]]] = [(0.0, 0, region, [])]
        while parts and parts[0][0] < best_cost:
            bound, _, part, misses = heapq.heappop(parts)
            margins = np.array([miss.margins for miss in misses], dtype=np.int64)
            shares = separating(margins) if misses else np.ones(len(self.comparisons), np.int64)
            if shares is None:
                for half, inside in self._halves(part, misses, costs):
                    heapq.heappush(parts, (bound, -next(age) - 1, half, inside))
                continue
            miss = None
            for step in self.driver.improvements(
                part, [self._goal(shares)], costs, deadline, best_cost
            ):
                if step.cells is not None:
                    leaves = self.leaves(step.cells)
                    if self.is_wanted(leaves):
                        best, best_cost = step.cells, math.fsum(costs[starts + step.cells].tolist())
                    surpluses = [int(c.weights[leaves].sum()) - c.bound for c in self.comparisons]
                    miss = _Miss(step.cells, surpluses)
                yield Cheapest(best, min(bound, best_cost), final=False)
            if miss is not None and step.bound < best_cost:
                heapq.heappush(
                    parts, (max(bound, step.bound), -next(age) - 1, part, [*misses, miss])
                )
        yield Cheapest(best, best_cost, final=True)

    def _goal(self, shares: Ints) -> Goal:
        """Return the surrogate that adds the inequalities with these weights."""
        weighted = zip(shares.tolist(), self.comparisons, strict=True)
        parts = [(share, comparison) for share, comparison in weighted if share]
        bound = sum(share * comparison.bound for share, comparison in parts)
        weights = np.sum([share * comparison.weights for share, comparison in parts], axis=0)
        used = np.flatnonzero(np.bincount(np.concatenate([c.trees for _, c in parts])))
        surrogate = Comparison(used, weights, bound, bound)
        return Goal(0, surrogate, self.trees, self.driver.memory, lambda _: True)

    def _halves(
        self, part: Region, misses: list[_Miss], costs: Floats
    ) -> Iterator[tuple[Region, list[_Miss]]]:
        """Split a part on the feature whose cost differs most among its misses, and share them out.

        Raise `NeedsSolver` if the last miss fails only by rounding, or if the misses are all alike.
        """
        space, cells = self.driver.space, np.array([miss.cells for miss in misses])
        differs = np.ptp(cells, axis=0) > 0
        if min(misses[-1].margins) >= 0 or not differs.any():
            raise NeedsSolver
        # The tiny second term decides when the costs do not differ at all.
        spread = costs[space.offsets[:-1] + cells].std(axis=0) + 1e-300 * cells.std(axis=0)
        feature = int(np.where(differs, spread, -1).argmax())
        cut = (int(cells[:, feature].min()) + int(cells[:, feature].max())) // 2
        allowed = part.within.get(feature, space.axes[feature].everything)
        up_to_cut = (2 << cut) - 1
        for side in (allowed & up_to_cut, allowed & ~up_to_cut):
            inside = [miss for miss in misses if side >> miss.cells.item(feature) & 1]
            yield part._replace(within={**part.within, feature: side}), inside


def separating(margins: Ints) -> Ints | None:
    """Find whole weights under which the surrogate excludes every point, or give up with `None`.

    `margins` has a row for each point, of how far it lies above each inequality's bound. The method
    is a projected subgradient descent, which is much like the perceptron's.
    """
    directions = margins / np.maximum(1, abs(margins).max(axis=1, keepdims=True))
    # The inequalities that the least excluded point breaks gain weight, ever more gently.
    shares = (margins[-1] == margins[-1].min()) + 1e-9
    best, depth = shares, 0.0
    for round_ in range(_ROUNDS if len(margins) > 1 else 1):
        shares = shares / shares.sum()
        surpluses = directions @ shares
        worst = surpluses.argmax()
        if surpluses[worst] < depth:
            best, depth = shares, surpluses[worst]
        shares = np.maximum(shares - directions[worst] / (3 + round_), 1e-9)
    whole: Ints = np.round(best / best.sum() * (1 << _SHARE_BITS)).astype(np.int64)
    # The kernel rounds the sum up again, so a point that barely fails would come back.
    return whole if (margins @ whole < -(1 << (_SHARE_BITS + 16))).all() else None
