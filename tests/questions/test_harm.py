"""Principal reasons by harm, against means of the source's own scores."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import xailogic as xl
from tests.questions.applicants import (
    DATA,
    KINDS,
    NAMES,
    applicants,
    changed_units,
    minimal,
    unpickled,
)
from xailogic.examples import loan_applicants, loan_model


def mean_gains(score, row, reference):
    """Put each reference row's value in the row, one feature at a time, and average the gain."""
    copies = row.iloc[[0] * len(reference)]
    return {
        name: float(score(copies.assign(**{name: reference[name].array})).mean() - score(row)[0])
        for name in row
    }


@pytest.mark.parametrize("kind", KINDS)
def test_harm_is_the_mean_gain_and_orders_the_letter(kind):
    case = applicants(kind)
    source, ex = case.source, case.explainer()

    def score(rows):
        if kind == "tree" or case.is_regressor:
            return source.predict(rows).astype(float)
        scores = source.decision_function(rows)
        return scores if scores.ndim == 1 else scores[:, 1:].max(axis=1) - scores[:, 0]

    for row in case.refused(5):
        letter = ex.principal_reasons(row, None, **case.options)
        truth = mean_gains(score, pd.DataFrame([row], columns=NAMES), DATA[case.classes(DATA) != 0])
        if kind != "tree":
            assert letter.harms == pytest.approx(truth, abs=1e-6)
        harms = [entry.harm for entry in letter.ranking]
        assert harms == sorted(harms, reverse=True) == [letter.harms[f] for f in letter.features]
        assert harms[0] == max(letter.harms.values()) or max(letter.harms.values()) <= 0
        contrasts = minimal(changed_units(plan, row) for plan in case.plans(row))
        assert set(letter.features) >= set().union(*contrasts)
        assert len({entry.sentence for entry in letter.ranking}) == len(harms)
        for entry in letter.ranking:
            sizes = [len(own) for own in contrasts if entry.feature in own]
            assert case.classes([entry.witness])[0] != 0
            assert frozenset(entry.contrast) in contrasts
            assert entry.changes == min(sizes or map(len, contrasts))
            assert entry.sentence.startswith("Its value helped") == (entry.harm < 0)
        hurt = [entry.feature for entry in letter.ranking if entry.harm >= 0]
        assert list(ex.principal_reasons(row, **case.options).features) == (
            hurt[:4] or list(letter.features[:4])
        )


def test_harm_counts_missing_values_and_categories():
    data = DATA.assign(
        debt=DATA.debt.where(DATA.index % 5 > 0), term=DATA.term.map("abcde".__getitem__)
    ).astype({"term": "category"})
    source = XGBClassifier(n_estimators=15, max_depth=3, enable_categorical=True, n_jobs=1)
    source.fit(data, (data.income - data.debt.fillna(4) + (data.term == "c") > 0).astype(int))
    is_good = source.predict(data) == 1
    for model in (source, xl.load(source, data.dropna())):
        ex = xl.Explainer(model, data=data)
        for place in range(6):
            row = data[~is_good].iloc[[place]]
            truth = mean_gains(lambda X: source.predict(X, output_margin=True), row, data[is_good])
            assert dict.fromkeys(NAMES, 0) | ex.principal_reasons(row).harms == pytest.approx(
                truth, abs=1e-5
            )


@pytest.mark.parametrize("kind", ["boosted", "logistic", "regressor", "linear regressor"])
def test_harm_survives_pickling_saving_and_every_solver(kind):
    case = applicants(kind)
    ex, row = case.explainer(), case.refused(1)[0]
    letter = ex.principal_reasons(row, **case.options)
    again = unpickled(ex).principal_reasons(row, **case.options)
    assert again.harms == pytest.approx(letter.harms, abs=0.03 if case.is_regressor else 0)
    assert ("estimate" in again.data) <= case.is_regressor
    assert case.explainer(solver="all").principal_reasons(row, **case.options).harms == letter.harms
    saved = xl.Result.from_dict(json.loads(json.dumps(letter.to_dict())))
    assert (saved.harms, saved.ranking, str(saved)) == (letter.harms, letter.ranking, str(letter))


def test_a_class_of_few_rows_gets_no_figures_of_its_own():
    case = applicants("boosted")
    is_good = case.classes(DATA) == 1
    data = pd.concat([DATA[~is_good], DATA[is_good][:3]])
    row = pd.DataFrame(case.refused(1), columns=NAMES)
    letter = xl.Explainer(case.source, data=data).principal_reasons(row)
    assert letter.harms == pytest.approx(mean_gains(case.source.decision_function, row, data))
    assert f"all {len(data)} rows" in letter.data


def test_a_certificate_claims_the_contrasts_and_not_the_order():
    case = applicants("boosted")
    ex = case.explainer()
    for row in case.refused(5):
        verdict = xl.check(xl.certify(ex, ex.principal_reasons(row)))
        assert verdict
        assert "nothing is claimed of their harm or their order" in str(verdict)


def test_a_certificate_refuses_a_contrast_that_is_not_the_smallest():
    case, tried = applicants("tree"), 0
    ex = case.explainer()
    for row in case.refused(60):
        letter = ex.principal_reasons(row, None)
        for entry, other in product(letter.ranking, ex.contrasts(row)):
            if entry.feature in other.features and len(other.features) > entry.changes:
                larger = replace(entry, contrast=list(other.features), witness=other.instance)
                with pytest.raises(xl.XailogicError, match="better rank"):
                    xl.certify(ex, replace(letter, ranking=[larger]))
                tried += 1
    assert tried


def test_a_feature_that_did_no_harm_follows_those_that_hurt():
    ex = xl.Explainer(loan_model(), data=loan_applicants(), actions={"owner": "fixed"})
    letter = ex.principal_reasons({"age": 30, "income": 36, "debt": 35, "owner": 0})
    assert letter.features == ("owner", "income", "debt")
    assert [entry.harm > 0 for entry in letter.ranking] == [True, False, False]


def test_a_letter_never_advises_a_special_code():
    jobs = np.tile(np.arange(41), 10)
    data = pd.DataFrame({"job": [*jobs, *[99] * 40], "pay": np.arange(450) % 50})
    source = XGBClassifier(n_estimators=5, n_jobs=1).fit(data, (data.job == 99) | (data.pay > 45))
    letter = xl.Explainer(source, data=data).principal_reasons([2, 40], None)
    assert [entry.witness for entry in letter.ranking] == [[2, 46]] * len(letter.ranking) != []
