"""Every true answer gets a certificate that checks, and no false one does."""

import math
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import xailogic as xl
from tests.certificates.helpers import certifies, resealed
from tests.exhaustive import Exhaustive
from tests.fuzz import FUZZ
from tests.random_circuits import CIRCUITS, random_circuit
from tests.random_models import FAMILIES, all_rows, random_model
from xailogic.results import Status

NORMS = ("l0", "l1", "l2", "linf")
WEIGHTS = {"size": 0.1, "age": 0.3, "colour": 2.5}


def model_of(seed, family):
    if family in FAMILIES:
        return random_model(seed, family, classes=2 + seed % 2)
    return random_circuit(seed, family)


def answers(explainer, rng):
    model = explainer.model
    rows = [row for row in all_rows(model.inner.space) if not explainer.assume or row[2] == "red"]
    row, norm, other = rng.choice(rows), rng.choice(NORMS), rng.choice(model.classes)
    yield explainer.reason(row)
    yield explainer.reason(row, exclude=[rng.randrange(4)])
    yield explainer.reason(row, minimum=True, weights=WEIGHTS)
    yield explainer.inflated_reason(row)
    yield from explainer.reasons(row, 2, weights=WEIGHTS)
    if other != model.predict([row])[0]:
        yield explainer.reason(row, against=other)
    yield explainer.counterfactual(row, distance=norm, weights=WEIGHTS)
    yield explainer.counterfactual(row, other, norm, frozen="member", where="x.age >= u.age")
    yield explainer.safe_radius(row, norm)
    yield explainer.robustness(row, rng.choice([0, 1, 2, 20]), norm)
    yield explainer.fairness(["member"])
    yield explainer.fairness(["colour", "size"], row)
    yield explainer.monotonicity(rng.choice(["size", "age", "member"]), rng.random() < 0.5)
    yield explainer.check_rule("x.age > 30 and x.size < 0 and x.member = 1", then=other)
    yield explainer.check_rule('x.age < 10 and x.size > 7 and x.colour = "red"', never=other)


@pytest.mark.parametrize("seed", range(2 * FUZZ))
@pytest.mark.parametrize("family", sorted({*FAMILIES, *CIRCUITS}))
def test_every_answer_is_certified(family, seed):
    rng = random.Random(f"{family} {seed}")
    assume = rng.choice([None, 'x.colour = "red" or x.age > 25 and x.member = 0'])
    with xl.Explainer(model_of(seed, family), assume=assume) as explainer:
        results = list(answers(explainer, rng))
        verdict = xl.check(xl.certify(explainer, results), explainer.model)
    assert verdict.holds, verdict.summary
    assert len(verdict.claims) == len(results)


@pytest.mark.parametrize("seed", range(FUZZ))
@pytest.mark.parametrize("family", ["dt", "forest", "boosted", "interval"])
def test_of_all_sets_of_features_exactly_the_reasons_are_certified(family, seed):
    model = random_model(seed, family, classes=3)
    truths = (Exhaustive(model, row) for row in all_rows(model.inner.space)[::5])
    truth = max(truths, key=lambda truth: len(set(map(len, truth.reasons()))))
    cells = truth.space.cells(model.inner.columns.row(truth.row).point).tolist()
    real, smallest = xl.Explainer(model).reason(truth.row), min(map(len, truth.reasons()))
    for mask in range(16):
        kept = tuple(index for index in range(4) if mask >> index & 1)
        claimed = replace(
            real,
            indices=kept,
            features=tuple(real.names[index] for index in kept),
            rule=tuple(truth.space.axes[index].extent(1 << cells[index]) for index in kept),
            cost=len(kept),
        )
        assert certifies(model, claimed) == truth.minimal(kept)
        if truth.minimal(kept):
            cheapest = replace(claimed, kind="minimum-reason")
            assert certifies(model, cheapest) == (len(kept) == smallest)


@pytest.mark.parametrize("seed", range(FUZZ))
@pytest.mark.parametrize("norm", NORMS)
def test_robustness_is_certified_up_to_the_last_float_below_the_nearest_change(norm, seed):
    model, weights = random_model(seed, "boosted"), {0: 0.1, 1: 0.3, 2: 2.5}
    with xl.Explainer(model) as explainer:
        for row in all_rows(model.inner.space)[::9]:
            if least := Exhaustive(model, row).nearest(norm, weights):
                safe = explainer.robustness(row, math.nextafter(least, 0), norm, weights)
                assert safe.holds and certifies(model, safe)
                assert not certifies(
                    model, replace(safe, question=safe.question | {"radius": least})
                )


