"""Answers keep their class in float32 and in a spreadsheet, by the library's own `predict`."""

import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xailogic as xl
from tests.exhaustive import SOLVERS, stored
from tests.fuzz import FUZZ
from xailogic.features.conditions import Condition
from xailogic.models.model import altered

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(900, 4)).round(2)
LABELS = (ROWS.sum(axis=1) + RNG.normal(size=900) > 0).astype(int)
SOURCES = {
    # Its thresholds are values of the data, so many a row has one that float32 moves across.
    "histogram": HistGradientBoostingClassifier(max_iter=8, max_depth=3),
    "scaled": make_pipeline(
        StandardScaler(), RandomForestClassifier(7, max_depth=4, random_state=0)
    ),
}


def labels_of_copies(source, instance):
    copies = np.array([instance, *np.transpose([stored(value) for value in instance])])
    return {*source.predict(copies).tolist(), source.predict(np.float32([instance])).item()}


def stumps(*cuts):
    """A tree whose class flips at each cut of its first feature."""
    points = [[n, 0] for n in range(len(cuts) + 1)]
    model = xl.load(DecisionTreeClassifier().fit(points, [n % 2 for n in range(len(points))]))
    ranks = sorted(model.inner.conditions)
    moved = [Condition(0, (cuts[ranks.index(old)],), old.below) for old in model.inner.conditions]
    return altered(model, conditions=tuple(moved))


@pytest.mark.parametrize("name", SOURCES)
def test_every_kind_of_instance_keeps_its_class_or_says_that_it_needs_float64(name):
    source = SOURCES[name].fit(ROWS, LABELS)
    ex = xl.Explainer(source)
    for row, norm in zip(ROWS[: 12 * FUZZ], itertools.cycle(["l0", "l1", "l2", "linf"])):
        nearest = ex.counterfactual(row, distance=norm)
        moves = abs(nearest.instance - row)
        order = {"l0": 0, "l1": 1, "l2": 2, "linf": np.inf}[norm]
        assert nearest.cost == pytest.approx(np.linalg.norm(moves, order), rel=1e-12)
        safe = ex.safe_radius(row, norm)
        assert safe.cost <= nearest.cost * (1 + 1e-12)
        others = [ex.robustness(row, 5, norm), ex.fairness([0, 1, 2], row), *ex.contrasts(row, 2)]
        for result in [nearest, safe, *others]:
            if result.instance is not None:
                is_steady = labels_of_copies(source, result.instance) == {1 - result.prediction}
                assert source.predict([result.instance]) == 1 - result.prediction
                assert is_steady != ("float64" in result.summary)
                assert is_steady or result is nearest or result is safe
    for result in [ex.fairness([0]), ex.monotonicity(1, False), ex.check_rule("x[0] > 1", then=1)]:
        for witness, label in zip(result.witnesses, result.details["classes"], strict=True):
            assert labels_of_copies(source, witness) == {label}
    found = ex.query("Full(x) and Pos(x)").values["x"]
    assert labels_of_copies(source, found) == {1}


def test_a_value_of_the_row_that_float32_moves_is_allowed_for():
    """The class is 1 where a <= 0.1 and b > 0.5, or where b > 1.5. In float32, 0.1 is above 0.1."""
    points = list(itertools.product([0, 1], [0, 1, 2]))
    model = xl.load(DecisionTreeClassifier().fit(points, [b - a > 0 for a, b in points]))
    tests = [c._replace(cuts=(0.1,)) if c.feature == 0 else c for c in model.inner.conditions]
    for solver in SOLVERS:
        ex = xl.Explainer(altered(model, conditions=tuple(tests)), solver)
        nearest = ex.counterfactual([0.1, 0], distance="l1")
        assert nearest.instance == [0.1, pytest.approx(0.5)]
        assert nearest.needs_type == "float64" and "float64" in nearest.summary
        assert next(ex.contrasts([0.1, 0])).instance[1] > 1.5


