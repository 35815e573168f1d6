"""The instances that a row of a linear model may move to, and the nearest of them.

This is `Neighbourhood` with points of codes in place of cells, so the same questions use it.

The nearest instance is the nearest whose class is certain, to within `TOLERANCE` of its distance.
The bound that comes with it also covers the instances that rounding may give a wanted class. In
float32 the two can lie well apart.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.algorithms.counterfactuals import Nearest
from xailogic.algorithms.neighbourhood import Neighbourhood, Placed
from xailogic.arrays import Array, Floats
from xailogic.backends.oracle import Cheapest, Classes, FeatureSet, pack, unpack
from xailogic.backends.workspace import Case
from xailogic.encode.distances import FAR, check_norm
from xailogic.encode.knowledge import conditions_in
from xailogic.errors import QueryError
from xailogic.linear.box import CERTAIN, POSSIBLE, Box, WithinRounding, settled
from xailogic.linear.closed_forms import Changes, radii_around_least, rounded_onwards
from xailogic.linear.oracle import NAME
from xailogic.linear.pieces import Pieces, are_equal
from xailogic.linear.problem import Budget, Cost, Inequalities, cost_of_changes
from xailogic.linear.search import TOLERANCE, Best, Node, Search
from xailogic.linear.workspace import LinearCase
from xailogic.models.linear import Way
from xailogic.solvers.deadline import Deadline, OutOfTime

_NOTABLY = 10 * TOLERANCE
"""An instance within the band is reported as a lower bound if it is nearer by this share."""
_NEGLIGIBLE = 1e-9
"""A band of less than this share of the row's lead does not show in a distance."""
_FIRST_SHARE = 0.9
"""The share of the time for the first side of the band. It usually settles the other too."""
_NOISE = 1e-3
"""A move of less than this share of the distance is taken back if the answer can do without it."""
_ROUGH, _FEW_NODES = 0.01, 30
"""The tolerance and the nodes of a search that only tidies an answer."""
_TIE_WORK, _FEWEST_TIE_NODES = 30_000, 30
"""The search among ties gets `_TIE_WORK` nodes divided by the number of features, or the fewest."""
_EXACT_DIGITS, _READABLE_DIGITS = 8, 4
"""How many digits of a move are kept in a nearest instance, and in any other witness."""


def neighbourhood(case: Case, wanted: Classes, *more: Any, **options: Any) -> Neighbourhood:
    """Make the neighbourhood of a row, for whichever kind of model it has."""
    kind: type[Neighbourhood] = (
        LinearNeighbourhood if isinstance(case, LinearCase) else Neighbourhood
    )
    return kind(case, wanted, *more, **options)


