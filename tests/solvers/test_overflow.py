import clingo
import pytest

from xailogic.errors import QueryError
from xailogic.solvers.grounding import Grounding


@pytest.mark.parametrize(
    "statement",
    [
        "p(100000*100000).",
        "p(2**40).",
        "#const n = 2**31. p(n).",
        "p(Y) :- q(X), Y = X*X.",
        "p(X + 2147480000) :- q(X).",
        "r(2000000000). p(X+Y) :- r(X), r(Y).",
        "r(2000000000). p(-X\n-Y) :- r(X), r(Y).",
        "#minimize{X*X: q(X)}.",
        ":- #sum{X*X: q(X)} > 5.",
        "{p(X*X): q(X)}.",
        "#sum{X*X: p(X): q(X)} > 1.",
        "#show f(X*X): q(X).",
        "t(S) :- S = #sum{2000000000,I: I = 1..3}.",
    ],
)
def test_wrapping_arithmetic_is_refused(statement):
    with pytest.raises(QueryError, match=r"line 2 .*32-bit"):
        Grounding(f"q(70000).\n{statement}", untrusted=True)


@pytest.mark.parametrize(
    "program",
    [
        "q(6). p(X) :- q(2*X). r(X) :- q(Y), Y = 3*X. a :- q(2*_).",
        "q(7;70000). p(X*X) :- q(X), X < 10.",
        "p((1..3)*(2;5)). c. a :- p((1..0)*2): c. b :- not p((1;7)*2).",
        "q(1..3). p(X*2); r(X*X): q(Y), Y*Y < 5 :- q(X).",
        "#const n = 2**30. q(1..3). 1 #sum{X*X: p(X): q(X)} 5. r(n - 1 + n).",
        "{q(1..3)}. t(S) :- S = #sum{X*X,X: q(X); -2: q(1)}. #show t/1. #show 3*4.",
    ],
)
def test_checks_change_no_answer_set(program):
    plain = clingo.Control(["0"])
    plain.add(program)
    plain.ground()
    found = []
    for control in (plain, Grounding(program, ["0"], untrusted=True).control):
        with control.solve(yield_=True) as models:
            found.append({frozenset(model.symbols(shown=True)) for model in models})
    assert found[0] == found[1] != set()


def test_messages_do_not_show_the_checks():
    with pytest.raises(QueryError, match="unsafe") as caught:
        Grounding("p(X*2).", untrusted=True)
    assert "xl_fits" not in str(caught.value)
