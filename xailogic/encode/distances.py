"""How far each cell lies from a row."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.errors import LimitError, QueryError
from xailogic.features.conditions import Condition
from xailogic.features.extents import just_inside
from xailogic.features.floats import LARGEST
from xailogic.features.portable import copies, in_spreadsheet
from xailogic.features.space import CellSet, Space
from xailogic.models.model import Model
from xailogic.rows import Row

NORMS = ("l0", "l1", "l2", "linf")
FAR = 1e150
"""Where a feature's distance is capped, so that sums of squares stay finite."""


def check_norm(norm: object) -> None:
    if not isinstance(norm, str) or norm not in NORMS:
        raise QueryError(f"unknown distance {norm!r}; choose from {', '.join(NORMS)}")


def check_near(cost: float) -> None:
    if cost >= FAR:
        raise LimitError(f"the answer lies past a distance of {FAR:g}, where costs are capped")


def pins(point: Floats, features: Iterable[int]) -> list[Condition]:
    """Conditions that give a point's number a cell to itself, in each of some features."""
    return [Condition.exactly(f, point.item(f)) for f in features if math.isfinite(point[f])]


def fragile(model: Model, point: Floats) -> list[int]:
    """The features whose value may cross one of a model's thresholds in float32 or 15 digits."""
    space = model.space.admitting(point)
    least, most = space.portable[:, space.places(space.cells(point))]
    crossing: list[int] = np.flatnonzero((point < least) | (point > most)).tolist()
    return crossing


def spoilt_copy(model: Model, point: Floats, wanted: Collection[int]) -> Floats | None:
    """A copy of a point, in float32 or 15 digits, that has no wanted class; `None` if all have."""
    points = copies(model.features, point)
    labels = model.decide(points).tolist()
    return next((copy for copy, c in zip(points, labels, strict=True) if c not in wanted), None)


def portable_values(space: Space, model: Model) -> Floats:
    """The ends of the portable numbers in cells that may be finer than a model's.

    A user's own limit, such as the 0.7 of `x.rate >= 0.7`, can be met exactly, since it is the
    model's thresholds that a copy must not cross.
    """
    ends = space.portable
    for feature, (axis, own) in enumerate(zip(space.axes, model.space.axes, strict=True)):
        if axis.feature.kind == "numeric" and len(axis.cuts) > len(own.cuts):
            limits = axis.exact[:, : len(axis.cuts) + 1]
            least, most = own.portable[:, np.searchsorted(own.cuts, limits[1])]
            short = np.array([in_spreadsheet(side) == side for side in limits])
            ends, start = ends.copy(), space.offsets[feature]
            part = ends[:, start : start + len(least)]
            part[:] = np.where(short & (least <= limits) & (limits <= most), limits, part)
    return ends


@dataclass(frozen=True, eq=False)
class Distance:
    """From one row. A number moves in its own units; any other change is one unit."""

    space: Space
    row: Row
    norm: str
    weights: Floats
    cells: Ints
    """The row's own."""
    ends: Floats
    """Two rows: the least and the greatest number that a change may give in each cell."""
    gaps: bool = False
    """Whether a value may become missing."""
    tolls: Floats | None = None
    """What each feature costs for changing at all, on top of its move."""
    stepped: Collection[int] = ()
    """The features whose `ends` are as they should be written."""

    def __post_init__(self) -> None:
        check_norm(self.norm)

    @cached_property
    def open(self) -> dict[int, CellSet]:
        """For each feature that cannot take all its cells, those that it can.

        No value moves to a cell whose `ends` cross.
        """
        open_cells = self.space.holding(self.ends)
        for feature, axis in enumerate(self.space.axes):
            if axis.missing and not self.gaps:
                open_cells[feature] = open_cells.get(feature, -1) & axis.present
        return {f: cells | 1 << self.cells.item(f) for f, cells in open_cells.items()}

    @cached_property
    def reach(self) -> Floats:
        """For every cell, the weighted distance that its feature must move to get there."""
        space = self.space
        gaps = np.ones(space.offsets[-1])
        if self.norm != "l0":
            least, most = self.ends
            # A move from an infinite value costs one unit, as from a missing one.
            codes = np.repeat(
                np.where(np.isinf(point := self.row.point), math.nan, point), space.sizes
            )
            with np.errstate(over="ignore"):
                moves = np.maximum(least - codes, codes - most)
            gaps = np.where(np.isnan(moves), 1.0, moves.clip(0, FAR))
        with np.errstate(over="ignore"):
            reach = np.minimum(gaps * np.minimum(self.weights, LARGEST).repeat(space.sizes), FAR)
        if self.tolls is not None:
            reach += np.repeat(self.tolls, space.sizes)
        reach[space.places(self.cells)] = 0
        return np.asarray(reach)

    @property
    def costs(self) -> Floats:
        """For every cell, its part of the sum that this norm minimises."""
        return self.reach**2 if self.norm == "l2" else self.reach

    def reachable(self, radius: float) -> Bools:
        """For every cell, whether its feature alone can get there within a closed ball."""
        near, space = self.reach <= radius, self.space
        # A move just past the radius can round to it, as from -1 to the least number above 0.
        for place in np.flatnonzero(self.reach == radius) if self.norm != "l0" and radius else ():
            feature = int(space.offsets.searchsorted(place, "right")) - 1
            code, (least, most) = self.row.point[feature], self.ends[:, place]
            if math.isfinite(code) and not math.isnan(least) and self.weights[feature] == 1:
                near[place] = abs(Fraction(min(max(code, least), most)) - Fraction(code)) <= radius
        return near

    def from_cost(self, cost: float) -> float:
        return math.sqrt(cost) if self.norm == "l2" else cost

    def total(self, moves: Floats) -> float:
        """The norm of each feature's weighted move."""
        moves = moves[moves > 0]
        if self.norm == "l2" and moves.max(initial=0.0) < 1 / FAR:
            # The squares would round to 0, as for a step from 0 across a threshold of 0.
            return math.hypot(*moves.tolist())
        parts: Sequence[float] = (moves**2 if self.norm == "l2" else moves).tolist()
        return max(parts, default=0.0) if self.norm == "linf" else self.from_cost(math.fsum(parts))

    def move(self, feature: int, code: float) -> float:
        """The weighted distance to another number of one feature."""
        gap = min(abs(code - self.row.point.item(feature)), FAR)
        toll = 0.0 if self.tolls is None else self.tolls.item(feature)
        return min(gap * self.weights.item(feature), FAR) + toll

    def to(self, cells: Ints) -> float:
        """The distance of `instance(cells)`."""
        return self.total(self.reach[self.space.places(cells)])

    def instance(self, cells: Ints) -> list[Any]:
        """The row, moved into these cells: as little as possible, or for L0 to a short number."""
        values = list(self.row.values)
        for index in np.flatnonzero(cells != self.cells).tolist():
            values[index] = self.space.axes[index].feature.decode(self._code(index, cells))
        return values

    def _code(self, feature: int, cells: Ints) -> float:
        axis, code, cell = self.space.axes[feature], self.row.point.item(feature), cells[feature]
        least, most = self.ends[:, self.space.offsets[feature] + cell].tolist()
        if math.isnan(least):
            return axis.typical(int(cell))
        if not math.isfinite(code):
            return min(max(axis.typical(int(cell)), least), most)
        nearest = min(max(code, least), most)
        counted = self.norm == "l0" or self.tolls is not None
        if not counted or axis.feature.discrete or feature in self.stepped:
            return nearest
        if axis.binary and code in (0, 1):
            return min(max(axis.typical(int(cell), code), least), most)
        return just_inside(nearest, most if code < least else least)
