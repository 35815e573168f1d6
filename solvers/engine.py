"""The interface of an *engine*: the adapter through which one solver is used.

An engine sees only clauses and small, normalised constraints. Loops, wide weights, recovery and
statistics are the job of the layers above it.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Protocol

from xailogic.solvers.constraints import AtLeast, Clause
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.interface import Ladder, Term

Valuation = Callable[[int], bool]
"""A model, as a function that tells whether a literal is true in it."""

Inspector = Callable[[Valuation], None]
"""A function that reads a model. The model is valid only during that call."""

Core = list[int]
"""Assumptions that cannot all hold together."""


class OutOfConflicts(Exception):
    """A call used up its budget of conflicts."""


class TooHeavy(Exception):
    """A step is too long to run in the caller's process, where nothing could interrupt it.

    The session reacts by moving to the worker process.
    """


class Unsupported(Exception):
    """An engine's own optimiser cannot minimise this exactly, so the portable one must."""


class Engine(Protocol):
    """The adapter of one solver. It is constructed as `Engine(settings, fresh, alone)`.

    `settings` has a value for each of the solver's options, and `fresh()` returns an unused
    variable. `alone` is true in the worker process, where a long step can be killed.

    An engine may report figures as attributes: the `clauses` and `constraints` that it holds, the
    seconds of `encoding` that it did inside `solve`, and the number of literals in `retired`
    clauses of its own, which it no longer needs.
    """

    def add(self, clauses: Sequence[Clause], constraints: Sequence[AtLeast]) -> None:
        """Add clauses and constraints for good. All their variables come from `fresh`."""

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        """Pass a model to `inspect` and return `None`, or return a core of the assumptions.

        It may raise `OutOfTime` at the deadline, or `OutOfConflicts` after `conflicts` conflicts.
        The engine must stay usable after either.
        """


class OptimisingEngine(Engine, Protocol):
    """An engine whose solver has an optimiser of its own."""

    def minimize(
        self,
        terms: Sequence[Term],
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
    ) -> int | None:
        """Minimise the weight of the true `terms`, passing each model found to `inspect`.

        The weights are positive, and a model is known to exist. Return `None` if one of the models
        is proved to be the best, or a proved lower bound if time runs out. Raise `Unsupported` to
        leave the objective to the portable optimiser.
        """


def ladder_values(ladders: Sequence[Ladder], is_true: Valuation) -> tuple[int, ...]:
    """Return how many literals of each ladder are true in a model, found by bisection."""

    def is_false(literal: int) -> bool:
        return not is_true(literal)

    return tuple(
        [
            int(is_true(ladder[0])) if len(ladder) == 1 else bisect_left(ladder, True, key=is_false)
            for ladder in ladders
        ]
    )
