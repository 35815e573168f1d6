"""Drives the kernel, and settles its rounding band by replay."""

import contextlib
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from xailogic.models.arrays import Floats, Ints
from xailogic.models.model import Model
from xailogic.models.space import Space
from xailogic.models.sums import TreeSum
from xailogic.search.branching import memory
from xailogic.search.branching.goals import Goal
from xailogic.search.branching.layout import lay_out
from xailogic.search.branching.memory import EXHAUSTED, FOUND, PAUSED, REJECT, RESUME, START
from xailogic.search.branching.native import Kernel, kernel
from xailogic.search.oracle import Cheapest, Classes, Empty, Found, Oracle, Region, unpack
from xailogic.solvers.deadline import Deadline, OutOfTime

_COST_BITS = 59
_EFFORT = 200_000
"""About how many nodes the kernel updates between two looks at the clock."""
_GLANCE = 0
"""The effort that stops after one box."""
_KEPT_WEIGHTS = 1 << 25
"""How many leaf weights are kept for classes other than the one at hand."""


class _Beyond(Exception):
    """A question that the kernel cannot take."""


class BranchingOracle(Oracle):
    """`fallback` answers where a way needs several inequalities at once, where trees outside an
    inequality decide a near tie, and until the kernel is built."""

    def __init__(self, model: Model, space: Space, fallback: Oracle) -> None:
        assert isinstance(model.body, TreeSum)
        self.model, self.body, self.space, self.name = model, model.body, space, "branch-and-bound"
        self._fallback = fallback
        self._kernel: Kernel | None = None
        self._memory = laid = lay_out(model, space)
        self._state = laid.state.data
        self._kept, self._changed, self._core = (
            bits.view(np.uint8)[: len(space) // 8 + 1].data
            for bits in (laid.kept, laid.changed, laid.core)
        )
        self._goals: dict[Classes, list[Goal] | None] = {}
        self._anchor: Ints | None = None
        self._primed: set[Classes] = set()
        self._masked = False

    def close(self) -> None:
        self._fallback.close()

    def _goals_for(self, wanted: Classes, deadline: Deadline) -> list[Goal]:
        """The inequalities of which a wanted point meets one."""
        if wanted not in self._goals:
            if (
                sum(len(g or ()) for g in self._goals.values()) * len(self._memory.slot)
                > _KEPT_WEIGHTS
            ):
                self._goals.clear()
            ways, goals = self.body.ways(wanted), []
            if simple := all(len(way.needs) == 1 for way in ways):
                for way in ways:
                    deadline.check()
                    goals.append(Goal(self.body, way.needs[0], self._memory))
            self._goals[wanted] = goals if simple else None
        self._kernel = self._kernel or kernel(deadline)
        if self._kernel is None or (known := self._goals[wanted]) is None:
            raise _Beyond
        self.name = "branch-and-bound"
        return known

    def _prepare(self, region: Region, wanted: Classes, deadline: Deadline) -> list[Goal]:
        goals, laid = self._goals_for(wanted, deadline), self._memory
        if region.anchor is not self._anchor:
            laid.anchor[:-1] = region.anchor
            self._primed.clear()
            self._anchor = region.anchor
        if wanted not in self._primed:
            # Starting afresh keeps an answer independent of the rows before it.
            goals.sort(key=lambda goal: goal.inequality.plus or 0)
            for goal in goals:
                goal.forget()
            self._primed.add(wanted)
        self._kept[:] = region.kept.to_bytes(len(self._kept), "little")
        if region.within or self._masked:
            self._masked, axes, starts = True, self.space.axes, self.space.offsets
            closed = sum(
                (axes[f].everything & ~cells) << starts.item(f)
                for f, cells in region.within.items()
            )
            laid.allowed[:] = ~unpack(closed, len(laid.allowed))
            self._masked = bool(closed)
        return goals

    def _run(self, goal: Goal, wanted: Classes, order: int, effort: int, deadline: Deadline) -> int:
        """Run the kernel until it has a point that the model accepts, or it ends or pauses."""
        assert self._kernel is not None
        state = self._state
        state[memory.TREES], state[memory.BOUND], state[memory.SURE] = goal.limits
        state[memory.EFFORT] = effort
        while True:
            deadline.check()
            outcome = self._kernel.run(goal.address, order)
            if outcome != FOUND or state[memory.SCORE] >= state[memory.SURE]:
                return outcome
            leaves = self.body.trees.reach(
                self.model.table.on(self.space.point(self._cells())[None])
            )
            if self.body.label(leaves)[0] in wanted:
                return FOUND
            if not self.body.breaks(goal.inequality, leaves[0]):
                raise _Beyond
            order = REJECT

    def _cells(self) -> Ints:
        return self._memory.point[:-1] - self.space.offsets[:-1]

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        try:
            return self._find(region, wanted, deadline)
        except _Beyond:
            self.name = self._fallback.name
            return self._fallback.find(region, wanted, deadline)

    def _find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        goals = self._prepare(region, wanted, deadline)
        self._state[memory.BUDGET] = memory.UNLIMITED
        core, kept = 0, region.kept
        limited = kept | sum(1 << feature for feature in region.within) if region.within else kept
        # Any one goal will do, so each gets one box before any gets a search.
        attempts = [(goal, _GLANCE if len(goals) > 1 else _EFFORT) for goal in goals]
        for goal, effort in attempts:
            if not goal.core & ~kept:
                core |= goal.core
                continue
            outcome = self._run(goal, wanted, START, effort, deadline)
            while outcome == PAUSED and effort:
                outcome = self._run(goal, wanted, RESUME, effort, deadline)
            if outcome == FOUND:
                goals.insert(0, goals.pop(goals.index(goal)))
                return Found(self._cells(), int.from_bytes(self._changed, "little"))
            if outcome == EXHAUSTED:
                proved = int.from_bytes(self._core, "little") & limited
                core, goal.core = core | proved, goal.core if proved & ~kept else proved
            else:
                attempts.append((goal, _EFFORT))
        return Empty(core)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        best = Cheapest(None, 0.0, final=False)
        try:
            with contextlib.suppress(OutOfTime):
                for best in self._improvements(region, wanted, costs, deadline):  # noqa: B007
                    pass
        except _Beyond:
            self.name = self._fallback.name
            return self._fallback.cheapest(region, wanted, costs, deadline)
        finally:
            self._memory.cost.fill(0)
            self._memory.true_cost.fill(0)
        return best

    def _improvements(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Iterator[Cheapest]:
        """Search within a budget, and lower the budget below each point that is found."""
        goals, starts = self._prepare(region, wanted, deadline), self.space.offsets[:-1]
        self._memory.true_cost[:-1] = costs
        ceiling = 2 * float(costs.max(initial=0) * len(starts))
        unit = self._rescale(costs, ceiling)
        best, least = None, math.inf
        floors = dict.fromkeys(goals, 0.0)
        attempts = [(goal, _GLANCE if len(goals) > 1 else _EFFORT) for goal in goals]
        for goal, effort in attempts:
            order = START
            while (outcome := self._run(goal, wanted, order, effort, deadline)) != EXHAUSTED:
                order = RESUME
                floors[goal] = max(
                    floors[goal], self._state[memory.FLOOR] * float(unit) * (1 - 1e-9)
                )
                if outcome == FOUND:
                    paid = costs[starts + (cells := self._cells())]
                    paid = paid[paid > 0].tolist()
                    if math.fsum(paid) >= least:
                        order = REJECT
                        continue
                    best, least = cells, math.fsum(paid)
                    if least < ceiling / 16:
                        ceiling, unit, order = least, self._rescale(costs, least), START
                    self._state[memory.BUDGET] = _budget_below(paid, unit)
                yield Cheapest(best, min(least, *floors.values()), final=False)
                if outcome == PAUSED and not effort:
                    attempts.append((goal, _EFFORT))
                    break
            else:
                floors[goal] = math.inf
        yield Cheapest(best, least, final=True)

    def _rescale(self, costs: Floats, ceiling: float) -> Fraction:
        """Round costs down to integers that resolve totals up to `ceiling`. Returns their unit."""
        exponent = min(1000, _COST_BITS - math.frexp(ceiling)[1])
        whole = np.ldexp(np.minimum(costs, 2 * ceiling), exponent).astype(np.int64)
        common = int(np.gcd.reduce(whole)) or 1
        self._memory.cost[:-1] = whole // common
        self._state[memory.BUDGET] = (1 << _COST_BITS) // common
        return common / Fraction(2) ** exponent


def _budget_below(paid: list[float], unit: Fraction) -> int:
    """A budget that admits every point whose costs have a smaller `math.fsum` than these."""
    total = math.fsum(paid)
    rounds_lower = (Fraction(total) + Fraction(math.nextafter(total, -1))) / 2
    return min(math.floor(rounds_lower / unit), math.ceil(sum(map(Fraction, paid)) / unit) - 1)
