"""A small table of loans, and Pipelines of linear models that are fitted on it."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["age", "income", "debt"]


@cache
def loans(count=300):
    """Return rows with whole numbers, decimals, missing values and a category, and a target."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "income": rng.lognormal(3.5, 0.5, count).round(1),
            "debt": rng.uniform(0, 1, count).round(2),
            "home": rng.choice(["own", "rent", "free"], count),
        }
    )
    risk = 3 * rows.debt - np.log(rows.income) - rows.age / 40 + (rows.home == "rent") + 3
    rows.loc[::15, "debt"] = np.nan
    return rows, risk + rng.normal(0, 0.5, count)


def pipeline(*numeric_steps, last=None, target=None):
    """Fit a Pipeline that imputes the numbers, runs steps on them, and encodes the category."""
    rows, risk = loans()
    numeric = make_pipeline(SimpleImputer(add_indicator=False), *numeric_steps, StandardScaler())
    columns = make_column_transformer(
        (numeric, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), ["home"])
    )
    labels = np.where(risk > 0, "bad", "good") if target is None else target
    return make_pipeline(columns, last or LogisticRegression()).fit(rows, labels)
