"""The least and the greatest output of a model, over the instances that meet some constraints.

Each end is found by beating a record until that is proved impossible. For a sum of trees, the
kernel does so in one search (see `backends/branch_and_bound/optimum.py`). Any other model, and any
named solver, is asked about one cut-off after another.

A *level* is what a search maximises: the output or its score, negated for the least output.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.optimum import Record, RecordOracle, signed_sum
from xailogic.backends.constrained import ConstrainedOracle
from xailogic.backends.one_hot import OneHotOracle, collapsed
from xailogic.backends.oracle import CellOracle, Found
from xailogic.backends.workspace import Workspace, anywhere
from xailogic.encode.knowledge import Knowledge
from xailogic.features.constraints import Constraint
from xailogic.features.extents import shortest
from xailogic.features.space import Axis, Space
from xailogic.kernel import extension
from xailogic.models.model import Model
from xailogic.models.regression import Output
from xailogic.models.sums import Ensemble
from xailogic.solvers.deadline import Deadline, OutOfTime

_BEYOND = frozenset({1})
_MOST_TANGLED = 24
"""With more constraints across features than this, a solver does better than branching on them."""
_LARGEST_PLAIN = 2.0**24
"""Up to here, float32 holds every whole number."""
_FIRST_SHARE = 0.05
_EXACT_SHARE = 0.9
"""The share of the time that goes to finding the optima. The rest tightens their bounds."""


class End(NamedTuple):
    """One end of an output's range."""

    reached: float | None
    """The most extreme output that was found, if any instance was."""
    bound: float
    """What is proved: no output is more extreme than this."""
    witness: list[Any] | None


class _Search(ABC):
    """The search for one end. `sign` is 1 for the greatest output, and -1 for the least."""

    solver: str

    def __init__(self, problem: "Extremes", sign: int) -> None:
        self.problem, self.sign = problem, sign
        self.cells: Ints | None = None
        self.level, self.bound = -math.inf, math.inf
        """The level at `cells`, and one that no instance exceeds."""

    @abstractmethod
    def _above(self, level: float, deadline: Deadline) -> tuple[Ints, float] | None:
        """Find a point above a level, and return it with its own level."""

    @abstractmethod
    def output(self, level: float) -> float:
        """Convert a level to the output's own units."""

    @property
    def is_finished(self) -> bool:
        return self.level >= self.bound

    def test(self, level: float, deadline: Deadline) -> None:
        """Either raise the record above a level, or lower the bound to it."""
        found = self._above(level, deadline)
        if found is None:
            self.bound = level
        else:
            self.cells, self.level = found

    def finish(self, deadline: Deadline) -> None:
        """Beat the record until that cannot be done, or time runs out."""
        with suppress(OutOfTime):
            while not self.is_finished:
                self.test(self.level, deadline)

    def tighten(self, deadline: Deadline) -> None:
        """Lower the bound step by step, since a level far above the record is quick to rule out."""
        with suppress(OutOfTime):
            while not self.is_finished and math.isfinite(self.bound - self.level):
                level = self.bound - (self.bound - self.level) / 4
                self.test(level if level < self.bound else self.level, deadline)


class _KernelSearch(_Search):
    """Maximises a sum of trees directly. Its levels are the signed score."""

    solver = "branch-and-bound"

    def __init__(self, problem: "Extremes", sign: int, body: Ensemble) -> None:
        super().__init__(problem, sign)
        output, workspace = problem.output, problem.workspace
        self._record = Record(signed_sum(body, output.score, sign * output.direction))
        self.bound = self._record.sum.simple_bound
        # The trees are laid out once, over the model's own cells, for all conditions.
        space, dummies = problem.space, workspace.dummies
        model = output.model
        own = workspace.model.inner.space.refined(c for group in dummies for c in group.conditions)
        coarse = Space(
            tuple(
                replace(axis, cuts=bare.cuts) if axis.feature.kind == "numeric" else axis
                for axis, bare in zip(space.axes, own.axes, strict=True)
            )
        )
        base: Callable[[], CellOracle] = partial(self._oracle_over, model, coarse)
        if dummies:
            joined = collapsed(model, dummies)
            over_groups = partial(self._oracle_over, joined)
            base = cache(partial(OneHotOracle, coarse, dummies, joined, over_groups))
        self._oracle = ConstrainedOracle(base, problem.knowledge)

    def _oracle_over(self, model: Model, space: Space) -> CellOracle:
        oracle = self.problem.workspace.resource(
            ("record", space), partial(RecordOracle, model, space)
        )
        oracle.record = self._record
        return oracle

    def _above(self, level: float, deadline: Deadline) -> tuple[Ints, float] | None:
        problem, self._record.level = self.problem, level
        found = self._oracle.find(problem.region, _BEYOND, deadline)
        if not isinstance(found, Found):
            return None
        leaves = problem.workspace.model.inner.leaves_at(problem.space, found.cells)
        return found.cells, self._record.sum.at(leaves)

    def output(self, level: float) -> float:
        score = np.array([self._record.sum.sign * level])
        return float(self.problem.output.of_scores(score)[0])


