"""What cannot be represented exactly is refused, by name."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble, preprocessing
from sklearn.decomposition import PCA
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.importers.sources import fitted, loaded, table

pytestmark = pytest.mark.filterwarnings("ignore")

QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}


def after(step):
    return make_pipeline(step, DecisionTreeClassifier())


REFUSED = {
    "PCA": after(PCA()),
    "Normalizer": after(preprocessing.Normalizer()),
    "KNNImputer": after(KNNImputer()),
    "PolynomialFeatures": after(preprocessing.PolynomialFeatures()),
    "FunctionTransformer of sin": after(preprocessing.FunctionTransformer(np.sin)),
    "ensemble of LogisticRegression": ensemble.BaggingClassifier(LogisticRegression(), 2),
    "AdaBoostRegressor": ensemble.AdaBoostRegressor(n_estimators=2),
    "custom init": ensemble.GradientBoostingClassifier(n_estimators=2, init=LogisticRegression()),
    "refit=True": GridSearchCV(DecisionTreeClassifier(), {"max_depth": [1]}, refit=False),
    "linear_tree": lightgbm.LGBMClassifier(n_estimators=2, linear_tree=True, verbose=-1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_model_is_refused_by_name(cause):
    with pytest.raises(xl.ModelError, match=cause):
        xl.load(REFUSED[cause].fit(*table()))


def test_a_catboost_file_needs_its_category_names(tmp_path):
    fitted("catboost categories")[0].save_model(str(path := tmp_path / "model.cbm"))
    with pytest.raises(xl.ModelError, match=r"only hashes .* 'colour'; pass the training data"):
        xl.load(path)


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, xgboost.XGBClassifier])
def test_several_outputs_are_refused(kind):
    frame, labels = table()
    with pytest.raises(xl.ModelError, match="2 outputs"):
        xl.load(kind(max_depth=1).fit(frame, np.column_stack([labels, 1 - labels])))


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        ensemble.RandomForestClassifier(),
        ensemble.HistGradientBoostingClassifier(),
        after(preprocessing.StandardScaler()),
        GridSearchCV(DecisionTreeClassifier(), {}),
        xgboost.XGBClassifier(),
        xgboost.Booster(),
        lightgbm.LGBMClassifier(),
        catboost.CatBoostClassifier(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_unfitted_model_is_refused(estimator):
    with pytest.raises(xl.ModelError, match="not fitted"):
        xl.load(estimator)


@pytest.mark.parametrize("source", [None, 3, {}, b"{}", DecisionTreeClassifier])
def test_what_is_no_model_is_refused(source):
    with pytest.raises(xl.ModelError, match="not a supported model"):
        xl.load(source)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("xgboost hinge", {"above": 0.5}, "no probability"),
        ("tree", {"above": 0.5}, "label is one of"),
        ("forest", {"above": 80}, "between 0 and 1"),
        ("forest", {"above": 0.6, "below": 0.4}, "no output is above"),
        ("forest", {"above": np.nan}, "finite number"),
        ("forest", {"label": 1}, "give a cut-off"),
        ("forest", {"above": 0.5, "label": "cat"}, "no class 'cat'"),
        ("forest regressor", {"above": 1, "label": 1}, "regressor has no class"),
    ],
)
def test_a_cut_off_that_cannot_be_made_is_refused(name, options, cause):
    with pytest.raises(xl.XailogicError, match=cause):
        loaded(name, **options)


@pytest.mark.parametrize("suffix", ["json", "lp"])
def test_a_regressor_with_named_classes_has_no_probability(suffix, tmp_path):
    loaded("forest regressor", above=0.5).save(path := tmp_path / f"model.{suffix}")
    xl.load(path, classes=["low", "high"]).save(path)
    assert "class = high where the output is above 0.5" in xl.html_report(xl.load(path), [])
    with pytest.raises(xl.QueryError, match="has a cut-off already"):
        xl.load(path, above=0.7)
    with pytest.raises(xl.QueryError, match="has a cut-off already"):
        xl.Explainer(path).counterfactual(table()[0].iloc[0], probability=0.7)


def test_a_class_may_be_named_like_an_output():
    source, frame, *_ = fitted("forest")
    named = xl.load(source, classes={source.classes_[1]: "output falls"})
    cut = xl.load(named, above=0.7, label="output falls", classes=[0, 1])
    assert (cut.predict(frame) == (source.predict_proba(frame)[:, 1] > 0.7)).all()
    assert "class = 1 where the probability" in xl.html_report(cut, [])


def test_a_second_cut_off_is_refused():
    with pytest.raises(xl.QueryError, match="has a cut-off already"):
        xl.load(loaded("forest", below=0.3), above=0.5)
