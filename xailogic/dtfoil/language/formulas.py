"""Formulas in negation normal form, and the constructors that simplify them as they are built.

Formulas are hash-consed: equal ones are the same object, so comparing, hashing and sharing them
cost nothing. A *term* is the name of a variable, or the text of a constant such as `[1, 0, _]`. A
*guarded* quantifier ranges only over the instances of a tree's nodes.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

from xailogic.backends.oracle import FeatureSet
from xailogic.dtfoil.language.cardinalities import (
    Cardinality,
    Test,
    alike,
    clashes,
    merged,
    scaled,
    surplus,
    total,
)
from xailogic.dtfoil.language.partials import Partial
from xailogic.errors import LimitError
from xailogic.features.space import CellSet
from xailogic.models.alignment import MAIN_MODEL

MAX_DEPTH = 150
"""The deepest that a formula may nest once its definitions are expanded."""

Made = TypeVar("Made", bound="Formula")
_MADE: "WeakValueDictionary[Hashable, Formula]" = WeakValueDictionary()


def is_constant(term: str) -> bool:
    """Say whether a term is a constant, and not a variable."""
    return term.startswith("[")


@dataclass(frozen=True, eq=False)
class Formula:
    """The base of all formulas. Build one with `of`, or with the functions of this module."""

    @classmethod
    def of(cls: type[Made], *values: Any) -> Made:
        """Return the one formula of this class that has these fields."""
        made = cls(*values)
        if made.depth > MAX_DEPTH:
            raise LimitError(f"the expanded formula nests more than {MAX_DEPTH} levels deep")
        key: tuple[Any, ...] = (cls, *(getattr(made, field.name) for field in fields(made)))
        return cast(Made, _MADE.setdefault(key, made))

    @property
    def children(self) -> tuple["Formula", ...]:
        return ()

    @cached_property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        """The formula's constants and free variables, sorted."""
        return tuple(sorted({term for child in self.children for term in child.terms}))

    @cached_property
    def free(self) -> tuple[str, ...]:
        """The formula's free variables, sorted."""
        return tuple(term for term in self.terms if not is_constant(term))

    @cached_property
    def atomic(self) -> bool:
        """Whether the formula never looks at a model, which is the paper's sense of "atomic"."""
        return all(child.atomic for child in self.children)

    @cached_property
    def negation(self) -> "Formula":
        """The formula's negation, in negation normal form."""
        raise NotImplementedError

    def walk(self) -> Iterator["Formula"]:
        """Yield the formula and each of its subformulas, once."""
        seen, waiting = {self}, [self]
        while waiting:
            formula = waiting.pop()
            yield formula
            new = [child for child in formula.children if child not in seen]
            seen.update(new)
            waiting += reversed(new)


@dataclass(frozen=True, eq=False)
class Junction(Formula):
    """A conjunction or a disjunction. With no parts, these are `TRUE` and `FALSE`."""

    conjunctive: bool
    parts: tuple[Formula, ...]

    @property
    def children(self) -> tuple[Formula, ...]:
        return self.parts

    @cached_property
    def negation(self) -> Formula:
        return Junction.of(not self.conjunctive, tuple([part.negation for part in self.parts]))


TRUE, FALSE = Junction.of(True, ()), Junction.of(False, ())


@dataclass(frozen=True, eq=False)
class CountConstraint(Formula):
    """A constraint on a sum of counts of features: the sum is at least `bound`.

    With a modulus, it says instead that the sum leaves the remainder `bound`. Every predicate that
    compares instances is such a constraint. For example, `x <= y` says that the number of features
    which `x` defines, and on which `y` is not alike, is zero.
    """

    counts: tuple[Cardinality, ...]
    bound: int
    modulus: int = 0
    positive: bool = True
    """With a modulus, False turns the constraint into "leaves any other remainder"."""

    @cached_property
    def terms(self) -> tuple[str, ...]:
        named = {term for count in self.counts for test in count.tests for term in test[:2]}
        return tuple(sorted(named - {""}))

    @cached_property
    def negation(self) -> Formula:
        if not self.modulus:
            return at_least(scaled(self.counts, -1), 1 - self.bound)
        return CountConstraint.of(self.counts, self.bound, self.modulus, not self.positive)

    @cached_property
    def forbids(self) -> bool:
        """Whether the constraint says only that no feature passes the tests of its counts."""
        return not self.modulus and not self.bound and all(c.weight < 0 for c in self.counts)

    def holds(self, values: Mapping[str, Partial]) -> bool:
        """Evaluate the constraint, given each term's partial instance."""
        return bool(self.met_by(total(self.counts, values)))

    def met_by(self, amount: Any) -> Any:
        """Say whether a value of the sum meets the constraint. The value may be a term of Z3's."""
        if not self.modulus:
            return amount >= self.bound
        rest = amount % self.modulus
        return rest == self.bound if self.positive else rest != self.bound