class _CutoffSearch(_Search):
    """Asks an ordinary oracle about one cut-off after another. Its levels are the signed output."""

    def __init__(self, problem: "Extremes", sign: int) -> None:
        super().__init__(problem, sign)
        self.solver, output = problem.workspace.solver, problem.output
        if not output.model.inner.is_regressor:
            self.bound = 1.0 + 1e-6 if sign > 0 else 1e-6
        elif isinstance(output.body, Ensemble):
            extreme = sign * signed_sum(output.body, 0, sign).simple_bound
            self.bound = sign * float(output.of_scores(np.array([extreme]))[0])

    def finish(self, deadline: Deadline) -> None:
        """Take turns at halving the distance to the bound, and at beating the record at all."""
        with suppress(OutOfTime):
            while not self.is_finished:
                self.test(self.level, deadline)
                middle = (self.level + self.bound) / 2
                if self.level < middle < self.bound:
                    self.test(middle, deadline)

    def _above(self, level: float, deadline: Deadline) -> tuple[Ints, float] | None:
        problem = self.problem
        cut = problem.workspace.variant(problem.output.beyond(level, self.sign))
        with closing(cut), closing(cut.constrained(problem.space, problem.constraints)) as oracle:
            found = oracle.find(problem.region, _BEYOND, deadline)
            self.solver = oracle.name
        if not isinstance(found, Found):
            return None
        point = problem.space.point(found.cells)
        return found.cells, self.sign * float(problem.output.at(point[None])[0])

    def output(self, level: float) -> float:
        is_probability = not self.problem.output.model.inner.is_regressor
        if is_probability and not self.is_finished:
            return min(1.0, max(0.0, self.sign * level))
        return self.sign * level


@dataclass
class Extremes:
    """The search for both ends of an output, over cells that are fine enough for `constraints`."""

    workspace: Workspace
    output: Output
    space: Space
    constraints: Sequence[Constraint]

    def __post_init__(self) -> None:
        self.knowledge = Knowledge(self.space, [*self.workspace.constraints, *self.constraints])
        self.region = anywhere(self.space)
        self._searches = self._search(-1), self._search(1)

    @property
    def solver(self) -> str:
        return self._searches[-1].solver

    @property
    def is_empty(self) -> bool:
        """Whether it is proved that no instance meets the constraints."""
        return any(search.bound == -math.inf for search in self._searches)

    def _search(self, sign: int) -> _Search:
        body = self.output.body
        is_kernel_wanted = self.workspace.solver == "auto" and not extension.PROBLEM
        is_branched = len(self.knowledge.tangled) <= _MOST_TANGLED
        if is_kernel_wanted and is_branched and isinstance(body, Ensemble):
            return _KernelSearch(self, sign, body)
        return _CutoffSearch(self, sign)

    def ends(self, deadline: Deadline) -> tuple[End, End]:
        """Find the least and the greatest output, or as much of them as the time allows."""
        low, high = self._searches
        exact = deadline.share(_EXACT_SHARE)
        # A search that is stopped starts again from its record. Often only one end is hard, so a
        # brief turn for the first shows whether the second may have all the time.
        low.finish(exact.share(_FIRST_SHARE))
        if not self.is_empty:
            high.finish(exact if low.is_finished else exact.share(1 / 2))
            low.finish(exact)
            high.finish(exact)
        low.tighten(deadline if high.is_finished else deadline.share(1 / 2))
        high.tighten(deadline)
        return self._end(low), self._end(high)

    def _end(self, search: _Search) -> End:
        if search.cells is None:
            return End(
                None, -search.sign * math.inf if self.is_empty else self._bound(search), None
            )
        population = self.workspace.population
        ranges = population.ranges if population else [None] * len(self.space)
        wishes = list(map(_well_inside, self.space.axes, search.cells.tolist(), ranges))
        witness = self.workspace.decoded(self.knowledge.realise(search.cells, np.array(wishes)))
        return End(search.output(search.level), self._bound(search), witness)

    def _bound(self, search: _Search) -> float:
        return search.output(max(search.level, search.bound))


def _well_inside(axis: Axis, cell: int, usual: tuple[float, float] | None) -> float:
    """Choose a short number far from a cell's cuts, and within a usual range if it can be.

    Return NaN where the cell is narrow or holds no numbers, so that a careful choice is made.
    """
    feature = axis.feature
    is_plain = feature.kind == "numeric" and not (feature.positive or feature.latest_date)
    if not is_plain or cell > len(axis.cuts):
        return math.nan
    least, most = axis.ends(cell)
    if usual is not None and max(least, usual[0]) <= min(most, usual[1]):
        least, most = max(least, usual[0]), min(most, usual[1])
    size = max((abs(end) for end in (least, most) if math.isfinite(end)), default=0.0)
    if size > _LARGEST_PLAIN:
        return math.nan
    if feature.integer:
        return min(max(least, 0.0), most)
    reach = max(size, 1.0) / 2
    least = least if math.isfinite(least) else min(most, 0.0) - reach
    most = most if math.isfinite(most) else max(least, 0.0) + reach
    margin = (most - least) / 4
    return shortest(least + margin, most - margin) if margin > 1e-5 * reach else math.nan
