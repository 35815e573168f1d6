"""The interface between the lemma loop and what it knows of the models.

Each instance to solve for has one `Lemmas` object, which reads that instance from a candidate and
checks the classes that the candidate gives it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from xailogic.arrays import Array
from xailogic.backends.oracle import Classes, FeatureOracle, FeatureSet
from xailogic.dtfoil.solving.theory.counters import Counter
from xailogic.solvers import Answer, Deadline, Ladder


@dataclass(frozen=True, eq=False)
class ClassifiedRow:
    """A full bound row as one model sees it, with what has been learnt about it in this call."""

    oracle: Callable[[], FeatureOracle]
    """Returns the model's oracle, which may have been replaced since it was last used."""
    anchor: Array
    """The row, as a point of the oracle."""
    label: int
    others: Classes
    """Every class but the row's own."""
    contrasts: list[FeatureSet] = field(default_factory=list)
    """Sets of features whose change can give the row another class."""
    reasons: list[FeatureSet] = field(default_factory=list)
    """Sets of features whose values fix the row's class."""


class Proposal(NamedTuple):
    """A value for an instance that the models bear out, and that the user's rules allow."""

    literals: Sequence[int]
    """The assumptions that give the instance this value."""
    answer: Answer
    """The candidate that the solver found under them."""


Propose = Callable[[Sequence[int]], Answer]
"""Asks the solver for a candidate like the present one, but in which some literals hold."""


class Lemmas(Protocol):
    """Checks what candidates say about one instance, and adds lemmas against mistakes."""

    counter: Counter
    """It counts the features in which the instance departs from the row."""

    @property
    def ladders(self) -> Sequence[Ladder]:
        """What to read from each candidate."""

    def confirms(self, values: Sequence[int], deadline: Deadline) -> bool:
        """Say whether the models bear out a candidate, given the values of `ladders` in it."""

    def refine(
        self, values: Sequence[int], propose: Propose, deadline: Deadline
    ) -> Proposal | None:
        """Add a lemma against the candidate that was just refused, or else return a better one."""

    def cells(self, values: Sequence[int]) -> Sequence[int]:
        """Return the instance's cell in each feature, which is `UNDEFINED` if it has none."""
