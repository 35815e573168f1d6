"""Quantifier elimination against brute force, and the check of orders in every dimension."""

import random

import numpy as np
import pytest

import xailogic as xl
from tests.dtfoil.brute_force import World, random_formula, text
from tests.fuzz import FUZZ
from tests.random_models import random_model
from xailogic.dtfoil.language.elimination import EliminationLimits, eliminated
from xailogic.dtfoil.language.formulas import CountConstraint, Junction, Quantified
from xailogic.dtfoil.language.partials import Partial
from xailogic.dtfoil.language.queries import parse_query
from xailogic.solvers import NEVER, recording


def truth(formula, values):
    if isinstance(formula, CountConstraint):
        return formula.holds(values)
    assert isinstance(formula, Junction)
    return (all if formula.conjunctive else any)(truth(part, values) for part in formula.parts)


@pytest.mark.parametrize("boolean", [0, 4])
def test_random_atomic_formulas(boolean):
    model = random_model(0, "dt", boolean)
    world, rng, cleared = World(model), random.Random(boolean), 0
    for _ in range(40 * FUZZ):
        body = random_formula(rng, world, ["u", "v", "w"], rng.randint(2, 5), 1, atomic=True)
        formula = (rng.choice(["exists", "forall"]), "w", body)
        if "min" in text(formula) or "max" in text(formula):
            continue
        query = parse_query(text(formula), {"": model}, model.inner.space, {}, eliminating=False)
        if (plain := eliminated(query.formula, query.space, EliminationLimits(NEVER))) is None:
            continue
        cleared += any(isinstance(part, Quantified) for part in query.formula.walk())
        for _ in range(30):
            env = {name: rng.randrange(len(world.domain)) for name in "uv"}
            values = {name: Partial(world.domain[index].tolist()) for name, index in env.items()}
            assert truth(plain, values) == bool(np.all(world.truth(formula, env, 0))), text(formula)
    assert cleared >= 20


@pytest.mark.parametrize("solver", ["clingo", "z3", "pysat"])
def test_parity_which_needs_a_remainder(solver):
    even = "def Even(x) := exists h: h <= x and |h| + |h| = |x|;"
    explainer = xl.Explainer(random_model(0, "dt", boolean=9), solver)
    for count in range(6):
        odd = explainer.query(f"{even} not Even(x) and |x| = {count}")
        assert odd.holds == (count % 2 == 1)
    assert explainer.query(f"{even} forall x, y: PR(x, y) -> (Even(x) <-> not Even(y))").holds


def test_an_atomic_sentence_needs_no_search_however_wide_the_model():
    explainer = xl.Explainer(random_model(0, "dt", boolean=200))
    between = "forall x, y: |x| + {} < |y| -> exists z: |x| < |z| and |z| < |y|"
    with recording() as recorded:
        assert explainer.query(between.format(1)).holds
        assert not explainer.query(between.format(0)).holds
    assert recorded.total().calls == 0


@pytest.mark.parametrize(
    "order",
    [
        "subset",
        "size then subset",
        "distance(u)",
        "(y, z): |y| < |z| or y < z",
        "(y, z): exists w: y < w and w < z",
        "def near(u, y, z) := Hamming(u, y) < Hamming(u, z) and y <= z; near(v)",
    ],
)
def test_strict_partial_orders_are_proved(order):
    assert xl.check_order(order).holds is True


@pytest.mark.parametrize(
    ("order", "dimension"),
    [
        ("(y, z): y <= z", 1),
        ("(y, z): y != z", 1),
        ("(y, z): PR(y, z)", 2),
        ("(y, z): y < z and |z| <= |y| + 40", 41),
        ("disregarding(v1, v2)", 2),
    ],
)
def test_other_relations_are_refuted_with_a_true_counterexample(order, dimension):
    result = xl.check_order(order)
    assert result.holds is False
    values = dict(result.values)
    assert len(values["a"]) >= dimension
    explainer = xl.Explainer(random_model(0, "dt", boolean=len(values["a"])))
    formula = order.partition(": ")[2] or "disregarding(v1, v2, y, z)"
    for y, z in ["ab", "bc", "ac"] if "c" in values else ["aa"]:
        below = explainer.query(formula, **values, y=values[y], z=values[z]).holds
        assert below == (y + z != "ac")


def test_an_order_out_of_time_is_not_a_pass():
    result = xl.check_order("(y, z): y < z and |y| + 1 < |z|", time_limit=0)
    assert (result.status, result.holds) == ("unknown", None)


def test_an_order_for_all_dimensions_cannot_name_the_model():
    with pytest.raises(xl.QueryError, match="cannot mention the model"):
        xl.check_order("(y, z): Pos(y) and y < z")
