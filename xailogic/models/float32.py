"""Rows in float32, for a source that computes in the number type of its input.

A model follows its source on float64. Next to a threshold, a scaler can round a float32 to the
other side. Such a value is read as the nearest float64 that the source treats alike.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xailogic.errors import DataError
from xailogic.models.arrays import Floats
from xailogic.models.conditions import Condition
from xailogic.models.features import Feature


def type_name(dtype: Any) -> str:
    """A column type in lower case. It is "float32" if scikit-learn would compute in that."""
    name = str(dtype).lower()
    if type(dtype).__name__ == "Float32Dtype":
        return "float64"
    return "float32" if name == "float" else name


def widened(features: Sequence[Feature], points: Floats, types: Sequence[str]) -> Floats:
    """Codes that the source treats as it treats these ones in columns of these types."""
    given = [name == "float32" for name in types]
    if not any(given):
        return points
    pairs = list(zip(features, given, strict=True))
    # Which steps compute in float32 depends on the types of all the columns together.
    foreseen = all(single for feature, single in pairs if feature.float32)
    points = points.copy()
    for (feature, single), codes in zip(pairs, points.T, strict=True):
        if single and feature.kind == "numeric" and not feature.float32:
            raise _unforeseen(feature)
        original = codes.copy()
        for low, high, *stand_in in feature.float32_differs if single else ():
            if (inside := (low < original) & (original <= high)).any():
                if not (foreseen and stand_in):
                    raise _unforeseen(feature)
                codes[inside] = stand_in[0]
    return points


def _unforeseen(feature: Feature) -> DataError:
    return DataError(
        f"the source may round {feature.name!r} differently in float32 and float64;"
        " pass float64, or load it with rows of these column types as data"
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
