"""The box: all the instances that a question about a linear model ranges over.

A search is run on one of two *sides* of the band of rounding error. On the side `CERTAIN`, an
answer has its class however the source rounds, and can be shown as a witness. On the side
`POSSIBLE`, it has the class under some rounding, so finding none there is a proof. A search that
is `EXACT` ignores the band, and is about the exact score.
"""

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
"""The sides. Each is the number of bands by which an inequality has to be passed."""
_KEPT = 16
"""How many results of `Box.changes` are cached."""


class WithinRounding(Undecided):
    """The answer depends on an instance whose class is not certain."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "the answer depends on an instance that lies within rounding error of the model's"
            " boundary, and whose class is not certain"
        )


def settled(best: Best, deadline: Deadline) -> Floats | None:
    """Return what a finished search found. Raise `OutOfTime` or `WithinRounding` for any other."""
    if best.final:
        return best.point
    raise WithinRounding if deadline.remaining else OutOfTime


@dataclass(frozen=True, eq=False)
class Box:
    """The instances of some cells that lie within some ranges, and meet some constraints."""

    form: LinearForm
    cells: Pieces
    """A piece for each cell, before the ranges limit it."""
    ranges: Floats
    """Two rows: each feature's least and greatest value, or NaN if it has no range."""
    constraints: Sequence[Constraint]
    number_type: NumberType = "float64"
    """The type in which the source gets the instances."""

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
        """Return the values that a change may give, within a population's domain if there is one.

        Only the features in `may_go_missing` may become missing, or all if that is None.
        """
        if (domain, may_go_missing) not in self._changes:
            pieces = self.unconstrained
            if may_go_missing is not None:
                pieces = pieces.present([f for f in range(pieces.width) if f not in may_go_missing])
            if len(self._changes) > _KEPT:
                self._changes.clear()
            self._changes[domain, may_go_missing] = pieces.inside(domain) if domain else pieces
        return self._changes[domain, may_go_missing]

    def shortened(self, point: Floats, node: Node, wanted: Collection[int]) -> Floats:
        """Round a node's instance to short numbers, if it then has a wanted class in float32."""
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
        """Return the inequalities of one way to a class, on one side of a band or the box's own."""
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

    def weighted_scores(self, factors: Floats) -> Inequalities:
        """Return the sums `scores @ factors`, in the form that adds them up feature by feature."""
        return self.sums(Way(factors, np.zeros(factors.shape[1])))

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
        """Find a node's instance that meets one of some ways, on one side of the band.

        Where a value does not matter, the instance keeps the anchor's.
        """
        for way in ways:
            best = Search(node, self.goal(way, side), free_cost(anchor)).any(deadline)
            if (point := settled(best, deadline)) is not None:
                return point
        return None

    def any_instance(self, node: Node, deadline: Deadline) -> Floats | None:
        """Find a node's instance of any class, or prove that it has none."""
        no_inequality = Way(np.zeros((len(self.band), 0)), np.zeros(0))
        return self.first(node, [no_inequality], EXACT, self.centre, deadline)

    def is_certain(self, point: Floats, wanted: Collection[int]) -> bool:
        """Tell whether a point has a wanted class, however the source rounds."""
        return self.form.is_certain(self.form.scores(point), self.band, wanted)

    @cached_property
    def centre(self) -> Floats:
        """A point of short numbers in the middle of the ranges, which owes nothing to any row."""
        middles = np.nan_to_num(self.ranges.mean(axis=0))
        axes = self.form.space.axes
        short = _with_digits(middles, 2)
        return np.where([axis.feature.discrete for axis in axes], np.floor(short), short)


def with_short_numbers(
    point: Floats, pieces: Pieces, is_answer: Callable[[Floats], bool]
) -> Floats:
    """Round a point's numbers, to the fewest digits that leave it an answer."""
    holder = pieces.least(~pieces.holding(point))
    low, high = pieces.low[holder], pieces.high[holder]
    for digits in (2, 3, 4, 6, 9):
        short = _with_digits(point, digits)
        # A number that is rounded out of its piece is moved back by one unit of its last digit.
        magnitudes = np.floor(np.log10(np.where(abs(short) > 1e-300, abs(short), 1.0)))
        unit = 10.0 ** (magnitudes + 1 - digits)
        inwards = _with_digits(np.where(short < low, short + unit, short - unit), digits + 1)
        fallback = np.where((low <= inwards) & (inwards <= high), inwards, point)
        short = np.where((low <= short) & (short <= high), short, fallback)
        if is_answer(short):
            return short
    return point


def _with_digits(values: Floats, digits: int) -> Floats:
    """Round each value to some significant digits."""
    return np.array([float(f"{value:.{digits}g}") for value in values.tolist()])


def either_side(
    search: Callable[[int], Floats | None], is_certain: Callable[[Floats], bool]
) -> Floats | None:
    """Run a search on the side `POSSIBLE`, and if that does not decide it, on `CERTAIN`.

    Return a certain answer, or None if none is possible. Otherwise raise `WithinRounding`.
    """
    point = search(POSSIBLE)
    if point is None or is_certain(point):
        return point
    if (point := search(CERTAIN)) is None:
        raise WithinRounding
    return point
