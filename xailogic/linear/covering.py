"""Lets the search for a class's rules work on a linear model.

That search asks a `Judge` whether a box of cells holds a counterexample. A linear model has no
thresholds of its own for a rule's bounds. So each number is cut at some of the data's quantiles,
and a cell is judged by whichever of its ends is nearer to another class.
"""

from dataclasses import replace
from decimal import ROUND_HALF_EVEN

import numpy as np

from xailogic.algorithms.covering.judges import Judge, Leads
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import Classes, Region, unpack
from xailogic.features.conditions import Condition
from xailogic.features.floats import rounded
from xailogic.features.space import Space
from xailogic.linear.box import POSSIBLE, WithinRounding
from xailogic.linear.search import Node
from xailogic.linear.workspace import LinearWorkspace
from xailogic.population.population import SHOWN_DIGITS, SMALLEST_GROUP
from xailogic.solvers.deadline import Deadline

_QUANTILES = 64


def cut_at_quantiles(workspace: LinearWorkspace, space: Space, points: Floats) -> Space:
    """Cut each weighted number at rounded quantiles of some rows, ignoring the most extreme."""
    cuts = []
    for feature in workspace.form.origins:
        values = np.sort(points[np.isfinite(points[:, feature]), feature])
        inner = values[SMALLEST_GROUP - 1 : -SMALLEST_GROUP]
        if workspace.is_number[feature] and len(inner):
            quantiles = np.quantile(inner, np.linspace(0, 1, _QUANTILES), method="nearest")
            # Numbers that lie close together, such as years, need more digits to be told apart.
            spread = max(np.ptp(inner), 1e-9 * abs(inner).max()) or 1.0
            digits = SHOWN_DIGITS + int(np.log10(max(1.0, abs(inner).max() / spread)))
            short = {rounded(value, digits, ROUND_HALF_EVEN) for value in quantiles.tolist()}
            cuts.append(Condition(feature, tuple(sorted(short))))
    return space.refined(cuts)


class LinearJudge(Judge):
    """A judge whose counterexamples may, allowing for rounding, have a class in `others`."""

    def __init__(self, workspace: LinearWorkspace, space: Space, others: Classes) -> None:
        self._space, self._box = space, workspace.box(space)
        self._ways = self._box.form.ways(others)
        cells = self._box.cells
        least, most = self._box.ranges[:, cells.owner]
        low, high = (
            np.where(np.isnan(least), end, np.clip(end, least, most))
            for end in (cells.low, cells.high)
        )
        within = replace(cells, low=low, high=high)
        self._gains = [self._box.sums(way).at_ends(within).max(axis=0) for way in self._ways]
        """For each way to another class, the most that each cell adds to each inequality."""

    def counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        space, box = self._space, self._box
        allowed = np.ones(space.offsets[-1], dtype=bool)
        for feature, cells in region.within.items():
            start, stop = space.offsets[feature : feature + 2].tolist()
            allowed[start:stop] = unpack(cells, stop - start)
        node = Node(box.cells.taken(allowed).within(box.ranges)).under(box.constraints)
        try:
            point = box.first(node, self._ways, POSSIBLE, box.centre, deadline)
        except WithinRounding:
            # Nothing is proved. A corner far from the anchor stands in, so that the box shrinks.
            corner = region.anchor.copy()
            for feature, axis in enumerate(space.axes):
                cells = region.within.get(feature, axis.everything) & ~(1 << corner.item(feature))
                corner[feature] = cells.bit_length() - 1 if cells else corner[feature]
            return corner
        return None if point is None else space.cells(point)

    def leads(self, cells: Ints, deadline: Deadline) -> Leads | None:
        """For each cell, return another class's best margin if only that feature moves there."""
        space, by_way = self._space, []
        for way, gains in zip(self._ways, self._gains, strict=True):
            added = gains[space.places(cells)]
            lead = added.sum(axis=0) + way.leads(self._box.form.body.base)
            changed = lead + (gains - added.repeat(space.sizes, axis=0))
            by_way.append(changed.min(axis=1))
        leads = np.max(by_way, axis=0)
        return Leads(leads, leads > 0)
