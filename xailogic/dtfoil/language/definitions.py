"""Resolve the names in a query: its own definitions, those of the prelude, and its variables.

The *prelude* is `prelude.foil`, the definitions that every query can use, such as `SR`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from xailogic.dtfoil.language.syntax import Node, parse
from xailogic.errors import LimitError
from xailogic.models.alignment import MAIN_MODEL
from xailogic.solvers import NEVER, Deadline
from xailogic.solvers.rules import rules

MAX_DEFINITIONS = 1_000

FEATURE_ORDERS = ("rank", "ignoring")
"""The orders that take features, and so cannot be written in the prelude."""


@dataclass(frozen=True, eq=False)
class Definition:
    """A named formula with parameters, written `def Name(x, y) := ...;`."""

    parameters: tuple[str, ...]
    body: Node
    visible: Mapping[str, "Definition"]
    """The definitions that came before this one, which are all that its body may call."""


@dataclass(frozen=True)
class Scope:
    """What the names mean at one place in a formula."""

    definitions: Mapping[str, Definition]
    terms: Mapping[str, str]
    """What each variable stands for: a term, or a feature, written as `#` and its index."""
    closed: bool = False
    """Whether any other variable is an error, as it is inside a definition."""
    model: str = MAIN_MODEL
    """The model that predicates are about here. Inside `old.SR(u, x)`, that is `old`."""

    def feature(self, name: str) -> int | None:
        """Return the feature that a variable stands for, or None if it stands for no feature."""
        term = self.terms.get(name, "")
        return int(term[1:]) if term.startswith("#") else None

    def instance_names(self, node: Node) -> Iterator[Node]:
        """Yield each occurrence of a variable for an instance that is free in a formula."""
        features = frozenset(name for name in self.terms if self.feature(name) is not None)
        return (name for name in free_names(node, features) if name.value not in features)

    def resolved(self, key: Node) -> Node:
        """Replace a variable over features by its feature's index. Any other node stays."""
        feature = self.feature(key.value) if key.kind == "name" else None
        return key if feature is None else replace(key, kind="value", value=feature)

    def with_features(self, node: Node) -> Node:
        """Return an expression with an index in place of the variable `f` in each `x[f]`."""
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
    """Add a text's definitions to those before it. A later one shadows an earlier one."""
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
    """Return the text of the prelude, and its definitions."""
    text = rules("prelude.foil")
    return text, _definitions(parse(text), {})


def is_in_prelude(node: Node) -> bool:
    """Say whether a node comes from the prelude, and not from the user's own text."""
    return node.source is _prelude()[0]


def parse_statement(
    text: str, rule: str = "start", deadline: Deadline = NEVER
) -> tuple[Scope, Node | None]:
    """Parse a text into the scope of its definitions, and its formula if it has one."""
    start = parse(text, rule, deadline)
    last = start.parts[-1] if start.parts and start.parts[-1].kind != "definition" else None
    return Scope(_definitions(start, _prelude()[1]), {}), last
