"""Curves: the monotone steps, such as a logarithm, that come before a number is weighted.

Their values are not rational. So they are computed in float64, and the band covers that error as it
does the source's. Each step's slope is monotone on each side of 0, so over an interval the slope is
extreme at an end or at 0.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xailogic.certificates.core.bodies import read_record, saved_float
from xailogic.certificates.core.features import Floats
from xailogic.certificates.core.parsing import one_of, require, typed

_ULPS = 16
"""How many roundings one step may be off by. Libraries of mathematics promise about four."""


def _box_cox(x: Floats, power: float) -> Floats:
    return np.expm1(power * np.log(x)) / power if abs(power) > 1e-19 else np.log(x)


def _yeo_johnson(x: Floats, power: float) -> Floats:
    return np.where(x >= 0, _box_cox(1 + abs(x), power), -_box_cox(1 + abs(x), 2 - power))


_FUNCTIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "affine": (lambda x, a, b: x * a + b, lambda x, a, b: np.full(3, abs(a))),
    "clip": (
        lambda x, a, b: np.clip(x, a, b),
        lambda x, a, b: np.array([min(x) >= a and max(x) <= b, 1.0]),
    ),
    "log": (lambda x: np.log(x), lambda x: 1 / x),
    "log1p": (lambda x: np.log1p(x), lambda x: 1 / (1 + x)),
    "sqrt": (lambda x: np.sqrt(x), lambda x: 0.5 / np.sqrt(abs(x))),
    "cbrt": (lambda x: np.cbrt(x), lambda x: 1 / (3 * np.cbrt(x) ** 2)),
    "exp": (lambda x: np.exp(x), np.exp),
    "expm1": (lambda x: np.expm1(x), np.exp),
    "sinh": (lambda x: np.sinh(x), np.cosh),
    "tanh": (lambda x: np.tanh(x), lambda x: np.cosh(x) ** -2),
    "arctan": (lambda x: np.arctan(x), lambda x: 1 / (1 + x**2)),
    "arcsinh": (lambda x: np.arcsinh(x), lambda x: 1 / np.hypot(1, x)),
    "box-cox": (_box_cox, lambda x, p: x ** (p - 1)),
    "yeo-johnson": (_yeo_johnson, lambda x, p: (1 + abs(x)) ** (np.sign(x) * (p - 1))),
}
"""Each step's value and the size of its slope. A lambda keeps numpy from taking more arguments."""


class Step(NamedTuple):
    """One of the functions above, with its numbers."""

    function: str
    numbers: tuple[float, ...]

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(_FUNCTIONS[self.function][0](values, *self.numbers))

    def size(self, ends: Floats) -> float:
        """Bound the numbers that are rounded as the step is computed, over an interval."""
        size = float(abs(self(ends)).max())
        if self.function == "affine":
            return size + 2 * abs(self.numbers[1])
        if self.function not in ("box-cox", "yeo-johnson"):
            return size
        # A source may compute (x ** p - 1) / p as it stands, which cancels for a small p.
        powers = [abs(p) for p in (self.numbers[0], 2 - self.numbers[0]) if abs(p) > 1e-15]
        logarithm = abs(np.log(ends if self.function == "box-cox" else 1 + abs(ends))).max()
        return float((size + 1 / min(powers)) * (1 + max(powers) * (1 + logarithm)))


def _with_zero(ends: Floats) -> Floats:
    """Return an interval's ends, and its point that is nearest to 0."""
    return np.append(ends, np.clip(0.0, ends.min(), ends.max()))


class Curve(NamedTuple):
    """Some steps, applied in order. With none, it leaves a number as it is."""

    steps: tuple[Step, ...] = ()

    @classmethod
    def read(cls, given: Any) -> "Curve":
        """Read a saved curve."""
        steps = []
        for step in typed(read_record(given, "Curve", "steps")[0], list, "a curve's steps"):
            function, numbers = read_record(step, "Step", "function", "numbers")
            one_of(function, "a step", *_FUNCTIONS)
            steps.append(Step(function, tuple(map(saved_float, numbers))))
        return cls(tuple(steps))

    @np.errstate(all="ignore")
    def __call__(self, value: float) -> float:
        for step in self.steps:
            value = step(np.array(value)).item()
            require(math.isfinite(value), "a step is not finite within the ranges")
        return value

    @np.errstate(all="ignore")
    def bulge(self, low: float, high: float) -> float:
        """Bound how far the curve lies from its chord over an interval."""
        ends, least, most = np.array([low, high]), 1.0, 1.0
        for step in self.steps:
            slopes = _FUNCTIONS[step.function][1](_with_zero(ends), *step.numbers)
            least, most, ends = least * slopes.min(), most * slopes.max(), step(ends)
        by_slopes = (most * (1 + 1e-12) - least) * (high - low) / 4
        return float(np.fmin(by_slopes, abs(ends[1] - ends[0])))

    @np.errstate(all="ignore")
    def error(self, low: float, high: float, roundoff: float) -> float:
        """Bound the error of computing the curve on an interval, with this unit roundoff.

        The input is rounded too. Each step carries the error so far forwards, and adds its own.
        """
        ends = np.array([low, high])
        moves, error = roundoff * abs(_with_zero(ends)), 0.0
        for step in self.steps:
            tried = _with_zero(ends)
            up, down = (abs(step(tried + move) - step(tried)) for move in (moves, -moves))
            error = float(np.fmax(up, down).max()) + _ULPS * roundoff * step.size(ends)
            ends, moves = step(ends), np.full(3, error)
        return error
