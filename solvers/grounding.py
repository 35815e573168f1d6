"""Ground a program with gringo, once."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import clingo

from xailogic.errors import LimitError, QueryError
from xailogic.solvers.constraints import AtLeast
from xailogic.solvers.interface import Arguments, Term
from xailogic.solvers.overflow import Checks, add_checked
from xailogic.solvers.program import GroundProgram, GroundRule
from xailogic.solvers.screening import message_error, screen

MAX_RULES = 1_000_000
RULES_PER_LINE = 10
"""A user's program may ground to so many rules, and more for each line, such as a model's facts."""


class _Listener:
    """Hears the statements that are few. clingo calls back only for the methods that exist."""

    def __init__(self) -> None:
        self.sums: list[tuple[bool, Sequence[int], AtLeast]] = []
        self.levels: dict[int, list[Term]] = {}
        self.conditions: dict[clingo.Symbol, list[Sequence[int]]] = {}
        self.externals: dict[int, clingo.TruthValue] = {}
        self.special: str | None = None
        self.finished = False

    def weight_rule(
        self, choice: bool, head: Sequence[int], bound: int, body: Sequence[tuple[int, int]]
    ) -> None:
        if sum(abs(w) for _, w in body) >= 2**31 or any(w < 0 for _, w in body):
            raise QueryError(
                "the weights of an aggregate total 2^31 or more, past gringo's 32-bit integers;"
                " scale them down"
            )
        self.sums.append((choice, head, AtLeast([(w, literal) for literal, w in body], bound)))

    def minimize(self, priority: int, literals: Sequence[tuple[int, int]]) -> None:
        if not self.finished:
            self.levels.setdefault(priority, []).extend((w, literal) for literal, w in literals)

    def output_term(self, symbol: clingo.Symbol, condition: Sequence[int]) -> None:
        self.conditions.setdefault(symbol, []).append(condition)

    def external(self, atom: int, value: clingo.TruthValue) -> None:
        self.externals[atom] = value

    def acyc_edge(self, *_: object) -> None:
        self.special = "#edge"

    def theory_atom(self, *_: object) -> None:
        self.special = "a theory atom"

    theory_atom_with_guard = theory_atom


class _ShownAtoms:
    def __init__(self, listener: _Listener) -> None:
        self._listener = listener

    def output_atom(self, symbol: clingo.Symbol, atom: int) -> None:
        self._listener.output_term(symbol, [atom] if atom else [])


class _Rules:
    """Counts the rules, and keeps them if asked."""

    def __init__(self, limit: float, keep: bool) -> None:
        self.rules: list[GroundRule] = []
        self.count = 0
        self._limit, self._keep = limit, keep

    def rule(self, choice: bool, head: Sequence[int], body: Sequence[int]) -> None:
        if self._keep:
            self.rules.append((choice, head, body))
        self.count += 1
        if self.count > self._limit:
            raise LimitError(
                f"the program grounds to more than {self._limit:,} rules;"
                " look for a recursion without a bound, or a very large range"
            )


class Grounding:
    """A grounded program: its symbols, and on request its rules or a clingo solver that holds it.

    `options` are those of that solver; without them, the rules are kept and no solver is loaded.
    """

    def __init__(
        self,
        text: str,
        options: Sequence[str] | None = None,
        *,
        keep_rules: bool = False,
        untrusted: bool = False,
    ) -> None:
        screen(text)
        messages: list[str] = []

        def log(_: object, message: str) -> None:
            messages.append(message)

        self.control = clingo.Control(options or [], log)
        self.control.enable_cleanup = False
        self._heard = _Listener()
        keep_rules = keep_rules or options is None
        limit = MAX_RULES + RULES_PER_LINE * text.count("\n") if untrusted else math.inf
        self._kept = _Rules(limit, keep_rules)
        self._selective = "#show" in text
        observers: list[object] = [self._heard]
        observers += [_ShownAtoms(self._heard)] * self._selective
        observers += [self._kept] * (keep_rules or untrusted)
        for observer in observers:
            replace = options is None and observer is self._heard
            self.control.register_observer(observer, replace)  # type: ignore[arg-type]
        try:
            if untrusted:
                add_checked(self.control, text, log)
            else:
                self.control.add(text)
            self.control.ground(context=Checks(text))
        except RuntimeError as error:
            messages.append(str(error))
        if messages:
            raise message_error(text, messages[0])
        with self.control.backend() as backend:
            self._shown = {
                symbol: _either(backend, conditions)
                for symbol, conditions in self._heard.conditions.items()
                if [] not in conditions
            }
            self.true: int = backend.add_atom()
            """An atom that is a fact, and the last of gringo's."""
            backend.add_rule([self.true])
        self.top: int = self.true + len(self._heard.sums)
        # clingo's observers also hear what an engine adds, which is no part of the program.
        self._heard.finished = True

    @property
    def special(self) -> str | None:
        """The name of a construct in the program that only clingo can run."""
        return self._heard.special

    def count_rules(self) -> int:
        """Where the rules were not counted, clingo knows their number only once it has solved."""
        if self._kept.count:
            return self._kept.count + len(self._heard.sums)
        return int(self.control.statistics["problem"]["lp"]["rules"])

    def atoms(self, predicate: str, arity: int) -> dict[Arguments, int]:
        number = clingo.SymbolType.Number
        return {
            tuple([a.number if a.type is number else str(a) for a in atom.symbol.arguments]): lit
            for atom in self._of(predicate, arity)
            if (lit := self._literal(atom))
        }

    def listed(self, predicates: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
        return [
            (str(atom.symbol), literal)
            for predicate in predicates
            for atom in self._of(*predicate)
            if (literal := self.true if atom.is_fact else atom.literal)
        ]

    def named(self) -> list[tuple[str, int]]:
        """The text and the literal of every atom."""
        return _listed({atom.symbol: self._literal(atom) for atom in self.control.symbolic_atoms})

    def shown(self) -> list[tuple[str, int]]:
        if not self._selective:
            return self.named()
        return _listed(dict.fromkeys(self._heard.conditions, self.true) | self._shown)

    def objective(self) -> list[list[Term]]:
        return [terms for _, terms in sorted(self._heard.levels.items(), reverse=True)]

    @cached_property
    def program(self) -> GroundProgram:
        rules = list(self._kept.rules)
        sums = {}
        for atom, (choice, head, body) in enumerate(self._heard.sums, self.true + 1):
            sums[atom] = body
            rules.append((choice, head, [atom]))
        if self._heard.externals:
            defined = {atom for _, head, _ in rules for atom in head}
            rules += [
                (value is clingo.TruthValue.Free, [atom], [])
                for atom, value in self._heard.externals.items()
                if atom not in defined
                and value in (clingo.TruthValue.Free, clingo.TruthValue.True_)
            ]
        facts = frozenset(
            head[0] for choice, head, body in rules if not (choice or body) and len(head) == 1
        )
        rules = [rule for rule in rules if rule[0] or facts.isdisjoint(rule[1])]
        return GroundProgram(self.top, facts, rules, sums)

    def _of(self, predicate: str, arity: int) -> Iterator[clingo.SymbolicAtom]:
        name = predicate.removeprefix("-")
        return self.control.symbolic_atoms.by_signature(name, arity, name == predicate)

    def _literal(self, atom: clingo.SymbolicAtom) -> int:
        return atom.literal or (self.true if atom.is_fact else 0)


def _listed(literals: dict[clingo.Symbol, int]) -> list[tuple[str, int]]:
    return [(str(symbol), literal) for symbol, literal in sorted(literals.items()) if literal]


def _either(backend: clingo.Backend, conditions: Sequence[Sequence[int]]) -> int:
    if len(conditions) == 1 and len(conditions[0]) == 1:
        return conditions[0][0]
    atom = backend.add_atom()
    for condition in conditions:
        backend.add_rule([atom], condition)
    return atom
