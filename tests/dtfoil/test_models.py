"""Queries and programs about several models, against brute force and the models' own `predict`."""

import random

import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import xailogic as xl
from tests.dtfoil.brute_force import World, random_formula, text
from tests.dtfoil.stock_solvers import by_clingo
from tests.exhaustive import SOLVERS
from tests.fuzz import FUZZ
from tests.random_circuits import random_circuit
from tests.random_models import FAMILIES, random_model

PAIRS = [("dt", "dt"), ("dt", "boosted"), ("forest", "dt"), ("rf", "bnn"), ("cnf", "dnnf")]


def pair(families, seed, assume=None):
    models = [
        (random_model if family in FAMILIES else random_circuit)(seed + number, family, 3)
        for number, family in enumerate(families)
    ]
    world, old = (World(model, lambda row: not assume or row[0] <= row[1]) for model in models)
    world.old = old
    return world, old.model


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize("families", PAIRS, ids="-".join)
def test_random_formulas(families, solver):
    for seed in range(FUZZ):
        rng = random.Random(f"{families} {solver} {seed}")
        assume = rng.choice([None, None, "x[0] = 1 -> x[1] = 1"])
        world, old = pair(families, rng.randrange(1000), assume)
        explainer = xl.Explainer(world.model, solver, assume=assume)
        for _ in range(5):
            about_old = rng.choice([("old", ("SR", "u", "x")), ("not", ("old", ("AllPos", "x")))])
            formula = ("and", about_old, random_formula(rng, world, ["u", "x"], 4, 2))
            expected = world.answers(formula, {"u": world.locate([0, 1, 1])}, ["x"])
            result = explainer.query(text(formula), u="011", old=old)
            assert result.holds == bool(expected), text(formula)
            assert not expected or (world.locate(result.values["x"]),) in expected
            assert explainer.count(text(formula), u="011", old=old).count == len(expected)
        differ = ("and", ("Full", "x"), ("<->", ("AllPos", "x"), ("old", ("AllNeg", "x"))))
        assert explainer.count(text(differ), old=old).count == len(world.answers(differ, {}, ["x"]))


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize("families", PAIRS[1:3], ids="-".join)
def test_programs(families, solver):
    world, old = pair(families, 3)
    program = "instance(x). a(C) :- class(x, C). b(C) :- class(old, x, C). c :- all_pos(M, x)."
    listed = list(xl.Explainer(world.model, solver).answers(program, program=True, old=old))
    assert len(listed) == len(world.domain)
    for result in listed:
        x = world.locate(result.values["x"])
        truths = {"a": world.all[:, x], "b": world.old.all[:, x]}
        expected = {f"{name}({c})" for name in truths for c in (0, 1) if truths[name][c]}
        assert set(result.details["atoms"]) == expected | ({"c"} if truths["b"][1] else set())


def fitted(estimator, **columns):
    return estimator.fit(pd.DataFrame(columns), [0, 0, 1, 1])


NEW = fitted(DecisionTreeClassifier(), age=[10, 20, 40, 50], debt=[0, 0, 0, 0])
OLD = fitted(RandomForestClassifier(2, bootstrap=False), pets=[1, 1, 1, 1], age=[10, 30, 50, 70])


def test_the_cuts_and_the_features_of_both_are_used(tmp_path):
    explainer, changed = xl.Explainer(NEW, assume="x.age >= 0"), "Pos(x) and old.Neg(x)"
    xl.load(OLD).save(path := tmp_path / "old.json")
    for old in (OLD, path, str(path)):
        result = explainer.query(changed, old=old)
        row = pd.DataFrame([result.values["x"]], columns=result.names)
        assert (NEW.predict(row[["age", "debt"]]), OLD.predict(row[["pets", "age"]])) == (1, 0)
    assert explainer.query("forall x: old.Pos(x) -> Pos(x)", old=OLD).holds
    assert explainer.query("old.MinimumSR(u, x)", u=[35, 0, 1], old=OLD).features == ("age",)
    assert explainer.count("Pos(x) and a.Neg(x) and b.Pos(x)", a=OLD, b=NEW).count == 1


@pytest.mark.parametrize("query", ["Pos(x) and old.Neg(x)", "Neg(x) and old.Pos(x)"])
def test_an_export_has_both_models(query):
    file = xl.Explainer(NEW).compile(
        query, "lp", old=DecisionTreeClassifier().fit([[0, 0], [80, 0]], [0, 1])
    )
    assert (by_clingo(file) is not None) == query.startswith("Pos")


def test_a_batch_does_not_resume_with_another_second_model(tmp_path):
    rows, output = [[10, 0], [50, 0]], tmp_path / "out.jsonl"
    other = fitted(DecisionTreeClassifier(), age=[1, 2, 3, 4], debt=[0, 0, 0, 0])

    def run(old):
        options = {"text": "old.Pos(u)", "bindings": {"old": old}, "resume": True}
        return xl.Explainer(NEW).explain_many(rows, "query", output=output, **options)

    assert [result.holds for result in run(xl.load(other))] == [True, True]
    with pytest.raises(xl.XailogicError, match=r"resume|another"):
        run(xl.load(NEW))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("older.Pos(x)", "no model is called 'older'"),
        ("Pos(old)", "old is bound to a model"),
        ("old.Poss(x)", "did you mean 'Pos'"),
        ("old.Node(x)", "needs a single decision tree"),
    ],
)
def test_errors(query, message):
    with pytest.raises(xl.QueryError, match=message):
        xl.Explainer(NEW).query(query, old=OLD)


def test_errors_in_programs():
    for program, message in [
        ("instance(x). :- all_pos(older, x).", "no model is bound to older"),
        ("instance(x). :- all_pos(old, y).", "y is not an instance"),
        ("instance(x). class(old, x, 1) :- full(x).", "class/3 is given"),
    ]:
        with pytest.raises(xl.QueryError, match=message):
            xl.Explainer(NEW).run(program, old=OLD)
