"""Turning a regressor's value or a class's probability into two classes, by a cut-off.

A *score* is a sum of leaves, and an *output* is what the library makes of it, such as a probability
(see `Link`). The output never falls as its score rises. So a cut-off on the output is moved exactly
onto the score, by bisection in the library's own arithmetic.
"""

import math
import numbers
import re
from collections.abc import Hashable
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np

from xailogic.arrays import Array, Floats
from xailogic.errors import ModelError, QueryError
from xailogic.features.floats import last_score
from xailogic.models.body import Body
from xailogic.models.combinations import Combination
from xailogic.models.combinations.one_sum import as_combination, as_one_sum
from xailogic.models.linear import Linear
from xailogic.models.model import Model, altered
from xailogic.models.output_names import UNNAMED, marker, regressor_name
from xailogic.models.sums import Cutoffs, Ensemble, Link, Scored, ScoredTree

Booster = TypeVar("Booster", bound=Ensemble | Linear)

REGRESSION = marker()
"""The classes that an importer gives a regressor. `load` may then name its output."""
NOT_LINEAR = (
    "the probability of one class among several is not linear in the features; fit a model of that"
    " class against the rest"
)
_RANGE = re.compile(r"(?:not \()?(?:\S+ < )?(output|P\(.*\)) [<>]=? \S+", re.DOTALL)
"""Matches the name that `with_cutoff` gives a class. Group 1 is the name of the output."""


def scored(body: Body) -> Scored | None:
    """Return the body as one that has floating-point scores, or None if it has none."""
    if isinstance(body, ScoredTree):
        return body.scored
    return body if isinstance(body, Scored) else None


def with_link(body: Body) -> Scored | Linear | None:
    """Return the body as one that has a link and cut-offs, which a linear model has too."""
    return body if isinstance(body, Linear) else scored(body)


def binary_cutoffs(link: Link, base: Array, level: float = 0.5) -> Cutoffs:
    """Return the cut-off that gives the second class where the only output is above `level`."""
    start = last_score(lambda scores: link(scores[:, None])[:, 0] <= level, base)
    return _interval(start, math.inf, (0, 1), 0)


def within_classes(body: Booster, classes: tuple[Hashable, ...]) -> Booster:
    """Make a booster that was fitted on a single class always give it.

    Such a booster is stored with the rule for two classes. Any other is returned unchanged.
    """
    return replace(body, cutoffs=Cutoffs((), (0,))) if len(classes) == 1 else body


def with_cutoff(
    model: Model, above: float | None = None, below: float | None = None, label: object = None
) -> Model:
    """Build a model whose second class says that an output is above a value, below one, or both.

    The output is a regressor's value, or the probability of the class `label`, which by default is
    the second of two. Both comparisons are strict.
    """
    for value in (above, below):
        if value is not None and not (isinstance(value, numbers.Real) and math.isfinite(value)):
            raise QueryError(f"a cut-off must be a finite number, not {value!r}")
    if above is None and below is None:
        raise QueryError("give a cut-off for the output: above, below or both")
    if above is not None and below is not None and above >= below:
        raise QueryError(f"no output is above {above} and below {below}")
    if is_cut(model):
        raise QueryError("the model has a cut-off already; load its source with the new one")
    if (value_name := regressor_name(model.classes)) is not None:
        if label is not None:
            raise QueryError(f"a regressor has no class {label!r}")
        index, name = 0, value_name
    else:
        if label is None and len(model.classes) != 2:
            raise QueryError(f"say whose probability to cut: label is one of {list(model.classes)}")
        index = 1 if label is None else model.inner.class_index(label)
        name = f"P({model.classes[index]})"
        if outside := [v for v in (above, below) if v is not None and not 0 <= v <= 1]:
            raise QueryError(f"a probability lies between 0 and 1, and {outside[0]} does not")
    classes: tuple[Hashable, ...]
    if below is None:
        classes = (f"{name} <= {above}", f"{name} > {above}")
    elif above is None:
        classes = (f"{name} >= {below}", f"{name} < {below}")
    else:
        classes = (f"not ({above} < {name} < {below})", f"{above} < {name} < {below}")
    low, high = -math.inf if above is None else above, math.inf if below is None else below
    cut = between(model, index, float(low), float(high), classes)
    if value_name not in (None, UNNAMED):
        return marked_as_value(cut, classes)
    is_first_of_two = len(model.classes) == 2 and index == 0
    return _marked_descending(cut) if is_first_of_two else cut


def _marked_descending(model: Model) -> Model:
    """Record that the first of two classes' probability was cut."""
    body = with_link(model.inner.body)
    if body is None or body.cutoffs is None:
        return model
    cutoffs = replace(body.cutoffs, descending=True)
    return _with_scores(model, replace(body, cutoffs=cutoffs), model.classes)


