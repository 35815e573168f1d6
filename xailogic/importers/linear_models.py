"""Import linear models of continuous features, from scikit-learn, statsmodels and XGBoost.

A linear model whose features all have finitely many values is a scorecard (see `additive.py`).
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import Intake
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported, Source, library
from xailogic.importers.linear_pipelines import Unfolded, folded
from xailogic.importers.meta_estimators import calibrator_of
from xailogic.importers.overrides import require_no_overrides
from xailogic.importers.sklearn_trees import classes_of, names_of
from xailogic.importers.transformers import dense
from xailogic.models.calibrators import Sigmoid
from xailogic.models.linear import Linear, Number
from xailogic.models.model import Model, altered
from xailogic.models.outputs import REGRESSION, binary_cutoffs
from xailogic.models.sums import Cutoffs, Function, Link
from xailogic.rows.frames import Frame, is_frame

_LINKS: dict[str, Function] = {
    **dict.fromkeys(["IdentityLink", "Identity", "OLS", "WLS", "GLS"], "identity"),
    **dict.fromkeys(["LogLink", "Log", "Poisson"], "exp"),
    "Logit": "sigmoid",
    "Probit": "probit",
}
"""The function from a score to an output, by the library's name for the link or for the model."""


def of_weights(
    features: Sequence[Feature],
    classes: tuple[Hashable, ...],
    weights: Array,
    base: Array,
    link: Link,
    cutoffs: Cutoffs | None = None,
) -> Model:
    """Build the model whose scores are `weights @ row + base`. A missing value adds nothing."""
    if not (np.isfinite(weights).all() and np.isfinite(base).all()):
        raise ModelError("the linear model has a weight that is not a finite number")
    if cutoffs is None and len(base) == 1 and classes != REGRESSION:
        cutoffs = Cutoffs((0.0,))
    terms, intercepts, count = weights.T.astype(np.float64), base.astype(np.float64), len(features)
    body = Linear(
        tests=np.arange(count),
        numbers=(Number(),) * count,
        weights=terms,
        sizes=abs(terms),
        base=intercepts,
        base_sizes=abs(intercepts),
        # One for each addition, and a few for the input, the product and the intercept.
        roundings=count + 4,
        link=link,
        cutoffs=cutoffs,
        arithmetic="float32" if weights.dtype == np.float32 else "float64",
    )
    return Model(tuple(features), classes, tuple(map(Condition, range(count))), body)


def imported(model: Model, source: Source | None, context: Context) -> Imported:
    """Finish a model from `of_weights`. Inside a Pipeline, that is left to the Pipeline."""
    # Only gblinear with a number for "missing" has cuts here, and it has no steps to fold.
    if any(test.cuts for test in model.inner.conditions) and context.value_tables is None:
        return Imported(model, source)
    found = folded(Unfolded(model), [], source or Source(model.predict), context)
    return replace(found, source=source)


def from_scikit_learn(
    estimator: Any, weights: Array, base: Array, link: Link, context: Context
) -> Imported:
    """Import a scikit-learn estimator whose weights and link are known."""
    features = [Feature(name) for name in names_of(estimator)]
    model = of_weights(features, classes_of(estimator), weights, base, link)
    return imported(model, Source.of(estimator, hasattr(estimator, "feature_names_in_")), context)


def generalised(estimator: Any, context: Context) -> Imported:
    """Import a Poisson, gamma or Tweedie regressor."""
    link = Link(_LINKS[type(estimator._base_loss.link).__name__])
    weights, base = np.atleast_2d(estimator.coef_), np.ravel(estimator.intercept_)
    return from_scikit_learn(estimator, weights, base, link, context)


def support_vectors(estimator: Any, context: Context) -> Imported:
    """Import an SVC or an SVR with a linear kernel, which adds a product for each vector."""
    name, classes = type(estimator).__name__, classes_of(estimator)
    if estimator.kernel != "linear" or len(classes) > 2 or estimator._impl == "one_class":
        raise ModelError(
            f"this {name} is not supported: it needs the kernel 'linear', and at most two classes,"
            " since more vote in pairs. LinearSVC would load"
        )
    duals, vectors = dense(estimator.dual_coef_), dense(estimator.support_vectors_)
    features = [Feature(name) for name in names_of(estimator)]
    link = Link("identity" if classes == REGRESSION else "margin")
    model = of_weights(features, classes, duals @ vectors, np.ravel(estimator.intercept_), link)
    body = cast(Linear, model.inner.body)
    # The products with the vectors largely cancel, and each is rounded before they do.
    growth = (abs(duals) @ abs(vectors)).T / np.where(body.sizes, body.sizes, np.inf)
    roundings = (body.roundings + len(vectors)) * max(1, int(np.ceil(growth.max())))
    model = altered(model, body=replace(body, roundings=min(roundings, 2**31 - 1)))
    return imported(
        model, Source(estimator.predict, None, hasattr(estimator, "feature_names_in_")), context
    )


def ends_in_linear(estimator: Any) -> bool:
    """Tell whether the innermost estimator of some wrappers and Pipelines is linear."""
    while not hasattr(estimator, "coef_"):
        if hasattr(estimator, "steps"):
            estimator = estimator.steps[-1][1]
        elif hasattr(estimator, "best_estimator_"):
            estimator = estimator.best_estimator_
        elif type(estimator).__name__ == "FrozenEstimator":
            estimator = estimator.estimator
        else:
            return False
    return True


