"""Which real rows break a property, and witnesses that look like real rows without being any."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.oracle import Classes, FeatureSet, Found, Region, unpack
from xailogic.backends.pairs.boundary_sampling import Pair
from xailogic.backends.pairs.movements import MovementSearch
from xailogic.backends.pairs.search import PairSearch
from xailogic.backends.workspace import Workspace
from xailogic.counting import Effort, Wanted, count_instances
from xailogic.counting.pairs import PairCounter
from xailogic.encode.knowledge import Knowledge, conditions_in, holds, related_in
from xailogic.features.constraints import Constraint, Relation
from xailogic.features.floats import decimal
from xailogic.features.portable import copies
from xailogic.features.space import CellSet, Space, members
from xailogic.pairs import Measure, movement_model
from xailogic.population.lookalikes import lookalikes, plausible_code
from xailogic.population.population import Population
from xailogic.solvers.deadline import Deadline, OutOfTime

_TRIES = 200
"""How many made-up rows are tried as a witness."""
_PREDICTED = 4096
"""Up to this many changes to one row, predicting them all is quicker than a search."""


class Change(NamedTuple):
    """The changes to one point that a region allows: with a `step` of 1 or -1, up or down."""

    point: Floats
    label: int
    step: int
    space: Space
    region: Region


@dataclass(frozen=True)
class Invariant(ABC):
    """What an audit demands of every instance. Its witnesses are the rows of a matrix of codes."""

    workspace: Workspace

    @abstractmethod
    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        """Witnesses among which is this point, if it has any. The others are like a population."""

    @abstractmethod
    def is_broken_by(self, witnesses: Floats) -> bool:
        """Whether witnesses still refute it, after they were all given the same changes."""

    @abstractmethod
    def count(self, deadline: Deadline, effort: Effort) -> tuple[int, Space]:
        """How many combinations of cells break it, and in which space. Raises `TooHard`."""

    def admits(self, point: Floats) -> bool:
        return all(holds(constraint, point) for constraint in self.workspace.constraints)

    def is_portable(self, point: Floats) -> bool:
        """Whether a witness gives the same in float32 and in 15 digits."""
        return self.workspace.is_portable(self.workspace.decoded(point.tolist()))


@dataclass(frozen=True)
class Implication(Invariant):
    """No instance that meets some constraints has a forbidden class."""

    when: Sequence[Constraint]
    forbidden: Classes

    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        broken = label in self.forbidden and all(holds(part, point) for part in self.when)
        return point[None] if broken else None

    def is_broken_by(self, witnesses: Floats) -> bool:
        label = self.workspace.model.decide(witnesses).item()
        return self.breach(witnesses[0], label, Deadline()) is not None

    def count(self, deadline: Deadline, effort: Effort) -> tuple[int, Space]:
        workspace = self.workspace
        space = workspace.space.refined(conditions_in(self.when))
        wanted, parts = (
            Wanted(workspace.model, self.forbidden),
            [*workspace.constraints, *self.when],
        )
        return count_instances(space, [wanted], parts, None, deadline, effort), space


@dataclass(frozen=True)
class Insensitivity(Invariant):
    """Changing only some features never moves the class by more than `gap` places.

    With a `direction` of 1 or -1 there is one feature, and raising it may move the class that way.
    The witnesses then have the smaller value first.
    """

    features: FeatureSet
    direction: int = 0
    gap: float = 0.0

    def pair(self, among: Workspace, deadline: Deadline) -> tuple[Pair | None, str]:
        """Cells that refute it, the second in the `direction` from the first, and who searched."""
        search, pair = PairSearch.of(among), None
        if self.features & among.read:
            pair = search.find(self.features, self.direction, deadline, int(self.gap))
        return pair, search.name

    def breach(
        self, point: Floats, label: int, deadline: Deadline, like: Population | None = None
    ) -> Floats | None:
        space = self.workspace.space.admitting(point)
        cells, kept = space.cells(point), (1 << len(space)) - 1 ^ self.features
        for step in (1, -1) if self.direction else (0,):
            within = {f: self._cells(point, f, step, like) for f in members(self.features)}
            if not all(within.values()):
                continue
            change = Change(point, label, step, space, Region(cells, kept, within))
            if (found := self._partner(change, deadline)) is not None:
                other = self.placed(change, found, like)
                return np.array([other, point] if step < 0 else [point, other])
        return None

    def _partner(self, change: Change, deadline: Deadline) -> Ints | None:
        if not (wanted := self.too_far(change.label, change.step)):
            return None
        with ExitStack() as stack:
            oracle = self.workspace.oracle(change.space)
            if pins := self.pins(change.point):
                pinned = self.workspace.constrained(change.space, pins)
                oracle = stack.enter_context(closing(pinned))
            found = oracle.find(change.region, wanted, deadline)
        return found.cells if isinstance(found, Found) else None

    def too_far(self, label: int, step: int = 0) -> Classes:
        """The classes that a step up, a step down or any change must not give."""
        return frozenset(
            other
            for other in range(len(self.workspace.model.classes))
            if abs(other - label) > self.gap and (other - label) * step * self.direction <= 0
        )

    def pins(self, point: Floats) -> list[Constraint]:
        """That the other features which the knowledge relates keep their values, not only cells."""
        related = related_in(self.workspace.constraints)
        return [
            Relation(((f, Fraction(sign)),), sign * decimal(point.item(f)), strict=False)
            for f in related
            if not self.features >> f & 1 and np.isfinite(point[f])
            for sign in (1, -1)
        ]

    def placed(self, change: Change, cells: Ints, like: Population | None = None) -> Floats:
        """The changed row in some cells that the knowledge admits."""
        point, other = change.point, change.point.copy()
        for f in np.flatnonzero(cells != change.region.anchor).tolist():
            other[f] = plausible_code(like, f, change.space.axes[f], cells.item(f), point[f])
        if self.admits(other):
            return other
        knowledge = Knowledge(change.space, [*self.workspace.constraints, *self.pins(point)])
        changed = unpack(self.features, len(point))
        return np.where(changed, knowledge.realise(cells, other), point)

    def _cells(self, point: Floats, feature: int, step: int, like: Population | None) -> CellSet:
        """Those above the point's, those below, or all."""
        axis = self.workspace.space.admitting(point).axes[feature]
        home = axis.cell(point.item(feature))
        cells = axis.everything if like is None else like.cells(feature, axis) | 1 << home
        if not step:
            return cells
        numbers = cells & axis.present if axis.present >> home else 0
        return numbers & (-2 << home if step > 0 else (1 << home) - 1)

    def is_broken_by(self, witnesses: Floats) -> bool:
        first, second = self.workspace.model.decide(witnesses).tolist()
        return second in self.too_far(first, 1)

    def count(self, deadline: Deadline, effort: Effort) -> tuple[int, Space]:
        knowledge = Knowledge(space := self.workspace.space, self.workspace.constraints)
        return self._counted(PairCounter(knowledge, self.features, deadline, effort)), space

    def _counted(self, counter: PairCounter) -> int:
        return counter.by_class(self.workspace.model, self.direction, int(self.gap))


