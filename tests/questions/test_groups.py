"""Explanations over groups of features, against every instance of a grid."""

import json

import pytest

import xailogic as xl
from tests.questions.applicants import (
    DATA,
    KINDS,
    NAMES,
    applicants,
    changed_units,
    hitting_sets,
    minimal,
    unpickled,
)

GROUPS = {"Loan": ["amount", "term"], "Means": ["income", "debt"]}
OTHER_GROUPS = {"Loan": ["age", "term"]}


def sets(results):
    return sorted(sorted(result.groups) for result in results)


@pytest.mark.parametrize("groups", [GROUPS, OTHER_GROUPS])
@pytest.mark.parametrize("kind", KINDS)
def test_reasons_and_contrasts_range_over_groups(kind, groups):
    case = applicants(kind)
    ex, options = case.explainer(groups=groups), case.options
    for row in case.refused(3):
        contrasts = minimal(changed_units(plan, row, groups) for plan in case.plans(row))
        reasons = hitting_sets(contrasts, changed_units([9] * 5, row, groups))
        assert frozenset(ex.reason(row, **options).groups) in reasons
        assert ex.reason(row, minimum=True, **options).cost == min(map(len, reasons))
        assert frozenset(ex.inflated_reason(row, **options).groups) in reasons
        for smallest in (False, True):
            found = list(ex.contrasts(row, smallest=smallest, **options))
            assert sets(found) == sorted(map(sorted, contrasts))
            assert sets(ex.reasons(row, smallest=smallest, **options)) == sorted(
                map(sorted, reasons)
            )
        assert [own.cost for own in found] == sorted(map(len, contrasts))
        for own in found:
            assert case.classes([own.instance])[0] != 0
            assert changed_units(own.instance, row, groups) == set(own.groups)
        assert set(ex.relevant(row, **options).groups) == set().union(*reasons)
        assert set(ex.necessary(row, **options).groups) == frozenset.intersection(*reasons)
        assert set(ex.attribution(row, **options).shares) == set().union(*reasons)
        letter = ex.principal_reasons(row, None, **options)
        assert set(letter.groups) >= set().union(*contrasts)
        for name, entry in zip(letter.groups, letter.ranking, strict=True):
            assert entry.harm == pytest.approx(sum(map(letter.harms.get, groups.get(name, [name]))))
            assert changed_units(entry.witness, row, groups) in contrasts
            assert case.classes([entry.witness])[0] != 0


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("where", [None, "x.debt + x.amount >= u.debt"])
def test_a_counterfactual_changes_the_cheapest_groups_and_moves_least(kind, where):
    case = applicants(kind)
    actions = {"age": "up", "term": "fixed"}
    ex, weights = case.explainer(groups=GROUPS, actions=actions), {"Means": 2}
    for row in case.refused(3):
        plans = case.plans(row, actions)
        plans = plans if where is None else plans[plans[:, 2] + plans[:, 3] >= row[2]]
        costs = [sum(weights.get(g, 1) for g in changed_units(p, row, GROUPS)) for p in plans]
        moves = abs(plans - row) @ (1 / DATA.std(ddof=0)).mask(
            [n in GROUPS["Means"] for n in NAMES], 2
        )
        plan = ex.counterfactual(row, weights=weights, where=where, **case.options)
        cost, move = min(zip(costs, moves, strict=True))
        assert plan.cost == plan.bound == cost
        assert moves[plans.tolist().index(plan.instance)] == pytest.approx(move)
        assert set(plan.groups) == changed_units(plan.instance, row, GROUPS)


def test_a_group_is_named_where_features_are():
    case = applicants("boosted")
    ex = case.explainer(groups=GROUPS, actions={"Loan": "fixed"})
    for row in case.refused(5):
        assert set(ex.counterfactual(row, frozen="age").groups) <= {"Means"}
        expected = minimal(
            changed_units(p, row, GROUPS) for p in case.plans(row, {"debt": "fixed"})
        )
        assert sets(ex.contrasts(row, exclude="debt")) == sorted(map(sorted, expected))
        assert "Means" not in ex.reason(row, exclude=["Means"]).groups
    ranked = ex.explain_many([row], "reason", rank=["Loan", "Means"], weights={"Loan": 2})
    assert ranked[0].question["rank"] == list(GROUPS.values())
    with pytest.raises(xl.QueryError, match="splits the group 'Loan'"):
        ex.reason(row, rank=["amount", "term"])


@pytest.mark.parametrize("kind", ["boosted", "logistic", "regressor"])
def test_groups_survive_pickling_saving_and_every_solver(kind):
    case = applicants(kind)
    ex, row = case.explainer(groups=GROUPS), case.refused(1)[0]
    others = unpickled(ex), case.explainer(groups=GROUPS, solver="all")
    for method in ("reason", "counterfactual", "principal_reasons"):
        result = getattr(ex, method)(row, **case.options)
        for other in others:
            assert getattr(other, method)(row, **case.options).groups == result.groups != ()
        saved = xl.Result.from_dict(json.loads(json.dumps(result.to_dict())))
        assert (saved.groups, str(saved)) == (result.groups, str(result))
        with pytest.raises(xl.XailogicError, match="feature groups"):
            xl.certify(ex, result)


@pytest.mark.parametrize("kind", ["regressor"])
def test_workers_keep_the_groups_the_actions_and_the_harms(kind):
    case = applicants(kind)
    ex, rows = case.explainer(groups=GROUPS, actions={"age": "fixed"}), case.refused(4)
    batch = ex.explain_many(rows, "principal_reasons", jobs=2, **case.options)
    assert [(own.groups, own.ranking) for own in batch] == [
        (own.groups, own.ranking) for own in (ex.principal_reasons(r, **case.options) for r in rows)
    ]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([NAMES], "must map"),
        ({"Loan": []}, "no features"),
        ({"A": ["age"], "B": ["age", "term"]}, "two groups"),
        ({"age": ["debt", "term"]}, "name of a feature"),
        ({"A": ["height"]}, "height"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(xl.XailogicError, match=message):
        applicants("tree").explainer(groups=groups)
