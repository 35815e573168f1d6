"""Missing values and unseen categories that a query names, and what a bound model cannot change."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.dtfoil.stock_solvers import by_clingo


def by_plan(accepted, plans="abc", unknown="error", **extra):
    table = pd.DataFrame({"plan": list(plans), **extra})
    encoder = (OneHotEncoder(handle_unknown=unknown), ["plan"])
    steps = make_column_transformer(encoder, remainder="passthrough")
    tree = DecisionTreeClassifier(random_state=0)
    return make_pipeline(steps, tree).fit(table, [int(plan in accepted) for plan in plans])


def plans(explainer, query, **options):
    return sorted(result.values["x"][0] for result in explainer.answers(query, **options))


STEP = DecisionTreeClassifier().fit([[0], [1], [9]], [0, 0, 1])


@pytest.mark.parametrize("named", ["x[0] is missing", "x[0] = nan", "x = [nan]"])
def test_a_query_that_names_a_missing_value_covers_it(named):
    (label,) = STEP.predict([[math.nan]])
    explainer = xl.Explainer(STEP)
    assert explainer.query(f"forall x: {named} -> Class(x, {1 - label})").holds is False
    assert explainer.count(f"{named} and Class(x, {label})").count == 1
    assert by_clingo(explainer.compile(f"{named} and Full(x)", "lp")) == ["value(x,0,2)"]


@pytest.mark.parametrize("feature", ["0", "F"])
def test_a_program_that_names_a_missing_value_covers_it(feature):
    program = f"instance(x). hit :- value(x, {feature}, C), missing_cell({feature}, C). :- not hit."
    assert math.isnan(xl.Explainer(STEP).run(program).values["x"][0])


def test_a_value_that_the_source_refuses_stays_out():
    explainer = xl.Explainer(by_plan("b"))
    assert explainer.query("x.plan is missing").status == "no-solution"
    with pytest.raises(xl.QueryError, match="has no category 'z'"):
        explainer.query('x.plan = "z"')


def test_each_named_unseen_category_is_a_value_of_its_own():
    source = by_plan("ac", unknown="ignore")
    explainer = xl.Explainer(source)
    (label,) = source.predict(pd.DataFrame({"plan": ["y"]}))
    assert plans(explainer, f'x.plan in {{"y", "z"}} and Class(x, {label})') == ["y", "z"]
    assert explainer.query('x.plan = "y" and x.plan = "z"').holds is False
    assert explainer.query('u.plan = "y"', u=["z"]).holds is False
    assert explainer.query('u.plan = "y"', u=["y"]).holds
    program = 'instance(x). hit :- value(x, F, C), category(F, C, "z"). :- not hit.'
    assert plans(explainer, program, program=True) == ["z"]


@pytest.mark.parametrize(
    ("limit", "met"),
    [("<= u[0]", True), (">= u[0] - 1", True), ("<= u[0] - 1", False), ("< u[0]", False)],
)
def test_a_missing_value_that_is_left_alone_meets_a_limit_on_its_change(limit, met):
    explainer = xl.Explainer(STEP)
    assert explainer.count(f"x[0] {limit}", u=[math.nan]).count == met
    assert explainer.query(f"x[0] {limit}", u=[math.nan], x=[math.nan]).holds == met


@pytest.mark.parametrize(
    "old",
    [
        by_plan("a", "ac"),
        by_plan("a", age=[1, 2, 3]),
        DecisionTreeClassifier().fit(pd.DataFrame({"other": [0, 1]}), [0, 1]),
    ],
)
def test_a_model_that_is_not_mentioned_changes_nothing(old):
    explainer = xl.Explainer(by_plan("b"))
    assert plans(explainer, "Pos(x)", old=old) == ["b"]
    assert explainer.count("true and x = x", old=old).count == 4
    assert explainer.query("Pos(u)", u=["b"], old=old).holds
    assert explainer.count("instance(x).", program=True, old=old).count == 4
    assert explainer.compile("Pos(x)", "cnf", old=old) == explainer.compile("Pos(x)", "cnf")


def test_features_of_another_model_belong_to_the_sentences_that_name_them():
    explainer, old = xl.Explainer(by_plan("b")), by_plan("a", age=[1, 2, 3])
    assert explainer.query("|u| = 1 and old.Pos(u) and u.age = 1", u=["a", 1], old=old).holds
    with pytest.raises(xl.DataError, match="u: the row has 1 value"):
        explainer.query("old.Pos(u)", u=["a"], old=old)


def test_a_category_that_another_model_refuses_stays_and_has_none_of_its_classes():
    explainer, old = xl.Explainer(by_plan("b")), by_plan("a", "ac")
    assert plans(explainer, "Pos(x) or old.Pos(x)", old=old) == ["a", "b"]
    assert plans(explainer, "old.Neg(x)", old=old) == ["c"]
    assert plans(explainer, "old.MinimumCR(u, x)", u=["c"], old=old) == ["a"]
    assert plans(explainer, "old.MaximumCA(u, x)", u=["a"], old=old) == ["a"]
    program = "instance(x). :- not full(x). :- class(old, x, _)."
    assert plans(explainer, program, program=True, old=old) == ["b"]
    with pytest.raises(xl.DataError, match="old cannot predict where 'plan' is 'b'"):
        explainer.query("old.Pos(u)", u=["b"], old=old)
    with pytest.raises(xl.QueryError, match="must rule this out too"):
        xl.Explainer(by_plan("b"), assume='x.plan != "a"').query("old.Pos(x)", old=old)


@pytest.mark.parametrize("classes", [("bad", "good"), ("good", "bad")])
@pytest.mark.parametrize("solver", ["auto", "all"])
def test_classes_are_matched_by_label(classes, solver):
    new = xl.load(DecisionTreeClassifier().fit([[0], [1]], [0, 1]), classes=["bad", "good"])
    fitted = DecisionTreeClassifier().fit([[0], [1]], np.argsort(classes))
    explainer, old = xl.Explainer(new, solver), xl.load(fitted, classes=classes)
    for name in ("Pos", "AllNeg", "PosLeaf", "NegLeaf"):
        assert explainer.query(f"forall x: {name}(x) <-> old.{name}(x)", old=old).holds
    for atoms in ("all_pos(x), not all_pos(old, x)", "class(x, C), not class(old, x, C)"):
        program = f"instance(x). differ :- {atoms}. :- not differ."
        assert explainer.run(program, old=old).status == "no-solution"


def test_classes_with_other_labels_are_never_matched_by_position():
    explainer, old = xl.Explainer(STEP), xl.load(STEP, classes=["no", "yes"])
    with pytest.raises(xl.QueryError, match=r"name one, as in old\.Class"):
        explainer.query("old.Pos(x)", old=old)
    with pytest.raises(xl.QueryError, match="matched by label"):
        explainer.run("instance(x). :- class(old, x, 1).", old=old)
    assert explainer.query('forall x: AllPos(x) <-> old.Class(x, "yes")', old=old).holds


def test_a_date_is_named_by_its_text_whether_or_not_it_was_seen():
    months = pd.DataFrame({"month": pd.to_datetime(["2020-01-01", "2020-02-01", "2020-03-01"])})
    steps = OneHotEncoder(handle_unknown="ignore"), DecisionTreeClassifier()
    explainer = xl.Explainer(make_pipeline(*steps).fit(months, [0, 1, 0]))
    assert explainer.query('forall x: Pos(x) <-> x.month = "2020-02-01"').holds
    assert explainer.count('Pos(x) and x.month in {"2020-02-01", "2021-05-01"}').count == 1
    for day, same in [("2021-05-01", True), ("2021-06-01", False)]:
        assert explainer.query('u.month = "2021-05-01"', u=[pd.Timestamp(day)]).holds == same
