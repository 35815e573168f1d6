"""Catch arithmetic in a user's program that gringo would silently wrap around at 32 bits.

Each operation stays where it is, since gringo may solve it for a variable. Beside it goes a
*check*: a literal that always holds, and that calls a method of `Checks` during grounding. That
method repeats the operation in Python, and raises `QueryError` if the result does not fit.
"""

import operator
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import clingo
from clingo import ast
from clingo.ast import ASTType

from xailogic.solvers.facts import set_apart
from xailogic.solvers.screening import quoting_error

_OPERATIONS: dict[int, tuple[str, Callable[[int, int], int]]] = {
    ast.BinaryOperator.Plus.value: ("+", operator.add),
    ast.BinaryOperator.Minus.value: ("-", operator.sub),
    ast.BinaryOperator.Multiplication.value: ("*", operator.mul),
    ast.BinaryOperator.Power.value: ("**", lambda base, power: base ** min(max(power, 0), 32)),
}
_TERMS = (ASTType.BinaryOperation, ASTType.Function, ASTType.UnaryOperation)
_SUMS = (ast.AggregateFunction.Sum.value, ast.AggregateFunction.SumPlus.value)
# Checks are slow, so a statement goes without if it only takes small steps such as `X + 1`.
_RISKY = re.compile(r"\*|#sum|(?:^|[\w)|]) *[-+] *(?:$|[^\d ]|\d{5})|\d{9} *[-+]")
# An operand with several values, or with an anonymous variable, cannot be repeated.
_UNREPEATABLE = re.compile(r"\.\.|;|\b_\b")


class Checks:
    """The context for grounding: the `@` functions that checks call. Any other is an error."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._summed: set[tuple[clingo.Symbol, ...]] = set()
        self._totals: Counter[tuple[int, int]] = Counter()

    def xl_fits(self, *arguments: clingo.Symbol) -> clingo.Symbol:
        """Check one operation, given as its line, column, operator and two operands."""
        if all(argument.type is clingo.SymbolType.Number for argument in arguments):
            line, _, kind, left, right = (argument.number for argument in arguments)
            sign, operation = _OPERATIONS[kind]
            self._check(operation(left, right), line, f"{left} {sign} {right}")
        return clingo.Number(0)

    def xl_sums(self, *arguments: clingo.Symbol) -> clingo.Symbol:
        """Add one tuple's weight to the total of its `#sum`, and check that the total fits.

        The total is over all ground instances of the aggregate, so it bounds the sum of each.
        """
        line, column, weight, *_ = arguments
        if weight.type is clingo.SymbolType.Number and arguments not in self._summed:
            self._summed.add(arguments)
            place = line.number, column.number
            self._totals[place] += abs(weight.number)
            self._check(self._totals[place], line.number, "the total weight of a #sum")
        return clingo.Number(0)

    def __getattr__(self, name: str) -> Any:
        line = self._text.count("\n", 0, max(0, self._text.find(f"@{name}"))) + 1
        raise quoting_error(self._text, line, f"function '{name}' not found: no script runs")

    def _check(self, value: int, line: int, what: str) -> None:
        if not -(2**31) <= value < 2**31:
            raise quoting_error(
                self._text, line, f"{what} does not fit in gringo's 32-bit integers"
            )


def add_checked(control: clingo.Control, text: str, logger: Callable[[Any, str], None]) -> None:
    """Add a program to a control, with checks. Ground it with `Checks` as the context."""
    text, facts = set_apart(text)
    risky = [bool(_RISKY.search(line)) for line in text.split("\n")]
    with ast.ProgramBuilder(control) as builder:

        def add(statement: ast.AST) -> None:
            """Add a statement to the program, with checks if its lines may hold arithmetic."""
            place = statement.location
            pending: list[ast.AST] = []
            if any(risky[place.begin.line - 1 : place.end.line]):
                statement = _checked(statement, pending)
            builder.add(statement)
            # A `#const` has no body, so its checks become constraints that never fire.
            for check in pending:
                false = ast.Literal(place, ast.Sign.NoSign, ast.BooleanConstant(0))
                builder.add(ast.Rule(place, false, [check.update(sign=ast.Sign.Negation)]))

        ast.parse_string(text, add, logger=logger)
    control.add(facts)


def _checked(node: ast.AST, pending: list[ast.AST]) -> ast.AST:
    """Return a syntax tree with a check for each operation, in the nearest condition or body.

    Checks that have no such place inside this node are appended to `pending`.
    """
    if node.ast_type in _TERMS:
        pending += _checks(node)
        return node
    if node.ast_type is ASTType.HeadAggregateElement:
        term_checks = [check for term in node.terms for check in _checks(term)]
        return node.update(condition=_given(_checked(node.condition, pending), term_checks))
    scope = next((key for key in ("body", "condition") if key in node.child_keys), None)
    checks = [] if scope else pending
    changes: dict[str, Any] = {}
    for key in node.child_keys:
        child = getattr(node, key)
        if isinstance(child, ast.AST):
            changes[key] = _checked(child, checks)
        elif child is not None:
            changes[key] = [_checked(item, checks) for item in child]
    if scope:
        changes[scope] += checks
    if _assigns_sum(node):
        changes["elements"] = [
            _given(element, _call(node.location, "xl_sums", element.terms))
            for element in changes["elements"]
        ]
    return node.update(**changes)


def _assigns_sum(node: ast.AST) -> bool:
    """Return whether a node may assign a `#sum` to a variable.

    gringo compares a sum in 64 bits, but assigns it in 32.
    """
    return (
        node.ast_type is ASTType.BodyAggregate
        and node.function in _SUMS
        and any(
            guard is not None and guard.comparison == ast.ComparisonOperator.Equal.value
            for guard in (node.left_guard, node.right_guard)
        )
    )


def _given(element: ast.AST, checks: list[ast.AST]) -> ast.AST:
    """Return an aggregate's element with some checks added to its condition."""
    return element.update(condition=[*element.condition, *checks])


def _checks(term: ast.AST) -> list[ast.AST]:
    """Return a check for each arithmetic operation inside a term."""
    checks, waiting = [], [term]
    while waiting:
        node = waiting.pop()
        for child in (getattr(node, key) for key in node.child_keys):
            waiting += [child] if isinstance(child, ast.AST) else child
        if node.ast_type is ASTType.BinaryOperation and node.operator_type in _OPERATIONS:
            kind = _number(node.location, node.operator_type)
            checks += _call(node.location, "xl_fits", [kind, node.left, node.right])
    return checks


def _call(place: ast.Location, name: str, operands: Sequence[ast.AST]) -> list[ast.AST]:
    """Return the literal `@name(line, column, operands) = 0` in a list.

    The list is empty if an operand cannot be repeated without changing the program's meaning.
    """
    if not operands or any(_UNREPEATABLE.search(str(operand)) for operand in operands):
        return []
    where = [_number(place, place.begin.line), _number(place, place.begin.column)]
    call = ast.Function(place, name, [*where, *operands], 1)
    zero = ast.Guard(ast.ComparisonOperator.Equal, _number(place, 0))
    return [ast.Literal(place, ast.Sign.NoSign, ast.Comparison(call, [zero]))]


def _number(place: ast.Location, value: int) -> ast.AST:
    return ast.SymbolicTerm(place, clingo.Number(value))
