"""Linear models at the ends of their ranges, and in float32."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import xailogic as xl
from xailogic.certificates.verify import verify

GRID = pd.DataFrame(
    itertools.product(range(8), np.arange(1, 12) / 100, (0, 1)), columns=["a", "b", "d"]
)
PRICE = 100 * np.exp(0.2 * GRID.a - 9 * GRID.b + 0.3 * GRID.d)


@pytest.mark.parametrize("number_type", ["float32", "float64"])
@pytest.mark.parametrize(
    ("when", "meets"),
    [
        ("x.a + x.d <= 5", GRID.a + GRID.d <= 5),
        ("x.a <= 2 or x.d = 0", (GRID.a <= 2) | (GRID.d == 0)),
    ],
)
def test_a_range_under_a_condition_across_features_reaches_both_ends(number_type, when, meets):
    source = Ridge().fit(GRID.astype(number_type), PRICE.astype(number_type))
    found = xl.Explainer(xl.load(source, GRID)).output_range(when)
    outputs = source.predict(GRID[meets])
    assert (found.low, found.high) == pytest.approx((outputs.min(), outputs.max()), abs=1e-4)


@pytest.mark.parametrize("number_type", ["float32", "float64"])
def test_a_widest_rule_ends_where_the_range_does(number_type):
    source = make_pipeline(StandardScaler(), LogisticRegression()).fit(GRID, PRICE > 140)
    explainer = xl.Explainer(xl.load(source, GRID))
    row = pd.DataFrame({"a": [5], "b": [0.02], "d": [1]}).astype(number_type)
    text = str(explainer.inflated_reason(row))
    assert " 0.01 <= b <= " in text
    assert "float64" not in text


def test_a_range_says_that_it_leaves_out_rounding():
    found = xl.Explainer(Ridge().fit(GRID, PRICE), data=GRID).output_range()
    assert "apart from the source's rounding errors" in str(found)
    assert "float64" not in str(found)


def test_a_model_without_weights_loads_in_float32():
    rows = GRID.astype("float32")
    source = LogisticRegression().fit(rows, PRICE > 140)
    source.coef_[:], source.intercept_[:] = 0, 0.0466
    assert xl.load(source, rows).predict(rows).tolist() == source.predict(rows).tolist()


def test_the_scope_counts_many_columns_from_0_to_1():
    rows = pd.get_dummies(GRID[["a", "b"]], columns=["a"], dtype=int)
    found = xl.Explainer(xl.load(Ridge().fit(rows, PRICE), rows)).output_range()
    assert "with b from 0.01 to 0.11 and 8 other columns from 0 to 1" in str(found)


@pytest.mark.parametrize("number_type", ["float32", "float64"])
@pytest.mark.parametrize("when", [None, "x.a <= 2 or x.d = 0"])
@pytest.mark.parametrize(("kind", "target"), [(Ridge, PRICE), (LogisticRegression, PRICE > 140)])
def test_a_range_has_a_certificate(number_type, when, kind, target, tmp_path):
    source = kind().fit(GRID.astype(number_type), target.astype(number_type))
    model = xl.load(source, GRID)
    xl.certify(model, [xl.Explainer(model).output_range(when)]).save(tmp_path / "proof.json")
    assert verify(tmp_path / "proof.json")


def test_the_witness_of_an_end_is_in_round_numbers():
    source = Ridge().fit(GRID, PRICE)
    model = xl.load(source, ranges={"a": (0, 7), "b": (0.01, 0.11), "d": (0, 1)})
    assert xl.Explainer(model).output_range("x.a + x.d <= 2").witnesses[1] == [1, 0.01, 1]


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize("with_data", [False, True])
def test_a_wide_band_gives_the_nearest_certain_counterfactual(norm, with_data):
    """The long range of `a` makes the band in float32 a sizeable share of the row's distance."""
    rows = pd.DataFrame({"a": [0, 20_000.123, 1], "b": [0, 1, 0.501]})
    source = LogisticRegression().fit(rows, [0, 1, 0])
    source.coef_, source.intercept_ = np.array([[1.0, 2.0]]), np.array([-2.5])
    ex = xl.Explainer(xl.load(source, rows), data=rows if with_data else None)
    row = pd.DataFrame({"a": [1], "b": [0.5]}, dtype="float32")
    found = ex.counterfactual(row, distance=norm, weights={"a": 1, "b": 1})
    exact = 0.5 / np.linalg.norm([1, 2], {"l1": np.inf, "l2": 2, "linf": 1}[norm])
    assert found.final and found.bound < exact < found.cost < exact * 1.1
    assert source.predict(row.assign(**found.changes).astype("float32")) == 1
    assert "proved nearest" not in found.summary and "rounding error" in found.summary
    assert xl.check(xl.certify(ex, [found])).holds


def test_a_float32_row_is_read_as_it_was_written():
    source = make_pipeline(StandardScaler(), LogisticRegression()).fit(GRID, PRICE > 140)
    ex = xl.Explainer(source, data=GRID)
    for place in range(0, len(GRID), 19):
        row = GRID.iloc[[place]].astype("float32")
        results = [ex.reason(row), ex.inflated_reason(row), ex.counterfactual(row, distance="l2")]
        assert not re.search(r"\d{8}", "".join(map(str, results)))
        assert results[-1].changes.get("b") != GRID.b[place]
        assert xl.check(xl.certify(ex, results)).holds


def test_raw_rows_go_through_the_steps_before_after():
    """The step keeps the number of columns, so a raw row could be mistaken for its output."""
    steps = [("own", FunctionTransformer(np.fliplr)), ("last", LogisticRegression())]
    rows = GRID.to_numpy()
    source = Pipeline(steps).fit(rows, PRICE > 140)
    ex = xl.Explainer(xl.load(source, rows, after="own"))
    assert [ex.reason(row).prediction for row in rows[::9]] == source.predict(rows[::9]).tolist()


@pytest.mark.parametrize(
    "ask",
    [
        lambda ex, row: ex.counterfactual(row, target=2, probability=0.8),
        lambda ex, row: ex.reason(row, above=0.6),
        lambda ex, row: ex.output_range(label=2),
    ],
)
def test_the_probability_of_one_class_among_three_is_refused_with_the_way_around(ask):
    source = LogisticRegression().fit(GRID, GRID.a % 3)
    with pytest.raises(xl.XailogicError, match="fit a model of that class against the rest"):
        ask(xl.Explainer(source, data=GRID), GRID.iloc[0])


def test_a_rule_speaks_of_a_probability_in_words():
    source = LogisticRegression().fit(GRID, np.where(PRICE > 140, "high", "low"))
    found = xl.Explainer(source, data=GRID).reason(GRID.iloc[0], above=0.9)
    assert found.outcome == "the probability of class low is above 0.9"
    assert source.predict_proba(GRID[:1])[0, 1] > 0.9


def test_a_log_price_has_certificates():
    source = TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp).fit(GRID, PRICE)
    ex, row = xl.Explainer(source, data=GRID), GRID.iloc[30]
    results = [ex.reason(row), ex.counterfactual(row, above=300), ex.output_range()]
    assert xl.check(xl.certify(ex, results)).holds
