"""Columns whose type, and not only their values, decides what the source predicts."""

import category_encoders
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from interpret.glassbox import ExplainableBoostingClassifier
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.tree import DecisionTreeClassifier as Tree

import xailogic as xl
from tests.importers.people import QUIET, people

pytestmark = pytest.mark.filterwarnings("ignore")

FRAME, LABELS = people()
OWNERS = pd.DataFrame({"owner": FRAME.age > 45, "debt": FRAME.debt})
OWNS = (OWNERS.owner ^ (OWNERS.debt > 0.9)).astype(int)


def assert_agrees(source, rows):
    """The model predicts alike, and its counterfactual changes the source's own prediction."""
    expected = np.ravel(source.predict(rows))
    for data in (None, rows):
        model = xl.load(source, data)
        np.testing.assert_array_equal(model.predict(rows), expected)
        changed = xl.Explainer(model).counterfactual(rows.iloc[[0]]).instance
        assert (
            np.ravel(source.predict(pd.DataFrame([changed], columns=rows.columns))) != expected[0]
        )


def assert_agrees_or_refuses(model, source, rows):
    try:
        ours = model.predict(rows)
    except xl.DataError:
        return
    np.testing.assert_array_equal(ours, np.ravel(source.predict(rows)))


@pytest.mark.parametrize("kind", [bool, int])
@pytest.mark.parametrize("name", ["Ordinal", "Count", "WOE", "LeaveOneOut", "CatBoost"])
def test_category_encoders_on_a_boolean_column(name, kind):
    rows = OWNERS.astype({"owner": kind})
    encoder = getattr(category_encoders, f"{name}Encoder")(cols=["owner"])
    assert_agrees(source := make_pipeline(encoder, Tree(random_state=0)).fit(rows, OWNS), rows)
    for other in (bool, int, float):
        assert_agrees_or_refuses(xl.load(source), source, OWNERS.astype({"owner": other}))


def test_an_encoder_with_its_own_rule_for_unseen_categories_is_refused():
    encoder = category_encoders.OrdinalEncoder(cols=["city"])
    source = make_pipeline(encoder, Tree()).fit(FRAME, LABELS)
    encoder.handle_unknown = lambda value, mapping: len(value)
    with pytest.raises(xl.ModelError, match="handle_unknown is a function"):
        xl.load(source)


@pytest.mark.parametrize("kind", [bool, int, str])
def test_a_boolean_category_in_catboost(kind):
    rows = OWNERS.astype({"owner": kind})
    source = CatBoostClassifier(10, depth=2, cat_features=["owner"], **QUIET).fit(rows, OWNS)
    assert_agrees(source, rows)
    for other in (bool, int, str):
        assert_agrees_or_refuses(xl.load(source, rows), source, OWNERS.astype({"owner": other}))


@pytest.mark.parametrize(
    "values", [["1.0", "2.0"], ["1", "1.0"], [1.0, 2.5], [False, True], ["False", "True"]]
)
def test_an_ebms_categories_are_matched_as_it_writes_them(values):
    source = ExplainableBoostingClassifier(
        feature_types=["nominal", "continuous"], interactions=0, outer_bags=1, n_jobs=1
    ).set_params(max_rounds=20, learning_rate=0.3)
    rows = OWNERS.assign(owner=np.array(values)[OWNERS.owner.astype(int)])
    assert_agrees(source.fit(rows, OWNS), rows)
    for other in (1, 1.0, "1", "1.0", True, "True", 2.0, "2"):
        assert_agrees_or_refuses(xl.load(source), source, rows.assign(owner=other))


@pytest.mark.parametrize("unit", ["ns", "us", "s"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(OneHotEncoder(handle_unknown="ignore"), Tree()),
        lambda: make_pipeline(OrdinalEncoder(), Tree()),
        lambda: make_pipeline(make_column_transformer((TargetEncoder(), ["month"])), Tree()),
        lambda: make_pipeline(category_encoders.OrdinalEncoder(cols=["month", "city"]), Tree()),
    ],
)
def test_dates_as_categories(make, unit, tmp_path):
    month = np.arange(len(FRAME)) % 4
    months = pd.date_range("2020-01-01", periods=4, freq="MS").as_unit(unit)
    rows = pd.DataFrame({"month": months[month], "city": FRAME.city})
    assert_agrees(source := make().fit(rows, month % 2), rows)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    xl.load(source, tmp_path / "rows.csv").save(tmp_path / "model.json")
    np.testing.assert_array_equal(xl.load(tmp_path / "model.json").predict(rows), month % 2)


