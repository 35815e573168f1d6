"""The prelude against the paper's definitions, typed out in full, and against brute force."""

import itertools
import json
import random

import pytest

import xailogic as xl
from benchmarks.paper import random_rows, random_tree
from tests.dtfoil.brute_force import World
from tests.exhaustive import SOLVERS, Exhaustive
from tests.random_models import random_model
from xailogic.dtfoil.solving.answers import QueryCall
from xailogic.solvers import NEVER, recording

FOIL = """
def full(x) := ∀y: x ⊆ y → y ⊆ x;
def allpos(x) := ∀y: x ⊆ y ∧ full(y) → Pos(y);
def allneg(x) := ∀y: x ⊆ y ∧ full(y) → ¬Pos(y);
def cons(x, y) := ∃z: x ⊆ z ∧ y ⊆ z;
def pr(x, y) := x ⊂ y ∧ ¬∃z: x ⊂ z ∧ z ⊂ y;
% A feature can be added to x in both ways exactly when x leaves it undefined.
def opposite(a, b) := ¬cons(a, b) ∧ ∃e: (∀w: e ⊆ w) ∧ pr(e, a) ∧ pr(e, b);
def suf(x, y) := ∀a, b: opposite(a, b) → (a ⊆ x ∨ b ⊆ x ↔ a ⊆ y ∨ b ⊆ y);
def meet(x, y, m) := m ⊆ x ∧ m ⊆ y ∧ ∀w: w ⊆ x ∧ w ⊆ y → w ⊆ m;
def leh(x, y, z) := full(x) ∧ full(y) ∧ full(z) ∧ ∃a, b: meet(x, y, a) ∧ meet(x, z, b) ∧ b ⪯ a;
def sr(x, y) := full(x) ∧ y ⊆ x ∧ (Pos(x) → allpos(y)) ∧ (¬Pos(x) → allneg(y));
def dfs(x) := ∀y: SUF(x, y) → allpos(y) ∨ allneg(y);
"""
GUARDED = """
def leaf(x) := Node(x) ∧ ∀y: Node(y) → (x ⊆ y → y ⊆ x);
def negleaf(x) := leaf(x) ∧ ¬PosLeaf(x);
def gallpos(x) := ∀y: Node(y) → (leaf(y) ∧ Cons(x, y) → PosLeaf(y));
def gallneg(x) := ∀y: Node(y) → (leaf(y) ∧ Cons(x, y) → negleaf(y));
def gdfs(x) := ∀y: Node(y) → (gallpos(y) → ∀z: Node(z) → (gallneg(z) →
    ¬∃w: SUF(x, w) ∧ Cons(w, y) ∧ Cons(w, z)));
"""
CHANGED = "full({0}) ∧ full({1}) ∧ ¬(Pos({0}) ↔ Pos({1}))"
KEPT = "full({0}) ∧ full({1}) ∧ (Pos({0}) ↔ Pos({1}))"
DEFINITIONS = [
    ("Full(x)", "full(x)"),
    ("AllPos(x)", "allpos(x)"),
    ("AllNeg(x)", "allneg(x)"),
    ("AllPos(x)", "gallpos(x)"),
    ("AllNeg(x)", "gallneg(x)"),
    ("Pos(x)", "full(x) ∧ gallpos(x)"),
    ("Neg(x)", "full(x) ∧ ¬Pos(x)"),
    ("Leaf(x)", "leaf(x)"),
    ("NegLeaf(x)", "negleaf(x)"),
    ("Cons(u, x)", "cons(u, x)"),
    ("PR(u, x)", "pr(u, x)"),
    ("SUF(u, x)", "suf(u, x)"),
    ("LEH(u, v, x)", "leh(u, v, x)"),
    ("NF(x, [0, ⊥, ⊥], [1, ⊥, ⊥])", "x[0] = ⊥"),
    ("SR(u, x)", "sr(u, x)"),
    ("DFS(x)", "dfs(x)"),
    ("DFS(x)", "gdfs(x)"),
    ("MinimalSR(u, x)", "sr(u, x) ∧ ∀z: z ⊂ x → ¬sr(u, z)"),
    ("MinimumSR(u, x)", "sr(u, x) ∧ ∀z: z ≺ x → ¬sr(u, z)"),
    ("MinimalDFS(x)", "gdfs(x) ∧ ∀y: y ⊂ x → ¬gdfs(y)"),
    ("MinimumDFS(x)", "MinimalDFS(x)"),
    ("MinimumCR(u, x)", f"{CHANGED.format(*'ux')} ∧ ∀z: {CHANGED.format(*'uz')} → LEH(u, x, z)"),
    ("MaximumCA(u, x)", f"{KEPT.format(*'ux')} ∧ ∀z: {KEPT.format(*'uz')} → LEH(u, z, x)"),
    ("CSR(u, v, x)", "sr(u, x) ∧ sr(v, x)"),
    ("NSR(u, v, x)", "sr(u, x) ∧ sr(u, v) ∧ ¬(v ⊆ x)"),
    ("MinimalCSR(u, v, x)", "CSR(u, v, x) ∧ ∀y: CSR(u, v, y) → ¬(y ⊂ x)"),
    ("MinimalNSR(u, v, x)", "NSR(u, v, x) ∧ ∀y: NSR(u, v, y) → ¬(y ⊂ x)"),
]


