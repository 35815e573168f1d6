"""Small seeded models for tests that compare with brute force."""

import itertools
import random

import numpy as np

from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature, unnamed
from xailogic.models.model import Model
from xailogic.models.sums import Cutoffs, Ensemble, Link, Vote
from xailogic.models.trees import LEAF, DecisionTree, Trees


def boolean_inputs(count):
    return unnamed(count), tuple(Condition.is_one(index) for index in range(count))


def mixed_inputs(rng):
    """A real, an integer, a categorical and a Boolean feature. The real one may be missing."""
    features = (
        Feature("size", missing=rng.random() < 0.5, accepts_missing=True),
        Feature("age", integer=True),
        Feature("colour", "categorical", categories=("red", "green", "blue")),
        Feature("member", "boolean"),
    )
    conditions = (
        Condition(0, (-1.25,), missing=rng.random() < 0.5),
        Condition(0, (2.5,), missing=rng.random() < 0.5),
        Condition(1, (20.5,)),
        Condition(1, (20.5, 40.0), below=False),
        Condition.among(2, [0]),
        Condition.among(2, [0, 2]),
        Condition.is_one(3),
    )
    return features, conditions


def random_trees(rng, count, conditions, depth):
    """Trees that read no condition twice on a path."""
    test, low, high = [], [], []

    def grow(unused, room):
        node = len(test)
        test.append(LEAF), low.append(0), high.append(0)
        if unused and room and (room == depth or rng.random() < 0.8):
            test[node] = rng.choice(unused)
            rest = [condition for condition in unused if condition != test[node]]
            low[node], high[node] = grow(rest, room - 1), grow(rest, room - 1)
        return node

    roots = [grow(list(range(conditions)), depth) for _ in range(count)]
    return Trees.build(roots, test, low, high)[0]


FAMILIES = ("dt", "rf", "bt", "brt", "forest", "boosted", "interval")
"""The first four are the paper's. The rest sum floats, as trained models do."""


def random_model(seed, family, boolean=0, classes=2):
    """On `boolean` Boolean features, or on mixed ones. Only trees, forests and boosted models
    take more than two classes."""
    rng = random.Random(f"{seed} {family}")
    features, conditions = boolean_inputs(boolean) if boolean else mixed_inputs(rng)
    classes = classes if family in ("dt", "forest", "boosted") else 2
    count = 1 if family == "dt" else rng.randint(2, 4) * (classes if family == "boosted" else 1)
    trees = random_trees(rng, count, len(conditions), 4 if family == "dt" else 3)
    nodes = range(len(trees.test))
    if family == "dt":
        body = DecisionTree(trees, np.array([rng.randrange(classes) for _ in nodes]))
    elif family in ("rf", "bt", "brt"):
        unit = rng.choice([1, 2**70])

        def weight():
            return rng.randint(-2, 2) * unit + rng.randint(-2, 2)

        values = [weight() if family == "brt" else rng.choice([-1, 1]) for _ in nodes]
        weights = tuple(weight() if family == "bt" else 1 for _ in range(count))
        body = Vote(trees, family, np.array(values, dtype=object), weights)
    elif family == "forest":
        counts = np.array([[rng.choice([0, 0, 1, 2]) for _ in range(classes)] for _ in nodes])
        counts[counts.sum(axis=1) == 0, 0] = 1
        shares = counts / counts.sum(axis=1, keepdims=True)
        body = Ensemble(trees, shares, np.zeros(count, int), np.zeros(classes), Link(divisor=count))
    else:
        # Tenths cancel only up to rounding, so these sums often fall in the rounding band.
        values = np.array([[rng.randint(-4, 4) / 10] for _ in nodes], dtype=np.float32)
        outputs = classes if classes > 2 else 1
        base = np.array([rng.choice([0, 0.1]) for _ in range(outputs)], dtype=np.float32)
        cutoffs = Cutoffs((-0.2, 0.3), (0, 1, 0)) if family == "interval" else Cutoffs((0.0,))
        link, cutoffs = (Link("softmax"), None) if classes > 2 else (Link("sigmoid"), cutoffs)
        body = Ensemble(trees, values, np.arange(count) % outputs, base, link, cutoffs)
    return Model(features, tuple(range(classes)), conditions, body)


def all_rows(space):
    """One row of users' values in every combination of cells."""
    columns = [
        [axis.feature.decode(axis.typical(cell)) for cell in range(axis.size)]
        for axis in space.axes
    ]
    return [list(row) for row in itertools.product(*columns)]
