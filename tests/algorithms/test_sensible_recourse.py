"""Recourse with a population, linear terms and margins, against every row of a small grid."""

import itertools
import math
import random
from dataclasses import replace

import numpy as np
import pytest

import xailogic as xl
from tests.exhaustive import SOLVERS
from tests.fuzz import FUZZ
from tests.random_models import FAMILIES, random_model
from xailogic.backends.branch_and_bound.oracle import BranchingOracle
from xailogic.backends.oracle import Cheapest
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.features.intake import Intake
from xailogic.models.model import altered
from xailogic.solvers.deadline import OutOfTime

AXES = [range(-2, 5), np.arange(-10, 26) / 10, range(4), [0, 1]]
GRID = np.array(list(itertools.product(*AXES)))
ORDERS = {"l1": 1, "l2": 2, "linf": np.inf}
WHERE = {
    None: lambda x, u: x[0] == x[0],
    "x.b <= 1.5 * u.b + 0.2": lambda x, u: 20 * x[1] <= 30 * u[1] + 4 + 1e-9,
    "x.b <= 0.4 * x.a": lambda x, u: x[1] <= 0.4 * x[0] + 1e-9,
    "x.a + 2 * x.b + x.d > u.a + 1": lambda x, u: x[0] + 2 * x[1] + x[3] > u[0] + 1 + 1e-9,
    "x.a = 2 * x.c or x.b + 0.5 < x.c": lambda x, u: (x[0] == 2 * x[2]) | (x[1] + 0.51 < x[2]),
    "0 <= x.a - x.c <= 1": lambda x, u: (x[2] <= x[0]) & (x[0] <= x[2] + 1),
}


def model_of(seed):
    """Over an integer, tenths, a real that the data holds in whole numbers, and a Boolean."""
    features = (Feature("a", integer=True), Feature("b"), Feature("c"), Feature("d", "boolean"))
    cuts = [(0, 0.0), (0, 2.0), (1, 0.33), (1, 1.25), (2, 0.5), (2, 7.0), (3, 0.0)]
    conditions = tuple(Condition(f, (cut,)) for f, cut in cuts)
    model = random_model(seed, FAMILIES[seed % len(FAMILIES)], classes=2 + seed % 2)
    return altered(model, features=features, conditions=conditions)


