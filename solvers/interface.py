"""The one incremental interface to every solver: `Session`, and the values that cross it.

A literal is a non-zero integer, and its negative is its negation. Weights and bounds are integers
of any size. Only plain values cross the interface, so a session can live in another process.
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
    """What a call of `solve` or `minimize` found.

    Attributes
    ----------
    satisfiable : bool
        Whether there is a model.
    values : tuple of int
        If there is, the value in it of each ladder that the call asked to read.
    core : tuple of int
        If `solve` finds none, assumptions that cannot all hold together.
    costs : tuple of int
        After `minimize`, the model's cost at each level.
    bounds : tuple of int
        After `minimize`, a proved lexicographic lower bound. It equals `costs` at an optimum.
    """

    satisfiable: bool
    values: tuple[int, ...] = ()
    core: tuple[int, ...] = ()
    costs: tuple[int, ...] = ()
    bounds: tuple[int, ...] = ()


class Session(Protocol):
    """One ground program on one solver, with everything that has been added to it since.

    A call that passes its deadline raises `OutOfTime`. The session stays usable after that, and
    after Ctrl-C, with its literals and additions intact. `open_session` makes one.

    Attributes
    ----------
    name : str
        The name of the solver, with its options.
    """

    name: str

    def atoms(self, predicate: str, arity: int) -> Mapping[Arguments, int]:
        """Return the literal of each atom of a predicate.

        Parameters
        ----------
        predicate : str
            The predicate's name.
        arity : int
            Its number of arguments.

        Returns
        -------
        mapping of tuple to int
            Each atom's literal, by its arguments. Facts have one too. An absent atom is false.
        """

    def listed(self, predicates: Iterable[tuple[str, int]]) -> Sequence[tuple[str, int]]:
        """Return the text and the literal of each atom of some predicates.

        Parameters
        ----------
        predicates : iterable of (str, int)
            The name and the arity of each predicate.

        Returns
        -------
        sequence of (str, int)
            Each atom's text and literal. All facts share one literal.
        """

    def shown(self) -> Sequence[tuple[str, int]]:
        """Return everything that the program's `#show` statements select.

        Returns
        -------
        sequence of (str, int)
            The text and the literal of each shown atom or term.
        """

    def objective(self) -> Sequence[Sequence[Term]]:
        """Return the program's `#minimize` statements, which `solve` ignores.

        Returns
        -------
        sequence of sequence of (int, int)
            The weights and literals of each priority, from the highest, as `minimize` takes them.
        """

    def priorities(self) -> Sequence[int]:
        """Return the priorities that the program's `#minimize` statements have.

        Returns
        -------
        sequence of int
            The priority of each level of `objective`.
        """

    def new_literal(self) -> int:
        """Make a literal that nothing constrains yet.

        Returns
        -------
        int
            The new literal.
        """

    def add_clause(self, literals: Sequence[int]) -> None:
        """Require, in all later calls, that at least one of some literals is true.

        Parameters
        ----------
        literals : sequence of int
            The clause.
        """

    def add_at_least(self, terms: Sequence[Term], bound: int, when: int | None = None) -> None:
        """Require, in all later calls, that the weights of the true literals reach a bound.

        Parameters
        ----------
        terms : sequence of (int, int)
            The weights and their literals.
        bound : int
            The least total.
        when : int, optional
            A literal. If it is given, the constraint applies only where that is true.
        """

    def solve(
        self,
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer:
        """Find an answer set in which the assumptions and all added constraints hold.

        Parameters
        ----------
        assumptions : sequence of int, optional
            Literals that must be true, for this call only.
        read : sequence of sequence of int, optional
            The ladders whose values to read from the model.
        deadline : Deadline, optional
            When to give up. By default there is no limit.

        Returns
        -------
        Answer
            The values that were read, or a core of the assumptions if there is no model.

        Raises
        ------
        OutOfTime
            If the deadline passes.
        """

    def minimize(
        self,
        levels: Sequence[Sequence[Term]],
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer:
        """Find an answer set of least cost, level by level.

        Later calls are not constrained by this one. The same question, asked again after more
        constraints or with more terms, resumes from the cores that this call found.

        Parameters
        ----------
        levels : sequence of sequence of (int, int)
            The weights and literals of each level, from the most important.
        assumptions : sequence of int, optional
            Literals that must be true, for this call only.
        read : sequence of sequence of int, optional
            The ladders whose values to read from the best model.
        deadline : Deadline, optional
            When to stop. By default there is no limit.

        Returns
        -------
        Answer
            The best model that was found. If time ran out, its `bounds` are below its `costs`.

        Raises
        ------
        OutOfTime
            If the deadline passes before any model is found.
        """

    def statistics(self) -> Statistics:
        """Return this session's sizes, times and counts so far.

        Returns
        -------
        Statistics
            The figures.
        """

    def close(self) -> None:
        """Free the solver. The session cannot be used afterwards."""
