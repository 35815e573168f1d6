"""The terms in which models' SMT semantics are written, over the cells of features.

They are kept in a normal form, so that two models that are equal piece for piece get one term.
"""

import math
from collections.abc import Iterable

from xailogic.features.space import CellSet, Space
from xailogic.models.boolean_circuit import FALSE, TRUE, BooleanCircuit, Operation

_FLAT = 64
"""The most parts of a conjunction that is merged into another."""


class Terms(BooleanCircuit):
    """An input is a feature and a set of its cells. `flat` merges nested conjunctions."""

    def __init__(self, space: Space, flat: bool = False) -> None:
        super().__init__()
        self.space, self._flat = space, flat

    def within(self, feature: int, cells: CellSet) -> int:
        """That a feature lies in one of these cells."""
        if cells & 1:
            return -self.within(feature, self.space.axes[feature].everything & ~cells)
        return self._intern(Operation("input", (), (feature, cells))) if cells else FALSE

    def all_of(self, parts: Iterable[int]) -> int:
        found = set(parts)
        if self._flat:
            for part in [part for part in found if part > 0 and self[part].kind == "all"]:
                if len(self[part].parts) <= _FLAT:
                    found.remove(part)
                    found.update(self[part].parts)
        return super().all_of(found)

    def _conjunction(self, parts: tuple[int, ...]) -> int:
        simpler = len(parts) == 2 and not self._flat and self._as_decision(*parts)
        return simpler or super()._conjunction(parts)

    def _pair(self, term: int) -> tuple[int, ...]:
        """The parts of a negated conjunction of two."""
        kind, parts, _ = self[term]
        return parts if term < 0 and kind == "all" and len(parts) == 2 else ()

    def _as_decision(self, left: int, right: int) -> int | None:
        """The conjunction of two terms, where it is a decision node spelt out in AND and OR."""
        ours, theirs = self._pair(left), self._pair(right)
        for test, high in (ours, ours[::-1]) if ours else ():
            if right == test:
                return self.all_of((test, -high))
            if -test in theirs:
                return -self.decision(test, high, sum(theirs) + test)
        return None

    def decision(self, test: int, high: int, low: int) -> int:
        """`high` where the test holds, and `low` elsewhere."""
        if test < 0:
            test, high, low = -test, low, high
        high = high // test if abs(high) == test else high
        low = -low // test if abs(low) == test else low
        if test == TRUE or high == low:
            return high
        if abs(high) == TRUE:
            return -high * self.all_of((-test, -high * low))
        if abs(low) == TRUE:
            return -low * self.all_of((test, -low * high))
        if high == -low and abs(high) < test:
            return self.decision(high, test, -test)
        sign = 1 if high > 0 else -1
        return sign * self._intern(Operation("decision", (test, sign * high, sign * low)))

    def _sum(self, parts: tuple[int, ...], weights: list[int], bound: int) -> int:
        divisor = math.gcd(*weights)
        weights, bound = [weight // divisor for weight in weights], -(-bound // divisor)
        if parts[0] < 0:
            return -super()._sum(tuple(-part for part in parts), weights, sum(weights) - bound + 1)
        return super()._sum(parts, weights, bound)
