"""Gap audits, monotone constraints, combinations of sums, and proofs as standard files."""

import math
from dataclasses import replace

import numpy as np
import pytest

import xailogic as xl
from tests.certificates.helpers import certifies
from tests.fuzz import FUZZ
from tests.random_circuits import random_circuit
from tests.random_models import all_rows, random_model
from xailogic.certificates import rup
from xailogic.pairs import Measure


def forms(certificate):
    return {proof["form"] for claim in certificate.claims for proof in claim["proofs"].values()}


@pytest.mark.parametrize("seed", range(FUZZ))
@pytest.mark.parametrize("family", ["boosted", "forest"])
def test_a_gap_is_certified_down_to_the_largest_move_and_no_further(family, seed):
    model = random_model(seed, family)
    explainer, rows = xl.Explainer(model), all_rows(model.inner.space)
    values = Measure.of(model).at(model.inner.columns.table(rows)).reshape(model.inner.space.sizes)
    ages = np.moveaxis(values, 1, 0)
    for ask, largest in [
        (lambda gap: explainer.fairness(["colour"], gap=gap), np.ptp(values, axis=2).max()),
        (
            lambda gap: explainer.fairness(["age"], rows[0], gap=gap),
            abs(ages - ages.flat[0])[:, 0, 0, 0].max(),
        ),
        (
            lambda gap: explainer.monotonicity("age", gap=gap),
            (np.maximum.accumulate(ages) - ages).max(),
        ),
    ]:
        if 0 < (largest := float(largest)) < 1:
            held, refuted = ask(largest), ask(math.nextafter(largest, 0))
            assert certifies(explainer, held) and certifies(explainer, refuted)
            assert not certifies(explainer, replace(held, question=refuted.question))
            assert not certifies(explainer, replace(refuted, question=held.question))


def test_a_gap_in_places_is_certified_if_it_holds():
    explainer = xl.Explainer(random_model(1, "dt", classes=4))
    audits = [explainer.fairness([feature], gap=gap) for feature in range(4) for gap in (1, 2, 3)]
    assert {audit.holds for audit in audits} == {True, False}
    assert xl.check(xl.certify(explainer, audits)).holds
    for audit in audits:
        assert certifies(explainer, replace(audit, holds=True, witnesses=[])) == audit.holds


@pytest.fixture(scope="module")
def data():
    rows = np.random.default_rng(0).normal(size=(300, 4))
    return rows[:, :3], rows[:, 0] + rows[:, 1] * rows[:, 2] + rows[:, 3] > 0


def test_a_trained_model_needs_no_clauses_for_a_constraint_or_a_wide_gap(data):
    xgboost = pytest.importorskip("xgboost")
    fitted = xgboost.XGBClassifier(
        n_estimators=15, learning_rate=0.05, max_depth=3, monotone_constraints=(1, 0, 0), n_jobs=1
    )
    explainer = xl.Explainer(fitted.fit(*data))
    constrained = xl.certify(explainer, explainer.monotonicity(0))
    gaps = [explainer.monotonicity(0, gap=0), explainer.fairness([2], gap=0.6)]
    assert all(audit.holds for audit in gaps)
    assert (forms(constrained), forms(wide := xl.certify(explainer, gaps))) == (
        {"tree by tree"},
        {"tree by tree", "splits"},
    )
    assert xl.check(constrained).holds and xl.check(wide).holds


def test_a_combination_of_sums_has_clausal_proofs(data):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.ensemble import GradientBoostingClassifier

    boosted = GradientBoostingClassifier(n_estimators=3, max_depth=2, random_state=0)
    explainer = xl.Explainer(CalibratedClassifierCV(boosted, cv=2).fit(*data))
    answers = explainer.inflated_reason(data[0][0]), explainer.counterfactual(data[0][0])
    assert forms(certificate := xl.certify(explainer, answers)) == {"whole"}
    assert xl.check(certificate).holds


def test_clausal_proofs_are_exported_as_standard_files(tmp_path):
    from pysat.formula import CNF
    from pysat.solvers import Minisat22

    explainer = xl.Explainer(model := random_circuit(0, "th"))
    certificate = xl.certify(explainer, explainer.reason(all_rows(model.inner.space)[5]))
    assert xl.check(certificate, export=tmp_path).holds
    formula = CNF(from_file=str(tmp_path / "claim-0-sufficiency.cnf"))
    with Minisat22(bootstrap_with=formula) as solver:
        assert not solver.solve()
    lines = (tmp_path / "claim-0-sufficiency.drat").read_text().splitlines()
    rup.check(formula.nv, formula.clauses, lines)
    with pytest.raises(xl.DataError, match="not empty"):
        xl.check(certificate, export=tmp_path)
