"""The feature-level oracle of a linear model, for one row.

Where one inequality leads to each wanted class and the features are independent, it is a closed
form. A feature's *gain* is the most that changing it can add to that inequality, and a set of free
features can reach the class exactly if their gains make up what the row lacks. Keeping the features
of the largest gains then gives a minimum reason (Marques-Silva, Gerspacher, Cooper, Ignatiev and
Narodytska, "Explaining naive Bayes and other linear classifiers with polynomial time and delay",
NeurIPS 2020). Otherwise, as under knowledge that relates features, it runs a `Search`.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from xailogic.arrays import Bools, Floats
from xailogic.backends.oracle import (
    ALL_FEATURES,
    Classes,
    Empty,
    FeatureOracle,
    FeatureSet,
    Found,
    Hit,
    LightestReason,
    NearSearch,
    ReasonByDeletion,
    Region,
    Shortcut,
    pack,
    unpack,
)
from xailogic.features.space import members
from xailogic.linear.box import CERTAIN, POSSIBLE, Box, WithinRounding, either_side, settled
from xailogic.linear.pieces import Pieces, are_equal, single
from xailogic.linear.problem import Cost, Inequalities, cost_of_changes
from xailogic.linear.search import Node, Search, free_cost
from xailogic.models.linear import Way
from xailogic.solvers.deadline import Deadline

NAME = "linear"
"""What a result gives as its solver."""
_EXACT = 1e-13
"""The tolerance of a search for the least weight of features."""


class Extremes(NamedTuple):
    """The most that each feature can add, in a box, to inequalities that each lead to a class.

    Each array has a column for each inequality.
    """

    factors: Floats
    """What each score is multiplied by in the inequality."""
    offsets: Floats
    bands: Floats
    most: Floats
    codes: Floats
    """The value at which each feature adds its most."""


class Gains(NamedTuple):
    """How a row stands to some inequalities. Each array has a column for each of them."""

    leads: Floats
    """The row's own sums. They are negative, since the row lacks the wanted classes."""
    gains: Floats
    """For each feature, the most that a change of it can add."""
    bands: Floats
    """The bound on each sum's rounding error."""
    codes: Floats
    """For each feature, the value that brings its gain."""
    factors: Floats
    """What each score is multiplied by in the inequality."""


_extremes: WeakKeyDictionary[Box, dict[Classes, Extremes | None]] = WeakKeyDictionary()


def extremes(box: Box, wanted: Classes) -> Extremes | None:
    """Return a box's extremes, or None if some way to a wanted class is not one inequality."""
    known = _extremes.setdefault(box, {})
    if wanted not in known:
        ways = box.form.ways(wanted)
        known[wanted] = None
        if ways and all(len(way.levels) == 1 for way in ways):
            factors = np.hstack([way.factors for way in ways])
            every = Way(factors, np.hstack([way.levels for way in ways]))
            sums = box.sums(every)
            codes, most = sums.best_values(box.node.pieces, box.centre)
            known[wanted] = Extremes(factors, sums.offsets, every.bands(box.band), most, codes)
    return known[wanted]


