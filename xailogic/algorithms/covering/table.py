"""The rows that rules are fitted to, each placed in the cells of a space.

The searches treat all features at once, in a *grid*: a matrix with a line for each feature and a
column for each cell. Lines with fewer cells are padded at their ends.
"""

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.backends.oracle import pack, unpack
from xailogic.encode.knowledge import Box
from xailogic.features.space import CellSet, Space

_KEPT_FLAGS = 1 << 24
"""How many marks of rows are remembered. The searches test the same conditions again and again."""


def point_box(cells: Ints) -> Box:
    """Return the box that holds just one instance's cells."""
    return {feature: 1 << cell for feature, cell in enumerate(cells.tolist())}


class Table:
    """Some rows, given by their codes. `space` must have a cell for each of their values."""

    def __init__(self, space: Space, points: Floats) -> None:
        self.space, self.points = space, points
        columns = [axis.cells_of(codes) for axis, codes in zip(space.axes, points.T, strict=True)]
        self.cells: Ints = np.column_stack(columns)
        self.shape = len(space), int(space.sizes.max())
        self.spots: Ints = self.cells + self.shape[1] * np.arange(len(space))
        """The position in the flattened grid of each value of each row."""
        self.is_cell: Bools = np.arange(self.shape[1]) < space.sizes[:, None]
        """The entries of the grid that are no padding."""
        self.is_ordered = self.flags(
            {
                feature: axis.present if axis.feature.kind == "numeric" else 0
                for feature, axis in enumerate(space.axes)
            }
        )
        """The entries that are ranges of numbers, of which a box holds an unbroken run."""
        self.is_nameable = self.flags({f: self.nameable(f) for f in range(len(space))})
        """The entries that a condition can hold."""
        self._meeting: dict[tuple[int, CellSet], Bools] = {}

    def __len__(self) -> int:
        return len(self.points)

    def nameable(self, feature: int) -> CellSet:
        """Return the cells that a condition can name, which are all but the unseen categories."""
        axis = self.space.axes[feature]
        return axis.everything & ~(1 << len(axis.cuts)) if axis.has_unseen else axis.everything

    def flags(self, box: Box) -> Bools:
        """Mark a box's cells in the grid."""
        flags = self.is_cell.copy()
        for feature, cells in box.items():
            flags[feature] = unpack(cells, self.shape[1])
        return flags

    def box(self, flags: Bools) -> Box:
        """Return the box of the cells that are marked in the grid."""
        limited = np.flatnonzero((flags != self.is_cell).any(axis=1))
        return {feature: pack(flags[feature]) for feature in limited.tolist()}

    def grid(self, by_place: Array) -> Floats:
        """Lay out in the grid some numbers that are laid out by `Space.offsets`."""
        grid = np.zeros(self.shape)
        grid[self.is_cell] = by_place
        return grid

    def histogram(self, rows: Ints, weights: Floats | None = None) -> Array:
        """Count some rows in each cell of the grid, or add up a weight for each of them."""
        repeated = None if weights is None else weights.repeat(self.shape[0])
        size = self.shape[0] * self.shape[1]
        return np.bincount(self.spots.take(rows, axis=0).ravel(), repeated, size).reshape(
            self.shape
        )

    def distances(self, rows: Ints, cells: Ints) -> Floats:
        """Measure how far some rows are from an instance. Each feature adds at most 1."""
        own, lines = self.cells[rows], np.arange(len(cells))
        are_numbers = self.is_ordered.take(self.spots[rows]) & self.is_ordered[lines, cells]
        apart = np.where(are_numbers, abs(own - cells) / self.space.sizes, own != cells)
        return np.asarray(apart.sum(axis=1))

    def including(self, box: Box, cells: Ints) -> Box:
        """Return the smallest box that holds a box and an instance."""
        wider = {}
        for feature, own in box.items():
            axis, own = self.space.axes[feature], own | 1 << cells.item(feature)
            if axis.feature.kind == "numeric" and (numbers := own & axis.present):
                # This sets every bit from the lowest to the highest.
                own |= (1 << numbers.bit_length()) - (numbers & -numbers)
            wider[feature] = own
        return wider

    def meets(self, feature: int, cells: CellSet) -> Bools:
        """Mark the rows that meet one condition. The caller must not change the marks."""
        key = feature, cells
        if key not in self._meeting:
            if len(self._meeting) * len(self) > _KEPT_FLAGS:
                self._meeting.clear()
            self._meeting[key] = unpack(cells, self.shape[1]).take(self.cells[:, feature])
        return self._meeting[key]

    def inside(self, box: Box) -> Bools:
        """Mark the rows that lie in a box."""
        inside = np.ones(len(self), dtype=bool)
        for feature, cells in box.items():
            inside &= self.meets(feature, cells)
        return inside

    def failures(self, box: Box) -> Array:
        """Count, for each row, the conditions of a box that it does not meet."""
        failures = np.full(len(self), len(box), dtype=np.int32)
        for feature, cells in box.items():
            failures -= self.meets(feature, cells)
        return failures
