"""Constraints on one instance: background knowledge, a rule's condition, or limits on a change.

A constraint is a Boolean formula. Its atoms are conditions on single features and linear relations
between several. `dtfoil.language.knowledge` reads constraints from text, and `encode.knowledge`
reasons about them.
"""

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from xailogic.features.conditions import Condition
from xailogic.features.floats import decimal


@dataclass(frozen=True)
class Relation:
    """A linear inequality: a sum of multiples of features is at most a bound.

    It is false wherever one of its features is missing.
    """

    terms: tuple[tuple[int, Fraction], ...]
    """Each numeric or Boolean feature, with its factor."""
    bound: Fraction
    strict: bool
    """Whether the sum must be below the bound."""

    @property
    def features(self) -> list[int]:
        return [feature for feature, _ in self.terms]

    def negated(self) -> "Relation":
        """Return the relation that holds of exactly the other numbers."""
        terms = tuple((feature, -factor) for feature, factor in self.terms)
        return Relation(terms, -self.bound, not self.strict)

    def holds(self, values: Mapping[int, float]) -> bool:
        """Evaluate the relation exactly, reading each float as the decimal that it prints as."""
        if not all(math.isfinite(values[feature]) for feature in self.features):
            # Only the signs of the infinite terms matter, and a missing value makes the sum NaN.
            signed = (values[feature] * (1 if factor > 0 else -1) for feature, factor in self.terms)
            return sum(signed) == -math.inf
        total = sum(factor * decimal(values[feature]) for feature, factor in self.terms)
        return total < self.bound if self.strict else total <= self.bound


@dataclass(frozen=True)
class Not:
    """A negation."""

    part: "Constraint"


@dataclass(frozen=True)
class AllOf:
    """A conjunction. It is true when it has no parts."""

    parts: tuple["Constraint", ...] = ()


@dataclass(frozen=True)
class AnyOf:
    """A disjunction. It is false when it has no parts."""

    parts: tuple["Constraint", ...] = ()


Constraint = Condition | Relation | Not | AllOf | AnyOf


@dataclass(frozen=True)
class Stated:
    """A constraint with the words that the user wrote for it.

    Questions usually leave out missing values and unseen categories. Words that name such a value
    bring it into scope, if the source accepts it.
    """

    text: str
    constraint: Constraint
    missing: frozenset[int] = frozenset()
    """The features whose missing value the words bring into scope."""
    unseen: Mapping[int, tuple[Hashable, ...]] = field(default_factory=dict, hash=False)
    """For each feature, the categories that the words name and the model does not list."""


class Statement(NamedTuple):
    """A user's whole text, and each of the constraints that it joins by `and`."""

    text: str | None = None
    parts: tuple[Stated, ...] = ()

    @property
    def constraints(self) -> list[Constraint]:
        return [stated.constraint for stated in self.parts]

    @property
    def missing(self) -> frozenset[int]:
        """The features whose missing value the text brings into scope."""
        return frozenset(feature for stated in self.parts for feature in stated.missing)

    @property
    def unseen(self) -> dict[int, tuple[Hashable, ...]]:
        """For each feature, the categories that the text names and the model does not list."""
        return {feature: names for part in self.parts for feature, names in part.unseen.items()}


def subconstraints(constraint: Constraint) -> Iterator[Constraint]:
    """Yield every part of a constraint, each before its own parts."""
    waiting = [constraint]
    while waiting:
        part = waiting.pop()
        yield part
        if isinstance(part, Not):
            waiting.append(part.part)
        elif isinstance(part, AllOf | AnyOf):
            waiting.extend(reversed(part.parts))
