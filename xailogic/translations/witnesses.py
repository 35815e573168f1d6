"""Make up an example row inside a box of cells on which two models disagree.

The row looks like the data, but is none of its rows.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from xailogic.arrays import Floats
from xailogic.encode.knowledge import Box
from xailogic.features.feature import Feature
from xailogic.features.space import Axis, Space
from xailogic.population.dummies import DummyGroup
from xailogic.population.lookalikes import lifelike
from xailogic.population.population import Population

_ATTEMPTS = 4
"""How many choices of the dummy columns are tried, in case the first gives only real rows."""


def made_up_point(
    space: Space,
    box: Box,
    population: Population,
    read: Collection[int],
    groups: Sequence[DummyGroup],
) -> Floats | None:
    """Return the codes of a point in the box, or `None` if only real rows were found there.

    The point keeps to each group of dummy columns. A feature that is not among those that the
    models `read` gets a fixed value that owes nothing to the data.
    """
    unread = {
        feature: axis.typical(0) for feature, axis in enumerate(space.axes) if feature not in read
    }
    choices = [_choices(space, box, group) for group in groups]
    for attempt in range(min(_ATTEMPTS, max(map(len, choices), default=1))):
        pinned = dict(unread)
        for options in choices:
            pinned |= options[attempt % len(options)]
        point = _lifelike_around(pinned, space, box, population)
        if point is not None:
            return point
    return None


def _choices(space: Space, box: Box, group: DummyGroup) -> list[dict[int, float]]:
    """Return a few ways to fill a group's columns that lie in the box.

    If no filling fits, as when the box needs a missing value, return `[{}]`, which pins nothing.
    """

    def allows(feature: int, code: float) -> bool:
        return bool(box.get(feature, -1) >> space.axes[feature].cell(code) & 1)

    never_zero = [feature for feature in group.features if not allows(feature, 0)]
    if len(never_zero) > 1:
        return [{}]
    zeros = dict.fromkeys(group.features, 0.0)
    ones = [feature for feature in never_zero or group.features if allows(feature, 1)]
    options = [zeros | {feature: 1.0} for feature in ones[:_ATTEMPTS]]
    if not (never_zero or group.exactly_one):
        options.insert(0, zeros)
    return options or [{}]


def _lifelike_around(
    pinned: Mapping[int, float], space: Space, box: Box, population: Population
) -> Floats | None:
    """Return a lifelike point of the box in which the `pinned` features have the given codes.

    `lifelike` sees each of those as a Boolean feature that the box holds at 0, and that is 1 in the
    real rows that have another code. So it cannot vary them, and still knows which rows are real.
    """
    axes, points = list(space.axes), population.points.copy()
    for feature, code in pinned.items():
        axes[feature] = Axis(Feature(axes[feature].feature.name, "boolean"), (0.0,), False)
        points[:, feature] = points[:, feature] != code
    masked = Population(tuple(axis.feature for axis in axes), points, population.positions)
    only_zero = 0b01  # The set of cells that holds only the value 0.
    point = lifelike(Space(tuple(axes)), {**box, **dict.fromkeys(pinned, only_zero)}, masked)
    if point is not None:
        point[np.array(list(pinned), dtype=np.int64)] = list(pinned.values())
    return point
