"""Minimal reasons (AXps) and minimal contrasts (CXps), each the minimal hitting sets of the others.

The lazy enumeration of either is MARCO (Liffiton, Previti, Malik and Marques-Silva). By increasing
weight, reasons are implicit hitting sets, and contrasts come from Lawler's partition of the space.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from enum import IntEnum
from itertools import pairwise

import numpy as np

from xailogic.algorithms.deletion import shrink
from xailogic.algorithms.minimum import refine
from xailogic.arrays import Floats, Ints
from xailogic.backends.boxes import best_first
from xailogic.backends.hitting_sets import HittingSets
from xailogic.backends.oracle import (
    Cheapest,
    Classes,
    Empty,
    FeatureSet,
    Found,
    Region,
    pack,
    unpack,
)
from xailogic.backends.workspace import Case
from xailogic.encode.knowledge import Box
from xailogic.encode.weights import whole_numbers
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import Deadline, OutOfTime


class Side(IntEnum):
    REASON = 0
    CONTRAST = 1

    @property
    def other(self) -> "Side":
        return Side(1 - self)


class SetFamily:
    """Sets of features, with for each feature a bit mask of the sets that hold it."""

    def __init__(self) -> None:
        self.sets: list[FeatureSet] = []
        self._holding: dict[int, int] = {}

    def add(self, features: FeatureSet) -> None:
        for feature in members(features):
            self._holding[feature] = self._holding.get(feature, 0) | 1 << len(self.sets)
        self.sets.append(features)

    def within(self, features: FeatureSet) -> FeatureSet | None:
        """A set that has no feature but these."""
        left = (1 << len(self.sets)) - 1
        for feature, holding in self._holding.items():
            if not features >> feature & 1:
                left &= ~holding
        return self.sets[left.bit_length() - 1] if left else None

    def count(self, feature: int) -> int:
        """How many sets hold a feature."""
        return self._holding.get(feature, 0).bit_count()

    def tightest(self, hit: FeatureSet, barred: FeatureSet) -> FeatureSet | None:
        """A set that `hit` misses, with the fewest features outside `barred`, counted to six."""
        missed = (1 << len(self.sets)) - 1
        for feature in members(hit):
            missed &= ~self._holding.get(feature, 0)
        at_least = [missed, 0, 0, 0, 0, 0, 0]
        for feature, holding in self._holding.items():
            if holding & missed and not barred >> feature & 1:
                at_least[1:] = [more | fewer & holding for fewer, more in pairwise(at_least)]
        sizes = (fewer & ~more for fewer, more in pairwise([*at_least, 0]))
        return self.sets[next(filter(None, sizes)).bit_length() - 1] if missed else None

    def minimal_hitting(self, features: Sequence[int]) -> FeatureSet:
        """What deletion in this order leaves of features that hit every set."""
        later = [0]
        for feature in reversed(features):
            later.append(later[-1] | self._holding.get(feature, 0))
        everything, hit, kept = later.pop(), 0, 0
        for feature in features:
            if hit | later.pop() != everything:
                hit, kept = hit | self._holding[feature], kept | 1 << feature
        return kept


class Duality:
    """What is known of one row's reasons and contrasts among the features of `order`.

    The other features keep the row's cell if they are in `fixed`, and are otherwise free.
    """

    def __init__(
        self, case: Case, wanted: Classes, order: Iterable[int], fixed: FeatureSet = 0
    ) -> None:
        self.case, self.wanted, self.fixed = case, wanted, fixed
        self.order = list(order)
        """The order of deletion, which may be rearranged between steps."""
        self.universe = mask_of(self.order)
        self.minimal = SetFamily(), SetFamily()
        """For each side, the minimal sets found so far."""
        self._proved = SetFamily(), SetFamily()
        self._map = HittingSets((), case.workspace.solver)
        """MARCO's map: features to keep that include no known reason and free no known contrast."""
        listed = case.oracle.contrasts(Region(case.cells, fixed), wanted)
        self.all_contrasts = listed is not None
        """Whether every minimal contrast is known from the start, as on a single tree."""
        if listed is not None:
            whole = not case.workspace.read & ~self.universe
            contrasts = {contrast & self.universe for contrast in listed}
            for contrast in sorted(contrasts, key=lambda c: (c.bit_count(), c)):
                # Leaving features out can make one contrast a part of another.
                if whole or self.minimal[Side.CONTRAST].within(contrast) is None:
                    self.record(Side.CONTRAST, contrast)

    def close(self) -> None:
        self._map.close()

    def record(self, side: Side, features: FeatureSet) -> None:
        self.minimal[side].add(features)
        self._proved[side].add(features)
        (self._map.add if side is Side.CONTRAST else self._map.block)(features)

    def find(self, free: FeatureSet, deadline: Deadline) -> Found | Empty:
        region = Region(self.case.cells, self.universe & ~free | self.fixed)
        return self.case.oracle.find(region, self.wanted, deadline)

    def witness(self, side: Side, features: FeatureSet, deadline: Deadline) -> FeatureSet | None:
        """A part of the features that is a reason, or a contrast; `None` if they are not one."""
        if (known := self._proved[side].within(features)) is not None:
            return known
        rest = self.universe & ~features
        if self._proved[side.other].within(rest) is not None:
            return None
        deadline.check()
        free = features if side is Side.CONTRAST else rest
        if self.all_contrasts:
            found, part = Side.REASON, self.universe & ~free
        elif isinstance(answer := self.find(free, deadline), Found):
            found, part = Side.CONTRAST, answer.changed & free
        else:
            found, part = Side.REASON, answer.core & self.universe & ~free
        if not self.all_contrasts:
            self._proved[found].add(part)
        return part if found is side else None

    def shrunk(self, side: Side, features: FeatureSet, deadline: Deadline) -> FeatureSet:
        """The minimal set that plain deletion leaves of a reason or a contrast."""
        order = self.order if side is Side.REASON else self.order[::-1]
        if side is Side.REASON and self.all_contrasts:
            return self.minimal[Side.CONTRAST].minimal_hitting(
                [f for f in order if features >> f & 1]
            )

        def test(part: FeatureSet) -> Found | Empty:
            core = self.witness(side, part, deadline)
            return Found(self.case.cells, self.universe & ~part) if core is None else Empty(core)

        *_, last = shrink(test, features, order)
        return last

    def step(self, side: Side, deadline: Deadline) -> bool:
        """Find one more minimal set, of this side if it can. False when all are known."""
        seed = 0
        if self.minimal[side].sets:
            if (kept := self._map.any_of(self.universe, deadline)) is None:
                return False
            hitting = kept if side is Side.CONTRAST else ~kept
            seed = self.minimal[side].minimal_hitting([f for f in self.order if hitting >> f & 1])
        elif 0 in self.minimal[side.other].sets:
            return False
        if self.witness(side.other, seed, deadline) is not None:
            # No part of a minimal hitting set can be on the other side.
            self.record(side.other, seed)
        else:
            self.record(side, self.shrunk(side, self.universe & ~seed, deadline))
        return True

    def lazily(self, side: Side, deadline: Deadline) -> Iterator[FeatureSet]:
        """Every minimal set of one side."""
        found, given = self.minimal[side].sets, 0
        closed = side is Side.CONTRAST and self.all_contrasts
        while given < len(found) or (not closed and self.step(side, deadline)):
            if given < len(found):
                yield found[given]
                given += 1

    def cheapest_reasons(self, costs: Floats, deadline: Deadline) -> Iterator[FeatureSet]:
        """Every minimal reason, by increasing weight."""
        case, contrasts = self.case, SetFamily()
        for contrast in self.minimal[Side.CONTRAST].sets:
            contrasts.add(contrast)

        def refute(kept: FeatureSet) -> Found | Empty:
            """Its contrasts are small, and need not be minimal."""
            answer = case.oracle.find_near(
                Region(case.cells, kept | self.fixed), self.wanted, deadline
            )
            if isinstance(answer, Found):
                contrast = answer.changed & self.universe
            elif answer is not None or self.witness(Side.REASON, kept, deadline) is not None:
                return Empty(kept)
            else:
                contrast = self.shrunk(Side.CONTRAST, self.universe & ~kept, deadline)
                self.record(Side.CONTRAST, contrast)
            contrasts.add(contrast)
            return Found(case.cells, contrast)

        with closing(HittingSets(whole_numbers(costs)[0], self.case.workspace.solver)) as hitting:
            for contrast in contrasts.sets:
                hitting.add(contrast)
            while all(contrasts.sets) and (hit := hitting.cheapest(deadline)) is not None:
                deadline.check()
                if hit.bound < hitting.weight(hit.chosen):
                    raise OutOfTime
                chosen = contrasts.minimal_hitting(list(members(hit.chosen)))
                if refine(hitting, refute, chosen) == ([], chosen):
                    hitting.block(chosen)
                    yield chosen

    def cheapest_contrasts(self, costs: Floats, deadline: Deadline) -> Iterator[FeatureSet]:
        """Every minimal contrast, by increasing weight."""
        case, space, found = self.case, self.case.space, self.minimal[Side.CONTRAST]
        if self.all_contrasts:
            yield from sorted(found.sets, key=lambda own: math.fsum(costs[list(members(own))]))
            return
        cell_costs = np.repeat(costs * unpack(self.universe, len(space)), space.sizes)
        cell_costs[space.places(case.cells)] = 0
        new: dict[bytes, FeatureSet] = {}
        priced = not case.workspace.bearing & ~self.universe & ~self.fixed
        counted = priced and len(set(costs[self.order].tolist())) == 1

        def relaxed(part: Region) -> Cheapest:
            deadline.check()
            for most in range(1, len(self.order) + 1) if counted else ():
                if (few := case.oracle.find_few(part, self.wanted, most, None, deadline)) is None:
                    break
                if isinstance(few, Found):
                    return Cheapest(few.cells, most * costs.item(self.order[0]), final=True)
            return case.oracle.cheapest(part, self.wanted, cell_costs, deadline)

        def judge(cells: Ints) -> tuple[float, Box]:
            changed, cost = pack(cells != case.cells) & self.universe, math.inf
            if (contrast := found.within(changed)) is None:
                new[cells.tobytes()] = contrast = self.shrunk(Side.CONTRAST, changed, deadline)
                self.record(Side.CONTRAST, contrast)
                cost = math.fsum(costs[list(members(contrast))])
            return cost, {f: ~(1 << case.cells.item(f)) for f in members(contrast)}

        for best in best_first(space, Region(case.cells, self.fixed), relaxed, judge, deadline):
            if not best.final:
                raise OutOfTime
            if best.cells is not None:
                yield new[best.cells.tobytes()]

    def exchange(self, side: Side, old: FeatureSet, new: FeatureSet, deadline: Deadline) -> bool:
        """Look for a minimal set that has some new features in place of one of an old set's."""
        for feature in members(old):
            if self.witness(side, tried := old ^ 1 << feature | new, deadline) is not None:
                self.record(side, self.shrunk(side, tried, deadline))
                return True
        return False
