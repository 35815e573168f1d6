"""Exported files, run by the solvers themselves with nothing of this library."""

import random

import pytest
import z3

import xailogic as xl
from tests.dtfoil.brute_force import World, random_formula, text
from tests.dtfoil.stock_solvers import by_clingo, by_depqbf, by_pysat, by_z3, projected_count
from tests.fuzz import FUZZ
from tests.random_circuits import random_circuit
from tests.random_models import random_model
from xailogic.dtfoil.export import exports

TREE = random_model(3, "dt", boolean=4)
MAJORITY = random_model(1, "rf", boolean=4)
ROW = [1, 0, 1, 1]


RUNNERS = {"lp": by_clingo, "smt2": by_z3, "cnf": by_pysat, "wcnf": by_pysat}
REASON, CHANGED = ("SR", "u", "x"), ("and", ("Full", "x"), ("not", ("Same", "u", "x")))
GUARDED = ("forall", "y", ("->", ("NegLeaf", "y"), ("not", ("Cons", "x", "y"))))
CASES = [
    (TREE, ("min", "x", REASON, ["size"])),
    (TREE, ("min", "x", REASON, ["subset"])),
    (TREE, ("max", "x", ("not", REASON), ["size", ("rank", 2)])),
    (TREE, ("and", GUARDED, ("≺", "x", "u"))),
    (TREE, ("and", REASON, ("at most", "x", 0))),
    (TREE, ("exists", "y", ("and", ("PR", "x", "y"), ("and", ("SR", "u", "y"), ("not", REASON))))),
    (MAJORITY, ("min", "x", CHANGED, [("distance", "u")])),
    (MAJORITY, ("max", "x", ("and", ("<=", "x", "u"), ("not", REASON)), ["size"])),
]


def located(world, atoms):
    values = [None] * 4
    for atom in atoms:
        name, feature, cell = atom.removeprefix("value(").removesuffix(")").split(",")
        values[int(feature)] = int(cell) if name == "x" else values[int(feature)]
    return (world.locate(values),)


@pytest.mark.parametrize("to", RUNNERS)
@pytest.mark.parametrize(("model", "formula"), CASES)
def test_a_stock_solver_gives_the_answer(model, formula, to):
    world, explainer = World(model), xl.Explainer(model)
    if to == "cnf" and formula[0] in ("min", "max"):
        with pytest.raises(xl.QueryError, match="choose wcnf"):
            explainer.compile(text(formula), to, u=ROW)
        return
    expected = world.answers(formula, {"u": world.locate(ROW)}, ["x"])
    atoms = RUNNERS[to](explainer.compile(text(formula), to, u=ROW))
    assert located(world, atoms) in expected if expected else atoms is None


@pytest.mark.parametrize("to", ["lp", "smt2", "wcnf"])
def test_a_program_is_exported_with_its_bindings(to):
    program = """instance(x). :- not subsumed(x, u). :- class(u, C), not class(x, C).
        #minimize { 1, F : defined(x, F) }."""
    world, file = World(TREE), xl.Explainer(TREE).compile(program, to, program=True, u=ROW)
    assert located(world, RUNNERS[to](file)) in world.answers(
        CASES[0][1], {"u": world.locate(ROW)}, ["x"]
    )


def test_a_sentence_is_satisfiable_when_it_holds():
    explainer = xl.Explainer(TREE)
    for count in range(5):
        sentence = f"exists y: SR(u, y) and |y| <= {count}"
        file = explainer.compile(sentence, "lp", u=ROW)
        assert (by_clingo(file) is not None) == explainer.query(sentence, u=ROW).holds


def test_a_sentence_is_left_for_the_solver_to_decide():
    file = xl.Explainer(TREE).compile("exists x: AllPos(x) and |x| <= 3", "lp")
    assert located(World(TREE), by_clingo(file)) in World(TREE).answers(("AllPos", "x"), {}, ["x"])


def test_the_program_reads_like_the_query():
    file = xl.Explainer(TREE).compile("MinimumSR(u, x)", "lp", u=ROW)
    assert all(word in file for word in ("% Query: MinimumSR(u, x)", "subsumed(x,u)", "#minimize"))


FOREST = random_model(4, "forest", boolean=4)
WIDE = next(m for s in range(99) if max((m := random_model(s, "bt", 4)).inner.body.weights) > 2**70)
SMALLEST = ("min", "x", REASON, ["size"])
TWO_LEVELS = [
    (MAJORITY, None, SMALLEST),
    (WIDE, None, SMALLEST),
    (FOREST, None, SMALLEST),
    (FOREST, "x[1] = 1 -> x[0] = 1", SMALLEST),
    (random_circuit(3, "bnn", boolean=4), None, SMALLEST),
    (MAJORITY, None, ("and", REASON, ("at most", "x", 0))),
    (TREE, None, ("min", "x", ("DFS", "x"), ["subset"])),
    (MAJORITY, None, ("min", "x", ("DFS", "x"), ["subset"])),
    (
        TREE,
        None,
        ("min", "x", REASON, [("written", ("and", ("<", "p", "q"), ("at most", "p", 2)))]),
    ),
]


