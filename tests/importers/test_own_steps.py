"""Pipelines that are loaded with `after=`, compared with their own predictions."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from xailogic.cli import run
from xailogic.errors import DataError, ModelError
from xailogic.formats.tables import read_table


class Ratio(TransformerMixin, BaseEstimator):
    """Adds a column in place, and stores no names."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        X["burden"] = X["debt"] / X["income"]
        return X


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "income": random.integers(20, 100, 200),
            "debt": random.uniform(1, 60, 200).round(1),
            "home": random.choice(["own", "rent"], 200),
        }
    )
    return X, (X.debt / X.income > np.where(X.home == "own", 0.7, 0.4)).astype(int)


@pytest.fixture(scope="module")
def pipeline(loans):
    encode = make_column_transformer((OneHotEncoder(), ["home"]), remainder="passthrough")
    forest = RandomForestClassifier(5, max_depth=4, random_state=0)
    steps = [("ratio", Ratio()), ("encode", encode), ("forest", forest)]
    return Pipeline(steps).fit(loans[0].copy(), loans[1])


@pytest.fixture(scope="module")
def rotated():
    """A Pipeline whose raw rows and new rows look alike."""
    X = np.random.default_rng(0).normal(5, 2, size=(200, 3))
    steps = [("pca", PCA()), ("tree", DecisionTreeClassifier(max_depth=3, random_state=0))]
    return Pipeline(steps).fit(X, X[:, 0] > X[:, 1]), X


@pytest.mark.parametrize("has_data", [False, True])
def test_raw_rows_in_every_container(loans, pipeline, has_data):
    X = loans[0]
    model = xl.load(pipeline, X if has_data else None, after="ratio")
    truth = pipeline.predict(X.copy())
    assert [f.name for f in model.features] == ["income", "debt", "home", "burden"]
    assert (model.predict(X) == truth).all() and "burden" not in X
    assert (model.predict(X.to_dict("records")) == truth).all()
    ex = pickle.loads(pickle.dumps(xl.Explainer(model, data=X)))
    for row in (X.iloc[3], X.iloc[[3]], X.iloc[3].to_dict(), next(X[3:].itertuples(index=False))):
        assert ex.reason(row).row == [*X.iloc[3], X.debt[3] / X.income[3]]
        assert ex.query("Class(u, 1)", u=row).holds == (truth[3] == 1)


def test_a_counterfactual_is_in_the_new_columns(loans, pipeline):
    X = loans[0]
    ex = xl.Explainer(xl.load(pipeline, X, after="ratio"), data=X)
    change = ex.counterfactual(X.iloc[0])
    changed = pd.DataFrame([change.instance], columns=change.names)
    assert list(change.changes) == ["burden"]
    assert pipeline[1:].predict(changed)[0] != change.prediction
    assert ex.reason(change.instance).prediction != change.prediction
    assert "'ratio'" in str(change) and "may match no raw row" in str(change.scope)
    with pytest.raises(DataError, match="both the raw columns and those after"):
        ex.model.predict(changed)


def test_an_instance_is_never_silently_taken_for_a_raw_row(rotated):
    pipeline, X = rotated
    ex = xl.Explainer(xl.load(pipeline, after="pca"))
    assert ex.model.features[0].name == "pca0"
    assert (ex.model.predict(X.tolist()) == pipeline.predict(X)).all()
    change = ex.counterfactual(X[0])
    for result in (
        change,
        xl.Result.from_dict(change.to_dict()),
        pickle.loads(pickle.dumps(change)),
    ):
        assert ex.reason(result.instance).row == change.instance
        assert ex.reason(result.row).row == change.row
    both = ex.model.predict([change.instance, X[0]]).tolist()
    assert both == [pipeline[-1].predict([change.instance])[0], change.prediction]
    for copied in (list(change.instance), np.array(change.instance)):
        with pytest.warns(UserWarning, match="read as a raw row"):
            ex.reason(copied)
    with pytest.raises(DataError, match="partial row"):
        ex.query("Class(u, 1)", u=[1.0, None, None])
    with pytest.raises(DataError, match=r"model.transform"):
        xl.plot(change, X)


def test_fitting_the_pipeline_again_changes_no_model(rotated):
    pipeline, X = pickle.loads(pickle.dumps(rotated))
    model, truth = xl.load(pipeline, after="pca"), pipeline.predict(X)
    pipeline.fit(X[:, ::-1] * 3, ~truth)
    assert (model.predict(X) == truth).all()
    with pytest.raises(ModelError, match="steps before the two models differ"):
        xl.equivalent(model, xl.load(pipeline, after="pca"))


@pytest.mark.parametrize("suffix", ["json", "lp"])
def test_a_saved_model_takes_the_new_columns(rotated, tmp_path, suffix):
    pipeline, X = rotated
    model = xl.load(pipeline, after="pca")
    model.save(tmp_path / f"model.{suffix}")
    saved = xl.load(tmp_path / f"model.{suffix}")
    assert (saved.predict(pipeline[0].transform(X)) == pipeline.predict(X)).all()
    assert xl.Explainer(saved).reason([0, 0, 0]).scope.after == "pca"
    assert xl.equivalent(model, saved, data=None).holds


def test_a_batch_of_a_file_with_a_bad_row(loans, pipeline, tmp_path):
    X = loans[0][:8]
    table = X.assign(id=list("abcdefgh")).astype({"debt": object})
    table.loc[2, "debt"] = "lots"
    table.to_csv(tmp_path / "rows.csv", index=False)
    model = xl.load(pipeline, tmp_path / "rows.csv", after="ratio")
    records = read_table(tmp_path / "rows.csv", model).records
    assert [record.id for record in records if record.error] == ["c"]
    batch = xl.Explainer(model).explain_many(tmp_path / "rows.csv", jobs=2)
    assert list(batch.errors) == [2]
    assert [r.prediction for r in batch if r.row] == pipeline.predict(X.drop(index=2)).tolist()


