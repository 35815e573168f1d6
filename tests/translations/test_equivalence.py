import itertools
import math
import random
from dataclasses import replace

import numpy as np
import pytest
import z3

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_circuits import LANGUAGES, random_circuit
from tests.random_models import all_rows, random_model
from tests.translations.checks import damaged
from tests.translations.samples import rule
from xailogic.algorithms.covering.table import point_box
from xailogic.features.conditions import Condition
from xailogic.features.feature import unnamed
from xailogic.features.space import Space
from xailogic.models import families
from xailogic.models.alignment import aligned
from xailogic.models.model import altered
from xailogic.models.semantics.boolean_circuit import FALSE, TRUE
from xailogic.models.semantics.terms import Terms
from xailogic.solvers.rules import rules
from xailogic.translations.equivalence import smtlib
from xailogic.translations.proofs.miter import Miter


def draw(seed, family, **options):
    return (random_circuit if family in LANGUAGES else random_model)(seed, family, **options)


def differing(a, b):
    rows = all_rows(aligned(a, b)[2])
    return rows, (a.predict(rows) != b.predict(rows)).tolist()


def satisfiable(text):
    solver = z3.Solver()
    solver.from_string(text)
    return solver.check() == z3.sat


FAMILIES = (*LANGUAGES, "forest", "boosted", "interval")


@pytest.mark.parametrize("family", FAMILIES)
def test_z3_lists_exactly_the_cells_that_differ(family, monkeypatch):
    """Each witness is excluded in turn, so this checks the semantics on every point."""
    monkeypatch.setattr(Miter, "sampled_witness", lambda *_: None)
    for seed in range(2 * FUZZ):
        options = {"boolean": 4, "classes": 2 + seed % 2}
        a = draw(seed, family, **options)
        b = draw(seed + 1, random.Random(f"{seed}{family}").choice(FAMILIES), **options)
        rows, differs = differing(a, b)
        miter, found = Miter(*aligned(a, b)), []
        while (cells := miter.witness([point_box(cells) for cells in found])) is not None:
            found.append(cells)
        assert sorted(cells.tolist() for cells in found) == list(itertools.compress(rows, differs))


@pytest.mark.parametrize("family", FAMILIES)
def test_results_agree_with_brute_force(family):
    for seed in range(2 * FUZZ):
        a = draw(seed, family)
        if family in LANGUAGES:
            b = altered(a, body=damaged(a.inner.body, random.Random(seed)))
        else:
            b = altered(
                a, body=replace(a.inner.body, values=np.roll(a.inner.body.values, seed, axis=0))
            )
        rows, differs = differing(a, b)
        result = xl.equivalent(a, b)
        assert (result.status, result.holds) == ("solved", not any(differs))
        text, relaxed = smtlib(a, b)
        assert satisfiable(text) == any(differs) or (relaxed and not any(differs))
        if not result.holds:
            assert a.predict(result.witnesses) != b.predict(result.witnesses)
            rule = list(zip(result.indices, result.rule, strict=True))
            inside = [all(row[index] in extent for index, extent in rule) for row in rows]
            assert any(inside) and all(itertools.compress(differs, inside))


@pytest.mark.parametrize("seed", range(20 * FUZZ))
def test_the_normal_form_keeps_the_meaning_of_terms(seed):
    rng, terms = random.Random(seed), Terms(Space.of(unnamed(3), ()))
    points = np.array(list(itertools.product([False, True], repeat=3))).T
    pool = {TRUE: np.ones(8, bool), **{terms.within(f, 2): points[f] for f in range(3)}}

    def meaning(term):
        kind, parts, numbers = terms[term]
        values = np.array([meaning(part) for part in parts]).reshape(-1, 8)
        if kind == "input":
            return points[numbers[0]] == (term > 0)
        if kind == "sum":
            return (np.array(numbers[:-1]) @ values >= numbers[-1]) == (term > 0)
        return (values.all(axis=0) if kind == "all" else np.where(*values)) == (term > 0)

    for _ in range(60):
        parts = [rng.choice([-1, 1]) * rng.choice(list(pool)[:12]) for _ in range(3)]
        a, b, c = values = np.array([pool[abs(part)] == (part > 0) for part in parts])
        weights, bound = [rng.randint(-4, 4) for _ in parts], rng.randint(-3, 4)
        spelt = [terms.all_of(parts[:2]), terms.all_of([-parts[0], parts[2]])]
        for term, expected in [
            (terms.all_of(parts[:2]), a & b),
            (terms.decision(*parts), np.where(a, b, c)),
            (terms.any_of(spelt), np.where(a, b, c)),
            (terms.at_least(zip(weights, parts, strict=True), bound), weights @ values >= bound),
        ]:
            assert meaning(term).tolist() == expected.tolist()
            pool.setdefault(abs(term), expected == (term > 0))
    assert terms.any_of([]) == FALSE


