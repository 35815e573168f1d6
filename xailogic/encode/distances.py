"""The distance from a row to each cell, and the nearest values in a cell.

A number moves in its own units, times its weight. Any other change counts as one unit: a new
category, or a move to or from a missing value. The norm then combines the features' moves.

A *cell* is a range of one feature's values that no condition tells apart, and a *code* is a value
as a float. A number is *float32-safe* if it stays in its cell when it is stored with less precision
(see `features/float32_safe.py`).
"""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.errors import LimitError, QueryError
from xailogic.features.conditions import Condition
from xailogic.features.extents import shortest
from xailogic.features.float32_safe import DIGITS, copies, in_spreadsheet, step_limit
from xailogic.features.floats import LARGEST
from xailogic.features.space import CellSet, Space
from xailogic.models.model import Model
from xailogic.rows import Row

NORMS = ("l0", "l1", "l2", "linf")
FAR = 1e150
"""The cap on each feature's distance, which keeps sums of squares finite."""


def check_norm(norm: object) -> None:
    """Refuse anything but the name of a norm."""
    if not isinstance(norm, str) or norm not in NORMS:
        raise QueryError(f"unknown distance {norm!r}; choose from {', '.join(NORMS)}")


def check_near(cost: float) -> None:
    """Refuse an answer whose distance was capped, since it may then not be the nearest."""
    if cost >= FAR:
        raise LimitError(f"the answer lies past a distance of {FAR:g}, where costs are capped")


def pins(point: Floats, features: Iterable[int]) -> list[Condition]:
    """Return conditions that give a point's number a cell to itself, in each of some features."""
    return [Condition.exactly(f, point.item(f)) for f in features if math.isfinite(point[f])]


def fragile(model: Model, point: Floats) -> list[int]:
    """List the features whose value is not float32-safe, and so may cross a model's threshold."""
    codes, crossing = point.tolist(), []
    for feature, cuts, firsts, lasts in model.inner.space.numeric_cells:
        # A missing value lands in the first cell, and fails both comparisons.
        cell = bisect_left(cuts, code := codes[feature])
        if code < firsts[cell] or code > lasts[cell]:
            crossing.append(feature)
    return crossing


def spoilt_copy(model: Model, point: Floats, wanted: Collection[int]) -> Floats | None:
    """Find a copy of a point, in float32 or in 15 digits, that does not have a wanted class."""
    points = copies(model.features, point)
    for copy, label in zip(points, model.inner.decide(points).tolist(), strict=True):
        if label not in wanted:
            return np.asarray(copy)
    return None


def float32_safe_values(space: Space, model: Model) -> Floats:
    """Return the ends of the float32-safe numbers in cells that may be finer than a model's.

    A user's own limit, such as the 0.7 of `x.rate >= 0.7`, can be met exactly, since it is only the
    model's thresholds that a copy must not cross.
    """
    ends = space.float32_safe.copy()
    for feature, (axis, model_axis) in enumerate(
        zip(space.axes, model.inner.space.axes, strict=True)
    ):
        if axis.feature.kind == "numeric" and len(axis.cuts) > len(model_axis.cuts):
            limits = axis.exact[:, : len(axis.cuts) + 1]
            least, most = model_axis.float32_safe[:, np.searchsorted(model_axis.cuts, limits[1])]
            is_short = np.array([in_spreadsheet(side) == side for side in limits])
            start = space.offsets[feature]
            part = ends[:, start : start + len(least)]
            part[:] = np.where(is_short & (least <= limits) & (limits <= most), limits, part)
    return ends


