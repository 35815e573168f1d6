"""Users' logic programs on every solver, against brute force."""

import clingo
import pytest

import xailogic as xl
from tests.dtfoil.brute_force import World
from tests.exhaustive import SOLVERS
from tests.random_circuits import random_circuit
from tests.random_models import random_model

NAMED = SOLVERS[1:]
SMALLEST = """
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
#minimize { 1, F : defined(x, F) }.
"""
MODELS = {
    "tree": (random_model(1, "dt", boolean=3), None),
    "forest": (random_model(2, "forest", boolean=3), None),
    "network": (random_circuit(3, "bnn", boolean=3), None),
    "assuming": (random_model(1, "dt", boolean=3), "x[0] = 1 -> x[1] = 1"),
}
TREE = MODELS["tree"][0]


@pytest.mark.parametrize("solver", NAMED)
@pytest.mark.parametrize("name", MODELS)
def test_the_vocabulary_means_the_same_on_every_model(name, solver):
    model, assume = MODELS[name]
    world = World(model, lambda row: not assume or row[0] <= row[1])
    meanings = {
        "full(x)": ("Full", "x"),
        "all_pos(x)": ("AllPos", "x"),
        "all_neg(x)": ("AllNeg", "x"),
        "class(x,1)": ("Class", "x", 1),
        "subsumed(u,x)": ("<=", "u", "x"),
        "consistent(x,u)": ("Cons", "x", "u"),
        "value(x,2,1)": ("test", "x", "{}[2] = 1"),
        "defined(x,0)": ("not", ("undefined", "x", 0)),
    }
    program = "instance(x). #show." + "".join(f"#show {atom} : {atom}." for atom in meanings)
    u = world.locate([None, 1, None])
    with xl.Explainer(model, solver, assume=assume) as explainer:
        listed = explainer.answers(program, program=True, u="_1_")
        found = [(world.locate(r.values["x"]), set(r.details["atoms"])) for r in listed]
    assert listed.complete
    assert sorted(x for x, _ in found) == list(range(len(world.domain)))
    for x, atoms in found:
        assert atoms == {a for a, f in meanings.items() if world.truth(f, {"x": x, "u": u}, 0)}


@pytest.mark.parametrize("solver", NAMED)
@pytest.mark.parametrize("family", ["dt", "boosted"])
def test_minimum_reasons_on_mixed_features_and_three_classes(family, solver):
    model = random_model(7, family, classes=3)
    world = World(model)
    with xl.Explainer(model, solver) as explainer:
        for row in list(world.rows.values())[5::23]:
            formula = ("min", "x", ("SR", "u", "x"), ["size"])
            expected = world.answers(formula, {"u": world.locate(row)}, ["x"])
            best = explainer.run(SMALLEST, u=row)
            assert (world.locate(best.values["x"]),) in expected
            assert best.cost == best.bound == len(best.indices)
        every = explainer.answers(SMALLEST, program=True, u=row)
        assert sorted((world.locate(r.values["x"]),) for r in every) == sorted(expected)


@pytest.mark.parametrize("solver", NAMED)
def test_priorities_and_own_atoms(solver):
    program = """instance(x). { extra }.
        #minimize { 1@2, F : feature(F, _), not defined(x, F); -5@1 : value(x, 0, 1) }.
        :- value(x, F, 1), F > 0."""
    explainer = xl.Explainer(TREE, solver)
    best = explainer.run(program)
    assert (best.values, best.details["costs"]) == ({"x": [1, 0, 0]}, [0, -5])
    every = explainer.answers(program, program=True)
    assert sorted(result.details["atoms"] for result in every) == [[], ["extra"]]


@pytest.mark.parametrize("solver", NAMED)
def test_positive_recursion_is_founded(solver):
    # A completion alone would let the ring support itself with no seed.
    program = """instance(x). lit(F) :- value(x, F, 1).
        lit(G) :- lit(F), G = (F + 1) \\ 3.
        :- not lit(0). #minimize { 1, F : defined(x, F) }."""
    every = xl.Explainer(TREE, solver).answers(program, program=True)
    assert sorted(result.indices for result in every) == [(0,), (1,), (2,)]


