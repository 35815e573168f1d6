"""Fairness and monotonicity with a gap, against every pair of cells."""

import itertools
import json
from functools import cache

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    AdaBoostClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import xailogic as xl
from tests.exhaustive import SOLVERS
from tests.random_models import all_rows, random_model
from xailogic.algorithms import pair_invariants
from xailogic.backends.branch_and_bound import movement_oracle
from xailogic.cli import run

RNG = np.random.default_rng(0)
SIZES = (4, 3, 3, 2)
X = RNG.integers(SIZES, size=(200, 4)).astype(float)
SCORE = X[:, 0] - abs(X[:, 1] - 1) * X[:, 3] + X[:, 2] + RNG.normal(0, 1, 200)
TWO, THREE = (SCORE > 2).astype(int), np.digitize(SCORE, [1.5, 3])
SMALL = {"n_estimators": 3, "max_depth": 3, "random_state": 0}


def booster(**more):
    return XGBClassifier(**SMALL, n_jobs=1, **more)


def forest():
    return RandomForestClassifier(**SMALL)


SOURCES = {
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, TWO),
    "forest": lambda: forest().fit(X, TWO),
    "forest of three": lambda: forest().fit(X, THREE),
    "xgboost": lambda: booster().fit(X, TWO),
    "monotone": lambda: booster(monotone_constraints="(1,1,0,0)").fit(X, TWO),
    "softmax": lambda: booster().fit(X, THREE),
    "logits": lambda: GradientBoostingClassifier(**SMALL).fit(X, THREE),
    "lightgbm": lambda: LGBMClassifier(**SMALL, n_jobs=1, verbose=-1).fit(X, TWO),
    "catboost": lambda: CatBoostClassifier(
        **SMALL, thread_count=1, verbose=0, allow_writing_files=False
    ).fit(X, TWO),
    "adaboost": lambda: AdaBoostClassifier(n_estimators=5, random_state=0).fit(X, TWO),
    "folds": lambda: CalibratedClassifierCV(booster(), cv=2).fit(X, TWO),
    "isotonic": lambda: CalibratedClassifierCV(
        booster(), method="isotonic", cv=2, ensemble=False
    ).fit(X, TWO),
    "vote": lambda: VotingClassifier([("a", forest()), ("b", booster())], voting="soft").fit(
        X, TWO
    ),
    "stack": lambda: StackingClassifier([("a", forest()), ("b", booster())], cv=2).fit(X, TWO),
    "regressor": lambda: XGBRegressor(**SMALL, n_jobs=1).fit(X, 3 * SCORE),
    "poisson": lambda: LGBMRegressor(**SMALL, objective="poisson", verbose=-1).fit(X, abs(SCORE)),
}


@cache
def fitted(name):
    source = SOURCES[name]()
    return source, xl.load(source, above=None if hasattr(source, "predict_proba") else 2)


def outputs(source, rows):
    """The source's own numbers that a gap is about, a column for each."""
    if not hasattr(source, "predict_proba"):
        return source.predict(np.array(rows, float))[:, None].astype(float)
    shares = source.predict_proba(np.array(rows, float)).astype(float)
    return shares[:, 1:] if shares.shape[1] == 2 else shares


def moves(source, model, features, direction=0, rows=None):
    """For each row, or point of the grid, the most that a change moves an output the wrong way."""
    grid = np.array(all_rows(model.inner.space), float)
    rows = grid if rows is None else rows
    changed = np.repeat(rows[:, None], len(values := np.unique(grid[:, features], axis=0)), axis=1)
    changed[:, :, features] = values
    after = outputs(source, changed.reshape(-1, 4)).reshape(len(rows), len(values), -1)
    falls = outputs(source, rows)[:, None] - after
    wrong = abs(falls).max(axis=2)
    if direction:
        falls *= direction * np.sign(changed - rows[:, None])[:, :, features]
        wrong = np.maximum(falls[..., -1], -falls[..., 0] * (falls.shape[2] > 1))
    return wrong.max(axis=1, initial=0)


def assert_confirmed(source, result, features, gap, direction=0):
    pair = np.array(([result.row] if result.row else []) + result.witnesses, float)
    assert set(np.flatnonzero(~np.isclose(*pair, 0, 0, equal_nan=True))) <= set(features)
    column = result.details.get("probability of", 0)
    shown = result.details.get("probabilities", result.details.get("outputs"))
    for rows in (pair, pair.astype(np.float32)):
        before, after = outputs(source, rows)[:, column]
        assert shown == pytest.approx([before, after], rel=1e-12) and abs(before - after) > gap
    if direction:
        assert pair[0, features] < pair[1, features]
        first_of_several = "probability of" in result.details and column == 0
        assert (before - after) * direction * (-1 if first_of_several else 1) > gap


def ask(ex, features, direction, gap):
    if direction:
        return ex.monotonicity(features[0], direction > 0, gap=gap)
    return ex.fairness(features, gap=gap)


