"""Run scikit-learn's numeric transformers and imputers backwards, from outputs' tests to inputs'.

Each function here takes a step's output columns and returns its input columns. Cuts are found by
bisection on the transformer's own `transform`, so its rounding is kept exactly.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, is_missing
from xailogic.features.floats import last_true
from xailogic.importers.imported import library, python_values
from xailogic.importers.tested_columns import (
    ANYTHING,
    EVERY_VALUE,
    TestedColumn,
    TestedColumns,
    fresh_number,
    merged_branches,
    merged_column,
    sorted_cuts,
)

_NEARBY = 8
"""How many floats on each side of a cut are tried, since a rounded curve need not be monotone."""


def dense(output: Any) -> Array:
    """Return a step's output, which may be sparse or a frame, as a numpy array."""
    return np.asarray(output.toarray() if hasattr(output, "toarray") else output)


def _selection(step: Any, columns: TestedColumns) -> TestedColumns:
    """Run back a feature selector. A column that it leaves out must still hold numbers."""
    accepts_nan = step.__sklearn_tags__().input_tags.allow_nan
    number = TestedColumn(Feature("", accepts_missing=accepts_nan))
    kept = dict(zip(step.get_support(indices=True).tolist(), columns, strict=True))
    inputs = [kept.get(place, number) for place in range(step.n_features_in_)]
    return [
        column.with_feature(accepts_missing=accepts_nan and column.feature.accepts_missing)
        for column in inputs
    ]


def _scaler(step: Any, columns: TestedColumns, kind: type) -> TestedColumns:
    """Run back a scaler, or another transformer that keeps the order of each column's values."""
    box_cox = getattr(step, "method", None) == "box-cox"

    def transform(rows: Array) -> Array:
        # A power may overflow, which keeps its order, but the scaler after it would refuse.
        with library("sklearn", "a Pipeline").config_context(assume_finite=True):
            least = np.finfo(rows.dtype).tiny if box_cox else -np.inf
            return dense(step.transform(np.maximum(rows, least)))

    inputs = before_monotone(transform, columns, kind, step.__sklearn_tags__().input_tags.allow_nan)
    return [column.with_feature(positive=box_cox) for column in inputs]


def before_monotone(
    transform: Callable[[Array], Array],
    columns: TestedColumns,
    kind: type,
    accepts_nan: bool = True,
) -> TestedColumns:
    """Return the columns before a function that never decreases, computed in the float type `kind`.

    The preimage of a cut is the greatest input whose output is at most that cut. The function may
    give NaN below its domain, as a logarithm does.
    """
    if any(column.feature.categories and not column.is_ignored for column in columns):
        raise ModelError("a scaled or transformed number cannot then be used as a category")
    cuts = [
        sorted({cut for test in column.tests.values() for cut in test.cuts}) for column in columns
    ]
    # All cuts are searched at once, with a row of `levels` for each. The first row is NaN, which
    # only an output of NaN is under, so it finds the start of the function's domain.
    levels = np.full((1 + max(map(len, cuts)), len(columns)), np.nan)
    for place, column_cuts in enumerate(cuts):
        levels[1 : 1 + len(column_cuts), place] = column_cuts

    def is_under_level(values: Floats) -> Bools:
        outputs = transform(values.reshape(-1, len(columns)).astype(kind))
        outputs = outputs.reshape(-1, *levels.shape)
        return np.asarray(np.isnan(outputs) | (outputs <= levels)).reshape(values.shape)

    reach = 1e37 if kind is np.float32 else 1e300
    greatest_inputs = last_true(is_under_level, levels.size, reach).reshape(levels.shape)
    # Rounding can make the function cross a level several times within a few floats. The cut is
    # then ragged, and its preimage has a cut at each crossing.
    window = [np.where(np.isfinite(greatest_inputs), greatest_inputs, 1.0)]
    for _ in range(_NEARBY):
        window = [np.nextafter(window[0], -np.inf), *window, np.nextafter(window[-1], np.inf)]
    nearby = np.array(window)
    with np.errstate(all="ignore"):
        held = is_under_level(nearby)
    flips = held != np.concatenate([held[1:], np.zeros_like(held[:1])])
    ragged = (flips.sum(axis=0) > 1) & held[0]

    def moved(place: int, column: TestedColumn) -> TestedColumn:
        """Return the input column at one place, with the preimages of its tests."""
        domain_start, *ends = greatest_inputs[: 1 + len(cuts[place]), place].tolist()
        preimages = {
            cut: nearby[flips[:, row, place], row, place].tolist() if ragged[row, place] else [end]
            for row, (cut, end) in enumerate(zip(cuts[place], ends, strict=True), 1)
        }
        outside_is_missing = math.isfinite(domain_start) and column.feature.accepts_missing

        def change(test: Condition) -> Condition:
            """Return the preimage of a test: the inputs on whose outputs it holds."""
            points = [point for cut in test.cuts for point in preimages[cut]]
            if outside_is_missing and test.missing != test.below:
                points, test = [*points, domain_start], test._replace(below=test.missing)
            below = test.below != (points.count(-math.inf) % 2 == 1)
            return test._replace(cuts=sorted_cuts(filter(math.isfinite, points)), below=below)

        accepts = accepts_nan and column.feature.accepts_missing
        feature = Feature("", missing=column.feature.missing and accepts, accepts_missing=accepts)
        return TestedColumn(feature, column.map_tests(change).tests)

    return [moved(place, column) for place, column in enumerate(columns)]


