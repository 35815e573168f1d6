"""Expand splits that test several features at once into subtrees that test one at a time.

A model's conditions each read one feature, but CatBoost's *counters*, which are statistics of the
target, read combinations. Each thing that such a *joint split* reads is one of its *parts*: a
categorical feature, or the truth of a plain condition. The split has the same outcome on most
values of its parts, and a list of exceptions.
"""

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
_ESTIMATE_EVERY = 20
"""The trees are expanded in random order, and the total size is estimated after each this many."""
_STANDARD_ERRORS = 4
"""A model is refused early if that estimate is past the limit by this many standard errors."""


class Codes(NamedTuple):
    """A categorical feature, as a part of a joint split."""

    feature: int
    size: int
    """How many codes it has, with the one for an unseen category."""


Part = Codes | Condition
"""One thing that a joint split reads: a feature's code, or a condition's truth as 0 or 1."""


@dataclass(frozen=True, eq=False)
class JointSplit:
    """A test whose outcome is `usual`, except on the values in a row of `exceptions`."""

    parts: tuple[Part, ...]
    usual: bool
    exceptions: Ints

    def condition(self) -> Condition | None:
        """Return the test as a set of categories, or None unless it reads just one such feature."""
        if len(self.parts) > 1 or not isinstance(part := self.parts[0], Codes):
            return None
        listed = Condition.among(part.feature, self.exceptions[:, 0].tolist())
        return listed.negated() if self.usual else listed


def expanded(
    shape: Trees, values: Floats, tests: Sequence[Condition | JointSplit]
) -> tuple[Trees, Floats, tuple[Condition, ...]]:
    """Rebuild trees so that they reach the same leaf values through plain conditions alone.

    Returns the new trees, their nodes' values, and the conditions.
    """
    plain = [test if isinstance(test, Condition) else test.condition() for test in tests]
    if None not in plain:
        return shape, values, tuple(filter(None, plain))
    expander = _Expander(shape, values, tests)
    roots = expander.grow_all(shape.roots.tolist())
    # A negative number refers to a leaf. Each such reference gets a node of its own, after the
    # inner nodes.
    inner = len(expander.test)
    ends = np.array([*roots, *expander.low, *expander.high], dtype=np.int64)
    leaves = ~ends[ends < 0]
    ends[ends < 0] = inner + np.arange(len(leaves))
    starts, low, high = np.split(ends, [len(roots), len(roots) + inner])
    filler = np.full(len(leaves), LEAF)
    grown, old = Trees.build(
        starts, *(np.append(array, filler) for array in (expander.test, low, high))
    )
    carried = np.concatenate([np.zeros((inner, values.shape[1])), values[leaves]])
    return grown, carried[old], tuple(expander.numbers)


