"""A session is a program's text and a log of additions, from which its engines can be rebuilt.

That one mechanism recovers from a killed worker and from Ctrl-C, moves a problem that has grown
into the worker, and sheds constraints that can no longer matter.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from xailogic.errors import SolverError
from xailogic.solvers.constraints import AtLeast, ClauseOrSum, literals_of
from xailogic.solvers.deadline import NEVER, Deadline, OutOfTime
from xailogic.solvers.engine import OutOfConflicts, TooHeavy, Unsupported
from xailogic.solvers.hosts import Host, InProcess, InWorker
from xailogic.solvers.interface import Answer, Arguments, Ladder, Session, Term
from xailogic.solvers.optimisation import Optimiser
from xailogic.solvers.registry import choose
from xailogic.solvers.statistics import Meter, Statistics

# The panel is rebuilt once its retired constraints have this many literals, and outweigh the
# rest of the problem.
_WASTE = 4_000
# `minimize` numbers its own literals apart, so that the session's do not depend on its course.
_FIRST_SCRATCH = 2**40


def check_solver(name: str) -> None:
    """Raise `SolverError` unless the name is a solver's. Only raw options load a solver."""
    if "raw" in (settings := choose(name)[0].settings):
        from xailogic.solvers.clingo_engine import check_options

        check_options(settings)


def open_session(
    program: str, solver: str = "clingo", deadline: Deadline = NEVER, *, untrusted: bool = False
) -> Session:
    """Ground ASP text and load it into a solver, named as in `check_solver`.

    Set `untrusted` for a program that a user wrote. It then runs in the worker process however
    short it is, and its ground size is limited.
    """
    return LoggedSession(program, solver, deadline, untrusted)


