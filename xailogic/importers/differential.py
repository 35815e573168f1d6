"""Compare an imported model with its source's own `predict`: a differential test.

The two are run on *probes*, which are random rows whose values lie at the model's thresholds, and
on the rows of the user's data. So a release or a setting that predicts otherwise than the importer
expects gives an error, and not a wrong explanation.

The *source* is the trained object that the user gave. A *code* is a value as a float, with a
category given by its position, and a *cut* is one of the model's thresholds.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from xailogic.arrays import Array, Bools, Floats
from xailogic.errors import DataError, ModelError
from xailogic.features.feature import Feature
from xailogic.features.intake import RowForm, unmarked
from xailogic.features.space import Axis
from xailogic.formats.layout import Layout
from xailogic.importers import linear_ranges
from xailogic.importers.data_rows import readable_rows, with_rows
from xailogic.importers.imported import Source, library, python_values
from xailogic.models.model import Model
from xailogic.models.outputs import REGRESSION, scored
from xailogic.models.sums import Scored
from xailogic.rows.float32 import as_float64
from xailogic.rows.frames import Frame, is_frame

_PROBES = 256
_MOST_DATA_ROWS = 10_000
"""Of larger data, this many rows are compared, evenly spread."""
_MOST_SINGLE_ROWS = 32
"""How many rows are tried one at a time, if the source refuses them as a batch."""
_LARGEST_CUT = 1e30
"""Libraries refuse numbers that overflow their floats, so cuts past this are not tried."""


class _SourceFailed(ModelError):
    """The source's `predict` raised an error on every row that was tried."""


def require_agreement(model: Model, source: Source) -> None:
    """Raise a ModelError unless labels and outputs agree on rows at the model's thresholds."""
    if source.types:
        require_agreement(model, replace(source, types={}))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        agrees = _agreement_on_codes(model, source, _probes(model))
    if not agrees.all():
        raise ModelError(
            f"the imported model differs from its source's predict() on {(~agrees).sum()} of"
            f" {len(agrees)} rows at its thresholds; this variant or release is not supported"
        )


