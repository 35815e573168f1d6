"""Long, deep and damaged input, and deadlines that pass before a query reaches a solver."""

import random
import re

import pytest

import xailogic as xl
from tests.fuzz import FUZZ
from tests.random_models import random_model
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.dtfoil.language.syntax import parse
from xailogic.dtfoil.solving.answers import inspect
from xailogic.solvers import Deadline, OutOfTime

TREE = random_model(1, "dt", boolean=3)
MIXED = random_model(0, "dt", classes=3)


def test_a_bracketed_chain_is_one_level():
    explainer = xl.Explainer(TREE)
    chain = "u[0] = 1 -> (" * 200 + "u[1] = 1" + ")" * 200
    assert [explainer.query(chain, u=u).holds for u in ("000", "100", "110")] == [True, False, True]
    assert explainer.query("(u[0] = 1 -> u[1] = 1) -> u[2] = 1", u="000").holds is False
    parity = "u[0] = 1 <-> (" * 201 + "true" + ")" * 201
    assert [explainer.query(parity, u=u).holds for u in ("000", "100")] == [False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(" * 60_000, "deep"),
        (" " * 10_000_001, "longer than"),
        ("def A() := true;" * 1001 + "A()", "definitions"),
    ],
    ids=["nesting", "length", "definitions"],
)
def test_stated_limits(text, message):
    with pytest.raises(xl.LimitError, match=message):
        xl.Explainer(TREE).query(text)


def test_reading_stops_at_the_deadline():
    # The faults at the ends are never reached.
    with pytest.raises(OutOfTime):
        parse("Full(x) and " * 1000 + ")", deadline=Deadline(0))
    late, text = xl.Explainer(TREE, time_limit=0), "Full(x) and Unknown(x)"
    assert (late.query(text).status, late.query(text).holds) == ("unknown", None)
    found = late.answers(text)
    assert not list(found) and not found.complete
    assert xl.check_order("(y, z): y < z", time_limit=0).holds is None


def test_nodes_of_a_deep_tree(tmp_path):
    depth, path = 1200, tmp_path / "chain.lp"
    levels = (
        f'feature({n},"f{n}"). decision({n},{n},end({n}),{n + 1}). leaf(end({n}),{n % 2}).'
        for n in range(depth)
    )
    path.write_text(f'language("dt"). root(0,0). leaf({depth},0).' + "".join(levels))
    explainer = xl.Explainer(path)
    found = explainer.query("PosLeaf(x) and x[1197] = 0").values["x"]
    assert found == [1] * 1197 + [0, None, None]
    assert explainer.query("exists y: PosLeaf(y) and y <= x", x=found).holds


def test_damaged_queries_are_refused_or_still_read():
    rng = random.Random(0)
    texts = [
        "def A(x, y) := ∃z: x ⊆ z and not |z| + 1 < Hamming(x, y); A(u, x) -> Class(x, 1) % c",
        'min x: SR(u, x) and x <= [1.5, 30, "red", _] by rank(age, 0) then (y, z): y ≺ z',
        'x.colour not in {"red"} or 20 < x["age"] <= x.age + 5 <-> x[0] is not missing',
        "max x: forall y, z: LEH(x, y, z) or x.age != _ by distance(u) then ignoring(size)",
    ]
    tokens = [re.findall(r'"\w+"|[\w.]+|[-<>=!:]+|\S', text) for text in texts]
    spare = [token for listed in tokens for token in listed] + ["-", "nan", "1e308", '"\\x"', "\0"]
    outcomes = set()
    for _ in range(300 * FUZZ):
        damaged = list(rng.choice(tokens))
        place = rng.randrange(len(damaged))
        damaged[place : place + rng.randrange(3)] = rng.sample(spare, rng.randrange(2))
        for read in (inspect, lambda model, text: constraints(text, model)):
            try:
                read(MIXED, " ".join(damaged))
                outcomes.add("read")
            except xl.XailogicError:
                outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_many_thresholds_on_one_feature():
    windows = " or ".join(f"{n} <= x.age < {n + 3}" for n in range(100, 2100, 10))
    found = xl.Explainer(MIXED).answers(f"({windows}) and 1500 < x.age <= 1520 and |x| = 1")
    assert sorted(answer.values["x"][1] for answer in found) == [1501, 1510, 1520]
