"""What a Pipeline makes of sparse rows and of each number type, found by trying them."""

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
    Singles,
    branches,
    kind_of,
    output_of,
    sample_row,
)
from xailogic.importers.tested_columns import rebuilt, tested_columns
from xailogic.models.model import Model
from xailogic.rows.float32 import SHORT_INTEGERS, differences


def with_intake(
    steps: list[Any],
    core: Model,
    fold: Callable[[Model, Singles], Model],
    source: Source,
    data: Any,
) -> Imported:
    """The whole Pipeline's model. `fold` gives it from the last step's, which is `core`."""
    model = fold(core, ())
    absent = "zero"
    if any(feature.intake.absent != "zero" for feature in core.features):
        if _is_sparse(output_of(steps, sample_row(model, source))):
            columns = [
                column.missing_at(0, math.nextafter(0, -1), 0.0) for column in tested_columns(core)
            ]
            core = rebuilt(core, [column.having(missing=False) for column in columns])
            model = fold(core, ())
        else:
            absent = _absent_entries(steps, model, source)

    numeric = [n for n, feature in enumerate(model.features) if not feature.categories]

    def short_floats(types: Mapping[int, str]) -> Singles:
        return set(_singles(steps, sample_row(model, replace(source, types=types))))

    narrows = False
    if short_floats(types := dict.fromkeys(numeric, "float32")):
        narrows = bool(short_floats(dict.fromkeys(numeric, "int16")))
        declared = _short_columns(model, data, narrows)
        model = _with_float32(model, fold(core, short_floats(declared or types)), declared or types)
        source = replace(source, types=declared)

    casts = any(feature.intake.cast for feature in core.features)
    cast = _integer_cast(steps, model, source, numeric) if casts else ""
    widens = any(feature.float32 for feature in model.features) and _widens_arrow(steps)
    columns = [
        column.taking(
            absent=absent,
            cast="" if column.is_free else cast,
            narrows_integers=narrows,
            widens_arrow=widens,
        )
        for column in tested_columns(model)
    ]
    if absent == "missing" and not all(column.feature.accepts_missing for column in columns):
        # A selector refuses NaN, but lets the gaps of a sparse matrix through.
        columns = [column.having(accepts_missing=True) for column in columns]
        source = replace(source, takes_nan=False)
    return Imported(rebuilt(model, columns), source)


def _is_sparse(rows: Any) -> bool:
    return hasattr(type(rows), "tocoo")


def _absent_entries(steps: list[Any], model: Model, source: Source) -> str:
    """What a sparse row's absent entries are, when the last step takes its own for missing."""
    sparse = library("scipy.sparse", "a Pipeline")
    try:
        rows = sparse.csr_matrix(np.asarray(sample_row(model, source), dtype=float))
        if not _is_sparse(output_of(steps, rows)):
            return "zero"
    except (ValueError, TypeError, AttributeError):
        return "zero"
    return "missing" if all(map(_passes_gaps, steps)) else "refused"


def _passes_gaps(step: Any) -> bool:
    """Whether a step treats an absent entry as it would treat NaN, by leaving it so."""
    if kind_of(step) == "Pipeline":
        return all(_passes_gaps(part) for _, part in step.steps)
    if kind_of(step) in CONTAINERS:
        return all(_passes_gaps(part) for _, part, _, _ in branches(step))
    return kind_of(step) in (None, "SelectorMixin", *ARITHMETIC) and kind_of(step) != "Binarizer"


def _integer_cast(steps: list[Any], model: Model, source: Source, numeric: list[int]) -> str:
    """Which tables of integers reach the last step as a matrix of integers."""

    def stays(rows: Any) -> bool:
        output = output_of(steps, rows)
        return isinstance(output, np.ndarray) and output.dtype.kind in "iu"

    rows = sample_row(model, replace(source, types=dict.fromkeys(numeric, "int64")))
    if not stays(rows):
        return ""
    with suppress(ValueError):
        if stays(np.asarray(rows).tolist()):
            return "integers"
    return "integer columns"


def _widens_arrow(steps: list[Any], is_last: bool = True) -> bool:
    """Whether no arithmetic meets the float32 of a frame that is not pandas'.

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
    """The types of the data's numbers that may be computed on in float32."""
    types = [] if data is None else find_layout(data, model).types
    short = {"float32", *SHORT_INTEGERS} if "float32" in types or narrows else set()
    # On these, numpy's functions compute in float16, and such rows are refused.
    short -= {"int8", "uint8"} if narrows else set()
    return {
        n: kind
        for n, kind in enumerate(types)
        if kind in short and not model.features[n].categories
    }


def _singles(steps: list[Any], rows: Any) -> Iterator[int]:
    """Follow a row through the steps, to see which of them compute in float32."""
    select = library("sklearn.utils", "a Pipeline")._safe_indexing
    for step in steps:
        kind, output = kind_of(step), output_of([step], rows)
        if kind == "Pipeline":
            yield from _singles([part for _, part in step.steps], rows)
        elif kind in CONTAINERS:
            for _, part, places, _ in branches(step):
                yield from _singles([part], select(rows, places, axis=1))
        elif kind in ARITHMETIC and getattr(step, "func", True) is not None:
            values = output if hasattr(output, "dtype") else np.asarray(output)
            yield from [id(step)] * (values.dtype == np.float32)
        rows = output


def _with_float32(double: Model, single: Model, types: Mapping[int, str]) -> Model:
    """The float64 reading, marked where float32 in these columns falls across a threshold."""
    features, ours, theirs = list(double.features), tested_columns(double), tested_columns(single)
    for index, kind in types.items():
        differs = differences(*([*columns[index].tests.values()] for columns in (ours, theirs)))
        intake = replace(features[index].intake, narrow_type=kind)
        features[index] = replace(
            features[index], float32=True, float32_differs=differs, intake=intake
        )
    return replace(double, features=tuple(features))
