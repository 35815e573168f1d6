"""Random formulas on every solver, against the brute-force evaluator."""

import math

import pytest

import xailogic as xl
from tests.dtfoil.brute_force import random_formula, random_order, text
from tests.dtfoil.settings import SETTINGS, cases, pick
from tests.exhaustive import SOLVERS
from tests.random_models import random_model


def agrees(explainer, world, formula, u, unknowns, enumerate_up_to=6):
    written = f"{text(formula)} and " + " and ".join(f"{v} = {v}" for v in ["u", *unknowns])
    expected, row = world.answers(formula, {"u": u}, unknowns), world.values(u)
    result = explainer.query(written, u=row)
    assert result.final, written
    assert result.holds == bool(expected), (written, row)
    if expected and unknowns:
        assert tuple(world.locate(result.values[v]) for v in unknowns) in expected, (written, row)
        assert explainer.query(written, u=row, **result.values).holds, (written, row)
    if unknowns and 0 < len(expected) <= enumerate_up_to:
        listed = explainer.answers(written, u=row)
        found = [tuple(world.locate(r.values[v]) for v in unknowns) for r in listed]
        assert sorted(found) == sorted(expected), (written, row)
        assert listed.complete


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("setting", SETTINGS)
def test_formulas(setting, solver):
    for rng, world, explainer, choices in cases(setting, solver, 2):
        small = len(world.domain) < 30
        for _ in range(4 if small else 2):
            unknowns = rng.choice([[], ["x"], ["x"], ["w", "x"]] if small else [[], ["x"]])
            nesting = (4 if small else 2) - len(unknowns)
            formula = random_formula(rng, world, ["u", *unknowns], rng.randint(3, 7), nesting)
            for _ in range(2):
                agrees(explainer, world, formula, pick(rng, world, choices), unknowns)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.slow
def test_optima(setting, solver):
    for rng, world, explainer, choices in cases(setting, solver, 2):
        for _ in range(2):
            body = random_formula(rng, world, ["u", "x"], rng.randint(1, 4), int(world.boolean))
            body = rng.choice([body, ("and", ("SR", "u", "x"), body), ("and", ("Full", "x"), body)])
            formula = (
                rng.choice(["min", "min", "max"]),
                "x",
                body,
                random_order(rng, world, ["u"]),
            )
            for _ in range(2):
                agrees(explainer, world, formula, pick(rng, world, choices), ["x"])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("setting", ["tree", "wider tree", "tree, assuming"])
def test_written_orders_are_used_if_lawful_and_refused_if_not(setting, solver):
    verdicts = set()
    for rng, world, explainer, choices in cases(setting, solver, 1):
        for number in range(6):
            rest = random_formula(rng, world, ["u", "p", "q"], rng.randint(1, 3), 0, number < 4)
            base = rng.choice([("<", "p", "q"), ("≺", "q", "p")])
            both = ("and", ("undefined", "p", 0), ("undefined", "q", 0))
            body = [("and", base, both), ("or", base, ("=", "p", "q")), ("and", base, rest)][
                min(number, 2)
            ]
            order, u = [("written", body)], pick(rng, world, choices)
            formula = ("min", "x", random_formula(rng, world, ["u", "x"], 2, 0), order)
            verdicts.add(lawful := world.lawful(order, {"u": u}))
            if lawful:
                agrees(explainer, world, formula, u, ["x"])
            else:
                with pytest.raises(xl.QueryError, match=r"this order is not (strict|transitive)"):
                    explainer.query(text(formula), u=world.values(u))
    assert verdicts == {True, False}


def test_a_rows_own_nan_is_a_cell_for_that_call_only():
    model = next(m for s in range(9) if not (m := random_model(s, "dt")).features[0].missing)
    explainer = xl.Explainer(model)
    query = "Full(x) and x.age = u.age"
    assert explainer.query(query, u=[math.nan, 30, "red", 1]).possibly_missing == ("size",)
    assert explainer.query(query, u=[0.5, 30, "red", 1]).possibly_missing == ()
