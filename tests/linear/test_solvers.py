"""clingo, Z3 and PySAT on a linear model, against every instance of a small grid."""

import numpy as np
import pytest

import xailogic as xl
from tests.linear.grids import (
    CODES,
    NAMES,
    SETS,
    TABLE,
    agreeing,
    distances,
    grid,
    minimal,
    position,
)
from tests.linear.tables import loans, pipeline
from xailogic.linear.oracle import LinearOracle
from xailogic.linear.search import Search

SOLVERS = ["clingo", "z3", "pysat"]
WEIGHTS = np.array([1, 0.7, 1.3, 2, 1.6])


def explainer(seed, solver):
    return xl.Explainer(xl.load(grid(seed).source, data=TABLE), solver=solver)


@pytest.mark.parametrize(("seed", "solver"), list(enumerate(SOLVERS)))
def test_the_reasons_are_those_of_brute_force(seed, solver, monkeypatch):
    monkeypatch.delattr(LinearOracle, "_fewest")
    monkeypatch.delattr(Search, "any")
    ex, labels, row = explainer(seed, solver), grid(seed).labels, 37 + 101 * seed
    expected = minimal([own for own in SETS if (labels[agreeing(row, own)] == labels[row]).all()])
    assert {reason.indices for reason in ex.reasons(TABLE.iloc[row])} == expected
    smallest = ex.reason(TABLE.iloc[row], minimum=True)
    assert (len(smallest.indices), smallest.solver) == (min(map(len, expected)), solver)


@pytest.mark.parametrize("norm", ["l0", "l1", "l2", "linf"])
@pytest.mark.parametrize(
    ("seed", "solver"), [(1, "clingo"), (2, "clingo"), (2, "z3"), (0, "pysat")]
)
def test_a_counterfactual_is_as_near_as_by_brute_force(seed, norm, solver):
    labels, row = grid(seed).labels, 211 + 311 * seed
    where = "x.a + x.b <= u.a + u.b + 1 and (x.c >= u.c or x.d = u.d)"
    moved = CODES - CODES[row]
    allowed = (moved[:, :2].sum(axis=1) <= 1) & ((moved[:, 2] >= 0) | (moved[:, 3] == 0))
    allowed &= labels != labels[row]
    weights = dict(zip(NAMES, WEIGHTS, strict=True))
    found = explainer(seed, solver).counterfactual(
        TABLE.iloc[row], distance=norm, weights=weights, where=where
    )
    assert (found.status, found.solver) == ("solved", solver)
    assert allowed[position(found.instance)]
    assert found.cost == pytest.approx(distances(row, norm, WEIGHTS)[allowed].min())


def test_all_compares_the_solvers_with_the_closed_form(monkeypatch):
    rows, source = loans()[0], pipeline()
    ex = xl.Explainer(xl.load(source, data=rows), solver="all", data=rows)
    assert ex.reason(rows.iloc[2]).solver == "all"
    change = ex.counterfactual(rows.iloc[2], distance="l1", frozen=["income"])
    assert change.solver == "all"
    changed = rows.iloc[[2]].assign(**change.changes)
    assert source.predict(changed) != source.predict(rows.iloc[[2]])
    monkeypatch.setattr(LinearOracle, "_by_deletion", lambda *_: 0b1111)
    with pytest.raises(xl.Disagreement):
        ex.reason(rows.iloc[2])


def test_a_continuous_distance_is_refused_with_the_way_around():
    rows = loans()[0]
    ex = xl.Explainer(xl.load(pipeline(), data=rows), solver="z3")
    with pytest.raises(xl.QueryError, match=r'precision.*data=.*solver="auto"'):
        ex.counterfactual(rows.iloc[2], distance="l1")
