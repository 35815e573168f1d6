"""`verify` on trees loads few lines, none of them shared, and predicts as the libraries do."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import xailogic as xl
from tests.random_models import all_rows, random_model
from xailogic.certificates.verify import verify
from xailogic.prover.proofs import as_checked

RELEASED = Path(__file__).parents[1] / "released" / "7b36106"
SCRIPT = """
import json, sys
from xailogic.certificates.verify import verify
assert verify(sys.argv[1]), verify(sys.argv[1])
assert not {"clingo", "z3", "pysat", "pindakaas", "scipy", "pandas"} & sys.modules.keys()
print(json.dumps({n: m.__file__ for n, m in sys.modules.items() if n.startswith("xailogic")}))
"""


def lines_loaded(certificate, path):
    certificate.save(path)
    ended = subprocess.run([sys.executable, "-c", SCRIPT, path], capture_output=True, text=True)
    assert not ended.stderr
    files = json.loads(ended.stdout)
    others = {name for name in files if not name.startswith("xailogic.certificates.core")}
    assert others == {"xailogic", "xailogic.errors"} | {
        "xailogic.certificates",
        "xailogic.certificates.verify",
    }
    return sum(len(Path(file).read_text().splitlines()) for file in files.values())


@pytest.mark.parametrize("family", ["dt", "rf", "forest", "boosted"])
def test_every_kind_of_claim_together_loads_under_3000_lines(family, tmp_path):
    explainer = xl.Explainer(model := random_model(0, family))
    row = all_rows(model.inner.space)[3]
    answers = [
        explainer.reason(row, minimum=True),
        explainer.inflated_reason(row),
        explainer.reasons(row),
        explainer.contrasts(row),
        explainer.principal_reasons(row),
        explainer.counterfactual(row, distance="l1", where="x.age >= u.age"),
        explainer.safe_radius(row),
        explainer.robustness(row, 1),
        explainer.fairness(["member"], row),
        explainer.check_rule("x.age > 30", then=1),
    ]
    if family in ("forest", "boosted"):
        answers.append(explainer.counterfactual(row, probability=0.6))
        answers.append(explainer.fairness(["size", "age", "colour"], gap=0.001))
    assert lines_loaded(xl.certify(explainer, answers), tmp_path / "proof.json") < 3000


def test_a_gap_with_a_reason_and_a_change_loads_under_3000_lines(tmp_path):
    explainer = xl.Explainer(RELEASED / "xgboost.json")
    audits = [explainer.fairness(["town"], gap=0.9), explainer.monotonicity("age", gap=0.9)]
    row = pd.read_csv(RELEASED / "xgboost.csv").iloc[0]
    about_row = [explainer.inflated_reason(row), explainer.counterfactual(row)]
    certificate = xl.certify(explainer, [*audits, *about_row])
    assert "splits" in {p["form"] for claim in certificate.claims for p in claim["proofs"].values()}
    assert lines_loaded(certificate, tmp_path / "proof.json") < 3000


@pytest.mark.parametrize(
    "name",
    [
        "tree",
        "xgboost",
        "lightgbm",
        "catboost",
        "adaboost",
        "pipeline",
        "regressor",
        "sigmoid",
        "ebm",
        "bt",
        "brt",
        "rf",
        "dt",
    ],
)
def test_the_checker_predicts_what_the_source_did(name):
    model, rows = xl.load(RELEASED / f"{name}.json"), pd.read_csv(RELEASED / f"{name}.csv")
    checked, labels = as_checked(model), json.loads((RELEASED / "labels.json").read_text())[name]
    assert checked.body is not None
    assert [
        model.classes[checked.decide(point)] for point in model.inner.columns.table(rows)
    ] == labels
    cells = np.random.default_rng(0).integers(
        model.inner.whole_space.sizes, size=(300, len(rows.columns))
    )
    points = model.inner.whole_space.point(cells)
    assert list(map(checked.decide, points)) == model.inner.decide(points).tolist()


def test_an_earlier_format_is_left_to_check():
    with pytest.raises(xl.DataError, match="`xailogic check` migrates"):
        verify(RELEASED / "tree.certificate.json")
