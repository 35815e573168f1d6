"""Import LightGBM's wrappers and boosters, and its saved text, which needs no LightGBM.

All of them are read from the text that LightGBM saves: a header, a block for each tree, and a
footer. A row goes left if its value is at most the threshold, and the leaves are added in float64.
"""

import math
import re
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from xailogic.arrays import Array, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import Intake
from xailogic.importers.context import Context
from xailogic.importers.imported import (
    MOST_CATEGORIES,
    MOST_CLASSES,
    Imported,
    Nodes,
    Source,
    at_most,
    bounded,
    names_or_default,
    python_values,
    require_fitted,
    set_bits,
)
from xailogic.importers.lightgbm_categories import with_coded_columns
from xailogic.importers.overrides import require_no_overrides
from xailogic.importers.releases import Releases
from xailogic.importers.tested_columns import columns_of, missing_between, with_columns
from xailogic.models.model import Model, altered
from xailogic.models.outputs import REGRESSION, binary_cutoffs, within_classes
from xailogic.models.sums import Ensemble, Function, Link

Fields = dict[str, str]
"""The lines `key=value` of the header or of one tree."""

_ZERO = float(np.float32(1e-35))
"""LightGBM reads every number of this size or less as 0."""
_UNDER_ZERO = math.nextafter(-_ZERO, -math.inf)
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
"""The bits of a split's decision type."""

_CLASSIFIERS: dict[str, Function] = {
    "binary": "sigmoid",
    "cross_entropy": "sigmoid",
    "multiclass": "softmax",
    "multiclassova": "sigmoid",
}
_REGRESSORS: dict[str, Function] = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom"], "identity"
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
}
_FIELDS = {
    *("", "tree", "version", "num_class", "num_tree_per_iteration", "label_index", "objective"),
    *("max_feature_idx", "average_output", "feature_names", "feature_infos", "tree_sizes"),
    *("monotone_constraints", "num_leaves", "num_cat", "split_feature", "split_gain", "threshold"),
    *("decision_type", "left_child", "right_child", "leaf_value", "leaf_weight", "leaf_count"),
    *("internal_value", "internal_weight", "internal_count", "cat_boundaries", "cat_threshold"),
    *("is_linear", "leaf_const", "num_features", "leaf_features", "leaf_coeff", "shrinkage"),
}
"""The fields that the known releases save of a model and of a tree."""
_RELEASES = Releases(
    "LightGBM",
    (2, 3),
    "save it again with a later release: lightgbm.Booster(model_file=OLD).save_model('new.txt')",
)


def read_object(estimator: Any, context: Context) -> Imported:
    """Import a wrapper such as LGBMClassifier, or a Booster."""
    wrapper = hasattr(estimator, "fit")
    require_fitted(estimator, not wrapper or estimator.__sklearn_is_fitted__())
    booster = estimator.booster_ if wrapper else estimator
    require_no_overrides(booster)
    model, typed = _model(booster.model_to_string(), context, checked=True)
    body = model.inner.body
    assert isinstance(body, Ensemble)
    classifier = hasattr(estimator, "classes_")
    # With a custom loss, a classifier's predict() gives raw scores and no labels.
    raw = classifier and callable(estimator.objective_)
    if classifier and not (raw and context.has_cutoff and model.classes == REGRESSION):
        if model.classes == REGRESSION:
            link = replace(body.link, function="margin") if raw else body.link
            rule = binary_cutoffs(link, body.base, 0.0 if raw else 0.5)
            body = replace(body, link=link, cutoffs=rule)
        classes = python_values(estimator.classes_)
        model = altered(model, classes=classes, body=within_classes(body, classes))
    elif wrapper:
        model = altered(model, classes=REGRESSION, body=replace(body, cutoffs=None))
    if wrapper:
        # A wrapper turns a matrix of objects into float64 before its booster sees it.
        model = with_columns(
            model, [column.with_intake(cast="integer matrix") for column in columns_of(model)]
        )
    source = Source.of(estimator, bool(typed), typed)
    if model.classes == REGRESSION or (wrapper and not raw):
        return Imported(model, source)

    def labelling(found: Array) -> Array:
        chosen = found.argmax(axis=1) if found.ndim == 2 else found > (0.0 if raw else 0.5)
        return np.asarray(np.array(model.classes)[chosen.astype(int)])

    return Imported(model, replace(source, probabilities=booster.predict, labelling=labelling))


