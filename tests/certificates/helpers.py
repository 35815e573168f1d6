"""Models, forgeries and shorthands that the tests of certificates share."""

import numpy as np

import xailogic as xl
from tests.random_models import boolean_inputs
from xailogic.certificates import document
from xailogic.certificates.core.parsing import sha256
from xailogic.models.model import Model
from xailogic.models.sums import Cutoffs, Ensemble, Link
from xailogic.models.trees import LEAF, Trees


def in_this_process(function, *given, **limits):
    """Stands for the worker, which a patch does not reach."""
    return function(*given)


def certifies(source, result):
    try:
        return xl.check(xl.certify(source, result)).holds
    except xl.QueryError:
        return False


def resealed(parts):
    """As someone would leave it who also recomputes the hash and the checksum."""
    parts = {**parts, "model hash": sha256(parts["model"])}
    return {**parts, "checksum": document.checksum(parts)}


def stumps():
    """Class 1 where 0.3 x0 + 0.1 (x1 + x2 + x3) - 0.2 x4 > 0.3, in float32.

    There 0.3 is a tie, and three tenths are too, so the rounding band holds real instances.
    """
    nodes = np.arange(15)
    trees, _ = Trees.build(nodes[::3], np.where(nodes % 3, LEAF, nodes // 3), nodes + 1, nodes + 2)
    values = np.array([[0, 0, v] for v in (0.3, 0.1, 0.1, 0.1, -0.2)], np.float32).reshape(-1, 1)
    cutoffs = Cutoffs((float(np.float32(0.3)),))
    body = Ensemble(trees, values, np.zeros(5, int), np.zeros(1, np.float32), Link(), cutoffs)
    features, conditions = boolean_inputs(5)
    return Model(features, (0, 1), conditions, body)


def clause(rng, variables, size):
    return [rng.choice([-1, 1]) * rng.randint(1, variables) for _ in range(size)]


def line(literals, deleted=False):
    return "d " * deleted + " ".join(map(str, [*literals, 0]))


def forgery(rng, variables, clauses):
    """Random steps, some of which derive a unit from a new variable and then delete its reason."""
    lines = []
    for _ in range(rng.randint(0, 4)):
        old, new = clause(rng, variables, 1)[0], variables + rng.randint(0, 2)
        lines += rng.choice(
            [
                [line(clause(rng, variables, rng.randint(1, 3)))],
                [line(rng.choice([*clauses, [old]]), deleted=True)],
                [line([new, -old]), line([new, -old], deleted=True), line([-new])],
            ]
        )
    return [*lines, "0"]