def _projection(step: Any, columns: TestedColumns) -> TestedColumns:
    """Run back PCA or the like. Only a linear model can follow, so the outputs have no cuts."""
    if any(test.cuts for column in columns for test in column.tests.values()):
        raise ModelError(
            f"the step {type(step).__name__} is not supported before trees or bins, since it mixes"
            " columns. It would load before a linear model, or if it is computed before the"
            " Pipeline and given as columns"
        )
    return [
        TestedColumn(Feature(""), {fresh_number(): EVERY_VALUE}) for _ in range(step.n_features_in_)
    ]


def _binarizer(step: Any, columns: TestedColumns, kind: type) -> TestedColumns:
    """Run back a Binarizer, which gives 1 above its threshold and 0 elsewhere."""
    return [_stepped(column, [float(kind(step.threshold))], [0, 1]) for column in columns]


def _stepped(column: TestedColumn, cuts: Sequence[float], values: Sequence[float]) -> TestedColumn:
    """Return the column before a step function, which gives these values between its cuts."""
    codes = [column.code(value) for value in values]
    if None in codes:
        raise ModelError(f"a later step refuses bin {codes.index(None)}, which training left empty")
    return column.before_bins(cuts, [code for code in codes if code is not None])


def _bins(step: Any, columns: TestedColumns) -> TestedColumns:
    """Run back a KBinsDiscretizer, whose outputs are bin numbers or one-hot columns."""
    if step.dtype not in (None, np.float64):
        raise ModelError("KBinsDiscretizer with a dtype of float32 is not supported")
    remaining, inputs = iter(columns), []
    for edges, count in zip(step.bin_edges_, step.n_bins_, strict=True):
        cuts = np.nextafter(edges[1:-1].astype(np.float64), -np.inf).tolist()
        outputs = [np.arange(count)] if step.encode == "ordinal" else np.eye(count)
        inputs.append(
            merged_column([_stepped(next(remaining), cuts, row.tolist()) for row in outputs])
        )
    return inputs


def _imputer(step: Any, columns: TestedColumns) -> TestedColumns:
    """Run back a SimpleImputer. Its outputs are the filled columns, and then any indicators."""
    fills = step.statistics_
    kept = [
        place
        for place, fill in enumerate(fills)
        if step.keep_empty_features or not is_missing(fill)
    ]
    fills = python_values(fills[kept].astype(getattr(step, "_fill_dtype", fills.dtype)))
    filled = [filled_with(column, fill) for column, fill in zip(columns, fills, strict=False)]
    if step.strategy == "constant" and is_missing(step.missing_values):
        filled = list(map(_with_placeholder, filled, fills))
    parts = [(kept, filled)]
    if step.indicator_ is not None:
        parts.append((step.indicator_.features_, list(map(_flagged, columns[len(kept) :]))))
    if step.strategy in ("mean", "median"):
        number = TestedColumn(Feature("", accepts_missing=True))
        dropped = sorted(set(range(step.n_features_in_)) - set(kept))
        parts.append((dropped, [number] * len(dropped)))
    return _marked(step, merged_branches(step.n_features_in_, parts))


