"""Finding a box that holds many wanted rows, and in which enough of the rows are target rows.

The share of target rows is the box's *precision*. The constraint on it is moved into the objective
by Lagrangian relaxation, whose multiplier is called the *price*. A wanted row *earns* 1, and a
little more for raising the precision. A row of another class pays, in proportion to the price.

For a given price, the box is improved one feature at a time. A number's best interval is the run of
cells that earns most (a maximum subarray), and a feature's best categories are those that earn
anything. The price is raised until the box is precise enough, and is then bisected. That is
repeated from the whole space, and from boxes around a few random rows.
"""

import math
from collections.abc import Iterator

import numpy as np

from xailogic.algorithms.covering.selection import BoxSearch
from xailogic.algorithms.covering.table import Table
from xailogic.arrays import Bools, Floats
from xailogic.backends.oracle import pack
from xailogic.encode.knowledge import Box
from xailogic.encode.weights import real
from xailogic.errors import QueryError
from xailogic.population.population import SMALLEST_GROUP
from xailogic.solvers.deadline import Deadline, OutOfTime

_STARTS = 6
"""From how many starts a new box is sought. A box that is being improved gets a third of them."""
_ROWS_FOR_ALL_STARTS = 10_000
"""A larger table gets fewer starts, in proportion."""
_GROWTH = 2.0
"""The factor by which the price rises."""
_LEAST_PRICE, _HIGHEST_START = 0.01, 4.0
"""The first price lies between these."""
_MOST_PRICES = 16
"""How many prices are tried from one start."""
_BISECTIONS = 3
"""How many more are tried once some price has proved high enough."""
_BOUND_COST = 0.01
"""What each bound or excluded category pays, as a share of the wanted rows in the box."""
_MOST_CONDITIONS = 8
"""The most features that a box may limit."""
_START_CONDITIONS = 4
"""The most features that a box around a random row limits at first."""


def check_precision(precision: object) -> None:
    """Refuse a precision that is not a share."""
    if isinstance(precision, bool) or not 0 < real(precision) <= 1:
        raise QueryError(
            f"precision must be above 0 and at most 1, as 0.95 is, not {precision!r:.60}"
        )


