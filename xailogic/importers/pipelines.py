"""A Pipeline's steps, folded into the model at its end so that it reads the original columns."""

import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.space import Space
from xailogic.importers.context import Context, ValueTable
from xailogic.importers.differential import source_table, threshold_codes
from xailogic.importers.imported import Imported, NeedsData, Source, require_fitted
from xailogic.importers.overrides import library_classes
from xailogic.importers.pipeline_intake import with_intake
from xailogic.importers.steps import (
    Singles,
    before,
    input_names,
    kind_of,
    output_of,
    require_known_steps,
    stored_names,
)
from xailogic.importers.tested_columns import (
    EVERY_VALUE,
    TestedColumn,
    TestedColumns,
    rebuilt,
    tested_columns,
)
from xailogic.importers.transformers import dense
from xailogic.models.model import Model, constant_model
from xailogic.rows.frames import Frame, is_frame


def acting_steps(pipeline: Any) -> list[Any]:
    """Those before the last that change a row. A sampler of imbalanced-learn acts only in `fit`."""
    steps = [step for _, step in pipeline.steps[:-1]]
    if any(kind.__module__.startswith("imblearn.") for kind in library_classes(pipeline)):
        steps = [step for step in steps if not hasattr(step, "fit_resample")]
    require_known_steps(steps)
    return [step for step in steps if kind_of(step)]


def read_pipeline(pipeline: Any, context: Context) -> Imported:
    if not (steps := acting_steps(pipeline)):
        return context.read(pipeline.steps[-1][1]).inside(pipeline)
    return _read(pipeline, steps, pipeline.steps[-1][1], context)


def read_scorecard(scorecard: Any, context: Context) -> Imported:
    """optbinning's Scorecard is its binning, with its own metrics, and then its estimator."""
    require_fitted(scorecard, scorecard.estimator_ is not None)
    require_known_steps([scorecard.binning_process_])
    binning = copy.copy(scorecard.binning_process_)
    own = binning.binning_transform_params or {}
    usual = {
        "metric_special": scorecard._metric_special,
        "metric_missing": scorecard._metric_missing,
    }
    binning.binning_transform_params = {n: usual | own.get(n, {}) for n in binning.variable_names}
    return _read(scorecard, [binning], scorecard.estimator_, context)


def _read(whole: Any, steps: list[Any], last: Any, context: Context) -> Imported:
    source = Source.of(whole, stored_names(steps[0]) is not None)
    tables = cache(partial(_value_tables, steps, source, context))
    inner = _last_step(last, steps, replace(context, value_tables=tables))
    assert inner.source is not None

    def fold(core: Model, singles: Singles) -> Model:
        columns = _inputs(steps, tested_columns(core), singles)
        model = rebuilt(core, columns, input_names(steps[0]))
        if tables.cache_info().currsize:
            return context.narrowed(model, _dropped_inputs(steps, inner))
        return model

    source = replace(source, rounding=inner.source.rounding, labelling=inner.source.labelling)
    if inner.source.category_columns:
        features = fold(inner.model, ()).features
        source = replace(
            source, category_columns=[n for n, f in enumerate(features) if f.categories]
        )
    imported = with_intake(steps, inner.model, fold, source, context.data)
    untested = [column for column in tested_columns(imported.model) if not column.tests]
    # Only categories are private, but an outer Pipeline may make numbers of its categories.
    if any(column.feature.categories or context.value_tables for column in untested):
        imported = replace(imported, dropped=_dropped_inputs(steps, inner))
    if context.value_tables is not None:
        # A step of an outer Pipeline may yet tell a placeholder from a gap.
        return imported
    columns = [column.without_placeholders() for column in tested_columns(imported.model)]
    return replace(imported, model=rebuilt(imported.model, columns))


def _inputs(steps: list[Any], columns: TestedColumns, singles: Singles = ()) -> TestedColumns:
    for step in reversed(steps):
        columns = before(step, columns, singles)
    return columns


def _dropped_inputs(steps: list[Any], last: Imported) -> frozenset[int]:
    """Find the inputs that never reach the last step, by running back a test of all that do."""
    outputs = [
        TestedColumn(feature, {} if index in last.dropped else {index: Condition(index)})
        for index, feature in enumerate(last.model.features)
    ]
    inputs = _inputs(steps, outputs)
    return frozenset(index for index, column in enumerate(inputs) if not column.tests)


def _last_step(last: Any, steps: list[Any], context: Context) -> Imported:
    try:
        return context.on(None).read(last)
    except NeedsData as error:
        if not is_frame(context.data):
            raise NeedsData(error.lack, "pass the training data as data, a data frame") from None
    frame = Frame(context.data)
    rows = frame.selected(stored_names(steps[0]) or frame.header)
    return context.on(output_of(steps, rows)).read(last)


def _value_tables(
    steps: list[Any], source: Source, context: Context, width: int
) -> list[ValueTable]:
    """For each input, what the steps' `width` outputs take on it.

    Running back a test that tells all values apart shows which inputs the steps divide into cells.
    One row for each cell then goes forwards.
    """
    outputs = [TestedColumn(Feature(""), {place: EVERY_VALUE}) for place in range(width)]
    columns, names = _inputs(steps, outputs), input_names(steps[0])
    model = constant_model(
        [replace(c.feature, name=n) for c, n in zip(columns, names, strict=True)]
    )
    tests = [t._replace(feature=n) for n, c in enumerate(columns) for t in c.tests.values()]
    declared = context.finite_values(model)
    codes = list(map(threshold_codes, Space.of(model.features, tests).axes))
    for index, values in declared.items():
        if columns[index].is_continuous:
            codes[index] = np.append(values, [np.nan] * model.features[index].accepts_missing)
    points = np.column_stack([np.resize(own, max(map(len, codes))) for own in codes])
    found = dense(output_of(steps, source_table(model, source, points))).astype(np.float64)
    return [
        ValueTable(name, own, found[: len(codes[index]), own] if finite else None)
        for index, (name, column) in enumerate(zip(names, columns, strict=True))
        for own in [sorted(number for number in column.tests if number >= 0)]
        for finite in [index in declared or not column.is_continuous]
    ]
