"""Import XGBoost's models: scikit-learn wrappers, boosters, and saved files, which need no XGBoost.

All of them are read from the document that XGBoost saves. A row goes left if its value, rounded to
float32, is below the threshold. The leaves are added in float32, in the order of the trees.
"""

import json
import math
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.floats import single_cuts
from xailogic.features.intake import Intake
from xailogic.importers import ubjson
from xailogic.importers.context import Context
from xailogic.importers.imported import (
    MOST_CATEGORIES,
    MOST_CLASSES,
    Imported,
    Nodes,
    Source,
    bounded,
    library,
    names_or_default,
    python_values,
    require_fitted,
)
from xailogic.importers.output_choice import UNCHOSEN, one_output
from xailogic.importers.overrides import require_no_overrides
from xailogic.importers.releases import Releases, dotted
from xailogic.importers.tested_columns import columns_of, with_columns
from xailogic.importers.xgboost_categories import with_category_names
from xailogic.models.linear import Linear
from xailogic.models.model import Model, altered
from xailogic.models.outputs import REGRESSION, binary_cutoffs, within_classes
from xailogic.models.sums import Ensemble, Function, Link

Json = dict[str, Any]

_CLASSIFIERS: dict[str, Function] = {
    "binary:logistic": "sigmoid",
    "binary:logitraw": "margin",
    "binary:hinge": "margin",
    "multi:softprob": "softmax",
    "multi:softmax": "logits",
}
_REGRESSORS: dict[str, Function] = {
    "reg:squarederror": "identity",
    "reg:linear": "identity",
    "reg:squaredlogerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:absoluteerror": "identity",
    "reg:quantileerror": "identity",
    "reg:logistic": "sigmoid",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
    "count:poisson": "exp",
}
_FIELDS = {
    *("attributes", "feature_names", "feature_types", "gradient_booster", "objective"),
    "learner_model_param",
    *("name", "model", "gbtree", "weight_drop", "cats", "gbtree_model_param", "iteration_indptr"),
    *("base_score", "boost_from_average", "num_class", "num_feature", "num_target", "tree_info"),
    *("trees", "id", "tree_param", "left_children", "right_children", "parents", "default_left"),
    *("split_conditions", "split_indices", "split_type", "base_weights", "leaf_weights"),
    *("categories", "categories_nodes", "categories_segments", "categories_sizes"),
    *("loss_changes", "sum_hessian", "leaf_child_counts"),
}
"""The fields that the known releases save of a booster."""
_CATEGORY_FIELDS = (
    *("categories", "categories_nodes", "categories_segments", "categories_sizes"),
    *("split_indices", "default_left"),
)
_NUMBERS = Intake(absent="missing", infinite=True)
_CODES = replace(_NUMBERS, coding="codes")
_NEWEST = (3, 5)
_RELEASES = Releases(
    "XGBoost",
    (1, 6),
    "save it again with a later release: xgboost.Booster(model_file=OLD).save_model('new.json'),"
    " and compare its predictions, since XGBoost then drops the old `missing` setting and may read"
    " the base score of binary:logitraw otherwise",
)


def read_object(estimator: Any, context: Context) -> Imported:
    """Import a wrapper such as XGBClassifier, or a Booster."""
    wrapper = hasattr(estimator, "get_booster")
    require_fitted(estimator, not wrapper or estimator.__sklearn_is_fitted__())
    booster = estimator.get_booster() if wrapper else estimator
    require_no_overrides(booster)
    try:
        document = ubjson.loads(bytes(booster.save_raw("ubj")))
    except library("xgboost.core", "a booster").XGBoostError:
        raise ModelError("this Booster is not fitted; train it or load a model into it") from None
    learner = document["learner"]
    model = _model(document, _trees_used(learner) if wrapper else None, context)
    if not wrapper:
        return _chosen(Imported(model, _booster_source(booster, learner, model)), learner, context)
    if hasattr(estimator, "classes_"):
        model = _as_classifier(model, python_values(estimator.classes_))
    else:
        model = _as_regressor(model)
    source = Source.of(estimator, bool(learner.get("feature_names")), _named_categories(model))
    return _chosen(Imported(_missing_at(model, estimator.missing), source), learner, context)


def _chosen(imported: Imported, learner: Json, context: Context) -> Imported:
    """Keep the wanted one of a regressor's outputs."""
    return one_output(imported, context.output, _quantiles(learner))


def read_bytes(content: bytes, context: Context) -> Imported:
    """Import a model that was saved as UBJSON."""
    return read_document(ubjson.loads(content), context)


