"""Splits that test several features at once, replaced by small trees that test one at a time."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.errors import LimitError
from xailogic.features.conditions import Condition
from xailogic.models.trees import LEAF, Trees

MOST_NODES = 4_000_000
_SAMPLE = 20
"""After every so many trees, taken at random, the size of the whole is estimated."""
_SURE = 4
"""So many standard errors past the limit, it is refused. A giant tree raises the error too."""


class Codes(NamedTuple):
    """A categorical feature, as a part of a joint split."""

    feature: int
    size: int
    """How many codes it has, with the one for an unseen category."""


Part = Codes | Condition
"""What a joint split reads: a feature's code, or whether a condition holds, as 0 or 1."""


@dataclass(frozen=True, eq=False)
class JointSplit:
    """A test that is `usual`, except where its parts have the values of a row of `exceptions`."""

    parts: tuple[Part, ...]
    usual: bool
    exceptions: Ints

    def condition(self) -> Condition | None:
        """The same test as a set of categories, if it reads only one categorical feature."""
        if len(self.parts) > 1 or not isinstance(part := self.parts[0], Codes):
            return None
        listed = Condition.among(part.feature, self.exceptions[:, 0].tolist())
        return listed.negated() if self.usual else listed


def expanded(
    shape: Trees, values: Floats, tests: Sequence[Condition | JointSplit]
) -> tuple[Trees, Floats, tuple[Condition, ...]]:
    """Trees that reach leaves of the same values through conditions alone, and those conditions."""
    plain = [test if isinstance(test, Condition) else test.condition() for test in tests]
    if None not in plain:
        return shape, values, tuple(filter(None, plain))
    grower = _Grower(shape, values, tests)
    roots = grower.grow_all(shape.roots.tolist())
    # Each leaf gets a node of its own, after the inner ones.
    inner = len(grower.test)
    ends = np.array([*roots, *grower.low, *grower.high], dtype=np.int64)
    leaves = ~ends[ends < 0]
    ends[ends < 0] = inner + np.arange(len(leaves))
    starts, low, high = np.split(ends, [len(roots), len(roots) + inner])
    filler = np.full(len(leaves), LEAF)
    grown, old = Trees.build(starts, *(np.append(a, filler) for a in (grower.test, low, high)))
    carried = np.concatenate([np.zeros((inner, values.shape[1])), values[leaves]])
    return grown, carried[old], tuple(grower.numbers)


