"""Answers over real numbers: against SciPy's optimiser, and the source's predict at the corners."""

import itertools
import json
import pickle
from functools import cache

import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import xailogic as xl
from tests.linear.tables import loans, pipeline
from xailogic.cli import run

TABLE, KINDS = load_wine(return_X_y=True)
TABLE = TABLE[:, [0, 1, 3, 6, 9, 12]]


@cache
def wine(function=None, classes=2):
    steps = FunctionTransformer(function), StandardScaler(), LogisticRegression()
    source = make_pipeline(*steps).fit(TABLE, KINDS if classes == 3 else KINDS == 1)
    return source, xl.load(source, TABLE)


def by_hand(weights, intercept):
    source = LogisticRegression().fit(np.eye(2), [0, 1])
    source.coef_, source.intercept_ = np.array([weights], float), np.array([intercept], float)
    return xl.Explainer(xl.load(source, ranges={"x0": (0, 1), "x1": (0, 1)}))


@pytest.mark.parametrize("model", [(), (np.log,), (None, 3)])
@pytest.mark.parametrize("kind", ["float64", "float32"])
def test_rules_hold_at_their_corners(model, kind):
    source, loaded = wine(*model)
    ex = xl.Explainer(loaded)
    for row in TABLE[::30].astype(kind):
        for result in (ex.reason(row), ex.inflated_reason(row)):
            ends = [result.scope[name].range for name in result.names]
            for index, extent in zip(result.indices, result.rule, strict=True):
                ((low, high),) = extent.intervals
                ends[index] = np.nextafter(low, np.inf), high
            corners = np.array(list(itertools.product(*ends)), kind)
            assert set(source.predict(corners)) == {result.prediction}


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize("where", [None, "x.x0 + x.x1 >= 0"])
def test_the_nearest_is_what_scipy_finds(norm, where):
    """A constraint that always holds takes the question from the closed form to the search."""
    source, model = wine()
    ex, spreads, (low, high) = xl.Explainer(model), TABLE.std(axis=0), model.inner.linear.ranges
    for row in TABLE[::40]:
        found = ex.counterfactual(row, None, norm, dict(enumerate(1 / spreads)), where=where)
        score = source.decision_function([row]).item()
        slopes = -np.sign(score) * source[-1].coef_[0]
        room = np.where(slopes > 0, high - row, row - low) / spreads
        bounds, gains = [(0, own) for own in room], abs(slopes)
        if norm == "l2":
            enough = {"type": "ineq", "fun": lambda z, g=gains, s=score: g @ z - abs(s)}
            least = (
                minimize(lambda z: z @ z, room, bounds=bounds, constraints=enough, tol=1e-12).fun
                ** 0.5
            )
        elif norm == "l1":
            least = linprog(np.ones(6), [-gains], [-abs(score)], bounds=bounds).fun
        else:
            rows = np.vstack([np.c_[np.eye(6), -np.ones(6)], [*-gains, 0]])
            least = linprog(
                [0] * 6 + [1], rows, [0] * 6 + [-abs(score)], bounds=[*bounds, (0, None)]
            ).fun
        assert found.final and found.cost == pytest.approx(least, rel=1e-5)
        assert source.predict([found.instance]) != source.predict([row])


def test_the_nearest_along_a_logarithm():
    source, model = wine(np.log)
    row, spreads = TABLE[5], TABLE.std(axis=0)
    found = xl.Explainer(model).counterfactual(row, None, "l2", dict(enumerate(1 / spreads)))
    bounds = ((model.inner.linear.ranges - row) / spreads).T
    flips = {"type": "ineq", "fun": lambda z: source.decision_function([row + z * spreads])}
    local = minimize(lambda z: z @ z, np.zeros(6), bounds=bounds, constraints=flips, tol=1e-12)
    assert found.final and found.cost <= local.fun**0.5 * (1 + 1e-5)
    assert source.predict([found.instance]) != source.predict([row])


