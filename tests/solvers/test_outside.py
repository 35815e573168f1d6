"""Other people's solvers: real programs, programs that misbehave, and installed adapters."""

import contextlib
import json
import random
import shlex
import shutil
import sys
from pathlib import Path

import psutil
import pytest

import xailogic as xl
from tests.exhaustive import Exhaustive
from tests.fuzz import FUZZ
from tests.solvers.mirror import Mirror, random_terms
from tests.solvers.programs import answer_sets, program_text, random_literal, random_rules
from xailogic.comparison.generators import random_model
from xailogic.errors import SolverError
from xailogic.solvers import Deadline, OutOfTime, check_solver, open_session, registry, solver_names
from xailogic.solvers.competitions import read_answer
from xailogic.solvers.isolate import Worker

MODEL = random_model("rf", features=5, nodes=7, trees=3)
ROW = [1, 0, 1, 1, 0]
PYTHON = shlex.quote(sys.executable)


def installed(solver):
    program = solver.partition(":")[2].split()[0]
    absent = pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")
    return pytest.param(solver, marks=absent)


CLASP = [installed("wcnf:clasp"), installed("opb:clasp")]
REAL = [*map(installed, ["dimacs:cadical -q", "smtlib:cvc5", "opb:minisat+"]), *CLASP]
RC2 = f"wcnf:{PYTHON} -m pysat.examples.rc2 -vv"


@pytest.fixture
def script(tmp_path):
    """The command that runs some Python."""

    def write(code):
        (tmp_path / "my solver.py").write_text(code)
        return f"{PYTHON} -S {shlex.quote(str(tmp_path / 'my solver.py'))}"

    return write


@pytest.mark.parametrize("solver", REAL)
def test_programs_against_brute_force(solver):
    for seed in range(3 * FUZZ):
        rng = random.Random(f"{solver}{seed}")
        rules = random_rules(rng, 7)
        mirror = Mirror(program_text(rules), solver, answer_sets(rules, 7))
        mirror.check_solve([random_literal(rng, 7) for _ in range(2)])
        mirror.add_at_least(terms := random_terms(rng, 7), sum(w for w, _ in terms) // 2, 1)
        mirror.check_minimize([random_terms(rng, 7)[:4] for _ in range(2)], [])


@pytest.mark.parametrize("solver", REAL)
def test_a_program_gives_a_minimum_reason(solver):
    with xl.Explainer(MODEL, solver) as explainer:
        found = explainer.reason(ROW, minimum=True)
    assert found.cost == min(map(len, Exhaustive(MODEL, ROW).reasons()))
    assert Exhaustive(MODEL, ROW).minimal(found.indices) and found.solver == solver


@pytest.mark.parametrize("solver", [RC2, f"{RC2} --vnew", installed("opb:minisat+"), *CLASP])
def test_an_optimising_program_does_its_own_optimising(solver):
    session = open_session("3 {a(1..6)}.", solver)
    a = list(session.atoms("a", 1).values())
    answer = session.minimize([[(1, b) for b in a], [(-n, b) for n, b in enumerate(a)]])
    assert answer.costs == answer.bounds == (3, -12)
    assert (session.statistics().calls, session.statistics().portable) == (3, 0)


@pytest.mark.parametrize(
    ("form", "code", "said"),
    [
        ("dimacs", "", "no verdict: it exited with 0, and it printed nothing"),
        ("dimacs", "raise SystemExit('out of licences')", "exited with 1.*out of licences"),
        (
            "dimacs",
            "import os; print('s UNSATISFIABLE', flush=True); os.kill(os.getpid(), 9)",
            "crashed",
        ),
        ("dimacs", "print('s UNKNOWN')", "no verdict"),
        ("dimacs", "print('s SATISFIABLE\\ns UNSATISFIABLE')", "two verdicts"),
        ("dimacs", "print('s SATISFIABLE')", "no model"),
        ("dimacs", "print('s SATISFIABLE\\nv one 0')", "cannot be read"),
        ("dimacs", "print('s SATISFIABLE\\nv 1 2 3 4 5 0')", "does not satisfy"),
        ("dimacs", "import os; os.write(1, bytes(range(256)))", "no verdict"),
        ("opb", "print('s SATISFIABLE\\nv -x1')", "does not satisfy"),
        ("smtlib", "print('(error \"no\")\\nunsat')", "no verdict"),
        ("smtlib", "print('sat\\n((x1 true) (x2 true) (x3 true))')", "does not satisfy"),
    ],
)
def test_a_program_that_misbehaves_is_an_error(script, form, code, said):
    session = open_session("{a; b}. :- a, b.", f"{form}:{script(code)}")
    with pytest.raises(SolverError, match=said):
        session.solve()


@pytest.mark.parametrize(
    "output",
    [
        "v -1 2 -3 0\no 3\nv 1 -2\nv 3 0\no 2\ns OPTIMUM FOUND",
        "v 2 0\nv 1 3 0\ns OPTIMUM FOUND",
        "v -x1 x2 -x3\no 3\nv x1 ~x2\nc more\nv x3\ns OPTIMUM FOUND",
        "v 010\r\no 3\r\nv 101\r\ns OPTIMUM FOUND\r\n",
        "s SATISFIABLE\nv 1 2 3\ns OPTIMUM FOUND\nv 1 -2 3",
    ],
)
def test_only_the_last_model_of_an_optimiser_counts(output):
    assert read_answer(output, 3) == ("OPTIMUM FOUND", {1, 3})


@pytest.mark.parametrize("solver", CLASP)
def test_weights_that_a_program_rejects_go_to_the_portable_optimiser(solver):
    session = open_session("2 {a(1..4)}.", solver)
    terms = [(2**40 + n, literal) for (n,), literal in session.atoms("a", 1).items()]
    assert session.minimize([terms]).costs == (2**41 + 3,)


def test_a_program_that_hangs_is_ended_and_leaves_no_file(script, tmp_path):
    note = tmp_path / "note"
    code = f"import os, sys, time; print(os.getpid(), sys.argv[1], file=open({str(note)!r}, 'w'))"
    session = open_session("{a}.", f"dimacs:{script(code + '; time.sleep(600)')}")
    with pytest.raises(OutOfTime):
        session.solve(deadline=Deadline.after(0.5))
    process, file = note.read_text().strip().split(maxsplit=1)
    assert not (tmp_path / file).parent.exists()
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(process)).status() != psutil.STATUS_SLEEPING


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("dimacs", "needs a command"),
        ("opb:no-such-program -v", "no program 'no-such-program'"),
        ("smtlib:'cvc5", "cannot read the command line"),
        ("clingo:--eq=3", "not one of clingo's search options"),
        ("clingo:--enum-mode=brave", "not one of clingo's search options"),
        ("clingo:--heuristic=Best", "clingo refuses"),
    ],
)
def test_commands_and_raw_options_are_checked(name, said):
    with pytest.raises(SolverError, match=said):
        check_solver(name)


