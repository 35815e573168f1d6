"""Numbers in ranges that must satisfy linear relations: whether any do, and the nearest that do.

All of it is exact, with each float read as the decimal that it prints as. Features that move in
steps, such as integers, are settled by branch and bound over projections.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from functools import cached_property, partial

from xailogic.encode.projection import HalfSpace, Vector, project
from xailogic.errors import LimitError
from xailogic.features.constraints import Relation
from xailogic.features.floats import decimal, greatest_float
from xailogic.features.portable import DIGITS

Ranges = dict[int, tuple[float, float]]
"""The least and the greatest value of some features."""

Targets = Mapping[int, tuple[float, float]]
"""Each feature's own value, and the cost of each unit that it moves."""

_Branching = Callable[[Vector], tuple[int, Fraction, Fraction] | None]
"""Finds a feature whose value is not allowed, with the allowed ones just below and above it."""

_HAIR = Fraction(1, 10**330)
"""The gap of a strict relation between reals, which is less than that between any two floats."""
_FAR = Fraction(10**100)
"""To project a point this far off is to minimise a linear cost, with ties broken by nearness."""
_NODES = 3000
_BOUND = -1
"""The variable that bounds every move, for the L∞ norm."""


@dataclass(frozen=True, eq=False)
class System:
    relations: Sequence[Relation]
    ranges: Ranges
    steps: Mapping[int, Fraction]
    """The features that take only multiples of a step. The ends of their ranges are such."""

    def parts(self) -> Iterator["System"]:
        """The groups of relations that share no feature."""
        groups: list[tuple[set[int], list[Relation]]] = []
        for relation in self.relations:
            features, joined = set(relation.features), [relation]
            for group in [group for group in groups if group[0] & features]:
                groups.remove(group)
                features, joined = features | group[0], group[1] + joined
            groups.append((features, joined))
        for features, joined in groups:
            ranges = {feature: self.ranges[feature] for feature in sorted(features)}
            free = (f for f, (least, most) in ranges.items() if least < most and f in self.steps)
            yield System(joined, ranges, {feature: self.steps[feature] for feature in free})

    def feasible(self) -> bool:
        if len(self.relations) == 1:
            (relation,) = self.relations
            return relation.holds({f: self.ranges[f][a < 0] for f, a in relation.terms})
        return all(
            part.feasible() if len(part.relations) == 1 else part._solvable()
            for part in self.parts()
        )

    def _solvable(self) -> bool:
        origin = dict.fromkeys(self.ranges, Fraction(0))
        return _best(origin, self._even, self._halves(0), self._off_step) is not None

    def nearest(self, targets: Targets, norm: str, room: float = 0) -> dict[int, float] | None:
        """The nearest values. For L1 and L∞, each range that costs must lie to one side.

        Where it can, it leaves this share of the values' size between the sides of a strict
        relation. Reals have at most 15 digits if such will do.
        """
        targets = dict.fromkeys(self.ranges, (0.0, 0.0)) | dict(targets)
        values = {f: min(max(targets[f][0], a), b) for f, (a, b) in self.ranges.items()}
        for part in self.parts():
            size = max(abs(values[f]) for f in part.ranges)
            for gap in dict.fromkeys([room * (size or 1), 0]):
                if found := part._nearest(targets, norm, gap):
                    break
            else:
                return None
            values |= found
        return values

    def _nearest(self, targets: Targets, norm: str, gap: float) -> dict[int, float] | None:
        halves = self._halves(gap)
        target, ease, bounding = self._objective(targets, norm)
        best = _best(target, ease, halves + bounding, self._off_step)
        if best is None:
            return None
        best.pop(_BOUND, None)
        fixed = {f: (float(best[f]),) * 2 for f in self.steps}
        halves += replace(self, relations=(), ranges=fixed)._halves(0)
        for around in (_short_decimals, _floats):
            split = partial(self._unwritten, around)
            if written := _best(best, self._even, halves, split, give_up=True):
                return {feature: float(value) for feature, value in written.items()}
        return None

    def _objective(self, targets: Targets, norm: str) -> tuple[Vector, Vector, list[HalfSpace]]:
        """A target and ease whose projection is nearest in a norm, and what more that needs."""
        target, ease, bounding = {}, dict(self._even), []
        for feature, (least, _) in self.ranges.items():
            value, weight = map(decimal, targets[feature])
            target[feature], slope = value, weight if least >= targets[feature][0] else -weight
            if norm == "l2":
                ease[feature] = 1 / weight**2 if weight else _FAR
            elif norm == "linf":
                bounding.append(HalfSpace({feature: slope, _BOUND: Fraction(-1)}, slope * value))
            else:
                target[feature] -= slope * _FAR
        if bounding:
            target[_BOUND], ease[_BOUND] = -_FAR, Fraction(1)
        return target, ease, bounding

    @cached_property
    def _even(self) -> Vector:
        return dict.fromkeys(self.ranges, Fraction(1))

    def _halves(self, gap: float) -> list[HalfSpace]:
        """The ranges and the relations. A strict one between reals keeps its sides a gap apart."""
        halves = [
            HalfSpace({feature: Fraction(sign)}, sign * decimal(end))
            for feature, ends in self.ranges.items()
            for sign, end in zip((-1, 1), ends, strict=True)
            if math.isfinite(end)
        ]
        for relation in self.relations:
            terms, bound, strict = relation.terms, relation.bound, relation.strict
            normal = {f: a for f, a in terms if a and self.ranges[f][0] < self.ranges[f][1]}
            fixed = (a * decimal(self.ranges[f][0]) for f, a in terms if a and f not in normal)
            bound -= sum(fixed)
            if normal and normal.keys() <= self.steps.keys():
                # The sum moves in steps too, so the bound falls to one of them.
                strides = [a * self.steps[feature] for feature, a in normal.items()]
                scale = math.lcm(*(stride.denominator for stride in strides))
                unit = Fraction(math.gcd(*(int(stride * scale) for stride in strides)), scale)
                bound = unit * (math.ceil(bound / unit) - 1 if strict else math.floor(bound / unit))
            elif strict:
                bound -= decimal(float(f"{gap:.1g}")) * sum(map(abs, normal.values())) or _HAIR
            halves.append(HalfSpace(normal, bound))
        return halves

    def _off_step(self, point: Vector) -> tuple[int, Fraction, Fraction] | None:
        for feature, step in self.steps.items():
            if rest := point[feature] % step:
                return feature, point[feature] - rest, point[feature] - rest + step
        return None

    def _unwritten(
        self, around: Callable[[Fraction], tuple[Fraction, Fraction]], point: Vector
    ) -> tuple[int, Fraction, Fraction] | None:
        """The largest value that lies between two that can be written, and is no range's end."""
        for feature in sorted(point, key=lambda feature: -abs(point[feature])):
            ends = [decimal(end) for end in self.ranges[feature] if math.isfinite(end)]
            if point[feature] not in (*ends, *(pair := around(point[feature]))):
                return feature, *pair
        return None


