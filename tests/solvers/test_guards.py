"""Each way in which a solver, used naively, is silently wrong or crashes."""

import clingo
import pytest

from xailogic.errors import Disagreement, QueryError, SolverError
from xailogic.solvers import check_solver, open_session, pysat_engine, recording, solver_names

SOLVERS = ["clingo", "z3", "pysat"]
everywhere = pytest.mark.parametrize("solver", [*SOLVERS, "all"])


def free(solver, size):
    session = open_session(f"{{a(1..{size})}}.", solver)
    return session, list(session.atoms("a", 1).values())


@pytest.mark.parametrize(
    ("program", "said"),
    [
        ("a.\nb :- c(.", r"line 2 .*syntax error.*'b :- c\(\.'"),
        ("a.\n\np(X) :- a.", "line 3 .*unsafe"),
        ("p(1/0).", "line 1 .*undefined"),
        ("p :- typo.", "does not occur in any rule head: typo"),
        ("p(@f(1)).", "function 'f' not found"),
        ("a.\np(2147483648).", "line 2 .*32-bit"),
        ("p(0x100000001).", "32-bit"),
        ("{a;b;c}. :- #sum{2000000000,1:a; 2000000000,2:b; 1:c} < 5.", r"2\^31"),
        ("{a;b;c}. :- #sum{-2000000000,1:a; -2000000000,2:b; 1:c} < -5.", r"2\^31"),
        ("é.", "only in a string"),
        ("a.\0 :- a.", "not a text character"),
        ('a("\ud800").', "not a text character"),
        ('#include "other.lp".', "#include is not allowed"),
        ('%* %* *% " *% #include "other.lp". % "', "#include is not allowed"),
        ("#script (python)\nraise SystemExit\n#end.", "#script is not allowed"),
    ],
)
def test_faulty_programs_get_one_line(program, said):
    with pytest.raises(QueryError, match=said) as caught:
        open_session(program)
    assert "\n" not in str(caught.value)


def test_strings_and_comments_are_not_screened():
    name = clingo.String('é "#include" 99999999999\n')
    session = open_session(f"p({name}, x12345678901, 2147483647). % #script é\n%* #include *%")
    assert list(session.atoms("p", 3)) == [(str(name), "x12345678901", 2**31 - 1)]


@everywhere
@pytest.mark.parametrize("weight", [2**31 - 1, 2**31 + 1, 2**32 + 1, 2**63 + 1, 2**200 + 1])
def test_wide_weights_are_exact(solver, weight):
    session, (a, b, c) = free(solver, 3)
    terms = [(weight, a), (weight + 1, b), (weight + 3, c)]
    session.add_at_least(terms, 2 * weight + 2)
    assert not session.solve([-c]).satisfiable
    assert session.minimize([terms]).costs == (2 * weight + 3,)


@everywhere
@pytest.mark.parametrize(
    ("size", "bound", "holds"), [(0, 1, False), (0, 0, True), (2, -1, True), (2, 3, False)]
)
def test_trivial_constraints(solver, size, bound, holds):
    session, literals = free(solver, 2)
    session.add_at_least([(1, literal) for literal in literals[:size]], bound)
    assert session.solve().satisfiable == holds
    session.add_clause([])
    assert not session.solve(literals).satisfiable
    assert not session.minimize([[(1, literals[0])]]).satisfiable


@everywhere
def test_equal_terms_all_count(solver):
    session, (a, b) = free(solver, 2)
    session.add_at_least([(1, a), (1, a), (1, b)], 2)
    assert session.solve([a, -b]).satisfiable
    assert session.minimize([[(1, a), (1, a)]]).costs == (2,)


@everywhere
def test_unconstrained_literals_are_free_and_readable(solver):
    session = open_session("", solver)
    x, y = session.new_literal(), session.new_literal()
    assert session.solve([x], [[x], [-x]]).values == (1, 0)
    assert sum(session.solve([-x], [[x], [y], [-y]]).values) == 1
    assert set(session.solve([x, y, -x]).core) == {x, -x}
    with pytest.raises(ValueError, match="not one of this session's"):
        session.solve([y + 1])


@everywhere
def test_externals_keep_their_meaning(solver):
    program = """#external e(no). #external e(yes). [true] #external e(any). [free]
        #external e(ruled). [true] {c}. e(ruled) :- c."""
    session = open_session(program, solver)
    e, c = session.atoms("e", 1), session.atoms("c", 0)[()]
    possible = {
        name: [session.solve([-c, sign * b]).satisfiable for sign in (-1, 1)]
        for (name,), b in e.items()
    }
    assert possible == {
        "no": [True, False],
        "yes": [False, True],
        "any": [True, True],
        "ruled": [True, False],
    }


@everywhere
def test_shown_terms_ladders_and_the_objective(solver):
    program = """{n(1..9)}. :- n(X), X > 1, not n(X-1). f. -g(1). #show f/0. #show -g/1.
        #show "two": n(2), not n(3). #show "two": n(9). #maximize{1@1,X: n(X); -5@2: n(7)}."""
    session = open_session(program, solver)
    ladder = [literal for _, literal in sorted(session.atoms("n", 1).items())]
    shown = dict(session.shown())
    assert set(shown) == {"f", "-g(1)", '"two"'}
    assert list(session.atoms("-g", 1)) == [(1,)]
    read = [ladder, [], [shown["f"]], [shown['"two"']]]
    for height in range(10):
        answer = session.solve([*ladder[:height], *(-b for b in ladder[height:])], read)
        assert answer.values == (height, 0, 1, height in (2, 9))
    assert session.minimize(session.objective(), [], read).costs == (0, -6)


