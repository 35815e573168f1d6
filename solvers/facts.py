"""Separate a program's plain facts from its rules, so that only the rules need a syntax tree.

Python takes a hundred times longer to visit a statement's tree than gringo takes to read it. A
*plain fact* has no variable, arithmetic or pool, so a regular expression can recognise it.
"""

import re
from functools import cache
from typing import NamedTuple

from xailogic.solvers.screening import after_block

_STRING = r'"(?:[^"\\\n]|\\["\\n])*"'
_NAME = r"[a-z][A-Za-z0-9_]*+"
_CONSTANT = rf"-?[0-9]++(?:\.\.[0-9]++)?|{_STRING}|{_NAME}"
_SKIPPED = r"\s*+(?:%(?!\*)[^\n]*+\s*+)*+"
"""White space and line comments between two statements."""
_MARK = re.compile(rf"%\*|%[^\n]*|#![^\n]*|{_STRING}|\.\.|\.")
"""What can hide or be the end of a statement: a comment, a string, a range's dots, or a dot."""
# Under these a dot can be an operator, and a fact can belong to a part that is not grounded.
_UNSURE = re.compile(r"#theory|#program(?! base\.)")


def _term(depth: int) -> str:
    """Return the pattern of a ground term without arithmetic, nested at most `depth` deep."""
    if not depth:
        return rf"\s*+(?>{_CONSTANT})\s*+"
    inner = _term(depth - 1)
    return rf"\s*+(?>(?:{_NAME})?\({inner}(?:,{inner})*+\)|{_CONSTANT})\s*+"


_TERM = _term(2)
_FACT = rf"{_SKIPPED}(-?{_NAME})(?:\(({_TERM}(?:,{_TERM})*+)\))?\.(?!\.)"


class Parts(NamedTuple):
    """A program split in two. Each statement keeps its line number, so messages stay right."""

    rules: str
    facts: str


def set_apart(text: str) -> Parts:
    """Split a program into its plain facts and the rest. Whatever is in doubt counts as a rule."""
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
        # A statement starts after a dot, or after a comment that stood where one could start.
        is_lone_comment = mark[0].startswith("%") and not text[position : mark.start()].strip()
        at_statement = (at_statement and is_lone_comment) or mark[0] == "."
        position = after_block(text, mark.end()) if mark[0] == "%*" else mark.end()


def first_lines(facts: str) -> dict[tuple[str, int], int]:
    """Return the line on which each predicate, as a name and an arity, first has a plain fact."""
    lines: dict[tuple[str, int], int] = {}
    plain, term = re.compile(_FACT), re.compile(_TERM)
    position, counted, line = 0, 0, 1
    while fact := plain.match(facts, position):
        line += facts.count("\n", counted, fact.start(1))
        counted = fact.start(1)
        arity = len(term.findall(fact[2])) if fact[2] else 0
        lines.setdefault((fact[1], arity), line)
        run = _run(arity).match(facts, position) if arity else None
        position = (run or fact).end()
    return lines


@cache
def _run(arity: int) -> re.Pattern[str]:
    """Return the pattern of consecutive facts of one predicate, which are skipped in one match."""
    rest = rf"\({_TERM}(?:,{_TERM}){{{arity - 1}}}+\)\."
    return re.compile(rf"{_SKIPPED}(-?{_NAME}){rest}(?:{_SKIPPED}\1{rest})*+")
