"""Import scikit-learn's decision trees, and the ensembles that add up such trees.

A tree sends a row left if its value, rounded to float32, is at most the threshold. That rounding is
moved into the cut, so the model compares exact float64 values.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.floats import last_score, single_cuts
from xailogic.features.intake import Intake
from xailogic.importers.imported import Nodes, library, names_or_default, python_values, set_bits
from xailogic.importers.output_choice import UNCHOSEN
from xailogic.importers.overrides import library_classes, require_no_overrides
from xailogic.models.model import Model, altered
from xailogic.models.outputs import REGRESSION, within_classes
from xailogic.models.sums import Cutoffs, Ensemble, Link, ScoredTree
from xailogic.models.trees import Trees

_BELOW_ZERO = -5e-324
"""The greatest negative float. GradientBoosting gives its second class at a score of exactly 0."""


def classes_of(estimator: Any) -> tuple[Any, ...]:
    """Return an estimator's labels: -1 and 1 for an outlier detector, and none for a regressor."""
    if hasattr(estimator, "offset_") and hasattr(estimator, "contamination"):
        return (-1, 1)
    return python_values(estimator.classes_) if hasattr(estimator, "classes_") else REGRESSION


def names_of(estimator: Any) -> list[str]:
    """Return the names of an estimator's features, or x0, x1, and so on."""
    return names_or_default(getattr(estimator, "feature_names_in_", None), estimator.n_features_in_)


def _trained_on_nan(nodes: Nodes, shape: Trees, old: Ints, samples: Ints) -> set[int]:
    """Find the columns that must have had missing values in training.

    Without any, scikit-learn sends NaN to the child with more samples, and makes no infinite cut.
    """
    inner = old[shape.inner]
    left, right = old[shape.high[shape.inner]], old[shape.low[shape.inner]]
    unusual = nodes.missing_left[inner] != (samples[left] > samples[right])
    return set(nodes.column[inner[unusual | np.isinf(nodes.cut[inner])]].tolist())


def _summed(
    estimator: Any,
    members: Sequence[Any],
    values: Sequence[Floats],
    link: Link,
    columns: Sequence[Ints] | None = None,
    **fields: Any,
) -> Model:
    """Build the model that adds up some trees' leaves.

    `values` has an array for each member, with a row for each of its nodes. `columns` has, for each
    member that was fitted on some of the features, their indices. `fields` go to the `Ensemble`.
    """
    require_no_overrides(*members)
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
    accepts_nan = estimator.__sklearn_tags__().input_tags.allow_nan
    missing = _trained_on_nan(nodes, shape, old, joined("n_node_samples")) if accepts_nan else set()
    names = names_of(estimator)
    features = tuple(
        Feature(name, missing=index in missing, accepts_missing=accepts_nan)
        for index, name in enumerate(names)
    )
    stacked = np.concatenate(values)[old]
    defaults: dict[str, Any] = {
        "group": np.zeros(len(trees), dtype=np.int64),
        "base": np.zeros(stacked.shape[1]),
    }
    if classes_of(estimator) == REGRESSION and stacked.shape[1] > 1:
        defaults["cutoffs"] = UNCHOSEN
    body = Ensemble(shape, stacked, link=link, **(defaults | fields))
    return Model(features, classes_of(estimator), conditions, body)


def _outputs(member: Any) -> Floats:
    """Return the class probabilities, or a regressor's outputs, at each node of a tree."""
    if not any(kind.__name__ == "BaseDecisionTree" for kind in library_classes(member)):
        raise ModelError(f"an ensemble of {type(member).__name__} is not supported, only of trees")
    if not 0 < member.tree_.node_count <= member.tree_.capacity:
        raise ModelError("a tree counts more nodes than it holds")
    if not hasattr(member, "classes_"):
        return np.asarray(member.tree_.value[:, :, 0])
    if member.n_outputs_ != 1:
        raise ModelError(f"a classifier with {member.n_outputs_} outputs is not supported")
    return np.asarray(member.tree_.value[:, 0, :])


def tree(estimator: Any) -> Model:
    """Import one decision tree."""
    model = _summed(estimator, [estimator], [_outputs(estimator)], Link())
    assert isinstance(model.inner.body, Ensemble)
    return altered(model, body=ScoredTree.of(model.inner.body))


def forest(estimator: Any) -> Model:
    """Import a random forest or extra trees, which average their trees' outputs and do not vote."""
    members = estimator.estimators_
    values = list(map(_outputs, members))
    return _summed(estimator, members, values, Link(divisor=float(len(members))))


