"""What the names in a query stand for: its definitions, the prelude's, and its variables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from xailogic.dtfoil.language.syntax import Node, parse
from xailogic.errors import LimitError
from xailogic.solvers import NEVER, Deadline
from xailogic.solvers.rules import rules

MAX_DEFINITIONS = 1_000

FEATURE_ORDERS = ("rank", "ignoring")
"""The orders that take features, and so cannot be written in the prelude."""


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

    def instance_names(self, node: Node) -> Iterator[Node]:
        """Yield each occurrence of a variable for an instance that is free in a formula."""
        features = frozenset(name for name in self.terms if self.feature(name) is not None)
        return (name for name in free_names(node, features) if name.value not in features)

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


def free_names(node: Node, features: frozenset[str]) -> Iterator[Node]:
    """Yield each occurrence of a variable that the formula does not bind itself.

    `features` holds the variables that stand for features. A name that one of them is compared
    with is a feature's, and no variable.
    """
    parts, bound = node.parts, set()
    match node.kind:
        case "name":
            yield node
        case "attribute" | "subscript":
            yield parts[0]
            parts = ()
        case "exists" | "forall":
            bound = {word.value for word in parts[0].parts}
            features -= bound
        case "exists_feature" | "forall_feature":
            bound = {word.value for word in parts[0].parts[1].parts}
            parts, features = parts[1:], features | bound
        case "minimum" | "maximum":
            yield parts[0]
        case "written_order":
            bound = {word.value for word in parts[:2]}
            features -= bound
        case "named_order" if parts[0].value in FEATURE_ORDERS:
            parts = ()
        case "comparison" | "membership" | "exclusion":
            if any(side.kind == "name" and side.value in features for side in parts):
                parts = ()
    for part in parts:
        yield from (name for name in free_names(part, features) if name.value not in bound)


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
