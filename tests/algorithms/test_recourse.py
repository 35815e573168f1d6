import itertools
import math
import random
import re

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.algorithms.grids import NAMES, Grid, ordered_model, random_statement
from tests.algorithms.questions import models, some_row
from tests.exhaustive import SOLVERS, Exhaustive, norm
from tests.fuzz import FUZZ
from xailogic.algorithms.counterfactuals import farthest
from xailogic.backends import workspace
from xailogic.solvers import NEVER

NORMS = ("l0", "l1", "l2", "linf")


def distances(points, row, distance, weights):
    moves = abs(points - row) * weights
    if distance == "l0":
        return (moves > 0) @ weights
    return np.linalg.norm(moves, {"l1": 1, "l2": 2, "linf": np.inf}[distance], axis=-1)


@pytest.mark.parametrize("solver", SOLVERS)
def test_constraints_hold_and_no_row_of_a_grid_is_nearer(solver, monkeypatch):
    """The grid is a quarter from every cut, and so from the true optimum in each real."""
    blocked = 0
    for seed in range((40 if solver == "auto" else 12) * FUZZ):
        rng, model = random.Random(f"{seed} {solver}"), ordered_model(seed)
        monkeypatch.setattr(workspace, "_BRANCHED", rng.choice([0, 24]))
        known, parts = random_statement(rng, 1), [random_statement(rng, 1) for _ in range(3)]
        grid = Grid(model, known)
        rows = grid.points[(abs(grid.points - 1) <= 2).all(axis=1)]
        row, distance = rng.choice(rows), NORMS[seed % 4]
        weights, frozen = np.array(rng.choices([1, 1, 0.5, 3], k=4)), rng.randrange(4)
        tests = {part.text.strip("()"): part.test(grid.points.T) for part in parts}
        tests[f"frozen {NAMES[frozen]}"] = grid.points[:, frozen] == row[frozen]
        wanted = (grid.labels != model.predict([row])[0]) & ~np.isnan(grid.points[:, 2])

        def left(texts, wanted=wanted, tests=tests):
            return grid.points[np.all([wanted, *(tests[text.strip("()")] for text in texts)], 0)]  # noqa: B023

        where = " and ".join(part.text for part in parts)
        explainer = xl.Explainer(model, solver, assume=known.text)
        result = explainer.counterfactual(
            row, None, distance, dict(enumerate(weights)), frozen, where
        )
        if result.status == "no-solution":
            blocking = result.details.get("blocked by", [])
            blocked += len(blocking) > 1
            assert not len(left(blocking))
            assert all(len(left(set(blocking) - {text})) for text in blocking)
            continue
        instance = result.instance
        assert result.status == "solved"
        assert result.bound <= result.cost == pytest.approx(result.bound, abs=2e-5)
        assert all(statement.test(instance) for statement in (known, *parts))
        assert instance[frozen] == row[frozen] and all(
            type(v) is int for v in instance[:2] if v not in row
        )
        assert model.predict([instance])[0] != model.predict([row])[0]
        assert result.indices == tuple(np.flatnonzero(row != instance))
        assert result.cost == pytest.approx(distances(np.array(instance), row, distance, weights))
        nearest = distances(left(tests), row, distance, weights).min()
        # A comparison between features can leave a sliver that holds no row of the grid.
        if not re.search(r"x\.\w+ \S+ x\.", f"{known.text} {where}"):
            assert nearest - (distance != "l0") * 0.75 * weights[2:].sum() <= result.cost
        assert result.cost <= nearest + 1e-4
    assert blocked


