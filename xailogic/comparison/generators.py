"""Seeded random models and rows, for comparing solvers on inputs of any size."""

import itertools
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from xailogic.arrays import Ints
from xailogic.errors import LimitError, ModelError
from xailogic.models.families import majority, parity
from xailogic.models.model import BNN, Model, boolean_model
from xailogic.models.sums import Vote
from xailogic.models.trees import LEAF, DecisionTree, Trees

LARGEST = 2_000_000
"""The most nodes or weights that one generated model may have."""

SHAPES = {
    "dt": {"features": 50, "nodes": 500, "seed": 0},
    "rf": {"features": 20, "nodes": 31, "trees": 11, "seed": 0},
    "brt": {"features": 20, "nodes": 31, "trees": 11, "seed": 0},
    "bnn": {"features": 16, "width": 8, "layers": 1, "seed": 0},
    "majority": {"n": 9},
    "parity": {"n": 9},
}
"""The settings of each language or family, with their defaults. `nodes` counts one tree's."""


def random_model(language: str, **settings: int) -> Model:
    """Return a seeded random model over Boolean features, with the settings that `SHAPES` lists.

    No path of a tree reads a feature twice.
    """
    if language not in SHAPES:
        raise ModelError(f"no {language!r} can be generated: choose {', '.join(SHAPES)}")
    if unknown := [name for name in settings if name not in SHAPES[language]]:
        known = ", ".join(SHAPES[language])
        raise ModelError(f"a random {language} has no setting {unknown[0]!r}; it has {known}")
    shape = SHAPES[language] | settings
    for name, value in shape.items():
        least = 0 if name == "seed" else 1
        if not isinstance(value, int) or value < least:
            raise ModelError(f"{name} must be a positive whole number, not {value!r}")
    if language in ("majority", "parity"):
        _check_size(8 * shape["n"])
        return (majority if language == "majority" else parity)(shape["n"])
    features, count, width = shape["features"], shape.get("trees", 1), shape.get("width", 1)
    _check_size(count * shape.get("nodes", 0) + width * (features + width * shape.get("layers", 0)))
    rng = random.Random(shape["seed"])
    if language == "bnn":
        return _network(rng, [features, *[width] * shape["layers"], 1])
    trees = _trees(rng, features, count, shape["nodes"])
    if language == "dt":
        labels = np.array([rng.randrange(2) for _ in trees.test])
        return boolean_model(features, DecisionTree(trees, labels))
    weights = (-1, 1) if language == "rf" else range(-100, 101)
    values = np.array([rng.choice(weights) for _ in trees.test], dtype=object)
    vote = Vote(trees, "rf" if language == "rf" else "brt", values, (1,) * count)
    return boolean_model(features, vote)


def _check_size(size: int) -> None:
    if size > LARGEST:
        raise LimitError(f"a generated model may have {LARGEST:,} parts, and this has {size:,}")


def _network(rng: random.Random, widths: list[int]) -> Model:
    """Return a binarised network with random weights, whose layers have these widths."""
    return BNN(
        ([rng.choices((-1, 1), k=inputs) for _ in range(gates)], rng.choices((-1, 0, 1), k=gates))
        for inputs, gates in itertools.pairwise(widths)
    )


def _trees(rng: random.Random, features: int, count: int, nodes: int) -> Trees:
    """Grow `count` trees by splitting random leaves until each has `nodes` nodes.

    A binary tree has an odd number of nodes, so an even `nodes` gives one fewer.
    """
    if nodes.bit_length() > features + 1:
        raise ModelError(f"a tree over {features} features cannot have {nodes:,} nodes")
    test, low = [LEAF] * count, [0] * count
    for root in range(count):
        splittable: list[tuple[int, tuple[int, ...]]] = [(root, ())]
        for _ in range((nodes - 1) // 2):
            place = rng.randrange(len(splittable))
            splittable[place], splittable[-1] = splittable[-1], splittable[place]
            leaf, path = splittable.pop()
            feature = rng.randrange(features)
            while feature in path:
                feature = rng.randrange(features)
            test[leaf], low[leaf] = feature, len(test)
            if len(path) + 1 < features:
                splittable += [(len(test) + side, (*path, feature)) for side in (0, 1)]
            test += [LEAF, LEAF]
            low += [0, 0]
    lows: Ints = np.array(low)
    return Trees.build(np.arange(count), np.array(test), lows, lows + 1)[0]


def is_recipe(text: str) -> bool:
    """Return whether some text is a recipe for random models, such as "dt:nodes=500"."""
    return text.partition(":")[0] in SHAPES


def generated(recipe: str) -> Iterator[tuple[str, Model]]:
    """Yield a name and a model for each combination in a recipe like "dt:features=50,100"."""
    language, *parts = recipe.split(":")
    choices = []
    for part in filter(None, parts):
        name, _, listed = part.partition("=")
        try:
            choices.append([(name, int(number)) for number in listed.split(",")])
        except ValueError:
            raise ModelError(f"a setting is written like nodes=500,1000, not {part!r}") from None
    for settings in itertools.product(*choices):
        name = ":".join([language, *(f"{setting}={value}" for setting, value in settings)])
        yield name, random_model(language, **dict(settings))


def random_rows(model: Model, count: int, seed: int = 0) -> list[list[Any]]:
    """Return `count` rows in which each feature lies in a cell that is chosen uniformly."""
    rng = random.Random(seed)
    return [
        [axis.value(rng.randrange(axis.size)) for axis in model.inner.space.axes]
        for _ in range(count)
    ]
