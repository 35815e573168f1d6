"""Read how a TransformedTargetRegressor turns its regressor's output back into the target.

The result is a chain of `TargetStep`s. scikit-learn's transformers are known by their class. A
function of the user's own is *traced*: it is called on an object that records each operation, and
that refuses any comparison, so a function that branches on its argument is never accepted.

`column` is the position of the output among the targets, and `is_single` says that the numbers
arrive in single precision, as float32.
"""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.models.sums.target_steps import StepName, TargetStep, applied

Steps = tuple[TargetStep, ...]

_WIDEN = TargetStep("float64")
_OF_ONE_ARGUMENT: dict[str, Steps] = {
    "exp": (TargetStep("exp"),),
    "expm1": (TargetStep("expm1"),),
    "sinh": (TargetStep("sinh"),),
    "exp2": (TargetStep("base", (2.0,)),),
    "exp10": (TargetStep("base", (10.0,)),),
    "square": (TargetStep("power", (2.0,)),),
    "positive": (),
}


def inverse_steps(transformer: Any, column: int, is_single: bool) -> Steps:
    """Return the steps of a fitted transformer's `inverse_transform` on one column.

    `is_single` says whether the regressor's output is in float32.
    """
    kind = type(transformer)
    # A subclass could transform in any way, so only the library's own classes are read.
    reader = _READERS.get(kind.__name__)
    if reader is None or not kind.__module__.startswith("sklearn."):
        raise ModelError(
            f"a target that is transformed by {kind.__name__} is not supported, since nothing shows"
            f" that it is monotone. These are: {', '.join(_READERS)}"
        )
    steps = reader(transformer, column, is_single)
    if not all(step.is_valid for step in steps):
        raise ModelError(f"the target's {kind.__name__} is not an increasing function")
    return steps


def _step(name: StepName, constants: Any, column: int = 0) -> Steps:
    """Make the step for one column's constant, or none if the transformer has no such constants."""
    return () if constants is None else (TargetStep(name, (float(np.ravel(constants)[column]),)),)


def _in_float64(steps: Steps, is_single: bool) -> Steps:
    """Have some steps compute in float64, and round their result as they store it."""
    return (_WIDEN, *steps, TargetStep("float32")) if is_single and steps else steps


def _scaler(scaler: Any, column: int, is_single: bool) -> Steps:
    """Read one of the scalers, which are all affine.

    On float32, some of them round their constants first and some do not, and that varies with the
    release. So both ways are tried against the scaler itself.
    """
    if hasattr(scaler, "min_"):
        steps = _step("plus", -scaler.min_, column) + _step("over", scaler.scale_, column)
    else:
        mean = scaler.mean_ if getattr(scaler, "with_mean", False) else None
        centre = getattr(scaler, "center_", mean)
        steps = _step("times", scaler.scale_, column) + _step("plus", centre, column)
    if not is_single:
        return steps
    probes = np.linspace(-2, 2, 101, dtype=np.float32)
    theirs = scaler.inverse_transform(np.repeat(probes[:, None], scaler.n_features_in_, axis=1))
    if np.array_equal(np.asarray(theirs)[:, column], applied(steps, probes)):
        return steps
    return tuple(widened for step in steps for widened in _in_float64((step,), is_single))


def _power(transformer: Any, column: int, is_single: bool) -> Steps:
    scaling = _scaler(transformer._scaler, column, is_single) if transformer.standardize else ()
    return scaling + _in_float64(_step(transformer.method, transformer.lambdas_, column), is_single)


def _quantiles(transformer: Any, column: int, is_single: bool) -> Steps:
    """Read a QuantileTransformer, whose inverse interpolates in its table of quantiles."""
    shares, values = transformer.references_, transformer.quantiles_[:, column]
    steps: Steps = (TargetStep("table", (*shares.tolist(), *values.tolist())),)
    if transformer.output_distribution == "normal":
        steps = (TargetStep("normal"), *steps)
    return _in_float64(steps, is_single)


def _pipeline(pipeline: Any, column: int, is_single: bool) -> Steps:
    """Read a Pipeline of transformers, whose inverse undoes them from the last to the first."""
    steps: Steps = ()
    for _, step in reversed(pipeline.steps):
        if step not in (None, "passthrough"):
            is_widened = steps.count(_WIDEN) > steps.count(TargetStep("float32"))
            steps += inverse_steps(step, column, is_single and not is_widened)
    return steps


def _function(transformer: Any, column: int, is_single: bool) -> Steps:
    """Read a FunctionTransformer by tracing its `inverse_func`, or refuse it."""
    if transformer.inverse_func is None:
        return ()
    try:
        traced = transformer.inverse_func(_Traced(()), **(transformer.inv_kw_args or {}))
    except Exception:
        traced = None
    if not isinstance(traced, _Traced):
        name = getattr(transformer.inverse_func, "__name__", "function")
        raise ModelError(
            f"the target's inverse_func, {name}, is not supported, since nothing shows that it is"
            " increasing. It may apply numpy's exp, expm1, exp2, sinh, square and power, and add,"
            " subtract, multiply and divide by constants"
        )
    return traced.steps


class _Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """The argument of a traced function, after some steps. Its operators call numpy's functions."""

    def __init__(self, steps: Steps) -> None:
        self.steps = steps

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        constants = [operand for operand in inputs if operand is not self]
        is_plain = all(isinstance(operand, numbers.Real) for operand in constants)
        if method != "__call__" or options or not is_plain or len(constants) != len(inputs) - 1:
            return NotImplemented
        name = function.__name__
        if not constants:
            return _Traced(self.steps + _OF_ONE_ARGUMENT[name])
        constant, is_first = float(constants[0]), inputs[0] is self
        meanings: dict[str, tuple[StepName, float]] = {
            "add": ("plus", constant),
            "multiply": ("times", constant),
            "power": ("power" if is_first else "base", constant),
        }
        if is_first:
            meanings |= {"subtract": ("plus", -constant), "divide": ("over", constant)}
        # numpy's own scalars, unlike Python's, turn a float32 array into float64.
        widening = (_WIDEN,) if isinstance(constants[0], np.float64 | np.int64) else ()
        return _Traced(self.steps + widening + _step(*meanings[name]))

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("a traced argument has no values")

    def __bool__(self) -> bool:
        raise TypeError("a traced function may not branch")


def require_domains(steps: Steps, low: float, high: float, kind: type) -> None:
    """Refuse a chain that an output between two numbers could take outside a step's domain."""
    ends: Array = np.array([low, high], dtype=kind)
    for step in steps:
        first, last = step.domain
        is_inside = first <= ends[0] and ends[1] <= last
        ends = step(ends)
        overflows = math.isfinite(high - low) and abs(ends).max() == np.finfo(ends.dtype).max
        if overflows or not is_inside:
            raise ModelError(
                f"the target's inverse transform, with its step {step.name!r}, is not increasing"
                f" and finite on all of {low:.6g} to {high:.6g}, which the regressor may"
                " give. A logarithm of the target would load"
            )


_READERS: dict[str, Callable[[Any, int, bool], Steps]] = {
    "FunctionTransformer": _function,
    **dict.fromkeys(["StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"], _scaler),
    "PowerTransformer": _power,
    "QuantileTransformer": _quantiles,
    "Pipeline": _pipeline,
}