def read_bytes(content: bytes, context: Context) -> Imported:
    """Import a saved model."""
    text = content.decode("utf-8-sig")
    return Imported(_model(text.replace("\r\n", "\n") if "\r" in text else text, context)[0])


def _model(text: str, context: Context, checked: bool = False) -> tuple[Model, list[int]]:
    """Return the model of some text, and the columns that were fitted with pandas' category type.

    A model that will be `checked` against its source may be from any later release.
    """
    blocks = text.split("\nTree=")
    blocks[-1], _, footer = blocks[-1].partition("\nend of trees")
    head, *trees = (
        {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}
        for block in blocks
    )
    if (version := head["version"]) == "v2":
        raise _RELEASES.too_old("2.2 or earlier")
    # An old model that is saved again has no parameters, and only Python saves categories.
    if not re.search(r"^(end of parameters\s*|pandas_categorical:.*\s*)\Z", footer, re.MULTILINE):
        raise ModelError("the LightGBM model is cut short")
    if not checked:
        if version not in ("v3", "v4"):
            raise _RELEASES.too_new(f"saves the format {version!r:.60}")
        _RELEASES.require_known([head, *(list(tree)[1:] for tree in trees)], _FIELDS)
    objective, *options = head.get("objective", "custom").split()
    if objective not in _CLASSIFIERS | _REGRESSORS or "sqrt" in options:
        raise ModelError(
            f"LightGBM's objective {' '.join([objective, *options])!r} is not supported"
        )
    if any(tree.get("is_linear") == "1" for tree in trees):
        raise ModelError("LightGBM's linear_tree has no constant leaves, and is not supported")
    count = bounded(int(head["num_tree_per_iteration"]), MOST_CLASSES, "classes")
    slopes = [option.partition(":")[2] for option in options if option.startswith("sigmoid:")]
    slope = float(slopes[0]) if slopes else 1.0
    # In random forest mode, the sum is divided by the number of rounds.
    rounds = len(trees) // count if "average_output" in head else 1
    # A custom loss has no link: of several raw scores, the highest wins.
    function = (_CLASSIFIERS | _REGRESSORS)[objective]
    link = Link("margin" if objective == "custom" and count > 1 else function, float(rounds), slope)

    nodes, values, kinds = _nodes(trees)
    shape, conditions, old = nodes.assemble()
    base = np.zeros(count)
    classes: tuple[Hashable, ...] = REGRESSION
    rule = None
    if objective in _CLASSIFIERS or count > 1:
        classes = tuple(range(max(2, count)))
        rule = binary_cutoffs(link, base) if count == 1 else None
    body = Ensemble(shape, values[old, None], np.arange(len(trees)) % count, base, link, rule)
    width = int(head["max_feature_idx"]) + 1
    names = head["feature_names"].split(" ")
    unnamed = names == [f"Column_{index}" for index in range(len(names))]
    missing = set(
        nodes.column[kinds & (_NAN_IS_MISSING | _CATEGORICAL) == _NAN_IS_MISSING].tolist()
    )
    intake = Intake(infinite=True, cast="matrix")
    features = tuple(
        Feature(name, missing=index in missing, accepts_missing=True, intake=intake)
        for index, name in enumerate(names_or_default(None if unnamed else names, width))
    )
    model = Model(features, classes, conditions, body)
    return with_coded_columns(model, head["feature_infos"].split(" "), footer, context)


def _concatenated(trees: list[Fields], name: str, kind: type = np.int64) -> Array:
    """Parse one field of all the trees into one array."""
    text = " ".join(filter(None, (tree.get(name) for tree in trees)))
    if name != "threshold":
        return np.fromstring(text, kind, sep=" ")
    # Thresholds are the edges of a few bins, and 17 digits are slow to read.
    return np.fromiter(map(cache(float), text.split()), kind)


