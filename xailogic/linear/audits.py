"""The invariants of the audits, for a linear model: rules, fairness and monotonicity.

An *invariant* is a claim that an audit proves, or refutes with witnesses. These are the usual ones
with other searches, so their evidence and wording are shared.
Rounding alone can put two near instances on opposite sides of a boundary. So a claim about pairs
covers the instances whose class is certain, and the moves of an output that pass the gap by more
than rounding.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations, product
from typing import Any

import numpy as np

from xailogic.algorithms.breaches import Implication, Invariant
from xailogic.algorithms.pair_invariants import ClassStability, OutputStability
from xailogic.arrays import Bools, Floats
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

_FINEST_SPLIT = 1000
"""A feature is not split once it can move the scores by less than so many bands."""
_LEADS_OVER_REST, _SHARES_OF_REACH = (6, 3, 1, 0, -2, None), (0.49, 0.4, 0.2, 0.01)
"""Where a softmax's witnesses are looked for: how far two classes are ahead of the others, if that
is asked at all, and how much of the greatest possible move lies on each side of their balance."""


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
        pairs, ways = Pairs(box, self.variation), box.form.ways_to_each()
        for first, second in product(ways, ways):
            is_forbidden = second.label in self.forbidden_classes(first.label, step=1)
            if is_forbidden and pairs.can_lead(first, second):
                pair = pairs.find(first, second, self.is_broken_by, deadline)
                if pair is not None:
                    return pair
        return None

    @cached_property
    def _is_varied(self) -> Bools:
        return unpack(self.variation.features, len(self.workspace.names))

    def changes(
        self, box: Box, point: Floats, like: Population | None = None
    ) -> Iterator[tuple[int, Node]]:
        """Yield the changes to one point, by their step: 1 up, -1 down, or 0 for fairness.

        With `like`, they keep to the population's range and precision.
        """
        pieces = box.unconstrained
        if like is not None:
            pieces = box.changes(self.workspace.domain, None)
        pieces = single(box.form, point).joined(pieces.taken(self._is_varied[pieces.owner]))
        ordered = self.variation.ordered
        if ordered is None:
            yield 0, Node(pieces).under(box.constraints)
        elif not math.isnan(code := point.item(ordered)):
            for step in (1, -1):
                ends = sorted((math.nextafter(code, step * math.inf), step * math.inf))
                yield step, Node(pieces.limited(ordered, *ends)).under(box.constraints)

    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        box = _box(self.workspace, point).widened(point)
        for step, node in self.changes(box, point, like):
            if node.pieces.is_empty:
                continue
            with suppress(WithinRounding):
                other = self.breaking_change(box, node, point, label, step, deadline)
                if other is not None:
                    return np.array([other, point] if step < 0 else [point, other])
        return None

    def breaking_change(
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
        before, after = (self._output_bounds(box, witness) for witness in witnesses)
        return self._surely_passes(before, after, self.direction)

    def is_float32_safe(self, point: Floats) -> bool:
        return True

    def _output_bounds(self, box: Box, point: Floats) -> Floats:
        """Return two rows: the least and the greatest that each output of a point may round to."""
        body, scores = box.form.body, box.form.scores(point)
        # An output is greatest where its own score errs upwards, and every other one downwards.
        errors = (2 * np.eye(len(scores)) - 1) * box.band
        ends = [body.outputs(scores + side * errors).diagonal() for side in (-1, 1)]
        return np.asarray(np.array(ends)[:, self.measure.outputs])

    def _surely_passes(self, before: Floats, after: Floats, direction: int) -> bool:
        """Tell whether every move between two bounds of the outputs passes the gap."""
        senses = self.measure.senses(direction)
        falls = np.where(senses >= 0, before[0] - after[1], -math.inf)
        rises = np.where(senses <= 0, after[0] - before[1], -math.inf)
        is_limited = (senses != 0) | (not direction)
        return bool((np.maximum(falls, rises)[is_limited] > self.gap).any())

    def breaking_change(
        self, box: Box, node: Node, point: Floats, label: int, step: int, deadline: Deadline
    ) -> Floats | None:
        """Search the changes by branch and bound. With one score, the first node decides.

        With several, an output rises with its own score's leads over the others. So the extremes of
        those leads bound it in a node.
        """
        direction, count = step * self.direction, len(box.band)
        before, unit = self._output_bounds(box, point), np.eye(count)
        leads = unit if count == 1 else (unit[:, None] - unit[:, :, None]).reshape(count, -1)
        sums, waiting = box.weighted_scores(leads), [node.pieces]
        while waiting:
            deadline.check()
            pieces = waiting.pop()
            ends = sums.at_ends(pieces)
            least, most = pieces.minima(ends.min(axis=0)), pieces.maxima(ends.max(axis=0))
            totals = ((end.sum(axis=0) + sums.offsets).reshape(count, -1) for end in (least, most))
            outputs = np.array([box.form.body.outputs(scores).diagonal() for scores in totals])
            outputs = outputs[:, self.measure.outputs]
            # With the ends the wrong way round, the test says whether any instance could pass.
            at_best = np.array([outputs.max(axis=0), outputs.min(axis=0)])
            if not self._surely_passes(before, at_best, direction):
                continue
            for way in self._towards(box, leads, point, direction):
                other = box.first(node._replace(pieces=pieces), [way], CERTAIN, point, deadline)
                if other is None:
                    continue
                if self._surely_passes(before, self._output_bounds(box, other), direction):
                    return other
            spreads = (most - least).max(axis=1)
            if count > 1 and spreads.max() > _FINEST_SPLIT * box.band.max():
                waiting += pieces.halves(int(spreads.argmax()))
        return None

    def _towards(self, box: Box, leads: Floats, point: Floats, direction: int) -> Iterator[Way]:
        """Yield inequalities whose instances may pass the gap. With one score, just those do."""
        scores = box.form.scores(point)
        if len(scores) > 1:
            yield from (Way(lead[:, None], lead[None] @ scores) for lead in leads.T if lead.any())
            return
        for sign in (-direction,) if direction else (1, -1):
            level = self._past_gap(scores.item() + sign * box.band.item(), sign)
            if math.isfinite(level):
                yield Way.beyond(sign * level, sign)

    def _past_gap(self, score: float, sign: int) -> float:
        """Return the score beyond which the only output is more than the gap from a score's.

        That is above it for the sign 1, and below it for -1.
        """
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
        if reach <= band:
            return None
        steepest = _steepest_score(body.link)

        def output(score: float) -> float:
            return sign * body.outputs(np.array([[sign * score]])).item()

        def most_move(low: float, high: float) -> float:
            """Bound the move from any start between two scores."""
            if steepest is None:
                return output(high + reach) - output(low)
            start = min(max(sign * steepest - reach / 2, low), high)
            return output(start + reach) - output(start)

        lowest, highest = sorted(sign * end for end in pairs.score_range())
        # A narrow interval in the middle goes first. Where the gap is small, it has a pair.
        middle = (lowest + highest - reach) / 2
        waiting = [(lowest, highest), (middle, middle + reach / 4)]
        while waiting:
            deadline.check()
            low, high = waiting.pop()
            if most_move(low - band, high - band) <= self.gap * (1 + 1e-12) or high - low < band:
                continue
            level = sign * self._past_gap(sign * (low + band), sign)
            if not math.isfinite(level):
                continue
            # The first instance starts in the interval, and the second passes the gap from its
            # low end. If there is no such pair, the interval is done. If a pair starts too high to
            # count, the interval is halved.
            limits = np.array([low - 2 * band, -high - 2 * band])
            starts = Way(np.array([[sign, -sign]], float), limits)
            with suppress(WithinRounding):
                pair = pairs.find(starts, Way.beyond(level, sign), self.is_broken_by, deadline)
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
        for label, rival in permutations(range(count), 2):
            lead = (unit[label] - unit[rival]) * (-senses[label] if self.direction else 1)
            reach = pairs.most_change(lead)
            if math.tanh(reach / 4) <= self.gap or reach <= box.band.sum():
                continue
            is_open, rest = True, [k for k in range(count) if k not in (label, rival)]
            above_rest = (unit[:, [label]] + unit[:, [rival]]) / 2 - unit[:, rest]
            for ahead, share in product(_LEADS_OVER_REST, _SHARES_OF_REACH):
                # The lead goes from below `-level` to above `level`.
                level = np.array([share * reach])
                first, second = Way(-lead[:, None], level), Way(lead[:, None], level)
                if ahead is not None:
                    levels = np.append(level, [ahead] * len(rest))
                    first = Way(np.column_stack([-lead, above_rest]), levels)
                with suppress(WithinRounding):
                    pair = pairs.find(first, second, self.is_broken_by, deadline)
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
    return invariant.breaking_change(box, node, point, 0, 0, deadline)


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