@dataclass(frozen=True, eq=False)
class LinearNeighbourhood(Neighbourhood):
    """The instances of some classes that a row may move to. Its "cells" are points of codes."""

    origin: LinearCase

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def case(self) -> LinearCase:
        return self.origin

    @property
    def oracle(self) -> Any:
        return self.origin.closed_forms

    # What the search ranges over.

    @cached_property
    def box(self) -> Box:
        """The row's box, in the cells that `where` needs."""
        case = self.origin
        if not (self.where or self.named.parts):
            return case.box
        space = case.space.refined(conditions_in(self.where), self.named.missing, self.named.unseen)
        return case.workspace.box(space, case.box.number_type).widened(case.row.point)

    @cached_property
    def _new_values(self) -> Pieces:
        """The values that a change may give each feature. A frozen one has none."""
        missing = None if self.any_may_go_missing else tuple(self.named.missing)
        pieces = self.box.changes(self.domain, missing)
        if self.limits is not None:
            one_way = np.flatnonzero(~np.isnan(self.limits).all(axis=0)).tolist()
            pieces = pieces.within(self.limits).present(one_way)
        return (
            pieces.taken(~unpack(self.frozen, pieces.width)[pieces.owner])
            if self.frozen
            else pieces
        )

    def _node(self, counts_changes: bool) -> Node:
        """Return the instances. To count changes, each of the row's values needs its own piece."""
        home, pieces = self.oracle.home, self._new_values
        if not counts_changes:
            home = home.taken(~pieces.features_of(pieces.holding(home.low)))
        return Node(home.joined(pieces)).under([*self.box.constraints, *self.where])

    def _goals(self, side: int, band: Floats | None = None) -> Iterator[Inequalities]:
        """Yield the inequalities of each way to a wanted class."""
        ways = self.box.form.ways(self.wanted)
        if self.margin is not None and len(ways) > 1:
            raise QueryError(
                "with a linear model, margin needs one class or range of the output to reach;"
                " name it in target"
            )
        for way in ways:
            if self.margin is None:
                yield self.box.goal(way, side, band)
            else:
                yield self._goal_with_margin(way, side)

    def _goal_with_margin(self, way: Way, side: int) -> Inequalities:
        """Return a way's inequalities, at their worst within the margin around an instance."""
        assert self.margin is not None
        box, form, features = self.box, self.box.form, self.origin.model.features
        is_whole = np.array([feature.integer for feature in features])
        widths = np.where(is_whole, np.floor(self.margin.widths), self.margin.widths)
        widths = widths * self.origin.workspace.is_number
        band = form.band(box.ranges + np.array([-widths, widths]), box.number_type)
        binned = [f for f in np.flatnonzero(widths).tolist() if form.space.axes[f].cuts]
        if binned or not np.isfinite(band).all():
            raise QueryError(
                "with a linear model, margin needs numbers that are not binned, and a width that"
                " stays within the domain of each step, such as a logarithm"
            )
        goal = box.goal(way, side, band)
        # A straight line loses its weight times the width. A curve is read at the worse end.
        straight = np.where(np.isin(np.arange(len(widths)), list(form.curves)), 0.0, widths)
        points = goal.points - abs(goal.weights) * straight.repeat(form.space.sizes)[:, None]
        shifts = {}
        for feature, curve in form.curves.items():
            rise = np.diff(curve(box.ranges[:, feature] + [-widths[feature], widths[feature]]))
            shifts[feature] = -np.sign(form.weights[feature] @ way.factors * rise) * widths[feature]
        return replace(goal, points=points, shifts=shifts)

    def _moves(self, rates: Floats, power: int = 1) -> Cost:
        """Return the cost of the moves from the row, at some rates."""
        point = self.origin.row.point
        is_number = self.origin.workspace.is_number & np.isfinite(point)
        return Cost(point, is_number, np.minimum(rates, FAR), np.zeros(len(point)), power)

    @cached_property
    def _cost(self) -> Cost:
        """The sum that the norm minimises. For Linf, the distance is its largest term."""
        check_norm(self.norm)
        weights = np.ones(len(self.origin.space)) if self.weights is None else self.weights
        if self.norm == "l0":
            return cost_of_changes(self.origin.row.point, weights)
        return self._moves(weights, 2 if self.norm == "l2" else 1)

    def _distance(self, point: Floats) -> float:
        if self.norm == "linf":
            return float(self._cost.moves(point).max())
        return float(self._cost.of(point) ** (1 / self._cost.power))

    def _ball(self, node: Node, radius: float) -> Node:
        """Keep the instances in which no single feature moves further than a radius."""
        pieces, cost = node.pieces, self._cost
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.where(cost.is_number & (cost.rates > 0), radius / cost.rates, math.nan)
        is_measured = cost.is_number[pieces.owner] & ~np.isnan(pieces.low)
        stays = is_measured | (cost.rates[pieces.owner] <= radius) | pieces.holding(cost.anchor)
        return node._replace(
            pieces=pieces.taken(stays).within(cost.anchor + np.array([-reach, reach]))
        )

    def _open_ball(self, node: Node, radius: float) -> Node:
        """Keep every instance whose largest move is less than a radius, and on a grid no other."""
        pieces, cost = self._ball(node, radius * (1 + 1e-9)).pieces, self._cost
        # A change that is not between two numbers is as far from the row all through its piece.
        is_too_far = ~cost.is_number[pieces.owner] & (cost.rates[pieces.owner] >= radius)
        pieces = pieces.taken(~is_too_far | pieces.holding(cost.anchor))
        per_piece = cost.taken(pieces.owner)
        low, high = (
            np.where(per_piece.moves(end) >= radius, np.nextafter(end, inwards), end)
            for end, inwards in ((pieces.low, math.inf), (pieces.high, -math.inf))
        )
        return node._replace(pieces=pieces.between(low, high))

    # Searches.

    def _least(self, side: int, deadline: Deadline) -> Best:
        """Find the nearest instance on one side of the band. Its cost and bound are distances."""
        node, power = self._node(self.norm == "l0"), self._cost.power
        if self.norm == "linf":
            return self._least_radius(node, side, deadline)
        searches = (self.oracle.search(node, goal, self._cost) for goal in self._goals(side))
        point, cost, bound, final = _best_of(searches, deadline)
        return Best(point, cost ** (1 / power), max(bound, 0.0) ** (1 / power), final)

    def _least_radius(self, node: Node, side: int, deadline: Deadline) -> Best:
        """Minimise the largest move by bisection, and then take back needless moves."""
        goals = list(self._goals(side))

        def within(radius: float) -> Floats | None:
            searches = (
                self.oracle.search(self._ball(node, radius), goal, self._cost) for goal in goals
            )
            points = (settled(search.any(deadline), deadline) for search in searches)
            return next((point for point in points if point is not None), None)

        point, low, high = None, 0.0, FAR
        guesses = self._guessed_radii(node, goals)
        try:
            while point is None or low < high * (1 - TOLERANCE):
                deadline.check()
                middle = (low + high) / 2 if high > 1 / FAR else 0.0
                radius = next(
                    (r for r in guesses if low < r < high), FAR if point is None else middle
                )
                if (found := within(radius)) is not None:
                    point, high = found, min(radius, self._distance(found))
                    guesses = [guess for guess in guesses if guess < radius]
                elif radius == FAR:
                    return Best(None, math.inf, math.inf, True)
                else:
                    low = radius
        except (OutOfTime, WithinRounding):
            return Best(point, math.inf if point is None else high, low, False)
        # If the ball only just holds an instance, the search for small moves needs a little room.
        for radius in (high, high * (1 + TOLERANCE / 100)):
            ball = self._ball(node, radius)
            searches = (Search(ball, goal, self._cost, None, _ROUGH, _FEW_NODES) for goal in goals)
            if (trimmed := _best_of(searches, deadline).point) is not None:
                point = trimmed
                break
        return Best(point, self._distance(point), low, True)

    def _guessed_radii(self, node: Node, goals: list[Inequalities]) -> list[float]:
        """Return radii that end the bisection at once, where that can be worked out."""
        is_simple = all(len(goal.offsets) == 1 and not goal.curves for goal in goals)
        if self.oracle.name != NAME or node.is_empty or not (is_simple and node.is_product):
            return []
        guesses = (radii_around_least(node.pieces, goal, self._cost) for goal in goals)
        return min(filter(None, guesses), default=[])

    def _nearest_certain(self, deadline: Deadline) -> Best:
        """Find the nearest instance whose class is certain, and a bound for all that may have it.

        The answer is `final` unless time ran out.
        """
        first_part = deadline.share(_FIRST_SHARE)
        possible = self._least(POSSIBLE, first_part)
        is_in_time = possible.final or first_part.remaining > 0
        bound = possible.cost if self.norm == "l0" and possible.final else possible.bound
        is_answer = possible.point is not None and self._accepts(possible.point)
        if possible.final and (possible.point is None or is_answer):
            return possible._replace(bound=bound)
        certain = self._least(CERTAIN, deadline)
        if is_in_time and deadline.remaining and (certain.point is None or not certain.final):
            raise WithinRounding
        best = possible if is_answer and possible.cost < certain.cost else certain
        return Best(best.point, best.cost, bound, is_in_time and certain.final)

    def _accepts(self, point: Floats) -> bool:
        """Tell whether a point is in the neighbourhood, and certainly has a wanted class."""
        return any(search.accepts(point) for search in self._certain_searches)

    @cached_property
    def _certain_searches(self) -> list[Search]:
        node = self._node(counts_changes=False)
        return [Search(node, goal, self._cost) for goal in self._goals(CERTAIN)]

    def best(self, scales: Floats, deadline: Deadline) -> Nearest:
        """Find the nearest instance. For L0, it moves least under `scales` among the nearest.

        In a final answer, the bound is below the distance only if a nearer instance lies within
        the band of rounding error.
        """
        # A count of changes is not affected by a little more room, which makes it float32-safe.
        has_room = self.norm == "l0" and not (self.domain and self.domain.steps)
        band, moves_least = self.box.float32_band if has_room else None, True
        closed_form = self._in_closed_form(scales, band) if deadline.remaining else None
        point, _, bound, final = closed_form or self._nearest_certain(deadline)
        if point is None:
            return Nearest(None, bound, final, self.oracle.name)
        if closed_form is None:
            if self.norm == "l0":
                point, moves_least = self._smallest_moves(point, scales, band, deadline)
            point = self._shortened(point, _EXACT_DIGITS)
        found = self._as_answer(point)
        if final and bound >= found.cost * (1 - _NOTABLY):
            bound = found.cost
        return Nearest(found, bound, final, self.oracle.name, moves_least)

    def _in_closed_form(self, scales: Floats, band: Floats | None) -> Best | None:
        """Return the answer of `best`, if a formula gives it."""
        box, case, weights = self.box, self.origin, self.weights
        is_constrained = self.where or self.margin or box.constraints
        if is_constrained or box.form.curves or case.label in self.wanted:
            return None
        if (row := self.oracle.closed_form(self.wanted)) is None:
            return None
        band = box.band if band is None else band
        changes = Changes(self.oracle, self._new_values, self.wanted, band, _EXACT_DIGITS)
        point = nearest_possible = None
        if self.norm != "l0":
            point = nearest_possible = changes.spread_out(self.norm, self._cost.rates)
            if point is not None and (row.bands > _NEGLIGIBLE * abs(row.leads)).any():
                within_band = changes._replace(band=-band)
                nearest_possible = within_band.spread_out(self.norm, self._cost.rates)
        elif weights is None or 0 < weights.min() == weights.max():
            shorter = changes._replace(digits=_EXACT_DIGITS - 2)
            point = nearest_possible = shorter.one_change(scales, case.workspace.is_number)
        if point is None or nearest_possible is None or not box.is_certain(point, self.wanted):
            return None
        least = self._distance(nearest_possible)
        cost = least if nearest_possible is point else self._distance(point)
        return Best(point, cost, least * (1 - TOLERANCE), True)

    def _smallest_moves(
        self, point: Floats, scales: Floats, band: Floats | None, deadline: Deadline
    ) -> tuple[Floats, bool]:
        """Find the least total move with no more changes than a point, and say if it is proved.

        The answer clears `band` if any does, and otherwise the box's own band.
        """
        node = self._among_useful(self._node(counts_changes=True), point)
        budget = Budget(self._cost.fixed_costs, self._cost.of(point) * (1 + 1e-12))
        most_nodes = max(_FEWEST_TIE_NODES, _TIE_WORK // len(point))
        for cleared in [None] if band is None else [band, None]:
            searches = (
                Search(node, goal, self._moves(scales), budget, most_nodes=most_nodes)
                for goal in self._goals(CERTAIN, cleared)
            )
            best = _best_of(searches, deadline)
            if best.point is not None:
                return best.point, best.final
        return point, False

    def _among_useful(self, node: Node, point: Floats) -> Node:
        """Freeze the features that cannot be among as few changes as a point has."""
        row, weights = self.oracle.gains(self.wanted), self._cost.fixed_costs
        is_plain_count = 0 < weights.min() == weights.max()
        if row is None or self.where or self.margin or not (node.is_product and is_plain_count):
            return node
        others = max(0, np.count_nonzero(~are_equal(point, self._cost.anchor)) - 1)
        best_others = -np.sort(-row.gains, axis=0)[:others].sum(axis=0)
        is_useful = (row.leads + best_others + row.gains >= 0).any(axis=1)
        pieces = node.pieces
        is_home = pieces.holding_only(self._cost.anchor)
        return node._replace(pieces=pieces.taken(is_useful[pieces.owner] | is_home))

    def nearest(self, deadline: Deadline, region: Any = None) -> Cheapest:
        """Find the nearest instance, with a bound below which none can have a wanted class."""
        point, cost, bound, final = self._nearest_certain(deadline)
        if point is None:
            return Cheapest(None, bound, final)
        if self.norm == "l0":
            if final and bound < cost * (1 - _NOTABLY):
                raise WithinRounding
            point, _ = self._smallest_moves(point, self._spans, self.box.float32_band, deadline)
        short: Any = self._shortened(point, _EXACT_DIGITS)
        if final and self.norm != "l0":
            bound = max(bound, self._exact_bound(short, deadline))
        return Cheapest(short, bound, final)

    def _exact_bound(self, point: Floats, deadline: Deadline) -> float:
        """Return a point's distance if a short search proves that none is nearer, and else 0.

        That search has no tolerance. It succeeds if whole numbers or categories set the distance,
        so that a safe radius is 1, and not 0.999999.
        """
        node, cost = self._node(counts_changes=False), self._cost
        radius = self._distance(point)
        if self.norm == "linf":
            # A number that has moved as far as the radius allows may be past it by a rounding.
            radius = min(radius, float(f"{radius:.12g}"))
            node = self._open_ball(node, radius)
        for goal in self._goals(POSSIBLE):
            search = Search(node, goal, cost, tolerance=0.0, most_nodes=_FEW_NODES)
            if self.norm == "linf":
                best = search.any(deadline)
            else:
                best = search.cheapest(deadline, cost.of(point))
            if best.point is not None or not best.final:
                return 0.0
        return radius

    @cached_property
    def _spans(self) -> Floats:
        """Rates at which crossing any feature's whole range costs 1."""
        widths = np.nan_to_num(np.diff(self.box.ranges, axis=0)[0])
        return 1 / np.where(widths > 0, widths, 1.0)

    def inside(self, radius: float, deadline: Deadline, guess: Any = None) -> Cheapest:
        """Find an instance within a closed ball, or prove that none can have a wanted class."""
        if guess is not None and self._distance(guess) <= radius:
            return Cheapest(guess, 0.0, final=False)
        try:
            if self._within(radius * (1 + 1e-15), POSSIBLE, None, deadline) is None:
                return Cheapest(None, radius, final=True)
            for band in (2 * self.box.float32_band, None):
                point: Any = self._within(radius, CERTAIN, band, deadline)
                if point is not None:
                    short: Any = self._shortened(point, _READABLE_DIGITS, radius)
                    return Cheapest(short, 0.0, final=False)
        except OutOfTime:
            return Cheapest(None, 0.0, final=False)
        raise WithinRounding

    def _within(
        self, radius: float, side: int, band: Floats | None, deadline: Deadline
    ) -> Floats | None:
        """Find an instance in a ball that is near the row, though not the nearest."""
        node, cost, budget = self._node(self.norm == "l0"), self._cost, None
        cutoff = math.nextafter(min(radius, FAR) ** cost.power, math.inf)
        if self.norm == "linf":
            # A witness keeps a hair inside the ball, so that its rounded distance is inside too.
            node = self._ball(node, radius * (1 - 1e-15) if side == CERTAIN else radius)
            cutoff = math.inf
        elif self.norm == "l0":
            budget = Budget(cost.fixed_costs, radius) if radius < cost.fixed_costs.sum() else None
            cost, cutoff = self._moves(self._spans), math.inf
        for goal in self._goals(side, band):
            search = Search(node, goal, cost, budget, tolerance=0.0)
            best = (
                search.any(deadline)
                if math.isinf(cutoff) and side == POSSIBLE
                else search.cheapest(deadline, cutoff, roughly=True)
            )
            if (point := settled(best, deadline)) is not None:
                return point
        return None

    def changing(self, features: FeatureSet, deadline: Deadline) -> Any:
        """Find a near instance that changes only some features, in short numbers."""
        only = replace(self, frozen=self.frozen | self.origin.everything & ~features)
        for band in (2 * self.box.float32_band, None):
            searches = (
                Search(only._node(counts_changes=False), goal, self._cost)
                for goal in only._goals(CERTAIN, band)
            )
            if (point := _best_of(searches, deadline).point) is not None:
                return only._shortened(point, _READABLE_DIGITS)
        return None

    # Instances.

    def _shortened(self, point: Floats, digits: int, radius: float = math.inf) -> Floats:
        """Round the moves that have no grid onwards to a few digits, if that leaves an answer."""
        anchor, pieces = self.origin.row.point, self._new_values
        has_no_grid = ~pieces.features_of(pieces.scale > 0)
        moved = np.flatnonzero(
            has_no_grid & ~are_equal(point, anchor) & np.isfinite(point)
        ).tolist()
        if not moved:
            return point
        # A search stops within its tolerance, and so can leave moves that are mere noise.
        is_noise = has_no_grid & (self._cost.moves(point) < _NOISE * self._distance(point))
        may_tidy = self.norm != "l0" and is_noise[moved].any()
        short = point.copy()
        moves = point[moved] - np.nan_to_num(anchor[moved], posinf=0, neginf=0)
        low, high = self.box.ranges[:, moved]
        for kept_digits in range(digits, 13, 2):
            rounded = rounded_onwards(point[moved], moves, kept_digits)
            short[moved] = np.fmin(np.fmax(rounded, low), high)
            for tried in [np.where(is_noise, anchor, short), short] if may_tidy else [short]:
                if self._distance(tried) <= radius and self._accepts(tried):
                    return tried
        return point

    def _as_answer(self, point: Array) -> Placed:
        """Return a point in the user's values, with its distance and the features that change."""
        case, weights = self.origin, self.weights
        is_changed = ~are_equal(point, case.row.point)
        is_count = self.norm == "l0" and weights is not None
        cost = (
            math.fsum(np.asarray(weights)[is_changed].tolist())
            if is_count
            else self._distance(point)
        )
        instance = list(case.row.values)
        for index in np.flatnonzero(is_changed).tolist():
            instance[index] = case.model.features[index].decode(point.item(index))
        return Placed(
            case.workspace.with_named_categories(instance, self.named), cost, pack(is_changed), cost
        )

    def answer(self, cells: Array, deadline: Deadline) -> Placed:
        return self._as_answer(cells)

    def exact(self, cells: Array, deadline: Deadline) -> Placed:
        return self._as_answer(cells)

    def witness(self, cells: Array, deadline: Deadline, radius: float = math.inf) -> Placed:
        return self._as_answer(cells)


def _best_of(searches: Iterator[Search], deadline: Deadline) -> Best:
    """Run some searches, each below the best cost so far, and combine what they found."""
    point, cost, bound, final = None, math.inf, math.inf, True
    for search in searches:
        best = search.cheapest(deadline, cost)
        bound, final = min(bound, best.bound), final and best.final
        if best.point is not None:
            point, cost = best.point, best.cost
    return Best(point, cost, bound, final)
