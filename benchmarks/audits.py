"""Audits of default models with data, as multiples of the library's own `predict` on that data.

    python -m benchmarks.audits [FOLDER] [--tables telecom,care] [--tasks fairness] [--rows 26000]

Each audit is the first question of a new `Explainer`, which was given a frame with native
categories as `data`. Making that explainer is the task "set-up". `equivalent` compares the model
with the same one less its last ten rounds, and its time includes reading the frame for both. All
times are processor time on one thread, and each is the least of a few runs.

Without a folder of real tables, the synthetic ones are used.
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

import xailogic as xl
from benchmarks.defaults import timed
from benchmarks.tables import REAL, TUNED, fitted, tables_in

AUDITED = {
    "telecom": ("female", "monthly_charges"),
    "insurance": ("ethnicity", "age"),
    "care": ("gender", "income"),
    "german": ("personal_status", "credit_amount"),
    "wages": ("ethnicity", "experience"),
    "houses": ("heating", "livingArea"),
    "homes": ("city", "sqft"),
    "loans": ("c12", "n1"),
    "visits": ("c8", "n1"),
    "churn": ("c4", "n1"),
    "leads": ("c7", "n1"),
}
"""Each table's protected feature, and the number whose monotonicity is asked."""
AUDITS = {
    "fairness": lambda ex, protected, _: ex.fairness([protected]),
    "fairness gap": lambda ex, protected, _: ex.fairness([protected], gap=0.1),
    "monotonicity": lambda ex, _, number: ex.monotonicity(number),
    "monotonicity gap": lambda ex, _, number: ex.monotonicity(number, gap=0.1),
}
TASKS = ("set-up", *AUDITS, "equivalent")


def resized(rows, count):
    """Cut a table to a number of rows, or fill it up with crosses of two of its rows.

    Copies would flatter an audit, which checks equal rows once.
    """
    rng, lacking = np.random.default_rng(0), max(0, count - len(rows))
    parents = rng.integers(len(rows), size=(2, lacking))
    crosses = {
        name: column.array.take(np.where(rng.random(lacking) < 0.5, *parents))
        for name, column in rows.items()
    }
    return pd.concat([rows[:count], pd.DataFrame(crosses)], ignore_index=True)


def shortened(estimator):
    """Load a booster without its last ten rounds of the hundred."""
    if hasattr(estimator, "get_booster"):
        return estimator.get_booster()[:90]
    return type(estimator.booster_)(model_str=estimator.booster_.model_to_string(90))


def prepared(task, name, estimator, rows):
    """Return the call that is timed for a task."""
    if task == "set-up":
        return partial(xl.Explainer, estimator, data=rows)
    if task == "equivalent":
        models = [xl.load(own, data=rows) for own in (estimator, shortened(estimator))]
        return partial(xl.equivalent, *models, data=rows)
    return partial(AUDITS[task], xl.Explainer(estimator, data=rows), *AUDITED[name])


def arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add, names = parser.add_argument, lambda text: text.split(",")
    add("folder", type=Path, nargs="?", help=f"where the CSV files are: {', '.join(REAL)}")
    add("--tables", type=names)
    add("--learners", type=names, default=["xgboost", "lightgbm"])
    add("--tasks", type=names, default=TASKS, help=f"any of {', '.join(TASKS)}")
    add("--rows", type=int, default=26_000, help="0 leaves each table as it is")
    add("--runs", type=int, default=2)
    add("--cache", type=Path, default=Path.home() / ".cache" / "xailogic-portfolios")
    options = parser.parse_args()
    options.tables = options.tables or [t for t in tables_in(options.folder) if t in AUDITED]
    return options


def main():
    options, ratios = arguments(), defaultdict(list)
    print("| Model | `predict`, ms |", *(f"{task} |" for task in options.tasks))
    print("|---" * (2 + len(options.tasks)) + "|")
    for learner in options.learners:
        for name in options.tables:
            estimator, _, rows = fitted(name, learner, options.folder, options.cache)
            rows, cells = resized(rows, options.rows or len(rows)), []
            theirs = min(timed(partial(estimator.predict, rows))[0] for _ in range(3))
            for task in options.tasks:
                runs = [timed(prepared(task, name, estimator, rows)) for _ in range(options.runs)]
                ours, answer = min(runs, key=lambda run: run[0])
                is_whole = task == "set-up" or (
                    answer.final and not getattr(answer, "rows_not_checked", 0)
                )
                cells.append(f"{'' if is_whole else '≥ '}{ours / theirs:.1f}")
                ratios[task, learner, "tuned" if name in TUNED else "held out"].append(
                    ours / theirs
                )
            label = f"{name} {learner}{'' if name in TUNED else ' †'}"
            print("|", " | ".join([label, f"{theirs * 1e3:.0f}", *cells]), "|", flush=True)
    print("\nTimes the cost of predict: the geometric mean, the least and the most. † is held out.")
    for (task, learner, group), own in sorted(ratios.items()):
        figures = (f"{figure:7.1f}" for figure in (geometric_mean(own), min(own), max(own)))
        print(f"{task:18}{learner:10}{group:10}", *figures)


if __name__ == "__main__":
    main()
