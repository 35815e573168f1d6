import csv
import json

import pytest

import xailogic as xl
from tests.exhaustive import Exhaustive
from tests.unreliable import FATAL, LATE, Flawed
from xailogic.cli import run
from xailogic.comparison import trials
from xailogic.comparison.generators import generated, random_model, random_rows

MODEL = random_model("rf", features=6, nodes=7, trees=3)
ROWS = random_rows(MODEL, 3)


@pytest.fixture(scope="module")
def comparison():
    return xl.bench({"=forest": MODEL}, "minimum-reason", ROWS, ["clingo:usc", "z3", "pysat"])


def test_every_solver_finds_the_true_minimum(comparison):
    least = [min(map(len, Exhaustive(MODEL, row).reasons())) for row in ROWS]
    assert [(t.solver, t.cost, t.agrees) for t in comparison.trials] == [
        (solver, cost, True) for solver in ("clingo:usc", "z3", "pysat") for cost in least
    ]


def test_every_part_is_measured(comparison):
    for trial in comparison.trials:
        assert trial.atoms and trial.calls and trial.megabytes >= 0
        assert 0 < trial.grounding + trial.encoding + trial.solving <= trial.seconds
        assert trial.clauses or trial.solver == "clingo:usc"
    for first in comparison.trials[::3]:
        assert first.grounding > 0


def test_a_table_a_frame_a_file_and_a_plot(comparison, tmp_path):
    assert [line.split()[:4] for line in str(comparison).splitlines()[2:]] == [
        [solver, "3/3", "0", "yes"] for solver in ("clingo:usc", "z3", "pysat")
    ]
    comparison.to_csv(tmp_path / "trials.csv")
    with open(tmp_path / "trials.csv", encoding="utf-8-sig") as file:
        records = list(csv.DictReader(file))
    assert [float(record["seconds"]) for record in records] == [*comparison.to_frame()["seconds"]]
    assert records[0]["model"] == "'=forest"
    lines = xl.cactus(comparison).axes[0].lines
    assert [line.get_ydata()[-1] for line in lines] == pytest.approx(
        [sum(seconds) for seconds in comparison.times().values()]
    )


@pytest.mark.slow
def test_a_crash_a_hang_and_a_wrong_answer_are_rows(monkeypatch):
    monkeypatch.setattr(trials, "_GRACE", 0)
    rows = [FATAL, LATE, [1, 2], ROWS[0]]
    comparison = xl.bench(MODEL, Flawed(), rows, ["z3", "clingo"], time_limit=3)
    assert [(trial.status, trial.agrees) for trial in comparison.trials] == [
        *[("solved", None), ("solved", None), ("error", None), ("solved", False)],
        *[("error", None), ("unknown", None), ("error", None), ("solved", False)],
    ]
    assert "died" in comparison.trials[4].error
    assert not comparison.agree and " NO " in str(comparison)


@pytest.mark.slow
def test_the_command_runs_a_suite_over_generated_models(tmp_path, capsys):
    (tmp_path / "any.foil").write_text("exists x: Full(x) and Pos(x)")
    words = "bench dt:features=5:nodes=9,15 reason --solver clingo --random 2 --fresh --also"
    assert run([*words.split(), str(tmp_path), "-o", str(tmp_path / "out.csv")]) == 0
    assert "reason on dt:features=5:nodes=15" in capsys.readouterr().out
    with open(tmp_path / "out.csv", encoding="utf-8-sig") as file:
        records = list(csv.DictReader(file))
    assert [record["row"] for record in records] == ["0", "1", ""] * 2
    assert all(float(record["grounding"]) > 0 for record in records if record["row"])


def test_generated_models_have_the_shape_that_was_asked_for():
    models = dict(generated("dt:features=3,8:nodes=15:seed=0,1"))
    assert [len(model.features) for model in models.values()] == [3, 3, 8, 8]
    assert {len(model.inner.body.trees.test) for model in models.values()} == {15}
    assert len({model.facts() for model in models.values()}) == 4
    assert models["dt:features=8:nodes=15:seed=1"].facts() == (
        random_model("dt", features=8, nodes=15, seed=1).facts()
    )
    assert [m.language for r in ("brt", "bnn:layers=2", "parity") for _, m in generated(r)] == [
        *("brt", "bnn", "dnnf")
    ]


@pytest.mark.slow
def test_raw_options_and_several_languages_in_one_run(capsys):
    solver = "clingo:--opt-strategy=usc,k,4"
    words = "bench dt:features=5:nodes=9 minimum-reason --random 1 --json --via none,cnf"
    assert run([*words.split(), "--solver", f"{solver},auto"]) == 0
    trials = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(t["solver"], t["via"], t["agrees"]) for t in trials] == [
        (name, via, True) for via in (None, "cnf") for name in (solver, "auto")
    ]
    assert trials[0]["atoms"] != trials[2]["atoms"]


def test_a_formula_can_name_a_second_model_with_more_features():
    old = random_model("dt", features=7, nodes=15)
    rows = random_rows(old, 8)
    formula = "Pos(u) and old.Neg(u)"
    comparison = xl.bench(MODEL, formula, rows, "clingo", old=old)
    gained = (MODEL.predict([row[:6] for row in rows]) == 1) & (old.predict(rows) == 0)
    assert 0 < gained.sum() < 8
    assert [trial.holds for trial in comparison.trials] == gained.tolist()
    with pytest.raises(xl.QueryError, match="solver is no option of bench"):
        xl.bench(MODEL, formula, old=old, solver="z3")
