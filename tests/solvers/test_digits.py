import random
from itertools import count

from tests.fuzz import FUZZ
from tests.solvers.programs import assignments
from xailogic.solvers.digits import LIMIT, split


def satisfiable(parts, values):
    """Each part brings in its own carries, so try them part by part."""
    if not parts:
        return True
    (terms, bound), *rest = parts
    carries = [key for _, key in terms if key not in values]
    return any(
        sum(weight * both[key] for weight, key in terms) >= bound and satisfiable(rest, both)
        for both in (values | chosen for chosen in assignments(carries))
    )


def test_parts_hold_exactly_when_the_constraint_does():
    for seed in range(150 * FUZZ):
        rng = random.Random(seed)
        bits = [rng.choice([2, 29, 30, 31, 33, 60, 90]) for _ in range(2)]
        terms = [(rng.randint(-(2**b), 2**b), rng.choice("abcd")) for b in rng.choices(bits, k=5)]
        bound = sum(w for w, key in terms if key in "ab") + rng.choice([-1, 0, 1, 2**100, -(2**31)])
        parts = split(terms, bound, count().__next__)
        for part, part_bound in parts:
            assert max(sum(abs(weight) for weight, _ in part), abs(part_bound)) < LIMIT
            assert len({key for _, key in part}) == len(part)
        for values in assignments("abcd"):
            assert satisfiable(parts, values) == (sum(w * values[k] for w, k in terms) >= bound)


def test_a_small_constraint_is_unchanged():
    assert split([(3, "a"), (-2, "b")], 1, None) == [([(3, "a"), (-2, "b")], 1)]
