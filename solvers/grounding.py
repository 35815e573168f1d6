"""Ground a program with gringo, once, and keep what the engines need to know of the result.

gringo reports each ground statement to *observers*, by calling those of their methods that exist.
Each such call is slow, so there are three observers, and only those that are needed are registered.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache

import clingo
from clingo._internal import _ffi, _lib  # type: ignore[attr-defined]

from xailogic.errors import LimitError, QueryError
from xailogic.solvers.constraints import AtLeast
from xailogic.solvers.interface import Arguments, Term
from xailogic.solvers.overflow import Checks, add_checked
from xailogic.solvers.program import GroundProgram, GroundRule
from xailogic.solvers.screening import message_error, screen

MAX_RULES = 1_000_000
"""How many ground rules a user's program may have."""
RULES_PER_LINE = 10
"""How many more it may have for each line of its text, which includes a model's facts."""


class _Listener:
    """Observes the rarer kinds of statement: sums, objectives, shown terms and externals.

    `special` names a construct that only clingo can run, if one was seen.
    """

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
        """Keep a weight rule, or refuse it if its weights do not fit in 32 bits."""
        # gringo makes all weights positive, so a negative one has already wrapped around.
        weights = [weight for _, weight in body]
        if sum(weights) >= 2**31 or min(weights, default=0) < 0:
            raise QueryError(
                "the weights of an aggregate total 2^31 or more, past gringo's 32-bit integers;"
                " scale them down"
            )
        self.sums.append(
            (choice, head, AtLeast([(weight, literal) for literal, weight in body], bound))
        )

    def minimize(self, priority: int, literals: Sequence[tuple[int, int]]) -> None:
        if not self.finished:
            self.levels.setdefault(priority, []).extend(
                (weight, literal) for literal, weight in literals
            )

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
    """Observes the shown atoms, which is needed only if the program has a `#show` statement."""

    def __init__(self, listener: _Listener) -> None:
        self._listener = listener

    def output_atom(self, symbol: clingo.Symbol, atom: int) -> None:
        self._listener.output_term(symbol, [atom] if atom else [])


