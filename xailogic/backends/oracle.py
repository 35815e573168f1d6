"""The oracle: the interface between the explanation algorithms and the back ends.

An oracle decides whether a *region* of instances holds a point of some *wanted* classes. It is the
NP oracle of the literature on formal explanations. A region is described relative to its *anchor*,
which is the row being explained. The interface has two levels.

`FeatureOracle` knows only which features of a row are kept and which may change. Reasons,
contrasts, relevance and responsibility need no more, so they work for any model that has one, even
if its features are real numbers.

`CellOracle` is for models whose conditions cut each feature into finitely many *cells*, which are
the ranges of values that no condition tells apart. Its points are arrays of cell numbers, its
regions can confine a feature to some cells, and it can minimise a cost given for each cell.
Counterfactuals, widest rules and the audits need this level.

A back end may also offer *shortcuts*, which give an answer faster than the general algorithm would.
Each is a subclass of `Shortcut`, and is asked for through the one method `FeatureOracle.shortcut`.

To add a back end, derive from one of the two levels, and have `auto.py` choose it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from types import MappingProxyType
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.features.space import CellSet, Space, members
from xailogic.solvers.deadline import Deadline, OutOfTime

FeatureSet = int
"""A set of features as a bit mask, in which feature `f` is `1 << f`."""

ALL_FEATURES: FeatureSet = -1
"""The mask with every bit set, whatever the number of features."""

Classes = frozenset[int]
"""A set of classes, by their positions in the model's list of classes."""


def pack(chosen: Bools) -> int:
    """Turn an array of flags into a bit mask."""
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


