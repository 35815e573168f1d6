import math
import random

import pytest

import xailogic as xl
from tests.exhaustive import SOLVERS, Exhaustive, norm
from tests.fuzz import FUZZ
from tests.random_models import FAMILIES, all_rows, random_model


def moved(feature, before, after):
    if before == after or (before != before and after != after):
        return 0
    return abs(after - before) if feature.kind == "numeric" and before == before else 1


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("family", FAMILIES)
def test_counterfactuals_are_nearest_in_every_norm(family, solver):
    for seed in range(4 * FUZZ):
        rng = random.Random(seed)
        model = random_model(seed, family, boolean=5 * (seed % 4 == 3), classes=2 + seed % 2)
        explainer = xl.Explainer(model, solver)
        for distance in ("l0", "l1", "l2", "linf"):
            row = rng.choice(all_rows(model.inner.space))
            if seed % 4 < 3:
                row[:2] = rng.choice([math.nan, rng.uniform(-3, 4)]), rng.randint(10, 50)
            truth = Exhaustive(model, row)
            weights = {index: rng.choice([1, 1, 0.1, 7]) for index in range(len(row))}
            target = rng.choice([None, *(label for label in model.classes if label != truth.label)])
            frozen = rng.sample(range(len(row)), rng.randint(0, 1))
            result = explainer.counterfactual(row, target, distance, weights, frozen)
            least = truth.nearest(distance, weights, target, frozen)
            if least is None:
                assert (result.status, result.holds) == ("no-solution", False)
                continue
            assert (result.status, result.bound) == ("solved", least)
            assert least <= result.cost == pytest.approx(least, abs=1e-5)
            label = model.predict([result.instance])[0]
            assert label != truth.label if target is None else label == target
            moves = list(map(moved, model.features, row, result.instance))
            assert norm(distance, moves, weights.values()) == result.cost
            assert result.indices == tuple(index for index, move in enumerate(moves) if move)
