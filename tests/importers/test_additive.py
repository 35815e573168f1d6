"""Scorecards, Explainable Boosting Machines and other sums, against their own predict()."""

import itertools
import math
from functools import cache

import imblearn
import numpy as np
import pandas as pd
import pytest
from category_encoders import WOEEncoder
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    StandardScaler,
)
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import xailogic as xl
from tests.exhaustive import SOLVERS
from tests.fuzz import FUZZ
from tests.importers.exactness import assert_exact_everywhere

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = ["pay", "debt"]


def optbinning():
    return pytest.importorskip("optbinning", reason="install xailogic[test-optbinning]")


@cache
def loans(classes=2, gaps=False):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "pay": random.integers(0, 6, 300) * 1.5,
            "debt": random.integers(0, 4, 300) / 4,
            "town": random.choice(["east", "north", "west"], 300),
            "owner": random.random(300) < 0.5,
        }
    )
    signal = frame.pay / 3 - 2 * frame.debt + (frame.town == "west") + frame.owner
    signal += (frame.pay > 4) * (frame.town == "east") + random.normal(0, 0.4, 300)
    if gaps:
        frame.loc[::9, "pay"] = frame.loc[::11, "town"] = math.nan
        frame.loc[1::13, "debt"] = -9
    return frame, pd.qcut(signal, classes, labels=False).to_numpy()


def bins(encode="onehot"):
    return make_column_transformer(
        (KBinsDiscretizer(3, encode=encode, strategy="uniform"), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        remainder="passthrough",
    )


def logistic():
    return linear_model.LogisticRegression()


def xgb():
    return XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1)


def binning():
    return optbinning().BinningProcess(["pay", "debt", "town"], max_n_bins=3, special_codes=[-9])


def ebm():
    return ExplainableBoostingClassifier(
        interactions=2, outer_bags=1, max_rounds=20, smoothing_rounds=0, learning_rate=0.3,
        interaction_smoothing_rounds=0, n_jobs=1,
    )  # fmt: skip


def imbalanced(name, **options):
    return getattr(imblearn.ensemble, name)(n_estimators=2, random_state=0, **options)


SOURCES = {
    "scorecard": lambda: make_pipeline(bins(), logistic()),
    "scorecard of 3": lambda: make_pipeline(bins(), logistic()),
    "scaled ranks of 3": lambda: make_pipeline(
        bins("ordinal"), StandardScaler(), linear_model.RidgeClassifier()
    ),
    "discriminant": lambda: make_pipeline(bins("onehot-dense"), LinearDiscriminantAnalysis()),
    "perceptron of 3": lambda: make_pipeline(bins(), linear_model.Perceptron()),
    "nested": lambda: make_pipeline(bins("ordinal"), make_pipeline(StandardScaler(), logistic())),
    "calibrated scorecard": lambda: make_pipeline(
        bins(), CalibratedClassifierCV(LinearSVC(), method="isotonic", ensemble=False, cv=2)
    ),
    "threshold on a score": lambda: FixedThresholdClassifier(
        make_pipeline(bins(), LinearSVC()), threshold=0.3, pos_label=0
    ),
    "weight of evidence, gaps": lambda: make_pipeline(
        WOEEncoder(cols=["town"]),
        make_column_transformer(
            (make_pipeline(SimpleImputer(add_indicator=True), Binarizer(threshold=0.5)), NUMBERS),
            ("passthrough", ["town", "owner"]),
        ),
        logistic(),
    ),
    "optimal bins, gaps": lambda: make_pipeline(binning(), logistic()),
    "optimal bins and trees, gaps": lambda: make_pipeline(binning(), xgb()),
    "optimal scorecard, gaps": lambda: optbinning().Scorecard(binning(), logistic()),
    "ebm, gaps": ebm,
    "ebm of 3": ebm,
    "numbers, isolation": lambda: ensemble.IsolationForest(
        n_estimators=3, max_samples=8, random_state=0
    ),
    "numbers, isolation on some columns, gaps": lambda: ensemble.IsolationForest(
        n_estimators=4, max_samples=8, max_features=1, contamination=0.2, random_state=0
    ),
    "numbers, one against the rest of 3": lambda: OneVsRestClassifier(xgb()),
    "numbers, one against the other": lambda: OneVsRestClassifier(xgb()),
    "numbers, tied trees against the rest of 3": lambda: OneVsRestClassifier(
        ensemble.RandomForestClassifier(1, max_depth=3, bootstrap=False, random_state=0)
    ),
    "scorecards against the rest of 3": lambda: make_pipeline(
        bins(), OneVsRestClassifier(logistic())
    ),
    "numbers, balanced bag": lambda: imbalanced("BalancedBaggingClassifier"),
    "numbers, balanced forest": lambda: imbalanced("BalancedRandomForestClassifier", max_depth=2),
    "numbers, rusboost": lambda: imbalanced("RUSBoostClassifier"),
    "numbers, easy ensemble": lambda: imbalanced(
        "EasyEnsembleClassifier", estimator=ensemble.AdaBoostClassifier(n_estimators=4)
    ),
    "numbers, resampled": lambda: imblearn.pipeline.make_pipeline(
        StandardScaler(), imblearn.over_sampling.SMOTE(random_state=0), xgb()
    ),
}


