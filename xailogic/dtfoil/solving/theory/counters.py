"""Count the features that an instance changes, for lemmas such as "it needs twelve changes".

Such a lemma often contradicts the *ceiling* on the objective, "at most eleven changes". But a
solver can only prove that from the two sums by trying every set of eleven, as in the pigeonhole
principle. So the counter finds which literal of the objective each change implies, and states the
contradiction as one clause.
"""

from collections.abc import Sequence

from xailogic.solvers import Deadline, Session, Term
from xailogic.solvers.constraints import positive

_FEW = 3
"""Up to this count, the solver finds the contradiction sooner than the counter would."""


class Counter:
    """Makes literals that require a number of some other literals to be true."""

    def __init__(self, session: Session, literals: Sequence[int]) -> None:
        self._session, self._literals = session, literals
        self._made: dict[int, int] = {}
        """The literal that `more_than` gave for each count."""
        self._prices: dict[Sequence[Term], tuple[int, list[int]]] = {}
        self._compared: set[tuple[int, int]] = set()

    def more_than(self, count: int) -> int:
        """Return a literal that can be true only where more than `count` of the literals are."""
        if count not in self._made:
            self._made[count] = literal = self._session.new_literal()
            terms = [(1, counted) for counted in self._literals]
            self._session.add_at_least(terms, count + 1, when=literal)
        return self._made[count]

    def exclude_dearer(
        self, level: tuple[Term, ...], cost: int, ceiling: int, deadline: Deadline
    ) -> None:
        """Add a clause against each `more_than` literal whose count would cost more than `cost`.

        `level` is the objective, and `ceiling` is the literal that keeps it within that cost.
        """
        for count, literal in self._made.items():
            if count <= _FEW or (literal, ceiling) in self._compared:
                continue
            if level not in self._prices:
                self._prices[level] = self._priced(level, deadline)
            least, prices = self._prices[level]
            if count >= len(prices) or least + sum(prices[: count + 1]) > cost:
                self._session.add_clause([-literal, -ceiling])
            self._compared.add((literal, ceiling))

    def _priced(self, level: Sequence[Term], deadline: Deadline) -> tuple[int, list[int]]:
        """Return a level's least cost, and the sorted costs of the literals that can be true.

        A literal adds the weight of a term that it implies, and no term is counted twice. Each
        model that the solver finds refutes many implications, so few need a call of their own.
        """
        terms, least = positive(level)
        weights = {literal: weight for weight, literal in terms}
        read = [[literal] for literal in (*self._literals, *weights)]
        models: list[set[int]] = []

        def is_possible(*assumptions: int) -> bool:
            if any(model.issuperset(assumptions) for model in models):
                return True
            answer = self._session.solve(assumptions, read, deadline)
            if answer.satisfiable:
                pairs = zip(read, answer.values, strict=True)
                models.append({literal if is_true else -literal for (literal,), is_true in pairs})
            return answer.satisfiable

        prices = []
        for literal in filter(is_possible, self._literals):
            # A term that always holds is implied by every literal, and says nothing of this one.
            implied = (term for term in weights if not is_possible(literal, -term))
            term = next((term for term in implied if is_possible(-term)), 0)
            prices.append(weights.pop(term, 0))
        return least, sorted(prices)
