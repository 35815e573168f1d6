"""Import scikit-learn's estimators, and its Pipelines and wrappers around any supported model."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from xailogic.arrays import Array, Bools
from xailogic.errors import ModelError
from xailogic.features.floats import last_score
from xailogic.importers import additive, linear_models, meta_estimators, regressors, sklearn_trees
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported, Source, library, require_fitted
from xailogic.importers.output_choice import one_output
from xailogic.importers.overrides import library_classes, require_no_overrides
from xailogic.importers.pipelines import acting_steps, read_pipeline
from xailogic.importers.steps import before_step
from xailogic.importers.tested_columns import columns_of, with_columns
from xailogic.models.model import Model, altered
from xailogic.models.outputs import between, with_link
from xailogic.models.sums import Cutoffs


def read_object(estimator: Any, context: Context) -> Imported:
    """Import an estimator that derives from scikit-learn's, by its nearest supported class."""
    for kind in library_classes(estimator):
        name = kind.__name__
        if name == "AdaBoostRegressor":
            raise ModelError(
                "AdaBoostRegressor is not supported: it takes a weighted median, and no sum of"
                " its trees rounds in the same way"
            )
        if name in _WRAPPERS or name in sklearn_trees.READERS:
            require_fitted(estimator, _is_fitted(estimator))
        if name in _WRAPPERS:
            with warnings.catch_warnings():
                # Transformers warn of the matrices and odd values that they are tried on.
                warnings.simplefilter("ignore")
                return _WRAPPERS[name](estimator, context)
        if name in sklearn_trees.READERS:
            imported = Imported(sklearn_trees.READERS[name](estimator), _source(estimator))
            return one_output(imported, context.output)
        if name == "BaseMultilayerPerceptron":
            raise ModelError(
                f"{type(estimator).__name__} is a network of real-valued units, which does not"
                " divide into cells. A binarised network in ONNX would load, and so would trees"
                " or a scorecard that are fitted to its predictions"
            )
    raise ModelError(
        f"{type(estimator).__name__} is not supported, because it is no sum of trees, tables or"
        " weighted features. Decision trees, their ensembles, Explainable Boosting Machines and"
        " linear models would load"
    )


def _is_fitted(estimator: Any) -> bool:
    """Tell whether scikit-learn takes an estimator for fitted."""
    validation = library("sklearn.utils.validation", "a scikit-learn model")
    try:
        validation.check_is_fitted(estimator)
    except validation.NotFittedError:
        return False
    return True


def _source(estimator: Any) -> Source:
    """Return the source for an estimator that takes a frame if it was fitted on one."""
    return Source.of(estimator, hasattr(estimator, "feature_names_in_"))


def _bagging(estimator: Any, context: Context) -> Imported:
    """Import a BaggingClassifier: as one sum if its members are trees, and else as several sums."""
    require_no_overrides(*estimator.estimators_)
    members = list(map(_without_samplers, estimator.estimators_))
    if all(hasattr(member, "tree_") for member in members):
        return Imported(sklearn_trees.bagging(estimator, members), _source(estimator))
    return meta_estimators.bagged(estimator, members, context)


def _without_samplers(member: Any) -> Any:
    """Return a bag's member without the Pipeline of samplers that imbalanced-learn puts it in."""
    is_pipeline = hasattr(member, "steps")
    return member.steps[-1][1] if is_pipeline and not acting_steps(member) else member


def _search(search: Any, context: Context) -> Imported:
    """Import a fitted search, such as GridSearchCV, as its best estimator."""
    if not hasattr(search, "best_estimator_"):
        raise ModelError(f"this {type(search).__name__} kept no model; fit it with refit=True")
    return context.read(search.best_estimator_).inside(search)


