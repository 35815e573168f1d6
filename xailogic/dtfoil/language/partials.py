"""Partial instances, which give a cell to some features and leave the others undefined."""

from collections.abc import Iterable
from functools import cached_property
from itertools import zip_longest

import numpy as np

from xailogic.backends.oracle import FeatureSet, pack
from xailogic.features.space import Space
from xailogic.rows import Row

UNDEFINED = -1
"""What a partial instance holds in place of a cell, for a feature that it leaves undefined."""


class Partial:
    """A partial instance, as the number of each feature's cell.

    The cells are also kept as bit masks, so that two instances compare in a few operations.
    """

    def __init__(self, cells: Iterable[int]) -> None:
        self.cells = tuple(cells)
        self._hash = hash(self.cells)

    @classmethod
    def of(cls, row: Row, space: Space) -> "Partial":
        """Return the cells in which a row's values lie."""
        return cls(np.where(row.defined, space.cells(row.point), UNDEFINED).tolist())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partial) and self.cells == other.cells

    @cached_property
    def defined(self) -> FeatureSet:
        """The set of the features that have a cell."""
        return pack(np.array(self.cells) != UNDEFINED)

    @property
    def full(self) -> bool:
        """Whether every feature has a cell."""
        return UNDEFINED not in self.cells

    @cached_property
    def _planes(self) -> list[FeatureSet]:
        """For each binary digit of a cell's number, the features at which that digit is 1."""
        cells = np.array(self.cells, dtype=np.int64).clip(0)
        return [pack(cells >> bit & 1 > 0) for bit in range(int(cells.max(initial=1)).bit_length())]

    def alike(self, other: "Partial") -> FeatureSet:
        """Return the set of features to which both instances give the same cell."""
        alike, mine, theirs = self.defined & other.defined, self._planes, other._planes
        if len(mine) == 1 == len(theirs):
            return alike & ~(mine[0] ^ theirs[0])
        for my_plane, their_plane in zip_longest(mine, theirs, fillvalue=0):
            alike &= ~(my_plane ^ their_plane)
        return alike
