"""Searching half-spaces of a combination's sums with the kernel, and judging the points found.

A combination's class depends on several sums of trees, its *addends*, each scaled to run from 0 to
1. A *half-space* is one linear inequality on those sums, which is all that the *kernel* (the
compiled branch and bound) can search for. `spatial.py` chooses the half-spaces.

A point that the kernel finds is *wanted* if the model gives it one of the classes asked for, and is
otherwise a *miss*. An addend's *ceiling* is a proved upper bound on its sum in the region.
"""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import Goal
from xailogic.backends.branch_and_bound.sum_boxes import Needs
from xailogic.backends.oracle import Classes, FeatureSet, Region
from xailogic.kernel.memory import EXHAUSTED, FOUND, PAUSED
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.model import Model
from xailogic.models.sums import Comparison
from xailogic.solvers.deadline import Deadline

_RECENT = 60
"""How many of the latest misses guide a step, besides those that the step itself finds."""
_MOST_REFUSED = 30
"""How many unwanted points of a half-space are refused one by one, before giving up on it."""
_HEADROOM = 0.002
"""How far above an addend's best known sum, as a share of its range, a ceiling is first tried."""

Points = Generator[Ints, None, bool]
"""Yields ever cheaper wanted points, and returns whether it is proved that no more exist."""


class Miss(NamedTuple):
    """An unwanted point, with its scaled sums."""

    cells: Ints
    sums: Floats
    cost: float


@dataclass
class HalfSpaces:
    """Runs the kernel for one spatial search, and keeps its misses and its best cost.

    With `costs`, only the points that cost less than `least`, the best cost so far, count.
    """

    model: Model
    body: SeparableForest
    driver: Driver
    needs: Needs
    wanted: Classes
    misses: list[Miss]
    deadline: Deadline
    costs: Floats | None = None
    least: float = math.inf
    core: FeatureSet = 0
    """The features whose limits its proofs have relied on."""
    floor: float = 0.0
    """A lower bound on the cost of the points in the half-space that was searched last."""
    work: int = 0
    """The kernel's count of its own work, over all the searches."""
    _saving: float = 0.5
    """The share of the cost that the next wanted point is first asked to save."""

    def cost(self, cells: Ints) -> float:
        """Return the total cost of a point's cells, or 0 in a search without costs."""
        starts = self.driver.space.offsets[:-1]
        return 0.0 if self.costs is None else math.fsum(self.costs[starts + cells].tolist())

    def leaves(self, cells: Ints) -> Ints:
        """Return the leaf that a point reaches in each tree."""
        truth = self.model.inner.table.on(self.driver.space.point(cells)[None])
        return np.asarray(self.body.trees.reach(truth)[0])

    @property
    def first_recent_miss(self) -> int:
        """The position from which the misses are recent enough to be worth looking at."""
        return max(0, len(self.misses) - _RECENT)

    def misses_in(self, region: Region, first: int) -> list[Miss]:
        """List the misses, from position `first` on, that lie in a region and are cheap enough."""
        return [
            miss
            for miss in self.misses[first:]
            if miss.cost < self.least and region.admits(miss.cells)
        ]

    def _is_wanted(self, cells: Ints) -> bool:
        """Replay a point on the model, and record it as the best point or as a miss."""
        sums = self.needs.scaled_sums(leaves := self.leaves(cells))
        if self.needs.looks_good(sums) and self.body.label(leaves[None])[0] in self.wanted:
            self.least = min(self.least, self.cost(cells))
            return True
        self.misses.append(Miss(cells, sums, self.cost(cells)))
        return False

    def _goal(
        self, half_space: Comparison, accepts: Callable[[Ints], bool] = lambda _: True
    ) -> Goal:
        """Prepare a half-space for the kernel. `accepts` may refuse the points that it finds."""
        return Goal(0, half_space, self.body.trees, self.driver.memory, accepts, narrow=False)

    def _run(self, region: Region, goal: Goal, below: float, patient: bool) -> tuple[int, Ints]:
        """Search for a point that costs under `below`. Unless `patient`, stop after one box."""
        steps = self.driver.attempt(region, goal, self.costs, below, self.deadline)
        outcome, cells = next(step for step in steps if not (patient and step[0] == PAUSED))
        self.work += self.driver.memory.work
        if outcome == EXHAUSTED:
            self.core |= self.driver.core
        return outcome, cells

    def search(self, region: Region, half_space: Comparison) -> Points:
        """Search a half-space until it is proved empty, or gives a miss or some wanted points."""
        goal = self._goal(half_space)
        outcome, cells = self._run(region, goal, self.least, patient=True)
        self.floor = self.driver.floor
        if outcome == FOUND and self._is_wanted(cells):
            yield cells
            yield from self._cheaper(region, goal)
        return outcome == EXHAUSTED

    def _cheaper(self, region: Region, goal: Goal) -> Iterator[Ints]:
        """Look briefly for cheaper wanted points.

        The kernel's local search spends all its budget. So the budget is cut by a share, which
        shrinks after each failure.
        """
        saving, starting_cost = self._saving, self.least
        while saving > self._saving / (100 if self.least < starting_cost else 4):
            outcome, cells = self._run(region, goal, self.least * (1 - saving), patient=False)
            if outcome == FOUND and self._is_wanted(cells):
                yield cells
            else:
                saving /= 3
        # Next time, start from about twice the share that was saved this time.
        self._saving = min(0.5, max(1e-6, self._saving / 3, 2 * (1 - self.least / starting_cost)))

    def enumerate(self, region: Region, half_space: Comparison) -> Points:
        """Search a half-space that should hold few misses, by refusing them one by one.

        Only the first two new misses are kept.
        """
        misses_to_keep = len(self.misses) + 2

        def accepts(cells: Ints) -> bool:
            # Accepting a miss is how the search is made to give up.
            return self._is_wanted(cells) or len(self.misses) > misses_to_keep + _MOST_REFUSED

        # The kernel refuses a point with all that reach its leaves, so every tree must count.
        goal = self._goal(replace(half_space, trees=np.arange(len(self.body.trees))), accepts)
        while True:
            cost_before = self.least
            outcome, cells = self._run(region, goal, cost_before, patient=True)
            if self.least < cost_before:
                yield cells
            else:
                del self.misses[misses_to_keep:]
                return outcome == EXHAUSTED

    def lower_ceilings(self, region: Region, ceilings: Floats) -> Iterator[Ints]:
        """Lower each addend's ceiling to about the most that its sum can be in a region.

        Wanted points that turn up on the way are yielded.
        """
        known = self.misses_in(region, self.first_recent_miss)
        for addend in range(len(ceilings)):
            headroom = _HEADROOM
            while True:
                known_sums = (miss.sums.item(addend) for miss in known if miss.cost < self.least)
                if (level := max(known_sums, default=0.0) + headroom) >= ceilings[addend]:
                    break
                goal, first = self._goal(self.needs.one_sum(addend, level)), len(self.misses)
                outcome, cells = self._run(region, goal, self.least, patient=False)
                if outcome == EXHAUSTED:
                    ceilings[addend] = level
                elif outcome == PAUSED:
                    headroom *= 2
                elif self._is_wanted(cells):
                    yield cells
                    yield from self._cheaper(region, goal)
                known += self.misses[first:]
