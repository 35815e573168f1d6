"""The invariants of fairness and monotonicity, which each concern two instances at once.

An *invariant* is a property that an audit demands of every instance (see `breaches.py`). These two
say that changing only some features never moves the prediction by more than the tolerance `gap`.
For monotonicity, only a move against the direction of the change counts.

A *partner* of an instance is a changed copy with which it breaks the invariant, and the two
together are the *witnesses*. The search works in *cells*, the ranges of values that the model does
not tell apart, and actual values are chosen afterwards.
"""

import math
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.breaches import Invariant
from xailogic.algorithms.row_variants import VariantCheck, Verdicts
from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.backends.oracle import Classes, Found, Region, unpack
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.pairs.variation import PairKnowledge, Variation
from xailogic.backends.workspace import Workspace
from xailogic.encode.knowledge import Knowledge, related_in
from xailogic.features.constraints import Constraint, Relation
from xailogic.features.float32_safe import copies
from xailogic.features.floats import decimal
from xailogic.features.space import Axis, CellSet, Space, members
from xailogic.pairs import Measure
from xailogic.population.lookalikes import plausible_code
from xailogic.population.population import Population
from xailogic.solvers.deadline import Deadline

_PREDICTED = 4096
"""Up to this many changes to one row, predicting them all is quicker than a search."""
_SEARCH_COST = 25
"""A search for a partner of another class takes about as long as this many predictions."""
_TANGLED_SEARCH_COST = 1000
"""The same, under knowledge that ties features together, as a group of dummy columns does."""


class Changes(NamedTuple):
    """The changes to one point among which a partner is sought."""

    point: Floats
    label: int
    """The point's class."""
    step: int
    """1 if the changes raise the ordered feature, -1 if they lower it, and 0 for fairness."""
    space: Space
    region: Region
    """The changed points. Its anchor is the point itself."""


@dataclass(frozen=True)
class ClassStability(Invariant):
    """Changing only some features never moves the class by more than `gap` places.

    With a direction in `variation`, raising its ordered feature may move the class that way. The
    witnesses then have the smaller value first.
    """

    variation: Variation
    gap: float = 0.0
    measure: Measure | None = field(default=None, kw_only=True)
    """The output that must not move, in a subclass. It is `None` for the class."""

    @property
    def direction(self) -> int:
        return self.variation.direction

    @property
    def is_trivial(self) -> bool:
        return not self.variation.features & self.workspace.read

    def search(self, among: Workspace, deadline: Deadline) -> Floats | None:
        """Return witnesses from among all a workspace's instances, or `None` if there are none."""
        pair = PairSearch.of(among).find(self.variation, deadline, self.gap, self.measure)
        if pair is None:
            return None
        knowledge = self._knowledge(among, among.space)
        return knowledge.points(knowledge.trimmed(pair, self.is_broken_by))

    def _knowledge(self, workspace: Workspace, space: Space) -> PairKnowledge:
        """Return the knowledge about two witnesses, which have the smaller value first."""
        rising = self.variation._replace(direction=abs(self.direction))
        return PairKnowledge(workspace, space, rising)

    def generic(self, witnesses: Floats) -> Floats:
        """Return witnesses in the same cells, whose values reveal nothing more of the originals."""
        first, second = witnesses
        space = self.workspace.space.admitting(first).admitting(second)
        knowledge = self._knowledge(self.workspace, space)
        return knowledge.points((space.cells(first), space.cells(second)))

    def is_broken_by(self, witnesses: Floats) -> bool:
        first, second = self.workspace.model.inner.decide(witnesses).tolist()
        return second in self.forbidden_classes(first, step=1)

    def forbidden_classes(self, label: int, step: int = 0) -> Classes:
        """Return the classes that a step up, a step down or any change must not lead to."""
        allowed_direction = step * self.direction
        return frozenset(
            other
            for other in range(len(self.workspace.model.classes))
            if abs(other - label) > self.gap and (other - label) * allowed_direction <= 0
        )

    def verdicts(self, points: Floats, deadline: Deadline) -> Verdicts:
        """Predict the variants of many rows together, unless the knowledge relates features."""
        workspace = self.workspace
        is_related = related_in(workspace.constraints)
        if is_related or workspace.dummies or workspace.model.inner.tree_body is None:
            return iter(())
        check = VariantCheck(
            workspace.model,
            workspace.space,
            self.variation,
            workspace.constraints,
            self.measure,
            self._is_breach,
            self._is_affordable,
        )
        return check.verdicts(points, deadline)

    def _is_breach(self, before: Array, after: Array, step: int) -> Bools:
        """Say which changes of class a step must not lead to, as `forbidden_classes` does."""
        rise = after - before
        return np.asarray((abs(rise) > self.gap) & (rise * step * self.direction <= 0))

    def _is_affordable(self, variants: int, cost: float) -> bool:
        """Say whether predicting the variants, at some cost for each row, beats a search."""
        return variants <= _PREDICTED and cost <= self._search_cost

    @cached_property
    def _search_cost(self) -> float:
        is_tangled = Knowledge(self.workspace.space, self.workspace.constraints).tangled
        return _TANGLED_SEARCH_COST if is_tangled else _SEARCH_COST

    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        """Return a point and a partner as witnesses, or `None` if the point has no partner.

        With `like`, the partner keeps to that population's range and precision.
        """
        space = self.workspace.space.admitting(point)
        cells, kept = space.cells(point), space.everything & ~self.variation.features
        allowed = {
            feature: _plausible_cells(like, feature, space.axes[feature], cells.item(feature))
            for feature in members(self.variation.features)
        }
        for step in (1, -1) if self.direction else (0,):
            within = dict(allowed)
            if (ordered := self.variation.ordered) is not None:
                within[ordered] &= _cells_beyond(space.axes[ordered], cells.item(ordered), step)
            if not all(within.values()):
                continue
            changes = Changes(point, label, step, space, Region(cells, kept, within))
            if (partner := self.partner(changes, deadline)) is not None:
                other = self.placed(changes, partner, like)
                return np.array([other, point] if step < 0 else [point, other])
        return None

    def partner(self, changes: Changes, deadline: Deadline) -> Ints | None:
        """Return the cells of a partner among some changes, if there is one."""
        forbidden = self.forbidden_classes(changes.label, changes.step)
        if not forbidden:
            return None
        with ExitStack() as stack:
            if pins := self._pins(changes.point):
                pinned = self.workspace.constrained(changes.space, pins)
                oracle = stack.enter_context(closing(pinned))
            else:
                oracle = self.workspace.oracle(changes.space)
            found = oracle.find(changes.region, forbidden, deadline)
        return found.cells if isinstance(found, Found) else None

    def _pins(self, point: Floats) -> list[Constraint]:
        """Return constraints that hold the unchanged features at a point's exact values.

        Keeping their cells is enough, except where the knowledge relates them to other features.
        """
        return [
            Relation(((feature, Fraction(sign)),), sign * decimal(point.item(feature)), False)
            for feature in related_in(self.workspace.constraints)
            if not self.variation.features >> feature & 1 and np.isfinite(point[feature])
            for sign in (1, -1)
        ]

    def placed(self, changes: Changes, cells: Ints, like: Population | None = None) -> Floats:
        """Give a partner's cells values that are near the point's and satisfy the knowledge."""
        point, partner = changes.point, changes.point.copy()
        for feature in np.flatnonzero(cells != changes.region.anchor).tolist():
            axis, cell = changes.space.axes[feature], cells.item(feature)
            partner[feature] = plausible_code(like, feature, axis, cell, point[feature])
        if self.admits(partner):
            return partner
        knowledge = Knowledge(changes.space, [*self.workspace.constraints, *self._pins(point)])
        may_change = unpack(self.variation.features, len(point))
        return np.where(may_change, knowledge.realise(cells, partner), point)


