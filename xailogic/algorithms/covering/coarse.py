"""Searching with fewer thresholds than a model has.

A deep forest can have tens of thousands of thresholds on one feature. Rules then choose their
bounds among a few hundred of them. The proofs still range over all the model's own, *fine* cells.
"""

from dataclasses import replace

import numpy as np

from xailogic.algorithms.covering.judges import Judge, Leads
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import Region
from xailogic.features.space import Space, spans
from xailogic.solvers.deadline import Deadline

_MOST_CUTS = 256


def coarsened(space: Space, points: Floats) -> Space:
    """Keep, of each number with too many cuts, those that come next after the rows' quantiles."""
    axes = list(space.axes)
    for feature, axis in enumerate(axes):
        if axis.feature.kind == "numeric" and len(axis.cuts) > _MOST_CUTS:
            cells = np.sort(axis.cells_of(points[:, feature]))
            chosen = np.unique(cells[:: 1 + len(cells) // _MOST_CUTS]).tolist()
            cuts = tuple(axis.cuts[cell] for cell in chosen if cell < len(axis.cuts))
            axes[feature] = replace(axis, cuts=cuts)
    return Space(tuple(axes))


class CoarseJudge(Judge):
    """Puts questions about the cells of `coarse` to a judge of the cells of `fine`."""

    def __init__(self, judge: Judge, fine: Space, coarse: Space) -> None:
        self._judge, self._fine, self._coarse = judge, fine, coarse
        self._starts: list[list[int]] = []
        """For each feature, the first fine cell of each coarse cell, and then their number."""
        for own, axis in zip(fine.axes, coarse.axes, strict=True):
            starts = [0, *(own.cell(cut) + 1 for cut in axis.cuts), len(own.cuts) + 1]
            self._starts.append([*starts, own.size] if own.missing else starts)
        self._firsts = np.concatenate([starts[:-1] for starts in self._starts])
        """The fine cell that stands for each coarse cell, laid out by the coarse offsets."""
        self._places = self._firsts + fine.offsets[:-1].repeat(coarse.sizes)
        self._anchors: tuple[Ints | None, Ints] = None, self._firsts
        """The last anchor, in coarse and in fine cells. An oracle learns while it has one array."""

    def counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        return self._coarse_cells(self._judge.counterexample(self._fine_region(region), deadline))

    def quick_counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        cells = self._judge.quick_counterexample(self._fine_region(region), deadline)
        return self._coarse_cells(cells)

    def leads(self, cells: Ints, deadline: Deadline) -> Leads | None:
        scored = self._judge.leads(self._firsts[self._coarse.places(cells)], deadline)
        if scored is None:
            return None
        return Leads(scored.leads[self._places], scored.is_counterexample[self._places])

    def _fine_region(self, region: Region) -> Region:
        within = {}
        for feature, cells in region.within.items():
            starts = self._starts[feature]
            runs = ((1 << starts[end]) - (1 << starts[first]) for first, end in spans(cells))
            within[feature] = sum(runs)
        if region.anchor is not self._anchors[0]:
            self._anchors = region.anchor, self._firsts[self._coarse.places(region.anchor)]
        return Region(self._anchors[1], 0, within)

    def _coarse_cells(self, cells: Ints | None) -> Ints | None:
        return None if cells is None else self._coarse.cells(self._fine.point(cells))
