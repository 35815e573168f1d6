"""Syntax, errors, limits, the simplifier, fragments, and what results say."""

import itertools
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import xailogic as xl
from tests.random_models import random_model
from xailogic.dtfoil.language.knowledge import constraints
from xailogic.dtfoil.solving.answers import free_variables, has_formula, inspect
from xailogic.encode.knowledge import holds
from xailogic.solvers import OutOfTime, recording
from xailogic.solvers.session import LoggedSession

TREE = random_model(1, "dt", boolean=3)
MIXED = random_model(0, "dt", classes=3)
ROW = [1.5, 30, "red", 1]


def ask(text, model=TREE, **bindings):
    return xl.Explainer(model).query(text, **bindings)


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("not {} and {} or {}", lambda a, b, c: (not a and b) or c),
        ("{} or {} and {}", lambda a, b, c: a or (b and c)),
        ("{} -> {} -> {}", lambda a, b, c: not a or not b or c),
        ("{} ∨ {} → {}", lambda a, b, c: not (a or b) or c),
        ("{} <-> {} -> {}", lambda a, b, c: a == (not b or c)),
        ("{} ↔ {} ↔ ¬{}", lambda a, b, c: (a == b) != c),
        ("{} and exists y: {} or {}", lambda a, b, c: a and (b or c)),
        ("not forall y: {} and {} % comment\n or {};", lambda a, b, c: not ((a and b) or c)),
    ],
)
def test_precedence(text, meaning):
    explainer = xl.Explainer(TREE)
    for row in itertools.product([0, 1], repeat=3):
        written = text.format(*(f"u[{index}] = 1" for index in range(3)))
        assert explainer.query(written, u=row).holds == bool(meaning(*row))


def test_definitions_shadow_and_capture_nothing():
    assert ask("def SR(u, x) := x = u; SR(u, x)", u="101").values == {"x": [1, 0, 1]}
    assert ask("def Full(x) := false; SR(u, u)", u="101").holds
    assert not ask("def Above(x) := exists y: x < y; Above(y)", y="101").holds
    assert ask("Full(u) and exists u: not Full(u)", u="101").holds
    assert not ask("MinimumSR(x, x) and exists y: y < x and Same(x, y)").holds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "true and\n  SRR(u, x)",
            r"line 2, column 3: .*did you mean 'SR'\?\n    SRR\(u, x\)\n    \^",
        ),
        ("x.agee > 3", "did you mean 'age'"),
        ("x[9] = 1", "no feature has index 9"),
        ("SR(x)", "takes 2 arguments here, not 1"),
        ("min x: Full(x) by sise", "did you mean 'size'"),
        ("min x: Full(x) by distance", "takes 1 argument here, not 0"),
        ("min x: Full(x)", "expected 'by' and an order"),
        ("(Full(x)", r"expected a closing '\)'"),
        ("Full(x) & Full(y)", "write and"),
        ("x.colour = red", 'write x.red or "red"'),
        ('x.colour = "pink"', "has no category 'pink'"),
        ('x.colour < "red"', "have no order"),
        ('x.age = "old"', "holds numbers"),
        ("x.age <= x.size", "state the comparison with `assume`"),
        ("x <= [1, 2]", "the row has 2 values"),
        ("x <= 3", "expected an instance"),
        ("|x| <= 2.5", "whole number"),
        ("x", "expected a formula"),
        ("Class(x, 7)", "no class 7"),
        ("Pos(x)", "column 1: Pos needs two classes, but the model has 3"),
        ("Node(x)", "two-cell features"),
        ("def A(x) := x <= u; A(x)", "'u' is free in this definition"),
        ("def A(x) := A(x); A(x)", "not defined before this point"),
        ("def A(x) := Full(x);", "no formula"),
        ("x.age > 1e999", "too large"),
    ],
)
def test_errors(text, message):
    with pytest.raises(xl.QueryError, match=message):
        ask(text, MIXED)


def test_errors_in_bindings_and_models():
    with pytest.raises(xl.QueryError, match="needs a single decision tree"):
        ask("Leaf(x)", random_model(0, "rf", boolean=3))
    with pytest.raises(xl.DataError, match="u: the row has 2 values"):
        ask("SR(u, x)", u="10")
    with pytest.raises(xl.QueryError, match="did you mean 'u'"):
        ask("SR(u, x)", U="101")
    with pytest.raises(xl.QueryError, match="must be text"):
        ask(None)
    with pytest.raises(xl.DataError, match="no completion satisfies"):
        xl.Explainer(TREE, assume="x[0] = 1").query("x <= u", u="0__")


