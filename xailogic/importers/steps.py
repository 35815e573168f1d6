"""Recognise the steps of a Pipeline, and run each forwards on rows or backwards on tests.

A *test* is one of the model's conditions on a column. To run a step backwards is to turn each test
of its outputs into the equivalent test of its inputs (see `tested_columns.py`).
"""

import numbers
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.importers import transformers
from xailogic.importers.differential import source_table
from xailogic.importers.encoders import ENCODERS
from xailogic.importers.function_transformers import before_function
from xailogic.importers.imported import Source, library, names_or_default
from xailogic.importers.overrides import library_classes, require_no_overrides
from xailogic.importers.tested_columns import TestedColumns, merged_branches
from xailogic.importers.transformers import before_monotone
from xailogic.models.model import Model

Float32Steps = Collection[int]
"""The `id` of each step that computes in float32."""

CONTAINERS = ("Pipeline", "ColumnTransformer", "FeatureUnion")
"""The steps that are made of other steps."""
ARITHMETIC: dict[str, Callable[[Any, TestedColumns, type], TestedColumns]] = {
    "FunctionTransformer": before_function,
    **transformers.ARITHMETIC,
}
"""How to run back each step that rounds in the float type of its input, by its class's name."""
_EXACT = transformers.EXACT | ENCODERS
"""How to run back each of the other steps that are not containers."""


def kind_of(step: Any) -> str | None:
    """Return the name of the supported class that a step derives from.

    Returns None for a step that does nothing, such as "passthrough". Raises a ModelError for a step
    that is not supported.
    """
    if step is None or isinstance(step, str):
        return None
    for kind in library_classes(step):
        package, name = kind.__module__.partition(".")[0], kind.__name__
        if f"{package}.{name}" in ENCODERS:
            return f"{package}.{name}"
        if package == "sklearn" and name in (*CONTAINERS, *ARITHMETIC, *_EXACT):
            return name
    raise ModelError(
        f"the step {type(step).__name__} is not supported. To be read exactly, a step must act on"
        " one column at a time, and come from scikit-learn, category_encoders or optbinning"
    )


def require_known_steps(steps: Iterable[Any]) -> None:
    """Raise a ModelError if a step, at any depth, is unsupported or overrides how it transforms."""
    for step in steps:
        require_no_overrides(step)
        if kind_of(step) == "Pipeline":
            require_known_steps(part for _, part in step.steps)
        elif kind_of(step) in CONTAINERS:
            require_known_steps(part for _, part, _, _ in branches(step))


def stored_names(step: Any) -> list[str] | None:
    """Return the names of a step's inputs, or None unless it was fitted on named columns."""
    if kind_of(step) == "Pipeline":
        return stored_names(next((part for _, part in step.steps if kind_of(part)), None))
    names = list(getattr(step, "variable_names", getattr(step, "feature_names_in_", ())))
    return list(map(str, names)) if names and all(isinstance(n, str) for n in names) else None


def input_names(step: Any) -> list[str]:
    """Return the names of a step's inputs, which are x0, x1, and so on if it stores none."""
    return stored_names(step) or names_or_default(None, step.n_features_in_)


def before_step(step: Any, columns: TestedColumns, in_float32: Float32Steps = ()) -> TestedColumns:
    """Run a step backwards: from its output columns with their tests, return its input columns."""
    kind = kind_of(step)
    if kind is None:
        return columns
    if kind in _EXACT:
        return _EXACT[kind](step, columns)
    if kind in ARITHMETIC:
        return ARITHMETIC[kind](step, columns, _float_type(step, in_float32))
    if kind == "Pipeline":
        for _, part in reversed(step.steps):
            columns = before_step(part, columns, in_float32)
        return columns
    branch_inputs = []
    for name, part, places, outputs in branches(step):
        weight = (step.transformer_weights or {}).get(name)
        unweighted = _unweighted(columns[outputs], weight, _float_type(part, in_float32))
        branch_inputs.append((places, before_step(part, unweighted, in_float32)))
    return merged_branches(step.n_features_in_, branch_inputs)


def _float_type(step: Any, in_float32: Float32Steps) -> type:
    """Return the float type in which a step computes, and in which its output is weighted."""
    return np.float32 if id(step) in in_float32 else np.float64


def branches(step: Any) -> Iterator[tuple[str, Any, list[int], slice]]:
    """Yield the parts of a ColumnTransformer or a FeatureUnion, which run side by side.

    Each is its name, its transformer, the positions of its inputs, and the slice of its outputs.
    """
    if kind_of(step) == "ColumnTransformer":
        for name, part, _ in step.transformers_:
            if (outputs := step.output_indices_[name]).stop > outputs.start:
                yield name, part, step._transformer_to_input_indices[name], outputs
        return
    start, width = 0, step.n_features_in_
    for name, part in step.transformer_list:
        if part != "drop":
            keeps_width = kind_of(part) in (None, "FunctionTransformer")
            end = start + (width if keeps_width else len(part.get_feature_names_out()))
            yield name, part, list(range(width)), slice(start, end)
            start = end


def _unweighted(columns: TestedColumns, weight: float | None, kind: type) -> TestedColumns:
    """Return the columns before a container multiplies one branch's outputs by a weight."""
    if weight is None:
        return columns
    if not weight > 0:
        raise ModelError(f"the transformer weight {weight} is not supported; it must be positive")
    inputs = before_monotone(lambda rows: rows * weight, columns, kind)
    if not isinstance(weight, numbers.Integral):
        return inputs
    # A whole weight leaves integers in their own type, in which they can overflow.
    return [
        column.with_intake(wraps=(f"times {weight:d}", *output.feature.intake.wraps))
        for column, output in zip(inputs, columns, strict=True)
    ]


def sample_row(model: Model, source: Source) -> Any:
    """Return a table of one row that the source accepts."""
    point = [0.0 if feature.categories else 1.0 for feature in model.features]
    return source_table(model, source, np.array([point]))


def output_of(steps: list[Any], rows: Any) -> Any:
    """Run rows forwards through some steps."""
    # A sample row may overflow a steep power, and only the type of its output is wanted.
    with library("sklearn", "a Pipeline").config_context(assume_finite=True):
        for step in steps:
            rows = step.transform(rows) if kind_of(step) else rows
    return rows
