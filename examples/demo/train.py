"""Train the demo's model, and invent a few rows for it to explain.

The model learns from the Breast Cancer Wisconsin (Diagnostic) data of Wolberg, Street and
Mangasarian, as scikit-learn ships it. The rows are no patient's: each is drawn from a log-normal
distribution fitted to one diagnosis.

    python examples/demo/train.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from xgboost import XGBClassifier


def invented_rows(cases, diagnoses, count, seed=0):
    """Rows that alternate between the diagnoses, to four significant digits."""
    rng = np.random.default_rng(seed)
    logs = [np.log(cases[diagnoses == diagnosis] + 1e-3) for diagnosis in (0, 1)]
    drawn = [
        np.exp(rng.multivariate_normal(group.mean(), group.cov(), method="cholesky"))
        for group in (logs[number % 2] for number in range(count))
    ]
    return pd.DataFrame(drawn, columns=cases.columns).map(lambda value: float(f"{value:.4g}"))


def main(folder):
    cases, benign = load_breast_cancer(return_X_y=True, as_frame=True)
    malignant = 1 - benign
    model = XGBClassifier(n_estimators=50, max_depth=4, random_state=0, n_jobs=1)
    model.fit(cases, malignant).save_model(folder / "model.json")
    invented_rows(cases, malignant, 10).to_csv(folder / "rows.csv", index=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
