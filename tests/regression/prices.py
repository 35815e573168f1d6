"""Small regressors over a grid of whole numbers, so that brute force can check every answer."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

import xailogic as xl

GRID = np.array(list(product(range(5), repeat=4)), dtype=float)
"""Every cell of a model that is fitted on some of these rows holds one of them."""
_random = np.random.default_rng(0)
ROWS = GRID[_random.choice(len(GRID), 300)]
PRICES = np.exp(
    11 + 0.3 * ROWS[:, 0] + 0.05 * ROWS[:, 1] * (ROWS[:, 2] - 2) + _random.normal(0, 0.1, len(ROWS))
)


def xgboost(**options):
    options = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1, **options}
    return pytest.importorskip("xgboost").XGBRegressor(**options)


def lightgbm():
    library = pytest.importorskip("lightgbm")
    return library.LGBMRegressor(n_estimators=8, num_leaves=6, n_jobs=1, verbose=-1)


def catboost(loss):
    return pytest.importorskip("catboost").CatBoostRegressor(
        6, depth=3, loss_function=loss, verbose=0, allow_writing_files=False, thread_count=1
    )


LEARNERS = {
    "tree": lambda: DecisionTreeRegressor(max_depth=4, random_state=0),
    "forest": lambda: RandomForestRegressor(4, max_depth=3, random_state=0),
    "xgboost": xgboost,
    "lightgbm": lightgbm,
    "gamma": lambda: xgboost(objective="reg:gamma"),
    "log": lambda: TransformedTargetRegressor(xgboost(), func=np.log, inverse_func=np.exp),
}


@cache
def fitted(name):
    return LEARNERS[name]().fit(ROWS, PRICES)


def explainer(source, **options):
    return xl.Explainer(xl.load(source, integers=range(4), output_name="price"), **options)


def predicted(source, rows):
    return np.asarray(source.predict(np.array(rows, dtype=float)), dtype=float)
