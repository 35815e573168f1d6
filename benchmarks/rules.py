"""Measure the rules for each class: their coverage, their length and their processor time.

    python benchmarks/rules.py [--anchors] [--ceiling] [--forest] [--differences] [TABLE.csv ...]

A table's label is its last column, and a label with many numbers is cut at its upper quartile.
Without a table, synthetic ones are used. At most 5,000 rows are taken. Proved rules are sought on
XGBoost of depth 3, and rules of precision 0.95 on default XGBoost.

With --anchors, the package anchor-exp must be installed. It explains 20 rows, each of which its
earlier anchors left uncovered, and the ten anchors that cover most are kept. Its first coverage
counts the anchors whose precision on the data is 0.95 or more, and the one in brackets counts all.

--ceiling proves how much any ten proved rules could cover at most. --forest adds proved rules on a
default random forest, and --differences three rules for where the two XGBoost models differ.

No time includes loading the model.
"""

import argparse
import math
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from tables import synthetic
from xgboost import XGBClassifier

import xailogic as xl
from xailogic.algorithms.covering.judges import OracleJudge
from xailogic.algorithms.covering.table import Table, point_box
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.oracle import Region
from xailogic.solvers.deadline import NEVER

MOST_ROWS, LIMIT, PRECISION, ANCHORS = 5_000, 10, 0.95, 20
LARGEST_SET, MOST_SETS = 100, 15


def tables(paths):
    if not paths:
        yield from ((name, *synthetic(name)) for name in ("visits", "survey", "wards"))
    for path in paths:
        frame = pd.read_csv(path)
        labels = frame.iloc[:, -1]
        if labels.dtype.kind in "if" and labels.nunique() > 20:
            labels = labels > labels.quantile(0.75)
        yield Path(path).name.split(".")[0], frame.iloc[:, :-1], pd.factorize(labels, sort=True)[0]


def as_numbers(frame):
    """Return the rows as Anchors needs them, with no missing value, and each category's names."""
    columns, categories = [], {}
    for place, (_, column) in enumerate(frame.items()):
        if pd.api.types.is_numeric_dtype(column):
            columns.append(column.fillna(column.median()))
        else:
            codes, names = pd.factorize(column.astype(str), sort=True)
            columns.append(codes)
            categories[place] = list(names)
    return np.column_stack(columns).astype(float), categories


def fitted(rows, labels, categories, **options):
    types = ["c" if place in categories else "q" for place in range(rows.shape[1])]
    model = XGBClassifier(feature_types=types, enable_categorical=True, n_jobs=1, **options)
    return model.fit(rows, labels)


def ours(model, rows, label, precision):
    with xl.Explainer(model, data=rows) as explainer:
        started = time.process_time()
        found = explainer.rules(label, LIMIT, precision)
    seconds = time.process_time() - started
    length = np.mean([len(rule.conditions) for rule in found.rules] or [0])
    late = "" if found.final else ", unfinished"
    return f"{found.coverage:4.0%}, {length:4.1f} conditions, {seconds:4.1f} s{late}"


def ceiling(source, rows, label):
    """Return a share of a class's rows that no ten proved rules can exceed.

    Two rows clash if the smallest box around them holds an instance of another class. A proved rule
    covers at most one of a set of rows that all clash, so ten rules miss all but ten of them. Such
    sets are gathered greedily, from the rows that are nearest to another class.
    """
    model = xl.load(source, data=rows)
    space, oracle = model.inner.space, fastest_oracle(model, model.inner.space)
    judge = OracleJudge(oracle, model.inner.classes_but(label), oracle)
    table = Table(space, rows[source.predict(rows) == label])

    def clash(first, second):
        around = Region(first, 0, table.including(point_box(first), second))
        return judge.quick_counterexample(around, NEVER) is not None

    left = sorted(table.cells, key=lambda row: -judge.leads(row, NEVER).leads[row[0]])
    missed = 0
    for _ in range(MOST_SETS):
        clashing, rest = [], []
        for row in left:
            fits = len(clashing) < LARGEST_SET and all(clash(row, own) for own in clashing[::-1])
            (clashing if fits else rest).append(row)
        missed, left = missed + max(0, len(clashing) - LIMIT), rest
    return math.ceil(100 * (1 - missed / len(table))) / 100