@everywhere
def test_cores_are_not_prefixes(solver):
    session = open_session("{a(1..400)}. b :- a(7), a(200). :- b, a(399).", solver)
    a = session.atoms("a", 1)
    for _ in range(2):
        assert session.solve(list(a.values())).core == (a[7,], a[200,], a[399,])


@everywhere
def test_long_positive_loops(solver):
    program = """{start}. {edge(1..1500)}. reach(1) :- start.
        reach(X \\ 1500 + 1) :- reach(X), edge(X)."""
    session = open_session(program, solver)
    start, last = session.atoms("start", 0)[()], session.atoms("reach", 1)[1500,]
    assert session.solve([last]).satisfiable
    assert not session.solve([last, -start]).satisfiable


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("a; b. a :- b. b :- a.", "head-cycle-free"),
        ("{a}. #edge (1,2): a.", "#edge"),
        ("#theory t { s {}; &q/0: s, any }. {a}. &q {} :- a.", "theory atom"),
    ],
)
def test_what_only_clingo_runs_is_refused_by_name(program, name):
    assert open_session(program).solve().satisfiable
    for solver in ("z3", "pysat", "all"):
        with pytest.raises(QueryError, match=f"{name}.*only clingo"):
            open_session(program, solver)


def test_only_the_needed_direction_of_a_sum_is_encoded():
    program = "{a(1..9); s}. big :- #sum{X: a(X)} >= 20. :- s, not big."
    session = open_session(program, "z3")
    session.solve([session.atoms("s", 0)[()]])
    assert session.statistics().constraints == 1
    assert not session.solve(
        [-session.atoms("big", 0)[()], *session.atoms("a", 1).values()]
    ).satisfiable
    assert session.statistics().constraints == 2


@pytest.mark.parametrize(
    ("fault", "assumed", "said"),
    [
        (lambda _, a, inspect, *__: [], "a", "pysat no model"),
        (lambda _, a, inspect, *__: inspect(lambda b: b > 0), "a", "pysat's witness.*rule"),
        (lambda _, a, inspect, *__: inspect(lambda b: b == 1 or b < -1), "a", "assumption"),
        (lambda _, a, inspect, *__: a[:1], "ab", "satisfies pysat's core"),
    ],
)
def test_a_faulty_solver_is_caught(monkeypatch, fault, assumed, said):
    monkeypatch.setattr(pysat_engine.PySatEngine, "solve", fault)
    session = open_session("{a; b}. :- a, b.", "all")
    with pytest.raises(Disagreement, match=said):
        session.solve([session.atoms(name, 0)[()] for name in assumed])


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("gurobi", "choose clingo, z3, pysat or all"),
        ("z3:trendy", "z3 has no option 'trendy'"),
        ("pysat:kissat404", "ignores assumptions"),
        ("clingo:usc:bb", "optimiser twice"),
        (None, "unknown solver"),
    ],
)
def test_solver_names_are_checked(name, said):
    with pytest.raises(SolverError, match=said):
        check_solver(name)


@pytest.mark.parametrize("solver", SOLVERS)
def test_statistics_add_up_over_a_block(solver):
    with recording() as outer:
        free(solver, 3)[0].solve()
        with recording() as inner:
            session = open_session("{a(1..5)}. :- a(X), a(X+1).", solver)
            session.solve()
            session.solve()
            session.close()
    free(solver, 3)[0].solve()
    one = session.statistics()
    assert inner.total() == one
    assert (one.calls, one.loads, outer.total().calls, outer.total().loads) == (2, 1, 3, 2)
    assert min(one.atoms, one.rules) >= 5
    assert min(one.grounding, one.encoding, one.solving) > 0
    with pytest.raises(SolverError, match="closed"):
        session.solve()


@pytest.mark.parametrize("solver", [n for n in solver_names() if n.startswith("clingo")])
def test_preprocessing_loses_no_answer_set(solver):
    program = """{a}. #external x. #external y.
        {b} :- #sum{3,0: not x; 1,1: not b; 3,2: y} >= 2."""
    session = open_session(program, solver)
    b = session.atoms("b", 0)[()]
    assert session.solve([b]).satisfiable
    assert session.solve([-b]).satisfiable


@pytest.mark.parametrize("untrusted", [False, True])
def test_minimising_does_not_change_the_programs_own_objective(untrusted):
    session = open_session("1 {a; b}. #minimize {3: a}.", untrusted=untrusted)
    a, b = (session.atoms(name, 0)[()] for name in "ab")
    assert session.minimize([[(2, a), (5, b)]]).costs == (2,)
    assert session.objective() == [[(3, a)]]


def test_new_literals_stay_free_in_a_program_with_an_anonymous_variable():
    # For `not p(_)`, gringo takes an atom's number for itself before each search.
    session = open_session("{ p(1..2) }. :- not p(_).", "clingo")
    for _ in range(20):
        literal = session.new_literal()
        assert session.solve([literal]).satisfiable and session.solve([-literal]).satisfiable
