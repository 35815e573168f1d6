"""The engine for clingo, which solves the ground program as it is.

It minimises with the strategies of clasp, clingo's solver: unsatisfiable cores (`usc`) or branch
and bound (`bb`). A blocking call is cheap but cannot be interrupted. So each search first blocks
for a few conflicts, and only then moves to a thread that is *polled* for the deadline and for
Ctrl-C.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import clingo
from clingo._internal import _c_call, _ffi, _lib  # type: ignore[attr-defined]

from xailogic.errors import SolverError
from xailogic.solvers.constraints import AtLeast, Clause
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.solvers.engine import Core, Inspector, OutOfConflicts, Unsupported, Valuation
from xailogic.solvers.interface import Term
from xailogic.solvers.registry import PORTABLE, THEORY, words

_BLOCKING_CONFLICTS = 300
"""How many conflicts a search may take in a blocking call, before it moves to a thread."""


def options(settings: Mapping[str, str]) -> list[str]:
    """Return clingo's command line. The user's own options replace ours of the same name."""
    chosen = {"--configuration": settings["configuration"]}
    raw = {word.partition("=")[0]: word for word in words(settings.get("raw", ""))}
    if settings["configuration"] == "tuned" and "--configuration" not in raw:
        # On sums of trees, BerkMin with rare restarts proves much sooner than clingo's default.
        chosen = {"--configuration": "frumpy", "--restarts": "x,1000,2"}
        if settings["route"] == THEORY:
            # A candidate that is like the last one needs fewer lemmas on the way to an answer.
            chosen["--save-progress"] = "1"
    if settings["optimiser"] != PORTABLE:
        # Without stratification, 20 terms with weights up to 1,000 can take usc many seconds.
        strategies = {"usc": "usc,oll,disjoint,stratify", "bb": "bb"}
        chosen["--opt-strategy"] = strategies[settings["optimiser"]]
    # Equivalence preprocessing can lose answer sets of programs with weight rules, and SAT
    # preprocessing eliminates variables that later calls assume.
    safe = ["--eq=0", "--no-backprop", "--sat-prepro=no"]
    ours = {name: f"{name}={value}" for name, value in chosen.items()}
    return [*(ours | raw).values(), *safe]


def check_options(settings: Mapping[str, str]) -> None:
    """Raise `SolverError` unless the user's own options only steer the search.

    An option that changed what is searched for, or the preprocessing, could make an answer wrong.
    """
    control = clingo.Control()
    search: Any = control.configuration.solver
    known = {*search.keys, "configuration", "parallel_mode"} - {"no_lookback"}
    for word in words(settings["raw"]):
        if not word.startswith("--") or word[2:].partition("=")[0].replace("-", "_") not in known:
            raise SolverError(
                f"{word!r} is not one of clingo's search options, written in full as --name=value"
            )
    try:
        clingo.Control(options(settings))
    except RuntimeError as error:
        raise SolverError(f"clingo refuses {settings['raw']}: {error}") from None


def _started(control: clingo.Control, assumptions: Sequence[int], thread: bool) -> Any:
    """Start a search as `control.solve` does, and return its handle.

    This goes through clingo's C interface to avoid its calls back into Python, during which Ctrl-C
    aborts the process.
    """
    mode = _lib.clingo_solve_mode_yield
    if thread:
        mode |= _lib.clingo_solve_mode_async
    arguments = control._rep, mode, list(assumptions), len(assumptions), _ffi.NULL, _ffi.NULL
    handle = _c_call("clingo_solve_handle_t*", _lib.clingo_control_solve, *arguments)  # type: ignore[no-untyped-call]
    return clingo.SolveHandle(handle, None)  # type: ignore[no-untyped-call]


def _reader(model: clingo.Model) -> Valuation:
    """Return `model.is_true`, but through clingo's C interface, which is several times quicker."""
    result, ask, handle = _ffi.new("bool*"), _lib.clingo_model_is_true, model._rep
    return lambda literal: ask(handle, literal, result) and result[0]


def _next_model(handle: Any, polled: Deadline | None) -> Any:
    """Wait for a search's next model, or `None` at its end, while heeding the `polled` deadline."""
    while polled is not None:
        polled.check()
        if handle.wait(0.02):
            break
    return handle.model()


