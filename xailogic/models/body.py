"""The interface that every kind of model implements, so that other code need not tell them apart.

A model's *body* is the part that turns the truth of its conditions into a class: a tree, a sum of
trees, a formula or a circuit. Bodies that share their code are a *family*, with a folder here.

A body gives its meaning in three ways, which the tests compare. `decide` computes it, `rules`
states it in answer set programming (ASP), and `terms` states it for an SMT solver. Solvers work in
integers, so for a body that adds floats the last two are *relaxations*: near a tie they allow
either class, and `decide` has the last word.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import ConditionTable, Truth
from xailogic.models.facts.parsing import FactTables
from xailogic.models.semantics.terms import Terms
from xailogic.solvers.interface import Session


@dataclass(frozen=True, eq=False)
class BodyRules:
    """A body as an ASP program.

    It derives `xl_class(P, C)`, that point P has class C, from `xl_holds(P, K)`, that condition K
    holds on P. See `encodings/points.lp`.
    """

    files: tuple[str, ...]
    """The files in `encodings/` that hold its rules."""
    facts: Callable[[], Iterable[str]]
    banded: bool = False
    """Whether the rules are a relaxation, which can give a point near a tie the wrong class."""
    refine: Callable[[Session, str, Truth, Collection[int]], None] = lambda *_: None
    """Rules out a wrong answer and others like it, but no true one.

    This is the step of counterexample-guided abstraction refinement (CEGAR). It takes the session,
    the point's ASP term, the truth of its conditions, and the classes that it turned out not to
    have. It adds only clauses over the program's atoms, which a certificate can list.
    """
    tighten: Callable[[Session, str, Truth, Collection[int]], None] = lambda *_: None
    """A stronger step with the same arguments, which may also add literals and weighted sums."""


def needs_cells(subject: str) -> ModelError:
    """Make the error that refuses some work on a linear model, and gives the way around."""
    return ModelError(
        f"{subject} needs finitely many cells, and a linear model of continuous features has none."
        " Bin its numbers, as by KBinsDiscretizer, and fit it again, or load it with the values of"
        " each number listed in categories"
    )


Trace = tuple[int, list[int]]
"""A point's class, and the features that may matter to it, the least useful first."""


class Body(ABC):
    """A function from the truth of conditions to a class index."""

    has_cells: ClassVar[bool] = True
    """Whether the conditions alone fix its class. A linear model reads the numbers too."""
    is_one_tree: ClassVar[bool] = False
    """Whether it is a single decision tree, whose paths answer most questions with no search."""
    sums_floats: ClassVar[bool] = False
    """Whether its class depends on how a library rounds, so that solvers see only a relaxation."""

    @property
    @abstractmethod
    def language(self) -> str:
        """The short name of its language, such as "dt" or "cnf"."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Its size, as de Colnet and Marquis (IJCAI 2023) define it for its language."""

    @property
    @abstractmethod
    def width(self) -> int:
        """About how many numbers `decide` holds for each point, which sets the batch size."""

    @property
    @abstractmethod
    def reads(self) -> Ints:
        """The index of the condition at each place where it reads one, with repeats."""

    @property
    def gives(self) -> Ints:
        """The class indices that it can give, perhaps with repeats."""
        return np.arange(2)

    @abstractmethod
    def decide(self, truth: Truth) -> Ints:
        """Return the class index of each point."""

    def margin(self, truth: Truth, label: int) -> Floats:
        """Return how far each point's score is on the side of a class.

        A body that has no score returns 1 where it gives the class, and 0 elsewhere.
        """
        return np.asarray(self.decide(truth) == label, dtype=np.float64)

    @abstractmethod
    def facts(self) -> Iterator[str]:
        """Yield its ASP facts, in the format of `docs/model-files.md`."""

    @abstractmethod
    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        """Return its ASP program.

        With `wanted`, the program need only be able to show that a point has one of those classes.
        """

    @abstractmethod
    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """Build, for each class that it gives, the term that says that a point has that class.

        `inputs` are the terms of the conditions. This shares no code with `rules`, so that each
        checks the other. A sum of floats is rounded outwards, so near a tie several terms can hold.
        With `staircase`, a tree's value is written as a sum of the steps between its sorted leaves,
        which lets a solver bound the tree by its best remaining leaf.
        """

    @property
    def terms_overlap(self) -> bool:
        """Whether the terms of two classes can both hold near a tie."""
        return False

    def trace(self, table: ConditionTable, points: Floats, read: Ints) -> list[Trace]:
        """Do the work of `InnerModel.trace`. `read` lists the features that the body tests."""
        return [(label, read.tolist()) for label in self.decide(table.on(points)).tolist()]

    def lines(self, variables: int, spelling: Mapping[int, int]) -> Iterator[str]:
        """Yield the lines of a file in its language's standard format.

        `spelling` gives the file's literal for each of the body's own.
        """
        raise ModelError(f"a {self.language} has no file format of its own")

    def check(self) -> None:  # noqa: B027
        """Refuse any fault that only a damaged file can have, and that the constructor lets by."""


class Family(NamedTuple):
    """How a family's bodies are read back from files. `registry.py` lists the families."""

    bodies: tuple[type[Body], ...]
    """Its dataclasses, which saved JSON knows by their names and fields."""
    readers: Mapping[str, Callable[[FactTables, int], Body]]
    """For each of its languages, what reads a body from facts, given the number of conditions."""
