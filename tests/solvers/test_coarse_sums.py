import itertools
import random

import pytest

from tests.fuzz import FUZZ
from xailogic.solvers import open_session
from xailogic.solvers.coarse_sums import CoarseSum
from xailogic.solvers.constraints import AtLeast, satisfied


@pytest.mark.parametrize("seed", range(20 * FUZZ))
def test_consequences_lose_no_solution_and_end_exact(seed, monkeypatch):
    monkeypatch.setattr("xailogic.solvers.coarse_sums._PATIENCE", 3)
    rng = random.Random(seed)
    literals = [variable * rng.choice((1, -1)) for variable in range(1, 9)]
    pairs = [[-a, b] for a, b in (rng.sample(literals, 2) for _ in range(rng.randrange(7)))]
    terms = [(rng.randint(1, 2 ** rng.randint(1, 14)), literal) for literal in literals]
    exact = AtLeast(terms, rng.randint(1, sum(w for w, _ in terms)), rng.choice((None, 9)))
    rows = itertools.product(*((v, -v) for v in range(1, 10)))
    models = [set(row).__contains__ for row in rows]
    models = [model for model in models if all(satisfied(pair, model) for pair in pairs)]
    good = [model for model in models if satisfied(exact, model)]
    bad = [model for model in models if model not in good]

    coarse = CoarseSum(exact)
    while bad and not coarse.is_exact:
        consequence = coarse.against(broken := rng.choice(bad), pairs)
        assert all(satisfied(consequence, model) for model in good)
        assert isinstance(consequence, AtLeast) or not satisfied(consequence, broken)
    assert not any(satisfied(consequence, model) for model in bad)


@pytest.mark.parametrize("solver", ["pysat", "pysat:minisat22"])
def test_a_sum_that_only_its_last_bit_decides(solver):
    weights = [2 * random.Random(n).randrange(1, 2000) for n in range(14)]
    session = open_session("{ a(0..13) }.", solver)
    terms = [(weights[n], literal) for (n,), literal in session.atoms("a", 1).items()]
    target = sum(weights[::2])
    for total in (target, target + 1):
        switch = session.new_literal()
        session.add_at_least(terms, total, when=switch)
        session.add_at_least([(-weight, literal) for weight, literal in terms], -total, when=switch)
        answer = session.solve([switch], [[literal] for _, literal in terms])
        assert answer.satisfiable == (total == target)
        if answer.satisfiable:
            assert (
                sum(w * value for (w, _), value in zip(terms, answer.values, strict=True)) == total
            )
