"""Nearest counterfactuals at the data's precision, against every point of a fine grid."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xailogic as xl
from tests.fuzz import FUZZ
from xailogic.linear import knapsack

VALUES = {
    "a": np.arange(41) / 10,
    "b": np.arange(-15, 16) / 100,
    "c": np.arange(12),
    "d": np.arange(10) / 10,
    "kind": [0, 1, 2],
}
TABLE = pd.DataFrame(itertools.product(*VALUES.values()), columns=list(VALUES))
SAMPLE = TABLE.sample(2000, random_state=0)
SPANS = np.array([4, 0.3, 11, 0.9, 1])
ORDERS = {"l1": 1, "l2": 2, "linf": np.inf}


def random_source(rng, classes):
    columns = make_column_transformer(("passthrough", list("abcd")), (OneHotEncoder(), ["kind"]))
    source = make_pipeline(columns, LogisticRegression(tol=1e9))
    source.fit(SAMPLE, np.arange(len(SAMPLE)) % classes)
    last = source[-1]
    last.coef_ = rng.normal(size=last.coef_.shape) / [*SPANS[:4], 4, 4, 4]
    last.intercept_ = -last.coef_ @ source[0].transform(SAMPLE).mean(axis=0)
    return source


@pytest.mark.parametrize("seed", range(3 * FUZZ))
def test_the_nearest_is_that_of_brute_force(seed, monkeypatch):
    """Some rows lie off the grid. Every third model's core is so limited that it often gives up."""
    if seed % 3 == 2:
        monkeypatch.setattr(knapsack, "_MOST_VALUES", 3)
    rng = np.random.default_rng(seed)
    source = random_source(rng, 2 + seed % 2)
    ex = xl.Explainer(source, data=SAMPLE)
    for shift in (0, 0, 0.037):
        row = SAMPLE.sample(random_state=rng)
        row = row.assign(a=row.a + shift)
        table = pd.concat([TABLE, TABLE[TABLE.a == 0].assign(a=row.a.item())])
        moves = abs(table[source.predict(table) != source.predict(row)] - row.iloc[0]).to_numpy(
            copy=True
        )
        moves[:, -1] = moves[:, -1] > 0
        weights = rng.uniform(0.5, 2, 5) / SPANS
        for norm, order in ORDERS.items():
            found = ex.counterfactual(row, None, norm, dict(zip(VALUES, weights, strict=True)))
            least = np.linalg.norm(moves * weights, order, axis=1).min()
            assert found.final and found.bound == found.cost == pytest.approx(least, rel=1e-6)
            assert source.predict(row.assign(**found.changes)) != source.predict(row)


@pytest.mark.parametrize(("norm", "radius"), [("linf", 2), ("l1", 4), ("l2", 8**0.5)])
def test_a_safe_radius_on_a_grid_is_exact(norm, radius):
    source = LogisticRegression().fit([[0, 0], [9, 9]], [0, 1])
    source.coef_, source.intercept_ = np.array([[1.0, 1.0]]), np.array([-9.5])
    model = xl.load(source, integers=[0, 1], ranges={0: (0, 9), 1: (0, 9)})
    found = xl.Explainer(model).safe_radius([3, 3], distance=norm)
    assert found.radius == radius and "999" not in found.summary
    assert xl.check(xl.certify(model, [found])).holds
