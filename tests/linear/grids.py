"""Random linear models on small grids, where every instance can be put to the source."""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

VALUES = {
    "a": range(6),
    "b": range(1, 8),
    "c": range(-2, 2),
    "d": range(3),
    "kind": ["p", "q", "r"],
}
NAMES = list(VALUES)
TABLE = pd.DataFrame(itertools.product(*VALUES.values()), columns=NAMES)
CODES = TABLE.assign(kind=TABLE.kind.map(VALUES["kind"].index)).to_numpy()
SETS = [own for size in range(6) for own in itertools.combinations(range(5), size)]


class Grid(NamedTuple):
    source: object
    labels: np.ndarray
    probabilities: np.ndarray


@cache
def grid(seed):
    """Fit a Pipeline with a logarithm and a category, and give it random weights.

    Every third has three classes. The weights are centred, so that the classes are all common.
    """
    rng, classes = np.random.default_rng(seed), 3 if seed % 3 == 2 else 2
    columns = make_column_transformer(
        (StandardScaler(), ["a", "c", "d"]),
        (make_pipeline(FunctionTransformer(np.log if seed % 2 else None), StandardScaler()), ["b"]),
        (OneHotEncoder(), ["kind"]),
    )
    source = make_pipeline(columns, LogisticRegression(max_iter=5, tol=1))
    source.fit(TABLE, np.arange(len(TABLE)) % classes)
    source[-1].coef_ = rng.normal(size=source[-1].coef_.shape)
    source[-1].intercept_ = rng.normal(size=source[-1].intercept_.shape) / 2
    return Grid(source, source.predict(TABLE), source.predict_proba(TABLE))


def position(instance):
    """Find an instance in the table."""
    (found,) = np.flatnonzero((TABLE.to_numpy() == np.array(instance, dtype=object)).all(axis=1))
    return found


def minimal(sets):
    """Keep the sets that have no proper subset among the others."""
    return {own for own in sets if not any(set(other) < set(own) for other in sets)}


def agreeing(row, features):
    """Mark the instances that share some features with a row."""
    return (CODES[:, list(features)] == CODES[row, list(features)]).all(axis=1)


def distances(row, norm, weights):
    """Measure the distance of every instance from a row."""
    units = abs(CODES - CODES[row]).astype(float)
    units[:, -1] = units[:, -1] > 0
    moves = (units > 0 if norm == "l0" else units) * weights
    return np.linalg.norm(moves, {"l0": 1, "l1": 1, "l2": 2, "linf": np.inf}[norm], axis=1)
