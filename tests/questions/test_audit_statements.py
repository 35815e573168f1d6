"""Monotonicity under cut-offs, and audits on groups of dummies, against the source's `predict`."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

import xailogic as xl

GRID = np.array(list(itertools.product(range(5), repeat=3)), float)
SCORE = GRID[:, 0] - GRID[:, 1] + 2 * (GRID[:, 2] % 2)
SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
SOURCES = {
    "tree": lambda: DecisionTreeRegressor().fit(GRID, SCORE / 10 + 0.4),
    "boosted": lambda: XGBRegressor(**SMALL, n_jobs=1).fit(GRID, SCORE / 5 + 0.3),
    "forest": lambda: RandomForestClassifier(**SMALL).fit(GRID, SCORE > 1),
    "sigmoid": lambda: XGBClassifier(**SMALL, n_jobs=1).fit(GRID, SCORE > 1),
    "softmax": lambda: XGBClassifier(**SMALL, n_jobs=1).fit(GRID, np.digitize(SCORE, [0, 2])),
    "vote": lambda: VotingClassifier(
        [("a", RandomForestClassifier(**SMALL)), ("b", XGBClassifier(**SMALL, n_jobs=1))],
        voting="soft",
    ).fit(GRID, SCORE > 1),
}


@cache
def fitted(name):
    return SOURCES[name]()


@pytest.mark.parametrize("cut", [{"above": 0.45}, {"below": 0.45}, {"above": 0.33, "below": 0.57}])
@pytest.mark.parametrize(
    ("name", "label", "solver"),
    [
        ("tree", None, "all"),
        ("boosted", None, "auto"),
        ("forest", True, "clingo"),
        ("forest", False, "auto"),
        ("sigmoid", False, "auto"),
        ("softmax", 0, "auto"),
        ("vote", True, "auto"),
    ],
)
def test_monotonicity_follows_the_output(name, label, solver, cut):
    source = fitted(name)

    def ranks(rows):
        rows = np.array(rows)
        output = source.predict(rows) if label is None else source.predict_proba(rows)[:, +label]
        return np.digitize(output, list(cut.values()))

    names = ["no", "yes"] if name in ("sigmoid", "boosted") else None
    with xl.Explainer(xl.load(source, label=label, classes=names, **cut), solver) as ex:
        for feature, sign in itertools.product(range(3), (1, -1)):
            steps = np.diff(ranks(GRID).reshape(5, 5, 5), axis=feature) * sign
            result = ex.monotonicity(feature, sign > 0)
            assert result.holds == (steps >= 0).all(), result
            if name in ("boosted", "sigmoid"):
                assert xl.check(xl.certify(ex, result)).holds
            if not result.holds:
                assert np.diff(result.witnesses, axis=0)[0, feature] > 0
                assert np.diff(ranks(result.witnesses)) * sign < 0
                assert result.classes == ex.model.predict(result.witnesses).tolist()


def test_a_fall_across_the_whole_band_is_not_monotone():
    source = DecisionTreeRegressor().fit([[0], [1], [2]], [90, 10, 50])
    result = xl.Explainer(xl.load(source, above=25, below=65)).monotonicity(0)
    assert result.holds is False
    falling = xl.load(DecisionTreeRegressor().fit([[0], [1]], [90, 10]), above=25, below=65)
    assert "down past a cut-off, across the whole band" in str(
        xl.Explainer(falling).monotonicity(0)
    )


CITIES = ["east", "north", "south", "west"]


def townsfolk(drop_first, ages=range(20, 60, 4)):
    """Every city at each of some ages, as dummies."""
    table = pd.DataFrame(itertools.product(ages, CITIES), columns=["age", "city"])
    return pd.get_dummies(table, drop_first=drop_first, dtype=int)


@pytest.mark.parametrize(("solver", "gap"), [("auto", None), ("auto", 0.2), ("clingo", None)])
@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_audits_range_over_one_city_at_a_time(seed, drop_first, solver, gap):
    rng, possible = np.random.default_rng(seed), townsfolk(drop_first)
    by_city = np.tile(rng.choice([0, 0, 36, 44, 99], 4), len(possible) // 4)
    source = XGBClassifier(**SMALL, n_jobs=1, min_child_weight=0)
    source.fit(possible, (possible.age > by_city) ^ (possible.index == seed))

    def values(rows):
        rows = pd.DataFrame(rows, columns=possible.columns)
        return source.predict(rows) if gap is None else source.predict_proba(rows)[:, 1]

    table, limit = values(possible).reshape(-1, 4), gap or 0
    # With few rows, the rows do not settle every question before the search does.
    with xl.Explainer(source, solver, data=possible.head(4 + 36 * (seed % 2))) as ex:
        north = table[:, 1:2]
        claims = [
            (ex.fairness(["city_north"], gap=gap), np.ptp(table, axis=1)),
            (ex.fairness(["age"], gap=gap), np.ptp(table, axis=0)),
            (ex.monotonicity("age", gap=gap), np.maximum.accumulate(table) - table),
            (ex.monotonicity("city_north", gap=gap), table - north),
            (ex.monotonicity("city_north", False, gap=gap), north - table),
            (ex.fairness(["city_north"], possible.iloc[20], gap=gap), abs(table[5] - table[5, 0])),
        ]
    for result, moves in claims:
        assert result.holds == (moves.max() <= limit), result
        for witness in result.witnesses:
            assert set(witness[1:]) <= {0, 1} and 1 - drop_first <= sum(witness[1:]) <= 1
        if len(result.witnesses) == 2:
            assert abs(np.diff(values(result.witnesses))) > limit


def test_a_proof_that_needs_the_dummies_says_so():
    rows = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=["age", "sex_f", "sex_m"])
    source = DecisionTreeClassifier().fit(rows, rows.all(axis=1))
    assert xl.Explainer(source).fairness(["age"]).holds is False
    ex = xl.Explainer(source, data=rows[rows.sex_f != rows.sex_m])
    result = ex.fairness(["age"])
    assert xl.check(xl.certify(ex, result)).holds
    assert result.holds and "one category at a time for sex_*" in str(result)


def test_protecting_a_dummy_that_is_not_read_protects_its_group():
    rows = pd.DataFrame({"sex_f": [0, 1] * 10, "sex_m": [1, 0] * 10})
    source = DecisionTreeClassifier().fit(rows, rows.sex_f)
    for name in rows:
        result = xl.Explainer(source, data=rows).fairness([name])
        assert sorted(result.witnesses) == [[0, 1], [1, 0]] and result.rows_affected == 20


def test_fairness_covers_the_category_whose_dummy_was_dropped():
    rows = townsfolk(drop_first=True).drop(columns="age")
    source = XGBClassifier(n_estimators=30, max_depth=1, n_jobs=1).fit(rows, rows.any(axis=1))
    result = xl.Explainer(xl.load(source, one_hot={"city": "city_"})).fairness(["city"])
    assert result.holds is False
