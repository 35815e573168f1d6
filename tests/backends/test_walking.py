import numpy as np
import pytest

from xailogic.features.conditions import Condition, ConditionTable
from xailogic.kernel import extension, walking
from xailogic.models.sums import Ensemble, Link
from xailogic.models.trees import Trees


@pytest.mark.parametrize("kernel", [extension, walking], ids=["compiled", "source"])
@pytest.mark.parametrize("count", [2, 16, 17, 33, 500])
def test_a_parity_counts_the_cuts_strictly_below_a_value(kernel, count):
    cuts, values = np.arange(count, dtype=float), np.append(np.arange(-1, count + 1, 0.5), np.nan)
    table = np.column_stack([values, np.zeros_like(values)]).ravel()
    # The condition's cuts come after three of another's.
    read, starts, all_cuts = np.array([0]), np.array([3, 3 + count]), np.append([7, 8, 9], cuts)
    kernel.add_parities(table.data, len(values), 2, 1, read.data, starts.data, all_cuts.data)
    assert table[1:-1:2].tolist() == [(cuts < value).sum() % 2 for value in values[:-1]]
    assert np.isnan(table[-1])


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kernel", [extension, walking], ids=["compiled", "source"])
def test_the_sums_along_a_feature_are_those_of_each_variant(kernel, kind, seed, monkeypatch):
    monkeypatch.setattr(extension, "add_along", kernel.add_along)
    rng, cells = np.random.default_rng(seed), 7
    conditions = [
        Condition.among(feature, np.flatnonzero(rng.random(cells) < 0.5).tolist(), missing)
        for feature in range(3)
        for missing in (False, True, False, True)
    ]
    trees, _ = Trees.unfold(
        [5] * 6, lambda depth: (rng.integers(12), depth - 1, depth // 2) if depth else None
    )
    values = rng.normal(size=(len(trees.test), 1)).astype(kind)
    body = Ensemble(trees, values, np.arange(6) % 2, np.ones(2, kind), Link("softmax"))
    table, points = ConditionTable(conditions, 3), rng.choice([*range(cells), np.nan], (20, 3))
    # Feature 0 is moved.
    truths = [[False, *map(own.holds, range(cells))] for own in conditions[:4]]
    flips = [*(np.flatnonzero(np.diff(own)) for own in truths), *[[]] * 8]
    starts = np.cumsum([0, *map(len, flips)])
    found = body.scores_along(table.on(points), starts, np.concatenate(flips[:4]), cells)
    variants = points.repeat(cells, axis=0)
    variants[:, 0] = np.resize(range(cells), len(variants))
    assert found.tolist() == body.scores(trees.reach(table.on(variants))).tolist()
