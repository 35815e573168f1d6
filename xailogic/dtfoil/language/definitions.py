"""What the names in a query stand for: its definitions, the prelude's, and its variables."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from xailogic.dtfoil.language.syntax import Node, parse
from xailogic.errors import LimitError
from xailogic.solvers import NEVER, Deadline
from xailogic.solvers.rules import rules

MAX_DEFINITIONS = 1_000


@dataclass(frozen=True, eq=False)
class Definition:
    parameters: tuple[str, ...]
    body: Node
    visible: Mapping[str, "Definition"]
    """The definitions that came before it."""


@dataclass(frozen=True)
class Scope:
    definitions: Mapping[str, Definition]
    terms: Mapping[str, str]
    """What each variable's name stands for: a term, or a feature as `#` and its index."""
    closed: bool = False
    """Whether other names are errors, as they are inside a definition."""
    model: str = ""
    """The model that its predicates are about: inside `old.SR(u, x)`, that is `old`."""

    def feature(self, name: str) -> int | None:
        """The feature that a variable stands for, if it ranges over features."""
        term = self.terms.get(name, "")
        return int(term[1:]) if term.startswith("#") else None

    def resolved(self, key: Node) -> Node:
        """A variable over features as its feature's index. Anything else stays as it is."""
        feature = self.feature(key.value) if key.kind == "name" else None
        return key if feature is None else replace(key, kind="value", value=feature)

    def with_features(self, node: Node) -> Node:
        """An expression with an index in place of each `f` in `x[f]`."""
        if node.kind == "subscript":
            return replace(node, parts=(node.parts[0], self.resolved(node.parts[1])))
        parts = tuple(map(self.with_features, node.parts))
        return node if parts == node.parts else replace(node, parts=parts)


def _definitions(start: Node, before: Mapping[str, Definition]) -> Mapping[str, Definition]:
    visible = before
    if sum(node.kind == "definition" for node in start.parts) > MAX_DEFINITIONS:
        raise LimitError(f"the query has more than {MAX_DEFINITIONS:,} definitions")
    for node in start.parts:
        if node.kind == "definition":
            name, *names, body = node.parts
            parameters = tuple(word.value for words in names for word in words.parts)
            if len(set(parameters)) < len(parameters):
                raise names[0].error(f"{name.value} names a parameter twice")
            visible = {**visible, name.value: Definition(parameters, body, visible)}
    return visible


@cache
def _prelude() -> tuple[str, Mapping[str, Definition]]:
    text = rules("prelude.foil")
    return text, _definitions(parse(text), {})


def is_in_prelude(node: Node) -> bool:
    return node.source is _prelude()[0]


def parse_statement(
    text: str, rule: str = "start", deadline: Deadline = NEVER
) -> tuple[Scope, Node | None]:
    """What a text defines, and its formula if it has one."""
    start = parse(text, rule, deadline)
    last = start.parts[-1] if start.parts and start.parts[-1].kind != "definition" else None
    return Scope(_definitions(start, _prelude()[1]), {}), last
