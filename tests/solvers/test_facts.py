"""Setting facts apart changes no statement, by gringo's own parser."""

import random

from clingo import ast, parse_term

from tests.fuzz import FUZZ
from xailogic.solvers.facts import first_lines, set_apart

FACTS = [
    "p(1).",
    'q(a, -2, "x. r(1), %").',
    'q("\\")", 3).',
    "p(n).",
    '-r(f((1,a),"%"),\n2..4).',
    "z.",
]
PIECES = [
    *FACTS,
    *["a :-\np(1).", "b :- c, % why.\np(2).", "s(1..3).", "t(1)..t(2) = X :- u(X).", "v(f(1))."],
    *["v(f(g(h(i(1))))).", "v(f(X)) :- p(X).", "v(1+2).", "v((1,)).", "p(1,2).", "a :- %* *% b."],
    *["%* p(3).\n%* p(4). *%\np(5). *%", "% p(6).\n", "#show\np(7).", ":~ p(1). [1@2]", "w."],
    *["#external e(1). [true]", "#const n = 2.", "-p(8).", "p(1);\np(9).", 'x("%*", X) :- p(X).'],
]


def statements(text):
    found = []
    ast.parse_string(text, found.append)
    kept = (s for s in found[1:] if s.ast_type is not ast.ASTType.Comment)
    return sorted((s.location.begin.line, str(s)) for s in kept)


def signatures(facts):
    found = {}
    for line, fact in statements(facts):
        atom = parse_term(fact[:-1].replace("..", "+"))
        found.setdefault(("-" * atom.negative + atom.name, len(atom.arguments)), line)
    return found


def test_each_statement_stays_whole_and_on_its_line():
    rng = random.Random(0)
    for _ in range(200 * FUZZ):
        text = "".join(piece + rng.choice(["", " ", "\n"]) for piece in rng.choices(PIECES, k=6))
        rules, facts = set_apart(text)
        assert sorted(statements(rules) + statements(facts)) == statements(text), text
        assert first_lines(facts) == signatures(facts), text


def test_plain_facts_are_found_with_their_predicates():
    rules, facts = set_apart("a :- b.\n% Data.\n" + "\n".join(FACTS))
    assert rules.split() == ["a", ":-", "b."]
    assert first_lines(facts) == {("p", 1): 3, ("q", 3): 4, ("q", 2): 5, ("-r", 2): 7, ("z", 0): 9}


def test_facts_of_another_part_stay_in_it():
    assert set_apart("#program later.\np(1).").facts == ""
