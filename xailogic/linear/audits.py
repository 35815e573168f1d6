"""The invariants of the audits, for a linear model: rules, fairness and monotonicity.

They are the usual invariants with other searches, so their evidence and wording are shared.
Rounding alone can put two near instances on opposite sides of a boundary. So a claim about pairs
covers the instances whose class is certain, and the moves of an output that pass the gap by more
than rounding.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.algorithms.breaches import Implication, Invariant
from xailogic.algorithms.pair_invariants import ClassStability, OutputStability
from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes, unpack
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.pairs.variation import Variation
from xailogic.backends.workspace import Workspace
from xailogic.encode.knowledge import conditions_in
from xailogic.errors import Undecided
from xailogic.features.floats import last_score
from xailogic.features.space import members
from xailogic.linear.box import CERTAIN, Box, WithinRounding
from xailogic.linear.pairs import Pairs
from xailogic.linear.pieces import single
from xailogic.linear.search import Node
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.calibrators import Sigmoid
from xailogic.models.linear import Way
from xailogic.models.sums import Link
from xailogic.pairs import Measure
from xailogic.population.population import Population
from xailogic.solvers.deadline import Deadline


def _box(workspace: Workspace, *points: Floats, when: Any = ()) -> Box:
    """Return a workspace's box, with a cell for any unusual value of some points."""
    assert isinstance(workspace, LinearWorkspace)
    space = workspace.space.refined(conditions_in(when))
    for point in points:
        space = space.admitting(point)
    return workspace.box(space)


@dataclass(frozen=True)
class _WithinRanges(Invariant):
    """An invariant of the instances that lie within a linear model's ranges."""

    workspace: LinearWorkspace

    def admits(self, point: Floats) -> bool:
        return self.workspace.box().holds(point) and super().admits(point)

    def is_float32_safe(self, point: Floats) -> bool:
        return self.workspace.is_safe(point)


@dataclass(frozen=True)
class LinearImplication(_WithinRanges, Implication):
    """No instance that meets the constraints `when` has a forbidden class."""

    def generic(self, witnesses: Floats) -> Floats:
        box = _box(self.workspace, *witnesses, when=self.when)
        point = instance_of(box, box.node.under(self.when), self.forbidden, Deadline())
        if point is None:
            raise WithinRounding
        return point[None]


def instance_of(box: Box, node: Node, wanted: Classes, deadline: Deadline) -> Floats | None:
    """Find a node's instance that has a wanted class, or prove that none may have."""
    point = box.find(node, wanted, box.centre, deadline)
    return None if point is None else box.shortened(point, node, wanted)


@dataclass(frozen=True)
class LinearClassStability(_WithinRanges, ClassStability):
    """Changing only some features never moves a certain class by more than `gap` places."""

    def search(self, among: Workspace, deadline: Deadline) -> Floats | None:
        return self._among(_box(among), deadline)

    def generic(self, witnesses: Floats) -> Floats:
        pair = self._among(_box(self.workspace, *witnesses), Deadline())
        if pair is None:
            raise WithinRounding
        return pair

    def _among(self, box: Box, deadline: Deadline) -> Floats | None:
        """Search a box for two witnesses, the one with the smaller value first."""
        pairs, form = Pairs(box, self.variation), box.form
        for first in form.ways_to_each():
            forbidden = self.forbidden_classes(first.label, step=1)
            for second in (way for way in form.ways_to_each() if way.label in forbidden):
                if (
                    pairs.can_lead(first, second)
                    and (pair := pairs.find(first, second, self.is_broken_by, deadline)) is not None
                ):
                    return pair
        return None

    @cached_property
    def _is_varied(self) -> Any:
        return unpack(self.variation.features, len(self.workspace.names))

    def changes(
        self, box: Box, point: Floats, like: Population | None = None
    ) -> Iterator[tuple[int, Node]]:
        """Yield the changes to one point, by their step: 1 up, -1 down, or 0 for fairness."""
        pieces = box.unconstrained
        if like is not None:
            pieces = box.changes(self.workspace.domain, None)
        pieces = single(box.form, point).joined(pieces.taken(self._is_varied[pieces.owner]))
        ordered = self.variation.ordered
        if ordered is None:
            yield 0, Node(pieces).under(box.constraints)
        elif not math.isnan(code := point.item(ordered)):
            for step in (1, -1):
                ends = (math.nextafter(code, step * math.inf), step * math.inf)[::step]
                yield step, Node(pieces.limited(ordered, *ends)).under(box.constraints)

    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        box = _box(self.workspace, point).widened(point)
        for step, node in self.changes(box, point, like):
            with suppress(WithinRounding):
                other = (
                    None
                    if node.pieces.is_empty
                    else self.other(box, node, point, label, step, deadline)
                )
                if other is not None:
                    return np.array([other, point] if step < 0 else [point, other])
        return None

    def other(
        self, box: Box, node: Node, point: Floats, label: int, step: int, deadline: Deadline
    ) -> Floats | None:
        """Find among some changes to a point one with which it breaks the invariant."""
        ways = box.form.ways(self.forbidden_classes(label, step))
        other = box.first(node, ways, CERTAIN, point, deadline)
        return other if other is not None and box.is_certain(point, [label]) else None