def bagging(estimator: Any, members: Sequence[Any] = ()) -> Model:
    """Import bagged trees, each of which may have seen only some of the features and classes."""
    members = members or estimator.estimators_
    values = list(map(_outputs, members))
    if hasattr(estimator, "classes_"):
        # A member knows only the classes that its sample had.
        spread = np.eye(len(estimator.classes_))
        values = [
            outputs @ spread[member.classes_]
            for outputs, member in zip(values, members, strict=True)
        ]
    # Multiples of 1/1024 add up exactly in any order.
    if estimator.n_jobs not in (None, 1) and any((outputs * 1024 % 1).any() for outputs in values):
        raise ModelError(
            "bagging with n_jobs adds its trees in an order that depends on the machine;"
            " call set_params(n_jobs=1) on it first"
        )
    link = Link(divisor=float(len(members)))
    return _summed(estimator, members, values, link, estimator.estimators_features_)


def isolation_forest(estimator: Any) -> Model:
    """Import an IsolationForest. It gives the class -1 to a row that it isolates in few steps."""
    members = estimator.estimators_
    lengths = zip(
        estimator._decision_path_lengths, estimator._average_path_length_per_tree, strict=True
    )
    values = [(depth + rest - 1.0)[:, None] for depth, rest in lengths]
    forests = library("sklearn.ensemble._iforest", "an IsolationForest")
    expected = len(members) * forests._average_path_length([estimator._max_samples])

    def is_anomaly(steps: Array) -> Bools:
        ratio = np.divide(steps, expected, out=np.ones_like(steps), where=expected != 0)
        return np.asarray(-(2**-ratio) - estimator.offset_ < 0)

    last = last_score(is_anomaly, np.zeros(1))
    rule = Cutoffs((last,)) if np.isfinite(last) else Cutoffs((), (int(last < 0),))
    takes_all = estimator._max_features == estimator.n_features_in_
    columns = None if takes_all else estimator.estimators_features_
    return _summed(estimator, members, values, Link("margin"), columns, cutoffs=rule)


def adaboost(estimator: Any) -> Model:
    """Import an AdaBoostClassifier, with the SAMME algorithm.

    Each tree adds its weight to the class that it picks, and takes as much evenly from the others.
    """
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
    """Import GradientBoosting: an initial score, plus each leaf times the learning rate."""
    start = estimator.init_
    require_no_overrides(start)
    constant = any(kind.__name__.startswith("Dummy") for kind in library_classes(start))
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
        link = Link("logits")
    group = np.arange(len(members)) % len(base)
    return _summed(estimator, members, values, link, base=base, group=group, cutoffs=rule)


def histogram_boosting(estimator: Any) -> Model:
    """Import HistGradientBoosting over its inner columns, where categories are codes and first."""
    predictors = [predictor for stage in estimator._predictors for predictor in stage]
    stored = np.concatenate([predictor.nodes for predictor in predictors])
    sizes = np.array([len(predictor.nodes) for predictor in predictors])
    owner = np.repeat(np.arange(len(sizes)), sizes)
    inner, missing_left = stored["is_leaf"] == 0, stored["missing_go_to_left"] != 0
    column, counts = stored["feature_idx"], estimator._bin_mapper.n_bins_non_missing_
    special = {}
    for node in np.flatnonzero(inner & (stored["is_categorical"] != 0)).tolist():
        codes = set_bits(predictors[owner[node]].raw_left_cat_bitsets[stored["bitset_idx"][node]])
        special[node] = Condition.among(int(column[node]), codes, bool(missing_left[node]))
    left = np.where(inner, stored["left"].astype(np.int64), -1)
    right = stored["right"].astype(np.int64)
    nodes = Nodes(sizes, left, right, column, stored["num_threshold"], missing_left, special)
    shape, conditions, old = nodes.assemble()
    missing = _trained_on_nan(nodes, shape, old, stored["count"])
    intake = Intake(infinite=True)
    features = [
        Feature(f"x{index}", missing=index in missing, accepts_missing=True, intake=intake)
        for index in range(len(counts))
    ]
    base = np.array(estimator._baseline_prediction, dtype=np.float64).ravel()
    link, rule = Link("logits"), None
    if not hasattr(estimator, "classes_"):
        link = Link("exp" if type(estimator._loss.link).__name__ == "LogLink" else "identity")
    elif len(base) == 1:
        link, rule = Link("sigmoid"), Cutoffs((0.0,))
    group = np.arange(len(sizes)) % len(base)
    body = Ensemble(shape, stored["value"][old, None], group, base, link, rule)
    classes = classes_of(estimator)
    body = body if rule is None else within_classes(body, classes)
    return Model(tuple(features), classes, conditions, body)


READERS: dict[str, Callable[[Any], Model]] = {
    "BaseDecisionTree": tree,
    "ForestClassifier": forest,
    "ForestRegressor": forest,
    "IsolationForest": isolation_forest,
    "BaggingRegressor": bagging,
    "AdaBoostClassifier": adaboost,
    "BaseGradientBoosting": gradient_boosting,
}
"""The importers of this module, by the name of the class that an estimator derives from."""
