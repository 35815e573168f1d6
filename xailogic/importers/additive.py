"""Scorecards and Explainable Boosting Machines, which add up what they look up in tables.

A table over the cells of one or two features is a tree, so both are sums of trees.
"""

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
    """The model with a tree for each table, whose class is that of the highest score, or its sign.

    `halves` gives a test, the part of a table where it holds and the rest, or `None` for a part
    that has one set of `points`.
    """
    numbers: dict[Condition, int] = {}

    def split(part: _Table) -> tuple[int, _Table, _Table] | None:
        if (found := halves(part)) is None:
            return None
        test, holding, failing = found
        return numbers.setdefault(test, len(numbers)), failing, holding

    trees, parts = Trees.unfold(tables, split)
    values = np.zeros((len(parts), len(base)))
    values[trees.leaves] = [points(parts[leaf]) for leaf in trees.leaves.tolist()]
    rule = Cutoffs((0.0,)) if len(base) == 1 and classes != REGRESSION else None
    body = Ensemble(trees, values, np.zeros(len(trees), dtype=np.int64), base, link, rule)
    return Model(tuple(features), classes, tuple(numbers), body)


class _Rows(NamedTuple):
    """Some of the ways in which one feature sets a linear model's columns."""

    columns: list[int]
    values: Floats
    points: Floats
    """What each way adds to each score."""


def linear(estimator: Any, context: Context) -> Imported:
    """A linear model is a scorecard where each feature that it weighs takes finitely many values.

    BLAS leaves the order of its sum open. Here each feature's points are rounded once, and added
    in the order of the features.
    """
    weights = np.atleast_2d(dense(estimator.coef_)).astype(np.float64)
    base = np.zeros(len(weights)) + np.ravel(estimator.intercept_)
    classes = classes_of(estimator)
    if len(weights) != (len(classes) if len(classes) > 2 else 1) or _is_multilabel(estimator):
        raise ModelError(f"a model with {len(weights)} outputs is not supported")
    features = [Feature(name) for name in names_of(estimator)]
    tables = []
    for name, columns, values in _value_tables(features, context):
        if not weights[:, columns].any():
            continue
        if values is None:
            raise ModelError(
                f"{type(estimator).__name__} is linear in {name!r}, which is continuous and so does"
                " not divide into cells. It would load with that feature binned, as by"
                " KBinsDiscretizer or optbinning. If the feature has few values, name it in"
                " booleans, categories or one_hot"
            )
        values = np.unique(values[np.isfinite(values).all(axis=1)], axis=0)
        points = [list(map(math.fsum, (weights[:, columns] * row).tolist())) for row in values]
        tables.append(_Rows(columns, values, np.array(points)))
    tables = tables or [_Rows([], np.zeros((1, 0)), np.zeros((1, len(base))))]
    link = _linear_link(estimator, weights, base)
    model = _summed(features, classes, base, link, tables, _halved_rows, lambda t: t.points[0])
    # The source adds in float32 if it was fitted on that, or if a scaler hands it that.
    size = sum((abs(t.values) @ abs(weights[:, t.columns]).T).max() for t in tables)
    rounding = (2 + len(tables)) * float(np.finfo(np.float32).eps) * (size + abs(base).max())
    source = Source.of(estimator, hasattr(estimator, "feature_names_in_"))
    unweighted = np.flatnonzero(~weights.any(axis=0)).tolist()
    return Imported(context.narrowed(model, unweighted), replace(source, rounding=rounding))


def _is_multilabel(estimator: Any) -> bool:
    return "multilabel" in getattr(getattr(estimator, "_label_binarizer", None), "y_type_", "")


def _value_tables(features: Sequence[Feature], context: Context) -> list[ValueTable]:
    if context.value_tables is not None:
        return context.value_tables(len(features))
    finite = context.finite_values(constant_model(features))
    return [
        ValueTable(feature.name, [n], np.array(finite[n])[:, None] if n in finite else None)
        for n, feature in enumerate(features)
    ]


def _halved_rows(rows: _Rows) -> tuple[Condition, _Rows, _Rows] | None:
    if (rows.points == rows.points[0]).all():
        return None
    place = int((rows.values != rows.values[0]).any(axis=0).argmax())
    levels = np.unique(rows.values[:, place]).tolist()
    below, above = levels[len(levels) // 2 - 1 : len(levels) // 2 + 1]
    # Halfway, so that a scaler's float32 is on the same side.
    cut = min((below + above) / 2, math.nextafter(above, -math.inf))
    holds = rows.values[:, place] <= cut
    low, high = (_Rows(rows.columns, rows.values[w], rows.points[w]) for w in (holds, ~holds))
    return Condition(rows.columns[place], (cut,)), low, high


def _linear_link(estimator: Any, weights: Floats, base: Floats) -> Link:
    """Classes and releases differ in how they make a probability, so that is found by trial."""
    if not hasattr(estimator, "classes_"):
        return Link()
    if hasattr(estimator, "predict_proba"):
        rows = np.random.default_rng(0).normal(size=(8, weights.shape[1]))
        rows /= 1 + abs(weights).sum(axis=1).max()
        scores, theirs = rows @ weights.T + base, estimator.predict_proba(rows)[:, -len(base) :]
        for link in (
            [Link("softmax")] if len(base) > 1 else [Link("sigmoid", scale=s) for s in (1.0, 2.0)]
        ):
            if np.allclose(link(scores), theirs, rtol=1e-5, atol=0):
                return Link("logits") if len(base) > 1 else link
    return Link("margin")


class _Block(NamedTuple):
    """A box of one term's table, with a range of bins for each of the term's features."""

    features: tuple[int, ...]
    cuts: list[list[float]]
    """For each feature, where each bin ends. The first bin is that of missing values."""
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
    """InterpretML adds the intercept and then each term in order, in float64."""
    if estimator.link_ not in _EBM_LINKS:
        raise ModelError(f"an EBM with the link {estimator.link_!r} is not supported")
    names = list(estimator.feature_names_in_)
    named = names != [f"feature_{index:04}" for index in range(len(names))]
    terms = list(zip(estimator.term_features_, estimator.bin_weights_, strict=True))
    gappy = {n for own, seen in terms for axis, n in enumerate(own) if seen.take(0, axis).any()}
    features = [
        _ebm_feature(name, estimator.bins_[index], index in gappy)
        for index, name in enumerate(names_or_default(names if named else None, len(names)))
    ]
    base = np.ravel(estimator.intercept_).astype(np.float64)
    blocks = [
        _block(own, estimator.bins_, scores)
        for own, scores in zip(estimator.term_features_, estimator.term_scores_, strict=True)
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


def _ebm_feature(name: str, levels: Sequence[Any], had_gaps: bool) -> Feature:
    feature = Feature(name, missing=had_gaps, accepts_missing=True, intake=Intake(infinite=True))
    if not (levels and isinstance(levels[0], dict)):
        return feature
    # It keeps every category as text.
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
    """A term's whole table, in which neighbouring bins that score alike are one."""
    cuts = []
    for axis, feature in enumerate(features):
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
    return _Block(tuple(features), cuts, scores, tuple(range(len(own) + 1) for own in cuts))


def _halved_block(block: _Block) -> tuple[Condition, _Block, _Block] | None:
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
"""By the name of the class that an estimator derives from."""