def test_a_cell_too_narrow_for_float32_is_nearest_but_no_witness_unless_it_is_the_only_one():
    sliver = 0.3, 0.3 + 1e-12
    ex = xl.Explainer(stumps(*sliver, 2.0))
    assert ex.robustness([0, 0], 3).instance[0] == pytest.approx(2)
    assert ex.check_rule(then=0).witnesses[0][0] > 2
    assert max(witness[0] for witness in ex.fairness([0]).witnesses) > 2
    nearest = [ex.counterfactual([0, 0], distance="l1"), ex.safe_radius([0, 0])]
    for result in [*nearest, ex.robustness([0, 0], 1)]:
        assert sliver[0] < result.instance[0] <= sliver[1] and "float64" in result.summary
    assert xl.check(xl.certify(ex, nearest)).holds


def test_a_limit_of_the_user_is_met_exactly():
    ex = xl.Explainer(stumps(0.5))
    for norm, where in itertools.product(["l0", "l1"], ["x[0] >= 0.7", "x[0] = 0.7"]):
        result = ex.counterfactual([0.2, 0], distance=norm, where=where)
        assert result.instance[0] == 0.7 and "exactly" not in result.summary


@pytest.mark.parametrize("cut", [0.0, 0.1, 0.7, 2.5, -1e-5, 16777217.0])
def test_whatever_meets_a_printed_bound_stays_on_its_side(cut):
    ex = xl.Explainer(stumps(cut))
    for value in (cut - 100, cut + 100):
        (text,) = ex.reason([value, 0]).conditions()
        operator, bound = text.split()[1:]
        assert operator == ("<=" if value < cut else ">=")
        assert {copy > cut for copy in stored(float(bound))} == {value > cut}


def test_a_safe_radius_is_the_first_that_is_not_robust():
    ex = xl.Explainer(DecisionTreeClassifier().fit([[0.1], [0.4]], [0, 1]))
    results = []
    for value, norm in zip(np.arange(-3, 3, 0.13).round(2), itertools.cycle(["linf", "l1", "l2"])):
        results.append(safe := ex.safe_radius([value], norm))
        assert not ex.robustness([value], safe.cost, norm).holds
        assert ex.robustness([value], math.nextafter(safe.cost, 0), norm).holds
        assert float(re.search(r"below ([\d.e-]+)", safe.summary)[1]) <= safe.cost
    assert xl.check(xl.certify(ex, results[::4])).holds


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_probability_adds_to_the_target(solver):
    rows, labels = load_wine(return_X_y=True)
    rows = np.column_stack([np.digitize(c, np.quantile(c, [0.3, 0.5, 0.7])) for c in rows.T[:4]])
    grid = np.array(list(itertools.product(range(4), repeat=4)))
    for source, classes in [
        (RandomForestClassifier(5, max_depth=3, random_state=0), labels),
        (DecisionTreeClassifier(max_depth=3, random_state=0), labels),
        (HistGradientBoostingClassifier(max_iter=5, max_depth=2), labels % 2),
    ]:
        ex = xl.Explainer(xl.load(source.fit(rows, classes), data=rows), solver)
        for row, level in zip(rows[:3], (0.1, 0.3, 0.6), strict=True):
            good = (source.predict(grid) == 1) & (source.predict_proba(grid)[:, 1] >= level)
            result = ex.counterfactual(row, target=1, probability=level)
            assert result.holds == good.any()
            if result.holds:
                assert result.instance in grid[good].tolist()
                assert result.cost == (grid[good] != row).sum(axis=1).min()
        assert solver != "auto" or xl.check(xl.certify(ex, result)).holds


@pytest.mark.parametrize("kind", ["reason", "probable_reason", "inflated_reason"])
def test_a_float32_row_behind_a_scaler_meets_its_own_rule(kind):
    table = pd.DataFrame(
        itertools.product(range(5), "ensw", "abc"), columns=["age", "city", "plan"]
    )
    rows = pd.get_dummies(table, dtype=float)
    source = make_pipeline(StandardScaler(), XGBClassifier(n_estimators=12))
    source.fit(rows, table.age + 2 * rows.city_n + rows.plan_b > 3)
    rows = rows.astype("float32")
    ex = xl.Explainer(source, data=rows)
    for number in range(len(rows)):
        conditions = getattr(ex, kind)(rows.iloc[[number]]).conditions()
        assert all(rows.eval(text.replace(" = ", " == "))[number] for text in conditions)
