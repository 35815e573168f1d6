"""Import CatBoost's models: fitted objects, `.cbm` files, and JSON files, which need no CatBoost.

All of them are read from CatBoost's JSON export. A split compares a number, rounded to float32,
with a *border*; or tests for one category; or compares a counter, as `catboost_counters` explains.
"""

import io
import json
import math
import tempfile
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import LimitError, ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.floats import single_cuts
from xailogic.features.intake import Intake
from xailogic.importers.catboost_categories import categories_by_hash
from xailogic.importers.catboost_counters import Counters
from xailogic.importers.context import Context
from xailogic.importers.imported import (
    Imported,
    Source,
    at_most,
    library,
    require_fitted,
)
from xailogic.importers.joint_splits import Codes, JointSplit, Part, expanded
from xailogic.importers.output_choice import UNCHOSEN, one_output
from xailogic.importers.releases import Releases
from xailogic.importers.tested_columns import OTHER
from xailogic.models.model import Model, altered
from xailogic.models.outputs import REGRESSION, binary_cutoffs
from xailogic.models.sums import Ensemble, Link
from xailogic.models.trees import LEAF, Trees

Json = dict[str, Any]

_CLASSIFIERS = {"Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll"}
_REGRESSORS = {
    *("RMSE", "MAE", "Quantile", "MAPE", "Huber", "Expectile", "Lq", "LogCosh"),
    *("MultiRMSE", "MultiRMSEWithMissingValues", "MultiQuantile", "Poisson", "Tweedie"),
}
_EXPONENTIAL = {"Poisson", "Tweedie"}
"""The losses for which CatBoostRegressor predicts the exponential of the sum."""
_FIELDS = {
    *("model_info", "features_info", "oblivious_trees", "trees", "scale_and_bias", "ctr_data"),
    *("float_features", "categorical_features", "cat_features_hash", "ctrs"),
    *("splits", "leaf_values", "leaf_weights", "split", "left", "right", "value", "weight"),
}
"""The fields that the known releases save of a model, its features and a tree."""
_RELEASES = Releases(
    "CatBoost", (1, 0), "load it in a later release and save it again, or give its .cbm file"
)


def read_object(estimator: Any, context: Context, is_file: bool = False) -> Imported:
    """Import a CatBoost object, by exporting it to JSON.

    One that was only opened from a file predicts as the CatBoostRegressor that saved it did.
    """
    require_fitted(estimator, estimator.is_fitted())
    document = _exported(estimator)
    model = _model(document, context)
    if model.classes == REGRESSION:
        about, predict = document["model_info"], estimator.predict
        if is_file and _loss(about) in _EXPONENTIAL:
            return _regressor(
                partial(predict, prediction_type="Exponent"), False, model, about, context
            )
        usual = getattr(estimator, "_get_default_prediction_type", lambda: "RawFormulaVal")()
        return _regressor(predict, usual != "Exponent", model, about, context)
    if hasattr(estimator, "predict_proba"):
        return Imported(model, Source.of(estimator, named=False))
    labels, probabilities = (
        partial(estimator.predict, prediction_type=output) for output in ("Class", "Probability")
    )
    return Imported(model, Source(labels, probabilities))


def _regressor(predict: Any, is_raw: bool, model: Model, about: Json, context: Context) -> Imported:
    """Import a regressor. With `is_raw`, it predicts the sum itself, whatever its loss."""
    body = model.inner.body
    assert isinstance(body, Ensemble)
    if is_raw:
        model = altered(model, body=replace(body, link=replace(body.link, function="identity")))
    return one_output(Imported(model, Source(predict)), context.output, _quantiles(about))


def read_bytes(content: bytes, context: Context) -> Imported:
    """Import a `.cbm` file, which CatBoost itself must open."""
    catboost = library("catboost", "reading a .cbm file")
    try:
        # Given bytes rather than a stream, CatBoost reads past the end of a file cut short.
        loaded = catboost.CatBoost().load_model(stream=io.BytesIO(content))
        return read_object(loaded, context, is_file=True)
    except catboost.CatBoostError as error:
        raise ValueError(error) from None


def read_document(document: Json, context: Context) -> Imported:
    """Import a JSON export. It holds no version, so its release is told by its fields."""
    if "scale_and_bias" not in document or not isinstance(document["scale_and_bias"][1], list):
        raise _RELEASES.too_old("0.x")
    trees = document.get("oblivious_trees") or document.get("trees", ())
    _RELEASES.require_known([document, document["features_info"], *trees], _FIELDS)
    imported = Imported(_model(document, context))
    return one_output(imported, context.output, _quantiles(document["model_info"]))


def _exported(estimator: Any) -> Json:
    """Return a model's JSON export, which CatBoost writes only to a file."""
    if estimator.get_text_feature_indices() or estimator.get_embedding_feature_indices():
        raise ModelError("CatBoost's text and embedding features are not supported")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json")
        return dict(json.loads(path.read_bytes()))


