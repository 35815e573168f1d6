import itertools
import json
import pickle
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import xailogic as xl
from xailogic.algorithms.covering.judges import OracleJudge
from xailogic.cli import run

NAMES = ["a", "b", "c"]
GRID = pd.DataFrame(itertools.product(range(8), repeat=3), columns=NAMES)
LEARNERS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=5, random_state=0),
    "boosted": lambda: XGBClassifier(n_estimators=12, max_depth=3, n_jobs=1),
    "forest": lambda: RandomForestClassifier(5, max_depth=4, random_state=0),
    "linear": LogisticRegression,
}


def trained(learner, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    data = GRID.iloc[rng.integers(len(GRID), size=400)].reset_index(drop=True)
    score = data.a + 0.7 * data.b - 0.4 * data.c + rng.normal(size=len(data))
    return LEARNERS[learner]().fit(data, pd.qcut(score, classes, labels=False)), data


def meeting(rule, rows):
    """Evaluate the printed text with pandas, which shares nothing with the search."""
    return rows.eval(rule.text.replace(" = ", " == ")).to_numpy()


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("classes", [2, 3])
def test_proved_rules_hold_for_every_instance(learner, classes):
    source, data = trained(learner, classes)
    ex = xl.Explainer(source, data=data)
    found, is_one = ex.rules(1, limit=3), source.predict(data) == 1
    assert found.final and 1 <= len(found.rules) <= 3
    for rule in found.rules:
        assert set(source.predict(GRID[meeting(rule, GRID)])) == {1}
        assert (rule.proved, rule.precision, rule.probability) == (True, 1, None)
        assert rule.rows == meeting(rule, data).sum() >= 10
        assert ex.check_rule(rule.when, then=1).holds
    covered = np.any([meeting(rule, data) for rule in found.rules], axis=0)
    assert found.coverage == covered.sum() / is_one.sum()
    if learner != "linear" or classes == 2:
        checked = xl.check(xl.certify(ex, found))
        assert checked.holds and len(checked.claims) == len(found.rules)


@pytest.mark.parametrize("learner", ["tree", "boosted", "linear"])
def test_one_rule_is_nearly_the_best_of_all_boxes(learner):
    source, data = trained(learner)
    is_one = (source.predict(GRID) == 1).reshape(8, 8, 8)
    counts = np.histogramdd(data.to_numpy(), [np.arange(9)] * 3)[0]
    sides = [slice(low, high) for low, high in itertools.combinations(range(9), 2)]
    best = max(counts[box].sum() for box in itertools.product(sides, repeat=3) if is_one[box].all())
    (rule,) = xl.Explainer(source, data=data).rules(1, limit=1).rules
    assert 0.95 * best <= rule.rows <= best


@pytest.mark.parametrize("learner", LEARNERS)
def test_exceptions_are_counted_and_never_called_proved(learner):
    source, data = trained(learner)
    ex = xl.Explainer(source, data=data)
    found, is_zero = ex.rules(0, limit=2, precision=0.9), source.predict(data) == 0
    assert found.coverage > ex.rules(0, limit=1).coverage and "proved" not in str(found)
    for rule in found.rules:
        inside = meeting(rule, data)
        assert (rule.rows, rule.exceptions) == (inside.sum(), (inside & ~is_zero).sum())
        assert rule.precision >= 0.9 and not rule.proved
        probabilities = source.predict_proba(GRID[meeting(rule, GRID)])[:, 0]
        low, high = rule.probability
        assert low <= probabilities.min() and probabilities.max() <= high
    assert xl.Result.from_dict(json.loads(json.dumps(found.to_dict()))).rules == found.rules
    with pytest.raises(xl.QueryError, match="not proved"):
        xl.certify(ex, found)


@pytest.mark.parametrize("precision", [1, 0.9])
def test_awkward_columns_are_counted_as_their_formula_says(precision):
    rng = np.random.default_rng(0)
    pay, towns = rng.normal(size=600), rng.choice(["x", 'say "y"', "z\\", "é"], 600)
    labels = (pay > 0.3) ^ (towns == "z\\") | (rng.random(600) < 0.05)
    pay[:80], labels[:80] = np.nan, True
    data = pd.DataFrame({"net-pay": pay, "town": pd.Categorical(towns)})
    source = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(data, labels)
    ex = xl.Explainer(source, data=data)
    found = ex.rules(True, precision=precision)
    assert found.coverage > 0.9 and "missing" in str(found)
    for rule in found.rules:
        # The rows of the rule are those that break "it has no class".
        counts = [ex.check_rule(rule.when, never=c).rows_affected or 0 for c in (True, False)]
        assert counts == [rule.rows - rule.exceptions, rule.exceptions]


@pytest.mark.parametrize("precision", [1, 0.9])
def test_float32_rows_on_a_scaled_threshold_are_counted_as_written(precision):
    rng = np.random.default_rng(0)
    written = pd.DataFrame(rng.integers(1, 30, (600, 3)) / 10, columns=NAMES)
    data = written.astype("float32")
    source = make_pipeline(StandardScaler(), LEARNERS["boosted"]())
    source.fit(data, written.a + written.b > 3)
    ex = xl.Explainer(source, data=data)
    for label in (0, 1):
        found, is_other = ex.rules(label, precision=precision), source.predict(data) != label
        assert found.coverage > 0.6
        for rule in found.rules:
            inside = meeting(rule, written)
            assert (rule.rows, rule.exceptions) == (inside.sum(), (inside & is_other).sum())


def test_a_forest_with_very_many_thresholds():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.integers(3000, size=2000), "b": rng.integers(4, size=2000)})
    labels = data.a + 300 * data.b + rng.normal(scale=400, size=2000) > 1800
    forest = RandomForestClassifier(3, random_state=0).fit(data, labels)
    ex = xl.Explainer(forest, data=data)
    assert len(ex.model.inner.space.axes[0].cuts) > 256
    everything = pd.DataFrame(itertools.product(range(-1, 3001), range(4)), columns=["a", "b"])
    found = ex.rules(True, limit=3)
    assert found.coverage > 0.3
    for rule in found.rules:
        assert forest.predict(everything[meeting(rule, everything)]).all()
        assert rule.rows == meeting(rule, data).sum()


