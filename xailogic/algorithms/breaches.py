"""Which real rows break a property, and witnesses that look like real rows without showing any.

An *invariant* is a property that an audit demands of every instance. Its *witnesses* are the one or
two instances that refute it, held as the rows of a matrix of codes.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.row_variants import Verdicts
from xailogic.arrays import Bools, Floats
from xailogic.backends.oracle import Classes, FeatureSet
from xailogic.backends.workspace import Workspace
from xailogic.encode.knowledge import Knowledge, conditions_in, features_in, holds
from xailogic.features.constraints import Constraint
from xailogic.features.space import mask_of, members
from xailogic.models.model import Model
from xailogic.population.dummies import DummyGroup
from xailogic.population.lookalikes import lookalikes
from xailogic.population.population import Population
from xailogic.solvers.deadline import Deadline, OutOfTime

_TRIES = 200
"""How many made-up rows are tried as a witness."""
_BLOCK = 512
"""How many rows are predicted between two looks at the clock."""


@dataclass(frozen=True)
class Invariant(ABC):
    """What an audit demands of every instance that satisfies a workspace's knowledge."""

    workspace: Workspace

    @abstractmethod
    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        """Return witnesses that include a point of class `label`, or `None` if there are none.

        With `like`, a second witness keeps to that population's range and precision.
        """

    @abstractmethod
    def is_broken_by(self, witnesses: Floats) -> bool:
        """Say whether witnesses still refute it, after they were all given the same changes."""

    @abstractmethod
    def generic(self, witnesses: Floats) -> Floats:
        """Return witnesses in the same cells, whose values are chosen from those cells alone."""

    @property
    def relevant(self) -> FeatureSet:
        """The features that the model, the knowledge or the invariant itself mentions."""
        return self.workspace.bearing

    @property
    def is_trivial(self) -> bool:
        """Whether it plainly holds, so that no row need be checked."""
        return False

    def points_of(self, population: Population) -> Floats:
        """Return the codes on which each row of a population is checked."""
        return population.points

    def verdicts(self, points: Floats, deadline: Deadline) -> Verdicts:
        """Check those rows of codes that can be checked together. `breach` is asked of the rest."""
        return iter(())

    def admits(self, point: Floats) -> bool:
        """Say whether a point satisfies the knowledge."""
        return all(holds(constraint, point) for constraint in self.workspace.constraints)

    def is_float32_safe(self, point: Floats) -> bool:
        """Say whether a witness does the same in float32, and when written with 15 digits."""
        return self.workspace.is_float32_safe(self.workspace.decoded(point.tolist()))


@dataclass(frozen=True)
class Implication(Invariant):
    """No instance that meets the constraints `when` has a forbidden class."""

    when: Sequence[Constraint]
    forbidden: Classes
    named: Mapping[int, Sequence[Hashable]] = field(default_factory=dict, hash=False)
    """The unseen categories that the constraints name, by feature."""

    def points_of(self, population: Population) -> Floats:
        """Give an unseen category that is not named a code of its own, past that of the named."""
        points = population.points.copy() if self.named else population.points
        for index in self.named.keys() & population.raw_columns.keys():
            names = {str(name).strip() for name in self.named[index]}
            is_other = [
                value not in self.named[index] and str(value).strip() not in names
                for value in population.raw_columns[index]
            ]
            is_unseen = points[:, index] == len(population.features[index].categories)
            points[is_unseen & is_other, index] += 1
        return points

    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        is_broken = label in self.forbidden and all(holds(part, point) for part in self.when)
        return point[None] if is_broken else None

    def is_broken_by(self, witnesses: Floats) -> bool:
        label = self.workspace.model.inner.decide(witnesses).item()
        return self.breach(witnesses[0], label, Deadline()) is not None

    def generic(self, witnesses: Floats) -> Floats:
        (point,) = witnesses
        space = self.workspace.space.refined(conditions_in(self.when)).admitting(point)
        knowledge = Knowledge(space, [*self.workspace.constraints, *self.when])
        return np.array([knowledge.realise(space.cells(point))])

    @property
    def relevant(self) -> FeatureSet:
        return self.workspace.bearing | features_in(self.when)


class Survey(NamedTuple):
    """What checking an invariant on each row of a population found."""

    broken: Bools
    """The rows that break it. A row that the knowledge rules out does not."""
    unchecked: int
    """How many rows were left when time ran out."""
    example: Floats | None
    """The witnesses of the first row that breaks it. They hold that row, and must not be shown."""


def labels_in_time(model: Model, points: Floats, deadline: Deadline) -> Iterator[int]:
    """Yield the class of each point, a block at a time. Raises `OutOfTime` between blocks."""
    for start in range(0, len(points), _BLOCK):
        deadline.check()
        yield from model.inner.decide(points[start : start + _BLOCK]).tolist()


