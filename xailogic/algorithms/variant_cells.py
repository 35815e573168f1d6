"""Listing the ways to change some features that background knowledge allows, for many rows at once.

The knowledge is constraints without linear relations, so it is true or false throughout a *cell*,
which is a range of values that no condition tells apart. It is evaluated on arrays in Kleene's
logic of three values, in which a condition on a feature that has no value yet is unknown.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np

from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.encode.knowledge import evaluate
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, Constraint, Relation
from xailogic.features.space import Space

_FALSE, _UNKNOWN, _TRUE = np.arange(-1, 2, dtype=np.int8)


def may_hold(constraints: Sequence[Constraint], codes: Mapping[int, Floats]) -> Bools:
    """Say where some constraints are not yet broken. The features' codes broadcast together."""

    def atom(test: Condition | Relation) -> Array:
        assert isinstance(test, Condition)
        if (own := codes.get(test.feature)) is None:
            return np.asarray(_UNKNOWN)
        holds = (np.searchsorted(test.cuts, own) % 2 == 0) == test.below
        return np.where(np.where(np.isnan(own), test.missing, holds), _TRUE, _FALSE)

    def negated(truth: Array) -> Array:
        return np.asarray(-truth)

    def both(parts: list[Array]) -> Array:
        return reduce(np.minimum, parts, np.asarray(_TRUE))

    def either(parts: list[Array]) -> Array:
        return reduce(np.maximum, parts, np.asarray(_FALSE))

    truth: Array = evaluate(AllOf(tuple(constraints)), atom, negated, both, either)
    return np.asarray(truth > _FALSE)


def admitted_changes(
    space: Space,
    features: Sequence[int],
    constraints: Sequence[Constraint],
    are_few: Callable[[int], bool],
) -> Ints | None:
    """List in order the choices of a cell for each of some features that break no constraint.

    Each choice is a row, with cell 0 for every other feature. The features are added one by one, so
    a group of many dummy columns never has more than a few choices for each. Return `None` as soon
    as the choices are too many.
    """
    cells = np.zeros((1, len(space)), dtype=np.int64)
    for count, feature in enumerate(features, 1):
        size = space.axes[feature].size
        if not are_few(len(cells) * size):
            return None
        cells = cells.repeat(size, axis=0)
        cells[:, feature] = np.resize(np.arange(size), len(cells))
        codes = space.point(cells)
        is_allowed = may_hold(constraints, {own: codes[:, own] for own in features[:count]})
        cells = cells[np.broadcast_to(is_allowed, len(cells))]
    return cells
