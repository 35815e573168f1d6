"""Every solver against brute force."""

import random

import pytest

from tests.fuzz import FUZZ
from tests.solvers.mirror import ATOMS, Mirror, random_terms
from tests.solvers.programs import (
    answer_sets,
    program_text,
    random_literal,
    random_rules,
    subsets,
    text,
    total,
)
from xailogic.errors import QueryError
from xailogic.solvers import open_session, session, solver_names

MAIN = ["clingo", "z3", "pysat", "all"]
NAMES = list(dict.fromkeys([*MAIN, *solver_names()]))


def cases(solver, many):
    return range((many if solver in MAIN else many // 10) * FUZZ)


@pytest.mark.parametrize("solver", NAMES)
def test_answer_sets_and_cores(solver):
    for seed in cases(solver, 60):
        rng = random.Random(f"{solver}{seed}")
        rules = random_rules(rng, ATOMS, disjunctions=seed % 3 == 0)
        try:
            mirror = Mirror(program_text(rules), solver, answer_sets(rules, ATOMS))
        except QueryError as error:
            assert "head-cycle-free" in str(error)
            assert seed % 3 == 0
            assert not solver.startswith("clingo")
            continue
        # Without reading, only the needed directions of the sums are encoded.
        for reading in (False, False, False, False, True, True):
            assumed = [random_literal(rng, ATOMS) for _ in range(rng.randint(0, 4))]
            mirror.check_solve(assumed, reading)
        while (answer := mirror.check_solve([])).satisfiable:
            mirror.add_clause([-a if v else a for a, v in enumerate(answer.values, 1)])


@pytest.mark.parametrize("solver", NAMES)
def test_additions_and_optima(solver, monkeypatch):
    monkeypatch.setattr(session, "_WASTE", 60)
    atoms = 9
    for seed in cases(solver, 20):
        rng = random.Random(f"{solver}{seed}")
        if seed % 2:
            mirror = Mirror(f"{{a(1..{atoms})}}.", solver, subsets(range(1, atoms + 1)), atoms)
        else:
            rules = random_rules(rng, atoms)
            mirror = Mirror(program_text(rules), solver, answer_sets(rules, atoms), atoms)
        for _ in range(3):
            terms = random_terms(rng, atoms)
            bound = total(rng.choice(mirror.models or [()]), terms) + rng.randint(0, 1)
            mirror.add_at_least(terms, bound, random_literal(rng, atoms))
            levels = [random_terms(rng, atoms) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
            assumed = [random_literal(rng, atoms) for _ in range(rng.randint(0, 2))]
            for _ in range(2):
                mirror.check_minimize(levels, assumed)
                mirror.add_clause([random_literal(rng, atoms) for _ in range(rng.randint(1, 4))])
            mirror.check_solve(assumed)


def test_solvers_agree_past_the_reach_of_brute_force():
    """Large enough for restarts and inprocessing. `all` raises on any difference."""
    atoms = 70
    for seed in range(2 * FUZZ):
        rng = random.Random(seed)

        def literal(rng=rng):
            return text(random_literal(rng, atoms))

        def total_of(size, rng=rng):
            return "; ".join(f"{rng.randint(1, 40)},{i}: {literal()}" for i in range(size))

        lines = [f"{{a(1..{atoms - 15})}}."]
        lines += [f":- {literal()}, {literal()}, {literal()}." for _ in range(120)]
        lines += [f":- #sum{{{total_of(30)}}} < 270." for _ in range(4)]
        for head in range(atoms - 14, atoms + 1):
            lines.append(f"a({head}) :- a({rng.randint(atoms - 14, atoms)}), {literal()}.")
            lines.append(f"{{a({head})}} :- #sum{{{total_of(12)}}} >= 110.")
        checked = open_session("\n".join(lines), "all")
        literals = list(checked.atoms("a", 1).values())
        verdicts = set()
        for size in range(12):
            assumed = [rng.choice([-1, 1]) * b for b in rng.sample(literals, 4 * size)]
            verdicts.add(checked.solve(assumed).satisfiable)
        assert False in verdicts
        best = checked.minimize([[(rng.randint(1, 5), b) for b in literals[:25]]])
        assert best.costs == best.bounds