def read_document(document: Json, context: Context) -> Imported:
    """Import a saved model as the class that saved it, or as the one that MLflow names.

    The class matters because a wrapper stops at the best round, and a booster uses every tree.
    """
    learner = document["learner"]
    _require_known(document)
    saved, model_class = learner["attributes"].get("scikit_learn"), context.model_class
    if model_class == "Booster" or (model_class is None and saved is None):
        return _chosen(Imported(_model(document, None, context)), learner, context)
    # XGBoost 1 saves all of a wrapper's settings. Later releases save only its kind.
    settings = json.loads(saved or "{}")
    model = _model(document, _trees_used(learner, "n_estimators" in settings), context)
    role = (model_class or settings.get("_estimator_type", "")).lower()
    if role.endswith("classifier") and model.classes == REGRESSION:
        model = _as_classifier(model, (0, 1))
    elif role.endswith("regressor") and model_class is not None:
        model = _as_regressor(model)
    if len(classes := tuple(settings.get("classes_", ()))) == len(model.classes):
        model = altered(model, classes=classes)
    return _chosen(Imported(_missing_at(model, settings.get("missing"))), learner, context)


def _require_known(document: Json) -> None:
    """Refuse a file from a release, or with a field, that is not known."""
    if "version" not in document or "gradient_booster" not in document["learner"]:
        raise ValueError("it lacks XGBoost's version or its booster")
    version, learner = document["version"], document["learner"]
    if tuple(version[:2]) < _RELEASES.oldest:
        raise _RELEASES.too_old(dotted(version))
    if tuple(version[:2]) > _NEWEST:
        raise _RELEASES.too_new(f"is {dotted(version)}")
    if learner["gradient_booster"]["name"] != "gblinear":
        stored = _tree_store(learner)
        parts = [learner, learner["gradient_booster"], learner["learner_model_param"], stored]
        _RELEASES.require_known([*parts, *stored["trees"]], _FIELDS)


def _trees_used(learner: Json, from_release_1: bool = False) -> int | None:
    """Return how many trees a wrapper uses after early stopping, or None if it uses all."""
    attributes = learner["attributes"]
    if "best_iteration" not in attributes or learner["gradient_booster"]["name"] == "gblinear":
        return None
    stored, rounds = _tree_store(learner), int(attributes["best_iteration"]) + 1
    if from_release_1 and "best_ntree_limit" in attributes:
        # Only this field has the size of a forest from before 1.6, also after it is saved again.
        return int(attributes["best_ntree_limit"]) * _score_count(learner)
    if "iteration_indptr" in stored:
        return int(stored["iteration_indptr"][rounds])
    return rounds * _score_count(learner) * int(stored["gbtree_model_param"]["num_parallel_tree"])


def _score_count(learner: Json) -> int:
    """Return how many sums the model has: one for each class or output, or just one."""
    sizes = learner["learner_model_param"]
    count = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
    return max(1, bounded(count, MOST_CLASSES, "classes or outputs"))


def _quantiles(learner: Json) -> list[float]:
    """Return the quantile that each output estimates, or nothing for another objective."""
    stored = learner["objective"].get("quantile_loss_param", {}).get("quantile_alpha", "")
    return [float(text) for text in stored.strip("[]()").split(",") if text.strip()]


def _named_categories(model: Model) -> list[int]:
    """List the categorical features whose categories have names, and are not mere codes."""
    return [
        index
        for index, feature in enumerate(model.features)
        if feature.categories and not feature.accepts_unseen
    ]


def _booster_source(booster: Any, learner: Json, model: Model) -> Source:
    """Return the source for a Booster, whose `predict` takes a DMatrix and gives no labels."""
    typed = _named_categories(model)

    def outputs(rows: Any) -> Any:
        types = None if typed else booster.feature_types
        xgboost = library("xgboost", "a booster")
        return booster.predict(xgboost.DMatrix(rows, feature_types=types, enable_categorical=True))

    def predict(rows: Any) -> Any:
        predicted = outputs(rows)
        if predicted.ndim == 2 and model.classes != REGRESSION:
            return predicted.argmax(axis=1)
        return predicted > 0.5 if learner["objective"]["name"].startswith("binary:") else predicted

    return Source(predict, outputs, bool(learner.get("feature_names")), typed)


