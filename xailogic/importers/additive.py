"""Import scorecards and Explainable Boosting Machines (EBMs), which add up table entries.

A *scorecard* is a linear model whose features each take finitely many values, so that every value
is worth a number of *points*. An EBM has a table of points for each *term*, which is one feature or
a pair. Halving a table again and again makes a tree of it, so both become sums of trees.
"""

import copy
import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import Intake
from xailogic.importers.context import Context, ValueTable
from xailogic.importers.imported import Imported, Source, at_most, library, names_or_default
from xailogic.importers.linear_models import from_scikit_learn
from xailogic.importers.sklearn_trees import classes_of, names_of
from xailogic.importers.transformers import dense
from xailogic.models.model import Model, constant_model
from xailogic.models.outputs import REGRESSION
from xailogic.models.sums import Cutoffs, Ensemble, Link
from xailogic.models.trees import Trees

_Table = TypeVar("_Table")


def _summed(
    features: Sequence[Feature],
    classes: tuple[Hashable, ...],
    base: Floats,
    link: Link,
    tables: Iterable[_Table],
    halves: Callable[[_Table], tuple[Condition, _Table, _Table] | None],
    points: Callable[[_Table], Array],
) -> Model:
    """Build the model with one tree for each table. The highest score, or its sign, is the class.

    `halves` divides a part of a table: it returns a test, the part where that holds, and the rest.
    It returns None for a part whose entries are all equal, and `points` then gives that entry.
    """
    numbers: dict[Condition, int] = {}

    def split(part: _Table) -> tuple[int, _Table, _Table] | None:
        if (division := halves(part)) is None:
            return None
        test, holding, failing = division
        return numbers.setdefault(test, len(numbers)), failing, holding

    trees, parts = Trees.unfold(tables, split)
    values = np.zeros((len(parts), len(base)))
    values[trees.leaves] = [points(parts[leaf]) for leaf in trees.leaves.tolist()]
    rule = Cutoffs((0.0,)) if len(base) == 1 and classes != REGRESSION else None
    body = Ensemble(trees, values, np.zeros(len(trees), dtype=np.int64), base, link, rule)
    return Model(tuple(features), classes, tuple(numbers), body)


class _Rows(NamedTuple):
    """A part of a scorecard's table: some ways in which one feature sets the model's columns."""

    columns: list[int]
    values: Floats
    """A row for each way, with the values that it gives to the columns."""
    points: Floats
    """A row for each way, with what it adds to each score."""


def linear(estimator: Any, context: Context) -> Imported:
    """Import a linear model as a scorecard, unless it weighs a continuous feature.

    BLAS leaves the order of its sum open. Here each feature's points are rounded once, and added in
    the order of the features.
    """
    weights = np.atleast_2d(dense(estimator.coef_)).astype(np.float64)
    base = np.zeros(len(weights)) + np.ravel(estimator.intercept_)
    classes = classes_of(estimator)
    if classes == REGRESSION and len(weights) > 1:
        return _one_output(estimator, context.output.position(len(weights)), context)
    if len(weights) != (len(classes) if len(classes) > 2 else 1) or _is_multilabel(estimator):
        raise ModelError(f"a model with {len(weights)} outputs is not supported")
    features = [Feature(name) for name in names_of(estimator)]
    link = _linear_link(estimator, weights, base)
    finite = [table for table in _value_tables(features, context) if table.values is not None]
    if np.delete(weights, [column for table in finite for column in table.columns], axis=1).any():
        coefficients = np.atleast_2d(dense(estimator.coef_))
        return from_scikit_learn(estimator, coefficients, base, link, context)
    tables = []
    for _, columns, values in finite:
        if values is None or not weights[:, columns].any():
            continue
        values = np.unique(values[np.isfinite(values).all(axis=1)], axis=0)
        points = [list(map(math.fsum, (weights[:, columns] * row).tolist())) for row in values]
        tables.append(_Rows(columns, values, np.array(points)))
    tables = tables or [_Rows([], np.zeros((1, 0)), np.zeros((1, len(base))))]
    model = _summed(
        features, classes, base, link, tables, _halved_rows, lambda rows: rows.points[0]
    )
    # The source adds in float32 if it was fitted on that, or if a scaler hands it that.
    size = sum((abs(rows.values) @ abs(weights[:, rows.columns]).T).max() for rows in tables)
    # A probability is rounded too, however small the score is.
    size += abs(base).max() + (classes != REGRESSION)
    rounding = (2 + len(tables)) * float(np.finfo(np.float32).eps) * size
    source = Source.of(estimator, hasattr(estimator, "feature_names_in_"))
    unweighted = np.flatnonzero(~weights.any(axis=0)).tolist()
    return Imported(context.narrowed(model, unweighted), replace(source, rounding=rounding))


