"""Proof obligations: the problems that Z3 must refute before two models count as equal."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from typing import Any

from xailogic.solvers.rules import rules

_LONG = 4000
"""A lemma with more characters gets a solver of its own, which simplifies before searching."""
_EFFORT = 2_000_000
"""The steps that Z3 may spend on a lemma that is only a guess, which take about a second."""

_HEADER = """\
; Proof obligations in QF_LIA, separated by (reset). The answer to each must be unsat.
; A lemma over c0, c1, ... stands for every piece of the two models that has its shape.
"""


@cache
def _context() -> Any:
    import z3

    return z3.Context()


class SmtProof:
    """Sends the lemmas of one comparison of two models to Z3, and records those that it refutes."""

    def __init__(self, name: str = "") -> None:
        self.name = name
        self.obligations: list[Callable[[], str]] = []
        """For each refuted problem, a function that gives its SMT-LIB text, which is seldom needed.
        """
        self.abandoned = 0
        """How many lemmas Z3 has neither proved nor disproved."""
        self._verdicts: dict[str, bool] = {}
        self._declared: set[str] = set()
        self._effort = 0

    @cached_property
    def _solver(self) -> Any:
        """The solver that all short lemmas share, as starting one would be most of their work."""
        import z3

        solver = z3.SimpleSolver(ctx=_context())
        solver.from_string(rules("ladder.smt2"))
        return solver

    def refutes(self, formula: str, integers: Sequence[str], limited: bool = False) -> bool:
        """Return whether Z3 shows that no values of `integers` satisfy an SMT-LIB formula.

        With `limited`, Z3 gives up after a fixed number of steps.
        """
        import z3

        if formula not in self._verdicts:
            answer = self._check(formula, integers, _EFFORT if limited else 0)
            self._verdicts[formula] = answer == z3.unsat
            self.abandoned += answer == z3.unknown
            if self._verdicts[formula]:
                self.obligations.append(partial(_problem, formula, integers))
        return self._verdicts[formula]

    def _check(self, formula: str, integers: Sequence[str], effort: int) -> Any:
        """Ask Z3, in the shared solver for a short formula and in a new one for a long one."""
        import z3

        if len(formula) > _LONG:
            alone = z3.SimpleSolver(ctx=_context())
            alone.from_string(_problem(formula, integers))
            alone.set("rlimit", effort)
            return alone.check()
        if effort != self._effort:
            self._solver.set("rlimit", effort)
            self._effort = effort
        if new := [name for name in integers if name not in self._declared]:
            self._solver.from_string(_declarations(new))
            self._declared.update(new)
        self._solver.push()
        self._solver.from_string(f"(assert {formula})")
        answer = self._solver.check()
        self._solver.pop()
        return answer


def _declarations(integers: Sequence[str]) -> str:
    return "".join(f"(declare-const {name} Int)" for name in integers)


def _problem(formula: str, integers: Sequence[str]) -> str:
    """Return a lemma as SMT-LIB text that stands alone, with all the definitions that it needs."""
    definitions = rules("ladder.smt2") if "(ladder " in formula else ""
    return f"{definitions}{_declarations(integers)}\n(assert {formula})"


def obligations_script(proofs: Sequence[SmtProof]) -> str:
    """Return a script on which any SMT solver should print `unsat` once for each obligation."""
    problems = [
        f"; Stage {stage}, {proof.name}: obligation {number} of {len(proof.obligations)}\n"
        f"(set-logic QF_LIA)\n{problem()}\n(check-sat)\n"
        for stage, proof in enumerate(proofs, 1)
        for number, problem in enumerate(proof.obligations, 1)
    ]
    return _HEADER + "(reset)\n".join(problems)
