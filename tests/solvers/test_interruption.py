"""Deadlines, Ctrl-C, the worker process and rebuilding. Work that is not stopped never ends."""

import contextlib
import gc
import operator
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from tests.solvers.programs import pigeons
from xailogic.errors import LimitError, QueryError, SolverError
from xailogic.solvers import Deadline, OutOfTime, grounding, hosts, open_session
from xailogic.solvers.constraints import AtLeast
from xailogic.solvers.isolate import Worker, run
from xailogic.solvers.z3_engine import Z3Engine

PLACES = [
    *((solver, False) for solver in ["clingo", "z3", "z3:smt", "pysat", "pysat:glucose4"]),
    ("clingo", True),
]
ENDLESS = "p(1..3000). :- p(X), p(Y), p(Z), X + Y + Z < 0."


def soon(process, number):
    timer = threading.Timer(0.15, os.kill, (process, number))
    timer.start()


def hard_session(solver, untrusted):
    session = open_session(pigeons(14), solver, untrusted=untrusted)
    x, y = session.new_literal(), session.new_literal()
    session.add_clause([-x, -y])
    session.solve()

    def check_usable():
        assert session.solve([x], [[y]]).values == (0,)
        assert session.solve([x, y]).core == (x, y)

    return session, session.atoms("hard", 0)[()], check_usable


@pytest.mark.parametrize(("solver", "untrusted"), PLACES)
def test_a_session_survives_a_deadline_and_ctrl_c(solver, untrusted):
    session, hard, check_usable = hard_session(solver, untrusted)
    with pytest.raises(OutOfTime):
        session.solve([hard], deadline=Deadline.after(0.05))
    check_usable()
    with pytest.raises(KeyboardInterrupt):
        soon(os.getpid(), signal.SIGINT)
        session.solve([hard])
    check_usable()


@pytest.mark.parametrize("solver", ["clingo:usc", "clingo:bb", "clingo:mixed", "z3", "pysat"])
def test_minimize_returns_its_best_model_when_time_runs_out(solver):
    session, hard, _ = hard_session(solver, untrusted=False)
    answer = session.minimize([[(5, -hard)]], read=[[hard]], deadline=Deadline.after(0.3))
    assert (answer.values, answer.costs, answer.bounds) == ((0,), (5,), (0,))
    with pytest.raises(OutOfTime):
        session.minimize([[(5, -hard)]], [hard], deadline=Deadline.after(0.05))


def test_grounding_is_stopped_and_other_sessions_are_rebuilt():
    session, _, check_usable = hard_session("clingo", untrusted=True)
    with pytest.raises(OutOfTime):
        open_session(ENDLESS, "clingo", Deadline.after(0.1), untrusted=True)
    check_usable()
    assert session.statistics().loads == 2


def test_a_dead_worker_costs_one_call():
    session, hard, check_usable = hard_session("clingo", untrusted=True)
    soon(Worker.shared().process.pid, signal.SIGKILL)
    with pytest.raises(SolverError, match="died"):
        session.solve([hard])
    check_usable()


def test_a_heavy_encoding_moves_to_the_worker_and_is_stopped():
    session = open_session("{a(1..4000)}.", "pysat:watchdog")
    terms = [(n**3 % 99991, literal) for (n,), literal in session.atoms("a", 1).items()]
    session.add_at_least(terms, 10**8)
    with pytest.raises(OutOfTime):
        session.solve(deadline=Deadline.after(0.2))


def test_ground_size_is_limited(monkeypatch):
    monkeypatch.setattr(grounding, "MAX_RULES", 1000)
    with pytest.raises(LimitError, match="more than 1,000 rules"):
        grounding.Grounding("p(0). p(X+1) :- p(X).", [], untrusted=True)
    monkeypatch.setattr(hosts, "MAX_GROUNDING_MEMORY", 2**24)
    with pytest.raises(LimitError, match="memory"):
        open_session("a :- #count{X: X = 1..2000000000} > 5.", untrusted=True)
    monkeypatch.undo()
    with pytest.raises(QueryError, match="line 2"):
        open_session("a.\nb", untrusted=True)


def test_run_returns_raises_and_stops():
    assert run(operator.add, 2, 3) == 5
    assert run(os.getpid) != os.getpid()
    with pytest.raises(ZeroDivisionError):
        run(operator.truediv, 1, 0)
    process = Worker.shared().process
    with pytest.raises(OutOfTime):
        run(time.sleep, 600, deadline=Deadline.after(0.05))
    assert process.poll() is not None


def test_a_collected_session_is_freed_in_the_worker():
    panels = "sum(type(o).__name__ == 'Panel' for o in __import__('gc').get_objects())"
    gc.collect()
    before = run(eval, panels)
    session = open_session("a.", untrusted=True)
    assert run(eval, panels) == before + 1
    del session
    assert run(eval, panels) == before


@pytest.mark.parametrize(
    "work", ["re.match, '(a+)+b', 'a' * 34", "subprocess.run, ['sleep', '99']"]
)
def test_the_worker_serves_an_unguarded_script_and_dies_with_it(tmp_path, work):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, re, subprocess, threading\n"
        "from xailogic.solvers.isolate import run\n"
        "print(run(abs, -7), flush=True)\n"
        "threading.Timer(0.2, os.kill, (os.getpid(), 9)).start()\n"
        f"run({work})\n"
    )
    # The worker inherits the pipe, so reading ends only when it is gone too.
    done = subprocess.run([sys.executable, script], capture_output=True, timeout=60, check=False)
    assert (done.stdout, done.returncode) == (b"7\n", -9)


@pytest.mark.parametrize("solver", ["clingo", "z3", "pysat"])
def test_retired_constraints_do_not_pile_up(solver, monkeypatch):
    monkeypatch.setattr("xailogic.solvers.session._WASTE", 200)
    session = open_session("{a(1..8)}.", solver)
    a = list(session.atoms("a", 1).values())
    sizes = []
    for row in range(120):
        selector = session.new_literal()
        session.add_at_least([(1, literal) for literal in a], 3, selector)
        answer = session.minimize([[(row + n, b) for n, b in enumerate(a)]], [selector])
        assert answer.costs == (3 * row + 3,)
        session.add_clause([-selector])
        sizes.append(session.statistics().clauses + session.statistics().constraints)
    assert max(sizes[60:]) < 1.5 * max(sizes[:30]) + 120
    assert session.statistics().loads > 1


def test_ctrl_c_during_short_clingo_calls_does_not_abort_the_process():
    session, hard, check_usable = hard_session("clingo", untrusted=False)
    for _ in range(5):
        with pytest.raises(KeyboardInterrupt):
            soon(os.getpid(), signal.SIGINT)
            while True:
                session.solve([-hard])
    check_usable()


@pytest.mark.slow
def test_z3_keeps_every_constraint_when_a_first_call_is_cancelled():
    # Digesting these takes longer than the shortest time-out.
    sums = [AtLeast([(1, v + step) for step in range(6)], 2, v + 9) for v in range(1, 100_000, 10)]
    adapter = Z3Engine({"core": "sat"}, None, alone=True)
    adapter.add([], sums)
    with contextlib.suppress(OutOfTime):
        adapter.solve([], lambda model: None, Deadline.after(0.001), None)
    for terms, _, when in (sums[0], sums[-1]):
        broken = [when, *(-literal for _, literal in terms)]
        assert adapter.solve(broken, lambda model: None, Deadline(), None) is not None
