"""A limit on the distance from a row, relaxed to a small integer sum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from xailogic.certificates.claims import Reading, require
from xailogic.models.arrays import Floats
from xailogic.models.space import Axis, CellSet
from xailogic.programs.weights import whole_numbers

_BITS = 12
"""The precision of the relaxed sum. What it lets through wrongly is excluded case by case."""


@dataclass(frozen=True, eq=False)
class Ruler:
    """Distance by its definition, on real values."""

    reading: Reading
    norm: str

    def __post_init__(self) -> None:
        require(self.norm in ("l0", "l1", "l2", "linf"), f"no distance is called {self.norm!r:.40}")

    def part(self, feature: int, code: float) -> float:
        """What one feature's value adds to the sum, or for L∞ to the maximum."""
        own = self.reading.row.point.item(feature)
        if code == own or (math.isnan(code) and math.isnan(own)):
            return 0.0
        move = abs(code - own)
        if self.norm == "l0" or math.isnan(move) or self.reading.model.features[feature].categories:
            move = 1.0
        move *= self.reading.weights.item(feature)
        return move * move if self.norm == "l2" else move

    def total(self, parts: Sequence[float]) -> float:
        if self.norm == "linf":
            return max(parts, default=0.0)
        return math.sqrt(math.fsum(parts)) if self.norm == "l2" else math.fsum(parts)

    def to(self, point: Floats) -> float:
        return self.total([self.part(*value) for value in enumerate(point.tolist())])


@dataclass(frozen=True, eq=False)
class Budget:
    """The instances whose distance is at most `radius`."""

    ruler: Ruler
    radius: float

    @cached_property
    def parts(self) -> list[list[float]]:
        """For each feature and cell, the least part that a value there has."""
        reading = self.ruler.reading

        def least(feature: int, axis: Axis, cell: int) -> float:
            code = axis.nearest(cell, reading.row.point.item(feature))
            return self.ruler.part(feature, code)

        axes = enumerate(reading.space.axes)
        return [[least(f, axis, cell) for cell in range(axis.size)] for f, axis in axes]

    def fits(self, parts: Sequence[float]) -> bool:
        """Adding a part, or raising one, never makes this true."""
        return self.ruler.total(parts) <= self.radius

    def box(self) -> dict[int, CellSet]:
        """The cells that are within the radius on their own."""
        return {
            feature: sum(1 << cell for cell, part in enumerate(parts) if self.fits([part]))
            for feature, parts in enumerate(self.parts)
        }

    def relaxed(self) -> tuple[list[int], int] | None:
        """A weight for each cell, and a total that no instance within the radius passes."""
        if self.ruler.norm == "linf" or not 0 <= self.radius < math.inf:
            return None
        flat = [part if self.fits([part]) else 0.0 for parts in self.parts for part in parts]
        whole, unit = whole_numbers(np.array(flat))
        # A sum is rounded to a float before it is compared, so bisect for the last that fits.
        most, beyond = 0, sum(whole) + 1
        while most + 1 < beyond:
            middle = (most + beyond) // 2
            fits = self.fits([float(middle * Fraction(unit))])
            most, beyond = (middle, beyond) if fits else (most, middle)
        shift = max(0, most.bit_length() - _BITS)
        return [weight >> shift for weight in whole], most >> shift

    def excess(self, cells: Sequence[int]) -> dict[int, CellSet] | None:
        """If these cells lie too far, nearer cells of which any instance that fits has one."""
        parts = {f: self.parts[f][cell] for f, cell in enumerate(cells) if self.parts[f][cell]}
        if self.fits([*parts.values()]):
            return None
        for feature in sorted(parts, key=parts.__getitem__):
            if not self.fits([part for f, part in parts.items() if f != feature]):
                del parts[feature]
        return {
            feature: sum(1 << cell for cell, part in enumerate(self.parts[feature]) if part < own)
            for feature, own in parts.items()
        }
