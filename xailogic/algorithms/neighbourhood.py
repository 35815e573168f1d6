"""The instances that a row may move to, and the search for the nearest one with a wanted class.

A *cell* is a range of one feature's values that no condition tells apart, and a *box* limits some
features to sets of cells. A `Case` is the row, placed in such cells. The *knowledge* is the
constraints that every instance must satisfy. An instance is *float32-safe* if it keeps its class
when it is stored with less precision, and a *fragile* value is one that might then cross a
threshold.

Usually the cells of an instance say all that matters: its class, and its distance from the row. One
call of the oracle then finds the nearest. Three things need the values themselves: linear relations
between features, a margin, and the wish for a float32-safe witness. The oracle's answer is then
only a relaxation. Its cells are checked, a box that fails for the same reason is cut out, and the
search goes on best first (Lawler, Management Science 1972).
"""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from xailogic.algorithms.deletion import minimal_reason
from xailogic.algorithms.margins import Margin
from xailogic.arrays import Floats, Ints
from xailogic.backends.boxes import best_first
from xailogic.backends.oracle import (
    CellOracle,
    Cheapest,
    Classes,
    FeatureSet,
    FewChanges,
    Found,
    Region,
    pack,
)
from xailogic.backends.workspace import Case
from xailogic.encode.distances import (
    FAR,
    Distance,
    check_near,
    float32_safe_values,
    fragile,
    pins,
    spoilt_copy,
)
from xailogic.encode.domain import Domain
from xailogic.encode.float32 import float32_columns
from xailogic.encode.knowledge import Box, Knowledge, conditions_in, related_in
from xailogic.encode.linear_systems import System
from xailogic.features.conditions import Condition
from xailogic.features.constraints import Constraint, Statement
from xailogic.features.float32_safe import ROOM
from xailogic.features.floats import LARGEST
from xailogic.features.space import Space, members
from xailogic.solvers.deadline import Deadline, OutOfTime

_FIRST_SLICE = 1.0
"""Seconds before a search inside a ball first looks at whether its bounds already decide it."""


