"""Local search over the points of a box: random draws, hill climbing, and bisection to a boundary.

A *cell* is a range of one feature's values that the model does not tell apart. A point gives each
feature a cell, and a *box* limits some features to sets of cells. The search only proposes points,
which its caller then checks, so failing to find one proves nothing.
"""

from collections.abc import Callable

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import unpack
from xailogic.encode.knowledge import Box
from xailogic.features.space import Space
from xailogic.solvers.deadline import Deadline

_MOVES = 192
"""How many moves of a single feature are tried in one step of a climb."""
_JOINED = 12
"""The best moves are also tried together: the first two, the first three, and so on up to this."""
_PATIENCE = 4
"""How many steps in a row may fail to gain before a climb gives up."""
_BISECTIONS = 14


class LocalSearch:
    """A seeded search among the points of `box`, which must leave each feature some cell."""

    def __init__(self, space: Space, box: Box, rng: np.random.Generator | None = None) -> None:
        self._rng = rng or np.random.default_rng(0)
        options = [
            np.flatnonzero(unpack(box[feature] & axis.everything, axis.size))
            if feature in box
            else np.arange(axis.size)
            for feature, axis in enumerate(space.axes)
        ]
        # The cells of all the features lie in one array, so that one call draws for many features.
        self._cells = np.concatenate(options)
        self._counts = np.array([len(cells) for cells in options])
        self._starts = self._counts.cumsum() - self._counts

    def _random_cells(self, features: Ints) -> Ints:
        """Draw one of the box's cells for each entry of an array of features."""
        places = self._starts[features] + self._rng.integers(self._counts[features])
        return np.asarray(self._cells.take(places))

    def draw(self, count: int) -> Ints:
        """Return some random points of the box, one in each row."""
        return self._random_cells(np.tile(np.arange(len(self._counts)), (count, 1)))

    def climb(
        self, height: Callable[[Ints], Floats], point: Ints, odds: Floats, deadline: Deadline
    ) -> Ints:
        """Move a point uphill, and across level ground, in search of a positive height.

        `height` scores each row of a matrix of points. Each feature is moved as often as its `odds`
        say. The point returned is the highest that was reached, whether positive or not.
        """
        odds = np.where(self._counts > 1, odds, 0.0)
        current, failures = height(point[None]).item(), 0
        while odds.any() and failures < (1 if current > 0 else _PATIENCE):
            deadline.check()
            candidates = self._steps(height, point, odds / odds.sum())
            heights = height(candidates)
            failures = 0 if heights.max() > current else failures + 1
            if heights.max() >= current:
                # Of equally high candidates, the last has moved furthest across level ground.
                last_best = np.flatnonzero(heights == heights.max())[-1]
                point, current = candidates[last_best], heights.item(last_best)
        return point

    def _steps(self, height: Callable[[Ints], Floats], point: Ints, odds: Floats) -> Ints:
        """Try random single moves. Return the point after the best, the best two, and so on."""
        features = self._rng.choice(len(point), _MOVES, p=odds)
        cells = self._random_cells(features)
        moved = np.tile(point, (_MOVES, 1))
        moved[np.arange(_MOVES), features] = cells
        ranked = np.argsort(-height(moved), kind="stable")
        first_of_each_feature = np.sort(np.unique(features[ranked], return_index=True)[1])
        best = ranked[first_of_each_feature][:_JOINED]
        joined = np.tile(point, (len(best), 1))
        is_made = np.tri(len(best), dtype=bool)
        joined[:, features[best]] = np.where(is_made, cells[best], point[features[best]])
        return joined

    def bisect(self, label: Callable[[Ints], Ints], starts: Ints, ends: Ints) -> Ints:
        """Return points on both sides of a boundary, found on the line from each start to its end.

        `label` classifies each row of a matrix of points, and differs between a start and its end.
        """
        # Each feature has its own phase, so that along a line only one cell changes at a time.
        phases, labels = self._rng.random(starts.shape), label(starts)

        def at(progress: Floats) -> Ints:
            steps = np.floor((ends - starts) * progress[:, None] + phases)
            return np.asarray(starts + steps, np.int64)

        low, high = np.zeros(len(starts)), np.ones(len(starts))
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            unchanged = label(at(middle)) == labels
            low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
        return np.concatenate([at(low), at(high)])
