"""Margins: a counterfactual must keep its class while each of its numbers is off by a little.

A *cut* is a threshold that the model tests, and a feature's cuts divide its values into *cells*.

The values that an instance may stray to form a closed box around it. The box meets a cell of the
model once the instance is within the margin's width of that cell. So moving each of the model's
cuts down and up by the width gives finer cells, in each of which the box meets the same ones.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from xailogic.arrays import Floats
from xailogic.backends.oracle import Region
from xailogic.features.conditions import Condition
from xailogic.features.floats import decimal, greatest_float
from xailogic.features.space import Space, mask_of


class _Edges(NamedTuple):
    """For each cut of one feature, the values of the instance at which the box meets the cut."""

    reaches: list[float]
    """Above this value, the top of the box is past the cut."""
    clears: list[float]
    """Above this value, the whole box is past the cut."""


@dataclass(frozen=True, eq=False)
class Margin:
    """The closed box around an instance, in the cells of a model."""

    space: Space
    widths: Floats
    """How far the box reaches to each side, in each numeric feature."""

    @cached_property
    def _edges(self) -> dict[int, _Edges]:
        """The edges of each feature in which the box has a width."""
        edges = {}
        for feature, axis in enumerate(self.space.axes):
            width = decimal(self.widths[feature])
            if axis.feature.integer:
                width -= width % 1
            if axis.feature.kind == "numeric" and width:
                cuts = list(map(decimal, axis.cuts))
                edges[feature] = _Edges(
                    reaches=[greatest_float(cut - width) for cut in cuts],
                    clears=[greatest_float(cut + width) for cut in cuts],
                )
        return edges

    @property
    def conditions(self) -> list[Condition]:
        """Conditions whose cuts make the finer cells."""
        return [
            Condition(feature, tuple(sorted({*reaches, *clears})))
            for feature, (reaches, clears) in self._edges.items()
        ]

    def around(self, point: Floats) -> Region:
        """Return the model's cells that the box around a point meets."""
        within = {}
        for feature, (reaches, clears) in self._edges.items():
            code = point.item(feature)
            if not math.isnan(code):
                first, last = bisect_left(clears, code), bisect_left(reaches, code)
                within[feature] = (1 << last + 1) - (1 << first)
        return Region(self.space.cells(point), self.space.everything - mask_of(within), within)

    def meeting(self, feature: int, cell: int) -> Condition:
        """Return the values of a feature whose box meets one of the model's cells."""
        if feature not in self._edges or cell > len(self.space.axes[feature].cuts):
            return self.space.condition(feature, 1 << cell)
        reaches, clears = self._edges[feature]
        # The first cell has no cut below it, and the last has none above it.
        cuts = (*reaches[max(0, cell - 1) : cell], *clears[cell : cell + 1])
        return Condition(feature, cuts, below=cell == 0)
