"""Partial instances: a cell for some features, and nothing for the others."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from xailogic.backends.oracle import FeatureSet, pack
from xailogic.features.space import Space
from xailogic.rows import Row

UNDEFINED = -1


class Partial:
    """Its cells are also kept as bit masks, so that two instances compare in a few operations."""

    def __init__(self, cells: Iterable[int]) -> None:
        self.cells = tuple(cells)
        self._hash = hash(self.cells)

    @classmethod
    def of(cls, row: Row, space: Space) -> "Partial":
        return cls(np.where(row.defined, space.cells(row.point), UNDEFINED).tolist())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Partial) and self.cells == other.cells

    @cached_property
    def defined(self) -> FeatureSet:
        return pack(np.array(self.cells) != UNDEFINED)

    @property
    def full(self) -> bool:
        return UNDEFINED not in self.cells

    @cached_property
    def _planes(self) -> list[FeatureSet]:
        """For each binary digit of a cell's number, the features where it is set."""
        cells = np.array(self.cells, dtype=np.int64).clip(0)
        return [pack(cells >> bit & 1 > 0) for bit in range(int(cells.max(initial=1)).bit_length())]

    def alike(self, other: "Partial") -> FeatureSet:
        """The features to which both give the same cell."""
        alike, mine, theirs = self.defined & other.defined, self._planes, other._planes
        if len(mine) == 1 == len(theirs):
            return alike & ~(mine[0] ^ theirs[0])
        for bit in range(max(len(mine), len(theirs))):
            alike &= ~(sum(mine[bit : bit + 1]) ^ sum(theirs[bit : bit + 1]))
        return alike
