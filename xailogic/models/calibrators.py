"""Probability calibration of one output, in scikit-learn's own floating-point steps."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features.floats import exponential

_WAVER = 3 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Sigmoid:
    """Platt scaling: `1 / (1 + exp(a * output + b))`."""

    a: float
    b: float

    is_monotone = True

    def __post_init__(self) -> None:
        if not (math.isfinite(self.a) and math.isfinite(self.b)):
            raise ModelError("a sigmoid calibrator needs finite numbers")

    @property
    def rising(self) -> bool:
        return self.a <= 0

    @property
    def steepest(self) -> float:
        """Its greatest slope."""
        return abs(self.a) / 4

    def __call__(self, outputs: Array) -> Array:
        return np.asarray(1 / (1 + exponential(self.a * outputs.astype(np.float64) + self.b)))

    def extreme(self, outputs: Array, side: int) -> Array:
        """See `Isotonic.extreme`."""
        return self(outputs)


@dataclass(frozen=True)
class Isotonic:
    """Isotonic regression: straight lines between knots, and level beyond the first and last."""

    knots: tuple[float, ...]
    heights: tuple[float, ...]
    arithmetic: Literal["float64", "slope", "blend"] = "float64"
    """In float32 SciPy follows the `slope` from a knot, or from 1.18 takes a `blend` of two."""

    rising = True

    def __post_init__(self) -> None:
        knots, heights = self._arrays
        if not 0 < len(knots) == len(heights) or not np.isfinite([knots, heights]).all():
            raise ModelError("an isotonic calibrator needs a finite height for each knot")
        if any(low >= high for low, high in pairwise(knots)):
            raise ModelError("the knots of an isotonic calibrator must increase")
        if heights.min() < 0 or (np.diff(heights) < -1e-6).any():
            raise ModelError("the heights of an isotonic calibrator must not be negative or fall")

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        kind = np.float64 if self.arithmetic == "float64" else np.float32
        return np.array(self.knots, kind), np.array(self.heights, kind)

    def __call__(self, outputs: Array) -> Array:
        knots, heights = self._arrays
        inside = outputs.astype(knots.dtype).clip(knots[0], knots[-1])
        if self.arithmetic == "float64" or len(knots) == 1:
            return np.asarray(np.interp(inside, knots, heights), knots.dtype)
        right = np.searchsorted(knots, inside).clip(1)
        start, end, low, high = knots[right - 1], knots[right], heights[right - 1], heights[right]
        if self.arithmetic == "slope":
            return np.asarray((high - low) / (end - start) * (inside - start) + low)
        return np.asarray(
            (inside - start) / (end - start) * high + (end - inside) / (end - start) * low
        )

    @cached_property
    def _joints(self) -> tuple[Array, Array]:
        """The floats at and beside each knot, where rounding can make it dip, and their values."""
        knots, _ = self._arrays
        beside = np.unique([np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)])
        return beside, self(beside)

    @property
    def steepest(self) -> float:
        return float((np.diff(self.heights) / np.diff(self.knots)).max(initial=0.0))

    @property
    def is_monotone(self) -> bool:
        """Whether it never dips, even in the last bit."""
        return self.arithmetic != "blend" and bool((np.diff(self._joints[1]) >= 0).all())

    def extreme(self, outputs: Array, side: int) -> Array:
        """With `side` 1 its greatest value up to each output, and with -1 its least from there."""
        joints, values = self._joints
        given = outputs.astype(joints.dtype).clip(joints[0], joints[-1])
        if self.arithmetic == "blend":
            # It wavers all along, by up to five roundings around the true line.
            knots, heights = self._arrays
            steady = side * np.maximum.accumulate(side * heights[::side])[::side]
            return np.asarray(np.interp(given, knots, steady) * (1 + side * _WAVER))
        if side > 0:
            before = np.maximum.accumulate(values)[np.searchsorted(joints, given, "right") - 1]
            return np.asarray(np.maximum(self(given), before))
        after = np.minimum.accumulate(values[::-1])[::-1][np.searchsorted(joints, given)]
        return np.asarray(np.minimum(self(given), after))


Calibrator = Sigmoid | Isotonic
