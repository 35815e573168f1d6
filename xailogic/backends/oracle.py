"""The oracle: what a back end answers, and all that the algorithms ask of one.

It has two calls: find a point of some classes in a region, and find the cheapest such point. A new
back end is a subclass of `Oracle` in a file of its own, and a line in `auto.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.features.space import CellSet, Space
from xailogic.solvers.deadline import Deadline

FeatureSet = int
"""Features, as a bit mask."""

Classes = frozenset[int]


def pack(chosen: Bools) -> int:
    """Flags as a bit mask."""
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def unpack(mask: int, count: int) -> Bools:
    """A bit mask as `count` flags."""
    octets = np.frombuffer(mask.to_bytes((count + 7) // 8, "little"), dtype=np.uint8)
    return np.unpackbits(octets, count=count, bitorder="little").view(np.bool_)


class Region(NamedTuple):
    """A box of cells around an anchor. Features that it does not name are free."""

    anchor: Ints
    """The cells of a row. Oracles prefer points near it."""
    kept: FeatureSet = 0
    """The features that keep the anchor's cell."""
    within: Mapping[int, CellSet] = MappingProxyType({})
    """The cells that some of the features outside `kept` may take."""

    def admits(self, cells: Ints) -> bool:
        """Whether a point keeps to `within`."""
        return all(own >> cells.item(feature) & 1 for feature, own in self.within.items())

    def holds(self, point: "Found") -> bool:
        """For a point that was found around the same anchor."""
        return not point.changed & self.kept and self.admits(point.cells)


class Found(NamedTuple):
    """A point of the region that the model really gives a wanted class."""

    cells: Ints
    changed: FeatureSet
    """Where it differs from the anchor."""

    @classmethod
    def at(cls, cells: Ints, anchor: Ints) -> "Found":
        return cls(cells, pack(cells != anchor))


class Empty(NamedTuple):
    """A proof that the region holds no such point."""

    core: FeatureSet
    """The region would stay empty if only these features were limited."""


class Cheapest(NamedTuple):
    """The best point found, if any, and a proved lower bound on the cost of every point."""

    cells: Ints | None
    bound: float
    final: bool
    """Whether the point is proved cheapest, or it is proved that there is none."""


class Hit(NamedTuple):
    """Features that meet each of some sets, and a lower bound on the weight of any that do."""

    chosen: FeatureSet
    bound: int


class SingleChanges(NamedTuple):
    """What giving one feature of an anchor another cell does, by cell as in `space.offsets`."""

    wanted: Bools
    scores: Ints
    """A row for each way to a wanted class: how far the change goes along it."""
    error: int
    """Two scores of a row that differ by more are in the order of the model's own."""
    runs: Ints
    """Cells of one run have the same scores in the model."""


class Oracle(ABC):
    """Answers exactly, about one model over one space. It may learn from call to call."""

    name: str
    space: Space

    @abstractmethod
    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Raises `OutOfTime` when the deadline passes."""

    @abstractmethod
    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        """The wanted point with the least `math.fsum` of its cells' costs.

        `costs` is finite, not negative, and laid out by `space.offsets`. When the deadline passes,
        the answer is not final.
        """

    def glance(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty | None:
        """As `find`, or `None` where that would take far longer than looking for an easy point."""
        return self.find(region, wanted, deadline)

    def find_near(
        self, region: Region, wanted: Classes, deadline: Deadline
    ) -> Found | Empty | None:
        """As `find`, with a point that changes few features; `None` if deletion does as well."""
        return None

    def find_few(
        self, region: Region, wanted: Classes, most: int, costs: Floats | None, deadline: Deadline
    ) -> Found | Empty | None:
        """As `find`, among the points with at most so many changes; `None` if that is not easy.

        With costs, in which the anchor's cells are free, the point is the cheapest of them.
        """
        return None

    def single_changes(
        self, anchor: Ints, wanted: Classes, deadline: Deadline
    ) -> SingleChanges | None:
        """`None` unless one pass gives them all."""
        return None

    def contrasts(self, region: Region, wanted: Classes) -> list[FeatureSet] | None:
        """Every subset-minimal change to the anchor that reaches a wanted point, if that is easy.

        The region must hold its anchor.
        """
        return None

    def deleted(self, anchor: Ints, wanted: Classes, order: Sequence[int]) -> FeatureSet | None:
        """What deletion leaves of features that rule the classes out, if one pass gives it."""
        return None

    def lightest_reason(
        self,
        anchor: Ints,
        wanted: Classes,
        allowed: FeatureSet,
        weights: Sequence[int],
        deadline: Deadline,
    ) -> Hit | None:
        """The lightest allowed features that rule the classes out, if one search can give them."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release what it holds."""
