"""Certificates about linear models: true answers pass, and forged ones are rejected."""

import copy
import json
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PowerTransformer, StandardScaler

import xailogic as xl
from tests.linear.grids import CODES, NAMES, SETS, TABLE, agreeing, distances, grid
from tests.linear.tables import loans, pipeline
from xailogic.certificates.core.linear.claims import read_claim
from xailogic.certificates.core.linear.multipliers import Problem
from xailogic.certificates.core.parsing import Parts, Rejected, sha256
from xailogic.certificates.document import checksum
from xailogic.certificates.verify import argue, judge
from xailogic.prover.linear import with_proofs
from xailogic.prover.proofs import as_checked
from xailogic.solvers import NEVER

ROWS = loans()[0]
ROW = ROWS.iloc[2]


def verdict(document):
    """Check a certificate whose hash and checksum a forger has put right."""
    document = {**document, "model hash": sha256(document["model"])}
    head = {key: own for key, own in document.items() if key not in ("claims", "checksum")}
    return judge(Parts(head, document["claims"], lambda: checksum(document)))


def answers(ex, row):
    bad = ex.model.predict(row.to_frame().T)[0]
    return [
        ex.reason(row),
        ex.reason(row, minimum=True),
        ex.inflated_reason(row),
        ex.reasons(row),
        ex.contrasts(row),
        ex.principal_reasons(row),
        *(ex.counterfactual(row, distance=norm) for norm in ("l0", "l1", "l2", "linf")),
        ex.counterfactual(row, distance="l1", where="x.income + x.age <= u.income + u.age + 9"),
        ex.safe_radius(row),
        ex.robustness(row, 0.01),
        ex.robustness(row, 50),
        ex.fairness(["age"]),
        ex.fairness(["home"], row),
        ex.monotonicity("debt"),
        ex.monotonicity("debt", increasing=False),
        ex.check_rule("x.debt > 0.9 and x.income < 20", then=bad),
        ex.check_rule("x.debt > 0.5", never=bad),
    ]


SOURCES = {
    "plain": pipeline,
    "power": lambda: pipeline(PowerTransformer()),
    "calibrated": lambda: pipeline(
        last=CalibratedClassifierCV(LogisticRegression(), ensemble=False)
    ),
    "three classes": lambda: pipeline(
        FunctionTransformer(np.log1p), target=np.digitize(loans()[1], [-0.5, 0.7])
    ),
}


@pytest.mark.parametrize(("name", "data"), [*((name, None) for name in SOURCES), ("plain", ROWS)])
def test_every_kind_of_answer_has_a_certificate(name, data):
    ex = xl.Explainer(xl.load(SOURCES[name](), data=ROWS), data=data)
    results = answers(ex, ROW)
    if name != "three classes":
        results.append(ex.counterfactual(ROW, distance="l1", probability=0.8))
        results += [ex.fairness(["home"], gap=gap) for gap in (0.01, 0.9)]
        results.append(ex.fairness(["home"], ROW, gap=0.9))
    checked = verdict(xl.certify(ex, results).to_dict())
    assert checked, checked
    assert all("income in [5, 154]" in claim.scope for claim in checked.claims)
    assert all("for the rounding of a score in float64" in claim.scope for claim in checked.claims)


def test_a_row_outside_the_ranges_widens_the_printed_scope_and_needs_only_the_core(tmp_path):
    ex = xl.Explainer(model := xl.load(pipeline(), data=ROWS))
    row = {**ROW, "income": 900.0}
    xl.certify(model, [ex.inflated_reason(row), ex.safe_radius(row)]).save(tmp_path / "proof.json")
    script = """
import json, sys
from xailogic.certificates.verify import verify
print(json.dumps([str(verify(sys.argv[1])), [n for n in sys.modules if n.startswith("xailogic.")]]))
"""
    command = [sys.executable, "-c", script, tmp_path / "proof.json"]
    text, modules = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert text.startswith("The certificate is valid.")
    assert text.count("income in [5, 900]") == 2
    assert {name.split(".")[1] for name in modules} == {"certificates", "errors"}


@pytest.mark.parametrize("seed", range(3))
def test_just_the_true_rules_can_be_proved(seed):
    """Keep each set of features in turn, and try to prove that the class is then fixed."""
    model, labels, row = xl.load(grid(seed).source, data=TABLE), grid(seed).labels, 500 + seed
    ex, label = xl.Explainer(model), labels[row].item()
    values = TABLE.iloc[row].to_dict()
    tests = [f"x.{name} = {json.dumps(values[name])}" for name in NAMES]
    claim = xl.certify(ex, ex.check_rule(" and ".join(tests), then=label)).to_dict()
    proved = claim["claims"][0]
    conditions = {own["feature"]: own for own in proved["question"]["when"]}
    assert len(conditions) == CODES.shape[1]
    for kept in SETS:
        question = {**proved["question"], "when": [conditions[NAMES[f]] for f in kept]}
        forged = {**proved, "question": question}
        if (labels[agreeing(row, kept)] == label).all():
            assert verdict({**claim, "claims": [with_proofs(as_checked(model), forged, NEVER)]})
        else:
            assert not verdict({**claim, "claims": [forged]})
            with pytest.raises(Rejected):
                with_proofs(as_checked(model), forged, NEVER)


