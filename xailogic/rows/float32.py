"""Rows in short number types, for a source that computes in the type of its input.

A model follows its source on float64. Next to a threshold, a scaler can round a float32 to the
other side. Such a value is read as the nearest float64 that the source treats alike.
An integer that the source casts to float32 is read as the result of that cast.
"""

import math
from collections.abc import Sequence

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import DataError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import RowForm

SHORT_INTEGERS = ("bool", "int8", "uint8", "int16", "uint16")
"""The types that numpy joins with float32 into float32, and not into float64."""


def as_float64(features: Sequence[Feature], points: Floats, form: RowForm) -> Floats:
    """Codes that the source treats, in float64, as it treats these ones in their own form."""
    if not form.types or set(form.types) <= {"float64", ""}:
        return points
    pairs = list(zip(features, form.types, strict=True))
    cast = [index for index, feature in enumerate(features) if feature.intake.cast]
    if cast and all(features[index].intake.casts(form, form.types[index]) for index in cast):
        numbers = [index for index in cast if not features[index].categories]
        points = points.copy()
        with np.errstate(over="ignore"):
            points[:, numbers] = points[:, numbers].astype(np.float32)
    rounded = [feature for feature in features if feature.float32]
    if not rounded or (form.container == "arrow" and rounded[0].intake.widens_arrow):
        return points
    # Which steps compute in float32 depends on the types of all the columns together.
    foreseen = all(kind == f.intake.narrow_type for f, kind in pairs if f.float32)
    return _widened(pairs, points, foreseen and form.container != "arrow")


def _widened(columns: Sequence[tuple[Feature, str]], points: Floats, foreseen: bool) -> Floats:
    any_single = any(kind == "float32" for _, kind in columns)
    points = points.copy()
    for (feature, kind), codes in zip(columns, points.T, strict=True):
        narrows = feature.intake.narrows_integers
        short = kind in SHORT_INTEGERS and (any_single or narrows)
        if feature.categories or not (short or kind in ("float16", "float32")):
            continue
        if kind == "float16" or (narrows and kind in ("int8", "uint8")):
            raise DataError(
                f"the source computes in float16 on {feature.name!r}, whose type is {kind};"
                " convert it to float32 or float64"
            )
        if not feature.float32:
            raise _unforeseen(feature)
        original = codes.copy()
        for low, high, *stand_in in feature.float32_differs:
            if (inside := (low < original) & (original <= high)).any():
                if not (foreseen and stand_in):
                    raise _unforeseen(feature)
                codes[inside] = stand_in[0]
    return points


def _unforeseen(feature: Feature) -> DataError:
    return DataError(
        f"the source may round {feature.name!r} differently in float32 and float64;"
        " pass float64, or load it with a pandas frame of these column types as data"
    )


def differences(
    double: Sequence[Condition], single: Sequence[Condition]
) -> tuple[tuple[float, ...], ...]:
    """A feature's `float32_differs`, from its conditions as each number type meets them."""
    edges = sorted({cut for condition in (*double, *single) for cut in condition.cuts})
    intervals = list(zip([-math.inf, *edges], [*edges, math.inf], strict=True))
    ours, theirs = _truths(double, edges), _truths(single, edges)
    ends: dict[int, list[float]] = {}
    for truth, (low, high) in zip(ours, intervals, strict=True):
        ends.setdefault(truth, []).extend([math.nextafter(low, math.inf), high])
    return tuple(
        (low, high, *sorted(ends.get(truth, ()), key=lambda end: abs(end - value))[:1])
        for (low, high), own, truth in zip(intervals, ours, theirs, strict=True)
        if own != truth and (value := _last_single(high)) > low
    )


def _truths(conditions: Sequence[Condition], edges: Sequence[float]) -> list[int]:
    """The conditions that hold in each interval between the edges, as a bit mask."""
    flips = dict.fromkeys(edges, 0)
    for number, condition in enumerate(conditions):
        for cut in condition.cuts:
            flips[cut] ^= 1 << number
    truths = [sum(condition.below << number for number, condition in enumerate(conditions))]
    for flipped in flips.values():
        truths.append(truths[-1] ^ flipped)
    return truths


def _last_single(limit: float) -> float:
    """The greatest float32 that is at most a number."""
    with np.errstate(over="ignore"):
        nearest = np.float32(min(limit, float(np.finfo(np.float32).max)))
    return float(nearest if float(nearest) <= limit else np.nextafter(nearest, -np.inf))
