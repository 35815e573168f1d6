"""What certificates cost, beside the answers that they are about.

    python benchmarks/certificates.py [--rows 9] [--many 1000]

Times are processor seconds, and each figure is the median over held-out rows. The model is loaded
and has certified one row before. Checking is of one claim, from its JSON text, in this process.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import lightgbm
import numpy as np
import psutil
import xgboost
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import RandomForestClassifier

import xailogic as xl
from xailogic.certificates.verify import check_claim
from xailogic.prover import prove
from xailogic.prover.proofs import as_checked
from xailogic.solvers import OutOfTime

DATA = {
    "cancer": lambda: load_breast_cancer(return_X_y=True),
    "synthetic": lambda: make_classification(3000, 20, n_informative=10, random_state=0),
}
MODELS = {
    "XGBoost": lambda: xgboost.XGBClassifier(n_jobs=1),
    "LightGBM": lambda: lightgbm.LGBMClassifier(n_jobs=1, verbose=-1),
    "300 x depth 4": lambda: xgboost.XGBClassifier(n_estimators=300, max_depth=4, n_jobs=1),
    "forest": lambda: RandomForestClassifier(random_state=0),
}
QUESTIONS = {
    "reason": lambda explainer, row: explainer.reason(row),
    "fewest changes": lambda explainer, row: explainer.counterfactual(row),
    "nearest in L1": lambda explainer, row: explainer.counterfactual(row, distance="l1"),
}


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def costs(explainer, ask, row):
    answer, answering = timed(ask, explainer, row)
    text, writing = timed(
        lambda: json.dumps(prove(explainer.workspace, answer), separators=(",", ":"))
    )
    _, checking = timed(lambda: check_claim(as_checked(explainer.model), json.loads(text)))
    return answering, writing / answering, checking, len(text) / 1000


def peak(*arguments):
    """The most megabytes that a command and its worker held together, and the seconds it took."""
    command = [sys.executable, "-m", "xailogic", *map(str, arguments)]
    start, most = time.perf_counter(), 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children()]
                most = max(most, sum(each.memory_info().rss for each in family))
            except psutil.NoSuchProcess:
                pass
            time.sleep(0.1)
    assert process.returncode == 0
    return f"{most / 1e6:.0f} MB, {time.perf_counter() - start:.0f} s"


def many(count):
    rows, labels = DATA["synthetic"]()
    with tempfile.TemporaryDirectory() as name:
        model, table, proof = (Path(name, file) for file in ("m.json", "rows.csv", "proof.json"))
        (loaded := xl.load(MODELS["XGBoost"]().fit(rows[1000:], labels[1000:]))).save(model)
        for size in (count // 10, count):
            header = ",".join(loaded.columns.names)
            np.savetxt(table, rows[:size], delimiter=",", header=header, comments="")
            writing = peak("explain", model, table, "--kind", "reason", "--certificate", proof)
            checking, megabytes = peak("check", proof), proof.stat().st_size / 1e6
            print(f"{size} rows, {megabytes:.1f} MB: written in {writing}; checked in {checking}")


def table(count):
    print("data, model, question: answer s, writing / answer, checking s, claim kB")
    for data, load in DATA.items():
        rows, labels = load()
        for name, make in MODELS.items():
            explainer = xl.Explainer(make().fit(rows[50:], labels[50:]))
            for question, ask in QUESTIONS.items():
                try:
                    _, *found = (costs(explainer, ask, row) for row in rows[: count + 1])
                    figures = " ".join(f"{median(own):.3g}" for own in zip(*found, strict=True))
                except OutOfTime:
                    figures = "time ran out"
                print(f"{data}, {name}, {question}: {figures}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=9)
    parser.add_argument("--many", type=int, help="Measure the memory for a file of so many rows.")
    given = parser.parse_args()
    many(given.many) if given.many else table(given.rows)
