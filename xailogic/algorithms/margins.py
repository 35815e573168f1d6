"""Margins: an instance keeps its class while each of its numbers is off by a little."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

from xailogic.arrays import Floats
from xailogic.backends.oracle import Region
from xailogic.features.conditions import Condition
from xailogic.features.floats import decimal, greatest_float
from xailogic.features.space import Space, mask_of


@dataclass(frozen=True, eq=False)
class Margin:
    """The closed box around an instance, in the cells of a model."""

    space: Space
    widths: Floats
    """How far the box reaches to each side, in each numeric feature."""

    @cached_property
    def _edges(self) -> dict[int, tuple[list[float], list[float]]]:
        """For each cut: above what value the box reaches past it, and above what it clears it."""
        edges = {}
        for feature, axis in enumerate(self.space.axes):
            width = decimal(self.widths[feature])
            width -= width % 1 if axis.feature.integer else 0
            if axis.feature.kind == "numeric" and width:
                cuts = list(map(decimal, axis.cuts))
                below, above = ([greatest_float(c + s * width) for c in cuts] for s in (-1, 1))
                edges[feature] = below, above
        return edges

    @property
    def conditions(self) -> list[Condition]:
        """Their cuts make cells in each of which the box meets the same cells of the model."""
        edges = self._edges.items()
        return [Condition(feature, tuple(sorted({*a, *b}))) for feature, (a, b) in edges]

    def around(self, point: Floats) -> Region:
        within = {
            feature: (2 << bisect_left(reaches, code)) - (1 << bisect_left(clears, code))
            for feature, (reaches, clears) in self._edges.items()
            if not math.isnan(code := point.item(feature))
        }
        return Region(self.space.cells(point), self.space.everything - mask_of(within), within)

    def meeting(self, feature: int, cell: int) -> Condition:
        """The values whose box meets one of the model's cells."""
        if feature not in self._edges or cell > len(self.space.axes[feature].cuts):
            return self.space.condition(feature, 1 << cell)
        reaches, clears = self._edges[feature]
        cuts = (*reaches[max(0, cell - 1) : cell], *clears[cell : cell + 1])
        return Condition(feature, cuts, below=cell == 0)
