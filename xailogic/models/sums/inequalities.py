"""The linear inequalities over leaves that decide the class of a sum of trees."""

from dataclasses import dataclass
from typing import NamedTuple

from xailogic.arrays import Array, Ints


class Inequality(NamedTuple):
    """`score[plus] - score[minus]` is above `level`, or equals it unless `strict`."""

    plus: int | None
    minus: int | None
    level: float
    strict: bool


class Way(NamedTuple):
    """Inequalities that hold together wherever the model gives `label` in this way."""

    label: int
    needs: tuple[Inequality, ...]


@dataclass(frozen=True, eq=False)
class Comparison:
    """An inequality in integers: the weights of the leaves reached in some trees, against a bound.

    Below `bound` the inequality is false, and from `sure` it is true. Between the two lies the
    rounding band, where only the model's own arithmetic can tell.
    """

    trees: Ints
    weights: Array
    """For every node; 0 outside the leaves of `trees`."""
    bound: int
    sure: int
    scale: float = 1.0
    """How much weight stands for a score of 1."""
