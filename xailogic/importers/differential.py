"""A differential test of an imported model against its source, on rows at its thresholds."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.errors import DataError, ModelError
from xailogic.features.intake import RowForm, unmarked
from xailogic.features.space import Axis
from xailogic.importers.imported import Source, library
from xailogic.models.model import Model
from xailogic.models.outputs import REGRESSION, scored
from xailogic.models.sums import Scored
from xailogic.rows.float32 import as_float64

_ROWS = 256
_ORDINARY = 1e30
"""Libraries refuse numbers that overflow their floats, so cuts past this are not tried."""


def threshold_codes(axis: Axis) -> Floats:
    """A feature's codes on both sides of each cut, with the unseen and missing ones it accepts."""
    feature = axis.feature
    if feature.kind != "numeric":
        codes = [np.arange(axis.size - axis.missing + feature.accepts_unseen, dtype=float)]
    elif axis.cuts and len(cuts := (every := np.array(axis.cuts))[abs(every) < _ORDINARY]):
        codes = [cuts, cuts + 1 if feature.integer else np.nextafter(cuts, math.inf)]
    else:
        return np.array([1.0, *[math.nan] * feature.accepts_missing])
    return np.concatenate([*codes, [math.nan] * feature.accepts_missing])


def source_table(model: Model, source: Source, points: Floats) -> Any:
    """Rows of codes as the matrix or data frame that a source takes."""
    if not (
        source.named or source.typed or source.types or any(f.categories for f in model.features)
    ):
        return points.copy()
    columns: list[Any] = list(points.T)
    for index, kind in source.types.items():
        columns[index] = columns[index].astype(kind)
    for index, feature in enumerate(model.features):
        if feature.categories:
            codes, places = np.unique(points[:, index], return_inverse=True)
            values = [unmarked(feature.decode(code)) for code in codes.tolist()]
            text = not all(isinstance(c, int | float) for c in feature.categories)
            whole = not text and not np.isnan(points[:, index]).any()
            columns[index] = np.array(values, dtype=object if text or whole else float)[places]
    if not (source.named or source.typed):
        return np.column_stack(columns)
    pandas = library("pandas", "checking a model that was fitted on a data frame")
    frame = pandas.DataFrame(dict(zip(model.columns.names, columns, strict=True))).infer_objects()
    for feature, column in zip(model.features, columns, strict=True):
        if None in feature.categories:
            # pandas' own type for text would turn None into NaN.
            frame[feature.name] = pandas.Series(column, dtype=object)
    for feature in (model.features[index] for index in source.typed):
        listed = [*feature.categories]
        listed += [unmarked(feature.decode(len(listed)))] * feature.accepts_unseen
        frame[feature.name] = pandas.Categorical(frame[feature.name], categories=listed)
    return frame


def require_agreement(model: Model, source: Source) -> None:
    """Raise unless labels and outputs agree, so that a library's new release cannot mislead."""
    if source.types:
        require_agreement(model, replace(source, types={}))
    codes = list(map(threshold_codes, model.space.axes))
    sizes = np.array(list(map(len, codes)))
    drawn = np.random.default_rng(0).integers(1 << 31, size=(_ROWS, len(codes)))
    drawn *= sizes
    drawn >>= 31
    drawn += sizes.cumsum() - sizes
    points = np.concatenate(codes).take(drawn)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if not source.takes_nan:
            points = np.nan_to_num(points)
        for index, kind in source.types.items():
            points[:, index] = points[:, index].astype(kind)
        try:
            agrees = _agreement(model, source, points)
        except Exception as error:
            # A transform such as a logarithm refuses part of the number line.
            agrees = _row_by_row(lambda row: _agreement(model, source, row), points, error)
    if not agrees.all():
        raise ModelError(
            f"the imported model differs from its source's predict() on {(~agrees).sum()} of"
            f" {len(agrees)} rows at its thresholds; this variant or release is not supported"
        )


def _row_by_row(agreement: Callable[[Floats], Bools], points: Floats, first: Exception) -> Bools:
    found = []
    for point in points[:32]:
        try:
            found.append(agreement(point[None]))
        except (ValueError, TypeError, DataError):
            continue
        except Exception:
            break
    if not found:
        cause = str(first).strip().partition("\n")[0]
        raise ModelError(f"the source's own predict() failed, so it cannot be checked: {cause}")
    return np.concatenate(found)


def _agreement(model: Model, source: Source, points: Floats) -> Bools:
    rows = source_table(model, source, points)
    theirs = source.labelling(source.predict(rows)).ravel()
    types = [source.types.get(index, "") for index in range(len(model.features))]
    points = as_float64(model.features, points, RowForm("frame", types))
    body = scored(model.body)
    if body is None:
        return _same_labels(model, points, theirs)
    scores = body.scores(body.trees.reach(model.table.on(points)))
    outputs = body.link(scores)
    if model.classes == REGRESSION:
        return _close(body, outputs, theirs[:, None], source.rounding)
    agrees = _same_labels(model, points, theirs)
    if source.rounding:
        agrees |= _lead(body, scores) <= 2 * source.rounding
    if source.probabilities is None or body.link.function in ("margin", "logits"):
        return agrees
    found = np.asarray(source.probabilities(rows)).reshape(len(points), -1)[:, -len(body.base) :]
    if len(body.base) > 1 and body.link.function == "identity":
        # A forest's threads add its trees in any order, which can break a near tie either way.
        gaps = [np.diff(np.sort(values)[:, -2:]).ravel() for values in (outputs, found)]
        rounded = (gaps[0] != gaps[1]) | (scores % 1).any(axis=1)
        agrees |= rounded & (np.maximum(*gaps) < 1e-14)
    return agrees & _close(body, outputs, found, source.rounding)


def _same_labels(model: Model, points: Floats, theirs: Array) -> Bools:
    ours = (model.classes[index] for index in model.decide(points).tolist())
    return np.array([a == b or str(a) == b for a, b in zip(ours, theirs.tolist(), strict=True)])


def _lead(body: Scored, scores: Array) -> Floats:
    """How far each row's scores are from giving another class."""
    if body.cutoffs is None:
        return np.diff(np.sort(scores)[:, -2:]).ravel()
    gaps = abs(scores[:, [body.cutoffs.output]] - np.array(body.cutoffs.cuts))
    return np.asarray(gaps.min(axis=1, initial=math.inf))


def _close(body: Scored, ours: Array, theirs: Array, rounding: float) -> Bools:
    room = rounding + 64 * body.epsilon * max(1e-30, float(abs(ours).max()))
    return np.asarray((abs(ours - theirs) <= room).all(axis=1))
