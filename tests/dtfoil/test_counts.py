"""`count` against brute force, by each of its counters."""

import json
import math
import random
import subprocess
import sys
from decimal import Decimal

import pytest

import xailogic as xl
from tests.dtfoil.brute_force import World, random_formula, text
from tests.dtfoil.settings import SETTINGS, cases, pick
from tests.exhaustive import SOLVERS
from tests.random_models import random_model
from xailogic.counting import TooHard, ganak
from xailogic.dtfoil import counts
from xailogic.models.formulas import NormalForm
from xailogic.models.model import boolean_model

TREE, MAJORITY = random_model(1, "dt", boolean=3), random_model(1, "rf", boolean=4)


def give_up(*_, **__):
    raise TooHard


@pytest.mark.parametrize("counter", ["diagram", "narrowed diagram", "clauses or a list"])
@pytest.mark.parametrize("setting", SETTINGS)
def test_random_formulas(setting, counter, monkeypatch):
    by_diagram, diagrams = counts._by_diagram, "diagram" in counter

    def forced(*given, narrowed):
        return by_diagram(*given, narrowed="narrowed" in counter)

    monkeypatch.setattr(counts, "_by_diagram", forced if diagrams else give_up)
    for rng, world, explainer, choices in cases(setting, "auto", 1):
        small, quick = len(world.domain) < 30, diagrams and "related" not in setting
        for _ in range(6 if quick else 2):
            unknowns = rng.choice([["x"], ["x"], ["w", "x"]]) if small and quick else ["x"]
            formula = random_formula(rng, world, ["u", *unknowns], rng.randint(2, 6), 1 + small)
            formula = rng.choice([formula] * (quick or small) + [("and", ("Full", "x"), formula)])
            written = f"{text(formula)} and " + " and ".join(f"{v} = {v}" for v in ["u", *unknowns])
            u = pick(rng, world, choices)
            expected = len(world.answers(formula, {"u": u}, unknowns))
            assert explainer.count(written, u=world.values(u)).count == expected, written


@pytest.mark.parametrize("family", ["dt", "boosted"])
def test_full_instances_in_a_box_go_to_the_counter(family):
    world = World(model := random_model(2, family, classes=3))
    rng = random.Random(0)
    for _ in range(10):
        label = ("not", ("Class", "x", rng.randrange(3)))
        test = ("or", ("test", "x", rng.choice(list(world.tests))), ("undefined", "x", 0))
        test = rng.choice([test[1], ("not", test[1])])
        formula = ("and", ("and", ("Full", "x"), ("<=", "u", "x")), ("and", label, test))
        u = rng.randrange(len(world.domain))
        result = xl.Explainer(model).count(text(formula), u=world.values(u))
        assert result.count == len(world.answers(formula, {"u": u}, ["x"]))
        assert result.solver == "counter" or not result.count


def test_counts_past_floats_are_exact():
    explainer = xl.Explainer(boolean_model(100, NormalForm("cnf", ((1, 2),))))
    assert explainer.count("Pos(x)").count == 3 * 2**98
    assert explainer.count("AllPos(x)").count == 5 * 3**98
    near = explainer.count("Neg(x) and Hamming(u, x) <= 30", u="1" * 100)
    assert near.count == sum(math.comb(98, changes) for changes in range(29))
    assert xl.Result.from_dict(near.to_dict()).count == near.count
    if ganak.is_installed():
        program = "instance(x). :- not full(x). :- not all_pos(x)."
        assert explainer.count(program, program=True).count == 3 * 2**98


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize(
    ("model", "program"),
    [
        (TREE, "instance(x). { a }. :- not all_pos(x), a."),
        (TREE, "instance(x). { a; b }. #project a/0. #project value(x, 0, C)."),
        (
            TREE,
            "instance(x). :- not all_pos(x). #minimize { 1@1, F : defined(x, F); -1 : a }. {a}.",
        ),
        (TREE, "instance(x). p(F) :- value(x, F, 1). p(0) :- p(1). p(1) :- p(0). :- not p(0)."),
        (TREE, ":- 1 = 1."),
        (MAJORITY, "instance(x). :- not all_pos(x), not all_neg(x). :- defined(x, 0)."),
    ],
)
def test_a_program_has_as_many_answers_as_are_listed(model, program, solver):
    explainer = xl.Explainer(model, solver)
    listed = explainer.answers(program, program=True)
    assert explainer.count(program, program=True).count == len(list(listed))


def test_a_sentence_has_one_answer_or_none():
    assert [xl.Explainer(TREE).count(t).count for t in ("exists x: Full(x)", "false")] == [1, 0]


def test_ganak_prints_nothing():
    script = (
        "import xailogic as xl; xl.Explainer('examples/loan.lp').count('{a;b}. :- a, b.', True)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]) == b""


def test_no_time_gives_no_count():
    result = xl.Explainer(MAJORITY, time_limit=0).count("AllPos(x)")
    assert (result.status, result.count, result.details) == ("unknown", None, {"at least": 0})


def test_a_variable_that_simplifies_away_still_counts():
    for query in ("forall feature f in {}: x[f] = 1", "def A(y) := true; A(x)", "Pos(x) or true"):
        assert xl.Explainer(TREE).count(query).count == 3**3


def test_a_count_of_very_many_digits_is_printed_and_saved():
    model = boolean_model(15_000, NormalForm("cnf", ((1,),)))
    result = xl.Explainer(model).count("Pos(x)")
    printed = result.summary.split()[1].replace(",", "")
    assert result.count == 2**14_999 == int(Decimal(printed))
    assert xl.Result.from_dict(json.loads(json.dumps(result.to_dict()))).count == result.count


@pytest.mark.skipif(not ganak.is_installed(), reason="needs the extra xailogic[count]")
def test_only_a_count_by_ganak_is_called_probabilistic():
    few, many = (xl.Explainer(TREE).count(f"{{ a(1..{n}) }}.", program=True) for n in (3, 30))
    assert (few.count, few.probabilistic, few.summary) == (8, False, "Exactly 8 answers.")
    assert (many.count, many.probabilistic, "Exactly" in many.summary) == (2**30, True, False)