@cache
def fitted(name):
    frame, labels = loans(3 if "of 3" in name else 2, "gaps" in name)
    if name.startswith(("numbers", "optimal")):
        frame = frame[NUMBERS + ["town"] * name.startswith("optimal")]
    options = {"metric_special": "empirical"} if name.startswith("optimal scorecard") else {}
    return SOURCES[name]().fit(frame, labels, **options), frame


def predictor(source, frame):
    return lambda rows: source.predict(pd.DataFrame(list(rows), columns=frame.columns))


@pytest.mark.parametrize("name", SOURCES)
def test_every_answer_is_true_of_the_source(name, tmp_path):
    source, frame = fitted(name)
    model = xl.load(source, frame)
    np.testing.assert_array_equal(model.predict(frame), source.predict(frame))
    rows = frame.dropna().to_numpy(object).tolist()
    solvers = SOLVERS if FUZZ > 1 else [SOLVERS[list(SOURCES).index(name) % len(SOLVERS)]]
    assert_exact_everywhere(model, rows, predictor(source, frame), tmp_path, solvers)


@pytest.mark.parametrize("name", [name for name in SOURCES if "gaps" in name and "num" not in name])
def test_gaps_special_codes_and_unseen_categories(name):
    source, frame = fitted(name)
    values = [
        [math.nan, -1, 3, 9],
        [-9, -9.5, 0.3],
        ["west", "south", None, math.nan],
        [False, True],
    ]
    rows = pd.DataFrame(itertools.product(*values[: frame.shape[1]]), None, frame.columns, object)
    rows = rows.astype(frame.dtypes.drop("town"))
    model = xl.load(source, booleans=["owner"] * ("owner" in frame))
    np.testing.assert_array_equal(model.predict(rows), source.predict(rows))
    assert model.inner.space.possibly_missing == ("pay", "town")
    assert sorted(model.features[2].categories) == ["east", "north", "west"]


