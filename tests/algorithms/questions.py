"""Seeded questions about small models of every language and every kind of trained ensemble."""

import math
import random

from tests.fuzz import FUZZ
from tests.random_circuits import LANGUAGES, random_circuit
from tests.random_models import all_rows

MODELS = (*LANGUAGES, "forest", "boosted", "interval")


def models(solver, count=1):
    """`auto` is quick and has the most paths, so it gets more. Each solver has seeds of its own.

    They take turns at mixed features and at three classes. A constant model is passed over.
    """
    start = {"auto": 0, "clingo": 100, "z3": 201, "pysat": 302}[solver]
    for turn, family in enumerate(MODELS):
        seed = start + turn
        for _ in range(count * FUZZ * (3 if solver == "auto" else 1)):
            seed += 1
            shape = {"boolean": 5 * (seed % 3 == 0), "classes": 2 + seed % 2}
            tries = (random_circuit(seed + 1000 * n, family, **shape) for n in range(99))
            model = next(m for m in tries if len(set(m.predict(all_rows(m.inner.space)))) > 1)
            yield random.Random(seed), model


def some_row(rng, model):
    row = rng.choice(all_rows(model.inner.space))
    if model.features[0].accepts_missing:
        row[:2] = rng.choice([math.nan, row[0], rng.uniform(-3, 4)]), rng.randint(10, 50)
    return row
