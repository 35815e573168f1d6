"""Small random ensembles that are tangled enough to need bounds and branching."""

from dataclasses import replace

import numpy as np

from tests.random_models import boolean_inputs, random_trees
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.models.model import Model
from xailogic.models.sums import Cutoffs, Ensemble, Link, Vote

KINDS = ("real", "tenths", "softmax", "forest", "votes", "huge")


def many_cells(rng):
    features = [Feature(f"n{i}", missing=i == 0, accepts_missing=True) for i in range(4)]
    features.append(Feature("c", "categorical", categories=tuple("abcde")))
    conditions = [
        Condition(
            i,
            tuple(sorted(rng.sample([1.0, 2.0, 3.0, 4.0], rng.choice([1, 1, 2])))),
            missing=rng.random() < 0.5,
        )
        for i in range(4)
        for _ in range(4)
    ]
    conditions += [Condition.among(4, rng.sample(range(5), 2)) for _ in range(4)]
    return tuple(features), tuple(conditions)


def tangled(rng, kind, count=24, depth=4):
    features, conditions = boolean_inputs(11) if rng.random() < 0.5 else many_cells(rng)
    trees = random_trees(rng, count, len(conditions), depth)
    draw, nodes = np.random.default_rng(rng.randrange(10**6)), len(trees.test)
    classes = 3 if kind in ("softmax", "forest") else 2
    if kind == "votes":
        body = Vote(trees, "rf", draw.choice([-1, -1, 1], nodes).astype(object), (1,) * count)
    elif kind == "huge":
        values = draw.integers(-3, 3, nodes).astype(object) * 2**70 + draw.integers(
            -2, 3, nodes
        ).astype(object)
        body = Vote(trees, "brt", values, (1,) * count)
    elif kind == "forest":
        counts = (
            draw.choice([0, 0, 0, 1, 2], (nodes, 3)) + np.eye(3)[draw.choice([0, 0, 1, 2], nodes)]
        )
        shares = counts / counts.sum(axis=1, keepdims=True)
        body = Ensemble(trees, shares, np.zeros(count, int), np.zeros(3), Link(divisor=count))
    else:
        values = (
            draw.normal(size=(nodes, 1))
            if kind == "real"
            else draw.integers(-4, 5, (nodes, 1)) / 10
        )
        base = np.zeros(3 if kind == "softmax" else 1, np.float32)
        link = Link("softmax" if kind == "softmax" else "sigmoid")
        body = Ensemble(trees, values.astype(np.float32), np.arange(count) % len(base), base, link)
        if kind != "softmax":
            body = replace(body, cutoffs=Cutoffs((6.0 if kind == "real" else 1.5,)))
    return Model(features, tuple(range(classes)), conditions, body)
