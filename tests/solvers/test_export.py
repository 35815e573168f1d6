"""Exported files, run by the stock solvers, against brute force."""

import io
import os
import random
import re
import subprocess
import sys

import clingo
import pytest
import z3
from pysat.examples.rc2 import RC2
from pysat.formula import CNF, WCNF
from pysat.solvers import Solver

from tests.fuzz import FUZZ
from tests.solvers.programs import (
    answer_sets,
    program_text,
    random_literal,
    random_rules,
    text,
    total,
)
from xailogic.errors import LimitError, QueryError
from xailogic.solvers.export import FORMATS, export, to_cnf

ATOMS = 6


def legend(exported):
    return {int(n): name for name, n in re.findall(r"^[c;] (.*) = a\((\d+)\)$", exported, re.M)}


def read_model(exported, literals):
    return frozenset(atom for atom, name in legend(exported).items() if int(name) in literals)


def run_asp(exported):
    control, models = clingo.Control(re.findall("Run with: clingo (.*) FILE", exported)), []
    control.add(exported)
    control.ground()
    control.solve(on_model=lambda m: models.append(m.symbols(shown=True)))
    return frozenset(s.arguments[0].number for s in models[-1]) if models else None


def run_smtlib(exported):
    context = z3.Context()
    output = z3.Z3_eval_smtlib2_string(context.ref(), exported)
    if output.startswith("unsat"):
        return None
    true = set(re.findall(r"define-fun (x\d+) \(\) Bool\s+true", output))
    return frozenset(atom for atom, name in legend(exported).items() if name in true)


def run_dimacs(exported):
    with Solver(bootstrap_with=CNF(from_string=exported)) as solver:
        return read_model(exported, solver.get_model()) if solver.solve() else None


def run_wcnf(exported):
    with RC2(WCNF(from_fp=io.StringIO(exported))) as solver:
        if (model := solver.compute()) is None:
            return None
        keys = re.findall(r"cost div (\d+)\) mod (\d+) \+ (-?\d+)", exported)
        run_wcnf.costs = [solver.cost // int(u) % int(span) + int(c) for u, span, c in keys]
        return read_model(exported, model)


RUN = {"asp": run_asp, "smtlib": run_smtlib, "dimacs": run_dimacs, "wcnf": run_wcnf}


@pytest.mark.parametrize("form", FORMATS)
def test_stock_solvers_reach_the_true_answer(form):
    for seed in range(25 * FUZZ):
        rng = random.Random(seed)
        rules = random_rules(rng, ATOMS)
        free = rules[0].head
        levels = [
            [(rng.choice([-5, -1, 2, 3, 7]), rng.choice([-1, 1]) * rng.choice(free)) for _ in "abc"]
            for _ in range(0 if form == "dimacs" else seed % 3)
        ]
        program = program_text(rules) + "".join(
            f"\n:~ {text(b)}. [{w}@{-p},{i}]"
            for p, level in enumerate(levels)
            for i, (w, b) in enumerate(level)
        )
        value = random_literal(rng, ATOMS) > 0
        models = [m for m in answer_sets(rules, ATOMS) if (free[0] in m) == value]
        found = RUN[form](export(program, form, {f"a({free[0]})": value}, "A comment.\nMore."))
        assert (found in models) if models else (found is None)
        if models:
            best = min([total(model, level) for level in levels] for model in models)
            assert [total(found, level) for level in levels] == best
            if form == "wcnf" and len(run_wcnf.costs) == len(best):
                assert run_wcnf.costs == best


def test_cnf_has_exactly_the_answer_sets():
    for seed in range(60 * FUZZ):
        rules = random_rules(random.Random(seed), ATOMS)
        formula = to_cnf(program_text(rules))
        terms = [(2**40 + a, formula.atoms.get(f"a({a})", -1)) for a in range(1, ATOMS + 1)]
        for least, clauses in enumerate([formula.clauses, formula.with_at_least(terms, 9).clauses]):
            found = []
            with Solver(bootstrap_with=clauses) as solver:
                while solver.solve():
                    model = set(solver.get_model())
                    found.append({a for a, (_, b) in enumerate(terms, 1) if b in model})
                    solver.add_clause([-b if b in model else b for _, b in terms])
            expected = [m for m in answer_sets(rules, ATOMS) if len(m) >= least]
            assert sorted(map(sorted, found)) == sorted(map(sorted, expected))


def test_cnf_is_the_same_in_every_run():
    program = """{p(a;b;"c";f(d);1..9)}. q(X) :- p(X). q(X) :- q(Y), p(X), X != Y.
        big :- #sum{X*X,X: q(X), X = 1..9; 3,X: p(X)} > 70."""
    script = f"from xailogic.solvers.export import to_cnf; print(to_cnf({program!r}))"
    to_cnf("{z; f(d); b; a}.")
    other = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"PYTHONHASHSEED": "7"},
    )
    assert other.stdout == f"{to_cnf(program)}\n"


@pytest.mark.parametrize("form", FORMATS)
def test_weights_near_the_32_bit_limit(form):
    program = (
        "{a(1..3)}. :- #sum{1000000000: a(1); 700000001: a(2); 400000003: a(3)} != 1400000003."
    )
    assert RUN[form](export(program, form)) == {1, 3}


@pytest.mark.parametrize("form", FORMATS)
def test_names_and_comments_stay_comments(form):
    program = '{a(1)}. :- not a(1). b("x\\n0\r0\u2028(assert false)"). #show a/1.'
    exported = export(program + "#show b/1." * (form != "asp"), form, comment="*% 0\r:- a(1).\0")
    assert RUN[form](exported) == {1}
    assert form == "asp" or exported.splitlines() == exported.split("\n")[:-1]


def test_refusals():
    with pytest.raises(QueryError, match="unknown format 'opb'"):
        export("a.", "opb")
    with pytest.raises(QueryError, match="DIMACS cannot"):
        export("{a}. #minimize{1: a}.", "dimacs")
    with pytest.raises(LimitError, match="WCNF"):
        export("{a(1..3)}. #minimize{1000000000@X: a(X)}.", "wcnf")
    with pytest.raises(QueryError, match="#edge"):
        export("{a}. #edge (1,2): a.", "smtlib")
    with pytest.raises(QueryError, match="#include"):
        export('#include "x.lp".', "asp")
