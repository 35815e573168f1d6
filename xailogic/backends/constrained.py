"""Oracles that answer by translating each call for another oracle.

An oracle is costly to build, so one is shared by questions that differ only in their constraints,
in how finely the features are cut, or in which features may be missing.

The other oracle is called the *base*. A *cell* is a range of one feature's values that no condition
tells apart, a *box* gives some features a set of cells each, and a region's *anchor* is the row
being explained. `Knowledge` holds the constraints: `within` is the box that those on single
features allow, and `tangled` lists those across features.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.boxes import allowed_cells, best_first, narrowed, outside
from xailogic.backends.oracle import (
    CellOracle,
    ChangeScores,
    Cheapest,
    Classes,
    Empty,
    FewChanges,
    Found,
    NearSearch,
    QuickSearch,
    Region,
    Shortcut,
)
from xailogic.encode.knowledge import Box, Knowledge
from xailogic.features.space import Space, mask_of, members
from xailogic.solvers.deadline import Deadline


class PresentValuesOracle(CellOracle):
    """A view of an oracle in which fewer features may be missing.

    The base's space has an extra "missing" cell for some features. That cell comes last, so cell
    numbers agree, and it is enough to leave it out of every region. The view does not own the base.
    """

    def __init__(self, base: CellOracle, space: Space) -> None:
        self._base, self.space, self.name = base, space, base.name
        never_missing = np.flatnonzero(base.space.sizes != space.sizes).tolist()
        self._present = {feature: space.axes[feature].everything for feature in never_missing}

    def _base_costs(self, costs: Floats) -> Floats:
        """Lay costs out by the base's cells. The extra cells are never chosen, and get 0."""
        base_costs = np.zeros(self._base.space.offsets[-1])
        base_costs[self.space.places_with_missing] = costs
        return base_costs

    def _base_region(self, region: Region) -> Region:
        """Add to a region that the features without a missing cell here must be present."""
        present = {f: cells for f, cells in self._present.items() if not region.kept >> f & 1}
        return Region(region.anchor, region.kept, {**present, **region.within})

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        return self._base.find(self._base_region(region), wanted, deadline)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        base_region, base_costs = self._base_region(region), self._base_costs(costs)
        return self._base.cheapest(base_region, wanted, base_costs, deadline)

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        """Pass on any request. Only the arrays that are laid out by cell need translating."""
        if isinstance(request, FewChanges) and request.costs is not None:
            request = FewChanges(request.most, self._base_costs(request.costs))
        answer = self._base.shortcut(request, self._base_region(region), wanted, deadline)
        if isinstance(answer, ChangeScores):
            shared_cells = self.space.places_with_missing
            return answer._replace(
                wanted=answer.wanted[shared_cells],
                scores=answer.scores[:, shared_cells],
                starts_run=answer.starts_run[shared_cells],
            )
        return answer


