"""Minimise an objective level by level, with a solver's own optimiser or with the portable one.

The portable optimiser, named `mixed`, needs only plain solver calls and takes weights of any size.
Two searches take turns in it:

- Unsatisfiable cores raise the lower bound. This is OLL (Andres, Kaufmann, Matheis and Schaub,
  2012; Morgado, Dodaro and Marques-Silva, 2014). It is stratified, which means that heavy literals
  are assumed first, and it delays relaxing its cores until no more disjoint ones are found.
- Asking for a cheaper model lowers the upper bound.

A *soft literal* is one that costs its weight when it is false. The turns have growing budgets that
count calls and conflicts, never seconds, so that a run can be repeated exactly.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol

from xailogic.errors import SolverError
from xailogic.solvers.constraints import AtLeast, positive
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.solvers.engine import OutOfConflicts, Unsupported
from xailogic.solvers.interface import Answer, Ladder, Term

_CONFLICTS = 2000
"""The conflicts that each call may take in the first turn. The budgets double in each round."""
_CALLS = 16
"""The calls that each search may make in its first turn."""
_SHRINKING_CONFLICTS = 100
"""The conflicts that may be spent on one attempt to make a core smaller."""
_RESOLUTION = 2**8
"""Into how many units a bound on the cost is divided at first, when weights are rounded."""


class Scratch(Protocol):
    """What minimisation needs of a session: temporary literals and constraints, and raw calls."""

    def scratch_literal(self) -> int: ...
    def add_scratch(self, constraint: AtLeast) -> None: ...
    def call(self, method: str, arguments: tuple[object, ...], deadline: Deadline) -> Any: ...


class _Level:
    """One level of the objective, as rewritten by the cores found so far.

    A model costs `bound` plus the weights of its false `soft` literals, once all cores are relaxed.
    """

    def __init__(self, terms: Sequence[Term], constant: int) -> None:
        self.terms, self.constant = terms, constant
        self.bound = self.proved = constant
        """`bound` is the lower bound from cores, and `proved` the best one from either search."""
        self.soft = {-literal: weight for weight, literal in terms}
        self._counts: dict[int, tuple[Sequence[int], int]] = {}
        """For each soft literal that counts: a core, and how many of its literals may be false."""
        self._looser: dict[int, int] = {}
        """For such a literal, the one that allows one more to be false, or 0 if that is all."""
        self._delayed: list[tuple[Sequence[int], int]] = []
        """The cores that are paid for but not yet relaxed, each with its weight."""

    @property
    def uniform(self) -> bool:
        """Whether all the terms have the same weight."""
        return len({weight for weight, _ in self.terms}) < 2

    def extend(self, terms: Sequence[Term], constant: int) -> bool:
        """Take on an objective that only appends terms to this one. Return false for any other."""
        if constant != self.constant or terms[: len(self.terms)] != self.terms:
            return False
        self.soft |= {-literal: weight for weight, literal in terms[len(self.terms) :]}
        self.terms = terms
        return True

    def pay(self, core: Sequence[int]) -> None:
        """Move a core's least weight from its literals into the bound, since one must be false."""
        least = min(self.soft[literal] for literal in core)
        self.bound += least
        self.proved = max(self.proved, self.bound)
        self._delayed.append((core, least))
        for literal in core:
            self.soft[literal] -= least
            if not self.soft[literal]:
                del self.soft[literal]

    def relax(self, session: Scratch) -> bool:
        """Add soft literals that charge for each further false literal of the cores paid for.

        Returns whether there were any such cores.
        """
        delayed, self._delayed = self._delayed, []
        for core, weight in delayed:
            for literal in core:
                if literal in self._counts and literal not in self._looser:
                    members, allowed = self._counts[literal]
                    self._looser[literal] = self._count(session, members, allowed + 1)
            for charged in [self._count(session, core, 1), *map(self._looser.get, core)]:
                if charged:
                    self.soft[charged] = self.soft.get(charged, 0) + weight
        return bool(delayed)

    def _count(self, session: Scratch, members: Sequence[int], allowed: int) -> int:
        """Return a literal that lets at most `allowed` members be false, or 0 if all may be."""
        if allowed >= len(members):
            return 0
        literal = session.scratch_literal()
        terms = [(1, member) for member in members]
        session.add_scratch(AtLeast(terms, len(members) - allowed, literal))
        self._counts[literal] = members, allowed
        return literal


