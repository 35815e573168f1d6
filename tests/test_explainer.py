import math
import pickle
import re
from importlib import import_module, metadata
from pathlib import Path

import pytest

import xailogic as xl
from tests.exhaustive import Exhaustive
from tests.random_models import all_rows, random_model
from xailogic.examples import loan_model


def test_an_explainer_pickles_as_its_settings():
    model = random_model(0, "boosted")
    explainer, row = xl.Explainer(model, "clingo", 9, "x.age >= 0"), [0.5, 30, "red", 1]
    expected = explainer.reason(row)
    copy = pickle.loads(pickle.dumps(explainer))
    assert copy.settings == {
        "solver": "clingo",
        "time_limit": 9,
        "assume": "x.age >= 0",
        "via": None,
    }
    assert copy.reason(row).indices == expected.indices


@pytest.mark.parametrize(("family", "via"), [("boosted", "th"), ("rf", "th-unit"), ("dt", "cnf")])
def test_answers_through_a_translation_are_the_sources(family, via):
    for seed in range(3):
        model = random_model(seed, family)
        direct, through = xl.Explainer(model), xl.Explainer(model, via=via)
        for row in (all_rows(model.inner.space)[7], [math.nan, 30, "red", 1]):
            assert through.reason(row).indices == direct.reason(row).indices
            assert sorted(r.indices for r in through.reasons(row)) == sorted(
                Exhaustive(model, row).reasons()
            )
            assert through.counterfactual(row, distance="l1").cost == Exhaustive(
                model, row
            ).nearest("l1", portable=True)
        assert through.dependence().indices == direct.dependence().indices
        assert through.monotonicity("age").holds == direct.monotonicity("age").holds


def test_queries_and_programs_are_answered_and_enumerated(tmp_path):
    explainer = xl.Explainer(xl.BNN([([[1, 1, 1]], [1])]))
    assert explainer.query("MinimumSR(text, x)", text="111").values["x"].count(None) == 1
    found = explainer.answers("MinimalSR(u, x)", u="111")
    assert (len(list(found)), found.complete) == (3, True)
    program = tmp_path / "positive.lp"
    program.write_text("instance(x). :- not full(x). :- not all_pos(x).")
    assert explainer.run(program).holds
    assert len(list(explainer.answers(program))) == 4
    assert len(list(explainer.answers(program.read_text(), limit=2, program=True))) == 2
    assert "p cnf" in explainer.compile("Full(x) and Pos(x)", "cnf")


def test_a_result_records_its_question():
    explainer = xl.Explainer(random_model(0, "dt"), assume="x.age > 0")
    result = explainer.counterfactual(
        [0.5, 30, "red", 1], weights={1: 2}, frozen=3, where="x.age >= u.age"
    )
    assert result.question == {
        "distance": "l0",
        "weights": {"age": 2},
        "frozen": ["member"],
        "where": "x.age >= u.age",
        "assume": "x.age > 0",
    }


def test_long_constraints_are_read_within_the_time_limit():
    """The mistake at the end would be an error if reading went on."""
    explainer, row = xl.Explainer(random_model(0, "dt"), time_limit=0), [0.5, 30, "red", 1]
    text = "x.age >= 0 and " * 1000 + "x.typo = 1"
    assert explainer.counterfactual(row, where=text).status == "unknown"
    assert explainer.check_rule(text, then=0).holds is None
    several = explainer.counterfactuals(row, where=text)
    assert not list(several) and not several.complete
    with pytest.raises(xl.Undecided):
        explainer.rectify(text, then=0)
    with pytest.raises(xl.QueryError, match="typo"):
        explainer.counterfactual(row, where="x.typo = 1")


def test_batches_and_audits_check_a_long_query_within_the_time_limit(tmp_path):
    explainer, row = xl.Explainer(random_model(0, "dt"), time_limit=0), [0.5, 30, "red", 1]
    text = "u.age >= 0 and " * 1000 + "u.typo = 1"
    assert explainer.explain_many([row], "query", text=text).rows[0].timed_out
    audit = tmp_path / "audit.toml"
    audit.write_text(f'[[property]]\nkind = "query"\ntext = "forall u: {text}"')
    assert explainer.audit(audit)[0].holds is None
    with pytest.raises(xl.QueryError, match="typo"):
        explainer.explain_many([row], "query", text="u.typo = 1")


def test_editors_see_the_names_that_the_package_has():
    stub = Path(xl.__file__).with_suffix(".pyi").read_text()
    declared = re.findall(r"from (\S+) import (\w+) as", stub)
    assert sorted(name for _, name in declared) == xl.__all__
    assert all(getattr(import_module(home), name) is getattr(xl, name) for home, name in declared)
    assert xl.__version__ == metadata.version("xailogic")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("principal_reasons", {"limit": 1}),
        ("safe_radius", {"frozen": ["owner"]}),
        ("inflated-reason", {}),
    ],
)
def test_a_question_gives_what_its_method_does(kind, options):
    ex, row = xl.Explainer(loan_model()), [30, 50, 35, 0]
    wanted = getattr(ex, kind.replace("-", "_"))(row, **options)
    question = pickle.loads(pickle.dumps(xl.Question(kind, options)))
    for got in (ex.ask(question, row), ex.ask(xl.Question(kind, options, row=row))):
        assert type(got) is type(wanted) and str(got) == str(wanted)
        assert type(xl.Result.from_dict(got.to_dict())) is type(wanted)


def test_a_question_may_be_spelt_as_any_method():
    ex = xl.Explainer(loan_model())
    assert ex.ask(xl.Question("check_rule", when="x.income < 25", then="refuse")).holds
    assert ex.ask(xl.Question("count", text="Full(x) and Pos(x)")).count == 5
    with pytest.raises(xl.QueryError, match="ask takes a Question"):
        ex.ask("reason")
