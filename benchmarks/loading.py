"""Time `load` beside parsing the same file, and `predict` beside the library's own.

    python benchmarks/loading.py [--trees 1000] [--depth 8] [--rows 100000]

Parsing is `json.loads` for JSON, and LightGBM's own reader for its text. Times are processor
seconds on one thread, the best of three.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import xgboost

import xailogic as xl


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def saved_models(folder, trees, depth, features):
    """For each library: its name, a fitted estimator, its file, and a parser of that file."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(5000, features))
    # Noise keeps the trees growing to their full depth.
    labels = rows[:, :5].sum(axis=1) + 4 * random.normal(size=len(rows)) > 0
    shared = {"n_estimators": trees, "max_depth": depth, "learning_rate": 0.01}

    def parse_json(path):
        return json.loads(path.read_bytes())

    model = xgboost.XGBClassifier(**shared, n_jobs=1, min_child_weight=0, colsample_bytree=0.3)
    model.fit(rows, labels).save_model(path := folder / "xgboost.json")
    yield "XGBoost JSON", model, path, parse_json

    small = {"num_leaves": 2**depth, "min_child_samples": 1, "colsample_bytree": 0.3}
    model = lightgbm.LGBMClassifier(**shared, **small, n_jobs=1, verbose=-1).fit(rows, labels)
    model.booster_.save_model(path := folder / "lightgbm.txt")
    yield "LightGBM text", model, path, lambda path: lightgbm.Booster(model_file=path)

    quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
    model = catboost.CatBoostClassifier(**shared, **quiet, rsm=0.3, border_count=64)
    model.fit(rows, labels).save_model(str(path := folder / "catboost.json"), format="json")
    yield "CatBoost JSON", model, path, parse_json


def measure(name, estimator, path, parse, rows):
    parsing, loading = seconds(lambda: parse(path)), seconds(lambda: xl.load(path))
    model, found = xl.load(path), []
    ours = seconds(lambda: found.append(model.predict(rows)), 1)
    theirs = seconds(lambda: found.append(estimator.predict(rows)), 1)
    differing = (found[0].astype(bool) != found[1].astype(bool)).sum()
    print(
        f"| {name} | {len(model.inner.body.trees.test):,} | {parsing:.3f} | {loading:.3f}"
        f" | {loading / parsing:.1f} | {ours:.3f} | {theirs:.3f} | {differing} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name, default in {"trees": 1000, "depth": 8, "features": 20, "rows": 100_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    rows = np.random.default_rng(1).normal(size=(options.rows, options.features))
    print("| File | Nodes | Parse | Load | Ratio | Predict | Library's | Labels that differ |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for saved in saved_models(Path(folder), options.trees, options.depth, options.features):
            measure(*saved, rows)


if __name__ == "__main__":
    main()