def _threshold(wrapper: Any, context: Context) -> Imported:
    """Import a FixedThresholdClassifier or a TunedThresholdClassifierCV."""
    inner = context.read(estimator := getattr(wrapper, "estimator_", wrapper.estimator))
    return replace(inner, model=_thresholded(wrapper, estimator, inner.model)).inside(wrapper)


def _thresholded(wrapper: Any, estimator: Any, inner: Model) -> Model:
    """Return the model whose positive class needs a probability or a score of at least a level."""
    if len(inner.classes) != 2:
        raise ModelError(f"a decision threshold needs two classes, not {len(inner.classes)}")
    methods = np.ravel(wrapper._get_response_method())
    on_score = next(name for name in methods if hasattr(estimator, name)) != "predict_proba"
    if hasattr(wrapper, "best_threshold_"):
        level, positive = wrapper.best_threshold_, wrapper._curve_scorer._get_pos_label()
    else:
        default = 0.0 if on_score else 0.5
        level = default if wrapper.threshold == "auto" else wrapper.threshold
        positive = wrapper.pos_label
    index = 1 if positive is None else inner.inner.class_index(positive)
    if (body := with_link(inner.inner.body)) is not None:
        # numpy compares a Python number in the output's own type, and a float64 in float64.
        level = np.result_type(body.link(body.base[None]), level).type(level)
    if not on_score:
        low = float(np.nextafter(float(level), -np.inf))
        return between(inner, index, low, np.inf, inner.classes, (1 - index, index))
    assert body is not None
    decision = meta_estimators.decision_link(body.link)

    def is_first(scores: Array) -> Bools:
        """Tell which scores give the first class. If that is the positive one, they are negated."""
        return np.asarray(decision(scores) < level if index else -decision(scores) >= level)

    cutoffs = Cutoffs((last_score(is_first, body.base),))
    return altered(inner, body=replace(body, cutoffs=cutoffs))


def _histogram_boosting(estimator: Any, context: Context) -> Imported:
    """Import HistGradientBoosting, with the encoder that it has for its categorical columns."""
    model = sklearn_trees.histogram_boosting(estimator)
    columns = columns_of(model)
    if estimator._preprocessor is not None:
        # The estimator encodes its categorical columns, and moves them to the front.
        coded = estimator.is_categorical_
        encoder, count = estimator._preprocessor.named_transformers_["encoder"], coded.sum()
        categorical, numeric = iter(before_step(encoder, columns[:count])), iter(columns[count:])
        columns = [next(categorical if is_coded else numeric) for is_coded in coded]
    return Imported(
        with_columns(model, columns, sklearn_trees.names_of(estimator)), _source(estimator)
    )


def _calibrated(wrapper: Any, context: Context) -> Imported:
    """Import a CalibratedClassifierCV, of a linear model or of sums of trees."""
    return linear_models.calibrated(wrapper, context) or meta_estimators.calibrated(
        wrapper, context
    )


def _one_against_the_rest(wrapper: Any, context: Context) -> Imported:
    """Import a OneVsRestClassifier, of linear models or of sums of trees."""
    linear = linear_models.one_against_the_rest(wrapper, context)
    return linear or meta_estimators.one_against_the_rest(wrapper, context)


_WRAPPERS: dict[str, Callable[[Any, Context], Imported]] = {
    **meta_estimators.READERS,
    **additive.READERS,
    "CalibratedClassifierCV": _calibrated,
    "OneVsRestClassifier": _one_against_the_rest,
    "_GeneralizedLinearRegressor": linear_models.generalised,
    "BaseLibSVM": linear_models.support_vectors,
    **regressors.READERS,
    "Pipeline": read_pipeline,
    "BaggingClassifier": _bagging,
    "BaseSearchCV": _search,
    "BaseThresholdClassifier": _threshold,
    "FrozenEstimator": lambda frozen, context: context.read(frozen.estimator).inside(frozen),
    "BaseHistGradientBoosting": _histogram_boosting,
}
"""The importers that need the context, by the name of the class that an estimator derives from."""
