"""Give each number of a linear model its range, and compare such a model with its source."""

import math
import numbers
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.display import enumerated
from xailogic.errors import ModelError
from xailogic.features.feature import Feature, locate
from xailogic.formats.population import read_population
from xailogic.importers.imported import Source
from xailogic.importers.tested_columns import TestedColumn, columns_of, with_columns
from xailogic.models.linear import Linear, Number
from xailogic.models.linear.form import LARGEST_TERM, ROUNDOFF
from xailogic.models.model import Model, altered

Ranges = Mapping[Any, tuple[float, float]]
"""For some features, by name or position, the least and the greatest value."""

_LARGEST = 1e30
"""The limit on the ends of a range."""


def with_ranges(model: Model, ranges: Ranges | None, data: Any) -> Model:
    """Return a linear model with a range for each number: as declared, as it was, or the data's.

    Any other model is returned as it is, since its answers hold for all numbers.
    """
    if not isinstance(ranges, Mapping | None):
        raise ModelError("ranges must map each feature's name to its least and greatest value")
    declared = {}
    for key, ends in (ranges or {}).items():
        index = locate(model.features, key)
        declared[index] = _checked(model.features[index], ends)
    if any(model.features[index].categories for index in declared):
        # A column that the source drops takes any value, until a range makes it a number.
        columns = [
            column.as_number() if index in declared and column.is_ignored else column
            for index, column in enumerate(columns_of(model))
        ]
        model = with_columns(model, columns)
    if not isinstance(body := model.inner.body, Linear):
        return model
    features = [model.inner.conditions[test].feature for test in body.tests[: len(body.numbers)]]
    found = {
        feature: replace(number, range=declared[feature], origin="declared")
        if feature in declared
        else number
        for feature, number in zip(features, body.numbers, strict=True)
    }
    lacking = [feature for feature, number in found.items() if not number.range]
    if lacking and data is not None:
        with warnings.catch_warnings():
            # The Explainer warns of unreadable rows, when it reads the data itself.
            warnings.simplefilter("ignore")
            of_data = read_population(data, model).about(None, lacking).ranges
        found |= {f: replace(found[f], range=of_data[f] or (), origin="data") for f in lacking}
    if names := [model.features[feature].name for feature in lacking if not found[feature].range]:
        raise ModelError(
            f"a linear model needs a range for {enumerated(names)}, since an unbounded number can"
            f" outweigh all others. Give the training data as data or --data, or declare each, as"
            f" in ranges={{{names[0]!r}: (0, 100)}} or --ranges"
        )
    for feature, number in found.items():
        _require_domain(model.features[feature], number)
    ranged = altered(model, body=replace(body, numbers=tuple(found.values())))
    # Arranging the model by feature refuses a weighted number that has categories.
    assert ranged.inner.linear is not None
    return ranged


def _checked(feature: Feature, ends: Any) -> tuple[float, float]:
    """Return a declared range as two floats, or refuse it."""
    if feature.categories and not TestedColumn(feature).is_ignored:
        raise ModelError(f"{feature.name!r} is categorical, so it has no range")
    given = list(ends) if isinstance(ends, list | tuple | np.ndarray) else []
    if len(given) != 2 or not all(isinstance(end, numbers.Real) for end in given):
        raise ModelError(f"the range of {feature.name!r} must be two numbers, not {ends!r:.60}")
    low, high = given
    if not -_LARGEST <= low <= high <= _LARGEST:
        raise ModelError(
            f"the range of {feature.name!r} must go from a low number to a high one, both within"
            f" {_LARGEST:g} of 0, and not from {low} to {high}"
        )
    if feature.integer and math.ceil(low) > high:
        raise ModelError(f"the range of {feature.name!r} holds no whole number")
    return float(low), float(high)


def _require_domain(feature: Feature, number: Number) -> None:
    """Refuse a range on which a feature's curve is not finite."""
    low, high = number.range
    if not (abs(number.curve(np.array([low, high]))) <= LARGEST_TERM).all():
        raise ModelError(
            f"the model cannot predict on all of {feature.name!r} from {low:g} to {high:g}, where a"
            " step is undefined or overflows; give it a narrower range in ranges or --ranges"
        )


def with_random_numbers(model: Model, probes: Floats) -> Floats:
    """Spread the weighted numbers of half the probes over several scales."""
    form, rng = model.inner.linear, np.random.default_rng(0)
    assert form is not None
    for feature in form.origins:
        drawn = rng.lognormal(0, 2, len(probes[::2])) + 1
        curve = form.curves.get(feature)
        usable = abs(curve(drawn)) < LARGEST_TERM if curve else True
        probes[::2, feature] = np.where(usable, drawn, probes[::2, feature])
    return probes


def agreement(model: Model, source: Source, rows: Callable[[], Any], points: Floats) -> Bools:
    """Tell for each row whether a linear model predicts what its source does, up to rounding.

    The rows may be in float32, so that type's rounding is allowed for.
    """
    form = model.inner.linear
    assert form is not None
    body, truth = form.body, model.inner.table.on(points)
    values = body.term_values(truth)
    scores = values @ body.weights + body.base
    # A curve errs by more roundings, and by an amount that does not shrink with its value.
    curve_size, curve_roundings = (1, 256) if form.curves else (0, 0)
    sizes = (abs(values) + curve_size) @ body.sizes + body.base_sizes + 1
    error = sizes * ROUNDOFF["float32"] * (min(body.roundings, 1000) + curve_roundings)

    def is_near(theirs: Array) -> Bools:
        low, high = body.link(scores - error), body.link(scores + error)
        # A probability may be computed as 1 minus another, and so has an absolute error too.
        is_probability = body.link.function not in ("identity", "exp") or body.link.calibrator
        slack = 1e-6 * (abs(high) + (1 if is_probability else 0))
        return np.asarray(
            ((low - slack <= theirs) & (theirs <= high + slack) | np.isinf(high)).all(axis=1)
        )

    theirs = source.labelling(source.predict(rows())).ravel()
    if model.inner.is_regressor:
        return is_near(theirs[:, None])
    labels = body.classify(scores)
    agrees = np.array([model.classes[a] == b for a, b in zip(labels, theirs.tolist(), strict=True)])
    for row in np.flatnonzero(~agrees):
        agrees[row] = not form.is_certain(scores[row], error[row] + 1e-5, [labels[row]])
    if source.probabilities is None or len(body.base) > 1 or body.link.function == "margin":
        return agrees
    probabilities = np.asarray(source.probabilities(rows())).reshape(len(points), -1)
    return np.asarray(agrees & is_near(probabilities[:, -1:]))
