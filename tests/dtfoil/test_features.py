"""Quantifiers over features, coefficients, and guessing before refining."""

import itertools
import random

import numpy as np
import pytest

import xailogic as xl
from tests.dtfoil.brute_force import World
from tests.exhaustive import SOLVERS
from tests.random_models import boolean_inputs, random_model, random_trees
from xailogic.dtfoil.solving.cegar import Problem
from xailogic.models.model import Model
from xailogic.models.trees import DecisionTree

TREE = random_model(1, "dt", boolean=3)
U = [1, 0, 1]


def size(x):
    return sum(value is not None for value in x)


def changes(x):
    return sum(a is not None and a != b for a, b in zip(x, U, strict=True))


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize(
    ("query", "meaning"),
    [
        ("forall feature f: x[f] = _ or x[f] = u[f]", lambda x: not changes(x)),
        ("exists feature f not in {x0}: x[f] = 1", lambda x: 1 in x[1:]),
        (
            '∀ feature f in {0, "x2"}: x[f] != _ and x[1] = _',
            lambda x: size(x) == 2 and x[1] is None,
        ),
        (
            "exists feature f, g: f < g and x[f] = 1 and x[g] = 0",
            lambda x: (1, 0) in itertools.combinations(x, 2),
        ),
        (
            "def On(y, f) := y[f] = 1; forall feature f: On(x, f) <-> f in {x1}",
            lambda x: [v == 1 for v in x] == [0, 1, 0],
        ),
        ("exists feature: feature < x and |feature| = 2", lambda x: size(x) == 3),
        ("2 * |x| = 3 * Hamming(u, x)", lambda x: 2 * size(x) == 3 * changes(x)),
        ("|x| * 2 - 1 > |u| + 2 * 2 * Hamming(x, u)", lambda x: size(x) == 3 and not changes(x)),
    ],
)
def test_the_answers_are_those_of_the_meaning(query, meaning, solver):
    expected = [x for x in itertools.product([None, 0, 1], repeat=3) if meaning(x)]
    listed = xl.Explainer(TREE, solver).answers(query, u=U)
    assert sorted((tuple(r.values["x"]) for r in listed), key=str) == sorted(expected, key=str)


def test_a_feature_can_name_an_order_and_an_order_can_have_coefficients():
    explainer, world = xl.Explainer(TREE), World(TREE)
    found = explainer.answers("exists feature f: min x: SR(u, x) by ignoring(f)", u=U)
    orders = [("min", "x", ("SR", "u", "x"), [("ignoring", f)]) for f in range(3)]
    expected = set().union(*(world.answers(o, {"u": world.locate(U)}, ["x"]) for o in orders))
    assert {(world.locate(r.values["x"]),) for r in found} == expected
    order = "(y, z): 3 * Hamming(u, y) - 2 * |y| > 3 * Hamming(u, z) - 2 * |z|"
    assert explainer.query(f"min x: true by {order}", u=U).values["x"] == [0, 1, 0]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("forall features f: true", "write `forall feature f:`"),
        ("forall feature f: Full(f)", "f is a feature here"),
        ("forall feature f in {x9}: true", "no feature 'x9'"),
        ("|x| * |y| > 1", "only one factor"),
        ("0.5 * |x| > 1", "whole number"),
    ],
)
def test_errors(query, message):
    with pytest.raises(xl.QueryError, match=message):
        xl.Explainer(TREE).query(query)


def test_too_many_cases_are_refused():
    with pytest.raises(xl.LimitError, match="too large"):
        xl.Explainer(TREE).query(f"forall feature {', '.join('abcdefghijklm')}: true")


def test_a_scattered_counterexample_is_guessed(monkeypatch):
    """Few rows keep their class under every single flip, and each lemma rules out few others."""
    lucky, guesses = Problem._guessed, []
    monkeypatch.setattr(Problem, "_guessed", lambda *a: guesses.append(lucky(*a)) or guesses[-1])
    rng, (features, conditions) = random.Random(0), boolean_inputs(40)
    trees = random_trees(rng, 1, 40, 10)
    labels = np.array([rng.randrange(2) for _ in trees.test])
    model = Model(features, (0, 1), conditions, DecisionTree(trees, labels))
    query = "forall y: Full(y) -> exists z: Full(z) and not Same(y, z) and Hamming(y, z) <= 1"
    (row,) = xl.Explainer(model).query(query).witnesses
    assert len(set(model.predict([row, *(row ^ np.eye(40, dtype=int))]))) == 1
    assert [guess.cells for guess in guesses[-1].values()] == [tuple(row)]