class ConstrainedOracle(CellOracle):
    """An oracle under constraints, built on one that knows nothing of them.

    A constraint on one feature narrows the region. Constraints across features are enforced lazily:
    when the base's point breaks one, a box of points that break it is cut out of the region, and
    the search goes on in the remaining pieces.

    Constraints may cut features more finely than the model does. Each *coarse* cell of the base is
    then a union of *fine* cells of this oracle.

    `base` returns the other oracle. It is called anew for each question, because the owner of that
    oracle may have closed the last one.
    """

    def __init__(self, base: Callable[[], CellOracle], knowledge: Knowledge) -> None:
        self._base, self.knowledge, self.space = base, knowledge, knowledge.space
        self.name, coarse_space = base().name, base().space
        self._anchors: tuple[Ints, Ints] | None = None
        """The last anchor, in fine and in coarse cells."""
        self._coarse_cell: dict[int, list[int]] = {}
        """For each feature that is cut more finely here, the coarse cell of each fine cell."""
        axes = zip(self.space.axes, coarse_space.axes, strict=True)
        for feature, (fine, coarse) in enumerate(axes):
            if fine.size != coarse.size:
                upper_ends = [*fine.cuts, math.inf]
                if fine.missing:
                    upper_ends.append(math.nan)
                self._coarse_cell[feature] = [coarse.cell(end) for end in upper_ends]

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Ask the base about each piece, depth first, until a point satisfies the constraints."""
        base, core = self._base(), 0
        waiting = [narrowed(self.space, region, self.knowledge.within)]
        while waiting:
            part = waiting.pop()
            if isinstance(part, Empty):
                core |= part.core
                continue
            answer = base.find(self._coarse_region(part), wanted, deadline)
            if isinstance(answer, Empty):
                core |= answer.core
                continue
            cells = self._fine_point(answer.cells, part)
            forbidden = self._forbidden_box(cells)
            if forbidden is None:
                return Found.at(cells, region.anchor)
            deadline.check()
            waiting += outside(self.space, part, forbidden)
        return Empty(core)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        """Search the pieces best first. The base's optimum is a lower bound for each piece."""
        base = self._base()

        def relaxed(part: Region) -> Cheapest:
            coarse_costs = self._coarse_costs(part, costs)
            best = base.cheapest(self._coarse_region(part), wanted, coarse_costs, deadline)
            cells = None if best.cells is None else self._fine_point(best.cells, part, costs)
            return best._replace(cells=cells)

        def judge(cells: Ints) -> tuple[float, Box | None]:
            if (forbidden := self._forbidden_box(cells)) is not None:
                return math.inf, forbidden
            return math.fsum(costs[self.space.places(cells)].tolist()), None

        start = narrowed(self.space, region, self.knowledge.within)
        return next(best_first(self.space, start, relaxed, judge, deadline))

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        """Pass on the searches for one point, when the constraints leave the region a box."""
        if self.knowledge.tangled or not isinstance(request, QuickSearch | NearSearch | FewChanges):
            return None
        part = narrowed(self.space, region, self.knowledge.within)
        if isinstance(part, Empty):
            return None
        costs = None
        coarse_request: Shortcut[Any] = request
        if isinstance(request, FewChanges):
            if self._forces_fine_change(part):
                return None
            if (costs := request.costs) is not None:
                coarse_request = FewChanges(request.most, self._coarse_costs(part, costs))
        answer = self._base().shortcut(coarse_request, self._coarse_region(part), wanted, deadline)
        if isinstance(answer, Found):
            return Found.at(self._fine_point(answer.cells, part, costs), part.anchor)
        return answer

    def _forces_fine_change(self, region: Region) -> bool:
        """Say whether a finely cut feature must move. The base might not count that as a change."""
        return any(
            not region.within[feature] >> region.anchor.item(feature) & 1
            for feature in region.within.keys() & self._coarse_cell.keys()
        )

    def _forbidden_box(self, cells: Ints) -> Box | None:
        """If a point breaks a constraint across features, return a box of points that all do."""
        return self.knowledge.objection(cells.tolist()) if self.knowledge.tangled else None

    def _coarse_anchor(self, anchor: Ints) -> Ints:
        """Return the same array for the same anchor, so that the base keeps what it has learnt."""
        if self._anchors is None or self._anchors[0] is not anchor:
            coarse = anchor.copy()
            for feature, coarse_cell in self._coarse_cell.items():
                coarse[feature] = coarse_cell[anchor[feature]]
            self._anchors = anchor, coarse
        return self._anchors[1]

    def _coarse_region(self, region: Region) -> Region:
        """Widen a region to the coarse cells that hold any of its fine ones."""
        within = dict(region.within)
        for feature in within.keys() & self._coarse_cell.keys():
            coarse_cell = self._coarse_cell[feature]
            within[feature] = mask_of(coarse_cell[cell] for cell in members(within[feature]))
        return Region(self._coarse_anchor(region.anchor), region.kept, within)

    def _coarse_costs(self, region: Region, costs: Floats) -> Floats:
        """Give each coarse cell the cost of the cheapest fine cell that the region allows in it."""
        by_feature = np.split(costs, self.space.offsets[1:-1])
        for feature, coarse_cell in self._coarse_cell.items():
            allowed = list(members(allowed_cells(self.space, region, feature)))
            least = np.full(coarse_cell[-1] + 1, by_feature[feature].max())
            np.minimum.at(least, np.take(coarse_cell, allowed), by_feature[feature][allowed])
            by_feature[feature] = least
        return np.concatenate(by_feature)

    def _fine_point(self, coarse: Ints, region: Region, costs: Floats | None = None) -> Ints:
        """Choose allowed fine cells inside coarse ones: the cheapest, and then the nearest."""
        cells = coarse.copy()
        for feature, coarse_cell in self._coarse_cell.items():
            start, anchor_cell = self.space.offsets[feature], region.anchor[feature]
            first = bisect_left(coarse_cell, coarse[feature])
            end = bisect_right(coarse_cell, coarse[feature])
            inside = (1 << end) - (1 << first)
            *_, cells[feature] = min(
                (0 if costs is None else costs[start + cell], abs(cell - anchor_cell), cell)
                for cell in members(allowed_cells(self.space, region, feature) & inside)
            )
        return cells
