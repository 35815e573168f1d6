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
    missing: float
    """The share of values that are missing, in every third numeric column."""
    noise: float
    """The spread of the noise in the label, as a multiple of the signal's."""
    largest: int = 0
    """If given, the number of categories of the last column. The others have 2 to 12."""


SYNTHETIC = {
    "loans": Recipe(20_000, 12, 6, 0.10, 0.7),
    "visits": Recipe(5_000, 8, 4, 0.05, 0.4),
    "churn": Recipe(7_000, 4, 14, 0.02, 0.7),
    "leads": Recipe(12_000, 7, 3, 0.25, 1.0),
    "states": Recipe(5_000, 8, 3, 0.0, 0.5, largest=51),
}
REAL = (
    *("telecom", "insurance", "lending", "attrition", "care", "german", "wages", "houses"),
    *("homes", "phones", "credit", "remote"),
)
"""CSV files, plain or compressed, anywhere under a data folder. The target is the last column."""
TUNED = ("telecom", "insurance", "lending", "attrition", "homes", "loans", "visits")
"""The tables that were used in tuning. The others are held out."""

_MOST_CLASSES = 10

LEARNERS = {
    "xgboost": lambda: XGBClassifier(enable_categorical=True, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(verbose=-1, n_jobs=1),
    "forest": lambda: RandomForestClassifier(random_state=0),
}


def synthetic(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Make a table of correlated columns of falling importance, with a few interactions."""
    recipe, rng = SYNTHETIC[name], np.random.default_rng(list(name.encode()))
    width = recipe.numbers + recipe.categories
    latent = rng.normal(size=(recipe.rows, width)) + 0.5 * rng.normal(size=(recipe.rows, 1))
    columns, effects = {}, []
    for index, values in enumerate(latent.T):
        if index < recipe.numbers:
            shown = [np.exp(values).round(2), (40 + 12 * values).round(), values][index % 3]
            missing = (rng.random(recipe.rows) < recipe.missing) & (index % 3 == 0)
            columns[f"n{index}"] = np.where(missing, np.nan, shown)
            effects.append(np.where(missing, 0.5, np.tanh(values - rng.normal(scale=0.5))))
        else:
            count = rng.integers(2, 13)
            count = recipe.largest if recipe.largest and index == width - 1 else count
            codes = np.digitize(values, np.sort(rng.normal(size=count - 1)))
            columns[f"c{index}"] = pd.Categorical([f"v{code:02}" for code in codes])
            effects.append(rng.normal(scale=0.7, size=count)[codes])
    terms = rng.permutation(np.array(effects))
    weights = rng.choice([-1, 1], width) / np.arange(1, width + 1) ** 0.7
    signal = weights @ terms + 0.5 * (terms[0] * terms[2] - terms[1] * terms[4])
    signal += recipe.noise * signal.std() * rng.normal(size=recipe.rows)
    return pd.DataFrame(columns), (signal > np.quantile(signal, 0.65)).astype(int)


def tables_in(folder: Path | None) -> list[str]:
    """List the real tables that a folder has, or without a folder the synthetic ones."""
    if folder is None:
        return list(SYNTHETIC)
    if not (found := [name for name in REAL if any(folder.rglob(f"{name}.csv*"))]):
        raise SystemExit(f"{folder} has no CSV file of any of {', '.join(REAL)}")
    return found


def real(name: str, folder: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Read a table, with its text as categories. A numeric target is cut at its median."""
    path = next(folder.rglob(f"{name}.csv*"), None)
    if path is None:
        raise SystemExit(f"there is no {name}.csv or {name}.csv.gz under {folder}")
    frame = pd.read_csv(path)
    rows, target = frame.iloc[:, :-1], frame.iloc[:, -1]
    if target.nunique() > _MOST_CLASSES:
        target = target > target.median()
    texts = rows.select_dtypes(exclude="number").columns
    return rows.astype(dict.fromkeys(texts, "category")), pd.factorize(target, sort=True)[0]


class Fitted(NamedTuple):
    """A model with its data."""

    estimator: Any
    training: pd.DataFrame
    rows: pd.DataFrame
    """The whole table, shuffled. It starts with the quarter that the model has not seen."""


def fitted(name: str, learner: str, folder: Path | None, cache: Path) -> Fitted:
    """Train a default model on three quarters of a table, or load it from an earlier run."""
    path = cache / f"{name}-{learner}.pickle"
    if not path.exists():
        rows, labels = synthetic(name) if name in SYNTHETIC else real(name, folder or Path())
        if learner == "forest":
            # A forest takes no categories, and TreeSHAP takes no pipeline.
            rows = rows.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
        order = np.random.default_rng(0).permutation(len(rows))
        seen = order[len(rows) // 4 :]
        estimator = LEARNERS[learner]().fit(rows.iloc[seen], labels[seen])
        cache.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps((estimator, rows.iloc[seen], rows.iloc[order])))
    return Fitted(*pickle.loads(path.read_bytes()))
