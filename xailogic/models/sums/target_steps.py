"""The steps that take a regressor's output back to its target's units, such as `exp` of a log.

A regressor may be fitted on a transformed target. Its prediction then passes through a chain of
*target steps*. Each is a function of one number that never falls, so a cut-off on the final output
is still a cut-off on the sum of trees. Outside its domain a step keeps the value at the domain's
end, and an importer refuses a model that could get there.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from xailogic.arrays import Array

StepName = Literal[
    "plus", "times", "over", "exp", "expm1", "sinh", "base", "power",
    "box-cox", "yeo-johnson", "normal", "table", "float32", "float64",
]  # fmt: skip

_TAIL = 1e-7
_CONVERSIONS = ("float32", "float64")


class TargetStep(NamedTuple):
    """One function, with its constants.

    "plus", "times" and "over" have one operand, "base" raises its constant to the output, and
    "power" raises the output to its constant. "box-cox" and "yeo-johnson" are the inverses of
    those transforms, and "normal" is the normal distribution function. "table" interpolates: the
    first half of its constants are inputs, and the second half their images. "float32" and
    "float64" convert to that type, in which the later steps then compute.
    """

    name: StepName
    constants: tuple[float, ...] = ()

    def __call__(self, values: Array) -> Array:
        """Apply the step, in the float type of the values."""
        kind = np.dtype(self.name) if self.name in _CONVERSIONS else values.dtype
        with np.errstate(over="ignore", divide="ignore"):
            if self.name not in _CONVERSIONS:
                values = _FUNCTIONS[self.name](np.clip(values, *self.domain), *self.constants)
            # An infinite output would lie beyond the open end of a range.
            largest = float(np.finfo(kind).max)
            return np.asarray(values, dtype=kind).clip(-largest, largest)

    @property
    def is_valid(self) -> bool:
        """Whether its constants are those of a function that never falls."""
        constants = np.array(self.constants, dtype=np.float64)
        if not np.isfinite(constants).all():
            return False
        if self.name == "table":
            is_paired = len(constants) >= 4 and len(constants) % 2 == 0
            if not is_paired:
                return False
            rises = np.diff(constants.reshape(2, -1))
            return bool((rises[0] > 0).all() and (rises[1] >= 0).all())
        if self.name in _LEAST_CONSTANT:
            return len(constants) == 1 and self.constants[0] > _LEAST_CONSTANT[self.name]
        return not len(constants)

    @property
    def domain(self) -> tuple[float, float]:
        """The least and the greatest input on which the step is the source's own function."""
        if self.name == "power" and self.constants[0] % 2 != 1:
            return 0.0, math.inf
        if self.name == "box-cox" and self.constants[0] > 0:
            return -(1 - 1e-6) / self.constants[0], math.inf
        if self.name in ("box-cox", "yeo-johnson") and self.constants[0] < 0:
            return -math.inf, -(1 - 1e-6) / self.constants[0]
        if self.name == "yeo-johnson" and self.constants[0] > 2:
            return (1 - 1e-6) / (2 - self.constants[0]), math.inf
        return -math.inf, math.inf

    def steepest(self, low: float, high: float) -> float:
        """Return a bound on the step's slope between two inputs."""
        if self.name in _CONVERSIONS:
            return 1.0
        if self.name == "table":
            runs, rises = np.diff(np.reshape(self.constants, (2, -1)))
            return float((rises / runs).max())
        if self.name == "normal":
            # It jumps at its tails, which `steepest` counts as an error.
            return 0.4
        # Every other step is steepest at an end of the interval, or at 0.
        ends = np.clip([low, high, min(max(low, 0.0), high)], *self.domain)
        with np.errstate(all="ignore"):
            return float(np.max(_SLOPES[self.name](ends, *self.constants)))


def applied(steps: Sequence[TargetStep], values: Array) -> Array:
    """Pass some outputs through a chain of steps."""
    for step in steps:
        values = step(values)
    return values


def steepest(
    steps: Sequence[TargetStep], reach: float, error: float, epsilon: float
) -> tuple[float, float]:
    """Bound a chain's slope, and its rounding error, on inputs of magnitude up to `reach`.

    `error` is the error that the inputs have already, and `epsilon` the precision of their type.
    """
    ends, slope = np.array([-reach, reach]), 1.0
    for step in steps:
        own = step.steepest(*ends.tolist()) * (1 + 1e-9)
        magnitude = own * float(abs(ends).max())
        ends = step(ends + np.array([-error, error])).astype(np.float64)
        slope, error = slope * own, error * own + 16 * epsilon * (magnitude + abs(ends).max() + 1)
        error += 2 * _TAIL if step.name == "normal" else 0.0
    return slope, float(error)


def _box_cox(values: Array, power: float) -> Array:
    """Undo the Box-Cox transform (Box and Cox, 1964)."""
    return np.asarray(np.exp(np.log1p(power * values) / power if power else values))


def _yeo_johnson(values: Array, power: float) -> Array:
    """Undo the Yeo-Johnson transform (Yeo and Johnson, 2000)."""

    def branch(magnitudes: Array, exponent: float) -> Array:
        if abs(exponent) < np.spacing(1.0):
            return np.asarray(np.exp(magnitudes) - 1)
        return np.asarray(np.power(magnitudes * exponent + 1, 1 / exponent) - 1)

    return branch(values.clip(min=0), power) - branch(-values.clip(max=0), 2 - power)


def _yeo_johnson_slope(values: Array, power: float) -> Array:
    return np.asarray((abs(_yeo_johnson(values, power)) + 1) ** (np.sign(values) * (1 - power)))


def _normal(values: Array) -> Array:
    """Apply the normal distribution function. As in scikit-learn, its far tails are 0 and 1."""
    shares = np.vectorize(math.erfc, "d")(-values.astype(float) / math.sqrt(2)) / 2
    return np.asarray(np.select([shares < _TAIL, shares + _TAIL > 1], [0.0, 1.0], shares))


def _interpolated(values: Array, *constants: float) -> Array:
    return np.asarray(np.interp(values, *np.reshape(constants, (2, -1))))


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "plus": np.add,
    "times": np.multiply,
    "over": np.divide,
    "exp": np.exp,
    "expm1": np.expm1,
    "sinh": np.sinh,
    "base": lambda values, base: np.power(base, values),
    "power": np.power,
    "box-cox": _box_cox,
    "yeo-johnson": _yeo_johnson,
    "normal": _normal,
    "table": _interpolated,
}
_SLOPES: dict[str, Callable[..., Array | float]] = {
    "plus": lambda _, addend: 1.0,
    "times": lambda _, factor: factor,
    "over": lambda _, divisor: 1 / divisor,
    "exp": np.exp,
    "expm1": np.exp,
    "sinh": np.cosh,
    "base": lambda values, base: np.power(base, values) * math.log(base),
    "power": lambda values, power: power * np.power(abs(values), power - 1),
    "box-cox": lambda values, power: _box_cox(values, power) ** (1 - power),
    "yeo-johnson": _yeo_johnson_slope,
}
_LEAST_CONSTANT = {
    **dict.fromkeys(["plus", "box-cox", "yeo-johnson"], -math.inf),
    **dict.fromkeys(["times", "over", "power"], 0.0),
    "base": 1.0,
}
"""For each step with one constant, a number that the constant must be above."""