def test_long_input_is_answered_and_deep_input_refused():
    assert ask(" and ".join(f"|x| <= {n + 1}" for n in range(3000))).holds
    assert ask("not " * 3001 + "(" * 3000 + "Full(u)" + ")" * 3000, u="1_1").holds
    assert ask(" <-> ".join(f"u[{n % 3}] = 0" for n in range(600)), u="101").holds
    doubling = "def A0(x) := Full(x);" + "".join(
        f"def A{n + 1}(x) := A{n}(x) <-> A{n}(x) or x[{n % 3}] = 1;" for n in range(35)
    )
    assert ask(f"{doubling} A35(x)").final
    with pytest.raises(xl.LimitError, match="deep"):
        ask("exists y: y < x or " * 500 + "true")
    with pytest.raises(xl.LimitError, match="deep"):
        ask("def A(x) := Full(x);" + "def A(x) := not A(x);" * 500 + "A(x)")


def test_the_deepest_formulas_that_are_allowed():
    layer = "def A(x) := exists y: y <= x and Same(y, y) and A(y);"
    assert ask("def A(x) := Pos(x);" + layer * 45 + "A(u)", u="101").final
    layer = "def A(x) := exists y: Node(y) and x <= y and not A(y);"
    assert ask("def A(x) := Pos(x);" + layer * 35 + "A(x)").final


@pytest.mark.parametrize(
    ("text", "simplified"),
    [
        ("∃x: ¬¬¬¬¬(x ⊆ y) ∨ [1, 0, ⊥] ⊆ [1, 1, 1]", "exists x: not x <= y"),
        ("Full(x) and (true or Pos(y)) and Full(x)", "Full(x)"),
        ("forall y: |x| <= 2 and |x| <= 1", "1 >= |x|"),
        ("forall y: x <= y and Full(y) -> Pos(y)", "Class(x, 1)"),
    ],
)
def test_the_simplifier(text, simplified):
    assert inspect(TREE, text).simplified == simplified


@pytest.mark.parametrize(
    ("text", "bound", "fragment", "cost"),
    [
        ("forall y: x <= y -> exists z: z < y", "x", "atomic", "P"),
        ("SR(u, x) and DFS(x)", "ux", "DT-FOIL", "P"),
        ("forall y: Node(y) -> exists z: PosLeaf(z) and Cons(y, z)", "", "DT-FOIL", "P"),
        ("SR(u, x)", "u", "DT-FOIL", "NP, to find"),
        ("MinimumSR(u, x)", "ux", "Q-DT-FOIL", "coNP"),
        ("MinimumSR(u, x) and not MinimumSR(v, x)", "uvx", "Q-DT-FOIL", "the Boolean hierarchy"),
        ("MinimumSR(u, x)", "u", "Opt-DT-FOIL", "FP^NP"),
        ("MinimumSR(u, x) and x[0] = 1", "u", "Q-DT-FOIL", "Σ2^P"),
        ("forall x: exists y: x < y and Pos(y)", "", "FOIL", "Π2^P"),
        ("exists w: forall x: w < x -> exists y: x < y and Pos(y)", "", "FOIL", "Σ3^P"),
    ],
)
def test_fragments(text, bound, fragment, cost):
    report = inspect(TREE, text, dict.fromkeys(bound))
    assert (report.fragment, report.cost[: len(cost)]) == (fragment, cost)


def test_what_the_commands_ask_about_a_text():
    assert free_variables(MIXED, "x.age >= u.age + 1 and forall y: y <= x") == ("x", "u")
    assert has_formula("true") and not has_formula("def A(x) := Full(x); % only")


def test_values_come_from_the_bound_row_and_cells_from_the_query():
    explainer = xl.Explainer(MIXED)
    text = "u.age + 3 <= x.age <= 33 and x.size = u.size and x.colour != u.colour"
    found = explainer.query(text, u=ROW)
    assert found.values["x"][:2] == [1.5, 33] and found.values["x"][2] != "red"
    assert str(found.cells["x"][1]) == "age = 33"
    assert explainer.query(text, u=[1.5, 31, "red", 1]).status == "no-solution"
    # The cuts of those calls are gone.
    assert len(list(explainer.answers("|x| = 1 and x.age != _"))) == 3


def test_one_feature_of_two_variables_compares_by_cell():
    youngest = "min x: x.age != _ and |x| = 1 by (y, z): y.age < z.age"
    assert [str(r.cells["x"][1]) for r in xl.Explainer(MIXED).answers(youngest)] == ["age <= 20"]


def test_a_false_universal_comes_with_its_counterexample():
    result = ask("forall x: Full(x) -> Same(u, x)", u="101")
    assert (result.status, result.holds) == ("solved", False)
    assert TREE.predict(result.witnesses)[0] != TREE.predict([[1, 0, 1]])[0]


def test_later_rows_arrive_as_assumptions():
    explainer, text = xl.Explainer(TREE, "clingo"), "min x: SR(u, x) and x != u by size"
    with recording() as recorded:
        for row in itertools.product([0, 1], repeat=3):
            explainer.query(text, u=row)
    assert recorded.total().loads == 1


