import random
from fractions import Fraction

import numpy as np
import pytest

from tests.fuzz import FUZZ
from xailogic.encode.linear_systems import System
from xailogic.features.constraints import Relation


def random_relation(rng):
    factors = [Fraction(rng.choice([-4, -2, -2, -1, 1, 2, 2, 3]), 2) for _ in range(3)]
    terms = tuple((f, factors[f]) for f in sorted(rng.sample(range(3), rng.randint(2, 3))))
    return Relation(terms, Fraction(rng.randint(-2, 4), 2), rng.random() < 0.5)


def kept(relations, x):
    sums = [(sum(float(a) * x[f] for f, a in r.terms), r) for r in relations]
    return np.all(
        [s < float(r.bound) if r.strict else s <= float(r.bound) for s, r in sums], axis=0
    )


@pytest.mark.parametrize(("norm", "order"), [("l1", 1), ("l2", 2), ("linf", np.inf)])
def test_the_nearest_values_match_a_fine_grid(norm, order):
    for seed in range(80 * FUZZ):
        rng = random.Random(seed)
        steps = {f: Fraction(1, rng.choice([1, 2])) for f in range(3) if rng.random() < 0.6}
        ranges = {f: (float(rng.randint(-2, 1)), float(rng.randint(1, 4))) for f in range(3)}
        relations = [random_relation(rng) for _ in range(rng.randint(1, 3))]
        axes = [np.arange(a, b + 0.01, float(steps.get(f, 1 / 8))) for f, (a, b) in ranges.items()]
        points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 3)
        points = points[kept(relations, points.T)]
        row = np.array([rng.choice([a - rng.random(), b + 1]) for a, b in ranges.values()])
        weights = np.array(rng.choices([1, 0.5, 3], k=3))
        system = System(relations, ranges, steps)
        found = system.nearest(dict(enumerate(zip(row, weights, strict=True))), norm)
        assert system.feasible() == (found is not None)
        if found is None:
            assert not len(points)
            continue
        assert all(relation.holds(found) for relation in relations)
        assert all(a <= found[f] <= b for f, (a, b) in ranges.items())
        assert all(found[f] % step == 0 for f, step in steps.items())
        least = np.linalg.norm((points - row) * weights, order, axis=1).min(initial=np.inf)
        assert np.linalg.norm(([*found.values()] - row) * weights, order) <= least + 1e-9


def test_an_equation_is_met_by_numbers_that_can_be_written():
    at_most = Relation(((0, Fraction(3)), (1, Fraction(-7))), Fraction(0), False)
    at_least = Relation(((0, Fraction(-3)), (1, Fraction(7))), Fraction(0), False)
    system = System([at_most, at_least], {0: (1.0, 9.0), 1: (0.0, 9.0)}, {})
    found = system.nearest({0: (1.0, 1.0), 1: (0.0, 1.0)}, "l1")
    assert 3 * Fraction(str(found[0])) == 7 * Fraction(str(found[1]))
    assert found[0] == pytest.approx(1, abs=1e-12)
