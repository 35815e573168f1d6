"""Features, conditions on them, and the cells into which conditions divide their values.

A value is held as a float, its *code*. A number is its own code, a category's code is its position,
an unseen category's is the number of categories, and a missing value's is NaN. A *point* has a code
for each feature. A *cell* is a set of one feature's codes that no condition tells apart.
"""

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xailogic.certificates.core.parsing import canonical, number, require, value_text

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
CellSet = int
"""Some cells of one feature, as a bit mask."""
Box = dict[int, CellSet]
"""The cells that some features may take. The other features may take any."""

LARGEST = sys.float_info.max
MISSING, UNSEEN = {"special": "missing"}, {"special": "unseen"}
INFINITIES = {math.inf: {"special": "inf"}, -math.inf: {"special": "-inf"}}
_OUR_WORDS = {"and", "or", "not", "in", "is", "none", "true", "false", "missing"}


def members(cells: CellSet) -> Iterator[int]:
    """Yield the cells of a set, in increasing order."""
    while cells:
        lowest = cells & -cells
        yield lowest.bit_length() - 1
        cells ^= lowest


@dataclass(frozen=True, eq=False)
class Feature:
    """One column of a model. Its categories are JSON values, which are only ever compared."""

    name: str
    kind: str
    integer: bool
    categories: Sequence[Any]
    accepts_missing: bool
    accepts_unseen: bool

    def __str__(self) -> str:
        is_word = self.name.isidentifier() and self.name.lower() not in _OUR_WORDS
        return self.name if is_word and self.name.isprintable() else value_text(self.name)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {canonical(value): code for code, value in enumerate([*self.categories, UNSEEN])}

    def encode(self, value: Any) -> float:
        """Return the code of a value as a claim writes it. No other spelling is accepted."""
        if value == MISSING:
            return math.nan
        if self.kind == "categorical":
            code = self._codes.get(canonical(value), -1)
            require(code >= 0, f"{self} has no category {value!r:.40}")
            return float(code)
        if self.kind == "numeric" and value in INFINITIES.values():
            return float(value["special"])
        given = number(value, "a value")
        require(self.kind == "numeric" or given in (0, 1), "a Boolean value is not 0 or 1")
        require(not self.integer or given.is_integer(), "a whole number has a fraction")
        return given

    def text(self, code: float) -> str:
        if math.isnan(code):
            return "missing"
        if self.kind != "categorical":
            return value_text(code)
        is_known = code < len(self.categories)
        return value_text(self.categories[int(code)]) if is_known else "an unseen category"

    def first_above(self, cut: float) -> float:
        """Return the least number above a cut that this feature can take."""
        if math.isinf(cut):
            return cut
        above = math.nextafter(cut, math.inf)
        return max(math.floor(cut) + 1.0, above) if self.integer else above


class Condition(NamedTuple):
    """A set of one feature's codes.

    It has the truth value `below` up to and including the first cut, and flips just above each cut.
    On a missing value it has the truth value `missing`.
    """

    feature: int
    cuts: tuple[float, ...]
    below: bool
    missing: bool

    @classmethod
    def checked(cls, feature: int, cuts: list[float], below: Any, missing: Any) -> "Condition":
        """Build a condition from a file's values. A cut with no number above it is dropped."""
        require(all(low < high for low, high in pairwise(cuts)), "some cuts do not increase")
        require(type(below) is type(missing) is bool, "a condition is neither true nor false")
        return cls(feature, tuple(cut for cut in cuts if cut < LARGEST), below, missing)

    @classmethod
    def exactly(cls, feature: int, code: float) -> "Condition":
        """Build the condition that a feature has one finite code."""
        return cls.checked(feature, [math.nextafter(code, -math.inf), code], False, False)

    def holds(self, code: float) -> bool:
        if math.isnan(code):
            return self.missing
        return self.below == (bisect_left(self.cuts, code) % 2 == 0)


class Axis:
    """One feature's cells. Cell `i` holds the codes with `cuts[i - 1] < code <= cuts[i]`.

    Each category is a cell. If the feature may be missing, that is one more cell, the last.
    `present` is the set of all the others, and `greatest` has the greatest code in each cell.
    """

    def __init__(self, feature: Feature, cuts: tuple[float, ...], missing: bool = False) -> None:
        self.feature, self.cuts, self.missing = feature, cuts, missing
        last = math.inf if feature.kind == "numeric" else float(len(cuts))
        self.greatest = [*cuts, last, math.nan] if missing else [*cuts, last]
        self.size = len(self.greatest)
        self.everything, self.present = (1 << self.size) - 1, (1 << len(cuts) + 1) - 1

    @cached_property
    def least(self) -> list[float]:
        """The least code in each cell, which is NaN for the missing value."""
        if self.feature.kind != "numeric":
            return self.greatest
        return [-math.inf, *map(self.feature.first_above, self.cuts), math.nan][: self.size]

    def cell(self, code: float) -> int:
        return len(self.cuts) + 1 if math.isnan(code) else bisect_left(self.cuts, code)

    def cells(self, condition: Condition) -> CellSet:
        """Return the cells whose greatest code meets a condition."""
        holding = self.present if condition.below else 0
        for cut in condition.cuts:
            first_above = bisect_right(self.greatest, cut, hi=len(self.cuts) + 1)
            holding ^= self.present >> first_above << first_above
        return holding | (self.everything ^ self.present) if condition.missing else holding

    def condition(self, feature: int, cells: CellSet) -> Condition:
        """Return the condition that holds in just these cells."""
        unlike_the_next = (cells ^ cells >> 1) & self.present >> 1
        cuts = tuple(self.cuts[cell] for cell in members(unlike_the_next))
        return Condition(feature, cuts, below=bool(cells & 1), missing=cells > self.present)


class Space:
    """The cells of every feature. When all are laid in a row, each feature's begin at `starts`."""

    def __init__(self, axes: tuple[Axis, ...]) -> None:
        self.axes, self.starts = axes, [0, *accumulate(axis.size for axis in axes)]

    def cells(self, point: Floats) -> list[int]:
        """Return the cell of each of a point's codes."""
        return list(map(Axis.cell, self.axes, point.tolist()))

    def point(self, cells: Sequence[int]) -> Floats:
        """Return a point in the given cells."""
        return np.array([axis.greatest[cell] for axis, cell in zip(self.axes, cells, strict=True)])

    @cached_property
    def ends(self) -> Floats:
        """The least and the greatest number of each cell, as two rows; NaN where it has none."""
        ends = np.full((2, self.starts[-1]), math.nan)
        for axis, start in zip(self.axes, self.starts, strict=False):
            if axis.feature.kind != "categorical":
                ends[:, start : start + axis.size] = axis.least, axis.greatest
        return ends
