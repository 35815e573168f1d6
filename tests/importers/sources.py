"""Small trained models of every supported kind, and rows on which to compare them."""

import math
import warnings
from dataclasses import dataclass
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn import ensemble, preprocessing, tree
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import FeatureUnion, make_pipeline

import xailogic as xl
from tests.fuzz import FUZZ

NUMBERS = ["a", "count", "size"]


@cache
def table(columns="numbers", classes=2, size=240):
    """A frame and its labels: of two or more classes, or a number when `classes` is 0."""
    random = np.random.default_rng(7)
    frame = pd.DataFrame(
        {
            "a": random.normal(size=size),
            "count": random.integers(-1, 4, size).astype(float),
            "size": random.lognormal(2, 1, size),
            "colour": random.choice(
                ["red", "green", "blue", "teal"], size, p=[0.4, 0.3, 0.27, 0.03]
            ),
            "code": random.choice([3, 7, 9], size),
        }
    )
    signal = (
        frame.a + 0.6 * (frame["count"] == 0) + 0.3 * frame["count"] + np.log(frame["size"]) / 2
    )
    if "mixed" in columns or "typed" in columns:
        signal += 1.5 * (frame.colour == "green") - 1.2 * (frame.code == 7)
    else:
        frame = frame[NUMBERS]
    if "gaps" in columns:
        for shift, name in [(1.5, "a"), (-1.5, "size"), (1.5, "colour")]:
            if name in frame:
                gone = random.random(size) < 0.15
                frame, signal = (
                    frame.assign(**{name: frame[name].mask(gone)}),
                    signal + shift * gone,
                )
    if "typed" in columns:
        frame = frame.astype({"colour": "category", "code": "category"})
    signal += random.normal(0, 0.3, size)
    return frame, (pd.qcut(signal, classes, labels=False) if classes else signal).to_numpy()


@dataclass(frozen=True)
class Case:
    """An estimator, made with a number of trees and a depth, and the table that it is fitted on."""

    make: object
    columns: str = "numbers"
    classes: int = 2
    stops_early: bool = False


def _forest(n, d, kind=ensemble.RandomForestClassifier, **options):
    return kind(n_estimators=n, max_depth=d, random_state=0, **options)


def _stump(d):
    return tree.DecisionTreeClassifier(max_depth=d, random_state=0)


def _boosting(n, d, **options):
    return _forest(n, d, ensemble.GradientBoostingClassifier, learning_rate=0.7, **options)


def _histogram(n, d, kind=ensemble.HistGradientBoostingClassifier, **options):
    return kind(max_iter=n, max_depth=d, learning_rate=0.6, min_samples_leaf=5, **options)


def _xgboost(n, d, kind=xgboost.XGBClassifier, **options):
    return _forest(n, d, kind, n_jobs=1, **options)


def _lightgbm(n, d, kind=lightgbm.LGBMClassifier, **options):
    small = {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1, "learning_rate": 0.6}
    return _forest(n, d, kind, n_jobs=1, verbose=-1, **small, **options)


