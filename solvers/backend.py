"""A ground program loaded into engines, addressed by the session's literals."""

import importlib
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from xailogic.errors import Disagreement
from xailogic.solvers import clingo_engine
from xailogic.solvers.completion import Completion, only_clingo
from xailogic.solvers.constraints import (
    AtLeast,
    Clause,
    Constraint,
    holds,
    literals_of,
    normalise,
    renamed,
)
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.engine import Core, Engine, Model, climb
from xailogic.solvers.grounding import Grounding
from xailogic.solvers.interface import Answer, Arguments, Ladder, Term
from xailogic.solvers.registry import Choice, choose
from xailogic.solvers.statistics import Statistics


class _Names(dict[int, int]):
    """The engine's literal for each of the session's. One never seen before is free."""

    def __init__(self, known: dict[int, int], unchanged: int, fresh: Callable[[], int]) -> None:
        super().__init__(known)
        self._unchanged, self._fresh = unchanged, fresh

    def __missing__(self, literal: int) -> int:
        variable = abs(literal) if abs(literal) <= self._unchanged else self._fresh()
        self[abs(literal)], self[-abs(literal)] = variable, -variable
        return self[literal]


class Loaded:
    """One engine with the program in it: clingo as it is, any other by way of the completion."""

    def __init__(self, grounding: Grounding, choice: Choice, alone: bool) -> None:
        self.name = choice.solver.name
        self.clauses = self.constraints = 0
        self.encoding = 0.0
        self._top = grounding.top
        self._completion: Completion | None = None
        self._engine: Engine
        self._fresh: Callable[[], int]
        if self.name == "clingo":
            self._engine = native = clingo_engine.Adapter(grounding.control, grounding.true)
            self._fresh = native.fresh
            self._names = _Names({}, grounding.true, self._fresh)
        else:
            if grounding.special:
                raise only_clingo(grounding.special)
            self._completion = Completion(grounding.program)
            self._fresh = self._completion.fresh
            adapter = importlib.import_module(choice.solver.module).Adapter
            self._engine = adapter(choice.settings, self._fresh, alone)
            self._names = _Names(self._completion.literal, 0, self._fresh)
        self._pending: list[Constraint] = []
        self.flush()

    def add(self, constraints: Sequence[Constraint]) -> None:
        self._require(chain.from_iterable(map(literals_of, constraints)))
        self._pending += [renamed(c, self._names.__getitem__) for c in constraints]

    def will_read(self, ladders: Sequence[Ladder]) -> None:
        if self._completion is not None and (deferred := self._completion.deferred):
            self._require(chain.from_iterable(ladders))
            self._require(-b for b in chain.from_iterable(ladders) if -b in deferred)

    def flush(self) -> None:
        started = time.perf_counter()
        pending, self._pending = self._pending, []
        clauses: list[Clause] = []
        constraints: list[AtLeast] = []
        for made in chain(self._completion.take() if self._completion else (), pending):
            if not isinstance(made, AtLeast):
                clauses.append(made)
                continue
            for part in normalise(made, self._fresh):
                if isinstance(part, AtLeast):
                    constraints.append(part)
                else:
                    clauses.append(part)
        self._engine.add(clauses, constraints)
        self.clauses += len(clauses)
        self.constraints += len(constraints)
        self.encoding += time.perf_counter() - started

    def solve(
        self,
        assumptions: Sequence[int],
        inspect: Callable[[Model], None],
        deadline: Deadline,
        conflicts: int | None,
    ) -> Core | None:
        self._require(assumptions)
        names, top, completion = self._names, self._top, self._completion
        assumed = [names[literal] for literal in assumptions]
        stable = False

        def check(model: Model) -> None:
            def is_true(literal: int) -> bool:
                known = literal in names or -top <= literal <= top
                return model(names[literal]) if known else literal < 0

            nonlocal stable
            stable = not (completion and completion.loops and completion.cut_loops(is_true))
            if stable:
                inspect(is_true)

        while not stable:
            self.flush()
            deadline.check()
            if (core := self._engine.solve(assumed, check, deadline, conflicts)) is not None:
                # Several literals can share a name; one of them is enough.
                original = dict(zip(assumed, assumptions, strict=True))
                members = {original[literal] for literal in core}
                return [literal for literal in dict.fromkeys(assumptions) if literal in members]
        return None

    def _require(self, literals: Iterable[int]) -> None:
        if self._completion is not None and self._completion.deferred:
            self._completion.require(literals)


