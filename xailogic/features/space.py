"""The feature space: each feature's finitely many cells."""

import math
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.features.conditions import Condition
from xailogic.features.extents import Extent, first_above, just_inside, shortest
from xailogic.features.feature import Feature
from xailogic.features.portable import portable_ends

CellSet = int
"""Cells of one feature, as a bit mask."""

_KEPT_CELLS = 1 << 19
"""About how many cells a space keeps in those made for rows. A feature counts as a hundred."""


def members(mask: int) -> Iterator[int]:
    """The positions of a mask's set bits, in increasing order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def mask_of(positions: Iterable[int]) -> int:
    """The inverse of `members`."""
    return sum({1 << position for position in positions})


def spans(cells: CellSet) -> list[tuple[int, int]]:
    """A set of cells as runs, each from its first cell up to but not including its end."""
    edges = list(members(cells ^ (cells << 1)))
    return list(zip(edges[::2], edges[1::2], strict=True))


@dataclass(frozen=True)
class Axis:
    """One feature's cells. Cell `i` holds the codes with `cuts[i - 1] < code <= cuts[i]`.

    No cell is empty. A category is a cell, and "missing", where it is one, comes last.
    """

    feature: Feature
    cuts: tuple[float, ...]
    missing: bool

    @cached_property
    def size(self) -> int:
        return len(self.cuts) + 1 + self.missing

    @cached_property
    def digest(self) -> int:
        """A hash of its cells, which every space that shares it can use."""
        return hash((self.cuts, self.missing))

    @cached_property
    def with_missing(self) -> "Axis":
        return self if self.missing else replace(self, missing=True)

    @cached_property
    def everything(self) -> CellSet:
        return (1 << self.size) - 1

    @property
    def present(self) -> CellSet:
        """Every cell but "missing"."""
        return (2 << len(self.cuts)) - 1

    @property
    def has_unseen(self) -> bool:
        """Whether it has a cell for unseen categories, after those of the listed ones."""
        return 0 < len(self.feature.categories) <= len(self.cuts)

    @property
    def binary(self) -> bool:
        """Whether its values fall in two cells, with 0 in one and 1 in the other."""
        return len(self.cuts) == 1 and 0 <= self.cuts[0] < 1

    def cell(self, code: float) -> int:
        return len(self.cuts) + 1 if math.isnan(code) else bisect_left(self.cuts, code)

    def cells_of(self, codes: Floats) -> Ints:
        """The cell of each code. One that the axis has no cell for gets a number past them all."""
        cells = np.where(np.isnan(codes), len(self.cuts) + 1, np.searchsorted(self.cuts, codes))
        if self.feature.kind == "categorical":
            return np.where(codes > len(self.cuts), self.size, cells)
        return cells

    def cells(self, condition: Condition) -> CellSet:
        """Where a condition holds. Its cuts must be among those that made this axis."""
        flipped = 0
        for cell in self.flips(condition):
            flipped ^= -1 << cell
        return flipped & self.everything

    def flips(self, condition: Condition) -> list[int]:
        """The cells at which a condition's truth changes, in order, if it starts false."""
        numbers, flips = len(self.cuts) + 1, [0] * condition.below
        for cut in condition.cuts:
            cell = self._cells_up_to(cut)
            if flips and flips[-1] == cell:
                flips.pop()
            elif cell < numbers:
                flips.append(cell)
        return [*flips, numbers] if self.missing and len(flips) % 2 != condition.missing else flips

    def _cells_up_to(self, cut: float) -> int:
        if self.feature.kind == "numeric" and cut < sys.float_info.max:
            return bisect_right(self.cuts, cut)
        return max(0, math.floor(cut) + 1) if cut < len(self.cuts) else len(self.cuts) + 1

    def bounds(self, cell: int) -> tuple[float, float]:
        """A cell's `(low, high)`, for `low < code <= high`."""
        low = self.cuts[cell - 1] if cell else -math.inf
        return low, self.cuts[cell] if cell < len(self.cuts) else math.inf

    def ends(self, cell: int) -> tuple[float, float]:
        """The least and greatest code in a cell other than "missing"; infinite if unbounded."""
        if self.feature.kind != "numeric":
            return float(cell), float(cell)
        low, high = self.bounds(cell)
        return first_above(self.feature, low), high

    @cached_property
    def exact(self) -> Floats:
        """Two rows: each cell's least and greatest number, or NaN where it holds no numbers."""
        ends = np.full((2, self.size), math.nan)
        if self.feature.kind == "numeric":
            least = [first_above(self.feature, cut) for cut in (-math.inf, *self.cuts)]
            ends[:, : len(least)] = least, (*self.cuts, math.inf)
        elif self.feature.kind != "categorical":
            ends[:, : len(self.cuts) + 1] = range(len(self.cuts) + 1)
        return ends

    @cached_property
    def portable(self) -> Floats:
        """As `exact`, for the numbers that stay in their cell in float32 and in 15 digits."""
        numeric = self.feature.kind == "numeric"
        return np.array(portable_ends(self.feature, *self.exact)) if numeric else self.exact

    def usable(self, cell: int) -> tuple[float, float]:
        """The ends of a cell's portable numbers, or its own if it holds none."""
        least, most = self.portable[:, cell].tolist()
        return (least, most) if least <= most else self.ends(cell)

    def typical(self, cell: int, near: float = math.nan) -> float:
        """A code in a cell that reads well: `near`, or a short, portable number on its side."""
        if cell > len(self.cuts):
            return math.nan
        least, most = self.ends(cell)
        if least <= near <= most:
            return near
        least, most = self.usable(cell)
        if self.feature.positive and least <= 0 < most and math.isnan(near):
            return 1.0 if most >= 1 else shortest(most, most / 2)
        if self.binary and (near in (0, 1) or math.isnan(near)):
            return float(cell)
        if least <= 0 <= most and math.isnan(near):
            return 0.0
        edge, far = (
            (most, least) if near > most or (math.isnan(near) and most < 0) else (least, most)
        )
        if self.feature.discrete:
            return edge
        if math.isnan(near):
            return shortest(edge, far if math.isfinite(far) else just_inside(edge, far))
        return just_inside(edge, far)

    def value(self, cell: int, near: float = math.nan) -> Any:
        """`typical`, as a user's value."""
        return self.feature.decode(self.typical(cell, near))

    def touched(self, extent: Extent) -> CellSet:
        """The cells that share a value with an extent."""

        def shares(cell: int) -> bool:
            if self.feature.kind != "numeric" or cell > len(self.cuts):
                return self.value(cell) in extent
            low, high = self.bounds(cell)
            return any(max(low, start) < min(high, end) for start, end in extent.intervals)

        return mask_of(filter(shares, range(self.size)))

    def extent(self, cells: CellSet) -> Extent:
        if cells & (cells - 1):
            return self._extent(cells)
        if cells not in self._single_cells:
            self._single_cells[cells] = self._extent(cells)
        return self._single_cells[cells]

    @cached_property
    def _single_cells(self) -> dict[CellSet, Extent]:
        """Reasons name the same cells row after row."""
        return {}

    def _extent(self, cells: CellSet) -> Extent:
        feature, missing = self.feature, cells > self.present
        cells &= self.present
        if feature.kind == "numeric":
            runs = [(self.bounds(first)[0], self.bounds(end - 1)[1]) for first, end in spans(cells)]
            return Extent(feature, intervals=tuple(runs), missing=missing)
        known = feature.categories or (0, 1)
        chosen = tuple(known[cell] for cell in members(cells) if cell < len(known))
        return Extent(feature, categories=chosen, missing=missing, unseen=cells >> len(known) > 0)


