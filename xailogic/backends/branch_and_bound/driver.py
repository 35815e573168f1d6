"""Running the kernel's search on a region, for any point or for ever cheaper ones.

The driver writes the question into the kernel's memory, and calls the kernel in short stretches, so
that it can check the deadline between them. It has each point of the rounding band replayed.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.branch_and_bound.costs import Unit, rescale
from xailogic.backends.branch_and_bound.goals import BITS, Goal
from xailogic.backends.oracle import (
    ALL_FEATURES,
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
from xailogic.kernel.extension import view
from xailogic.kernel.memory import (
    COMPLETE,
    EXHAUSTED,
    FOUND,
    LEAVE,
    NONE,
    OPEN,
    PAUSED,
    POSSIBLE,
    QUICK,
    REJECT,
    RESUME,
    START,
    STARTS_RUN,
    SURE,
    UNLIMITED,
    Memory,
    Words,
)
from xailogic.solvers.deadline import Deadline

_TRUSTED_BITS = 14
"""A sum in float32 is right to so many bits of the weights' span, even with no rounding band."""
_EFFORT = 3_000_000
"""The kernel's work between two checks of the deadline."""
_ONE_BOX = 0
"""The effort with which the kernel pauses after its first box."""
_ALLOWANCES = 400, 800
"""`Memory.short_allowance` and `long_allowance`. On that scale, a round of messages takes 50."""


