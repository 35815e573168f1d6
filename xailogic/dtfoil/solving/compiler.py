"""From formulas to a circuit over the atoms of `instances.lp`.

An existential variable becomes an instance. A guarded quantifier is spelled out over the tree's
nodes. A universal one becomes a *promise*: an input that the solver may set, and that is then
checked, and refined by each counterexample.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from xailogic.dtfoil.language.cardinalities import Cardinality, Test
from xailogic.dtfoil.language.formulas import (
    TRUE,
    Determinant,
    Formula,
    HasClass,
    Junction,
    ModelAtom,
    Quantified,
    Tally,
    full,
    named,
    parts_of,
)
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.dtfoil.solving.circuit import OFF, ON, QueryCircuit
from xailogic.dtfoil.solving.namespaces import CONSTANT
from xailogic.dtfoil.solving.nodes import TreeNodes
from xailogic.dtfoil.solving.structure import Structure
from xailogic.features.space import members, spans
from xailogic.solvers import Deadline, Term

Assignment = Mapping[str, Partial]

Values = Mapping[str, Any]
"""What each term stands for: a `Partial`, or the name of an instance of the program."""

_VOCABULARY = {"Full": "full", "Cons": "consistent", "subsumed": "subsumed"}


class Judge(Protocol):
    """What decides the subformulas whose variables have values. `Evaluator` describes it."""

    structure: Structure
    deadline: Deadline

    def nodes(self, model: str) -> TreeNodes: ...

    def holds(self, formula: Formula, values: Assignment) -> bool: ...

    def witness(
        self, claim: Quantified, values: Assignment, closest: bool = False
    ) -> Assignment | None: ...

    def without_quantifiers(self, formula: Quantified) -> Formula | None: ...

    def guarded(self, formula: Quantified, values: Values) -> tuple[Iterator[Partial], Formula]: ...


@dataclass(frozen=True, eq=False)
class Promise:
    """A universal subformula that the solver may assume, until a counterexample is found."""

    formula: Quantified
    values: Values
    closest: bool
    """Whether the best counterexample is a pair of instances that differ little."""
    counterexamples: list[tuple[Partial, ...]] = field(default_factory=list)
    lemmas: list[int] = field(default_factory=list)
    """The literals of the body at those, which the promise implies."""


class Compiler:
    """`outside` chooses, of the formulas about parameters alone, those to evaluate beforehand."""

    def __init__(self, evaluator: Judge, outside: Callable[[Formula], bool]) -> None:
        self._evaluator, self._outside = evaluator, outside
        self._everything = evaluator.structure.everything
        self.circuit = QueryCircuit()
        self.declarations: dict[str, None] = {}
        """The facts that say which instances and relations to ground."""
        self.instances: list[str] = []
        self.parameters: set[str] = set()
        self.inputs: dict[int, tuple[Formula, Values]] = {}
        """The literals that each call fixes, as it does the parameters."""
        self.promises: dict[int, Promise] = {}
        self.supports: dict[int, tuple[bool, Sequence[int]]] = {}
        """For each literal that rests on promises, whether it needs all its parts, and those."""
        self.claimed: dict[str, None] = {}
        """The instances that are said to have a class which only the oracle can confirm."""
        self.sources: dict[int, Formula] = {}
        self._full: set[str] = set()
        self._literals: dict[tuple[Formula, tuple[Any, ...]], int] = {}
        self._opened: set[Formula] = set()

    def declare(self, variables: Iterable[str], body: Formula) -> dict[str, str]:
        """A new instance for each variable of a formula, named after it."""
        instances = {}
        for variable in variables:
            name = self._named(variable)
            self.declarations[f"instance({name})."] = None
            instances[variable] = name
            # A full instance needs neither the oracle nor a second completion.
            if full(variable, self._everything) in parts_of(body):
                self._full.add(name)
                self.circuit.require(self.circuit.atom("full", name))
        return instances

    def _named(self, variable: str) -> str:
        word = variable.partition("′")[0]
        name = word = word if CONSTANT.fullmatch(word) else "v"
        if name in self.instances:
            name = f"{word}({len(self.instances)})"
        self.instances.append(name)
        return name

    def patched(self, base: str, patches: Mapping[int, int]) -> str:
        """An instance that follows another, except on some features, where it has given cells."""
        if not patches:
            return base
        (name,), circuit = self.declare(["patched"], TRUE).values(), self.circuit
        for feature in members(self._everything):
            defined, cell = circuit.atom("defined", name, feature), patches.get(feature)
            if cell is not None:
                circuit.require(self.has(name, feature, cell))
                continue
            alike = circuit.atom("xl_alike", *self._compare(base, name), feature)
            circuit.require(alike, -defined)
            circuit.require(alike, -circuit.atom("defined", base, feature))
        return name

    def has(self, instance: str, feature: int, cell: int) -> int:
        """The literal that an instance gives a feature this cell, or leaves it `UNDEFINED`."""
        if cell == UNDEFINED:
            return -self.circuit.atom("defined", instance, feature)
        return self.circuit.atom("value", instance, feature, cell)

    def literal(self, formula: Formula, values: Values) -> int:
        """A literal that implies the formula, and that can be true wherever the formula is."""
        arguments = tuple([values[term] for term in formula.free])
        instances = [value for value in arguments if isinstance(value, str)]
        if not instances and (not formula.children or self._outside(formula)):
            return ON if self._evaluator.holds(formula, values) else OFF
        if (literal := self._literals.get((formula, arguments))) is None:
            if self.parameters.issuperset(instances) and self._outside(formula):
                self.inputs[literal := self.circuit.input()] = formula, values
            else:
                literal = self._compiled(formula, values)
            self._literals[formula, arguments] = literal
            self.sources.setdefault(literal, formula)
        return literal

    def _compiled(self, formula: Formula, values: Values) -> int:
        self._evaluator.deadline.check()
        if isinstance(formula, Junction):
            parts = (self.literal(part, values) for part in formula.parts)
            return self._join(formula.conjunctive, parts)
        if isinstance(formula, Tally):
            return self._tally(formula, values)
        if isinstance(formula, Determinant):
            return self._quantified(formula.definition, values, closest=True)
        if isinstance(formula, Quantified):
            return self._quantified(formula, values)
        assert isinstance(formula, ModelAtom)
        if isinstance(formula, HasClass):
            return self._class(formula, values[formula.term])
        literal = self._node(formula, values[formula.term])
        return literal if formula.positive else -literal

    def _join(self, conjunctive: bool, literals: Iterable[int]) -> int:
        parts = []
        for literal in literals:
            if literal == (OFF if conjunctive else ON):
                return literal
            parts.append(literal)
        joined = self.circuit.all_of(parts) if conjunctive else self.circuit.any_of(parts)
        resting = dict.fromkeys(b for b in parts if b in self.supports or b in self.promises)
        if resting and joined not in (ON, OFF, *parts):
            plain = [part for part in parts if part not in resting]
            first = [] if conjunctive else [self.circuit.any_of(plain)]
            self.supports[joined] = conjunctive, [*first, *resting]
        return joined

    def _quantified(self, formula: Quantified, values: Values, closest: bool = False) -> int:
        if formula.guard:
            nodes, body = self._evaluator.guarded(formula, values)
            cases = (self.literal(body, {**values, formula.variables[0]: node}) for node in nodes)
            return self._join(formula.universal, cases)
        # One more instance is cheaper than eliminating it, but one for each node or lemma is not.
        repeated = formula.universal or formula in self._opened
        if repeated and (plain := self._evaluator.without_quantifiers(formula)) is not None:
            return self.literal(plain, values)
        if formula.universal:
            self.promises[literal := self.circuit.input()] = Promise(formula, values, closest)
            return literal
        self._opened.add(formula)
        return self.literal(
            formula.body, {**values, **self.declare(formula.variables, formula.body)}
        )

    def _class(self, formula: ModelAtom, instance: str) -> int:
        structure = self._evaluator.structure.of(formula.model)
        prefix = structure.namespace.prefix
        self.declarations[f"{prefix}xl_asked({instance})."] = None
        if instance not in self._full and not structure.by_paths:
            if formula.positive:
                self.claimed[instance] = None
            else:
                self.declarations[f"{prefix}xl_denied({instance})."] = None
        literal = self.circuit.atom(f"{prefix}class", instance, formula.about)
        return literal if formula.positive else -literal

    def _node(self, formula: ModelAtom, instance: str) -> int:
        """An instance follows one path for as long as it can, and a node's defines nothing else."""
        circuit, tree, follows = self.circuit, self._evaluator.nodes(formula.model), [ON]
        used: list[list[int]] = [[] for _ in members(self._everything)]
        for parent, feature, cell in tree.steps.values():
            follows.append(circuit.all_of([follows[parent], self.has(instance, feature, cell)]))
            used[feature].append(follows[-1])
        reaches = circuit.any_of(follows[node] for node in members(tree.kinds[formula.about]))
        unused = (self.has(instance, feature, UNDEFINED) for feature in members(self._everything))
        exact = (circuit.any_of([free, *steps]) for free, steps in zip(unused, used, strict=True))
        return circuit.all_of([reaches, *exact])

    def _tally(self, tally: Tally, values: Values) -> int:
        if all(isinstance(values[term], str) for term in tally.terms) and not tally.modulus:
            for sign, formula in ((1, tally), (-1, tally.negation)):
                name, arguments = named(formula, self._everything) or ("", ())
                if name in _VOCABULARY:
                    instances = [values[term] for term in arguments]
                    if len(instances) == 2:
                        self._compare(*instances)
                    return sign * self.circuit.atom(_VOCABULARY[name], *instances)
        terms, at_least = self.terms(tally.counts, values), self.circuit.at_least
        if not tally.modulus:
            return at_least(terms, tally.bound)
        amounts = filter(tally.met_by, range(sum(weight for weight, _ in terms) + 1))
        return self.circuit.any_of(
            self.circuit.all_of([at_least(terms, amount), -at_least(terms, amount + 1)])
            for amount in amounts
        )

    def terms(self, counts: Iterable[Cardinality], values: Values) -> list[Term]:
        """A sum of counts as weighted literals."""
        terms = []
        for tests, features, weight in counts:
            self._evaluator.deadline.check()
            open_tests = []
            for test in tests:
                if isinstance(values[test.term], str) or isinstance(values.get(test.other), str):
                    open_tests.append(test)
                else:
                    features = test.among(features, values)
            if not open_tests:
                terms.append((weight * features.bit_count(), ON))
                continue
            for feature in members(features):
                passed = [self._test(test, feature, values) for test in open_tests]
                terms.append(
                    (weight, passed[0] if len(passed) == 1 else self.circuit.all_of(passed))
                )
        return terms

    def _test(self, test: Test, feature: int, values: Values) -> int:
        circuit, first, second = self.circuit, values[test.term], values.get(test.other, "")
        if not isinstance(first, str):
            first, second = second, first
        if isinstance(second, Partial):
            cell = second.cells[feature]
            literal = OFF if cell == UNDEFINED else circuit.atom("value", first, feature, cell)
        elif second:
            literal = circuit.atom("xl_alike", *self._compare(first, second), feature)
        elif test.cells == -1:
            literal = circuit.atom("defined", first, feature)
        else:
            literal = circuit.any_of(self._between(first, feature, *s) for s in spans(test.cells))
        return literal if test.expected else -literal

    def _between(self, instance: str, feature: int, first: int, end: int) -> int:
        if end == first + 1:
            return self.has(instance, feature, first)
        start, past = (self.circuit.atom("xl_from", instance, feature, c) for c in (first, end))
        return self.circuit.all_of([-self.has(instance, feature, UNDEFINED), start, -past])

    def _compare(self, first: str, second: str) -> tuple[str, str]:
        self.declarations[f"xl_compared({first},{second})."] = None
        return first, second


def filled(
    values: Values, instances: Mapping[Any, Partial], formula: Formula
) -> dict[str, Partial]:
    """The terms of a formula, with each instance's name replaced by its value."""
    return {term: instances.get(values[term], values[term]) for term in formula.terms}
