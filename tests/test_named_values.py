"""The scope line and the counts of rows, where a question brings in values or leaves some out."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl


@pytest.fixture(scope="module")
def source():
    rows = pd.DataFrame({"city": ["Bern", "Rome"] * 20, "debt": np.arange(40.0)})
    encoder = OneHotEncoder(handle_unknown="ignore"), ["city"]
    columns = make_column_transformer(encoder, remainder="passthrough")
    pipeline = make_pipeline(columns, DecisionTreeClassifier(random_state=0))
    return pipeline.fit(rows, (rows.debt > 20) & (rows.city == "Rome"))


def test_a_query_has_in_its_scope_what_any_of_its_sentences_names(source):
    explainer = xl.Explainer(source)
    oslo, blank = 'exists x: Full(x) and x.city = "Oslo"', "exists y: y.debt is missing"
    apart = "exists a, b: Full(a) and Full(b) and a != b"
    for text in (oslo, f"({oslo}) and ({apart})"):
        line = explainer.query(text).scope_line
        assert line.count("unseen") == 1 and "no unseen category in city but those named" in line
    assert explainer.query(f"({blank}) and ({apart})").scope["debt"].missing
    assert not explainer.query(apart).scope["debt"].missing


@pytest.mark.parametrize(
    ("when", "cities"),
    [
        ('x.city = "Oslo"', ["Oslo"]),
        ('x.city in {"Oslo", "Bern"}', ["Oslo", "Bern"]),
        ('x.city != "Oslo"', ["Bern", "Rome", "Lima"]),
    ],
)
def test_only_the_named_unseen_category_counts_as_it(source, when, cities):
    data = pd.DataFrame({"city": ["Bern", "Rome", "Oslo", "Lima", "Lima"] * 3, "debt": 5.0})
    result = xl.Explainer(xl.load(source), data=data).check_rule(when, then=True)
    broken = data.city.isin(cities) & ~source.predict(data)
    assert result.row_positions == np.flatnonzero(broken).tolist()
    assert result.witnesses[0][0] in cities


def test_a_boolean_feature_is_in_the_scope_line_where_a_fraction_could_matter():
    def stump(low, high):
        return DecisionTreeClassifier().fit([[low], [high]], [0, 1])

    half, fifth = stump(0, 1), stump(0, 0.4)
    assert half.predict([[0.3]]) != fifth.predict([[0.3]])
    flags = pd.DataFrame({"x0": [False, True]})
    first, second = (xl.load(tree, data=flags) for tree in (half, fifth))
    assert "only 0 or 1 in x0" in xl.equivalent(first, second).scope_line
    assert "0 or 1" not in xl.equivalent(first, first).scope_line
    explainer = xl.Explainer(first)
    assert "only 0 or 1 in x0" in explainer.safe_radius([0]).scope_line
    assert "0 or 1" not in explainer.counterfactual([0]).scope_line


@pytest.mark.parametrize("classes", [None, ["no", "yes"]])
@pytest.mark.parametrize("cut", [{"below": 0.4}, {"above": 0.4}, {"above": 0.2, "below": 0.7}])
def test_monotonicity_follows_the_probability_of_a_forests_first_class(cut, classes):
    rows = np.arange(60.0).reshape(-1, 1)
    forest = RandomForestClassifier(5, random_state=0).fit(rows, (rows[:, 0] > 30) * 1)
    assert (np.diff(forest.predict_proba(rows)[:, 0]) <= 0).all()
    explainer = xl.Explainer(xl.load(forest, label=0, classes=classes, **cut))
    answers = [explainer.monotonicity("x0", increasing=way) for way in (False, True)]
    assert [answer.holds for answer in answers] == [True, False]
    assert xl.check(xl.certify(explainer, answers)).holds