def unpack(mask: int, count: int) -> Bools:
    """Turn a bit mask into an array of `count` flags."""
    octets = np.frombuffer(mask.to_bytes((count + 7) // 8, "little"), dtype=np.uint8)
    return np.unpackbits(octets, count=count, bitorder="little").view(np.bool_)


class Region(NamedTuple):
    """A box of instances around a row. A feature that it does not name may take any value."""

    anchor: Array
    """The row, as a point of the oracle. Oracles prefer points near it.

    An oracle may keep what it has learnt for as long as it is given the same array object.
    """
    kept: FeatureSet = 0
    """The features that must stay as they are in the anchor."""
    within: Mapping[int, CellSet] = MappingProxyType({})
    """The cells allowed to some features that are not kept. Only a `CellOracle` is given any."""

    def admits(self, cells: Ints) -> bool:
        """Say whether a point lies in the cells that `within` allows."""
        return all(allowed >> cells.item(feature) & 1 for feature, allowed in self.within.items())

    def holds(self, found: "Found") -> bool:
        """Say whether the region holds a point that was found around the same anchor."""
        return not found.changed & self.kept and self.admits(found.point)


class Found(NamedTuple):
    """A point of the region to which the model's own arithmetic gives a wanted class."""

    point: Array
    """One entry for each feature, in the same form as the anchor."""
    changed: FeatureSet
    """The features in which the point differs from the anchor."""

    @classmethod
    def at(cls, point: Array, anchor: Array) -> "Found":
        """Pair a point with the features in which it differs from the anchor."""
        return cls(point, pack(point != anchor))

    @property
    def cells(self) -> Ints:
        """The point of a `CellOracle`, whose entries are cell numbers."""
        return self.point


class Empty(NamedTuple):
    """The proved answer that a region holds no point of a wanted class."""

    core: FeatureSet
    """An unsatisfiable core: the region would still be empty if only these features were limited.

    `ALL_FEATURES` is always a valid core.
    """


class Undecided:
    """The answer of a `QuickSearch` that found neither a point nor a proof."""


class Cheapest(NamedTuple):
    """The outcome of a minimisation, which a deadline may have cut short."""

    cells: Ints | None
    """The cheapest point that was found, if any."""
    bound: float
    """A proved lower bound on the cost of every wanted point."""
    final: bool
    """Whether the point is proved cheapest, or it is proved that there is none."""


class Hit(NamedTuple):
    """A hitting set, with a proved lower bound on the weight of every hitting set."""

    chosen: FeatureSet
    bound: int


class ChangeScores(NamedTuple):
    """The effect of each change of one feature. The arrays are laid out by `Space.offsets`."""

    wanted: Bools
    """Whether moving the anchor to this cell gives a wanted class."""
    scores: Ints
    """One row for each inequality that leads to a wanted class: its sum after the change."""
    error: int
    """The rounding error. Scores that differ by more are in the same order in the model."""
    starts_run: Bools
    """Whether a cell may reach other leaves than the cell before, and so score differently."""
    levels: list[tuple[int, float]]
    """For each inequality: the sum at which it starts to hold, and the sum that a score of 1 is."""

    @property
    def runs(self) -> Ints:
        """A number shared by adjacent cells that score the same."""
        return self.starts_run.cumsum()

    @property
    def leads(self) -> Floats:
        """How far the nearest inequality is from failing, in the units of the model's scores."""
        pairs = zip(self.scores, self.levels, strict=True)
        each: list[Floats] = [(sums - bound) / scale for sums, (bound, scale) in pairs]
        return reduce(np.maximum, each)


Answer = TypeVar("Answer")


class Shortcut(Generic[Answer]):
    """A request that only some oracles can serve. `Answer` is the type of their reply."""


class QuickSearch(Shortcut[Found | Empty | Undecided]):
    """Search as `find` does, but give up where the answer needs more than a local search."""


class NearSearch(Shortcut[Found | Empty]):
    """Search as `find` does, for a point that changes few features, though maybe not the fewest."""


@dataclass
class FewChanges(Shortcut[Found | Empty]):
    """Search as `find` does, among the points that change at most `most` features."""

    most: int
    costs: Floats | None = None
    """If given, the point is the cheapest of those. The anchor's cells must cost nothing."""


class AllContrasts(Shortcut[list[FeatureSet]]):
    """List every subset-minimal change that reaches a wanted point. The region holds its anchor."""


@dataclass
class ReasonByDeletion(Shortcut[FeatureSet]):
    """Delete features in `order` from a reason, and return what is left. The region is free."""

    order: Sequence[int]
    """Features that together rule out the wanted classes."""


@dataclass
class LightestReason(Shortcut[Hit]):
    """Find the lightest `allowed` features that rule out the wanted classes. The region is free."""

    allowed: FeatureSet
    weights: Sequence[int]


class SingleChanges(Shortcut[ChangeScores]):
    """Score every change of one feature of the anchor in one pass.

    Only the region's `kept` counts. Those features' cells are all scored as the anchor is.
    """


class FeatureOracle(ABC):
    """Decides exactly which changes to a row can give it a wanted class.

    Its points are arrays with one entry for each feature, in whatever form the oracle chooses. Its
    methods raise `OutOfTime` when the deadline passes, unless they say otherwise.
    """

    name: str
    """The name of the solver or algorithm, as results report it."""

    @abstractmethod
    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Find a point of a wanted class in the region, or prove that there is none."""

    @abstractmethod
    def lightest_change(
        self,
        region: Region,
        moved: FeatureSet,
        wanted: Classes,
        weights: Floats,
        deadline: Deadline,
    ) -> Found | Empty:
        """Find the wanted point of the region whose changed features weigh least in total.

        The point must change every feature of `moved`. No weight is negative.
        """

    def fewest_changes(
        self, region: Region, moved: FeatureSet, wanted: Classes, at_least: int, deadline: Deadline
    ) -> Found | Empty | None:
        """Find a wanted point with the fewest changes, given that none has under `at_least`.

        The point must change every feature of `moved`. An oracle that tries one size at a time
        returns `None` once it has proved that `at_least` changes do not suffice.
        """
        return self.lightest_change(region, moved, wanted, np.ones(len(region.anchor)), deadline)

    def sole_causes(
        self, anchor: Array, features: Iterable[int], wanted: Classes, deadline: Deadline
    ) -> Iterator[int]:
        """Yield those of some features whose change alone can give a wanted class."""
        everything = (1 << len(anchor)) - 1
        for feature in features:
            region = Region(anchor, kept=everything ^ (1 << feature))
            if isinstance(self.find(region, wanted, deadline), Found):
                yield feature

    def shortcut(
        self, request: Shortcut[Answer], region: Region, wanted: Classes, deadline: Deadline
    ) -> Answer | None:
        """Serve a request, or return `None`, upon which the caller takes the general route."""
        return None

    def close(self) -> None:  # noqa: B027
        """Release the solvers and the memory that the oracle holds."""


class CellOracle(FeatureOracle):
    """An oracle whose points are the cells of a finite `space`."""

    space: Space

    @abstractmethod
    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        """Find the wanted point of the region with the least `math.fsum` of its cells' costs.

        The costs are finite, not negative, and laid out by `space.offsets`. When the deadline
        passes, it returns the best point so far, in an answer that is not final.
        """

    def lightest_change(
        self,
        region: Region,
        moved: FeatureSet,
        wanted: Classes,
        weights: Floats,
        deadline: Deadline,
    ) -> Found | Empty:
        """Minimise by `cheapest`, with a feature's weight on each cell but the anchor's."""
        costs = weights.repeat(self.space.sizes) * self.space.changes(region.anchor)
        best = self.cheapest(self._moving(region, moved), wanted, costs, deadline)
        if not best.final:
            raise OutOfTime
        return Empty(ALL_FEATURES) if best.cells is None else Found.at(best.cells, region.anchor)

    def fewest_changes(
        self, region: Region, moved: FeatureSet, wanted: Classes, at_least: int, deadline: Deadline
    ) -> Found | Empty | None:
        """Try exactly `at_least` changes by the `FewChanges` shortcut, or else minimise."""
        answer = self.shortcut(FewChanges(at_least), self._moving(region, moved), wanted, deadline)
        if answer is None:
            return super().fewest_changes(region, moved, wanted, at_least, deadline)
        more_could_change = at_least < len(self.space) - region.kept.bit_count()
        return None if isinstance(answer, Empty) and more_could_change else answer

    def sole_causes(
        self, anchor: Array, features: Iterable[int], wanted: Classes, deadline: Deadline
    ) -> Iterator[int]:
        """Test all the features at once by the `SingleChanges` shortcut, or else one by one."""
        changes = self.shortcut(SingleChanges(), Region(anchor), wanted, deadline)
        if changes is None:
            return super().sole_causes(anchor, features, wanted, deadline)
        is_cause = np.logical_or.reduceat(changes.wanted, self.space.offsets[:-1])
        return filter(is_cause.item, features)

    def _moving(self, region: Region, moved: FeatureSet) -> Region:
        """Return the part of a region in which some features have left the anchor's cells."""
        within = dict(region.within)
        for feature in members(moved):
            allowed = within.get(feature, self.space.axes[feature].everything)
            within[feature] = allowed & ~(1 << region.anchor.item(feature))
        return region._replace(within=within)
