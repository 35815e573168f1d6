"""Import scikit-learn's estimators that weigh several models: calibration, votes, stacks and bags.

Each *member* must be one sum of trees. It hands one or more columns to the meta-estimator, such as
its probabilities. The result is a `Combination`, whose scores are weighted sums of those columns.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from xailogic.arrays import Array
from xailogic.errors import ModelError
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported, Source, library
from xailogic.importers.joining import joined
from xailogic.importers.overrides import library_classes, require_no_overrides
from xailogic.importers.sklearn_trees import classes_of, names_of
from xailogic.importers.tested_columns import columns_of, merged_branches, with_columns
from xailogic.importers.transformers import dense
from xailogic.models.calibrators import Calibrator, Isotonic, Sigmoid
from xailogic.models.combinations import Combination, Member, Response
from xailogic.models.combinations.one_sum import as_one_sum
from xailogic.models.model import Model, altered
from xailogic.models.outputs import scored
from xailogic.models.sums import Cutoffs, Ensemble, Link, Scored

_NOT_MONOTONE = "is not supported: its class is not monotone in each sum of trees"


class _Part(NamedTuple):
    """One member: its own model, its sum of trees, and how it turns that sum into columns."""

    imported: Imported
    body: Ensemble
    member: Member

    @property
    def columns(self) -> int:
        """The number of columns that the member hands to the meta-estimator."""
        return len(self.member.base) if self.member.response == "outputs" else 2


def _part(
    estimator: Any, method: str, context: Context, calibrator: Calibrator | None = None
) -> _Part:
    """Import one member. `method` names the member's method that the meta-estimator calls."""
    name, imported = type(estimator).__name__, context.read(estimator)
    body, count = scored(imported.model.inner.body), len(imported.model.classes)
    if not isinstance(body, Ensemble) or body.link.calibrator is not None:
        raise ModelError(
            f"a member must be one sum of trees, and this {name} combines several or is calibrated"
        )
    response: Response = "outputs"
    if method == "decision_function":
        body = replace(body, link=decision_link(body.link))
    elif method == "predict" and hasattr(estimator, "classes_"):
        response = "vote"
        if count != 2:
            raise ModelError(f"a vote among {count} classes {_NOT_MONOTONE}")
    elif method == "predict_proba":
        if count > 2 and body.link.function != "identity":
            raise ModelError(
                f"weighing the probabilities of a {name} of {count} classes {_NOT_MONOTONE};"
                " forests and single trees are"
            )
        if body.link.function in ("margin", "softmax", "logits") or count < 2:
            raise ModelError(f"this {name} has no probability that one sum of trees decides")
        response = "probabilities" if len(body.base) == 1 else "outputs"
    return _Part(
        imported, body, Member.of(body, "probabilities" if calibrator else response, calibrator)
    )


def decision_link(link: Link) -> Link:
    """Return the link from a model's sum of trees to its `decision_function`.

    That leaves out a sigmoid's slope. For AdaBoost it is the difference between both classes'
    scores, which is twice the sum.
    """
    scale = {"sigmoid": 1.0, "samme": 2.0}.get(link.function, link.scale)
    return replace(link, function="margin", scale=scale)


def _combined(
    estimator: Any,
    parts: Sequence[_Part],
    weights: Array,
    base: Array,
    link: Link,
    cutoffs: Cutoffs | None = None,
) -> Imported:
    """Build the model whose scores are `base` plus `weights` times the members' columns."""
    models = [part.imported.model for part in parts]
    names = [
        str(name) for name in getattr(estimator, "feature_names_in_", models[0].inner.columns.names)
    ]
    features, conditions, forests = joined(models, names)
    bodies = [replace(part.body, trees=trees) for part, trees in zip(parts, forests, strict=True)]
    body = Combination.of(bodies, [part.member for part in parts], weights, base, link, cutoffs)
    sources = [source for part in parts if (source := part.imported.source)]
    source = replace(
        Source.of(estimator, any(member.named for member in sources)),
        category_columns=sorted(
            {column for member in sources for column in member.category_columns}
        ),
        types={column: kind for member in sources for column, kind in member.types.items()},
        rounding=max(member.rounding for member in sources),
        takes_nan=all(member.takes_nan for member in sources),
    )
    dropped = frozenset.intersection(*(part.imported.dropped for part in parts))
    return Imported(Model(features, classes_of(estimator), conditions, body), source, dropped)