def require_agreement_on_data(model: Model, source: Source, data: Any, layout: Layout) -> None:
    """Raise a ModelError unless labels and outputs agree on the data's readable rows."""
    count = len(layout.sheet.rows)
    sample = np.linspace(0, count - 1, min(count, _MOST_DATA_ROWS)).round().astype(int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        agrees = _agreement_as_given(model, source, data, sample, layout.places)
        if agrees is None:
            readable, points = readable_rows(with_rows(layout, sample.tolist()))
            sample = sample[readable]
            agrees = _agreement_as_given(model, source, data, sample, layout.places)
            if agrees is None and readable:
                # The probes have shown that the source runs, so here it refuses these rows.
                with suppress(_SourceFailed):
                    agrees = _agreement_on_codes(model, replace(source, types={}), points)
    if agrees is not None and not agrees.all():
        raise ModelError(
            f"the imported model differs from its source's predict() on {(~agrees).sum():,} of"
            f" {len(agrees):,} rows of the data; this variant or release, or these column types,"
            " are not supported"
        )


def threshold_codes(axis: Axis) -> Floats:
    """List a feature's codes on both sides of each cut, and any unseen or missing one it takes."""
    feature = axis.feature
    cuts = np.array([cut for cut in axis.cuts if abs(cut) < _LARGEST_CUT])
    if feature.kind != "numeric":
        codes = np.arange(axis.size - axis.missing + feature.accepts_unseen, dtype=float)
    elif len(cuts):
        codes = np.append(cuts, cuts + 1 if feature.integer else np.nextafter(cuts, math.inf))
    else:
        codes = np.array([1.0])
    return np.append(codes, math.nan) if feature.accepts_missing else codes


def _probes(model: Model) -> Floats:
    """Draw rows of codes at the model's thresholds, the same ones each time."""
    codes = list(map(threshold_codes, model.inner.space.axes))
    sizes = np.array(list(map(len, codes)))
    # Each random number is scaled to a position in its feature's part of the joined codes.
    drawn = np.random.default_rng(0).integers(1 << 31, size=(_PROBES, len(codes)))
    drawn *= sizes
    drawn >>= 31
    drawn += sizes.cumsum() - sizes
    probes: Floats = np.concatenate(codes).take(drawn)
    return (
        probes if model.inner.linear is None else linear_ranges.with_random_numbers(model, probes)
    )


def source_table(model: Model, source: Source, points: Floats) -> Any:
    """Turn rows of codes into the matrix or the data frame that a source takes."""
    takes_frame = source.named or source.category_columns
    if not (takes_frame or source.types or any(feature.categories for feature in model.features)):
        return points.copy()
    columns: list[Any] = list(points.T)
    for index, type_name in source.types.items():
        columns[index] = columns[index].astype(type_name)
    for index, feature in enumerate(model.features):
        if feature.categories:
            columns[index] = _category_column(feature, points[:, index])
    if not takes_frame:
        if len({column.dtype.kind == "M" for column in columns}) > 1:
            columns = [np.fromiter(column, object) for column in columns]
        return np.column_stack(columns)
    pandas = library("pandas", "checking a model that was fitted on a data frame")
    frame = pandas.DataFrame(
        dict(zip(model.inner.columns.names, columns, strict=True))
    ).infer_objects()
    for feature, column in zip(model.features, columns, strict=True):
        if None in feature.categories:
            # pandas' own type for text would turn None into NaN.
            frame[feature.name] = pandas.Series(column, dtype=object)
    for feature in (model.features[index] for index in source.category_columns):
        listed = [*feature.categories]
        if feature.accepts_unseen:
            listed.append(unmarked(feature.decode(len(listed))))
        frame[feature.name] = pandas.Categorical(frame[feature.name], categories=listed)
    return frame


def _category_column(feature: Feature, codes: Floats) -> Array:
    """Decode a column of a categorical feature, in the type that such a column usually has."""
    distinct, places = np.unique(codes, return_inverse=True)
    values = [unmarked(feature.decode(code)) for code in distinct.tolist()]
    present = [value for value, code in zip(values, distinct, strict=True) if not math.isnan(code)]
    if present and all(isinstance(value, datetime) and not value.tzinfo for value in present):
        # NaN sorts last, and is "not a time" in such a column.
        return np.array([*present, None], dtype="datetime64[us]")[places]
    are_numbers = all(type(category) in (int, float) for category in feature.categories)
    has_missing = len(present) < len(values)
    return np.array(values, dtype=float if are_numbers and has_missing else object)[places]


def _agreement_as_given(
    model: Model, source: Source, data: Any, numbers: Array, places: Sequence[int]
) -> Bools | None:
    """Compare on some rows of a frame or a matrix, in the very types that the user gave them.

    Return None for other data, and where the model or the source refuses the rows in that form.
    """

    def selected_rows() -> Any:
        """Copy the chosen rows and the features' columns, in the data's own kind of table."""
        if not is_frame(data):
            return (data.tocsr() if hasattr(data, "tocsr") else data)[numbers][:, list(places)]
        frame = Frame(data)
        selected = frame.selected([frame.header[place] for place in places])
        narwhals = library("narwhals.stable.v2", "reading a data frame")
        return narwhals.from_native(selected)[numbers.tolist(), :].to_native()

    if is_frame(data) or isinstance(data, np.ndarray) or hasattr(data, "tocsr"):
        # Each library has its own errors for rows that it does not take.
        with suppress(Exception):
            return _agreement(
                model, source, selected_rows, model.inner.columns.table(selected_rows())
            )
    return None


def _agreement_on_codes(model: Model, source: Source, points: Floats) -> Bools:
    """Compare on rows of codes, or on those of the first few that the source accepts."""
    if not source.takes_nan:
        points = np.nan_to_num(points)
    for index, type_name in source.types.items():
        points[:, index] = points[:, index].astype(type_name)
    form = RowForm("frame", [source.types.get(index, "") for index in range(len(model.features))])

    def agreement(rows: Floats) -> Bools:
        exact = as_float64(model.features, rows, form)
        return _agreement(model, source, lambda: source_table(model, source, rows), exact)

    try:
        return agreement(points)
    except Exception as error:
        # A transform such as a logarithm refuses part of the number line.
        return _row_by_row(agreement, points, error)


def _row_by_row(agreement: Callable[[Floats], Bools], points: Floats, first: Exception) -> Bools:
    """Compare single rows, passing over refused ones. `first` is the error of the whole batch."""
    agreements = []
    for point in points[:_MOST_SINGLE_ROWS]:
        try:
            agreements.append(agreement(point[None]))
        except (ValueError, TypeError, DataError):
            continue
        except Exception:
            break
    if not agreements:
        cause = str(first).strip().partition("\n")[0]
        raise _SourceFailed(f"the source's own predict() failed, so it cannot be checked: {cause}")
    return np.concatenate(agreements)


def _agreement(model: Model, source: Source, rows: Callable[[], Any], points: Floats) -> Bools:
    """Tell for each row whether the model, given its codes, predicts what the source does.

    `rows` makes the source's table anew for each call, since a step may change it in place.
    """
    if model.inner.linear is not None:
        return linear_ranges.agreement(model, source, rows, points)
    source_labels = source.labelling(source.predict(rows())).ravel()
    body = scored(model.inner.body)
    if body is None:
        return _same_labels(model, points, source_labels)
    scores = body.scores(body.trees.reach(model.inner.table.on(points)))
    outputs = body.link(scores)
    if model.classes == REGRESSION:
        return _are_close(body, outputs, source_labels[:, None], source.rounding)
    agrees = _same_labels(model, points, source_labels)
    if source.rounding:
        agrees |= _distance_to_another_class(body, scores) <= 2 * source.rounding
    if source.probabilities is None or body.link.function in ("margin", "logits"):
        return agrees
    probabilities = np.asarray(source.probabilities(rows())).reshape(len(points), -1)
    probabilities = probabilities[:, -len(body.base) :]
    if len(body.base) > 1 and body.link.function == "identity":
        # A forest's threads add its trees in any order, which can break a near tie either way.
        our_lead, their_lead = _lead(outputs), _lead(probabilities)
        is_rounded = (our_lead != their_lead) | (scores % 1).any(axis=1)
        agrees |= is_rounded & (np.maximum(our_lead, their_lead) < 1e-14)
    return agrees & _are_close(body, outputs, probabilities, source.rounding)


def _same_labels(model: Model, points: Floats, theirs: Array) -> Bools:
    """Compare labels. CatBoost may give a label as its text."""
    ours = (model.classes[index] for index in model.inner.decide(points).tolist())
    labels = python_values(theirs) if theirs.dtype.kind == "M" else theirs.tolist()
    return np.array([a == b or str(a) == b for a, b in zip(ours, labels, strict=True)])


def _lead(scores: Array) -> Floats:
    """Return how far each row's highest score is above its second."""
    return np.diff(np.sort(scores)[:, -2:]).ravel()


def _distance_to_another_class(body: Scored, scores: Array) -> Floats:
    """Return how far each row's scores are from giving another class."""
    if body.cutoffs is None:
        return _lead(scores)
    distances = abs(scores[:, [body.cutoffs.output]] - np.array(body.cutoffs.cuts))
    return np.asarray(distances.min(axis=1, initial=math.inf))


def _are_close(body: Scored, ours: Array, theirs: Array, rounding: float) -> Bools:
    """Tell for each row whether two sets of outputs differ by no more than rounding errors."""
    tolerance = rounding + 64 * body.epsilon * max(1e-30, float(abs(ours).max()))
    return np.asarray((abs(ours - theirs) <= tolerance).all(axis=1))
