"""What a user can say about one instance: background knowledge, or limits on a counterfactual."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from xailogic.features.conditions import Condition
from xailogic.features.floats import decimal


@dataclass(frozen=True)
class Relation:
    """A sum of multiples of features is at most a bound. It is false where one is missing."""

    terms: tuple[tuple[int, Fraction], ...]
    """Each numeric or Boolean feature, with its factor."""
    bound: Fraction
    strict: bool
    """Whether the sum must be below the bound."""

    @property
    def features(self) -> list[int]:
        return [feature for feature, _ in self.terms]

    def negated(self) -> "Relation":
        """The relation that holds of just the other numbers."""
        return Relation(tuple((f, -a) for f, a in self.terms), -self.bound, not self.strict)

    def holds(self, values: Mapping[int, float]) -> bool:
        """Exactly, with each float read as the decimal that it prints as."""
        if not all(math.isfinite(values[feature]) for feature in self.features):
            return sum(values[f] * (1 if a > 0 else -1) for f, a in self.terms) == -math.inf
        total = sum(a * decimal(values[feature]) for feature, a in self.terms)
        return total < self.bound if self.strict else total <= self.bound


@dataclass(frozen=True)
class Not:
    part: "Constraint"


@dataclass(frozen=True)
class AllOf:
    """A conjunction; true when it has no parts."""

    parts: tuple["Constraint", ...] = ()


@dataclass(frozen=True)
class AnyOf:
    """A disjunction; false when it has no parts."""

    parts: tuple["Constraint", ...] = ()


Constraint = Condition | Relation | Not | AllOf | AnyOf


@dataclass(frozen=True)
class Stated:
    """A constraint with the words that the user wrote for it."""

    text: str
    constraint: Constraint


class Statement(NamedTuple):
    """A user's constraints, as they were written and as they were read."""

    text: str | None = None
    parts: tuple[Stated, ...] = ()

    @property
    def constraints(self) -> list[Constraint]:
        return [stated.constraint for stated in self.parts]


def subconstraints(constraint: Constraint) -> Iterator[Constraint]:
    """Every part of a constraint, each before its own parts."""
    waiting = [constraint]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, Not):
            waiting.append(part.part)
        elif isinstance(part, AllOf | AnyOf):
            waiting.extend(reversed(part.parts))
