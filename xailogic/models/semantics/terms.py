"""The Boolean terms in which the meaning of a model is stated for SMT solvers.

An input says that a feature lies in some set of its cells. Terms are kept in a normal form, so that
two models that are equal piece for piece get the very same term, and need no solver to be proved
equivalent.
"""

import math

from xailogic.features.space import CellSet, Space
from xailogic.models.semantics.boolean_circuit import FALSE, TRUE, BooleanCircuit, Operation


class Terms(BooleanCircuit):
    """A Boolean circuit over the cells of a space."""

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space = space

    def within(self, feature: int, cells: CellSet) -> int:
        """Build the term that a feature lies in one of these cells."""
        # A set and its complement share one node: that of the one without cell 0.
        if cells & 1:
            return -self.within(feature, self.space.axes[feature].everything & ~cells)
        return self._intern(Operation("input", (), (feature, cells))) if cells else FALSE

    def _conjunction(self, parts: tuple[int, ...]) -> int:
        if len(parts) == 2 and (simpler := self._as_decision(*parts)):
            return simpler
        return super()._conjunction(parts)

    def _negated_pair(self, term: int) -> tuple[int, ...]:
        """Return `(a, b)` if a term is `not (a and b)`, and otherwise an empty tuple."""
        kind, parts, _ = self[term]
        return parts if term < 0 and kind == "all" and len(parts) == 2 else ()

    def _as_decision(self, left: int, right: int) -> int | None:
        """Simplify `left and right` if it is an if-then-else in disguise, and else return None.

        `not (t and a) and not (not t and b)` is the negation of "if t then a else b". Likewise,
        `not (t and a) and t` is `t and not a`.
        """
        ours, theirs = self._negated_pair(left), self._negated_pair(right)
        for test, high in (ours, ours[::-1]) if ours else ():
            if right == test:
                return self.all_of((test, -high))
            if -test in theirs:
                low = theirs[1] if theirs[0] == -test else theirs[0]
                return -self.decision(test, high, low)
        return None

    def decision(self, test: int, high: int, low: int) -> int:
        """Build the term "if `test` then `high` else `low`", in its normal form."""
        if test < 0:
            test, high, low = -test, low, high
        # Within a branch, the test's own value is known.
        if abs(high) == test:
            high = TRUE if high == test else FALSE
        if abs(low) == test:
            low = FALSE if low == test else TRUE
        if test == TRUE or high == low:
            return high
        if high == TRUE:
            return self.any_of((test, low))
        if high == FALSE:
            return self.all_of((-test, low))
        if low == TRUE:
            return self.any_of((-test, high))
        if low == FALSE:
            return self.all_of((test, high))
        # An equivalence of two terms is symmetric, so the earlier one becomes the test.
        if high == -low and abs(high) < test:
            return self.decision(high, test, -test)
        if high < 0:
            return -self._intern(Operation("decision", (test, -high, -low)))
        return self._intern(Operation("decision", (test, high, low)))

    def _sum(self, parts: tuple[int, ...], weights: list[int], bound: int) -> int:
        """Normalise a weighted sum: its weights share no factor, and its first term is positive."""
        divisor = math.gcd(*weights)
        weights, bound = [weight // divisor for weight in weights], -(-bound // divisor)
        if parts[0] < 0:
            return -super()._sum(tuple(-part for part in parts), weights, sum(weights) - bound + 1)
        return super()._sum(parts, weights, bound)
