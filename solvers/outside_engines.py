"""Engines that run an outside program which follows the conventions of a solver competition.

Each call writes the whole formula to a file, with its assumptions as unit clauses, and runs the
command with that file as its last argument. This happens in the worker process, so a deadline or
Ctrl-C ends the program too.
"""

import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

from xailogic.errors import SolverError
from xailogic.solvers import cnf, competitions, smtlib
from xailogic.solvers.constraints import AtLeast, Clause, literals_of, positive
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.engine import Core, Inspector, Unsupported
from xailogic.solvers.interface import Term
from xailogic.solvers.registry import words
from xailogic.solvers.worker import scratch_folder

_MOST_OUTPUT = 1 << 27
"""The most bytes that a program may print."""


class _Program(ABC):
    """An `Engine` that runs a command. Each subclass writes its own format of file."""

    suffix: ClassVar[str]
    takes_sums: ClassVar[bool] = False
    """Whether the format has pseudo-Boolean constraints. If not, they are encoded as clauses."""

    def __init__(self, settings: Mapping[str, str], fresh: Callable[[], int], alone: bool) -> None:
        self._command, self._fresh = settings["command"], fresh
        self._clauses: list[Clause] = []
        self._sums: list[AtLeast] = []

    @property
    def clauses(self) -> int:
        return len(self._clauses)

    @property
    def constraints(self) -> int:
        return len(self._sums)

    def add(self, clauses: Sequence[Clause], constraints: Sequence[AtLeast]) -> None:
        self._clauses += clauses
        if self.takes_sums:
            self._sums += constraints
        else:
            for constraint in constraints:
                self._clauses += cnf.encode(constraint, cnf.DEFAULT, self._fresh)

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        """Run the program once. The conventions have no cores, so all assumptions are blamed."""
        return list(assumptions) if self._ask(assumptions, [], inspect) is None else None

    def _ask(
        self, assumptions: Sequence[int], objective: Sequence[Term], inspect: Inspector
    ) -> bool | None:
        """Run the program, and pass its model to `inspect`.

        Returns `None` if there is no model, and otherwise whether the program says that it is
        optimal.
        """
        clauses = [*self._clauses, *([literal] for literal in assumptions)]
        # Many programs stumble on an empty clause.
        if not all(clauses):
            return None
        used = [*clauses, *map(literals_of, self._sums), [literal for _, literal in objective]]
        variables = max(abs(literal) for literals in used for literal in literals)
        output, ending = self._run(self._write(variables, clauses, objective))
        try:
            status, true = self._read(output, variables)
        except ValueError as fault:
            last = output.strip().rpartition("\n")[2]
            said = f"its last line was {last!r:.200}" if last else "it printed nothing"
            raise SolverError(f"{self._command} {fault}: {ending}, and {said}") from None
        if status == "UNSATISFIABLE":
            return None
        inspect(lambda literal: (abs(literal) in true) == (literal > 0))
        return status == "OPTIMUM FOUND"

    def _run(self, lines: Iterable[str]) -> tuple[str, str]:
        """Run the command on a file of these lines. Return its output and how it ended."""
        path = scratch_folder() / f"problem{self.suffix}"
        try:
            path.write_text("\n".join(lines) + "\n", encoding="ascii")
            command, pipe = [*words(self._command), str(path)], subprocess.PIPE
            with subprocess.Popen(command, stdout=pipe, stderr=subprocess.STDOUT) as process:
                assert process.stdout is not None
                output = process.stdout.read(_MOST_OUTPUT)
                if len(output) == _MOST_OUTPUT:
                    process.kill()
                    raise SolverError(f"{self._command} printed more than 128 MB")
        except OSError as error:
            raise SolverError(f"cannot run {self._command}: {error.strerror}") from None
        finally:
            path.unlink(missing_ok=True)
        if process.returncode < 0:
            raise SolverError(f"{self._command} crashed, on signal {-process.returncode}")
        return output.decode("utf-8", "replace"), f"it exited with {process.returncode}"

    @abstractmethod
    def _write(
        self, variables: int, clauses: Sequence[Clause], objective: Sequence[Term]
    ) -> Iterable[str]:
        """Return the lines of the problem's file."""

    def _read(self, output: str, variables: int) -> tuple[str, set[int]]:
        """Return the program's verdict, and the variables that its model makes true."""
        return competitions.read_answer(output, variables)


class _Optimiser(_Program):
    """A program that can also minimise, and so is an `OptimisingEngine`."""

    widest: ClassVar[int]
    """The objective's weights must total less than this."""

    def minimize(
        self,
        terms: Sequence[Term],
        assumptions: Sequence[int],
        inspect: Inspector,
        deadline: Deadline,
    ) -> int | None:
        """Run the program with the objective. If it claims no optimum, the bound is only 0."""
        objective, _ = positive(terms)
        total = sum(weight for weight, _ in objective)
        if not 0 < total < self.widest:
            raise Unsupported
        try:
            best = self._ask(assumptions, objective, inspect)
        except SolverError:
            # Some programs, such as clasp, reject weights that need more than 32 bits.
            if total + 1 >= 2**31:
                raise Unsupported from None
            raise
        if best is None:
            raise SolverError(f"{self._command} denies a model that it has given itself")
        return None if best else 0


class SatProgram(_Program):
    """A SAT solver, which reads DIMACS."""

    suffix = ".cnf"

    def _write(
        self, variables: int, clauses: Sequence[Clause], objective: Sequence[Term]
    ) -> Iterable[str]:
        return competitions.dimacs(variables, clauses)


class MaxSatProgram(_Optimiser):
    """A MaxSAT solver, which reads WCNF."""

    suffix, widest = ".wcnf", 2**63 - 1

    def _write(
        self, variables: int, clauses: Sequence[Clause], objective: Sequence[Term]
    ) -> Iterable[str]:
        return competitions.wcnf(variables, clauses, objective)


class PseudoBooleanProgram(_Optimiser):
    """A pseudo-Boolean solver, which reads OPB."""

    # The competition does not ask every entrant for big integers.
    suffix, takes_sums, widest = ".opb", True, 2**31

    def _write(
        self, variables: int, clauses: Sequence[Clause], objective: Sequence[Term]
    ) -> Iterable[str]:
        return competitions.opb(variables, clauses, self._sums, objective)


class SmtProgram(_Program):
    """An SMT solver, which reads SMT-LIB in the logic QF_LIA."""

    suffix, takes_sums = ".smt2", True

    def _write(
        self, variables: int, clauses: Sequence[Clause], objective: Sequence[Term]
    ) -> Iterable[str]:
        return smtlib.standard_script(variables, clauses, self._sums)

    def _read(self, output: str, variables: int) -> tuple[str, set[int]]:
        # After an error, some solvers go on without the assertion that caused it.
        verdict = re.search(r"^(sat|unsat)\s*$|^\(error", output, re.MULTILINE)
        if verdict is None or verdict[1] is None:
            raise ValueError("gave no verdict")
        if verdict[1] == "unsat":
            return "UNSATISFIABLE", set()
        if not (values := re.findall(r"\(\s*x([0-9]{1,18})\s+(true|false)\s*\)", output)):
            raise ValueError("printed no model")
        return "SATISFIABLE", {int(variable) for variable, value in values if value == "true"}
