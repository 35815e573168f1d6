"""A class or an object that changes how it predicts is refused, and a harmless subclass loads."""

import functools

import numpy as np
import pytest
from catboost import CatBoostClassifier
from category_encoders import OrdinalEncoder
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier as Tree
from xgboost import XGBClassifier

import xailogic as xl
from tests.importers.people import NUMBERS, QUIET, people
from xailogic.importers import overrides

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = people()[0][NUMBERS], people()[1]


def overriding(kind, name):
    """Return a subclass whose method only calls the original, so that no test could tell."""

    @functools.wraps(getattr(kind, name))
    def method(self, *arguments, **options):
        return getattr(super(subclass, self), name)(*arguments, **options)

    subclass = type(kind.__name__, (kind,), {name: method, "__module__": __name__})
    return subclass


def tree():
    return Tree(max_depth=3, random_state=0)


def odd_tree():
    return overriding(Tree, "predict_proba")(max_depth=3)


def odd_scaler():
    return overriding(StandardScaler, "transform")()


OVERRIDING = {
    "tree": lambda: overriding(Tree, "predict")(),
    "a private method": lambda: overriding(Tree, "_validate_X_predict")(),
    "xgboost": lambda: overriding(XGBClassifier, "predict")(n_estimators=2),
    "xgboost's rounds": lambda: overriding(XGBClassifier, "_get_iteration_range")(n_estimators=2),
    "lightgbm": lambda: overriding(LGBMClassifier, "predict_proba")(n_estimators=2, verbose=-1),
    "catboost": lambda: overriding(CatBoostClassifier, "predict")(2, **QUIET),
    "search": lambda: overriding(GridSearchCV, "predict")(tree(), {"max_depth": [2]}, cv=2),
    "pipeline": lambda: overriding(Pipeline, "predict")([("tree", tree())]),
    "in a search": lambda: GridSearchCV(odd_tree(), {"max_depth": [2]}, cv=2),
    "frozen": lambda: FrozenEstimator(odd_tree().fit(X, Y)),
    "under a threshold": lambda: FixedThresholdClassifier(odd_tree()),
    "in a bag": lambda: ensemble.BaggingClassifier(odd_tree(), 2),
    "in adaboost": lambda: ensemble.AdaBoostClassifier(odd_tree(), n_estimators=2),
    "in a vote": lambda: ensemble.VotingClassifier([("a", tree()), ("b", odd_tree())]),
    "calibrated": lambda: CalibratedClassifierCV(odd_tree(), cv=2),
    "against the rest": lambda: OneVsRestClassifier(odd_tree()),
    "on a stack": lambda: ensemble.StackingClassifier(
        [("a", tree())], overriding(LogisticRegression, "decision_function")(), cv=2
    ),
    "an init": lambda: ensemble.GradientBoostingClassifier(
        n_estimators=2, init=overriding(DummyClassifier, "predict_proba")()
    ),
    "a last step": lambda: make_pipeline(StandardScaler(), odd_tree()),
    "a step": lambda: make_pipeline(odd_scaler(), tree()),
    "a step's helper": lambda: make_pipeline(
        overriding(FunctionTransformer, "_transform")(np.sqrt), tree()
    ),
    "an encoder's helper": lambda: make_pipeline(
        overriding(OrdinalEncoder, "_transform")(cols=["age"]), tree()
    ),
    "a container": lambda: make_pipeline(
        overriding(ColumnTransformer, "_hstack")([("all", "passthrough", NUMBERS)]), tree()
    ),
    "a deep step": lambda: make_pipeline(
        make_union(make_column_transformer((make_pipeline(odd_scaler()), ["age"]))), tree()
    ),
}


@pytest.mark.parametrize("name", OVERRIDING)
def test_a_class_that_overrides_how_it_predicts_is_refused(name):
    with pytest.raises(xl.ModelError, match="overrides"):
        xl.load(OVERRIDING[name]().fit(X, Y))


@pytest.mark.parametrize(
    ("source", "part", "name"),
    [
        (tree(), lambda source: source, "predict"),
        (ensemble.RandomForestClassifier(3), lambda source: source[2], "predict_proba"),
        (make_pipeline(StandardScaler(), tree()), lambda source: source[0], "transform"),
        (XGBClassifier(n_estimators=2), lambda source: source.get_booster(), "predict"),
        (XGBClassifier(n_estimators=2), lambda source: source.get_booster(), "inplace_predict"),
    ],
)
def test_an_object_with_a_method_of_its_own_is_refused(source, part, name):
    patched = part(source.fit(X, Y))
    setattr(patched, name, functools.partial(getattr(patched, name)))
    with pytest.raises(xl.ModelError, match=f"has a {name} of its own"):
        xl.load(source)