def _model(document: Json, context: Context) -> Model:
    """Build the model of a JSON export."""
    info, about = document["features_info"], document["model_info"]
    loss = _loss(about)
    if loss not in _CLASSIFIERS | _REGRESSORS:
        raise ModelError(f"CatBoost's loss {loss!r} is not supported")
    scale, biases = document["scale_and_bias"]
    if not scale > 0:
        raise ModelError(f"a CatBoost model with the scale {scale} is not supported")
    splits: dict[int, Json] = {}
    if "oblivious_trees" in document:
        shape, values = _oblivious(document["oblivious_trees"], len(biases), splits)
    else:
        shape, values = _nested(document["trees"], splits)
    base = np.zeros(len(biases))
    link = Link("margin", scale=float(scale), offsets=tuple(map(float, biases)))
    classes: tuple[Hashable, ...] = REGRESSION
    rule = None
    if loss in _REGRESSORS:
        link = replace(link, function="exp" if loss in _EXPONENTIAL else "identity")
        rule = UNCHOSEN if len(biases) > 1 else None
    else:
        classes = _classes(_parsed(about.get("class_params") or about.get("multiclass_params", {})))
        if len(biases) == 1:
            level = float(about.get("binclass_probability_threshold", 0.5))
            link, rule = (
                replace(link, function="sigmoid"),
                binary_cutoffs(link, base, _logit(level)),
            )
        elif loss == "MultiClass":
            link = replace(link, function="logits")
    # Number the splits that are used from 0. The extra last entry maps LEAF, -1, to itself.
    numbers = np.zeros(max(splits, default=0) + 2, dtype=np.int64)
    numbers[[*splits, LEAF]] = [*range(len(splits)), LEAF]
    shape = replace(shape, test=numbers[shape.test])
    body = Ensemble(shape, values, np.zeros(len(shape), dtype=np.int64), base, link, rule)
    without_conditions = Model(_features(info), classes, (Condition(0),) * len(splits), body)
    return _with_conditions(without_conditions, body, document, list(splits.values()), context)


def _logit(probability: float) -> float:
    """Return the raw score at which the sigmoid gives a probability."""
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return -math.log(1 / probability - 1)


def _parsed(stored: Json | str) -> Json:
    """Return some settings as a dict. CatBoost exports some as objects, and others as JSON text."""
    return dict(json.loads(stored) if isinstance(stored, str) else stored)


def _stored_loss(about: Json) -> Json:
    """Return the loss with its settings. A model made by `sum_models` keeps it in another place."""
    stored = about.get("loss_function") or _parsed(about.get("params", {})).get("loss_function")
    return _parsed(stored) if stored else {"type": "RMSE"}


def _quantiles(about: Json) -> list[float]:
    """Return the quantile that each output estimates, or nothing for another loss."""
    loss = _stored_loss(about)
    if loss["type"] not in ("Quantile", "MultiQuantile"):
        return []
    return [float(text) for text in str(loss.get("params", {}).get("alpha", 0.5)).split(",")]


def _loss(about: Json) -> str:
    """Return the name of the loss, or for a custom loss that of one which predicts alike.

    A model made by `sum_models` has none if its parts had different losses, and then predicts a
    raw score.
    """
    loss = str(_stored_loss(about)["type"])
    if loss.startswith("PythonUserDefined"):
        return "Logloss" if about.get("class_params") else "RMSE"
    return loss


def _classes(stored: Json) -> tuple[Hashable, ...]:
    """Return a classifier's labels, in the order of its scores."""
    names, order = stored.get("class_names"), stored.get("class_to_label") or (0, 1)
    labels = [names[int(index)] for index in order] if names else order
    if stored.get("class_label_type") == "Float" and names:
        return tuple(map(float, labels))
    return tuple(labels)


def _features(info: Json) -> tuple[Feature, ...]:
    """Build the features. A categorical one has only a placeholder until its names are found."""
    features = {}
    for kind in ("float_features", "categorical_features"):
        for stored in info.get(kind, ()):
            index, name = stored["flat_feature_index"], stored.get("feature_id")
            feature = Feature(f"x{index}" if name in (None, "", str(index)) else name)
            if kind == "float_features":
                features[index] = replace(
                    feature,
                    missing=stored["has_nans"],
                    accepts_missing=True,
                    intake=Intake(infinite=True),
                )
            else:
                features[index] = replace(
                    feature,
                    kind="categorical",
                    categories=(OTHER,),
                    accepts_unseen=True,
                    intake=Intake(coding="text", bools_as_numbers=True),
                )
    return tuple(features[index] for index in range(len(features)))


