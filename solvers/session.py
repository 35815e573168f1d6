"""Sessions, kept as a program's text and a log of additions from which engines can be rebuilt.

That one mechanism recovers from a killed worker and from Ctrl-C, moves a problem that has grown
into the worker, and sheds *retired* constraints: those that a unit clause has switched off for
good. *Scratch* literals and constraints are the optimiser's, and are retired when its question
changes.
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

_WASTE = 4_000
"""Engines are rebuilt once retired constraints have this many literals, and outweigh the rest."""
_FIRST_SCRATCH = 2**40
"""Scratch literals are numbered apart, so that the session's own do not depend on a search."""


def check_solver(name: str) -> None:
    """Check a solver's name and options, without grounding or solving anything.

    Parameters
    ----------
    name : str
        A name such as ``"z3"``, ``"pysat:cadical195:adder"`` or ``"dimacs:cadical -q"``.

    Raises
    ------
    SolverError
        If the solver, one of its options or its program is unknown.

    Examples
    --------
    >>> from xailogic.solvers import check_solver
    >>> check_solver("clingo:trendy:bb")
    """
    settings = choose(name)[0].settings
    # Only clingo itself can judge its own command-line options.
    if "raw" in settings:
        from xailogic.solvers.clingo_engine import check_options

        check_options(settings)


def open_session(
    program: str, solver: str = "clingo", deadline: Deadline = NEVER, *, untrusted: bool = False
) -> Session:
    """Ground a logic program, and load it into a solver.

    Parameters
    ----------
    program : str
        The program, in clingo's language.
    solver : str, default "clingo"
        The solver's name, with any options. ``"all"`` cross-checks clingo, Z3 and PySAT.
    deadline : Deadline, optional
        When to give up on grounding. By default there is no limit.
    untrusted : bool, default False
        Whether a user wrote the program. It then runs in the worker process however short it is,
        its ground size is limited, and its arithmetic is checked for overflow.

    Returns
    -------
    Session
        The program on the solver, ready for any number of calls. Close it after use.

    Raises
    ------
    QueryError
        If the program is invalid, or has a construct that this solver cannot run.
    SolverError
        If the solver or one of its options is unknown.
    LimitError
        If an untrusted program grounds too large.
    OutOfTime
        If the deadline passes.

    Examples
    --------
    >>> from xailogic.solvers import open_session
    >>> session = open_session("{ pick(1..2) }. :- pick(1), pick(2).")
    >>> pick = session.atoms("pick", 1)
    >>> session.solve([pick[1,]], read=[[pick[2,]]]).values
    (0,)
    >>> session.solve([pick[1,], pick[2,]]).satisfiable
    False
    >>> session.close()
    """
    return LoggedSession(program, solver, deadline, untrusted)


class LoggedSession:
    """The implementation of `Session`, which documents its public methods.

    It is also the `Scratch` on which an `Optimiser` works.
    """

    def __init__(self, program: str, solver: str, deadline: Deadline, untrusted: bool) -> None:
        check_solver(solver)
        setups = choose(solver)
        self.name = solver
        self._program, self._untrusted = program, untrusted
        longest_in_process = min(setup.solver.in_process for setup in setups)
        self._isolated = untrusted or len(program) > longest_in_process
        """Whether the engines must live in the worker."""
        self._most_weights = setups[0].most_weights if len(setups) == 1 else 0
        self._meter = Meter()
        self._host: Host | None = None
        self._closed = False
        self._known: dict[tuple[object, ...], Any] = {}
        """The answers to look-ups of atoms, which never change."""
        self._log: list[ClauseOrSum] = []
        """All that the caller has added, and that may still matter."""
        self._unsent: list[ClauseOrSum] = []
        """What the engines have yet to be given."""
        self._optimiser: Optimiser | None = None
        self._scratch: list[ClauseOrSum] = []
        self._scratch_literals = count(_FIRST_SCRATCH)
        self._logged = self._waste = self._retired = 0
        """How many literals are in the log, retired by the session, and retired by the engines."""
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

    def priorities(self) -> Sequence[int]:
        found: Sequence[int] = self._look_up("priorities")
        return found

    def new_literal(self) -> int:
        self._top += 1
        return self._top

    def add_clause(self, literals: Sequence[int]) -> None:
        self._record(list(literals))

    def add_at_least(self, terms: Sequence[Term], bound: int, when: int | None = None) -> None:
        terms = [(int(weight), literal) for weight, literal in terms]
        self._record(AtLeast(terms, int(bound), when))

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
        """Minimise, with the last call's `Optimiser` if its cores hold for this question."""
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
        """Return a new literal for the optimiser's own use."""
        return next(self._scratch_literals)

    def add_scratch(self, constraint: AtLeast) -> None:
        """Add a constraint for the optimiser. It is later retired by making its `when` false."""
        self._scratch.append(constraint)
        self._unsent.append(constraint)

    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any:
        """Call a method of the panel, and send it the constraints that it does not have yet.

        If the engine finds the work too heavy for this process, the call is repeated in the worker.
        After any unexpected error the engines are dropped, since their state is unknown.
        """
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
        """Return the engines' host, after building them from the program if there is none."""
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
        """Drop the engines. The next call builds them again."""
        host, self._host = self._host, None
        if host is not None:
            host.close()

    def _look_up(self, method: str, *arguments: object) -> Any:
        """Ask the panel something about the ground program, and remember the answer."""
        if (key := (method, *arguments)) not in self._known:
            self._known[key] = self._open(NEVER).call(method, arguments, NEVER)
        return self._known[key]

    def _check(self, literals: Sequence[int]) -> None:
        """Raise `ValueError` unless all of these are literals of this session."""
        if len(literals) and (0 in literals or max(max(literals), -min(literals)) > self._top):
            raise ValueError("a literal is zero, or is not one of this session's")

    def _record(self, constraint: ClauseOrSum) -> None:
        """Log a constraint, and queue it for the engines."""
        literals = literals_of(constraint)
        self._check(literals)
        self._logged += len(literals)
        self._log.append(constraint)
        self._unsent.append(constraint)

    def _retire_scratch(self) -> None:
        """Switch off all the optimiser's constraints, and count them as waste."""
        for constraint in self._scratch:
            *body, unless = literals_of(constraint)
            self._unsent.append([unless])
            # An engine spends several variables on each constraint, however short.
            self._waste += len(body) + 10
        self._scratch = []

    def _sweep(self) -> None:
        """Drop retired constraints from the log, and the engines too if they hold many of them."""
        if self._logged > self._next_sweep:
            clauses = (entry for entry in self._log if not isinstance(entry, AtLeast))
            units = {clause[0] for clause in clauses if len(clause) == 1}
            unsettled = [entry for entry in self._log if units.isdisjoint(_satisfiers(entry))]
            self._log = [*([unit] for unit in sorted(units)), *unsettled]
            live = sum(len(literals_of(constraint)) for constraint in self._log)
            self._waste += self._logged - live
            self._logged, self._next_sweep = live, 2 * live + _WASTE
        if self._waste + self._retired > max(_WASTE, 4 * self._atoms, self._logged):
            self._discard()


def _satisfiers(constraint: ClauseOrSum) -> Sequence[int]:
    """Return literals of which any one, being true, satisfies the constraint."""
    if isinstance(constraint, AtLeast):
        return [] if constraint.when is None else [-constraint.when]
    return constraint
