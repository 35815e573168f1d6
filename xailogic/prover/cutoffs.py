"""Gather the evidence for an answer about a range of an output.

The output is a regressor's value, or the probability of a class. The answer is restated for a
*cut model*, which has one class for outside the range and one for inside it, and is then proved
like any other. See `certificates/core/cutoffs.py`.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from xailogic.backends.workspace import Workspace
from xailogic.certificates.core import cutoffs as core
from xailogic.certificates.core.parsing import require
from xailogic.models.linear import Linear
from xailogic.models.model import Model, altered
from xailogic.models.outputs import scored
from xailogic.models.regression import Cutoff, Output
from xailogic.models.sums import Cutoffs, Ensemble
from xailogic.prover.proofs import as_checked
from xailogic.prover.statements import Asked, Statement
from xailogic.results import OutputRangeResult, Result
from xailogic.results.claims import Claim


def has_range(result: Result) -> bool:
    """Tell whether a result is about a range of an output, and not about its model's classes."""
    return "cut-off" in result.question or (
        isinstance(result, OutputRangeResult) and "never" not in result.question
    )


def with_range(
    source: Workspace | Model, result: Result, prove: Callable[[Workspace | Model, Result], Claim]
) -> Claim:
    """Restate a result for the model that its range makes, have it proved, and add the range."""
    model = source.model if isinstance(source, Workspace) else source
    question, checked = dict(result.question), as_checked(model)
    if isinstance(result, OutputRangeResult):
        label = question.pop("label", None)
        low, high = result.low_bound, result.high_bound
        if model.inner.linear is not None and low is not None and high is not None:
            low, high = _with_rounding(model, result, label, low, high)
        cutoff = Cutoff(low, high, label, inclusive=True)
        require(len(result.witnesses) == 2, "time ran out before both ends had a witness")
    else:
        cutoff = Cutoff(**question.pop("cut-off"))
    index = None if cutoff.label is None else model.inner.class_index(cutoff.label)
    ends = {"low": cutoff.above, "high": cutoff.below, "inclusive": cutoff.inclusive}
    within = {**ends, "class": None if index is None else checked.classes[index]}
    cut_model = _cut_model(model, core.read_range(checked, within))
    witnesses: list[Any] = []
    if isinstance(result, OutputRangeResult):
        kept = {
            key: option for key, option in question.items() if key not in ("at_least", "at_most")
        }
        question = {**kept, "never": cut_model.classes[0]}
        witnesses = list(map(Statement(cut_model, Asked({})).instance, result.witnesses))
    if "target" in question:
        question["target"] = cut_model.classes[1]
    prediction = None
    if result.row is not None:
        point = Statement(cut_model, Asked({}, result.row)).read_row().point
        prediction = cut_model.classes[cut_model.inner.decide(point[None]).item(0)]
    with ExitStack() as stack:
        if isinstance(source, Workspace):
            source = stack.enter_context(closing(source.variant(cut_model)))
        restated = replace(result, question=question, prediction=prediction)
        inner_claim = prove(source if isinstance(source, Workspace) else cut_model, restated)
    kind = "output-range" if witnesses else "cut-off"
    claim = {"kind": kind, "range": within, "claim": inner_claim, "witnesses": witnesses}
    core.statement(checked, claim, "")
    return claim


def _with_rounding(
    model: Model, result: OutputRangeResult, label: Any, low: float, high: float
) -> tuple[float, float]:
    """Widen a linear model's range by the source's rounding, which the checker allows for."""
    form, output = model.inner.linear, Output.of(model, label)
    assert form is not None
    is_single = form.body.arithmetic == "float32"
    # In float64, the room also covers how near to an end the search came.
    moves = form.band(form.ranges).item() * (8 if is_single else 1e5) * np.array([-1, 1])
    for witness in result.witnesses:
        outputs = output.of_scores(form.scores(model.inner.columns.row(witness).point) + moves)
        low, high = min(low, outputs.min().item()), max(high, outputs.max().item())
    size = max(abs(low), abs(high)) if model.inner.is_regressor else 1.0
    room = (1e-5 if is_single else 1e-9) * size
    return low - room, high + room


@lru_cache(maxsize=2)
def _cut_model(model: Model, within: core.Range) -> Model:
    """Build the library's form of the model that the checker derives for a range."""
    derived, body = (
        core.derived(as_checked(model), within),
        scored(model.inner.body) or model.inner.body,
    )
    assert isinstance(body, Ensemble | Linear)
    saved = derived.saved["body"]["cutoffs"]
    cutoffs = Cutoffs(tuple(saved["cuts"]), tuple(saved["labels"]), saved["output"], of_value=True)
    return altered(model, classes=tuple(derived.classes), body=replace(body, cutoffs=cutoffs))
