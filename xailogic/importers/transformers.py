"""scikit-learn's transformers, run backwards: from tests of their outputs to tests of their inputs.

Cuts and category tables come from each transformer's own `transform`, so its rounding is kept.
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
    TestedColumn,
    TestedColumns,
    gathered,
    merged_column,
    toggled,
)

_NEARBY = 8
"""How many floats on each side of a cut are tried, since a rounded curve need not be monotone."""


def dense(output: Any) -> Array:
    return np.asarray(output.toarray() if hasattr(output, "toarray") else output)


def _selection(step: Any, columns: TestedColumns) -> TestedColumns:
    optional = step.__sklearn_tags__().input_tags.allow_nan
    number = TestedColumn(Feature("", accepts_missing=optional))
    kept = dict(zip(step.get_support(indices=True).tolist(), columns, strict=True))
    found = [kept.get(place, number) for place in range(step.n_features_in_)]
    return [
        column.having(accepts_missing=optional and column.feature.accepts_missing)
        for column in found
    ]


def _scaler(step: Any, columns: TestedColumns, kind: type) -> TestedColumns:
    box_cox = getattr(step, "method", None) == "box-cox"

    def transform(rows: Array) -> Array:
        # A power may overflow, which keeps its order, but the scaler after it would refuse.
        with library("sklearn", "a Pipeline").config_context(assume_finite=True):
            least = np.finfo(rows.dtype).tiny if box_cox else -np.inf
            return dense(step.transform(np.maximum(rows, least)))

    found = through(transform, columns, kind, step.__sklearn_tags__().input_tags.allow_nan)
    return [column.having(positive=box_cox) for column in found]


def through(
    transform: Callable[[Array], Array], columns: TestedColumns, kind: type, optional: bool = True
) -> TestedColumns:
    """The columns before a function that never decreases in any column, computed in `kind`.

    It may give NaN below its domain, as a logarithm does.
    """
    if any(column.feature.categories and not column.is_free for column in columns):
        raise ModelError("a scaled or transformed number cannot then be used as a category")
    cuts = [
        sorted({cut for test in column.tests.values() for cut in test.cuts}) for column in columns
    ]
    # The first row looks for the end of the domain, which only NaN passes.
    levels = np.full((1 + max(map(len, cuts)), len(columns)), np.nan)
    for place, own in enumerate(cuts):
        levels[1 : 1 + len(own), place] = own

    def under(values: Floats) -> Bools:
        outputs = transform(values.reshape(-1, len(columns)).astype(kind)).reshape(
            -1, *levels.shape
        )
        return np.asarray(np.isnan(outputs) | (outputs <= levels)).reshape(values.shape)

    reach = 1e37 if kind is np.float32 else 1e300
    found = last_true(under, levels.size, reach).reshape(levels.shape)
    window = [np.where(np.isfinite(found), found, 1.0)]
    for _ in range(_NEARBY):
        window = [np.nextafter(window[0], -np.inf), *window, np.nextafter(window[-1], np.inf)]
    nearby = np.array(window)
    with np.errstate(all="ignore"):
        held = under(nearby)
    flips = held != np.concatenate([held[1:], np.zeros_like(held[:1])])
    ragged = (flips.sum(axis=0) > 1) & held[0]

    def moved(place: int, column: TestedColumn) -> TestedColumn:
        edge, *ends = found[: 1 + len(cuts[place]), place].tolist()
        images = {
            cut: nearby[flips[:, row, place], row, place].tolist() if ragged[row, place] else [end]
            for row, (cut, end) in enumerate(zip(cuts[place], ends, strict=True), 1)
        }
        outside_is_missing = math.isfinite(edge) and column.feature.accepts_missing

        def change(test: Condition) -> Condition:
            points = [point for cut in test.cuts for point in images[cut]]
            if outside_is_missing and test.missing != test.below:
                points, test = [*points, edge], test._replace(below=test.missing)
            below = test.below != (points.count(-math.inf) % 2 == 1)
            return test._replace(cuts=toggled(filter(math.isfinite, points)), below=below)

        accepts = optional and column.feature.accepts_missing
        feature = Feature("", missing=column.feature.missing and accepts, accepts_missing=accepts)
        return TestedColumn(feature, column.mapped(change).tests)

    return [moved(place, column) for place, column in enumerate(columns)]


def _binarizer(step: Any, columns: TestedColumns, kind: type) -> TestedColumns:
    return [_stepped(column, [float(kind(step.threshold))], [0, 1]) for column in columns]


def _stepped(column: TestedColumn, cuts: Sequence[float], values: Sequence[float]) -> TestedColumn:
    codes = [column.code(value) for value in values]
    if None in codes:
        raise ModelError(f"a later step refuses bin {codes.index(None)}, which training left empty")
    return column.stepped(cuts, [code for code in codes if code is not None])


def _bins(step: Any, columns: TestedColumns) -> TestedColumns:
    if step.dtype not in (None, np.float64):
        raise ModelError("KBinsDiscretizer with a dtype of float32 is not supported")
    remaining, found = iter(columns), []
    for edges, count in zip(step.bin_edges_, step.n_bins_, strict=True):
        cuts = np.nextafter(edges[1:-1].astype(np.float64), -np.inf).tolist()
        outputs = [np.arange(count)] if step.encode == "ordinal" else np.eye(count)
        found.append(
            merged_column([_stepped(next(remaining), cuts, row.tolist()) for row in outputs])
        )
    return found


def _imputer(step: Any, columns: TestedColumns) -> TestedColumns:
    fills = step.statistics_
    kept = [p for p, fill in enumerate(fills) if step.keep_empty_features or not is_missing(fill)]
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
    return _marked(step, gathered(step.n_features_in_, parts))


def filled_with(column: TestedColumn, fill: Any) -> TestedColumn:
    if (code := column.code(fill)) is None:
        return column.having(accepts_missing=False)
    filled = column.mapped(lambda test: test._replace(missing=test.holds(code)))
    return filled.having(accepts_missing=True, missing=False)


def _with_placeholder(column: TestedColumn, fill: Any) -> TestedColumn:
    """A constant that an encoder then takes for a category is the column's missing value.

    A number from 0 up is likely to be a category in its own right as well, and stays one.
    """
    if fill not in column.feature.categories or not (isinstance(fill, str) or fill < 0):
        return column
    placeholders = (*column.feature.intake.placeholders, fill)
    return column.having(missing=True).taking(placeholders=placeholders)


def _flagged(column: TestedColumn) -> TestedColumn:
    """The column whose indicator of missing values is this one."""
    present, absent = column.feature.encode(0), column.feature.encode(1)
    tests = column.mapped(
        lambda test: Condition(0, (), test.holds(present), test.holds(absent))
    ).tests
    return TestedColumn(replace(ANYTHING, missing=True), tests)


def _indicator(step: Any, columns: TestedColumns) -> TestedColumns:
    found = gathered(step.n_features_in_, [(step.features_, list(map(_flagged, columns)))])
    if step.error_on_new and step.features == "missing-only":
        flagged = set(step.features_.tolist())
        found = [column.having(accepts_missing=p in flagged) for p, column in enumerate(found)]
    return _marked(step, found)


def _marked(step: Any, columns: TestedColumns) -> TestedColumns:
    """Where a value other than NaN marks what is missing."""
    mark = step.missing_values
    if mark is None and not all(column.feature.categories for column in columns):
        raise ModelError("missing_values=None is not supported on numbers; use NaN for their gaps")
    if mark is not None and is_missing(mark):
        return columns
    mark = np.asarray(mark).item()
    is_number = not (mark is None or isinstance(mark, str))
    low, high = (math.nextafter(mark, -math.inf), mark) if is_number else (0.0, 0.0)
    return [
        column.missing_at(mark, low, float(high)).having(accepts_missing=False)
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
"""Steps that round in the float type of their input, by the name of their class."""

EXACT: dict[str, Callable[[Any, TestedColumns], TestedColumns]] = {
    "SelectorMixin": _selection,
    "KBinsDiscretizer": _bins,
    "SimpleImputer": _imputer,
    "MissingIndicator": _indicator,
}
