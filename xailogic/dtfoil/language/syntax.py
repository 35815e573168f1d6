"""Parse a query's text into a tree, whose nodes remember their place for error messages.

The grammar is in `grammar.lark`, and Lark's LALR parser reads it.
"""

import ast
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xailogic.errors import LimitError, QueryError
from xailogic.files import read_text
from xailogic.solvers import NEVER, Deadline

if TYPE_CHECKING:
    import lark

MAX_DEPTH = 60
"""The deepest that a formula may nest. A chain of one connective is one level, however long."""
MAX_LENGTH = 10_000_000

_MOST_OPEN = 50_000
"""The most unfinished symbols on the parser's stack: enough for 10,000 bracketed conjuncts."""
_SHORT = 10_000
"""The longest text whose tree is cached, and which is read whatever the deadline."""

_WRAPPERS = {"equivalence", "comparison", "sum"}
"""The rules that mean nothing when they have only one part."""
_ASSOCIATIVE = {"conjunction", "disjunction", "equivalence"}
_WORDS = {"_": None, "true": True, "false": False, "True": True, "False": False, "nan": math.nan}
_SPELLINGS = {"==": "=", "≤": "<=", "≥": ">=", "≠": "!="}
_HABITS = {"&": "and", "|": "or", "!": "not", "~": "not", "#": "% for a comment"}
"""What to write in place of symbols that other languages use."""
_EXPECTED = {
    "RPAR": "a closing ')'",
    "RSQB": "a closing ']'",
    "RBRACE": "a closing '}'",
    "BY": "'by' and an order",
    "COLON": "':'",
    "SEMICOLON": "';'",
    "NUMBER": "a formula or a value",
    "NAME": "a name",
}
"""How an error names each token that the parser could have taken, the most telling first."""


@dataclass(frozen=True, eq=False)
class Node:
    """A node of the syntax tree, which spans `source[start:end]`.

    Its kind is a rule of `grammar.lark`, or one of three leaves: a "value", the "name" of a
    variable, or a "word" such as an operator.
    """

    kind: str
    parts: tuple["Node", ...]
    value: Any
    source: str
    start: int
    end: int
    depth: int = 0

    @property
    def text(self) -> str:
        return self.source[self.start : self.end]

    def error(self, problem: str) -> QueryError:
        """Return an error that points at this node in the text."""
        return error_at(self.source, self.start, problem)

    def walk(self) -> Iterator["Node"]:
        """Yield this node and every node under it, in the order of the text."""
        waiting = [self]
        while waiting:
            node = waiting.pop()
            yield node
            waiting.extend(reversed(node.parts))


def text_of(source: str | Path) -> str:
    """Return the text of a query or a program, which is given as text or as a file's `Path`."""
    if isinstance(source, Path):
        return read_text(source, QueryError)
    if not isinstance(source, str):
        raise QueryError(f"a query must be text or a Path, not {type(source).__name__}")
    return source


def error_at(source: str, position: int, problem: str) -> QueryError:
    """Return an error that shows its line of the text, with a caret under the position."""
    start = source.rfind("\n", 0, position) + 1
    number, column = source.count("\n", 0, position) + 1, position - start
    first = max(0, column - 60)
    line = source[start:].partition("\n")[0][first : column + 40]
    shown = "".join(symbol if symbol.isprintable() else " " for symbol in line).rstrip()
    caret = " " * (column - first) + "^"
    return QueryError(f"line {number}, column {column + 1}: {problem}\n  {shown}\n  {caret}")


@cache
def _parser() -> "lark.Lark":
    import lark

    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return lark.Lark(
        grammar,
        parser="lalr",
        start=["start", "ordering"],
        propagate_positions=True,
        maybe_placeholders=False,
    )


def _parse(text: str, rule: str, deadline: Deadline = NEVER) -> Node:
    """Parse a text token by token, so that the deadline and the limit on depth can stop it."""
    import lark

    parser: Any = _parser().parse_interactive(text, rule)
    last = None
    try:
        for last in parser.iter_parse():  # noqa: B007
            deadline.check()
            if len(parser.parser_state.state_stack) > _MOST_OPEN:
                raise _too_deep()
        tree = parser.feed_eof(last)
    except lark.UnexpectedInput as error:
        raise _unexpected(text, error, parser.accepts()) from None
    nodes: dict[int, Node] = {}
    for branch in tree.iter_subtrees():
        deadline.check()
        parts = tuple(
            nodes.pop(id(part)) if isinstance(part, lark.Tree) else _word(text, part)
            for part in branch.children
        )
        start, end = (0, 0) if branch.meta.empty else (branch.meta.start_pos, branch.meta.end_pos)
        nodes[id(branch)] = _node(str(branch.data), parts, text, start, end)
    return nodes[id(tree)]


