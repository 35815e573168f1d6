"""Split cells finely enough to compare two unknown numbers exactly, as in `y.age < z.age`.

A variable holds a cell, and two values in one cell may still differ. But only the order of the
values matters. So where k variables are compared on a feature, splitting each of its cells into k
pieces lets them stand in every order that real values can. That is exact for `=` and `!=` under any
quantifiers, and for `<` where the quantifiers are all of one kind. No finite split can serve
`forall y: exists z: y.age < z.age`, so that is refused.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from xailogic.dtfoil.language.cardinalities import Cardinality, Test
from xailogic.dtfoil.language.formulas import CountConstraint, Formula, Quantified
from xailogic.dtfoil.language.syntax import Node
from xailogic.errors import LimitError
from xailogic.features.conditions import Condition
from xailogic.features.space import Axis, Space
from xailogic.rows import Row

MAX_PIECES = 64


class NumberComparison(NamedTuple):
    """A comparison of one numeric feature between two variables that have no binding."""

    feature: int
    variables: tuple[str, str]
    ordered: bool
    """Whether the comparison orders the two numbers, which `=` and `!=` do not."""
    place: Node

    def placeholder(self, number: int) -> Formula:
        """Return an atom that ties the two variables, and that the simplifier cannot decide."""
        tie = Cardinality((Test(*self.variables),), 1 << self.feature)
        return CountConstraint.of((tie,), number, number + 2)


def subdivided(
    space: Space,
    formula: Formula,
    comparisons: Sequence[NumberComparison],
    rows: Mapping[str, Row],
) -> Space:
    """Return a space in which comparing cells decides the comparisons as values would.

    In `formula` each comparison must be its placeholder, and no quantifier may have been
    eliminated.
    """
    for feature in dict.fromkeys(comparison.feature for comparison in comparisons):
        on_feature = [comparison for comparison in comparisons if comparison.feature == feature]
        terms = _linked(formula, on_feature, rows)
        variables = frozenset(terms - rows.keys())
        if (ordered := [m for m in on_feature if m.ordered]) and _alternates(formula, variables):
            raise ordered[0].place.error(
                "two unknown numbers cannot be ordered where an `exists` and a `forall` meet on"
                " them; bind one side, or write `min x: ... by (y, z): y.f < z.f`"
            )
        if (pieces := _occurrences(formula, variables)) > MAX_PIECES:
            name = space.axes[feature].feature.name
            raise LimitError(f"more than {MAX_PIECES} variables are compared on {name!r}")
        codes = [rows[t].point.item(feature) for t in terms & rows.keys()]
        space = space.refined(Condition.exactly(feature, c) for c in codes if math.isfinite(c))
        cuts = _splitting(space.axes[feature], pieces)
        space = space.refined(Condition(feature, (cut,)) for cut in cuts)
    return space


def _linked(
    formula: Formula, comparisons: Sequence[NumberComparison], rows: Mapping[str, Row]
) -> set[str]:
    """Return the compared terms, and all that are tied to them by `<=`, `Hamming` and the like."""
    ties = {
        frozenset(test[:2])
        for part in formula.walk()
        if isinstance(part, CountConstraint)
        for count in part.counts
        if count.features >> comparisons[0].feature & 1
        for test in count.tests
        if test.other
    }
    terms = {variable for comparison in comparisons for variable in comparison.variables}
    while more := {term for tie in ties if (tie & terms).difference(rows) for term in tie} - terms:
        terms |= more
    return terms


def _bound_inside(formula: Formula, variables: frozenset[str]) -> int:
    """Count the quantifiers over these variables, in the formula written out as a tree."""
    counts: dict[Formula, int] = {}
    for part in sorted(formula.walk(), key=lambda part: part.depth):
        quantified = variables.intersection(part.variables) if isinstance(part, Quantified) else ()
        counts[part] = len(quantified) + sum(counts[child] for child in part.children)
    return counts[formula]


def _occurrences(formula: Formula, variables: frozenset[str]) -> int:
    """Count how many of these variables a formula has, free or quantified."""
    return len(variables.intersection(formula.free)) + _bound_inside(formula, variables)


def _alternates(formula: Formula, variables: frozenset[str]) -> bool:
    """Say whether one of the variables is chosen after another of the opposite quantifier.

    Only a variable that the inner quantifier's formula mentions counts as coming before it.
    """

    @cache
    def below(part: Formula, universal: frozenset[str]) -> bool:
        """Look for an alternation in a subformula, given the universal variables around it."""
        if isinstance(part, Quantified):
            outer = variables.intersection(part.free)
            opposite = outer - universal if part.universal else outer & universal
            if opposite and _bound_inside(part, variables):
                return True
            quantified = frozenset(part.variables)
            universal = universal | quantified if part.universal else universal - quantified
        return any(below(child, universal) for child in part.children)

    return below(formula, frozenset())


def _splitting(axis: Axis, pieces: int) -> Iterator[float]:
    """Yield cuts that split each cell into so many pieces, or all its values if it has fewer."""
    for cell in range(len(axis.cuts) + 1):
        least, most = axis.ends(cell)
        if math.isinf(least):
            least = 0.0 if math.isinf(most) else most - pieces * max(1, abs(most))
        if math.isinf(most):
            most = least + pieces * max(1, abs(least))
        for piece in range(1, pieces if least < most else 0):
            cut = least + (most - least) * piece / pieces
            yield min(cut, math.nextafter(most, -math.inf))
