"""Turn a model's tests of a FunctionTransformer's outputs into tests of its inputs.

Its function must be one of numpy's, on single numbers.

Each supported function is reduced to an increasing one: a decreasing function by negating its
input, and an even function by looking at the numbers from 0 up.

To run a step *backwards* is to turn the model's tests of its outputs into tests of its inputs
(see `tested_columns`).
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.importers.tested_columns import TestedColumn, TestedColumns
from xailogic.importers.transformers import before_monotone, filled_with

_INCREASING = {
    *("log", "log1p", "log2", "log10", "sqrt", "cbrt", "exp", "exp2", "expm1", "positive"),
    *("sinh", "tanh", "arcsin", "arctan", "arcsinh", "arccosh", "arctanh", "expit", "logit"),
    *("deg2rad", "rad2deg", "radians", "degrees", "sign", "floor", "ceil", "trunc", "fix"),
    *("rint", "round", "around", "clip", "minimum", "maximum", "nan_to_num", "asarray", "array"),
}
_DECREASING = {"negative", "arccos"}
_EVEN = {"absolute", "fabs", "square", "cosh"}
"""The functions that increase from 0 in both directions."""
_KEEP_INTEGERS = {
    *("positive", "sign", "floor", "ceil", "trunc", "fix", "round", "around"),
    *("clip", "minimum", "maximum", "nan_to_num", "asarray", "array"),
}
"""The functions that may give integers for integers, so that a later one can still overflow."""
_DOMAINS = {**dict.fromkeys(["arcsin", "arccos", "arctanh"], (-1.0, 1.0)), "logit": (0.0, 1.0)}
"""The functions that are defined only on an interval, and give NaN on both sides of it."""


def before_function(step: Any, columns: TestedColumns, kind: type) -> TestedColumns:
    """Return a FunctionTransformer's input columns, from its output columns and their tests.

    `kind` is the float type in which the step computes.
    """
    if step.func is None:
        return columns
    name, function = numpy_function(step)
    sign = -1 if name in _DECREASING else 1
    low, high = _DOMAINS.get(name, (-math.inf, math.inf))

    def increasing(rows: Array) -> Array:
        return function(np.clip(sign * rows, 0 if name in _EVEN else low, high))

    inputs = before_monotone(increasing, columns, kind, accepts_nan=not step.validate)
    on_nan = function(np.full((1, len(columns)), np.nan, kind))[0].tolist()

    def with_special_values(
        column: TestedColumn, after: TestedColumn, image_of_nan: float
    ) -> TestedColumn:
        """Undo the reduction, and settle what happens to NaN, infinities and integers."""
        if name in _EVEN:
            column = column.map_tests(_symmetric)
        if sign < 0:
            column = column.mirrored()
        if name in _DOMAINS and column.feature.accepts_missing:
            column = column.missing_at(None, high, math.inf)
            column = column.missing_at(None, -math.inf, math.nextafter(low, -math.inf))
        if not (math.isnan(image_of_nan) or step.validate):
            filled = filled_with(after, image_of_nan).tests
            tests = {
                number: test._replace(missing=filled[number].missing)
                for number, test in column.tests.items()
            }
            column = TestedColumn(column.feature, tests).with_feature(
                accepts_missing=True, missing=False
            )
        bounded = name in ("clip", "nan_to_num", "tanh", "arctan", "expit", "sign")
        return column.with_feature(positive=name in ("log", "log2", "log10")).with_intake(
            infinite=not step.validate and (bounded or after.feature.intake.infinite),
            wraps=_overflowing(name, after),
        )

    return list(map(with_special_values, inputs, columns, on_nan))


def _overflowing(name: str, after: TestedColumn) -> tuple[str, ...]:
    """List the functions, from this one on, that may overflow on a column of integers."""
    later = after.feature.intake.wraps
    if name in ("square", "negative", "absolute"):
        return (name, *later)
    return later if name in _KEEP_INTEGERS else ()


def numpy_function(step: Any) -> tuple[str, Callable[[Array], Array]]:
    """Return the name of a step's function, and that function with its arguments bound."""
    bound = step.func if isinstance(step.func, partial) else partial(step.func)
    function, arguments, options = bound.func, bound.args, bound.keywords | (step.kw_args or {})
    name = getattr(function, "__name__", type(function).__name__)
    options = {key: _in_column_order(value, step, name) for key, value in options.items()}
    if name == "clip" and getattr(function, "__module__", "").startswith("pandas."):
        function, options = np.clip, _numpy_clip_options(options, "lower", "upper")
    elif function is np.clip and "axis" in options:
        # numpy hands a frame to pandas' own `clip`.
        options = _numpy_clip_options(options, "a_min", "a_max")
    is_numpys = isinstance(function, np.ufunc) or function is getattr(np, name, None)
    # An argument given by position comes before the rows, which only these two allow.
    if (
        not is_numpys
        or name not in _INCREASING | _DECREASING | _EVEN
        or (arguments and name not in ("minimum", "maximum"))
    ):
        raise ModelError(
            f"a FunctionTransformer of {name} is not supported, only of numpy's monotone functions"
            " of one column, such as log1p or clip. A ratio or a sum of columns does not divide"
            " into cells"
        )
    if (name in ("asarray", "array") and options) or (
        name == "nan_to_num" and options.keys() - {"nan", "copy"}
    ):
        raise ModelError(f"a FunctionTransformer of {name} is not supported with {sorted(options)}")
    return name, lambda rows: np.asarray(function(*arguments, rows.copy(), **options))


def _in_column_order(option: Any, step: Any, name: str) -> Any:
    """Turn an option that pandas matches to the columns by label into an array in their order."""
    if not hasattr(option, "keys"):
        return option
    labels = list(getattr(step, "feature_names_in_", range(step.n_features_in_)))
    takes_matrix = step.validate or not hasattr(step, "feature_names_in_")
    if takes_matrix and all(isinstance(label, str) for label in option.keys()):  # noqa: SIM118
        # The rows have no such labels, so numpy takes the values in their order.
        return np.asarray(option)
    if np.ndim(option) > 1 or not set(labels) <= set(option.keys()):
        raise ModelError(
            f"a FunctionTransformer of {name} is not supported with labelled bounds, unless they"
            " give one number for each of its columns"
        )
    return np.array([option[label] for label in labels])


def _numpy_clip_options(options: dict[str, Any], lower: str, upper: str) -> dict[str, Any]:
    """Restate the options of pandas' `clip`, to which NaN is no bound, as those of numpy's."""
    options = dict(options)
    by_row = options.pop("axis", None) in (0, "index", "rows")
    for theirs, ours, none in [(lower, "a_min", -math.inf), (upper, "a_max", math.inf)]:
        bound = options.pop(theirs, None)
        if np.ndim(bound) > (0 if by_row else 1):
            raise ModelError("a FunctionTransformer of clip with bounds by row is not supported")
        if bound is not None and np.isnan(np.asarray(bound, dtype=float)).any():
            bound = np.where(np.isnan(np.asarray(bound, dtype=float)), none, bound).astype(float)
        options[ours] = bound
    return options


def _symmetric(test: Condition) -> Condition:
    """Extend a test of the numbers from 0 up to the negative ones, which mirror them."""
    cuts = [cut for cut in test.cuts if cut >= 0]
    negated = [math.nextafter(-cut, -math.inf) for cut in reversed(cuts)]
    return test._replace(cuts=(*negated, *cuts), below=test.holds(math.inf))
