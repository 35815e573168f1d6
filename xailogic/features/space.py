"""The feature space, cut into finitely many cells.

A model's thresholds cut each feature into *cells*: intervals or categories that the model cannot
tell apart inside. An `Axis` holds one feature's cells, and a `Space` holds every feature's. A
*code* is a value as a float, and a *point* has a code for each feature.

Many arrays have one entry for every cell of every feature, feature after feature. A position in
such an array is called a *place*, and `Space.offsets` says where each feature's places start. An
*anchor* is a row given by its cells, from which changes are measured.
"""

import math
import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.features.conditions import Condition
from xailogic.features.extents import Extent, first_above, just_inside, shortest
from xailogic.features.feature import Feature
from xailogic.features.float32_safe import float32_safe_ends

CellSet = int
"""Some cells of one feature, as a bit mask in which cell `i` is `1 << i`."""

_LONG_MASK, _MANY_BITS = 1 << 2048, 256
_KEPT_CELLS = 1 << 19
"""About how many cells may be held by the spaces that `Space.admitting` remembers."""
_CELLS_PER_FEATURE = 100
"""A feature takes about as much memory as this many cells."""


def members(mask: int) -> Iterator[int]:
    """Yield the positions of a mask's set bits, in increasing order."""
    if mask > _LONG_MASK and mask.bit_count() > _MANY_BITS:
        # Each step below copies the mask, which for thousands of set bits takes quadratic time.
        yield from (place for place, bit in enumerate(reversed(bin(mask))) if bit == "1")
        return
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def mask_of(positions: Iterable[int]) -> int:
    """Return the bit mask that has these positions set. It is the inverse of `members`."""
    if type(positions) is list and len(positions) > _MANY_BITS:
        flags = np.bincount(positions) > 0
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
    return sum({1 << position for position in positions})