def cases(solver, count):
    for seed in range((count if solver == "auto" else count // 6) * FUZZ):
        rng, model = random.Random(f"{seed} {solver}"), model_of(seed)
        row = rng.choice(GRID)
        yield rng, model, row, model.predict(GRID) != model.predict([row])[0]


@pytest.mark.parametrize("solver", SOLVERS)
def test_no_row_in_the_range_and_precision_of_the_data_is_nearer(solver):
    spreads = np.array([*GRID.std(axis=0)[:3], 1])
    for rng, model, row, wanted in cases(solver, 36):
        norm, where = rng.choice(["l0", "l0", *ORDERS]), rng.choice(list(WHERE))
        weights = rng.choice([{}, {"a": 0.3}])
        ex = xl.Explainer(model, solver, data=GRID)
        result = ex.counterfactual(row, distance=norm, weights=weights, where=where)
        allowed = GRID[wanted & WHERE[where](GRID.T, row)]
        assert result.final and result.holds == bool(len(allowed))
        assert "data's range" in result.scope_line
        if not result.holds:
            continue
        assert result.instance in allowed.tolist()
        scales = np.array([weights.get("a", 1 / spreads[0]), *1 / spreads[1:]])
        moves = abs(np.array([result.instance, *allowed]) - row) * scales
        if norm == "l0":
            costs = (moves > 0) @ [weights.get("a", 1), 1, 1, 1]
            assert moves[0].sum() == pytest.approx(moves[costs == costs.min()].sum(axis=1).min())
        else:
            costs = np.linalg.norm(moves, ORDERS[norm], axis=1)
        assert [result.cost, costs[0]] == pytest.approx([costs.min()] * 2)
        if solver == "auto" and where in list(WHERE)[:2]:
            assert xl.check(xl.certify(ex, result)).holds


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_fewest_changes_move_least_without_data_too(solver):
    sides = [range(-2, 5), [0.33, 1.25], [0.5, 7], [0, 1]]
    for _, model, row, _ in cases(solver, 30):
        near = [
            {v, *(cut + step for cut in own for step in (-1e-7, 1e-7))}
            for v, own in zip(row, sides, strict=True)
        ]
        points = np.array(list(itertools.product(sides[0], near[1], near[2], sides[3])))
        moves = abs(points[model.predict(points) != model.predict([row])[0]] - row)
        result = xl.Explainer(model, solver).counterfactual(row)
        assert result.holds == bool(len(moves))
        if result.holds:
            fewest = moves[(moves > 0).sum(axis=1) == result.cost]
            assert result.cost == (moves > 0).sum(axis=1).min()
            moved = abs(result.instance - row).sum()
            assert moved == pytest.approx(fewest.sum(axis=1).min(), abs=1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_class_holds_throughout_the_margin(solver):
    for rng, model, row, wanted in cases(solver, 24):
        margin, norm = rng.choice([0.2, 0.55]), rng.choice(["l0", "l1"])
        widths = margin * GRID.std(axis=0) * [1, 1, 1, 0]
        widths[0] = math.floor(widths[0])
        # No box is wider than two cells, so its corners and middles meet every cell that it does.
        for shift in itertools.product(*({-w, 0, w} for w in widths)):
            wanted &= model.predict(GRID + shift) != model.predict([row])[0]
        result = xl.Explainer(model, solver, data=GRID).counterfactual(
            row, None, norm, margin=margin
        )
        assert result.final and result.holds == wanted.any()
        if result.holds:
            moves = abs(GRID[wanted] - row) / [*GRID.std(axis=0)[:3], 1]
            assert result.instance in GRID[wanted].tolist()
            assert result.cost == pytest.approx((moves > 0 if norm == "l0" else moves).sum(1).min())


@pytest.mark.parametrize("value", [math.inf, -math.inf])
@pytest.mark.parametrize("where", ["x.b <= 0.4 * x.a", "x.a = 2 * x.c or x.b + 0.5 < x.c"])
def test_an_infinite_value_moves_if_a_relation_needs_it(where, value):
    kept = GRID[GRID[:, 1] == 0] + [0, value, 0, 0]
    points = np.vstack([GRID, kept])
    for rng, model, row, _ in cases("auto", 8):
        features = tuple(replace(f, intake=Intake(infinite=True)) for f in model.features)
        model, row = altered(model, features=features), np.add(row, [0, value, 0, 0])
        wanted = (model.predict(points) != model.predict([row])[0]) & WHERE[where](points.T, row)
        frozen = rng.choice([[], ["b"]])
        wanted &= (points[:, 1] == value) | (not frozen)
        result = xl.Explainer(model, data=GRID).counterfactual(row, where=where, frozen=frozen)
        assert result.final and result.cost == min((points[wanted] != row).sum(1), default=None)
        assert result.instance is None or result.instance in points[wanted].tolist()


@pytest.mark.parametrize("solver", SOLVERS)
def test_rules_and_knowledge_take_linear_terms(solver):
    whole = "x.b in {0, 1, 2} and -2 <= x.a <= 4 and x.c in {0, 1, 2, 3}"
    points = GRID[np.isin(GRID[:, 1], [0, 1, 2])]
    for rng, model, _, _ in cases(solver, 24):
        known, when = rng.sample([text for text in WHERE if text and "u." not in text], 2)
        when, meets = rng.choice(
            [(when, WHERE[when]), ("x.a + x.b + x.c > 5", lambda x, u: x[:3].sum(0) > 5)]
        )
        rows = points[WHERE[known](points.T, None) & meets(points.T, None)]
        ex = xl.Explainer(model, solver, assume=f"{whole} and ({known})")
        result = ex.check_rule(when, never=model.classes[0])
        assert result.holds == (not len(rows) or model.classes[0] not in model.predict(rows))
        assert result.holds or result.witnesses[0] in rows.tolist()
        admitted = points[WHERE[known](points.T, None)]
        outcomes = np.column_stack([admitted[:, 1:], model.inner.decide(admitted)])
        fair = len(np.unique(outcomes, axis=0)) == len(np.unique(admitted[:, 1:], axis=0))
        assert ex.fairness(["a"]).holds == fair


def test_a_strict_relation_still_holds_in_float32():
    model = model_of(1)
    ex, row = xl.Explainer(model), [0, 100.0, 20.0, 0]
    moved = ex.counterfactual(row, model.predict([row])[0], "l2", where="x.b < x.c").instance
    (witness,) = ex.check_rule("x.b < x.c", never=model.predict([moved])[0]).witnesses
    assert all(np.float32(x[1]) < np.float32(x[2]) for x in (moved, witness))


def test_what_blocks_an_answer_may_be_the_data():
    ex, row = xl.Explainer(model := model_of(1), data=GRID), GRID[0]
    result = ex.counterfactual(row, model.predict([row])[0], where="x.b > 3")
    assert result.blocked_by == ["x.b > 3", "the data's values"]
    assert xl.check(xl.certify(model, result)).holds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "x.a * x.b < 1"}, "only one factor"),
        ({"where": '2 * x.a < "many"'}, "expected a finite number"),
        ({"where": "2 * y.a < 1"}, "means nothing"),
        ({"margin": -1}, "margin must be"),
        ({"margin": "wide"}, "margin must be"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(xl.QueryError, match=message):
        xl.Explainer(model_of(1)).counterfactual(GRID[0], **options)


def test_a_proved_count_stays_solved_when_its_ties_take_too_long(monkeypatch):
    row = np.loadtxt("examples/demo/rows.csv", delimiter=",", skiprows=1)[1]
    exact = xl.Explainer("examples/demo/model.json").counterfactual(row)
    monkeypatch.setattr("xailogic.algorithms.counterfactuals._TIE_SECONDS", 0)
    monkeypatch.setattr("xailogic.algorithms.counterfactuals._TIE_FACTOR", 0)
    hurried = xl.Explainer("examples/demo/model.json").counterfactual(row)
    assert (hurried.status, hurried.cost) == ("solved", exact.cost)
    assert "not ruled out" in hurried.summary and "not ruled out" not in exact.summary


def test_counts_that_were_ruled_out_are_the_bound_when_time_runs_out(monkeypatch):
    row = np.loadtxt("examples/demo/rows.csv", delimiter=",", skiprows=1)[1]
    find_few = BranchingOracle._few_changes

    def only_one(self, region, wanted, most, costs, deadline):
        if most > 1:
            raise OutOfTime
        return find_few(self, region, wanted, most, costs, deadline)

    monkeypatch.setattr(BranchingOracle, "_few_changes", only_one)
    monkeypatch.setattr(BranchingOracle, "cheapest", lambda *_: Cheapest(None, 0.0, final=False))
    result = xl.Explainer("examples/demo/model.json").counterfactual(row)
    assert (result.status, result.bound) == ("unknown", 2)
