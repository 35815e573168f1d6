"""Time questions on several sums at once, such as calibrated folds, votes and stacks.

    python -m benchmarks.combinations ["synthetic stack" ...]
    python -m benchmarks.combinations --real FOLDER [--rows 20] ["telecom isotonic" ...]

Every library keeps its default settings. In the first form, each line gives the processor seconds
for some rows, and their ratio to those on one model fitted with as many trees. A ! marks answers
that are not final.

The second form fits `CalibratedClassifierCV(LGBMClassifier())` on three quarters of each real
table, and counts the other rows whose reason is proved minimal under `time_limit=1`.
"""

import argparse
import statistics
import time
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from lightgbm import LGBMClassifier
from sklearn import datasets, ensemble
from sklearn.calibration import CalibratedClassifierCV
from xgboost import XGBClassifier

import xailogic as xl
from benchmarks.defaults import timed
from benchmarks.tables import TUNED, real, tables_in
from xailogic.solvers import deadline

ROWS, TIME_LIMIT = 3, 60


def xgb(trees=100):
    return XGBClassifier(n_estimators=trees, n_jobs=1)


def lgb(trees=100):
    return LGBMClassifier(n_estimators=trees, n_jobs=1, verbose=-1)


def forest(trees=100):
    return ensemble.RandomForestClassifier(trees, random_state=0)


def three():
    return [("x", xgb()), ("l", lgb()), ("g", ensemble.GradientBoostingClassifier(random_state=0))]


DATA = {
    "cancer": datasets.load_breast_cancer(return_X_y=True),
    "synthetic": datasets.make_classification(2000, 10, n_informative=6, random_state=0),
    "wine": datasets.load_wine(return_X_y=True),
}
PAIRS = {
    "sigmoid xgboost": (CalibratedClassifierCV(xgb()), xgb(500)),
    "isotonic xgboost": (CalibratedClassifierCV(xgb(), method="isotonic"), xgb(500)),
    "sigmoid lightgbm": (CalibratedClassifierCV(lgb()), lgb(500)),
    "sigmoid forest": (CalibratedClassifierCV(forest()), forest(500)),
    "soft vote": (ensemble.VotingClassifier(three(), voting="soft"), lgb(300)),
    "hard vote": (ensemble.VotingClassifier(three()), lgb(300)),
    "stack": (ensemble.StackingClassifier(three()), lgb(300)),
}
QUESTIONS = {
    "reason": lambda explainer, row: explainer.reason(row),
    "l0": lambda explainer, row: explainer.counterfactual(row),
    "l1": lambda explainer, row: explainer.counterfactual(row, distance="l1"),
}


def answered(model, question, rows):
    explainer, started = xl.Explainer(model, time_limit=TIME_LIMIT), time.process_time()
    answers = [question(explainer, row) for row in rows]
    return time.process_time() - started, "" if all(a.final for a in answers) else "!"


def compare(name, several, one, rows):
    for kind, question in QUESTIONS.items():
        (ours, late), (theirs, also) = (answered(m, question, rows[:ROWS]) for m in (several, one))
        times = f"{ours:7.2f}{late:1} {theirs:7.2f}{also:1}"
        print(f"{name:28} {kind:7} {times} {ours / theirs:6.1f}x", flush=True)


def beside_one_model(is_chosen):
    for data, (rows, labels) in DATA.items():
        for kind, pair in PAIRS.items() if labels.max() == 1 else [("softmax", (xgb(), xgb()))]:
            if is_chosen(f"{data} {kind}"):
                cut = {"above": 0.7, "label": 0} if kind == "softmax" else {}
                several, one = (estimator.fit(rows, labels) for estimator in pair)
                compare(
                    f"{data} {kind}",
                    xl.load(several, **cut),
                    xl.load(one),
                    rows[:: len(rows) // ROWS],
                )


def on_real_tables(is_chosen, folder, count):
    print("| Table | Calibration | Proved in 1 s | Median, s |\n|---|---|---|---|")
    for name in tables_in(folder):
        rows, labels = real(name, folder)
        order = np.random.default_rng(0).permutation(len(rows))
        training, unseen = rows.iloc[order[len(rows) // 4 :]], order[:count]
        # Calibrated folds of more than two classes cannot be loaded.
        for method in ("sigmoid", "isotonic") if labels.max() == 1 else ():
            if not is_chosen(f"{name} {method}"):
                continue
            estimator = CalibratedClassifierCV(lgb(), method=method)
            estimator.fit(training, labels[training.index])
            with xl.Explainer(estimator, data=training, time_limit=1) as explainer:
                runs = [timed(partial(explainer.reason, rows.iloc[row])) for row in unseen]
            proved = sum(result.final for _, result in runs)
            median = statistics.median(seconds for seconds, _ in runs)
            label = name if name in TUNED else f"{name} †"
            print(f"| {label} | {method} | {proved} of {len(runs)} | {median:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("words", nargs="*", help="time only the models with one of these words")
    parser.add_argument("--real", type=Path, metavar="FOLDER", help="where the CSV files are")
    parser.add_argument("--rows", type=int, default=20, help="how many rows of each real table")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # On a busy machine, the clock would cut rows short that had had little of the processor.
    deadline.time = SimpleNamespace(monotonic=time.process_time)

    def is_chosen(name):
        return any(word in name for word in options.words or [""])

    if options.real:
        on_real_tables(is_chosen, options.real, options.rows)
    else:
        beside_one_model(is_chosen)


if __name__ == "__main__":
    main()
