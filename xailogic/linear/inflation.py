"""The widest rule of a linear model: a reason that is widened as far as the class allows.

A reason leaves some *slack*, by which even its worst instance misses the other classes. Spending it
all on one feature would leave the others at the row's own values. So each feature first gets an
equal part, and then each in turn takes what is left, after which none can be widened.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from xailogic.arrays import Floats
from xailogic.backends.oracle import Classes
from xailogic.encode.distances import FAR
from xailogic.encode.knowledge import Box
from xailogic.features.conditions import Condition
from xailogic.features.floats import LARGEST_SINGLE
from xailogic.features.space import Space, mask_of
from xailogic.linear.box import POSSIBLE, WithinRounding
from xailogic.linear.pieces import Pieces, onto_grid
from xailogic.linear.problem import Inequalities
from xailogic.linear.search import Node
from xailogic.linear.workspace import LinearCase
from xailogic.solvers.deadline import Deadline

_LEFT_OVER = 1e-11
"""Less than this share of the slack cannot move a bound, which is found to twelve digits."""


class _Test(Protocol):
    """Tests which values of one feature keep the rule true."""

    parts: int
    """Into how many parts the search for a bound divides an interval at once."""

    def safe_up_to(self, pieces: Pieces) -> int:
        """Count how many of some pieces, from the first on, keep the rule true."""

    def edge(self, piece: Pieces, direction: int) -> float | None:
        """Guess where a piece stops being safe, on the way up for direction 1 or down for -1."""


@dataclass
class _WithinLimit:
    """The test in closed form: a value may add at most `limit` to each inequality."""

    sums: Inequalities
    limit: Floats
    parts: int = 64

    def safe_up_to(self, pieces: Pieces) -> int:
        is_safe = (self.sums.at_ends(pieces) <= self.limit).all(axis=(0, 2))
        return int(is_safe.cumprod().sum())

    def edge(self, piece: Pieces, direction: int) -> float | None:
        place = piece.place.item(0)
        slopes = self.sums.weights[place] * direction
        if piece.owner.item(0) in self.sums.curves or not (slopes > 0).any():
            return None
        room = self.limit - self.sums.points[place]
        return direction * float((room[slopes > 0] / slopes[slopes > 0]).min())


@dataclass
class _BySearch:
    """The test that searches the `rest` of the rule for an instance of a wanted class."""

    case: LinearCase
    rest: Pieces
    wanted: Classes
    deadline: Deadline
    parts: int = 2

    def safe_up_to(self, pieces: Pieces) -> int:
        box, row = self.case.box, self.case.row.point
        for count in range(len(pieces.owner)):
            self.deadline.check()
            node = Node(self.rest.joined(pieces.taken(np.array([count])))).under(box.constraints)
            try:
                found = box.first(node, box.form.ways(self.wanted), POSSIBLE, row, self.deadline)
            except WithinRounding:
                return count
            if found is not None:
                return count
        return len(pieces.owner)

    def edge(self, piece: Pieces, direction: int) -> None:
        return None


class Widening:
    """A rule that grows. It holds the values that each kept feature may take."""

    def __init__(self, case: LinearCase, kept: Sequence[int], wanted: Classes) -> None:
        self._case, self._wanted, home = case, wanted, case.closed_forms.home
        self._values = {feature: home.taken(np.array([feature])) for feature in kept}
        self._pieces = case.box.node.pieces if case.box.node.is_product else case.box.unconstrained

    def widen(self, deadline: Deadline) -> None:
        """Widen every feature. If time runs out, the rule so far is still true."""
        case, values = self._case, self._values
        if (row := case.closed_forms.closed_form(self._wanted)) is None:
            for feature in values:
                self._grow(feature, _BySearch(case, self._rest(feature), self._wanted, deadline))
            return
        sums = case.box.weighted_scores(row.factors)
        # The most that each kept feature adds to each inequality, over its values so far.
        worst = case.closed_forms.shares @ row.factors
        slack = -row.leads - row.bands - np.delete(row.gains, list(values), axis=0).sum(axis=0)
        # A little is kept back, so that the rule also holds for its instances in float32.
        reserve = 2 * case.box.float32_band @ abs(row.factors)
        slack -= np.where(reserve < slack / 1000, reserve, np.minimum(row.bands, slack / 2))
        # In the first pass, a feature shares the slack with those after it. Then it takes all.
        spent = slack * _LEFT_OVER
        for sharers in (range(len(values), 0, -1), [1] * len(values)):
            if (slack < spent).all():
                break
            for feature, count in zip(values, sharers, strict=True):
                deadline.check()
                self._grow(feature, _WithinLimit(sums, worst[feature] + slack / count))
                now = np.maximum(worst[feature], sums.at_ends(values[feature]).max(axis=(0, 1)))
                slack, worst[feature] = np.maximum(slack - (now - worst[feature]), 0.0), now

    def _rest(self, feature: int) -> Pieces:
        """Return the values that the rule allows in every other feature."""
        is_kept = np.isin(self._pieces.owner, list(self._values))
        others = [values for kept, values in self._values.items() if kept != feature]
        return self._pieces.taken(~is_kept).joined(*others)

    def _grow(self, feature: int, test: _Test) -> None:
        """Give a feature all the safe values that adjoin the row's, or any safe categories."""
        case, pieces = self._case, self._pieces.taken(self._pieces.owner == feature)
        code = case.row.point.item(feature)
        grown = [case.closed_forms.home.taken(np.array([feature]))]
        is_ordered = case.workspace.is_number[feature] and not math.isnan(code)
        for place in np.flatnonzero(np.isnan(pieces.low) | (not is_ordered)).tolist():
            piece = pieces.taken(np.array([place]))
            if test.safe_up_to(piece):
                grown.append(piece)
        if is_ordered:
            above, below = pieces.limited(feature, low=code), pieces.limited(feature, high=code)
            grown += _outwards(above, 1, test)
            grown += _outwards(below.taken(np.arange(len(below.owner))[::-1]), -1, test)
        self._values[feature] = grown[0].joined(*grown[1:])

    def _past_range_ends(self, feature: int) -> Pieces:
        """Return a feature's values, with a float32 step more at each end of its range.

        The rule claims nothing outside the range. But a bound of exactly 0.01, which float32 rounds
        down, would be taken for a threshold of the model and printed as 0.010000001.
        """
        pieces, box = self._values[feature], self._case.box
        if self._case.space.axes[feature].cuts or pieces.has_grid:
            return pieces
        least, most = box.ranges[:, feature].tolist()
        return replace(
            pieces,
            low=np.where(pieces.low == least, _float32_beyond(least, -1), pieces.low),
            high=np.where(pieces.high == most, _float32_beyond(most, 1), pieces.high),
        )

    def cells(self) -> tuple[Space, Box]:
        """Return the rule as sets of cells, in a space that is cut at its bounds."""
        case, cuts = self._case, []
        values = {feature: self._past_range_ends(feature) for feature in self._values}
        for feature, pieces in values.items():
            if case.workspace.is_number[feature]:
                ends = [*np.nextafter(pieces.low, -math.inf).tolist(), *pieces.high.tolist()]
                # A number that is only binned has its bounds at the model's own cuts already.
                if feature in case.box.form.origins or not case.box.node.is_product:
                    cuts += [Condition(feature, (end,)) for end in ends if abs(end) < FAR / 2]
        space, box = case.space.refined(cuts), {}
        for feature, pieces in values.items():
            first, last = (
                space.axes[feature].cells_of(end).tolist() for end in (pieces.low, pieces.high)
            )
            box[feature] = mask_of(
                cell for a, b in zip(first, last, strict=True) for cell in range(a, b + 1)
            )
        return space, box