class _Grower:
    """Copies trees from the root down, and keeps the box of values that can reach each node.

    A box is an integer with a bit for each value of each part. A test that the box settles is left
    out, which keeps the trees far smaller than the product of their tests' sizes.
    """

    def __init__(
        self, shape: Trees, values: Floats, tests: Sequence[Condition | JointSplit]
    ) -> None:
        self.test: list[int] = []
        self.low: list[int] = []
        self.high: list[int] = []
        self.numbers: dict[Condition, int] = {}
        self._nodes = list(
            zip(*(a.tolist() for a in (shape.test, shape.low, shape.high)), strict=True)
        )
        _, first, alike = np.unique(values, axis=0, return_index=True, return_inverse=True)
        self._first_alike: list[int] = first[alike.ravel()].tolist()
        self._tests = tests
        self._bits: dict[Hashable, range] = {}
        width = 0
        for part in dict.fromkeys(p for t in tests if isinstance(t, JointSplit) for p in t.parts):
            size = part.size if isinstance(part, Codes) else 2
            self._bits[part], width = range(width, width + size), width + size
        self.everything = (1 << width) - 1
        self._masks = {part: (1 << own.stop) - (1 << own.start) for part, own in self._bits.items()}
        self._spans = [self._span(test) for test in tests]
        self._step, self._points = cache(self._step_within), cache(self._exceptions)
        self._sets: dict[Part, list[int]] = defaultdict(list)
        """The numbers of the conditions made so far on each categorical feature."""
        self._holders = [0] * width
        """For each bit, which of its feature's conditions hold there, as the bits of an integer."""

    def _span(self, test: Condition | JointSplit) -> int:
        """The bits that a test depends on."""
        parts = test.parts if isinstance(test, JointSplit) else [test]
        return sum(self._masks.get(part, 0) for part in set(parts))

    def grow_all(self, roots: list[int]) -> list[int]:
        """The copy of each tree. Reaching the limit takes long, so it is foreseen if possible."""
        grown, sizes = list(roots), []
        for done, tree in enumerate(np.random.default_rng(0).permutation(len(roots)).tolist(), 1):
            before = len(self.test)
            grown[tree] = self.grow(roots[tree], self.everything)
            sizes.append(2 * (len(self.test) - before))
            if done % _SAMPLE:
                continue
            expected, left = sum(sizes) * len(roots) // done, len(roots) - done
            error = np.std(sizes, ddof=1) * math.sqrt(left * len(roots) / done)
            if expected - _SURE * error > MOST_NODES:
                raise LimitError(
                    f"the model's combinations of features need about {expected:,} nodes as trees,"
                    f" and the limit is {MOST_NODES:,}"
                )
        return grown

    def grow(self, node: int, box: int) -> int:
        """The copy of a node: a new inner node, or the complement of a leaf with its value."""
        test, low, high = self._nodes[node]
        if test == LEAF:
            return ~self._first_alike[node]
        step = self._step(test, box & self._spans[test])
        if isinstance(step, bool):
            return self.grow(high if step else low, box)
        number, against, towards, settles = step
        otherwise = self.grow(low if settles else node, box & ~towards)
        then = self.grow(high if settles else node, box & ~against)
        if otherwise == then:
            return then
        self.test.append(number)
        self.low.append(otherwise)
        self.high.append(then)
        if 2 * len(self.test) > MOST_NODES:
            raise LimitError(
                f"the model's combinations of features need more than {MOST_NODES:,} nodes as trees"
            )
        return len(self.test) - 1

    def _exceptions(self, number: int) -> list[int]:
        """A joint split's exceptions, each as the box of one point."""
        test = self._tests[number]
        assert isinstance(test, JointSplit)
        places = test.exceptions + [self._bits[part].start for part in test.parts]
        return [sum(1 << place for place in row) for row in places.tolist()]

    def _step_within(self, number: int, box: int) -> bool | tuple[int, int, int, bool]:
        """A test's value throughout a box, or else how to divide the box.

        That is a condition's number, the bits on its false and its true side, and whether the
        condition is the test itself.
        """
        test = self._tests[number]
        if isinstance(test, Condition):
            if box.bit_count() == 1:
                return box.bit_length() == self._bits[test].stop
            false = box & -box
            return self.numbers.setdefault(test, len(self.numbers)), false, box - false, True
        points = [point for point in self._points(number) if point & box == point]
        sides = {part: box & self._masks[part] for part in test.parts}
        if len(points) in (0, math.prod(side.bit_count() for side in sides.values())):
            return test.usual != bool(points)
        part, groups = _coarsest(sides, points)
        # A condition's true side is its higher bit.
        towards = sum(sorted(groups)[len(groups) // 2 :])
        return self._number(part, sides[part], towards), sides[part] - towards, towards, False

    def _number(self, part: Part, side: int, towards: int) -> int:
        """The number of a condition that holds on just `towards`, of the values in `side`.

        One that was made for another box often serves, and solvers pay for each new one.
        """
        if isinstance(part, Condition):
            return self.numbers.setdefault(part, len(self.numbers))
        made, places = self._sets[part], self._bits[part]
        fitting = (1 << len(made)) - 1
        for place in places:
            if side >> place & 1:
                fitting &= self._holders[place] if towards >> place & 1 else ~self._holders[place]
        if fitting:
            return made[fitting.bit_length() - 1]
        codes = [code for code, place in enumerate(places) if towards >> place & 1]
        for code in codes:
            self._holders[places[code]] |= 1 << len(made)
        condition = Condition.among(part.feature, codes)
        made.append(self.numbers.setdefault(condition, len(self.numbers)))
        return made[-1]


def _coarsest(sides: Mapping[Part, int], points: list[int]) -> tuple[Part, list[int]]:
    """Of the parts that matter, the one with the fewest groups of values that act alike."""
    found = []
    for part, side in sides.items():
        if side.bit_count() > 1:
            rests = defaultdict(list)
            for point in points:
                rests[point & side].append(point & ~side)
            groups: dict[frozenset[int], int] = defaultdict(int)
            for bit, rest in rests.items():
                groups[frozenset(rest)] |= bit
            unexceptional = side - sum(rests)
            found.append((part, [*groups.values(), *[unexceptional] * bool(unexceptional)]))
    return min((pair for pair in found if len(pair[1]) > 1), key=lambda pair: len(pair[1]))
