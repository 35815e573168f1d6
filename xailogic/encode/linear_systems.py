"""Numbers in ranges that must satisfy linear relations: whether any do, and the nearest that do.

All of it is exact, with each float read as the decimal that it prints as. Over the reals, the
nearest values are a projection onto a polyhedron, which `projection` computes. Features that move
in steps, such as integers, are settled by branch and bound over such projections. So is the last
step, which turns exact fractions into numbers that can be written down.

A variable's *ease* is the inverse of its weight in the squared distance that a projection
minimises.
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
from xailogic.features.float32_safe import DIGITS
from xailogic.features.floats import decimal, greatest_float

Ranges = dict[int, tuple[float, float]]
"""The least and the greatest value of some features."""

Targets = Mapping[int, tuple[float, float]]
"""Each feature's own value, and the cost of each unit that it moves."""

_Branching = Callable[[Vector], tuple[int, Fraction, Fraction] | None]
"""Finds a feature whose value is not allowed, with the allowed ones just below and above it."""

_HAIR = Fraction(1, 10**330)
"""The slack of a strict relation between reals. No two floats are so close together."""
_FAR = Fraction(10**100)
"""To project a point this far off is to minimise a linear cost, with ties broken by nearness."""
_NODES = 3000
"""How many nodes one branch and bound may make."""
_BOUND = -1
"""The variable that bounds every move, for the L∞ norm."""


@dataclass(frozen=True, eq=False)
class System:
    """Linear relations that must all hold, on features that each lie in a range."""

    relations: Sequence[Relation]
    ranges: Ranges
    steps: Mapping[int, Fraction]
    """The features that take only multiples of a step. The ends of their ranges are such."""

    def parts(self) -> Iterator["System"]:
        """Split the system into independent ones, which share no feature."""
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
        """Tell whether any values in the ranges keep all the relations."""
        if len(self.relations) == 1:
            # The sum is least where each feature is at the end that its factor favours.
            (relation,) = self.relations
            ends = {f: self.ranges[f][1 if factor < 0 else 0] for f, factor in relation.terms}
            return relation.holds(ends)
        return all(
            part.feasible() if len(part.relations) == 1 else part._solvable()
            for part in self.parts()
        )

    def _solvable(self) -> bool:
        """Tell whether the system has a solution, by seeking the one nearest to the origin."""
        origin = dict.fromkeys(self.ranges, Fraction(0))
        return _best(origin, self._even, self._half_spaces(0), self._off_step) is not None

    def nearest(self, targets: Targets, norm: str, room: float = 0) -> dict[int, float] | None:
        """Find the values nearest to the targets that keep the relations, or None if none do.

        For L1 and L∞, the range of each feature that has a cost must lie to one side of its target.
        Where it can, the answer leaves a slack in each strict relation, of `room` times the size of
        the values. Reals have at most 15 digits if such numbers will do.
        """
        targets = dict.fromkeys(self.ranges, (0.0, 0.0)) | dict(targets)
        values = {
            feature: min(max(targets[feature][0], least), most)
            for feature, (least, most) in self.ranges.items()
        }
        for part in self.parts():
            size = max(abs(values[f]) for f in part.ranges)
            for slack in dict.fromkeys([room * (size or 1), 0]):
                if nearest_values := part._nearest(targets, norm, slack):
                    break
            else:
                return None
            values |= nearest_values
        return values

    def _nearest(self, targets: Targets, norm: str, slack: float) -> dict[int, float] | None:
        """Find the nearest exact fractions, and then the nearest floats to those."""
        half_spaces = self._half_spaces(slack)
        target, ease, bounding = self._objective(targets, norm)
        best = _best(target, ease, half_spaces + bounding, self._off_step)
        if best is None:
            return None
        best.pop(_BOUND, None)
        fixed = {f: (float(best[f]),) * 2 for f in self.steps}
        half_spaces += replace(self, relations=(), ranges=fixed)._half_spaces(0)
        for around in (_short_decimals, _floats):
            split = partial(self._unwritable, around)
            if written := _best(best, self._even, half_spaces, split, give_up=True):
                return {feature: float(value) for feature, value in written.items()}
        return None

    def _objective(self, targets: Targets, norm: str) -> tuple[Vector, Vector, list[HalfSpace]]:
        """Express a norm as a projection: a target, each variable's ease, and more half-spaces.

        L2 is a projection already. L1 is linear, so its target is moved far down the slope. L∞ gets
        one more variable, which bounds every move and is minimised in the same way.
        """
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
        """The same ease for every feature."""
        return dict.fromkeys(self.ranges, Fraction(1))

    def _half_spaces(self, slack: float) -> list[HalfSpace]:
        """Write the ranges and the relations as half-spaces, with some slack in the strict ones."""
        half_spaces = [
            HalfSpace({feature: Fraction(sign)}, sign * decimal(end))
            for feature, ends in self.ranges.items()
            for sign, end in zip((-1, 1), ends, strict=True)
            if math.isfinite(end)
        ]
        for relation in self.relations:
            normal, bound, strict = {}, relation.bound, relation.strict
            for feature, factor in relation.terms:
                least, most = self.ranges[feature]
                if factor and least < most:
                    normal[feature] = factor
                elif factor:
                    bound -= factor * decimal(least)
            if normal and normal.keys() <= self.steps.keys():
                # The sum moves in steps too, so the bound falls to one of them.
                strides = [factor * self.steps[feature] for feature, factor in normal.items()]
                scale = math.lcm(*(stride.denominator for stride in strides))
                unit = Fraction(math.gcd(*(int(stride * scale) for stride in strides)), scale)
                bound = unit * (math.ceil(bound / unit) - 1 if strict else math.floor(bound / unit))
            elif strict:
                bound -= decimal(float(f"{slack:.1g}")) * sum(map(abs, normal.values())) or _HAIR
            half_spaces.append(HalfSpace(normal, bound))
        return half_spaces

    def _off_step(self, point: Vector) -> tuple[int, Fraction, Fraction] | None:
        """Find a value that is no multiple of its step, with the multiples on both sides."""
        for feature, step in self.steps.items():
            if rest := point[feature] % step:
                return feature, point[feature] - rest, point[feature] - rest + step
        return None

    def _unwritable(
        self, around: Callable[[Fraction], tuple[Fraction, Fraction]], point: Vector
    ) -> tuple[int, Fraction, Fraction] | None:
        """Find the largest value that cannot be written, with the nearest two that can.

        `around` gives those two. The end of a range can always be written.
        """
        for feature in sorted(point, key=lambda feature: -abs(point[feature])):
            ends = [decimal(end) for end in self.ranges[feature] if math.isfinite(end)]
            below, above = around(point[feature])
            if point[feature] not in (*ends, below, above):
                return feature, below, above
        return None


def _short_decimals(value: Fraction) -> tuple[Fraction, Fraction]:
    """Return the numbers of 15 digits just below and just above a value."""
    below, above = (
        Context(DIGITS, rounding, Emin=-290).divide(value.numerator, value.denominator)
        for rounding in (ROUND_FLOOR, ROUND_CEILING)
    )
    return Fraction(below), Fraction(above)


def _floats(value: Fraction) -> tuple[Fraction, Fraction]:
    """Return the floats just below and just above a value."""
    return decimal(greatest_float(value)), -decimal(greatest_float(-value))


def _best(
    target: Vector,
    ease: Vector,
    halves: list[HalfSpace],
    split: _Branching,
    give_up: bool = False,
) -> Vector | None:
    """Find the nearest point in which `split` finds no fault, by best-first branch and bound.

    Past `_NODES` it raises `LimitError`, or with `give_up` returns None.
    """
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
