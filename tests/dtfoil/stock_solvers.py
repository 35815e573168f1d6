"""Running exported files on stock solvers and counters, with nothing of this library."""

import shutil
import subprocess

import clingo
import pytest
import z3
from pysat.examples.rc2 import RC2
from pysat.formula import CNF, WCNF
from pysat.solvers import Solver


def by_clingo(file):
    control, found = clingo.Control(), []
    control.add(file)
    control.ground()
    control.solve(on_model=lambda model: found.append(list(map(str, model.symbols(shown=True)))))
    return found[-1] if found else None


def projected_count(file):
    control = clingo.Control(["0", "--eq=0", "--project"], logger=lambda *_: None)
    control.add(file)
    control.ground()
    with control.solve(yield_=True) as answers:
        return sum(1 for _ in answers)


def legend(file, mark):
    lines = (line[2:].split(" = ") for line in file.splitlines() if line.startswith(f"{mark} "))
    return {line[1]: line[0] for line in lines if len(line) == 2 and line[1].startswith("value(x,")}


def by_z3(file):
    optimiser = z3.Optimize()
    optimiser.from_string(
        file.replace("(set-option :dump_models true)", "").partition("(check-sat)")[0]
    )
    if optimiser.check() == z3.unsat:
        return None
    model = optimiser.model()
    names = {str(declared): declared for declared in model.decls()}
    terms = {
        a: z3.parse_smt2_string(f"(assert {t})", decls=names)[0]
        for a, t in legend(file, ";").items()
    }
    return [atom for atom, term in terms.items() if z3.is_true(model.eval(term, True))]


def by_pysat(file):
    if "p wcnf" in file:
        model = RC2(WCNF(from_string=file)).compute()
    else:
        solver = Solver(bootstrap_with=CNF(from_string=file).clauses)
        model = solver.get_model() if solver.solve() else None
    return model and [atom for atom, literal in legend(file, "c").items() if int(literal) in model]


def by_depqbf(file):
    if not shutil.which("depqbf"):
        pytest.skip("depqbf is not installed")
    ended = subprocess.run(
        ["depqbf", "--qdo"], input=file, capture_output=True, text=True, timeout=60
    )
    assert ended.returncode in (10, 20), ended.stderr
    true = {line.split()[1] for line in ended.stdout.splitlines() if line.startswith("V ")} | {"1"}
    return (
        [a for a, b in legend(file, "c").items() if b in true] if ended.returncode == 10 else None
    )


def shown_variables(file):
    lines = [line.split()[3:] for line in file.splitlines() if line.startswith("c p show ")]
    assert lines and all(line[-1] == "0" for line in lines)
    return [int(word) for line in lines for word in line[:-1]]


def count_by_pysat(file):
    """Count a CNF file's models, projected as its `c p show` lines say, by blocking each."""
    shown, count = shown_variables(file), 0
    with Solver(bootstrap_with=CNF(from_string=file).clauses) as solver:
        while solver.solve():
            true, count = set(solver.get_model()), count + 1
            solver.add_clause([-variable if variable in true else variable for variable in shown])
    return count
