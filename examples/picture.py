"""Draw the README's picture: a reason and a counterfactual of the demo's model.

The ranges are those of the Breast Cancer Wisconsin (Diagnostic) data of Wolberg, Street and
Mangasarian, as scikit-learn ships it.

    python examples/picture.py [FILE]
"""

import sys
from pathlib import Path

import pandas as pd
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer

import xailogic as xl

HERE = Path(__file__).parent


def main(path):
    data = load_breast_cancer(as_frame=True).data
    row = pd.read_csv(HERE / "demo" / "rows.csv").iloc[1]
    with xl.Explainer(HERE / "demo" / "model.json") as explainer:
        results = explainer.inflated_reason(row), explainer.counterfactual(row)
    lines = [len(result.features) for result in results]
    figure = pyplot.figure(figsize=(8, 1.8 + 0.45 * sum(lines)), layout="constrained")
    figure.get_layout_engine().set(hspace=0.08)
    for result, ax in zip(results, figure.subplots(2, height_ratios=lines), strict=True):
        xl.plot(result, data, ax=ax)
    figure.savefig(path, dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else HERE.parent / "docs" / "images" / "explanation.png")
