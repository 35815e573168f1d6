"""The engine for Z3, which takes clauses and pseudo-Boolean constraints.

It minimises with Z3's own `Optimize` (νZ; Bjørner, Phan and Fleckenstein, 2015). Constraints are
loaded as text, and calls go through Z3's C interface, because in a short call its Python terms cost
many times more than the search.
"""

import math
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import z3

from xailogic.errors import SolverError
from xailogic.solvers.constraints import AtLeast, Clause, ClauseOrSum, literals_of, satisfied
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.solvers.engine import Core, Inspector, OutOfConflicts, TooHeavy, Valuation
from xailogic.solvers.interface import Term
from xailogic.solvers.smtlib import assertions, declarations, term

_UNLIMITED = 2**32 - 1
_LIGHT = 50_000
"""More clauses than this take a good part of a second to load, and so need the worker."""
_QUICK = 0.3
"""For its first seconds a call leaves Ctrl-C to Python, as Z3 loses one near a call's end."""
_LONG_SUM = 100
"""Once a sum has this many terms, Z3's defaults are many times slower than the settings below."""
_FOR_LONG_SUMS = {
    # Always trying true commits to a leaf or a step, which settles many features at once.
    "phase": "always_true",
    "phase.sticky": False,
    "branching.heuristic": "chb",
    # Lemmas about a sum are long, and tidying them or the formula costs more than it saves.
    **dict.fromkeys(("minimize_lemmas", "dyn_sub_res", "subsumption", "asymm_branch"), False),
    **dict.fromkeys(("probing", "scc", "elim_vars"), False),
}

# Compacting a model only tidies functions, and takes longer than a short search.
z3.set_param("model.compact", False)