def _catboost(n, d, kind=catboost.CatBoostClassifier, **options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return kind(iterations=n, depth=d, learning_rate=0.6, one_hot_max_size=9, **quiet, **options)


def _with(maker, **options):
    return lambda n, d: maker(n, d, **options)


def _after(*steps, last=_forest):
    return lambda n, d: make_pipeline(*steps, last(n, d))


def _encoded(encoder, numbers="passthrough", last=_forest, **options):
    parts = (encoder, ["colour", "code"]), (numbers, NUMBERS)
    return _after(make_column_transformer(*parts, **options), last=last)


def _on_size(function, last=_forest):
    step = preprocessing.FunctionTransformer(function)
    return _after(make_column_transformer((step, ["size"]), remainder="passthrough"), last=last)


_OneHot, _Bins = preprocessing.OneHotEncoder, preprocessing.KBinsDiscretizer
_CATEGORIES = {"cat_features": ["colour", "code"]}
_BAGGED = {"subsample": 0.7, "subsample_freq": 1}

CLASSIFIERS = {
    "tree": Case(lambda n, d: _stump(d + 1), "gaps", 3),
    "extra tree": Case(lambda n, d: tree.ExtraTreeClassifier(max_depth=d + 1, random_state=0)),
    "forest": Case(_forest, "gaps"),
    "forest of three classes": Case(_with(_forest, class_weight="balanced"), classes=3),
    "extra trees": Case(_with(_forest, kind=ensemble.ExtraTreesClassifier), "gaps"),
    "bagging": Case(
        lambda n, d: ensemble.BaggingClassifier(
            _stump(d), n, max_features=2, bootstrap_features=True, random_state=0
        ),
        "gaps",
        3,
    ),
    "adaboost": Case(lambda n, d: ensemble.AdaBoostClassifier(_stump(d), n_estimators=n)),
    "adaboost of three classes": Case(
        lambda n, d: ensemble.AdaBoostClassifier(_stump(d), n_estimators=n), classes=3
    ),
    "boosting": Case(_boosting),
    "boosting from zero": Case(_with(_boosting, init="zero", loss="exponential")),
    "boosting stopped early": Case(_with(_boosting, n_iter_no_change=1), classes=3),
    "histogram": Case(_histogram, "gaps"),
    "histogram categories": Case(_histogram, "typed gaps", 3),
    "search": Case(lambda n, d: GridSearchCV(_forest(n, d), {"max_features": [1, 2]}, cv=2)),
    "fixed threshold": Case(lambda n, d: FixedThresholdClassifier(_forest(n, d), threshold=0.7)),
    "fixed threshold on a tree": Case(lambda n, d: FixedThresholdClassifier(_stump(d))),
    "fixed threshold on class 0": Case(
        lambda n, d: FixedThresholdClassifier(_xgboost(n, d), threshold=0.3, pos_label=0)
    ),
    "tuned threshold": Case(lambda n, d: TunedThresholdClassifierCV(_boosting(n, d), cv=2)),
    "frozen": Case(lambda n, d: FrozenEstimator(_forest(n, d).fit(*table()))),
    "xgboost": Case(_xgboost, "gaps"),
    "xgboost exact": Case(_with(_xgboost, tree_method="exact", gamma=2.0, base_score=0.3)),
    "xgboost softprob": Case(_xgboost, "gaps", 3),
    "xgboost softmax": Case(_with(_xgboost, objective="multi:softmax"), classes=3),
    "xgboost logitraw": Case(_with(_xgboost, objective="binary:logitraw")),
    "xgboost hinge": Case(_with(_xgboost, objective="binary:hinge")),
    "xgboost missing=0": Case(_with(_xgboost, missing=0.0)),
    "xgboost categories": Case(
        _with(_xgboost, enable_categorical=True, max_cat_to_onehot=4), "typed gaps"
    ),
    "xgboost dart": Case(_with(_xgboost, booster="dart", rate_drop=0.4), classes=3),
    "xgboost forest": Case(_with(_xgboost, kind=xgboost.XGBRFClassifier)),
    "xgboost vector leaves": Case(_with(_xgboost, multi_strategy="multi_output_tree"), classes=3),
    "xgboost stopped early": Case(_with(_xgboost, early_stopping_rounds=2), stops_early=True),
    "lightgbm": Case(_lightgbm),
    "lightgbm gaps": Case(_lightgbm, "gaps", 3),
    "lightgbm one against all": Case(_with(_lightgbm, objective="ova", sigmoid=0.7), classes=3),
    "lightgbm zero as missing": Case(_with(_lightgbm, zero_as_missing=True), "gaps"),
    "lightgbm categories": Case(_with(_lightgbm, max_cat_to_onehot=3), "typed gaps"),
    "lightgbm dart": Case(_with(_lightgbm, boosting_type="dart", skip_drop=0.0)),
    "lightgbm forest": Case(_with(_lightgbm, boosting_type="rf", **_BAGGED)),
    "lightgbm stopped early": Case(_with(_lightgbm, early_stopping_round=2), stops_early=True),
    "catboost": Case(_catboost, "gaps"),
    "catboost NaN above": Case(_with(_catboost, nan_mode="Max"), "gaps", 3),
    "catboost categories": Case(_with(_catboost, **_CATEGORIES), "mixed"),
    "catboost depthwise": Case(
        _with(_catboost, grow_policy="Depthwise", **_CATEGORIES), "mixed", 3
    ),
    "catboost lossguide": Case(_with(_catboost, grow_policy="Lossguide"), "gaps"),
    "catboost stopped early": Case(_with(_catboost, early_stopping_rounds=2), stops_early=True),
    "standard scaler": Case(_after(preprocessing.StandardScaler()), "gaps"),
    "min-max scaler": Case(_after(preprocessing.MinMaxScaler(clip=True), last=_xgboost)),
    "two scalers": Case(
        _after(preprocessing.RobustScaler(), preprocessing.MaxAbsScaler(), last=_lightgbm)
    ),
    "power": Case(_after(preprocessing.PowerTransformer(), last=_histogram), "gaps"),
    "box-cox": Case(
        _after(
            make_column_transformer(
                (preprocessing.PowerTransformer("box-cox"), ["size"]), remainder="passthrough"
            )
        )
    ),
    "quantiles": Case(_after(preprocessing.QuantileTransformer(n_quantiles=20), last=_catboost)),
    "normal quantiles": Case(
        _after(preprocessing.QuantileTransformer(n_quantiles=20, output_distribution="normal"))
    ),
    "logarithm": Case(_on_size(np.log1p, _boosting)),
    "root": Case(_on_size(np.sqrt, _lightgbm), "gaps"),
    "binarizer": Case(_after(preprocessing.Binarizer(threshold=0.5))),
    "bins": Case(_after(preprocessing.StandardScaler(), _Bins(4))),
    "ordinal bins": Case(_after(_Bins(4, encode="ordinal"), _OneHot(), last=_xgboost)),
    "selection": Case(_after(VarianceThreshold(), SelectKBest(k=2))),
    "imputer": Case(_after(SimpleImputer(add_indicator=True), last=_boosting), "gaps"),
    "imputer of -1": Case(_after(SimpleImputer(missing_values=-1, add_indicator=True))),
    "union": Case(
        _after(
            FeatureUnion(
                [("filled", SimpleImputer(strategy="median")), ("flags", MissingIndicator())],
                transformer_weights={"filled": 0.3},
            )
        ),
        "gaps",
    ),
    "one-hot": Case(_encoded(_OneHot()), "mixed"),
    "one-hot dropped": Case(_encoded(_OneHot(drop="first", handle_unknown="ignore")), "mixed gaps"),
    "one-hot infrequent": Case(
        _encoded(_OneHot(min_frequency=70, handle_unknown="infrequent_if_exist")), "mixed", 3
    ),
    "one-hot sparse for xgboost": Case(
        _encoded(_OneHot(handle_unknown="ignore"), last=_xgboost, sparse_threshold=1.0), "mixed"
    ),
    "ordinal": Case(
        _encoded(
            preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        ),
        "mixed gaps",
    ),
    "ordinal into categories": Case(
        _encoded(
            preprocessing.OrdinalEncoder(), last=_with(_histogram, categorical_features=[0, 1])
        ),
        "mixed",
    ),
    "target": Case(_encoded(preprocessing.TargetEncoder()), "mixed gaps", 3),
    "imputed, encoded and scaled": Case(
        _encoded(
            make_pipeline(
                SimpleImputer(strategy="most_frequent", add_indicator=True),
                _OneHot(handle_unknown="ignore"),
            ),
            make_pipeline(SimpleImputer(), preprocessing.StandardScaler()),
        ),
        "mixed gaps",
    ),
    "a column dropped and one used twice": Case(
        lambda n, d: make_pipeline(
            make_column_transformer(
                (_OneHot(sparse_output=False), ["code"]),
                (preprocessing.StandardScaler(), ["a", "code"]),
                (_Bins(3, encode="ordinal"), ["a"]),
            ),
            _lightgbm(n, d),
        ).set_output(transform="pandas"),
        "mixed",
    ),
}

REGRESSORS = {
    "tree regressor": Case(lambda n, d: tree.DecisionTreeRegressor(max_depth=d + 1), "gaps", 0),
    "forest regressor": Case(_with(_forest, kind=ensemble.RandomForestRegressor), classes=0),
    "bagging regressor": Case(
        lambda n, d: ensemble.BaggingRegressor(tree.DecisionTreeRegressor(max_depth=d), n),
        classes=0,
    ),
    "boosting regressor": Case(_with(_forest, kind=ensemble.GradientBoostingRegressor), classes=0),
    "histogram poisson": Case(
        _with(_histogram, kind=ensemble.HistGradientBoostingRegressor, loss="poisson"), classes=5
    ),
    "xgboost regressor": Case(_with(_xgboost, kind=xgboost.XGBRegressor), "gaps", 0),
    "xgboost poisson": Case(
        _with(_xgboost, kind=xgboost.XGBRegressor, objective="count:poisson"), classes=5
    ),
    "lightgbm regressor": Case(_with(_lightgbm, kind=lightgbm.LGBMRegressor), "typed", 0),
    "lightgbm tweedie": Case(
        _with(_lightgbm, kind=lightgbm.LGBMRegressor, objective="tweedie"), classes=5
    ),
    "catboost regressor": Case(_with(_catboost, kind=catboost.CatBoostRegressor), classes=0),
}

CASES = CLASSIFIERS | REGRESSORS


def fitted(name, trees=8, depth=3):
    """An estimator and the frame that it was fitted on."""
    return _fitted(name, trees, depth)


@cache
def _fitted(name, trees, depth):
    case = CASES[name]
    frame, labels = table(case.columns, case.classes)
    estimator = case.make(trees, depth)
    if hasattr(estimator, "steps"):
        estimator = clone(estimator)
    np.random.seed(0)
    options = {}
    if case.stops_early:
        # Labels that are partly wrong make the later rounds look worse.
        options["eval_set"] = [(frame, np.where(np.arange(len(labels)) % 3, labels, 1 - labels))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return estimator.fit(frame, labels, **options), frame


def loaded(name, trees=8, depth=3, **options):
    estimator, frame = fitted(name, trees, depth)
    data = frame if name in ("catboost categories", "catboost depthwise") else None
    return xl.load(estimator, data, **options)


def frame_like(frame, rows):
    """Rows of values with a frame's columns and types, as its estimator takes them."""
    made = pd.DataFrame(rows, columns=frame.columns).infer_objects()
    for name, kind in frame.dtypes.items():
        if kind != "category" and kind.kind == "O":
            made[name] = made[name].astype(object)
        if kind == "category":
            values = made[name].dropna().astype(kind.categories.dtype).tolist()
            made[name] = pd.Categorical(
                made[name], list(dict.fromkeys([*kind.categories, *values]))
            )
    return made


def telling_values(model, index, positive=False):
    """Values at and on both sides of every cut, every category, and what is unseen or missing."""
    axis = model.inner.space.axes[index]
    feature = axis.feature
    if feature.categories:
        values = [
            *feature.categories,
            *[feature.decode(len(feature.categories))] * feature.accepts_unseen,
        ]
    else:
        cuts = np.array([cut for cut in axis.cuts if abs(cut) < 1e30] + [0.0, 1.0])
        single = cuts.astype(np.float32)
        near = [np.nextafter(v, to) for v in (cuts, single) for to in (-np.inf, np.inf)]
        values = np.concatenate([cuts, single, *near, cuts - 0.3, cuts + 0.3]).tolist()
        values = [value for value in values if value > 0 or not positive]
    return values + [math.nan] * feature.accepts_missing


def needs_positive(name, feature):
    return name in ("box-cox", "logarithm") and feature.name == "size"


def telling_rows(name, model, frame):
    """Rows in which each telling value occurs several times, among the other features' ones."""
    random = np.random.default_rng(1)
    values = [
        telling_values(model, n, needs_positive(name, f)) for n, f in enumerate(model.features)
    ]
    count = FUZZ * max(1000, 6 * max(map(len, values)))
    columns = [random.permutation(np.resize(np.array(own, dtype=object), count)) for own in values]
    return frame_like(frame, np.column_stack(columns))


def predictions(estimator, rows):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return np.asarray(estimator.predict(rows)).ravel()
