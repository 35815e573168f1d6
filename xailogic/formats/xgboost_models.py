"""XGBoost: wrappers, boosters, and saved models. JSON needs no xgboost."""

import json
from collections.abc import Hashable
from itertools import chain
from typing import Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.formats.imported import (
    MOST_CLASSES,
    Imported,
    Nodes,
    bounded,
    names_or_default,
    plain,
)
from xailogic.models.arrays import Array
from xailogic.models.ensembles import Ensemble
from xailogic.models.features import Feature
from xailogic.models.floats import single_cuts
from xailogic.models.links import Function, Link
from xailogic.models.model import Model
from xailogic.models.outputs import REGRESSION, binary_cutoffs

_CLASSIFIERS: dict[str, Function] = {
    "binary:logistic": "sigmoid",
    "binary:logitraw": "margin",
    "binary:hinge": "margin",
    "multi:softprob": "softmax",
    "multi:softmax": "margin",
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


def read_object(source: Any) -> Imported:
    wrapper = hasattr(source, "get_booster")
    if wrapper and not source.__sklearn_is_fitted__():
        raise ModelError(f"this {type(source).__name__} is not fitted; call its fit method first")
    booster = source.get_booster() if wrapper else source
    learner = json.loads(booster.save_raw("json"))["learner"]
    classes = plain(source.classes_) if hasattr(source, "classes_") else None
    return Imported(_model(learner, wrapper, classes))


def read_document(document: dict[str, Any]) -> Imported:
    learner = document["learner"]
    return Imported(_model(learner, "scikit_learn" in learner.get("attributes", {}), None))


def _model(learner: dict[str, Any], wrapper: bool, classes: tuple[Hashable, ...] | None) -> Model:
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise ModelError("XGBoost's gblinear booster has no trees, and is not supported")
    if objective not in _CLASSIFIERS | _REGRESSORS:
        raise ModelError(f"XGBoost's objective {objective!r} is not supported")
    sizes = learner["learner_model_param"]
    if int(sizes.get("num_target", 1)) > 1:
        raise ModelError(f"a model with {sizes['num_target']} outputs is not supported")
    stored = booster.get("gbtree", booster)["model"]
    trees = stored["trees"]
    count = max(1, bounded(int(sizes["num_class"]), MOST_CLASSES, "classes"))
    if wrapper and "best_iteration" in learner["attributes"]:
        # The wrappers stop at the best round; a booster uses every tree.
        trees = trees[
            : stored["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
        ]

    def joined(name: str, kind: type = np.int64) -> Array:
        return np.fromiter(chain.from_iterable(tree[name] for tree in trees), kind)

    numbers = joined("split_conditions", np.float32)
    nodes = Nodes(
        np.array([len(tree["left_children"]) for tree in trees], dtype=np.int64),
        joined("left_children"),
        joined("right_children"),
        joined("split_indices"),
        single_cuts(numbers, strict=True),
        joined("default_left", np.bool_),
    )
    shape, conditions, old = nodes.assemble()
    link = Link((_CLASSIFIERS | _REGRESSORS)[objective])
    base = _margins(json.loads(sizes["base_score"]), link, count)
    rule = None
    if objective.startswith("binary:"):
        rule = binary_cutoffs(link, base, 0.0 if objective == "binary:hinge" else 0.5)
    if classes is None:
        classes = tuple(range(max(2, count))) if objective in _CLASSIFIERS else REGRESSION
    group = np.array(stored["tree_info"][: len(trees)], dtype=np.int64)
    body = Ensemble(shape, numbers[old, None], group, base, link, rule)
    names = names_or_default(learner.get("feature_names"), int(sizes["num_feature"]))
    features = tuple(Feature(name, accepts_missing=True) for name in names)
    return Model(features, classes, conditions, body)


def _margins(stored: float | list[float], link: Link, count: int) -> Array:
    """The base score, which is stored as an output, as the start of each sum."""
    base = np.broadcast_to(np.array(stored, dtype=np.float32), count).copy()
    with np.errstate(all="ignore"):
        if link.function == "sigmoid":
            return -np.log((1 / base - 1).astype(np.float64)).astype(np.float32)
        if link.function == "exp":
            return np.log(base.astype(np.float64)).astype(np.float32)
    return base
