"""Link functions, which turn a library's summed scores into its outputs, with its own rounding."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from xailogic.arrays import Array
from xailogic.features.floats import exponential
from xailogic.models.calibrators import Isotonic, Sigmoid
from xailogic.models.sums.target_steps import TargetStep, applied

Function = Literal["identity", "margin", "logits", "sigmoid", "samme", "softmax", "exp", "probit"]
LINEAR = ("identity", "margin", "logits")


@dataclass(frozen=True)
class Link:
    """The map `function(scores / divisor * scale + offsets)`, in the scores' own float type.

    The outputs are probabilities or a regressor's values. None of them falls as its score rises.
    Three functions change nothing, and differ only in what the result means:

    - "identity" gives a probability or a regressor's value.
    - "margin" gives a score for which the model has no probability.
    - "logits" gives scores whose softmax is the probabilities.

    "samme" is AdaBoost's softmax of a score and its negation. "probit" is the normal
    distribution function, which only linear models have.
    """

    function: Function = "identity"
    divisor: float = 1.0
    scale: float = 1.0
    offsets: tuple[float, ...] = ()
    calibrator: Sigmoid | Isotonic | None = field(default=None, metadata={"optional": True})
    """A last step, for a model with one output. The result is then a probability in float64."""
    target_steps: tuple[TargetStep, ...] = field(default=(), metadata={"optional": True})
    """For a regressor that was fitted on a transformed target, the steps back to its units."""

    def __call__(self, scores: Array) -> Array:
        if self.target_steps:
            return applied(self.target_steps, self._uncalibrated(scores))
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
        if self.function == "probit":
            return np.asarray(np.vectorize(math.erfc, [kind])(-raw / math.sqrt(2)) / 2)
        if self.function == "exp":
            return exponential(raw)
        if self.function == "sigmoid":
            return np.asarray(kind(1) / (kind(1) + exponential(-raw)))
        powers = exponential(raw - raw.max(axis=1, keepdims=True))
        total = np.cumsum(powers, axis=1, dtype=np.float64)[:, -1:]
        return np.asarray(powers / total.astype(kind))

    def shift(self, output: int) -> float:
        """Return an output's offset, in the units of its score."""
        return self.offsets[output] * self.divisor / self.scale if self.offsets else 0.0

    def tolerance(self, magnitude: float, epsilon: float) -> float:
        """Return a lead past which the higher of two shifted scores always has the higher output.

        Closer scores may round to the same output. `magnitude` bounds the scores, and `epsilon` is
        the spacing of their float type at 1.
        """
        unit = self.divisor / self.scale
        magnitude += max(map(abs, self.offsets), default=0.0) * unit
        lead = 8 * epsilon * magnitude
        if self.function == "sigmoid":
            # A sigmoid flattens, so scores far apart can round to one probability.
            return lead + 8 * epsilon * unit * (1 + math.exp(min(magnitude / unit, 100.0)))
        return lead if self.function in LINEAR else lead + 8 * epsilon * unit