class PreciseSearch(BoxSearch):
    """Finds short boxes whose precision is at least `precision`."""

    def __init__(self, table: Table, target: Bools, precision: float) -> None:
        super().__init__(table, target)
        self._precision, self._random = precision, np.random.default_rng(0)
        self._surplus = target - precision
        """What each row adds to a sum that is not negative in a box that is precise enough."""
        self._last = table.is_ordered.sum(axis=1) - 1
        """Each feature's last cell of numbers, or -1."""

    def best(self, wanted: Bools, start: Box | None, deadline: Deadline) -> Box | None:
        best, record = start, self.merit(start, wanted)
        starts = _STARTS * min(1, _ROWS_FOR_ALL_STARTS / len(self.table))
        try:
            for attempt in range(math.ceil(starts if start is None else starts / 3)):
                first = self._near_a_row(wanted) if attempt else start or {}
                for box in self._precise_boxes(first, wanted, deadline):
                    if (merit := self.merit(box, wanted)) > record:
                        best, record = box, merit
        except OutOfTime:
            self.was_cut_short = True
        return best

    def _near_a_row(self, wanted: Bools) -> Box:
        """Make a box around a random wanted row, from a few conditions that favour wanted rows."""
        table, box = self.table, Box()
        row = table.cells[self._random.choice(np.flatnonzero(wanted))]
        columns, own = np.arange(table.shape[1]), row[:, None]
        is_number = table.is_ordered[np.arange(len(row)), row][:, None]
        # A number offers two conditions, "at most" and "at least" the row's. Others offer "equal".
        sides = columns <= own, columns >= own
        options = [np.where(is_number, table.is_ordered & side, columns == own) for side in sides]
        options = [option & table.is_nameable for option in options]
        for _ in range(_START_CONDITIONS):
            inside = table.inside(box)
            everyone = table.histogram(np.flatnonzero(inside))
            ours = table.histogram(np.flatnonzero(inside & wanted))
            rows, hits = (np.sum(counts * options, axis=2) for counts in (everyone, ours))
            # This is the standard score of the hits, against the share in the box so far.
            scores = (hits - rows * ours[0].sum() / everyone[0].sum()) / np.sqrt(rows + 1)
            scores[:, list(box)] = 0
            side, feature = divmod(
                int(np.where(rows >= SMALLEST_GROUP, scores, 0).argmax()), len(row)
            )
            if scores[side, feature] <= 0 or rows[side, feature] < SMALLEST_GROUP:
                break
            box[feature] = pack(options[side][feature])
        return box

    def _precise_boxes(self, box: Box, wanted: Bools, deadline: Deadline) -> Iterator[Box]:
        """Raise the price from where a box breaks even, and yield the precise boxes on the way."""
        inside = self.table.inside(box)
        odds = int((inside & wanted).sum()) / (1 + int((inside & ~self.target).sum()))
        price = min(max(odds, _LEAST_PRICE), _HIGHEST_START)
        low, high, bisections = 0.0, math.inf, 0
        for _ in range(_MOST_PRICES):
            changed = self._improved(box, wanted, price, deadline)
            inside = self.table.inside(changed)
            rows = np.count_nonzero(inside)
            if rows < SMALLEST_GROUP:
                high = price
            elif np.count_nonzero(inside & self.target) / rows >= self._precision:
                yield changed
                box, high = changed, price
            else:
                box, low = changed, price
            bisections += math.isfinite(high)
            if bisections > _BISECTIONS:
                return
            price = _GROWTH * low if math.isinf(high) else (low + high) / 2

    def _improved(self, box: Box, wanted: Bools, price: float, deadline: Deadline) -> Box:
        """Change one condition after another, for as long as that raises the box's earnings."""
        table = self.table
        # Rows that other boxes cover may make up for exceptions, but are not worth seeking.
        earnings = wanted + price * np.where(self.target & ~wanted, 0.0, self._surplus)
        cost = max(0.5, _BOUND_COST * np.count_nonzero(wanted & table.inside(box)))
        for _ in range(4 * _MOST_CONDITIONS):
            deadline.check()
            totals, allowed = self._totals(box, earnings), table.flags(box)
            choices = self._best_cells(totals, cost)
            gains = self._worth(choices, totals, cost) - self._worth(allowed, totals, cost)
            if len(box) >= _MOST_CONDITIONS:
                gains[np.isin(np.arange(len(gains)), list(box), invert=True)] = 0
            feature = int(gains.argmax())
            if gains[feature] <= 1e-9:
                break
            allowed[feature] = choices[feature]
            box = table.box(allowed)
        return box

    def _totals(self, box: Box, earnings: Floats) -> Floats:
        """Add up, for each cell, the earnings of its rows that meet all the other conditions."""
        table = self.table
        failures = table.failures(box)
        inside, near = np.flatnonzero(failures == 0), np.flatnonzero(failures == 1)
        totals = table.histogram(inside, earnings[inside]).astype(np.float64)
        for feature, cells in box.items():
            rows = near[~table.meets(feature, cells).take(near)]
            totals[feature] += np.bincount(
                table.cells[rows, feature], earnings[rows], table.shape[1]
            )
        return totals

    def _best_cells(self, totals: Floats, cost: float) -> Bools:
        """Choose for each feature the condition that earns most, which may be no condition."""
        table, lines = self.table, np.arange(len(totals))
        columns = np.arange(table.shape[1])
        # A run of cells earns `ends[last] - starts[first]`, which includes the cost of its bounds.
        numbers = np.where(table.is_ordered, totals, 0.0)
        through = numbers.cumsum(axis=1)
        starts = through - numbers + cost * (columns > 0)
        ends = through - cost * (columns < self._last[:, None])
        runs = np.where(table.is_ordered, ends - np.minimum.accumulate(starts, axis=1), -np.inf)
        # Of equally good runs the widest is taken: the last end, and the first start.
        last = columns[-1] - runs[:, ::-1].argmax(axis=1)
        first = np.where(columns <= last[:, None], starts, np.inf).argmin(axis=1)
        in_run = (first[:, None] <= columns) & (columns <= last[:, None])
        choices = np.where(table.is_ordered, in_run, totals > 0) & table.is_nameable
        only_missing = (runs[lines, last] < 0) & (choices & ~table.is_ordered).any(axis=1)
        choices[only_missing] &= ~table.is_ordered[only_missing]
        is_useless = self._worth(choices, totals, cost) <= totals.sum(axis=1)
        is_free = is_useless | ~choices.any(axis=1)
        return np.where(is_free[:, None], table.is_cell, choices)

    def _worth(self, allowed: Bools, totals: Floats, cost: float) -> Floats:
        """Return what each feature's condition earns, less the cost of its bounds."""
        is_limited = (allowed != self.table.is_cell).any(axis=1)
        has_numbers = (allowed & self.table.is_ordered).any(axis=1)
        has_two_bounds = has_numbers & ~allowed[:, 0] & ~allowed[np.arange(len(totals)), self._last]
        bounds = is_limited.astype(int) + has_two_bounds
        return np.asarray((totals * allowed).sum(axis=1) - cost * bounds)