def spans(cells: CellSet) -> list[tuple[int, int]]:
    """Split a set of cells into runs, each from its first cell up to but not including its end."""
    # A run starts or ends wherever a bit differs from the one below it.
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
        """The number of cells."""
        return len(self.cuts) + 1 + self.missing

    @cached_property
    def digest(self) -> int:
        """A hash of the cells. It is cached, since many spaces share an axis."""
        return hash((self.cuts, self.missing))

    @cached_property
    def with_missing(self) -> "Axis":
        """The same axis with a cell for the missing value."""
        return self if self.missing else replace(self, missing=True)

    @cached_property
    def everything(self) -> CellSet:
        """All the cells."""
        return (1 << self.size) - 1

    @property
    def present(self) -> CellSet:
        """Every cell but "missing"."""
        return (1 << len(self.cuts) + 1) - 1

    @property
    def has_unseen(self) -> bool:
        """Whether it has a cell for unseen categories, after those of the listed ones."""
        return 0 < len(self.feature.categories) <= len(self.cuts)

    @property
    def binary(self) -> bool:
        """Whether its values fall in two cells, with 0 in one and 1 in the other."""
        return len(self.cuts) == 1 and 0 <= self.cuts[0] < 1

    def cell(self, code: float) -> int:
        """Return the cell that holds a code."""
        return len(self.cuts) + 1 if math.isnan(code) else bisect_left(self.cuts, code)

    def cells_of(self, codes: Floats) -> Ints:
        """Return the cell of each code. A code that has no cell gets a number past them all."""
        cells = np.where(np.isnan(codes), len(self.cuts) + 1, self._cut_array.searchsorted(codes))
        if self.feature.kind == "categorical":
            return np.where(codes > len(self.cuts), self.size, cells)
        return cells

    @cached_property
    def _cut_array(self) -> Floats:
        return np.array(self.cuts, dtype=float)

    def holds(self, cells: CellSet, codes: Floats) -> Bools:
        """Mark the codes that lie in some cells."""
        marked = np.isnan(codes) if cells > self.present else np.zeros(len(codes), dtype=bool)
        for first, end in spans(cells & self.present):
            marked |= (self.ends(first)[0] <= codes) & (codes <= self.ends(end - 1)[1])
        return marked

    def cells(self, condition: Condition) -> CellSet:
        """Return the cells in which a condition holds. Its cuts must be among the axis's own."""
        holding = 0
        for cell in self.flips(condition):
            holding ^= -1 << cell  # This inverts the cell and all that follow it.
        return holding & self.everything

    def flips(self, condition: Condition) -> list[int]:
        """List the cells at which a condition's truth changes, taking it as false before cell 0."""
        missing_cell = len(self.cuts) + 1
        flips = [0] if condition.below else []
        for cut in condition.cuts:
            cell = self._cells_up_to(cut)
            if flips and flips[-1] == cell:
                # No value lies between two cuts, so they cancel.
                flips.pop()
            elif cell < missing_cell:
                flips.append(cell)
        holds_in_last = len(flips) % 2 == 1
        if self.missing and holds_in_last != condition.missing:
            flips.append(missing_cell)
        return flips

    def _cells_up_to(self, cut: float) -> int:
        """Count the cells whose codes are all at most a cut."""
        if self.feature.kind == "numeric" and cut < sys.float_info.max:
            return bisect_right(self.cuts, cut)
        return max(0, math.floor(cut) + 1) if cut < len(self.cuts) else len(self.cuts) + 1

    def bounds(self, cell: int) -> tuple[float, float]:
        """Return the `(low, high)` for which a cell holds the codes with `low < code <= high`."""
        low = self.cuts[cell - 1] if cell else -math.inf
        return low, self.cuts[cell] if cell < len(self.cuts) else math.inf

    def ends(self, cell: int) -> tuple[float, float]:
        """Return the least and the greatest code in a cell other than "missing"."""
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
    def float32_safe(self) -> Floats:
        """Two rows: each cell's first and last float32-safe number. They cross if it has none."""
        numeric = self.feature.kind == "numeric"
        return np.array(float32_safe_ends(self.feature, *self.exact)) if numeric else self.exact

    def usable(self, cell: int) -> tuple[float, float]:
        """Return the ends of a cell's float32-safe numbers, or its own ends if it has none."""
        if not (self.cuts or self.feature.float32_differs):
            return self.ends(cell)
        least, most = self.float32_safe[:, cell].tolist()
        return (least, most) if least <= most else self.ends(cell)

    def typical(self, cell: int, near: float = math.nan) -> float:
        """Choose a code in a cell that reads well, and that is float32-safe if any is.

        That is `near` itself if it lies in the cell, and otherwise a short number on its side.
        """
        if cell > len(self.cuts):
            return math.nan
        if math.isnan(near):
            return self._simplest(cell)
        least, most = self.ends(cell)
        if least <= near <= most:
            return near
        if self.binary and near in (0, 1):
            return float(cell)
        least, most = self.usable(cell)
        edge, far = (most, least) if near > most else (least, most)
        return edge if self.feature.discrete else just_inside(edge, far)

    def _simplest(self, cell: int) -> float:
        """Choose 0 or 1 if a cell allows it, and otherwise a short number at its end nearest 0."""
        least, most = self.usable(cell)
        if self.feature.positive and least <= 0 < most:
            return 1.0 if most >= 1 else shortest(most, most / 2)
        if self.binary:
            return float(cell)
        if least <= 0 <= most:
            return 0.0
        edge, far = (most, least) if most < 0 else (least, most)
        if self.feature.discrete:
            return edge
        return shortest(edge, far if math.isfinite(far) else just_inside(edge, far))

    def value(self, cell: int, near: float = math.nan) -> Any:
        """Return the `typical` code of a cell as a user's value."""
        return self.feature.decode(self.typical(cell, near))

    def touched(self, extent: Extent) -> CellSet:
        """Return the cells that share a value with an extent."""

        def shares(cell: int) -> bool:
            if self.feature.kind != "numeric" or cell > len(self.cuts):
                return self.value(cell) in extent
            low, high = self.bounds(cell)
            return any(max(low, start) < min(high, end) for start, end in extent.intervals)

        return mask_of(filter(shares, range(self.size)))

    def extent(self, cells: CellSet) -> Extent:
        """Describe some cells as a set of the feature's values."""
        if cells.bit_count() > 1:
            return self._extent(cells)
        if cells not in self._single_cells:
            self._single_cells[cells] = self._extent(cells)
        return self._single_cells[cells]

    @cached_property
    def _single_cells(self) -> dict[CellSet, Extent]:
        """The extents of single cells, which reasons name again row after row."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields alone, since what is cached shows the cells of rows asked about."""
        return type(self), (self.feature, self.cuts, self.missing)

    def _extent(self, cells: CellSet) -> Extent:
        feature, missing = self.feature, bool(cells & ~self.present)
        cells &= self.present
        if feature.kind == "numeric":
            runs = [(self.bounds(first)[0], self.bounds(end - 1)[1]) for first, end in spans(cells)]
            return Extent(feature, intervals=tuple(runs), missing=missing)
        known = feature.categories or (0, 1)
        chosen = tuple(known[cell] for cell in members(cells) if cell < len(known))
        unseen = bool(cells >> len(known))
        return Extent(feature, categories=chosen, missing=missing, unseen=unseen)


