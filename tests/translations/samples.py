"""Small models and steps that several tests of translations use."""

import itertools

import xailogic as xl
from tests.random_circuits import LANGUAGES, random_circuit
from tests.translations.checks import labels
from xailogic.models.formulas import NormalForm
from xailogic.translations.map import route

PAIRS = list(itertools.permutations(LANGUAGES, 2))


def varied(language, seed, **options):
    """The first model from this seed on that is not constant."""
    models = (random_circuit(s, language, **options) for s in itertools.count(100 * seed))
    return next(model for model in models if len(set(labels(model))) > 1)


STEPS = sorted({step for pair in PAIRS for step in route(*pair).steps})


def rule(features, *conditions, classes=(0, 1)):
    """Positive where all the conditions hold."""
    body = NormalForm("dnf", (tuple(range(1, len(conditions) + 1)),))
    return xl.Model(tuple(features), classes, conditions, body)
