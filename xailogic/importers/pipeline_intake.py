"""Find out how a Pipeline reads sparse rows and each number type, by running rows through it.

The same numbers can get another prediction in another form, as when a scaler rounds in float32. The
findings go into each feature's `Intake`, which row reading applies.

To *fold* the last step's model is to turn its tests of the steps' outputs into tests of the
Pipeline's own inputs. An *absent* entry is one that a sparse matrix does not store.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.formats.layout import find_layout
from xailogic.importers.encoders import ENCODERS
from xailogic.importers.imported import Imported, Source, library
from xailogic.importers.steps import (
    ARITHMETIC,
    CONTAINERS,
    Float32Steps,
    branches,
    kind_of,
    output_of,
    sample_row,
)
from xailogic.importers.tested_columns import columns_of, with_columns
from xailogic.models.model import Model, altered
from xailogic.rows.containers import is_sparse
from xailogic.rows.float32 import SHORT_INTEGERS, differences


def with_intake(
    steps: list[Any],
    core: Model,
    fold: Callable[[Model, Float32Steps], Model],
    source: Source,
    data: Any,
) -> Imported:
    """Return the whole Pipeline's model, with the intake of each feature filled in.

    `core` is the last step's model, and `fold` moves such a model back through the steps.
    """
    model = fold(core, ())
    absent = "zero"
    if any(feature.intake.absent != "zero" for feature in core.features):
        if is_sparse(output_of(steps, sample_row(model, source))):
            # The steps give a sparse matrix, so the last step takes every 0 for a missing value.
            columns = [
                column.missing_at(0, math.nextafter(0, -1), 0.0) for column in columns_of(core)
            ]
            core = with_columns(core, [column.with_feature(missing=False) for column in columns])
            model = fold(core, ())
        else:
            absent = _absent_entries(steps, model, source)

    numeric = [index for index, feature in enumerate(model.features) if not feature.categories]

    def float32_steps(types: Mapping[int, str]) -> Float32Steps:
        """Find the steps that compute in float32 when the columns have these types."""
        return set(_steps_in_float32(steps, sample_row(model, replace(source, types=types))))

    narrows, types = False, dict.fromkeys(numeric, "float32")
    if float32_steps(types):
        narrows = bool(float32_steps(dict.fromkeys(numeric, "int16")))
        declared = _short_columns(model, data, narrows)
        model = _with_float32(
            model, fold(core, float32_steps(declared or types)), declared or types
        )
        source = replace(source, types=declared)

    casts = any(feature.intake.cast for feature in core.features)
    cast = _integer_cast(steps, model, source, numeric) if casts else ""
    widens = any(feature.float32 for feature in model.features) and _widens_arrow(steps)
    columns = [
        column.with_intake(
            absent=absent,
            cast="" if column.is_ignored else cast,
            narrows_integers=narrows,
            widens_arrow=widens,
        )
        for column in columns_of(model)
    ]
    if absent == "missing" and not all(column.feature.accepts_missing for column in columns):
        # A selector refuses NaN, but lets the absent entries of a sparse matrix through.
        columns = [column.with_feature(accepts_missing=True) for column in columns]
        source = replace(source, takes_nan=False)
    return Imported(with_columns(model, columns), source)


def _absent_entries(steps: list[Any], model: Model, source: Source) -> str:
    """Find how the Pipeline reads an entry that a sparse row does not store.

    This is for a last step that takes such an entry for missing, as XGBoost does. The answer is
    "zero" if the steps make the row dense, "missing" if they keep the entry absent, and otherwise
    "refused".
    """
    sparse = library("scipy.sparse", "a Pipeline")
    try:
        rows = sparse.csr_matrix(np.asarray(sample_row(model, source), dtype=float))
        if not is_sparse(output_of(steps, rows)):
            return "zero"
    except (ValueError, TypeError, AttributeError):
        return "zero"
    return "missing" if all(map(_keeps_absent_entries, steps)) else "refused"


def _keeps_absent_entries(step: Any) -> bool:
    """Tell whether a step leaves an absent entry absent, just as it leaves NaN alone."""
    if kind_of(step) == "Pipeline":
        return all(_keeps_absent_entries(part) for _, part in step.steps)
    if kind_of(step) in CONTAINERS:
        return all(_keeps_absent_entries(part) for _, part, _, _ in branches(step))
    return kind_of(step) in (None, "SelectorMixin", *ARITHMETIC) and kind_of(step) != "Binarizer"


def _integer_cast(steps: list[Any], model: Model, source: Source, numeric: list[int]) -> str:
    """Find which tables of integers reach the last step still as integers, as an `Intake.cast`."""

    def stays_whole(rows: Any) -> bool:
        output = output_of(steps, rows)
        return isinstance(output, np.ndarray) and output.dtype.kind in "iu"

    rows = sample_row(model, replace(source, types=dict.fromkeys(numeric, "int64")))
    if not stays_whole(rows):
        return ""
    with suppress(ValueError):
        if stays_whole(np.asarray(rows).tolist()):
            return "integers"
    return "integer columns"


def _widens_arrow(steps: list[Any], is_last: bool = True) -> bool:
    """Tell whether a polars or Arrow frame's float32 becomes float64 before any arithmetic.

    scikit-learn does not see such a frame's types, so a step that needs floats makes float64.
    """
    first, *rest = [step for step in steps if kind_of(step)] or [None]
    is_last = is_last and not rest
    if kind_of(first) == "Pipeline":
        return _widens_arrow([part for _, part in first.steps], is_last)
    if kind_of(first) in CONTAINERS:
        return all(_widens_arrow([part], is_last) for _, part, _, _ in branches(first))
    if kind_of(first) in ARITHMETIC and getattr(first, "func", True) is not None:
        return kind_of(first) not in ("FunctionTransformer", "Binarizer")
    averages = getattr(first, "strategy", None) in ("mean", "median")
    return is_last or averages or any(kind_of(step) in ENCODERS for step in (first, *rest[:1]))


def _short_columns(model: Model, data: Any, narrows: bool) -> dict[int, str]:
    """Return the types of the data's numeric columns on which a step may compute in float32.

    `narrows` says whether some step computes in a short float when it is given a short integer.
    """
    types = [] if data is None else find_layout(data, model).types
    short = {"float32", *SHORT_INTEGERS} if "float32" in types or narrows else set()
    if narrows:
        # On these, numpy's functions compute in float16, and such rows are refused.
        short -= {"int8", "uint8"}
    return {
        index: kind
        for index, kind in enumerate(types)
        if kind in short and not model.features[index].categories
    }


def _steps_in_float32(steps: list[Any], rows: Any) -> Iterator[int]:
    """Follow a row through the steps, and yield the `id` of each that computes in float32."""
    select = library("sklearn.utils", "a Pipeline")._safe_indexing
    for step in steps:
        kind, output = kind_of(step), output_of([step], rows)
        if kind == "Pipeline":
            yield from _steps_in_float32([part for _, part in step.steps], rows)
        elif kind in CONTAINERS:
            for name, part, places, _ in branches(step):
                inputs = select(rows, places, axis=1)
                yield from _steps_in_float32([part], inputs)
                is_weighted = name in (step.transformer_weights or {})
                if is_weighted and _is_float32(output_of([part], inputs)):
                    yield id(part)
        elif kind in ARITHMETIC and getattr(step, "func", True) is not None and _is_float32(output):
            yield id(step)
        rows = output


def _is_float32(rows: Any) -> bool:
    """Tell whether a matrix, or all of a frame, is in float32."""
    values = rows if hasattr(rows, "dtype") else np.asarray(rows)
    return bool(values.dtype == np.float32)


def _with_float32(double: Model, single: Model, types: Mapping[int, str]) -> Model:
    """Mark the intervals in which float32 falls on the other side of a threshold than float64.

    `double` is the model for rows in float64, and `single` is that for columns of these `types`.
    """
    features = list(double.features)
    in_float64, in_float32 = columns_of(double), columns_of(single)
    for index, kind in types.items():
        differs = differences(
            [*in_float64[index].tests.values()], [*in_float32[index].tests.values()]
        )
        intake = replace(features[index].intake, narrow_type=kind)
        features[index] = replace(
            features[index], float32=True, float32_differs=differs, intake=intake
        )
    return altered(double, features=tuple(features))
