"""Cheapest hitting sets, as the sets to hit arrive one by one."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from xailogic.models.space import members
from xailogic.search.oracle import FeatureSet
from xailogic.solvers import open_session
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.interface import Session

if TYPE_CHECKING:
    from xailogic.search.branching.hitting import HittingSearch

_PATIENCE = 3000
"""How many nodes plain branch and bound may visit before a solver takes over."""


class Hit(NamedTuple):
    chosen: FeatureSet
    bound: int
    """A proved lower bound. From `cheapest`, it is the weight of `chosen` unless time ran out."""


class HittingSets:
    """With the solver "auto", small problems are solved without one."""

    def __init__(self, weights: Sequence[int], solver: str) -> None:
        self.weights, self.solver = weights, solver
        self.sets: list[FeatureSet] = []
        self._blocked: list[FeatureSet] = []
        self._floor = 0
        self._search: HittingSearch | None = None
        self._session: Session | None = None
        self._literals: dict[int, int] = {}
        self._told = (0, 0)

    def add(self, features: FeatureSet) -> None:
        """Every later answer has one of these features."""
        self.sets.append(features)
        if self._search is not None:
            self._search.add(features)

    def block(self, features: FeatureSet) -> None:
        """No later answer has all of these features."""
        self._blocked.append(features)

    def weight(self, features: FeatureSet) -> int:
        return sum(self.weights[feature] for feature in members(features))

    @property
    def incremental(self) -> bool:
        """Whether `lighter_than` goes on from where it stopped, so that calls are cheap."""
        return self._search is not None

    def lighter_than(self, ceiling: int, deadline: Deadline) -> Hit | None:
        """Some hitting set below a ceiling that only falls from call to call; `None` if none is."""
        fits = self.solver == "auto" and not self._blocked and sum(self.weights) < 1 << 62
        if fits and not self.sets and self._search is None:
            # llvmlite is slow to import, and `cheapest` has no use for it.
            from xailogic.search.branching.hitting import start_search

            self._search = start_search(self.weights, deadline)
        if self._search is not None:
            chosen = self._search.lighter_than(ceiling, deadline)
            return None if chosen is None else Hit(chosen, 0)
        hit = self.cheapest(deadline)
        return None if hit is None or hit.bound >= ceiling else hit

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    def cheapest(self, deadline: Deadline) -> Hit | None:
        """`None` when there is no hitting set."""
        if self.solver == "auto" and self._session is None:
            finished, chosen = self._branch()
            if finished:
                return None if chosen is None else Hit(chosen, self._floor)
        if self._session is None:
            self._session = open_session(
                "", "clingo" if self.solver == "auto" else self.solver, deadline
            )
        session, literals = self._session, self._literals
        for sign, sets in ((1, self.sets[self._told[0] :]), (-1, self._blocked[self._told[1] :])):
            for features in sets:
                literals.update(
                    (f, session.new_literal()) for f in members(features) if f not in literals
                )
                session.add_clause([sign * literals[feature] for feature in members(features)])
        self._told = len(self.sets), len(self._blocked)
        terms = [(self.weights[feature], literal) for feature, literal in literals.items()]
        answer = session.minimize(
            [terms], (), [[literal] for literal in literals.values()], deadline
        )
        if not answer.satisfiable:
            return None
        return Hit(
            sum(value << f for f, value in zip(literals, answer.values, strict=True)),
            answer.bounds[0],
        )

    def _branch(self) -> tuple[bool, FeatureSet | None]:
        """Branch on the smallest set not yet hit, bounding by sets that share no feature."""
        weights, uniform = self.weights, len(set(self.weights)) == 1
        best, ceiling = None, sum(weights) + 1
        waiting = [(0, 0, 0, self.sets)]
        for _ in range(_PATIENCE):
            if not waiting or ceiling <= self._floor:
                self._floor = ceiling
                return True, best
            chosen, cost, banned, sets = waiting.pop()
            if any(blocked & chosen == blocked for blocked in self._blocked):
                continue
            sets = sorted([s & ~banned for s in sets if not s & chosen], key=int.bit_count)
            if sets and not sets[0]:
                continue
            bound, used = cost, 0
            for features in sets:
                if not features & used:
                    used |= features
                    bound += weights[0] if uniform else min(weights[f] for f in members(features))
            if bound >= ceiling:
                continue
            if not sets:
                best, ceiling = chosen, cost
            elif forced := sum({s for s in sets if not s & (s - 1)}):
                waiting.append((chosen | forced, cost + self.weight(forced), 0, sets))
            else:
                options = sorted(members(sets[0]), key=lambda f: sum([s >> f & 1 for s in sets]))
                banned = sets[0]
                for feature in options:
                    banned ^= 1 << feature
                    waiting.append((chosen | 1 << feature, cost + weights[feature], banned, sets))
        return False, None
