"""The widest rule of a linear model: a reason that is widened as far as the class allows.

A reason leaves some *slack*, by which even its worst instance misses the other classes. Spending it
all on one feature would leave the others at the row's own values. So each feature first gets an
equal part, and then each in turn takes what is left, after which none can be widened.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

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
from xailogic.linear.search import Node
from xailogic.linear.workspace import LinearCase
from xailogic.solvers.deadline import Deadline

_PARTS = 64
"""Into how many parts the search for a feature's bound divides an interval, if tests are cheap."""

SafeUpTo = Callable[[Pieces], int]
"""Counts how many of some pieces of one feature, from the first on, keep the rule true."""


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
                self._grow(feature, self._by_search(feature, deadline), parts=2)
            return
        sums = case.box.weighted_scores(row.factors)
        # The most that each kept feature adds to each inequality, over its values so far.
        worst = case.closed_forms.shares @ row.factors
        slack = -row.leads - row.bands - np.delete(row.gains, list(values), axis=0).sum(axis=0)
        # A little is kept back, so that the rule also holds for its instances in float32.
        reserve = 2 * case.box.float32_band @ abs(row.factors)
        slack -= np.where(reserve < slack / 1000, reserve, np.minimum(row.bands, slack / 2))
        # In the first pass, a feature shares the slack with those after it. Then it takes all.
        for sharers in (range(len(values), 0, -1), [1] * len(values)):
            for feature, count in zip(values, sharers, strict=True):
                deadline.check()
                limit = worst[feature] + slack / count

                def safe_up_to(pieces: Pieces, limit: Floats = limit) -> int:
                    is_safe = (sums.at_ends(pieces) <= limit).all(axis=(0, 2))
                    return int(is_safe.cumprod().sum())

                self._grow(feature, safe_up_to, _PARTS)
                now = np.maximum(worst[feature], sums.at_ends(values[feature]).max(axis=(0, 1)))
                slack, worst[feature] = np.maximum(slack - (now - worst[feature]), 0.0), now

    def _by_search(self, feature: int, deadline: Deadline) -> SafeUpTo:
        """Make the test of a feature's pieces that searches the rest of the rule."""
        case, box = self._case, self._case.box
        is_kept = np.isin(np.arange(len(case.space)), list(self._values))
        others = [values for kept, values in self._values.items() if kept != feature]
        rest = self._pieces.taken(~is_kept[self._pieces.owner]).joined(*others)

        def safe_up_to(pieces: Pieces) -> int:
            for count in range(len(pieces.owner)):
                deadline.check()
                node = Node(rest.joined(pieces.taken(np.array([count])))).under(box.constraints)
                try:
                    found = box.first(
                        node, box.form.ways(self._wanted), POSSIBLE, case.row.point, deadline
                    )
                except WithinRounding:
                    return count
                if found is not None:
                    return count
            return len(pieces.owner)

        return safe_up_to

    def _grow(self, feature: int, safe_up_to: SafeUpTo, parts: int) -> None:
        """Give a feature all the safe values that adjoin the row's, or any safe categories."""
        case, pieces = self._case, self._pieces.taken(self._pieces.owner == feature)
        code = case.row.point.item(feature)
        grown = [case.closed_forms.home.taken(np.array([feature]))]
        is_ordered = case.workspace.is_number[feature] and not math.isnan(code)
        for place in np.flatnonzero(np.isnan(pieces.low) | (not is_ordered)).tolist():
            piece = pieces.taken(np.array([place]))
            if safe_up_to(piece):
                grown.append(piece)
        if is_ordered:
            above, below = pieces.limited(feature, low=code), pieces.limited(feature, high=code)
            grown += _outwards(above, 1, safe_up_to, parts)
            grown += _outwards(
                below.taken(np.arange(len(below.owner))[::-1]), -1, safe_up_to, parts
            )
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


def _outwards(pieces: Pieces, direction: int, safe_up_to: SafeUpTo, parts: int) -> Iterator[Pieces]:
    """Yield the values of pieces that lead away from the row, up to the first unsafe one."""
    count = safe_up_to(pieces)
    yield pieces.taken(np.arange(count))
    if count == len(pieces.owner):
        return
    # The bound lies inside the first unsafe piece. It is narrowed down by trying many ends at once.
    copies = pieces.taken(np.full(parts - 1, count))
    start, far = (copies.low.item(0), copies.high.item(0))[::direction]

    def up_to(ends: Floats) -> Pieces:
        """Return copies of the piece that each stop at one of some ends."""
        stopped, free = copies.taken(np.arange(len(ends))), np.full(len(ends), math.nan)
        return stopped.between(free, ends) if direction > 0 else stopped.between(ends, free)

    if not safe_up_to(up_to(np.array([start]))):
        return
    safe, precision = start, 1e-12 * min(abs(far - start), max(abs(start), abs(far)))
    while abs(far - safe) > precision:
        ends = onto_grid(np.linspace(safe, far, parts + 1)[1:-1], copies.scale, -direction)
        ends = ends[(ends != safe) & (ends != far)]
        if not len(ends):
            break
        count = safe_up_to(up_to(ends))
        safe, far = [safe, *ends.tolist(), far][count : count + 2]
    yield up_to(np.array([safe]))
