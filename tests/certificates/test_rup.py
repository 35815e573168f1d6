"""The proof checker against truth tables, a solver's proofs, and forgeries."""

import itertools
import random

import pytest
from pysat.solvers import Glucose4

from tests.certificates.helpers import clause, forgery, line
from tests.fuzz import FUZZ
from xailogic.certificates import rup


def accepted(variables, clauses, lines):
    try:
        rup.check(variables, clauses, lines)
    except rup.InvalidProof:
        return False
    return True


def satisfiable(variables, clauses):
    rows = itertools.product(*((v, -v) for v in range(1, variables + 1)))
    return any(not any(map(set(row).isdisjoint, clauses)) for row in rows)


def propagates_to_conflict(clauses, denied):
    true = {-literal for literal in denied}
    while not any(-literal in true for literal in true):
        left = [{b for b in c if -b not in true} for c in clauses if true.isdisjoint(c)]
        if not all(left):
            break
        if not (units := [c for c in left if len(c) == 1]):
            return False
        true |= units[0]
    return True


@pytest.mark.parametrize("seed", range(4 * FUZZ))
def test_no_forgery_refutes_a_formula_that_has_a_solution(seed):
    rng, tried = random.Random(seed), 0
    while tried < 2000:
        clauses = [clause(rng, 5, rng.randint(1, 3)) for _ in range(rng.randint(1, 12))]
        for _ in range(40 * satisfiable(5, clauses)):
            tried += 1
            assert not accepted(5, clauses, forgery(rng, 5, clauses))


@pytest.mark.parametrize("seed", range(4 * FUZZ))
def test_a_step_is_accepted_exactly_if_it_follows_by_propagation(seed):
    rng = random.Random(seed)
    for _ in range(15):
        clauses = [clause(rng, 7, rng.randint(2, 4)) for _ in range(rng.randint(10, 30))]
        steps = []
        for _ in range(30):
            step = clause(rng, 7, rng.randint(1, 3))
            follows = propagates_to_conflict([*clauses, *steps], step)
            with pytest.raises(rup.InvalidProof, match="ends before" if follows else "not follow"):
                rup.check(7, clauses, map(line, [*steps, step]))
            steps += [step] * follows


@pytest.mark.parametrize("seed", range(4 * FUZZ))
def test_a_solvers_proof_is_accepted_for_its_formula_and_no_satisfiable_part(seed):
    rng = random.Random(seed)
    clauses = [clause(rng, 60, 3) for _ in range(400)]
    with Glucose4(bootstrap_with=clauses, with_proof=True) as solver:
        assert not solver.solve()
        lines = [*solver.get_proof(), "0"]
    assert accepted(60, clauses, lines)
    while not Glucose4(bootstrap_with=clauses).solve():
        clauses.pop()
    assert not accepted(60, clauses, lines)


@pytest.mark.parametrize("text", ["", "1", "1 0 2 0", "4 0", "-4 0", "x 0", "d"])
def test_a_line_that_is_no_clause_of_the_formula_is_refused(text):
    assert accepted(2, [[1], [-1]], ["0"])
    assert not accepted(2, [[1], [-1]], [text, "0"])
