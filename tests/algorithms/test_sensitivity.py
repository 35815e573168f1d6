"""Relevance on trained ensembles, against every point of the grid and the library's `predict`."""

import itertools

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import xailogic as xl
from tests.fuzz import FUZZ
from xailogic.algorithms import relevance
from xailogic.algorithms.sensitivity import Sensitivity
from xailogic.solvers import NEVER

WIDTH = 6
GRID = np.array(list(itertools.product(range(3), repeat=WIDTH)))
ESTIMATORS = [
    lambda seed: GradientBoostingClassifier(n_estimators=6, learning_rate=0.7, random_state=seed),
    lambda seed: RandomForestClassifier(4, max_depth=4, random_state=seed),
]


@pytest.mark.parametrize("seed", range(4 * FUZZ))
def test_boxes_hold_every_point_that_needs_a_change_and_relevance_follows(seed, monkeypatch):
    monkeypatch.setattr(relevance, "_PATIENCE", 0)
    rng = np.random.default_rng(seed)
    rows = rng.permutation(GRID)[:80]
    score = rows @ rng.normal(size=WIDTH) + rng.normal(size=len(rows))
    labels = score.argsort().argsort() * (2 + seed // 2 % 2) // len(rows)
    estimator = ESTIMATORS[seed % 2](seed).fit(rows, labels)
    explainer, classes = xl.Explainer(estimator), estimator.predict(GRID)
    for row in rows[:2]:
        case, label = explainer.workspace.case(row), estimator.predict([row])[0]
        other = GRID[classes != label]
        contrasts = {frozenset(np.flatnonzero(point != row)) for point in other}
        minimal = [c for c in contrasts if not any(smaller < c for smaller in contrasts)]
        assert set(explainer.relevant(row).indices) == set().union(*minimal)
        for feature in range(WIDTH):
            back = np.where(np.arange(WIDTH) == feature, row, other)
            needing = other[classes[back @ 3 ** np.arange(WIDTH)[::-1]] == label]
            boxes = list(Sensitivity(case, case.model.inner.body.trees, feature).boxes(NEVER))
            for point in needing:
                cells = case.space.cells(point.astype(float)).tolist()
                assert any(all(c >> cells[f] & 1 for f, c in box.items()) for box in boxes)
