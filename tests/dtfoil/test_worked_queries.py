"""The worked queries on default XGBoost: both spellings agree, and `predict` bears them out."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from xgboost import XGBClassifier

import xailogic as xl

FORMULAS = sorted((Path(__file__).parents[2] / "examples" / "queries").rglob("*.foil"))
ROWS, LABELS = load_breast_cancer(return_X_y=True)


@pytest.fixture(scope="module")
def fitted():
    new, old = (XGBClassifier(n_jobs=1).fit(ROWS[:count], LABELS[:count]) for count in (569, 450))
    return new, xl.Explainer(new), xl.load(old)


@pytest.mark.parametrize("path", FORMULAS, ids=lambda path: path.stem)
def test_the_formula_and_the_program_agree(fitted, path):
    source, explainer, old = fitted
    for u in ROWS[[13, 40]]:
        formula = explainer.query(path.read_text(), u=u, old=old)
        program = explainer.run(path.with_suffix(".lp"), u=u, old=old)
        assert formula.final and program.final and formula.holds == program.holds
        if formula.cost is not None:
            assert formula.cost == abs(program.cost)
        for result in (formula, program):
            if result.holds and "Full(x)" in path.read_text():
                before, after = source.predict(np.array([u, result.values["x"]]))
                assert (before == after) == (path.stem == "semifactual")


def test_there_are_at_least_eight():
    assert len(FORMULAS) >= 8
