"""Orders on partial instances, and what is known of them from their shape."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xailogic.backends.oracle import FeatureSet
from xailogic.dtfoil.language.cardinalities import Cardinality, merged, scaled, size
from xailogic.dtfoil.language.formulas import (
    Formula,
    Tally,
    all_of,
    any_of,
    compared,
    equal,
    full,
    in_context,
    parts_of,
    properly_subsumed,
)

Level = tuple[Cardinality, ...]
"""A cost to minimise."""


@dataclass(frozen=True)
class Order:
    """An order between two named instances, the lower and the upper."""

    below: Formula
    above: Formula
    tie: Formula
    """When the next order of a lexicographic combination decides."""
    trusted: bool = False
    """Whether its shape shows that it is strict and partial."""
    levels: tuple[Level, ...] = ()
    """If trusted, costs of the lower instance that fall, lexicographically, along the order."""
    by_cost: bool = False
    """Whether the converse holds too, so that every minimal instance has the least costs."""
    needs_full: tuple[str, ...] = ()
    """The terms that must be full for the order to be that of the costs."""

    def reversed(self) -> "Order":
        levels = tuple(scaled(level, -1) for level in self.levels)
        return replace(self, below=self.above, above=self.below, levels=levels)


def inclusion(lower: str, upper: str, features: FeatureSet) -> Order:
    """Proper subsumption on some features."""
    below, above = (properly_subsumed(a, b, features) for a, b in [(lower, upper), (upper, lower)])
    return Order(below, above, equal(lower, upper, features), True, (size(lower, features),))


def recognised(below: Formula, above: Formula, lower: str, upper: str, everything: int) -> Order:
    """The order of a formula, given in both directions."""
    below, above = in_context(below), in_context(above)
    subset = inclusion(lower, upper, everything)
    for order in (subset, subset.reversed()):
        if set(parts_of(below)) == set(parts_of(order.below)):
            return order
    needs_full = tuple(term for term in below.terms if full(term, everything) in parts_of(below))
    fullness = [full(term, everything) for term in needs_full]
    rest = [[part for part in parts_of(side) if part not in fullness] for side in (below, above)]
    match rest:
        case [[Tally(counts, 1, 0)], [Tally(mirrored, 1, 0)]] if mirrored == scaled(counts, -1):
            mine, theirs = ([c for c in counts if _mentions(c, term)] for term in (lower, upper))
            if set(mine).isdisjoint(theirs):
                tie = all_of([*fullness, compared(counts, "=", 0)])
                return Order(below, above, tie, True, (merged(scaled(mine, -1)),), True, needs_full)
    return Order(below, above, all_of([below.negation, above.negation]))


def _mentions(count: Cardinality, term: str) -> bool:
    return any(term in test[:2] for test in count.tests)


def lexicographic(orders: Sequence[Order]) -> Order:
    """Each order decides where those before it tie."""
    if len(orders) == 1:
        return orders[0]
    # Halving keeps the formula shallow, however many features are ranked.
    middle = len(orders) // 2
    first, second = lexicographic(orders[:middle]), lexicographic(orders[middle:])
    return Order(
        any_of([first.below, all_of([first.tie, second.below])]),
        any_of([first.above, all_of([first.tie, second.above])]),
        all_of([first.tie, second.tie]),
        first.trusted and second.trusted,
        (*first.levels, *second.levels),
        first.by_cost and second.by_cost,
        (*first.needs_full, *second.needs_full),
    )