class _Rules:
    """Observes the ordinary rules, to count them against a limit and to keep them if asked."""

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
    """A program that has been grounded, with its atoms and either its rules or a loaded clingo.

    With `options`, which are clingo's, `control` holds the program ready to solve. Without them, or
    with `keep_rules`, the rules are kept for `program`. An `untrusted` program has its ground size
    limited and its arithmetic checked. Any message from gringo raises `QueryError`.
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
        if self._selective:
            observers.append(_ShownAtoms(self._heard))
        if keep_rules or untrusted:
            observers.append(self._kept)
        for observer in observers:
            # An observer that replaces the solver keeps the program from being loaded into it.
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
            """An atom that is always true. It is the last that gringo knows."""
            backend.add_rule([self.true])
        self.top: int = self.true + len(self._heard.sums)
        """The last atom, after one more for the body of each weight rule."""
        # clingo's observers also hear what an engine adds, which is no part of the program.
        self._heard.finished = True

    @property
    def special(self) -> str | None:
        """The name of a construct in the program that only clingo can run."""
        return self._heard.special

    def count_rules(self) -> int:
        """Return the number of ground rules. Unless they were observed, it is 0 until a search."""
        if self._kept.count:
            return self._kept.count + len(self._heard.sums)
        return int(self.control.statistics["problem"]["lp"]["rules"])

    def atoms(self, predicate: str, arity: int) -> dict[Arguments, int]:
        """Return the literal of each atom of a predicate, by the atom's arguments."""
        literals: dict[Arguments, int] = {}
        for symbol, literal in _symbols_and_literals(self.control, predicate, arity, self.true):
            if literal:
                literals[_arguments(symbol)] = literal
        return literals

    def listed(self, predicates: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
        """Return the text and literal of each atom of some predicates. Facts share a literal."""
        return [
            (str(atom.symbol), literal)
            for predicate in predicates
            for atom in self._of(*predicate)
            if (literal := self.true if atom.is_fact else atom.literal)
        ]

    def named(self) -> list[tuple[str, int]]:
        """Return the text and the literal of every atom."""
        return _listed({atom.symbol: self._literal(atom) for atom in self.control.symbolic_atoms})

    def shown(self) -> list[tuple[str, int]]:
        """Return the text and the literal of all that is shown. Without `#show`, every atom is."""
        if not self._selective:
            return self.named()
        return _listed(dict.fromkeys(self._heard.conditions, self.true) | self._shown)

    def objective(self) -> list[list[Term]]:
        """Return the terms of the `#minimize` statements, for each priority from the highest."""
        return [terms for _, terms in sorted(self._heard.levels.items(), reverse=True)]

    def priorities(self) -> list[int]:
        """Return the priority of each level of the objective, from the highest."""
        return sorted(self._heard.levels, reverse=True)

    @cached_property
    def program(self) -> GroundProgram:
        """The kept rules as plain values, with sums named by atoms and externals made rules."""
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
        # Unless it is a choice, a rule with a fact in its head says nothing more.
        rules = [
            (choice, head, body) for choice, head, body in rules if choice or facts.isdisjoint(head)
        ]
        return GroundProgram(self.top, facts, rules, sums)

    def _of(self, predicate: str, arity: int) -> Iterator[clingo.SymbolicAtom]:
        """Return the atoms of a predicate, whose name may start with a classical negation."""
        name = predicate.removeprefix("-")
        return self.control.symbolic_atoms.by_signature(name, arity, name == predicate)

    def _literal(self, atom: clingo.SymbolicAtom) -> int:
        """Return an atom's literal, or 0 if it can never be true."""
        return atom.literal or (self.true if atom.is_fact else 0)


def _symbols_and_literals(
    control: clingo.Control, predicate: str, arity: int, true: int
) -> Iterator[tuple[int, int]]:
    """Yield the raw symbol and the literal of each atom of a predicate. A false atom's is 0.

    This goes through clingo's C interface, which is several times quicker than its classes.
    """
    name, atoms = predicate.removeprefix("-"), control.symbolic_atoms._rep
    signature, place = _ffi.new("clingo_signature_t*"), _ffi.new("clingo_symbolic_atom_iterator_t*")
    symbol, literal = _ffi.new("clingo_symbol_t*"), _ffi.new("clingo_literal_t*")
    flag = _ffi.new("bool*")
    _lib.clingo_signature_create(name.encode(), arity, name == predicate, signature)
    _lib.clingo_symbolic_atoms_begin(atoms, signature, place)
    while _lib.clingo_symbolic_atoms_is_valid(atoms, place[0], flag) and flag[0]:
        _lib.clingo_symbolic_atoms_symbol(atoms, place[0], symbol)
        _lib.clingo_symbolic_atoms_literal(atoms, place[0], literal)
        if not literal[0] and _lib.clingo_symbolic_atoms_is_fact(atoms, place[0], flag) and flag[0]:
            literal[0] = true
        yield symbol[0], literal[0]
        _lib.clingo_symbolic_atoms_next(atoms, place[0], place)


@lru_cache(2**17)
def _arguments(symbol: int) -> Arguments:
    """Return the arguments of a raw symbol. clingo never frees one, so they can be remembered."""
    number, terms = clingo.SymbolType.Number, clingo.Symbol(symbol).arguments  # type: ignore[no-untyped-call]
    return tuple([term.number if term.type is number else str(term) for term in terms])


def _listed(literals: dict[clingo.Symbol, int]) -> list[tuple[str, int]]:
    return [(str(symbol), literal) for symbol, literal in sorted(literals.items()) if literal]


def _either(backend: clingo.Backend, conditions: Sequence[Sequence[int]]) -> int:
    """Return a literal that is true where any one of some conjunctions is."""
    if len(conditions) == 1 and len(conditions[0]) == 1:
        return conditions[0][0]
    atom = backend.add_atom()
    for condition in conditions:
        backend.add_rule([atom], condition)
    return atom