def _short_decimals(value: Fraction) -> tuple[Fraction, Fraction]:
    below, above = (
        Context(DIGITS, rounding, Emin=-290).divide(value.numerator, value.denominator)
        for rounding in (ROUND_FLOOR, ROUND_CEILING)
    )
    return Fraction(below), Fraction(above)


def _floats(value: Fraction) -> tuple[Fraction, Fraction]:
    return decimal(greatest_float(value)), -decimal(greatest_float(-value))


def _best(
    target: Vector,
    ease: Vector,
    halves: list[HalfSpace],
    split: _Branching,
    give_up: bool = False,
) -> Vector | None:
    """The nearest point that `split` accepts, by best-first branch and bound."""
    heap: list[tuple[Fraction, int, Vector, list[HalfSpace]]] = []
    numbers, branches = itertools.count(), [halves]
    while next(numbers) < _NODES:
        for branch in branches:
            if (point := project(target, ease, branch)) is not None:
                cost = sum(((point[f] - t) ** 2 / ease[f] for f, t in target.items()), Fraction(0))
                heapq.heappush(heap, (cost, next(numbers), point, branch))
        if not heap:
            return None
        *_, point, halves = heapq.heappop(heap)
        if (between := split(point)) is None:
            return point
        feature, below, above = between
        cuts = HalfSpace({feature: Fraction(1)}, below), HalfSpace({feature: Fraction(-1)}, -above)
        branches = [[cut, *halves] for cut in cuts]
    if give_up:
        return None
    raise LimitError("the linear constraints are too hard in whole numbers; give each a range")
