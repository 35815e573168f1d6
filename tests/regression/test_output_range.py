import copy
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import xailogic as xl
from tests.regression.prices import (
    GRID,
    LEARNERS,
    PRICES,
    ROWS,
    explainer,
    fitted,
    predicted,
    xgboost,
)
from xailogic.algorithms import extremes
from xailogic.certificates.document import Certificate
from xailogic.solvers.deadline import OutOfTime

BOX = " and ".join(f"x.x{n} >= 0 and x.x{n} <= 4" for n in range(4))
CONDITIONS = {
    None: np.ones(len(GRID), bool),
    "x.x0 <= 1 and x.x2 >= 3": (GRID[:, 0] <= 1) & (GRID[:, 2] >= 3),
    f"x.x0 < x.x1 and (x.x2 = 0 or x.x3 = 1) and {BOX}": (GRID[:, 0] < GRID[:, 1])
    & ((GRID[:, 2] == 0) | (GRID[:, 3] == 1)),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_the_range_is_that_of_brute_force_and_has_a_certificate(name):
    source, ex = fitted(name), explainer(fitted(name))
    for when, inside in CONDITIONS.items():
        result, outputs = ex.output_range(when), predicted(source, GRID[inside])
        assert result.exact and (result.low, result.high) == (outputs.min(), outputs.max())
        assert predicted(source, result.witnesses).tolist() == [result.low, result.high]
        assert str(xl.Result.from_dict(json.loads(json.dumps(result.to_dict())))) == str(result)
    result = ex.output_range("x.x0 <= 1")
    (claim,) = xl.check(xl.certify(ex, result)).claims
    assert f"{result.low!r} <= price <= {result.high!r}".replace(".0 ", " ") in claim.statement


@pytest.mark.parametrize("seed", range(6))
def test_sums_that_differ_only_by_rounding_are_told_apart(seed):
    """With a large base and tiny leaves, nearly every point lies in the rounding band."""
    noise = np.random.default_rng(seed).normal(0, 0.4, len(ROWS))
    source = xgboost(n_estimators=30, base_score=1e6).fit(ROWS, 1e6 + noise)
    result, outputs = explainer(source).output_range(), predicted(source, GRID)
    assert (result.low, result.high) == (outputs.min(), outputs.max())


def test_every_solver_finds_the_same_range():
    result = explainer(fitted("tree"), solver="all").output_range("x.x0 <= 2")
    outputs = predicted(fitted("tree"), GRID[GRID[:, 0] <= 2])
    assert (result.solver, result.low, result.high) == ("all", outputs.min(), outputs.max())


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("learner", [GradientBoostingClassifier, RandomForestClassifier])
def test_a_classifier_has_the_range_of_a_probability(learner, count):
    labels = np.argsort(np.argsort(PRICES)) * count // len(PRICES)
    source = learner(n_estimators=3, max_depth=2, random_state=0).fit(ROWS, labels)
    ex = xl.Explainer(source)
    for label, chances in enumerate(source.predict_proba(GRID).T):
        result = ex.output_range(label=label)
        assert [result.low, result.high] == pytest.approx([chances.min(), chances.max()], 1e-12)
        if count == 2:
            assert xl.check(xl.certify(ex, result)).holds


def test_instances_keep_to_the_groups_of_dummies():
    def coded(rows):
        frame = pd.DataFrame({"town": pd.Categorical(rows[:, 0], range(5)), "age": rows[:, 1]})
        return pd.get_dummies(frame, dtype=int)

    source = xgboost(max_depth=1, n_estimators=20).fit(coded(ROWS), PRICES)
    result, outputs = (
        xl.Explainer(source, data=coded(ROWS)).output_range(),
        source.predict(coded(GRID)),
    )
    assert (result.low, result.high) == (outputs.min(), outputs.max())
    assert xl.Explainer(source).output_range().high > result.high


def test_a_search_that_is_cut_short_brackets_the_range(monkeypatch):
    calls, test = iter(range(1000)), extremes._Search.test

    def out_of_time_after_one_step(search, level, deadline):
        if (search.cells is not None and level == search.level) or next(calls) > 4:
            raise OutOfTime
        test(search, level, deadline)

    monkeypatch.setattr(extremes._Search, "test", out_of_time_after_one_step)
    result, outputs = (
        explainer(fitted("xgboost")).output_range(),
        predicted(fitted("xgboost"), GRID),
    )
    assert result.status == "feasible" and not result.exact and "Time ran out" in result.summary
    assert result.low_bound <= outputs.min() <= result.low
    assert result.high <= outputs.max() <= result.high_bound


def test_an_audit_gates_on_the_range(tmp_path):
    highest, path = predicted(fitted("xgboost"), GRID).max(), tmp_path / "audit.toml"
    table = '[[property]]\nkind = "output_range"\n{}\n'
    keys = [
        f"at_most = {highest}",
        f"at_most = {highest - 0.001}",
        'when = "x.x0 < 0 and x.x0 > 1"',
    ]
    path.write_text("".join(map(table.format, keys)))
    assert [r.holds for r in explainer(fitted("xgboost")).audit(path)] == [True, False, None]


@pytest.mark.parametrize("end, shift", [("low", 0.01), ("high", -0.01)])
def test_a_certificate_of_a_narrower_range_is_rejected(end, shift):
    ex = explainer(fitted("xgboost"))
    (claim,) = copy.deepcopy(xl.certify(ex, ex.output_range()).claims)
    before = repr(claim["range"][end])
    claim["range"][end] += shift
    rule = claim["claim"]["question"]
    rule["never"] = [rule["never"][0].replace(before, repr(claim["range"][end]))]
    assert "the proof of the rule fails" in xl.check(Certificate(ex.model, (claim,))).summary
