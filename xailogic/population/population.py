"""What real rows look like: each feature's range, precision, spread and frequencies.

The rows are people's records. They stay in this object, and results get only counts, positions
and statistics of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.features.feature import Feature
from xailogic.features.space import Axis, CellSet

_MOST_DIGITS = 9
"""Numbers that need more significant digits than this were computed, not written down."""
_NEIGHBOURS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """A sample of the rows that a model meets."""

    features: tuple[Feature, ...]
    points: Floats
    """The codes of each row."""
    positions: Ints
    """Where each row stands in the data, from 0. Rows that the model cannot read are left out."""

    def __len__(self) -> int:
        return len(self.points)

    def __repr__(self) -> str:
        return f"<population of {len(self):,} rows>"

    @cached_property
    def _numbers(self) -> list[Floats]:
        """Each numeric feature's finite values; none for the other features."""
        return [
            column[np.isfinite(column) & (feature.kind == "numeric")]
            for feature, column in zip(self.features, self.points.T, strict=True)
        ]

    @cached_property
    def ranges(self) -> tuple[tuple[float, float] | None, ...]:
        """Each numeric feature's least and greatest value; `None` where there is no number."""
        return tuple(
            (_written(values.min(), places), _written(values.max(), places))
            if values.size
            else None
            for values, places in zip(self._numbers, self.decimals, strict=True)
        )

    @cached_property
    def decimals(self) -> tuple[int | None, ...]:
        """How many decimal places each numeric feature is written with; `None` if no few do."""
        return tuple(_decimals(np.unique(values)) for values in self._numbers)

    @cached_property
    def spreads(self) -> Floats:
        """Each numeric feature's standard deviation. It is 1 for the others, and for a constant."""
        with np.errstate(over="ignore", invalid="ignore"):
            spreads = np.array([v.std() if v.size and np.ptp(v) else 1.0 for v in self._numbers])
        return np.where(np.isfinite(spreads) & (spreads > 0), spreads, 1.0)

    def cells(self, feature: int, axis: Axis) -> CellSet:
        """A feature's cells, without "missing" and without those outside its range."""
        if (ends := self.ranges[feature]) is None:
            return axis.present
        return (2 << axis.cell(ends[1])) - (1 << axis.cell(ends[0]))

    def has(self, point: Floats) -> bool:
        """Whether a point is one of the rows, even in float32."""
        return bool(np.isclose(self.points, point, 1e-7, 0, equal_nan=True).all(axis=1).any())

    def nearest(self, point: Floats) -> Bools:
        """The few rows that are most like a point. A different category or a gap counts 1."""
        numeric = [feature.kind == "numeric" for feature in self.features]
        with np.errstate(invalid="ignore", over="ignore"):
            apart = np.where(numeric, abs(self.points - point) / self.spreads, self.points != point)
        alike = np.isnan(self.points) & np.isnan(point)
        distances = np.where(np.isfinite(apart), apart, 1.0).sum(axis=1, where=~alike)
        chosen = np.zeros(len(self), dtype=bool)
        chosen[np.argsort(distances, kind="stable")[:_NEIGHBOURS]] = True
        return chosen

    def affected(self, rows: Bools) -> dict[str, Any]:
        """The details of a result that count some of the rows."""
        count = int(rows.sum())
        return {
            "rows_affected": count,
            "share_affected": count / len(self),
            "row_positions": self.positions[rows].tolist(),
        }


def _decimals(values: Floats) -> int | None:
    if not values.size:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        whole_digits = int(np.floor(np.log10(abs(values).max() or 1))) + 1
        for places in range(max(0, _MOST_DIGITS - whole_digits) + 1):
            rounded = values.round(places)
            # A float32 column holds 13.99 as 13.98999977, and has only seven digits to give.
            single = whole_digits + places <= 7 and (rounded.astype(np.float32) == values).all()
            if single or (rounded == values).all():
                return places
    return None


def _written(value: np.floating[Any], places: int | None) -> float:
    return float(value) if places is None else round(float(value), places)
