"""Measure the rules for each class: their coverage, their length and their processor time.

    python benchmarks/rules.py [--anchors] [TABLE.csv ...]

A table's label is its last column, and a label with many numbers is cut at its upper quartile.
Without a table, synthetic ones are used. At most 5,000 rows are taken. Proved rules are sought on
XGBoost of depth 3, and rules of precision 0.95 on default XGBoost.

With --anchors, the package anchor-exp must be installed. It explains 20 rows, each of which its
earlier anchors left uncovered, and the ten anchors that cover most are kept. Its first coverage
counts the anchors whose precision on the data is 0.95 or more, and the one in brackets counts all.
No time includes loading the model.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tables import synthetic
from xgboost import XGBClassifier

import xailogic as xl

MOST_ROWS, LIMIT, PRECISION, ANCHORS = 5_000, 10, 0.95, 20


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
    return f"{found.coverage:4.0%}, {length:4.1f} conditions, {seconds:4.1f} s"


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
    for name, frame, labels in tables([path for path in sys.argv[1:] if path != "--anchors"]):
        chosen = np.random.default_rng(0).permutation(len(frame))[:MOST_ROWS]
        (rows, categories), labels = as_numbers(frame.iloc[chosen]), labels[chosen]
        shallow = fitted(rows, labels, categories, max_depth=3)
        default = fitted(rows, labels, categories)
        by_size = np.argsort(np.bincount(labels))
        for word, label in (("common", int(by_size[-1])), ("rare", int(by_size[0]))):
            parts = [f"proved {ours(shallow, rows, label, 1)}"]
            parts.append(f"at {PRECISION} {ours(default, rows, label, PRECISION)}")
            if "--anchors" in sys.argv:
                parts.append(f"Anchors {anchors(default, rows, categories, label)}")
            print(f"{name:15} {word:7}", " | ".join(parts), flush=True)


if __name__ == "__main__":
    main()
