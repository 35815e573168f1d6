"""An oracle under constraints, or over finer cells, from one that knows of neither."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.boxes import allowed_cells, best_first, narrowed, outside
from xailogic.backends.oracle import (
    Cheapest,
    Classes,
    Empty,
    FeatureSet,
    Found,
    Oracle,
    Region,
    SingleChanges,
)
from xailogic.encode.knowledge import Box, Knowledge
from xailogic.features.space import Space, mask_of, members
from xailogic.solvers.deadline import Deadline


class GaplessOracle(Oracle):
    """A view of an oracle in whose space more features can be missing. It owns nothing."""

    def __init__(self, base: Oracle, space: Space) -> None:
        self._base, self.space, self.name = base, space, base.name
        extra = np.flatnonzero(base.space.sizes != space.sizes).tolist()
        self._present = {f: space.axes[f].everything for f in extra}

    def _spread(self, costs: Floats) -> Floats:
        spread = np.zeros(self._base.space.offsets[-1])
        spread[self.space.gapped_places] = costs
        return spread

    def _limited(self, region: Region) -> Region:
        present = {f: cells for f, cells in self._present.items() if not region.kept >> f & 1}
        return region._replace(within={**present, **region.within})

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        return self._base.find(self._limited(region), wanted, deadline)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        return self._base.cheapest(self._limited(region), wanted, self._spread(costs), deadline)

    def find_few(
        self, region: Region, wanted: Classes, most: int, costs: Floats | None, deadline: Deadline
    ) -> Found | Empty | None:
        costs = None if costs is None else self._spread(costs)
        return self._base.find_few(self._limited(region), wanted, most, costs, deadline)

    def single_changes(
        self, anchor: Ints, wanted: Classes, deadline: Deadline
    ) -> SingleChanges | None:
        if (wide := self._base.single_changes(anchor, wanted, deadline)) is None:
            return None
        own = self.space.gapped_places
        return SingleChanges(wide.wanted[own], wide.scores[:, own], wide.error, wide.runs[own])

    def glance(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty | None:
        return self._base.glance(self._limited(region), wanted, deadline)

    def find_near(
        self, region: Region, wanted: Classes, deadline: Deadline
    ) -> Found | Empty | None:
        return self._base.find_near(self._limited(region), wanted, deadline)

    def contrasts(self, region: Region, wanted: Classes) -> list[FeatureSet] | None:
        return self._base.contrasts(self._limited(region), wanted)


class ConstrainedOracle(Oracle):
    """Puts limits on single features into the region, and branches on the other constraints.

    `base` gives an oracle whose cells are unions of these. It is asked for anew at each call, since
    its owner may have closed the last one.
    """

    def __init__(self, base: Callable[[], Oracle], knowledge: Knowledge) -> None:
        self._base, self.knowledge, self.space = base, knowledge, knowledge.space
        self.name, self._coarse = base().name, base().space
        self._anchors: tuple[Ints, Ints] | None = None
        self._merged: dict[int, list[int]] = {}
        """For each feature with more cells here, the base's cell that holds each of them."""
        for feature, (fine, coarse) in enumerate(
            zip(self.space.axes, self._coarse.axes, strict=True)
        ):
            if fine.size != coarse.size:
                tops = [*fine.cuts, math.inf, *[math.nan] * fine.missing]
                self._merged[feature] = [coarse.cell(top) for top in tops]

    def _coarse_anchor(self, anchor: Ints) -> Ints:
        """The same array for the same anchor, since the base forgets all at a new one."""
        if self._anchors is None or self._anchors[0] is not anchor:
            self._anchors = anchor, (coarse := anchor.copy())
            for feature, merged in self._merged.items():
                coarse[feature] = merged[anchor[feature]]
        return self._anchors[1]

    def _coarsened(self, region: Region) -> Region:
        within = dict(region.within)
        for feature in within.keys() & self._merged.keys():
            within[feature] = mask_of(
                map(self._merged[feature].__getitem__, members(within[feature]))
            )
        return Region(self._coarse_anchor(region.anchor), region.kept, within)

    def _refined(self, cells: Ints, region: Region, costs: Floats | None = None) -> Ints:
        """The cheapest cells of a region inside some of the base's, near the anchor."""
        cells = cells.copy()
        for feature, merged in self._merged.items():
            start, home = self.space.offsets[feature], region.anchor[feature]
            inside = (1 << bisect_right(merged, cells[feature])) - (
                1 << bisect_left(merged, cells[feature])
            )
            *_, cells[feature] = min(
                (0 if costs is None else costs[start + cell], abs(cell - home), cell)
                for cell in members(allowed_cells(self.space, region, feature) & inside)
            )
        return cells

    def _coarse_costs(self, region: Region, costs: Floats) -> Floats:
        parts = np.split(costs, self.space.offsets[1:-1])
        for feature, merged in self._merged.items():
            allowed = list(members(allowed_cells(self.space, region, feature)))
            least = np.full(merged[-1] + 1, parts[feature].max())
            np.minimum.at(least, np.take(merged, allowed), parts[feature][allowed])
            parts[feature] = least
        return np.concatenate(parts)

    def _objection(self, cells: Ints) -> Box | None:
        return self.knowledge.objection(cells.tolist()) if self.knowledge.tangled else None

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        base, core = self._base(), 0
        waiting = [narrowed(self.space, region, self.knowledge.within)]
        while waiting:
            if isinstance(part := waiting.pop(), Empty):
                core |= part.core
            elif isinstance(answer := base.find(self._coarsened(part), wanted, deadline), Empty):
                core |= answer.core
            elif (box := self._objection(cells := self._refined(answer.cells, part))) is None:
                return Found.at(cells, region.anchor)
            else:
                deadline.check()
                waiting += outside(self.space, part, box)
        return Empty(core)

    def _plain(self, region: Region) -> Region | None:
        """The part of a region that the knowledge admits, if it is a box with a point."""
        part = narrowed(self.space, region, self.knowledge.within)
        return None if isinstance(part, Empty) or self.knowledge.tangled else part

    def glance(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty | None:
        if (part := self._plain(region)) is None:
            return self.find(region, wanted, deadline)
        answer = self._base().glance(self._coarsened(part), wanted, deadline)
        return self._brought_back(answer, part)

    def find_near(
        self, region: Region, wanted: Classes, deadline: Deadline
    ) -> Found | Empty | None:
        if (part := self._plain(region)) is None:
            return None
        answer = self._base().find_near(self._coarsened(part), wanted, deadline)
        return self._brought_back(answer, part)

    def find_few(
        self, region: Region, wanted: Classes, most: int, costs: Floats | None, deadline: Deadline
    ) -> Found | Empty | None:
        if (part := self._plain(region)) is None:
            return None
        # The base would not count a change that is forced inside one of its cells.
        if any(not part.within.get(f, -1) >> part.anchor.item(f) & 1 for f in self._merged):
            return None
        coarse = None if costs is None else self._coarse_costs(part, costs)
        answer = self._base().find_few(self._coarsened(part), wanted, most, coarse, deadline)
        return self._brought_back(answer, part, costs)

    def _brought_back(
        self, answer: Found | Empty | None, region: Region, costs: Floats | None = None
    ) -> Found | Empty | None:
        if not isinstance(answer, Found):
            return answer
        return Found.at(self._refined(answer.cells, region, costs), region.anchor)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        base = self._base()

        def relaxed(part: Region) -> Cheapest:
            best = base.cheapest(
                self._coarsened(part), wanted, self._coarse_costs(part, costs), deadline
            )
            cells = None if best.cells is None else self._refined(best.cells, part, costs)
            return best._replace(cells=cells)

        def judge(cells: Ints) -> tuple[float, Box | None]:
            box, paid = self._objection(cells), costs[self.space.places(cells)]
            return math.fsum(paid.tolist()) if box is None else math.inf, box

        start = narrowed(self.space, region, self.knowledge.within)
        return next(best_first(self.space, start, relaxed, judge, deadline))