class Placed(NamedTuple):
    """A changed row, as the user gets it."""

    instance: list[Any]
    cost: float
    """The distance of `instance` from the row."""
    changed: FeatureSet
    least: float
    """The least distance of any instance in the same cells. It is `cost`, or a hair below it."""


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The instances of some classes that a row may move to, with their distance from it.

    They satisfy the workspace's knowledge and `where`. Use it in a `with` block, which closes the
    oracle that `where` may need.
    """

    origin: Case
    wanted: Classes
    norm: str = "l0"
    weights: Floats | None = None
    frozen: FeatureSet = 0
    where: Sequence[Constraint] = ()
    named: Statement = field(default_factory=Statement)
    """The text of `where`. A change may give the missing values and categories that it names."""
    any_may_go_missing: bool = False
    """Whether any value may become missing."""
    float32_safe: bool = False
    """Whether it has only the instances that keep a wanted class in float32 and in 15 digits."""
    domain: Domain | None = None
    """The values that a change may give."""
    margin: Margin | None = None
    """A box around each instance, all of which must have wanted classes."""
    fixed_costs: Floats | None = None
    """What each feature costs for changing at all, on top of its move."""
    limits: Floats | None = None
    """Two rows: the least and the greatest value that the actions allow, or NaN for no limit."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._own_oracle is not None:
            self._own_oracle.close()

    # What the search ranges over.

    @cached_property
    def _fragile(self) -> list[int]:
        """The features in which the row's own value could spoil a float32-safe instance."""
        return fragile(self.origin.model, self.origin.row.point) if self.float32_safe else []

    @cached_property
    def case(self) -> Case:
        """The row in the cells that the constraints need.

        A value that is fragile, or is compared with another, gets a cell to itself, so that to
        keep the cell is to keep the value.
        """
        case = self.origin
        has_constraints = self.where or self.named.parts or case.workspace.constraints
        if not (has_constraints or self.margin or self._fragile):
            return case
        point, related = case.row.point, related_in([*case.workspace.constraints, *self.where])
        tests = [*conditions_in(self.where), *pins(point, [*self._fragile, *related])]
        # An infinite value shares its cell only with numbers that no move reaches.
        tests += [
            Condition(f, (math.copysign(FAR, point[f]),)) for f in related if np.isinf(point[f])
        ]
        if self.domain:
            # A relation can push a value past the edge of its cell, and so into a hole.
            tests += self.domain.hole_edges(related)
        if self.margin:
            tests += self.margin.conditions
        space = case.space.refined(tests, self.named.missing, self.named.unseen)
        if space is case.space:
            return case
        return replace(case, space=space, cells=space.cells(point))

    @property
    def may_go_missing(self) -> Collection[int]:
        """The features whose value may become missing."""
        features = range(len(self.origin.space)) if self.any_may_go_missing else self.named.missing
        if self.limits is None:
            return features
        return [feature for feature in features if np.isnan(self.limits[:, feature]).all()]

    @cached_property
    def metric(self) -> Distance:
        """The distance from the row to each cell, over the values that are allowed there."""
        case, space = self.case, self.case.space
        weights = np.ones(len(space)) if self.weights is None else self.weights
        ends = float32_safe_values(space, case.model) if self.float32_safe else space.exact
        if self.domain:
            ends = (
                self.domain.narrowed(space, ends) if self.float32_safe else self.domain.ends(space)
            )
        if self.limits is not None:
            low, high = self.limits.repeat(space.sizes, axis=1)
            ends = np.where([low > ends[0], high < ends[1]], [low, high], ends)
        return Distance(
            space,
            case.row,
            self.norm,
            weights,
            case.cells,
            ends,
            self.may_go_missing,
            self.fixed_costs,
        )

    @cached_property
    def knowledge(self) -> Knowledge:
        """The workspace's knowledge together with `where`."""
        return Knowledge(self.case.space, [*self.case.workspace.constraints, *self.where])

    @property
    def by_cells(self) -> bool:
        """Whether an instance's cells alone say if it is wanted, and how far it is."""
        return not (self.knowledge.relations or self._fragile or self.margin)

    @cached_property
    def _own_oracle(self) -> CellOracle | None:
        """An oracle for this question alone, unless the workspace's own will do."""
        if not self.where and self.case is self.origin:
            return None
        return self.case.workspace.constrained(self.case.space, self.where)

    @property
    def oracle(self) -> CellOracle:
        return self._own_oracle or self.case.oracle

    @cached_property
    def region(self) -> Region:
        """The cells that the row may move to."""
        within = {f: cells for f, cells in self.metric.open.items() if not self.frozen >> f & 1}
        return Region(self.case.cells, self.frozen, within)

    def measured(self, norm: str, weights: Floats, fixed_costs: Floats) -> "Neighbourhood":
        """Return the same instances under another distance. It shares this one's oracle."""
        other = replace(self, norm=norm, weights=weights, fixed_costs=fixed_costs)
        metric = replace(self.metric, norm=norm, weights=weights, fixed_costs=fixed_costs)
        # Filling in the copy's cached properties saves working them out again.
        shared = ("_fragile", "case", "knowledge", "region", "_own_oracle")
        vars(other).update({name: getattr(self, name) for name in shared}, metric=metric)
        return other

    def within(self, limits: Floats, kept: FeatureSet) -> Region:
        """Return the part of the region that keeps some features, and limits the cost of each."""
        near = self.metric.reach <= limits.repeat(self.case.space.sizes)
        return self._limited(self.region._replace(kept=self.frozen | kept), pack(near))

    def _limited(self, region: Region, near: int) -> Region:
        """Return the part of a region in some cells, given as one bit mask over all the cells."""
        space = self.case.space
        starts = space.offsets.tolist()
        within = {
            index: (near >> start) & region.within.get(index, axis.everything)
            for index, (axis, start) in enumerate(zip(space.axes, starts, strict=False))
            if not region.kept >> index & 1
        }
        return region._replace(within=within)

    # From cells to values.

    @cached_property
    def _placed(self) -> dict[bytes, tuple[list[Any], float]]:
        """What `_place` gave for cells in which it had to solve relations."""
        return {}

    def _place(self, cells: Ints, deadline: Deadline) -> tuple[list[Any], float]:
        """Return the nearest instance in admissible cells, and its distance.

        The distance is infinite if the cells hold no instance that is allowed. Once the deadline
        has passed, the instance still keeps the constraints, but may not be the nearest.
        """
        if not self.knowledge.relations:
            return self.metric.instance(cells), self.metric.to(cells)
        if cells.tobytes() not in self._placed:
            room = ROOM if self.float32_safe else 0
            self._placed[cells.tobytes()] = self._solve(self.metric, cells, room, deadline)
        return self._placed[cells.tobytes()]

    def distance(self, cells: Ints, deadline: Deadline) -> float:
        """Return the distance from the row to the nearest instance in these cells."""
        if self.knowledge.relations:
            return self._place(cells, deadline)[1]
        return self.metric.to(cells)

    def exact(self, cells: Ints, deadline: Deadline) -> Placed:
        """Return the very nearest instance in the cells that a search gave."""
        instance, cost = self._place(cells, deadline)
        check_near(cost)
        return self._finished(instance, cost, cells, least=cost)

    def answer(self, cells: Ints, deadline: Deadline) -> Placed:
        """Return the nearest instance in the cells that a search gave, fit for a user to store.

        Its changed numbers lie up to two float32 steps past the nearest: see `Distance.settled`.
        """
        case, least = self.case, self.distance(cells, deadline)
        on_grid = self.domain.steps if self.domain else ()
        in_float32 = float32_columns(case.model.features, case.row.form)
        metric = self.metric.settled(cells, case.model, on_grid, in_float32)
        if not self.knowledge.relations:
            return self._finished(metric.instance(cells), metric.to(cells), cells, least)
        instance, cost = self._solve(metric, cells, ROOM, deadline)
        # A relation can turn a small step of one feature into a large move of another.
        sizes = np.nan_to_num(abs(case.model.inner.columns.row(instance).point) * metric.weights)
        if cost > least + 2 * ROOM * sizes[cells != case.cells].sum():
            instance, cost = self._place(cells, deadline)
        return self._finished(instance, cost, cells, min(least, cost))

    def witness(self, cells: Ints, deadline: Deadline, radius: float = math.inf) -> Placed:
        """Return a float32-safe instance within a radius, or else the nearest in these cells."""
        exact = self.exact(cells, deadline)
        point = self.case.model.inner.columns.row(exact.instance).point
        with replace(self, float32_safe=True) as safe:
            safe_cells = safe.inside(radius, deadline, safe.case.space.cells(point)).cells
            if safe_cells is None:
                return exact
            answer = safe.answer(safe_cells, deadline)
            return answer if answer.cost <= radius else safe.exact(safe_cells, deadline)

    def _finished(self, instance: list[Any], cost: float, cells: Ints, least: float) -> Placed:
        """Package an instance for the user, with the categories that `where` names written in."""
        instance = self.case.workspace.with_named_categories(instance, self.named)
        return Placed(instance, cost, pack(cells != self.case.cells), least)

    def _solve(
        self, metric: Distance, cells: Ints, room: float, deadline: Deadline
    ) -> tuple[list[Any], float]:
        """Find the nearest instance in some cells that keeps the linear relations.

        Each feature would like to stop at the edge of its cell, but a relation may push it further.
        `room` is the share of the values' size to leave between the sides of a strict relation.
        """
        knowledge, row = self.knowledge, self.case.row.point
        instance, ranges = metric.instance(cells), knowledge.ranges(cells.tolist())
        places = metric.space.places(cells)
        moved = [feature for feature in ranges if cells[feature] != metric.cells[feature]]
        for feature in moved:
            ranges[feature] = tuple(metric.ends[:, places[feature]].tolist())
        measured = [f for f in moved if metric.norm != "l0" and math.isfinite(row[f])]
        preferred_values = {feature: float(instance[feature]) for feature in ranges}
        targets = {f: (wish, 0.0) for f, wish in preferred_values.items() if math.isfinite(wish)}
        targets |= {f: (row.item(f), metric.weights.item(f)) for f in measured}
        steps = (self.domain.steps if self.domain else {}) | knowledge.steps
        best, best_cost, lower_bound = preferred_values, math.inf, metric.to(cells)
        for relations in knowledge.choices(cells.tolist()):
            if all(relation.holds(preferred_values) for relation in relations):
                return instance, lower_bound
            # No move changes the truth of a relation with an infinite value.
            finite = [
                r for r in relations if all(math.isfinite(preferred_values[f]) for f in r.features)
            ]
            if not all(
                relation in finite or relation.holds(preferred_values) for relation in relations
            ):
                continue
            codes = System(finite, ranges, steps).nearest(targets, metric.norm, room)
            if codes is None:
                continue
            moves = metric.reach[places]
            moves[measured] = [metric.move(feature, codes[feature]) for feature in measured]
            if (cost := metric.total(moves)) < best_cost:
                best, best_cost = codes, cost
            if best_cost <= lower_bound or not deadline.remaining:
                break
        for feature in moved:
            instance[feature] = knowledge.features[feature].decode(best[feature])
        return instance, best_cost

    # Checking the oracle's cells.

    def _holds(self, cells: Ints, radius: float, deadline: Deadline) -> bool:
        """Tell whether admissible cells of a wanted class hold an instance within a radius."""
        metric = self.metric
        return (
            all(allowed >> cells.item(f) & 1 for f, allowed in metric.open.items())
            and metric.reachable(radius)[metric.space.places(cells)].all().item()
            and self._judge(cells, deadline)[0] <= min(radius, LARGEST)
        )

    def _judge(self, cells: Ints, deadline: Deadline) -> tuple[float, Box | None]:
        """Return the true distance of some cells, which is infinite if they must be refused.

        If that is more than the oracle took it to be, a box to cut out of the search comes with it.
        """
        cost = self.distance(cells, deadline)
        if (self._fragile or self.margin) and cost < math.inf:
            point = self.case.model.inner.columns.row(self._place(cells, deadline)[0]).point
            if (box := self._unsteady_box(cells, point, deadline)) is not None:
                return math.inf, box
        if cost <= self.metric.to(cells):
            return cost, None
        return cost, {
            feature: 1 << cells.item(feature) for feature in self.knowledge.relational_features
        }

    def _unsteady_box(self, cells: Ints, point: Floats, deadline: Deadline) -> Box | None:
        """Check a point's float32 copies and its margin, and return None if all are wanted.

        Otherwise, a minimal reason for the class of the stray point gives a box of cells around
        `cells` in which every instance fails in the same way.
        """
        case, workspace = self.case, self.case.workspace.unconstrained

        def reason_for(space: Space, stray: Ints) -> Iterator[int]:
            """Return the features of a minimal reason why a stray point is not wanted."""
            ((_, order),) = case.model.inner.trace(space.point(stray)[None])
            return members(
                minimal_reason(workspace.oracle(space), stray, self.wanted, order, deadline)
            )

        try:
            copy = spoilt_copy(case.model, point, self.wanted) if self._fragile else None
            if copy is not None:
                space = workspace.space.admitting(point)
                return {f: 1 << cells.item(f) for f in reason_for(space, space.cells(copy))}
            if self.margin is None:
                return None
            space, others = self.margin.space, case.model.inner.classes_but(*self.wanted)
            found = workspace.oracle(space).find(self.margin.around(point), others, deadline)
            if not isinstance(found, Found):
                return None
            return {
                f: case.space.axes[f].cells(self.margin.meeting(f, found.cells.item(f)))
                for f in reason_for(space, found.cells)
            }
        except OutOfTime:
            return {feature: 1 << cell for feature, cell in enumerate(cells.tolist())}

    # Searching.

    def nearest(self, deadline: Deadline, region: Region | None = None) -> Cheapest:
        """Find the cells of the nearest instance. The answer's bound is a distance."""
        region = region or self.region
        if self.by_cells:
            return self._nearest_cells(region, deadline)
        relaxed = partial(self._nearest_cells, deadline=deadline)
        judge = partial(self._judge, deadline=deadline)
        return next(best_first(self.case.space, region, relaxed, judge, deadline))

    def changing(self, features: FeatureSet, deadline: Deadline) -> Ints | None:
        """Find the cells of the nearest instance that changes only some features.

        If time runs out, they are the best so far.
        """
        kept = self.frozen | (self.case.everything & ~features)
        within = {f: cells for f, cells in self.region.within.items() if not kept >> f & 1}
        region = Region(self.case.cells, kept, within)
        if self.by_cells and self.norm != "linf" and features.bit_count() == 1:
            request = FewChanges(1, self.metric.costs)
            if (best := self.oracle.shortcut(request, region, self.wanted, deadline)) is not None:
                return best.cells if isinstance(best, Found) else None
        return self.nearest(deadline, region).cells

    def inside(self, radius: float, deadline: Deadline, guess: Ints | None = None) -> Cheapest:
        """Find the cells of any instance in a closed ball, or prove that there is none.

        `guess`, which must have a wanted class, is tried first. Then comes any point of the box
        around the ball, and then ever longer searches for the nearest.
        """
        if guess is not None and self._holds(guess, radius, deadline):
            return Cheapest(guess, 0.0, final=False)
        box = self._limited(self.region, pack(self.metric.reachable(radius)))
        bound, time_slice = 0.0, _FIRST_SLICE
        with suppress(OutOfTime):
            any_point = self.oracle.find(box, self.wanted, deadline)
            if not isinstance(any_point, Found):
                return Cheapest(None, radius, final=True)
            best = Cheapest(self._trimmed(any_point.cells, box, deadline), bound, final=False)
            while best.cells is None or not self._holds(best.cells, radius, deadline):
                bound = max(bound, best.bound)
                if best.final or bound > radius:
                    return Cheapest(None, radius, final=True)
                deadline.check()
                best = self.nearest(deadline.within(time_slice), box)
                time_slice *= 4
            return best
        return Cheapest(None, bound, final=False)

    def _nearest_cells(self, region: Region, deadline: Deadline) -> Cheapest:
        """Find the nearest cells, as if each feature could stop at the edge of its own."""
        metric = self.metric
        if metric.norm != "linf":
            best = self.oracle.cheapest(region, self.wanted, metric.costs, deadline)
            return best._replace(bound=metric.from_cost(best.bound))
        # The least radius that holds a point is one of the cells' own distances: bisect on those.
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
        """Take back each move of a wanted point in turn, if the point stays wanted without it.

        The columns of a group of dummies are taken back together.
        """
        groups = self.case.workspace.dummies
        group_of = {column: group.features for group in groups for column in group.features}
        moved = np.flatnonzero(cells != region.anchor).tolist()
        with suppress(OutOfTime):
            for features in map(list, dict.fromkeys(group_of.get(f, (f,)) for f in moved)):
                restored = cells.copy()
                restored[features] = region.anchor[features]
                if region.admits(restored):
                    only_restored = Region(restored, self.case.everything)
                    if isinstance(self.oracle.find(only_restored, self.wanted, deadline), Found):
                        cells = restored
        return cells


def float32_safe_change(
    case: Case, instance: list[Any], free: FeatureSet, wanted: Classes, deadline: Deadline
) -> tuple[list[Any], bool]:
    """Replace a wanted instance by a float32-safe one that changes only the `free` features.

    The instance is kept if it is safe already, or if none is. The flag says whether the result is.
    """
    if case.workspace.is_float32_safe(instance, wanted):
        return instance, True
    frozen = case.everything & ~free
    with Neighbourhood(
        case, wanted, frozen=frozen, any_may_go_missing=True, float32_safe=True
    ) as around:
        cells = around.inside(math.inf, deadline).cells
        if cells is None:
            return instance, False
        return around.answer(cells, deadline).instance, True
