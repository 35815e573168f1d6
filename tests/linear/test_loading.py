"""Linear models load, predict as their sources do, and are saved whole."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.linear.tables import NUMBERS, loans, pipeline

ROWS, RISK = loans()
GRADES = np.digitize(RISK, [-0.7, 0.7])
PLAIN = ROWS[NUMBERS].fillna(0.5)


def fresh_rows():
    """Return rows that no model was fitted on: each column is shuffled by itself."""
    rng = np.random.default_rng(1)
    return pd.DataFrame({name: rng.permutation(ROWS[name]) for name in ROWS})


SOURCES = {
    "logistic": pipeline,
    "three classes": lambda: pipeline(target=GRADES),
    "ridge": lambda: pipeline(last=linear_model.RidgeClassifier(), target=GRADES),
    "sgd": lambda: pipeline(last=linear_model.SGDClassifier(random_state=0)),
    "linear svm": lambda: pipeline(last=svm.LinearSVC()),
    "svc": lambda: pipeline(last=svm.SVC(kernel="linear")),
    "lda": lambda: pipeline(last=LinearDiscriminantAnalysis(), target=GRADES),
    "one against the rest": lambda: pipeline(
        last=OneVsRestClassifier(LogisticRegression()), target=GRADES
    ),
    "gblinear": lambda: pipeline(last=XGBClassifier(booster="gblinear"), target=GRADES),
    "pca": lambda: pipeline(StandardScaler(), decomposition.PCA(2, whiten=True)),
    "svd of everything": lambda: pipeline(
        last=make_pipeline(decomposition.TruncatedSVD(4, random_state=0), LogisticRegression())
    ),
    "logarithm": lambda: pipeline(FunctionTransformer(np.log1p)),
    "power": lambda: pipeline(preprocessing.MinMaxScaler(), preprocessing.PowerTransformer()),
    "clip": lambda: pipeline(FunctionTransformer(np.clip, kw_args={"a_min": 0.2, "a_max": 60})),
    "search": lambda: pipeline(
        last=GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {}, cv=2)
    ),
    "threshold": lambda: FixedThresholdClassifier(pipeline(), threshold=0.3).fit(ROWS, RISK > 0),
    "sigmoid": lambda: pipeline(last=CalibratedClassifierCV(svm.LinearSVC(), ensemble=False)),
    "isotonic": lambda: CalibratedClassifierCV(pipeline(), method="isotonic", ensemble=False).fit(
        ROWS, RISK > 0
    ),
    "bins and marks": lambda: make_pipeline(
        make_column_transformer(
            (preprocessing.KBinsDiscretizer(3, strategy="uniform"), ["age"]),
            (SimpleImputer(missing_values=ROWS.income[0], add_indicator=True), ["income"]),
            (SimpleImputer(add_indicator=True), ["debt"]),
            (OneHotEncoder(drop="first"), ["home"]),
        ),
        LogisticRegression(max_iter=500),
    ).fit(ROWS, RISK > 0),
}


@pytest.mark.parametrize("name", SOURCES)
def test_predicts_as_its_source_before_and_after_saving(name, tmp_path):
    source, rows = SOURCES[name](), fresh_rows()
    model = xl.load(source, ROWS)
    assert model.language == "linear"
    assert model.predict(rows).tolist() == source.predict(rows).tolist()
    for suffix in ("json", "lp"):
        model.save(tmp_path / f"model.{suffix}")
        assert xl.load(tmp_path / f"model.{suffix}").facts() == model.facts()


@pytest.mark.parametrize("last", [linear_model.Ridge(), linear_model.PoissonRegressor()])
def test_a_regressor_is_cut(last):
    source, rows = pipeline(last=last, target=np.exp(RISK)), fresh_rows()
    model = xl.load(source, ROWS, above=1.2, below=2, classes=[False, True])
    outputs = source.predict(rows)
    assert model.predict(rows).tolist() == ((outputs > 1.2) & (outputs < 2)).tolist()


def test_one_of_several_outputs_is_chosen():
    source = pipeline(last=linear_model.Ridge(), target=np.c_[RISK, np.exp(RISK)])
    predicted = xl.load(source, ROWS, output=1).predict(fresh_rows())
    assert predicted == pytest.approx(source.predict(fresh_rows())[:, 1])


def test_gblinear_leaves_out_a_missing_value(tmp_path):
    source = XGBClassifier(booster="gblinear").fit(ROWS[NUMBERS], RISK > 0)
    source.save_model(tmp_path / "booster.json")
    for given in (source, tmp_path / "booster.json"):
        predicted = xl.load(given, ROWS).predict(fresh_rows())
        assert predicted.tolist() == source.predict(fresh_rows()[NUMBERS]).tolist()


def test_statsmodels():
    sm = pytest.importorskip("statsmodels.api")
    table, bad = sm.add_constant(PLAIN), (RISK > 0) * 1
    formula = sm.Logit.from_formula("bad ~ age + income + debt", PLAIN.assign(bad=bad))
    binomial = sm.GLM(bad, table, sm.families.Binomial())
    for unfitted in (sm.Logit(bad, table), sm.Probit(bad, table), binomial, formula):
        results = unfitted.fit(disp=0)
        for data in (PLAIN, table):
            model = xl.load(results, data, above=0.3, classes=[False, True])
            assert model.predict(data).tolist() == (results.predict(table) > 0.3).tolist()
    results = sm.OLS(RISK.to_numpy(), table.to_numpy()).fit()
    model = xl.load(results, PLAIN.to_numpy(), above=0.3, classes=[False, True])
    assert model.predict(PLAIN.to_numpy()).tolist() == (results.fittedvalues > 0.3).tolist()


def test_dummy_columns_become_one_feature():
    table = pd.get_dummies(ROWS.fillna(0.5), dtype=float)
    source = LogisticRegression(max_iter=500).fit(table, RISK > 0)
    model = xl.load(source, table, one_hot={"home": "home_"})
    assert [feature.name for feature in model.features] == list(ROWS)
    assert model.predict(ROWS.fillna(0.5)).tolist() == source.predict(table).tolist()


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (lambda: pipeline(preprocessing.PolynomialFeatures()), "PolynomialFeatures"),
        (lambda: pipeline(FunctionTransformer(np.square)), "square"),
        (lambda: pipeline(preprocessing.QuantileTransformer(n_quantiles=9)), "QuantileTransformer"),
        (lambda: pipeline(decomposition.PCA(2), FunctionTransformer(np.tanh)), "mixes columns"),
        (lambda: pipeline(decomposition.PCA(2), last=DecisionTreeClassifier()), "PCA"),
        (lambda: pipeline(last=CalibratedClassifierCV(cv=2)), "ensemble=False"),
        (lambda: pipeline(last=svm.SVC()), "kernel 'linear'"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(source, named):
    with pytest.raises(xl.ModelError, match=named):
        xl.load(source(), ROWS)


def test_ranges_are_declared_or_the_datas():
    source = pipeline(FunctionTransformer(np.log1p))
    ranges = xl.load(source, ROWS, ranges={"age": (18, 100)}).inner.linear.ranges
    assert ranges[:, 0].tolist() == [18, 100]
    assert ranges[0, 1] <= ROWS.income.min() < ROWS.income.max() <= ranges[1, 1]
    for given, message in [
        ({"age": (18, 100)}, "needs a range for income and debt"),
        ({"age": (5, 1)}, "from a low number to a high one"),
        ({"age": 5}, "two numbers"),
        ({"home": (0, 1)}, "categorical"),
        (dict.fromkeys(NUMBERS, (-3, 1)), "cannot predict on all of 'age'"),
    ]:
        with pytest.raises(xl.ModelError, match=message):
            xl.load(source, ranges=given)


@pytest.mark.parametrize("kind", ["float64", "float32"])
@pytest.mark.parametrize("step", [None, decomposition.PCA(9), preprocessing.PowerTransformer()])
def test_the_band_bounds_the_sources_rounding(kind, step):
    rows, labels = load_breast_cancer(return_X_y=True)
    rows = rows[:150].astype(kind)
    source = make_pipeline(StandardScaler(), step, LogisticRegression()).fit(rows, labels[:150])
    form = xl.load(source, rows).inner.linear
    (band,) = form.band(form.ranges, kind)
    shares = [form.shares(row.astype(float)).ravel() for row in rows]
    exact = [float(sum(map(Fraction, [*own, *form.body.base]))) for own in shares]
    assert abs(source.decision_function(rows) - exact).max() < band
    assert band < (1e-8 if kind == "float64" else 2)
