"""CatBoost: its models, `.cbm` files, and JSON, which needs no catboost."""

import io
import json
import math
import os
import re
import tempfile
import warnings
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
from xailogic.features.hashed_names import HIDDEN, name_hash, text_with_hash
from xailogic.features.intake import Intake
from xailogic.formats.tables import categories_in
from xailogic.importers.catboost_counters import Counters, hashes_counted
from xailogic.importers.context import Context
from xailogic.importers.imported import (
    Imported,
    NeedsData,
    Source,
    at_most,
    library,
    require_fitted,
)
from xailogic.importers.joint_splits import Codes, JointSplit, Part, expanded
from xailogic.importers.releases import Releases
from xailogic.importers.tested_columns import OTHER
from xailogic.models.model import Model
from xailogic.models.outputs import REGRESSION, binary_cutoffs
from xailogic.models.sums import Ensemble, Link
from xailogic.models.trees import LEAF, Trees

Json = dict[str, Any]

_CLASSIFIERS = {"Logloss", "CrossEntropy", "Focal", "MultiClass", "MultiClassOneVsAll"}
_REGRESSORS = {"RMSE", "MAE", "Quantile", "MAPE", "Huber", "Expectile", "Lq", "LogCosh"}
_FIELDS = {
    *("model_info", "features_info", "oblivious_trees", "trees", "scale_and_bias", "ctr_data"),
    *("float_features", "categorical_features", "cat_features_hash", "ctrs"),
    *("splits", "leaf_values", "leaf_weights", "split", "left", "right", "value", "weight"),
}
"""What the known releases save of a model, its features and a tree. They save no version."""
_RELEASES = Releases(
    "CatBoost", (1, 0), "load it in a later release and save it again, or give its .cbm file"
)


def read_object(estimator: Any, context: Context) -> Imported:
    require_fitted(estimator, estimator.is_fitted())
    model = _model(_exported(estimator), context)
    if model.classes == REGRESSION:
        return Imported(model, Source(estimator.predict))
    if hasattr(estimator, "predict_proba"):
        return Imported(model, Source.of(estimator, named=False))
    labels, probabilities = (
        partial(estimator.predict, prediction_type=output) for output in ("Class", "Probability")
    )
    return Imported(model, Source(labels, probabilities))


def read_bytes(content: bytes, context: Context) -> Imported:
    catboost = library("catboost", "reading a .cbm file")
    try:
        # Given bytes rather than a stream, CatBoost reads past the end of a file cut short.
        return read_object(catboost.CatBoost().load_model(stream=io.BytesIO(content)), context)
    except catboost.CatBoostError as error:
        raise ValueError(error) from None


def read_document(document: Json, context: Context) -> Imported:
    if "scale_and_bias" not in document or not isinstance(document["scale_and_bias"][1], list):
        raise _RELEASES.too_old("0.x")
    trees = document.get("oblivious_trees") or document.get("trees", ())
    _RELEASES.require_known([document, document["features_info"], *trees], _FIELDS)
    return Imported(_model(document, context))


def _exported(estimator: Any) -> Json:
    if estimator.get_text_feature_indices() or estimator.get_embedding_feature_indices():
        raise ModelError("CatBoost's text and embedding features are not supported")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json")
        return dict(json.loads(path.read_bytes()))


def _model(document: Json, context: Context) -> Model:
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
        link = replace(link, function="identity")
    else:
        classes = _classes(_parsed(about.get("class_params") or about.get("multiclass_params", {})))
        if len(biases) == 1:
            level = float(about.get("binclass_probability_threshold", 0.5))
            logit = math.inf if level == 1 else -math.log(1 / level - 1) if level else -math.inf
            link, rule = replace(link, function="sigmoid"), binary_cutoffs(link, base, logit)
        elif loss == "MultiClass":
            link = replace(link, function="logits")
    numbers = np.zeros(max(splits, default=0) + 2, dtype=np.int64)
    numbers[[*splits, LEAF]] = [*range(len(splits)), LEAF]
    shape = replace(shape, test=numbers[shape.test])
    body = Ensemble(shape, values, np.zeros(len(shape), dtype=np.int64), base, link, rule)
    unread = Model(_features(info), classes, (Condition(0),) * len(splits), body)
    return _with_conditions(unread, body, document, list(splits.values()), context)


