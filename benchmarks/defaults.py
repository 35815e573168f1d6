"""Library-default models: what each answer costs beside TreeSHAP's, in processor time.

    python -m benchmarks.defaults [--data FOLDER] [--tables loans,visits] [--learners xgboost]

TreeSHAP explains its rows in one call, and xailogic one at a time. Both leave out their set-up. A
row that is not proved within the limit counts with the time that it took, and marks its mean ≥.
"""

import argparse
import time
import warnings
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace

import shap

import xailogic as xl
from benchmarks.tables import HELD_OUT, LEARNERS, PUBLIC, SYNTHETIC, fitted
from xailogic.solvers import deadline

TASKS = {
    "reason": lambda ex, row: ex.reason(row),
    "fewest": lambda ex, row: ex.counterfactual(row, distance="l0"),
    "principal": lambda ex, row: ex.principal_reasons(row),
    "widest": lambda ex, row: ex.inflated_reason(row),
    "l1": lambda ex, row: ex.counterfactual(row, distance="l1"),
    "minimum": lambda ex, row: ex.reason(row, minimum=True),
}


def timed(work, *arguments):
    start = time.process_time()
    answer = work(*arguments)
    return time.process_time() - start, answer


def treeshap(estimator, rows):
    """Seconds for one row."""
    explainer = shap.TreeExplainer(estimator)
    with warnings.catch_warnings(action="ignore"):
        seconds, _ = timed(lambda: explainer.shap_values(rows, check_additivity=False))
    return seconds / len(rows)


def set_up(estimator, row, limit):
    """An explainer that has laid out its model, and the values that its cells hold."""
    explainer = xl.Explainer(estimator, time_limit=None)
    explainer.necessary(row)
    explainer.counterfactual(row)
    explainer.time_limit = limit
    return explainer


def measure(estimator, frame, count, options):
    """Seconds of set-up, and for each task the seconds of each row and whether it was proved."""
    rows = [list(row) for row in frame[:count].itertuples(index=False)]
    seconds, explainer = timed(set_up, estimator, rows[0], options.limit)
    times = {}
    with explainer:
        for task in options.tasks:
            answers = [timed(TASKS[task], explainer, row) for row in rows]
            times[task] = [(took, found.final) for took, found in answers]
    return seconds, times


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add, names = parser.add_argument, lambda text: text.split(",")
    add("--data", type=Path, help=f"a folder with the CSV files {', '.join(PUBLIC)}")
    add("--tables", type=names)
    add("--learners", type=names, default=list(LEARNERS))
    add("--tasks", type=names, default=list(TASKS))
    add("--rows", type=int, default=20, help="for each boosted model")
    add("--forest-rows", type=int, default=5)
    add("--limit", type=float, default=5, help="processor seconds for a row")
    add("--cache", type=Path, default=Path.home() / ".cache" / "xailogic-defaults")
    return parser.parse_args()


def main():
    # On a busy machine, the clock would cut rows short that had had little of the processor.
    deadline.time = SimpleNamespace(monotonic=time.process_time)
    options, ratios, proofs = arguments(), defaultdict(list), defaultdict(list)
    print("| Model | Set-up, s | TreeSHAP, ms |", *(f"{task}, ms |" for task in options.tasks))
    print("|---" * (3 + len(options.tasks)) + "|")
    for name in options.tables or [*SYNTHETIC, *(PUBLIC if options.data else ())]:
        for learner in options.learners:
            estimator, frame = fitted(name, learner, options.data, options.cache)
            count = options.forest_rows if learner == "forest" else options.rows
            theirs = treeshap(estimator, frame[: count if learner == "forest" else None])
            seconds, times = measure(estimator, frame, count, options)
            cells = [f"{name} {learner}" + " †" * (name in HELD_OUT), f"{seconds:.2f}"]
            cells.append(f"{theirs * 1e3:,.2f}")
            for task, rows in times.items():
                mean, proved = sum(took for took, _ in rows) / count, [done for _, done in rows]
                cells.append("≥ " * (not all(proved)) + f"{mean * 1e3:,.1f}")
                kind, held = "forest" if learner == "forest" else "boosted", name in HELD_OUT
                for group in ("all", kind, *["†", f"† {kind}"] * held):
                    ratios[group, task].append(mean / theirs)
                    proofs[group, task] += proved
            print("|", " | ".join(cells), "|", flush=True)
    print("\nTimes TreeSHAP's cost in the geometric mean, and rows proved within the limit:")
    for (group, task), own in sorted(ratios.items()):
        proved = proofs[group, task]
        print(f"{group:11}{task:10}{geometric_mean(own):8.2f}  {sum(proved)} of {len(proved)}")


if __name__ == "__main__":
    main()
