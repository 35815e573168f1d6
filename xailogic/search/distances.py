"""How far each cell lies from a row."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.errors import QueryError
from xailogic.models.arrays import Floats, Ints
from xailogic.search.workspace import Case

NORMS = ("l0", "l1", "l2", "linf")
_FAR = 1e150
"""Where a feature's distance is capped, so that sums of squares stay finite."""


@dataclass(frozen=True, eq=False)
class Distance:
    """From one row. A number moves in its own units; any other change is one unit."""

    case: Case
    norm: str
    weights: Floats

    def __post_init__(self) -> None:
        if self.norm not in NORMS:
            raise QueryError(f"unknown distance {self.norm!r}; choose from {', '.join(NORMS)}")

    @cached_property
    def reach(self) -> Floats:
        """For every cell, the weighted distance that its feature must move to get there."""
        space = self.case.space
        gaps = np.ones(space.offsets[-1])
        if self.norm != "l0":
            least, most = space.ends
            codes = np.repeat(self.case.row.point, space.sizes)
            moves = np.maximum(least - codes, codes - most)
            gaps = np.where(np.isnan(moves), 1.0, np.minimum(moves, _FAR))
        gaps[space.offsets[:-1] + self.case.cells] = 0
        return np.asarray(np.minimum(gaps * np.repeat(self.weights, space.sizes), _FAR))

    @cached_property
    def costs(self) -> Floats:
        """For every cell, its part of the sum that this norm minimises."""
        return self.reach**2 if self.norm == "l2" else self.reach

    def from_cost(self, cost: float) -> float:
        return math.sqrt(cost) if self.norm == "l2" else cost

    def to(self, cells: Ints) -> float:
        """The distance of `instance(cells)`."""
        parts = self.costs[self.case.space.offsets[:-1] + cells]
        parts = parts[parts > 0].tolist()
        return max(parts, default=0.0) if self.norm == "linf" else self.from_cost(math.fsum(parts))

    def instance(self, cells: Ints) -> list[Any]:
        """The row, moved into these cells: as little as possible, or for L0 to a short number."""
        values = list(self.case.row.values)
        for index in np.flatnonzero(cells != self.case.cells).tolist():
            axis, code = self.case.space.axes[index], self.case.row.point.item(index)
            move = axis.typical if self.norm == "l0" else axis.nearest
            values[index] = axis.feature.decode(move(cells.item(index), code))
        return values