class ClingoEngine:
    """An `OptimisingEngine` over a clingo control that already holds the ground program.

    Clauses and sums are added to the program as integrity constraints.
    """

    def __init__(self, control: clingo.Control) -> None:
        self.clauses = self.constraints = 0
        self._control = control
        self._spare: list[int] = []
        """Free atoms that have been declared, and that `fresh` has yet to hand out."""
        self._declared = 0
        self._settings: Any = control.configuration.solve
        self._limit: int | None = None
        self._proxies: dict[int, int] = {}
        self._gate: list[int] = []
        control.remove_minimize()

    def fresh(self) -> int:
        """Return a new free atom. They are declared in batches, which grow with their number.

        An atom's number cannot be predicted: if the program has a `_`, gringo takes some for itself
        before each search.
        """
        if not self._spare:
            with self._control.backend() as backend:
                atoms = [backend.add_atom() for _ in range(8 + self._declared // 8)]
                backend.add_rule(atoms, choice=True)
            self._spare = atoms[::-1]
            self._declared += len(atoms)
        return self._spare.pop()

    def add(self, clauses: Sequence[Clause], constraints: Sequence[AtLeast]) -> None:
        """Add each clause and sum as an integrity constraint."""
        if not (clauses or constraints):
            return
        self.clauses += len(clauses)
        self.constraints += len(constraints)
        with self._control.backend() as backend:
            for clause in clauses:
                backend.add_rule([], [-literal for literal in clause])
            for terms, bound, when in constraints:
                # Broken when the false literals outweigh the slack; `when` makes up the difference.
                body = [(-literal, weight) for weight, literal in terms]
                total = sum(weight for weight, _ in terms)
                if when is None:
                    backend.add_weight_rule([], total - bound + 1, body)
                else:
                    backend.add_weight_rule([], total + 1, [*body, (when, bound)])

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        """Search, and shrink the core if clasp did not analyse a conflict to find it."""
        core = self._solve(assumptions, inspect, deadline, conflicts)
        if core is None or len(core) < 3:
            return core
        # Conflict analysis lists a core backwards. One in the given order is a mere prefix.
        is_prefix = assumptions.index(core[0]) <= assumptions.index(core[-1])
        return self._analysed(core, deadline) if is_prefix else core

    def minimize(
        self,
        terms: Sequence[Term],
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
    ) -> int | None:
        """Run clasp's optimiser on a `#minimize` statement that is removed again afterwards."""
        if sum(weight for weight, _ in terms) >= 2**31:
            raise Unsupported
        with self._control.backend() as backend:
            backend.add_minimize(0, [(literal, weight) for weight, literal in terms])
        self._settings.models = "0"
        try:
            if not self._descend(assumptions, inspect, None, _BLOCKING_CONFLICTS):
                self._descend(assumptions, inspect, deadline, None)
        except OutOfTime:
            lower = self._control.statistics["summary"].get("lower")
            return int(lower[0]) if lower and math.isfinite(lower[0]) else 0
        finally:
            self._settings.models = "1"
            self._control.remove_minimize()
        return None

    def _descend(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        polled: Deadline | None,
        conflicts: int | None,
    ) -> bool:
        """Inspect ever better models, and return whether the last one is proved to be the best."""
        with self._start(assumptions, polled, conflicts) as handle:
            while (model := _next_model(handle, polled)) is not None:
                inspect(_reader(model))
                handle.resume()
            return bool(handle.get().exhausted)

    def _start(
        self, assumptions: Sequence[int], polled: Deadline | None, conflicts: int | None
    ) -> Any:
        """Start a search, as a context manager that cancels it on leaving.

        `Control.interrupt` is not used, since it could cancel the next search instead.
        """
        if conflicts != self._limit:
            self._settings.solve_limit = str(conflicts or "umax")
            self._limit = conflicts
        return _started(self._control, assumptions, thread=polled is not None)

    def _analysed(self, prefix: Core, deadline: Deadline) -> Core:
        """Shrink a core to the assumptions that conflict analysis blames.

        When clasp finds an assumption already false, it reports all the assumptions before it as
        the core, with no analysis. So each is replaced by a proxy atom that takes effect only once
        a last assumption, the gate, is on. The gate acts through two atoms, so that nothing
        propagates back to it, and there is a real conflict to analyse.
        """
        clauses = []
        if not self._gate:
            self._gate = [self.fresh() for _ in range(3)]
            clauses += [[-self._gate[0], half] for half in self._gate[1:]]
        gate, first_half, second_half = self._gate
        for literal in prefix:
            if literal not in self._proxies:
                self._proxies[literal] = proxy = self.fresh()
                clauses.append([-proxy, -first_half, -second_half, literal])
        self.add(clauses, [])
        proxies = [self._proxies[literal] for literal in prefix]
        core = set(self._solve([*proxies, gate], lambda _: None, deadline, None) or ())
        return [literal for literal in prefix if self._proxies[literal] in core]

    def _solve(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        """Search in a short blocking call, and if that does not settle it, in a polled thread."""
        at_first = min(_BLOCKING_CONFLICTS, conflicts or _BLOCKING_CONFLICTS)
        try:
            return self._call(assumptions, inspect, None, at_first)
        except OutOfConflicts:
            if conflicts is not None and conflicts <= _BLOCKING_CONFLICTS:
                raise
        return self._call(assumptions, inspect, deadline, conflicts)

    def _call(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        polled: Deadline | None,
        conflicts: int | None,
    ) -> Core | None:
        """Search once. Inspect a model and return `None`, or return a core."""
        with self._start(assumptions, polled, conflicts) as handle:
            if (model := _next_model(handle, polled)) is not None:
                inspect(_reader(model))
                return None
            if not handle.get().unsatisfiable:
                raise OutOfConflicts
            # clasp assumes the externals' values too, and reports them in its cores.
            assumed = set(assumptions)
            return [literal for literal in handle.core() if literal in assumed]