@pytest.mark.parametrize("norm", ["l0", "l1", "l2", "linf"])
@pytest.mark.parametrize("seed", range(3))
def test_no_multipliers_rule_out_a_ball_that_holds_another_class(seed, norm):
    model, labels, row = xl.load(grid(seed).source, data=TABLE), grid(seed).labels, 700 + seed
    ex, rng = xl.Explainer(model), np.random.default_rng(seed)
    nearest = distances(row, norm, 1)[labels != labels[row]].min()
    (claim,) = xl.certify(ex, ex.robustness(TABLE.iloc[row], nearest * 0.99, distance=norm)).claims
    claim["question"]["radius"] = float(nearest) * (1 + 1e-12)
    read = read_claim(as_checked(model), claim)
    problem = Problem(argue(read).absences["robustness"], read)
    for factor in 10 ** rng.uniform(-2, 2, 30):
        multipliers = [Fraction(factor), Fraction(1)]
        assert max(problem.best(way, problem.domain, multipliers) for way in problem.ways) >= 0


@pytest.mark.parametrize("seed", range(4))
def test_a_minimal_reason_passes_as_a_minimum_only_if_it_is_one(seed):
    ex, weights = xl.Explainer(xl.load(grid(seed).source, data=TABLE)), [3, 1, 4, 1, 5]
    for row in range(seed, len(TABLE), 257):
        reasons = list(ex.reasons(TABLE.iloc[row]))
        costs = [sum(weights[feature] for feature in own.indices) for own in reasons]
        for reason, cost in zip(reasons, costs, strict=True):
            document = copy.deepcopy(xl.certify(ex, reason).to_dict())
            (claim,) = document["claims"]
            claim["answer"]["lightest"], claim["proofs"]["optimality"] = True, {"form": "gains"}
            claim["question"]["weights"] = dict(zip(NAMES, weights, strict=True))
            assert cost == min(costs) or not verdict(document)


@pytest.mark.parametrize("number_type", ["float64", "float32"])
def test_answers_about_thirty_features_are_certified_in_the_type_of_the_row(number_type):
    rows, labels = load_breast_cancer(return_X_y=True)
    source = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, labels)
    ex, row = xl.Explainer(xl.load(source, data=rows)), rows[3].astype(number_type)
    results = [ex.reason(row, minimum=True), ex.inflated_reason(row)]
    results.append(ex.counterfactual(row, distance="l2"))
    checked = verdict(xl.certify(ex, results).to_dict())
    assert [claim.scope.split()[-1] for claim in checked.claims] == [number_type] * 3


def test_a_regressor_has_certificates_under_a_cut_off_and_for_its_range():
    source = pipeline(last=Ridge(), target=loans()[1])
    ex = xl.Explainer(xl.load(source, data=ROWS))
    results = [ex.reason(ROW, above=0), ex.counterfactual(ROW, below=0), ex.output_range()]
    document = copy.deepcopy(xl.certify(ex, results).to_dict())
    assert verdict(document)
    document["claims"][2]["range"]["high"] = source.predict(ROWS).max().item()
    assert "in claim 2" in verdict(document).summary


def test_an_auditor_needs_only_the_pipeline_and_not_its_data():
    ex = xl.Explainer(xl.load(pipeline(), data=ROWS))
    certificate = xl.certify(ex, ex.reason(ROW))
    assert xl.check(certificate, model=pipeline()).holds
    other = pipeline(last=LogisticRegression(C=2))
    assert "its weights differ" in xl.check(certificate, model=other).summary


def document_of(question):
    ex = xl.Explainer(xl.load(pipeline(), data=ROWS))
    document = copy.deepcopy(xl.certify(ex, question(ex)).to_dict())
    assert verdict(document)
    return document, document["claims"][0]


def test_a_reason_is_rejected_without_a_condition_or_with_wider_ranges_or_more_rounding():
    document, claim = document_of(lambda ex: ex.reason(ROW))
    shorter = copy.deepcopy(claim)
    del shorter["answer"]["rule"][0], shorter["examples"][0]
    assert "sufficiency fails" in verdict({**document, "claims": [shorter]}).summary
    wider = copy.deepcopy(document)
    wider["model"]["body"]["numbers"][0]["range"] = [-1000.0, 1000.0]
    assert "sufficiency fails" in verdict(wider).summary
    document["model"]["body"]["base_sizes"]["data"] = [1e15]
    assert "within rounding error" in verdict(document).summary


def test_an_example_outside_the_ranges_is_rejected():
    document, claim = document_of(lambda ex: ex.reason(ROW))
    claim["examples"][0]["income"] = 1e6
    assert "income is outside its range" in verdict(document).summary


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_a_radius_beyond_the_nearest_change_is_rejected(norm):
    ex = xl.Explainer(xl.load(pipeline(), data=ROWS))
    nearest = ex.counterfactual(ROW, distance=norm).cost
    document, claim = document_of(lambda ex: ex.robustness(ROW, nearest * 0.999, distance=norm))
    claim["question"]["radius"] = nearest * 1.001
    assert "robustness fails" in verdict(document).summary
    with pytest.raises(Rejected):
        with_proofs(as_checked(ex.model), claim, NEVER)


@pytest.mark.parametrize(
    "steps", [[], ["excluded"], [[0, 0]], [[-1, 0]], [[1]], [{"feature": "age", "cut": 40}]]
)
def test_steps_that_show_nothing_are_rejected(steps):
    document, claim = document_of(lambda ex: ex.reason(ROW))
    claim["proofs"]["sufficiency"]["ways"] = [steps]
    assert not verdict(document)


def test_a_false_audit_cannot_be_certified():
    ex = xl.Explainer(xl.load(pipeline(), data=ROWS))
    audits = [ex.fairness(["age"]), ex.fairness(["home"], gap=0.05), ex.monotonicity("debt")]
    audits += [ex.monotonicity("debt", gap=0.05), ex.fairness(["income"], ROW, gap=0.05)]
    for audit in audits:
        assert audit.holds is False
        with pytest.raises(xl.QueryError, match="cannot be certified"):
            xl.certify(ex, replace(audit, holds=True))