@dataclass(frozen=True)
class LinearOutputStability(LinearClassStability, OutputStability):
    """Changing only some features never moves a probability, or an output, by more than `gap`."""

    measure: Measure = field(kw_only=True)

    def is_broken_by(self, witnesses: Floats) -> bool:
        box = self.workspace.box()
        first, second = map(box.form.scores, witnesses)
        return self._passes(
            self._bounds(first, box.band),
            self._bounds(second, box.band),
            self.direction,
            surely=True,
        )

    def is_float32_safe(self, point: Floats) -> bool:
        return True

    def _bounds(self, scores: Floats, band: Floats) -> Floats:
        """Return the least and the greatest outputs of scores that may be off by a band."""
        body, own = self.workspace.form.body, 2 * np.eye(len(band)) - 1
        ends = [body.outputs(scores + side * own * band).diagonal() for side in (-1, 1)]
        return np.asarray(np.array(ends)[:, self.measure.outputs])

    def _passes(self, before: Floats, after: Floats, direction: int, surely: bool) -> bool:
        """Tell whether a move between two ranges of outputs passes the gap, surely or possibly."""
        senses = self.measure.senses(direction)
        falls = before[0] - after[1] if surely else before[1] - after[0]
        rises = after[0] - before[1] if surely else after[1] - before[0]
        is_limited = (senses != 0) | (not direction)
        moves = np.maximum(
            np.where(senses >= 0, falls, -math.inf), np.where(senses <= 0, rises, -math.inf)
        )
        return bool((moves[is_limited] > self.gap).any())

    def other(
        self, box: Box, node: Node, point: Floats, label: int, step: int, deadline: Deadline
    ) -> Floats | None:
        """Bisect the changes. In a part, each output is bounded by the extremes of the leads."""
        body, direction, count = box.form.body, step * self.direction, len(box.band)
        before, unit = self._bounds(box.form.scores(point), box.band), np.eye(count)
        # With several scores, an output depends on the lead of each score over its own.
        leads = unit if count == 1 else (unit[:, None] - unit[:, :, None]).reshape(count, -1)
        sums = box.sums(Way(leads, np.zeros(count * count)))
        waiting = [node.pieces]
        while waiting:
            deadline.check()
            pieces = waiting.pop()
            ends = sums.at_ends(pieces)
            least = np.minimum.reduceat(ends.min(axis=0), pieces.starts)
            most = np.maximum.reduceat(ends.max(axis=0), pieces.starts)
            extremes = [
                (own.sum(axis=0) + sums.offsets).reshape(count, count) for own in (least, most)
            ]
            after = np.array([body.outputs(own).diagonal() for own in extremes])[
                :, self.measure.outputs
            ]
            if not self._passes(
                before, np.array([after.max(axis=0), after.min(axis=0)]), direction, surely=True
            ):
                continue
            for way in self._towards(box, leads, point, direction):
                other = box.first(node._replace(pieces=pieces), [way], CERTAIN, point, deadline)
                if other is not None and self._passes(
                    before, self._bounds(box.form.scores(other), box.band), direction, True
                ):
                    return other
            spreads = (most - least).max(axis=1)
            if count > 1 and spreads.max() > 1000 * box.band.max():
                waiting += pieces.halves(int(spreads.argmax()))
        return None

    def _towards(self, box: Box, leads: Floats, point: Floats, direction: int) -> Iterator[Way]:
        """Yield inequalities whose instances may pass the gap. With one score, just those do."""
        scores = box.form.scores(point)
        if len(scores) > 1:
            yield from (Way(lead[:, None], lead[None] @ scores) for lead in leads.T if lead.any())
            return
        for sign in (-direction,) if direction else (1, -1):
            level = self._past(scores.item() + sign * box.band.item(), sign)
            if math.isfinite(level):
                yield Way(np.array([[float(sign)]]), np.array([sign * level]))

    def _past(self, score: float, sign: int) -> float:
        """Return the score beyond which the one output is more than the gap above or below."""
        body = self.workspace.form.body
        level = body.outputs(np.array([[score]])).item() + sign * self.gap
        is_under = np.less_equal if sign > 0 else np.less
        return last_score(
            lambda scores: is_under(body.outputs(scores[:, None])[:, 0], level), body.base
        )

    def _among(self, box: Box, deadline: Deadline) -> Floats | None:
        pairs = Pairs(box, self.variation)
        if len(box.band) > 1:
            return self._among_several_scores(box, pairs, deadline)
        return self._along_the_score(box, pairs, deadline)

    def _along_the_score(self, box: Box, pairs: Pairs, deadline: Deadline) -> Floats | None:
        """Bisect the range of the first instance's score, for a start from which the gap is passed.

        `sign` is the way in which the score must move to break the claim, and scores are taken
        times that sign. The second score is then above the first by at most `reach`.
        """
        sign, band, body = -self.direction or 1, box.band.item(), box.form.body
        reach = pairs.most_change(np.array([float(sign)]))

        steepest = _steepest_score(body.link)

        def output(score: float) -> float:
            return sign * body.outputs(np.array([[sign * score]])).item()

        def most_move(low: float, high: float) -> float:
            """Bound the move from any start between two scores."""
            if steepest is None:
                return output(high + reach) - output(low)
            start = min(max(sign * steepest - reach / 2, low), high)
            return output(start + reach) - output(start)

        waiting = [tuple(sorted(sign * end for end in pairs.score_range()))] if reach > band else []
        while waiting:
            deadline.check()
            low, high = waiting.pop()
            if most_move(low - band, high - band) <= self.gap * (1 + 1e-12) or high - low < band:
                continue
            level = sign * self._past(sign * (low + band), sign)
            first = Way(
                np.array([[sign, -sign]], float), np.array([low - 2 * band, -high - 2 * band])
            )
            second = Way(np.array([[sign]], float), np.array([level]))
            with suppress(WithinRounding):
                pair = (
                    pairs.find(first, second, self.is_broken_by, deadline)
                    if math.isfinite(level)
                    else None
                )
                if pair is None:
                    continue
                if self.is_broken_by(pair):
                    return pair
            middle = (low + high) / 2
            waiting += sorted([(low, middle), (middle, high)], key=lambda ends: most_move(*ends))
        return None

    def _among_several_scores(self, box: Box, pairs: Pairs, deadline: Deadline) -> Floats | None:
        """Bound a softmax's move, or else look for a pair where two classes are in balance.

        If no lead changes by more than `d`, no probability moves by more than `tanh(d / 4)`.
        """
        count, is_open = len(box.band), False
        unit, senses = np.eye(count), self.measure.senses(self.direction)
        for label, rival in ((a, b) for a in range(count) for b in range(count) if a != b):
            lead = (unit[label] - unit[rival]) * (-senses[label] if self.direction else 1)
            reach = pairs.most_change(lead)
            if math.tanh(reach / 4) <= self.gap or reach <= box.band.sum():
                continue
            is_open, rest = True, [k for k in range(count) if k not in (label, rival)]
            for ahead, share in (
                (a, s) for a in (6, 3, 1, 0, -2, -math.inf) for s in (0.49, 0.4, 0.2, 0.01)
            ):
                above = (unit[:, [label]] + unit[:, [rival]]) / 2 - unit[:, rest]
                factors = np.column_stack([-lead, above][: 1 + math.isfinite(ahead)])
                levels = np.array([share * reach] + [ahead] * len(rest))[: factors.shape[1]]
                with suppress(WithinRounding):
                    ways = Way(factors, levels), Way(lead[:, None], levels[:1])
                    pair = pairs.find(*ways, self.is_broken_by, deadline)
                    if pair is not None and self.is_broken_by(pair):
                        return pair
        if is_open:
            raise Undecided(
                "this gap could be neither proved nor refuted, since the probabilities of several"
                " classes are not linear; ask about single rows, or with a larger gap"
            )
        return None


def _steepest_score(link: Link) -> float | None:
    """Return the score from which a link's slope falls evenly to both sides, if there is one."""
    if isinstance(link.calibrator, Sigmoid) and link.calibrator.a:
        return -link.calibrator.b / link.calibrator.a
    if link.calibrator is not None or link.target_steps:
        return None
    return math.inf if link.function == "exp" else 0.0


def partner_of_row(
    invariant: LinearOutputStability, box: Box, point: Floats, deadline: Deadline
) -> Floats | None:
    """Find a change to a row that moves its output past the gap, or prove that none does."""
    ((_, node),) = invariant.changes(box, point)
    return invariant.other(box, node, point, 0, 0, deadline)


def record_influence(workspace: LinearWorkspace, deadline: Deadline) -> None:
    """Decide for each feature whether its change alone changes a class. See `PairSearch`."""
    influence = PairSearch.of(workspace).influence
    for feature in members(workspace.read):
        if feature not in influence:
            deadline.check()
            invariant = LinearClassStability(workspace, Variation(1 << feature))
            if workspace.model.inner.is_regressor and (measure := Measure.of(workspace.model)):
                invariant = LinearOutputStability(workspace, invariant.variation, measure=measure)
            influence[feature] = invariant.search(workspace, deadline) is not None
