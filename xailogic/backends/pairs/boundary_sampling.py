"""Random points on a class boundary, where a small change is most likely to cross it.

This only ever finds pairs, which the model has classified. Failing to find one proves nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.oracle import Found, Region
from xailogic.backends.pairs.diverging_paths import Lead
from xailogic.backends.workspace import Workspace
from xailogic.encode.knowledge import Box
from xailogic.encode.self_composition import Difference
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline

Pair = tuple[Ints, Ints]

_WALKS = 64
_BISECTIONS = 14
_VARIANTS = 12
_OFFERED = 16
"""How many pairs from one batch of points are offered, in case the knowledge refuses some."""


class BoundarySampler:
    """Keeps the points that it finds on the whole boundary, for the next question."""

    def __init__(self, workspace: Workspace, within: Box) -> None:
        self.workspace, self.space, self.within = workspace, workspace.space, within
        self._boundary: Ints | None = None

    def candidates(
        self, difference: Difference, leads: Sequence[Lead], deadline: Deadline
    ) -> Iterator[Pair]:
        """Pairs with that difference, first anywhere and then where a tree is known to gain."""
        own = list(members(difference.features))
        if self._boundary is None:
            self._boundary = self._crossings(self.within, np.random.default_rng(0), deadline)
        rng = np.random.default_rng(1)
        variants = np.unique(self._draw(self.within, _VARIANTS, rng)[:, own], axis=0)
        yield from self._clashing(self._boundary, variants, difference)
        for box, cells in leads:
            points = self._crossings({**self.within, **box}, rng, deadline)
            yield from self._clashing(points, np.array(cells)[:, own], difference)

    def _classes(self, cells: Ints) -> Ints:
        return self.workspace.model.classes_at(self.space, cells)

    def _draw(self, box: Box, count: int, rng: np.random.Generator) -> Ints:
        cells = rng.integers(self.space.sizes, size=(count, len(self.space)))
        for feature, allowed in box.items():
            cells[:, feature] = rng.choice(list(members(allowed)), count)
        return cells

    def _crossings(self, box: Box, rng: np.random.Generator, deadline: Deadline) -> Ints:
        """Both sides of where walks between points of a box change class, a cell at a time."""
        deadline.check()
        starts = self._draw(box, _WALKS, rng)
        labels = self._classes(starts)
        if (labels == labels[0]).all():
            others = frozenset(range(len(self.workspace.model.classes))) - {labels.item(0)}
            oracle = self.workspace.oracle(self.space)
            if not isinstance(
                found := oracle.find(Region(starts[0], 0, box), others, deadline), Found
            ):
                return starts[:0]
            ends = np.tile(found.cells, (_WALKS, 1))
        else:
            ends = starts[[rng.choice(np.flatnonzero(labels != label)) for label in labels]]
        phases = rng.random(starts.shape)

        def at(progress: np.ndarray) -> Ints:
            return np.asarray(
                starts + np.floor((ends - starts) * progress[:, None] + phases), np.int64
            )

        low, high = np.zeros(_WALKS), np.ones(_WALKS)
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            same = self._classes(at(middle)) == labels
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        return np.concatenate([at(low), at(high)])

    def _clashing(self, points: Ints, variants: Ints, difference: Difference) -> Iterator[Pair]:
        """Pairs of variants of one point, whose classes clash."""
        own = list(members(difference.features))
        tried = np.repeat(points[:, None], len(variants), axis=1)
        tried[:, :, own] = variants
        labels = self._classes(tried.reshape(-1, len(self.space))).reshape(tried.shape[:2])
        clashes = np.zeros((len(self.workspace.model.classes),) * 2, dtype=bool)
        clashes[tuple(np.transpose(list(difference.clashes)))] = True
        clashing = clashes[labels[:, :, None], labels[:, None, :]]
        if difference.direction:
            cells = variants[:, 0]
            numbers = cells <= len(self.space.axes[own[0]].cuts)
            ordered = (cells[None, :] - cells[:, None]) * difference.direction > 0
            clashing &= ordered & numbers[None, :] & numbers[:, None]
        for point, first, second in np.argwhere(clashing)[:_OFFERED].tolist():
            yield tried[point, first], tried[point, second]
