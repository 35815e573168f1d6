"""Every estimator against its own predict(), on rows at its thresholds."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PowerTransformer
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.importers.sources import (
    CLASSIFIERS,
    NUMBERS,
    REGRESSORS,
    fitted,
    loaded,
    predictions,
    telling_rows,
)
from xailogic.models.outputs import scored

pytestmark = pytest.mark.filterwarnings("ignore")


def sums(model, rows):
    body = scored(model.inner.body)
    return body.scores(body.trees.reach(model.inner.table.on(model.inner.columns.table(rows))))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_labels_and_probabilities_are_the_librarys(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    assert [feature.name for feature in model.features] == list(frame.columns)
    assert len(set(model.predict(frame))) > 1
    for rows in (frame, telling_rows(name, model, frame)):
        np.testing.assert_array_equal(model.predict(rows), predictions(estimator, rows))
        link = scored(model.inner.body).link
        if link.function not in ("margin", "logits"):
            ours = link(sums(model, rows))
            theirs = estimator.predict_proba(rows)[:, -ours.shape[1] :]
            np.testing.assert_array_max_ulp(ours, theirs.astype(ours.dtype), 2)


RAW = {
    "xgboost": lambda estimator, rows: estimator.predict(rows, output_margin=True),
    "lightgbm": lambda estimator, rows: estimator.predict(rows, raw_score=True),
    "boosting": lambda estimator, rows: estimator.decision_function(rows),
    "histogram": lambda estimator, rows: estimator.decision_function(rows),
}


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name.split()[0] in RAW])
def test_sums_are_equal_to_the_last_bit(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    rows = telling_rows(name, model, frame)
    theirs = RAW[name.split()[0]](estimator, rows)
    np.testing.assert_array_equal(sums(model, rows), theirs.reshape(len(rows), -1))


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if name.startswith("catboost")])
def test_catboost_sums_are_equal_to_the_last_bit(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    rows = telling_rows(name, model, frame)
    theirs = estimator.predict(rows, prediction_type="RawFormulaVal").reshape(len(rows), -1)
    link = model.inner.body.link
    np.testing.assert_array_equal(sums(model, rows) * link.scale + link.offsets, theirs)


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_is_cut_exactly_at_values_that_it_gives(name):
    estimator, frame = fitted(name)
    rows = telling_rows(name, loaded(name, above=1), frame)
    values = predictions(estimator, rows).astype(float)
    low, high = np.unique(values)[[2, -3]].tolist()
    for options, expected in [
        ({"above": low}, values > low),
        ({"above": np.nextafter(low, -np.inf)}, values >= low),
        ({"below": high}, values < high),
        ({"above": low, "below": high}, (values > low) & (values < high)),
        ({"above": 1e9}, values > 1e9),
    ]:
        model = loaded(name, **options)
        np.testing.assert_array_equal(model.predict(rows) == model.classes[1], expected)


@pytest.mark.parametrize(
    "name",
    [
        *("tree", "forest", "forest of three classes", "bagging", "adaboost", "boosting from zero"),
        *("histogram", "xgboost", "lightgbm forest", "lightgbm one against all", "catboost"),
        "imputed, encoded and scaled",
    ],
)
def test_a_probability_is_cut_exactly_at_values_that_it_takes(name):
    estimator, frame = fitted(name)
    model = loaded(name)
    rows = telling_rows(name, model, frame)
    for label, values in zip(model.classes, estimator.predict_proba(rows).T, strict=True):
        values = values.astype(float)
        levels = np.unique(values)
        for level in levels[:: max(1, len(levels) // 4)].tolist():
            for side, expected in [("above", values > level), ("below", values < level)]:
                cut = xl.load(model, label=label, **{side: level})
                np.testing.assert_array_equal(cut.predict(rows) == cut.classes[1], expected)


@pytest.mark.parametrize("name", [name for name in CLASSIFIERS if "stopped early" in name])
def test_early_stopping_cases_do_stop(name):
    model = loaded(name)
    assert len(model.inner.body.trees) < 8 * len(model.inner.body.base)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, ("a", "size")) for name in ("forest", "extra trees", "histogram")),
        # NaN in "a" goes right, as it does in a model that never saw one.
        ("xgboost", ("size",)),
        *((name, ("a", "size")) for name in ("lightgbm gaps", "catboost", "imputer")),
        *((name, ()) for name in ("forest of three classes", "extra tree", "xgboost exact")),
        *((name, ()) for name in ("xgboost softmax", "xgboost missing=0", "lightgbm")),
    ],
)
def test_a_feature_may_be_missing_where_training_had_gaps(name, expected):
    assert loaded(name).inner.space.possibly_missing == expected


@pytest.mark.parametrize(
    "name",
    [
        *("standard scaler", "min-max scaler", "two scalers", "power", "quantiles", "logarithm"),
        *("binarizer", "bins", "imputed, encoded and scaled"),
    ],
)
def test_a_pipeline_is_followed_on_float32_and_on_float64(name):
    estimator, frame = fitted(name)
    single = dict.fromkeys(NUMBERS, np.float32)
    model = xl.load(estimator, frame.astype(single))
    rows = telling_rows(name, model, frame)
    rows = rows[rows["size"].astype(np.float32) > 0]
    for typed in (rows, rows.astype(single)):
        np.testing.assert_array_equal(model.predict(typed), predictions(estimator, typed))


@pytest.mark.parametrize("suffix", [".json", ".lp"])
def test_a_float32_row_is_read_as_the_source_reads_it_however_it_comes(suffix, tmp_path):
    estimator, frame = fitted("standard scaler")
    loaded("standard scaler").save(path := tmp_path / f"model{suffix}")
    explainer = xl.Explainer(path)
    rows = telling_rows("standard scaler", explainer.model, frame).astype(np.float32).dropna()
    rows = rows[predictions(estimator, rows) != predictions(estimator, rows.astype(float))][:3]
    theirs = predictions(estimator, rows).tolist()
    assert theirs
    rows.to_parquet(tmp_path / "rows.parquet")
    for table in (rows, rows.to_numpy(), tmp_path / "rows.parquet"):
        assert [found.prediction for found in explainer.explain_many(table)] == theirs
    for row in (rows.iloc[0], rows[:1], rows.to_numpy()[0], dict(rows.iloc[0])):
        found = explainer.counterfactual(row, distance="l1")
        assert found.scope.number_type == "float32"
        both = pd.DataFrame([found.row, found.instance], columns=list(rows), dtype=np.float32)
        before, after = predictions(estimator, both)
        assert found.prediction == theirs[0] == before != after
    # scikit-learn reads a list as float64, whatever it holds.
    listed = list(map(list, rows.to_numpy()))
    assert explainer.model.predict(listed).tolist() == estimator.predict(listed).tolist() != theirs


def test_float32_in_columns_that_data_did_not_show_so_is_refused():
    estimator, frame = fitted("standard scaler")
    model = xl.load(estimator, frame.astype({"a": np.float32}))
    with pytest.raises(xl.DataError, match="differently in float32 and float64"):
        model.predict(frame.astype(np.float32))


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "histogram"])
def test_a_booster_of_one_class(name):
    rows = np.arange(80.0).reshape(40, 2)
    estimator = {
        "xgboost": XGBClassifier(n_estimators=2),
        "lightgbm": LGBMClassifier(n_estimators=2, verbose=-1),
        "histogram": HistGradientBoostingClassifier(max_iter=2),
    }[name].fit(rows, [0] * 40)
    explainer = xl.Explainer(estimator)
    assert explainer.model.classes == (0,)
    assert explainer.reason(rows[0]).features == ()
    assert explainer.counterfactual(rows[0]).status == "no-solution"


def test_none_among_texts_is_not_imputed():
    texts = np.array([["a"], ["a"], ["b"], ["c"]], dtype=object)
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = SimpleImputer(strategy="most_frequent"), encoder, DecisionTreeClassifier()
    pipeline = make_pipeline(*steps).fit(texts, [1, 1, 0, 0])
    rows = np.array([[None], [np.nan]], dtype=object)
    assert xl.load(pipeline).predict(rows).tolist() == pipeline.predict(rows).tolist() == [0, 1]


def test_data_gives_back_the_spaces_that_lightgbm_replaces():
    frame = pd.DataFrame({"net pay": np.arange(60.0), "Net_Pay": np.arange(60.0)[::-1]})
    estimator = LGBMClassifier(n_estimators=9, verbose=-1).fit(frame, frame["net pay"] > 25)
    assert xl.load(estimator, frame).inner.columns.names == list(frame)
    np.testing.assert_array_equal(xl.load(estimator).predict(frame), estimator.predict(frame))


@pytest.mark.parametrize("kind", [int, str, bool])
def test_an_answer_has_the_categories_that_catboost_takes(kind):
    frame = pd.DataFrame({"a": np.arange(40.0), "k": pd.Series([0, 1] * 20).astype(kind)})
    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    estimator = CatBoostClassifier(5, learning_rate=1, cat_features=["k"], **options)
    estimator.fit(frame, (frame.a + frame.index % 2 * 15 > 25).astype(int))
    # A row of a frame of numbers holds 1.0 for the category 1.
    found = xl.Explainer(xl.load(estimator, frame)).counterfactual(frame.iloc[1], frozen="k")
    assert estimator.predict([found.row, found.instance]).tolist() == [0, 1]


def test_a_reason_holds_for_the_rare_codes_that_lightgbm_does_not_list():
    codes = np.array([0] * 300 + [2] * 300 + [1])
    rows = np.column_stack([codes, np.arange(601) % 2]).astype(float)
    labels = (codes == rows[:, 1] * 2).astype(int)
    labels[:250] = 1
    estimator = LGBMClassifier(n_estimators=20, learning_rate=0.5, verbose=-1)
    explainer = xl.Explainer(estimator.fit(rows, labels, categorical_feature=[0]))
    assert explainer.model.features[0].categories == (0, 1, 2)
    grid = np.array([[code, flag] for code in range(3) for flag in range(2)], dtype=float)
    for row in grid:
        kept = list((found := explainer.reason(row)).indices)
        alike = grid[(grid[:, kept] == row[kept]).all(axis=1)]
        assert set(estimator.predict(alike)) == {found.prediction}


def test_the_least_step_across_zero_has_its_true_length():
    estimator = HistGradientBoostingClassifier(min_samples_leaf=1, max_iter=3)
    explainer = xl.Explainer(estimator.fit([[-1], [1]] * 9, [0, 1] * 9))
    assert explainer.safe_radius([0], "l2").cost == 5e-324
    found = explainer.counterfactual([0], None, "l2")
    assert found.instance == [found.cost] and np.float32(found.cost) == np.float32(1e-45)


@pytest.mark.parametrize(
    "step", [PowerTransformer(), PowerTransformer("box-cox"), FunctionTransformer(np.log)]
)
def test_steep_powers_and_logarithms(step):
    random = np.random.default_rng(0)
    # The first column needs a high power, which would overflow on the second.
    rows = np.column_stack([2 - random.exponential(0.01, 80), random.uniform(1e9, 1e12, (80, 2))])
    labels = (rows[:, 0] > 1.99) & (rows[:, 1] > 4e11)
    pipeline = make_pipeline(step, DecisionTreeClassifier()).fit(rows, labels)
    explainer = xl.Explainer(pipeline)
    np.testing.assert_array_equal(explainer.model.predict(rows), labels)
    assert set(pipeline.predict(explainer.fairness(0).witnesses)) == {False, True}
    assert pipeline.predict(explainer.check_rule(then=True).witnesses).tolist() == [False]
