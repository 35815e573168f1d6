"""`solver="all"` gives every kind's answer, and catches a route that is wrong."""

from dataclasses import replace

import pytest

import xailogic as xl
from tests.encodings.scenarios import QUESTIONS, mixed
from tests.exhaustive import Exhaustive
from tests.fuzz import FUZZ
from tests.random_models import all_rows
from xailogic.comparison.generators import random_model
from xailogic.questions import KINDS, Outcome
from xailogic.questions.asking import waits_for_row
from xailogic.questions.question import same
from xailogic.results import Enumeration

MODEL = random_model("rf", features=5, nodes=11, trees=3)
ROWS = all_rows(MODEL.inner.space)
ROW = max(ROWS, key=lambda row: len(Exhaustive(MODEL, row).reasons()))


def test_the_questions_cover_the_registry():
    """These models have no data, and most have no output, so two kinds are tested elsewhere."""
    assert {question.kind for question in QUESTIONS} == set(KINDS) - {"output-range", "rules"}


@pytest.mark.parametrize("language", ["bnn", "boosted", "dt", "dnnf"][:FUZZ])
def test_every_kind_has_the_answer_of_one_solver(language):
    model, row = mixed(language)
    with xl.Explainer(model, "all") as checked, xl.Explainer(model) as alone:
        for question in QUESTIONS:
            given = row if waits_for_row(question, model) else None
            got, wanted = (
                Outcome.of(question, each.ask(question, given)) for each in (checked, alone)
            )
            assert same(*(question.essence(o.results, o.complete) for o in (got, wanted))), question
            assert not got.timed_out and got.results[0].solver in ("all", ""), question


def test_reasons_are_those_of_brute_force():
    explainer = xl.Explainer(MODEL, "all")
    found = explainer.reasons(ROW, exclude=iter([]))
    assert {result.indices for result in found} == set(Exhaustive(MODEL, ROW).reasons())
    assert found.complete
    first = explainer.reason(ROW).features[0]
    assert first not in explainer.reason(ROW, exclude=iter([first])).features


def damage(monkeypatch, kind, solvers, change):
    ask = KINDS[kind].ask

    def damaged(self, workspace, row, time_limit):
        answer = ask(self, workspace, row, time_limit)
        return change(answer) if workspace.solver in solvers else answer

    monkeypatch.setattr(KINDS[kind], "ask", damaged)


def listing(results):
    def source():
        yield from results
        return True

    return Enumeration(source())


@pytest.mark.parametrize("solver", ["auto", "clingo", "z3", "pysat"])
@pytest.mark.parametrize(
    ("kind", "options", "change"),
    [
        ("counterfactual", {}, lambda r: replace(r, cost=r.cost + 1, bound=r.cost + 1)),
        ("robustness", {"radius": 1}, lambda r: replace(r, holds=not r.holds)),
        ("reasons", {}, lambda found: listing(list(found)[:-1])),
        ("contrasts", {}, lambda found: listing([replace(r, indices=(0,)) for r in found])),
    ],
)
def test_one_wrong_route_is_an_error(monkeypatch, solver, kind, options, change):
    damage(monkeypatch, kind, [solver], change)
    with pytest.raises(xl.Disagreement, match=f"disagree about {kind}"):
        question = xl.Question(kind, options)
        Outcome.of(question, xl.Explainer(MODEL, "all").ask(question, ROW))


def test_a_reason_on_which_all_agree_must_still_be_sufficient(monkeypatch):
    routes = ["auto", "clingo", "z3", "pysat"]
    damage(monkeypatch, "reason", routes, lambda r: replace(r, indices=r.indices[1:]))
    with pytest.raises(xl.Disagreement, match="SMT semantics"):
        xl.Explainer(MODEL, "all").reason(ROW)


def test_nothing_is_final_that_was_not_compared():
    explainer = xl.Explainer(MODEL, "all", time_limit=0)
    assert not explainer.reason(ROW).final
    found = explainer.reasons(ROW)
    assert not list(found) and not found.complete


@pytest.mark.parametrize("error", [-1, 1])
def test_a_counter_is_checked_by_each_solvers_list(monkeypatch, error):
    positives = sum(label == 1 for label in MODEL.predict(ROWS))
    assert xl.Explainer(MODEL, "all").count("Pos(x)").count == positives
    damage(monkeypatch, "query", ["auto"], lambda r: replace(r, count=r.count + error))
    with pytest.raises(xl.Disagreement, match="disagree about query"):
        xl.Explainer(MODEL, "all").count("Pos(x)")


def test_a_count_too_large_to_list_says_what_was_confirmed(monkeypatch):
    monkeypatch.setattr("xailogic.questions.cross_validation._MOST_LISTED", 5)
    result = xl.Explainer(MODEL, "all").count("Full(x)")
    assert result.count == 32 and "only that there are over 5" in result.summary
    assert result.solver != "all"