class Backend:
    """The engines of one session. With several, each call runs on all and is cross-checked.

    `alone` says that this is a worker's process, where a long step harms nobody.
    """

    def __init__(self, text: str, solver: str, untrusted: bool, alone: bool) -> None:
        started = time.perf_counter()
        choices = choose(solver)
        native = next((c for c in choices if c.solver.name == "clingo"), None)
        options = clingo_engine.options(native.settings) if native else None
        self._grounding = Grounding(text, options, keep_rules=len(choices) > 1, untrusted=untrusted)
        grounded = time.perf_counter()
        if len(choices) > 1:
            # Fixed now, before clingo's adapter adds rules of its own.
            _ = self._grounding.program
        self._engines = [Loaded(self._grounding, choice, alone) for choice in choices]
        self._added: list[Constraint] = []
        self._grounding_time = grounded - started
        self._completing = time.perf_counter() - grounded - sum(e.encoding for e in self._engines)
        self._solving = 0.0
        self._calls = 0

    def top(self) -> int:
        return self._grounding.top

    def atoms(self, predicate: str, arity: int) -> dict[Arguments, int]:
        return self._grounding.atoms(predicate, arity)

    def shown(self) -> list[tuple[str, int]]:
        return self._grounding.shown()

    def objective(self) -> list[list[Term]]:
        return self._grounding.objective()

    def statistics(self) -> Statistics:
        return Statistics(
            atoms=self._grounding.true,
            clauses=sum(engine.clauses for engine in self._engines),
            constraints=sum(engine.constraints for engine in self._engines),
            grounding=self._grounding_time,
            encoding=self._completing + sum(engine.encoding for engine in self._engines),
            solving=self._solving,
            calls=self._calls,
        )

    def solve(
        self,
        added: Sequence[Constraint],
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        deadline: Deadline,
        conflicts: int | None,
    ) -> Answer:
        """Add constraints for good, even if time then runs out, and solve."""
        for engine in self._engines:
            engine.add(added)
        self._calls += 1
        started = time.perf_counter() - sum(engine.encoding for engine in self._engines)
        try:
            if len(self._engines) == 1:
                return _ask(self._engines[0], assumptions, read, deadline, conflicts)
            self._added += added
            return self._cross_check(assumptions, read, deadline, conflicts)
        finally:
            self._solving += time.perf_counter() - sum(e.encoding for e in self._engines) - started

    def _cross_check(
        self,
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        deadline: Deadline,
        conflicts: int | None,
    ) -> Answer:
        required: list[Constraint] = [*self._added, *([literal] for literal in assumptions)]
        atoms = range(1, self._grounding.true + 1)
        mentioned = {abs(literal) for c in required for literal in literals_of(c)}
        variables = sorted(mentioned.union(atoms))
        everything = [*read, *([variable] for variable in variables)]
        answers = {
            e.name: _ask(e, assumptions, everything, deadline, conflicts) for e in self._engines
        }
        if len({answer.satisfiable for answer in answers.values()}) > 1:
            verdicts = (
                f"{n} finds {'a' if a.satisfiable else 'no'} model" for n, a in answers.items()
            )
            raise Disagreement(f"the solvers disagree: {', '.join(verdicts)}")
        for index, (name, answer) in enumerate(answers.items()):
            if answer.satisfiable:
                values = zip(variables, answer.values[len(read) :], strict=True)
                true = {variable for variable, value in values if value}
                if fault := self._fault(true, required):
                    raise Disagreement(f"{name}'s witness is wrong: {fault}")
            else:
                other = self._engines[index - 1]
                if _ask(other, answer.core, (), deadline, conflicts).satisfiable:
                    raise Disagreement(
                        f"the solvers disagree: {other.name} satisfies {name}'s core"
                    )
        first = next(iter(answers.values()))
        return Answer(first.satisfiable, first.values[: len(read)], first.core)

    def _fault(self, true: set[int], required: Sequence[Constraint]) -> str | None:
        if not all(holds(c, lambda b: (abs(b) in true) == (b > 0)) for c in required):
            return "an assumption or an added constraint is broken"
        return self._grounding.program.fault(a for a in true if a <= self._grounding.true)


def _ask(
    engine: Loaded,
    assumptions: Sequence[int],
    read: Sequence[Ladder],
    deadline: Deadline,
    conflicts: int | None,
) -> Answer:
    values: list[int] = []
    engine.will_read(read)
    core = engine.solve(assumptions, lambda m: values.extend(climb(read, m)), deadline, conflicts)
    return Answer(True, tuple(values)) if core is None else Answer(False, core=tuple(core))
