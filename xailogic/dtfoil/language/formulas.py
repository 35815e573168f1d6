"""Formulas in negation normal form, and the simplifier that builds them.

Equal formulas are one object, so comparing, hashing and sharing them cost nothing. A term is the
name of a variable, or the text of a constant such as `[1, 0, _]`.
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

MAX_DEPTH = 150
"""How deeply a formula may nest once its definitions are expanded."""

Made = TypeVar("Made", bound="Formula")
_MADE: "WeakValueDictionary[Hashable, Formula]" = WeakValueDictionary()


def is_constant(term: str) -> bool:
    return term.startswith("[")


@dataclass(frozen=True, eq=False)
class Formula:
    @classmethod
    def of(cls: type[Made], *values: Any) -> Made:
        """The one formula with these fields."""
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
        """Its constants and free variables."""
        return tuple(sorted({term for child in self.children for term in child.terms}))

    @cached_property
    def free(self) -> tuple[str, ...]:
        return tuple(term for term in self.terms if not is_constant(term))

    @cached_property
    def atomic(self) -> bool:
        """Whether it never looks at the model, which is the paper's sense of the word."""
        return all(child.atomic for child in self.children)

    @cached_property
    def negation(self) -> "Formula":
        raise NotImplementedError

    def walk(self) -> Iterator["Formula"]:
        """Each of its subformulas, once."""
        seen, waiting = {self}, [self]
        while waiting:
            yield (formula := waiting.pop())
            new = [child for child in formula.children if child not in seen]
            seen.update(new)
            waiting += reversed(new)


@dataclass(frozen=True, eq=False)
class Junction(Formula):
    """A conjunction or a disjunction."""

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
class Tally(Formula):
    """A cardinality constraint: a sum is at least `bound`, or leaves it as a modulus's remainder.

    Every predicate that compares instances is a tally: `x <= y` says that no feature is defined
    in `x` and different in `y`.
    """

    counts: tuple[Cardinality, ...]
    bound: int
    modulus: int = 0
    positive: bool = True
    """With a modulus, false turns it into "leaves any other remainder"."""

    @cached_property
    def terms(self) -> tuple[str, ...]:
        named = {term for count in self.counts for test in count.tests for term in test[:2]}
        return tuple(sorted(named - {""}))

    @cached_property
    def negation(self) -> Formula:
        if not self.modulus:
            return at_least(scaled(self.counts, -1), 1 - self.bound)
        return Tally.of(self.counts, self.bound, self.modulus, not self.positive)

    @cached_property
    def forbids(self) -> bool:
        """Whether it says only that no pattern passes its tests."""
        return not self.modulus and not self.bound and all(c.weight < 0 for c in self.counts)

    def holds(self, values: Mapping[str, Partial]) -> bool:
        return bool(self.met_by(total(self.counts, values)))

    def met_by(self, amount: Any) -> Any:
        """For a number, or for a solver's term."""
        if not self.modulus:
            return amount >= self.bound
        rest = amount % self.modulus
        return rest == self.bound if self.positive else rest != self.bound


@dataclass(frozen=True, eq=False)
class ModelAtom(Formula):
    """Something that the model says of one instance, or with `positive` false its negation."""

    term: str
    about: Any
    positive: bool = True
    model: str = ""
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
    """Every completion has the class whose index is `about`."""


class IsNode(ModelAtom):
    """It is the instance of a node, of the kind `about`: Node, Leaf, PosLeaf or NegLeaf."""


class Determinant(ModelAtom):
    """The paper's DFS. `about` holds every feature, and the number of classes."""

    @cached_property
    def definition(self) -> "Quantified":
        """No two instances that agree on the defined features differ in class."""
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
    """With a guard, its one variable ranges over the nodes that satisfy it."""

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
    """Its conjuncts, or its disjuncts."""
    if isinstance(formula, Junction) and formula.conjunctive == conjunctive:
        return formula.parts
    return (formula,)


def pieces(formula: Formula) -> set[Formula]:
    """What it is a Boolean combination of."""
    seen, waiting = {formula}, [formula]
    while waiting:
        if isinstance(part := waiting.pop(), Junction):
            waiting += [child for child in part.parts if child not in seen]
            seen.update(part.parts)
    return {part for part in seen if not isinstance(part, Junction)}