def assert_tight(ex, source, features, direction=0):
    """It holds at the largest move, and fails just below."""
    most = moves(source, ex.model, features, direction).max()
    assert ask(ex, features, direction, most * (1 + 1e-13)).holds is True
    if most:
        result = ask(ex, features, direction, gap := most * (1 - 1e-9))
        assert result.holds is False
        assert_confirmed(source, result, features, gap, direction)


@pytest.fixture
def searching(monkeypatch):
    """Small models get the search of large ones, and not its short cuts."""
    monkeypatch.setattr(movement_oracle, "_PREDICTED", 20)
    monkeypatch.setattr(movement_oracle, "_CLIMBS", 0)
    monkeypatch.setattr(pair_invariants, "_PREDICTED", 0)


@pytest.mark.parametrize("name", SOURCES)
def test_the_least_gap_is_the_largest_move_of_the_sources_own_output(name, searching):
    source, model = fitted(name)
    with xl.Explainer(model) as ex:
        assert_tight(ex, source, [1, 3])
        assert_tight(ex, source, [0], 1)


@pytest.mark.parametrize("name", SOURCES)
def test_a_gap_below_the_largest_move_is_refuted(name):
    source, model = fitted(name)
    for features, direction in [([0, 3], 0), ([2], -1)]:
        each = moves(source, model, features, direction)
        result = ask(xl.Explainer(model), features, direction, gap := 0.61 * each.max())
        assert_confirmed(source, result, features, gap, direction)


@pytest.mark.parametrize(
    ("name", "solver"), [("xgboost", "all"), ("softmax", "clingo"), ("forest", "pysat")]
)
def test_every_solver_finds_it(name, solver):
    source, model = fitted(name)
    with xl.Explainer(model, solver) as ex:
        assert_tight(ex, source, [1], 1)


def test_climbing_finds_a_witness(monkeypatch):
    monkeypatch.setattr(movement_oracle, "_PREDICTED", 0)
    monkeypatch.setattr(movement_oracle.MovementOracle, "_by_splitting", None)
    source, model = fitted("softmax")
    gap = 0.99 * moves(source, model, [0]).max()
    assert_confirmed(source, xl.Explainer(model).fairness([0], gap=gap), [0], gap)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_monotone_constraint_is_proved_of_the_probability(solver):
    rows = RNG.normal(size=(300, 8))
    source = XGBClassifier(n_estimators=20, max_depth=3, monotone_constraints=(1,), n_jobs=1)
    source.fit(rows, np.sin(3 * rows[:, 0]) + rows.sum(axis=1) > 0)
    result = xl.Explainer(source, solver).monotonicity(0, gap=0)
    assert result.holds and "never lowers the probability of class 1. This" in result.summary


def test_a_monotone_constraint_that_only_pairs_of_leaves_show():
    rows = RNG.normal(size=(1000, 8))
    rule = {"monotone_constraints": [1] + [0] * 7, "monotone_constraints_method": "advanced"}
    source = LGBMClassifier(n_estimators=30, n_jobs=1, verbose=-1, **rule)
    source.fit(rows, np.sin(3 * rows[:, 0]) + rows.sum(axis=1) > 0)
    assert xl.Explainer(source).monotonicity(0, gap=0).holds
    assert xl.Explainer(source).monotonicity(0, False, gap=0).holds is False


@pytest.mark.parametrize("solver", ["auto", "clingo"])
@pytest.mark.parametrize("name", ["xgboost", "forest of three"])
def test_one_row(name, solver):
    source, model = fitted(name)
    rows = np.array([[1, 1, 2, 0], [0, np.nan, 1, 1]])
    with xl.Explainer(model, solver) as ex:
        for row, most in zip(rows, moves(source, model, [0, 3], rows=rows), strict=True):
            assert ex.fairness([0, 3], row, gap=most).holds
            result = ex.fairness([0, 3], row, gap=0.99 * most)
            assert_confirmed(source, result, [0, 3], 0.99 * most)


@pytest.mark.parametrize("name", ["xgboost", "softmax", "regressor"])
def test_the_rows_affected_and_lifelike_witnesses(name):
    source, model = fitted(name)
    rows = X[:40] + RNG.integers(0, 5, (40, 4)) / 10
    ex = xl.Explainer(model, data=rows)
    for features, direction in [([0, 3], 0), ([2], -1)]:
        each = moves(source, model, features, direction, rows)
        result = ask(ex, features, direction, gap := 0.61 * each.max())
        assert result.details["row positions"] == np.flatnonzero(each > gap).tolist()
        assert_confirmed(source, result, features, gap, direction)
        assert not set(map(tuple, result.witnesses)) & set(map(tuple, rows))
        assert np.array_equal(np.round(result.witnesses, 1), result.witnesses)
        assert str(xl.Result.from_dict(json.loads(json.dumps(result.to_dict())))) == str(result)


