"""Splitting a region of cells in two, on one of the tests that a model's trees make.

A *fork* is a node that points of the region can leave by either child. The searches over several
sums of trees split a region when it is too hard to settle whole. Which test they split on affects
only their speed.
"""

from functools import cached_property

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.boxes import allowed_cells, narrowed
from xailogic.backends.oracle import Region
from xailogic.features.space import CellSet, Space
from xailogic.models.model import Model
from xailogic.models.trees import Trees


class RegionSplitter:
    """Splits regions of a space on the conditions of a model, which `trees` test."""

    def __init__(self, model: Model, trees: Trees, space: Space) -> None:
        self._model, self._trees, self._space = model, trees, space

    @cached_property
    def _sides(self) -> list[tuple[int, CellSet]]:
        """The feature of each of the model's conditions, and the cells on which it holds."""
        axes = self._space.axes
        return [(c.feature, axes[c.feature].cells(c)) for c in self._model.inner.conditions]

    def chances(self, region: Region) -> Floats:
        """Return the chance that a walk comes to each node, if it tosses a coin at every fork.

        It is 0 exactly where the region fails some test on the node's path, taken on its own.
        """
        trees = self._trees
        allowed = [allowed_cells(self._space, region, f) for f in range(len(self._space))]
        is_open = np.array(
            [(allowed[f] & ~cells > 0, allowed[f] & cells > 0) for f, cells in self._sides], bool
        ).reshape(-1, 2)
        low_share, high_share = (is_open / is_open.sum(axis=1, keepdims=True).clip(1)).T
        chances = np.ones(len(trees.test))
        for nodes in trees.levels:
            # The floor keeps the chances in a very deep tree from underflowing.
            own = np.where(chances[nodes] > 0, chances[nodes].clip(1e-100), 0.0)
            chances[trees.low[nodes]] = own * low_share[trees.test[nodes]]
            chances[trees.high[nodes]] = own * high_share[trees.test[nodes]]
        return chances

    def forks(self, chances: Floats) -> Ints:
        """List the forks of the region that has these `chances`."""
        trees, is_live = self._trees, chances > 0
        return trees.inner[is_live[trees.low[trees.inner]] & is_live[trees.high[trees.inner]]]

    def halves(self, region: Region, test: int) -> list[Region]:
        """Return the parts of a region in which a condition holds and fails, unless empty."""
        feature, cells = self._sides[test]
        halves = (narrowed(self._space, region, {feature: side}) for side in (cells, ~cells))
        return [half for half in halves if isinstance(half, Region)]

    def split(self, region: Region) -> list[Region]:
        """Halve a region on the feature at whose forks walks come most often, if it has forks.

        A number is cut at the median of those forks, and a category by the commonest of them.
        """
        chances, table = self.chances(region), self._model.inner.table
        if not len(forks := self.forks(chances)):
            return []
        visits = np.bincount(self._trees.test[forks], chances[forks], len(table.feature))
        feature = int(np.bincount(table.feature, visits).argmax())
        tests = np.flatnonzero((table.feature == feature) & (visits > 0))
        if self._space.axes[feature].feature.kind != "numeric":
            return self.halves(region, tests.item(visits[tests].argmax()))
        tests = tests[table.cut[tests].argsort()]
        passed = visits[tests].cumsum()
        return self.halves(region, tests.item(passed.searchsorted(passed[-1] / 2)))