def survey(invariant: Invariant, population: Population, deadline: Deadline) -> Survey:
    """Check an invariant on the rows of a population, for as long as the deadline allows."""
    broken, checked = np.zeros((2, len(population)), dtype=bool)
    if invariant.is_trivial:
        return Survey(broken, 0, None)
    model, points = invariant.workspace.model, invariant.points_of(population)
    example, example_row = None, len(population)
    with suppress(OutOfTime):
        for rows, verdicts in invariant.verdicts(points, deadline):
            broken[rows], checked[rows] = verdicts, True
    if broken.any():
        # This row has few variants, and its witnesses are needed even if time has run out.
        example_row = int(broken.argmax())
        label = model.inner.decide(points[[example_row]]).item()
        example = invariant.breach(points[example_row], label, Deadline())
    rest = np.flatnonzero(~checked)
    labels = labels_in_time(model, population.points[rest], deadline)
    with suppress(OutOfTime):
        for row, label in zip(rest.tolist(), labels, strict=True):
            deadline.check()
            point = points[row]
            witnesses = (
                invariant.breach(point, label, deadline) if invariant.admits(point) else None
            )
            broken[row], checked[row] = witnesses is not None, True
            # No witness can stand for a row whose unseen category is not the named one.
            is_earlier = witnesses is not None and row < example_row
            if is_earlier and np.array_equal(point, population.points[row], equal_nan=True):
                example, example_row = witnesses, row
    return Survey(broken, int((~checked).sum()), example)


def lifelike_witnesses(
    invariant: Invariant, population: Population, broken: Bools, deadline: Deadline
) -> Floats | None:
    """Make up witnesses from the neighbours of the rows that break an invariant, if that works."""
    workspace = invariant.workspace
    with suppress(OutOfTime):
        deadline.check()
        for blend in islice(lookalikes(population, broken), _TRIES):
            deadline.check()
            point = _blanked(workspace, blend, workspace.bearing)
            if invariant.admits(point) and keeps_to(population.dummy_groups, point):
                label = workspace.model.inner.decide(point[None]).item()
                witnesses = invariant.breach(point, label, deadline, population)
                if witnesses is not None and _can_be_shown(invariant, population, witnesses):
                    return witnesses
    return None


def disguised(invariant: Invariant, witnesses: Floats) -> Floats:
    """Turn the witnesses of a real row into ones that hold none of its own values."""
    blanked = [_blanked(invariant.workspace, point, invariant.relevant) for point in witnesses]
    return with_dummies_set(invariant, invariant.generic(np.array(blanked)))


def drawn_towards(
    invariant: Invariant, population: Population, witnesses: Floats, deadline: Deadline
) -> Floats:
    """Give witnesses as many values of a made-up row near them as leave them witnesses.

    Only the values that the witnesses share are replaced, and a group of dummies only as a whole.
    """
    if not deadline.remaining:
        return witnesses
    workspace = invariant.workspace
    blend = next(lookalikes(population, population.nearest(witnesses[0])))
    target = _blanked(workspace, blend, workspace.bearing)
    is_shared = np.isclose(witnesses[0], witnesses[-1], 0, 0, equal_nan=True)
    groups = population.dummy_groups
    grouped = mask_of(feature for group in groups for feature in group.features)
    units = [[feature] for feature in members(workspace.bearing & ~grouped)]
    units += [list(group.features) for group in groups if group.holds(target)]
    # Most values can move, so many are tried at once, and a batch that fails is split in two.
    batches = [[unit for unit in units if is_shared[unit].all()]]
    while batches and deadline.remaining:
        batch = batches.pop()
        features = [feature for unit in batch for feature in unit]
        moved = witnesses.copy()
        moved[:, features] = target[features]
        if _can_be_shown(invariant, population, moved):
            witnesses = moved
        elif len(batch) > 1:
            batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
    return witnesses


def keeps_to(groups: Sequence[DummyGroup], points: Floats) -> bool:
    """Say whether a point, or every row of a matrix, keeps to some groups of dummy columns."""
    return all(group.holds(points).all() for group in groups)


def with_dummies_set(invariant: Invariant, witnesses: Floats) -> Floats:
    """Complete each group of dummies in which witnesses have no 1, where that changes nothing."""
    return _completed(invariant.workspace, witnesses, invariant.relevant)


def _completed(workspace: Workspace, points: Floats, relevant: FeatureSet) -> Floats:
    """Put the 1 that a group of dummies lacks in the first of its columns that is not relevant."""
    points = points.copy()
    for group in workspace.population.dummy_groups if workspace.population else ():
        spare = [feature for feature in group.features if not relevant >> feature & 1]
        if group.exactly_one and spare:
            lacking = (points[:, list(group.features)] == 0).all(axis=1)
            points[lacking, spare[0]] = 1
    return points


def _blanked(workspace: Workspace, point: Floats, relevant: FeatureSet) -> Floats:
    """Replace the values of all but the relevant features by ones that owe nothing to the data."""
    point, space = point.copy(), workspace.space
    for feature in members(space.everything & ~relevant):
        point[feature] = space.axes[feature].typical(0)
    return np.asarray(_completed(workspace, point[None], relevant)[0])


def _can_be_shown(invariant: Invariant, population: Population, witnesses: Floats) -> bool:
    return invariant.is_broken_by(witnesses) and all(
        invariant.admits(point) and not population.has(point) and invariant.is_float32_safe(point)
        for point in witnesses
    )
