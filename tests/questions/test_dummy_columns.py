"""Changes and witnesses keep to one-hot groups, by brute force through the source's `predict`."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.fuzz import FUZZ

VALUES = {"age": range(5), "pay": range(4), "city": "enswx", "plan": "abc"}
TABLE = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
SOURCES = {
    "tree": lambda: DecisionTreeClassifier(max_depth=5, random_state=0),
    "forest": lambda: RandomForestClassifier(5, max_depth=4, random_state=0),
    "boosted": lambda: XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1),
}
CASES = [
    ("tree", bool, False, "auto"),
    ("forest", int, True, "auto"),
    ("boosted", float, False, "auto"),
    ("boosted", bool, True, "auto"),
    ("tree", float, True, "clingo"),
    ("forest", bool, False, "pysat"),
]
ORDERS = {"l0": 0, "l1": 1, "l2": 2, "linf": np.inf}


def trained(name, dtype, drop_first):
    """The source, every possible row, and their classes. No rule looks at the city "x"."""
    grid = pd.get_dummies(TABLE, dtype=dtype, drop_first=drop_first)
    score = TABLE.age - TABLE.pay + 2 * (TABLE.city == "n") - 2 * (TABLE.city == "s")
    source = SOURCES[name]().fit(grid, (score + 1.5 * (TABLE.plan == "b") > 1).astype(int))
    return source, grid, source.predict(grid)


def some_rows(grid, count):
    return np.random.default_rng(0).choice(len(grid), count * FUZZ, replace=False)


def minimal_sets(changed):
    sets = {frozenset(np.flatnonzero(row).tolist()) for row in changed}
    return {own for own in sets if not any(other < own for other in sets)}


@pytest.mark.parametrize(("name", "dtype", "drop_first", "solver"), CASES)
def test_changes_are_the_nearest_among_possible_rows(name, dtype, drop_first, solver):
    source, grid, labels = trained(name, dtype, drop_first)
    ex, points = xl.Explainer(source, solver, data=grid), grid.to_numpy(float)
    weights = dict.fromkeys(grid.columns, 1) | {"age": 1.5}
    for number, norm in zip(some_rows(grid, 8), itertools.cycle(ORDERS)):
        row, frozen = grid.iloc[[number]], ["age", "pay"][: number % 3]
        moves = abs(points - points[number])
        others = (labels != labels[number]) & ~moves[:, : len(frozen)].any(axis=1)
        sizes = (moves > 0 if norm == "l0" else moves)[others] * list(weights.values())
        costs = np.linalg.norm(sizes, ORDERS[norm] or 1, axis=1)
        nearest = ex.counterfactual(row, distance=norm, weights=weights, frozen=frozen)
        assert nearest.holds == others.any() and "one category" in nearest.scope_line
        if not nearest.holds:
            continue
        safe = ex.safe_radius(row, norm, weights, frozen)
        assert [nearest.cost, safe.radius] == pytest.approx([costs.min()] * 2)
        assert ex.robustness(row, costs.min() * 0.99, norm, weights, frozen).holds
        broken = ex.robustness(row, costs.min() * 1.01, norm, weights, frozen)
        several = ex.counterfactuals(row, 3, distance=norm, frozen=frozen)
        for result in (nearest, safe, broken, *several):
            assert (points[others][:, 2:] == result.instance[2:]).all(axis=1).any()
            changed = pd.DataFrame([result.instance], columns=grid.columns)
            assert source.predict(changed) != labels[number]


@pytest.mark.parametrize(("name", "dtype", "drop_first", "solver"), CASES)
def test_principal_reasons_come_from_possible_rows(name, dtype, drop_first, solver):
    source, grid, labels = trained(name, dtype, drop_first)
    ex, points = xl.Explainer(source, solver, data=grid), grid.to_numpy(float)
    for number in some_rows(grid, 4):
        others = points[labels != labels[number]]
        contrasts = minimal_sets(others != points[number])
        expected = {
            grid.columns[feature]: min(len(own) for own in contrasts if feature in own)
            for feature in set().union(*contrasts)
        }
        ranking = ex.principal_reasons(grid.iloc[[number]], limit=None).ranking
        assert {entry.feature: entry.changes for entry in ranking} == expected
        assert all(entry.witness in others.tolist() for entry in ranking)


@pytest.mark.parametrize("dtype", [bool, float])
def test_limits_and_knowledge_combine_with_the_groups(dtype):
    source, grid, labels = trained("boosted", dtype, False)
    points = grid.to_numpy(float)
    assume, where = "x.city_n = 1 -> x.pay >= 1", "x.age + 2 * x.plan_b <= u.age + 1"
    ex = pickle.loads(pickle.dumps(xl.Explainer(source, assume=assume, data=grid)))
    known = ~((grid.city_n == 1) & (grid.pay < 1)).to_numpy()
    for number in filter(known.item, some_rows(grid, 10)):
        limited = (grid.age + 2 * grid.plan_b <= grid.age[number] + 1).to_numpy()
        allowed = points[known & limited & (labels != labels[number])]
        result = ex.counterfactual(grid.iloc[[number]], where=where)
        assert result.instance in allowed.tolist()
        assert result.cost == (allowed != points[number]).sum(axis=1).min()


def test_a_probability_and_a_margin_keep_to_the_groups():
    source, grid, labels = trained("boosted", float, False)
    ex, points = xl.Explainer(source, data=grid), grid.to_numpy(float)
    sure = points[source.predict_proba(grid)[:, 1] >= 0.8]
    for number in filter(lambda n: not labels[n], some_rows(grid, 8)):
        result = ex.counterfactual(grid.iloc[[number]], probability=0.8, margin=0.1)
        assert result.instance in sure.tolist() and result.prediction == 0
        assert result.cost == (sure != points[number]).sum(axis=1).min()


def test_a_row_outside_its_group_may_stay_there():
    source, grid, _ = trained("tree", int, False)
    ex = xl.Explainer(source, data=grid)
    nowhere = dict.fromkeys(grid.columns, 0) | {"plan_a": 1}
    assert ex.counterfactual(nowhere).features == ("age",)
    assert ex.counterfactual(nowhere, frozen=["age", "pay"]).changes == {"city_n": 1}


def test_a_rule_is_narrowed_to_the_groups_only_where_its_proof_needs_them():
    grid = pd.get_dummies(TABLE[["age", "city"]])
    source = DecisionTreeClassifier(random_state=0).fit(grid, grid.city_n | (grid.age > 3))
    ex = xl.Explainer(source, data=grid)
    narrowed = ex.check_rule("x.city_s = 1 and x.age < 2", then=False)
    assert narrowed.holds and "one category at a time" in narrowed.scope_line
    assert not xl.Explainer(source).check_rule("x.city_s = 1 and x.age < 2", then=False).holds
    assert "category" not in ex.check_rule("x.city_n = 1", then=True).scope_line
    (witness,) = ex.check_rule("x.age > 9", then=False).witnesses
    assert sum(witness[1:]) == 1
    (witness,) = ex.check_rule("x.city_n = 1 and x.city_s = 1", then=False).witnesses
    assert sum(witness[1:]) >= 2


@pytest.mark.parametrize("smallest", [False, True])
@pytest.mark.parametrize(("name", "dtype", "drop_first", "solver"), CASES[:3])
def test_contrasts_are_the_minimal_changes_to_possible_rows(
    name, dtype, drop_first, solver, smallest
):
    source, grid, labels = trained(name, dtype, drop_first)
    ex, points = xl.Explainer(source, solver, data=grid), grid.to_numpy(float)
    for number in some_rows(grid, 3):
        others = points[labels != labels[number]]
        found = list(ex.contrasts(grid.iloc[[number]], smallest=smallest))
        assert {frozenset(c.indices) for c in found} == minimal_sets(others != points[number])
        assert all((others[:, 2:] == c.instance[2:]).all(axis=1).any() for c in found)
