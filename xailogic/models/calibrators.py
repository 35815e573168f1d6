"""The calibration of a probability, in scikit-learn's own floating-point steps.

A calibrator maps a model's output to a probability. In exact arithmetic it is monotone, but
rounding can make it dip. So `extreme` gives monotone bounds on it, on which proofs can rely.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features.floats import exponential

_BLEND_ERROR = 3 * float(np.finfo(np.float32).eps)
"""A bound on the relative error of interpolating by a blend of two heights in float32."""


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
        """Whether the probability rises with the output."""
        return self.a <= 0

    @property
    def steepest(self) -> float:
        """Its greatest slope."""
        return abs(self.a) / 4

    def __call__(self, outputs: Array) -> Array:
        return np.asarray(1 / (1 + exponential(self.a * outputs.astype(np.float64) + self.b)))

    def extreme(self, outputs: Array, side: int) -> Array:
        """Return the values themselves, since a sigmoid never dips. See `Isotonic.extreme`."""
        return self(outputs)


@dataclass(frozen=True)
class Isotonic:
    """Isotonic regression: straight lines between knots, and constant beyond the first and last."""

    knots: tuple[float, ...]
    heights: tuple[float, ...]
    arithmetic: Literal["float64", "slope", "blend"] = "float64"
    """How it interpolates.

    In float32, SciPy follows the "slope" from the left knot, or from its release 1.18 takes a
    "blend" of the two heights.
    """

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
    def _near_knots(self) -> tuple[Array, Array]:
        """The floats at and beside each knot, where rounding can cause a dip, and its values."""
        knots, _ = self._arrays
        beside = np.unique([np.nextafter(knots, -np.inf), knots, np.nextafter(knots, np.inf)])
        return beside, self(beside)

    @property
    def steepest(self) -> float:
        """Its greatest slope."""
        return float((np.diff(self.heights) / np.diff(self.knots)).max(initial=0.0))

    @property
    def is_monotone(self) -> bool:
        """Whether it never dips, even in the last bit."""
        return self.arithmetic != "blend" and bool((np.diff(self._near_knots[1]) >= 0).all())

    def extreme(self, outputs: Array, side: int) -> Array:
        """Return a monotone bound on its values.

        With `side` 1, that is at least its greatest value up to each output. With -1, it is at most
        its least value from each output on.
        """
        near_knots, values = self._near_knots
        given = outputs.astype(near_knots.dtype).clip(near_knots[0], near_knots[-1])
        if self.arithmetic == "blend":
            # A blend is rounded five times, so it can dip anywhere along the true line.
            knots, heights = self._arrays
            if side > 0:
                steady = np.maximum.accumulate(heights)
            else:
                steady = np.minimum.accumulate(heights[::-1])[::-1]
            return np.asarray(np.interp(given, knots, steady) * (1 + side * _BLEND_ERROR))
        if side > 0:
            before = np.maximum.accumulate(values)[np.searchsorted(near_knots, given, "right") - 1]
            return np.asarray(np.maximum(self(given), before))
        after = np.minimum.accumulate(values[::-1])[::-1][np.searchsorted(near_knots, given)]
        return np.asarray(np.minimum(self(given), after))


Calibrator = Sigmoid | Isotonic