def _float32_beyond(end: float, direction: int) -> float:
    """Return a range's end if it is float32-safe, and else the next float32 outside it."""
    if not abs(end) < LARGEST_SINGLE or float(np.float32(end)) == end == float(f"{end:.15g}"):
        return end
    return float(np.nextafter(np.float32(end), np.float32(direction * math.inf)))


def _outwards(pieces: Pieces, direction: int, test: _Test) -> Iterator[Pieces]:
    """Yield the values of pieces that lead away from the row, up to the first unsafe one."""
    count = test.safe_up_to(pieces)
    yield pieces.taken(np.arange(count))
    if count == len(pieces.owner):
        return
    # The bound lies inside the first unsafe piece, from `safe` to `unsafe`.
    piece = pieces.taken(np.array([count]))
    safe, unsafe = (piece.low.item(), piece.high.item())[::direction]
    precision = 1e-12 * min(abs(unsafe - safe), max(abs(safe), abs(unsafe)))

    def up_to(ends: Floats) -> Pieces:
        """Return copies of the piece that each stop at one of some ends."""
        copies, free = (
            piece.taken(np.zeros(len(ends), dtype=np.int64)),
            np.full(len(ends), math.nan),
        )
        return copies.between(free, ends) if direction > 0 else copies.between(ends, free)

    def inside(ends: Floats) -> Floats:
        return ends[(direction * (ends - safe) > 0) & (direction * (unsafe - ends) > 0)]

    ends = np.array([safe])
    if (edge := test.edge(piece, direction)) is not None:
        sides = np.array([-direction, direction], dtype=float)
        ends = np.append(ends, inside(onto_grid(edge + sides * precision / 3, piece.scale, sides)))
    if not (count := test.safe_up_to(up_to(ends))):
        return
    safe, unsafe = [*ends.tolist(), unsafe][count - 1 : count + 1]
    while abs(unsafe - safe) > precision:
        evenly = np.linspace(safe, unsafe, test.parts + 1)[1:-1]
        if not len(ends := inside(onto_grid(evenly, piece.scale, -direction))):
            break
        count = test.safe_up_to(up_to(ends))
        safe, unsafe = [safe, *ends.tolist(), unsafe][count : count + 2]
    yield up_to(np.array([safe]))
