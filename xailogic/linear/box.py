"""The box: all the instances that a question about a linear model ranges over.

A search is run on one of two *sides* of the band of rounding error. On the side `CERTAIN`, an
answer has its class however the source rounds, and can be shown as a witness. On the side
`POSSIBLE`, it has the class under some rounding, so finding none there is a proof. A search that
is `EXACT` ignores the band, and is about the exact score.
"""

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xailogic.arrays import Floats
from xailogic.encode.domain import Domain
from xailogic.errors import Undecided
from xailogic.features.constraints import Constraint
from xailogic.linear.pieces import Pieces
from xailogic.linear.problem import Inequalities
from xailogic.linear.search import Best, Node, Search, free_cost
from xailogic.models.linear import LinearForm, NumberType, Way
from xailogic.solvers.deadline import Deadline, OutOfTime

CERTAIN, EXACT, POSSIBLE = 1, 0, -1
_KEPT = 16


class WithinRounding(Undecided):
    """The answer depends on an instance whose class is not certain."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "the answer depends on an instance that lies within rounding error of the model's"
            " boundary, and whose class is not certain"
        )


def settled(best: Best, deadline: Deadline) -> Floats | None:
    """Return what a search found, or raise the reason why it is not done."""
    if best.final:
        return best.point
    raise WithinRounding if deadline.remaining else OutOfTime


@dataclass(frozen=True, eq=False)
class Box:
    """The instances of some cells that lie within some ranges, and meet some constraints."""

    form: LinearForm
    cells: Pieces
    ranges: Floats
    constraints: Sequence[Constraint]
    number_type: NumberType = "float64"

    @cached_property
    def unconstrained(self) -> Pieces:
        """The pieces within the ranges."""
        return self.cells.within(self.ranges)

    @cached_property
    def node(self) -> Node:
        """The instances, as the root of a search."""
        return Node(self.unconstrained).under(self.constraints)

    @cached_property
    def band(self) -> Floats:
        """The bound on each score's rounding error."""
        return self.form.band(self.ranges, self.number_type)

    @cached_property
    def float32_band(self) -> Floats:
        """The bound for instances that are rounded to float32 before they reach the source."""
        return self.form.band(self.ranges, "float32")

    @cached_property
    def _changes(self) -> dict[Hashable, Pieces]:
        return {}

    def changes(self, domain: Domain | None, may_go_missing: tuple[int, ...] | None) -> Pieces:
        """Return the values that a change may give. With None, any value may become missing."""
        if (domain, may_go_missing) not in self._changes:
            pieces = self.unconstrained
            if may_go_missing is not None:
                pieces = pieces.present([f for f in range(pieces.width) if f not in may_go_missing])
            if len(self._changes) > _KEPT:
                self._changes.clear()
            self._changes[domain, may_go_missing] = pieces.inside(domain) if domain else pieces
        return self._changes[domain, may_go_missing]

    def shortened(self, point: Floats, node: Node, wanted: Collection[int]) -> Floats:
        """Round an answer to short numbers, if it is then still one, and float32-safe."""
        goals = (self.goal(way, CERTAIN, self.float32_band) for way in self.form.ways(wanted))
        searches = [Search(node, goal, free_cost(point)) for goal in goals]
        return with_short_numbers(
            point, node.pieces, lambda short: any(search.accepts(short) for search in searches)
        )

    def holds(self, point: Floats) -> bool:
        """Tell whether a point lies within the ranges."""
        return not np.count_nonzero((point < self.ranges[0]) | (point > self.ranges[1]))

    def widened(self, point: Floats) -> "Box":
        """Return the box with ranges that reach as far as a point."""
        if self.holds(point):
            return self
        low, high = self.ranges
        ranges = np.array([np.where(point < low, point, low), np.where(point > high, point, high)])
        return Box(self.form, self.cells, ranges, self.constraints, self.number_type)

    def goal(self, way: Way, side: int, band: Floats | None = None) -> Inequalities:
        """Return the inequalities of one way to a class, on one side of the band."""
        room = side * way.bands(self.band if band is None else band)
        sums = self.sums(way)
        return Inequalities(sums.points, sums.weights, sums.offsets - room, sums.curves)

    def sums(self, way: Way) -> Inequalities:
        """Return the inequalities of one way to a class, in exact arithmetic."""
        form = self.form
        offsets = way.leads(form.body.base)
        return Inequalities(
            form.points @ way.factors, form.slopes @ way.factors, offsets, form.curves
        )

    def find(
        self, node: Node, wanted: Collection[int], anchor: Floats, deadline: Deadline
    ) -> Floats | None:
        """Find a node's instance that certainly has a wanted class, or prove that none may have."""

        def on(side: int) -> Floats | None:
            return self.first(node, self.form.ways(wanted), side, anchor, deadline)

        return either_side(on, lambda point: self.is_certain(point, wanted))

    def first(
        self, node: Node, ways: Sequence[Way], side: int, anchor: Floats, deadline: Deadline
    ) -> Floats | None:
        """Find a node's instance that has one of some ways, on one side of the band."""
        for way in ways:
            best = Search(node, self.goal(way, side), free_cost(anchor)).any(deadline)
            if (point := settled(best, deadline)) is not None:
                return point
        return None

    def is_certain(self, point: Floats, wanted: Collection[int]) -> bool:
        """Tell whether a point has a wanted class, however the source rounds."""
        return self.form.is_certain(self.form.scores(point), self.band, wanted)

    @cached_property
    def centre(self) -> Floats:
        """A point of short numbers in the middle of the ranges, which owes nothing to any row."""
        middles = np.nan_to_num(self.ranges.mean(axis=0)).tolist()
        axes = self.form.space.axes
        short = [float(f"{middle:.2g}") for middle in middles]
        return np.array(
            [math.floor(v) if a.feature.discrete else v for a, v in zip(axes, short, strict=True)],
            float,
        )


def with_short_numbers(
    point: Floats, pieces: Pieces, is_answer: Callable[[Floats], bool]
) -> Floats:
    """Round a point's numbers, to the fewest digits that leave it an answer."""
    own = pieces.least(~pieces.holding(point))
    for digits in (2, 3, 4, 6, 9):
        short = np.array([float(f"{code:.{digits}g}") for code in point.tolist()])
        is_inside = (pieces.low[own] <= short) & (short <= pieces.high[own])
        # A number at an open end of its piece is moved inwards by its last digit.
        step = 10.0 ** (
            np.floor(np.log10(np.where(abs(short) > 1e-300, abs(short), 1.0))) + 1 - digits
        )
        inwards = np.where(short < pieces.low[own], short + step, short - step)
        inwards = np.array([float(f"{code:.{digits + 1}g}") for code in inwards.tolist()])
        fits = (pieces.low[own] <= inwards) & (inwards <= pieces.high[own])
        short = np.where(is_inside, short, np.where(fits, inwards, point))
        if is_answer(short):
            return short
    return point


def either_side(
    search: Callable[[int], Floats | None], is_certain: Callable[[Floats], bool]
) -> Floats | None:
    """Return a certain answer, or None if none is possible. Otherwise raise `WithinRounding`."""
    point = search(POSSIBLE)
    if point is None or is_certain(point):
        return point
    if (point := search(CERTAIN)) is None:
        raise WithinRounding
    return point