@pytest.mark.parametrize(
    ("distance", "cost"), [("l0", 1), ("l1", 6), ("l2", math.sqrt(18)), ("linf", 3)]
)
def test_two_features_meet_inside_their_cells(distance, cost):
    explainer, row = xl.Explainer(ordered_model(1)), [0, 0, 10.0, 4.0]
    target = explainer.model.predict([row])[0]
    result = explainer.counterfactual(row, target, distance, where="x.c < x.d")
    assert result.instance[2] < result.instance[3]
    assert result.cost == pytest.approx(cost, abs=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_diverse_counterfactuals_are_each_the_nearest_left(solver):
    for rng, model in models(solver):
        row, distance = some_row(rng, model), rng.choice(NORMS)
        truth = Exhaustive(model, row)
        options = [
            (norm(distance, moves, [1] * len(row)), {i for i, move in enumerate(moves) if move})
            for cells in truth.cells[truth.labels != truth.label]
            if (moves := truth.moves(cells)) is not None
        ]
        found = xl.Explainer(model, solver).counterfactuals(row, 4, distance=distance)
        for result in found:
            assert result.bound == min(cost for cost, _ in options)
            assert (result.bound, set(result.indices)) in options
            assert model.predict([result.instance])[0] != truth.label
            moves = truth.moves(truth.space.cells(model.inner.columns.row(result.instance).point))
            most = max(result.indices, key=moves.__getitem__)
            options = [option for option in options if most not in option[1]]
        assert not options if found.complete else len(list(found)) == 4


@pytest.mark.parametrize("solver", SOLVERS)
def test_robustness_changes_at_the_safe_radius(solver):
    for rng, model in models(solver):
        explainer, row, distance = (
            xl.Explainer(model, solver),
            some_row(rng, model),
            rng.choice(NORMS),
        )
        truth, weights = Exhaustive(model, row), {0: rng.choice([1, 0.3]), 1: rng.choice([1, 4])}
        least = truth.nearest(distance, weights)
        safe = explainer.safe_radius(row, distance, weights)
        assert (safe.status, safe.bound) == ("solved", safe.cost)
        assert safe.cost in ((least, math.nextafter(least, math.inf)) if least else (math.inf,))
        for radius in (least * 0.999, least * 1.001) if least else (math.inf,):
            result = explainer.robustness(row, radius, distance, weights)
            assert (result.status, result.holds) == ("solved", not least or radius < least)
            if not result.holds:
                assert model.predict(result.witnesses)[0] != truth.label
                assert least <= result.cost <= radius
        best = farthest(explainer.workspace.case(row), NEVER)
        assert best.bound == truth.differs[truth.labels == truth.label].sum(axis=1).max()


def test_a_ball_is_closed_and_ends_where_it_says():
    from sklearn.tree import DecisionTreeClassifier

    explainer = xl.Explainer(DecisionTreeClassifier().fit([[-1], [1]], [0, 1]))
    edge = explainer.safe_radius([1]).details["boundary"]["x0"]
    assert explainer.robustness([-1], 1).holds
    assert explainer.robustness([edge + 2**-100], 2**-100).holds is (
        edge + 2**-100 - edge > 2**-100
    )
    assert not explainer.robustness([1], 1).holds


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_target_probability_is_reached_by_the_library_itself(solver):
    from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

    rows = np.array(list(itertools.product(range(4), repeat=3)))
    labels = (rows.sum(axis=1) + np.random.default_rng(0).integers(3, size=64) > 5).astype(int)
    for kind in (RandomForestClassifier, GradientBoostingClassifier):
        source = kind(n_estimators=6, max_depth=2, random_state=0).fit(rows, labels)
        explainer = xl.Explainer(xl.load(source, data=rows), solver)
        chances = source.predict_proba(rows)[:, 1]
        for level in (np.sort(chances)[40], chances.max()):
            result = explainer.counterfactual([0, 0, 0], distance="l0", probability=level)
            assert source.predict_proba([result.instance])[0, 1] >= level
            assert result.cost == (rows[chances >= level] > 0).sum(axis=1).min()
            assert result.prediction == 0
        higher = np.nextafter(chances.max(), 1)
        assert not explainer.counterfactual([0, 0, 0], probability=higher).holds


@pytest.mark.parametrize("where", ["x.c < x.d", "x.c < 0"])
def test_a_distance_that_overflows_is_refused_and_not_called_impossible(where):
    explainer = xl.Explainer(ordered_model(1))
    with pytest.raises(xl.LimitError, match="past a distance"):
        explainer.counterfactual([0, 0, 1e308, -1e308], distance="l2", where=where)


@pytest.mark.parametrize("distance", ["l0", "l1"])
def test_a_huge_weight_is_refused_and_not_capped(distance):
    tree = DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1])
    with pytest.raises(xl.LimitError, match="past a distance"):
        xl.Explainer(tree).counterfactual([0.0], distance=distance, weights={0: 1e200})


def test_a_probability_of_a_diverged_model_is_refused():
    rows, labels = load_digits(return_X_y=True)
    diverged = GradientBoostingClassifier(n_estimators=20, learning_rate=1.0, random_state=0)
    explainer = xl.Explainer(diverged.fit(rows[:, 20:22], labels))
    with pytest.raises(xl.LimitError, match="diverged"):
        explainer.counterfactual(rows[0, 20:22], target=1, probability=0.6)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "sklearn"])
def test_printed_answers_and_witnesses_pass_through_the_library(library):
    """With three classes, missing values, and the library's own rounding of its inputs."""
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from xgboost import XGBClassifier

    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 4)) * [1, 1e-4, 1e5, 1]
    labels = np.digitize(rows @ [1, 1e4, 1e-5, 0] + rng.normal(size=200), [-1, 1])
    rows[::7, 0] = math.nan
    source = {
        "xgboost": XGBClassifier(n_estimators=5, max_depth=3),
        "lightgbm": LGBMClassifier(n_estimators=5, max_depth=3, verbose=-1),
        "sklearn": RandomForestClassifier(5, max_depth=3, random_state=0),
    }[library].fit(rows, labels)
    explainer = xl.Explainer(xl.load(source, data=rows))
    for row, distance in zip(rows[:12], itertools.cycle(NORMS)):
        for result in explainer.counterfactuals(row, 2, distance=distance, where="x[3] <= u[3]"):
            printed = row.copy()
            for index, (_, _, value) in zip(result.indices, result.table()[1:], strict=True):
                printed[index] = float(value)
            assert source.predict(np.array([printed]))[0] != source.predict(row[None])[0]
    for result in (explainer.fairness([0, 3]), explainer.monotonicity(1, increasing=False)):
        assert source.predict(np.array(result.witnesses)).tolist() == result.details["classes"]