@dataclass(frozen=True, eq=False)
class Distance:
    """The distance from one row to the cells of a space.

    Arrays with an entry for every cell are laid out by `space.offsets`.
    """

    space: Space
    row: Row
    norm: str
    weights: Floats
    cells: Ints
    """The cells of the row."""
    ends: Floats
    """Two rows: the least and the greatest number that a change may give in each cell."""
    may_go_missing: Collection[int] = ()
    """The features whose value may become missing."""
    fixed_costs: Floats | None = None
    """What each feature costs for changing at all, on top of its move."""

    def __post_init__(self) -> None:
        check_norm(self.norm)

    @cached_property
    def open(self) -> dict[int, CellSet]:
        """The cells that each feature can take, leaving out the features that can take them all.

        A feature can always keep its own cell. It cannot move to a cell whose `ends` cross.
        """
        open_cells = self.space.holding(self.ends)
        for feature, axis in enumerate(self.space.axes if self.space.possibly_missing else ()):
            if axis.missing and feature not in self.may_go_missing:
                open_cells[feature] = open_cells.get(feature, axis.everything) & axis.present
        return {f: cells | 1 << self.cells.item(f) for f, cells in open_cells.items()}

    @cached_property
    def reach(self) -> Floats:
        """For every cell, the weighted distance that its feature must move to get there."""
        space, point = self.space, self.row.point
        reach = np.minimum(self.weights, LARGEST).repeat(space.sizes)
        if self.norm != "l0":
            least, most = self.ends
            # A move from an infinite value costs one unit, as it does from a missing one.
            codes = np.where(np.isinf(point), math.nan, point).repeat(space.sizes)
            with np.errstate(over="ignore"):
                units = np.maximum(np.maximum(least - codes, codes - most), 0)
                units[np.isnan(units)] = 1
                reach = reach * np.minimum(units, FAR)
        reach = np.minimum(reach, FAR)
        if self.fixed_costs is not None:
            reach += self.fixed_costs.repeat(space.sizes)
        reach[space.places(self.cells)] = 0
        return np.asarray(reach)

    @property
    def costs(self) -> Floats:
        """For every cell, its part of the sum that this norm minimises."""
        return self.reach**2 if self.norm == "l2" else self.reach

    def reachable(self, radius: float) -> Bools:
        """Mark every cell that its feature alone can reach within a closed ball."""
        near, space = self.reach <= radius, self.space
        if self.norm == "l0" or not radius:
            return near
        # A move just past the radius can round to it, as from -1 to the least number above 0.
        for place in np.flatnonzero(self.reach == radius):
            feature = int(space.offsets.searchsorted(place, "right")) - 1
            code, (least, most) = self.row.point[feature], self.ends[:, place]
            if math.isfinite(code) and not math.isnan(least) and self.weights[feature] == 1:
                near[place] = abs(Fraction(min(max(code, least), most)) - Fraction(code)) <= radius
        return near

    def from_cost(self, cost: float) -> float:
        """Turn a sum of `costs` into a distance."""
        return math.sqrt(cost) if self.norm == "l2" else cost

    def total(self, moves: Floats) -> float:
        """Combine the features' weighted moves by the norm."""
        moves = moves[moves > 0]
        if self.norm == "linf":
            return float(moves.max(initial=0.0))
        if self.norm != "l2":
            return math.fsum(moves.tolist())
        if moves.max(initial=0.0) < 1 / FAR:
            # The squares would round to 0, as for a step from 0 across a threshold of 0.
            return math.hypot(*moves.tolist())
        return math.sqrt(math.fsum((moves**2).tolist()))

    def move(self, feature: int, code: float) -> float:
        """Return the weighted distance to another number of one feature."""
        units = min(abs(code - self.row.point.item(feature)), FAR)
        fixed_cost = 0.0 if self.fixed_costs is None else self.fixed_costs.item(feature)
        return min(units * self.weights.item(feature), FAR) + fixed_cost

    def to(self, cells: Ints) -> float:
        """Return the distance from the row to the nearest values in these cells."""
        return self.total(self.reach[self.space.places(cells)])

    def instance(self, cells: Ints) -> list[Any]:
        """Move the row into these cells, by as little as possible."""
        values = list(self.row.values)
        for index in (cells != self.cells).nonzero()[0].tolist():
            code = self._nearest_code(index, cells.item(index))
            values[index] = self.space.axes[index].feature.decode(code)
        return values

    def _nearest_code(self, feature: int, cell: int) -> float:
        """Return the allowed value of a cell that is nearest to the row's, or a typical one."""
        axis, code = self.space.axes[feature], self.row.point.item(feature)
        least, most = self.ends[:, self.space.offsets[feature] + cell].tolist()
        if math.isnan(least):
            return axis.typical(cell)
        preferred = code if math.isfinite(code) else axis.typical(cell)
        return float(min(max(preferred, least), most))

    def settled(
        self, cells: Ints, model: Model, on_grid: Collection[int], in_float32: Collection[int]
    ) -> Self:
        """Return this distance with the values that a user should be given in these cells.

        The nearest real number in a cell is its very edge, which a cast to float32 may move back
        across the model's threshold. So a changed number goes up to two float32 steps further, if
        that makes it safe. In the features `in_float32` it becomes a float32. Whole numbers, and
        the features `on_grid`, keep their nearest values.
        """
        moved = (cells != self.cells).nonzero()[0].tolist()
        axes = self.space.axes
        moved = [f for f in moved if not (axes[f].feature.discrete or f in on_grid)]
        if not moved:
            return self
        ends, reach, safe_ends = self.ends.copy(), self.reach.copy(), model.inner.space.float32_safe
        counts_changes = self.norm == "l0" or self.fixed_costs is not None
        for index in moved:
            axis, code = axes[index], self.row.point.item(index)
            place = self.space.offsets[index] + cells[index]
            least, most = ends[:, place].tolist()
            if not (math.isfinite(code) and least < most):
                continue
            side, edge, far = (0, least, most) if code < least else (1, most, least)
            if counts_changes and axis.binary and code in (0, 1) and least <= 1 - code <= most:
                # With one threshold between 0 and 1, the feature is most likely a flag.
                ends[side, place] = 1 - code
            elif index in in_float32:
                ends[side, place] = _as_float32(edge, far, short=counts_changes)
            else:
                model_axis = model.inner.space.axes[index]
                first, last = safe_ends[
                    :, model.inner.space.offsets[index] + model_axis.cell(edge)
                ].tolist()
                ends[side, place] = _made_safe(edge, far, first, last, short=counts_changes)
            if self.norm != "l0":
                reach[place] = self.move(index, ends.item(side, place))
        settled = replace(self, ends=ends)
        vars(settled)["reach"] = reach  # Filling in the cached property saves working it all out.
        return settled


def _as_float32(edge: float, far: float, short: bool) -> float:
    """Return the float32 that an edge is stored as, or with `short` that float32's usual text.

    The edge itself is returned if that number lies outside its range.
    """
    with np.errstate(over="ignore"):
        stored = np.float32(edge)
    numbers = [float(str(stored)), float(stored)] if short else [float(stored)]
    low, high = sorted((edge, step_limit(edge, far)))
    return next((number for number in numbers if low <= number <= high), edge)


def _made_safe(edge: float, far: float, first: float, last: float, short: bool) -> float:
    """Step from an edge towards `far` to one of the float32-safe numbers from `first` to `last`.

    Where none is within `step_limit`, the edge stays. With `short`, the number is the one with the
    fewest digits within that limit.
    """
    low, high = sorted((edge, step_limit(edge, far)))
    if first <= last and max(low, first) <= min(high, last):
        low, high = max(low, first), min(high, last)
    start, stop = (low, high) if far > edge else (high, low)
    # A strict limit in `where` has an edge of 17 digits, which no spreadsheet would keep.
    is_too_long = first < start < last and float(f"{start:.{DIGITS}g}") != start
    return shortest(start, stop) if short or is_too_long else start
