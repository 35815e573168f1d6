"""The instances that a row may move to, and the nearest of them with a wanted class."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from xailogic.algorithms.deletion import minimal_reason
from xailogic.algorithms.margins import Margin
from xailogic.arrays import Floats, Ints
from xailogic.backends.boxes import best_first
from xailogic.backends.oracle import (
    Cheapest,
    Classes,
    FeatureSet,
    Found,
    Oracle,
    Region,
    pack,
)
from xailogic.backends.workspace import Case
from xailogic.encode.distances import (
    FAR,
    Distance,
    check_near,
    fragile,
    pins,
    portable_values,
    spoilt_copy,
)
from xailogic.encode.domain import Domain
from xailogic.encode.knowledge import Box, Knowledge, conditions_in, related_in
from xailogic.encode.linear_systems import System
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint
from xailogic.features.floats import LARGEST
from xailogic.features.portable import ROOM
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline, OutOfTime

_FIRST_SLICE = 1.0
"""Seconds before a search for the nearest instance is first asked whether its bounds suffice."""


class Placed(NamedTuple):
    """An instance as the user gets it."""

    instance: list[Any]
    cost: float
    changed: FeatureSet
    portable: bool


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The instances of some classes that a row may move to, with their distance from it.

    They satisfy the knowledge and `where`.
    """

    origin: Case
    wanted: Classes
    norm: str = "l0"
    weights: Floats | None = None
    frozen: FeatureSet = 0
    where: Sequence[Constraint] = ()
    gaps: bool = False
    """Whether a value may become missing."""
    portable: bool = False
    """Whether it has only the instances that keep a wanted class in float32 and in 15 digits."""
    domain: Domain | None = None
    """The values that a change may give."""
    margin: Margin | None = None
    """A box that must have wanted classes throughout, around each instance."""
    tolls: Floats | None = None
    """What each feature costs for changing at all, on top of its move."""

    @cached_property
    def _fragile(self) -> list[int]:
        return fragile(self.origin.model, self.origin.row.point) if self.portable else []

    @cached_property
    def case(self) -> Case:
        """The row in the cells that the constraints need.

        A value that is fragile, or is compared with another, gets a cell to itself, so that to
        keep the cell is to keep the value.
        """
        case = self.origin
        point, related = case.row.point, related_in([*case.workspace.constraints, *self.where])
        tests = [*conditions_in(self.where), *pins(point, [*self._fragile, *related])]
        # An infinite value shares its cell only with numbers that no move reaches.
        tests += [
            Condition(f, (math.copysign(FAR, point[f]),)) for f in related if np.isinf(point[f])
        ]
        space = case.space.refined([*tests, *(self.margin.conditions if self.margin else ())])
        if space is case.space:
            return case
        return replace(case, space=space, cells=space.cells(case.row.point))

    @cached_property
    def metric(self) -> Distance:
        case, space = self.case, self.case.space
        weights = np.ones(len(space)) if self.weights is None else self.weights
        ends = portable_values(space, case.model) if self.portable else space.exact
        ends = self.domain.narrowed(space, ends) if self.domain else ends
        stepped = self.domain.steps if self.domain else ()
        return Distance(
            space, case.row, self.norm, weights, case.cells, ends, self.gaps, self.tolls, stepped
        )

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.case.space, [*self.case.workspace.constraints, *self.where])

    @property
    def by_cells(self) -> bool:
        """Whether an instance's cells alone say if it is wanted, and how far it is."""
        return not (self.knowledge.relations or self._fragile or self.margin)

    @cached_property
    def _own_oracle(self) -> Oracle | None:
        if not self.where and self.case is self.origin:
            return None
        return self.case.workspace.constrained(self.case.space, self.where)

    @property
    def oracle(self) -> Oracle:
        return self._own_oracle or self.case.oracle

    @cached_property
    def _placed(self) -> dict[bytes, tuple[list[Any], float]]:
        return {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._own_oracle is not None:
            self._own_oracle.close()

    @cached_property
    def region(self) -> Region:
        within = {f: cells for f, cells in self.metric.open.items() if not self.frozen >> f & 1}
        return Region(self.case.cells, self.frozen, within)

    def measured(self, norm: str, weights: Floats, tolls: Floats) -> "Neighbourhood":
        """The same instances under another distance. It shares this one's oracle."""
        other = replace(self, norm=norm, weights=weights, tolls=tolls)
        shared = {name: getattr(self, name) for name in ("_fragile", "case", "knowledge", "region")}
        metric = replace(self.metric, norm=norm, weights=weights, tolls=tolls)
        vars(other).update(shared, metric=metric, _own_oracle=self._own_oracle)
        return other

    def within(self, limits: Floats, kept: FeatureSet) -> Region:
        """The part of the region that keeps some features, and where none costs over its limit."""
        near = self.metric.reach <= limits.repeat(self.case.space.sizes)
        return self._limited(self.region._replace(kept=self.frozen | kept), pack(near))

    def _limited(self, region: Region, near: int) -> Region:
        """The part of a region in some cells, given as a bit mask over every feature's cells."""
        space = self.case.space
        starts = space.offsets.tolist()
        within = {
            index: near >> start & region.within.get(index, axis.everything)
            for index, (axis, start) in enumerate(zip(space.axes, starts, strict=False))
            if not region.kept >> index & 1
        }
        return region._replace(within=within)

    def place(self, cells: Ints, deadline: Deadline) -> tuple[list[Any], float]:
        """The nearest instance in admissible cells, and its distance; infinite if there is none.

        Once the deadline has passed, it is still an instance that keeps the constraints.
        """
        if not self.knowledge.relations:
            return self.metric.instance(cells), self.metric.to(cells)
        if cells.tobytes() not in self._placed:
            self._placed[cells.tobytes()] = self._related(cells, deadline)
        return self._placed[cells.tobytes()]

    def distance(self, cells: Ints, deadline: Deadline) -> float:
        """That of `place`, without the instance."""
        return self.place(cells, deadline)[1] if self.knowledge.relations else self.metric.to(cells)

    def answer(self, cells: Ints, deadline: Deadline) -> Placed:
        """The instance in the cells that `nearest` or `inside` gave."""
        instance, cost = self.place(cells, deadline)
        check_near(cost)
        return Placed(instance, cost, pack(cells != self.case.cells), self.portable)

    def witness(self, cells: Ints, deadline: Deadline, radius: float = math.inf) -> Placed:
        """As `answer`, but a portable instance if there is one within the radius."""
        exact = self.answer(cells, deadline)
        point = self.case.model.columns.row(exact.instance).point
        with replace(self, portable=True) as around:
            found = around.inside(radius, deadline, around.case.space.cells(point))
            if found.cells is not None:
                return around.answer(found.cells, deadline)
        return exact

    def _holds(self, cells: Ints, radius: float, deadline: Deadline) -> bool:
        """Whether admissible cells of a wanted class hold an instance within a radius."""
        metric = self.metric
        return (
            all(allowed >> cells.item(f) & 1 for f, allowed in metric.open.items())
            and metric.reachable(radius)[metric.space.places(cells)].all().item()
            and self._judge(cells, deadline)[0] <= min(radius, LARGEST)
        )

    def _related(self, cells: Ints, deadline: Deadline) -> tuple[list[Any], float]:
        """As `place`, where relations may stop features inside their cells."""
        metric, knowledge, row = self.metric, self.knowledge, self.case.row.point
        instance, ranges = metric.instance(cells), knowledge.ranges(cells.tolist())
        places = metric.space.places(cells)
        moved = [feature for feature in ranges if cells[feature] != metric.cells[feature]]
        ranges |= {
            f: (metric.ends.item(0, places[f]), metric.ends.item(1, places[f])) for f in moved
        }
        measured = [f for f in moved if metric.norm != "l0" and math.isfinite(row[f])]
        wishes = {feature: float(instance[feature]) for feature in ranges}
        targets = {f: (wish, 0.0) for f, wish in wishes.items() if math.isfinite(wish)}
        targets |= {f: (row.item(f), metric.weights.item(f)) for f in measured}
        steps = (self.domain.steps if self.domain else {}) | knowledge.steps
        best, least, floor = wishes, math.inf, metric.to(cells)
        for relations in knowledge.choices(cells.tolist()):
            if all(relation.holds(wishes) for relation in relations):
                return instance, floor
            # No move changes the truth of a relation with an infinite value.
            finite = [r for r in relations if all(math.isfinite(wishes[f]) for f in r.features)]
            if not all(relation in finite or relation.holds(wishes) for relation in relations):
                continue
            system, moves = System(finite, ranges, steps), metric.reach[places]
            if (codes := system.nearest(targets, metric.norm, ROOM * self.portable)) is None:
                continue
            moves[measured] = [metric.move(feature, codes[feature]) for feature in measured]
            best, least = (codes, cost) if (cost := metric.total(moves)) < least else (best, least)
            if least <= floor or not deadline.remaining:
                break
        for feature in moved:
            instance[feature] = knowledge.features[feature].decode(best[feature])
        return instance, least

    def _judge(self, cells: Ints, deadline: Deadline) -> tuple[float, Box | None]:
        """The true distance of some cells, and unless they promised it, a box with none nearer."""
        cost = self.distance(cells, deadline)
        if (self._fragile or self.margin) and cost < math.inf:
            point = self.case.model.columns.row(self.place(cells, deadline)[0]).point
            if (box := self._unsteady(cells, point, deadline)) is not None:
                return math.inf, box
        box = {feature: 1 << cells.item(feature) for feature in self.knowledge.entangled}
        return cost, box if cost > self.metric.to(cells) else None

    def _unsteady(self, cells: Ints, point: Floats, deadline: Deadline) -> Box | None:
        """If a point near this one has no wanted class, cells for which the same reason holds."""
        case, workspace = self.case, self.case.workspace.unconstrained
        space = workspace.space.admitting(point)
        oracle = workspace.oracle(space)

        def reason_for(stray: Ints) -> Iterator[int]:
            order = case.model.trace(space.point(stray))[1]
            return members(minimal_reason(oracle, stray, self.wanted, order, deadline))

        try:
            if self._fragile and (copy := spoilt_copy(case.model, point, self.wanted)) is not None:
                return {f: 1 << cells.item(f) for f in reason_for(space.cells(copy))}
            others = case.model.classes_but(*self.wanted)
            if self.margin and isinstance(
                found := oracle.find(self.margin.around(point), others, deadline), Found
            ):
                tests = (
                    self.margin.meeting(f, found.cells.item(f)) for f in reason_for(found.cells)
                )
                return {test.feature: case.space.axes[test.feature].cells(test) for test in tests}
        except OutOfTime:
            return {feature: 1 << cell for feature, cell in enumerate(cells.tolist())}
        return None

    def nearest(self, deadline: Deadline, region: Region | None = None) -> Cheapest:
        """The cells of the nearest instance, with its bound as a distance."""
        region = region or self.region
        if self.by_cells:
            return self._nearest_box(region, deadline)
        relaxed = partial(self._nearest_box, deadline=deadline)
        judge = partial(self._judge, deadline=deadline)
        return next(best_first(self.case.space, region, relaxed, judge, deadline))

    def changing(self, features: FeatureSet, deadline: Deadline) -> Ints | None:
        """The cells of the nearest instance that changes no other features, or the best in time."""
        kept = self.frozen | self.case.everything & ~features
        region = Region(
            self.case.cells,
            kept,
            {f: c for f, c in self.region.within.items() if not kept >> f & 1},
        )
        if self.by_cells and self.norm != "linf" and features.bit_count() == 1:
            best = self.oracle.find_few(region, self.wanted, 1, self.metric.costs, deadline)
            if best is not None:
                return best.cells if isinstance(best, Found) else None
        return self.nearest(deadline, region).cells

    def inside(self, radius: float, deadline: Deadline, guess: Ints | None = None) -> Cheapest:
        """The cells of any instance in a closed ball. Those of `guess` have a wanted class."""
        if guess is not None and self._holds(guess, radius, deadline):
            return Cheapest(guess, 0.0, final=False)
        box = self._limited(self.region, pack(self.metric.reachable(radius)))
        bound, seconds = 0.0, _FIRST_SLICE
        with suppress(OutOfTime):
            if not isinstance(answer := self.oracle.find(box, self.wanted, deadline), Found):
                return Cheapest(None, radius, final=True)
            best = Cheapest(self._trimmed(answer.cells, box, deadline), bound, final=False)
            while best.cells is None or not self._holds(best.cells, radius, deadline):
                if best.final or (bound := max(bound, best.bound)) > radius:
                    return Cheapest(None, radius, final=True)
                deadline.check()
                best = self.nearest(deadline.within(seconds), box)
                seconds *= 4
            return best
        return Cheapest(None, bound, final=False)

    def _nearest_box(self, region: Region, deadline: Deadline) -> Cheapest:
        """As if each feature could stop at the edge of its cell, whatever the others do."""
        metric = self.metric
        if metric.norm != "linf":
            best = self.oracle.cheapest(region, self.wanted, metric.costs, deadline)
            return best._replace(bound=metric.from_cost(best.bound))
        # The least radius that holds a point is one of the cells' own distances.
        radii = np.unique(np.append(metric.reach, 0.0)).tolist()
        low, high, cells = 0, len(radii), None
        try:
            while low < high:
                middle = high - 1 if cells is None else (low + high) // 2
                ball = self._limited(region, pack(metric.reach <= radii[middle]))
                if isinstance(answer := self.oracle.find(ball, self.wanted, deadline), Found):
                    cells, high = answer.cells, radii.index(metric.to(answer.cells))
                else:
                    low = middle + 1
        except OutOfTime:
            return Cheapest(cells, radii[low], final=False)
        if cells is None:
            return Cheapest(None, math.inf, final=True)
        # The norm ignores all but the largest move, so the others are taken back if they can be.
        return Cheapest(self._trimmed(cells, region, deadline), radii[low], final=True)

    def _trimmed(self, cells: Ints, region: Region, deadline: Deadline) -> Ints:
        """A wanted point of a region, after taking back each move in turn if it is not needed."""
        with suppress(OutOfTime):
            for index in np.flatnonzero(cells != region.anchor).tolist():
                back = cells.copy()
                back[index] = region.anchor[index]
                if region.within.get(index, -1) >> back.item(index) & 1:
                    answer = self.oracle.find(
                        Region(back, self.case.everything), self.wanted, deadline
                    )
                    cells = back if isinstance(answer, Found) else cells
        return cells


def portable_change(
    case: Case, instance: list[Any], free: FeatureSet, wanted: Classes, deadline: Deadline
) -> tuple[list[Any], bool]:
    """A wanted instance that changes some features, or a portable one; and whether it is that."""
    if case.workspace.is_portable(instance, wanted):
        return instance, True
    with Neighbourhood(
        case, wanted, frozen=case.everything & ~free, gaps=True, portable=True
    ) as around:
        if (cells := around.inside(math.inf, deadline).cells) is None:
            return instance, False
        return around.answer(cells, deadline).instance, True