def _model(document: Json, used: int | None, context: Context) -> Model:
    """Build the model of a saved document's first `used` trees, as a Booster would predict."""
    learner = document["learner"]
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]
    if objective not in _CLASSIFIERS | _REGRESSORS:
        raise ModelError(f"XGBoost's objective {objective!r} is not supported")
    sizes = learner["learner_model_param"]
    targets = int(sizes.get("num_target", 1))
    if targets > 1 and (objective in _CLASSIFIERS or booster["name"] == "gblinear"):
        raise ModelError(f"{targets} outputs are supported only for a regressor of trees")
    stored, count = _tree_store(learner), _score_count(learner)
    link = Link((_CLASSIFIERS | _REGRESSORS)[objective])
    has_classes = count > 1 and targets == 1
    if has_classes and link.function == "identity":
        # A custom loss leaves the default objective in place, and the highest margin wins.
        link = Link("margin")
    base = _base_margins(json.loads(sizes["base_score"]), link, count)
    classes: tuple[Hashable, ...] = REGRESSION
    if objective in _CLASSIFIERS or has_classes:
        classes = tuple(range(max(2, count)))
    cutoffs = UNCHOSEN if targets > 1 else None
    if objective.startswith("binary:"):
        cutoffs = binary_cutoffs(link, base, 0.0 if objective == "binary:hinge" else 0.5)
    if booster["name"] == "gblinear":
        from xailogic.importers.linear_models import of_gblinear

        features = _features(learner, (), set())
        return of_gblinear(features, classes, stored["weights"], base, link, cutoffs)
    trees = stored["trees"][:used]
    if not trees:
        raise ModelError("the model has no trees")
    # This field holds a split's threshold, or a leaf's value.
    numbers = _concatenated(trees, "split_conditions", np.float32)
    nodes = Nodes(
        np.array([len(tree["left_children"]) for tree in trees], dtype=np.int64),
        _concatenated(trees, "left_children"),
        _concatenated(trees, "right_children"),
        _concatenated(trees, "split_indices"),
        single_cuts(numbers, strict=True),
        _concatenated(trees, "default_left", np.bool_),
        dict(_category_splits(trees)),
    )
    shape, conditions, old = nodes.assemble()
    has_vector_leaves = int(trees[0]["tree_param"]["size_leaf_vector"]) > 1
    values = _vector_leaves(trees, nodes, count) if has_vector_leaves else numbers[:, None]
    # Dart's weights moved in XGBoost 3.4.
    if len(dropped := booster.get("weight_drop", stored.get("weight_drop", ()))):
        weights = np.array(dropped[: len(trees)], dtype=np.float32)
        values = values * np.repeat(weights, nodes.sizes)[:, None]
    group = np.array(stored["tree_info"][: len(trees)], dtype=np.int64)
    if len(group) != len(trees):
        raise ModelError("tree_info does not give every tree a class")
    body = Ensemble(shape, values[old], group, base, link, cutoffs)
    coded = set(nodes.column[list(nodes.special)].tolist())
    model = Model(_features(learner, conditions, coded), classes, conditions, body)
    return with_category_names(model, document, stored, context)


def _tree_store(learner: Json) -> Json:
    """Return the part of the document that holds the trees, which dart nests one level deeper."""
    booster = learner["gradient_booster"]
    return dict(booster.get("gbtree", booster)["model"])


def _concatenated(trees: list[Json], name: str, kind: type = np.int64) -> Array:
    """Join one field of all the trees into one array."""
    if isinstance(trees[0][name], np.ndarray):
        return np.concatenate([tree[name] for tree in trees]).astype(kind)
    return np.fromiter(chain.from_iterable(tree[name] for tree in trees), kind)


def _category_splits(trees: list[Json]) -> Iterator[tuple[int, Condition]]:
    """Yield the number of each categorical split's node, and its condition for going left.

    XGBoost lists the categories that go right.
    """

    @cache
    def goes_left(feature: int, codes: tuple[int, ...], by_default: bool) -> Condition:
        bounded(max(codes, default=0), MOST_CATEGORIES, "categories")
        return Condition.among(feature, codes, not by_default).negated()

    root = 0
    for tree in trees:
        if len(tree.get("categories_nodes", ())):
            codes, nodes, starts, sizes, features, defaults = (
                np.asarray(tree[key], np.int64).tolist() for key in _CATEGORY_FIELDS
            )
            for node, start, size in zip(nodes, starts, sizes, strict=True):
                listed = tuple(codes[start : start + size])
                yield root + node, goes_left(features[node], listed, bool(defaults[node]))
        root += len(tree["left_children"])


