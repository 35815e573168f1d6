"""Guessing pairs on a class boundary, where a small change is most likely to cross it.

Local search gives points on the boundary. Each is tried with several values of the features that
may differ. Two of those *variants* are a pair if their classes *clash*, which means that they are
among the pairs of classes that the question looks for.

A *box* limits some features to sets of cells. A *divergence* is a box in which one tree tells two
such instances apart (see `diverging_paths.py`), so it is a promising place to look.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.local_search import LocalSearch
from xailogic.backends.oracle import Found, Region
from xailogic.backends.pairs.diverging_paths import Divergence
from xailogic.backends.pairs.variation import Pair
from xailogic.backends.workspace import Workspace
from xailogic.encode.knowledge import Box
from xailogic.encode.self_composition import Difference
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline

_LINES = 64
"""How many random lines across the boundary are bisected in one box."""
_VARIANTS = 12
"""How many random values of the features that may differ are tried at each boundary point."""
_OFFERED = 16
"""How many pairs from one batch of points are offered, in case the knowledge refuses some."""


class BoundarySampler:
    """Guesses pairs inside the box `within`. It keeps its boundary points for the next question."""

    def __init__(self, workspace: Workspace, within: Box) -> None:
        self._workspace, self._space, self._within = workspace, workspace.space, within
        self._boundary: Ints | None = None

    def candidates(
        self, difference: Difference, divergences: Sequence[Divergence], deadline: Deadline
    ) -> Iterator[Pair]:
        """Yield pairs with that difference: first from anywhere, and then from each divergence."""
        varied = list(members(difference.features))
        if self._boundary is None:
            self._boundary = self._crossings(self._within, np.random.default_rng(0), deadline)
        rng = np.random.default_rng(1)
        drawn = LocalSearch(self._space, self._within, rng).draw(_VARIANTS)
        yield from self._clashing(self._boundary, np.unique(drawn[:, varied], axis=0), difference)
        for box, pair in divergences:
            points = self._crossings(self._within | box, rng, deadline)
            yield from self._clashing(points, np.array(pair)[:, varied], difference)

    def _classes(self, cells: Ints) -> Ints:
        return self._workspace.model.inner.classes_at(self._space, cells)

    def _crossings(self, box: Box, rng: np.random.Generator, deadline: Deadline) -> Ints:
        """Return points of a box on both sides of a class boundary, or none if it has one class."""
        deadline.check()
        search = LocalSearch(self._space, box, rng)
        starts = search.draw(_LINES)
        labels = self._classes(starts)
        if (labels != labels[0]).any():
            ends = starts[[rng.choice(np.flatnonzero(labels != label)) for label in labels]]
        else:
            others = self._workspace.model.inner.classes_but(labels.item(0))
            oracle = self._workspace.oracle(self._space)
            found = oracle.find(Region(starts[0], 0, box), others, deadline)
            if not isinstance(found, Found):
                return starts[:0]
            ends = np.tile(found.cells, (_LINES, 1))
        return search.bisect(self._classes, starts, ends)

    def _clashing(self, points: Ints, variants: Ints, difference: Difference) -> Iterator[Pair]:
        """Give each point each variant's cells. Yield two variants of a point if they clash."""
        varied = list(members(difference.features))
        tried = np.repeat(points[:, None], len(variants), axis=1)
        tried[:, :, varied] = variants
        labels = self._classes(tried.reshape(-1, len(self._space))).reshape(tried.shape[:2])
        is_clash = np.zeros((len(self._workspace.model.classes),) * 2, dtype=bool)
        is_clash[tuple(np.transpose(list(difference.clashes)))] = True
        clashing = is_clash[labels[:, :, None], labels[:, None, :]]
        if difference.direction:
            cells = variants[:, 0]
            is_number = cells <= len(self._space.axes[varied[0]].cuts)
            in_order = (cells[None, :] - cells[:, None]) * difference.direction > 0
            clashing &= in_order & is_number[None, :] & is_number[:, None]
        for point, first, second in np.argwhere(clashing)[:_OFFERED].tolist():
            yield tried[point, first], tried[point, second]
