"""Follow a Pipeline's steps forwards, to find what each column of a linear model is made of.

A few *probe* rows, which visit every cell of every input, are run through the steps. Beside them,
each column is described: as a `SingleInput`, which depends on one input, or as a `WeightedSum` of
those, as after PCA.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import ModelError
from xailogic.features.feature import Feature
from xailogic.importers.function_transformers import numpy_function
from xailogic.importers.imported import library
from xailogic.importers.steps import ARITHMETIC, before_step, branches, kind_of, output_of
from xailogic.importers.tested_columns import EVERY_VALUE, TestedColumn
from xailogic.importers.transformers import PROJECTIONS, dense
from xailogic.models.linear.curves import FUNCTIONS, Curve, Step

_KEEP_NUMBERS = ("SimpleImputer", "SelectorMixin", "category_encoders.BaseEncoder")
"""The steps whose continuous outputs are inputs that they have left as they were."""
_MULTIPLES = {"negative": -1.0, "deg2rad": math.pi / 180, "rad2deg": 180 / math.pi}
_MULTIPLES |= {"radians": math.pi / 180, "degrees": 180 / math.pi}
_COMPOSED = {
    "log2": Curve().then("log").then("affine", 1 / math.log(2), 0),
    "log10": Curve().then("log").then("affine", 1 / math.log(10), 0),
    "exp2": Curve().then("affine", math.log(2), 0).then("exp"),
    "expit": Curve().then("affine", 0.5, 0).then("tanh").then("affine", 0.5, 0.5),
    **dict.fromkeys(["positive", "asarray", "array", "nan_to_num"], Curve()),
    **{name: Curve().then("affine", factor, 0) for name, factor in _MULTIPLES.items()},
}
"""numpy's functions that are not steps of a curve themselves, as curves."""
_ROUNDINGS_PER_STEP = 4
_CURVE_ROUNDINGS = 64
"""A generous count of roundings for a curve that is applied to the few values of a table."""


@dataclass(frozen=True, eq=False)
class SingleInput:
    """A column that depends on one input."""

    feature: int
    curve: Curve | None
    """The column as a function of the input's number, or None if it has finitely many values."""
    values: Floats
    """Its value on each probe row, which is NaN where that is no number."""
    sizes: Floats
    """For each probe row, a bound on the numbers that were rounded on the way to the value."""


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """A column that mixes inputs. Entry 0 is a constant, and `i + 1` weighs `Walk.singles[i]`."""

    weights: Floats
    sizes: Floats
    """For each entry, a bound on the numbers that were rounded on the way to its weight."""


Column = SingleInput | WeightedSum