@pytest.mark.parametrize("to", ["lp", "qdimacs"])
@pytest.mark.parametrize(("model", "assume", "formula"), TWO_LEVELS)
def test_two_levels_on_a_stock_solver(model, assume, formula, to):
    world = World(model, lambda row: not assume or row[1] <= row[0])
    expected = world.answers(formula, {"u": world.locate(ROW)}, ["x"])
    file = xl.Explainer(model, assume=assume).compile(text(formula), to, u=ROW)
    atoms = (by_clingo if to == "lp" else by_depqbf)(file)
    assert located(world, atoms) in expected if expected else atoms is None


@pytest.mark.parametrize("model", [MAJORITY, random_circuit(3, "bnn", boolean=4)])
def test_sums_that_are_built_from_adders_give_the_same_answers(model, monkeypatch):
    world, explainer = World(model), xl.Explainer(model)
    for row in ([1, 0, 1, 1], [0, 1, 0, 0], [1, 1, 0, 1]):
        expected = world.answers(SMALLEST, {"u": world.locate(row)}, ["x"])
        plain = explainer.compile(text(SMALLEST), "lp", u=row)
        with monkeypatch.context() as patched:
            patched.setattr(exports, "_LARGEST_SUM", 0)
            file = explainer.compile(text(SMALLEST), "lp", u=row)
        assert file != plain
        assert located(world, by_clingo(file)) in expected


@pytest.mark.parametrize("to", ["lp", "qdimacs"])
@pytest.mark.parametrize("seed", range(2 * FUZZ))
def test_random_sentences_are_satisfiable_when_they_hold(seed, to):
    rng, written = random.Random(seed), 0
    world = World(model := random_model(seed, ["rf", "dt"][seed % 2], boolean=3))
    for _ in range(15):
        body = random_formula(rng, world, ["u", "y"], 4, 2)
        formula = (rng.choice(["exists", "forall"]), "y", body)
        try:
            file = xl.Explainer(model).compile(text(formula), to, u="101")
        except xl.QueryError as error:
            assert to == "lp" and "three or more levels" in str(error)
            continue
        truth, written = world.truth(formula, {"u": world.locate([1, 0, 1])}, 0), written + 1
        assert ((by_clingo if to == "lp" else by_depqbf)(file) is not None) == truth, text(formula)
    assert written > 5


@pytest.mark.parametrize("to", ["lp", "qdimacs"])
def test_a_program_that_reads_the_class_of_a_partial_instance(to):
    program = """instance(x). :- not subsumed(x, u). :- class(u, C), not class(x, C).
        :- #count { F : defined(x, F) } > %d."""
    world, explainer = World(MAJORITY), xl.Explainer(MAJORITY)
    expected = world.answers(SMALLEST, {"u": world.locate(ROW)}, ["x"])
    least, run = world.size[min(expected)[0]], by_clingo if to == "lp" else by_depqbf
    enough, too_few = (explainer.compile(program % n, to, True, u=ROW) for n in (least, least - 1))
    assert least > 0 and located(world, run(enough)) in expected and run(too_few) is None


@pytest.mark.parametrize(
    ("query", "to", "message"),
    [
        ("MinimumSR(u, x)", "wcnf", "choose lp or qdimacs"),
        ("MinimumSR(u, x) and x[0] = 1", "lp", "three or more levels.*choose qdimacs"),
    ],
)
def test_a_format_with_too_few_quantifiers_says_which_has_enough(query, to, message):
    with pytest.raises(xl.QueryError, match=message):
        xl.Explainer(MAJORITY).compile(query, to, u=ROW)


def test_an_smtlib_file_prints_its_optimum():
    explainer = xl.Explainer(TREE)
    file = explainer.compile("MinimumSR(u, x)", "smt2", u=ROW)
    context = z3.Context()
    printed = z3.Z3_eval_smtlib2_string(context.ref(), file)
    assert f"(cost1 {explainer.query('MinimumSR(u, x)', u=ROW).cost})" in printed


@pytest.mark.parametrize("model", [TREE, MAJORITY])
@pytest.mark.parametrize(
    ("source", "program"),
    [
        ("instance(x). #defined p/1. #project p/1.", True),
        ("instance(x). { a; b }. #project a : 1 = 2. #project value(x, 0, C).", True),
        ("instance(x). { a; b }. :- not all_pos(x). #show a/0.", True),
        ("AllPos(x) and exists y: x < y and Pos(y)", False),
        ("exists y: Pos(y)", False),
        ("forall feature f not in {0, 1, 2, 3}: x[f] = 1", False),
    ],
)
def test_a_projected_file_has_as_many_answers_as_are_counted(model, source, program):
    explainer = xl.Explainer(model)
    file = explainer.compile(source, "lp", program=program)
    assert projected_count(file) == explainer.count(source, program=program).count > 0
