"""Orders on partial instances, and what their shape alone proves about them.

An order that compares a cost, such as a size or a distance, is strict and partial by its shape, and
a solver can minimise that cost directly. Any other order must be checked (`axioms`) and descended
(`minimisation`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xailogic.backends.oracle import FeatureSet
from xailogic.dtfoil.language.cardinalities import Cardinality, merged, scaled, size
from xailogic.dtfoil.language.formulas import (
    CountConstraint,
    Formula,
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
"""A cost to minimise, as a sum of counts."""


@dataclass(frozen=True)
class Order:
    """An order, as formulas about two terms, which are called the lower and the upper."""

    below: Formula
    """The formula that the lower term is below the upper one."""
    above: Formula
    """The formula that the lower term is above the upper one."""
    tie: Formula
    """The formula under which the next order of a lexicographic combination decides."""
    trusted: bool = False
    """Whether the order's shape shows that it is strict and partial."""
    levels: tuple[Level, ...] = ()
    """For a trusted order, costs of the lower term that fall lexicographically along it."""
    by_cost: bool = False
    """Whether lower costs also imply being below, so that all minima have the least costs."""
    needs_full: tuple[str, ...] = ()
    """The terms that must be full for the order to follow its costs."""

    def reversed(self) -> "Order":
        """Return the opposite order, whose minima are this one's maxima."""
        levels = tuple(scaled(level, -1) for level in self.levels)
        return replace(self, below=self.above, above=self.below, levels=levels)


def inclusion(lower: str, upper: str, features: FeatureSet) -> Order:
    """Return the order of proper subsumption on some features."""
    below, above = (properly_subsumed(a, b, features) for a, b in [(lower, upper), (upper, lower)])
    return Order(below, above, equal(lower, upper, features), True, (size(lower, features),))


def recognised(below: Formula, above: Formula, lower: str, upper: str, everything: int) -> Order:
    """Build the order of a formula that is given in both directions, with any costs that it has.

    It recognises subsumption, and any formula that compares one sum over the lower term with the
    same sum over the upper one, perhaps requiring some terms to be full.
    """
    below, above = in_context(below), in_context(above)
    subset = inclusion(lower, upper, everything)
    for order in (subset, subset.reversed()):
        if set(parts_of(below)) == set(parts_of(order.below)):
            return order
    needs_full = tuple(term for term in below.terms if full(term, everything) in parts_of(below))
    fullness = [full(term, everything) for term in needs_full]
    rest = [[part for part in parts_of(side) if part not in fullness] for side in (below, above)]
    match rest:
        case [[CountConstraint(counts, 1, 0)], [CountConstraint(mirrored, 1, 0)]] if (
            mirrored == scaled(counts, -1)
        ):
            mine, theirs = ([c for c in counts if _mentions(c, term)] for term in (lower, upper))
            if set(mine).isdisjoint(theirs):
                tie = all_of([*fullness, compared(counts, "=", 0)])
                return Order(below, above, tie, True, (merged(scaled(mine, -1)),), True, needs_full)
    return Order(below, above, all_of([below.negation, above.negation]))


def _mentions(count: Cardinality, term: str) -> bool:
    return any(term in test[:2] for test in count.tests)


def lexicographic(orders: Sequence[Order]) -> Order:
    """Combine orders so that each one decides where those before it tie."""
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