class Optimiser:
    """Minimises objectives under one set of assumptions, and keeps its cores between questions.

    A session only ever gains constraints, so the cores of the first level stay valid. A level with
    more than `most_weights` distinct weights goes straight to the portable optimiser.
    """

    def __init__(self, assumptions: Sequence[int], most_weights: float) -> None:
        self._assumptions, self._most_weights = list(assumptions), most_weights
        self.looped = False
        """Whether the last run needed the portable optimiser."""
        self._levels: list[_Level] = []

    def pose(self, objective: Sequence[Sequence[Term]], assumptions: Sequence[int]) -> bool:
        """Take on a question, or return false if the cores of the last one need not hold for it."""
        normal = [positive(terms) for terms in objective]
        kept = self._levels[:1]
        if list(assumptions) != self._assumptions:
            return False
        if kept and not (normal and kept[0].extend(*normal[0])):
            return False
        self._levels = kept + [_Level(*level) for level in normal[len(kept) :]]
        return True

    def run(self, session: Scratch, read: Sequence[Ladder], deadline: Deadline) -> Answer:
        """Minimise the posed question. If time runs out, return the best model with its bounds."""
        levels = self._levels
        search = _Search(session, levels, self._assumptions, read, deadline)
        self.looped = False
        if not (first := search.solve([])).satisfiable:
            return first
        with suppress(OutOfTime):
            for index, level in enumerate(levels):
                weights = {weight for weight, _ in level.terms}
                if len(weights) <= self._most_weights and search.is_open(index):
                    search.delegate(index)
                if search.is_open(index):
                    deadline.check()
                    self.looped = True
                    search.settle(index)
                if index + 1 < len(levels):
                    search.hold(index)
        bounds = tuple(level.proved for level in levels)
        return Answer(True, search.values, costs=search.costs, bounds=bounds)


