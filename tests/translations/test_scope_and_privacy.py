"""What an equivalence says that it covers, and what it shows of the data."""

import itertools

import numpy as np
import pandas as pd
import pytest
import z3
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.translations.samples import rule
from xailogic.features.conditions import Condition
from xailogic.models.formulas import NormalForm
from xailogic.translations.equivalence import smtlib

CITIES = ["city_east", "city_north", "city_west"]


def test_whole_numbers_are_named():
    age = xl.Feature("age", integer=True)
    result = xl.equivalent(*(rule([age], Condition(0, (cut,))) for cut in (30.2, 30.7)))
    assert result.holds and "every input." not in str(result)
    assert "among whole numbers" in str(result)


@pytest.mark.parametrize(
    ("wide", "narrow", "said"),
    [
        (xl.Feature("f"), xl.Feature("f", "boolean"), "f other than 0 or 1"),
        (xl.Feature("f", accepts_missing=True), xl.Feature("f"), "a missing f"),
        (
            xl.Feature("f", "categorical", categories=("a", "b", "c")),
            xl.Feature("f", "categorical", categories=("a", "b")),
            "some values of f",
        ),
    ],
)
def test_values_that_only_one_model_accepts_are_named(wide, narrow, said):
    a, b = (rule([feature], Condition(0, (0.5,))) for feature in (wide, narrow))
    for result in (xl.equivalent(a, b), xl.equivalent(b, a)):
        assert result.holds and f"that both accept. Only one of them accepts {said}." in str(result)
    assert "Only one" not in str(xl.equivalent(a, a))


def test_the_smtlib_problem_covers_missing_values():
    size = xl.Feature("size", accepts_missing=True)
    a, b = (rule([size], Condition(0, (3.0,), missing=missing)) for missing in (False, True))
    solver = z3.Solver()
    solver.from_string(smtlib(a, b)[0])
    assert solver.check() == z3.sat


def townspeople(seed, rows=60):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(np.eye(3, dtype=int)[rng.integers(3, size=rows)], columns=CITIES)
    return table.assign(age=rng.integers(18, 80, rows)), rng


@pytest.mark.parametrize("seed", range(4))
def test_witnesses_live_in_one_city(seed):
    X, rng = townspeople(seed)
    a, b = (
        XGBClassifier(n_estimators=4, max_depth=3, n_jobs=1).fit(X, rng.integers(2, size=len(X)))
        for _ in "ab"
    )
    result = xl.equivalent(xl.load(a), xl.load(b), data=X[:30], regions=12)
    witnesses = pd.DataFrame(result.witnesses, columns=X.columns)
    assert len(witnesses) and (a.predict(witnesses) != b.predict(witnesses)).all()
    assert witnesses[CITIES].isin([0, 1]).all(axis=None)
    assert (witnesses[CITIES].sum(axis=1) == 1).all()


def test_a_difference_only_between_cities_is_out_of_scope():
    X, _ = townspeople(0)
    features = tuple(xl.Feature(name) for name in X.columns)
    east, north, west = (Condition(city, (0.5,), below=False) for city in range(3))
    a = xl.Model(features, (0, 1), (east,), NormalForm("dnf", ((1,),)))
    b = xl.Model(features, (0, 1), (north, west), NormalForm("dnf", ((-1, -2),)))
    assert xl.equivalent(a, b).holds is False
    result = xl.equivalent(a, b, data=X)
    assert result.holds and "one category at a time for city" in str(result)
    assert "one category" not in str(xl.equivalent(a, a, data=X))


def test_a_witness_shows_nothing_of_a_column_that_no_model_reads():
    old, new = (rule([xl.Feature("x"), xl.Feature("pay")], Condition(0, (c,))) for c in (5.0, 9.0))
    data = [[x, 77_700.0] for x in range(0, 40, 3)]
    assert [pay for _, pay in xl.equivalent(old, new, data=data).witnesses] == [0]


def test_a_rule_does_not_depend_on_where_one_person_is():
    """The models differ in twenty narrow bands, and one row lies in one of them."""
    values = np.arange(41.0)[:, None]
    a = xl.load(DecisionTreeClassifier().fit(values, np.arange(41) % 2))
    b = xl.load(DecisionTreeClassifier().fit([[100], [200]], [0, 1]))
    others = [[value] for value in range(0, 40, 2)]
    results = [xl.equivalent(a, b, data=[*others, [secret]]) for secret in (3, 17, 31)]
    assert {result.rows_affected for result in results} == {1}
    assert all(one.where == other.where for one, other in itertools.pairwise(results))


def test_a_printed_rule_holds_as_many_rows_as_it_says():
    x = np.random.default_rng(0).uniform(0, 1, 50_000)
    old, new = (rule([xl.Feature("x")], Condition(0, (cut,))) for cut in (0.3123456, 0.5987654))
    result = xl.equivalent(old, new, data=x[:, None])
    (text,) = result.where
    low, high = map(float, text.split(" <= x <= "))
    assert result.rows_covered == [((low <= x) & (x <= high)).sum()]
