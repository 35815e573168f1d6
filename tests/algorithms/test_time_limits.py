"""A clock that ticks once for each reading cuts a search short, at ever later places."""

import itertools
import math
import random
import time

import pytest

import xailogic as xl
from tests.algorithms.grids import ordered_model
from tests.backends.ensembles import tangled
from tests.exhaustive import Exhaustive
from tests.random_models import all_rows, random_model
from xailogic.backends.branch_and_bound import driver
from xailogic.kernel import extension
from xailogic.kernel.memory import PAUSED


def answers(ask, model, solver, monkeypatch):
    """Return the answer with no limit, and those with ever longer limits until one suffices."""
    best, ticks, cut = ask(xl.Explainer(model, solver, None)), itertools.count(), []
    start = time.monotonic()
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: start + 100 * next(ticks))
        for readings in (0, 1, 2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 140, 250, 500, 1000, 4000):
            cut.append(ask(xl.Explainer(model, solver, 100 * readings + 50)))
            if getattr(cut[-1], "final", False):
                break
    if isinstance(best, xl.Result):
        assert len(cut) > 3 and cut[-1].final, "the search must be cut short, and then finish"
    return best, cut


MODEL = random_model(5, "boosted", boolean=6)
ROW = all_rows(MODEL.inner.space)[21]
SEARCHES = {
    "minimum": lambda ex: ex.reason(ROW, minimum=True, exclude=[]),
    "inflated": lambda ex: ex.inflated_reason(ROW),
    "probable": lambda ex: ex.probable_reason(ROW, 0.7),
    "relevant": lambda ex: ex.relevant(ROW),
    "necessary": lambda ex: ex.necessary(ROW),
    "attribution": lambda ex: ex.attribution(ROW),
    "dependence": lambda ex: ex.dependence(),
    "l1": lambda ex: ex.counterfactual(ROW, distance="l1", where="x[0] = 1 or x[1] = 0"),
    "linf": lambda ex: ex.counterfactual(ROW, distance="linf", weights={0: 3, 1: 2, 2: 0.5}),
    "safe": lambda ex: ex.safe_radius(ROW, "l2"),
}
ANYTIME = SEARCHES.keys() - {"necessary", "l1", "linf"}
"""The searches that have a partial answer to show on this row before they finish."""
AUDITS = {
    "robust": lambda ex: ex.robustness(ROW, 0.5, "l1", weights={0: 0.3, 1: 0.3, 2: 0.3}),
    "fragile": lambda ex: ex.robustness(ROW, 3, "l0"),
    "monotone": lambda ex: ex.monotonicity(1),
    "fair": lambda ex: ex.fairness([0, 2]),
    "fair here": lambda ex: ex.fairness([0, 2], ROW),
    "rule": lambda ex: ex.check_rule("x[0] = 1 and (x[1] = 1 or x[2] = 1)", then=1),
}


@pytest.mark.parametrize("solver", ["auto", "clingo"])
@pytest.mark.parametrize("name", SEARCHES)
def test_a_search_cut_short_brackets_the_answer(name, solver, monkeypatch):
    best, cut = answers(SEARCHES[name], MODEL, solver, monkeypatch)
    assert best.status == "solved"
    if name in ANYTIME:
        assert "feasible" in {result.status for result in cut}
    for result in cut:
        assert result.holds is (None if result.status == "unknown" else True)
        if result.final:
            assert (result.status, result.cost, result.bound) == ("solved", best.cost, best.bound)
            assert result.indices == best.indices or best.bound is not None
        elif best.bound is not None:
            assert result.bound <= best.cost <= (math.inf if result.cost is None else result.cost)
        elif best.cost is None:
            assert set(result.indices) <= set(best.indices)
        else:
            assert set(result.indices) >= set(best.indices)
        if result.instance:
            assert MODEL.predict([result.instance])[0] != result.prediction
        assert result.final or "ime ran out" in result.summary


@pytest.mark.parametrize("solver", ["auto", "clingo"])
@pytest.mark.parametrize("name", AUDITS)
def test_an_audit_cut_short_is_right_or_unknown(name, solver, monkeypatch):
    best, cut = answers(AUDITS[name], MODEL, solver, monkeypatch)
    verdicts = {(result.status, result.holds) for result in cut}
    assert verdicts == {("unknown", None), ("solved", best.holds)}


@pytest.mark.parametrize("solver", ["auto", "clingo"])
@pytest.mark.parametrize("smallest", [False, True])
def test_an_enumeration_cut_short_says_so(smallest, solver, monkeypatch):
    def ask(explainer):
        found = explainer.reasons(ROW, smallest=smallest)
        return {result.indices for result in found}, found.complete

    (every, complete), cut = answers(ask, MODEL, solver, monkeypatch)
    assert complete and len(every) > 1 and not cut[0][1]
    assert all(found == every if complete else found <= every for found, complete in cut)
    assert any(found and not complete for found, complete in cut) and cut[-1][1]


@pytest.mark.parametrize("solver", ["auto", "clingo"])
def test_related_features_cut_short_keep_their_order(solver, monkeypatch):
    model, row = ordered_model(1), [0, 0, 10.0, 4.0]
    options = {"target": model.predict([row])[0], "distance": "l2", "where": "x.c < x.d < x.a"}
    best, cut = answers(lambda ex: ex.counterfactual(row, **options), model, solver, monkeypatch)
    assert "feasible" in {result.status for result in cut}
    for result in cut:
        assert result.bound <= best.cost
        if result.holds:
            assert result.instance[2] < result.instance[3] < result.instance[0]
            assert result.cost == pytest.approx(math.dist(row, result.instance))
            assert result.cost == best.cost if result.final else result.cost >= best.cost


@pytest.mark.parametrize("kind", ["reason", "counterfactual"])
def test_the_kernel_is_stopped_in_the_middle_of_a_search(kind, monkeypatch):
    """The time runs out at the kernel's first pause, then at its second, and so on."""
    monkeypatch.setattr(driver, "_EFFORT", 1)
    monkeypatch.setattr(driver, "_ALLOWANCES", (0, 0))
    model = tangled(random.Random(1), "real", count=60)
    row, pauses, search = all_rows(model.inner.space)[0], [], extension.search_boxes
    truth = Exhaustive(model, row)

    def counting(*arguments):
        outcome = search(*arguments)
        pauses.append(outcome == PAUSED)
        return outcome

    def ask(time_limit):
        pauses.clear()
        explainer = xl.Explainer(model, time_limit=time_limit)
        if kind == "reason":
            return explainer.reason(row, minimum=True)
        return explainer.counterfactual(row, distance="l1")

    monkeypatch.setattr(extension, "search_boxes", counting)
    best = ask(None)
    assert best.final and sum(pauses) >= 4
    for limit in range(1, 5):
        monkeypatch.setattr(time, "monotonic", lambda limit=limit: 1e6 * (sum(pauses) >= limit))
        result = ask(100)
        assert not result.final and pauses[-1] and sum(pauses) == limit
        assert result.bound <= best.cost <= (math.inf if result.cost is None else result.cost)
        if kind == "reason":
            assert truth.sufficient(result.indices)
        elif result.instance:
            assert model.predict([result.instance])[0] != truth.label


def test_a_rectification_cut_short_gives_no_model():
    with pytest.raises(xl.XailogicError, match="time ran out before the model was rectified"):
        xl.Explainer(MODEL, time_limit=0).rectify("x[0] = 1", 1)