def test_no_rule_rests_on_the_quick_look(monkeypatch):
    monkeypatch.setattr(OracleJudge, "quick_counterexample", lambda *_: None)
    source, data = trained("boosted")
    found = xl.Explainer(source, data=data).rules(1, limit=3)
    assert found.coverage > 0.5
    for rule in found.rules:
        assert set(source.predict(GRID[meeting(rule, GRID)])) == {1}


def test_rules_do_not_depend_on_the_speed_of_the_machine(monkeypatch):
    source, data = trained("forest", classes=3)
    usual = xl.Explainer(source, time_limit=None, data=data).rules(1).rules
    for clock in ("monotonic", "process_time", "thread_time"):
        monkeypatch.setattr(time, clock, partial(next, itertools.count(step=100)))
    assert xl.Explainer(source, time_limit=None, data=data).rules(1).rules == usual


def test_rules_rest_on_what_is_assumed():
    source, data = trained("boosted")
    ex = xl.Explainer(source, data=data, assume="x.a <= x.b")
    found, admitted = ex.rules(1, limit=2), GRID[GRID.a <= GRID.b]
    assert f"not counted: {(data.a > data.b).sum()} rows" in found.summary
    assert found.rules and xl.check(xl.certify(ex, found)).holds
    for rule in found.rules:
        assert set(source.predict(admitted[meeting(rule, admitted)])) == {1}


def test_rules_keep_to_dummy_columns():
    rng = np.random.default_rng(0)
    data = pd.get_dummies(pd.DataFrame({"town": rng.choice(list("pqr"), 200)}), dtype=int)
    data["age"] = rng.integers(18, 70, 200)
    source = LEARNERS["boosted"]().fit(data, (data.age > 40) & (data.town_p == 0))
    ex = xl.Explainer(source, data=data)
    found = ex.rules(1)
    assert found.coverage == 1 and xl.check(xl.certify(ex, found)).holds
    assert all(ex.check_rule(rule.when, then=1).holds for rule in found.rules)
    assert ex.rules(1, precision=0.99).rules[0].probability[0] > 0.5


