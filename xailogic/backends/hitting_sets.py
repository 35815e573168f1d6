"""Minimum-weight hitting sets, as the sets to hit arrive one by one.

A hitting set has a feature from each of some sets. A reason is one for a row's contrasts.
"""

from collections.abc import Sequence

from xailogic.backends.branch_and_bound.hitting_sets import HittingSearch
from xailogic.backends.oracle import FeatureSet, Hit
from xailogic.features.space import members
from xailogic.solvers import open_session
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.interface import Answer, Session


class HittingSets:
    """Use only one of `cheapest`, `lighter_than` and `any_of` on each.

    "auto" searches in the kernel. A named solver gets a clause for each set.
    """

    def __init__(self, weights: Sequence[int], solver: str) -> None:
        self.weights, self.solver = weights, solver
        self._sets: list[FeatureSet] = []
        self._blocked: list[FeatureSet] = []
        self._floor: int | None = None
        """The weight of the last `cheapest` from the kernel."""
        self._search: HittingSearch | None = None
        self._session: Session | None = None
        self._literals: dict[int, int] = {}
        self._told = (0, 0)

    def add(self, features: FeatureSet) -> None:
        """Every later answer has one of these features."""
        self._sets.append(features)
        if self._search is not None:
            self._search.add(features)

    def block(self, features: FeatureSet) -> None:
        """No later answer has all of these features."""
        self._blocked.append(features)
        if self._search is not None:
            self._search.block(features)

    def weight(self, features: FeatureSet) -> int:
        return sum(self.weights[feature] for feature in members(features))

    def close(self) -> None:
        if self._session is not None:
            self._session.close()

    @property
    def incremental(self) -> bool:
        """Whether a call goes on from where the last one stopped, so that calls are cheap."""
        return self._search is not None or self._floor is not None

    def _new_search(self) -> HittingSearch | None:
        if self.solver != "auto" or self._session is not None or sum(self.weights) >= 1 << 62:
            return None
        search = HittingSearch(self.weights)
        for features in self._sets:
            search.add(features)
        for features in self._blocked:
            search.block(features)
        return search

    def lighter_than(self, ceiling: int, deadline: Deadline) -> Hit | None:
        """Some hitting set below a ceiling that only falls from call to call; `None` if none is."""
        self._search = self._search or self._new_search()
        if self._search is None:
            hit = self._solve(deadline)
            return None if hit is None or hit.bound >= ceiling else hit
        chosen = self._search.lighter_than(ceiling, deadline)
        return None if chosen is None else Hit(chosen, 0)

    def cheapest(self, deadline: Deadline) -> Hit | None:
        """`None` when there is no hitting set."""
        # One search serves as long as there are hitting sets as light as the last.
        if self._floor is not None and (hit := self.lighter_than(self._floor + 1, deadline)):
            return Hit(hit.chosen, self._floor)
        if (descent := self._new_search()) is None:
            return self._solve(deadline)
        best, ceiling = None, sum(self.weights) + 1
        while (lighter := descent.lighter_than(ceiling, deadline)) is not None:
            best, ceiling = lighter, self.weight(lighter)
        self._floor, self._search = ceiling, None
        return None if best is None else Hit(best, ceiling)

    def any_of(self, features: FeatureSet, deadline: Deadline) -> FeatureSet | None:
        """Some hitting set, of whatever weight. Every set must lie within these features."""
        session = self._clauses(features, deadline)
        return self._chosen(session.solve((), [[b] for b in self._literals.values()], deadline))

    def _solve(self, deadline: Deadline) -> Hit | None:
        session, literals = self._clauses(0, deadline), self._literals
        terms = [(self.weights[feature], literal) for feature, literal in literals.items()]
        answer = session.minimize([terms], (), [[b] for b in literals.values()], deadline)
        return None if (chosen := self._chosen(answer)) is None else Hit(chosen, answer.bounds[0])

    def _chosen(self, answer: Answer) -> FeatureSet | None:
        values = zip(self._literals, answer.values, strict=True)
        return sum(value << feature for feature, value in values) if answer.satisfiable else None

    def _clauses(self, features: FeatureSet, deadline: Deadline) -> Session:
        """The session, with a clause for every set so far and a literal for these features."""
        if self._session is None:
            solver = "clingo" if self.solver == "auto" else self.solver
            self._session = open_session("", solver, deadline)
        session, literals = self._session, self._literals
        sets, blocked = self._sets[self._told[0] :], self._blocked[self._told[1] :]
        for own in (features, *sets, *blocked):
            literals.update((f, session.new_literal()) for f in members(own) if f not in literals)
        for sign, family in ((-1, blocked), (1, sets)):
            for own in family:
                session.add_clause([sign * literals[feature] for feature in members(own)])
        self._told = len(self._sets), len(self._blocked)
        return session
