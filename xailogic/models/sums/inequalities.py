"""The inequalities between scores that decide the class of a sum of trees.

The condition for a class is a disjunction of conjunctions of inequalities. Each conjunction is
called a *way* to get that class, and its inequalities are the way's *needs*.
"""

from dataclasses import dataclass
from typing import NamedTuple

from xailogic.arrays import Array, Ints


class Inequality(NamedTuple):
    """The statement `score[plus] - score[minus] >= level`, or `>` if it is `strict`.

    A side that is None counts as 0.
    """

    plus: int | None
    minus: int | None
    level: float
    strict: bool


class Way(NamedTuple):
    """Some inequalities that, where they all hold, give the class `label`."""

    label: int
    needs: tuple[Inequality, ...]


@dataclass(frozen=True, eq=False)
class Comparison:
    """An inequality in integers: the total weight of the leaves reached, against a bound.

    Below `bound` the inequality is false, and from `sure` on it is true. Between the two lies the
    *rounding band*, where only the model's own arithmetic can tell.
    """

    trees: Ints
    weights: Array
    """A weight for every node, which is 0 outside the leaves of `trees`."""
    bound: int
    sure: int
    scale: float = 1.0
    """How much weight stands for a score of 1."""
