"""Library-default models: what a table of answers costs beside TreeSHAP, in processor time.

    python -m benchmarks.defaults [FOLDER] [--quick] [--tables telecom,care] [--tasks reason]

Each figure is the time of `explain_many(frame).to_frame()` on a new `Explainer` that was given its
training frame as `data`, over the time of TreeSHAP on the same frame. Making either explainer is
left out, but whatever the first row sets up is counted. A row that is not proved within the limit
counts with the time that it took, and marks its figure with ≥.

Without a folder of real tables, the synthetic ones are used. Only forests need the shap package.
"""

import argparse
import gc
import time
import warnings
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace

import xgboost

import xailogic as xl
from benchmarks.tables import LEARNERS, REAL, TUNED, fitted, tables_in
from xailogic.solvers import deadline

TASKS = {
    "fewest": ("counterfactual", {"distance": "l0"}),
    "reason": ("reason", {}),
    "principal": ("principal_reasons", {}),
    "widest": ("inflated_reason", {}),
    "l1": ("counterfactual", {"distance": "l1"}),
    "minimum": ("reason", {"minimum": True}),
}
SLOW_TASKS = ("widest", "l1", "minimum")
"""These are asked of a tenth of the rows. A forest gets a tenth of what a booster gets."""


def timed(work):
    """Return the processor seconds that a call takes, and what it returns."""
    # Garbage that training or an earlier call left is not this call's cost.
    gc.collect()
    start = time.process_time()
    answer = work()
    return time.process_time() - start, answer


def treeshap(estimator, learner, rows):
    """Return TreeSHAP's seconds for a row. On a booster, shap calls the library's own code."""
    if learner == "xgboost":
        booster = estimator.get_booster()
        seconds, _ = timed(
            lambda: booster.predict(
                xgboost.DMatrix(rows, enable_categorical=True, nthread=1), pred_contribs=True
            )
        )
    elif learner == "lightgbm":
        seconds, _ = timed(lambda: estimator.predict(rows, pred_contrib=True))
    else:
        import shap

        explainer = shap.TreeExplainer(estimator)
        with warnings.catch_warnings(action="ignore"):
            seconds, _ = timed(lambda: explainer.shap_values(rows, check_additivity=False))
    return seconds / len(rows)


def measure(model, task, rows, limit):
    """Return the seconds to make an explainer, the seconds for a row, and the rows unproved."""
    kind, options = TASKS[task]
    set_up, explainer = timed(
        lambda: xl.Explainer(model.estimator, data=model.training, time_limit=limit)
    )

    def answer():
        batch = explainer.explain_many(rows, kind, **options)
        return batch, batch.to_frame()

    with explainer:
        seconds, (batch, _) = timed(answer)
    if batch.errors:
        raise SystemExit(f"{task} failed on some rows: {batch.errors}")
    return set_up, seconds / len(rows), sum(not result.final for result in batch)


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add, names = parser.add_argument, lambda text: text.split(",")
    add("folder", type=Path, nargs="?", help=f"where the CSV files are: {', '.join(REAL)}")
    add("--quick", action="store_true", help="300 rows of the tables for tuning, and no forests")
    add("--tables", type=names)
    add("--learners", type=names)
    add("--tasks", type=names, default=list(TASKS)[:4], help=f"any of {', '.join(TASKS)}")
    add("--rows", type=int, help="1,000 by default")
    add("--limit", type=float, default=5, help="processor seconds for a row")
    add("--cache", type=Path, default=Path.home() / ".cache" / "xailogic-portfolios")
    options = parser.parse_args()
    tables = tables_in(options.folder)
    options.tables = options.tables or [t for t in tables if t in TUNED or not options.quick]
    options.learners = options.learners or [
        learner for learner in LEARNERS if learner != "forest" or not options.quick
    ]
    options.rows = options.rows or (300 if options.quick else 1000)
    return options


def main():
    # On a busy machine, the clock would cut rows short that had had little of the processor.
    deadline.time = SimpleNamespace(monotonic=time.process_time)
    options, ratios, is_warm = arguments(), defaultdict(list), False
    print("| Model | Set-up, s | TreeSHAP, ms |", *(f"{task} |" for task in options.tasks))
    print("|---" * (3 + len(options.tasks)) + "|")
    for learner in options.learners:
        for name in options.tables:
            model = fitted(name, learner, options.folder, options.cache)
            if not is_warm:
                # The first call of each kind imports its modules.
                for task in options.tasks:
                    measure(model, task, model.rows[:1], options.limit)
                is_warm = True
            count = options.rows // 10 if learner == "forest" else options.rows
            rows, few = model.rows[: max(1, count)], model.rows[: max(1, count // 10)]
            theirs, cells = treeshap(model.estimator, learner, rows), []
            for task in options.tasks:
                asked = few if task in SLOW_TASKS else rows
                set_up, ours, unproved = measure(model, task, asked, options.limit)
                cells.append(f"{'≥ ' if unproved else ''}{ours / theirs:,.2f}")
                family = "forests" if learner == "forest" else "boosted"
                ratios[family, "tuned" if name in TUNED else "held out", task].append(ours / theirs)
            label = f"{name} {learner}{'' if name in TUNED else ' †'}"
            cells = [label, f"{set_up:.2f}", f"{theirs * 1e3:,.2f}", *cells]
            print("|", " | ".join(cells), "|", flush=True)
    print("\nTimes TreeSHAP's cost: the geometric mean, the least and the most. † is held out.")
    for (family, group, task), own in sorted(ratios.items()):
        figures = (f"{figure:8.2f}" for figure in (geometric_mean(own), min(own), max(own)))
        print(f"{family:9}{group:10}{task:10}", *figures)


if __name__ == "__main__":
    main()
