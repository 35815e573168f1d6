import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from xgboost import XGBClassifier

import xailogic as xl
from xailogic.backends import workspace

RNG = np.random.default_rng(0)
ROWS = RNG.normal(size=(200, 8))


@pytest.fixture(scope="module")
def model():
    return xl.load(XGBClassifier(n_estimators=8, max_depth=3).fit(ROWS, ROWS.sum(axis=1) > 0))


@pytest.mark.parametrize(("solver", "count"), [("auto", 60), ("clingo", 8)])
def test_threads_get_the_answers_that_one_would(model, solver, count):
    def answers(ex, row):
        return ex.reason(row).features, [r.cost for r in ex.contrasts(row, 2, smallest=True)]

    alone, shared = xl.Explainer(model, solver), xl.Explainer(model, solver)
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda row: answers(shared, row), ROWS[:count]))
        listing = shared.reasons(ROWS[0], 6)
        seen = list(pool.map(lambda _: [r.features for r in listing], range(3)))
    assert found == [answers(alone, row) for row in ROWS[:count]]
    assert seen[0] == seen[1] == seen[2] and len(set(seen[0])) == len(seen[0]) > 1


def test_rows_with_any_missing_values_share_one_oracle_which_close_frees(model, monkeypatch):
    built, fastest = [], workspace.fastest_oracle

    def watched(*arguments):
        built.append(weakref.ref(oracle := fastest(*arguments)))
        return oracle

    monkeypatch.setattr(workspace, "fastest_oracle", watched)
    ex = xl.Explainer(model)
    for row in ROWS[:30]:
        ex.reason(np.where(np.arange(8) == RNG.integers(8), np.nan, row))
    ex.close()
    gc.collect()
    assert [oracle() for oracle in built] == [None]
