"""Sessions."""

from collections.abc import Mapping, Sequence

from xailogic.solvers.constraints import AtLeast, Constraint
from xailogic.solvers.deadline import NEVER, Deadline
from xailogic.solvers.interface import Answer, Arguments, Ladder, Session, Term
from xailogic.solvers.optimisation import minimize


class _Scratch:
    def __init__(self, session: "LoggedSession", deadline: Deadline) -> None:
        self.fresh, self.add = session.new_literal, session._unsent.append
        self._session, self._deadline = session, deadline

    def solve(
        self, assumptions: Sequence[int], read: Sequence[Ladder], conflicts: int | None = None
    ) -> Answer:
        return self._session.solve(assumptions, read, self._deadline)


class LoggedSession:
    def __init__(self, program: str, solver: str, untrusted: bool) -> None:
        from xailogic.solvers.backend import Backend

        self.name = solver
        self._backend = Backend(program, solver, untrusted, False)
        self._top = self._backend.top()
        self._unsent: list[Constraint] = []

    def atoms(self, predicate: str, arity: int) -> Mapping[Arguments, int]:
        return self._backend.atoms(predicate, arity)

    def shown(self) -> Sequence[tuple[str, int]]:
        return self._backend.shown()

    def objective(self) -> Sequence[Sequence[Term]]:
        return self._backend.objective()

    def new_literal(self) -> int:
        self._top += 1
        return self._top

    def add_clause(self, literals: Sequence[int]) -> None:
        self._unsent.append(list(literals))

    def add_at_least(self, terms: Sequence[Term], bound: int, when: int | None = None) -> None:
        self._unsent.append(AtLeast(list(terms), bound, when))

    def solve(
        self,
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer:
        added = self._unsent[:]
        self._unsent.clear()
        return self._backend.solve(added, assumptions, read, deadline, None)

    def minimize(
        self,
        levels: Sequence[Sequence[Term]],
        assumptions: Sequence[int] = (),
        read: Sequence[Ladder] = (),
        deadline: Deadline = NEVER,
    ) -> Answer:
        return minimize(_Scratch(self, deadline), levels, assumptions, read)  # type: ignore[arg-type]

    def close(self) -> None:
        pass


def open_session(
    program: str, solver: str = "clingo", deadline: Deadline = NEVER, *, untrusted: bool = False
) -> Session:
    """Ground a program and load it into a solver."""
    return LoggedSession(program, solver, untrusted)