def test_dates_as_labels():
    labels = pd.date_range("2020-01-01", periods=2).as_unit("ns")[OWNS].to_numpy()
    predicted = xl.load(Tree().fit(OWNERS, labels), OWNERS).predict(OWNERS)
    np.testing.assert_array_equal(predicted.astype(labels.dtype), labels)


def test_dates_as_native_categories():
    month = np.arange(len(FRAME)) % 4
    months = pd.date_range("2020-01-01", periods=4, freq="MS").as_unit("ns")
    rows = pd.DataFrame({"month": pd.Categorical(months[month]), "debt": FRAME.debt})
    assert_agrees(HistGradientBoostingClassifier(max_iter=5).fit(rows, month % 2), rows)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (pd.DataFrame.clip, {"upper": pd.Series({"debt": 0.9, "income": 180}), "axis": 1}),
        (pd.DataFrame.clip, {"lower": {"debt": 0.2, "income": np.nan}, "axis": 1}),
        (np.clip, {"a_min": None, "a_max": pd.Series({"debt": 0.9, "income": 180}), "axis": 1}),
    ],
)
def test_bounds_are_matched_by_label(function, options):
    rows = FRAME[["income", "debt"]]
    steps = FunctionTransformer(function, kw_args=options)
    assert_agrees(make_pipeline(steps, Tree(max_depth=4, random_state=0)).fit(rows, LABELS), rows)


@pytest.mark.parametrize(
    ("functions", "kind", "harmless", "overflowing"),
    [
        ([np.square], "int32", 46_340, 46_341),
        ([np.square], "int64", 3 * 10**9, 4 * 10**9),
        ([np.square, np.square], "int32", 215, 216),
        ([np.floor, np.square, np.sqrt], "int64", 100, 4 * 10**9),
        ([np.negative], "uint32", 0, 5),
        ([np.abs], "int32", -5, -(2**31)),
    ],
)
def test_an_integer_that_would_wrap_around_is_refused(functions, kind, harmless, overflowing):
    rows = FRAME[["income"]].astype(float)
    steps = map(FunctionTransformer, functions)
    source = make_pipeline(*steps, Tree()).fit(rows, rows.income > 100)
    model, row = xl.load(source), pd.DataFrame({"income": [harmless]}, dtype=kind)
    assert model.predict(row) == source.predict(row)
    with pytest.raises(xl.DataError, match="overflows"):
        model.predict(pd.DataFrame({"income": [overflowing]}, dtype=kind))


def weighted(column, weight):
    branch = ("only", "passthrough", [column])
    steps = ColumnTransformer([branch], transformer_weights={"only": weight})
    return make_pipeline(steps, Tree(random_state=0))


def test_a_weight_rounds_in_the_type_of_its_column():
    source = weighted("debt", 0.3).fit(FRAME[["debt"]], LABELS)
    model = xl.load(source)
    cuts = np.float32([cut for condition in model.inner.conditions for cut in condition.cuts])
    rows = pd.DataFrame({"debt": [*np.nextafter(cuts, -1), *cuts, *np.nextafter(cuts, 2)]})
    assert (source.predict(rows) != source.predict(rows.astype(float))).any()
    np.testing.assert_array_equal(model.predict(rows), source.predict(rows))


def test_a_whole_weight_that_would_wrap_around_is_refused():
    ages = FRAME[["age"]]
    source = weighted("age", 3).fit(ages, LABELS)
    model, young = xl.load(source), ages[ages.age <= 42].astype("int8")
    np.testing.assert_array_equal(model.predict(young), source.predict(young))
    with pytest.raises(xl.DataError, match="overflows"):
        model.predict(pd.DataFrame({"age": [43]}, dtype="int8"))
