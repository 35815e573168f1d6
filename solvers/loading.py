"""Load a ground program into one engine, and translate between its literals and the session's.

clingo takes the program as it is. Every other engine gets its completion, whose models are checked
for unfounded loops until one is an answer set.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

from xailogic.errors import SolverError
from xailogic.solvers.clingo_engine import ClingoEngine
from xailogic.solvers.completion import Completion, only_clingo
from xailogic.solvers.constraints import (
    ClauseOrSum,
    clauses_and_sums,
    literals_of,
    renamed,
    satisfied,
)
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.engine import (
    Core,
    Engine,
    Inspector,
    OptimisingEngine,
    Unsupported,
    Valuation,
    ladder_values,
)
from xailogic.solvers.grounding import Grounding
from xailogic.solvers.interface import Answer, Ladder, Term
from xailogic.solvers.registry import Setup

Reply = TypeVar("Reply")


class _Names(dict[int, int]):
    """Maps the session's literals to the engine's, and gives a new one a fresh variable.

    Atoms up to `unchanged` have the same number on both sides.
    """

    def __init__(self, known: dict[int, int], unchanged: int, fresh: Callable[[], int]) -> None:
        super().__init__(known)
        self._unchanged, self._fresh = unchanged, fresh

    def __missing__(self, literal: int) -> int:
        variable = int(abs(literal)) if abs(literal) <= self._unchanged else self._fresh()
        self[abs(literal)], self[-abs(literal)] = variable, -variable
        return self[literal]


class Loaded:
    """One engine with the program in it. Its methods take and return the session's literals.

    Models from a solver that is not built in are checked against all that it was given.
    """

    def __init__(self, grounding: Grounding, setup: Setup, alone: bool) -> None:
        self.name = setup.settings.get("command", setup.solver.name)
        started = time.perf_counter()
        self._top = grounding.top
        self._completion: Completion | None = None
        self.engine: Engine
        self._fresh: Callable[[], int]
        if setup.solver.name == "clingo":
            self.engine = native = ClingoEngine(grounding.control)
            self._fresh = native.fresh
            self._names = _Names({}, grounding.true, self._fresh)
        else:
            if grounding.special:
                raise only_clingo(grounding.special)
            self._completion = Completion(grounding.program)
            self._fresh = self._completion.fresh
            adapter = resolve_name(setup.solver.adapter)
            self.engine = adapter(setup.settings, self._fresh, alone)
            self._names = _Names(self._completion.literal, 0, self._fresh)
        self._pending: list[ClauseOrSum] = []
        self._given: list[ClauseOrSum] | None = [] if setup.solver.outside else None
        self.encoding = time.perf_counter() - started
        self.flush()

    def add(self, constraints: Sequence[ClauseOrSum]) -> None:
        """Queue constraints, which the engine gets before the next search."""
        self._require(chain.from_iterable(map(literals_of, constraints)))
        self._pending += [
            renamed(constraint, self._names.__getitem__) for constraint in constraints
        ]

    def ask(
        self,
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        conflicts: int | None,
        deadline: Deadline,
    ) -> Answer:
        """Solve under assumptions, and return the values of the ladders in `read`, or a core."""

        def solve(assumed: Sequence[int], inspect: Inspector) -> Core | None:
            core = self.engine.solve(assumed, inspect, deadline, conflicts)
            if core is None:
                return None
            # Several literals can share a name; one of them is enough.
            original = dict(zip(assumed, assumptions, strict=True))
            if not original.keys() >= set(core):
                raise SolverError(f"{self.name} gave a core that is not among the assumptions")
            members = {original[literal] for literal in core}
            return [literal for literal in dict.fromkeys(assumptions) if literal in members]

        core, readings = self._search(solve, assumptions, read, deadline)
        return Answer(True, readings[-1]) if core is None else Answer(False, core=tuple(core))

    def minimize(
        self,
        terms: Sequence[Term],
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        deadline: Deadline,
    ) -> tuple[int | None, list[tuple[int, ...]]]:
        """Run the engine's own optimiser, or raise `Unsupported` if it has none.

        Returns a lower bound, or `None` at an optimum, and the values of `read` in each model
        found.
        """
        if not hasattr(self.engine, "minimize"):
            raise Unsupported
        self._require(-literal for _, literal in terms)
        named = [(weight, self._names[literal]) for weight, literal in terms]
        minimize = cast(OptimisingEngine, self.engine).minimize
        return self._search(
            lambda assumed, inspect: minimize(named, assumed, inspect, deadline),
            assumptions,
            read,
            deadline,
        )

    def _will_read(self, ladders: Sequence[Ladder]) -> None:
        """Make the literals of some ladders exact in both directions, before they are read."""
        if self._completion is not None and (deferred := self._completion.deferred):
            self._require(chain.from_iterable(ladders))
            self._require(-rung for rung in chain.from_iterable(ladders) if -rung in deferred)

    def count(self, figure: str) -> Any:
        """Return one of the figures that an `Engine` may keep, or 0 if this one does not."""
        return getattr(self.engine, figure, 0)

    def flush(self) -> None:
        """Normalise the queued constraints and the completion's new ones, and add them all."""
        started = time.perf_counter()
        pending, self._pending = self._pending, []
        made = self._completion.take() if self._completion else []
        clauses, constraints = clauses_and_sums(made + pending, self._fresh)
        self.engine.add(clauses, constraints)
        if self._given is not None:
            self._given += [*clauses, *constraints]
        self.encoding += time.perf_counter() - started

    def _search(
        self,
        call: Callable[[Sequence[int], Inspector], Reply | None],
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        deadline: Deadline,
    ) -> tuple[Reply | None, list[tuple[int, ...]]]:
        """Repeat `call` until it returns a core or a bound, or all its models are answer sets.

        A model with an unfounded loop adds a loop formula, and causes another call. Returns what
        the last call did, with the values of `read` in each answer set that was seen.
        """
        self._will_read(read)
        self._require(assumptions)
        names, top, completion = self._names, self._top, self._completion
        assumed = [names[literal] for literal in assumptions]
        readings: list[tuple[int, ...]] = []

        def inspect(model: Valuation) -> None:
            """Read one model if it is an answer set, and otherwise add loop formulas against it."""

            def is_true(literal: int) -> bool:
                # A literal that the engine has never seen is unconstrained, and reads as false.
                known = -top <= literal <= top or literal in names
                return model(names[literal]) if known else literal < 0

            self._check(model, assumed)
            if completion and completion.loops and completion.cut_loops(is_true):
                stable.append(False)
            else:
                stable.append(True)
                readings.append(ladder_values(read, is_true))

        while True:
            self.flush()
            deadline.check()
            stable: list[bool] = []
            if (reply := call(assumed, inspect)) is not None:
                return reply, readings
            if not stable:
                raise SolverError(f"{self.name} claimed a model, and gave none")
            if all(stable):
                return None, readings

    def _check(self, model: Valuation, assumed: Sequence[int]) -> None:
        """Raise `SolverError` if an outside solver's model breaks an assumption or a constraint."""
        if self._given is None:
            return
        if not (
            all(map(model, assumed))
            and all(satisfied(constraint, model) for constraint in self._given)
        ):
            raise SolverError(f"{self.name} gave a model that does not satisfy the formula")

    def _require(self, literals: Iterable[int]) -> None:
        """Have the completion state any deferred sums on which these literals depend."""
        if self._completion is not None and self._completion.deferred:
            self._completion.require(literals)
