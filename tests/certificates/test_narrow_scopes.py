"""Certificates about float32 rows and about dummy columns, judged by the source's own predict."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.certificates.helpers import resealed
from xailogic.certificates.core import float32
from xailogic.prover.proofs import as_checked


def float32_source(name):
    rng = np.random.default_rng(0)
    rows = (rng.normal(50, 20, (300, 3)) * [1, 100, 0.01]).astype(np.float32)
    boosted = HistGradientBoostingClassifier(max_iter=4, max_depth=3)
    source = {
        "boosted": boosted,
        "scaled": make_pipeline(StandardScaler(), DecisionTreeClassifier(max_depth=4)),
        "both": make_pipeline(StandardScaler(), boosted),
    }[name]
    return source.fit(rows, rows[:, 0] + rows[:, 1] / 100 + rows[:, 2] * 100 > 150), rows


@pytest.mark.parametrize("name", ["boosted", "scaled", "both"])
def test_answers_about_float32_rows_are_certified_in_float32(name):
    source, rows = float32_source(name)
    explainer = xl.Explainer(source)
    for row in rows[:2]:
        nearest = explainer.counterfactual(row, distance="l1")
        assert nearest.scope.number_type == "float32"
        answers = [nearest, explainer.safe_radius(row), explainer.robustness(row, 0.01)]
        answers += [explainer.inflated_reason(row), explainer.principal_reasons(row)]
        answers.append(xl.Result.from_dict(explainer.counterfactual(row).to_dict()))
        verdict = xl.check(xl.certify(explainer, answers), model=source)
        assert verdict.holds and "rounded to float32" in verdict.claims[0].scope
        assert xl.check(xl.certify(source, answers[3:])).holds


@pytest.mark.parametrize("name", ["boosted", "scaled", "both"])
def test_the_checker_reads_float32_as_the_source_does_beside_every_cut(name):
    source, rows = float32_source(name)
    model = as_checked(xl.load(source))
    moved = float32._moved_model(model, (0, 1, 2), (0, 1, 2))
    points = []
    for condition, row in product(model.conditions, rows[:6].astype(float)):
        for cut, steps in product(condition.cuts, np.arange(-3, 3, 0.25)):
            points.append(row.copy())
            points[-1][condition.feature] = cut + steps * float(np.spacing(np.float32(cut)))
    expected = source.predict(np.array(points, np.float32)).tolist()
    assert [model.classes[moved.decide(point)] for point in points] == expected
    assert [model.classes[model.decide(point)] for point in points] != expected


def test_a_claim_about_float32_is_no_claim_about_float64():
    source, rows = float32_source("both")
    explainer = xl.Explainer(source)
    parts = xl.certify(explainer, explainer.inflated_reason(rows[0])).to_dict()
    del parts["claims"][0]["float32"]
    assert not xl.check(resealed(parts)).holds


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("gap", [None, 0.05])
def test_monotonicity_in_a_dummy_is_certified_just_as_it_is(drop_first, gap):
    rng = np.random.default_rng(1)
    city, debt = rng.integers(0, 4, 300), rng.integers(0, 6, 300)
    table = pd.DataFrame({"debt": debt, "city": np.array(list("abcd"))[city]})
    rows = pd.get_dummies(table, drop_first=drop_first, dtype=int)
    source = RandomForestClassifier(4, max_depth=4, random_state=0).fit(rows, debt + city > 4)
    explainer, grid = xl.Explainer(source, data=rows), rows.drop_duplicates()
    assert len(grid) == 24
    outputs = source.predict_proba(grid)[:, 1] if gap else source.predict(grid) * 1
    grid, truths = grid.assign(output=outputs), set()
    for name, sign in product(rows.columns[1:], (1, -1)):
        pairs = grid[grid[name] == 0].merge(grid[grid[name] == 1], on="debt")
        holds = (sign * (pairs.output_x - pairs.output_y)).max() <= (gap or 0)
        result = explainer.monotonicity(name, increasing=sign > 0, gap=gap)
        parts = xl.certify(explainer, result).to_dict()
        (claim,) = xl.check(parts).claims
        assert result.holds == holds == ("refutes" not in claim.statement)
        truths.add(holds)
        if holds:
            parts["claims"][0]["question"]["increasing"] = sign < 0
            assert not xl.check(resealed(parts)).holds
    assert truths == {True, False}


def test_the_mark_of_a_first_class_is_no_part_of_the_comparison_with_the_original():
    rows = np.arange(100.0).reshape(-1, 1)
    source = HistGradientBoostingClassifier(max_iter=5).fit(rows, rows[:, 0] > 50)
    model = xl.load(source, label=False, above=0.6)
    parts = xl.certify(model, xl.Explainer(model).reason([3.0])).to_dict()
    del parts["model"]["body"]["cutoffs"]["descending"]
    assert xl.check(resealed(parts), model=model).holds
    assert not xl.check(resealed(parts), model=xl.load(source, label=False, above=0.65)).holds


def test_a_claim_that_leaves_out_the_scalers_rounding_says_so():
    source, rows = float32_source("both")
    explainer = xl.Explainer(source)
    parts = xl.certify(explainer, explainer.robustness(rows[0], 1e6)).to_dict()
    parts["claims"][0]["float32"]["rescaled"] = []
    far = dict.fromkeys(["x0", "x1", "x2"], -9999 if source.predict(rows[:1])[0] else 9999)
    parts["claims"][0]["answer"]["instance"] = far
    assert "computing in float64" in xl.check(resealed(parts)).claims[0].scope
