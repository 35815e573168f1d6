"""What answers about a linear model cost, beside its Pipeline's own `predict` and beside Z3.

    python benchmarks/linear.py [--rows 60] [--many 100000] [--wide 10000]

Times are processor time. Each figure for a row is the median over rows, after one warm call. The
Z3 baseline is the deletion loop for a minimal reason over real arithmetic, with the score asserted
once and the kept values given as assumptions.
"""

import argparse
import time
from fractions import Fraction
from functools import partial
from statistics import median

import numpy as np
import z3
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import xailogic as xl


def fitted(rows, labels):
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(rows, labels)


def seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def per_row(ask, rows):
    ask(rows[0])
    return median(seconds(partial(ask, row)) for row in rows)


def z3_deletion(pipeline, low, high):
    """Make the function that finds a row's minimal reason with Z3."""
    scaler, last = pipeline[0], pipeline[-1]
    weights = last.coef_[0] / scaler.scale_
    numbers = [z3.Real(f"x{index}") for index in range(len(weights))]

    def exact(value):
        return z3.RealVal(Fraction(float(value)))

    score = z3.Sum([exact(w) * x for w, x in zip(weights, numbers, strict=True)])
    score += exact(last.intercept_[0] - weights @ scaler.mean_)
    solver = z3.Solver()
    for number, least, most in zip(numbers, low, high, strict=True):
        solver.add(number >= exact(least), number <= exact(most))

    def reason(row):
        other = score <= 0 if weights @ (row - scaler.mean_) + last.intercept_[0] > 0 else score > 0
        kept = {index: numbers[index] == exact(value) for index, value in enumerate(row)}
        for index in list(kept):
            if solver.check(other, *(own for f, own in kept.items() if f != index)) == z3.unsat:
                del kept[index]
        return list(kept)

    return reason


def on_frame(count):
    """Time `predict` on one row of a frame, for the same model behind a ColumnTransformer."""
    frame, labels = load_breast_cancer(return_X_y=True, as_frame=True)
    columns = make_column_transformer((StandardScaler(), list(frame)))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    return per_row(pipeline.predict, [frame.iloc[[place]] for place in range(count)])


def single_rows(count):
    table, labels = load_breast_cancer(return_X_y=True)
    pipeline, rows = fitted(table, labels), table[:: len(table) // count][:count]
    plain, with_data = xl.Explainer(xl.load(pipeline, table)), xl.Explainer(pipeline, data=table)
    time_predict = partial(per_row, lambda row: pipeline.predict(row[None]), rows)
    by_z3 = per_row(z3_deletion(pipeline, table.min(axis=0), table.max(axis=0)), rows[:15])
    predict = time_predict()
    print(f"30 features: predict {predict * 1e6:,.0f} us, Z3 deletion {by_z3 * 1e6:,.0f} us")
    print(f"with a ColumnTransformer, predict takes {on_frame(len(rows)) / predict:.0f} times that")
    asked = {"reason": plain.reason, "minimum reason": partial(plain.reason, minimum=True)}
    for norm in ("l0", "l1", "l2", "linf"):
        asked[f"counterfactual {norm}"] = partial(plain.counterfactual, distance=norm)
        asked[f"  at the data's precision, {norm}"] = partial(
            with_data.counterfactual, distance=norm
        )
    asked |= {"widest rule": plain.inflated_reason, "principal reasons": plain.principal_reasons}
    print(f"{'':34}{'us':>10}{'/ predict':>11}{'Z3 /':>8}")
    for name, ask in asked.items():
        own = per_row(ask, rows)
        # A machine's speed drifts, so `predict` is timed again beside each question.
        ratio = own / time_predict()
        print(f"{name:34}{own * 1e6:10,.0f}{ratio:11.2f}{by_z3 / predict / ratio:8.1f}", flush=True)


def growth(many, wide):
    table, labels = make_classification(many, 20, n_informative=10, random_state=0)
    explainer = xl.Explainer(xl.load(fitted(table, labels), table))
    for count in (many // 10, many):
        spent = seconds(lambda count=count: sum(1 for _ in explainer.explain_many(table[:count])))
        print(f"batch of {count:,} reasons: {spent:.1f} s, {spent / count * 1e6:.0f} us a row")
    for width in (wide // 10, wide):
        table = np.random.default_rng(0).normal(size=(200, width))
        pipeline = fitted(table, table[:, :50].sum(axis=1) > 0)
        started = time.process_time()
        explainer = xl.Explainer(xl.load(pipeline, table))
        times = {"load": time.process_time() - started}
        times["reason"] = per_row(explainer.reason, table[:5])
        times["counterfactual"] = per_row(explainer.counterfactual, table[:5])
        print(f"{width:,} features:", ", ".join(f"{k} {v * 1e3:,.1f} ms" for k, v in times.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--many", type=int, default=100_000)
    parser.add_argument("--wide", type=int, default=10_000)
    arguments = parser.parse_args()
    single_rows(arguments.rows)
    growth(arguments.many, arguments.wide)