def _nodes(trees: list[Fields]) -> tuple[Nodes, Array, Ints]:
    """Return the nodes of all trees, with each node's value and its decision type.

    Within a tree, the splits come first and the leaves after them.
    """
    leaves = _concatenated(trees, "num_leaves")
    leaf_values = _concatenated(trees, "leaf_value", np.float64)
    if len(leaves) != len(trees) or (leaves < 1).any() or leaves.sum() != len(leaf_values):
        raise ModelError("a tree's number of leaves does not match its values")
    sizes = 2 * leaves - 1
    roots = np.cumsum(sizes) - sizes
    splits = np.repeat(leaves - 1, sizes)
    inner = np.arange(sizes.sum()) - np.repeat(roots, sizes) < splits

    def spread(name: str, kind: type = np.int64) -> Array:
        """Parse a field that only splits have, into an array over all nodes."""
        placed: Array = np.zeros(len(inner), dtype=kind)
        placed[inner] = _concatenated(trees, name, kind)
        return placed

    # A negative child is the bitwise complement of a leaf's number.
    left, right = (
        np.where(inner, np.where(child < 0, splits + ~child, child), -1)
        for child in (spread("left_child"), spread("right_child"))
    )
    column, kinds = spread("split_feature"), spread("decision_type")
    threshold = spread("threshold", np.float64)
    # A threshold among the numbers that are read as 0 moves to the edge of that interval.
    near_zero = (threshold >= -_ZERO) & (threshold < _ZERO)
    cut = np.where(near_zero, np.where(threshold < 0, _UNDER_ZERO, _ZERO), threshold)
    has_default = kinds & (_ZERO_IS_MISSING | _NAN_IS_MISSING) != 0
    # A split without a default side reads NaN as 0.
    missing_left = np.where(has_default, kinds & _DEFAULT_LEFT != 0, threshold >= 0)

    @cache
    def zero_is_missing(feature: int, cut: float, default: bool) -> Condition:
        return missing_between(at_most(feature, cut, default), _UNDER_ZERO, _ZERO)

    zeros = np.flatnonzero(kinds & (_ZERO_IS_MISSING | _CATEGORICAL) == _ZERO_IS_MISSING)
    parts = (array[zeros].tolist() for array in (column, cut, missing_left))
    special = dict(zip(zeros.tolist(), map(zero_is_missing, *parts), strict=True))
    coded = np.flatnonzero(kinds & _CATEGORICAL)
    owners = (roots.searchsorted(coded, "right") - 1).tolist()
    splits_on_codes = _category_splits(trees, owners, column[coded], threshold[coded])
    special |= zip(coded.tolist(), splits_on_codes, strict=True)
    values = np.zeros(len(inner))
    values[~inner] = leaf_values
    return Nodes(sizes, left, right, column, cut, missing_left, special), values, kinds


def _category_splits(
    trees: list[Fields], owners: list[int], features: Ints, numbers: Floats
) -> Iterator[Condition]:
    """Yield each categorical split's condition for going left: being among its listed codes.

    `owners` has each split's tree. `numbers` has its stored threshold, which is the number of its
    list among that tree's lists.
    """

    @cache
    def lists_of(owner: int) -> list[tuple[str, ...]]:
        words, bounds = (trees[owner][key].split() for key in ("cat_threshold", "cat_boundaries"))
        return [tuple(words[start:end]) for start, end in pairwise(map(int, bounds))]

    @cache
    def goes_left(feature: int, words: tuple[str, ...]) -> Condition:
        bounded(32 * len(words), MOST_CATEGORIES, "categories")
        return Condition.among(feature, set_bits(np.array(words, np.int64)))

    for owner, feature, number in zip(owners, features.tolist(), numbers.tolist(), strict=True):
        yield goes_left(feature, lists_of(owner)[int(number)])
