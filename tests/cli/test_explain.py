import inspect
import json
import pickle
from dataclasses import MISSING, replace
from pathlib import Path

import numpy as np
import pytest

import xailogic as xl
from tests.cli.samples import MIXED, ROWS
from tests.exhaustive import Exhaustive
from tests.random_models import random_model
from xailogic.cli.explain import flags
from xailogic.features.feature import Feature
from xailogic.models.model import altered
from xailogic.questions import READY_MADE

EXPLAIN = "explain mixed.json rows.csv"


def test_json_has_a_minimal_reason_for_each_row(xailogic):
    ran = xailogic(f"{EXPLAIN} --json")
    assert (ran.status, ran.err) == (0, "")
    assert [record["row"] for record in ran.records] == ROWS
    assert all(Exhaustive(MIXED, r["row"]).minimal(r["indices"]) for r in ran.records)


def test_text_is_the_rule_under_the_number_of_its_row(xailogic):
    assert (
        xailogic(f"{EXPLAIN} --rows 1").out
        == f"row 1: {xl.Explainer(MIXED).inflated_reason(ROWS[1])}\n"
    )


def test_a_file_of_plain_reasons_is_resumed_as_one(xailogic):
    for name in ("out.csv", "out.jsonl"):
        assert xailogic(f"{EXPLAIN} --kind reason --rows 0 -o {name}").status == 0
        assert "which had 1 already" in xailogic(f"{EXPLAIN} -o {name} --resume").err
        assert "inflated" not in Path(name).read_text()


@pytest.mark.parametrize(
    ("rows", "numbers"), [("2", [2]), ("0-1", [0, 1]), ("2-", [2, 3]), ("3,0,0-1,3-99", [0, 1, 3])]
)
def test_rows_are_chosen_by_ranges(xailogic, rows, numbers):
    assert [r["row_number"] for r in xailogic(f"{EXPLAIN} --json --rows {rows}").records] == numbers


CALLS = [
    ("reason --exclude colour", lambda ex, row: ex.reason(row, exclude=["colour"])),
    ("reason --rank 3,age --rank 0", lambda ex, row: ex.reason(row, rank=[[3, 1], [0]])),
    ("minimum-reason --weights colour=5,age=.5", lambda ex, r: ex.reason(r, True, {2: 5, 1: 0.5})),
    ("inflated-reason --data rows.csv", lambda ex, row: ex.inflated_reason(row, data="rows.csv")),
    ("probable-reason --share 0.6", lambda ex, row: ex.probable_reason(row, 0.6)),
    ("reasons --smallest", lambda ex, row: ex.reasons(row, smallest=True)),
    ("contrasts --limit 2", lambda ex, row: ex.contrasts(row, 2)),
    ("principal-reasons --limit 2", lambda ex, row: ex.principal_reasons(row, 2)),
    ("relevant", xl.Explainer.relevant),
    ("necessary", xl.Explainer.necessary),
    ("attribution", xl.Explainer.attribution),
    (
        "counterfactual --distance l1 --target 0 --frozen size --where x.age>=u.age",
        lambda ex, row: ex.counterfactual(row, 0, "l1", frozen=["size"], where="x.age>=u.age"),
    ),
    ("counterfactuals --limit 2", lambda ex, row: ex.counterfactuals(row, 2)),
    ("robustness --radius 0.5 --distance l2", lambda ex, row: ex.robustness(row, 0.5, "l2")),
    ("safe-radius", xl.Explainer.safe_radius),
    ("fairness --features age,member", lambda ex, row: ex.fairness(["age", "member"], row)),
]


@pytest.mark.parametrize(("words", "call"), CALLS, ids=[words for words, _ in CALLS])
def test_each_kind_is_its_python_call(xailogic, words, call):
    ran = xailogic(f"{EXPLAIN} --rows 0 --json --kind {words}")
    answer = call(xl.Explainer(MIXED), ROWS[0])
    wanted = [answer] if isinstance(answer, xl.Result) else list(answer)
    assert (ran.status, ran.err) == (0, "")
    for record, result in zip(ran.records, wanted, strict=True):
        for name in ("kind", "status", "holds", "features", "cost", "details", "summary"):
            assert record[name] == result.to_dict()[name]


def test_every_parameter_of_every_kind_has_an_option():
    assert {words.split()[0] for words, _ in CALLS} == set(flags.kinds)
    loading = {"above", "below", "label"}
    for kind in READY_MADE.values():
        assert kind.parameters().keys() - kind.flags().keys() <= {"data", *loading}


