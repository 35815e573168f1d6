"""The steps of a Pipeline: which are supported, and how each is run forwards and backwards."""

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
from xailogic.importers.tested_columns import TestedColumns, gathered
from xailogic.importers.transformers import through
from xailogic.models.model import Model

Singles = Collection[int]
"""The identities of the steps that compute in float32."""

CONTAINERS = ("Pipeline", "ColumnTransformer", "FeatureUnion")
ARITHMETIC: dict[str, Callable[[Any, TestedColumns, type], TestedColumns]] = {
    "FunctionTransformer": before_function,
    **transformers.ARITHMETIC,
}
_EXACT = transformers.EXACT | ENCODERS


def kind_of(step: Any) -> str | None:
    """The name of the supported class that a step derives from; None if it does nothing."""
    if step is None or isinstance(step, str):
        return None
    for kind in library_classes(step):
        package, name = kind.__module__.partition(".")[0], kind.__name__
        if f"{package}.{name}" in ENCODERS:
            return f"{package}.{name}"
        if package == "sklearn" and name in (*CONTAINERS, *ARITHMETIC, *_EXACT):
            return name
    raise ModelError(
        f"the step {type(step).__name__} is not supported. A step must act on one column at a time,"
        " and come from scikit-learn, category_encoders or optbinning. What mixes columns, as a"
        " ratio does, would load if it is computed before the Pipeline and given as a column"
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
    """The names of a fitted step's inputs, if it was fitted on a frame that had any."""
    if kind_of(step) == "Pipeline":
        return stored_names(next((part for _, part in step.steps if kind_of(part)), None))
    names = list(getattr(step, "variable_names", getattr(step, "feature_names_in_", ())))
    return list(map(str, names)) if names and all(isinstance(n, str) for n in names) else None


def input_names(step: Any) -> list[str]:
    return stored_names(step) or names_or_default(None, step.n_features_in_)


def before(step: Any, columns: TestedColumns, singles: Singles = ()) -> TestedColumns:
    """A fitted transformer's input columns, with the preimages of the tests of its outputs."""
    kind = kind_of(step)
    if kind is None:
        return columns
    if kind in _EXACT:
        return _EXACT[kind](step, columns)
    if kind in ARITHMETIC:
        return ARITHMETIC[kind](step, columns, np.float32 if id(step) in singles else np.float64)
    if kind == "Pipeline":
        for _, part in reversed(step.steps):
            columns = before(part, columns, singles)
        return columns
    found = []
    for name, part, places, outputs in branches(step):
        own = _unweighted(columns[outputs], (step.transformer_weights or {}).get(name))
        found.append((places, before(part, own, singles)))
    return gathered(step.n_features_in_, found)


def branches(step: Any) -> Iterator[tuple[str, Any, list[int], slice]]:
    """The parts that run side by side: each one's name, transformer, inputs and outputs."""
    if kind_of(step) == "ColumnTransformer":
        for name, part, _ in step.transformers_:
            if (outputs := step.output_indices_[name]).stop > outputs.start:
                yield name, part, step._transformer_to_input_indices[name], outputs
        return
    start, width = 0, step.n_features_in_
    for name, part in step.transformer_list:
        if part != "drop":
            same = kind_of(part) in (None, "FunctionTransformer")
            end = start + (width if same else len(part.get_feature_names_out()))
            yield name, part, list(range(width)), slice(start, end)
            start = end


def _unweighted(columns: TestedColumns, weight: float | None) -> TestedColumns:
    if weight is None:
        return columns
    if not weight > 0:
        raise ModelError(f"the transformer weight {weight} is not supported; it must be positive")
    return through(lambda rows: rows * weight, columns, np.float64)


def sample_row(model: Model, source: Source) -> Any:
    """One row that the steps accept."""
    point = [0.0 if feature.categories else 1.0 for feature in model.features]
    return source_table(model, source, np.array([point]))


def output_of(steps: list[Any], rows: Any) -> Any:
    # A sample row may overflow a steep power, and only the type of its output is wanted.
    with library("sklearn", "a Pipeline").config_context(assume_finite=True):
        for step in steps:
            rows = step.transform(rows) if kind_of(step) else rows
    return rows
