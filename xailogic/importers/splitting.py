"""Split a Pipeline after one of its steps, into the steps that are run and the rest that is read.

The steps of a nested Pipeline count as the outer one's own, under names such as "prepare__ratio".
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from xailogic.errors import ModelError
from xailogic.importers.overrides import library_classes, require_no_overrides

_INNER_ESTIMATOR = {
    "BaseSearchCV": ("best_estimator_",),
    "BaseThresholdClassifier": ("estimator_", "estimator"),
    "FrozenEstimator": ("estimator",),
    "TransformedTargetRegressor": ("regressor_",),
}
"""The wrappers that hand their rows to one estimator, with the attributes that may hold it."""


@dataclass(frozen=True)
class Split:
    """One way to split a Pipeline."""

    name: str
    """The name of the last step that is run."""
    head: list[Any]
    """The steps that are run."""
    tail: Any
    """The estimator that predicts from their output what the whole source predicts."""


def split_after(source: Any, name: object) -> Split:
    """Split a Pipeline, or a wrapper around one, after the step of this name."""
    all_splits = list(splits(source))
    if not all_splits:
        raise ModelError(
            f"after= names a step of a Pipeline, but this {type(source).__name__} is no Pipeline"
            " with a step before its last"
        )
    exact = [split for split in all_splits if split.name == name]
    nested = [split for split in all_splits if split.name.endswith(f"__{name}")]
    if exact or len(nested) == 1:
        return (exact or nested)[0]
    names = ", ".join(repr(split.name) for split in all_splits)
    raise ModelError(f"after= must name a step before the last, and {name!r} is not among {names}")


def splits(source: Any) -> Iterator[Split]:
    """Yield every way to split a source, from the one that runs the fewest steps."""
    kinds = [kind.__name__ for kind in library_classes(source)]
    if "Pipeline" in kinds:
        require_no_overrides(source)
        yield from _pipeline_splits(source)
    for kind in _INNER_ESTIMATOR.keys() & kinds:
        require_no_overrides(source)
        attribute = next((name for name in _INNER_ESTIMATOR[kind] if name in vars(source)), "")
        for inner in splits(vars(source).get(attribute)):
            wrapper = copy.copy(source)
            vars(wrapper)[attribute] = inner.tail
            is_plain = kind in ("BaseSearchCV", "FrozenEstimator")
            yield Split(inner.name, inner.head, inner.tail if is_plain else wrapper)


def _pipeline_splits(pipeline: Any) -> Iterator[Split]:
    """Yield a Pipeline's splits in order, with those inside a nested step coming first."""
    *steps, (last_name, last) = pipeline.steps
    has_samplers = any(
        kind.__module__.startswith("imblearn.") for kind in library_classes(pipeline)
    )

    def acts(step: Any) -> bool:
        """Tell whether a step changes a row. A sampler acts only during `fit`."""
        is_sampler = has_samplers and hasattr(step, "fit_resample")
        return not (step is None or isinstance(step, str) or is_sampler)

    def tail(rest: list[tuple[str, Any]]) -> Any:
        """Return the estimator that runs these steps and then the Pipeline's last one."""
        if not any(acts(step) for _, step in rest):
            return last
        shorter = copy.copy(pipeline)
        shorter.steps = [*rest, (last_name, last)]
        return shorter

    head: list[Any] = []
    for place, (name, step) in enumerate(steps):
        later = steps[place + 1 :]
        for inner in splits(step):
            rest = [(name, inner.tail), *later]
            yield Split(f"{name}__{inner.name}", [*head, *inner.head], tail(rest))
        head = [*head, step] if acts(step) else head
        if head:
            yield Split(name, head, tail(later))
    for inner in splits(last):
        yield Split(f"{last_name}__{inner.name}", [*head, *inner.head], inner.tail)
