"""Tables of the size and untidiness that people train on, and library-default models of them."""

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier


class Recipe(NamedTuple):
    """A seeded synthetic table."""

    rows: int
    numbers: int
    categories: int
    gaps: float
    """The share of values that are missing, in every third numeric column."""
    noise: float
    """The spread of the noise in the label, as a multiple of the signal's."""


SYNTHETIC = {
    "loans": Recipe(20_000, 12, 6, 0.10, 0.7),
    "visits": Recipe(5_000, 8, 4, 0.05, 0.4),
    "survey": Recipe(2_000, 5, 15, 0.15, 0.6),
    "sensors": Recipe(10_000, 24, 0, 0.02, 0.3),
    "claims": Recipe(100_000, 9, 5, 0.20, 0.8),
    "churn": Recipe(7_000, 4, 14, 0.02, 0.7),
    "cards": Recipe(30_000, 16, 3, 0.05, 0.9),
    "census": Recipe(50_000, 6, 8, 0.10, 0.5),
    "parts": Recipe(3_000, 20, 2, 0.08, 0.5),
    "leads": Recipe(12_000, 7, 3, 0.25, 1.0),
    "wards": Recipe(4_000, 13, 7, 0.12, 0.6),
}
PUBLIC = ("spambase", "compas", "ann-thyroid", "pendigits")
"""Files of a data folder. The label is the last column."""
HELD_OUT = ("churn", "cards", "census", "parts", "leads", "wards")
"""They played no part in tuning."""

LEARNERS = {
    "xgboost": lambda: XGBClassifier(enable_categorical=True, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
    "forest": lambda: RandomForestClassifier(random_state=0),
}


def synthetic(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Correlated columns of falling importance, with a few interactions."""
    recipe, rng = SYNTHETIC[name], np.random.default_rng(list(name.encode()))
    width = recipe.numbers + recipe.categories
    latent = rng.normal(size=(recipe.rows, width)) + 0.5 * rng.normal(size=(recipe.rows, 1))
    columns, effects = {}, []
    for index, values in enumerate(latent.T):
        if index < recipe.numbers:
            shown = [np.exp(values).round(2), (40 + 12 * values).round(), values][index % 3]
            missing = (rng.random(recipe.rows) < recipe.gaps) & (index % 3 == 0)
            columns[f"n{index}"] = np.where(missing, np.nan, shown)
            effects.append(np.where(missing, 0.5, np.tanh(values - rng.normal(scale=0.5))))
        else:
            count = rng.integers(2, 13)
            codes = np.digitize(values, np.sort(rng.normal(size=count - 1)))
            columns[f"c{index}"] = pd.Categorical([f"v{code:02}" for code in codes])
            effects.append(rng.normal(scale=0.7, size=count)[codes])
    terms = rng.permutation(np.array(effects))
    weights = rng.choice([-1, 1], width) / np.arange(1, width + 1) ** 0.7
    signal = weights @ terms + 0.5 * (terms[0] * terms[2] - terms[1] * terms[4])
    signal += recipe.noise * signal.std() * rng.normal(size=recipe.rows)
    return pd.DataFrame(columns), (signal > np.quantile(signal, 0.65)).astype(int)


def table(name: str, folder: Path | None) -> tuple[pd.DataFrame, np.ndarray]:
    if name in SYNTHETIC:
        return synthetic(name)
    frame = pd.read_csv(Path(folder or ".") / f"{name}.csv")
    rows = frame.iloc[:, :-1].set_axis([f"n{i}" for i in range(frame.shape[1] - 1)], axis=1)
    return rows, pd.factorize(frame.iloc[:, -1], sort=True)[0]


def fitted(name: str, learner: str, folder: Path | None, cache: Path) -> tuple[Any, pd.DataFrame]:
    """A model, trained once, and 200 rows that it has not seen."""
    path = cache / f"{name}-{learner}.pickle"
    if not path.exists():
        rows, labels = table(name, folder)
        if learner == "forest":
            rows = rows.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
        unseen, seen = np.split(np.random.default_rng(0).permutation(len(rows)), [200])
        estimator = LEARNERS[learner]().fit(rows.iloc[seen], labels[seen])
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps((estimator, rows.iloc[unseen])))
    return pickle.loads(path.read_bytes())