@dataclass(frozen=True)
class Space:
    """The cells of every feature. A *point* gives each feature a code, in one of its cells."""

    axes: tuple[Axis, ...]

    @classmethod
    def of(cls, features: Sequence[Feature], conditions: Iterable[Condition]) -> "Space":
        """The coarsest space in which each condition is a set of cells."""
        counts = [len(f.categories) or (2 if f.kind == "boolean" else 1) for f in features]
        axes = [
            Axis(feature, tuple(map(float, range(count - 1))), feature.missing)
            for feature, count in zip(features, counts, strict=True)
        ]
        return cls(tuple(axes)).refined(conditions)

    def refined(
        self,
        conditions: Iterable[Condition] = (),
        missing: Collection[int] = (),
        unseen: Collection[int] = (),
    ) -> "Space":
        """With the cuts of more conditions, and a missing or an unseen cell for some features.

        The space itself is returned when that changes nothing.
        """
        added: defaultdict[int, set[float]] = defaultdict(set)
        for condition in conditions:
            added[condition.feature].update(condition.cuts)
        changed = {}
        for index in {*added, *missing, *unseen}:
            axis = self.axes[index]
            cuts = set(axis.cuts)
            if axis.feature.kind == "numeric":
                real = [cut + 0.0 for cut in added[index] if cut < sys.float_info.max]
                cuts.update(
                    [float(math.floor(cut)) for cut in real] if axis.feature.integer else real
                )
            elif index in unseen:
                cuts.add(len(axis.feature.categories) - 1.0)
            finer = axis if len(cuts) == len(axis.cuts) else replace(axis, cuts=tuple(sorted(cuts)))
            finer = finer.with_missing if index in missing else finer
            if finer is not axis:
                changed[index] = finer
        if not changed:
            return self
        return Space(tuple(changed.get(index, axis) for index, axis in enumerate(self.axes)))

    @cached_property
    def gapped(self) -> "Space":
        """With a missing cell for every feature that the model accepts as missing."""
        return Space(tuple(a.with_missing if a.feature.accepts_missing else a for a in self.axes))

    @cached_property
    def gapped_places(self) -> Ints:
        """Where its cells are among those of `gapped`, when all are laid in a row."""
        shifts = (self.gapped.offsets - self.offsets)[:-1]
        return np.asarray(np.arange(self.offsets[-1]) + shifts.repeat(self.sizes))

    def admitting(self, point: Floats) -> "Space":
        """With a cell for each missing value and unseen category of a point."""
        missing = np.isnan(point).nonzero()[0].tolist()
        codes = self._unseen_codes
        unseen = [] if codes is None else (point == codes).nonzero()[0].tolist()
        if not (missing or unseen):
            return self
        if (space := self._admitted.get(pattern := (*missing, None, *unseen))) is None:
            if len(self._admitted) * (len(self) * 100 + self.offsets.item(-1)) > _KEPT_CELLS:
                self._admitted.clear()
            space = self._admitted[pattern] = self.refined((), missing, unseen)
        return space

    @cached_property
    def _admitted(self) -> dict[Hashable, "Space"]:
        """Rows repeat their patterns of gaps, and a space keeps what was worked out about it."""
        return {}

    def __len__(self) -> int:
        return len(self.axes)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(axis.digest for axis in self.axes))

    @cached_property
    def _unseen_codes(self) -> Floats | None:
        counts = [len(axis.feature.categories) for axis in self.axes]
        return np.array([count or math.nan for count in counts]) if any(counts) else None

    @cached_property
    def sizes(self) -> Ints:
        return np.array([axis.size for axis in self.axes], dtype=np.int64)

    @cached_property
    def offsets(self) -> Ints:
        """Where each feature's cells start, and the last one's end, when all are laid in a row."""
        return np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int64)

    def places(self, cells: Ints) -> Ints:
        """Where a point's cells are, when all are laid in a row."""
        return self.offsets[:-1] + cells

    def moved(self, anchor: Ints, places: Ints) -> tuple[Ints, Ints]:
        """The feature of each place, and a row for each: the anchor with that one cell changed."""
        features = self.offsets.searchsorted(places, "right") - 1
        points = anchor[None].repeat(len(places), axis=0)
        points[np.arange(len(places)), features] = places - self.offsets[features]
        return features, points

    def changes(self, anchor: Ints) -> Floats:
        """Costs that count changes: 0 for the anchor's cells, and 1 for every other."""
        costs = np.ones(self.offsets[-1])
        costs[self.places(anchor)] = 0
        return costs

    @property
    def everything(self) -> int:
        """All the features, as a bit mask."""
        return (1 << len(self.axes)) - 1

    @cached_property
    def possibly_missing(self) -> tuple[str, ...]:
        return tuple(axis.feature.name for axis in self.axes if axis.missing)

    @cached_property
    def _tops(self) -> Floats:
        """A code in every cell, laid in a row: its upper end, or NaN for "missing"."""
        tops: list[float] = []
        for axis in self.axes:
            tops += [*axis.cuts, math.inf if axis.feature.kind == "numeric" else len(axis.cuts)]
            tops += [math.nan] * axis.missing
        return np.array(tops, dtype=float)

    @cached_property
    def exact(self) -> Floats:
        """Each axis's `exact` ends, laid in a row."""
        return np.hstack([np.zeros((2, 0)), *(axis.exact for axis in self.axes)])

    @cached_property
    def portable(self) -> Floats:
        """Each axis's `portable` ends, laid in a row."""
        # One call for many features takes little longer than for one, so their caches are filled.
        groups = defaultdict(list)
        for axis in self.axes:
            if axis.feature.kind == "numeric" and "portable" not in vars(axis):
                groups[axis.feature.float32_differs, axis.feature.integer].append(axis)
        for alike in groups.values():
            ends = np.array(portable_ends(alike[0].feature, *np.hstack([a.exact for a in alike])))
            for axis in alike:
                vars(axis)["portable"], ends = ends[:, : axis.size], ends[:, axis.size :]
        return np.hstack([np.zeros((2, 0)), *(axis.portable for axis in self.axes)])

    def holding(self, ends: Floats) -> dict[int, CellSet]:
        """For each feature with a cell whose ends cross, its other cells."""
        if not np.count_nonzero(crossed := ends[0] > ends[1]):
            return {}
        mask = int.from_bytes(np.packbits(crossed, bitorder="little").tobytes(), "little")
        owners = np.unique(self.offsets.searchsorted(np.flatnonzero(crossed), "right")) - 1
        return {
            f: self.axes[f].everything & ~(mask >> self.offsets.item(f)) for f in owners.tolist()
        }

    def condition(self, feature: int, cells: CellSet) -> Condition:
        """That a feature lies in some cells."""
        axis = self.axes[feature]
        flips = members((cells ^ cells >> 1) & axis.present >> 1)
        cuts = tuple(axis.cuts[cell] for cell in flips)
        return Condition(feature, cuts, below=bool(cells & 1), missing=cells > axis.present)

    def cells(self, point: Floats) -> Ints:
        """The cells of a point that this space admits."""
        cells = np.fromiter(map(bisect_left, self._cuts, point.tolist()), np.int64, len(self.axes))
        np.putmask(cells, np.isnan(point), self._last_cells)
        return cells

    @cached_property
    def _last_cells(self) -> Ints:
        return self.sizes - 1

    @cached_property
    def _cuts(self) -> list[tuple[float, ...]]:
        return [axis.cuts for axis in self.axes]

    def point(self, cells: Ints) -> Floats:
        """Some point in these cells, good for evaluating conditions and not for showing."""
        return self._tops.take(self.places(cells))

    def values(self, cells: Ints) -> list[Any]:
        """A row of users' values in these cells."""
        return list(map(Axis.value, self.axes, cells.tolist()))
