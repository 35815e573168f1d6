"""Minimum-weight hitting sets, of a family of sets that grows between calls.

A hitting set shares a feature with each set of the family. The reasons of a row are the hitting
sets of its contrasts.

The *kernel* is the compiled branch and bound, and a *session* is an open SAT or ASP solver. Sets of
features are bit masks.
"""

from collections.abc import Sequence

from xailogic.backends.branch_and_bound.hitting_sets import WEIGHT_LIMIT, HittingSearch
from xailogic.backends.oracle import FeatureSet, Hit
from xailogic.features.space import mask_of, members
from xailogic.solvers import open_session
from xailogic.solvers.deadline import Deadline
from xailogic.solvers.interface import Answer, Session


class HittingSets:
    """A growing hitting set problem, solved in the kernel for "auto" and otherwise by a solver.

    Each of `cheapest`, `lighter_than` and `any_of` keeps its own state from call to call, so use
    only one of them on an instance.
    """

    def __init__(self, weights: Sequence[int], solver: str) -> None:
        self.weights, self.solver = weights, solver
        self._sets: list[FeatureSet] = []
        self._blocked: list[FeatureSet] = []
        self._optimum: int | None = None
        """The weight of the last lightest set that the kernel found."""
        self._search: HittingSearch | None = None
        self._session: Session | None = None
        self._literals: dict[int, int] = {}
        self._sent = (0, 0)
        """How many sets, and how many blocked sets, the session has been given."""

    def add(self, features: FeatureSet) -> None:
        """Require every later answer to have one of these features."""
        self._sets.append(features)
        if self._search is not None:
            self._search.add(features)

    def block(self, features: FeatureSet) -> None:
        """Forbid every later answer to have all of these features."""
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
        return self._search is not None or self._optimum is not None

    def _new_search(self) -> HittingSearch | None:
        """Start the kernel's search on the sets so far, or return `None` if it cannot be used."""
        if self.solver != "auto" or self._session is not None or sum(self.weights) >= WEIGHT_LIMIT:
            return None
        search = HittingSearch(self.weights)
        for features in self._sets:
            search.add(features)
        for features in self._blocked:
            search.block(features)
        return search

    def lighter_than(self, ceiling: int, deadline: Deadline) -> Hit | None:
        """Find a hitting set that weighs under `ceiling`, which may only fall from call to call."""
        self._search = self._search or self._new_search()
        if self._search is None:
            hit = self._solve(deadline)
            return None if hit is None or hit.bound >= ceiling else hit
        chosen = self._search.lighter_than(ceiling, deadline)
        return None if chosen is None else Hit(chosen, 0)

    def cheapest(self, deadline: Deadline) -> Hit | None:
        """Find a lightest hitting set, or return `None` if there is no hitting set.

        If the deadline stops a solver, the set may weigh more than its bound.
        """
        # One search serves as long as there are hitting sets as light as the last.
        if self._optimum is not None and (hit := self.lighter_than(self._optimum + 1, deadline)):
            return Hit(hit.chosen, self._optimum)
        if (descent := self._new_search()) is None:
            return self._solve(deadline)
        best, ceiling = None, sum(self.weights) + 1
        while (lighter := descent.lighter_than(ceiling, deadline)) is not None:
            best, ceiling = lighter, self.weight(lighter)
        self._optimum, self._search = ceiling, None
        return None if best is None else Hit(best, ceiling)

    def any_of(self, features: FeatureSet, deadline: Deadline) -> FeatureSet | None:
        """Find a hitting set of any weight. Every set must lie within these features."""
        session = self._clauses(features, deadline)
        return self._chosen(session.solve((), self._read_back(), deadline))

    def _solve(self, deadline: Deadline) -> Hit | None:
        """Minimise the weight on the solver."""
        session, literals = self._clauses(0, deadline), self._literals
        terms = [(self.weights[feature], literal) for feature, literal in literals.items()]
        answer = session.minimize([terms], (), self._read_back(), deadline)
        return None if (chosen := self._chosen(answer)) is None else Hit(chosen, answer.bounds[0])

    def _read_back(self) -> list[list[int]]:
        """List the literals whose values an answer reports, each as a group of its own."""
        return [[literal] for literal in self._literals.values()]

    def _chosen(self, answer: Answer) -> FeatureSet | None:
        """Read the chosen features from a solver's answer."""
        values = zip(self._literals, answer.values, strict=True)
        return (
            mask_of(feature for feature, value in values if value) if answer.satisfiable else None
        )

    def _clauses(self, features: FeatureSet, deadline: Deadline) -> Session:
        """Return the session, with a clause for each set and a literal for each given feature."""
        if self._session is None:
            solver = "clingo" if self.solver == "auto" else self.solver
            self._session = open_session("", solver, deadline)
        session, literals = self._session, self._literals
        sets, blocked = self._sets[self._sent[0] :], self._blocked[self._sent[1] :]
        for subset in (features, *sets, *blocked):
            literals.update(
                (f, session.new_literal()) for f in members(subset) if f not in literals
            )
        for subset in blocked:
            session.add_clause([-literals[feature] for feature in members(subset)])
        for subset in sets:
            session.add_clause([literals[feature] for feature in members(subset)])
        self._sent = len(self._sets), len(self._blocked)
        return session
