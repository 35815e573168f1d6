"""Special codes, such as 99 for "unknown", are found in the data and never advised."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from xailogic.batch.harms import swarms
from xailogic.cli import run
from xailogic.features.feature import Feature
from xailogic.population.special_codes import special_codes_in

RANDOM = np.random.default_rng(0)
COLUMNS = {
    "years": RANDOM.integers(0, 41, 2000),
    "ages": RANDOM.integers(18, 91, 2000),
    "counts": RANDOM.poisson(0.9, 2000),
    "ratings": RANDOM.integers(1, 6, 2000),
    "incomes": RANDOM.lognormal(10, 1, 2000).round(),
    "rates": RANDOM.uniform(0, 30, 2000).round(1),
    "percentages": RANDOM.integers(0, 100, 2000),
    "temperatures": RANDOM.integers(-2, 30, 2000),
    "signs": RANDOM.integers(-1, 2, 2000),
    "prices": RANDOM.choice([99, 199, 299, 499, 699, 999], 2000),
    "scores": RANDOM.normal(0, 1, 2000),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_ordinary_columns_have_no_code(name):
    assert special_codes_in(Feature(name), COLUMNS[name].astype(float)) == ()


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("years", [99]),
        ("years", [97, 98, 99]),
        ("years", [-9, -8, -7]),
        ("years", [-999, 999]),
        ("years", [365243]),
        ("ages", [99]),
        ("ages", [-1]),
        ("counts", [96, 98]),
        ("counts", [-1]),
        ("ratings", [8, 9]),
        ("incomes", [99999999]),
        ("incomes", [-1]),
        ("rates", [999.9]),
        ("scores", [-99]),
        ("percentages", [999]),
    ],
)
def test_codes_are_found(name, codes):
    column = np.append(COLUMNS[name], np.repeat(codes, 40))
    assert special_codes_in(Feature(name), column.astype(float)) == tuple(codes)


def fitted(code):
    """A model in which a job with the code is approved, whatever the debt."""
    random = np.random.default_rng(1)
    jobs = random.choice([*range(11), *range(30, 41)], 600)
    data = pd.DataFrame({"job": jobs, "debt": random.integers(0, 50, 600)})
    data.loc[:59, "job"] = code
    approved = (data.job == code) | ((data.job > 5) & (data.debt < 15))
    return GradientBoostingClassifier(n_estimators=15, random_state=0).fit(data, approved), data


@pytest.mark.parametrize(("code", "declared"), [(99, None), (-9, None), (20, {"job": [20]})])
def test_a_counterfactual_is_the_nearest_among_ordinary_values(code, declared):
    source, data = fitted(code)
    ex = xl.Explainer(source, data=data, special_codes=declared)
    jobs = [*range(11), *range(30, 41)] if declared else range(41)
    grid = pd.DataFrame([(job, debt) for job in jobs for debt in range(50)], columns=data.columns)
    approved = grid[source.predict(grid)]
    weights = {"job": 1, "debt": 1}
    for _, row in data[~source.predict(data)][:15].iterrows():
        result = ex.counterfactual(row, distance="l1", weights=weights)
        assert result.instance[0] in jobs
        assert result.cost == (approved - row).abs().sum(axis=1).min()
    assert result.scope["job"].special_codes == (code,)
    assert f"never to or beside a special code (job = {code}" in str(result)
    assert xl.Result.from_dict(result.to_dict()).scope_line == result.scope_line
    again = pickle.loads(pickle.dumps(ex)).counterfactual(row, distance="l1", weights=weights)
    assert again.instance == result.instance


def test_a_relation_cannot_push_a_value_beside_a_code():
    source, data = fitted(20)
    ex = xl.Explainer(source, data=data, special_codes={"job": 20})
    result = ex.counterfactual([2, 40], distance="l1", where="x.job >= x.debt + 12")
    assert result.instance[0] >= 30


def test_a_letter_shows_no_value_beside_a_code():
    source, data = fitted(99)
    letters = xl.Explainer(source, data=data).explain_many(data[60:120], "principal-reasons")
    jobs = [reason.witness[0] for letter in letters for reason in letter.ranking if reason.changes]
    assert jobs and max(jobs) <= 40


@pytest.mark.parametrize("is_linear", [False, True])
def test_a_contrast_shows_a_code_only_if_no_ordinary_value_works(is_linear):
    source, data = fitted(99)
    if is_linear:
        source = LogisticRegression().fit(data, source.predict(data))
    ex, kinds = xl.Explainer(source, data=data), set()
    for _, row in data[~source.predict(data)][:30].iterrows():
        jobs = pd.DataFrame({"job": range(41), "debt": row.debt})
        for contrast in ex.contrasts(row):
            assert source.predict(pd.DataFrame([contrast.instance], columns=data.columns))[0]
            if contrast.features == ("job",):
                kinds.add(is_ordinary := source.predict(jobs).any())
                assert contrast.instance[0] in (range(41) if is_ordinary else [99])
                assert ("no advice" in contrast.summary) != is_ordinary
    assert kinds == {False, True}


@pytest.mark.parametrize("precision", [1, 0.9])
@pytest.mark.parametrize("code", [99, -9])
def test_no_bound_of_a_rule_lies_beside_a_code(code, precision):
    source, data = fitted(code)
    ex, bounds = xl.Explainer(source, data=data), set()
    for label in (False, True):
        for rule in ex.rules(label, precision=precision).rules:
            assert rule.rows == data.eval(rule.text).sum()
            on_job = " ".join(text for text in rule.conditions if "job" in text)
            bounds.update(map(int, re.findall(r"-?\d+", on_job)))
    assert code in bounds and bounds <= {code, *range(41)}


def test_a_code_is_no_high_value_in_the_direction_of_harm():
    data = pd.DataFrame({"wait": [*range(20), *[999] * 20] * 3})
    approved = (data.wait < 10) | (data.wait == 999)
    source = DecisionTreeClassifier().fit(data, approved)
    batch = xl.Explainer(source, data=data).explain_many(data[approved], "principal-reasons")
    (swarm,) = swarms(batch)
    assert np.isnan(swarm.shades).tolist() == (data.wait[approved] == 999).tolist()


def test_an_empty_list_says_that_a_column_has_no_code():
    source, data = fitted(99)
    options = {"row": [2, 40], "frozen": ["debt"]}
    blocked = xl.Explainer(source, data=data).counterfactual(**options)
    assert blocked.status == "no-solution" and "the data's values" in blocked.blocked_by
    free = xl.Explainer(source, data=data, special_codes={"job": []}).counterfactual(**options)
    assert free.instance[0] > 40


def test_the_category_unknown_is_not_advised():
    data = pd.DataFrame({"home": pd.Categorical(["own", "rent", "Unknown"] * 20)})
    source = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(data, data.home != "rent")
    ex = xl.Explainer(source, data=data)
    assert ex.counterfactual(["rent"]).changes == {"home": "own"}
    ex = xl.Explainer(source, data=data, special_codes={"home": "own"})
    assert ex.counterfactual(["rent"]).changes == {"home": "Unknown"}


def test_a_counterfactual_that_avoids_a_code_is_certified():
    source, data = fitted(99)
    ex = xl.Explainer(source, data=data)
    assert xl.check(xl.certify(ex, ex.counterfactual([2, 40], distance="l1"))).holds


def test_the_command_line_declares_a_code(tmp_path, capsys):
    source, data = fitted(20)
    xl.load(source, data).save(model := str(tmp_path / "model.json"))
    data.to_csv(rows := str(tmp_path / "rows.csv"), index=False)
    options = ["--kind", "counterfactual", "--rows", "70", "--special-code", "job=20"]
    assert run(["explain", model, rows, "--data", rows, *options]) == 0
    assert "special code (job = 20" in capsys.readouterr().out


@pytest.mark.parametrize("actions", [{}, {"x1": "up"}])
def test_a_letter_s_scope_names_the_codes_that_it_avoided(actions):
    rows = np.array([[a, b] for a in [*range(10), 99, 99, 99] for b in range(20, 60)])
    tree = DecisionTreeClassifier().fit(rows, (rows[:, 0] == 99) | (rows[:, 1] > 50))
    letter = xl.Explainer(tree, data=rows, actions=actions).principal_reasons([3, 30])
    assert letter.scope["x0"].special_codes == (99,)
    assert "never to or beside a special code (x0 = 99)" in str(letter)