def test_each_method_has_the_options_and_defaults_of_its_kind():
    for name in READY_MADE.keys() - {"minimum-reason"}:
        method = getattr(xl.Explainer, "check_rule" if name == "rule" else name.replace("-", "_"))
        _, *parameters = inspect.signature(method).parameters.values()
        assert {p.name: p.default for p in parameters if p.name != "row"} == {
            key: inspect.Parameter.empty if field.default is MISSING else field.default
            for key, field in READY_MADE[name].parameters().items()
        }


def test_assumptions_come_from_text_and_files(xailogic):
    Path("known.foil").write_text("x.size <= -2 or x.size > 100 % a comment")
    ran = xailogic(f"{EXPLAIN} --rows 0 --json --assume known.foil --assume", "x.size < 50")
    both = xl.Explainer(MIXED, assume="x.size <= -2").reason(ROWS[0])
    assert ran.records[0]["features"] == list(both.features)
    assert "size" not in both.features


def test_a_translation_gives_the_same_reasons(xailogic):
    direct, via = (xailogic(f"{EXPLAIN} --json {via}").records for via in ("", "--via th"))
    assert [r["features"] for r in via] == [r["features"] for r in direct] != []


def test_a_bad_row_is_reported_and_the_others_are_answered(xailogic):
    Path("rows.csv").write_text(
        "id,size,age,colour,member\na,1,20,red,1\nb,tall,20,red,1\nc,3,20,red,0\n"
    )
    ran = xailogic(f"{EXPLAIN} --json --html report.html")
    assert ran.status == 2
    assert [record["id"] for record in ran.records] == ["a", "c"]
    assert ran.err.splitlines()[0] == "xailogic: row 1 (b): 'size' must be a number, not 'tall'"
    assert "row 1 (b)" in Path("report.html").read_text()


def test_running_out_of_time_is_status_3_even_after_resuming(xailogic):
    words = f"{EXPLAIN} --solver clingo -o out.jsonl"
    assert xailogic(f"{words} --time-limit 0").status == 3
    for record in map(json.loads, Path("out.jsonl").read_text().splitlines()):
        assert record["status"] == "feasible"
        assert Exhaustive(MIXED, record["row"]).sufficient(record["indices"])
    assert xailogic(f"{words} --resume").status == 3


def test_a_disagreement_is_status_4(xailogic, monkeypatch):
    def disagree(self, question, row):
        raise xl.Disagreement("z3 and clingo differ")

    monkeypatch.setattr(xl.Explainer, "ask", disagree)
    assert xailogic(f"{EXPLAIN} --rows 2 --kind relevant") == (
        4,
        "",
        "xailogic: row 2: z3 and clingo differ\n",
    )


def test_a_pickled_regressor_needs_trust_and_a_cut_off(xailogic):
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor().fit([[0, 0], [1, 0], [2, 1]], [10, 20, 30])
    Path("tree.pkl").write_bytes(pickle.dumps(tree))
    np.savetxt("three.csv", [[0, 0], [1, 0], [2, 1]], delimiter=",")
    words = "explain tree.pkl three.csv --json"
    assert "--trust-pickle" in xailogic(words).err
    assert "cut-off" in xailogic(f"{words} --trust-pickle").err
    records = xailogic(f"{words} --trust-pickle --above 15 --below 25").records
    assert [r["prediction"] == "15.0 < output < 25.0" for r in records] == [False, True, False]


def test_a_certificate_is_checked_and_a_changed_one_rejected(xailogic):
    assert xailogic(f"{EXPLAIN} --rows 0-1 --certificate proof.json").status == 0
    assert xailogic("check proof.json --model mixed.json --json").records[0]["holds"] is True
    reason, shown = xl.Explainer(MIXED).reason(ROWS[0]), xailogic("check proof.json").out
    assert f"), which has class {reason.prediction}: if {reason.features[0]} " in shown
    assert "scope: among whole numbers for age" in shown
    assert shown.splitlines()[1] == xailogic("info mixed.json").out.splitlines()[-1]
    assert xailogic("check proof.json --model bits.json").status == 1
    proof = json.loads(Path("proof.json").read_text())
    assert len(proof["claims"]) == 2
    proof["claims"][0]["row"] = proof["claims"][1]["row"]
    Path("proof.json").write_text(json.dumps(proof))
    assert xailogic("check proof.json").status == 1


def test_a_row_without_reasons_costs_no_other_its_certificate(xailogic):
    ran = xailogic(f"{EXPLAIN} --kind reasons --exclude size --certificate proof.json --json")
    reasons = [r for row in ROWS for r in Exhaustive(MIXED, row).reasons() if 0 not in r]
    lists = sum(any(0 not in r for r in Exhaustive(MIXED, row).reasons()) for row in ROWS)
    assert ran.status == 0 and "no-solution" in ran.out
    assert f"{len(reasons) + lists} claims" in ran.err


