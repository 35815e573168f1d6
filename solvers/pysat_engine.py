"""The engine for PySAT's SAT solvers, which take only clauses. It minimises with RC2.

A small sum is encoded at once. A large one waits until a model breaks it, and is then encoded
coarsely (see `coarse_sums`).
"""

import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import pysolvers
from pysat.solvers import Solver

from xailogic.solvers.cnf import clause_estimate, encode
from xailogic.solvers.coarse_sums import CoarseSum
from xailogic.solvers.constraints import AtLeast, Clause, clauses_and_sums, satisfied
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.solvers.engine import Core, Inspector, OutOfConflicts, TooHeavy, Valuation
from xailogic.solvers.interface import Term

if TYPE_CHECKING:
    from xailogic.solvers.rc2 import MaxSat

_SLICE = 1000
"""The conflicts between two looks at the clock. Slices let every solver heed a deadline."""
_LIGHT = 100_000
"""With more clauses, one slice may take a good part of a second, and so needs the worker."""
_EAGER = 2_000
"""A sum that takes more clauses than this is encoded only once a model breaks it."""
_PREFIXES = {"glucose4": "glucose41", "glucose42": "glucose421"}
"""The solvers whose functions in PySAT's C module have another name."""


class PySatEngine:
    """An `OptimisingEngine` over one of PySAT's solvers."""

    def __init__(self, settings: Mapping[str, str], fresh: Callable[[], int], alone: bool) -> None:
        self.clauses = self.retired = 0
        self.encoding = 0.0
        self._fresh, self._alone = fresh, alone
        self._method = settings["encoding"]
        self._waiting: list[CoarseSum] = []
        self._pairs: list[Clause] = []
        self._phased = 1
        self._maxsat: MaxSat | None = None
        name = settings["engine"]
        if name.startswith("glucose") and not alone:
            # Glucose looks at its budget only when it restarts, which it may put off for long.
            raise TooHeavy
        self._owner = Solver(name=name)
        self._solver = self._owner.solver
        self._handle = getattr(self._solver, name.rstrip("0123456789"))
        self._search = getattr(pysolvers, f"{_PREFIXES.get(name, name)}_solve_lim")
        # PySAT's own Ctrl-C handler jumps out of the solver and corrupts it. These arguments,
        # which its classes do not offer, keep that handler out.
        self._no_handler = (0,) if name.startswith("cadical") else (0, 1)

    def add(self, clauses: Sequence[Clause], constraints: Sequence[AtLeast]) -> None:
        self._load(clauses)
        self._pairs += [clause for clause in clauses if len(clause) == 2]
        for constraint in constraints:
            if clause_estimate(constraint) > _EAGER:
                self._waiting.append(CoarseSum(constraint))
            else:
                self._encode(constraint)

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        """Search, and encode more of a waiting sum each time that a model breaks one."""
        while self._satisfiable(assumptions, deadline, conflicts):
            model = _reader(self._solver.get_model())
            broken = [each for each in self._waiting if not satisfied(each.constraint, model)]
            if not broken:
                inspect(model)
                return None
            started = time.perf_counter()
            self._tighten(min(broken, key=lambda each: clause_estimate(each.constraint)), model)
            self.encoding += time.perf_counter() - started
            deadline.check()
        return list(self._solver.get_core() or ())

    def minimize(
        self,
        terms: Sequence[Term],
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
    ) -> int | None:
        """Run RC2, which resumes from its last run if the question only extends that one."""
        from xailogic.solvers.rc2 import MaxSat

        maxsat, self._maxsat = self._maxsat, None
        if maxsat is None or not maxsat.continues(terms, assumptions):
            self.retired += maxsat.retire() if maxsat else 0
            # A cycle would keep the solver's memory after the session is closed.
            maxsat = MaxSat(weakref.proxy(self), self._fresh, assumptions)
        try:
            maxsat.minimize(terms, inspect, deadline)
        except OutOfTime:
            self.retired += maxsat.retire()
            return maxsat.bound
        self._maxsat = maxsat
        return None

    def _tighten(self, broken: CoarseSum, model: Valuation) -> None:
        """Give the solver more of a waiting sum, after a model that breaks it."""
        clauses, constraints = clauses_and_sums([broken.against(model, self._pairs)], self._fresh)
        self._load(clauses)
        for constraint in constraints:
            first = self._fresh()
            self._encode(constraint)
            # Trying true commits to a leaf or a step, which settles many features at once. The
            # variables that only count are better left false.
            end = self._fresh()
            outside, inside = range(self._phased, first), range(first, end)
            self._solver.set_phases([*outside, *(-variable for variable in inside)])
            self._phased = end
        if broken.is_exact:
            self._waiting.remove(broken)

    def _encode(self, constraint: AtLeast) -> None:
        self._make_room(clause_estimate(constraint))
        self._load(encode(constraint, self._method, self._fresh))

    def _load(self, clauses: Sequence[Clause]) -> None:
        self._make_room(len(clauses))
        for clause in clauses:
            self._solver.add_clause(clause)
        self.clauses += len(clauses)

    def _make_room(self, clauses: int) -> None:
        """Raise `TooHeavy` if so many more clauses would be too slow for the caller's process."""
        if self.clauses + clauses > _LIGHT and not self._alone:
            raise TooHeavy

    def _satisfiable(
        self, assumptions: Sequence[int], deadline: Deadline, conflicts: int | None
    ) -> bool:
        """Search in slices of conflicts until the solver decides, or a limit is reached."""
        spent = 0
        while True:
            self._solver.conf_budget(min(_SLICE, conflicts or _SLICE))
            # CaDiCaL answers 1, -1 or 0; the others True, False or None.
            verdict = self._search(self._handle, assumptions, *self._no_handler)
            if verdict is False or verdict:
                self._solver.status, self._solver.prev_assumps = verdict > 0, assumptions
                return bool(verdict > 0)
            spent += _SLICE
            deadline.check()
            if conflicts is not None and spent >= conflicts:
                raise OutOfConflicts


def _reader(model: Sequence[int]) -> Valuation:
    """Return PySAT's model as a valuation. A variable past its end is in no clause, and false."""

    def is_true(literal: int) -> bool:
        return model[abs(literal) - 1] == literal if abs(literal) <= len(model) else literal < 0

    return is_true
