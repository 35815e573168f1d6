"""Actions, and the intervals over which a plan works, against every instance of a grid."""

import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer
from xgboost import XGBClassifier

import xailogic as xl
from tests.questions.applicants import (
    DATA,
    KINDS,
    NAMES,
    SCORE,
    applicants,
    changed_units,
    minimal,
    obeys,
    unpickled,
)

ACTIONS = {"age": "fixed", "income": "up", "debt": "down", "amount": "up"}


def check_intervals(case, row, instance, intervals):
    """Each interval has just the allowed run of values that keep the instance's class."""
    assert set(intervals) == changed_units(instance, row)
    for name, (low, high) in intervals.items():
        place = NAMES.index(name)
        tried = [[*instance[:place], value, *instance[place + 1 :]] for value in range(5)]
        works = case.classes(tried) == case.classes([instance])
        works &= [obeys(own, row, ACTIONS) for own in tried]
        assert low <= instance[place] <= high
        assert works[int(low) : int(high) + 1].all()
        assert low == 0 or not works[int(low) - 1]
        assert high == 4 or not works[int(high) + 1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_counterfactual_is_the_nearest_that_the_actions_allow(kind):
    case = applicants(kind)
    ex = case.explainer(actions=ACTIONS)
    for row in case.refused(6):
        plans, plan = case.plans(row, ACTIONS), ex.counterfactual(row, **case.options)
        assert plan.holds == bool(len(plans))
        if not plan.holds:
            assert plan.blocked_by
            continue
        assert plan.cost == (plans != row).sum(axis=1).min()
        assert plan.instance in plans.tolist()
        check_intervals(case, row, plan.instance, plan.intervals)
        shortest = ex.counterfactual(row, distance="l1", **case.options)
        assert shortest.cost == pytest.approx((abs(plans - row) @ (1 / DATA.std(ddof=0))).min())
        for other in ex.counterfactuals(row, **case.options):
            assert other.instance in plans.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_a_letter_names_what_hurt_and_shows_only_allowed_changes(kind):
    case = applicants(kind)
    ex = case.explainer(actions=ACTIONS)
    for row in case.refused(6):
        letter = ex.principal_reasons(row, None, **case.options)
        contrasts = minimal(changed_units(plan, row) for plan in case.plans(row, ACTIONS))
        assert {name for name in ACTIONS if letter.harms[name] > 0} <= set(letter.features)
        assert set().union(*contrasts) == {
            entry.feature for entry in letter.ranking if entry.feature in entry.contrast
        }
        for entry in letter.ranking:
            assert obeys(entry.witness, row, ACTIONS)
            assert frozenset(entry.contrast) in (contrasts or {frozenset()})
            assert (case.classes([entry.witness])[0] != 0) == bool(contrasts)
            check_intervals(case, row, entry.witness, entry.intervals)


def test_the_actions_that_block_every_plan_are_named():
    case = applicants("logistic")
    actions = {"age": "fixed", "income": "down", "debt": "up", "amount": "up", "term": "down"}
    row = [0, 0, 4, 2, 0]
    blocked = case.explainer(actions=actions).counterfactual(row).blocked_by
    needed = {name: word for name, word in actions.items() if any(name in own for own in blocked)}
    assert len(needed) == len(blocked)
    assert not len(case.plans(row, needed))
    for name in needed:
        assert len(case.plans(row, {own: word for own, word in needed.items() if own != name}))


@pytest.mark.parametrize("kind", ["boosted", "logistic", "regressor"])
def test_actions_survive_pickling_saving_certifying_and_every_solver(kind):
    case = applicants(kind)
    ex = case.explainer(actions=ACTIONS)
    others = unpickled(ex), case.explainer(actions=ACTIONS, solver="all")
    for row in case.refused(3):
        plan = ex.counterfactual(row, **case.options)
        assert xl.check(xl.certify(ex, plan))
        saved = xl.Result.from_dict(json.loads(json.dumps(plan.to_dict())))
        assert (saved.intervals, str(saved)) == (plan.intervals, str(plan))
        for other in others:
            assert other.counterfactual(row, **case.options).changes == plan.changes
            letter = other.principal_reasons(row, **case.options)
            assert all(obeys(entry.witness, row, ACTIONS) for entry in letter.ranking)
    with pytest.raises(xl.XailogicError, match="actions"):
        xl.certify(ex, ex.principal_reasons(row, **case.options))


@pytest.mark.parametrize(
    "source",
    [
        XGBClassifier(n_estimators=20, n_jobs=1),
        make_pipeline(PowerTransformer(), LogisticRegression()),
    ],
)
def test_an_interval_of_real_numbers_holds_from_end_to_end(source):
    data = DATA + np.random.default_rng(0).random(DATA.shape)
    ex = xl.Explainer(source.fit(data, (SCORE > 0).astype(int)), data=data)
    for place in range(5):
        plan = ex.counterfactual(data.iloc[place])
        assert set(plan.intervals) == set(plan.changes)
        for name, ends in plan.intervals.items():
            tried = data.iloc[[place] * 200].assign(
                **plan.changes | {name: np.linspace(*ends, 200)}
            )
            assert (source.predict(tried) != plan.prediction).all()


def test_a_missing_value_goes_neither_up_nor_down():
    data = DATA.assign(debt=DATA.debt.where(DATA.index % 5 > 0))
    source = XGBClassifier(n_estimators=5, n_jobs=1).fit(data, data.debt < 2)
    ex, row = xl.Explainer(source, data=data, actions={"debt": "down"}), [1, 1, np.nan, 1, 1]
    assert ex.counterfactual(row).blocked_by == ["debt only goes down"]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (["age"], "must map"),
        ({"age": "higher"}, "fixed, up or down"),
        ({"height": "up"}, "height"),
        ({"age": "up", 0: "down"}, "two actions"),
    ],
)
def test_bad_actions_are_refused(actions, message):
    with pytest.raises(xl.XailogicError, match=message):
        applicants("tree").explainer(actions=actions)