class LoggedSession:
    def __init__(self, program: str, solver: str, deadline: Deadline, untrusted: bool) -> None:
        check_solver(solver)
        setups = choose(solver)
        self.name = solver
        self._program, self._untrusted = program, untrusted
        self._isolated = untrusted or len(program) > min(c.solver.in_process for c in setups)
        self._most_weights = setups[0].most_weights if len(setups) == 1 else 0
        self._meter = Meter()
        self._host: Host | None = None
        self._closed = False
        self._known: dict[tuple[object, ...], Any] = {}
        self._log: list[ClauseOrSum] = []
        self._unsent: list[ClauseOrSum] = []
        self._optimiser: Optimiser | None = None
        self._scratch: list[ClauseOrSum] = []
        self._scratch_literals = count(_FIRST_SCRATCH)
        self._logged = self._waste = self._retired = 0
        self._next_sweep = _WASTE
        self._top: int = self._open(deadline).call("top", (), deadline)
        self._atoms = self._top

    def atoms(self, predicate: str, arity: int) -> Mapping[Arguments, int]:
        found: Mapping[Arguments, int] = self._look_up("atoms", predicate, arity)
        return found

    def listed(self, predicates: Iterable[tuple[str, int]]) -> Sequence[tuple[str, int]]:
        found: Sequence[tuple[str, int]] = self._look_up("listed", tuple(predicates))
        return found

    def shown(self) -> Sequence[tuple[str, int]]:
        found: Sequence[tuple[str, int]] = self._look_up("shown")
        return found

    def objective(self) -> Sequence[Sequence[Term]]:
        found: Sequence[Sequence[Term]] = self._look_up("objective")
        return found

    def new_literal(self) -> int:
        self._top += 1
        return self._top

    def add_clause(self, literals: Sequence[int]) -> None:
        self._record(list(literals))

    def add_at_least(self, terms: Sequence[Term], bound: int, when: int | None = None) -> None:
        self._record(AtLeast([(int(w), literal) for w, literal in terms], int(bound), when))

    def solve(
        self,
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer:
        self._check(assumptions)
        self._sweep()
        answer: Answer = self.call("solve", (assumptions, read, None), deadline)
        return answer

    def minimize(
        self,
        levels: Sequence[Sequence[Term]],
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer:
        levels = [[(int(weight), literal) for weight, literal in level] for level in levels]
        self._check([*assumptions, *(literal for level in levels for _, literal in level)])
        if self._optimiser is None or not self._optimiser.pose(levels, assumptions):
            self._retire_scratch()
            self._optimiser = Optimiser(assumptions, self._most_weights)
            self._optimiser.pose(levels, assumptions)
        self._sweep()
        optimiser, self._optimiser = self._optimiser, None
        answer = optimiser.run(self, read, deadline)
        self._meter.portable += optimiser.looped
        # Kept only now: an exception may have left it between two steps.
        self._optimiser = optimiser
        return answer

    def statistics(self) -> Statistics:
        return self._meter.read()

    def close(self) -> None:
        self._closed = True
        self._discard()

    def scratch_literal(self) -> int:
        return next(self._scratch_literals)

    def add_scratch(self, constraint: AtLeast) -> None:
        """Add a constraint for `minimize`. It is retired by making its `when` false."""
        self._scratch.append(constraint)
        self._unsent.append(constraint)

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        """Send what is new to the panel, and ask it."""
        deadline.check()
        host = self._open(deadline)
        started, usage = time.perf_counter(), None
        try:
            added, self._unsent = self._unsent, []
            answer, usage = host.call(method, (added, *arguments, deadline), deadline)
            self._retired = usage.retired
            return answer
        except (OutOfTime, OutOfConflicts, Unsupported):
            raise
        except TooHeavy:
            self._isolated = True
            self._discard()
        except BaseException:
            self._discard()
            raise
        finally:
            self._meter.called(time.perf_counter() - started, usage)
        return self.call(method, arguments, deadline)

    def _open(self, deadline: Deadline) -> Host:
        if self._closed:
            raise SolverError("the solver session is closed")
        if self._host is not None and self._host.alive:
            return self._host
        deadline.check()
        self._discard()
        started, usage = time.perf_counter(), None
        try:
            host: Host | None = None
            if not self._isolated:
                try:
                    host = InProcess(self._program, self.name)
                except TooHeavy:
                    self._isolated = True
            host = host or InWorker(self._program, self.name, self._untrusted, deadline)
            usage = host.call("usage", (), deadline)
        finally:
            self._meter.loaded(time.perf_counter() - started, usage)
        self._unsent, self._waste, self._retired = [*self._log, *self._scratch], 0, 0
        self._host = host
        return host

    def _discard(self) -> None:
        host, self._host = self._host, None
        if host is not None:
            host.close()

    def _look_up(self, method: str, *arguments: object) -> Any:
        if (key := (method, *arguments)) not in self._known:
            self._known[key] = self._open(NEVER).call(method, arguments, NEVER)
        return self._known[key]

    def _check(self, literals: Sequence[int]) -> None:
        if len(literals) and (0 in literals or max(max(literals), -min(literals)) > self._top):
            raise ValueError("a literal is zero, or is not one of this session's")

    def _record(self, constraint: ClauseOrSum) -> None:
        self._check(literals := literals_of(constraint))
        self._logged += len(literals)
        self._log.append(constraint)
        self._unsent.append(constraint)

    def _retire_scratch(self) -> None:
        for constraint in self._scratch:
            *body, unless = literals_of(constraint)
            self._unsent.append([unless])
            # An engine spends several variables on each constraint, however short.
            self._waste += len(body) + 10
        self._scratch = []

    def _sweep(self) -> None:
        """Forget constraints that unit clauses satisfy, and rebuild if many are retired."""
        if self._logged > self._next_sweep:
            units = {c[0] for c in self._log if not isinstance(c, AtLeast) and len(c) == 1}
            self._log = [[unit] for unit in sorted(units)] + [
                c for c in self._log if units.isdisjoint(_satisfiers(c))
            ]
            live = sum(len(literals_of(constraint)) for constraint in self._log)
            self._waste += self._logged - live
            self._logged, self._next_sweep = live, 2 * live + _WASTE
        if self._waste + self._retired > max(_WASTE, 4 * self._atoms, self._logged):
            self._discard()


def _satisfiers(constraint: ClauseOrSum) -> Sequence[int]:
    """Literals of which any one satisfies the constraint."""
    if isinstance(constraint, AtLeast):
        return [] if constraint.when is None else [-constraint.when]
    return constraint