_parse_short = lru_cache(maxsize=256)(_parse)


def _too_deep() -> LimitError:
    return LimitError(f"the formula nests more than {MAX_DEPTH} levels deep")


def deadline_for(text: str, deadline: Deadline) -> Deadline:
    """Lift the deadline for a short text, so that its mistakes are found however late it is."""
    return NEVER if len(text) <= _SHORT else deadline


def parse(text: str, rule: str = "start", deadline: Deadline = NEVER) -> Node:
    """Parse a text into a node whose parts are its definitions, and then any formula."""
    if not isinstance(text, str):
        raise QueryError(f"a formula must be text, not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        raise LimitError(f"the formula is longer than {MAX_LENGTH:,} characters")
    return _parse_short(text, rule) if len(text) <= _SHORT else _parse(text, rule, deadline)


def _word(text: str, token: "lark.Token") -> Node:
    value = _SPELLINGS.get(token, str(token))
    return Node("word", (), value, text, token.start_pos or 0, token.end_pos or 0)


def _node(kind: str, parts: tuple[Node, ...], text: str, start: int, end: int) -> Node:
    """Build a node, without brackets and double negations, and with each chain flattened."""

    def leaf(kind: str, value: Any) -> Node:
        return Node(kind, (), value, text, start, end)

    if kind in _WRAPPERS and len(parts) == 1:
        return parts[0]
    if kind == "group" or (kind == "negation" and parts[0].kind == "negation"):
        inner = parts[0] if kind == "group" else parts[0].parts[0]
        return Node(inner.kind, inner.parts, inner.value, text, start, end, inner.depth)
    if kind == "name":
        word = parts[0].value
        return leaf("value", _WORDS[word]) if word in _WORDS else leaf("name", word)
    if kind == "undefined":
        return leaf("value", None)
    if kind in ("number", "string"):
        return leaf("value", _literal(parts[0]))
    if kind == "sum" and len(parts) == 2 and type(parts[1].value) in (int, float):
        return leaf("value", -parts[1].value if parts[0].value == "-" else parts[1].value)
    flat: list[Node] = []
    depth = 1
    for part in parts:
        chained = part.kind == kind and (
            kind in _ASSOCIATIVE or (kind == "implication" and part is parts[-1])
        )
        flat += part.parts if chained else [part]
        depth = max(depth, part.depth if chained else part.depth + 1)
    if depth > MAX_DEPTH:
        raise _too_deep()
    return Node(kind, tuple(flat), None, text, start, end, depth)


def _literal(word: Node) -> str | int | float:
    """Return the number or the string that a token spells."""
    if word.value[0] in "\"'":
        try:
            return str(ast.literal_eval(word.value))
        except (SyntaxError, ValueError):
            raise word.error("this text has a malformed escape") from None
    if not math.isfinite(number := float(word.value)):
        raise word.error("this number is too large")
    return int(word.value.lstrip("0") or 0) if word.value.isdigit() else number


def _unexpected(text: str, error: "lark.UnexpectedInput", accepted: set[str]) -> QueryError:
    """Turn Lark's error into one that says what was found, and what to write there."""
    token = getattr(error, "token", None)
    ended = token is not None and token.type == "$END"
    position = len(text.rstrip()) if ended else error.pos_in_stream or 0
    found = text[position : position + 1] if token is None else str(token)
    problem = "the text ends too soon" if ended else f"unexpected {found[:30]!r}"
    if found in ('"', "'"):
        problem += "; close the quotation on the same line"
    elif found in _HABITS:
        problem += f"; write {_HABITS[found]}"
    elif wanted := [words for name, words in _EXPECTED.items() if name in accepted]:
        problem += f"; expected {wanted[0]}"
        if "AND" in accepted:
            problem += " or a connective"
    return error_at(text, position, problem)
