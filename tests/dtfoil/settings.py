"""Small random models of each family, with their brute-force worlds."""

import random

import xailogic as xl
from tests.dtfoil.brute_force import World
from tests.fuzz import FUZZ
from tests.random_circuits import random_circuit
from tests.random_models import random_model

FLAGS = ("x[0] = 1 -> x[1] = 1", lambda row: row[0] <= row[1])
CELLS = (
    '(x.colour = "red" -> x.age > 40) and (x.member = 0 or x.size <= 2.5)',
    lambda row: (row[2] != "red" or row[1] > 40) and (row[3] == 0 or row[0] <= 2.5),
)
RELATED = (
    "x.age <= x.size and (x.member = 1 or x.size < x.age or x.colour = 'red')",
    lambda row: row[1] <= row[0] and (row[3] == 1 or row[2] == "red"),
)
SETTINGS = {
    "tree": (lambda seed: random_model(seed, "dt", boolean=3), None),
    "wider tree": (lambda seed: random_model(seed, "dt", boolean=5), None),
    "tree, assuming": (lambda seed: random_model(seed, "dt", boolean=3), FLAGS),
    "majority": (lambda seed: random_model(seed, "rf", boolean=3), None),
    "boosted, 3 classes": (lambda seed: random_model(seed, "boosted", 3, classes=3), None),
    "network": (lambda seed: random_circuit(seed, "bnn", boolean=3), None),
    "mixed tree, 3 classes": (lambda seed: random_model(seed, "dt", classes=3), None),
    "mixed forest, assuming": (lambda seed: random_model(seed, "forest"), CELLS),
    "mixed boosted, related": (lambda seed: random_model(seed, "boosted"), RELATED),
}


def cases(setting, solver, count):
    """Worlds, each with an explainer and a bound instance `u`, which may bring its own NaN."""
    make, knowledge = SETTINGS[setting]
    assume, admits = knowledge or (None, lambda row: True)
    for seed in range(count * FUZZ):
        rng = random.Random(f"{setting} {solver} {seed}")
        model = make(rng.randrange(10**6))
        own_nan = setting == "mixed tree, 3 classes" and seed % 2
        world = World(model, admits, missing=own_nan)
        choices = [i for i, cells in enumerate(world.domain) if not own_nan or cells[0] == 3]
        with xl.Explainer(model, solver, assume=assume) as explainer:
            yield rng, world, explainer, choices


def pick(rng, world, choices):
    return rng.choice([i for i in choices if world.full[i]] if rng.random() < 0.7 else choices)
