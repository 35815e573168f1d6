"""scikit-learn's trees, and the ensembles that are made of them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.errors import ModelError
from xailogic.formats.imported import Nodes, names_or_default, plain
from xailogic.models.arrays import Array, Floats, Ints
from xailogic.models.ensembles import Cutoffs, Ensemble
from xailogic.models.features import Feature
from xailogic.models.floats import single_cuts
from xailogic.models.links import Link
from xailogic.models.model import Model
from xailogic.models.outputs import REGRESSION, ScoredTree, between

_BELOW_ZERO = -5e-324


def classes_of(estimator: Any) -> tuple[Any, ...]:
    return plain(estimator.classes_) if hasattr(estimator, "classes_") else REGRESSION


def _summed(
    estimator: Any,
    members: Sequence[Any],
    values: Sequence[Floats],
    link: Link,
    columns: Sequence[Ints] | None = None,
    **fields: Any,
) -> Model:
    """The model that adds up `values`, which has a row for each node of each member tree."""
    trees = [member.tree_ for member in members]

    def joined(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    column = joined("feature")
    if columns is not None:
        pairs = zip(columns, trees, strict=True)
        column = np.concatenate([chosen[np.maximum(tree.feature, 0)] for chosen, tree in pairs])
    nodes = Nodes(
        np.array([tree.node_count for tree in trees]),
        joined("children_left"),
        joined("children_right"),
        column,
        single_cuts(joined("threshold")),
        joined("missing_go_to_left") != 0,
    )
    shape, conditions, old = nodes.assemble()
    samples, inner = joined("n_node_samples")[old], shape.inner
    # Without NaN in training, NaN goes to the larger child.
    usual = samples[shape.high[inner]] > samples[shape.low[inner]]
    unusual = (nodes.missing_left[old[inner]] != usual) | np.isinf(nodes.cut[old[inner]])
    optional = estimator.__sklearn_tags__().input_tags.allow_nan
    missing = set(column[old[inner[unusual]]].tolist()) if optional else set()
    names = names_or_default(
        getattr(estimator, "feature_names_in_", None), estimator.n_features_in_
    )
    features = tuple(
        Feature(name, missing=index in missing, accepts_missing=optional)
        for index, name in enumerate(names)
    )
    stacked = np.concatenate(values)[old]
    defaults = {"group": np.zeros(len(trees), dtype=np.int64), "base": np.zeros(stacked.shape[1])}
    body = Ensemble(shape, stacked, link=link, **(defaults | fields))
    return Model(features, classes_of(estimator), conditions, body)


def _outputs(member: Any) -> Floats:
    """The probabilities, or the one value, at each node of a tree."""
    if not hasattr(member, "tree_"):
        raise ModelError(f"an ensemble of {type(member).__name__} is not supported, only of trees")
    if member.n_outputs_ != 1:
        raise ModelError(f"a model with {member.n_outputs_} outputs is not supported")
    return np.asarray(member.tree_.value[:, 0, :])


def tree(estimator: Any) -> Model:
    model = _summed(estimator, [estimator], [_outputs(estimator)], Link())
    assert isinstance(model.body, Ensemble)
    return replace(model, body=ScoredTree.of(model.body))


def forest(estimator: Any) -> Model:
    members = estimator.estimators_
    values = list(map(_outputs, members))
    return _summed(estimator, members, values, Link(divisor=float(len(members))))


def bagging(estimator: Any) -> Model:
    members = estimator.estimators_
    values = list(map(_outputs, members))
    if hasattr(estimator, "classes_"):
        # A member knows only the classes that its sample had.
        spread = np.eye(len(estimator.classes_))
        values = [v @ spread[m.classes_] for v, m in zip(values, members, strict=True)]
    link = Link(divisor=float(len(members)))
    return _summed(estimator, members, values, link, estimator.estimators_features_)


def adaboost(estimator: Any) -> Model:
    """SAMME: a tree adds its weight to the class it picks, and takes it from the others evenly."""
    members, count = estimator.estimators_, len(estimator.classes_)
    if getattr(estimator, "algorithm", "SAMME") == "SAMME.R":
        raise ModelError("AdaBoost's SAMME.R algorithm is not supported; fit with SAMME")
    if count < 2:
        raise ModelError("an AdaBoost model of one class is not supported")
    values = []
    for member, weight in zip(members, estimator.estimator_weights_, strict=False):
        picked = _outputs(member).argmax(axis=1)
        won = member.classes_[picked][:, None] == estimator.classes_
        values.append(np.where(won, weight, -1 / (count - 1) * weight))
    total = float(estimator.estimator_weights_.sum())
    if count > 2:
        return _summed(estimator, members, values, Link("margin", total), kind="bt")
    values = [both[:, 1:] for both in values]
    link, rule = Link("samme", total), Cutoffs((0.0,))
    return _summed(estimator, members, values, link, cutoffs=rule, kind="bt")


def gradient_boosting(estimator: Any) -> Model:
    start = estimator.init_
    constant = type(start).__name__ in ("DummyClassifier", "DummyRegressor")
    if start != "zero" and (not constant or start.strategy == "stratified"):
        raise ModelError(
            f"a custom init ({type(start).__name__}) can depend on the row, and is not supported"
        )
    base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    members = estimator.estimators_.ravel()
    values = [estimator.learning_rate * _outputs(member) for member in members]
    link, rule = Link(), None
    if hasattr(estimator, "classes_") and len(base) == 1:
        link = Link("sigmoid", scale=2.0 if estimator.loss == "exponential" else 1.0)
        rule = Cutoffs((_BELOW_ZERO,))
    elif hasattr(estimator, "classes_"):
        link = Link("margin")
    group = np.arange(len(members)) % len(base)
    return _summed(estimator, members, values, link, base=base, group=group, cutoffs=rule)


def thresholded(wrapper: Any, inner: Model) -> Model:
    """A classifier whose positive class needs a probability of at least some threshold."""
    method = wrapper._get_response_method()
    if (method if isinstance(method, str) else method[0]) != "predict_proba":
        raise ModelError("a threshold on decision_function is not supported; use predict_proba")
    if len(inner.classes) != 2:
        raise ModelError(f"a decision threshold needs two classes, not {len(inner.classes)}")
    if hasattr(wrapper, "best_threshold_"):
        level, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        level = 0.5 if wrapper.threshold == "auto" else wrapper.threshold
        positive = wrapper.pos_label
    index = 1 if positive is None else inner.class_index(positive)
    body = inner.body.scored if isinstance(inner.body, ScoredTree) else inner.body
    if isinstance(body, Ensemble):
        # numpy compares a Python number in the probability's own type, and a float64 in float64.
        level = np.result_type(body.base, level).type(level)
    low = float(np.nextafter(float(level), -np.inf))
    return between(inner, index, low, np.inf, inner.classes, (1 - index, index))


READERS: dict[str, Callable[[Any], Model]] = {
    "BaseDecisionTree": tree,
    "ForestClassifier": forest,
    "ForestRegressor": forest,
    "BaggingClassifier": bagging,
    "BaggingRegressor": bagging,
    "AdaBoostClassifier": adaboost,
    "BaseGradientBoosting": gradient_boosting,
}
"""By the name of the class that an estimator derives from."""