@pytest.mark.parametrize("size", range(1, 6))
def test_a_ladder_counts_the_gates_that_fire(size):
    fired = " ".join(f"(ite (>= s (+ a {3 * rung})) 1 0)" for rung in range(size))
    claim = f"(assert (distinct (ladder c {size} s a 3) (= c (+ 0 {fired}))))"
    names = "".join(f"(declare-const {name} Int)" for name in "sac")
    assert not satisfiable(rules("ladder.smt2") + names + claim)


def test_where_a_threshold_moved():
    features = [xl.Feature("age", integer=True), xl.Feature("income"), xl.Feature("unused")]
    old = rule(features, Condition(0, (40.0,)), Condition(1, (9.5,), below=False))
    new = rule(features, Condition(0, (45.0,)), Condition(1, (9.5,), below=False))
    result = xl.equivalent(old, new, regions=5)
    assert result.details["where"] == {"41 <= age <= 45 and income >= 9.500001": "0 becomes 1"}
    assert result.details["elsewhere"] == "they agree"
    assert result.features == ("age", "income") and result.to_dict()["holds"] is False


def test_cuts_one_float_apart_differ_only_on_reals():
    cuts = Condition(0, (0.1,)), Condition(0, (math.nextafter(0.1, 1),))
    real, whole = ([xl.Feature("x", integer=integer)] for integer in (False, True))
    assert xl.equivalent(*(rule(real, cut) for cut in cuts)).witnesses == [[cuts[1].cuts[0]]]
    assert xl.equivalent(*(rule(whole, cut) for cut in cuts)).holds


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [((1, 1), (0, 1), False), ((0, 1), (0, 1), False), ((1, 1), (0, 0), True)],
)
def test_nan_counts_when_both_accept_it(first, second, same):
    a, b = (
        rule([xl.Feature("x", missing=bool(has), accepts_missing=bool(takes))], condition)
        for (has, takes), condition in [
            (first, Condition(0, (1.0,), missing=True)),
            (second, Condition(0, (1.0,))),
        ]
    )
    result = xl.equivalent(a, b)
    assert result.holds == same and (same or math.isnan(result.witnesses[0][0]))


def test_features_categories_and_classes_match_by_name():
    def colour(*categories):
        return xl.Feature("colour", "categorical", categories=categories, accepts_unseen=True)

    size, small = xl.Feature("size"), (3.0,)
    a = rule([colour("red", "blue"), size], Condition.among(0, [0]), Condition(1, small))
    b = rule([size, colour("green", "blue", "red")], Condition.among(1, [2]), Condition(0, small))
    assert xl.equivalent(a, b).holds
    wider = altered(b, conditions=(Condition.among(1, [0, 2]), b.inner.conditions[1]))
    assert xl.equivalent(a, wider).witnesses[0][0] == "green"
    assert xl.equivalent(a, altered(b, classes=(1, 0))).holds is False
    with pytest.raises(xl.ModelError, match="no class in common"):
        xl.equivalent(a, altered(b, classes=("no", "yes")))
    with pytest.raises(xl.ModelError, match="no feature in common"):
        xl.equivalent(a, rule([xl.Feature("other")], Condition(0, small)))


def test_unrelated_languages_are_proved_equal():
    assert xl.equivalent(families.majority(9), xl.BNN([([[1] * 9], [-1])])).holds
    assert xl.equivalent(families.majority(9), xl.translate(families.majority(9), "bnn")).holds


@pytest.mark.parametrize("to", ["th-small", "bnn"])
def test_a_wide_translation_is_proved_without_its_history(to):
    model = xl.BMP([([[(-3) ** (k % 9) for k in range(20)] + [0] * 4], [1])])
    assert xl.equivalent(xl.translate(model, to), model).holds


def test_running_out_of_time_is_unknown():
    result = xl.equivalent(families.parity(3), families.parity(3), time_limit=0)
    assert (result.status, result.holds, result.witnesses) == ("unknown", None, [])