def _mean(estimator: Any, parts: Sequence[_Part], shares: Array, link: Link) -> Imported:
    """Build the model in which score `k` adds column `k` of each member, times the member's share.

    The scores are added in the float type of `shares`.
    """
    if len({part.columns for part in parts}) > 1:
        raise ModelError("the members were not all fitted on the same classes")
    weights = np.kron(shares, np.eye(parts[0].columns))
    return _combined(estimator, parts, weights, np.zeros(len(weights), shares.dtype), link)


def calibrator_of(fitted: Any) -> Calibrator:
    """Import a fitted sigmoid or isotonic calibrator."""
    require_no_overrides(fitted)
    if hasattr(fitted, "a_"):
        return Sigmoid(float(fitted.a_), float(fitted.b_))
    knots, heights = fitted.X_thresholds_, fitted.y_thresholds_
    tried = np.append(knots, knots[:-1] + np.linspace(0, 1, 30)[:, None] * np.diff(knots))
    # SciPy has changed its formula for float32, so the one in use is found by trial.
    for arithmetic in ("float64",) if knots.dtype == np.float64 else ("slope", "blend"):
        isotonic = Isotonic(tuple(knots.tolist()), tuple(heights.tolist()), arithmetic)  # type: ignore[arg-type]
        if np.array_equal(isotonic(tried), fitted.predict(tried)):
            return isotonic
    raise ModelError("this release of SciPy interpolates in a way that is not supported")


def calibrated(estimator: Any, context: Context) -> Imported:
    """Import a CalibratedClassifierCV, which averages its folds' calibrated probabilities."""
    if estimator.method not in ("sigmoid", "isotonic"):
        raise ModelError(
            f"calibration by {estimator.method} is not supported; use sigmoid or isotonic"
        )
    if (count := len(estimator.classes_)) != 2:
        raise ModelError(
            f"a CalibratedClassifierCV of {count} classes {_NOT_MONOTONE}, since each fold divides"
            " by the total of all classes; load the model before calibration"
        )
    require_no_overrides(*estimator.calibrated_classifiers_)
    parts = []
    for fold in estimator.calibrated_classifiers_:
        decides = hasattr(fold.estimator, "decision_function")
        method = "decision_function" if decides else "predict_proba"
        parts.append(_part(fold.estimator, method, context, calibrator_of(fold.calibrators[0])))
    mean = _mean(estimator, parts, np.ones(len(parts)), Link(divisor=float(len(parts))))
    return replace(
        mean, model=altered(mean.model, body=as_one_sum(cast(Scored, mean.model.inner.body)))
    )


def voting(estimator: Any, context: Context) -> Imported:
    """Import a voting ensemble: a weighted mean of probabilities or values, or a weighted vote."""
    soft = getattr(estimator, "voting", None) == "soft"
    method = "predict_proba" if soft else "predict"
    parts = [_part(member, method, context) for member in estimator.estimators_]
    given, kind = estimator._weights_not_none, _common_type(parts)
    shares = np.ones(len(parts), kind) if given is None else np.asarray(given)
    if parts[0].member.response == "vote":
        return _mean(estimator, parts, shares.astype(np.float64), Link("margin"))
    shares = shares.astype(np.result_type(kind, shares))
    if not shares.sum() > 0:
        raise ModelError("voting weights whose sum is not positive are not supported")
    return _mean(estimator, parts, shares, Link(divisor=float(shares.sum())))


def _common_type(parts: Sequence[_Part]) -> np.dtype[Any]:
    """Return the float type in which numpy adds the members' outputs."""
    return np.result_type(*(part.body.base for part in parts))


def bagged(estimator: Any, members: Sequence[Any], context: Context) -> Imported:
    """Import a bag whose members are sums of trees, each fitted on some of the columns."""
    name, width = type(members[0]).__name__, estimator.n_features_in_
    if not hasattr(members[0], "predict_proba") or hasattr(members[0], "coef_"):
        raise ModelError(f"an ensemble of {name} is not supported, only of trees and their sums")
    parts = []
    for member, places in zip(members, estimator.estimators_features_, strict=True):
        part = _part(member, "predict_proba", replace(context.on(None), value_tables=None))
        model = part.imported.model
        # The bag checks its rows itself, and hands on a plain matrix.
        columns = merged_branches(width, [(places.tolist(), columns_of(model))])
        columns = [column.as_number() if column.is_ignored else column for column in columns]
        spread = with_columns(model, columns, names_of(estimator))
        parts.append(part._replace(imported=Imported(spread, part.imported.source)))
    mean = _mean(estimator, parts, np.ones(len(parts)), Link(divisor=float(len(parts))))
    assert mean.source is not None
    named = hasattr(estimator, "feature_names_in_")
    return replace(mean, source=replace(mean.source, named=named))


