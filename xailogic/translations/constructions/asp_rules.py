"""Translate by ASP rules, which read a body's facts and derive `to(Fact)` for the target's.

The rules are either those of `encodings/translations/`, run by `rewrite`, or a user's `OwnRules`.
"""

import math
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import clingo

from xailogic.errors import ModelError, QueryError
from xailogic.models.body import Body
from xailogic.models.exact_numbers import numeral, whole
from xailogic.models.facts.parsing import FactTables
from xailogic.models.model import Model, altered
from xailogic.models.registry import FACT_READERS
from xailogic.solvers.overflow import Checks, add_checked
from xailogic.solvers.rules import rules
from xailogic.solvers.screening import message_error, screen
from xailogic.translations.errors import check_size

# A source may have no facts of some predicate, which is no fault.
_OPTIONS = ["--warn=no-atom-undefined"]


def _value(weight: clingo.Symbol) -> int:
    """Return the integer that a number or a string of digits stands for."""
    is_text = weight.type is clingo.SymbolType.String
    return whole(weight.string if is_text else str(weight))


class _Arithmetic(Checks):
    """The `@` functions that any rules may call. Weights are strings, as gringo's integers wrap."""

    def plus(self, *weights: clingo.Symbol) -> clingo.Symbol:
        return clingo.String(numeral(sum(map(_value, weights))))

    def times(self, *weights: clingo.Symbol) -> clingo.Symbol:
        return clingo.String(numeral(math.prod(map(_value, weights))))

    def number(self, weight: clingo.Symbol) -> clingo.Symbol:
        """Return a weight as one of gringo's numbers, or refuse it if it does not fit."""
        value = _value(weight)
        if not -(2**31) <= value < 2**31:
            raise QueryError(f"@number({weight!s:.40}) does not fit in gringo's 32-bit integers")
        return clingo.Number(value)


class _SourceArithmetic(_Arithmetic):
    """Adds the `@` functions with which the built-in rules ask about their source body."""

    def __init__(self, source: Any) -> None:
        super().__init__("")
        self._source = source

    def reduced(self, weight: clingo.Symbol) -> clingo.Symbol:
        """Return a tree's weight divided by the greatest common divisor of all the weights."""
        return clingo.Number(whole(weight.string) // self._divisor)

    @cached_property
    def _divisor(self) -> int:
        return math.gcd(*self._source.weights) or 1

    def children(self, node: clingo.Symbol) -> clingo.Symbol:
        """Return the number of distinct children of a DNNF's node."""
        return clingo.Number(len(set(self._source.nodes[node.number].parts)))

    def sum_of_distinct_leaves(self) -> clingo.Symbol:
        """Return the sum, over all trees, of each tree's distinct leaf values."""
        trees, values = self._source.trees, self._source.values
        pairs = zip(trees.tree[trees.leaves].tolist(), values[trees.leaves].tolist(), strict=True)
        return clingo.String(numeral(sum(value for _, value in set(pairs))))


def rewrite(
    source: Body, inputs: int, language: str, *files: str, extra: Iterable[str] = ()
) -> Body:
    """Return the body in `language` that some files of `encodings/translations/` derive.

    The rules read the facts of `source`, which has `inputs` conditions, and the facts in `extra`.
    """
    control = clingo.Control(_OPTIONS)
    control.add(rules(*(f"translations/{name}.lp" for name in files)) + "#show to/1.")
    control.add("\n".join(chain(source.facts(), extra)))
    control.ground(context=_SourceArithmetic(source))
    with control.solve(yield_=True) as handle:
        derived = sorted(map(str, next(iter(handle)).symbols(shown=True)))
    facts = [atom.removeprefix("to(").removesuffix(")") for atom in derived]
    return _read(facts, inputs, language)


def _read(facts: list[str], inputs: int, language: str) -> Body:
    """Return the body that some facts describe, or raise `ModelError` if they are not valid."""
    tables = FactTables("".join(f"{fact}.\n" for fact in facts))
    target = FACT_READERS[language](tables, inputs)
    tables.finish(language)
    return target


class OwnRules(NamedTuple):
    """A user's translation rules, with the name of their file for error messages."""

    name: str
    text: str

    def apply(self, source: Model, language: str, limit: int) -> Model:
        """Return the model that the rules derive from `source`, not yet proved equal to it."""
        try:
            derived = self._answer(source)
        except (QueryError, ModelError) as error:
            raise QueryError(f"{self.name}: {error}") from None
        check_size(f"{self.name} derives {{}} facts", len(derived), limit)
        facts = sorted(map(_as_fact, derived))
        try:
            return altered(source, body=_read(facts, len(source.inner.conditions), language))
        except ModelError as error:
            # The user wrote no file of facts, so quote the fact in place of its line number.
            problem = re.sub(r"^line (\d+)", lambda at: f"to({facts[int(at[1]) - 1]})", str(error))
            problem = problem if facts else "it derives no to/1 fact"
            raise ModelError(f"{self.name} gives no valid {language}: {problem}") from None

    def _answer(self, source: Model) -> list[clingo.Symbol]:
        """Return the argument of each `to/1` atom of an answer set, optimal if there are costs."""
        screen(self.text)
        messages: list[str] = []

        def log(_: object, message: str) -> None:
            messages.append(message)

        control = clingo.Control([*_OPTIONS, "--eq=0"], log)
        try:
            add_checked(control, self.text, log)
            control.add(source.facts())
            control.ground(context=_Arithmetic(self.text))
        except (RuntimeError, TypeError) as error:
            messages.append(str(error))
        if messages:
            raise message_error(self.text, messages[0])
        candidates = control.symbolic_atoms.by_signature("to", 1)
        atoms = [(atom.symbol, atom.literal) for atom in candidates]
        best = None
        with control.solve(yield_=True) as handle:
            for answer in handle:
                best = [atom.arguments[0] for atom, literal in atoms if answer.is_true(literal)]
        if best is None:
            raise QueryError("the rules have no answer set on this model")
        return best


def _as_fact(fact: clingo.Symbol) -> str:
    """Return a fact's text with compound names quoted, since model facts take only simple ones."""

    def simple(term: clingo.Symbol) -> clingo.Symbol:
        compound = term.type is clingo.SymbolType.Function and (term.arguments or not term.name)
        return clingo.String(str(term)) if compound and not term.match("input", 1) else term

    if fact.type is not clingo.SymbolType.Function:
        return str(fact)
    return str(clingo.Function(fact.name, list(map(simple, fact.arguments)), fact.positive))