@pytest.mark.parametrize("family", ["dt", "forest", "interval", "th"])
def test_a_refuted_property_cannot_be_certified_as_holding(family):
    model = model_of(0, family)
    with xl.Explainer(model) as explainer:
        audits = [explainer.fairness([feature]) for feature in range(4)]
        audits += [explainer.monotonicity(f, up) for f in (0, 1, 3) for up in (True, False)]
        audits.append(explainer.check_rule("x.age > -5", then=0))
    refuted = [audit for audit in audits if not audit.holds]
    assert {audit.kind for audit in refuted} == {"fairness", "monotonicity", "rule"}
    for audit in refuted:
        assert not certifies(model, replace(audit, holds=True, witnesses=[]))


def test_comparisons_between_features_are_certified():
    model = random_model(1, "forest")
    assume = "x.size < x.age and x.age <= x.member or x.size > x.age"
    with xl.Explainer(model, assume=assume) as explainer:
        rows = [[-3.5, 0, "red", 1], [50.5, 30, "blue", 0], [0.5, 1, "green", 1]]
        results = [explainer.reason(row, minimum=True) for row in rows]
        assert xl.check(xl.certify(explainer, results)).holds


def test_an_optimum_inside_a_cell_is_refused_and_one_at_its_edge_is_certified():
    model = random_model(0, "dt")
    explainer, where = xl.Explainer(model), "x.size >= x.age"
    rows = ([-40.0, *row[1:]] for row in all_rows(model.inner.space)[:24])
    changes = [explainer.counterfactual(row, distance="l2", where=where) for row in rows]
    with pytest.raises(xl.QueryError, match="inside the cells of compared features"):
        xl.certify(explainer, changes)
    changes = [explainer.counterfactual(change.row, where=where) for change in changes]
    assert xl.check(xl.certify(explainer, changes)).holds


def test_a_probability_is_part_of_the_claim():
    model = random_model(0, "forest")
    explainer, rows = xl.Explainer(model), all_rows(model.inner.space)[::11]
    changes = [explainer.counterfactual(row, 1, probability=0.7) for row in rows]
    assert all(certifies(model, change) for change in changes)
    altered = [replace(c, question=c.question | {"probability": 0.99}) for c in changes if c.holds]
    assert altered and not all(certifies(model, change) for change in altered)


def test_dummies_and_named_missing_values_are_in_the_scope():
    xgboost, rng = pytest.importorskip("xgboost"), np.random.default_rng(0)
    city, debt = rng.integers(0, 3, 200), rng.normal(10, 3, 200).round(1)
    rows = pd.DataFrame({"debt": debt} | {f"city_{n}": (city == n) * 1 for n in range(3)})
    source = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(rows, (city == 1) | (debt > 14))
    explainer, row = xl.Explainer(source, data=rows), rows[(city == 0) & (debt < 10)].iloc[0]
    moved = explainer.counterfactual(row, frozen="debt")
    blank = explainer.counterfactual(row, where="x.debt is missing")
    parts = xl.certify(explainer, [moved, blank]).to_dict()
    first, second = xl.check(parts).claims
    assert "(city_0 = 0, city_1 = 1) gives class 1 at a distance of 2 changes" in first.statement
    assert "with exactly one 1 and otherwise 0 in city_0, city_1, city_2" in first.scope
    assert "no value missing;" in first.scope and "missing except in debt" in second.scope
    parts["claims"][0]["scope"]["one-hot"] = []
    assert "optimality fails" in xl.check(resealed(parts)).summary


def test_what_cannot_be_certified_is_refused_by_name():
    model = random_model(0, "dt")
    explainer, row = xl.Explainer(model), all_rows(model.inner.space)[0]
    reason = explainer.reason(row)
    for result, message in [
        (explainer.relevant(row), "kind relevant has no certificate"),
        (replace(reason, status=Status.FEASIBLE), "time ran out"),
        (replace(reason, question={"novel": 1}), "option 'novel'"),
        (replace(reason, names=("a",)), "other features"),
        ([], "no results"),
        (7, "only a Result"),
    ]:
        with pytest.raises(xl.QueryError, match=message):
            xl.certify(explainer, result)


def test_an_unfinished_proof_is_no_certificate():
    model = random_model(0, "dt")
    change = xl.Explainer(model).counterfactual(all_rows(model.inner.space)[0])
    with pytest.raises(xl.Undecided, match="no certificate"):
        xl.certify(model, change, time_limit=0)
    verdict = xl.check(xl.certify(model, change), time_limit=0)
    assert (verdict.status, verdict.holds) == (Status.UNKNOWN, None)
    with pytest.raises(xl.QueryError, match="time_limit must be"):
        xl.certify(model, change, time_limit="soon")