@pytest.mark.parametrize("solver", ["auto", "clingo"])
def test_both_instances_keep_to_the_knowledge(solver):
    source, model = fitted("xgboost")
    grid = np.array(all_rows(model.inner.space), float)
    grid = grid[(grid[:, 0] < 3) & ((grid[:, 0] >= 1) | (grid[:, 2] >= 2))]
    alike = (grid[:, None, 1:] == grid[:, 1:]).all(axis=2)
    each = (abs(outputs(source, grid) - outputs(source, grid).T) * alike).max(axis=1)
    with xl.Explainer(model, solver, assume="x.x0 < 2.5 and (x.x0 >= 1 or x.x2 >= 2)") as ex:
        assert each.max() < moves(source, model, [0]).max()
        assert ex.fairness([0], gap=each.max()).holds
        assert_confirmed(source, ex.fairness([0], gap=0.99 * each.max()), [0], 0.99 * each.max())


@pytest.mark.parametrize("gap", [None, 0.5])
def test_a_row_keeps_the_values_that_the_knowledge_relates(gap):
    tree = DecisionTreeClassifier().fit([[20, 0], [40, 0]], [0, 1])
    rows = [[50, 35], [50, 25], [25, 5]]
    ex = xl.Explainer(tree, assume="x.x1 <= x.x0", data=rows)
    assert ex.fairness([0], gap=gap).details["row positions"] == [1, 2]
    assert [ex.fairness([0], row, gap=gap).holds for row in rows] == [True, False, False]


@pytest.mark.parametrize(
    ("family", "solver"), [("dt", "auto"), ("forest", "auto"), ("rf", "auto"), ("dt", "all")]
)
def test_places_of_classes(family, solver):
    model = random_model(3, family, classes=4)
    rows = all_rows(model.inner.space)
    labels = model.predict(rows).reshape(model.inner.space.sizes)
    kept = np.ones(labels.shape, bool)
    kept[:, 0, :, 1] = False
    falls = labels[:, :, None] - labels[:, None]
    falls *= kept[:, :, None] & kept[:, None]
    later = np.sign(np.arange(3) - np.arange(3)[:, None])[:, :, None, None]
    with xl.Explainer(model, solver, assume="x.age > 20 or x.member = 0") as ex:
        for gap, direction in itertools.product([None, 1, 2], [0, 1, -1]):
            wrong = falls * later * direction if direction else abs(falls)
            broken = (wrong > (gap or 0)).any(axis=2)
            result = ask(ex, ["age"], direction, gap)
            assert result.holds == (not broken.any())
            if not result.holds:
                assert abs(np.diff(model.predict(result.witnesses))) > (gap or 0)
        for row, each in list(zip(rows, (abs(falls) > 1).any(axis=2).flat, strict=True))[::7]:
            assert (row[1] <= 20 and row[3]) or ex.fairness("age", row, gap=1).holds != each


@pytest.mark.parametrize("gap", [-0.1, np.nan, np.inf, "0.1", True, 1.5])
def test_a_bad_gap_is_refused(gap):
    with pytest.raises(xl.QueryError, match="gap"):
        xl.Explainer(fitted("tree")[1]).fairness([0], gap=gap)


def test_a_model_with_no_probability_takes_only_whole_gaps():
    with pytest.raises(xl.QueryError, match="no probability"):
        xl.Explainer(random_model(0, "dt")).monotonicity("age", gap=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_missing_values_categories_and_tests_with_two_cuts(seed, searching):
    model = random_model(seed, "boosted")
    truth = model.inner.table.on(model.inner.columns.table(all_rows(model.inner.space)))
    shares = model.inner.body.link(model.inner.body.scores(model.inner.body.trees.reach(truth)))
    shares = shares.astype(float).reshape(model.inner.space.sizes)
    with xl.Explainer(model) as ex:
        claims = [(["size", "colour"], 0, np.ptp(shares, axis=(0, 2)).max())]
        for name, own in [("size", shares[:3]), ("age", shares.swapaxes(0, 1))]:
            claims.append(([name], 1, (np.maximum.accumulate(own) - own).max()))
        for features, direction, most in claims:
            assert ask(ex, features, direction, most).holds
            assert not most or ask(ex, features, direction, np.nextafter(most, 0)).holds is False


def test_the_command_line_and_an_audit_file(tmp_path, capsys):
    source, model = fitted("xgboost")
    model.save(path := str(tmp_path / "model.json"))
    most = moves(source, model, [0]).max()
    assert run(["audit", path, "--fair", "x0", "--increasing", "x0", "--gap", str(most)]) == 0
    file, page = tmp_path / "audit.toml", tmp_path / "audit.html"
    file.write_text(f'[[property]]\nkind = "fairness"\nfeatures = ["x0"]\ngap = {most / 2}')
    assert run(["audit", path, str(file), "--html", str(page)]) == 1
    assert "the probability of class 1 from" in page.read_text()
    assert run(["audit", path, str(file), "--gap", "0.1"]) == 2
    assert "--gap goes with" in capsys.readouterr().err