def test_no_time_is_no_answer():
    explainer = xl.Explainer(TREE, "clingo", time_limit=0)
    for text in ("Pos(x)", "exists x: Pos(x)", "MinimumCR([1, 0, 1], x)", "MinimalDFS(x)"):
        assert (explainer.query(text).status, explainer.query(text).holds) == ("unknown", None)
    assert explainer.run("instance(x).").status == "unknown"
    listed = explainer.answers("Pos(x)")
    assert not list(listed) and not listed.complete


def test_output_does_not_depend_on_the_hash_seed():
    script = (
        "import xailogic as xl; from tests.random_models import random_model\n"
        "e = xl.Explainer(random_model(1, 'dt', boolean=6)); q = 'SR(u, x) and ∃y: PR(x, y)'\n"
        "print(e.query(q, u='101101').values, e.compile(q, 'lp', u='101101'))"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("x.age >= u.age + 5 and x.size < 2", lambda s, a, c, m: a >= 35 and s < 2),
        ("u.size - 1 <= x.size != 2", lambda s, a, c, m: s >= 0.5 and s != 2),
        ("not x.size > 0", lambda s, a, c, m: not s > 0),
        ('u.colour = "red" -> x.colour in {"red", "blue"}', lambda s, a, c, m: c != 1),
        (
            "x.colour != u.colour <-> x.size is missing",
            lambda s, a, c, m: (c != 0) == math.isnan(s),
        ),
        ("x.size <= x.age or x.member > x.size", lambda s, a, c, m: s <= a or m > s),
        ("x.age not in {30, 35} and x.size is not missing", lambda s, a, c, m: a == 0 and s == s),
    ],
)
def test_knowledge(text, meaning):
    stated = constraints(text, MIXED, MIXED.inner.columns.row(ROW))
    for point in itertools.product([-1, 0.5, 2, 32, math.nan], [0, 30, 35], range(3), range(2)):
        assert all(holds(s.constraint, np.array(point, float)) for s in stated) == meaning(*point)


def test_knowledge_keeps_its_words_and_refuses_the_rest():
    stated = constraints("x.age > 3 and (x.member = 1 or x.size < 0)", MIXED)
    assert [s.text for s in stated] == ["x.age > 3", "(x.member = 1 or x.size < 0)"]
    for text, message in [("Pos(x)", "only comparisons"), ("x.age > u.age", "'u' means nothing")]:
        with pytest.raises(xl.QueryError, match=message):
            constraints(text, MIXED)


def test_the_example_files():
    folder = Path(__file__).parents[2] / "examples"
    explainer = xl.Explainer(folder / "loan.lp")
    guarded = explainer.query((folder / "guarded.foil").read_text(encoding="utf-8"))
    assert guarded.features == ("employed", "debt", "homeowner", "guarantor")
    assert explainer.run(folder / "minimum_reason.lp", u="01000").cost == 2


def test_nested_optima_that_would_explode_are_refused():
    with pytest.raises(xl.LimitError, match="too large"):
        ask("min x: " * 25 + "Full(x)" + " by size" * 25)


@pytest.mark.parametrize("options", [{"solver": "all"}, {"via": "th"}])
def test_cross_checking_and_translations_give_the_same_answers(options):
    model, text = random_model(2, "rf", boolean=3), "min x: SR(u, x) and x != u by subset"
    plain, other = xl.Explainer(model), xl.Explainer(model, **options)
    for row in ("101", "000"):
        found = [sorted(r.indices for r in e.answers(text, u=row)) for e in (plain, other)]
        assert found[0] == found[1]
    program = "roots(N) :- N = #count { T : root(T, _) }."
    assert other.run(program).details["atoms"] == [f"roots({len(model.inner.body.trees)})"]


def test_queries_that_differ_only_in_an_orders_constant():
    explainer = xl.Explainer(TREE)
    for centre in ([0, 0, 0], [1, 0, 1]):
        assert explainer.query(f"min x: Full(x) by distance({centre})").values == {"x": centre}


def test_an_optimum_that_time_cuts_short_is_only_feasible(monkeypatch):
    def no_time(*_):
        raise OutOfTime

    monkeypatch.setattr(LoggedSession, "minimize", no_time)
    explainer = xl.Explainer(TREE, "clingo")
    found = explainer.query("min x: AllPos(x) by size")
    assert found.status == "feasible" and explainer.query("AllPos(x)", **found.values).holds
    program = "instance(x). #minimize { 1, F : defined(x, F) }."
    assert explainer.run(program).status == "feasible"
    for listed in (
        explainer.answers("min x: AllPos(x) by size"),
        explainer.answers(program, program=True),
    ):
        assert not list(listed) and not listed.complete