def one_against_the_rest(estimator: Any, context: Context) -> Imported:
    """Import a OneVsRestClassifier, which gives the class whose own classifier scores highest."""
    if estimator.multilabel_:
        raise ModelError("a OneVsRestClassifier of several labels for each row is not supported")
    decides = hasattr(estimator.estimators_[0], "decision_function")
    method = "decision_function" if decides else "predict_proba"
    if not hasattr(estimator.estimators_[0], "classes_"):
        raise ModelError("a OneVsRestClassifier is supported only with a classifier for each class")
    parts = [_part(member, method, context) for member in estimator.estimators_]
    # Each score is the last column of one member.
    ends = np.cumsum([part.columns for part in parts])
    weights, base = np.eye(ends[-1])[ends - 1], np.zeros(len(parts))
    if len(parts) == 1:
        link, level = (Link("margin"), 0.0) if decides else (Link(), 0.5)
        return _combined(estimator, parts, weights, base, link, Cutoffs((level,)))
    if _first_wins_ties(estimator):
        return _combined(estimator, parts, weights, base, Link("margin"))
    # The model gives the first of equal scores, so the classes are listed backwards.
    imported = _combined(estimator, parts, weights[::-1].copy(), base, Link("margin"))
    return replace(imported, model=altered(imported.model, classes=imported.model.classes[::-1]))


def _first_wins_ties(estimator: Any) -> bool:
    """Tell whether the first of the classes with equal scores wins.

    Releases of scikit-learn differ, so this is tried with the same classifier for every class.
    """
    dummies = library("sklearn.dummy", "a OneVsRestClassifier")
    tied, rows = copy.copy(estimator), np.zeros((2, 1))
    tied.estimators_ = [dummies.DummyClassifier().fit(rows, [0, 1])] * len(estimator.estimators_)
    return bool(tied.predict(rows)[0] == estimator.classes_[0])


def stacking(estimator: Any, context: Context) -> Imported:
    """Import a stack whose final estimator is a linear model of the members' outputs.

    The model adds the terms in order in float64, which BLAS may not.
    """
    top, count = estimator.final_estimator_, len(classes_of(estimator))
    require_no_overrides(top)
    kinds = [kind.__name__ for kind in library_classes(top)]
    if not {"LinearClassifierMixin", "LinearModel"} & set(kinds) or not hasattr(top, "coef_"):
        raise ModelError(
            f"a stack whose final estimator is a {type(top).__name__} is not supported;"
            " it must be linear"
        )
    if estimator.passthrough:
        raise ModelError(
            "a stack with passthrough=True is linear in continuous features, which do not divide"
            " into cells; fit it without passthrough"
        )
    if isinstance(getattr(estimator, "_label_encoder", None), list):
        raise ModelError("a stack with several outputs is not supported")
    methods = [method for method in estimator.stack_method_ if method is not None]
    parts = [
        _part(member, method, context)
        for member, method in zip(estimator.estimators_, methods, strict=True)
    ]
    # With two classes, the final estimator gets only each member's column for the second class.
    taken = [
        count > 2 or column == part.columns - 1 for part in parts for column in range(part.columns)
    ]
    coefficients = np.atleast_2d(dense(top.coef_))
    weights = np.zeros((len(coefficients), len(taken)))
    weights[:, taken] = coefficients
    base = np.zeros(len(weights)) + np.ravel(top.intercept_)
    link = Link("margin" if hasattr(top, "classes_") else "identity")
    if count == 2 and "LogisticRegression" in kinds:
        link = Link("sigmoid")
    return _combined(estimator, parts, weights, base, link, Cutoffs((0.0,)) if count == 2 else None)


READERS: dict[str, Callable[[Any, Context], Imported]] = {
    "CalibratedClassifierCV": calibrated,
    "OneVsRestClassifier": one_against_the_rest,
    "_BaseVoting": voting,
    "_BaseStacking": stacking,
}
"""The importers of this module, by the name of the class that an estimator derives from."""
