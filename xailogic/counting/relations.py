"""Tabulate the cells that linear relations between features admit.

A relation such as `x.low <= x.high` can hold in one part of some cells and fail in another. The
cells are admissible if any numbers in them keep the knowledge. That is a Boolean function of the
cells, so it can be counted and written to a file like any other constraint.
"""

import math
from collections.abc import Sequence
from itertools import product

from xailogic.counting.boxes import Leaf
from xailogic.counting.effort import TooHard
from xailogic.encode.knowledge import Knowledge, related_in
from xailogic.features.constraints import Constraint
from xailogic.features.space import mask_of
from xailogic.solvers.deadline import Deadline

_MOST_COMBINATIONS = 20_000
"""The most combinations of cells that are tried for one group of relations."""


def admitted_cells(knowledge: Knowledge, deadline: Deadline) -> list[list[Leaf]]:
    """Return a tree for each group of the constraints that have relations.

    An instance keeps those constraints if it reaches a leaf of weight 1 in every tree. The other
    leaves weigh 0. Raises `TooHard` if a group's features have too many combinations of cells.
    """
    groups = _groups(knowledge.relational)
    return [_tabulated(Knowledge(knowledge.space, group), deadline) for group in groups]


def _groups(constraints: Sequence[Constraint]) -> list[list[Constraint]]:
    """Group constraints so that the relations of different groups share no feature."""
    groups: list[list[Constraint]] = []
    for constraint in constraints:
        features = set(related_in([constraint]))
        joined = [group for group in groups if features.intersection(related_in(group))]
        groups = [group for group in groups if group not in joined]
        groups.append([*(other for group in joined for other in group), constraint])
    return groups


def _tabulated(knowledge: Knowledge, deadline: Deadline) -> list[Leaf]:
    """Return one group's tree, which fixes the cells of all its features but the largest."""
    axes = knowledge.space.axes
    *others, last = features = sorted(
        knowledge.relational_features, key=lambda feature: axes[feature].size
    )
    if math.prod(axes[feature].size for feature in features) > _MOST_COMBINATIONS:
        raise TooHard("`assume` relates features that have too many combinations of cells")

    def admits(chosen: Sequence[int]) -> bool:
        """Say whether any numbers in these cells of the related features keep the knowledge."""
        deadline.check()
        cells = [0] * len(axes)
        for feature, cell in zip(features, chosen, strict=True):
            cells[feature] = cell
        return next(knowledge.choices(cells), None) is not None

    leaves = []
    for chosen in product(*(range(axes[feature].size) for feature in others)):
        path = {feature: 1 << cell for feature, cell in zip(others, chosen, strict=True)}
        admitted = mask_of(cell for cell in range(axes[last].size) if admits([*chosen, cell]))
        for weight, cells in enumerate([axes[last].everything & ~admitted, admitted]):
            if cells:
                leaves.append(Leaf(path | {last: cells}, weight))
    return leaves
