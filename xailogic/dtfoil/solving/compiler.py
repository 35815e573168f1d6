"""Compile formulas to a circuit over the atoms of `instances.lp`.

An existential variable becomes an instance of that program. A guarded quantifier is spelled out
over the tree's nodes. A universal one becomes an *abstraction*: an input that the solver may set
freely, which `cegar` then checks and refines by counterexamples.

A *guarded* quantifier is one that ranges only over those nodes, as in `exists y: Leaf(y) and
...`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from xailogic.dtfoil.language.cardinalities import Cardinality, Test
from xailogic.dtfoil.language.formulas import (
    TRUE,
    CountConstraint,
    Determinant,
    Formula,
    HasClass,
    Junction,
    ModelAtom,
    Quantified,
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
"""The partial instance that each of some terms stands for."""

Values = Mapping[str, Any]
"""What each term stands for: a `Partial` if it is known, or else the name of an instance."""

_VOCABULARY = {"Full": "full", "Cons": "consistent", "subsumed": "subsumed"}
"""The predicates that `instances.lp` defines itself, with the names that they have there."""


class FormulaChecker(Protocol):
    """Decides the subformulas whose variables all have values, as `Evaluator` documents."""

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
class Abstraction:
    """A universal subformula that the solver may assume, until a counterexample is found."""

    formula: Quantified
    values: Values
    closest: bool
    """Whether the best counterexample is a pair of instances that differ little."""
    counterexamples: list[tuple[Partial, ...]] = field(default_factory=list)
    lemmas: list[int] = field(default_factory=list)
    """The literal of the body at each counterexample. The abstraction implies them all."""


class Compiler:
    """Builds one circuit, and collects the facts that declare its instances.

    `outside` says of a formula that mentions only known terms and parameters whether to evaluate it
    before each call, instead of compiling it.
    """

    def __init__(self, evaluator: FormulaChecker, outside: Callable[[Formula], bool]) -> None:
        self._evaluator, self._outside = evaluator, outside
        self._everything = evaluator.structure.everything
        self.circuit = QueryCircuit()
        self.declarations: dict[str, None] = {}
        """The facts that say which instances and relations to ground."""
        self.instances: list[str] = []
        self.parameters: set[str] = set()
        """The instances that each call fixes by assumptions."""
        self.inputs: dict[int, tuple[Formula, Values]] = {}
        """For each input that is fixed before a call, its formula and that formula's terms."""
        self.abstractions: dict[int, Abstraction] = {}
        """The abstraction that each of these inputs stands for."""
        self.supports: dict[int, tuple[bool, Sequence[int]]] = {}
        """For each gate over abstractions, whether it needs all of its parts, and those parts.

        Following these from the roots finds the abstractions on which a solution relies.
        """
        self.claimed: dict[str, None] = {}
        """The instances that are said to have a class which only the oracle can confirm."""
        self.sources: dict[int, Formula] = {}
        """The formula that each literal was made for, for the comments of an exported file."""
        self._full: set[str] = set()
        self._literals: dict[tuple[Formula, tuple[Any, ...]], int] = {}
        self._opened: set[Formula] = set()
        """The existential formulas for which instances have already been declared."""

    def declare(
        self, variables: Iterable[str], body: Formula, values: Values | None = None
    ) -> dict[str, str]:
        """Declare a new instance for each variable of a formula, and return their names.

        `values` says what the formula's other terms stand for, which a subclass may use.
        """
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
        """Return an unused name for a variable's instance, as close to its own as ASP allows."""
        word = variable.partition("′")[0]
        name = word = word if CONSTANT.fullmatch(word) else "v"
        if name in self.instances:
            name = f"{word}({len(self.instances)})"
        self.instances.append(name)
        return name

    def patched(self, base: str, patches: Mapping[int, int]) -> str:
        """Declare an instance that equals `base`, except for the cells that `patches` gives."""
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
        """Return the literal that an instance gives a feature this cell, or `UNDEFINED`."""
        if cell == UNDEFINED:
            return -self.circuit.atom("defined", instance, feature)
        return self.circuit.atom("value", instance, feature, cell)

    def literal(self, formula: Formula, values: Values) -> int:
        """Return a literal that implies the formula, and can be true wherever the formula is."""
        arguments = tuple([values[term] for term in formula.free])
        instances = [value for value in arguments if isinstance(value, str)]
        if not instances and (not formula.children or self._outside(formula)):
            return ON if self._evaluator.holds(formula, values) else OFF
        if (literal := self._literals.get((formula, arguments))) is None:
            if self.parameters.issuperset(instances) and self._outside(formula):
                literal = self.circuit.input()
                self.inputs[literal] = formula, values
            else:
                literal = self._compiled(formula, values)
            self._literals[formula, arguments] = literal
            self.sources.setdefault(literal, formula)
        return literal

    def _compiled(self, formula: Formula, values: Values) -> int:
        """Build the gates of a formula according to its kind."""
        self._evaluator.deadline.check()
        if isinstance(formula, Junction):
            parts = (self.literal(part, values) for part in formula.parts)
            return self._join(formula.conjunctive, parts)
        if isinstance(formula, CountConstraint):
            return self._constraint(formula, values)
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
        """Build a conjunction or a disjunction of literals, and stop at one that settles it."""
        parts = []
        for literal in literals:
            if literal == (OFF if conjunctive else ON):
                return literal
            parts.append(literal)
        joined = self.circuit.all_of(parts) if conjunctive else self.circuit.any_of(parts)
        to_check = dict.fromkeys(p for p in parts if p in self.supports or p in self.abstractions)
        if to_check and joined not in (ON, OFF, *parts):
            certain = [part for part in parts if part not in to_check]
            # A disjunction relies on its first true part, so the parts that need no check lead.
            first = [] if conjunctive else [self.circuit.any_of(certain)]
            self.supports[joined] = conjunctive, [*first, *to_check]
        return joined

    def _quantified(self, formula: Quantified, values: Values, closest: bool = False) -> int:
        """Compile a quantifier, by spelling it out, eliminating, abstracting or declaring it."""
        if formula.guard:
            nodes, body = self._evaluator.guarded(formula, values)
            cases = (self.literal(body, {**values, formula.variables[0]: node}) for node in nodes)
            return self._join(formula.universal, cases)
        # One more instance is cheaper than eliminating it, but one for each node or lemma is not.
        repeated = formula.universal or formula in self._opened
        if (
            repeated
            and (quantifier_free := self._evaluator.without_quantifiers(formula)) is not None
        ):
            return self.literal(quantifier_free, values)
        if formula.universal:
            literal = self.circuit.input()
            self.abstractions[literal] = Abstraction(formula, values, closest)
            return literal
        self._opened.add(formula)
        declared = self.declare(formula.variables, formula.body, values)
        return self.literal(formula.body, {**values, **declared})

    def _class(self, formula: ModelAtom, instance: str) -> int:
        """Return the literal for a class atom, and ask the program to define that atom."""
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
        """Return the literal that an instance is that of a node.

        It is if it follows the path to a node of the right kind, and defines no feature off its
        path.
        """
        circuit, tree, follows = self.circuit, self._evaluator.nodes(formula.model), [ON]
        steps_on_feature: list[list[int]] = [[] for _ in members(self._everything)]
        for parent, feature, cell in tree.steps.values():
            follows.append(circuit.all_of([follows[parent], self.has(instance, feature, cell)]))
            steps_on_feature[feature].append(follows[-1])
        reaches = circuit.any_of(follows[node] for node in members(tree.kinds[formula.about]))
        unused = (self.has(instance, feature, UNDEFINED) for feature in members(self._everything))
        exact = (
            circuit.any_of([free, *steps])
            for free, steps in zip(unused, steps_on_feature, strict=True)
        )
        return circuit.all_of([reaches, *exact])

    def _constraint(self, constraint: CountConstraint, values: Values) -> int:
        """Compile a count constraint, as an atom of the vocabulary or else as a sum."""
        if (
            all(isinstance(values[term], str) for term in constraint.terms)
            and not constraint.modulus
        ):
            for sign, formula in ((1, constraint), (-1, constraint.negation)):
                name, arguments = named(formula, self._everything) or ("", ())
                if name in _VOCABULARY:
                    instances = [values[term] for term in arguments]
                    if len(instances) == 2:
                        self._compare(*instances)
                    return sign * self.circuit.atom(_VOCABULARY[name], *instances)
        terms, at_least = self.terms(constraint.counts, values), self.circuit.at_least
        if not constraint.modulus:
            return at_least(terms, constraint.bound)
        amounts = filter(constraint.met_by, range(sum(weight for weight, _ in terms) + 1))
        return self.circuit.any_of(
            self.circuit.all_of([at_least(terms, amount), -at_least(terms, amount + 1)])
            for amount in amounts
        )

    def terms(self, counts: Iterable[Cardinality], values: Values) -> list[Term]:
        """Write a sum of counts as weighted literals. Tests of known terms are decided now."""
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
        """Return the literal that one feature passes a test."""
        circuit, first, second = self.circuit, values[test.term], values.get(test.other, "")
        if not isinstance(first, str):
            first, second = second, first
        if isinstance(second, Partial):
            cell = second.cells[feature]
            literal = OFF if cell == UNDEFINED else self.has(first, feature, cell)
        elif second:
            literal = circuit.atom("xl_alike", *self._compare(first, second), feature)
        elif test.cells == -1:
            literal = circuit.atom("defined", first, feature)
        else:
            literal = circuit.any_of(self._between(first, feature, *s) for s in spans(test.cells))
        return literal if test.expected else -literal

    def _between(self, instance: str, feature: int, first: int, end: int) -> int:
        """Return the literal that a feature has a cell in `range(first, end)`."""
        if end == first + 1:
            return self.has(instance, feature, first)
        start, past = (self.circuit.atom("xl_from", instance, feature, c) for c in (first, end))
        return self.circuit.all_of([-self.has(instance, feature, UNDEFINED), start, -past])

    def _compare(self, first: str, second: str) -> tuple[str, str]:
        """Ask the program to ground the relations between two instances, and return the pair."""
        self.declarations[f"xl_compared({first},{second})."] = None
        return first, second


def filled(
    values: Values, instances: Mapping[Any, Partial], formula: Formula
) -> dict[str, Partial]:
    """Return the value of each term of a formula, looking up those that are instances' names."""
    return {term: instances.get(values[term], values[term]) for term in formula.terms}