@dataclass(frozen=True)
class OutputStability(ClassStability):
    """Changing only some features never moves a probability, or an output, by more than `gap`."""

    measure: Measure = field(kw_only=True)

    def is_broken_by(self, witnesses: Floats) -> bool:
        first, second = self.measure.at(witnesses)
        return bool((self.measure.moves(first, second, self.direction) > self.gap).any())

    def _is_breach(self, before: Array, after: Array, step: int) -> Bools:
        """Say which changes of the outputs a step must not lead to."""
        moves = self.measure.moves(before, after, step * self.direction)
        return np.asarray((moves > self.gap).any(axis=-1))

    def _is_affordable(self, variants: int, cost: float) -> bool:
        """Say whether the variants of one row are few enough to predict them all."""
        return bool(self.variation.lone_direction) or variants <= _PREDICTED

    def is_float32_safe(self, point: Floats) -> bool:
        """Say whether a point's outputs stay the same when it is stored with less precision."""
        values = self.measure.at(np.vstack([point, copies(self.measure.model.features, point)]))
        return bool((values == values[0]).all())

    def partner(self, changes: Changes, deadline: Deadline) -> Ints | None:
        """Find a partner by predicting every change if there are few, and else by a search."""
        if self.can_predict(changes):
            return self.predicted_partner(changes, deadline)
        return self.searched_partner(changes, deadline)

    def searched_partner(self, changes: Changes, deadline: Deadline) -> Ints | None:
        """Ask the workspace's solver for a partner."""
        claim = self.measure, self.gap, changes.step * self.direction
        search, pins = PairSearch.of(self.workspace), self._pins(changes.point)
        return search.partner(*claim, changes.space, changes.region, pins, deadline)

    def can_predict(self, changes: Changes) -> bool:
        """Say whether the changes are few enough to predict them all."""
        sizes = (cells.bit_count() for cells in changes.region.within.values())
        return self._is_affordable(math.prod(sizes), cost=0)

    def predicted_partner(self, changes: Changes, deadline: Deadline) -> Ints | None:
        """Predict every change. Return the partner that moves furthest, by the fewest changes."""
        space, region = changes.space, changes.region
        cells = region.anchor[None]
        for feature, allowed in region.within.items():
            options = list(members(allowed))
            cells = cells.repeat(len(options), axis=0)
            cells[:, feature] = np.resize(options, len(cells))
        before, after = (self.measure.at(space.point(at)) for at in (region.anchor[None], cells))
        moves = self.measure.moves(before, after, changes.step * self.direction).max(axis=1)
        cells, moves = cells[moves > self.gap], moves[moves > self.gap]
        knowledge = Knowledge(space, [*self.workspace.constraints, *self._pins(changes.point)])
        for partner in cells[np.lexsort([(cells != region.anchor).sum(axis=1), -moves])]:
            deadline.check()
            partner_cells = partner.tolist()
            is_within = all(
                allowed >> partner_cells[f] & 1 for f, allowed in knowledge.within.items()
            )
            if is_within and knowledge.objection(partner_cells) is None:
                return np.asarray(partner)
        return None


def _plausible_cells(like: Population | None, feature: int, axis: Axis, own: int) -> CellSet:
    """Return the cells within a population's range, and a point's own cell."""
    return axis.everything if like is None else like.cells(feature, axis) | 1 << own


def _cells_beyond(axis: Axis, cell: int, step: int) -> CellSet:
    """Return the cells of the numbers above a cell, or below it. "Missing" has neither."""
    if not axis.present >> cell & 1:
        return 0
    below = (1 << cell) - 1
    return below if step < 0 else axis.present & ~below & ~(1 << cell)
