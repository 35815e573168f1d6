"""With a population, audits count real rows, and show none of them."""

import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.exhaustive import SOLVERS

RNG = np.random.default_rng(0)
AGE = RNG.integers(18, 70, 120)
PEOPLE = pd.DataFrame(
    {
        "age": AGE,
        "seniority": ((AGE - 18) * RNG.random(120)).round(),
        "pay": RNG.normal(50, 12, 120).round(2),
        "debt": RNG.exponential(10, 120).round(2),
    }
)
LABELS = (PEOPLE.pay - PEOPLE.debt + abs(AGE - 45) + RNG.normal(0, 8, 120) > 53).astype(int)
SOURCE = XGBClassifier(n_estimators=8, max_depth=3).fit(PEOPLE, LABELS)


def classes_by_age():
    """Each row's class at every age, in the source's own words."""
    return np.array([SOURCE.predict(PEOPLE.assign(age=age)) for age in range(10, 80)]).T


def assert_lifelike(result):
    witnesses = pd.DataFrame(result.witnesses, columns=PEOPLE.columns)
    assert SOURCE.predict(witnesses).tolist() == result.details["classes"]
    assert ((PEOPLE.min() <= witnesses) & (witnesses <= PEOPLE.max())).all(axis=None)
    assert (witnesses.round(2) == witnesses).all(axis=None)
    assert witnesses.merge(PEOPLE, on=["seniority", "pay", "debt"]).empty


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_rows_affected_are_those_that_brute_force_finds(solver):
    own, every = SOURCE.predict(PEOPLE)[:, None], classes_by_age()
    older = np.arange(10, 80) - AGE[:, None]
    with xl.Explainer(SOURCE, solver, data=PEOPLE) as ex:
        expected = [
            (ex.fairness(["age"]), (every != own).any(axis=1)),
            (ex.monotonicity("age"), ((every - own) * older < 0).any(axis=1)),
            (ex.monotonicity("age", False), ((every - own) * older > 0).any(axis=1)),
            (ex.check_rule("x.debt > 15", never=1), (PEOPLE.debt > 15) & (own[:, 0] == 1)),
        ]
    for result, broken in expected:
        assert broken.any() and result.holds is False
        assert result.details["row positions"] == np.flatnonzero(broken).tolist()
        assert result.details["rows affected"] == broken.sum()
        assert result.details["share affected"] == pytest.approx(broken.mean())
        assert_lifelike(result)
        assert xl.check(xl.certify(ex.model, result)).holds
        assert str(xl.Result.from_dict(json.loads(json.dumps(result.to_dict())))) == str(result)


def test_data_never_narrows_the_proof():
    rule = {"when": "x.debt > 500", "never": 1}
    result = xl.Explainer(SOURCE, data=PEOPLE).check_rule(**rule)
    assert result.holds is xl.Explainer(SOURCE).check_rule(**rule).holds is False
    assert result.details["rows affected"] == 0
    ((age, seniority, _, debt),) = result.witnesses
    assert debt > 500 and 0 <= seniority <= age - 10


def test_rows_that_the_knowledge_rules_out_are_not_affected():
    result = xl.Explainer(SOURCE, assume="x.pay >= 50", data=PEOPLE).fairness(["age"])
    broken = (classes_by_age() != SOURCE.predict(PEOPLE)[:, None]).any(axis=1) & (PEOPLE.pay >= 50)
    assert result.details["row positions"] == np.flatnonzero(broken).tolist()


def test_a_real_row_with_an_undeclared_gap_refutes_a_rule():
    tree = DecisionTreeClassifier().fit([[0, 1], [0, 2], [1, 3], [1, 4], [1, 5]], [0, 0, 1, 1, 1])
    model = xl.load(tree)
    rule = {"when": "not x.x0 > 0 and not x.x1 > 2", "then": 0}
    gaps = [[math.nan, math.nan]]
    assert xl.Explainer(model).check_rule(**rule).holds and tree.predict(gaps) == [1]
    result = xl.Explainer(model, data=gaps).check_rule(**rule)
    assert result.holds is False and tree.predict(result.witnesses) == [1]


def test_a_count_that_is_cut_short_says_so():
    result = xl.Explainer(SOURCE, time_limit=0, data=PEOPLE).fairness(["age"])
    assert result.details["rows not checked"] == len(PEOPLE) and "at least 0 rows" in result.summary


def test_a_dropped_feature_has_no_direct_effect_and_its_proxy_is_named():
    people = PEOPLE.assign(born=2026 - AGE, sex=RNG.choice(["f", "m"], 120))
    keep = make_column_transformer(("passthrough", ["born", "pay", "debt"]))
    source = make_pipeline(keep, XGBClassifier(n_estimators=8, max_depth=3)).fit(people, LABELS)
    assert "not ruled out" in xl.Explainer(source).fairness(["age"]).summary
    result = xl.Explainer(source, data=people).fairness(["age", "sex"])
    assert (
        result.holds and result.summary.startswith("No direct effect") and "born" in result.summary
    )
    assert result.details["stand-ins"] == {"born": 1}
    rates, labels = result.details["outcome rates"], source.predict(people)
    assert rates["sex = f"]["class = 1"] == pytest.approx(labels[people.sex == "f"].mean())
    ages = [group for group in rates if "age" in group]
    assert len(ages) == 4 and sum(rates[group]["rows"] for group in ages) == len(people)
    for group in ages:
        assert rates[group]["class = 1"] == pytest.approx(labels[people.eval(group)].mean())


def test_the_strength_of_a_proxy_is_scipys():
    from scipy.stats import spearmanr

    from xailogic.population.disparities import Column

    population = xl.Explainer(SOURCE, data=PEOPLE).data
    age, seniority, *others = (Column.of(population, feature) for feature in range(4))
    assert age.association(seniority) == pytest.approx(spearmanr(AGE, PEOPLE.seniority)[0])
    assert max(a.association(b) for a, b in itertools.combinations([age, *others], 2)) < 0.3
