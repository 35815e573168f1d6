"""The engines of one session. With several, every call runs on all and is cross-checked."""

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
    """`alone` says that this is the worker's process, where a long step can be killed."""

    def __init__(self, text: str, solver: str, untrusted: bool, alone: bool) -> None:
        setups = choose(solver)
        native = next((c for c in setups if c.solver.name == "clingo"), None)
        options = clingo_engine.options(native.settings) if native else None
        grounding = Grounding(text, options, keep_rules=len(setups) > 1, untrusted=untrusted)
        self._grounding = grounding
        self.atoms, self.listed, self.shown = grounding.atoms, grounding.listed, grounding.shown
        self.objective = grounding.objective
        self._loaded = [Loaded(grounding, setup, alone) for setup in setups]
        self._added: list[ClauseOrSum] = []
        self._rules = 0 if native and len(setups) == 1 else grounding.count_rules()

    def top(self) -> int:
        return self._grounding.top

    def usage(self) -> EngineUsage:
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
        """Add constraints for good, even if time then runs out, and solve."""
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
        """By the own optimiser of a lone engine."""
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
        """Compare verdicts, check each witness by the definition, and each core on another engine.

        An optimum rests on such calls alone, so all the engines have confirmed it.
        """
        required: list[ClauseOrSum] = [*self._added, *([literal] for literal in assumptions)]
        mentioned = {abs(literal) for c in required for literal in literals_of(c)}
        variables = sorted(mentioned.union(range(1, self._grounding.true + 1)))
        everything = [*read, *([variable] for variable in variables)]
        answers = {
            e.name: e.ask(assumptions, everything, conflicts, deadline) for e in self._loaded
        }
        if len({answer.satisfiable for answer in answers.values()}) > 1:
            found = [
                f"{name} {'a' if a.satisfiable else 'no'} model" for name, a in answers.items()
            ]
            raise Disagreement(f"the solvers disagree on a call: {', '.join(found)}")
        for index, (name, answer) in enumerate(answers.items()):
            other = self._loaded[index - 1]
            if answer.satisfiable:
                values = zip(variables, answer.values[len(read) :], strict=True)
                if fault := self._fault({v for v, value in values if value}, required):
                    raise Disagreement(f"{name}'s witness is wrong: {fault}")
            elif other.ask(answer.core, (), conflicts, deadline).satisfiable:
                raise Disagreement(f"the solvers disagree: {other.name} satisfies {name}'s core")
        first = next(iter(answers.values()))
        return replace(first, values=first.values[: len(read)])

    def _fault(self, true: set[int], required: Sequence[ClauseOrSum]) -> str | None:
        if not all(satisfied(c, lambda b: (abs(b) in true) == (b > 0)) for c in required):
            return "an assumption or an added constraint is broken"
        return self._grounding.program.fault(a for a in true if a <= self._grounding.true)
