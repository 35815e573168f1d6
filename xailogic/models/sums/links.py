"""From a library's summed scores to its outputs, in its own floating-point steps."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from xailogic.arrays import Array
from xailogic.features.floats import exponential
from xailogic.models.calibrators import Isotonic, Sigmoid

Function = Literal["identity", "margin", "logits", "sigmoid", "samme", "softmax", "exp"]
LINEAR = ("identity", "margin", "logits")


@dataclass(frozen=True)
class Link:
    """`function(scores / divisor * scale + offsets)`, in the scores' own float type.

    The outputs are probabilities or a regressor's values. Each is non-decreasing in its score.
    A `margin` is the identity where that is no probability, and so are `logits`, whose softmax is
    one. `samme` is AdaBoost's softmax of a score and its negation.
    """

    function: Function = "identity"
    divisor: float = 1.0
    scale: float = 1.0
    offsets: tuple[float, ...] = ()
    calibrator: Sigmoid | Isotonic | None = field(default=None, metadata={"optional": True})
    """Applied last, to a model's one output. The result is then a probability in float64."""

    def __call__(self, scores: Array) -> Array:
        if self.calibrator is None:
            return self._uncalibrated(scores)
        return self.calibrator(self._uncalibrated(scores)).astype(np.float64).clip(max=1.0)

    def _uncalibrated(self, scores: Array) -> Array:
        kind = scores.dtype.type
        raw: Array = scores / kind(self.divisor) * kind(self.scale)
        if self.offsets:
            raw = raw + np.array(self.offsets, dtype=kind)
        if self.function in LINEAR:
            return raw
        if self.function == "samme":
            ours, theirs = np.exp(raw - abs(raw)), np.exp(-raw - abs(raw))
            return np.asarray(ours / (ours + theirs))
        if self.function == "exp":
            return exponential(raw)
        if self.function == "sigmoid":
            return np.asarray(kind(1) / (kind(1) + exponential(-raw)))
        powers = exponential(raw - raw.max(axis=1, keepdims=True))
        total = np.cumsum(powers, axis=1, dtype=np.float64)[:, -1:]
        return np.asarray(powers / total.astype(kind))

    def shift(self, output: int) -> float:
        """An output's offset, in units of score."""
        return self.offsets[output] * self.divisor / self.scale if self.offsets else 0.0

    def tolerance(self, magnitude: float, epsilon: float) -> float:
        """A gap past which the higher of two shifted scores always has the higher output.

        `magnitude` bounds the scores, and `epsilon` is the spacing of their float type at 1.
        """
        unit = self.divisor / self.scale
        magnitude += max(map(abs, self.offsets), default=0.0) * unit
        gap = 8 * epsilon * magnitude
        if self.function == "sigmoid":
            # A sigmoid flattens, so scores far apart can round to one probability.
            return gap + 8 * epsilon * unit * (1 + math.exp(min(magnitude / unit, 100.0)))
        return gap if self.function in LINEAR else gap + 8 * epsilon * unit
