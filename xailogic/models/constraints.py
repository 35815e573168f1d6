"""What a user can say about one instance: background knowledge, or limits on a counterfactual."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from xailogic.models.conditions import Condition


@dataclass(frozen=True)
class Relation:
    """A comparison between two numeric or Boolean features, false where either is missing."""

    left: int
    operator: Literal["<", "<="]
    right: int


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


def walk(constraint: Constraint) -> Iterator[Constraint]:
    """Every part of a constraint, each before its own parts."""
    waiting = [constraint]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, Not):
            waiting.append(part.part)
        elif isinstance(part, AllOf | AnyOf):
            waiting.extend(reversed(part.parts))
