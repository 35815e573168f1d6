"""The plain facts of a program, set apart so that only its rules need a syntax tree.

Python takes a hundred times longer to visit a statement's tree than gringo takes to read it.
"""

import re
from functools import cache
from typing import NamedTuple

from xailogic.solvers.screening import after_block

_STRING = r'"(?:[^"\\\n]|\\["\\n])*"'
_NAME = r"[a-z][A-Za-z0-9_]*+"
_CONSTANT = rf"-?[0-9]++(?:\.\.[0-9]++)?|{_STRING}|{_NAME}"
_GAP = r"\s*+(?:%(?!\*)[^\n]*+\s*+)*+"
_MARK = re.compile(rf"%\*|%[^\n]*|#![^\n]*|{_STRING}|\.\.|\.")
# Under these a dot can be an operator, and a fact can belong to a part that is not grounded.
_UNSURE = re.compile(r"#theory|#program(?! base\.)")


def _term(depth: int) -> str:
    """The pattern of a ground term with no arithmetic, whose brackets nest only so deep."""
    if not depth:
        return rf"\s*+(?>{_CONSTANT})\s*+"
    inner = _term(depth - 1)
    return rf"\s*+(?>(?:{_NAME})?\({inner}(?:,{inner})*+\)|{_CONSTANT})\s*+"


_TERM = _term(2)
_FACT = rf"{_GAP}(-?{_NAME})(?:\(({_TERM}(?:,{_TERM})*+)\))?\.(?!\.)"


class Parts(NamedTuple):
    """Two programs, in which each statement is on its original line."""

    rules: str
    facts: str


def set_apart(text: str) -> Parts:
    """A plain fact has no variable, arithmetic or pool."""
    if _UNSURE.search(text):
        return Parts(text, "")
    rules, facts = [], []
    taken = position = 0
    at_statement, plain = True, re.compile(f"(?:{_FACT})++")
    while True:
        if at_statement and (run := plain.match(text, position)):
            before = text[taken:position]
            rules += [before, "\n" * run[0].count("\n")]
            facts += ["\n" * before.count("\n"), run[0]]
            taken = position = run.end()
        if (mark := _MARK.search(text, position)) is None:
            return Parts("".join(rules) + text[taken:], "".join(facts))
        blank = at_statement and mark[0][0] == "%" and not text[position : mark.start()].strip()
        at_statement = blank or mark[0] == "."
        position = after_block(text, mark.end()) if mark[0] == "%*" else mark.end()


def first_lines(facts: str) -> dict[tuple[str, int], int]:
    """Each predicate and arity among plain facts, with the line where it first occurs."""
    lines: dict[tuple[str, int], int] = {}
    plain, term = re.compile(_FACT), re.compile(_TERM)
    position, counted, line = 0, 0, 1
    while fact := plain.match(facts, position):
        line += facts.count("\n", counted, counted := fact.start(1))
        arity = len(term.findall(fact[2])) if fact[2] else 0
        lines.setdefault((fact[1], arity), line)
        run = _run(arity).match(facts, position) if arity else None
        position = (run or fact).end()
    return lines


@cache
def _run(arity: int) -> re.Pattern[str]:
    """Facts in a row that have one predicate."""
    rest = rf"\({_TERM}(?:,{_TERM}){{{arity - 1}}}+\)\."
    return re.compile(rf"{_GAP}(-?{_NAME}){rest}(?:{_GAP}\1{rest})*+")