@pytest.mark.parametrize("function", [None, np.sqrt])
def test_a_margin_holds_at_its_corners_and_costs_no_more_than_it_must(function):
    source, model = wine(function)
    found = xl.Explainer(model).counterfactual(TABLE[5], distance="l1", margin=0.05)
    signs = np.array(list(itertools.product([-1, 1], repeat=6)))
    assert set(source.predict(found.instance + 0.05 * signs)) == {True}
    assert set(source.predict(found.instance + 0.0501 * signs)) == {True, False}


def test_the_ranges_are_printed_and_a_row_outside_widens_them():
    ex = by_hand([1, 1], -1.2)
    assert "x0 from 0 to 1" in str(ex.reason([0.5, 0.1]))
    wider = ex.counterfactual([3.0, 0.5])
    assert wider.scope["x0"].range == (0, 3) and "x0 from 0 to 3" in str(wider)
    assert xl.Result.from_dict(json.loads(json.dumps(wider.to_dict()))).scope["x0"].range == (0, 3)
    assert ex.reason([0.5, 0.1]).scope["x0"].range == (0, 1)
    with pytest.raises(xl.DataError, match="x0"):
        ex.reason([1e200, 0.5])


def test_nothing_is_claimed_within_the_band():
    ex = by_hand([1, 1], -1)
    on_the_boundary = ex.reason([0.25, 0.75])
    assert on_the_boundary.holds is None and "not certain" in on_the_boundary.summary
    # With x0 = 0, the corner x1 = 1 is a tie, so x0 alone is not proved to be a reason.
    near = ex.reason([0.0, 0.5])
    assert near.features == ("x0", "x1") and not near.final and "rounding" in near.summary
    assert ex.counterfactual([0.0, 0.5], frozen="x0").holds is None
    assert ex.reason([0.5, 0.5 + 1e-9]).final
    assert ex.reason(np.float32([0.5, 0.5 + 1e-7])).holds is None


def test_batches_pickles_and_the_command_line(tmp_path, capsys):
    (rows, _), source = loans(), pipeline()
    ex = pickle.loads(pickle.dumps(xl.Explainer(source, data=rows)))
    changed = [own.instance for own in ex.explain_many(rows[:20], "counterfactual")]
    after = source.predict(type(rows)(changed, columns=rows.columns))
    assert (after != source.predict(rows[:20])).all()
    assert "A linear model" in str(
        xl.html_report(ex.model, ex.explain_many(rows[:2], "inflated_reason"))
    )
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(source))
    rows.to_csv(tmp_path / "rows.csv", index=False)
    files = [str(tmp_path / "model.pkl"), str(tmp_path / "rows.csv")]
    ranges = ["--ranges", "age=18:99,income=0:500", "--ranges", "debt=0:1"]
    assert (
        run(["explain", *files, "--trust-pickle", "--kind", "relevant", "--rows", "1", *ranges])
        == 0
    )
    assert "age from 18 to 99, income from 0 to 500" in capsys.readouterr().out


@pytest.mark.parametrize(
    "work",
    [
        lambda model: xl.translate(model, "dt"),
        lambda model: xl.translate(model, "dnf"),
        lambda model: xl.Explainer(model, via="brt"),
        lambda model: xl.Explainer(model).rectify("x.x0 > 13", True),
        lambda model: xl.Explainer(model).count("Full(x) and Pos(x)"),
        lambda model: xl.Explainer(model).query("exists x: Full(x) and Pos(x)"),
    ],
)
def test_what_needs_cells_is_refused_with_the_way_around(work):
    with pytest.raises(xl.XailogicError, match=r"finitely many cells.*KBinsDiscretizer"):
        work(wine()[1])


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_a_change_of_category_brings_no_noise_in_the_numbers(norm):
    """With these weights, no move of the numbers is as good as another home."""
    (rows, _), source = loans(), pipeline()
    ex, weights = xl.Explainer(xl.load(source, rows)), {"age": 99, "income": 99, "debt": 999}
    found = [ex.safe_radius(rows.iloc[n], norm, weights) for n in range(25)]
    at_one = [result for result in found if abs(result.radius - 1) < 1e-4]
    assert at_one and all(result.radius == 1 for result in at_one)
    assert all(result.features == ("home",) for result in at_one)
