"""Local search for a point at which some height is positive. Failing to find one proves nothing."""

from collections.abc import Callable

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.solvers.deadline import Deadline

_MOVES = 192
"""How many single moves are tried in one step."""
_JOINED = 12
"""The best moves are also tried together: the first two, the first three, and so on."""
_PATIENCE = 4


class HillClimber:
    """`options` has the cells that each feature may take."""

    def __init__(self, height: Callable[[Ints], Floats], options: list[Ints]) -> None:
        self._height, self._rng = height, np.random.default_rng(0)
        self._counts, self._cells = np.array(list(map(len, options))), np.concatenate(options)
        self._starts = self._counts.cumsum() - self._counts

    def _drawn(self, features: Ints) -> Ints:
        places = self._starts[features] + self._rng.integers(self._counts[features])
        return np.asarray(self._cells.take(places))

    def anywhere(self) -> Ints:
        return self._drawn(np.arange(len(self._counts)))

    def climb(self, point: Ints, odds: Floats, deadline: Deadline) -> Ints:
        """Move features, each as often as its `odds`, uphill and across level ground."""
        odds = odds * (self._counts > 1)
        height, failures = self._height(point[None]).item(), 0
        while odds.any() and failures < (1 if height > 0 else _PATIENCE):
            deadline.check()
            features = self._rng.choice(len(point), _MOVES, p=odds / odds.sum())
            moved, cells = np.tile(point, (_MOVES, 1)), self._drawn(features)
            moved[np.arange(_MOVES), features] = cells
            ranked = np.argsort(-self._height(moved), kind="stable")
            best = ranked[np.sort(np.unique(features[ranked], return_index=True)[1])][:_JOINED]
            joined = np.tile(point, (len(best), 1))
            joined[:, features[best]] = np.where(
                np.tri(len(best), dtype=bool), cells[best], point[features[best]]
            )
            heights = self._height(joined)
            failures = 0 if heights.max() > height else failures + 1
            if heights.max() >= height:
                top = len(best) - 1 - int(heights[::-1].argmax())
                point, height = joined[top], heights.item(top)
        return point