def filled_with(column: TestedColumn, fill: Any) -> TestedColumn:
    """Return the column before a step that replaces each missing value by `fill`."""
    if (code := column.code(fill)) is None:
        return column.with_feature(accepts_missing=False)
    filled = column.map_tests(lambda test: test._replace(missing=test.holds(code)))
    return filled.with_feature(accepts_missing=True, missing=False)


def _with_placeholder(column: TestedColumn, fill: Any) -> TestedColumn:
    """Treat a constant that is filled in, and then encoded as a category, as the missing value.

    A number from 0 up is likely to be a category in its own right as well, and stays one.
    """
    if fill not in column.feature.categories or not (isinstance(fill, str) or fill < 0):
        return column
    placeholders = (*column.feature.intake.placeholders, fill)
    return column.with_feature(missing=True).with_intake(placeholders=placeholders)


def _flagged(column: TestedColumn) -> TestedColumn:
    """Return the column before an indicator, which is 1 where a value is missing and else 0."""
    present, absent = column.feature.encode(0), column.feature.encode(1)
    tests = column.map_tests(
        lambda test: Condition(0, (), test.holds(present), test.holds(absent))
    ).tests
    return TestedColumn(replace(ANYTHING, missing=True), tests)


def _indicator(step: Any, columns: TestedColumns) -> TestedColumns:
    """Run back a MissingIndicator."""
    inputs = merged_branches(step.n_features_in_, [(step.features_, list(map(_flagged, columns)))])
    if step.error_on_new and step.features == "missing-only":
        flagged = set(step.features_.tolist())
        inputs = [
            column.with_feature(accepts_missing=place in flagged)
            for place, column in enumerate(inputs)
        ]
    return _marked(step, inputs)


def _marked(step: Any, columns: TestedColumns) -> TestedColumns:
    """Apply a step's `missing_values` setting, by which a value other than NaN means missing."""
    mark = step.missing_values
    if mark is None and not all(column.feature.categories for column in columns):
        raise ModelError("missing_values=None is not supported on numbers; use NaN instead")
    if mark is not None and is_missing(mark):
        return columns
    mark = np.asarray(mark).item()
    is_number = not (mark is None or isinstance(mark, str))
    low, high = (math.nextafter(mark, -math.inf), mark) if is_number else (0.0, 0.0)
    if is_number:
        # A linear model tells the mark from the numbers around it, although it has no cut there.
        marked = Condition.exactly(0, float(high))
        columns = [
            TestedColumn(
                tested.feature, {**tested.tests, fresh_number(): marked._replace(missing=True)}
            )
            if tested.is_continuous and not tested.feature.categories
            else tested
            for tested in columns
        ]
    return [
        column.missing_at(mark, low, float(high)).with_feature(accepts_missing=False)
        for column in columns
    ]


ARITHMETIC: dict[str, Callable[[Any, TestedColumns, type], TestedColumns]] = {
    "StandardScaler": _scaler,
    "MinMaxScaler": _scaler,
    "MaxAbsScaler": _scaler,
    "RobustScaler": _scaler,
    "PowerTransformer": _scaler,
    "QuantileTransformer": _scaler,
    "Binarizer": _binarizer,
}
"""How to run back each step that rounds in the float type of its input, by its class's name."""

PROJECTIONS = ("_BasePCA", "TruncatedSVD", "FastICA", "BaseRandomProjection")
"""The linear steps that mix columns."""

EXACT: dict[str, Callable[[Any, TestedColumns], TestedColumns]] = {
    **dict.fromkeys(PROJECTIONS, _projection),
    "SelectorMixin": _selection,
    "KBinsDiscretizer": _bins,
    "SimpleImputer": _imputer,
    "MissingIndicator": _indicator,
}
"""How to run back each step whose result does not depend on that type."""
