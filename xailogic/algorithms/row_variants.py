"""Checking many rows for fairness or monotonicity at once, by predicting every variant of each.

A *variant* of a row keeps all but the *varied* features, and puts each of those in some *cell*,
which is a range of values that the model does not tell apart. Rows whose other features lie in the
same cells have the same variants. Such rows form a *family*, whose variants are predicted once.

Background knowledge may rule out some variants. A row that it rules out breaks nothing.

Where the prediction rises or falls with one score, a row is compared only with the variants that
have the least and the greatest score, since no other moves the prediction further.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.variant_cells import admitted_changes, may_hold
from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.backends.pairs.variation import Variation
from xailogic.encode.knowledge import conjuncts, features_in
from xailogic.features.constraints import Constraint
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


class _Way(NamedTuple):
    """A way to predict all the variants of some points, point by point."""

    predict: Callable[[Floats], Array]
    gives_scores: bool
    """Whether it gives an ensemble's scores, from which the predictions are yet to be made."""
    cost: float
    """Its cost for one point, in predictions."""
    numbers: int
    """About how many numbers it needs for one point."""


@dataclass(frozen=True)
class VariantCheck:
    """How to compare rows with their variants, and when that is quicker than a search."""

    model: Model
    space: Space
    variation: Variation
    constraints: Sequence[Constraint]
    """The background knowledge, which has no linear relation."""
    measure: Measure | None
    """The outputs that are compared, or `None` for the class."""
    is_breach: Callable[[Array, Array, int], Bools]
    """Judges predictions before and after a step up (1), a step down (-1) or any change (0)."""
    is_affordable: Callable[[int, float], bool]
    """Is given the number of variants of a row, and their cost for each row in predictions."""

    def verdicts(self, points: Floats, deadline: Deadline) -> Verdicts:
        """Check some rows of codes, and leave out those whose variants are too many."""
        is_admitted = np.broadcast_to(
            may_hold(self.constraints, dict(enumerate(points.T))), len(points)
        )
        admitted, ruled_out = np.flatnonzero(is_admitted), np.flatnonzero(~is_admitted)
        yield ruled_out, np.zeros(len(ruled_out), dtype=bool)
        # A row's own missing or unseen value is a cell for that row only.
        patterns = []
        for feature in members(self.variation.features):
            codes, categories = (
                points[admitted, feature],
                self.space.axes[feature].feature.categories,
            )
            # An unseen category's code is the number of categories. NaN equals no code at all.
            unseen = len(categories) if categories else math.nan
            patterns += [np.isnan(codes), codes == unseen]
        firsts, pattern_of_row = _groups(patterns, len(admitted))
        for pattern, first in enumerate(admitted[firsts].tolist()):
            rows = admitted[pattern_of_row == pattern]
            space = self.space.admitting(points[first])
            for places, broken in self._verdicts_in(space, points[rows], deadline):
                yield rows[places], broken

    def _verdicts_in(self, space: Space, points: Floats, deadline: Deadline) -> Verdicts:
        """Check rows whose varied features range over the cells of one space."""
        varied = list(members(self.variation.features))
        cells = admitted_changes(
            space, varied, self.constraints, lambda n: self.is_affordable(n, 0)
        )
        if cells is None:
            return
        count, codes = len(cells), space.point(cells)
        firsts, family = _groups(self._kept_cells(points), len(points))
        way = self._quickest_way(space, varied, cells)
        if not self.is_affordable(count, way.cost * len(firsts) / len(points)):
            return
        # Grouping the rows together with the variants finds which variant each row is itself.
        columns = (np.append(cells[:, f], space.axes[f].cells_of(points[:, f])) for f in varied)
        first_alike, alike = _groups(columns, count + len(points))
        own = first_alike[alike[count:]]
        assert own.max() < count
        by_family = np.argsort(family, kind="stable")
        row_starts = np.append(0, np.bincount(family).cumsum())
        at_once = max(1, min(_FAMILIES_AT_ONCE, _NUMBERS_AT_ONCE // way.numbers))
        for start in range(0, len(firsts), at_once):
            deadline.check()
            end = min(start + at_once, len(firsts))
            predicted = way.predict(block := points[firsts[start:end]])
            # Rows that are the same variant of the same family are judged once.
            rows = by_family[row_starts[start] : row_starts[end]]
            places = (family[rows] - start) * count + own[rows]
            distinct, which = np.unique(places, return_inverse=True)
            if way.gives_scores and self._extremes_suffice:
                broken = self._broken_at_extremes(space, cells, predicted[:, 0], distinct)
            else:
                predicted = self._on_scores(predicted) if way.gives_scores else predicted
                values = dict(enumerate(block[distinct // count].T[..., None]))
                allowed = may_hold(self._ties, values | {f: codes[:, f] for f in varied})
                broken = self._broken_anywhere(space, cells, predicted, distinct, allowed)
            yield rows, broken[which]

    def _quickest_way(self, space: Space, varied: list[int], cells: Ints) -> _Way:
        """Choose between predicting each variant, and adding up scores along one feature."""
        body, count = self.model.inner.body, len(cells)
        each = partial(self._predicted_each, varied, space.point(cells)[:, varied])
        plain = _Way(each, False, count, count * max(1, body.width))
        if not isinstance(body, Ensemble):
            return plain
        along = max(varied, key=space.sizes.item)
        others, size = [f for f in varied if f != along], space.axes[along].size
        firsts, line = _groups(cells.T[others], count)
        cost = len(firsts) * (_FIRST_COST + size * _CELL_COST)
        if cost > plain.cost:
            return plain
        starts, flips = self._flips(space, along)
        values, places = space.point(cells[firsts])[:, others], line * size + cells[:, along]
        needs_picking = not np.array_equal(places, np.arange(len(firsts) * size))

        def scores(points: Floats) -> Array:
            truth = self.model.inner.table.on(_changed(points, others, values))
            sums = body.scores_along(truth, starts, flips, size).T
            if needs_picking:
                sums = sums.reshape(len(sums), len(points), -1).take(places, axis=2)
            return sums.reshape(len(sums), -1).T

        return _Way(scores, True, cost, 2 * len(firsts) * size * len(body.base))

    def _broken_anywhere(
        self, space: Space, cells: Ints, predicted: Array, places: Ints, allowed: Bools
    ) -> Bools:
        """Compare the variants at some places of `predicted` with the allowed of their families."""
        families, owns = np.divmod(places, len(cells))
        before = predicted[places, None]
        after = predicted.reshape(-1, len(cells), *predicted.shape[1:])[families]
        broken = np.zeros(len(places), dtype=bool)
        for step, is_step in self._steps(space, cells, owns):
            broken |= (self.is_breach(before, after, step) & is_step & allowed).any(axis=1)
        return broken

    def _broken_at_extremes(self, space: Space, cells: Ints, scores: Array, places: Ints) -> Bools:
        """Compare them only with the least and the greatest scores of their families.

        Each range of variants includes the row's own, which breaks nothing, so that none is empty.
        """
        firsts = places - places % len(cells)
        if (ordered := self.variation.ordered) is None:
            ranges = {0: (firsts, firsts + len(cells))}
        else:
            # A missing value is neither above nor below any other.
            ends = firsts + np.count_nonzero(cells[:, ordered] <= len(space.axes[ordered].cuts))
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
    def _ties(self) -> list[Constraint]:
        """The parts of the knowledge that mention both a varied feature and another."""
        varied = self.variation.features
        parts = ((part, features_in([part])) for part in conjuncts(self.constraints))
        return [part for part, mentioned in parts if mentioned & varied and mentioned & ~varied]

    @cached_property
    def _extremes_suffice(self) -> bool:
        """Whether a step leads to a range of variants, and the prediction follows one score."""
        body = self.model.inner.body
        assert isinstance(body, Ensemble)
        if len(body.base) > 1 or self._ties or self.variation.switches_dummy:
            return False
        if self.measure is not None:
            # These two can dip by a rounding error.
            return body.link.calibrator is None and body.link.function != "samme"
        rises = np.diff(body.gives)
        return bool((rises >= 0).all() or (rises <= 0).all())

    def _predicted_each(self, varied: list[int], values: Floats, points: Floats) -> Array:
        """Predict each point with its varied features set to each row of `values` in turn."""
        predict = self.model.inner.decide if self.measure is None else self.measure.at
        return predict(_changed(points, varied, values))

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


def _changed(points: Floats, features: list[int], values: Floats) -> Floats:
    """Repeat each point with some features set to each row of `values` in turn."""
    variants = points[:, None].repeat(len(values), axis=1)
    variants[:, :, features] = values
    return variants.reshape(-1, points.shape[1])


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
