"""The feature-level algorithms run on a linear model over a box, which has no cells."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from tests.fuzz import FUZZ
from xailogic.algorithms import relevance
from xailogic.algorithms.enumeration import minimal_contrasts, minimal_reasons
from xailogic.algorithms.reasons import find_reason
from xailogic.algorithms.responsibility import causes
from xailogic.backends.oracle import ALL_FEATURES, Empty, FeatureOracle, Found, unpack
from xailogic.features.space import members
from xailogic.solvers.deadline import NEVER

WIDTH = 7
EVERYTHING = (1 << WIDTH) - 1
SUBSETS = range(EVERYTHING + 1)


class LinearOracle(FeatureOracle):
    """Class 1 is a positive score, and each feature ranges from -1 to 1."""

    name = "linear"

    def __init__(self, weights, bias):
        self.weights, self.bias = weights, bias

    def label(self, point):
        return int(point @ self.weights + self.bias > 0)

    def find(self, region, wanted, deadline):
        assert not region.within
        (label,) = wanted
        best_ends = np.copysign(1, self.weights if label else -self.weights)
        point = np.where(unpack(region.kept, WIDTH), region.anchor, best_ends)
        return Found.at(point, region.anchor) if self.label(point) == label else Empty(ALL_FEATURES)

    def lightest_change(self, region, moved, wanted, weights, deadline):
        changes = [s for s in SUBSETS if s & moved == moved and not s & region.kept]
        for changed in sorted(changes, key=lambda s: weight(s, weights)):
            answer = self.find(region._replace(kept=EVERYTHING ^ changed), wanted, deadline)
            if isinstance(answer, Found):
                return answer
        return Empty(ALL_FEATURES)


def weight(features, weights):
    return math.fsum(weights[list(members(features))])


def minimal(family):
    return {s for s in family if not any(s ^ (1 << f) in family for f in members(s))}


def problems(solver="auto"):
    """Yield rows with their minimal reasons and contrasts, found by trying every corner."""
    for seed in range(20 * FUZZ):
        rng = np.random.default_rng(seed)
        oracle = LinearOracle(rng.normal(size=WIDTH) * (rng.random(WIDTH) > 0.1), rng.normal())
        row = rng.uniform(-1, 1, WIDTH)
        label = oracle.label(row)
        corners = np.array(list(itertools.product([-1, 1], repeat=WIDTH)))
        points = (np.where(unpack(s, WIDTH), corners, row) for s in SUBSETS)
        flips = [((each @ oracle.weights + oracle.bias > 0) != label).any() for each in points]
        problem = SimpleNamespace(
            oracle=oracle,
            anchor=row,
            others=frozenset({1 - label}),
            everything=EVERYTHING,
            order=rng.permutation(WIDTH).tolist(),
            read=EVERYTHING,
            bearing=EVERYTHING,
            has_knowledge=False,
            solver=solver,
        )
        reasons = minimal({EVERYTHING ^ s for s in SUBSETS if not flips[s]})
        contrasts = minimal({s for s in SUBSETS if flips[s]})
        costs = rng.choice([1.0] if seed % 2 else [0.0, 0.5, 1.0, 3.0], WIDTH)
        yield problem, reasons, contrasts, costs


def test_the_rows_have_explanations_of_several_sizes():
    families = [family for _, *both, _ in problems() for family in both]
    assert sum(len({s.bit_count() for s in family}) > 1 for family in families) >= 10


@pytest.mark.parametrize("solver", ["auto", "clingo"])
def test_minimal_and_minimum_reasons(solver):
    for problem, reasons, _, costs in problems(solver):
        assert find_reason(problem, problem.others, NEVER).kept in reasons
        best = find_reason(problem, problem.others, NEVER, minimum=True, costs=costs)
        assert best.final and best.kept in reasons
        assert best.bound == weight(best.kept, costs) == min(weight(s, costs) for s in reasons)


@pytest.mark.parametrize("excluded", [0, 0b100])
@pytest.mark.parametrize("smallest", [False, True])
def test_enumerations(smallest, excluded):
    for problem, reasons, contrasts, costs in problems():
        asked = problem, problem.others, NEVER, smallest, excluded, costs
        points = list(minimal_contrasts(*asked))
        for found in points:
            assert problem.oracle.label(found.point) in problem.others
            assert Found.at(found.point, problem.anchor).changed == found.changed
        changes = [found.changed for found in points]
        for listed, expected in (list(minimal_reasons(*asked)), reasons), (changes, contrasts):
            assert sorted(listed) == sorted(s for s in expected if not s & excluded)
            if smallest:
                assert listed == sorted(listed, key=lambda s: weight(s, costs))


def test_relevant_and_necessary_features(monkeypatch):
    monkeypatch.setattr(relevance, "_PATIENCE", 0)
    for problem, reasons, _, _ in problems():
        some, every = np.bitwise_or.reduce([*reasons]), np.bitwise_and.reduce([*reasons])
        assert relevance.relevant_features(problem, NEVER) == (some, 0)
        assert relevance.necessary_features(problem, NEVER) == (every, 0)


def test_responsibility():
    for problem, _, contrasts, _ in problems():
        sizes = {f: [s.bit_count() for s in contrasts if s >> f & 1] for f in problem.order}
        expected = sorted(((f, min(own)) for f, own in sizes.items() if own), key=lambda e: e[1])
        found = list(causes(problem, problem.others, problem.order, NEVER))
        assert [(feature, contrast.bit_count()) for feature, contrast in found] == expected
        assert all(contrast in contrasts and contrast >> f & 1 for f, contrast in found)
