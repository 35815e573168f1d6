"""Queries and logic programs about a bound row of a linear model, against brute force."""

import pytest

import xailogic as xl
from tests.linear.grids import CODES, NAMES, SETS, TABLE, agreeing, grid, minimal
from tests.linear.tables import loans, pipeline

PROGRAM = """
instance(x).
:- not subsumed(x, u).
:- class(u, C), not class(x, C).
:- defined(x, 0), defined(x, 1).
#minimize { 1, F : defined(x, F) }.
"""


def setting(seed, solver="auto", assume=None, admitted=True):
    """Return an Explainer, a row, and the sets of its features that fix its class."""
    labels, at = grid(seed).labels, 130 + 70 * seed
    others = admitted & (labels != labels[at])
    sufficient = [own for own in SETS if not (others & agreeing(at, own)).any()]
    model = xl.load(grid(seed).source, data=TABLE)
    return xl.Explainer(model, solver=solver, assume=assume), TABLE.iloc[at], sufficient


@pytest.mark.parametrize(
    ("seed", "solver"), list(enumerate(["auto", "z3", "auto", "all", "pysat"]))
)
def test_the_parts_of_a_row_have_the_classes_of_brute_force(seed, solver):
    ex, row, sufficient = setting(seed, solver)
    for text, expected in [
        ("SR(u, x)", set(sufficient)),
        ("x <= u and not Same(u, x)", set(SETS) - set(sufficient)),
        ("MinimalSR(u, x)", minimal(sufficient)),
        ("MinimalSR(u, x) and not x.a = _", {own for own in minimal(sufficient) if 0 in own}),
    ]:
        assert {found.indices for found in ex.answers(text, u=row)} == expected
    allowed = [len(own) for own in sufficient if not {0, 1} <= set(own)]
    assert ex.run(PROGRAM, u=row).cost == min(allowed, default=None)


def test_knowledge_limits_the_completions():
    admitted = CODES[:, 0] <= CODES[:, 1]
    ex, row, sufficient = setting(0, assume="x.a <= x.b", admitted=admitted)
    answers = list(ex.answers("SR(u, x)", u=row))
    assert {found.indices for found in answers} == set(sufficient)
    for found in answers:
        assert all(found.values["x"][index] == row[NAMES[index]] for index in found.indices)


def test_a_row_outside_the_ranges_widens_the_scope():
    rows = loans()[0]
    ex = xl.Explainer(xl.load(pipeline(), data=rows))
    row = {**rows.iloc[2], "income": 500.0}
    found = ex.query("min x: SR(u, x) and not x.age = _ by size", u=row)
    assert set(found.features) == {"age", *ex.reason(row, minimum=True).features}
    assert "income from 5 to 500" in str(found)


@pytest.mark.parametrize(
    "text",
    ["MinimumCR(u, x)", "exists x: Pos(x)", "MinimalDFS(x)", 'SR([1, 2, 0, 1, "p"], x)', "Pos(x)"],
)
def test_what_needs_cells_is_refused_with_the_way_around(text):
    ex, row, _ = setting(0)
    with pytest.raises(xl.ModelError, match=r"needs finitely many cells.*KBinsDiscretizer"):
        ex.query(text, u=row)


def test_a_program_about_other_instances_and_a_second_model_are_refused():
    ex, row, _ = setting(0)
    with pytest.raises(xl.ModelError, match="no part of a bound row"):
        ex.run("instance(x). :- not full(x). :- class(u, C), class(x, C).", u=row)
    with pytest.raises(xl.ModelError, match="several models"):
        ex.query("m.Pos(u)", u=row, m=ex.model)
