"""Writing a box as a rule: as text for a reader, and as a formula for `check_rule`.

Bounds are rounded inwards, so that every instance that meets the text lies in the box. They keep as
many digits as it takes for every row of the box to meet the text too.
"""

import json
import math
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np

from xailogic.algorithms.covering.table import Table
from xailogic.arrays import Bools, Floats
from xailogic.encode.knowledge import Box
from xailogic.features.dates import time_at
from xailogic.features.extents import Extent, Interval, first_above, plain
from xailogic.features.feature import Feature
from xailogic.features.float32_safe import as_written, float32_safe_range
from xailogic.population.population import Population
from xailogic.results.rules import ClassRule

_MOST_PLACES = 340
"""With so many decimal places, every float64 is written exactly."""


def as_read(features: Sequence[Feature], points: Floats) -> tuple[Floats, list[int]]:
    """Return some rows as a person reads them, and the features in which that changes a value.

    A float32 column holds 1.7 as 1.70000005, and a reader takes it to meet "at most 1.7".
    """
    read = points.copy()
    for index, feature in enumerate(features):
        if feature.kind != "numeric" or feature.integer:
            continue
        column = read[:, index] = as_written(feature, points[:, index])
        has_fraction = (column == points[:, index]) & (column != np.round(column))
        distinct, which = np.unique(column[has_fraction], return_inverse=True)
        if (singles := distinct.astype(np.float32)).tolist() == distinct.tolist():
            read[has_fraction, index] = singles.astype(str).astype(np.float64)[which]
    return read, np.flatnonzero(((read != points) & ~np.isnan(points)).any(axis=0)).tolist()


def worded(
    table: Table,
    box: Box,
    target: Bools,
    decimals: Sequence[int | None],
    outcome: str,
    float32_safe: Collection[int] = (),
    population: Population | None = None,
) -> tuple[ClassRule, Bools]:
    """Write a box as a rule that is not yet called proved, and mark the rows that meet its text.

    `decimals` has the decimal places with which the data writes each feature. The bounds of the
    features in `float32_safe` move inwards until they hold in float32 too. With a `population`,
    so do the bounds that lie beside one of its special codes.
    """
    conditions, formulas, needs_float64 = [], [], False
    inside, meets_text = table.inside(box), np.ones(len(table), dtype=bool)
    for feature, cells in sorted(box.items()):
        axis = table.space.axes[feature]
        extent, places = axis.extent(cells), decimals[feature]
        if feature in float32_safe:
            extent = _float32_safe(extent)
        if extent.intervals:
            column = table.points[:, feature]
            held = column[inside & _in_extent(extent, column)]
            if population and feature in population.beside_codes:
                codes, beside = population.special_codes[feature], population.beside_codes[feature]
                clearer = _clear_of_codes(extent, codes, beside)
                extent = clearer if _in_extent(clearer, held).all() else extent
            places = places_covering(extent, None, held, places)
            needs_float64 |= extent.needs_float64(None, places)
            intervals = extent.printed_intervals(None, places)
            meets_text &= np.where(np.isnan(column), extent.missing, meets(column, intervals))
        else:
            meets_text &= table.meets(feature, cells)
        conditions.append(extent.describe(None, places))
        formulas.append(_formula(extent, places))
    rows = int(meets_text.sum())
    exceptions = int((meets_text & ~target).sum())
    when = " and ".join(formulas) or "true"
    rule = ClassRule(conditions, when, outcome, rows, exceptions, needs_float64=needs_float64)
    return rule, meets_text


def _float32_safe(extent: Extent) -> Extent:
    """Narrow each interval of an extent to its float32-safe numbers, if it has any."""
    intervals = []
    for low, high in extent.intervals:
        first, last = float32_safe_range(extent.feature, first_above(extent.feature, low), high)
        safe = math.nextafter(first, -math.inf), last
        intervals.append(safe if first <= last else (low, high))
    return replace(extent, intervals=tuple(intervals))


def _clear_of_codes(extent: Extent, codes: Sequence[float], beside: Sequence[Interval]) -> Extent:
    """Move each bound that lies beside a special code inwards, to a code or an ordinary value.

    With values from 1 to 4 and the code 99, a model may split at 51.5. The two sides then read
    "at most 4" and "at least 99". `beside` has the open intervals around the codes.
    """
    intervals = []
    for low, high in extent.intervals:
        first, last = first_above(extent.feature, low), high
        for start, end in beside:
            stops = [
                stop for stop in (start, *codes, end) if low < stop <= high and math.isfinite(stop)
            ]
            if stops and start < first < end:
                first = min(stops)
            if stops and start < last < end:
                last = max(stops)
        below = first - 1 if extent.feature.integer else math.nextafter(first, -math.inf)
        intervals.append((max(low, below), last))
    return replace(extent, intervals=tuple(intervals))


def _in_extent(extent: Extent, values: Floats) -> Bools:
    """Mark the numbers that lie in an extent, and the missing values."""
    return meets(values, [(math.nextafter(low, math.inf), high) for low, high in extent.intervals])


def places_covering(extent: Extent, own: object, values: Floats, usual: int | None) -> int | None:
    """Return the usual decimal places, or more if their text would leave out one of some values.

    `own` is the value around which the extent is printed, if there is one.
    """
    usual_text = extent.printed_intervals(own, usual)
    if extent.feature.integer or meets(values, usual_text).all():
        return usual
    needed = np.append(values, usual_text)
    for places in range(usual or 0, _MOST_PLACES):
        if meets(needed, extent.printed_intervals(own, places)).all():
            return places
    return _MOST_PLACES


def meets(values: Floats, intervals: Sequence[Interval]) -> Bools:
    """Mark the numbers that lie in one of some closed intervals, and the missing values."""
    marked: Bools = np.isnan(values)
    for least, most in intervals:
        marked |= (least <= values) & (values <= most)
    return marked


def _formula(extent: Extent, places: int | None) -> str:
    """Write one condition in the query language, with the bounds that its text shows."""
    feature = extent.feature
    is_word = re.fullmatch(r"[^\W\d]\w*", feature.name)
    name = f"x.{feature.name}" if is_word else f"x[{_literal(feature.name)}]"
    parts = [_interval(name, feature, *ends) for ends in extent.printed_intervals(None, places)]
    listed = ", ".join(map(_literal, extent.categories))
    if extent.categories:
        parts.append(
            f"{name} = {listed}" if len(extent.categories) == 1 else f"{name} in {{{listed}}}"
        )
    if extent.missing:
        parts.append(f"{name} is missing")
    return parts[0] if len(parts) == 1 else f"({' or '.join(parts)})"


def _interval(name: str, feature: Feature, least: float, most: float) -> str:
    unit = feature.intake.time
    first, last = (
        _literal(plain(time_at(end, unit))) if unit and math.isfinite(end) else plain(end)
        for end in (least, most)
    )
    if least == most:
        return f"{name} = {last}"
    if math.isinf(least):
        return f"{name} is not missing" if math.isinf(most) else f"{name} <= {last}"
    return f"{name} >= {first}" if math.isinf(most) else f"{first} <= {name} <= {last}"


def _literal(value: Hashable) -> str:
    """Write a name or a category. The language finds any category by its text."""
    if type(value) is int and abs(value) < 2**53:
        return str(value)
    return (
        json.dumps(str(value), ensure_ascii=False) if str(value).isprintable() else repr(str(value))
    )
