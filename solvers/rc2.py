"""Run PySAT's MaxSAT solver RC2 (Ignatiev, Morgado and Marques-Silva, 2019) on an engine.

Left to itself, RC2 would load the formula into a new SAT solver for every row, and could not be
interrupted. Here its SAT oracle is the engine, which keeps what it has learned and heeds the
deadline.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pysat.examples.rc2 import RC2Stratified
from pysat.formula import WCNF

from xailogic.solvers.deadline import NEVER, Deadline
from xailogic.solvers.engine import Core, Engine, Inspector, OutOfConflicts, Valuation
from xailogic.solvers.interface import Term


class MaxSat:
    """RC2 on one objective under fixed assumptions. It resumes after more clauses or terms."""

    def __init__(self, engine: Engine, fresh: Callable[[], int], assumed: Sequence[int]) -> None:
        self._oracle = _Oracle(engine, fresh, assumed)
        self._assumed = list(assumed)
        self._terms: list[Term] = []
        self._rc2: Any = None

    @property
    def bound(self) -> int:
        """The lower bound on the cost that RC2's cores have proved."""
        return int(self._rc2.cost)

    def continues(self, terms: Sequence[Term], assumed: Sequence[int]) -> bool:
        """Return whether a question has the same assumptions, and at most appends some terms."""
        return list(assumed) == self._assumed and list(terms[: len(self._terms)]) == self._terms

    def minimize(self, terms: Sequence[Term], inspect: Inspector, deadline: Deadline) -> None:
        """Minimise the weight of the true terms, and pass the models on the way to `inspect`."""
        oracle, new = self._oracle, terms[len(self._terms) :]
        oracle.inspect, oracle.deadline, self._terms = inspect, deadline, list(terms)
        if self._rc2 is None:
            formula = WCNF()
            for variable, (weight, literal) in enumerate(new, 1):
                # The soft clause says that the term is false, so a true term costs its weight.
                formula.append([variable], weight)
                oracle.bind(variable, -literal)
            # A soft clause that is hardened now could be wrong once terms or clauses are added.
            self._rc2 = RC2Stratified(formula, minz=True, exhaust=True, nohard=True)
            self._rc2.oracle.delete()
            self._rc2.oracle = oracle
        else:
            for variable, (weight, literal) in enumerate(new, len(terms) - len(new) + 1):
                # RC2 returns its own variable for the clause, which may differ from ours.
                oracle.bind(self._rc2.add_clause([variable], weight), -literal)
        try:
            self._rc2.compute()
        finally:
            oracle.inspect = _ignore

    def retire(self) -> int:
        """Switch off RC2's clauses for good, and return about how many literals they have."""
        return self._oracle.retire()


class _Oracle:
    """Makes an engine look like the PySAT solver that RC2 expects.

    RC2 numbers its variables in its own way, which this class translates. Every clause of RC2's is
    guarded by one switch literal, so that they can all be retired together.
    """

    inspect: Inspector
    deadline: Deadline = NEVER

    def __init__(self, engine: Engine, fresh: Callable[[], int], assumed: Sequence[int]) -> None:
        self._engine, self._fresh = engine, fresh
        self._switch = fresh()
        self._hard = [self._switch, *assumed]
        self._literals: dict[int, int] = {}
        self._size = 1
        self._budget: int | None = None
        self._status: bool | None = None
        self._core: Core = []

    def bind(self, variable: int, literal: int) -> None:
        """Make one of RC2's variables stand for a literal of the engine."""
        self._literals[variable], self._literals[-variable] = literal, -literal

    def _literal(self, own: int) -> int:
        """Return the engine's literal for one of RC2's. A new one gets a fresh variable."""
        if own not in self._literals:
            self.bind(abs(own), self._fresh())
        return self._literals[own]

    def retire(self) -> int:
        self._engine.add([[-self._switch]], [])
        return self._size

    def add_clause(self, clause: Sequence[int]) -> None:
        self._engine.add([[-self._switch, *map(self._literal, clause)]], [])
        self._size += len(clause)

    def conf_budget(self, budget: int) -> None:
        self._budget = budget if budget > 0 else None

    def solve_limited(self, assumptions: Sequence[int], expect_interrupt: bool) -> bool | None:
        """Return whether there is a model, or `None` if the budget of conflicts ran out."""
        self.deadline.check()
        rc2_literals = {self._literal(literal): literal for literal in assumptions}
        # The models met while a core is being shrunk are many, and seldom good.
        inspect = _ignore if self._budget else self.inspect
        try:
            core = self._engine.solve(
                [*self._hard, *rc2_literals], inspect, self.deadline, self._budget
            )
        except OutOfConflicts:
            self._status = None
        else:
            self._status = core is None
            self._core = [
                rc2_literals[literal] for literal in core or () if literal in rc2_literals
            ]
        return self._status

    def get_status(self) -> bool | None:
        return self._status

    def get_core(self) -> Core:
        return self._core

    def get_model(self) -> list[int]:
        """Return nothing of use, since models go to `inspect` as they are found."""
        return []

    def supports_atmost(self) -> bool:
        return False

    def delete(self) -> None:
        """Do nothing, since the solver belongs to the engine."""


def _ignore(model: Valuation) -> None:
    pass