def _split_number(split: Json, splits: dict[int, Json]) -> int:
    """Return a split's number in the file, and record the split under that number in `splits`."""
    number = int(split["split_index"])
    if not 0 <= number < 1 << 26 or splits.setdefault(number, split) != split:
        raise ModelError(f"split {number} is out of range, or stands for two different tests")
    return number


def _oblivious(trees: list[Json], width: int, splits: dict[int, Json]) -> tuple[Trees, Floats]:
    """Build oblivious trees, which are complete and have the same split across each level.

    Returns the trees and each node's `width` values. A tree's last split is the highest bit of a
    leaf's index, so it becomes the root.
    """
    levels: list[int] = []
    counts: list[int] = []
    for tree in trees:
        stored = tree.get("splits") or []
        if len(tree["leaf_values"]) != width << len(stored):
            raise ModelError("a tree's number of leaves does not match its depth")
        levels += [*(_split_number(split, splits) for split in reversed(stored)), LEAF]
        counts += [1 << level for level in range(len(stored) + 1)]
    test: Ints = np.repeat(levels, counts)
    sizes = np.array([2 * len(tree["leaf_values"]) // width - 1 for tree in trees])
    roots, nodes, leaf = np.cumsum(sizes) - sizes, np.arange(len(test)), test == LEAF
    # Level by level is the order that `Trees` keeps, so nothing needs renumbering.
    low = np.where(leaf, nodes, 2 * nodes + 1 - np.repeat(roots, sizes))
    values = np.zeros((len(test), width))
    stored_values = chain.from_iterable(tree["leaf_values"] for tree in trees)
    values[leaf] = np.fromiter(stored_values, np.float64).reshape(-1, width)
    return Trees(roots, test, low, np.where(leaf, low, low + 1)), values


def _nested(trees: list[Json], splits: dict[int, Json]) -> tuple[Trees, Floats]:
    """Build the trees of the depthwise and lossguide policies, with each node's values."""

    def split(node: Json) -> tuple[int, Json, Json] | None:
        inner = "split" in node
        return (
            (_split_number(node["split"], splits), node["left"], node["right"]) if inner else None
        )

    shape, nodes = Trees.unfold(trees, split)
    leaves = np.array([nodes[leaf]["value"] for leaf in shape.leaves], dtype=np.float64)
    values = np.zeros((len(nodes), leaves[0].size))
    values[shape.leaves] = leaves.reshape(len(leaves), -1)
    return shape, values


def _with_conditions(
    model: Model, body: Ensemble, document: Json, splits: list[Json], context: Context
) -> Model:
    """Name the categories, and turn each split into a condition, or a counter's into a subtree."""
    floats, coded = (
        {stored["feature_index"]: stored for stored in document["features_info"].get(kind, ())}
        for kind in ("float_features", "categorical_features")
    )
    features = list(model.features)
    hashes = categories_by_hash(model, document, context)
    for index, names in hashes.items():
        features[index] = replace(features[index], categories=tuple(names.values()))

    def part(split: Json, cut: float | None = None) -> Part:
        """Read a plain split, or one element of a counter's combination."""
        if "float_feature_index" in split:
            stored = floats[split["float_feature_index"]]
            nan_is_high = stored["has_nans"] and stored["nan_value_treatment"] == "AsTrue"
            cut = _cuts([split])[0] if cut is None else cut
            return at_most(stored["flat_feature_index"], cut, not nan_is_high).negated()
        index = coded[split["cat_feature_index"]]["flat_feature_index"]
        if "value" not in split:
            return Codes(index, len(hashes[index]) + 1)
        return Condition.among(index, [list(hashes[index]).index(split["value"] % 2**32)])

    real_hashes = {index: [key for key in names if key >= 0] for index, names in hashes.items()}
    counters = Counters(document, part, real_hashes)
    tests: list[Condition | JointSplit] = []
    for split, cut in zip(splits, _cuts(splits), strict=True):
        if split["split_type"] not in ("FloatFeature", "OneHotFeature", "OnlineCtr"):
            raise ModelError(f"CatBoost's {split['split_type']} splits are not supported")
        test = counters.test(split) if split["split_type"] == "OnlineCtr" else part(split, cut)
        if isinstance(test, Codes):
            raise ValueError("a one-hot split has no value")
        tests.append(test)
    try:
        shape, values, conditions = expanded(body.trees, body.values, tests)
    except LimitError as error:
        raise LimitError(f"{error}; fit with max_ctr_complexity=1, or fewer trees") from None
    body = replace(body, trees=shape, values=values)
    return Model(tuple(features), model.classes, conditions, body)


def _cuts(splits: list[Json]) -> list[float]:
    """Return, for each split, the greatest float64 whose float32 is at most its border."""
    borders = np.array([split.get("border", 0) for split in splits], dtype=np.float32)
    return list(single_cuts(borders).tolist())