def test_an_answer_that_cannot_be_certified_is_kept_and_costs_no_other_row(xailogic):
    random_model(0, "dt").save("tree.json")
    rows = [",".join(MIXED.inner.columns.names), "-40,30,red,1", "60,30,red,1"]
    Path("two.csv").write_text("\n".join(rows))
    words = "explain tree.json two.csv --kind counterfactual --distance l2 --certificate proof.json"
    ran = xailogic(words, "--json", "--where", "x.size >= x.age")
    assert ran.status == 2 and [record["status"] for record in ran.records] == ["solved"] * 2
    assert "The certificate lacks row 0: " in ran.err and "with 1 claim" in ran.err
    assert xailogic("check proof.json").status == 0
    ranked = xailogic(f"{EXPLAIN} --rank size --certificate proof.json")
    assert ranked.status == 0 and "from earlier in (size)" in xailogic("check proof.json").out


def test_an_attribution_at_its_limit_did_not_run_out_of_time(xailogic):
    ran = xailogic(f"{EXPLAIN} --kind attribution --limit 1 --json")
    assert ran.status == 0 and "feasible" in ran.out
    assert not any(record["timed_out"] for record in ran.records)


@pytest.mark.parametrize("picture", ["", "--shape 2x2", "--tree 1"])
def test_one_row_is_drawn(xailogic, picture):
    Path("four.csv").write_text("x0,x1,x2,x3\n1,0,1,1\n")
    files = "bits.json four.csv" if "shape" in picture else "mixed.json rows.csv"
    assert xailogic(f"explain {files} --rows 0 --plot row.svg {picture}").status == 0
    assert "<svg" in Path("row.svg").read_text()


def test_a_name_with_a_comma_or_an_escape_code_stays_text(xailogic):
    names = ["a,b", 'c"=d', "e\x1b[2J\nf", "3"]
    features = tuple(replace(f, name=name) for f, name in zip(MIXED.features, names, strict=True))
    altered(MIXED, features=features).save("odd.json")
    Path("odd.jsonl").write_text(json.dumps(dict(zip(names, ROWS[0], strict=True))))
    words = "explain odd.json odd.jsonl --kind counterfactual --frozen a,b --frozen 3 --weights"
    question = xailogic(words, 'c"=d=2', "--json").records[0]["question"]
    assert (question["frozen"], question["weights"]) == (["a,b", "3"], {'c"=d': 2})
    out = xailogic("explain odd.json odd.jsonl --kind relevant").out + xailogic("info odd.json").out
    assert r"e\x1b[2J\nf" in out and "\x1b" not in out


def test_info_describes_the_features_as_they_are_declared(xailogic):
    (record,) = xailogic("info mixed.json --json --integers size --missing size").records
    assert (record["language"], record["size"]) == (MIXED.language, MIXED.size)
    assert [(f["name"], f["kind"], f["integer"], f["missing"]) for f in record["features"]][:3] == [
        ("size", "numeric", True, True),
        ("age", "numeric", True, False),
        ("colour", "categorical", False, False),
    ]
    assert "red, green, blue" in xailogic("info mixed.json").out
    assert xailogic("info mixed.json --facts").out == MIXED.facts()


def test_one_hot_columns_become_one_feature(xailogic):
    names = ["age", "job_a", "job_b", "job_c"]
    altered(xl.load("bits.json"), features=tuple(Feature(n, "boolean") for n in names)).save(
        "j.json"
    )
    for group in ("job", "job=job_", "job=job_a,job_b,job_c"):
        features = xailogic(f"info j.json --json --one-hot {group}").records[0]["features"]
        assert [(f["name"], f["categories"]) for f in features] == [("age", []), ("job", [*"abc"])]


def test_categories_name_the_codes_of_an_old_file(xailogic):
    path = Path(__file__).parents[1] / "importers/releases/xgboost-2.1.4/categories.ubj"
    Path("old.ubj").write_bytes(path.read_bytes())
    listed = "--categories region=west,east,south,north --categories plan=30,10,20"
    features = xailogic(f"info old.ubj --json {listed}").records[0]["features"]
    assert features[2]["categories"] == ["west", "east", "south", "north"]
    assert features[3]["categories"] == [30, 10, 20]


@pytest.mark.parametrize(
    "words", ["--kind safe_radius --help", "--help --kind safe-radius", "--kind=safe-radius -h"]
)
def test_the_help_for_one_kind_hides_the_options_of_others(xailogic, words):
    shown, everything = xailogic(f"explain {words}").out, xailogic("explain --help").out
    assert "Options of safe-radius:" in shown and "--frozen" in shown and "--solver" in shown
    assert "--minimum" not in shown and "--minimum" in everything
    assert "Reading the model:" in everything