@dataclass(frozen=True)
class Space:
    """The cells of every feature."""

    axes: tuple[Axis, ...]

    @classmethod
    def of(cls, features: Sequence[Feature], conditions: Iterable[Condition]) -> "Space":
        """Make the coarsest space in which each condition is a set of cells."""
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
        """Add the cuts of more conditions, and a missing or an unseen cell for some features.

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
                # Adding zero turns -0.0 into 0.0.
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
    def with_missing(self) -> "Space":
        """The same space with a missing cell for every feature that the source lets be missing."""
        return Space(tuple(a.with_missing if a.feature.accepts_missing else a for a in self.axes))

    @cached_property
    def places_with_missing(self) -> Ints:
        """The place in `with_missing` of each cell of this space."""
        shifts = (self.with_missing.offsets - self.offsets)[:-1]
        return np.asarray(np.arange(self.offsets[-1]) + shifts.repeat(self.sizes))

    def admitting(self, point: Floats) -> "Space":
        """Return the space that also has a cell for each missing or unseen value of a point."""
        missing = np.isnan(point).nonzero()[0].tolist()
        codes = self._unseen_codes
        unseen = [] if codes is None else (point == codes).nonzero()[0].tolist()
        if not (missing or unseen):
            return self
        pattern = tuple(missing), tuple(unseen)
        if (space := self._admitted.get(pattern)) is None:
            if (
                len(self._admitted) * (len(self) * _CELLS_PER_FEATURE + self.offsets.item(-1))
                > _KEPT_CELLS
            ):
                self._admitted.clear()
            space = self._admitted[pattern] = self.refined((), missing, unseen)
        return space

    @cached_property
    def _admitted(self) -> dict[Hashable, "Space"]:
        """What `admitting` gave. Rows repeat their patterns, and each space has caches to reuse."""
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the axes alone, since what is cached shows the values that some rows lacked."""
        return type(self), (self.axes,)

    def __len__(self) -> int:
        return len(self.axes)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(axis.digest for axis in self.axes))

    @cached_property
    def _unseen_codes(self) -> Floats | None:
        """Each feature's code for an unseen category, or NaN. It is None if none has categories."""
        counts = [len(axis.feature.categories) for axis in self.axes]
        return np.array([count or math.nan for count in counts]) if any(counts) else None

    @cached_property
    def sizes(self) -> Ints:
        """The number of cells of each feature."""
        return np.array([axis.size for axis in self.axes], dtype=np.int64)

    @cached_property
    def offsets(self) -> Ints:
        """The place of each feature's first cell, followed by the total number of places."""
        return np.concatenate([[0], np.cumsum(self.sizes)]).astype(np.int64)

    @cached_property
    def owners(self) -> Ints:
        """The feature of each place."""
        return np.arange(len(self)).repeat(self.sizes)

    def places(self, cells: Ints) -> Ints:
        """Return the place of each of a point's cells."""
        return self.offsets[:-1] + cells

    def moved(self, anchor: Ints, places: Ints) -> tuple[Ints, Ints]:
        """Return the feature of each place, and the anchor with that one feature moved there."""
        features = self.owners[places]
        points = anchor[None].repeat(len(places), axis=0)
        points[np.arange(len(places)), features] = places - self.offsets[features]
        return features, points

    def changes(self, anchor: Ints) -> Floats:
        """Return costs that count changes: 0 for the anchor's cells, and 1 for every other."""
        costs = np.ones(self.offsets[-1])
        costs[self.places(anchor)] = 0
        return costs

    @property
    def everything(self) -> int:
        """All the features, as a bit mask."""
        return (1 << len(self.axes)) - 1

    @cached_property
    def possibly_missing(self) -> tuple[str, ...]:
        """The names of the features that have a missing cell."""
        return tuple(axis.feature.name for axis in self.axes if axis.missing)

    @cached_property
    def tops(self) -> Floats:
        """A code for every place: the cell's upper end, or NaN for "missing"."""
        tops: list[float] = []
        for axis in self.axes:
            tops += [*axis.cuts, math.inf if axis.feature.kind == "numeric" else len(axis.cuts)]
            if axis.missing:
                tops.append(math.nan)
        return np.array(tops, dtype=float)

    @cached_property
    def exact(self) -> Floats:
        """Two rows: the least and the greatest number at every place."""
        return np.hstack([np.zeros((2, 0)), *(axis.exact for axis in self.axes)])

    @cached_property
    def float32_safe(self) -> Floats:
        """Two rows: the first and the last float32-safe number at every place."""
        # One call for many features takes little longer than for one. So alike features are worked
        # out together, and the cached property of each axis is filled in from the result.
        groups = defaultdict(list)
        for axis in self.axes:
            if axis.feature.kind == "numeric" and "float32_safe" not in vars(axis):
                groups[axis.feature.float32_differs, axis.feature.integer].append(axis)
        for alike in groups.values():
            ends = np.array(
                float32_safe_ends(alike[0].feature, *np.hstack([a.exact for a in alike]))
            )
            for axis in alike:
                vars(axis)["float32_safe"], ends = ends[:, : axis.size], ends[:, axis.size :]
        return np.hstack([np.zeros((2, 0)), *(axis.float32_safe for axis in self.axes)])

    @cached_property
    def numeric_cells(self) -> list[tuple[int, tuple[float, ...], list[float], list[float]]]:
        """For each numeric feature: its index, its cuts, and the two rows of `float32_safe`.

        They are plain lists, in which one row is looked up faster than numpy can start.
        """
        firsts, lasts = self.float32_safe.tolist()
        return [
            (feature, axis.cuts, firsts[start:stop], lasts[start:stop])
            for feature, (axis, (start, stop)) in enumerate(
                zip(self.axes, pairwise(self.offsets.tolist()), strict=True)
            )
            if axis.feature.kind == "numeric"
        ]

    def holding(self, ends: Floats) -> dict[int, CellSet]:
        """Return the cells that hold some value, given the ends of the values at every place.

        A cell whose ends cross holds none. Features with no such cell are left out.
        """
        crossed = ends[0] > ends[1]
        if not np.count_nonzero(crossed):
            return {}
        mask = int.from_bytes(np.packbits(crossed, bitorder="little").tobytes(), "little")
        owners = dict.fromkeys(self.owners[crossed].tolist())
        return {f: self.axes[f].everything & ~(mask >> self.offsets.item(f)) for f in owners}

    def condition(self, feature: int, cells: CellSet) -> Condition:
        """Return the condition that a feature lies in some cells."""
        axis = self.axes[feature]
        # A cut is needed above each cell that is in the set while the next is not, or the reverse.
        differs_from_next = (cells ^ (cells >> 1)) & (axis.present >> 1)
        cuts = tuple(axis.cuts[cell] for cell in members(differs_from_next))
        return Condition(feature, cuts, below=bool(cells & 1), missing=cells > axis.present)

    def cells(self, point: Floats) -> Ints:
        """Return the cells of a point. The space must have one for each of its values."""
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
        """Return a point in these cells that is good for evaluating conditions, but not to show."""
        return self.tops.take(self.places(cells))

    def values(self, cells: Ints) -> list[Any]:
        """Return a row of users' values in these cells."""
        return list(map(Axis.value, self.axes, cells.tolist()))
