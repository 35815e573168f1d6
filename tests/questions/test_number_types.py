""" "Nearest" and printed bounds, by the source's own `predict` on the row's own number type."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.fuzz import FUZZ

RNG = np.random.default_rng(0)
GRID = pd.DataFrame(
    itertools.product(range(18, 60), (np.arange(41) / 100).round(2)), columns=["age", "debt"]
)
SAMPLE = pd.concat([GRID[GRID.index % 41 % 2 == 0].sample(300, random_state=0), GRID.iloc[[0, -1]]])
LABELS = (SAMPLE.age / 20 - 6 * SAMPLE.debt + RNG.normal(0, 0.3, len(SAMPLE)) > 0.8).astype(int)
SOURCES = {
    "standard": lambda: make_pipeline(StandardScaler(), XGBClassifier(n_estimators=12, n_jobs=1)),
    "min-max": lambda: make_pipeline(MinMaxScaler(), XGBClassifier(n_estimators=12, n_jobs=1)),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=8, min_samples_leaf=5),
    "bins": lambda: make_pipeline(
        KBinsDiscretizer(10, encode="ordinal", strategy="uniform"),
        DecisionTreeClassifier(random_state=0),
    ),
}


def typed(rows, dtype):
    return pd.DataFrame(rows, columns=GRID.columns).astype(dtype)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", SOURCES)
def test_no_row_of_the_datas_precision_is_nearer(name, dtype):
    source, data = SOURCES[name]().fit(SAMPLE, LABELS), typed(SAMPLE, dtype)
    ex, labels = xl.Explainer(source, data=data), source.predict(typed(GRID, dtype))
    weights = {"age": 1, "debt": 73}
    for number in RNG.choice(len(GRID), 25 * FUZZ):
        row = typed(GRID.iloc[[number]], dtype)
        moves = abs(GRID - GRID.iloc[number])[labels != labels[number]]
        result = ex.counterfactual(row, distance="l1", weights=weights)
        assert result.cost == pytest.approx((moves.age + 73 * moves.debt).min(), abs=1e-4)
        assert source.predict(typed([result.instance], dtype)) != labels[number]
        other = "float32" if dtype == "float64" else "float64"
        if source.predict(typed([result.instance], other)) == labels[number]:
            assert result.needs_type == dtype and dtype in result.summary
        for entry in ex.principal_reasons(row).ranking:
            if entry.changes == 1:
                alone = moves[moves.drop(columns=entry.feature).sum(axis=1) == 0][entry.feature]
                shown = abs(typed([entry.witness], float) - GRID.iloc[number])[entry.feature].item()
                assert source.predict(typed([entry.witness], dtype)) != labels[number]
                assert alone.empty or shown == pytest.approx(alone.min(), abs=1e-6)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", SOURCES)
def test_without_data_a_value_is_at_most_two_float32_steps_past_the_nearest(name, dtype):
    source = SOURCES[name]().fit(SAMPLE, LABELS)
    ex = xl.Explainer(source)
    for number, norm in zip(RNG.choice(len(GRID), 16 * FUZZ), itertools.cycle(["l0", "l1"])):
        row = typed(GRID.iloc[[number]], dtype)
        label = source.predict(row).item()
        results = [ex.counterfactual(row, distance=norm, frozen=["age"])]
        results.append(ex.safe_radius(row, "l1", frozen=["age"]))
        for result in (result for result in results if result.instance):
            (age, new), old = result.instance, row.debt.item()
            short = new - np.sign(new - old) * 3.01 * np.spacing(np.float32(abs(new)))
            between = [[age, debt] for debt in np.linspace(old, float(short), 50)]
            assert source.predict(typed([result.instance], dtype)) != label
            assert abs(new - old) < 1e-6 or (source.predict(typed(between, dtype)) == label).all()


@pytest.mark.parametrize("is_rounded", [True, False])
@pytest.mark.parametrize("name", SOURCES)
def test_a_printed_rule_covers_the_rows_that_it_counts(name, is_rounded):
    data = SAMPLE if is_rounded else SAMPLE.assign(debt=SAMPLE.debt + RNG.normal(0, 1e-5, 302))
    source = SOURCES[name]().fit(data, LABELS)
    ex = xl.Explainer(source, data=data)
    for number in range(20 * FUZZ):
        rule = ex.inflated_reason(data.iloc[[number]])
        text = " and ".join(rule.conditions()).replace(" = ", " == ")
        in_rule = [
            all(row[e.feature.name] in e for e in rule.rule) for row in data.to_dict("records")
        ]
        assert data.eval(text).tolist() == in_rule and rule.rows_covered == sum(in_rule)
        assert (source.predict(GRID.query(text)) == rule.prediction).all()
        assert [part["text"] for part in rule.to_dict()["rule"]] == rule.conditions()


def test_float32_dummies_behind_a_scaler_keep_their_groups_and_meet_their_rules():
    table = pd.DataFrame(
        itertools.product(range(5), "ensw", "abc"), columns=["age", "city", "plan"]
    )
    grid = pd.get_dummies(table, dtype=float)
    source = SOURCES["standard"]().fit(grid, table.age + 2 * grid.city_n + grid.plan_b > 3)
    grid = grid.astype("float32")
    ex, labels = xl.Explainer(source, data=grid), source.predict(grid)
    assert (labels != source.predict(grid.astype(float))).any()
    for number in range(0, len(grid), 4):
        row, others = grid.iloc[[number]], grid[labels != labels[number]].to_numpy()
        nearest, rule = ex.counterfactual(row), ex.inflated_reason(row)
        assert nearest.instance in others.tolist()
        assert nearest.cost == (others != row.to_numpy()).sum(axis=1).min()
        meets = grid.eval(" and ".join(rule.conditions()).replace(" = ", " == "))
        assert meets[number] and meets.sum() == rule.rows_covered
        assert (labels[meets] == labels[number]).all()