class Walk:
    """One pass through some steps. It collects the summed columns, and counts roundings."""

    def __init__(self) -> None:
        self.singles: list[SingleInput] = []
        self.roundings = 0
        self.is_float32 = False
        """Whether some step computes in float32 whatever the type of the row."""

    def through(self, steps: Sequence[Any], columns: list[Column], rows: Any) -> list[Column]:
        """Describe the output columns of some steps, given their input columns and probe rows."""
        for step in steps:
            if (kind := kind_of(step)) is None:
                continue
            output = output_of([step], rows)
            self.roundings += _ROUNDINGS_PER_STEP
            if kind == "Pipeline":
                columns = self.through([part for _, part in step.steps], columns, rows)
            elif kind in ("ColumnTransformer", "FeatureUnion"):
                columns = self._side_by_side(step, columns, rows)
            elif kind in PROJECTIONS:
                columns = [*self._projected(step, columns)]
            elif kind in ARITHMETIC and kind != "Binarizer":
                columns = _transformed(step, columns, _numbers(output))
            else:
                columns = _rearranged(step, columns, _numbers(output))
            rows = output
        return columns

    def _side_by_side(self, step: Any, columns: list[Column], rows: Any) -> list[Column]:
        """Describe the outputs of a ColumnTransformer or FeatureUnion, one branch after another."""
        select, joined = library("sklearn.utils", "a Pipeline")._safe_indexing, []
        for name, branch, places, _ in branches(step):
            inputs = [columns[place] for place in places]
            outputs = self.through([branch], inputs, select(rows, places, axis=1))
            if (weight := (step.transformer_weights or {}).get(name)) is not None:
                scaling = Curve().then("affine", weight, 0)
                outputs = [_after_curve(column, scaling, None, step) for column in outputs]
            joined += outputs
        return joined

    def _projected(self, step: Any, columns: list[Column]) -> list[WeightedSum]:
        """Describe the outputs of PCA or the like, which centres, projects and perhaps scales."""
        self.is_float32 |= step.components_.dtype == np.float32
        matrix = dense(step.components_).astype(np.float64)
        if kind_of(step) == "_BasePCA" and step.whiten:
            scales = np.sqrt(step.explained_variance_)
            matrix = matrix / np.maximum(scales, np.finfo(scales.dtype).eps)[:, None]
        mean = getattr(step, "mean_", None)
        mean = np.zeros(len(columns)) if mean is None else np.asarray(mean, np.float64)
        return self.mixed(columns, matrix, -matrix @ mean, abs(matrix) @ abs(mean))

    def mixed(
        self, columns: list[Column], matrix: Floats, offsets: Floats, offset_sizes: Floats
    ) -> list[WeightedSum]:
        """Describe the columns `matrix @ columns + offsets`."""
        self.roundings += len(columns) + _ROUNDINGS_PER_STEP
        width = 1 + len(self.singles) + sum(isinstance(column, SingleInput) for column in columns)
        weights, sizes = np.zeros((2, len(matrix), width))
        weights[:, 0], sizes[:, 0] = offsets, offset_sizes
        for column, factors in zip(columns, matrix.T, strict=True):
            if isinstance(column, SingleInput):
                self.singles.append(column)
                weights[:, len(self.singles)], sizes[:, len(self.singles)] = factors, abs(factors)
            else:
                weights[:, : len(column.weights)] += np.outer(factors, column.weights)
                sizes[:, : len(column.sizes)] += np.outer(abs(factors), column.sizes)
        return list(map(WeightedSum, weights, sizes))


def _numbers(output: Any) -> Floats:
    """Return a step's output with a row for each column. A column of texts becomes NaN."""
    columns = dense(output).T
    if columns.dtype.kind in "biuf":
        return columns.astype(np.float64)
    is_number = np.vectorize(lambda value: isinstance(value, int | float | np.number), [bool])
    return np.where(is_number(columns), columns.astype(object), math.nan).astype(np.float64)


def _refusal(step: Any, what: str = "") -> ModelError:
    """Make the error for a step that cannot be followed, or for `what` if that is given."""
    return ModelError(
        f"a linear model of continuous features cannot follow {what or type(step).__name__}. It"
        " can follow scalers, PCA, and smooth monotone steps on one input, such as a logarithm,"
        " a clip or PowerTransformer. Compute anything else before the Pipeline, as a column"
    )


def _rearranged(step: Any, columns: list[Column], values: Floats) -> list[Column]:
    """Describe the outputs of an encoder, an imputer or a selector.

    A placeholder test on each output is traced back through the step, as a tree's tests are. It
    arrives at the input that the output depends on, and is unchanged if the number is.
    """
    anything = Feature("", accepts_missing=True)
    marked = [TestedColumn(anything, {place: EVERY_VALUE}) for place in range(len(values))]
    outputs: dict[int, Column] = {}
    for column, tested in zip(columns, before_step(step, marked), strict=True):
        for place in (number for number in tested.tests if number >= 0):
            is_kept = tested.tests[place].feature == EVERY_VALUE.feature
            probe_values = values[place]
            if place in outputs or (is_kept and kind_of(step) not in _KEEP_NUMBERS):
                raise _refusal(step)
            if isinstance(column, WeightedSum):
                if not is_kept:
                    raise _refusal(step, f"{type(step).__name__} after a step that mixes columns")
                outputs[place] = column
            elif is_kept:
                outputs[place] = replace(
                    column, values=probe_values, sizes=np.fmax(column.sizes, abs(probe_values))
                )
            else:
                outputs[place] = SingleInput(column.feature, None, probe_values, abs(probe_values))
    if len(outputs) < len(values):
        raise _refusal(step)
    return [outputs[place] for place in range(len(values))]


def _transformed(step: Any, columns: list[Column], values: Floats) -> list[Column]:
    """Describe the outputs of a step that applies a function to each column."""
    if kind_of(step) == "FunctionTransformer" and step.func is None:
        return columns
    if len(values) != len(columns):
        raise _refusal(step)
    curves = _curves(step, len(columns))
    return [
        _after_curve(*arguments, step) for arguments in zip(columns, curves, values, strict=True)
    ]