def _parsed(stored: Json | str) -> Json:
    """CatBoost exports some of its settings as objects, and others as their text."""
    return dict(json.loads(stored) if isinstance(stored, str) else stored)


def _loss(about: Json) -> str:
    """The loss, or for a custom one a loss that predicts alike.

    A sum of models keeps their loss apart, and none if they differ: it is then a raw score.
    """
    stored = about.get("loss_function") or _parsed(about.get("params", {})).get("loss_function")
    loss = str(_parsed(stored)["type"]) if stored else "RMSE"
    if loss.startswith("PythonUserDefined"):
        return "Logloss" if about.get("class_params") else "RMSE"
    return loss


def _classes(stored: Json) -> tuple[Hashable, ...]:
    names, order = stored.get("class_names"), stored.get("class_to_label") or (0, 1)
    labels = [names[int(index)] for index in order] if names else order
    if stored.get("class_label_type") == "Float" and names:
        return tuple(map(float, labels))
    return tuple(labels)


def _features(info: Json) -> tuple[Feature, ...]:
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


def _number(split: Json, splits: dict[int, Json]) -> int:
    """A split's number among the model's distinct ones, which are collected in `splits`."""
    number = int(split["split_index"])
    if not 0 <= number < 1 << 26 or splits.setdefault(number, split) != split:
        raise ModelError(f"split {number} is out of range, or stands for two different tests")
    return number


