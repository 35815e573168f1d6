"""Time `output_range` beside Veritas, on default XGBoost and LightGBM regressors.

Each model is asked for its range over all instances, and over boxes that keep two features between
the data's quartiles. A case is both ends of one range. Veritas's conversion of the model is not
timed, and nor is `load`. One Explainer answers a model's cases, and its set-up is timed with the
first. With --cold, each case has a new one.
"""

import argparse
import json
import math
import pickle
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.datasets import load_diabetes
from xgboost import XGBRegressor

import xailogic as xl
from benchmarks.peers.tools import TOOLS, interpreter

LEARNERS = {
    "XGBoost": lambda: XGBRegressor(n_jobs=1),
    "LightGBM": lambda: LGBMRegressor(n_jobs=1, verbose=-1),
}


def arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers.ranges", description=__doc__)
    add = parser.add_argument
    add("tables", nargs="*", type=Path, help="CSV files whose last column is the target")
    add("--boxes", type=int, default=2, help="boxes for each model, beside the whole space")
    add("--limit", type=float, default=10.0, help="seconds for each case")
    add("--cold", action="store_true", help="set an Explainer up for every case")
    add("--seed", type=int, default=2027)
    add(
        "--veritas", type=Path, metavar="PYTHON", help="a Python that has Veritas and both boosters"
    )
    return parser.parse_args()


def tables(paths):
    """Yield each table's name, rows and target. Categories become their codes, for Veritas."""
    yield "diabetes", *load_diabetes(return_X_y=True)
    for path in paths:
        frame = pd.read_csv(path).dropna()
        for name in frame.select_dtypes(exclude="number"):
            frame[name] = frame[name].astype("category").cat.codes
        numbers = frame.to_numpy(float)
        yield path.name.partition(".")[0], numbers[:, :-1], numbers[:, -1]


def boxes(rows, count, random):
    """List boxes as (feature, low, high). Their ends are moved off the values that trees cut at."""
    low, high = np.quantile(rows, [0.25, 0.75], axis=0)
    nudge = 1.2345e-4 * rows.std(axis=0)
    chosen = (random.choice(rows.shape[1], 2, replace=False).tolist() for _ in range(count))
    ends = list(zip((low - nudge).tolist(), (high + nudge).tolist(), strict=True))
    return [[], *([(feature, *ends[feature]) for feature in pair] for pair in chosen)]


def ours(regressor, explainer, box):
    """Return the proved ends, or None, and the processor's seconds."""
    when = " and ".join(f"x.x{f} >= {low:.12f} and x.x{f} <= {high:.12f}" for f, low, high in box)
    started = time.process_time()
    result = explainer.output_range(when or None)
    seconds = time.process_time() - started
    assert regressor.predict(np.array(result.witnesses)).tolist() == [result.low, result.high]
    return [result.low, result.high] if result.exact else None, seconds


def theirs(python, regressor, cases, limit):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.pickle")
        path.write_bytes(pickle.dumps((regressor, cases)))
        command = [python, "-m", "benchmarks.peers.adapters.veritas_range", path, str(limit)]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [(own["ends"], own["seconds"]) for own in map(json.loads, lines.splitlines())]


def geometric_mean(numbers):
    return math.exp(np.mean(np.log(numbers)))


def main():
    options = arguments()
    (veritas,) = (tool for tool in TOOLS if tool.name == "Veritas")
    environments = Path.home() / ".cache" / "xailogic-peers" / "environments"
    python = options.veritas or interpreter(veritas, environments, sys.executable)
    random, cases = np.random.default_rng(options.seed), []
    print("| Table | Features | Model | xailogic, ms | Veritas, ms |\n|---|---|---|---|---|")
    for name, rows, target in tables(options.tables):
        asked = boxes(rows, options.boxes, random)
        for learner, make in LEARNERS.items():
            regressor = make().fit(rows, target)
            new = partial(xl.Explainer, xl.load(regressor), time_limit=options.limit)
            if not cases:
                # The first question imports the search and the parser.
                ours(regressor, xl.Explainer(regressor), asked[-1])
            shared = new()
            own = [ours(regressor, new() if options.cold else shared, box) for box in asked]
            other = theirs(python, regressor, asked, options.limit)
            cases += zip(own, other, strict=True)
            times = (
                ", ".join(f"{1000 * seconds:.0f}" if ends else "unproved" for ends, seconds in each)
                for each in (own, other)
            )
            print(f"| {name} | {rows.shape[1]} | {learner} | {' | '.join(times)} |", flush=True)
    # Veritas adds in float64, and XGBoost in float32.
    both = [(a, b) for (a, _), (b, _) in cases if a and b]
    differing = sum(not np.allclose(a, b, 0, 1e-5 * np.abs(a).max()) for a, b in both)
    proved = [sum(bool(case[tool][0]) for case in cases) for tool in (0, 1)]
    ratio = geometric_mean([other[1] / own[1] for own, other in cases])
    print(f"\nOf {len(cases)} ranges, xailogic proved {proved[0]} and Veritas {proved[1]}.")
    print(f"They differ on {differing}. Veritas took at least {ratio:.1f} times as long.")
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