def test_raw_options_reach_clingo_and_replace_its_own():
    session = open_session("{a}.", "clingo:bb:--opt-strategy=usc,k,4 --restarts=L,100")
    settings = session._host._panel._grounding.control.configuration.solver
    assert settings.opt_strategy.startswith("usc,k,4") and settings.restarts.startswith("l,100")


def test_an_audit_file_cannot_name_a_command(script, tmp_path):
    line = f"solver = {json.dumps('dimacs:' + script(''))}\n"
    table = '[[property]]\nkind = "query"\ntext = "exists x: Pos(x)"\n'
    for text in (line + table, table + line):
        (tmp_path / "audit.toml").write_text(text)
        with pytest.raises(xl.QueryError, match="solver"):
            xl.Explainer(MODEL).audit(tmp_path / "audit.toml")


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    """A package on the path that registers the adapter of the manual."""
    manual = (Path(__file__).parents[2] / "docs" / "solvers.md").read_text(encoding="utf-8")
    code = next(block for block in manual.split("```") if "class Lingeling" in block)
    (tmp_path / "my_solver.py").write_text(code.removeprefix("python"))
    (record := tmp_path / "my_solver-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: my-solver\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[xailogic.solvers]\nlingeling = my_solver:Lingeling\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry._entry_points.cache_clear()
    Worker.shared().kill()
    yield "lingeling"
    registry._entry_points.cache_clear()


def test_an_installed_adapter_runs_in_workers_and_in_bench(adapter, script):
    least = min(map(len, Exhaustive(MODEL, ROW).reasons()))
    assert adapter in solver_names()
    batch = xl.Explainer(MODEL, adapter).explain_many([ROW], "minimum-reason", jobs=2)
    assert batch[0].cost == least
    broken = f"dimacs:{script('')}"
    good, bad = xl.bench(MODEL, "minimum-reason", [ROW], [adapter, broken]).trials
    assert (good.cost, bad.status) == (least, "error") and "no verdict" in bad.error
