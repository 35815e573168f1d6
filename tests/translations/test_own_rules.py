import pytest

import xailogic as xl
from tests.random_models import random_model
from tests.translations.checks import assert_well_formed, exact_labels, labels
from tests.translations.samples import varied
from xailogic.models import families

PATHS = """
    step(N, K, 0, Else) :- decision(N, K, Else, _).
    step(N, K, 1, Then) :- decision(N, K, _, Then).
    above(L, L) :- leaf(L, 1).
    above(L, N) :- above(L, M), step(N, _, _, M).
    to(term((path, f(g(h(L)))))) :- leaf(L, 1).
    to(term_literal((path, f(g(h(L)))), K, V)) :- above(L, M), step(_, K, V, M).
    #show above/2.
"""
SAME_TREES = "to(root(T, N)) :- root(T, N). to(decision(N, K, A, B)) :- decision(N, K, A, B).\n"


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "own.lp").write_text(text, encoding=encoding)
        return path

    return write


def test_right_rules_give_a_proved_model(written):
    model = varied("dt", 0)
    result = xl.translate(model, "dnf", rules=written(PATHS.replace("\n", "\r\n"), "utf-8-sig"))
    assert_well_formed(result, "dnf")
    assert labels(result) == labels(model)


def test_wrong_rules_give_a_witness(written):
    model, path = varied("dt", 0), written(PATHS.replace("K, V)) :-", "K, 1 - V)) :-"))
    with pytest.raises(xl.Mismatch, match=r"own\.lp is wrong") as refusal:
        xl.translate(model, "dnf", rules=path)
    row, wrong = [refusal.value.witness], xl.translate(model, "dnf", verify=False, rules=path)
    assert wrong.predict(row) != model.predict(row)


def test_rules_run_within_one_language_and_on_a_trained_models_exact_sum(written):
    model = random_model(1, "boosted")
    path = written(SAME_TREES + "to(leaf(N, @plus(W, @times(W, 2)))) :- leaf(N, W).")
    assert labels(xl.translate(model, "brt", exact_sums=True, rules=path)) == exact_labels(model)
    with pytest.raises(xl.Mismatch, match="is wrong"):
        xl.translate(
            model, "brt", rules=written(SAME_TREES + "to(leaf(N, @times(W, -1))) :- leaf(N, W).")
        )


def test_the_optimal_answer_set_is_taken(written):
    path = written(
        "to(term(I); term_literal(I, K, V)) :- term_literal(I, K, V)."
        " { spare }. to(term(more); term_literal(more, 0, 1)) :- not spare. :~ not spare. [1]"
    )
    assert len(xl.translate(families.disjoint_pairs(2), "dnf", rules=path).inner.body.parts) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nto(a b).", r"own\.lp: line 2 .*syntax error"),
        ("to(term(X)).", "unsafe"),
        ("#script (python)\nprint()\n#end.", "runs no code"),
        ('#include "other.lp".', "reads no files"),
        ("to(term(@unknown(1))).", "'unknown' not found"),
        ("to(term(@number(1, 2))).", "argument"),
        ('to(term(@number("99999999999"))).', "32-bit"),
        ("to(term(X * X)) :- X = 100000.", "32-bit"),
        ('to(term(2 * "3")).', "operation undefined"),
        (":- root(_, _).", "no answer set"),
        ("to(clause(1)).", r"to\(clause\(1\)\): a dnf model has no clause/1"),
        ("to(term(1); term_literal(1, 99, 1)).", "input 99 does not exist"),
        ("to(7).", "expected a fact"),
    ],
)
def test_faults_name_their_cause(text, words, written):
    with pytest.raises((xl.QueryError, xl.ModelError), match=words):
        xl.translate(varied("dt", 0), "dnf", rules=written(text))


def test_limits_and_files(written, tmp_path):
    model = varied("dt", 0)
    with pytest.raises(xl.LimitError, match="derives 99 facts"):
        xl.translate(model, "dnf", rules=written("to(term(1..99))."), size_limit=9)
    with pytest.raises(xl.Undecided):
        xl.translate(model, "dnf", rules=written("n(0). n(X + 1) :- n(X)."), time_limit=0.3)
    with pytest.raises(xl.ModelError, match="derives no to/1"):
        xl.translate(model, "th", rules=written("gate(1, 0)."))
    with pytest.raises(xl.QueryError, match="cannot read"):
        xl.translate(model, "dnf", rules=tmp_path / "absent.lp")
    with pytest.raises(xl.QueryError, match="holds the rules"):
        xl.translate(model, "dnf", rules=written(PATHS), obligations=tmp_path / "own.lp")
