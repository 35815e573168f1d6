"""Search for a point that changes few features of a row, and that some models classify as wanted.

A search that finds nothing gives a lemma: every wanted point lies outside the region, or makes more
changes than were allowed. Proving only that much is far cheaper than proving a region empty.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.deletion import minimal_contrast
from xailogic.arrays import Ints
from xailogic.backends.oracle import (
    ALL_FEATURES,
    Classes,
    Empty,
    FeatureOracle,
    FeatureSet,
    FewChanges,
    Found,
    NearSearch,
    Region,
    pack,
)
from xailogic.dtfoil.solving.theory.lemmas import ClassifiedRow
from xailogic.models.alignment import MAIN_MODEL
from xailogic.solvers import Deadline


class NoneNearby(NamedTuple):
    """The proved answer that a region has no wanted point with few changes."""

    most: int | None
    """No wanted point makes at most so many changes. None means that there is no point at all."""
    core: FeatureSet = ALL_FEATURES
    """The answer would be the same if the region limited only these features."""


def small_change(
    oracle: FeatureOracle, region: Region, wanted: Classes, deadline: Deadline
) -> Found | Empty:
    """Find a wanted point of the region that changes few features, though maybe not the fewest."""
    answer = oracle.shortcut(NearSearch(), region, wanted, deadline)
    if answer is None:
        answer = oracle.find(region, wanted, deadline)
        if isinstance(answer, Found) and not region.within:
            return minimal_contrast(oracle, region.anchor, wanted, answer, deadline)
    return answer


def point_nearby(
    oracle: FeatureOracle, region: Region, wanted: Classes, most: int, deadline: Deadline
) -> Found | NoneNearby:
    """Find a wanted point of the region that changes at most `most` features."""
    answer = oracle.shortcut(FewChanges(most), region, wanted, deadline)
    if answer is not None:
        return answer if isinstance(answer, Found) else NoneNearby(most)
    answer = small_change(oracle, region, wanted, deadline)
    if isinstance(answer, Empty):
        return NoneNearby(None, answer.core)
    if answer.changed.bit_count() <= most:
        return answer
    nearest = oracle.lightest_change(region, 0, wanted, np.ones(len(region.anchor)), deadline)
    assert isinstance(nearest, Found)
    fewest = nearest.changed.bit_count()
    return nearest if fewest <= most else NoneNearby(fewest - 1)


class Ranges(NamedTuple):
    """A box of full instances: for each feature, the cells from `low` to `high` inclusive."""

    low: Ints
    high: Ints

    def holds(self, cells: Ints) -> bool:
        """Say whether a point lies in the box."""
        return bool(((self.low <= cells) & (cells <= self.high)).all())

    def split(self, feature: int, near: int, far: int, home: int) -> tuple["Ranges", "Ranges"]:
        """Cut the box between two cells of a feature, and return the side of `near` and the other.

        The cut is next to the row's cell, `home`, if that lies between the two. Otherwise it is
        halfway. The row's cell goes to the side of `near`, unless it is `far` itself.
        """
        first, last = sorted((near, far))
        if not first <= home <= last:
            end = (first + last) // 2
        elif near < far:
            end = min(home, far - 1)
        else:
            end = max(home - 1, far)
        lower = Ranges(self.low, self.high.copy())
        upper = Ranges(self.low.copy(), self.high)
        lower.high[feature], upper.low[feature] = end, end + 1
        return (lower, upper) if near < far else (upper, lower)

    def region(self, anchor: Ints, sizes: Ints) -> Region:
        """Return the box as a region around a row, given each feature's number of cells."""
        kept = (self.low == anchor) & (self.high == anchor)
        limited = ~kept & ((self.low > 0) | (self.high < sizes - 1))
        within = {
            feature: (2 << self.high.item(feature)) - (1 << self.low.item(feature))
            for feature in np.flatnonzero(limited).tolist()
        }
        return Region(anchor, pack(kept), within)


class JointSearch:
    """Finds points to which each of several models gives a class that is wanted of it.

    An oracle knows one model. So each model finds a point of its own, and if no point suits them
    all, the box is split between two of the points. A box is dropped when any model has no point.
    """

    def __init__(
        self, rows: Mapping[str, ClassifiedRow], sizes: Ints, classify: Callable[[str, Ints], int]
    ) -> None:
        self._rows, self._sizes, self._classify = rows, sizes, classify
        self._anchor = rows[MAIN_MODEL].anchor

    def find(
        self,
        box: Ranges,
        wanted: Mapping[str, Classes],
        most: int,
        deadline: Deadline,
    ) -> Ints | NoneNearby:
        """Find a point of the box with at most `most` changes that suits all of `wanted`."""
        if not wanted:
            return self._anchor.clip(box.low, box.high)
        waiting: list[tuple[Ranges, dict[str, Ints]]] = [(box, {})]
        # Whether some part was dropped only for the limit on changes, and may hold further points.
        is_bounded = False
        while waiting:
            part, inherited = waiting.pop()
            points = {model: point for model, point in inherited.items() if part.holds(point)}
            for model in [name for name in wanted if name not in points]:
                answer = self._point(model, part, wanted[model], most, deadline)
                if isinstance(answer, NoneNearby):
                    if part is box:
                        return answer
                    is_bounded |= answer.most is not None
                    break
                points[model] = answer.cells
                if all(self._classify(other, answer.cells) in wanted[other] for other in wanted):
                    return answer.cells
            else:
                waiting += [(side, points) for side in self._apart(part, list(points.values()))]
        return NoneNearby(most if is_bounded else None)

    def _point(
        self, model: str, box: Ranges, wanted: Classes, most: int, deadline: Deadline
    ) -> Found | NoneNearby:
        """Find a point of the box that suits one model. That may be the row itself."""
        row = self._rows[model]
        if row.label in wanted and box.holds(row.anchor):
            return Found(row.anchor, 0)
        region = box.region(row.anchor, self._sizes)
        return point_nearby(row.oracle(), region, wanted, most, deadline)

    def _apart(self, box: Ranges, points: Sequence[Ints]) -> tuple[Ranges, Ranges]:
        """Split a box between two of some points, in the feature where they lie furthest apart."""
        first = points[0]
        second = next(point for point in points if (point != first).any())
        feature = int((abs(first - second) / self._sizes).argmax())
        home = self._anchor.item(feature)
        return box.split(feature, first.item(feature), second.item(feature), home)