@dataclass(frozen=True)
class Steadiness(Insensitivity):
    """The same of a probability, or of a regressor's output, in place of the class."""

    measure: Measure = field(kw_only=True)

    def _search(self, among: Workspace) -> MovementSearch:
        return MovementSearch(among, self.measure, self.features, self.gap)

    def pair(self, among: Workspace, deadline: Deadline) -> tuple[Pair | None, str]:
        search = self._search(among)
        pair = search.find(self.direction, deadline) if self.features & among.read else None
        return pair, search.name

    def _partner(self, change: Change, deadline: Deadline) -> Ints | None:
        return self.partner(change, deadline)[0]

    def partner(
        self, change: Change, deadline: Deadline, predicting: bool = True
    ) -> tuple[Ints | None, str]:
        """Where the changes are few, each is tried, and the one that moves furthest is given."""
        space, region, pins = change.space, change.region, self.pins(change.point)
        options = [list(members(cells)) for cells in region.within.values()]
        if not (predicting and (change.step or math.prod(map(len, options)) <= _PREDICTED)):
            search = self._search(self.workspace)
            return search.partner(space, region, pins, deadline), search.name
        changes = np.stack(np.meshgrid(*options), axis=-1).reshape(-1, len(options))
        cells = np.tile(region.anchor, (1 + len(changes), 1))
        cells[1:, list(region.within)] = changes
        values = self.measure.at(space.point(cells))
        moves = self.measure.moves(values[0], values, change.step * self.direction).max(axis=1)
        knowledge = Knowledge(space, [*self.workspace.constraints, *pins])
        changed = (cells != region.anchor).sum(axis=1)
        for place in np.lexsort([changed, -moves])[: np.count_nonzero(moves > self.gap)].tolist():
            deadline.check()
            own = cells[place].tolist()
            inside = all(allowed >> own[f] & 1 for f, allowed in knowledge.within.items())
            if inside and knowledge.objection(own) is None:
                return cells[place], "prediction"
        return None, "prediction"

    def is_broken_by(self, witnesses: Floats) -> bool:
        first, second = self.measure.at(witnesses)
        return bool((self.measure.moves(first, second, self.direction) > self.gap).any())

    def _counted(self, counter: PairCounter) -> int:
        return counter.by_movement(
            (movement_model(self.measure, outputs, self.gap, self.features, sense), sense)
            for sense, outputs in self.measure.limited(self.direction).items()
        )

    def is_portable(self, point: Floats) -> bool:
        values = self.measure.at(np.vstack([point, copies(self.measure.model.features, point)]))
        return bool((values == values[0]).all())


