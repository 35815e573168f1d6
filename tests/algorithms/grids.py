"""Ground truth under constraints: a grid of real rows, and statements that Python evaluates."""

import itertools
import math
import operator
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.random_models import FAMILIES, random_model
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.models.model import altered

NAMES = "abcd"
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": lambda a, b: (a < b) | (a > b),
}


def ordered_model(seed):
    """Two integers and two reals, of which `c` may be missing. Every cut is 0, 1 or 2."""
    features = (
        Feature("a", integer=True),
        Feature("b", integer=True),
        Feature("c", missing=seed % 3 == 0, accepts_missing=True),
        Feature("d"),
    )
    cuts = [(0, 0.0), (0, 2.0), (1, 1.0), (2, 0.0), (2, 2.0), (3, 1.0), (3, 2.0)]
    conditions = tuple(Condition(f, (cut,), missing=cut > 0) for f, cut in cuts)
    model = random_model(seed, FAMILIES[seed % len(FAMILIES)], classes=2 + seed % 2)
    return altered(model, features=features, conditions=conditions)


class Statement(NamedTuple):
    text: str
    test: Callable
    """On one row, or on the columns of many."""


ANYTHING = Statement("true", lambda x: x[0] == x[0])


def random_statement(rng: random.Random, count, relations=0.6):
    def comparison():
        (left, right), symbol = rng.sample(range(4), 2), rng.choice(list(OPERATORS))
        compare, constant = OPERATORS[symbol], rng.randint(0, 2)
        if rng.random() < relations:
            text = f"x.{NAMES[left]} {symbol} x.{NAMES[right]}"
            return Statement(text, lambda x: compare(x[left], x[right]))
        return Statement(
            f"x.{NAMES[left]} {symbol} {constant}", lambda x: compare(x[left], constant)
        )

    def part():
        p, q = comparison(), comparison()
        either = Statement(f"({p.text} or {q.text})", lambda x: p.test(x) | q.test(x))
        implies = Statement(f"({p.text} -> {q.text})", lambda x: p.test(x) <= q.test(x))
        return rng.choice([p, p, either, implies])

    parts = [part() for _ in range(count)]
    text = " and ".join(p.text for p in parts)
    return Statement(text, lambda x: np.all([p.test(x) for p in parts], axis=0))


class Grid:
    """The rows that satisfy a statement, with enough values in each cell to order it every way."""

    def __init__(self, model, statement=ANYTHING):
        integers = range(-3, 7)
        reals = sorted(
            [*range(-3, 7), *(n + share for n in range(-3, 6) for share in (0.25, 0.75))]
        )
        optional = [math.nan] * model.features[2].missing
        points = np.array(list(itertools.product(integers, integers, reals + optional, reals)))
        self.points = points[statement.test(points.T)]
        self.labels = model.predict(self.points)

    def cells(self, space):
        columns = [
            np.where(np.isnan(codes), axis.size - 1, np.searchsorted(axis.cuts, codes))
            for axis, codes in zip(space.axes, self.points.T, strict=True)
        ]
        return np.column_stack(columns)