def _vector_leaves(trees: list[Json], nodes: Nodes, count: int) -> Array:
    """Return each node's values, for trees whose leaves hold one value for every class.

    Since 3.2 they are stored apart, and a leaf's right child is the number of its row among them.
    """
    if "leaf_weights" not in trees[0]:
        return _concatenated(trees, "base_weights", np.float32).reshape(len(nodes.left), count)
    rows: Ints = np.array([len(tree["leaf_weights"]) // count for tree in trees])
    first = np.repeat(np.cumsum(rows) - rows, nodes.sizes)
    weights = _concatenated(trees, "leaf_weights", np.float32).reshape(-1, count)
    return weights.take(first + np.where(nodes.left < 0, nodes.right, 0), axis=0)


def _base_margins(stored: float | list[float], link: Link, count: int) -> Array:
    """Convert the base score, which is stored as an output, into the start of each sum."""
    base = np.broadcast_to(np.array(stored, dtype=np.float32), count).copy()
    with np.errstate(all="ignore"):
        if link.function == "sigmoid":
            # A model of one class stores 0 or 1, which XGBoost moves inside.
            base = np.clip(base, np.float32(1e-6), np.float32(1) - np.float32(1e-6))
            return -np.log((1 / base - 1).astype(np.float64)).astype(np.float32)
        if link.function == "exp":
            return np.log(base.astype(np.float64)).astype(np.float32)
    return base


def _features(
    learner: Json, conditions: tuple[Condition, ...], coded: set[int]
) -> tuple[Feature, ...]:
    """Build the features. `coded` has those with categorical splits, whose type a file may lack."""
    count = int(learner["learner_model_param"]["num_feature"])
    names = names_or_default(learner.get("feature_names"), count)
    declared = learner.get("feature_types") or ["float"] * count
    types = ["c" if index in coded else kind for index, kind in enumerate(declared)]
    nan_sides: dict[int, set[bool]] = {}
    highest: dict[int, float] = {}
    for index, cuts, _, missing in conditions:
        if index < count and types[index] == "c":
            highest[index] = max([highest.get(index, 0), *cuts])
        else:
            nan_sides.setdefault(index, set()).add(missing)
    # A feature had missing values in training if NaN does not always take the default side. That
    # is the right, or the left with the exact tree method, which the file does not record.
    default_side = {list(nan_sides.values()).count({True}) > 0.75 * len(nan_sides)}
    features = []
    for index, (name, kind) in enumerate(zip(names, types, strict=True)):
        feature = Feature(
            name,
            missing=nan_sides.get(index, default_side) != default_side,
            integer=kind == "int",
            accepts_missing=True,
            intake=_CODES if kind == "c" else _NUMBERS,
        )
        if kind == "i":
            feature = replace(feature, kind="boolean")
        elif kind == "c":
            # The last code stands for those that no split lists.
            codes = tuple(range(int(highest.get(index, 0)) + 2))
            feature = replace(feature, kind="categorical", categories=codes, accepts_unseen=True)
        features.append(feature)
    return tuple(features)


def _as_classifier(model: Model, classes: tuple[Hashable, ...]) -> Model:
    """Return the model as XGBClassifier predicts, which cuts any single output at one half."""
    body = model.inner.body
    assert isinstance(body, Ensemble | Linear)
    if model.classes == REGRESSION and len(body.base) > 1:
        raise ModelError("a classifier with several labels for each row is not supported")
    if len(body.base) == 1 and body.cutoffs is None:
        body = replace(body, cutoffs=binary_cutoffs(body.link, body.base))
    elif len(body.base) == 2 and body.link.function == "softmax":
        raise ModelError("XGBClassifier gives no single label for multi:softprob with two classes")
    return altered(model, classes=classes, body=within_classes(body, classes))


def _as_regressor(model: Model) -> Model:
    """Return the model as XGBRegressor predicts, which gives the output itself."""
    body = model.inner.body
    assert isinstance(body, Ensemble | Linear)
    if model.classes == REGRESSION:
        return model
    if len(body.base) > 1 or body.link.function != "sigmoid":
        raise ModelError("an XGBoost regressor with a classifier's objective is not supported")
    return altered(model, classes=REGRESSION, body=replace(body, cutoffs=None))


def _missing_at(model: Model, value: float | None) -> Model:
    """Apply a wrapper's `missing` setting: a value that counts as missing, as NaN does.

    XGBoost compares it with numbers in float32, and with a category's code.
    """
    if value is None or math.isnan(value):
        return model
    single = np.array([value], dtype=np.float32)
    low, high = (float(single_cuts(single, strict)[0]) for strict in (True, False))
    columns = []
    for column in columns_of(model):
        categories = column.feature.categories
        if not categories or value in range(len(categories)):
            column = column.missing_at(categories[int(value)] if categories else value, low, high)
        elif not column.feature.accepts_unseen:
            column = column.with_intake(gap_codes=(float(value),))
        else:
            column = column.missing_at(int(value) if value % 1 == 0 else value, low, high)
        columns.append(column.with_feature(missing=False))
    return with_columns(model, columns)