def _outputs_named(model: Model) -> set[str]:
    """Return the outputs that the names of the classes mention, such as "P(bad)"."""
    return {found[1] for name in model.classes if (found := _RANGE.fullmatch(str(name)))}


def cuts_value(model: Model) -> bool:
    """Tell whether a model's classes are ranges of a regressor's value."""
    if "output" in _outputs_named(model):
        return True
    body = with_link(model.inner.body)
    return body is not None and body.cutoffs is not None and body.cutoffs.of_value


def renamed(model: Model, classes: tuple[Hashable, ...]) -> Model:
    """Return the model with other class names. It still knows if it cuts a regressor's value."""
    if model.inner.is_regressor:
        raise ModelError("a regressor has no classes to name; give output_name, or a cut-off")
    is_value = cuts_value(model)
    return marked_as_value(model, classes) if is_value else altered(model, classes=classes)


def marked_as_value(model: Model, classes: tuple[Hashable, ...]) -> Model:
    """Give a model new class names, and record that its cut-offs are on a regressor's value."""
    body = with_link(model.inner.body)
    if body is None or body.cutoffs is None:
        return altered(model, classes=classes)
    return _with_scores(model, replace(body, cutoffs=replace(body.cutoffs, of_value=True)), classes)


def _with_scores(model: Model, scores: Scored | Linear, classes: tuple[Hashable, ...]) -> Model:
    """Give a model other scores and classes, in the simplest kind of body that holds them."""
    if isinstance(scores, Linear):
        return altered(model, classes=classes, body=scores)
    if isinstance(model.inner.body, ScoredTree):
        return altered(model, classes=classes, body=ScoredTree.of(cast(Ensemble, scores)))
    return altered(model, classes=classes, body=as_one_sum(scores))


def is_cut(model: Model) -> bool:
    """Tell whether a model's classes are ranges of an output, and so have no probability."""
    if _outputs_named(model) or cuts_value(model):
        return True
    # Renamed classes have a probability only if it is the source's, as under a decision threshold.
    body = with_link(model.inner.body)
    if body is None or body.cutoffs is None:
        return False
    rule, scores = body.cutoffs, len(body.base)
    rising = rule.labels[-1] == (rule.output if scores > 1 else 1)
    return scores > 2 or len(rule.cuts) > 1 or (len(rule.cuts) == 1 and not rising)


def between(
    model: Model,
    index: int,
    low: float,
    high: float,
    classes: tuple[Hashable, ...],
    labels: tuple[int, int] = (0, 1),
) -> Model:
    """Build a model that gives `labels[1]` where an output lies strictly between two values.

    The output is that of the class `index`. Elsewhere the model gives `labels[0]`. Both labels are
    indices into the new `classes`.
    """
    body = with_link(model.inner.body)
    if isinstance(body, Linear) and body.link.function == "margin":
        raise ModelError(
            "the model gives no probability; put it under CalibratedClassifierCV(ensemble=False)"
        )
    if body is None or body.link.function == "margin":
        raise ModelError("the model has no probability that a cut-off on one sum of trees decides")
    if body.link.function in ("softmax", "logits"):
        if isinstance(body, Linear):
            raise ModelError(NOT_LINEAR)
        if not isinstance(body, Ensemble):
            raise ModelError("a softmax of several models' outputs is not monotone in each sum")
        body = Combination.of_softmax(body, Cutoffs((), (0,)))
    elif isinstance(body, Ensemble) and body.link.calibrator is not None:
        body = as_combination(body)
    single = len(body.base) == 1
    # With one score for two classes, the first class's probability falls as the score rises.
    falling = single and len(model.classes) == 2 and index == 0
    score = 0 if single else index

    def output(scores: Array) -> Floats:
        """Compute the wanted output from values of its score."""
        link = body.link
        if falling and link.function == "samme":
            return link(-scores[:, None])[:, 0]
        values = link(np.repeat(scores[:, None], len(body.base), axis=1))[:, score]
        return (1 - values if falling else values).astype(np.float64)

    if falling:
        start = last_score(lambda s: output(s) >= high, body.base)
        end = last_score(lambda s: output(s) > low, body.base)
    else:
        start = last_score(lambda s: output(s) <= low, body.base)
        end = last_score(lambda s: (output(s) < high) | math.isinf(high), body.base)
    cut = replace(body, cutoffs=_interval(start, end, labels, score))
    return _with_scores(model, cut, classes)


def _interval(start: float, end: float, labels: tuple[int, int], score: int) -> Cutoffs:
    """Return cut-offs that give the second label where `start < score <= end`."""
    outside, inside = labels
    if start >= end:
        return Cutoffs((), (outside,), score)
    cuts, by_interval = [], [inside]
    if math.isfinite(start):
        cuts.append(start)
        by_interval.insert(0, outside)
    if math.isfinite(end):
        cuts.append(end)
        by_interval.append(outside)
    return Cutoffs(tuple(cuts), tuple(by_interval), score)