def test_the_command_line(rotated, tmp_path, capsys):
    pipeline, X = rotated
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(pipeline))
    np.savetxt(tmp_path / "rows.csv", X[:5], delimiter=",")
    arguments = [
        "explain",
        str(tmp_path / "model.pkl"),
        str(tmp_path / "rows.csv"),
        "--trust-pickle",
    ]
    run([*arguments, "--after", "pca"])
    classes = [line.split()[-1] for line in capsys.readouterr().out.splitlines() if "THEN" in line]
    assert classes == list(map(str, pipeline.predict(X[:5])))


def test_a_refusal_names_the_first_split_that_works(loans, pipeline):
    with pytest.raises(
        ModelError, match=r"Ratio is not supported.*after='ratio', or --after ratio"
    ):
        xl.load(pipeline)
    X, y = loans[0][["income", "debt"]], loans[1]
    own = Pipeline([("ratio", Ratio()), ("shift", FunctionTransformer(lambda rows: rows + 1))])
    nested = Pipeline([("own", own), ("tree", DecisionTreeClassifier())])
    search = GridSearchCV(nested, {"tree__max_depth": [2]}, cv=2)
    wrapped = FixedThresholdClassifier(search, threshold=0.9).fit(X.copy(), y)
    with pytest.raises(ModelError, match="after='own'"):
        xl.load(wrapped, after="own__ratio")
    assert (xl.load(wrapped, X, after="own").predict(X) == wrapped.predict(X.copy())).all()
    with pytest.raises(ModelError, match="'tree' is not among 'own__ratio', 'own'"):
        xl.load(wrapped, after="tree")
    neighbours = Pipeline([("ratio", Ratio()), ("knn", KNeighborsClassifier())]).fit(X.copy(), y)
    with pytest.raises(ModelError, match="No after= would load it either, since KNeighbors"):
        xl.load(neighbours)


def test_a_step_that_depends_on_the_other_rows_is_refused(rotated):
    X = rotated[1]
    centre = FunctionTransformer(lambda rows: rows - rows.mean(axis=0))
    pipeline = Pipeline([("centre", centre), ("tree", DecisionTreeClassifier())]).fit(
        X, X[:, 0] > 5
    )
    with pytest.raises(ModelError, match="other values alone than among the other rows"):
        xl.load(pipeline, X, after="centre")


@pytest.mark.parametrize(
    ("vectoriser", "last"),
    [
        (CountVectorizer(), XGBClassifier(n_estimators=5, max_depth=2)),
        (TfidfVectorizer(), DecisionTreeClassifier(max_depth=4)),
    ],
)
@pytest.mark.slow
def test_a_bag_of_words_takes_memory_for_the_words_that_are_read(vectoriser, last):
    words = [f"w{number}" for number in range(10_000)]
    y = np.arange(1000) % 2
    texts = [" ".join([*words[n::1000], ["", "free", "", "prize"][n % 4]]) for n in range(1000)]
    pipeline = Pipeline([("words", vectoriser), ("last", last)]).fit(texts, y)
    xl.Explainer(xl.load(pipeline, after="words")).reason("")
    tracemalloc.start()
    ex = xl.Explainer(xl.load(pipeline, texts, after="words"), data=texts)
    reason, change = ex.reason("a free lunch"), ex.counterfactual("a free lunch")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # The dense table of all words would take 80 MB.
    assert reason.features == ("free",) and change.changes["free"] < reason.row[reason.indices[0]]
    assert last.predict(np.array(ex.model.source_rows([change.instance]))) == [0]
    assert (ex.model.predict(texts) == pipeline.predict(texts)).all()
    assert [r.prediction for r in ex.explain_many(texts[:4])] == [0, 1, 0, 1]


def test_a_wrapper_is_refused_for_its_own_code(rotated):
    class Wrapper(BaseEstimator):
        def predict(self, X):
            return self.model_.predict(X)

    wrapper = Wrapper()
    wrapper.model_ = rotated[0][-1]
    with pytest.raises(ModelError, match=r"DecisionTreeClassifier inside it.*attribute model_"):
        xl.load(wrapper)


def test_a_row_gets_back_the_category_type_that_a_step_needs(loans):
    X = loans[0].assign(secret="SECRET").astype({"home": "category", "secret": "category"})
    codes = FunctionTransformer(
        lambda rows: rows.home.astype("category").cat.codes.to_frame("code")
    )
    pipeline = Pipeline([("codes", codes), ("tree", DecisionTreeClassifier())])
    model = xl.load(pipeline.fit(X, X.home == "rent"), X, after="codes")
    assert model.predict(X[:9].to_dict("records")).tolist() == (X.home[:9] == "rent").tolist()
    assert b"SECRET" not in pickle.dumps(model)


def test_a_step_that_gives_float32_still_gets_answers_that_replay_as_they_are():
    X = np.arange(60.0)[:, None] / 10 + 100.05
    short = FunctionTransformer(lambda rows: rows.astype(np.float32))
    pipeline = Pipeline([("short", short), ("trees", HistGradientBoostingClassifier(max_iter=3))])
    ex = xl.Explainer(xl.load(pipeline.fit(X, X[:, 0] > 103), after="short"), data=X)
    for change in (ex.counterfactual(X[-1]), ex.explain_many(X[-1:], "counterfactual")[0]):
        assert change.scope.number_type == "float64"
        assert not pipeline[-1].predict([change.instance])[0]
