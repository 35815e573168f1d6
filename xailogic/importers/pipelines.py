"""Import a Pipeline, by folding its steps into the model at its end.

The last step is imported first, as a model of the columns that the other steps give it. Its tests
are then moved back through those steps, as `tested_columns` describes, so that the result reads the
Pipeline's original columns.
"""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.space import Space
from xailogic.importers.context import Context, ValueTable
from xailogic.importers.differential import source_table, threshold_codes
from xailogic.importers.imported import Imported, NeedsData, Source, require_fitted
from xailogic.importers.linear_pipelines import Unfolded, folded
from xailogic.importers.overrides import library_classes
from xailogic.importers.pipeline_intake import with_intake
from xailogic.importers.steps import (
    Float32Steps,
    before_step,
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
    columns_of,
    with_columns,
)
from xailogic.importers.transformers import dense
from xailogic.models.model import Model, constant_model
from xailogic.rows.frames import Frame, is_frame


def acting_steps(pipeline: Any) -> list[Any]:
    """List the steps before the last that change a row, and refuse any that is not supported.

    A sampler in a Pipeline of imbalanced-learn acts only during `fit`, and is left out.
    """
    steps = [step for _, step in pipeline.steps[:-1]]
    if any(kind.__module__.startswith("imblearn.") for kind in library_classes(pipeline)):
        steps = [step for step in steps if not hasattr(step, "fit_resample")]
    require_known_steps(steps)
    return [step for step in steps if kind_of(step)]


def read_pipeline(pipeline: Any, context: Context) -> Imported:
    """Import a Pipeline of scikit-learn or imbalanced-learn."""
    if not (steps := acting_steps(pipeline)):
        return context.read(pipeline.steps[-1][1]).inside(pipeline)
    return read_chain(pipeline, steps, pipeline.steps[-1][1], context)


def read_scorecard(scorecard: Any, context: Context) -> Imported:
    """Import optbinning's Scorecard, which is a binning step followed by an estimator.

    The Scorecard passes its own metrics for special and missing values to that step.
    """
    require_fitted(scorecard, scorecard.estimator_ is not None)
    require_known_steps([scorecard.binning_process_])
    binning = copy.copy(scorecard.binning_process_)
    own_metrics = binning.binning_transform_params or {}
    default_metrics = {
        "metric_special": scorecard._metric_special,
        "metric_missing": scorecard._metric_missing,
    }
    binning.binning_transform_params = {
        name: default_metrics | own_metrics.get(name, {}) for name in binning.variable_names
    }
    return read_chain(scorecard, [binning], scorecard.estimator_, context)


def read_chain(whole: Any, steps: list[Any], last: Any, context: Context) -> Imported:
    """Import an object, `whole`, that runs some steps and then its `last` estimator."""
    source = Source.of(whole, stored_names(steps[0]) is not None)
    requested_tables: dict[int, list[ValueTable]] = {}

    def value_tables(width: int) -> list[ValueTable]:
        """Return the values of the last step's columns, and record that it asked for them."""
        if width not in requested_tables:
            requested_tables[width] = _value_tables(steps, source, context, width)
        return requested_tables[width]

    inner = _last_step(last, steps, replace(context, value_tables=value_tables))
    assert inner.source is not None
    if isinstance(inner, Unfolded):
        return folded(inner, steps, replace(source, labelling=inner.source.labelling), context)

    def fold(core: Model, in_float32: Float32Steps) -> Model:
        """Move the last step's model back through all the steps."""
        columns = _inputs(steps, columns_of(core), in_float32)
        model = with_columns(core, columns, input_names(steps[0]))
        if requested_tables:
            # The last step asked for the values of its columns, so it holds only on those.
            return context.narrowed(model, _dropped_inputs(steps, inner))
        return model

    source = replace(source, rounding=inner.source.rounding, labelling=inner.source.labelling)
    if inner.source.category_columns:
        features = fold(inner.model, ()).features
        source = replace(
            source,
            category_columns=[
                index for index, feature in enumerate(features) if feature.categories
            ],
        )
    imported = with_intake(steps, inner.model, fold, source, context.data)
    untested = [column for column in columns_of(imported.model) if not column.tests]
    # The categories of a dropped column may be confidential, so such columns are marked. Inside an
    # outer Pipeline a numeric column counts too, since that may have encoded categories as numbers.
    if any(column.feature.categories or context.value_tables for column in untested):
        imported = replace(imported, dropped=_dropped_inputs(steps, inner))
    if context.value_tables is not None:
        # A step of an outer Pipeline may yet tell an imputer's placeholder from NaN.
        return imported
    columns = [column.without_placeholders() for column in columns_of(imported.model)]
    return replace(imported, model=with_columns(imported.model, columns))


def _inputs(
    steps: list[Any], columns: TestedColumns, in_float32: Float32Steps = ()
) -> TestedColumns:
    """Move the tests of the steps' output columns back to their input columns."""
    for step in reversed(steps):
        columns = before_step(step, columns, in_float32)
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
    """Import the last step. If it needs data for its categories' names, transform the user's."""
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
    """Find, for each input, the values that it can give to the steps' `width` output columns.

    Running back a test that tells all values apart shows which inputs the steps divide into
    finitely many cells. One value from each cell is then run forwards.
    """
    outputs = [TestedColumn(Feature(""), {place: EVERY_VALUE}) for place in range(width)]
    columns, names = _inputs(steps, outputs), input_names(steps[0])
    model = constant_model(
        [replace(column.feature, name=name) for column, name in zip(columns, names, strict=True)]
    )
    tests = [
        test._replace(feature=index)
        for index, column in enumerate(columns)
        for test in column.tests.values()
    ]
    declared = context.finite_values(model)
    codes = list(map(threshold_codes, Space.of(model.features, tests).axes))
    for index, values in declared.items():
        if columns[index].is_continuous:
            missing = [np.nan] if model.features[index].accepts_missing else []
            codes[index] = np.append(values, missing)
    # Each step acts on one column at a time, so one table can run through all inputs at once.
    points = np.column_stack(
        [np.resize(input_codes, max(map(len, codes))) for input_codes in codes]
    )
    step_outputs = dense(output_of(steps, source_table(model, source, points))).astype(np.float64)
    tables = []
    for index, (name, column) in enumerate(zip(names, columns, strict=True)):
        places = sorted(number for number in column.tests if number >= 0)
        is_finite = index in declared or not column.is_continuous
        taken = step_outputs[: len(codes[index]), places] if is_finite else None
        tables.append(ValueTable(name, places, taken))
    return tables
