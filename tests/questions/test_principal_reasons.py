import itertools
import json

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import xailogic as xl
from tests.algorithms.questions import models, some_row
from tests.exhaustive import SOLVERS, Exhaustive
from xailogic.algorithms.leverage import leverage
from xailogic.cli import run
from xailogic.solvers import NEVER


def responsibilities(truth, frozen=(), target=None):
    """For each feature, the size of the smallest minimal contrast that has it."""
    wanted = truth.labels != truth.label if target is None else truth.labels == target
    changes = {frozenset(np.flatnonzero(d).tolist()) for d in truth.differs[wanted]}
    changes = {change for change in changes if not change & set(frozen)}
    minimal = [change for change in changes if not any(other < change for other in changes)]
    return {f: min(len(c) for c in minimal if f in c) for f in set().union(*minimal)}


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_ranking_is_by_the_smallest_minimal_contrast(solver):
    for rng, model in models(solver):
        row = some_row(rng, model)
        truth, names = Exhaustive(model, row), model.inner.columns.names
        frozen = rng.sample(range(len(row)), rng.randint(0, 1))
        target = rng.choice([None, *(c for c in model.classes if c != truth.label)])
        expected = responsibilities(truth, frozen, target)
        with xl.Explainer(model, solver) as ex:
            result = ex.principal_reasons(row, None, exclude=frozen, target=target)
            two = ex.principal_reasons(row, 2, exclude=frozen, target=target)
        ranking = result.details["ranking"]
        assert result.final
        assert result.holds == bool(expected)
        assert {names.index(e["feature"]): e["changes"] for e in ranking} == expected
        order = [(e["changes"], -e["score change"]) for e in ranking]
        assert order == sorted(order)
        assert two.features == result.features[:2]
        for entry in ranking:
            label = model.predict([entry["witness"]])[0]
            assert label != truth.label if target is None else label == target
            assert entry["sentence"].endswith(f"the class is {label}.")
            moved = truth.space.cells(model.inner.columns.row(entry["witness"]).point)
            moved = moved != truth.space.cells(model.inner.columns.row(row).point)
            assert [names[f] for f in np.flatnonzero(moved)] == entry["contrast"]
            assert entry["feature"] in entry["contrast"]


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.integers(0, 7, 400) / 10 for name in "abcde"})
    labels = rows @ [5, 4, 3, 2, 1] + rng.normal(size=400) / 2 > 4.5
    return XGBClassifier(n_estimators=15, max_depth=3).fit(rows, labels), rows


def test_ties_go_by_the_score_within_the_populations_range(loans):
    source, rows = loans
    population = rows[(rows.a >= 0.2) & (rows.a <= 0.3)]
    ex, ties = xl.Explainer(source, data=population), 0
    for _, row in population.head(8).iterrows():
        result = ex.principal_reasons(row, None)
        side = -1 if result.prediction else 1
        start = source.predict(row.to_frame().T, output_margin=True)[0]
        for entry in result.details["ranking"]:
            values = population[entry["feature"]].unique()
            moved = pd.DataFrame([row] * len(values)).assign(**{entry["feature"]: values})
            most = max(side * (source.predict(moved, output_margin=True) - start))
            assert entry["score change"] == pytest.approx(most, abs=1e-6)
        ties += sum(
            a["changes"] == b["changes"] for a, b in itertools.pairwise(result.details["ranking"])
        )
        assert "data" in result.details
    assert ties > 5


def test_a_group_is_named_once_in_its_own_words(loans):
    source, rows = loans
    ex, row = xl.Explainer(source), rows.iloc[0]
    first, second, third, *_ = ex.principal_reasons(row).features
    result = ex.principal_reasons(row, 2, groups={"R7 <Too much debt>": [second, first]})
    assert result.features == (first, third)
    assert str(result).splitlines()[1].startswith(f"  1. R7 <Too much debt>: With {first} ")
    assert "R7 &lt;Too much debt&gt;" in xl.html_report(ex.model, [result])
    assert str(xl.Result.from_dict(json.loads(json.dumps(result.to_dict())))) == str(result)
    with pytest.raises(xl.QueryError, match="'a' is in two groups"):
        ex.principal_reasons(row, groups={"one": "a", "two": ["a", "b"]})


def test_time_that_runs_out_proves_nothing(loans):
    result = xl.Explainer(loans[0], time_limit=0).principal_reasons(loans[1].iloc[0])
    assert (result.status, result.features) == ("unknown", ())


@pytest.mark.slow
def test_a_new_kind_needs_no_code_in_the_commands(loans, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    source, rows = loans
    source.save_model("model.json")
    rows.head(3).to_csv("rows.csv", index=False)
    expected = xl.Explainer(source).principal_reasons(rows.iloc[0], 2, groups={"Debt": ["a", "b"]})
    options = ["--limit", "2", "--groups", "Debt=a,b"]
    assert (
        run(
            [
                "explain",
                "model.json",
                "rows.csv",
                "--kind",
                "principal-reasons",
                *options,
                "-o",
                "out.csv",
            ]
        )
        == 0
    )
    assert pd.read_csv("out.csv").explanation[0].startswith(str(expected).splitlines()[1][5:])
    (tmp_path / "audit.toml").write_text(
        f'[[property]]\nkind = "principal-reasons"\nrow = {rows.iloc[0].tolist()}\n'
        '[[property]]\nkind = "monotonicity"\nfeature = "a"\n'
    )
    assert xl.Explainer(source).audit("audit.toml")[0].kind == "principal-reasons"
    comparison = xl.bench(source, tmp_path / "audit.toml", solvers=["auto", "clingo"])
    assert [trial.agrees for trial in comparison.trials] == [True] * 4


def test_a_sentence_has_short_numbers_with_no_data():
    row = pd.read_csv("examples/demo/rows.csv").iloc[1]
    (first,) = xl.Explainer("examples/demo/model.json").principal_reasons(row, 1).details["ranking"]
    assert first["sentence"] == (
        "With worst concavity 0.1889 in place of 0.356 and worst texture 19.89 in place of 29.45,"
        " the class is 0."
    )


def test_the_score_change_is_the_most_over_every_cell():
    for rng, model in models("auto"):
        row = some_row(rng, model)
        case = xl.Explainer(model).workspace.case(row)
        truth = Exhaustive(model, row)
        margins = model.inner.body.margin(
            model.inner.table.on(truth.space.point(truth.cells)), case.label
        )
        falls = margins[~truth.differs.any(axis=1)][0] - margins
        present = (truth.cells <= [len(axis.cuts) for axis in truth.space.axes]) & truth.differs
        alone = present & (truth.differs.sum(axis=1) == 1)[:, None]
        expected = {f: falls[alone[:, f]].max(initial=0) for f in range(len(row))}
        assert leverage(case, range(len(row)), None, NEVER) == expected
