"""Cells fine enough to compare two unknown numbers exactly, as in `y.age < z.age`.

A variable holds a cell, and two values in one cell may still differ. But only the order of the
values matters, so where k variables meet on a feature, splitting each of its cells in k pieces
lets them stand in every order that real values can. That is exact for `=` and `!=` under any
quantifiers, and for `<` where they are all of one kind. No finite split can serve
`forall y: exists z: y.age < z.age`, so that is refused.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from xailogic.dtfoil.language.cardinalities import Cardinality, Test
from xailogic.dtfoil.language.formulas import Formula, Quantified, Tally
from xailogic.dtfoil.language.syntax import Node
from xailogic.errors import LimitError
from xailogic.features.conditions import Condition
from xailogic.features.space import Axis, Space
from xailogic.rows import Row

MAX_PIECES = 64


class Meeting(NamedTuple):
    """A comparison of one numeric feature between two variables that have no binding."""

    feature: int
    variables: tuple[str, str]
    ordered: bool
    """False for `=` and `!=`."""
    place: Node

    def stand_in(self, number: int) -> Formula:
        """An atom that ties the two variables, and of which the simplifier knows nothing."""
        tie = Cardinality((Test(*self.variables),), 1 << self.feature)
        return Tally.of((tie,), number, number + 2)


def subdivided(
    space: Space, formula: Formula, meetings: Sequence[Meeting], rows: Mapping[str, Row]
) -> Space:
    """The space in which comparing cells decides the meetings as comparing values would.

    In `formula` each meeting is its stand-in, and no quantifier has been eliminated.
    """
    for feature in dict.fromkeys(meeting.feature for meeting in meetings):
        own = [meeting for meeting in meetings if meeting.feature == feature]
        terms = _linked(formula, own, rows)
        variables = frozenset(terms - rows.keys())
        if (ordered := [m for m in own if m.ordered]) and _alternates(formula, variables):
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


def _linked(formula: Formula, meetings: Sequence[Meeting], rows: Mapping[str, Row]) -> set[str]:
    """The terms that meet, and those tied to them by `<=`, `Hamming` and the like."""
    ties = {
        frozenset(test[:2])
        for part in formula.walk()
        if isinstance(part, Tally)
        for count in part.counts
        if count.features >> meetings[0].feature & 1
        for test in count.tests
        if test.other
    }
    terms = {variable for meeting in meetings for variable in meeting.variables}
    while more := {term for tie in ties if (tie & terms).difference(rows) for term in tie} - terms:
        terms |= more
    return terms


def _bound_inside(formula: Formula, variables: frozenset[str]) -> int:
    """How many quantifiers over these variables it has, once it is written out as a tree."""
    counts: dict[Formula, int] = {}
    for part in sorted(formula.walk(), key=lambda part: part.depth):
        own = variables.intersection(part.variables) if isinstance(part, Quantified) else ()
        counts[part] = len(own) + sum(counts[child] for child in part.children)
    return counts[formula]


def _occurrences(formula: Formula, variables: frozenset[str]) -> int:
    return len(variables.intersection(formula.free)) + _bound_inside(formula, variables)


def _alternates(formula: Formula, variables: frozenset[str]) -> bool:
    """Whether one of the variables is chosen after another of the opposite kind that it can see."""

    @cache
    def below(part: Formula, universal: frozenset[str]) -> bool:
        if isinstance(part, Quantified):
            outer = variables.intersection(part.free)
            opposite = outer - universal if part.universal else outer & universal
            if opposite and _bound_inside(part, variables):
                return True
            own = frozenset(part.variables)
            universal = universal | own if part.universal else universal - own
        return any(below(child, universal) for child in part.children)

    return below(formula, frozenset())


def _splitting(axis: Axis, pieces: int) -> Iterator[float]:
    """Cuts that split each cell in so many pieces, or in single values if it has fewer."""
    for cell in range(len(axis.cuts) + 1):
        least, most = axis.ends(cell)
        if math.isinf(least):
            least = 0.0 if math.isinf(most) else most - pieces * max(1, abs(most))
        if math.isinf(most):
            most = least + pieces * max(1, abs(least))
        for piece in range(1, pieces if least < most else 0):
            cut = least + (most - least) * piece / pieces
            yield min(cut, math.nextafter(most, -math.inf))