class Driver:
    """Owns one `Memory`. Each search is for a point that meets at least one of some goals."""

    def __init__(self, space: Space, memory: Memory) -> None:
        self.space, self.memory = space, memory
        memory.short_allowance, memory.long_allowance = _ALLOWANCES
        self.floor = 0.0
        """A lower bound on the cost of the points that the last `attempt` was looking for."""
        self._starts = space.offsets[:-1]
        self._anchor_cells = np.asarray(memory.anchor)[:-1]
        self._kept = _as_bytes(memory.kept, len(space))
        self._changed = _as_bytes(memory.changed, len(space))
        self._core = _as_bytes(memory.core, len(space))
        self._closed = _as_bytes(memory.closed, space.offsets.item(-1))
        # What the memory now holds, so that a call writes only what differs from the last.
        self._anchor: Ints | None = None
        self._goal: Goal | None = None
        self._within: Mapping[int, CellSet] = {}
        self._closed_cells = 0
        self._has_costs = False

    @property
    def core(self) -> FeatureSet:
        """The features whose limits the last search relied on."""
        return int.from_bytes(self._core, "little")

    def find(self, region: Region, goals: list[Goal], deadline: Deadline) -> Found | Empty:
        """Find a point of the region that meets a goal, or prove that there is none."""
        answer = self.search(region, goals, COMPLETE, deadline)
        assert not isinstance(answer, Undecided)
        return answer

    def search(
        self, region: Region, goals: list[Goal], mode: int, deadline: Deadline
    ) -> Found | Empty | Undecided:
        """Search in one of the kernel's modes, of which only QUICK may leave it undecided.

        The goal that is met moves to the front of the list, as the next region is likely to meet
        it.
        """
        self._load(region, goals)
        self.memory.budget, self.memory.mode = UNLIMITED, mode
        kept, core, decided = region.kept, 0, True
        # Any one goal will do, so each gets one box before any gets a whole search.
        waiting, effort = goals, _ONE_BOX if len(goals) > 1 else _EFFORT
        while waiting:
            unfinished = []
            for goal in waiting:
                if not goal.core & ~kept:
                    core |= goal.core
                    continue
                outcome = self._run_from_start(goal, effort, deadline)
                if outcome == FOUND:
                    goals.insert(0, goals.pop(goals.index(goal)))
                    return self._found(goal)
                if outcome == PAUSED:
                    unfinished.append(goal)
                elif outcome == OPEN:
                    decided = False
                else:
                    used = self.core & kept
                    core |= used
                    goal.core = ALL_FEATURES if region.within else used
            waiting, effort = unfinished, _EFFORT
        return Empty(core | mask_of(region.within)) if decided else Undecided()

    def minimal_reason(
        self, region: Region, goal: Goal, order: Sequence[int], deadline: Deadline
    ) -> FeatureSet:
        """Return what deletion leaves of the features in `order`, which must rule the goal out.

        The kernel guesses it, and each point that a complete search then finds corrects the guess.
        """
        self._load(region._replace(kept=mask_of(order)), [goal])
        memory, decided, is_refuted = self._switch_to(goal), 0, False
        np.asarray(memory.deletion_order)[: len(order)] = order
        memory.budget = UNLIMITED
        while True:
            deadline.check()
            memory.effort = _EFFORT
            decided = extension.guess_reason(memory, len(order), decided, is_refuted)
            is_refuted = False
            if decided == len(order):
                if self._run_from_start(goal, _EFFORT, deadline) == EXHAUSTED:
                    return int.from_bytes(self._kept, "little")
                is_refuted = True

    def find_few(
        self, region: Region, goals: list[Goal], most: int, deadline: Deadline
    ) -> Found | Empty:
        """Do as `find` does, among the points that change at most `most` features."""
        self._load(region, goals, most)
        self.memory.budget = UNLIMITED
        for goal in goals:
            goal.add_masks(self._switch_to(goal))
            if self._run_from_start(goal, _EFFORT, deadline) == FOUND:
                return self._found(goal)
        return Empty(ALL_FEATURES)

    def single_changes(
        self, region: Region, goals: list[Goal], are_wanted: Callable[[Ints], Bools]
    ) -> ChangeScores:
        """Serve `SingleChanges`. `are_wanted` replays points on the model."""
        self._load_anchor(region)
        count, error = self.space.offsets.item(-1), 1 << (BITS - _TRUSTED_BITS)
        scores, flags = np.empty((len(goals), count), np.int64), np.zeros(count + 1, np.int32)
        in_band = False
        for number, goal in enumerate(goals):
            memory = self._switch_to(goal)
            in_band |= extension.score_changes(memory, view(scores[number]), view(flags))
            error = max(error, 2 * (memory.sure - memory.bound))
        flags, levels = flags[:count], [goal.level for goal in goals]
        changes = ChangeScores(flags >= SURE, scores, error, (flags & STARTS_RUN) > 0, levels)
        if in_band and len(doubtful := np.flatnonzero(flags == STARTS_RUN | POSSIBLE)):
            # In the rounding band, the first cell of each run is replayed for the whole run.
            runs, (_, points) = changes.runs, self.space.moved(region.anchor, doubtful)
            points = np.where(unpack(region.kept, len(self.space)), region.anchor, points)
            changes.wanted[np.isin(runs, runs[doubtful[are_wanted(points)]])] = True
        return changes

    def cheapest_single_change(self, region: Region, wanted: Bools, costs: Floats) -> Found | Empty:
        """Return the cheapest of the flagged single changes that a region allows.

        The region must hold its anchor.
        """
        if wanted.item(region.anchor.item(0)):
            return Found(region.anchor, 0)
        space, (places,) = self.space, wanted.nonzero()
        if region.kept:
            places = places[~unpack(region.kept, len(space))[space.owners[places]]]
        for place in places[costs[places].argsort(kind="stable")].tolist():
            feature = space.owners.item(place)
            cell = place - space.offsets.item(feature)
            if feature not in region.within or region.within[feature] >> cell & 1:
                cells = region.anchor.copy()
                cells[feature] = cell
                return Found(cells, 1 << feature)
        return Empty(ALL_FEATURES)

    def improvements(
        self,
        region: Region,
        goals: list[Goal],
        costs: Floats,
        deadline: Deadline,
        least: float = math.inf,
        most: int = NONE,
    ) -> Iterator[Cheapest]:
        """Minimise the cost among points that cost under `least`, with at most `most` changes.

        The budget falls below each point that is found. The best point and a lower bound are
        yielded at each point and each pause, and the last answer is final.
        """
        self._load(region, goals, most)
        for goal in goals:
            goal.add_masks(self._switch_to(goal))
        self._set_true_costs(costs)
        # The kernel's integer costs are scaled to resolve totals up to this ceiling.
        ceiling = min(least, 2 * float(costs.max(initial=0) * len(self._starts)))
        best, unit = None, rescale(self.memory, costs, ceiling)
        first_effort = _EFFORT
        if len(goals) > 1 and most == NONE:
            # One goal's cheap point is a tight budget for the others, so the likeliest goes first.
            goals = sorted(goals, key=lambda goal: self._guessed_cost(goal, costs, deadline))
            first_effort = _ONE_BOX
        if least == ceiling:
            self.memory.budget = unit.budget_below([least])
        floors = dict.fromkeys(goals, 0.0)
        queue = [(goal, first_effort) for goal in goals]
        for goal, effort in queue:
            command = START
            while (outcome := self._run(goal, command, effort, deadline)) != EXHAUSTED:
                command = RESUME
                floors[goal] = max(floors[goal], unit.least_cost(self.memory.cost_floor))
                if outcome == FOUND:
                    terms = costs[goal.point]
                    terms = terms[terms > 0].tolist()
                    if math.fsum(terms) >= least:
                        # Only its rounded cost is lower.
                        command = REJECT
                        continue
                    best, least = self._cells(goal), math.fsum(terms)
                    if least < ceiling / 16:
                        # A much cheaper point is worth starting again at a finer scale.
                        ceiling, unit, command = least, rescale(self.memory, costs, least), START
                    self.memory.budget = unit.budget_below(terms)
                yield Cheapest(best, min(least, *floors.values()), final=False)
                if outcome == PAUSED and effort == _ONE_BOX:
                    queue.append((goal, _EFFORT))
                    break
            else:
                floors[goal] = math.inf
        yield Cheapest(best, least, final=True)

    def attempt(
        self, region: Region, goal: Goal, costs: Floats | None, below: float, deadline: Deadline
    ) -> Iterator[tuple[int, Ints]]:
        """Search for one point that costs less than `below`, and let the caller stop at any pause.

        Each outcome is yielded with the current point, which meets the goal only if it is FOUND.
        The first pause comes after one box.
        """
        self._load(region, [goal])
        self.memory.budget, unit = UNLIMITED, Unit(0, 0)
        if costs is not None and below < math.inf:
            self._set_true_costs(costs)
            unit = rescale(self.memory, costs, below)
            self.memory.budget = unit.budget_below([below])
        command, effort = START, _ONE_BOX
        while True:
            outcome = self._run(goal, command, effort, deadline)
            command, effort = RESUME, _EFFORT
            self.floor = unit.least_cost(self.memory.cost_floor)
            if outcome == FOUND and costs is not None and math.fsum(costs[goal.point]) >= below:
                # Only its rounded cost is lower.
                command = REJECT
            else:
                yield outcome, self._cells(goal)

    def advance(
        self, region: Region, goal: Goal, resume: bool, deadline: Deadline
    ) -> Found | Empty:
        """Find a point that meets one goal, whose bound may have risen since the last call.

        With `resume`, the search goes on in the box of the last point, since the boxes that it had
        left behind hold nothing for a higher bound either.
        """
        if not resume:
            self._load(region, [goal])
            self.memory.budget = UNLIMITED
        goal.install(self._switch_to(goal))
        outcome = self._run(goal, RESUME if resume else START, _EFFORT, deadline)
        while outcome == PAUSED:
            outcome = self._run(goal, RESUME, _EFFORT, deadline)
        return self._found(goal) if outcome == FOUND else Empty(ALL_FEATURES)

    def steps(
        self, region: Region, goal: Goal, costs: Ints | None, budget: int, deadline: Deadline
    ) -> Iterator[int]:
        """Yield the outcome of each box of a search, while the memory still describes that box."""
        self._load(region, [goal])
        self.memory.stepping = 1
        self.memory.budget = UNLIMITED if costs is None else budget
        if costs is not None:
            self._has_costs = True
            np.asarray(self.memory.cost)[:-1] = np.minimum(costs, budget + 1)
        command = START
        while (outcome := self._run(goal, command, _EFFORT, deadline)) != EXHAUSTED:
            yield outcome
            if outcome == FOUND:
                return
            command = RESUME if outcome == OPEN else LEAVE

    def _load(self, region: Region, goals: list[Goal], most: int = NONE) -> None:
        """Write a region into the memory, for a complete search without costs."""
        memory = self.memory
        memory.stepping, memory.mode, memory.most_changes = 0, COMPLETE, most
        self._load_anchor(region)
        if goals and goals[0].anchor is not region.anchor:
            # Starting afresh keeps an answer independent of the rows before it.
            goals.sort(key=lambda goal: goal.order)
            for goal in reversed(goals):
                goal.restart(region.anchor)
        if region.within != self._within:
            # Each limit that has come or gone toggles the cells that it leaves out.
            axes, starts = self.space.axes, self.space.offsets
            for feature, cells in region.within.items() ^ self._within.items():
                self._closed_cells ^= (axes[feature].everything & ~cells) << starts.item(feature)
            self._within = dict(region.within)
            self._closed[:] = self._closed_cells.to_bytes(len(self._closed), "little")
        if self._has_costs:
            np.asarray(memory.cost)[:] = np.asarray(memory.true_cost)[:] = 0
            self._has_costs = False

    def _load_anchor(self, region: Region) -> None:
        """Write only a region's anchor, and which features keep its cells."""
        if region.anchor is not self._anchor:
            self._anchor_cells[:] = self._anchor = region.anchor
        self._kept[:] = region.kept.to_bytes(len(self._kept), "little")

    def _set_true_costs(self, costs: Floats) -> None:
        self._has_costs = True
        np.asarray(self.memory.true_cost)[:-1] = costs

    def _switch_to(self, goal: Goal) -> Memory:
        if goal is not self._goal:
            self._goal = goal
            goal.install(self.memory)
        return self.memory

    def _run(self, goal: Goal, command: int, effort: int, deadline: Deadline) -> int:
        """Call the kernel until it has a point that the goal accepts, or it ends or pauses."""
        memory = self._switch_to(goal)
        memory.effort = effort
        while True:
            deadline.check()
            outcome = extension.search_boxes(memory, command)
            if outcome != FOUND or memory.score >= memory.sure or goal.accepts(self._cells(goal)):
                return outcome
            command = REJECT

    def _run_from_start(self, goal: Goal, effort: int, deadline: Deadline) -> int:
        """Search the loaded region to the end, unless the effort is for one box only."""
        outcome = self._run(goal, START, effort, deadline)
        while outcome == PAUSED and effort != _ONE_BOX:
            outcome = self._run(goal, RESUME, effort, deadline)
        return outcome

    def _guessed_cost(self, goal: Goal, costs: Floats, deadline: Deadline) -> float:
        """Return the cost of a point that local search finds for a goal, or infinity."""
        self.memory.mode = QUICK
        found = self._run(goal, START, _EFFORT, deadline) == FOUND
        self.memory.mode = COMPLETE
        return float(costs[goal.point].sum()) if found else math.inf

    def _cells(self, goal: Goal) -> Ints:
        """Return a goal's point with each cell counted from its feature's first, as oracles do."""
        return goal.point - self._starts

    def _found(self, goal: Goal) -> Found:
        return Found(self._cells(goal), int.from_bytes(self._changed, "little"))


def _as_bytes(bits: Words, count: int) -> memoryview:
    """View the first `count` bits of a bit vector as bytes, to exchange them with an integer."""
    return bits.cast("B")[: count // 8 + 1]