def test_a_patched_library_class_is_refused(monkeypatch):
    original = Tree.predict
    monkeypatch.setattr(Tree, "predict", functools.wraps(original)(lambda s, X: original(s, X)))
    with pytest.raises(xl.ModelError, match="overrides predict"):
        xl.load(tree().fit(X, Y))


class Logged:
    """A mixin that changes everything but predicting."""

    def fit(self, X, y=None):
        self.rows_seen_ = len(X)
        return super().fit(X, y)

    def set_params(self, **settings):
        return super().set_params(**settings)

    def score(self, X, y):
        return 0.0

    def predict_and_log(self, X):
        return self.predict(X)

    def __repr__(self):
        return "logged"


def logged(kind):
    return type("Own", (Logged, kind), {"__module__": __name__})


class FirstTwo(SelectorMixin, BaseEstimator):
    def fit(self, X, y):
        self.n_features_in_ = X.shape[1]
        return self

    def _get_support_mask(self):
        return np.arange(self.n_features_in_) < 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: logged(Tree)(max_depth=3),
        lambda: logged(ensemble.RandomForestClassifier)(3),
        lambda: logged(LGBMClassifier)(n_estimators=20, verbose=-1),
        lambda: logged(GridSearchCV)(logged(Tree)(), {"max_depth": [2]}, cv=2),
        lambda: logged(Pipeline)([("scale", logged(StandardScaler)()), ("tree", tree())]),
        lambda: make_pipeline(StandardScaler(), FirstTwo(), tree()),
        lambda: GridSearchCV(make_pipeline(odd_tree()), {"decisiontreeclassifier": [tree()]}, cv=2),
    ],
)
def test_a_harmless_subclass_loads(make):
    source = make().fit(X, Y)
    np.testing.assert_array_equal(xl.load(source, X).predict(X), source.predict(X))


def test_a_class_is_not_known_by_its_name_alone():
    class LinearModel(BaseEstimator):
        coef_, intercept_, n_features_in_ = np.ones(1), 0.0, 1

        def predict(self, X):
            return np.ravel(X)

    with pytest.raises(xl.ModelError, match="not supported"):
        xl.load(LinearModel(), booleans=[0], above=0.5)


@pytest.fixture
def as_a_release(monkeypatch):
    """Treat this module's classes as a library's new release, which only a comparison can catch."""
    monkeypatch.setattr(overrides, "_overridden_on_class", lambda kind: None)


class Strict(Tree):
    def predict(self, X):
        return super().predict(np.nextafter(np.float32(X), np.inf))


class Tempered(ensemble.RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X) * 0.999


class CautiousSearch(GridSearchCV):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.99).astype(int)


class ContraryPipeline(Pipeline):
    def predict(self, X):
        return 1 - super().predict(X)


class Capped(Tree):
    def predict(self, X):
        return np.where(np.asarray(X)[:, 0] == 71, 0, super().predict(X))


@pytest.mark.usefixtures("as_a_release")
@pytest.mark.parametrize(
    "source",
    [
        Strict(max_depth=3),
        Tempered(3),
        CautiousSearch(tree(), {"max_depth": [2]}, cv=2),
        ContraryPipeline([("tree", tree())]),
    ],
    ids=lambda source: type(source).__name__,
)
def test_the_outermost_predict_is_compared_at_the_thresholds(source):
    with pytest.raises(xl.ModelError, match="rows at its thresholds"):
        xl.load(source.fit(X.to_numpy(), Y))


@pytest.mark.usefixtures("as_a_release")
@pytest.mark.parametrize("form", ["frame", "matrix", "records", "file", "with a bad row"])
def test_the_rows_of_the_data_are_compared_too(form, tmp_path):
    source = Capped(max_depth=3, random_state=0).fit(X, Y)
    assert (xl.load(source).predict(X) != source.predict(X)).any()
    X.to_csv(tmp_path / "rows.csv", index=False)
    data = {
        "frame": X.assign(label=Y).iloc[:, ::-1],
        "matrix": X.to_numpy(),
        "records": X.to_dict("records"),
        "file": tmp_path / "rows.csv",
        "with a bad row": X.assign(debt=["much", *X.debt[1:]]),
    }
    with pytest.raises(xl.ModelError, match="rows of the data"):
        xl.load(source, data[form])


def test_a_step_that_works_in_place_leaves_the_data_as_it_was():
    rows = X.to_numpy(copy=True)
    source = make_pipeline(StandardScaler(copy=False), tree()).fit(rows.copy(), Y)
    np.testing.assert_array_equal(xl.load(source, rows).predict(X), source.predict(rows.copy()))
    np.testing.assert_array_equal(rows, X)