def _one_output(estimator: Any, position: int, context: Context) -> Imported:
    """Import one of the outputs of a linear regressor that has several."""
    alone, count = copy.copy(estimator), len(estimator.coef_)
    alone.coef_ = estimator.coef_[position]
    alone.intercept_ = np.broadcast_to(estimator.intercept_, count)[position]
    imported = linear(alone, context).inside(estimator)
    assert imported.source is not None
    source = replace(imported.source, labelling=lambda outputs: np.asarray(outputs)[:, position])
    return replace(imported, source=source)


def _is_multilabel(estimator: Any) -> bool:
    """Tell whether a ridge classifier was fitted on several labels for each row."""
    return "multilabel" in getattr(getattr(estimator, "_label_binarizer", None), "y_type_", "")


def _value_tables(features: Sequence[Feature], context: Context) -> list[ValueTable]:
    """Return the values that each original feature can give to the linear model's columns."""
    if context.value_tables is not None:
        return context.value_tables(len(features))
    finite = context.finite_values(constant_model(features))
    return [
        ValueTable(
            feature.name, [index], np.array(finite[index])[:, None] if index in finite else None
        )
        for index, feature in enumerate(features)
    ]


def _halved_rows(rows: _Rows) -> tuple[Condition, _Rows, _Rows] | None:
    """Divide a part of a scorecard's table at the median of the first column that varies in it."""
    if (rows.points == rows.points[0]).all():
        return None
    place = int((rows.values != rows.values[0]).any(axis=0).argmax())
    levels = np.unique(rows.values[:, place]).tolist()
    below, above = levels[len(levels) // 2 - 1 : len(levels) // 2 + 1]
    # The cut lies halfway, so that a value which a scaler rounds to float32 stays on its side.
    cut = min((below + above) / 2, math.nextafter(above, -math.inf))
    holds = rows.values[:, place] <= cut
    low, high = (
        _Rows(rows.columns, rows.values[side], rows.points[side]) for side in (holds, ~holds)
    )
    return Condition(rows.columns[place], (cut,)), low, high


def _linear_link(estimator: Any, weights: Floats, base: Floats) -> Link:
    """Find by trial how a linear model makes probabilities, since classes and releases differ."""
    if not hasattr(estimator, "classes_"):
        return Link()
    if hasattr(estimator, "predict_proba"):
        rows = np.random.default_rng(0).normal(size=(8, weights.shape[1]))
        rows /= 1 + abs(weights).sum(axis=1).max()
        scores, theirs = rows @ weights.T + base, estimator.predict_proba(rows)[:, -len(base) :]
        sigmoids = [Link("sigmoid", scale=slope) for slope in (1.0, 2.0)]
        for link in [Link("softmax")] if len(base) > 1 else sigmoids:
            if np.allclose(link(scores), theirs, rtol=1e-5, atol=0):
                return Link("logits") if len(base) > 1 else link
    return Link("margin")


class _Block(NamedTuple):
    """A part of an EBM term's table, with a range of bins for each of the term's features."""

    features: tuple[int, ...]
    cuts: list[list[float]]
    """For each feature, the value at which each bin ends. The first bin holds missing values."""
    scores: Floats
    ranges: tuple[range, ...]


_EBM_LINKS = {
    "logit": Link("sigmoid"),
    "mlogit": Link("logits"),
    "vlogit": Link("margin"),
    "identity": Link(),
    "log": Link("exp"),
}


def explainable_boosting(estimator: Any, context: Context) -> Imported:
    """Import an EBM. InterpretML adds the intercept and then each term in order, in float64."""
    if estimator.link_ not in _EBM_LINKS:
        raise ModelError(f"an EBM with the link {estimator.link_!r} is not supported")
    names = list(estimator.feature_names_in_)
    named = names != [f"feature_{index:04}" for index in range(len(names))]
    terms = list(zip(estimator.term_features_, estimator.bin_weights_, strict=True))
    # The first bin along each axis of a term's weights counts the missing values of training.
    had_missing = {
        feature
        for term_features, weights in terms
        for axis, feature in enumerate(term_features)
        if weights.take(0, axis).any()
    }
    features = [
        _ebm_feature(name, estimator.bins_[index], index in had_missing)
        for index, name in enumerate(names_or_default(names if named else None, len(names)))
    ]
    base = np.ravel(estimator.intercept_).astype(np.float64)
    blocks = [
        _block(feature_indices, estimator.bins_, scores)
        for feature_indices, scores in zip(
            estimator.term_features_, estimator.term_scores_, strict=True
        )
    ]
    model = _summed(
        features,
        classes_of(estimator),
        base,
        _EBM_LINKS[estimator.link_],
        blocks,
        _halved_block,
        lambda block: np.ravel(block.scores[tuple(bins[0] for bins in block.ranges)]),
    )
    return Imported(model, Source.of(estimator, named))


def _ebm_feature(name: str, levels: Sequence[Any], had_missing: bool) -> Feature:
    """Build an EBM's feature from its bins, which are a dict if it is categorical."""
    feature = Feature(name, missing=had_missing, accepts_missing=True, intake=Intake(infinite=True))
    if not (levels and isinstance(levels[0], dict)):
        return feature
    # InterpretML keeps every category as text.
    texts = list(levels[0]) or ["(none)"]
    numbers = [_number(text) for text in texts]
    categories = texts if None in numbers or len(set(numbers)) < len(texts) else numbers
    return replace(
        feature,
        kind="categorical",
        categories=tuple(categories),
        accepts_unseen=True,
        intake=Intake(coding="text", bools_as_numbers=_writes_bools_as_numbers()),
    )


@cache
def _writes_bools_as_numbers() -> bool:
    """Tell whether InterpretML takes True for the category "1", as its later releases do."""
    preprocessing = library("interpret.utils", "an Explainable Boosting Machine")
    binning = preprocessing.EBMPreprocessor(feature_types=["nominal"])
    return "1" in binning.fit(np.array([[True], [False]])).bins_[0]


def _number(text: str) -> float | None:
    """Return the number that InterpretML writes as this text. It writes 1.0 as "1"."""
    with suppress(ValueError):
        if str(int(text)) == text:
            return int(text)
    with suppress(ValueError):
        if str(float(text)) == text and float(text) % 1 > 0:
            return float(text)
    return None


def _block(features: Sequence[int], bins: Sequence[Sequence[Any]], scores: Floats) -> _Block:
    """Return a term's whole table, with neighbouring bins merged where they score alike."""
    cuts = []
    for axis, feature in enumerate(features):
        # A feature has coarser bins in a pair than alone, and the last of its levels repeats.
        levels = bins[feature]
        level = levels[min(len(levels), len(features)) - 1]
        # The last bin is for unseen categories. A continuous bin starts at its cut.
        if isinstance(level, dict):
            order = [0, *(level.get(text, -1) for text in list(levels[0]) or [""]), -1]
            ends = np.arange(len(order) - 2.0)
        else:
            order, ends = list(range(len(level) + 2)), np.nextafter(level, -np.inf)
        scores = scores.take(order, axis)
        slices = np.moveaxis(scores, axis, 0).reshape(len(order), -1)
        changes: Ints = np.flatnonzero((slices[1:] != slices[:-1]).any(axis=1))
        scores = scores.take([0, *(changes + 1)], axis)
        cuts.append(np.append(-np.inf, ends)[changes].tolist())
    return _Block(
        tuple(features), cuts, scores, tuple(range(len(axis_cuts) + 1) for axis_cuts in cuts)
    )


def _halved_block(block: _Block) -> tuple[Condition, _Block, _Block] | None:
    """Divide a part of a term's table along the feature that has the most bins in it."""
    sizes = list(map(len, block.ranges))
    if max(sizes) == 1:
        return None
    box = block.scores[tuple(slice(bins.start, bins.stop) for bins in block.ranges)]
    if (box == box[(0,) * len(sizes)]).all():
        return None
    axis = sizes.index(max(sizes))
    bins, middle = block.ranges[axis], sizes[axis] // 2
    low, high = (
        block._replace(ranges=(*block.ranges[:axis], half, *block.ranges[axis + 1 :]))
        for half in (bins[:middle], bins[middle:])
    )
    return at_most(block.features[axis], block.cuts[axis][bins[middle - 1]], True), low, high


READERS: dict[str, Callable[[Any, Context], Imported]] = {
    "LinearClassifierMixin": linear,
    "LinearModel": linear,
    "EBMModel": explainable_boosting,
}
"""The importers of this module, by the name of the class that an estimator derives from."""