def _after_curve(column: Column, curve: Curve | None, values: Floats | None, step: Any) -> Column:
    """Describe a column after a curve, which is None if the step's function is not known as one.

    `values` are the step's own outputs on the probe rows, if they are at hand.
    """
    name = type(step).__name__
    if kind_of(step) == "FunctionTransformer":
        name = f"a FunctionTransformer of {numpy_function(step)[0]}"
    is_affine = curve is not None and all(part.function == "affine" for part in curve.steps)
    if isinstance(column, WeightedSum):
        if curve is None or not is_affine:
            raise _refusal(step, f"{name} after a step that mixes columns")
        _, scale, shift, shift_size = without_last_affine_steps(curve)
        weights, sizes = column.weights * scale, column.sizes * abs(scale)
        weights[0] += shift
        sizes[0] += shift_size
        return WeightedSum(weights, sizes)
    if curve is None and column.curve is not None:
        raise _refusal(step, name)
    if values is None:
        assert curve is not None
        values = curve(column.values)
    if curve is not None and is_affine:
        _, scale, _, shift_size = without_last_affine_steps(curve)
        sizes = np.fmax(column.sizes * abs(scale) + shift_size, abs(values))
    else:
        sizes = _CURVE_ROUNDINGS * (1 + abs(values))
    if column.curve is None or curve is None:
        return SingleInput(column.feature, None, values, sizes)
    return SingleInput(column.feature, Curve(column.curve.steps + curve.steps), values, sizes)


def without_last_affine_steps(curve: Curve) -> tuple[Curve, float, float, float]:
    """Write a curve as `scale * rest + shift`. Return the rest, both, and the shift's size."""
    steps, scale, shift, shift_size = list(curve.steps), 1.0, 0.0, 0.0
    while steps and steps[-1].function == "affine":
        factor, offset = steps.pop().numbers
        shift, shift_size = shift + scale * offset, shift_size + abs(scale * offset)
        scale *= factor
    return Curve(tuple(steps)), scale, shift, shift_size


def _curves(step: Any, count: int) -> Sequence[Curve | None]:
    """Return the curve that a step applies to each column, or None where it is not one."""
    kind = kind_of(step)
    if kind == "FunctionTransformer":
        return _function_curves(step, count)
    if kind == "PowerTransformer":
        powers = [Step(step.method, (float(power),)) for power in step.lambdas_]
        after = _curves(step._scaler, count) if step.standardize else [Curve()] * count
        pairs = zip(powers, after, strict=True)
        return [scaling and Curve((power, *scaling.steps)) for power, scaling in pairs]

    def fitted(name: str, default: float, is_used: bool = True) -> Floats:
        """Return a scaler's fitted value for each column, or the default if it has none."""
        values = getattr(step, name, None) if is_used else None
        return np.full(count, default) if values is None else np.asarray(values, np.float64)

    scales = fitted("scale_", 1.0)
    if kind == "MinMaxScaler":
        factors, offsets = scales, fitted("min_", 0.0)
    elif kind in ("StandardScaler", "RobustScaler", "MaxAbsScaler"):
        centres = fitted("mean_", 0.0, getattr(step, "with_mean", False)) + fitted("center_", 0.0)
        factors, offsets = 1 / scales, -centres / scales
    else:
        return [None] * count
    curves = [
        Curve().then("affine", *coefficients) for coefficients in zip(factors, offsets, strict=True)
    ]
    if getattr(step, "clip", False):
        return [curve.then("clip", *getattr(step, "feature_range", (-1, 1))) for curve in curves]
    return curves


def _function_curves(step: Any, count: int) -> Sequence[Curve | None]:
    """Return the curves of a FunctionTransformer of one of numpy's functions."""
    name, function = numpy_function(step)
    if name in ("clip", "minimum", "maximum"):
        ends = function(np.repeat([[-math.inf], [math.inf]], count, axis=1))
        return [Curve().then("clip", *limits) for limits in ends.T]
    is_step = name in FUNCTIONS and not FUNCTIONS[name].numbers
    return [Curve().then(name) if is_step else _COMPOSED.get(name)] * count
