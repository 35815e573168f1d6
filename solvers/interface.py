"""The one incremental interface to every solver. Only plain values cross it.

A literal is a non-zero integer, negative for negation. Weights and bounds are unbounded integers.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from xailogic.solvers.deadline import NEVER, Deadline
from xailogic.solvers.statistics import Statistics

Term = tuple[int, int]
"""A weight and a literal."""

Ladder = Sequence[int]
"""Literals of which each implies the one before. Its value is how many are true.

A lone literal is a ladder of length one, with the value 0 or 1.
"""

Arguments = tuple[int | str, ...]
"""An atom's arguments: numbers as they are, any other term as its ASP text."""


@dataclass(frozen=True)
class Answer:
    """What a call to `solve` or `minimize` found."""

    satisfiable: bool
    values: tuple[int, ...] = ()
    """When satisfiable, the value of each ladder that the call asked to read."""
    core: tuple[int, ...] = ()
    """When `solve` finds no model, assumptions that cannot hold together."""
    costs: tuple[int, ...] = ()
    """After `minimize`, the model's cost at each level."""
    bounds: tuple[int, ...] = ()
    """After `minimize`, a proved lexicographic lower bound. It equals `costs` at an optimum."""


class Session(Protocol):
    """One ground program on one solver, with everything added to it since.

    A call that passes its deadline raises `OutOfTime`. The session stays usable after that, and
    after Ctrl-C, with its literals and additions intact.
    """

    name: str

    def atoms(self, predicate: str, arity: int) -> Mapping[Arguments, int]:
        """The literal of each atom of a predicate. Facts have one; an absent atom is false."""

    def listed(self, predicates: Iterable[tuple[str, int]]) -> Sequence[tuple[str, int]]:
        """The text and the literal of each atom of some predicates. Facts share a literal."""

    def shown(self) -> Sequence[tuple[str, int]]:
        """The text and the literal of everything that the program's `#show` statements select."""

    def objective(self) -> Sequence[Sequence[Term]]:
        """The program's `#minimize` statements, highest priority first. `solve` ignores them."""

    def new_literal(self) -> int:
        """A fresh, unconstrained literal."""

    def add_clause(self, literals: Sequence[int]) -> None: ...

    def add_at_least(self, terms: Sequence[Term], bound: int, when: int | None = None) -> None:
        """Require that the true literals' weights reach `bound`, wherever `when` holds."""

    def solve(
        self,
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer: ...

    def minimize(
        self,
        levels: Sequence[Sequence[Term]],
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer:
        """A model of least cost, level by level. Later calls are not constrained by this one.

        If time runs out after a model was found, that model is returned with `bounds < costs`.
        The same question, after more constraints or with more terms, resumes from its cores.
        """

    def statistics(self) -> Statistics: ...

    def close(self) -> None: ...
