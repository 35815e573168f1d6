"""What a family of models provides, so that nothing else needs to know which one it has.

A model's *body* is the part that turns the truth of its conditions into a class: a tree, a sum of
trees, a formula or a circuit. Bodies that share their code are a *family*, with a folder here.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import ModelError
from xailogic.features.conditions import ConditionTable, Truth
from xailogic.models.fact_tables import FactTables
from xailogic.models.terms import Terms
from xailogic.solvers.interface import Session


@dataclass(frozen=True, eq=False)
class BodyRules:
    """A body as ASP, which derives `xl_class(P, C)` from `xl_holds(P, K)` (see `points.lp`)."""

    files: tuple[str, ...]
    """Its rules, by their names in `encodings/`."""
    facts: Callable[[], Iterable[str]]
    banded: bool = False
    """Whether they are a relaxation, which can give a point near a tie the wrong class."""
    refine: Callable[[Session, str, Truth, Collection[int]], None] = lambda *_: None
    """Rules out such an answer and its like, and no real one: the refinement step of CEGAR.

    It takes the point's ASP term, its conditions, and the classes that it turned out not to have.
    It adds only clauses over the program's atoms, which a certificate can list.
    """
    tighten: Callable[[Session, str, Truth, Collection[int]], None] = lambda *_: None
    """A further step of the same kind, which may add new literals and weighted sums."""


class Body(ABC):
    """A function from the truth of conditions to a class index."""

    is_one_tree: ClassVar[bool] = False
    """Whether it is a single decision tree, whose paths answer most questions with no search."""
    sums_floats: ClassVar[bool] = False
    """Whether its class depends on how a library rounds, so that solvers see only a relaxation."""

    @property
    @abstractmethod
    def language(self) -> str:
        """Its name in the map of translations."""

    @property
    @abstractmethod
    def size(self) -> int:
        """Its size as de Colnet and Marquis define it."""

    @property
    @abstractmethod
    def width(self) -> int:
        """About how many numbers `decide` holds for each point, which sets the batch size."""

    @property
    @abstractmethod
    def reads(self) -> Ints:
        """The condition at each place where it reads one."""

    @property
    def gives(self) -> Ints:
        """The class indices that it names."""
        return np.arange(2)

    @abstractmethod
    def decide(self, truth: Truth) -> Ints:
        """The class index of each point."""

    def margin(self, truth: Truth, label: int) -> Floats:
        """How far each point's score is on a class's side; with no score, 1 or 0."""
        return np.asarray(self.decide(truth) == label, dtype=np.float64)

    @abstractmethod
    def facts(self) -> Iterator[str]:
        """Its documented ASP facts."""

    @abstractmethod
    def rules(self, wanted: Collection[int] | None = None) -> BodyRules:
        """What solvers get. With `wanted`, it need only say that the class is one of those."""

    @abstractmethod
    def terms(self, terms: Terms, inputs: Sequence[int], staircase: bool) -> Mapping[int, int]:
        """Its SMT semantics: for each class that it gives, a term over those of the conditions.

        This shares no code with `rules`, so that each checks the other. A sum of floats is rounded
        outwards, so near a tie several terms can hold. With `staircase` a tree's value is a sum
        of steps, which bounds it by its best leaf left.
        """

    @property
    def terms_overlap(self) -> bool:
        """Whether `terms` leaves the class open near a tie."""
        return False

    def trace(self, table: ConditionTable, point: Floats, read: Ints) -> tuple[int, list[int]]:
        """See `Model.trace`. `read` has the features that the body reads."""
        return int(self.decide(table.on(point[None]))[0]), read.tolist()

    def lines(self, variables: int, spelling: Mapping[int, int]) -> Iterator[str]:
        """In its language's standard file format, with each literal as `spelling` has it."""
        raise ModelError(f"a {self.language} has no file format of its own")

    def check(self) -> None:  # noqa: B027
        """Refuse what a damaged file can hold, beyond what its constructor refuses."""


class Family(NamedTuple):
    """How a family's bodies are read back from files. `registry.py` lists the families."""

    bodies: tuple[type[Body], ...]
    """Dataclasses, which saved JSON knows by their names and fields."""
    readers: Mapping[str, Callable[[FactTables, int], Body]]
    """For each language, a reader of its facts over some number of conditions."""
