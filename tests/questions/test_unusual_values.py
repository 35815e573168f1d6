"""Limits against a missing value, and questions that name a missing value or an unseen category."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl

COLUMNS = ["income", "debt", "city"]


def table(debts, cities):
    return pd.DataFrame(itertools.product(range(0, 50, 10), debts, cities), columns=COLUMNS)


@pytest.fixture(scope="module")
def source():
    """It gives 1 to a high income with a low or missing debt, and to any city but "a" and "b"."""
    rows = table([1.0, 2.0, 3.0, np.nan], "abc")
    labels = ((rows.income > 15) & ~(rows.debt > 1.5)) | (rows.city == "c")
    encoder = OneHotEncoder(categories=[["a", "b"]], handle_unknown="ignore")
    steps = make_column_transformer((encoder, ["city"]), remainder="passthrough")
    return make_pipeline(steps, DecisionTreeClassifier(random_state=0)).fit(rows, labels * 1)


def predicted(source, instance):
    return source.predict(pd.DataFrame([instance], columns=COLUMNS)).item()


@pytest.mark.parametrize(
    ("where", "is_met"),
    [
        ("x.debt <= u.debt", True),
        ("u.debt - 1 <= x.debt <= u.debt + 1", True),
        ("0.8 * u.debt <= x.debt <= 1.2 * u.debt", True),
        ("x.debt - u.debt <= 0", True),
        ("not x.debt > 1.2 * u.debt", True),
        ("x.debt + x.income <= u.debt + u.income + 10", True),
        ("x.debt + x.income <= u.debt + u.income + 5", False),
        ("x.debt < u.debt", False),
        ("x.debt <= 0.5 * u.debt", False),
        ("x.income <= 2 * u.debt", False),
    ],
)
def test_a_value_that_is_left_missing_meets_a_limit_that_allows_no_change(source, where, is_met):
    ex = xl.Explainer(source, data=table([1.0, 2.0, 3.0, np.nan], "ab"))
    result = ex.counterfactual([10, np.nan, "a"], where=where)
    assert result.holds == is_met
    if is_met:
        assert list(result.changes) == ["income"] and predicted(source, result.instance) == 1


@pytest.mark.parametrize("solver", ["auto", "clingo"])
@pytest.mark.parametrize("with_data", [False, True])
def test_a_rule_covers_the_unusual_values_that_it_names(source, with_data, solver):
    ex = xl.Explainer(source, solver, data=table([1.0, 3.0], "ab") if with_data else None)
    rows = table([1.0, 3.0, np.nan], ["a", "b", "new", "newer"])
    conditions = {
        "x.debt is missing": rows.debt.isna() & rows.city.isin(["a", "b"]),
        "x.debt is missing and x.income > 20": (
            rows.debt.isna() & rows.city.isin(["a", "b"]) & (rows.income > 20)
        ),
        'x.city = "new"': rows.debt.notna() & (rows.city == "new"),
        'x.city in {"newer", "new", "a"}': rows.debt.notna() & (rows.city != "b"),
    }
    for (when, meets), label in itertools.product(conditions.items(), (0, 1)):
        result = ex.check_rule(when, then=label)
        assert result.holds == (source.predict(rows[meets]) == label).all()
        for _, debt, city in result.witnesses:
            assert predicted(source, result.witnesses[0]) != label
            assert np.isnan(debt) if "missing" in when else f'"{city}"' in when


def test_a_rule_that_no_instance_meets_is_not_true(source):
    for ex, when in [
        (xl.Explainer(source), "x.income > 5 and x.income < 3"),
        (xl.Explainer(source, assume="x.income >= 0"), "x.income < 0"),
        (xl.Explainer(xl.BNN([([[1, 1, 1]], [1])])), "x.x0 is missing"),
    ]:
        result = ex.check_rule(when, then=1)
        assert (result.holds, result.status) == (None, "no-solution")
        assert "no instance meets" in result.summary
    with pytest.raises(xl.QueryError, match="no instance meets"):
        xl.Explainer(source).rectify("x.income > 5 and x.income < 3", then=1)


@pytest.mark.parametrize("with_data", [False, True])
def test_a_change_may_give_what_where_names(source, with_data):
    ex = xl.Explainer(source, data=table([1.0, 3.0], "ab") if with_data else None)
    row = [40, 3.0, "a"]
    moved = ex.counterfactual(row, where='x.city = "new"', margin=0.01)
    assert moved.changes == {"city": "new"} and predicted(source, moved.instance) == 1
    blank = ex.counterfactual(row, distance="l1", where="x.debt is missing", margin=0.01)
    assert blank.features == ("debt",) and np.isnan(blank.instance[1])
    assert predicted(source, blank.instance) == 1 and blank.scope["debt"].missing
    assert not ex.counterfactual(row, frozen=["debt"]).holds


def test_the_scope_says_that_no_value_goes_missing():
    rows = pd.DataFrame({"debt": [1.0, 2.0, np.nan] * 20})
    source = HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=2)
    ex = xl.Explainer(source.fit(rows, rows.debt.isna()), data=rows)
    for result in (ex.counterfactual([1.0]), ex.safe_radius([1.0])):
        assert result.instance is None and "no value missing" in result.scope_line


def test_knowledge_brings_what_it_names_into_scope(source):
    row = [10, 3.0, "a"]
    assert "city" in xl.Explainer(source, assume='x.city in {"a", "new"}').reason(row).features
    assert "city" not in xl.Explainer(source).reason(row).features
    ex = xl.Explainer(source, assume='x.city = "new"')
    assert ex.check_rule(then=0).witnesses[0][2] == "new"
    ex = xl.Explainer(source, assume="x.debt is missing or x.debt > 2")
    assert not ex.check_rule(then=0).holds
    assert xl.Explainer(source, assume="x.debt > 2").check_rule(then=0).holds


def test_a_claim_covers_no_unseen_category_but_those_named(source):
    when = 'x.city != "new" and x.income < 5'
    assert predicted(source, [0, 1.0, "newer"]) == 1
    for result in [
        xl.Explainer(source).check_rule(when, then=0),
        xl.Explainer(source, assume=when).check_rule(then=0),
        xl.Explainer(source).counterfactual([0, 1.0, "a"], where=when),
    ]:
        assert not result.witnesses and result.instance is None
        assert "no unseen category in city but those named" in result.scope_line
        assert xl.Result.from_dict(result.to_dict()).scope_line == result.scope_line


def test_unseen_categories_that_would_have_to_differ_are_refused(source):
    ex = xl.Explainer(source)
    with pytest.raises(xl.QueryError, match="cannot tell them apart"):
        ex.check_rule('x.city = "new" and x.city != "newer"', then=1)
    with pytest.raises(xl.QueryError, match="cannot tell them apart"):
        ex.counterfactual([10, 3.0, "new"], where='x.city != "newer"')
    with pytest.raises(xl.DataError, match="cannot tell them apart"):
        xl.Explainer(source, assume='x.city != "newer"').reason([10, 3.0, "new"])
    assert ex.counterfactual([10, 3.0, "new"], where='u.city = "newer" -> x.city = u.city').holds


def test_a_rectified_model_obeys_a_rule_about_unusual_values_and_no_other(source):
    rows = table([1.0, 3.0, np.nan], ["a", "b", "new", "newer", "newest"])
    when = 'x.city in {"new", "newer"} or x.debt is missing'
    meets = rows.city.isin(["new", "newer"]) | rows.debt.isna()
    rectified = xl.Explainer(source).rectify(when, then=0)
    assert (rectified.predict(rows) == np.where(meets, 0, source.predict(rows))).all()