@pytest.mark.parametrize(
    "name", ["scorecard", "scorecard of 3", "calibrated scorecard", "ebm, gaps"]
)
def test_a_probability_takes_a_cut_off(name):
    source, frame = fitted(name)
    model = xl.load(source, frame, above=0.31, label=1)
    expected = source.predict_proba(frame)[:, 1] > 0.31
    np.testing.assert_array_equal(model.predict(frame) == model.classes[1], expected)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize(
    "inner",
    [
        XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1),
        ensemble.RandomForestClassifier(3, max_depth=3, random_state=0),
        ensemble.AdaBoostClassifier(n_estimators=5),
    ],
    ids=lambda inner: type(inner).__name__,
)
def test_a_calibrated_cut_off_moves_onto_the_score(inner, method, tmp_path):
    frame, labels = loans()
    source = CalibratedClassifierCV(inner, method=method, ensemble=False, cv=2)
    model = xl.load(source.fit(frame := frame[NUMBERS], labels))
    model.save(tmp_path / "model.lp")
    saved = xl.load(tmp_path / "model.lp")
    np.testing.assert_array_equal(saved.predict(frame), source.predict(frame))
    assert xl.load(saved, above=0.4321).language == "brt"
    for label, values in enumerate(source.predict_proba(frame).T):
        # At a value that the calibrator takes, and so perhaps on one of its plateaus.
        for level in np.quantile(
            values, np.arange(1, 2 * FUZZ, 2) / (2 * FUZZ), method="lower"
        ).tolist():
            for side, expected in [("above", values > level), ("below", values < level)]:
                cut = xl.load(saved, label=label, **{side: level})
                np.testing.assert_array_equal(cut.predict(frame) == cut.classes[1], expected)
    strict = FixedThresholdClassifier(FrozenEstimator(source), threshold=level).fit(frame, labels)
    np.testing.assert_array_equal(xl.load(strict).predict(frame), strict.predict(frame))


def test_a_score_that_is_no_probability_takes_none():
    for name in ("scaled ranks of 3", "numbers, one against the rest of 3"):
        with pytest.raises(xl.ModelError, match="no probability"):
            xl.load(*fitted(name), above=0.3, label=1)


def test_a_scorecard_has_one_tree_for_each_feature():
    assert len(xl.load(*fitted("scorecard")).inner.body.trees) == 4


def test_a_bare_linear_model_is_a_scorecard_once_its_features_are_declared():
    frame, labels = loans()
    coded = pd.get_dummies(frame, dtype=int).drop(columns="pay").astype({"owner": int})
    source = logistic().fit(coded, labels)
    assert xl.load(source, coded).language == "linear"
    declared = {"categories": {"debt": [0, 0.25, 0.5, 0.75]}, "one_hot": {"town": "town_"}}
    model = xl.load(source, booleans="owner", **declared)
    np.testing.assert_array_equal(model.predict(coded), source.predict(coded))
    with pytest.raises(xl.DataError, match=r"no category 0\.1"):
        model.predict(coded.assign(debt=0.1))


def test_a_continuous_feature_without_weight_is_no_obstacle():
    frame, labels = loans()
    source = logistic().fit(frame := frame[["pay", "owner"]], labels)
    source.coef_[0, 0], source.intercept_[0] = 0, -source.coef_[0, 1] / 2
    np.testing.assert_array_equal(xl.load(source, frame).predict(frame), source.predict(frame))


def test_a_linear_regressor_on_bins_takes_a_cut_off():
    frame, labels = loans(3)
    source = make_pipeline(bins(), linear_model.Ridge()).fit(frame, labels)
    model = xl.load(source, frame, above=1.1)
    assert list(model.predict(frame) == model.classes[1]) == list(source.predict(frame) > 1.1)


def test_an_ebm_takes_a_category_as_a_number_or_as_its_text():
    frame, labels = loans()
    frame = frame[NUMBERS].assign(debt=pd.Categorical((frame.debt * 4).astype(int)))
    source = ebm().fit(frame, labels)
    for kind in ("category", float, str):
        rows = frame.astype({"debt": kind})
        np.testing.assert_array_equal(xl.load(source).predict(rows), source.predict(rows))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (make_pipeline(StandardScaler(), logistic()), "needs a range for pay"),
        (MLPClassifier(2, max_iter=1), "MLPClassifier is a network.* would load"),
        (
            make_pipeline(FunctionTransformer(lambda x: x / np.sum(x.values + 1)), xgb()),
            "<lambda> is not supported.* ratio.* Load it with after=",
        ),
    ],
)
def test_a_refusal_says_what_would_load(source, words):
    frame, labels = loans()
    with pytest.raises(xl.ModelError, match=words):
        xl.load(source.fit(frame[NUMBERS], labels))
