"""The SAT solvers of PySAT, on clauses."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

import pysolvers
from pysat.solvers import Solver

from xailogic.solvers.cnf import encode, size
from xailogic.solvers.constraints import AtLeast, Clause
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.engine import Core, Model, TooHeavy, Undecided

# Searching in slices of conflicts lets every engine see deadlines and Ctrl-C, deterministically.
_SLICE = 1000
# With more clauses than this, encoding or one slice may take a good part of a second.
_LIGHT = 300_000


class Adapter:
    def __init__(self, settings: Mapping[str, str], fresh: Callable[[], int], alone: bool) -> None:
        self.clauses = self.constraints = 0
        self._fresh, self._alone = fresh, alone
        self._encoding = settings["encoding"]
        name = settings["engine"]
        self._owner = Solver(name=name)
        self._solver = self._owner.solver
        self._handle = getattr(self._solver, name.rstrip("0123456789"))
        prefix = (
            "glucose41" if name == "glucose4" else "glucose421" if name == "glucose42" else name
        )
        self._add = getattr(pysolvers, f"{prefix}_add_cl")
        self._search = getattr(pysolvers, f"{prefix}_solve_lim")
        # PySAT's own Ctrl-C handler jumps out of the solver and corrupts it. These arguments,
        # which its classes do not offer, keep that handler out.
        self._no_handler = (0,) if name.startswith("cadical") else (0, 1)

    def add(self, clauses: Sequence[Clause], constraints: Sequence[AtLeast]) -> None:
        add, handle = self._add, self._handle
        if not self._alone and self.clauses + len(clauses) + sum(map(size, constraints)) > _LIGHT:
            raise TooHeavy
        for batch in chain(
            [clauses], (encode(c, self._encoding, self._fresh) for c in constraints)
        ):
            self.clauses += len(batch)
            for clause in batch:
                add(handle, clause)

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Callable[[Model], None],
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        spent = 0
        while True:
            self._solver.conf_budget(min(_SLICE, conflicts or _SLICE))
            verdict = self._search(self._handle, assumptions, *self._no_handler)
            if verdict is False or verdict:
                break
            spent += _SLICE
            deadline.check()
            if conflicts is not None and spent >= conflicts:
                raise Undecided
        self._solver.status = verdict > 0
        self._solver.prev_assumps = assumptions
        if verdict <= 0:
            return list(self._solver.get_core() or ())
        model = self._solver.get_model()
        # A variable past the model's end is in no clause, and reads as false.
        inspect(lambda v: model[abs(v) - 1] == v if abs(v) <= len(model) else v < 0)
        return None