class _Expander:
    """A builder that copies trees from the root down, and expands each joint split on the way.

    It keeps the *box* of values that can reach each node, as an integer with a bit for each value
    of each part. A test that has one outcome throughout the box is left out, which keeps the trees
    far smaller than the product of their tests' sizes.
    """

    def __init__(
        self, shape: Trees, values: Floats, tests: Sequence[Condition | JointSplit]
    ) -> None:
        self.test: list[int] = []
        self.low: list[int] = []
        self.high: list[int] = []
        self.numbers: dict[Condition, int] = {}
        self._nodes = list(
            zip(*(array.tolist() for array in (shape.test, shape.low, shape.high)), strict=True)
        )
        _, first, alike = np.unique(values, axis=0, return_index=True, return_inverse=True)
        self._first_alike: list[int] = first[alike.ravel()].tolist()
        """For each node, the first node with the same values, so that equal leaves can merge."""
        self._tests = tests
        self._bits: dict[Hashable, range] = {}
        """The positions of each part's bits in a box."""
        width = 0
        joint = [test for test in tests if isinstance(test, JointSplit)]
        for part in dict.fromkeys(part for test in joint for part in test.parts):
            size = part.size if isinstance(part, Codes) else 2
            self._bits[part], width = range(width, width + size), width + size
        self.everything = (1 << width) - 1
        self._masks = {
            part: (1 << bits.stop) - (1 << bits.start) for part, bits in self._bits.items()
        }
        """For each part, the box with all its bits and no others."""
        self._spans = [self._span(test) for test in tests]
        self._cached_step, self._cached_exceptions = (
            cache(self._step_within),
            cache(self._exceptions),
        )
        self._sets: dict[Part, list[int]] = defaultdict(list)
        """The numbers of the conditions made so far on each categorical feature."""
        self._holders = [0] * width
        """For each bit, which of its feature's conditions hold there, as the bits of an integer."""

    def _span(self, test: Condition | JointSplit) -> int:
        """Return the bits of a box that a test depends on."""
        parts = test.parts if isinstance(test, JointSplit) else [test]
        return sum(self._masks.get(part, 0) for part in set(parts))

    def grow_all(self, roots: list[int]) -> list[int]:
        """Copy every tree, and return the new roots. Raise a LimitError as soon as it is likely."""
        grown, sizes = list(roots), []
        for done, tree in enumerate(np.random.default_rng(0).permutation(len(roots)).tolist(), 1):
            before = len(self.test)
            grown[tree] = self.grow(roots[tree], self.everything)
            sizes.append(2 * (len(self.test) - before))
            if done % _ESTIMATE_EVERY:
                continue
            expected, trees_left = sum(sizes) * len(roots) // done, len(roots) - done
            # The standard error of a total, for a sample drawn without replacement.
            error = np.std(sizes, ddof=1) * math.sqrt(trees_left * len(roots) / done)
            if expected - _STANDARD_ERRORS * error > MOST_NODES:
                raise LimitError(
                    f"the model's combinations of features need about {expected:,} nodes as trees,"
                    f" and the limit is {MOST_NODES:,}"
                )
        return grown

    def grow(self, node: int, box: int) -> int:
        """Copy the subtree at a node, for the rows in a box.

        Returns the number of a new inner node, or the bitwise complement of an old leaf's number.
        """
        test, low, high = self._nodes[node]
        if test == LEAF:
            return ~self._first_alike[node]
        step = self._cached_step(test, box & self._spans[test])
        if isinstance(step, bool):
            return self.grow(high if step else low, box)
        number, false_bits, true_bits, settles = step
        otherwise = self.grow(low if settles else node, box & ~true_bits)
        then = self.grow(high if settles else node, box & ~false_bits)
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
        """Return a joint split's exceptions, each as the box that holds just that point."""
        test = self._tests[number]
        assert isinstance(test, JointSplit)
        places = test.exceptions + [self._bits[part].start for part in test.parts]
        return [sum(1 << place for place in row) for row in places.tolist()]

    def _step_within(self, number: int, box: int) -> bool | tuple[int, int, int, bool]:
        """Return a test's outcome if it is the same throughout a box, or else how to divide it.

        The division is a condition's number, the bits on its false side, those on its true side,
        and whether that condition is the test itself and so settles it.
        """
        test = self._tests[number]
        if isinstance(test, Condition):
            # The box has the condition's two bits, of which the higher is for true; or one of them
            # if it is settled; or none if no joint split reads it.
            if box.bit_count() == 1:
                return box.bit_length() == self._bits[test].stop
            lower_bit = box & -box
            return (
                self.numbers.setdefault(test, len(self.numbers)),
                lower_bit,
                box - lower_bit,
                True,
            )
        points = [point for point in self._cached_exceptions(number) if point & box == point]
        sides = {part: box & self._masks[part] for part in test.parts}
        if len(points) in (0, math.prod(side.bit_count() for side in sides.values())):
            # Either no value in the box is an exception, or all are.
            return test.usual != bool(points)
        part, groups = _coarsest(sides, points)
        # A condition's true side is its higher bit.
        true_bits = sum(sorted(groups)[len(groups) // 2 :])
        return self._number(part, sides[part], true_bits), sides[part] - true_bits, true_bits, False

    def _number(self, part: Part, side: int, true_bits: int) -> int:
        """Return the number of a condition that holds on just `true_bits`, among those in `side`.

        A condition that was made for another box is used again if it fits, since each new one costs
        the solvers time.
        """
        if isinstance(part, Condition):
            return self.numbers.setdefault(part, len(self.numbers))
        made, places = self._sets[part], self._bits[part]
        # Keep a bit for each earlier condition that has the wanted truth on every value in `side`.
        fitting = (1 << len(made)) - 1
        for place in places:
            if side >> place & 1:
                fitting &= self._holders[place] if true_bits >> place & 1 else ~self._holders[place]
        if fitting:
            return made[fitting.bit_length() - 1]
        codes = [code for code, place in enumerate(places) if true_bits >> place & 1]
        for code in codes:
            self._holders[places[code]] |= 1 << len(made)
        condition = Condition.among(part.feature, codes)
        made.append(self.numbers.setdefault(condition, len(self.numbers)))
        return made[-1]


def _coarsest(sides: Mapping[Part, int], points: list[int]) -> tuple[Part, list[int]]:
    """Choose the part to divide next: the one whose values fall into the fewest groups.

    Values are in one group if they act alike, and a part with a single group does not matter.
    `sides` has each part's values in the box, and `points` has the exceptions in it.
    """
    groups_by_part = []
    for part, side in sides.items():
        if side.bit_count() > 1:
            # Two values act alike if they make exceptions with the same values of the other parts.
            rests = defaultdict(list)
            for point in points:
                rests[point & side].append(point & ~side)
            groups: dict[frozenset[int], int] = defaultdict(int)
            for bit, rest in rests.items():
                groups[frozenset(rest)] |= bit
            alike = list(groups.values())
            if without_exceptions := side - sum(rests):
                alike.append(without_exceptions)
            groups_by_part.append((part, alike))
    return min((pair for pair in groups_by_part if len(pair[1]) > 1), key=lambda pair: len(pair[1]))