class _Search:
    """One run of an `Optimiser`. It keeps the best model so far, as `costs` and `values`."""

    def __init__(
        self,
        session: Scratch,
        levels: Sequence[_Level],
        assumptions: Sequence[int],
        read: Sequence[Ladder],
        deadline: Deadline,
    ) -> None:
        self._session, self._levels, self._deadline = session, levels, deadline
        self._hard = list(assumptions)
        self._wanted = len(read)
        self._read = list(read)
        self._places = self._locate()
        self._conflicts: int | None = None
        self.costs: tuple[int, ...] = ()
        self.values: tuple[int, ...] = ()

    def _locate(self) -> list[list[tuple[int, int, int, bool]]]:
        """Return, for each level, where each term's truth can be read from a model.

        Each term becomes its weight, a ladder's index, a rung, and whether it is that rung or its
        negation. Reading a model is slow, so a term gets a ladder of its own only if none of the
        caller's has its literal.
        """
        where = {
            abs(literal): (index, rung, literal)
            for index, ladder in enumerate(self._read)
            for rung, literal in enumerate(ladder)
        }
        places: list[list[tuple[int, int, int, bool]]] = [[] for _ in self._levels]
        for level, placed in zip(self._levels, places, strict=True):
            for weight, literal in level.terms:
                if abs(literal) not in where:
                    where[abs(literal)] = len(self._read), 0, literal
                    self._read.append([literal])
                index, rung, standing = where[abs(literal)]
                placed.append((weight, index, rung, standing == literal))
        return places

    def solve(self, assumed: Sequence[int], conflicts: int | None = None) -> Answer:
        """Solve under some more assumptions, and keep the model if it is the best so far."""
        arguments = ([*self._hard, *assumed], self._read, conflicts)
        answer: Answer = self._session.call("solve", arguments, self._deadline)
        if answer.satisfiable:
            self._consider(answer.values)
        return answer

    def _consider(self, values: Sequence[int]) -> tuple[int, ...]:
        """Return a model's costs, and keep the model if it is the best so far.

        The costs are summed here, because solvers' own figures wrap around.
        """
        costs = tuple(
            level.constant
            + sum(weight for weight, at, rung, true in placed if (values[at] > rung) == true)
            for level, placed in zip(self._levels, self._places, strict=True)
        )
        if not self.costs or costs < self.costs:
            self.costs, self.values = costs, tuple(values[: self._wanted])
        return costs

    def is_open(self, index: int) -> bool:
        """Return whether a level's lower bound is still below the cost of the best model."""
        return self._levels[index].proved < self.costs[index]

    def delegate(self, index: int) -> None:
        """Have the solver's own optimiser do what it can for one level.

        It never gets several levels at once. On those, clasp's `usc` can loop for ever and ignore
        its deadline.
        """
        level = self._levels[index]
        arguments = (level.terms, self._hard, self._read)
        try:
            bound, readings = self._session.call("minimize", arguments, self._deadline)
        except Unsupported:
            return
        model_costs = [self._consider(values)[index] for values in readings]
        proved = min(model_costs) if bound is None else level.constant + bound
        if proved > self.costs[index]:
            raise SolverError("the solver claims a least cost that one of its own models beats")
        level.proved = max(level.proved, proved)

    def settle(self, index: int) -> None:
        """Find a level's optimum with the portable optimiser."""
        level = self._levels[index]
        sides = [self._raise_bound(index), self._improve(index)]
        ladders = len({ladder for _, ladder, _, _ in self._places[index]})
        turn = 0
        while level.proved < self.costs[index]:
            growth = 2 ** min(turn // len(sides), 16)
            # One unit short of the best model, both sides would be after the same proof.
            if level.uniform and self.costs[index] - level.bound <= level.terms[0][0]:
                sides = sides[:1]
            self._conflicts = _CONFLICTS * growth if len(sides) > 1 else None
            calls: int | None = _CALLS * growth
            if turn % 2 == 0:
                # Each ladder may need a core of its own; with equal weights, cores go on
                # while they come.
                calls = None if level.uniform else max(_CALLS, ladders) * growth
            for progressed in islice(sides[turn % len(sides)], calls):
                if not progressed or level.proved >= self.costs[index]:
                    break
            turn += 1

    def hold(self, index: int) -> None:
        """Keep a level at its optimum while the later ones are minimised."""
        level = self._levels[index]
        if level.bound == self.costs[index]:
            level.relax(self._session)
            self._hard += level.soft
        else:
            self._hard.append(self._at_most(index, self.costs[index]))

    def _attempt(self, assumed: Sequence[int], conflicts: int | None) -> Answer | None:
        """Solve within a budget of conflicts, and return `None` if that runs out."""
        try:
            return self.solve(assumed, conflicts)
        except OutOfConflicts:
            return None

    def _raise_bound(self, index: int) -> Iterator[bool]:
        """Raise a level's lower bound by cores, with one solver call for each step.

        Each step yields whether its call was decided within its budget. Only the soft literals that
        weigh at least the `stratum` are assumed, and that falls when they have no more cores.
        """
        level = self._levels[index]
        hard = set(self._hard)
        level.relax(self._session)
        stratum = (max(level.soft.values(), default=0) + 1) // 2
        while True:
            assumed = [
                literal
                for literal, weight in level.soft.items()
                if weight >= stratum and literal not in hard
            ]
            answer = self._attempt(assumed, self._conflicts)
            if answer is not None and not answer.satisfiable:
                core = [literal for literal in answer.core if literal not in hard]
                level.pay(self._shrink(core, hard))
            elif answer is not None and not level.relax(self._session):
                lighter = [weight for weight in level.soft.values() if weight < stratum]
                stratum = (max(lighter, default=0) + 1) // 2
            yield answer is not None

    def _shrink(self, core: list[int], hard: set[int]) -> list[int]:
        """Shrink a core by solving it again in reverse order, while that removes a fifth of it."""
        while len(core) > 4:
            answer = self._attempt(core[::-1], _SHRINKING_CONFLICTS)
            if answer is None:
                break
            size, core = len(core), [literal for literal in answer.core if literal not in hard]
            if len(core) > 0.8 * size:
                break
        return core

    def _improve(self, index: int) -> Iterator[bool]:
        """Ask for a cheaper model at each step, with a bolder target after each success.

        Each step yields whether its call was decided within its budget. Weights are rounded down to
        keep the constraint small, which only admits more models. When one of those turns out to be
        no cheaper, the rounding is refined.
        """
        level = self._levels[index]
        resolution, streak = _RESOLUTION, 0
        asked: tuple[int, int, int] | None = None
        while True:
            best = self.costs[index]
            step = ((best - level.proved) * min(streak, 4)) // 8
            target = best - max(step, 1)
            unit = max(1, (target - level.constant) // resolution)
            if asked is None or asked[:2] != (target, unit):
                asked = target, unit, self._at_most(index, target, unit)
            answer = self._attempt([asked[2]], self._conflicts)
            if answer is not None and not answer.satisfiable:
                level.proved = max(level.proved, target + 1)
            elif answer is not None and self.costs[index] == best:
                resolution *= 16
            streak = streak + 1 if self.costs[index] < best else 0
            yield answer is not None

    def _at_most(self, index: int, cost: int, unit: int = 1) -> int:
        """Return a literal that limits a level's cost, with weights rounded down to whole `unit`s.

        Along a ladder the running totals are rounded, so that errors do not add up. The first rung
        that is too dear by itself is forbidden, and the rungs after it are left out.
        """
        bound = (cost - self._levels[index].constant) // unit
        chains: dict[tuple[int, bool], list[tuple[int, int, int]]] = {}
        for weight, ladder, rung, true in self._places[index]:
            sign = 1 if true else -1
            link = sign * rung, weight, sign * self._read[ladder][rung]
            chains.setdefault((ladder, true), []).append(link)
        terms = []
        for chain in chains.values():
            total = 0
            for _, weight, literal in sorted(chain):
                before, total = total // unit, total + weight
                if total // unit > bound:
                    terms.append((-bound - 1, literal))
                    break
                terms.append((before - total // unit, literal))
        switch = self._session.scratch_literal()
        self._session.add_scratch(AtLeast(terms, -bound, switch))
        return switch