@pytest.mark.parametrize("precision", [1, 0.95])
def test_no_rule_singles_out_a_few_rows(precision):
    ages = np.arange(100)[:, None]
    for count, expected in ((9, []), (10, [10])):
        tree = DecisionTreeClassifier().fit(ages, ages[:, 0] < count)
        found = xl.Explainer(tree, data=ages).rules(True, precision=precision)
        assert [rule.rows for rule in found.rules] == expected and found.final


def test_a_class_that_all_rows_or_none_have():
    tree = DecisionTreeClassifier(max_depth=1, min_samples_leaf=20).fit(GRID[:20], [0] * 19 + [1])
    ex = xl.Explainer(tree, data=GRID)
    (rule,) = ex.rules(0).rules
    assert (rule.text, rule.rows) == ("anything", 512) and ex.check_rule(rule.when, then=0).holds
    assert ex.rules(1).rules == [] and "no row" in ex.rules(1).summary


@pytest.mark.parametrize("solver", ["clingo", "all"])
def test_other_solvers_prove_rules(solver):
    source, data = trained("tree")
    with xl.Explainer(source, solver, data=data) as ex:
        (rule,) = ex.rules(1, limit=1).rules
    assert set(source.predict(GRID[meeting(rule, GRID)])) == {1}


def test_what_cannot_be_answered():
    source, data = trained("tree")
    ex = xl.Explainer(source, data=data)
    for options in ({"limit": 0}, {"limit": 1.5}, {"precision": 95}, {"precision": "high"}):
        with pytest.raises(xl.QueryError, match=next(iter(options))):
            ex.rules(1, **options)
    with pytest.raises(xl.QueryError, match="class"):
        ex.rules(7)
    with pytest.raises(xl.QueryError, match="give the Explainer data"):
        xl.Explainer(source).rules(1)
    with pytest.raises(xl.DataError, match="pickle"):
        pickle.loads(pickle.dumps(ex)).rules(1)
    with pytest.raises(xl.QueryError, match="cut-off"):
        xl.Explainer(DecisionTreeRegressor().fit(data, data.a), data=data).rules(1)
    late = xl.Explainer(source, time_limit=0, data=data).rules(1)
    assert (late.final, late.holds, late.rules) == (False, None, [])


@pytest.mark.parametrize("precision", [1, 0.7])
def test_the_same_rules_say_where_two_models_differ(precision):
    (old, data), new = trained("boosted"), trained("tree", classes=3)[0]
    result = xl.equivalent(xl.load(old), xl.load(new), data=data, regions=3, precision=precision)
    pairs = zip(old.predict(data), new.predict(data), strict=True)
    changes, covered = np.array([f"{a} becomes {b}" for a, b in pairs]), np.zeros(len(data), bool)
    for rule in result.rules:
        inside = meeting(rule, data)
        assert rule.rows == inside.sum() >= 10 and rule.proved == (precision == 1)
        assert rule.precision == (changes[inside] == rule.outcome).mean() >= precision
        covered |= inside & (changes == rule.outcome)
    assert result.coverage == covered.sum() / result.rows_affected > 0.3
    assert xl.Result.from_dict(json.loads(json.dumps(result.to_dict()))).rules == result.rules


def test_the_command(tmp_path, capsys):
    source, data = trained("boosted")
    model, rows, proof, page = (str(tmp_path / n) for n in ("m.json", "x.csv", "c.json", "r.html"))
    source.save_model(model)
    data.to_csv(rows, index=False)
    files = ["--certificate", proof, "--html", page]
    assert run(["rules", model, rows, "--limit", "2", "--json", *files]) == 0
    saved = [json.loads(line)["details"] for line in capsys.readouterr().out.splitlines()]
    assert [own["rows of class"] for own in saved] == np.bincount(source.predict(data)).tolist()
    assert len(xl.check(proof).claims) == 4
    assert run(["rules", model, "--data", rows, "--class", "1", "--precision", "0.9"]) == 0
    assert "exception" in capsys.readouterr().out
    assert run(["rules", model, rows, "--precision", "0.9", *files]) == 2
