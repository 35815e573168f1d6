"""The rows that an audit counts are those that the library's own predictions show."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

import xailogic as xl
from xailogic.algorithms import row_variants

LEVELS = {"years": [0.0, 1.0, 2.0, 3.0, 4.0, 5.0], "town": list("abcd"), "sex": list("fm")}
# XGBoost splits missing values off at a cut beyond the data, which makes one more cell.
CHANGES = {**LEVELS, "years": [-100.0, *LEVELS["years"], 100.0]}


@pytest.fixture(scope="module", params=["lightgbm", "xgboost"])
def fitted(request):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice(values, 600) for name, values in LEVELS.items()})
    rows["pay"] = rng.integers(0, 8, 600).astype(float)
    rows = rows.mask(rng.random(rows.shape) < 0.1).astype({"town": "category", "sex": "category"})
    if request.param == "lightgbm":
        model, classes = LGBMClassifier(n_estimators=8, min_child_samples=5, verbose=-1), 3
    else:
        model, classes = (
            XGBClassifier(n_estimators=8, learning_rate=0.1, enable_categorical=True),
            2,
        )
    return model.fit(rows, rng.integers(0, classes, 600)), rows


@pytest.fixture(params=[False, True], ids=["large blocks", "small blocks"])
def explainer(request, fitted, monkeypatch):
    if request.param:
        monkeypatch.setattr(row_variants, "_NUMBERS_AT_ONCE", 1)
    model, rows = fitted
    return xl.Explainer(model, data=rows)


def changed(rows, values):
    """Set some columns to constants."""
    rows = rows.copy()
    for name, value in values.items():
        rows.loc[:, name] = value
    return rows


@pytest.mark.parametrize("gap", [None, 0.08])
@pytest.mark.parametrize("names", [["sex"], ["years"], ["town"], ["town", "sex"]])
def test_fairness_counts_the_rows_that_some_change_moves(fitted, explainer, names, gap):
    model, rows = fitted
    expected = np.zeros(len(rows), dtype=bool)
    # The data has missing values, so a change may also make a value missing.
    for values in itertools.product(*([np.nan, *CHANGES[name]] for name in names)):
        other = changed(rows, dict(zip(names, values, strict=True)))
        if gap is None:
            expected |= model.predict(other) != model.predict(rows)
        else:
            moves = abs(model.predict_proba(other) - model.predict_proba(rows))
            expected |= moves.max(axis=1) > gap
    assert 0 < expected.sum() < len(rows)
    result = explainer.fairness(names, gap=gap)
    assert list(result.row_positions) == np.flatnonzero(expected).tolist()


@pytest.mark.parametrize("gap", [None, 0.08])
@pytest.mark.parametrize("direction", [1, -1])
def test_monotonicity_counts_the_rows_that_a_step_moves_back(fitted, explainer, direction, gap):
    model, rows = fitted
    expected = np.zeros(len(rows), dtype=bool)
    for years in CHANGES["years"]:
        other = changed(rows, {"years": years})
        sense = direction * np.sign(years - rows["years"].to_numpy())
        if gap is None:
            expected |= sense * (model.predict(other) - model.predict(rows)) < 0
        else:
            rises = model.predict_proba(other) - model.predict_proba(rows)
            expected |= (-sense * rises[:, -1] > gap) | (sense * rises[:, 0] > gap)
    assert 0 < expected.sum() < len(rows)
    result = explainer.monotonicity("years", direction > 0, gap=gap)
    assert list(result.row_positions) == np.flatnonzero(expected).tolist()


ASSUMED = {
    "x.pay >= 2": lambda rows: rows.pay >= 2,
    "x.years <= 1 or x.years >= 4": lambda rows: (rows.years <= 1) | (rows.years >= 4),
    "x.years <= 2 or x.pay >= 4": lambda rows: (rows.years <= 2) | (rows.pay >= 4),
}


@pytest.mark.parametrize("gap", [None, 0.05])
@pytest.mark.parametrize("assume", ASSUMED)
def test_only_rows_and_changes_that_keep_to_the_knowledge_count(fitted, assume, gap):
    model, rows = fitted
    unfair, not_monotone = np.zeros((2, len(rows)), dtype=bool)
    for years in [np.nan, *CHANGES["years"]]:
        other = changed(rows, {"years": years})
        is_allowed = (ASSUMED[assume](rows) & ASSUMED[assume](other)).to_numpy()
        sense = np.sign(years - rows["years"].to_numpy())
        if gap is None:
            rises = model.predict(other) - model.predict(rows)
            is_moved, is_back = rises != 0, sense * rises < 0
        else:
            rises = model.predict_proba(other) - model.predict_proba(rows)
            is_moved = abs(rises).max(axis=1) > gap
            is_back = (-sense * rises[:, -1] > gap) | (sense * rises[:, 0] > gap)
        unfair |= is_allowed & is_moved
        not_monotone |= is_allowed & is_back
    assert not_monotone.any()
    explainer = xl.Explainer(model, data=rows, assume=assume)
    fairness, monotonicity = (
        explainer.fairness("years", gap=gap),
        explainer.monotonicity("years", gap=gap),
    )
    assert list(fairness.row_positions) == np.flatnonzero(unfair).tolist()
    assert list(monotonicity.row_positions) == np.flatnonzero(not_monotone).tolist()


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("towns", [3, 12])
@pytest.mark.slow
def test_a_group_of_dummies_changes_from_one_category_to_another(towns, drop_first):
    rng = np.random.default_rng(0)
    raw = pd.DataFrame({"pay": rng.integers(0, 8, 600), "town": rng.integers(0, towns, 600)})
    raw = raw.astype({"town": "category"})

    def encoded(rows):
        return pd.get_dummies(rows, dtype=float, drop_first=drop_first)

    model = XGBClassifier(n_estimators=8).fit(encoded(raw), rng.integers(0, 2, 600))
    own = model.predict(encoded(raw))
    by_town = np.array([model.predict(encoded(changed(raw, {"town": t}))) for t in range(towns)])
    explainer = xl.Explainer(model, data=encoded(raw))
    unfair = (by_town != own).any(axis=0)
    assert list(explainer.fairness("town_1").row_positions) == np.flatnonzero(unfair).tolist()
    # A row of town 1 may move to any other, and any other row to town 1.
    falls = np.where(raw.town == 1, by_town.max(axis=0) > own, by_town[1] < own)
    assert list(explainer.monotonicity("town_1").row_positions) == np.flatnonzero(falls).tolist()
