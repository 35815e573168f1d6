"""Rows in short number types, for a source that computes in the type of its input.

A model agrees with its source on float64 values. Given a float32, a scaler in front of the trees
rounds differently, and can push a value that is next to a threshold to the other side. Such a value
is read as the nearest float64 that the source treats in the same way. Likewise, an integer that the
source casts to float32 is read as the result of that cast.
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

_Column = tuple[Feature, str]
"""A feature, and the name of the type in which its values are given."""


def as_float64(features: Sequence[Feature], points: Floats, form: RowForm) -> Floats:
    """Return float64 codes that the source treats as it treats these in their own column types."""
    if not form.types or set(form.types) <= {"float64", ""}:
        return points
    columns = list(zip(features, form.types, strict=True))
    for index, (feature, type_name) in enumerate(columns):
        if feature.intake.wraps and type_name.startswith(("int", "uint")):
            _refuse_overflow(feature, type_name, points[:, index])
    cast = [index for index, feature in enumerate(features) if feature.intake.cast]
    if cast and all(features[index].intake.casts(form, form.types[index]) for index in cast):
        numeric = [index for index in cast if not features[index].categories]
        points = points.copy()
        with np.errstate(over="ignore"):
            points[:, numeric] = points[:, numeric].astype(np.float32)
    in_float32 = [(feature, type_name) for feature, type_name in columns if feature.float32]
    if not in_float32 or (form.container == "arrow" and in_float32[0][0].intake.widens_arrow):
        return points
    # Which steps compute in float32 depends on the types of all the columns together. So each
    # feature's `float32_differs` holds only for the types that the importer worked it out for.
    types_as_imported = form.container != "arrow" and all(
        type_name == feature.intake.narrow_type for feature, type_name in in_float32
    )
    return _with_equivalents(columns, points, types_as_imported)


def _refuse_overflow(feature: Feature, type_name: str, values: Floats) -> None:
    """Refuse integers on which the source's arithmetic in their own type would wrap around."""
    limits, results = np.iinfo(type_name), values
    for step in feature.intake.wraps:
        function, _, factor = step.partition(" ")
        results = results * float(factor) if factor else getattr(np, function)(results)
        overflows = (results < float(limits.min)) | (results >= float(limits.max + 1))
        if overflows.any():
            raise DataError(
                f"{feature.name!r} is {values[overflows][0]:.0f} as {type_name}, on which the"
                f" Pipeline's {'weight' if factor else function} overflows; give it as a float"
            )


def _with_equivalents(columns: Sequence[_Column], points: Floats, as_imported: bool) -> Floats:
    """Replace each value that float32 arithmetic routes differently by its float64 equivalent."""
    any_float32 = any(type_name == "float32" for _, type_name in columns)
    points = points.copy()
    for (feature, type_name), codes in zip(columns, points.T, strict=True):
        narrows = feature.intake.narrows_integers
        becomes_short_float = type_name in SHORT_INTEGERS and (any_float32 or narrows)
        is_short = becomes_short_float or type_name in ("float16", "float32")
        if feature.categories or feature.intake.dropped or not is_short:
            continue
        if type_name == "float16" or (narrows and type_name in ("int8", "uint8")):
            raise DataError(
                f"the source computes in float16 on {feature.name!r}, whose type is {type_name};"
                " convert it to float32 or float64"
            )
        if not feature.float32:
            raise _unknown_rounding(feature)
        original = codes.copy()
        for low, high, *equivalent in feature.float32_differs:
            inside = (low < original) & (original <= high)
            if inside.any():
                if not (as_imported and equivalent):
                    raise _unknown_rounding(feature)
                codes[inside] = equivalent[0]
    return points


def _unknown_rounding(feature: Feature) -> DataError:
    return DataError(
        f"the source may round {feature.name!r} differently in float32 and float64;"
        " pass float64, or load it with a pandas frame of these column types as data"
    )


def differences(
    double: Sequence[Condition], single: Sequence[Condition]
) -> tuple[tuple[float, ...], ...]:
    """Work out a feature's `float32_differs`.

    `double` are the feature's conditions as float64 values meet them, and `single` are the same
    conditions as float32 values do. Their cuts divide the line into intervals. The result has each
    interval that holds a float32 and in which the two disagree.
    """
    cuts = sorted({cut for condition in (*double, *single) for cut in condition.cuts})
    intervals = list(zip([-math.inf, *cuts], [*cuts, math.inf], strict=True))
    in_float64, in_float32 = _truths(double, cuts), _truths(single, cuts)
    ends_by_truth: dict[int, list[float]] = {}
    for truth, (low, high) in zip(in_float64, intervals, strict=True):
        ends_by_truth.setdefault(truth, []).extend([math.nextafter(low, math.inf), high])
    found = []
    for (low, high), truth64, truth32 in zip(intervals, in_float64, in_float32, strict=True):
        if truth64 == truth32 or _greatest_float32(high) <= low:
            continue
        value = _greatest_float32(high)
        nearest_first = sorted(ends_by_truth.get(truth32, ()), key=lambda end: abs(end - value))
        found.append((low, high, *nearest_first[:1]))
    return tuple(found)


def _truths(conditions: Sequence[Condition], cuts: Sequence[float]) -> list[int]:
    """Return, for each interval between the cuts, a bit mask of the conditions that hold in it."""
    flipped_at = dict.fromkeys(cuts, 0)
    for number, condition in enumerate(conditions):
        for cut in condition.cuts:
            flipped_at[cut] ^= 1 << number
    truths = [sum(1 << number for number, condition in enumerate(conditions) if condition.below)]
    for flipped in flipped_at.values():
        truths.append(truths[-1] ^ flipped)
    return truths


def _greatest_float32(limit: float) -> float:
    """Return the greatest float32 that is at most a number."""
    with np.errstate(over="ignore"):
        nearest = np.float32(min(limit, float(np.finfo(np.float32).max)))
    return float(nearest if float(nearest) <= limit else np.nextafter(nearest, -np.inf))
