"""Find what a user's logic program mentions and derives, from clingo's syntax tree of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from xailogic.errors import QueryError
from xailogic.solvers.facts import first_lines, set_apart
from xailogic.solvers.screening import message_error, screen

Signature = tuple[str, int]
"""A predicate's name and its number of arguments."""

COMPARISONS = {("subsumed", 2), ("consistent", 2)}
CLASSES = {("class", 2), ("all_pos", 1), ("all_neg", 1)}
ABOUT_INSTANCES = {("value", 3), ("defined", 2), ("full", 1), *COMPARISONS, *CLASSES}
ABOUT_MODELS = {("class", 3), ("all_pos", 2), ("all_neg", 2)}
"""The class predicates that start with a bound model's name.

A program that mentions no bound model may define these itself.
"""
ABOUT_CELLS = {("feature", 2), ("cell", 2), ("bounds", 4), ("category", 3), ("missing_cell", 2)}

_REFUSED = {
    "Heuristic": "#heuristic is not supported, since only clingo's Domain heuristic reads it",
    "TheoryDefinition": "#theory is not supported, since nothing would give its atoms a meaning",
}


@dataclass
class Usage:
    """What a program uses. Where a field maps to a number, that is the first line of the use."""

    mentioned: dict[Signature, int] = field(default_factory=dict)
    """Every predicate that occurs in the program."""
    derived: dict[Signature, int] = field(default_factory=dict)
    """The predicates that the program can make true."""
    instances: dict[str, int] = field(default_factory=dict)
    """The names that stand where the vocabulary expects an instance."""
    models: list[tuple[str, str, str, int]] = field(default_factory=list)
    """The predicate, model, instance and line of each atom of `ABOUT_MODELS`.

    A variable is given as the empty name.
    """
    data: set[Signature] = field(default_factory=set)
    """The predicates that only plain facts derive, and that are thus the same in every answer."""
    missing_features: set[int | None] = field(default_factory=set)
    """The feature in each `missing_cell` atom, or None where that is not a plain number."""
    categories: dict[tuple[int | None, str], None] = field(default_factory=dict)
    """The feature, likewise, and the quoted name in each `category` atom that has one."""
    shows: bool = False
    """Whether the program has a `#show` statement."""
    projections: list[str] = field(default_factory=list)
    """For each `#project`, a statement that lists its atoms as `xl_projected/1`."""
    projected: set[Signature] = field(default_factory=set)
    """The predicates that `#project` statements name."""


def error_on_line(line: int, problem: str) -> QueryError:
    """Return an error about one line of the user's program."""
    return QueryError(f"line {line} of the program: {problem}")


def usage(text: str) -> Usage:
    """Parse a program and collect what it uses, refusing the directives that are not supported."""
    from clingo import ast

    screen(text)
    rules, facts = set_apart(text)
    statements: list[Any] = []
    messages: list[str] = []
    try:
        ast.parse_string(rules, statements.append, logger=lambda _, said: messages.append(said))
    except RuntimeError as error:
        said = (messages or [str(error)])[0]
        raise message_error(text, said.replace("<string>:", "<block>:")) from None
    fact_lines = first_lines(facts)
    uses = Usage(mentioned=dict(fact_lines), derived=dict(fact_lines), data=set(fact_lines))
    constants = {s.name for s in statements if s.ast_type.name == "Definition"}
    for statement in statements:
        kind, line = statement.ast_type.name, statement.location.begin.line
        uses.shows |= kind in ("ShowSignature", "ShowTerm")
        if kind in _REFUSED:
            raise error_on_line(line, _REFUSED[kind])
        if kind == "Program" and (statement.name != "base" or statement.parameters):
            raise error_on_line(line, "#program is not supported: only the part 'base' is grounded")
        if kind in ("ShowSignature", "ProjectSignature"):
            sign = "" if statement.positive else "-"
            signature = sign + statement.name, statement.arity
            uses.mentioned.setdefault(signature, line)
            if kind == "ProjectSignature":
                variables = ",".join(f"V{place}" for place in range(statement.arity))
                _project(uses, f"{signature[0]}({variables})", [], [signature])
        if kind == "ProjectAtom":
            signatures = [(name, len(arguments)) for name, arguments in _atoms(statement.atom)]
            _project(uses, str(statement.atom), statement.body, signatures)
        for name, arguments in _atoms(statement):
            uses.mentioned.setdefault(signature := (name, len(arguments)), line)
            instance_count = _instance_argument_count(signature)
            names = [_constant(argument, constants) for argument in arguments[:2]]
            for instance in filter(None, names[:instance_count]):
                uses.instances.setdefault(instance, line)
            if signature in ABOUT_MODELS:
                uses.models.append((name, names[0], names[1], line))
            if signature == ("missing_cell", 2):
                uses.missing_features.add(_feature_number(names[0]))
            if signature == ("category", 3) and _constant(arguments[2], constants).startswith('"'):
                uses.categories[_feature_number(names[0]), arguments[2].symbol.string] = None
        for name, arguments in (atom for head in _heads(statement) for atom in _atoms(head)):
            uses.derived.setdefault((name, len(arguments)), line)
            uses.data.discard((name, len(arguments)))
    return uses


def _constant(term: Any, defined: set[str]) -> str:
    """Return a term's text if it is a constant that no `#const` redefines, and else nothing."""
    plain = term.ast_type.name == "SymbolicTerm" and str(term) not in defined
    return str(term) if plain else ""


def _instance_argument_count(signature: Signature) -> int:
    """Return how many of a predicate's first arguments are instances."""
    if signature in COMPARISONS:
        return 2
    return 1 if signature in ABOUT_INSTANCES else 0


def _feature_number(constant: str) -> int | None:
    return int(constant) if constant.isdecimal() else None


def _project(found: Usage, atom: str, body: Iterable[Any], signatures: list[Signature]) -> None:
    """Record a `#project` statement."""
    # As in `#project`, the body of an `#external` only chooses atoms while grounding.
    condition = "; ".join(map(str, [atom, *body]))
    found.projections.append(f"#external xl_projected({atom}) : {condition}.")
    found.projected.update(signatures)


def _heads(statement: Any) -> list[Any]:
    """Return the atoms that a statement can make true."""
    kind = statement.ast_type.name
    if kind != "Rule":
        return [statement.atom] if kind == "External" else []
    head = statement.head
    match head.ast_type.name:
        case "Literal":
            literals = [head]
        case "Aggregate" | "Disjunction":
            literals = [element.literal for element in head.elements]
        case "HeadAggregate":
            literals = [element.condition.literal for element in head.elements]
        case _:
            literals = []
    return [literal.atom for literal in literals if not literal.sign]


def _atoms(node: Any) -> Iterator[tuple[str, list[Any]]]:
    """Yield the predicate and the arguments of each atom under a node."""
    waiting = [node]
    while waiting:
        if (node := waiting.pop()).ast_type.name == "SymbolicAtom":
            yield from _functions(node.symbol)
            continue
        for child in (getattr(node, key) for key in node.child_keys):
            waiting += [child] if hasattr(child, "ast_type") else child or []


def _functions(term: Any, sign: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield the predicate and the arguments of an atom, once for each choice of a pool.

    A classically negated predicate starts with "-".
    """
    match term.ast_type.name:
        case "UnaryOperation":
            yield from _functions(term.argument, "" if sign else "-")
        case "Pool":
            for choice in term.arguments:
                yield from _functions(choice, sign)
        case "Function":
            yield sign + term.name, list(term.arguments)
        case "SymbolicTerm":
            yield sign + term.symbol.name, []