def test_the_models_own_facts_and_cells_can_be_read():
    model = random_model(0, "dt")
    program = """leaves(N) :- N = #count { L : leaf(L, _) }.
        instance(x). :- feature(F, "colour"), category(F, C, "blue"), not value(x, F, C).
        top(H) :- bounds(0, 0, _, H)."""
    result = xl.Explainer(model).run(program)
    assert result.details["atoms"] == [
        f"leaves({len(model.inner.body.trees.leaves)})",
        'top("-1.25")',
    ]
    assert result.values["x"][2] == "blue"


@pytest.mark.parametrize("solver", NAMED)
@pytest.mark.parametrize(
    "program",
    [
        "{ a; b(1..4) }. #project a/0.",
        "{ a; b(1..4) }. #project b(X) : X < 3, a.",
        "{ a; b(1..2); -b(1..2) }. #project -b/1. #project a.",
        '{ b("x y"; f(1); -1; 2) }. #project b("x y"; f(1); -1).',
        "#external a. #external b. [true] #external c. [free] { d } :- b. { e } :- a.",
        "#const n = 2. { b(1..n) }.",
    ],
)
def test_directives_give_as_many_answers_as_clingo_does(program, solver):
    control = clingo.Control(["0", "--project"])
    control.add(program)
    control.ground()
    with control.solve(yield_=True) as models:
        expected = sum(1 for _ in models)
    assert len(list(xl.Explainer(TREE, solver).answers(program, program=True))) == expected


def test_instances_can_be_projected():
    explainer = xl.Explainer(TREE)
    listed = explainer.answers("instance(x). #project value(x, 0, C).", program=True)
    assert sorted(str(result.values["x"][0]) for result in listed) == ["0", "1", "None"]
    assert len(list(explainer.answers("instance(x). #project all_pos/1.", program=True))) == 2


def test_a_path_is_read(tmp_path):
    (path := tmp_path / "none.lp").write_text("instance(x). :- full(x). :- not full(x).")
    assert xl.Explainer(TREE).run(path).status == "no-solution"
    with pytest.raises(xl.QueryError, match="cannot read"):
        xl.Explainer(TREE).run(tmp_path / "absent.lp")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("instance(x).\nall_pos(x).", "line 2.*all_pos/1 is given"),
        ("instance(x). { value(x, 0, 0; x, 1, 0) }.", "value/3 is given"),
        ("a ; leaf(1, 1).", "leaf/2 is given"),
        ("#external full(x).", "full/1 is given"),
        ("a :- xl_point(_).", "reserved"),
        ("instance(x). :- not subsumed(x, u).", "u is not an instance"),
        ("{ instance(x) }.", "must be a fact"),
        ("instance(x). :- not ful(x).", "ful"),
        ("instance(x) :- .. ", "line 1.*syntax"),
        ("#program later. a.", "base"),
        ("#program base(k). a.", "#program is not supported"),
        ("{ a }. #heuristic a. [1, true]", "#heuristic is not supported"),
        ("#theory t { }.", "#theory is not supported"),
        ('#include "other.lp".', "#include is not allowed"),
    ],
)
def test_errors(program, message):
    with pytest.raises(xl.QueryError, match=message):
        xl.Explainer(TREE).run(program)


def test_scripts_never_run(tmp_path):
    mark = tmp_path / "ran"
    with pytest.raises(xl.QueryError, match="#script is not allowed"):
        xl.Explainer(TREE).run(f"#script (python)\nopen({str(mark)!r}, 'w')\n#end.")
    assert not mark.exists()


def test_all_pos_needs_two_classes():
    with pytest.raises(xl.QueryError, match="needs two classes"):
        xl.Explainer(random_model(0, "dt", classes=3)).run("instance(x). :- not all_pos(x).")


def test_what_only_clingo_runs_is_refused_by_name_elsewhere():
    program = "{ a; b }. #edge (1, 2) : a. #edge (2, 1) : b."
    assert len(list(xl.Explainer(TREE, "clingo").answers(program, program=True))) == 3
    for solver in ("z3", "pysat"):
        with pytest.raises(xl.QueryError, match="#edge"):
            xl.Explainer(TREE, solver).run(program)
