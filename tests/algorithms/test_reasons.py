import math
import random

import pytest

import xailogic as xl
from tests.exhaustive import SOLVERS, Exhaustive
from tests.fuzz import FUZZ
from tests.random_models import FAMILIES, all_rows, random_model


def cases(family, count):
    for seed in range(count * FUZZ):
        model = random_model(seed, family, boolean=6 * (seed % 2), classes=2 + seed // 2 % 2)
        rng = random.Random(seed)
        rows = rng.sample(all_rows(model.inner.space), 3)
        if not seed % 2:
            rows[0][0] = math.nan
        yield rng, model, rows


@pytest.mark.parametrize("family", FAMILIES)
def test_reasons_are_minimal_and_the_same_on_every_solver(family):
    for _, model, rows in cases(family, 8):
        explainers = [xl.Explainer(model, solver) for solver in SOLVERS]
        for row in rows:
            results = [explainer.reason(row) for explainer in explainers]
            assert {result.status for result in results} == {"solved"}
            assert len({result.indices for result in results}) == 1
            assert Exhaustive(model, row).minimal(results[0].indices)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("family", FAMILIES)
def test_minimum_reasons_honour_weights_and_exclusions(family, solver):
    for rng, model, rows in cases(family, 4):
        explainer = xl.Explainer(model, solver)
        for number, row in enumerate(rows):
            choices = [1] if number == 0 else [0, 0.1, 0.3, 1, 2.5]
            weights = {index: rng.choice(choices) for index in range(len(row))}
            exclude = rng.sample(range(len(row)), number // 2)
            reasons = [r for r in Exhaustive(model, row).reasons() if not set(r) & set(exclude)]
            result = explainer.reason(row, minimum=True, weights=weights, exclude=exclude)
            assert result.status == ("solved" if reasons else "no-solution")
            if reasons:
                assert result.indices in reasons
                least = min(math.fsum(weights[index] for index in reason) for reason in reasons)
                assert result.cost == result.bound == least
                assert explainer.reason(row, weights=weights, exclude=exclude).indices in reasons


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_reason_cut_short_is_still_sufficient(solver):
    model = random_model(1, "boosted", boolean=6)
    row = all_rows(model.inner.space)[5]
    for minimum in (False, True):
        result = xl.Explainer(model, solver, time_limit=0).reason(row, minimum=minimum)
        assert result.status == "feasible"
        assert "not proved" in str(result)
        assert Exhaustive(model, row).sufficient(result.indices)