def differences(first, second, rows, precision):
    models = (xl.load(source, data=rows) for source in (first, second))
    found = xl.equivalent(*models, data=rows, regions=3, precision=precision)
    return f"{found.coverage or 0:4.0%} of {found.rows_affected} rows"


def anchors(model, rows, categories, label):
    from anchor.anchor_base import AnchorBaseBeam
    from anchor.anchor_tabular import AnchorTabularExplainer

    np.random.seed(0)
    started = time.process_time()
    names = [f"x{place}" for place in range(rows.shape[1])]
    explainer = AnchorTabularExplainer(list(model.classes_), names, rows, categories)
    target = model.predict(rows) == label
    left, found = target.copy(), []
    tests = {"eq": np.equal, "leq": np.less_equal, "geq": np.greater}
    while left.any() and len(found) < ANCHORS:
        row = rows[np.random.choice(np.flatnonzero(left))]
        # These are the steps and the defaults of explain_instance, which hides the conditions.
        sample, conditions = explainer.get_sample_fn(row, model.predict)
        anchor = AnchorBaseBeam.anchor_beam(
            sample, delta=0.1, epsilon=0.15, batch_size=100, desired_confidence=PRECISION
        )
        inside = np.ones(len(rows), dtype=bool)
        for feature, test, value in map(conditions.get, anchor["feature"]):
            inside &= tests[test](explainer.d_train[:, feature], value)
        found.append(inside)
        left &= ~inside
    seconds = time.process_time() - started
    precise = [inside for inside in found if target[inside].mean() >= PRECISION]
    return f"{coverage(precise, target):4.0%} ({coverage(found, target):4.0%}), {seconds:4.1f} s"


def coverage(rules, target):
    """Return the share of the target rows that the best ten of some rules cover, greedily."""
    left = target.copy()
    for _ in range(min(LIMIT, len(rules))):
        left &= ~max(rules, key=lambda inside: (inside & left).sum())
    return 1 - left.sum() / target.sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*")
    for flag in ("--anchors", "--ceiling", "--forest", "--differences"):
        parser.add_argument(flag, action="store_true")
    asked = parser.parse_args()
    for name, frame, labels in tables(asked.tables):
        chosen = np.random.default_rng(0).permutation(len(frame))[:MOST_ROWS]
        (rows, categories), labels = as_numbers(frame.iloc[chosen]), labels[chosen]
        shallow = fitted(rows, labels, categories, max_depth=3)
        default = fitted(rows, labels, categories)
        forest = RandomForestClassifier(random_state=0).fit(rows, labels) if asked.forest else None
        by_size = np.argsort(np.bincount(labels))
        for word, label in (("common", int(by_size[-1])), ("rare", int(by_size[0]))):
            parts = [f"proved {ours(shallow, rows, label, 1)}"]
            parts.append(f"at {PRECISION} {ours(default, rows, label, PRECISION)}")
            if asked.ceiling:
                parts.append(f"ceiling {ceiling(shallow, rows, label):4.0%}")
            if asked.forest:
                parts.append(f"forest {ours(forest, rows, label, 1)}")
            if asked.anchors:
                parts.append(f"Anchors {anchors(default, rows, categories, label)}")
            print(f"{name:15} {word:7}", " | ".join(parts), flush=True)
        if asked.differences:
            parts = [f"at {own} {differences(shallow, default, rows, own)}" for own in (1, 0.6)]
            print(f"{name:15} differ ", " | ".join(parts), flush=True)


if __name__ == "__main__":
    main()