class Survey(NamedTuple):
    broken: Bools
    """The rows that break the property. One that `assume` rules out does not."""
    unchecked: int
    """How many rows were left when time ran out."""


def survey(invariant: Invariant, population: Population, deadline: Deadline) -> Survey:
    labels = invariant.workspace.model.decide(population.points).tolist()
    broken: list[bool] = []
    with suppress(OutOfTime):
        for point, label in zip(population.points, labels, strict=True):
            deadline.check()
            admitted = invariant.admits(point)
            broken.append(admitted and invariant.breach(point, label, deadline) is not None)
    unchecked = len(population) - len(broken)
    return Survey(np.array(broken + [False] * unchecked, dtype=bool), unchecked)


def lifelike_witnesses(
    invariant: Invariant, population: Population, broken: Bools, deadline: Deadline
) -> Floats | None:
    """Witnesses made up from the neighbours of the rows that break the property."""
    model = invariant.workspace.model
    with suppress(OutOfTime):
        for point in islice(lookalikes(population, broken, model.features_read), _TRIES):
            deadline.check()
            if invariant.admits(point):
                label = model.decide(point[None]).item()
                found = invariant.breach(point, label, deadline, population)
                if found is not None and _usable(invariant, population, found):
                    return found
    return None


def disguised(invariant: Invariant, row: Floats, deadline: Deadline) -> Floats:
    """The witnesses of a row that breaks the property, with other numbers in its cells."""
    model = invariant.workspace.model
    witnesses = invariant.breach(row, model.decide(row[None]).item(), deadline)
    assert witnesses is not None
    for feature, axis in enumerate(model.space.admitting(row).axes):
        moved = witnesses.copy()
        moved[:, feature] = [axis.typical(axis.cell(code)) for code in witnesses[:, feature]]
        if invariant.is_broken_by(moved) and all(map(invariant.admits, moved)):
            witnesses = moved
    return witnesses


def drawn_towards(invariant: Invariant, population: Population, witnesses: Floats) -> Floats:
    """Witnesses in which each shared value is a made-up row's, where they stay witnesses."""
    read = invariant.workspace.model.features_read
    like = next(lookalikes(population, population.nearest(witnesses[0]), read), None)
    if like is None:
        return witnesses
    for feature in np.flatnonzero(np.isclose(witnesses[0], witnesses[-1], 0, 0, equal_nan=True)):
        moved = witnesses.copy()
        moved[:, feature] = like[feature]
        if _usable(invariant, population, moved):
            witnesses = moved
    return witnesses


def _usable(invariant: Invariant, population: Population, witnesses: Floats) -> bool:
    return invariant.is_broken_by(witnesses) and all(
        invariant.admits(point) and not population.has(point) and invariant.is_portable(point)
        for point in witnesses
    )