@pytest.mark.parametrize(("prelude", "paper"), DEFINITIONS)
def test_a_predicate_is_the_papers_on_every_argument(prelude, paper):
    solver = SOLVERS[1 + len(paper) % 3]
    for seed in (1, 4):
        with xl.Explainer(random_model(seed, "dt", boolean=3), solver) as explainer:
            assert explainer.query(f"{FOIL}{GUARDED} ∀u, v, x: ({prelude}) ↔ ({paper})").holds
            assert explainer.query(f"{FOIL}{GUARDED} ∃u, v, x: ¬({paper})").holds


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_order_that_disregards_a_feature(solver):
    model = random_model(3, "dt", boolean=5)
    world, order = World(model), "disregarding([0, _, _, _, _], [1, _, _, _, _])"
    with xl.Explainer(model, solver) as explainer:
        for row in ([0, 1, 1, 0, 1], [1, 0, 0, 1, 0]):
            formula = ("min", "x", ("SR", "u", "x"), [("ignoring", 0)])
            expected = world.answers(formula, {"u": world.locate(row)}, ["x"])
            found = explainer.answers(f"min x: SR(u, x) by {order}", u=row)
            assert sorted((world.locate(r.values["x"]),) for r in found) == sorted(expected)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "tree.json"
    path.write_text(json.dumps(random_tree(120, 1001)))
    return xl.load(path)


def test_the_guarded_definitions_on_a_thousand_nodes(large):
    explainer, row = xl.Explainer(large, "clingo", time_limit=None), random_rows(120, 1)[0]
    matter = explainer.dependence().indices
    fixed = "gallpos" if large.predict([row])[0] == large.classes[1] else "gallneg"
    least = explainer.query(f"{GUARDED} min x: x <= u and {fixed}(x) by size", u=row)
    assert least.cost == xl.Explainer(large).reason(row, minimum=True).cost
    assert explainer.query(f"{GUARDED} min x: gdfs(x) by subset").indices == matter
    short = [None if index == matter[0] else 0 for index in range(120)]
    assert explainer.query(f"{GUARDED} gdfs(x)", x=short).holds is False


SPELLINGS = [
    "MinimalSR(u, x)",
    "min x: SR(u, x) by subset",
    "min x: Same(x, u) and x <= u by (y, z): y <= z and not z <= y",
    "max x: SR(u, x) by (y, z): z < y",
    f"{FOIL} min x: sr(u, x) by subset",
]


@pytest.mark.parametrize("text", SPELLINGS)
def test_a_typed_reason_reaches_the_explainers_code(large, text):
    explainer = xl.Explainer(large)
    for row in random_rows(120, 4):
        with recording() as recorded:
            found = explainer.query(text, u=row)
        assert (found.solver, recorded.total().calls) == ("paths", 0)
        assert found.indices == explainer.reason(row).indices
        assert found.values["x"] == [v if i in found.indices else None for i, v in enumerate(row)]


@pytest.mark.parametrize(
    "text",
    [
        "MinimumSR(u, x)",
        "min x: SR(u, x) and x[3] = _ by (y, z): y ⪯ z ∧ ¬(z ⪯ y)",
        "MinimalDFS(x)",
        f"{FOIL} min x: dfs(x) by size",
        "MinimumCR(u, x)",
        f"{FOIL} min x: {CHANGED.format(*'ux')} by (y, z): LEH(u, y, z) ∧ ¬LEH(u, z, y)",
        "MaximumCA(u, x)",
    ],
)
def test_the_other_shapes_are_recognised(large, text):
    call = QueryCall(xl.Explainer(large).workspace, text, {"u": random_rows(120, 1)[0]})
    assert call.plan.one(call.rows, NEVER).fields["solver"] == "paths"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("family", "classes"), [("dt", 3), ("forest", 3), ("boosted", 2)])
def test_the_five_queries_on_mixed_features(family, classes, solver):
    rng = random.Random(family + solver)
    model = random_model(rng.randrange(100), family, classes=classes)
    world = World(model)
    with xl.Explainer(model, solver) as explainer:
        for row in rng.sample(list(world.rows.values()), 2):
            truth = Exhaustive(model, row)
            reasons, changes = truth.reasons(), truth.differs.sum(axis=1)
            least, others = min(map(len, reasons)), truth.labels != truth.label
            listed = [explainer.answers(f"{q}(u, x)", u=row) for q in ("MinimalSR", "MinimumSR")]
            assert sorted(r.indices for r in listed[0]) == sorted(reasons)
            assert sorted(r.indices for r in listed[1]) == [
                r for r in sorted(reasons) if len(r) == least
            ]
            assert explainer.query("MinimumSR(u, x)", u=row).cost == least
            assert explainer.query("MinimumCR(u, x)", u=row).cost == min(
                changes[others], default=None
            )
            assert explainer.query("MaximumCA(u, x)", u=row).cost == changes[~others].max()
            for name in ("MinimalSR(u, x)", "MinimumCR(u, x)", "MaximumCA(u, x)", "MinimalDFS(x)"):
                found = explainer.query(name, u=row)
                assert not found.holds or explainer.query(name, u=row, **found.values).holds


def test_rank_is_the_explainers_rank():
    model = random_model(5, "rf", boolean=5)
    explainer = xl.Explainer(model)
    for row, order in zip(random_rows(5, 6), itertools.permutations(range(5)), strict=False):
        found = explainer.query(f"min x: SR(u, x) by rank{order}", u=row)
        assert found.indices == explainer.reason(row, True, rank=[[f] for f in order]).indices