class LinearOracle(FeatureOracle):
    """Decides which changes to one row can give a wanted class. Its points are arrays of codes.

    `shares` is what each feature of the row adds to each score.

    It raises `WithinRounding` where a change can reach only the band. If it `is_cautious`, it
    counts such a change as reaching the class instead, so that its proofs hold but not its points.
    """

    name = NAME

    def __init__(self, box: Box, point: Floats, shares: Floats, is_cautious: bool = False) -> None:
        self.box, self.point, self.shares, self.is_cautious = box, point, shares, is_cautious
        self._gains: dict[Classes, Gains | None] = {}

    def gains(self, wanted: Classes) -> Gains | None:
        """Return the row's gains, or None if a wanted class needs several inequalities at once.

        They ignore any constraints across features.
        """
        if wanted not in self._gains:
            self._gains[wanted] = None
            if (found := extremes(self.box, wanted)) is not None:
                added = self.shares @ found.factors
                gains = np.maximum(found.most - added, 0.0)
                self._gains[wanted] = Gains(
                    added.sum(axis=0) + found.offsets,
                    gains,
                    found.bands,
                    found.codes,
                    found.factors,
                )
        return self._gains[wanted]

    def closed_form(self, wanted: Classes) -> Gains | None:
        """Return the row's gains if they alone decide which changes reach a wanted class."""
        return self.gains(wanted) if self.box.node.is_product else None

    @cached_property
    def home(self) -> Pieces:
        """The row alone."""
        return single(self.box.form, self.point)

    def keeping(self, kept: FeatureSet) -> Node:
        """Return the instances of the box that keep some of the row's values."""
        node = self.box.node
        return node._replace(
            pieces=self.home.joined(node.pieces.taken(~self._flags(kept)[node.pieces.owner]))
        )

    def _flags(self, features: FeatureSet) -> Bools:
        return unpack(features & (1 << len(self.point)) - 1, len(self.point))

    def _found(self, point: Floats | None) -> Found | Empty:
        return (
            Empty(ALL_FEATURES)
            if point is None
            else Found(point, pack(~are_equal(point, self.point)))
        )

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        deadline.check()
        if (row := self.closed_form(wanted)) is not None:
            return self._found(self._fewest(row, ~self._flags(region.kept)))
        node, box = self.keeping(region.kept), self.box

        def on(side: int) -> Floats | None:
            for way in box.form.ways(wanted):
                search = self.search(node, box.goal(way, side), free_cost(self.point))
                if (point := settled(search.any(deadline), deadline)) is not None:
                    return point
            return None

        if self.is_cautious:
            return self._found(on(POSSIBLE))
        return self._found(either_side(on, lambda point: box.is_certain(point, wanted)))

    def search(self, node: Node, goal: Inequalities, cost: Cost) -> Search:
        """Make a search of the kind that this oracle's solver runs."""
        return Search(node, goal, cost)

    def _fewest(self, row: Gains, is_free: Bools) -> Floats | None:
        """Reach a wanted class by the largest gains among the free features, if they suffice."""
        reached = row.leads + is_free @ row.gains
        if (reached < -row.bands).all():
            return None
        way = int((reached - row.bands).argmax())
        if reached[way] <= row.bands[way] and not self.is_cautious:
            raise WithinRounding
        gains = row.gains[:, way] * is_free
        order = (-gains).argsort(kind="stable")
        count = int((row.leads[way] + gains[order].cumsum() <= row.bands[way]).sum()) + 1
        changed = order[: min(count, np.count_nonzero(gains))]
        point = self.point.copy()
        point[changed] = row.codes[changed, way]
        return point

    def sole_causes(
        self, anchor: Any, features: Iterable[int], wanted: Classes, deadline: Deadline
    ) -> Iterator[int]:
        row = self.closed_form(wanted)
        if row is not None:
            may_be = np.asarray((row.leads + row.gains >= -row.bands).any(axis=1))
            features = [feature for feature in features if may_be[feature]]
        return super().sole_causes(anchor, features, wanted, deadline)

    def lightest_change(
        self,
        region: Region,
        moved: FeatureSet,
        wanted: Classes,
        weights: Floats,
        deadline: Deadline,
    ) -> Found | Empty:
        node, box = self.keeping(region.kept), self.box
        for feature in members(moved):
            node = node._replace(
                pieces=_without_value(node.pieces, feature, self.point.item(feature))
            )
        cost = cost_of_changes(self.point, weights)
        costs: list[float] = []

        def on(side: int) -> Floats | None:
            searches = (
                Search(node, box.goal(way, side), cost, tolerance=_EXACT)
                for way in box.form.ways(wanted)
            )
            points = [settled(search.cheapest(deadline), deadline) for search in searches]
            point = min((found for found in points if found is not None), key=cost.of, default=None)
            costs.append(math.inf if point is None else cost.of(point))
            if side == CERTAIN and costs[-1] > costs[0]:
                raise WithinRounding
            return point

        return self._found(either_side(on, lambda point: box.is_certain(point, wanted)))

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        row = self.closed_form(wanted)
        if row is None:
            return None
        if isinstance(request, ReasonByDeletion):
            return self._by_deletion(row, request.order)
        if isinstance(request, LightestReason):
            return self._lightest_reason(row, request, deadline)
        return self.find(region, wanted, deadline) if isinstance(request, NearSearch) else None

    def _by_deletion(self, row: Gains, order: Sequence[int]) -> FeatureSet:
        """Free each feature in turn while the freed gains stay short of the band."""
        is_kept = np.zeros(len(self.point), dtype=bool)
        is_kept[order] = True
        room = -row.bands - row.leads - ~is_kept @ row.gains
        # The run of deletions at the start is made at once. With sorted gains, that is all of them.
        gains = row.gains[order]
        count = int((gains.cumsum(axis=0) < room).all(axis=1).sum())
        is_kept[order[:count]], room = False, room - gains[:count].sum(axis=0)
        for place in (count + np.flatnonzero((gains[count:] < room).all(axis=1))).tolist():
            if (gains[place] < room).all():
                is_kept[order[place]], room = False, room - gains[place]
        # A feature whose freeing reaches only the band is kept, but is not proved to be needed.
        is_needed = (row.gains[is_kept] > room + 2 * row.bands).any(axis=1)
        if not (self.is_cautious or is_needed.all()):
            raise WithinRounding
        return pack(is_kept)

    def _lightest_reason(self, row: Gains, request: LightestReason, deadline: Deadline) -> Hit:
        """Solve the knapsack: keep features of the least weight that take away enough gain."""
        width, allowed = len(self.point), self._flags(request.allowed)
        weights = np.array(request.weights, dtype=float)
        # With every feature free, the sums reach this. The kept features have to take it away.
        surplus = row.leads + row.gains.sum(axis=0)

        def lightest(side: int) -> FeatureSet:
            needed = surplus + side * row.bands
            if len(needed) == 1 and weights.min() == weights.max():
                gains = row.gains[:, 0] * allowed
                order = (-gains).argsort(kind="stable")
                count = int((np.append(0.0, gains[order].cumsum()) <= needed).sum())
                return pack(np.isin(np.arange(width), order[:count]))
            # Each feature has the code 0 where it is free, and 1 where it is kept.
            owner = np.concatenate([np.arange(width), np.flatnonzero(allowed)])
            codes = (np.arange(len(owner)) >= width).astype(np.float64)
            pieces = Pieces(width, owner, codes, codes, np.ones(len(owner)), owner)
            goal = Inequalities(np.zeros_like(row.gains), row.gains, -needed)
            cost = cost_of_changes(np.zeros(width), weights)
            search = Search(Node(pieces.joined()), goal, cost, tolerance=_EXACT)
            kept = settled(search.cheapest(deadline), deadline)
            assert kept is not None
            return pack(kept > 0)

        chosen = [lightest(side) for side in (CERTAIN, POSSIBLE)]
        weight, least = (sum(request.weights[f] for f in members(kept)) for kept in chosen)
        if least < weight * (1 - 2 * _EXACT):
            raise WithinRounding
        return Hit(chosen[0], weight)


def _without_value(pieces: Pieces, feature: int, code: float) -> Pieces:
    """Take one value away from a feature."""
    if math.isnan(code):
        return pieces.present([feature])
    is_own = pieces.owner == feature
    values = pieces.taken(is_own)
    below = values.limited(feature, high=math.nextafter(code, -math.inf))
    above = values.limited(feature, low=math.nextafter(code, math.inf))
    return pieces.taken(~is_own | np.isnan(pieces.low)).joined(below, above)
