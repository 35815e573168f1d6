"""Curves: the monotone functions that a Pipeline applies to a number before it is weighted.

A curve is a chain of steps, such as a shift and then a logarithm. Each step is continuous and
monotone, and its slope is monotone on each side of 0. So over an interval, a step's values are
extreme at the ends, and its slopes at the ends or at 0. That gives bounds by interval arithmetic.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import ModelError

_ULPS = 16
"""How many roundings a library's logarithm or power may be off by. They promise about four."""


def _box_cox(x: Floats, power: float) -> Floats:
    return np.expm1(power * np.log(x)) / power if abs(power) > 1e-19 else np.log(x)


def _yeo_johnson(x: Floats, power: float) -> Floats:
    return np.where(x >= 0, _box_cox(1 + abs(x), power), -_box_cox(1 + abs(x), 2 - power))


class _Function(NamedTuple):
    """A step's value and slope, each from the input and the step's numbers."""

    value: Callable[..., Floats]
    slope: Callable[..., Floats]
    numbers: int = 0
    """How many constants the step has."""


FUNCTIONS = {
    "affine": _Function(lambda x, a, b: x * a + b, lambda x, a, b: np.full_like(x, a), 2),
    "clip": _Function(np.clip, lambda x, low, high: np.ones_like(x), 2),
    "log": _Function(np.log, lambda x: 1 / x),
    "log1p": _Function(np.log1p, lambda x: 1 / (1 + x)),
    "sqrt": _Function(np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "cbrt": _Function(np.cbrt, lambda x: 1 / (3 * np.cbrt(x) ** 2)),
    "exp": _Function(np.exp, np.exp),
    "expm1": _Function(np.expm1, np.exp),
    "sinh": _Function(np.sinh, np.cosh),
    "tanh": _Function(np.tanh, lambda x: np.cosh(x) ** -2),
    "arctan": _Function(np.arctan, lambda x: 1 / (1 + x**2)),
    "arcsinh": _Function(np.arcsinh, lambda x: 1 / np.hypot(1, x)),
    "box-cox": _Function(_box_cox, lambda x, p: x ** (p - 1), 1),
    "yeo-johnson": _Function(_yeo_johnson, lambda x, p: (1 + abs(x)) ** (np.sign(x) * (p - 1)), 1),
}


@dataclass(frozen=True)
class Step:
    """One of `FUNCTIONS`, with its constants, such as the two ends of a clip."""

    function: str
    numbers: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        known = FUNCTIONS.get(self.function)
        if known is None or known.numbers != len(self.numbers):
            raise ModelError(f"a curve has no step {self.function!r:.60} of these numbers")
        if any(map(math.isnan, self.numbers)):
            raise ModelError(f"a number of the step {self.function} is missing")

    def __call__(self, values: Floats) -> Floats:
        return FUNCTIONS[self.function].value(values, *self.numbers)

    def slopes(self, ends: Floats) -> Floats:
        """Return the least and the greatest slope in each interval. `ends` has two rows."""
        low, high = ends.min(axis=0), ends.max(axis=0)
        if self.function == "clip":
            floor, ceiling = self.numbers
            return np.array([(floor <= low) & (high <= ceiling), (floor < high) & (low < ceiling)])
        tried = np.array([low, high, np.clip(0.0, low, high)])
        slopes = FUNCTIONS[self.function].slope(tried, *self.numbers)
        return np.array([slopes.min(axis=0), slopes.max(axis=0)])

    def size(self, inputs: Floats, outputs: Floats) -> float:
        """Bound the numbers that are rounded as the step is computed, over an interval."""
        size = float(abs(outputs).max())
        if self.function == "affine":
            return size + 2 * abs(self.numbers[1])
        if self.function in ("box-cox", "yeo-johnson"):
            # Some releases compute (x ** p - 1) / p as it stands, which cancels for a small p.
            powers = [abs(p) for p in (self.numbers[0], 2 - self.numbers[0]) if abs(p) > 1e-15]
            logarithm = abs(np.log(inputs if self.function == "box-cox" else 1 + abs(inputs))).max()
            return float((size + 1 / min(powers)) * (1 + max(powers) * (1 + logarithm)))
        return size


@dataclass(frozen=True)
class Curve:
    """Some steps, applied in order. With none, it leaves a number as it is."""

    steps: tuple[Step, ...] = ()

    def then(self, function: str, *numbers: float) -> "Curve":
        """Return the curve with one more step at its end."""
        return Curve((*self.steps, Step(function, tuple(map(float, numbers)))))

    def __call__(self, values: Floats) -> Floats:
        """Compute the curve. Outside its domain, the result is not finite."""
        with np.errstate(all="ignore"):
            for step in self.steps:
                values = step(values)
        return values

    def bulge(self, low: Floats, high: Floats) -> Floats:
        """Bound how far the curve lies from its chord, in each of some intervals."""
        ends, slopes = np.array([low, high]), np.ones((2, len(low)))
        with np.errstate(all="ignore"):
            for step in self.steps:
                slopes = slopes * np.sort(abs(step.slopes(ends) * 1.0), axis=0)
                ends = step(ends)
            # A function whose slope varies by d stays within d * width / 4 of its chord.
            by_slopes = (slopes[1] - slopes[0]) * (high - low) / 4
            return np.asarray(np.fmin(by_slopes, abs(ends[1] - ends[0])))

    def error(self, low: float, high: float, roundoff: float) -> float:
        """Bound the error of computing the curve on an interval, with this unit roundoff.

        The input is rounded too. Each step carries the error so far forwards, and adds its own.
        """
        ends = np.array([low, high])
        errors = roundoff * abs(ends)
        with np.errstate(all="ignore"):
            for step in self.steps:
                tried = np.append(ends, np.clip(0.0, ends.min(), ends.max()))
                is_input = step is self.steps[0]
                moves = roundoff * abs(tried) if is_input else errors.max()
                carried = np.fmax(*(abs(step(tried + s * moves) - step(tried)) for s in (1, -1)))
                errors = carried + _ULPS * roundoff * step.size(ends, step(ends))
                ends = step(ends)
        return float(errors.max())
