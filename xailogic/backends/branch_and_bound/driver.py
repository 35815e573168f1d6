"""Runs the kernel on a region: for any point, or for ever cheaper ones."""

import math
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.branch_and_bound.costs import Unit, rescale
from xailogic.backends.branch_and_bound.goals import BITS, Goal
from xailogic.backends.oracle import (
    ChangeScores,
    Cheapest,
    Empty,
    FeatureSet,
    Found,
    Region,
    Undecided,
    unpack,
)
from xailogic.features.space import CellSet, Space, mask_of
from xailogic.kernel import extension
from xailogic.kernel.memory import (
    EXHAUSTED,
    FOUND,
    HASTY,
    LEAVE,
    NONE,
    OPEN,
    PAUSED,
    REJECT,
    RESUME,
    START,
    THOROUGH,
    UNLIMITED,
    Memory,
)
from xailogic.solvers.deadline import Deadline

_TRUSTED_BITS = 14
"""A sum in float32 is right to so many bits of the weights' span, even with no rounding band."""
_EFFORT = 3_000_000
"""The work between two looks at the clock."""
_ALLOWANCES = 400, 800
"""See `Memory.glance_allowance`. A round of messages is about 50."""
_GLANCE = 0
"""The effort that stops after one box."""


class Driver:
    """A point must meet one of the goals that a call gives."""

    def __init__(self, space: Space, laid: Memory) -> None:
        self.space, self.memory = space, laid
        laid.glance_allowance, laid.search_allowance = _ALLOWANCES
        self._kept, self._changed, self._core = (
            bits.cast("B")[: len(space) // 8 + 1] for bits in (laid.kept, laid.changed, laid.core)
        )
        self._starts = space.offsets[:-1]
        self._anchor: Ints | None = None
        self._goal: Goal | None = None
        self._closed = laid.closed.cast("B")[: space.offsets[-1] // 8 + 1]
        self._within: Mapping[int, CellSet] = {}
        self._shut = 0
        """The cells that `_within` leaves out, as bits."""
        self._priced = False
        self.floor = 0.0
        """No point of the last `attempt` costs less."""

    def _load(self, region: Region, goals: list[Goal], most: int = NONE) -> None:
        laid = self.memory
        laid.stepping, laid.manner, laid.most_changes = 0, THOROUGH, most
        if region.anchor is not self._anchor:
            np.asarray(laid.anchor)[:-1] = region.anchor
            self._anchor = region.anchor
        if goals and goals[0].anchor is not region.anchor:
            # Starting afresh keeps an answer independent of the rows before it.
            goals.sort(key=lambda goal: goal.label)
            for goal in reversed(goals):
                goal.restart(region.anchor)
        self._kept[:] = region.kept.to_bytes(len(self._kept), "little")
        if region.within != self._within:
            axes, starts = self.space.axes, self.space.offsets
            for f, cells in region.within.items() ^ self._within.items():
                self._shut ^= (axes[f].everything & ~cells) << starts.item(f)
            self._within = dict(region.within)
            self._closed[:] = self._shut.to_bytes(len(self._closed), "little")
        if self._priced:
            np.asarray(laid.cost)[:] = np.asarray(laid.true_cost)[:] = 0
            self._priced = False

    def _pursuing(self, goal: Goal) -> Memory:
        if goal is not self._goal:
            self._goal = goal
            goal.enter(self.memory)
        return self.memory

    def _run(self, goal: Goal, order: int, effort: int, deadline: Deadline) -> int:
        """Run the kernel until it has a point that the goal accepts, or it ends or pauses."""
        laid = self._pursuing(goal)
        laid.effort = effort
        while True:
            deadline.check()
            outcome = extension.search_boxes(laid, order)
            if outcome != FOUND or laid.score >= laid.sure or goal.accepts(self._cells(goal)):
                return outcome
            order = REJECT

    def _settle(self, goal: Goal, effort: int, deadline: Deadline) -> int:
        """Search from the start, and past every pause unless it is a glance."""
        outcome = self._run(goal, START, effort, deadline)
        while outcome == PAUSED and effort:
            outcome = self._run(goal, RESUME, effort, deadline)
        return outcome

    def _cells(self, goal: Goal) -> Ints:
        return goal.point - self._starts

    def _found(self, goal: Goal) -> Found:
        return Found(self._cells(goal), int.from_bytes(self._changed, "little"))

    def find(self, region: Region, goals: list[Goal], deadline: Deadline) -> Found | Empty:
        answer = self.search(region, goals, THOROUGH, deadline)
        assert not isinstance(answer, Undecided)
        return answer

    def search(
        self, region: Region, goals: list[Goal], manner: int, deadline: Deadline
    ) -> Found | Empty | Undecided:
        """The goal that is met moves to the front, since the next region is likely to meet it.

        Only a hasty search may be undecided.
        """
        self._load(region, goals)
        self.memory.budget, self.memory.manner, settled = UNLIMITED, manner, True
        kept, core = region.kept, 0
        # Any one goal will do, so each gets one box before any gets a search.
        waiting, effort = goals, _GLANCE if len(goals) > 1 else _EFFORT
        while waiting:
            hard = []
            for goal in waiting:
                if not goal.core & ~kept:
                    core |= goal.core
                    continue
                outcome = self._settle(goal, effort, deadline)
                if outcome == FOUND:
                    goals.insert(0, goals.pop(goals.index(goal)))
                    return self._found(goal)
                if outcome == PAUSED:
                    hard.append(goal)
                elif outcome == OPEN:
                    settled = False
                else:
                    used = int.from_bytes(self._core, "little") & kept
                    core, goal.core = core | used, -1 if region.within else used
            waiting, effort = hard, _EFFORT
        return Empty(core | mask_of(region.within)) if settled else Undecided()

    def single_changes(
        self, anchor: Ints, goals: list[Goal], are_wanted: Callable[[Ints], Bools]
    ) -> ChangeScores:
        """`are_wanted` replays rows of cells."""
        self._load(Region(anchor), goals)
        count, error = self.space.offsets.item(-1), 1 << BITS - _TRUSTED_BITS
        scores, starts = np.empty((len(goals), count), np.int64), np.zeros(count, np.int32)
        sure, possible = np.zeros((2, count), dtype=bool)
        for goal, own in zip(goals, scores, strict=True):
            extension.score_changes(laid := self._pursuing(goal))
            own[:], error = laid.sums[:count], max(error, 2 * (laid.sure - laid.bound))
            starts |= np.asarray(laid.run)[:count]
            sure |= own >= laid.sure
            possible |= own >= laid.bound
        runs = starts.cumsum()
        if len(firsts := (starts & (possible ^ sure)).nonzero()[0]):
            sure |= np.isin(runs, runs[firsts[are_wanted(self.space.moved(anchor, firsts)[1])]])
        return ChangeScores(sure, scores, error, runs)

    def cheapest_single_change(
        self, region: Region, changes: Bools, costs: Floats
    ) -> Found | Empty:
        """Of some single changes. The region must hold its anchor."""
        self._load(region, [])
        changes = changes & ~unpack(self._shut, len(changes))
        if region.kept:
            changes &= unpack(self.space.everything ^ region.kept, len(self.space)).repeat(
                self.space.sizes
            )
        if not len(places := changes.nonzero()[0]):
            return Empty(-1)
        (cells,) = self.space.moved(region.anchor, places[[costs[places].argmin()]])[1]
        return Found.at(cells, region.anchor)

    def find_few(
        self, region: Region, goals: list[Goal], most: int, deadline: Deadline
    ) -> Found | Empty:
        self._load(region, goals, most)
        self.memory.budget = UNLIMITED
        for goal in goals:
            if self._settle(goal, _EFFORT, deadline) == FOUND:
                return self._found(goal)
        return Empty(-1)

    def attempt(
        self, region: Region, goal: Goal, costs: Floats | None, below: float, deadline: Deadline
    ) -> Iterator[tuple[int, Ints]]:
        """Search for one point that costs less than `below`, with pauses that grow longer.

        It yields each outcome with the point at hand, which need meet the goal only once found.
        """
        self._load(region, [goal])
        laid, unit, order, effort = self.memory, Unit(0, 0), START, _GLANCE
        laid.budget = UNLIMITED
        if costs is not None and below < math.inf:
            self._priced = True
            np.asarray(laid.true_cost)[:-1] = costs
            unit = rescale(self.memory, costs, below)
            laid.budget = unit.budget_below([below])
        while True:
            outcome, order = self._run(goal, order, effort, deadline), RESUME
            cells, effort = self._cells(goal), _EFFORT
            self.floor = unit.least_cost(laid.floor)
            paid = costs[self._starts + cells] if costs is not None and outcome == FOUND else None
            if paid is not None and math.fsum(paid) >= below:
                # Only its rounded cost is lower.
                order = REJECT
            else:
                yield outcome, cells

    @property
    def core(self) -> FeatureSet:
        """The features whose limits the last search relied on."""
        return int.from_bytes(self._core, "little")

    def steps(
        self, region: Region, goal: Goal, costs: Ints | None, budget: int, deadline: Deadline
    ) -> Iterator[int]:
        """The outcome of each box of a search, while the memory still describes that box."""
        self._load(region, [goal])
        laid, order = self.memory, START
        laid.budget, laid.stepping = UNLIMITED if costs is None else budget, 1
        if costs is not None:
            self._priced = True
            np.asarray(laid.cost)[:-1] = np.minimum(costs, budget + 1)
        while (outcome := self._run(goal, order, _EFFORT, deadline)) != EXHAUSTED:
            yield outcome
            if outcome == FOUND:
                return
            order = RESUME if outcome == OPEN else LEAVE

    def improvements(
        self,
        region: Region,
        goals: list[Goal],
        costs: Floats,
        deadline: Deadline,
        least: float = math.inf,
        most: int = NONE,
    ) -> Iterator[Cheapest]:
        """Search for points cheaper than `least`, and lower the budget below each that is found."""
        self._load(region, goals, most)
        self._priced, starts = True, self._starts
        np.asarray(self.memory.true_cost)[:-1] = costs
        ceiling = min(least, 2 * float(costs.max(initial=0) * len(starts)))
        best, unit = None, rescale(self.memory, costs, ceiling)
        if scouted := len(goals) > 1 and most == NONE:
            # The first goal's cheapest point is the budget for the others.
            goals = sorted(goals, key=lambda goal: self._guessed_cost(goal, costs, deadline))
        if least == ceiling:
            self.memory.budget = unit.budget_below([least])
        floors = dict.fromkeys(goals, 0.0)
        attempts = [(goal, _GLANCE if scouted else _EFFORT) for goal in goals]
        for goal, effort in attempts:
            order = START
            while (outcome := self._run(goal, order, effort, deadline)) != EXHAUSTED:
                order = RESUME
                floors[goal] = max(floors[goal], unit.least_cost(self.memory.floor))
                if outcome == FOUND:
                    paid = costs[starts + (cells := self._cells(goal))]
                    paid = paid[paid > 0].tolist()
                    if math.fsum(paid) >= least:
                        # Only its rounded cost is lower.
                        order = REJECT
                        continue
                    best, least = cells, math.fsum(paid)
                    if least < ceiling / 16:
                        ceiling, unit, order = least, rescale(self.memory, costs, least), START
                    self.memory.budget = unit.budget_below(paid)
                yield Cheapest(best, min(least, *floors.values()), final=False)
                if outcome == PAUSED and not effort:
                    attempts.append((goal, _EFFORT))
                    break
            else:
                floors[goal] = math.inf
        yield Cheapest(best, least, final=True)

    def _guessed_cost(self, goal: Goal, costs: Floats, deadline: Deadline) -> float:
        self.memory.manner = HASTY
        found = self._run(goal, START, _EFFORT, deadline) == FOUND
        self.memory.manner = THOROUGH
        return float(costs[goal.point].sum()) if found else math.inf