@dataclass(frozen=True, eq=False)
class ModelAtom(Formula):
    """An atom that asks a model about one instance, or with `positive` false its negation."""

    term: str
    about: Any
    positive: bool = True
    model: str = MAIN_MODEL
    """The name that the model is bound to, if it is not the `Explainer`'s own."""

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return (self.term,)

    @cached_property
    def atomic(self) -> bool:
        return False

    @cached_property
    def negation(self) -> Formula:
        return self.of(self.term, self.about, not self.positive, self.model)


class HasClass(ModelAtom):
    """The atom that every completion of the term has the class whose index is `about`."""


class IsNode(ModelAtom):
    """The atom that the term is the instance of a node of the kind `about`, such as "Leaf"."""


class Determinant(ModelAtom):
    """The atom `DFS`: the features that the term defines fix the class, whatever their values.

    `about` holds the set of all features, and the number of classes.
    """

    @cached_property
    def definition(self) -> "Quantified":
        """The same as a formula: no two full instances that agree there differ in class."""
        features, classes = self.about
        p, q = f"p′{self.term}", f"q′{self.term}"
        apart = Cardinality((Test(self.term), *clashes(p, q, features)[0].tests), features)
        labels = (
            all_of([HasClass.of(p, c, True, self.model), HasClass.of(q, c, False, self.model)])
            for c in range(classes)
        )
        pair = all_of([full(p, features), full(q, features), none([apart]), any_of(labels)])
        return Quantified.of(self.positive, (p, q), pair.negation if self.positive else pair)


@dataclass(frozen=True, eq=False)
class Quantified(Formula):
    """A quantifier. With a guard, its one variable ranges over the nodes that satisfy the guard."""

    universal: bool
    variables: tuple[str, ...]
    body: Formula
    guard: IsNode | None = None

    @property
    def children(self) -> tuple[Formula, ...]:
        return (self.body,)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(term for term in self.body.terms if term not in self.variables)

    @cached_property
    def atomic(self) -> bool:
        return not self.guard and self.body.atomic

    @cached_property
    def negation(self) -> "Quantified":
        return Quantified.of(not self.universal, self.variables, self.body.negation, self.guard)


def parts_of(formula: Formula, conjunctive: bool = True) -> tuple[Formula, ...]:
    """Return a formula's conjuncts, or with `conjunctive` false its disjuncts."""
    if isinstance(formula, Junction) and formula.conjunctive == conjunctive:
        return formula.parts
    return (formula,)


def pieces(formula: Formula) -> set[Formula]:
    """Return the atoms and quantified formulas of which a formula is a Boolean combination."""
    seen, waiting = {formula}, [formula]
    while waiting:
        if isinstance(part := waiting.pop(), Junction):
            waiting += [child for child in part.parts if child not in seen]
            seen.update(part.parts)
    return {part for part in seen if not isinstance(part, Junction)}


def junction(conjunctive: bool, parts: Iterable[Formula]) -> Formula:
    """Build a conjunction or a disjunction, flattened and without redundant parts."""
    flat = dict.fromkeys([piece for part in parts for piece in parts_of(part, conjunctive)])
    settled = FALSE if conjunctive else TRUE
    if settled in flat or any(not part.children and part.negation in flat for part in flat):
        return settled
    # Of several bounds on one sum, one decides.
    kept: dict[object, Formula] = {}
    for part in flat:
        if isinstance(part, CountConstraint) and not part.modulus:
            rival = cast(CountConstraint, kept.get(part.counts, part))
            kept[part.counts] = part if (part.bound > rival.bound) == conjunctive else rival
        else:
            kept[part] = part
    remaining = tuple(kept.values())
    return remaining[0] if len(remaining) == 1 else Junction.of(conjunctive, remaining)


def all_of(parts: Iterable[Formula]) -> Formula:
    """Build a simplified conjunction."""
    return junction(True, parts)


def any_of(parts: Iterable[Formula]) -> Formula:
    """Build a simplified disjunction."""
    return junction(False, parts)


