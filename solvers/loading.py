"""A ground program loaded into one engine, addressed by the session's literals."""

import importlib
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain

from xailogic.solvers import clingo_engine
from xailogic.solvers.completion import Completion, only_clingo
from xailogic.solvers.constraints import (
    Constraint,
    literals_of,
    renamed,
    separate,
)
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.engine import Core, Engine, Model, climb
from xailogic.solvers.grounding import Grounding
from xailogic.solvers.interface import Answer, Ladder
from xailogic.solvers.registry import Choice


class _Names(dict[int, int]):
    """The engine's literal for each of the session's. One never seen before is free."""

    def __init__(self, known: dict[int, int], unchanged: int, fresh: Callable[[], int]) -> None:
        super().__init__(known)
        self._unchanged, self._fresh = unchanged, fresh

    def __missing__(self, literal: int) -> int:
        variable = int(abs(literal)) if abs(literal) <= self._unchanged else self._fresh()
        self[abs(literal)], self[-abs(literal)] = variable, -variable
        return self[literal]


class Loaded:
    """One engine with the program in it: clingo as it is, any other by way of the completion."""

    def __init__(self, grounding: Grounding, choice: Choice, alone: bool) -> None:
        self.name = choice.solver.name
        started = time.perf_counter()
        self._top = grounding.top
        self._completion: Completion | None = None
        self.engine: Engine
        self._fresh: Callable[[], int]
        if self.name == "clingo":
            self.engine = native = clingo_engine.Adapter(grounding.control, grounding.true)
            self._fresh = native.fresh
            self._names = _Names({}, grounding.true, self._fresh)
        else:
            if grounding.special:
                raise only_clingo(grounding.special)
            self._completion = Completion(grounding.program)
            self._fresh = self._completion.fresh
            adapter = importlib.import_module(choice.solver.module).Adapter
            self.engine = adapter(choice.settings, self._fresh, alone)
            self._names = _Names(self._completion.literal, 0, self._fresh)
        self._pending: list[Constraint] = []
        self.encoding = time.perf_counter() - started
        self.flush()

    def add(self, constraints: Sequence[Constraint]) -> None:
        self._require(chain.from_iterable(map(literals_of, constraints)))
        self._pending += [renamed(c, self._names.__getitem__) for c in constraints]

    def ask(
        self,
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        conflicts: int | None,
        deadline: Deadline,
    ) -> Answer:
        values: list[int] = []
        self._will_read(read)
        core = self._solve(
            assumptions, lambda m: values.extend(climb(read, m)), deadline, conflicts
        )
        return Answer(True, tuple(values)) if core is None else Answer(False, core=tuple(core))

    def _will_read(self, ladders: Sequence[Ladder]) -> None:
        if self._completion is not None and (deferred := self._completion.deferred):
            self._require(chain.from_iterable(ladders))
            self._require(-b for b in chain.from_iterable(ladders) if -b in deferred)

    def flush(self) -> None:
        started = time.perf_counter()
        pending, self._pending = self._pending, []
        made = self._completion.take() if self._completion else []
        self.engine.add(*separate(made + pending, self._fresh))
        self.encoding += time.perf_counter() - started

    def _solve(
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
                # A literal that the engine has never seen is unconstrained, and reads as false.
                known = -top <= literal <= top or literal in names
                return model(names[literal]) if known else literal < 0

            nonlocal stable
            stable = not (completion and completion.loops and completion.cut_loops(is_true))
            if stable:
                inspect(is_true)

        while not stable:
            self.flush()
            deadline.check()
            if (core := self.engine.solve(assumed, check, deadline, conflicts)) is not None:
                # Several literals can share a name; one of them is enough.
                original = dict(zip(assumed, assumptions, strict=True))
                members = {original[literal] for literal in core}
                return [literal for literal in dict.fromkeys(assumptions) if literal in members]
        return None

    def _require(self, literals: Iterable[int]) -> None:
        if self._completion is not None and self._completion.deferred:
            self._completion.require(literals)
