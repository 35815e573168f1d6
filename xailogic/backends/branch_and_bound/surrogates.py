"""Surrogate relaxation: several inequalities at once, as a target class among many needs.

Any weighted sum of the inequalities holds wherever they all do, and the kernel can take one sum. So
look for weights that shut out the unwanted points found so far, and ask again. Where no weights do,
split the region between those points.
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
_ROUNDS = 60


class Beyond(Exception):
    """A question that the kernel cannot settle."""


class _Miss(NamedTuple):
    """An unwanted point, and how far it lies above each inequality's bound."""

    cells: Ints
    margins: list[int]


@dataclass(frozen=True)
class Conjunction:
    driver: Driver
    trees: Trees
    comparisons: Sequence[Comparison]
    leaves: Callable[[Ints], Ints]
    """The leaves that some cells reach."""
    is_wanted: Callable[[Ints], bool]
    """Whether the model gives some leaves a wanted class."""

    def improvements(self, region: Region, costs: Floats, deadline: Deadline) -> Iterator[Cheapest]:
        """Best first over parts of the region, each with a bound and its unwanted points."""
        starts, numbers = self.driver.space.offsets[:-1], itertools.count()
        best, least = None, math.inf
        if costs.any():
            # Best first finds its first point last, so get one in case time runs out.
            *_, (best, _, _) = self.improvements(region, np.zeros_like(costs), deadline)
            if best is None:
                yield Cheapest(None, least, final=True)
                return
            least = math.fsum(costs[starts + best].tolist())
            yield Cheapest(best, 0.0, final=False)
        parts: list[tuple[float, int, Region, list[_Miss]]] = [(0.0, 0, region, [])]
        while parts and parts[0][0] < least:
            bound, _, part, misses = heapq.heappop(parts)
            margins = np.array([miss.margins for miss in misses], dtype=np.int64)
            shares = separating(margins) if misses else np.ones(len(self.comparisons), np.int64)
            if shares is None:
                for half, inside in self._halves(part, misses, costs):
                    heapq.heappush(parts, (bound, -next(numbers) - 1, half, inside))
                continue
            miss = None
            for step in self.driver.improvements(
                part, [self._goal(shares)], costs, deadline, least
            ):
                if step.cells is not None:
                    leaves = self.leaves(step.cells)
                    if self.is_wanted(leaves):
                        best, least = step.cells, math.fsum(costs[starts + step.cells].tolist())
                    leads = [int(c.weights[leaves].sum()) - c.bound for c in self.comparisons]
                    miss = _Miss(step.cells, leads)
                yield Cheapest(best, min(bound, least), final=False)
            if miss is not None and step.bound < least:
                heapq.heappush(
                    parts, (max(bound, step.bound), -next(numbers) - 1, part, [*misses, miss])
                )
        yield Cheapest(best, least, final=True)

    def _goal(self, shares: Ints) -> Goal:
        parts = [(s, c) for s, c in zip(shares.tolist(), self.comparisons, strict=True) if s]
        bound = sum(share * comparison.bound for share, comparison in parts)
        weights = np.sum([share * comparison.weights for share, comparison in parts], axis=0)
        used = np.flatnonzero(np.bincount(np.concatenate([c.trees for _, c in parts])))
        blend = Comparison(used, weights, bound, bound)
        return Goal(0, blend, self.trees, self.driver.memory, lambda _: True)

    def _halves(
        self, part: Region, misses: list[_Miss], costs: Floats
    ) -> Iterator[tuple[Region, list[_Miss]]]:
        """Split on the feature whose cost differs most among the points."""
        space, cells = self.driver.space, np.array([miss.cells for miss in misses])
        if min(misses[-1].margins) >= 0 or not (differs := np.ptp(cells, axis=0) > 0).any():
            raise Beyond
        spread = costs[space.offsets[:-1] + cells].std(axis=0) + 1e-300 * cells.std(axis=0)
        feature = int(np.where(differs, spread, -1).argmax())
        cut = (int(cells[:, feature].min()) + int(cells[:, feature].max())) // 2
        allowed = part.within.get(feature, space.axes[feature].everything)
        for side in (allowed & ((2 << cut) - 1), allowed & (-2 << cut)):
            inside = [miss for miss in misses if side >> miss.cells.item(feature) & 1]
            yield part._replace(within={**part.within, feature: side}), inside


def separating(margins: Ints) -> Ints | None:
    """Whole shares of the inequalities under which every point fails, if any are soon found.

    `margins` has a row for each point: how far it lies above each inequality's bound.
    """
    directions = margins / np.maximum(1, abs(margins).max(axis=1, keepdims=True))
    # The inequalities that the least excluded point breaks gain weight, ever more gently.
    shares = (margins[-1] == margins[-1].min()) + 1e-9
    best, depth = shares, 0.0
    for round_ in range(_ROUNDS if len(margins) > 1 else 1):
        shares = shares / shares.sum()
        worst = (leads := directions @ shares).argmax()
        if leads[worst] < depth:
            best, depth = shares, leads[worst]
        shares = np.maximum(shares - directions[worst] / (3 + round_), 1e-9)
    whole: Ints = np.round(best / best.sum() * (1 << _SHARE_BITS)).astype(np.int64)
    # The kernel rounds the sum up again, so a point that barely fails would come back.
    return whole if (margins @ whole < -(1 << _SHARE_BITS + 16)).all() else None