def _oblivious(trees: list[Json], width: int, splits: dict[int, Json]) -> tuple[Trees, Floats]:
    """Complete trees with one split for each level. The last split is the leaf's highest bit."""
    levels: list[int] = []
    counts: list[int] = []
    for tree in trees:
        stored = tree.get("splits") or []
        if len(tree["leaf_values"]) != width << len(stored):
            raise ModelError("a tree's number of leaves does not match its depth")
        levels += [*(_number(split, splits) for split in reversed(stored)), LEAF]
        counts += [1 << level for level in range(len(stored) + 1)]
    test: Ints = np.repeat(levels, counts)
    sizes = np.array([2 * len(tree["leaf_values"]) // width - 1 for tree in trees])
    roots, nodes, leaf = np.cumsum(sizes) - sizes, np.arange(len(test)), test == LEAF
    # Level by level is the order that `Trees` keeps, so nothing needs renumbering.
    low = np.where(leaf, nodes, 2 * nodes + 1 - np.repeat(roots, sizes))
    values = np.zeros((len(test), width))
    stored_values = chain.from_iterable(tree["leaf_values"] for tree in trees)
    values[leaf] = np.fromiter(stored_values, np.float64).reshape(-1, width)
    return Trees(roots, test, low, low + ~leaf), values


def _nested(trees: list[Json], splits: dict[int, Json]) -> tuple[Trees, Floats]:
    def split(node: Json) -> tuple[int, Json, Json] | None:
        inner = "split" in node
        return (_number(node["split"], splits), node["left"], node["right"]) if inner else None

    shape, nodes = Trees.unfold(trees, split)
    leaves = np.array([nodes[leaf]["value"] for leaf in shape.leaves], dtype=np.float64)
    values = np.zeros((len(nodes), leaves[0].size))
    values[shape.leaves] = leaves.reshape(len(leaves), -1)
    return shape, values


def _with_conditions(
    model: Model, body: Ensemble, document: Json, splits: list[Json], context: Context
) -> Model:
    """Name the categories, and read each split as a condition, or a counter's as a small tree."""
    floats, coded = (
        {stored["feature_index"]: stored for stored in document["features_info"].get(kind, ())}
        for kind in ("float_features", "categorical_features")
    )
    features = list(model.features)
    hashes = _category_hashes(model, document, context)
    for index, names in hashes.items():
        features[index] = replace(features[index], categories=tuple(names.values()))

    def part(split: Json, cut: float | None = None) -> Part:
        if "float_feature_index" in split:
            stored = floats[split["float_feature_index"]]
            nan_is_high = stored["has_nans"] and stored["nan_value_treatment"] == "AsTrue"
            cut = _cuts([split])[0] if cut is None else cut
            return at_most(stored["flat_feature_index"], cut, not nan_is_high).negated()
        index = coded[split["cat_feature_index"]]["flat_feature_index"]
        if "value" not in split:
            return Codes(index, len(hashes[index]) + 1)
        return Condition.among(index, [list(hashes[index]).index(split["value"] % 2**32)])

    counters = Counters(
        document, part, {n: [h for h in own if h >= 0] for n, own in hashes.items()}
    )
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
    borders = np.array([split.get("border", 0) for split in splits], dtype=np.float32)
    return list(single_cuts(borders).tolist())


def _category_hashes(
    model: Model, document: Json, context: Context
) -> dict[int, dict[int, Hashable]]:
    """For each categorical feature, its categories by the hash that the model stores."""
    info, counted = document["features_info"], hashes_counted(document)
    elements = [element for counter in info.get("ctrs", ()) for element in counter["elements"]]
    combined = {e["cat_feature_index"] for e in elements if not {"value", "border"} & set(e)}
    tested, hidden = {}, set()
    for stored in info.get("categorical_features", ()):
        own, index = stored["feature_index"], stored["flat_feature_index"]
        tested[index] = [
            *(value % 2**32 for value in stored.get("values", ())),
            *counted.get(own, ()),
        ]
        if own in combined - set(counted):
            hidden.add(index)
    known = {entry["value"]: entry["hash"] % 2**32 for entry in info.get("cat_features_hash", ())}
    listed: dict[int, list[Any]] = {index: [] for index in tested}
    data, declared = context.data, context.ordered_categories(model) if tested else {}
    if tested and data is not None:
        listed |= zip(tested, categories_in(data, model, tested), strict=True)
    for index in tested:
        given = declared.get(index, listed[index])
        listed[index] = [int(name) if isinstance(name, bool) else name for name in given]
    # Data shows no blank cells as a category, though training may have had them.
    texts = {"", "0", "1", *(str(name) for names in listed.values() for name in names)}
    known |= {text: name_hash(text) for text in texts}
    names = {value: name for name, value in known.items()}
    if context.may_hide_names and (
        lost := {h for own in tested.values() for h in own} - set(names)
    ):
        warnings.warn(
            f"CatBoost keeps only hashes of its categories, so answers show them as ...{HIDDEN};"
            " pass the training data as data to see their names",
            stacklevel=1,
        )
        names |= {value: text_with_hash(value) for value in lost}
    found: dict[int, dict[int, Hashable]] = {}
    for index, hashes in tested.items():
        if set(hashes) - set(names):
            raise NeedsData(
                f"CatBoost stores only hashes of the categories of {model.features[index].name!r}"
            )
        if index in hidden and not listed[index]:
            # It occurs only in combinations, so any of the stored names may be one of its own.
            hashes = [entry["hash"] % 2**32 for entry in info.get("cat_features_hash", ())]
        by_hash = {h: names[h] for h in hashes} | {known[str(n)]: n for n in listed[index]}
        # CatBoost reads a whole number as its text, and people write such categories as numbers.
        typed = index in declared or (listed[index] and not isinstance(data, str | os.PathLike))
        if not typed and all(re.fullmatch(r"0|-?[1-9]\d*", str(n)) for n in by_hash.values()):
            by_hash = {h: int(name) for h, name in by_hash.items()}
        if index not in hidden:
            needed = set(hashes)
            # The model needs no other names. `with_data` adds those that many rows have.
            by_hash = {h: name for h, name in by_hash.items() if h in needed}
        found[index] = dict(sorted(by_hash.items(), key=lambda pair: str(pair[1])))
        if not (listed[index] and by_hash):
            found[index][-1] = OTHER
    return found
