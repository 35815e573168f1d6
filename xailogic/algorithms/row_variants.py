"""Checking many rows for fairness or monotonicity at once, by predicting every variant of each.

A *variant* of a row keeps all but the *varied* features, and puts each of those in some *cell*,
which is a range of values that the model does not tell apart. Rows whose other features lie in the
same cells have the same variants. Such rows form a *family*, whose variants are predicted once.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.backends.pairs.variation import Variation
from xailogic.features.space import Space, members
from xailogic.solvers.deadline import Deadline

Verdicts = Iterator[tuple[Ints, Bools]]
"""Yields the positions of some rows, and whether each of them breaks an invariant."""


@dataclass(frozen=True)
class VariantCheck:
    """How to compare rows with their variants, and when that is quicker than a search."""

    space: Space
    variation: Variation
    predict: Callable[[Floats], Array]
    """Returns a class or some outputs for each point."""
    is_breach: Callable[[Array, Array, int], Bools]
    """Judges predictions before and after a step up (1), a step down (-1) or any change (0)."""
    is_affordable: Callable[[int, float], bool]
    """Is given the number of variants of a row, and the number of families for each row."""
    block: int
    """About how many variants are predicted between two looks at the clock."""

    def verdicts(self, points: Floats, deadline: Deadline) -> Verdicts:
        """Check some rows of codes, and leave out those whose variants are too many."""
        # A row's own missing or unseen value is a cell for that row only.
        patterns = []
        for feature in members(self.variation.features):
            codes, categories = points[:, feature], self.space.axes[feature].feature.categories
            # An unseen category's code is the number of categories. NaN equals no code at all.
            unseen = len(categories) if categories else math.nan
            patterns += [np.isnan(codes), codes == unseen]
        firsts, pattern_of_row = _groups(patterns, len(points))
        for pattern, first in enumerate(firsts.tolist()):
            rows = np.flatnonzero(pattern_of_row == pattern)
            space = self.space.admitting(points[first])
            for places, broken in self._verdicts_in(space, points[rows], deadline):
                yield rows[places], broken

    def _verdicts_in(self, space: Space, points: Floats, deadline: Deadline) -> Verdicts:
        """Check rows whose varied features range over the cells of one space."""
        varied = list(members(self.variation.features))
        sizes = space.sizes[varied].tolist()
        count = math.prod(sizes)
        firsts, family = _groups(self._kept_cells(points), len(points))
        if not self.is_affordable(count, len(firsts) / len(points)):
            return
        cells = np.zeros((count, len(space)), dtype=np.int64)
        cells[:, varied] = np.indices(sizes).reshape(len(varied), count).T
        changed_values = space.point(cells)[:, varied]
        own = np.ravel_multi_index([space.axes[f].cells_of(points[:, f]) for f in varied], sizes)
        by_family = np.argsort(family, kind="stable")
        row_starts = np.append(0, np.bincount(family).cumsum())
        at_once = max(1, self.block // count)
        for start in range(0, len(firsts), at_once):
            deadline.check()
            end = min(start + at_once, len(firsts))
            variants = points[firsts[start:end], None].repeat(count, axis=1)
            variants[:, :, varied] = changed_values
            predicted = self.predict(variants.reshape(-1, len(space)))
            predicted = predicted.reshape(end - start, count, *predicted.shape[1:])
            # Rows that are the same variant of the same family are judged once.
            rows = by_family[row_starts[start] : row_starts[end]]
            places = (family[rows] - start) * count + own[rows]
            distinct, which = np.unique(places, return_inverse=True)
            families, owns = np.divmod(distinct, count)
            before, after = predicted[families, owns][:, None], predicted[families]
            broken = np.zeros(len(distinct), dtype=bool)
            for step, is_step in self._steps(space, cells, owns):
                broken |= (self.is_breach(before, after, step) & is_step).any(axis=1)
            yield rows, broken[which]

    def _kept_cells(self, points: Floats) -> Iterator[Ints]:
        """Yield a column for each feature that is not varied, with a number for each row's cell."""
        for feature in members(self.space.everything & ~self.variation.features):
            axis, codes = self.space.axes[feature], points[:, feature]
            if axis.feature.kind == "categorical":
                # The space may have no cell for an unseen category, or for a missing one.
                yield np.nan_to_num(codes + 1).astype(np.int64)
            else:
                yield axis.cells_of(codes)

    def _steps(self, space: Space, cells: Ints, owns: Ints) -> list[tuple[int, Bools]]:
        """List the kinds of step, each with which variants it leads to from each of `owns`."""
        if (ordered := self.variation.ordered) is None:
            return [(0, np.ones((1, 1), dtype=bool))]
        # A missing value is neither above nor below any other.
        is_number = cells[:, ordered] <= len(space.axes[ordered].cuts)
        ranks = np.where(is_number, cells[:, ordered], np.nan)
        return [(1, ranks > ranks[owns, None]), (-1, ranks < ranks[owns, None])]


def _groups(columns: Iterable[Array], rows: int) -> tuple[Ints, Ints]:
    """Group rows that agree in some columns of small natural numbers.

    Return the first row of each group, and the group of each row. Packing a row into one number is
    several times as quick as `np.unique` along an axis.
    """
    keys = np.zeros(rows, dtype=np.int64)
    for column in columns:
        if keys.max(initial=0) >= 1 << 31:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * (int(column.max(initial=0)) + 1) + column
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, groups
