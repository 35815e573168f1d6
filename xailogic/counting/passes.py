"""Weighted counting in one pass, over a decision tree or a deterministic DNNF (d-DNNF).

The *mass* of a set of instances is the sum of their weights, and an instance weighs the product of
its cells' weights.
"""

import math
from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import NamedTuple

from xailogic.backends.paths import Paths
from xailogic.counting.effort import TooHard
from xailogic.features.space import Space, mask_of, members
from xailogic.models.model import Model
from xailogic.models.semantics.terms import Terms

CellWeights = Sequence[Sequence[int]]
"""A whole weight for each cell of each feature. Every feature has a cell of positive weight."""


def tree_mass(model: Model, space: Space, classes: Collection[int], weights: CellWeights) -> int:
    """Return the mass of the instances to which a decision tree gives one of `classes`.

    The total mass starts at the root, and each node divides its share between its children by the
    weights of their cells. Every such division is exact.
    """
    paths, wanted = Paths.of(model, space), mask_of(classes)
    known: dict[tuple[int, int], int] = {}

    def weight(feature: int, cells: int) -> int:
        if (feature, cells) not in known:
            known[feature, cells] = sum(map(weights[feature].__getitem__, members(cells)))
        return known[feature, cells]

    wanted_mass, waiting = 0, [(0, math.prod(map(sum, weights)))]
    while waiting:
        node, mass = waiting.pop()
        classes_below = paths.classes[node]
        if not classes_below & ~wanted:
            wanted_mass += mass
        elif mass and classes_below & wanted:
            feature, low = paths.feature[node], paths.low[node]
            low_weight = weight(feature, paths.cells[low])
            high_weight = weight(feature, paths.cells[low + 1])
            low_mass = mass * low_weight // (low_weight + high_weight)
            waiting += [(low, low_mass), (low + 1, mass - low_mass)]
    return wanted_mass


class _Event(NamedTuple):
    """What is known of a term, seen as a random event over independent features.

    Sets of cells are bit masks over the cells of all features, laid end to end.
    """

    chance: Fraction
    """The share of the total mass on which the term holds."""
    features: int
    """The features that it reads, as a bit mask."""
    barred: int
    """Cells in which the term is never true."""
    forced: int
    """Cells in which the term is never false."""

    def __neg__(self) -> "_Event":
        return _Event(1 - self.chance, self.features, self.forced, self.barred)


def circuit_mass(terms: Terms, goal: int, weights: CellWeights) -> int:
    """Return the mass of the instances on which a d-DNNF holds (Darwiche and Marquis, 2002).

    The parts of an AND must share no feature, so that their chances multiply. The parts of an OR
    must either share none, or visibly exclude each other by some feature's cells, so that their
    chances add up. Raises `TooHard` for any other circuit.
    """
    axes, offsets = terms.space.axes, terms.space.offsets.tolist()

    def exclusive(first: _Event, second: _Event) -> bool:
        """Return whether every cell of some feature rules out one of two events."""
        barred = first.barred | second.barred
        shared = members(first.features & second.features)
        return any(
            (barred >> offsets[feature]) & axes[feature].everything == axes[feature].everything
            for feature in shared
        )

    def conjunction(parts: Sequence[_Event]) -> _Event:
        """Return the AND of events that are independent, or whose negations exclude each other."""
        features = reduce(or_, (part.features for part in parts), 0)
        if features.bit_count() == sum(part.features.bit_count() for part in parts):
            chance = math.prod((part.chance for part in parts), start=Fraction(1))
        elif all(exclusive(-first, -second) for first, second in combinations(parts, 2)):
            chance = 1 - sum((1 - part.chance for part in parts), Fraction(0))
        else:
            raise TooHard("the circuit is no d-DNNF")
        barred = reduce(or_, (part.barred for part in parts), 0)
        forced = reduce(and_, (part.forced for part in parts), -1)
        return _Event(chance, features, barred, forced)

    def event(term: int, parts: list[_Event]) -> _Event:
        """Return the event of one node, given those of its parts."""
        kind, _, numbers = terms[term]
        if kind == "input":
            feature, cells = numbers
            cell_weights, rest = weights[feature], axes[feature].everything & ~cells
            chance = Fraction(sum(cell_weights[cell] for cell in members(cells)), sum(cell_weights))
            return _Event(chance, 1 << feature, rest << offsets[feature], cells << offsets[feature])
        if kind == "decision":
            test, high, low = parts
            return -conjunction([-conjunction([test, high]), -conjunction([-test, low])])
        if kind == "sum":
            raise TooHard("the circuit is no d-DNNF")
        return conjunction(parts)

    whole = terms.evaluate(goal, event, _Event.__neg__)
    return int(whole.chance * math.prod(map(sum, weights)))
