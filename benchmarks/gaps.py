"""Time fairness with a gap, for each feature of some boosted models.

    python benchmarks/gaps.py [FOLDER]

With a folder, the models are the JSON files in it, such as those that Ensense ships. Otherwise
they are trained here. Each line gives the questions by their outcome, and their processor seconds.
Every witness is checked with XGBoost's own probabilities.
"""

import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import xgboost
from sklearn.datasets import make_classification

import xailogic as xl

GAPS, MOST_FEATURES, TIME_LIMIT = (0.2, 0.4), 25, 60
TRAINED = [(100, 6, 2), (800, 8, 2), (100, 6, 4)]
"""Rounds, depth and classes."""


def boosters():
    if len(sys.argv) > 1:
        for path in sorted(Path(sys.argv[1]).glob("*.json")):
            yield path.stem, xgboost.Booster({"nthread": 1}, model_file=path)
        return
    for rounds, depth, classes in TRAINED:
        table = make_classification(5000, 15, n_informative=8, n_classes=classes, random_state=0)
        source = xgboost.XGBClassifier(n_estimators=rounds, max_depth=depth, n_jobs=1).fit(*table)
        yield f"{rounds} rounds of depth {depth}, {classes} classes", source.get_booster()


def main():
    print(f"{'model':46}{'proved':>8}{'refuted':>8}{'open':>6}{'median':>8}{'most':>7}")
    for name, booster in boosters():
        model, outcomes, seconds = xl.load(booster), Counter(), []
        read = model.inner.features_read.tolist()
        for feature in read[:: -(-len(read) // MOST_FEATURES)]:
            for gap in GAPS:
                started = time.process_time()
                with xl.Explainer(model, time_limit=TIME_LIMIT) as explainer:
                    result = explainer.fairness([feature], gap=gap)
                seconds.append(time.process_time() - started)
                outcomes[result.holds] += 1
                if result.witnesses:
                    rows = np.array(result.witnesses, dtype=float)
                    first, second = booster.inplace_predict(rows).astype(float)
                    assert abs(first - second).max() > gap, (name, feature, gap)
        counts = f"{outcomes[True]:8}{outcomes[False]:8}{outcomes[None]:6}"
        print(f"{name:46}{counts}{statistics.median(seconds):8.2f}{max(seconds):7.2f}", flush=True)


if __name__ == "__main__":
    main()