class Z3Engine:
    """An `OptimisingEngine` over a Z3 solver, with a separate `Optimize` for minimising."""

    def __init__(self, settings: Mapping[str, str], fresh: Callable[[], int], alone: bool) -> None:
        self.clauses = self.constraints = 0
        self._alone = alone
        # A context of its own keeps sessions on different threads apart.
        self._context = z3.Context()
        if settings["core"] == "sat":
            self._solver = z3.SolverFor("QF_FD", ctx=self._context)
        else:
            self._solver = z3.SimpleSolver(ctx=self._context)
        self._tunable = settings["core"] == "sat"
        self._declared: set[int] = set()
        self._optimize: Any = None
        self._held: list[ClauseOrSum] = []
        """Every constraint so far. `Optimize` has been given the first `_optimize_has` of them."""
        self._optimize_has = 0
        self._terms: dict[int, Any] = {}
        self._literals: dict[int, int] = {}
        self._declarations: dict[int, Any] = {}
        self._limits = (_UNLIMITED, _UNLIMITED, True)
        self._true = z3.BoolVal(True, self._context)

    def add(self, clauses: Sequence[Clause], constraints: Sequence[AtLeast]) -> None:
        """Load clauses and sums as SMT-LIB text, declaring the variables that are new."""
        if len(clauses) > _LIGHT and not self._alone:
            raise TooHeavy
        self.clauses += len(clauses)
        self.constraints += len(constraints)
        if self._tunable and any(len(terms) >= _LONG_SUM for terms, _, _ in constraints):
            self._solver.set(**_FOR_LONG_SUMS)
        used = {abs(literal) for clause in clauses for literal in clause}
        for terms, _, when in constraints:
            used.update([abs(literal) for _, literal in terms])
            if when is not None:
                used.add(abs(when))
        if clauses or constraints:
            lines = [
                *declarations(sorted(used - self._declared)),
                *assertions(clauses, constraints),
            ]
            self._solver.from_string("\n".join(lines))
            self._declared |= used
            self._held += [*clauses, *constraints]
            # Z3 digests assertions when they are first needed, and silently drops the rest if it is
            # cancelled then. Opening a scope makes it digest them now, with no time-out set.
            self._solver.push()
            self._solver.pop()

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        """Check the assumptions, and turn Z3's reasons for "unknown" into the right exception."""
        context, solver, terms = self._context.ref(), self._solver.solver, self._terms
        assumed = [terms.get(literal) or self._term(literal) for literal in assumptions]
        array = (z3.Ast * len(assumed))(*assumed)
        # The search starts with a quick try, and goes on in a long one in which Z3 catches Ctrl-C.
        long = False
        while True:
            self._limit(deadline if long else deadline.within(_QUICK), conflicts, long)
            verdict = z3.Z3_solver_check_assumptions(context, solver, len(array), array)
            if verdict == z3.Z3_L_TRUE:
                inspect(self._reader(self._solver.model()))
                return None
            if verdict == z3.Z3_L_FALSE:
                core = self._solver.unsat_core()
                members = (z3.Z3_ast_vector_get(context, core.vector, i) for i in range(len(core)))
                return [self._literals[member.value] for member in members]
            reason = self._solver.reason_unknown()
            if "conflicts" in reason:
                raise OutOfConflicts
            if deadline.remaining < 0.01:
                raise OutOfTime
            if not long:
                long = True
                continue
            if "keyboard" not in reason and "cancel" not in reason:
                raise SolverError(f"Z3 gave up: {reason}")
            # Z3 swallowed a Ctrl-C, which belongs to Python's handler.
            signal.raise_signal(signal.SIGINT)

    def minimize(
        self,
        terms: Sequence[Term],
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
    ) -> int | None:
        """Run `Optimize` in a scope of its own, which holds the assumptions and the objective."""
        # Optimize loses a time-out that comes while it preprocesses, and then runs on.
        if not self._alone:
            raise TooHeavy
        optimize = self._optimize = self._optimize or z3.Optimize(ctx=self._context)
        _load(optimize, self._held[self._optimize_has :], [])
        self._optimize_has = len(self._held)
        units = [[literal] for literal in assumptions]
        optimize.push()
        try:
            _load(optimize, units, terms)
            optimize.set(timeout=_milliseconds(deadline))
            verdict = optimize.check()
            # What a search that was cut short calls its model need not be one.
            model = self._reader(optimize.model())
            if all(satisfied(constraint, model) for constraint in (*units, *self._held)):
                inspect(model)
            if verdict != z3.unknown:
                return None
            if deadline.remaining >= 0.01:
                raise SolverError(f"Z3 gave up: {optimize.reason_unknown()}")
            lower = z3.OptimizeObjective(optimize, 0, is_max=False).lower()
            return lower.as_long() if z3.is_int_value(lower) else 0
        finally:
            optimize.pop()

    def _limit(self, deadline: Deadline, conflicts: int | None, ctrl_c: bool) -> None:
        """Set the next call's limits, and whether Z3 catches Ctrl-C, if any of them has changed."""
        limits = (_milliseconds(deadline), conflicts or _UNLIMITED, ctrl_c)
        if limits != self._limits:
            self._solver.set(timeout=limits[0], max_conflicts=limits[1], ctrl_c=ctrl_c)
            self._limits = limits

    def _term(self, literal: int) -> Any:
        """Make and remember Z3's raw term for a literal."""
        context = self._context.ref()
        if literal < 0:
            made = z3.Z3_mk_not(context, self._terms.get(-literal) or self._term(-literal))
        else:
            made = z3.Z3_mk_app(context, self._declaration(literal), 0, None)
        z3.Z3_inc_ref(context, made)
        self._terms[literal], self._literals[made.value] = made, literal
        return made

    def _declaration(self, variable: int) -> Any:
        """Return Z3's raw declaration of a variable."""
        if variable not in self._declarations:
            self._declarations[variable] = z3.Function(f"x{variable}", self._true.sort())
        return self._declarations[variable].ast

    def _reader(self, model: Any) -> Valuation:
        """Return one of Z3's models as a valuation."""
        context, true = self._context.ref(), self._true.ast.value

        def is_true(literal: int) -> bool:
            # A variable that the model leaves out is unconstrained, and reads as false.
            declaration = self._declaration(abs(literal))
            value = z3.Z3_model_get_const_interp(context, model.model, declaration)
            return bool(value.value == true) == (literal > 0)

        return is_true


def _milliseconds(deadline: Deadline) -> int:
    """Return a deadline as Z3's time-out.

    It moves in steps of a tenth of a second, since setting a parameter is slow.
    """
    return min(100 * math.ceil(min(deadline.remaining * 10, _UNLIMITED)) + 1, _UNLIMITED)


def _load(optimize: Any, hard: Sequence[ClauseOrSum], terms: Sequence[Term]) -> None:
    """Add hard constraints to an `Optimize`, and a soft one against each term of the objective."""
    used = {abs(literal) for constraint in hard for literal in literals_of(constraint)}
    used.update(abs(literal) for _, literal in terms)
    sums = [constraint for constraint in hard if isinstance(constraint, AtLeast)]
    clauses = [constraint for constraint in hard if not isinstance(constraint, AtLeast)]
    soft = [f"(assert-soft {term(-literal)} :weight {weight})" for weight, literal in terms]
    lines = [*declarations(sorted(used)), *assertions(clauses, sums), *soft]
    optimize.from_string("\n".join(lines))