def junction(conjunctive: bool, parts: Iterable[Formula]) -> Formula:
    flat = dict.fromkeys([piece for part in parts for piece in parts_of(part, conjunctive)])
    settled = FALSE if conjunctive else TRUE
    if settled in flat or any(not part.children and part.negation in flat for part in flat):
        return settled
    # Of several bounds on one sum, one decides.
    kept: dict[object, Formula] = {}
    for part in flat:
        if isinstance(part, Tally) and not part.modulus:
            rival = cast(Tally, kept.get(part.counts, part))
            kept[part.counts] = part if (part.bound > rival.bound) == conjunctive else rival
        else:
            kept[part] = part
    left = tuple(kept.values())
    return left[0] if len(left) == 1 else Junction.of(conjunctive, left)


def all_of(parts: Iterable[Formula]) -> Formula:
    return junction(True, parts)


def any_of(parts: Iterable[Formula]) -> Formula:
    return junction(False, parts)


def equivalence(parts: list[Formula]) -> Formula:
    if len(parts) == 1:
        return parts[0]
    left, right = equivalence(parts[: len(parts) // 2]), equivalence(parts[len(parts) // 2 :])
    return any_of([all_of([left, right]), all_of([left.negation, right.negation])])


def exists(variables: Iterable[str], body: Formula) -> Formula:
    """With unused variables dropped, unrelated conjuncts moved out, and guards recognised."""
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
    """What is left of a formula where these others are known to hold."""
    known: dict[Formula, Formula] = {}
    for fact in facts:
        known[fact], known[fact.negation] = TRUE, FALSE

    def reduce(part: Formula) -> Formula:
        if part not in known and isinstance(part, Junction):
            known[part] = junction(part.conjunctive, [reduce(child) for child in part.parts])
        return known.get(part, part)

    return reduce(formula)


def in_context(formula: Formula) -> Formula:
    """A conjunction in which the atoms among its conjuncts have simplified the others."""
    atoms = [part for part in parts_of(formula) if not isinstance(part, Junction)]
    return all_of([*atoms, given(formula, atoms)])


def at_least(counts: Iterable[Cardinality], bound: int) -> Formula:
    counts = merged(counts)
    if bound <= 0 and all(count.weight > 0 for count in counts):
        return TRUE
    if bound > 0 and all(count.weight < 0 for count in counts):
        return FALSE
    return Tally.of(counts, bound)


def none(counts: Iterable[Cardinality]) -> Formula:
    return at_least(scaled(counts, -1), 0)


def compared(counts: Iterable[Cardinality], operator: str, bound: int) -> Formula:
    counts = tuple(counts)
    over, under = at_least(counts, bound + 1), at_least(counts, bound).negation
    if operator in ("=", "!="):
        differs = any_of([under, over])
        return differs if operator == "!=" else differs.negation
    return {"<": under, ">": over, "<=": over.negation, ">=": under.negation}[operator]


def full(term: str, features: FeatureSet) -> Formula:
    return none([Cardinality((Test(term, expected=False),), features)])


def subsumed(first: str, second: str, features: FeatureSet) -> Formula:
    return none([Cardinality((Test(first), alike(first, second, False)), features)])


def properly_subsumed(first: str, second: str, features: FeatureSet) -> Formula:
    return all_of([subsumed(first, second, features), subsumed(second, first, features).negation])


def equal(first: str, second: str, features: FeatureSet) -> Formula:
    return all_of([subsumed(first, second, features), subsumed(second, first, features)])


def consistent(first: str, second: str, features: FeatureSet) -> Formula:
    return none(clashes(first, second, features))


def same_undefined(first: str, second: str, features: FeatureSet) -> Formula:
    return none([*surplus(first, second, features), *surplus(second, first, features)])


def within(term: str, feature: int, cells: CellSet = -1) -> Formula:
    """The term gives the feature one of these cells; by default, any."""
    return at_least([Cardinality((Test(term, cells=cells),), 1 << feature)], 1) if cells else FALSE


PREDICATES: Mapping[str, tuple[int, Callable[..., Formula]]] = {
    "Full": (1, full),
    "Cons": (2, consistent),
    "SUF": (2, same_undefined),
    "subsumed": (2, subsumed),
}
"""The tallies that have names, each with its number of arguments."""


def named(tally: Formula, features: FeatureSet) -> tuple[str, tuple[str, ...]] | None:
    """The predicate and the arguments that a tally is, if it is one."""
    if not isinstance(tally, Tally) or any(count.features != features for count in tally.counts):
        return None
    for name, (arity, build) in PREDICATES.items():
        for terms in (tally.terms, tally.terms[::-1]) * (len(tally.terms) == arity):
            if build(*terms, features) is tally:
                return name, terms
    return None
