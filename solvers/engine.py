"""What an adapter provides. Engines see only small, normalised constraints."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Protocol

from xailogic.solvers.constraints import AtLeast, Clause
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.interface import Ladder

Model = Callable[[int], bool]
"""Tells whether a literal is true."""

Core = list[int]


class Undecided(Exception):
    """A call used up its budget of conflicts."""


class TooHeavy(Exception):
    """A step could not be interrupted soon enough in the caller's process."""


class Engine(Protocol):
    clauses: int
    constraints: int
    """How many of each the engine has been given, after any encoding of its own."""
    encoding: float
    """The seconds that `solve` has spent on encoding, if it leaves any for then."""

    def add(self, clauses: Sequence[Clause], constraints: Sequence[AtLeast]) -> None:
        """Add constraints. Variables come from the `fresh` that the engine was built with."""

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Callable[[Model], None],
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        """Pass a model to `inspect` and return None, or return assumptions that have no model.

        Raises `OutOfTime` or `Undecided`, and stays usable after these two.
        """


def climb(ladders: Sequence[Ladder], is_true: Model) -> tuple[int, ...]:
    """The value of each ladder, by bisection."""

    def is_false(literal: int) -> bool:
        return not is_true(literal)

    return tuple(
        [
            int(is_true(ladder[0])) if len(ladder) == 1 else bisect_left(ladder, True, key=is_false)
            for ladder in ladders
        ]
    )