def equivalence(parts: list[Formula]) -> Formula:
    """Build a chain of `<->`. It is associative, so halving it keeps the result shallow."""
    if len(parts) == 1:
        return parts[0]
    left, right = equivalence(parts[: len(parts) // 2]), equivalence(parts[len(parts) // 2 :])
    return any_of([all_of([left, right]), all_of([left.negation, right.negation])])


def exists(variables: Iterable[str], body: Formula) -> Formula:
    """Build an existential formula, with the quantifier over as little as possible.

    Unused variables are dropped, conjuncts that mention no variable move outside, and a conjunct
    such as `Leaf(y)` becomes the guard of its variable.
    """
    unguarded = []
    for variable in reversed([name for name in dict.fromkeys(variables) if name in body.terms]):
        parts = parts_of(body)
        guards = [p for p in parts if isinstance(p, IsNode) and p.positive and p.term == variable]
        if not guards:
            unguarded.append(variable)
            continue
        inside = all_of(p for p in parts if variable in p.terms and p is not guards[0])
        guarded = Quantified.of(False, (variable,), inside, guards[0])
        body = all_of([*(part for part in parts if variable not in part.terms), guarded])
    inner = [part for part in parts_of(body) if not set(unguarded).isdisjoint(part.terms)]
    if not inner:
        return body
    outer = [part for part in parts_of(body) if set(unguarded).isdisjoint(part.terms)]
    return all_of([*outer, Quantified.of(False, tuple(reversed(unguarded)), all_of(inner))])


def given(formula: Formula, facts: Iterable[Formula]) -> Formula:
    """Simplify a formula on the assumption that some other formulas hold."""
    known: dict[Formula, Formula] = {}
    for fact in facts:
        known[fact], known[fact.negation] = TRUE, FALSE

    def reduce(part: Formula) -> Formula:
        if part not in known and isinstance(part, Junction):
            known[part] = junction(part.conjunctive, [reduce(child) for child in part.parts])
        return known.get(part, part)

    return reduce(formula)


def in_context(formula: Formula) -> Formula:
    """Simplify each conjunct of a formula by the atoms among the other conjuncts."""
    atoms = [part for part in parts_of(formula) if not isinstance(part, Junction)]
    return all_of([*atoms, given(formula, atoms)])


def at_least(counts: Iterable[Cardinality], bound: int) -> Formula:
    """Build the constraint that a sum of counts is at least the bound."""
    counts = merged(counts)
    if bound <= 0 and all(count.weight > 0 for count in counts):
        return TRUE
    if bound > 0 and all(count.weight < 0 for count in counts):
        return FALSE
    return CountConstraint.of(counts, bound)


def none(counts: Iterable[Cardinality]) -> Formula:
    """Build the constraint that each of these counts is zero."""
    return at_least(scaled(counts, -1), 0)


def compared(counts: Iterable[Cardinality], operator: str, bound: int) -> Formula:
    """Build a comparison of a sum of counts with a number, by any of the six operators."""
    counts = tuple(counts)
    over, under = at_least(counts, bound + 1), at_least(counts, bound).negation
    if operator in ("=", "!="):
        differs = any_of([under, over])
        return differs if operator == "!=" else differs.negation
    return {"<": under, ">": over, "<=": over.negation, ">=": under.negation}[operator]


def full(term: str, features: FeatureSet) -> Formula:
    """Build the formula that a term defines all of these features."""
    return none([Cardinality((Test(term, expected=False),), features)])


def subsumed(first: str, second: str, features: FeatureSet) -> Formula:
    """Build `first <= second`: the second has every cell that the first has on these features."""
    return none([Cardinality((Test(first), alike(first, second, False)), features)])


def properly_subsumed(first: str, second: str, features: FeatureSet) -> Formula:
    """Build `first < second`: the first is subsumed by the second, and is not equal to it."""
    return all_of([subsumed(first, second, features), subsumed(second, first, features).negation])


def equal(first: str, second: str, features: FeatureSet) -> Formula:
    """Build the formula that two terms are the same on these features."""
    return all_of([subsumed(first, second, features), subsumed(second, first, features)])


def consistent(first: str, second: str, features: FeatureSet) -> Formula:
    """Build `Cons`: the two terms define none of these features differently."""
    return none(clashes(first, second, features))


def same_undefined(first: str, second: str, features: FeatureSet) -> Formula:
    """Build `SUF`: the two terms leave the same ones of these features undefined."""
    return none([*surplus(first, second, features), *surplus(second, first, features)])


def within(term: str, feature: int, cells: CellSet = -1) -> Formula:
    """Build the formula that a term gives the feature one of these cells; by default, any."""
    return at_least([Cardinality((Test(term, cells=cells),), 1 << feature)], 1) if cells else FALSE


PREDICATES: Mapping[str, tuple[int, Callable[..., Formula]]] = {
    "Full": (1, full),
    "Cons": (2, consistent),
    "SUF": (2, same_undefined),
    "subsumed": (2, subsumed),
}
"""The count constraints that have names, each with its number of arguments and its builder."""


def named(constraint: Formula, features: FeatureSet) -> tuple[str, tuple[str, ...]] | None:
    """Return the name and the arguments of the predicate that a formula is, if it is one."""
    if not isinstance(constraint, CountConstraint) or any(
        count.features != features for count in constraint.counts
    ):
        return None
    for name, (arity, build) in PREDICATES.items():
        if len(constraint.terms) != arity:
            continue
        for terms in (constraint.terms, constraint.terms[::-1]):
            if build(*terms, features) is constraint:
                return name, terms
    return None
