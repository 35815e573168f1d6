"""An *absence* is what a proof must show: that no instance, pair or set of features exists.

One that can have a proof by splits gives its `problem`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from xailogic.certificates.core import needs
from xailogic.certificates.core.constraints import Constraint, Joined, Relation, atoms, conjuncts
from xailogic.certificates.core.distance import Ball
from xailogic.certificates.core.features import Axis, Box, CellSet, Condition, Feature, Space
from xailogic.certificates.core.forest import Forest
from xailogic.certificates.core.model import Goal, Model
from xailogic.certificates.core.splits import Prices, Problem


class Absence(Protocol):
    """A claim that something does not exist."""

    @property
    def problem(self) -> Problem | None:
        """What a proof by splits has to show, if it can have one."""


class Argument(NamedTuple):
    """The sentence that a claim shows, once each of its absences has a proof."""

    statement: str
    absences: Mapping[str, Absence] = {}


def narrowed(
    space: Space, constraints: Sequence[Constraint], *boxes: Box
) -> tuple[list[CellSet], list[Constraint]]:
    """Return the cells that boxes and one-feature constraints allow, and the other constraints."""
    cells, others = [axis.everything for axis in space.axes], []
    for box in boxes:
        for feature, allowed in box.items():
            cells[feature] &= allowed
    for part in conjuncts(constraints):
        tested = {own.feature if isinstance(own, Condition) else None for own in atoms([part])}
        if len(tested) == 1 and (only := tested.pop()) is not None:
            cells[only] &= _cells(part, space.axes[only])
        else:
            others.append(part)
    return cells, others


def _cells(constraint: Constraint, axis: Axis) -> CellSet:
    """Return the cells in which a constraint on one feature holds."""
    assert not isinstance(constraint, Relation)
    if not isinstance(constraint, Joined):
        return axis.cells(constraint)
    every, some = axis.everything, 0
    for cells in (_cells(part, axis) for part in constraint.parts):
        every, some = every & cells, some | cells
    return {"all": every, "any": some, "none": axis.everything ^ some}[constraint.word]


@dataclass(frozen=True, eq=False)
class NoInstance:
    """No instance inside a box and a ball meets the goal and keeps the constraints."""

    model: Model
    space: Space
    goal: Goal
    constraints: Sequence[Constraint] = ()
    box: Box = field(default_factory=dict)
    ball: Ball | None = None

    @cached_property
    def problem(self) -> Problem | None:
        """The problem, if the model is a tree or has one sum of trees for each score."""
        ways = needs.ways(self.model, self.goal)
        if ways is None or self.model.body is None or not self.space.axes:
            return None
        near = self.ball.box() if self.ball else {}
        cells, others = narrowed(self.space, self.constraints, self.box, near)
        costs, most = (self.ball.costs() if self.ball else None) or ([], 0)
        forest, prices = self.model.body.forest, list(map(Prices, costs))
        return Problem(forest, self.space, cells, ways, self._is_wanted, others, prices, most)

    def _is_wanted(self, cells: Sequence[int]) -> bool:
        return self.model.meets(self.goal, self.space.point(cells))


@dataclass(frozen=True, eq=False)
class NoSelection:
    """No features of total weight at most `most` meet each of `sets`, and hold none of `barred`."""

    sets: Sequence[Sequence[int]]
    weights: Sequence[int]
    most: int
    barred: Sequence[Sequence[int]] = ()

    @cached_property
    def problem(self) -> Problem | None:
        """The problem for trees over "is selected", of which each gives -1 if its set objects."""
        if not self.weights:
            return None
        sets = [*self.sets, *self.barred]

        def split(node: _Step) -> tuple[int, _Step, _Step] | None:
            if node is None or node[1] == len(sets[node[0]]):
                return None
            which, tried = node
            onward, feature = (which, tried + 1), sets[which][tried]
            return (feature, onward, None) if which < len(self.sets) else (feature, None, onward)

        selected = [Condition(f, (0.0,), False, False) for f in range(len(self.weights))]
        starts: list[_Step] = [None, *((which, 0) for which in range(len(sets)))]
        forest, nodes = Forest.unfold(selected, starts, split)
        need = needs.exact(np.array([-1 if node else 0 for node in nodes]), 0, len(starts))
        axis = Axis(Feature("is selected", "boolean", False, (), False, False), (0.0,))
        space = Space((axis,) * len(selected))

        def is_wanted(cells: list[int]) -> bool:
            return not need.fails(forest.leaves(space.point(cells)))

        cells = [axis.everything] * len(selected)
        prices = [Prices([0, weight]) for weight in self.weights]
        return Problem(forest, space, cells, [[need]], is_wanted, (), prices, self.most)


_Step = tuple[int, int] | None
"""A set and how many of its features have failed to satisfy it, or `None` once one has."""


@dataclass(frozen=True, eq=False)
class NoPair:
    """No two instances differ only in `features`, while the second's class is earlier.

    It must be more than `gap` places earlier. With a `direction` of 1 or -1 there is one feature,
    and it must be a greater number in the second instance, or a smaller one. The first instance,
    followed by the second's `features`, lies in `box`.
    """

    model: Model
    space: Space
    constraints: Sequence[Constraint]
    features: Sequence[int]
    direction: int
    gap: float = 0
    box: Box = field(default_factory=dict)
    problem = None
    """Only a `NoFall` has a proof by splits, whose problem `gaps` builds."""

    @property
    def boxes(self) -> tuple[Box, Box]:
        """The part of `box` that limits the first instance, and the part that limits the second."""
        width = len(self.space.axes)
        first = {f: cells for f, cells in self.box.items() if f < width}
        second = {self.features[f - width]: cells for f, cells in self.box.items() if f >= width}
        return first, second

    @property
    def clashes(self) -> frozenset[tuple[int, int]]:
        """The classes of the first and second instance that the claim rules out."""
        classes = range(len(self.model.classes))
        return frozenset((a, b) for a, b in product(classes, classes) if a - b > self.gap)


@dataclass(frozen=True, eq=False)
class NoFall(NoPair):
    """As `NoPair`, but it is an `output` that falls by more than `gap`, and not the class."""

    output: int = 0