def calibrated(wrapper: Any, context: Context) -> Imported | None:
    """Import a CalibratedClassifierCV of a linear model, or return None if it holds another."""
    fold, *others = wrapper.calibrated_classifiers_
    if not ends_in_linear(fold.estimator):
        return None
    inner = context.read(fold.estimator)
    if not isinstance(body := inner.model.inner.body, Linear):
        return None
    if others or len(wrapper.classes_) != 2 or wrapper.method not in ("sigmoid", "isotonic"):
        raise ModelError(
            "a calibrated linear model needs two classes and one calibrator, sigmoid or isotonic,"
            " since a mean of several is not linear; fit CalibratedClassifierCV with ensemble=False"
        )
    require_no_overrides(fold)
    calibrator = calibrator_of(fold.calibrators[0])
    if isinstance(calibrator, Sigmoid) and not calibrator.rising:
        calibrator = Sigmoid(-calibrator.a, calibrator.b)
        body = replace(body, weights=-body.weights, base=-body.base)
    link = Link(calibrator=calibrator)
    body = replace(body, link=link, cutoffs=binary_cutoffs(link, body.base))
    assert inner.source is not None
    source = replace(inner.source, predict=wrapper.predict, probabilities=wrapper.predict_proba)
    return replace(inner, model=altered(inner.model, body=body), source=source)


def one_against_the_rest(wrapper: Any, context: Context) -> Imported | None:
    """Import a OneVsRestClassifier of linear models, or return None if it holds others."""
    members = wrapper.estimators_
    if wrapper.multilabel_ or not all(hasattr(member, "coef_") for member in members):
        return None
    read = [context.read(member).model.inner.body for member in members]
    bodies = [body for body in read if isinstance(body, Linear)]
    if not bodies:
        return None
    weights = np.vstack([dense(member.coef_) for member in members])
    base = np.concatenate([np.ravel(member.intercept_) for member in members])
    link = bodies[0].link if len(members) == 1 else Link("margin")
    found = from_scikit_learn(wrapper, weights, base, link, context)
    body = cast(Linear, found.model.inner.body)
    roundings = max(part.roundings for part in (body, *bodies))
    return replace(found, model=altered(found.model, body=replace(body, roundings=roundings)))


def of_gblinear(
    features: Sequence[Feature],
    classes: tuple[Hashable, ...],
    stored: Any,
    base: Array,
    link: Link,
    cutoffs: Cutoffs | None,
) -> Model:
    """Build the model of XGBoost's gblinear, which stores its weights and then its bias."""
    if any(feature.categories for feature in features):
        raise ModelError("XGBoost's gblinear is not supported with categorical features")
    # This booster starts every class from the first base score.
    base = np.full(len(base), base[0], np.float64)
    weights = np.array(stored, np.float32).reshape(len(features) + 1, len(base))
    plain = [replace(feature, intake=Intake()) for feature in features]
    model = of_weights(plain, classes, weights[:-1].T, base + weights[-1], link, cutoffs)
    body = cast(Linear, model.inner.body)
    return altered(model, body=replace(body, base_sizes=abs(body.base) + 2 * abs(base)))


def read_object(results: Any, context: Context) -> Imported:
    """Import the results of fitting one of statsmodels' Logit, Probit, OLS or GLM.

    The constant column is a feature only if the user's data has it. An output that is a
    probability gives the class 1 where it is above one half.
    """
    if not hasattr(results, "params"):
        raise ModelError(f"this {type(results).__name__} is not fitted; load what its fit returns")
    fitted = results.model
    kind = type(fitted).__name__
    link_name = type(fitted.family.link).__name__.capitalize() if kind == "GLM" else kind
    if link_name not in _LINKS:
        raise ModelError(
            f"statsmodels' {link_name} is not supported, only Logit, Probit, Poisson, OLS, WLS, GLS"
            " and a GLM with the identity, log, logit or probit link"
        )
    names, weights = list(map(str, fitted.exog_names)), np.asarray(results.params, np.float64)
    has_formula = hasattr(fitted, "formula")
    if has_formula and (made := [name for name in names if not name.isidentifier()]):
        raise ModelError(
            f"the formula's term {made[0]} is not a plain column; compute it as a column, or give"
            " categories as 0/1 columns with one_hot, and fit the model on those"
        )
    constant = fitted.data.const_idx
    constant = None if constant is None or _has_column(context.data, names, constant) else constant
    kept = [place for place in range(len(names)) if place != constant]
    kept_names = [names[place] for place in kept]
    # The constant column need not hold 1. Results that were saved without their data do not say.
    level = 1.0
    if constant is not None and fitted.exog is not None:
        level = float(fitted.exog[0, constant])
    base = np.array([0.0 if constant is None else weights[constant] * level])

    def outputs(rows: Any) -> Array:
        table = np.asarray(rows, dtype=np.float64)
        if has_formula:
            table = library("pandas", "a formula").DataFrame(table, columns=kept_names)
        elif constant is not None:
            table = np.insert(table, constant, level, axis=1)
        return np.asarray(results.predict(table))

    link = Link(_LINKS[link_name])
    is_named = has_formula or hasattr(fitted.data.orig_exog, "columns")
    features = [Feature(name if is_named else f"x{n}") for n, name in enumerate(kept_names)]
    if link.function not in ("sigmoid", "probit"):
        model = of_weights(features, REGRESSION, weights[None, kept], base, link)
        return imported(model, Source(outputs), context)
    model = of_weights(features, (0, 1), weights[None, kept], base, link)
    return imported(model, Source(lambda rows: (outputs(rows) > 0.5) * 1, outputs), context)


def _has_column(data: Any, names: list[str], place: int) -> bool:
    """Tell whether a frame has a column of this name, or a matrix has all the columns."""
    if is_frame(data):
        return names[place] in Frame(data).header
    return bool(np.shape(data)[1:] == (len(names),))
