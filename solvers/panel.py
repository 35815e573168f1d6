"""A *panel* is the ground program of one session together with its engines.

There is usually one engine. Under the solver name `all` there are three, and every call runs on
each of them and is cross-checked.
"""

from collections.abc import Sequence
from dataclasses import replace

from xailogic.errors import Disagreement
from xailogic.solvers import clingo_engine
from xailogic.solvers.constraints import ClauseOrSum, literals_of, satisfied
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.grounding import Grounding
from xailogic.solvers.interface import Answer, Ladder, Term
from xailogic.solvers.loading import Loaded
from xailogic.solvers.registry import choose
from xailogic.solvers.statistics import EngineUsage


class Panel:
    """Grounds a program and loads it into the engines that the name `solver` stands for.

    `alone` is true in the worker process, where a long step can be killed. `solve` and `minimize`
    first take the constraints `added` since the last call, and report the usage with their answer.
    """

    def __init__(self, text: str, solver: str, untrusted: bool, alone: bool) -> None:
        setups = choose(solver)
        native = next((setup for setup in setups if setup.solver.name == "clingo"), None)
        options = clingo_engine.options(native.settings) if native else None
        grounding = Grounding(text, options, keep_rules=len(setups) > 1, untrusted=untrusted)
        self._grounding = grounding
        self.atoms, self.listed, self.shown = grounding.atoms, grounding.listed, grounding.shown
        self.objective, self.priorities = grounding.objective, grounding.priorities
        self._loaded = [Loaded(grounding, setup, alone) for setup in setups]
        self._added: list[ClauseOrSum] = []
        self._rules = 0 if native and len(setups) == 1 else grounding.count_rules()

    def top(self) -> int:
        """Return the program's last atom. The session numbers its own literals after it."""
        return self._grounding.top

    def usage(self) -> EngineUsage:
        """Return the sizes and the encoding time, summed over the engines."""
        clauses, constraints, encoding, retired = (
            sum(loaded.count(figure) for loaded in self._loaded)
            for figure in ("clauses", "constraints", "encoding", "retired")
        )
        encoding += sum(loaded.encoding for loaded in self._loaded)
        atoms = self._grounding.true
        return EngineUsage(atoms, self._rules, clauses, constraints, encoding, retired)

    def solve(
        self,
        added: Sequence[ClauseOrSum],
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        conflicts: int | None,
        deadline: Deadline,
    ) -> tuple[Answer, EngineUsage]:
        """Add constraints, which stay even if time then runs out, and solve."""
        for loaded in self._loaded:
            loaded.add(added)
        if len(self._loaded) == 1:
            answer = self._loaded[0].ask(assumptions, read, conflicts, deadline)
        else:
            self._added += added
            answer = self._cross_check(assumptions, read, conflicts, deadline)
        self._rules = self._rules or max(1, self._grounding.count_rules())
        return answer, self.usage()

    def minimize(
        self,
        added: Sequence[ClauseOrSum],
        terms: Sequence[Term],
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        deadline: Deadline,
    ) -> tuple[object, EngineUsage]:
        """Add constraints, and run the solver's own optimiser. The panel must have one engine."""
        (loaded,) = self._loaded
        loaded.add(added)
        return loaded.minimize(terms, assumptions, read, deadline), self.usage()

    def _cross_check(
        self,
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        conflicts: int | None,
        deadline: Deadline,
    ) -> Answer:
        """Solve on every engine, and raise `Disagreement` unless all the answers stand up.

        The verdicts must be equal, each model must be an answer set by the definition, and another
        engine must confirm each core. The portable optimiser makes only such calls, so all the
        engines confirm its optima too.
        """
        required: list[ClauseOrSum] = [*self._added, *([literal] for literal in assumptions)]
        mentioned = {abs(literal) for constraint in required for literal in literals_of(constraint)}
        variables = sorted(mentioned.union(range(1, self._grounding.true + 1)))
        everything = [*read, *([variable] for variable in variables)]
        answers = {
            engine.name: engine.ask(assumptions, everything, conflicts, deadline)
            for engine in self._loaded
        }
        if len({answer.satisfiable for answer in answers.values()}) > 1:
            verdicts = [
                f"{name} a model" if answer.satisfiable else f"{name} no model"
                for name, answer in answers.items()
            ]
            raise Disagreement(f"the solvers disagree on a call: {', '.join(verdicts)}")
        for index, (name, answer) in enumerate(answers.items()):
            other = self._loaded[index - 1]
            if answer.satisfiable:
                values = zip(variables, answer.values[len(read) :], strict=True)
                if fault := self._fault(
                    {variable for variable, value in values if value}, required
                ):
                    raise Disagreement(f"{name}'s witness is wrong: {fault}")
            elif other.ask(answer.core, (), conflicts, deadline).satisfiable:
                raise Disagreement(f"the solvers disagree: {other.name} satisfies {name}'s core")
        first = next(iter(answers.values()))
        return replace(first, values=first.values[: len(read)])

    def _fault(self, true: set[int], required: Sequence[ClauseOrSum]) -> str | None:
        """Say why some true variables are not an answer set that meets the constraints, if so."""

        def is_true(literal: int) -> bool:
            return (abs(literal) in true) == (literal > 0)

        if not all(satisfied(constraint, is_true) for constraint in required):
            return "an assumption or an added constraint is broken"
        return self._grounding.program.fault(atom for atom in true if atom <= self._grounding.true)
