"""Boxes as rows of bits, and the moments of a sum of trees in each of many boxes.

A *box* is a set of cells for each feature. A *literal* says that one feature lies in some cells.
The loops over leaves are compiled: `kernel/moments.py` has them.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from xailogic.arrays import Array, Floats, Ints
from xailogic.features.space import CellSet
from xailogic.kernel import extension
from xailogic.kernel.moments import MOMENT_COUNT, LeafTable

Boxes = NDArray[np.uint64]
"""One row for each box, with a bit for each cell. Each feature starts a new word of 64 bits."""

NO_SPLIT = -1
"""Stands for a literal where there is none to split a box on."""

_WORD = (1 << 64) - 1
_BITS_IN_BYTE = np.array([byte.bit_count() for byte in range(256)], np.uint8)


class Leaf(NamedTuple):
    """A leaf of a tree: the cells that its path leaves to some features, and its whole weight."""

    path: Mapping[int, CellSet]
    weight: int


class Grid:
    """Lays out the boxes over features with these numbers of cells, and numbers their literals."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sizes
        self.starts = list(accumulate(((size + 63) // 64 for size in sizes), initial=0))
        """Where each feature's words start in a box."""
        self._numbers: dict[tuple[int, CellSet], int] = {}
        self._literals: list[tuple[int, CellSet]] = []

    def words(self, feature: int, cells: CellSet) -> list[int]:
        """Return some cells of a feature as that feature's words."""
        return [cells >> shift & _WORD for shift in range(0, self.sizes[feature], 64)]

    def box(self, cells: Sequence[CellSet]) -> Boxes:
        """Return the one box that gives each feature these cells."""
        words = [word for entry in enumerate(cells) for word in self.words(*entry)]
        return np.array([words], np.uint64)

    def cells(self, box: Boxes) -> list[CellSet]:
        """Return the cells of each feature in one row of boxes."""
        data = box.astype("<u8").tobytes()
        ends = zip(self.starts, self.starts[1:], strict=False)
        return [int.from_bytes(data[8 * start : 8 * end], "little") for start, end in ends]

    def sides(self, boxes: Boxes) -> Ints:
        """Return how many cells each box gives each feature."""
        bits = _BITS_IN_BYTE[boxes.view(np.uint8)]
        return np.add.reduceat(bits, 8 * np.array(self.starts[:-1]), axis=1, dtype=np.int64)

    def literal(self, feature: int, cells: CellSet) -> int:
        """Return the number of the literal that a feature lies in these cells."""
        number = self._numbers.setdefault((feature, cells), len(self._literals))
        if number == len(self._literals):
            self._literals.append((feature, cells))
        return number

    def halves(self, boxes: Boxes, literals: Ints) -> Boxes:
        """Split each box on its literal. Return all the true halves, and then the false ones."""
        distinct, which = np.unique(literals, return_inverse=True)
        inside, outside = np.full((2, len(distinct), self.starts[-1]), _WORD, np.uint64)
        for row, number in enumerate(distinct.tolist()):
            feature, cells = self._literals[number]
            feature_words = slice(self.starts[feature], self.starts[feature + 1])
            inside[row, feature_words] = self.words(feature, cells)
            outside[row, feature_words] = self.words(feature, ~cells)
        return np.concatenate([boxes & inside[which], boxes & outside[which]])


class Moments(NamedTuple):
    """What is proved of a sum on a uniformly random instance of each box.

    The *excess* is the sum less `least`. Its mean and variance lie between their two ends.
    """

    least: Floats
    most: Floats
    mean_low: Floats
    mean_high: Floats
    variance_low: Floats
    variance_high: Floats

    def negated(self) -> "Moments":
        """Return the moments of minus the sum."""
        width = self.most - self.least
        means = width - self.mean_high, width - self.mean_low
        return Moments(-self.most, -self.least, *means, self.variance_low, self.variance_high)


class SumOfTrees:
    """A sum of whole weights, one from each tree. The leaves of a tree partition the instances.

    Every sum must be small enough for a float to hold it exactly.
    """

    def __init__(self, grid: Grid, trees: Sequence[Sequence[Leaf]]) -> None:
        leaves, features = [leaf for tree in trees for leaf in tree], len(grid.sizes)
        literals = sorted({literal for leaf in leaves for literal in leaf.path.items()})
        numbers = {literal: number for number, literal in enumerate(literals)}
        words = [grid.words(*literal) for literal in literals]
        literal_features = np.array([feature for feature, _ in literals], np.int64)
        path_literals = [numbers[literal] for leaf in leaves for literal in leaf.path.items()]
        occurrences = np.bincount(literal_features[path_literals], minlength=features)
        arrays = {
            "feature_words": grid.starts,
            "feature_literals": _starts(np.bincount(literal_features, minlength=features)),
            "feature_occurrences": _starts(occurrences),
            "literal_feature": literal_features,
            "literal_words": _starts(map(len, words)),
            "literal_cells": [word for literal_words in words for word in literal_words],
            "tree_leaves": _starts(map(len, trees)),
            "leaf_weight": [leaf.weight for leaf in leaves],
            "leaf_paths": _starts(len(leaf.path) for leaf in leaves),
            "path_literals": path_literals,
        }
        # The other arrays are the kernel's working room, and this is enough for any of them.
        room = max(len(path_literals), len(leaves), features, max(grid.sizes) + 64)
        self._table = extension.LeafTable()
        self._table.feature_total, self._table.tree_total = features, len(trees)
        for name, kind in extension.element_types(LeafTable).items():
            array: Array = np.array(arrays[name], kind) if name in arrays else np.zeros(room, kind)
            setattr(self._table, name, extension.view(array))
        self._in_grid = np.array([*(grid.literal(*literal) for literal in literals), NO_SPLIT])

    def measure(self, boxes: Boxes) -> tuple[Moments, Ints]:
        """Return the sum's moments in each box, and the literal that tells the most about it.

        That is `NO_SPLIT` where the box reaches only one leaf of each tree.
        """
        moments, splits = np.empty(MOMENT_COUNT * len(boxes)), np.empty(len(boxes), np.int64)
        words, view = boxes.ravel(), extension.view
        extension.measure_boxes(self._table, view(words), len(boxes), view(moments), view(splits))
        return Moments(*moments.reshape(-1, MOMENT_COUNT).T), self._in_grid[splits]


def _starts(lengths: Iterable[int]) -> list[int]:
    """Return where runs of these lengths start when they are laid end to end, and the last end."""
    return list(accumulate(lengths, initial=0))
