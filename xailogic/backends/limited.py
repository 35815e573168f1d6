"""An oracle that lets some features move only to some of their cells."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats
from xailogic.backends.oracle import (
    CellOracle,
    Classes,
    Empty,
    FeatureOracle,
    FeatureSet,
    Found,
    NearSearch,
    QuickSearch,
    Region,
    Shortcut,
    SingleChanges,
    unpack,
)
from xailogic.features.space import CellSet
from xailogic.solvers.deadline import Deadline


class LimitedOracle(FeatureOracle):
    """A view of a shared oracle. The cells in `allowed` must include those of the anchor."""

    def __init__(self, inner: CellOracle, allowed: Mapping[int, CellSet]) -> None:
        self._inner, self._allowed, self.name = inner, allowed, inner.name

    def _limited(self, region: Region) -> Region:
        within = {f: cells for f, cells in self._allowed.items() if not region.kept >> f & 1}
        return region._replace(within=within)

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        return self._inner.find(self._limited(region), wanted, deadline)

    def lightest_change(
        self,
        region: Region,
        moved: FeatureSet,
        wanted: Classes,
        weights: Floats,
        deadline: Deadline,
    ) -> Found | Empty:
        return self._inner.lightest_change(self._limited(region), moved, wanted, weights, deadline)

    def fewest_changes(
        self, region: Region, moved: FeatureSet, wanted: Classes, at_least: int, deadline: Deadline
    ) -> Found | Empty | None:
        return self._inner.fewest_changes(self._limited(region), moved, wanted, at_least, deadline)

    def sole_causes(
        self, anchor: Array, features: Iterable[int], wanted: Classes, deadline: Deadline
    ) -> Iterator[int]:
        changes = self._inner.shortcut(SingleChanges(), Region(anchor), wanted, deadline)
        if changes is None:
            return super().sole_causes(anchor, features, wanted, deadline)
        space, is_wanted = self._inner.space, changes.wanted.copy()
        for feature, cells in self._allowed.items():
            start, size = space.offsets.item(feature), space.axes[feature].size
            is_wanted[start : start + size] &= unpack(cells, size)
        return filter(np.logical_or.reduceat(is_wanted, space.offsets[:-1]).item, features)

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        if not isinstance(request, QuickSearch | NearSearch):
            return None
        return self._inner.shortcut(request, self._limited(region), wanted, deadline)
