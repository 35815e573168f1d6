"""Checking many rows for fairness or monotonicity at once, by predicting every variant of each.

A *variant* of a row keeps all but the *varied* features, and puts each of those in some *cell*,
which is a range of values that the model does not tell apart. Rows whose other features lie in the
same cells have the same variants. Such rows form a *family*, whose variants are predicted once.

Where the prediction rises or falls with one score, a row is compared only with the variants that
have the least and the greatest score, since no other moves the prediction further.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.backends.pairs.variation import Variation
from xailogic.features.space import Space, members
from xailogic.models.model import Model
from xailogic.models.sums import Ensemble
from xailogic.pairs import Measure
from xailogic.solvers.deadline import Deadline

_NUMBERS_AT_ONCE = 1 << 18
"""About how many numbers a block of variants needs. The clock is read between blocks."""
_FAMILIES_AT_ONCE = 1024
"""The most families in a block, so that their points and their sums stay in the cache."""
_FIRST_COST, _CELL_COST = 2, 0.01
"""The cost, in predictions, of adding up a row's scores along a feature, and that of each cell."""

Verdicts = Iterator[tuple[Ints, Bools]]
"""Yields the positions of some rows, and whether each of them breaks an invariant."""


@dataclass(frozen=True)
class VariantCheck:
    """How to compare rows with their variants, and when that is quicker than a search."""

    model: Model
    space: Space
    variation: Variation
    measure: Measure | None
    """The outputs that are compared, or `None` for the class."""
    is_breach: Callable[[Array, Array, int], Bools]
    """Judges predictions before and after a step up (1), a step down (-1) or any change (0)."""
    is_affordable: Callable[[int, float], bool]
    """Is given the number of variants of a row, and their cost for each row in predictions."""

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
        body = self.model.inner.body
        along = isinstance(body, Ensemble) and len(varied) == 1
        cost = _FIRST_COST + count * _CELL_COST if along else count
        if not self.is_affordable(count, cost * len(firsts) / len(points)):
            return
        cells = np.zeros((count, len(space)), dtype=np.int64)
        cells[:, varied] = np.indices(sizes).reshape(len(varied), count).T
        if isinstance(body, Ensemble) and along:
            predict = partial(self._scores_along, body, *self._flips(space, varied[0]), count)
            numbers = count * 2 * len(body.base)
        else:
            predict = partial(self._predicted_each, varied, space.point(cells)[:, varied])
            numbers = count * max(1, body.width)
        own = np.ravel_multi_index([space.axes[f].cells_of(points[:, f]) for f in varied], sizes)
        by_family = np.argsort(family, kind="stable")
        row_starts = np.append(0, np.bincount(family).cumsum())
        at_once = max(1, min(_FAMILIES_AT_ONCE, _NUMBERS_AT_ONCE // numbers))
        for start in range(0, len(firsts), at_once):
            deadline.check()
            end = min(start + at_once, len(firsts))
            predicted = predict(points[firsts[start:end]])
            # Rows that are the same variant of the same family are judged once.
            rows = by_family[row_starts[start] : row_starts[end]]
            places = (family[rows] - start) * count + own[rows]
            distinct, which = np.unique(places, return_inverse=True)
            if along and self._follows_one_score:
                broken = self._broken_at_extremes(space, predicted[:, 0], distinct, count)
            else:
                predicted = self._on_scores(predicted) if along else predicted
                broken = self._broken_anywhere(space, cells, predicted, distinct)
            yield rows, broken[which]

    def _broken_anywhere(self, space: Space, cells: Ints, predicted: Array, places: Ints) -> Bools:
        """Compare the variants at some places of `predicted` with all those of their families."""
        families, owns = np.divmod(places, len(cells))
        before = predicted[places, None]
        after = predicted.reshape(-1, len(cells), *predicted.shape[1:])[families]
        broken = np.zeros(len(places), dtype=bool)
        for step, is_step in self._steps(space, cells, owns):
            broken |= (self.is_breach(before, after, step) & is_step).any(axis=1)
        return broken

    def _broken_at_extremes(self, space: Space, scores: Array, places: Ints, count: int) -> Bools:
        """Compare them only with the extreme scores, among the `count` cells of one feature.

        Each range of variants includes the row's own, which breaks nothing, so that none is empty.
        """
        firsts = places - places % count
        if (ordered := self.variation.ordered) is None:
            ranges = {0: (firsts, firsts + count)}
        else:
            # A missing value is neither above nor below any other.
            ends = firsts + len(space.axes[ordered].cuts) + 1
            ranges = {
                1: (places, np.maximum(ends, places + 1)),
                -1: (np.where(places < ends, firsts, places), places + 1),
            }
        # `reduceat` takes no index past the end, and also reduces the gaps between the ranges.
        before, padded = self._on_scores(scores[places, None]), np.append(scores, scores[:1])
        broken = np.zeros(len(places), dtype=bool)
        for step, bounds in ranges.items():
            for extreme in (np.minimum, np.maximum):
                furthest = extreme.reduceat(padded, np.column_stack(bounds).ravel())[::2]
                broken |= self.is_breach(before, self._on_scores(furthest[:, None]), step)
        return broken

    @cached_property
    def _follows_one_score(self) -> bool:
        """Whether the model has one score, with which the prediction only rises or only falls."""
        body = self.model.inner.body
        if not isinstance(body, Ensemble) or len(body.base) > 1:
            return False
        if self.measure is not None:
            # These two can dip by a rounding error.
            return body.link.calibrator is None and body.link.function != "samme"
        rises = np.diff(body.gives)
        return bool((rises >= 0).all() or (rises <= 0).all())

    def _predicted_each(self, varied: list[int], values: Floats, points: Floats) -> Array:
        """Predict each point with its varied features set to each row of `values` in turn."""
        variants = points[:, None].repeat(len(values), axis=1)
        variants[:, :, varied] = values
        predict = self.model.inner.decide if self.measure is None else self.measure.at
        return predict(variants.reshape(-1, points.shape[1]))

    def _scores_along(
        self, body: Ensemble, starts: Ints, flips: Ints, cells: int, points: Floats
    ) -> Array:
        """Add up the scores of each point with one feature in each of its cells in turn."""
        return body.scores_along(self.model.inner.table.on(points), starts, flips, cells)

    def _on_scores(self, scores: Array) -> Array:
        """Return the prediction for each row of an ensemble's scores."""
        body = self.model.inner.body
        assert isinstance(body, Ensemble)
        return body.classify(scores) if self.measure is None else self.measure.on_scores(scores)

    def _flips(self, space: Space, feature: int) -> tuple[Ints, Ints]:
        """Return the `starts` and `flips` of a feature, as `Ensemble.scores_along` takes them."""
        axis, conditions = space.axes[feature], self.model.inner.conditions
        each = [axis.flips(test) if test.feature == feature else [] for test in conditions]
        starts = np.cumsum([0, *map(len, each)], dtype=np.int64)
        return starts, np.fromiter(chain.from_iterable(each), np.int64)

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
