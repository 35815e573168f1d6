"""Counting in one pass over a decision tree, or over a deterministic, decomposable circuit."""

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
from xailogic.models.terms import Terms

CellWeights = Sequence[Sequence[int]]
"""A whole weight for each cell of each feature. No feature's are all 0."""


def tree_mass(model: Model, space: Space, classes: Collection[int], weights: CellWeights) -> int:
    """Split the whole weight down the tree. Every division is exact."""
    paths, wanted = Paths.of(model, space), mask_of(classes)
    known: dict[tuple[int, int], int] = {}

    def weight(feature: int, cells: int) -> int:
        if (feature, cells) not in known:
            known[feature, cells] = sum(map(weights[feature].__getitem__, members(cells)))
        return known[feature, cells]

    found, waiting = 0, [(0, math.prod(map(sum, weights)))]
    while waiting:
        node, mass = waiting.pop()
        if not paths.classes[node] & ~wanted:
            found += mass
        elif mass and paths.classes[node] & wanted:
            feature, low = paths.feature[node], paths.low[node]
            parts = weight(feature, paths.cells[low]), weight(feature, paths.cells[low + 1])
            share = mass * parts[0] // sum(parts)
            waiting += [(low, share), (low + 1, mass - share)]
    return found


class _Event(NamedTuple):
    """A term, as an event over independent features."""

    chance: Fraction
    features: int
    barred: int
    """Cells, of all features laid in a row, in which it is never true."""
    forced: int
    """The same for its negation."""

    def __neg__(self) -> "_Event":
        return _Event(1 - self.chance, self.features, self.forced, self.barred)


def circuit_mass(terms: Terms, goal: int, weights: CellWeights) -> int:
    """For a d-DNNF (Darwiche and Marquis, 2002) whose determinism shows in its literals.

    The parts of an AND must share no feature. Those of an OR must share none, or exclude each
    other by some feature's cells. Raises `TooHard` otherwise.
    """
    axes, offsets = terms.space.axes, terms.space.offsets.tolist()

    def exclusive(first: _Event, second: _Event) -> bool:
        barred = first.barred | second.barred
        shared = members(first.features & second.features)
        return any(not ~barred >> offsets[f] & axes[f].everything for f in shared)

    def conjunction(parts: Sequence[_Event]) -> _Event:
        features = reduce(or_, (part.features for part in parts), 0)
        if features.bit_count() == sum(part.features.bit_count() for part in parts):
            chance = math.prod((part.chance for part in parts), start=Fraction(1))
        elif all(exclusive(-first, -second) for first, second in combinations(parts, 2)):
            chance = 1 - sum((1 - part.chance for part in parts), Fraction(0))
        else:
            raise TooHard("the circuit is no d-DNNF")
        barred = reduce(or_, (part.barred for part in parts), 0)
        return _Event(chance, features, barred, reduce(and_, (p.forced for p in parts), -1))

    def event(term: int, parts: list[_Event]) -> _Event:
        kind, _, numbers = terms[term]
        if kind == "input":
            feature, cells = numbers
            own, rest = weights[feature], axes[feature].everything & ~cells
            chance = Fraction(sum(own[cell] for cell in members(cells)), sum(own))
            return _Event(chance, 1 << feature, rest << offsets[feature], cells << offsets[feature])
        if kind == "decision":
            test, high, low = parts
            return -conjunction([-conjunction([test, high]), -conjunction([-test, low])])
        if kind == "sum":
            raise TooHard("the circuit is no d-DNNF")
        return conjunction(parts)

    whole = terms.evaluate(goal, event, _Event.__neg__)
    return int(whole.chance * math.prod(map(sum, weights)))
