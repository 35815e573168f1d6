"""Separable inequalities: a sum of non-decreasing functions, each of one sum of leaves.

Each function is an *addend*, and its value is its *gain*. A separable inequality relaxes an
inequality between a combination's scores. Where it fails, the real one fails too, even in the
library's own floating-point arithmetic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints

_TRIALS_PER_ROUND = 128


class Rungs(NamedTuple):
    """A step function that lies on or above a gain. Each step is a *rung* of a *ladder*.

    It has the value `gains[j]` from the sum `starts[j]` up to the next start.
    """

    starts: Ints
    gains: Floats
    end: int
    """The last sum that it covers."""

    def split(self, cut: int) -> tuple["Rungs", "Rungs"]:
        """Split it into the function on the sums up to a cut, and the one on the sums above it."""
        below, above = self.starts.searchsorted([cut, cut + 1], "right")
        upper = Rungs(np.append(cut + 1, self.starts[above:]), self.gains[above - 1 :], self.end)
        return Rungs(self.starts[:below], self.gains[:below], cut), upper


@dataclass(frozen=True, eq=False)
class Addend:
    """One sum of integer leaf weights, and an upper bound on what it gains for an inequality."""

    trees: Ints
    weights: Ints
    """A weight for every node, which is 0 outside the leaves of `trees`."""
    most: int
    """The sum lies between 0 and this."""
    unit: float
    """The score that a weight of 1 stands for."""
    zero: float
    """The value of `sum * unit` at which the excess is 0."""
    curve: Callable[[Floats], Floats]
    """The gain as a non-decreasing function of `excess`."""

    def excess(self, sums: Ints) -> Floats:
        """Convert integer sums to upper bounds on the library's own sum, less its level."""
        return sums * self.unit - self.zero

    def gain(self, sums: Ints) -> Floats:
        """Return the gain at each of some integer sums."""
        return self.curve(self.excess(sums))

    def rungs(self, first: int, last: int, count: int) -> Rungs:
        """Round the gain up to about `count` steps of equal height, from sum `first` to `last`."""
        sums = np.unique(np.linspace(first, last, 2 * count).round().astype(np.int64))
        gains = self.gain(sums)
        height = (gains[-1] - gains[0]) / count or 1.0
        # Steep stretches are sampled again, which also finds the exact place of a jump.
        while (steep := np.flatnonzero((np.diff(gains) > height) & (np.diff(sums) > 1))).size:
            parts = np.arange(1, 16)[:, None] * (sums[steep + 1] - sums[steep]) // 16
            added = (sums[steep] + parts).ravel()
            sums, places = np.unique(np.append(sums, added), return_index=True)
            gains = np.append(gains, self.gain(added))[places]
        gains = np.maximum.accumulate(gains)
        tops = np.flatnonzero(np.diff(np.ceil((gains - gains[0]) / height), append=np.inf))
        return Rungs(np.append(first, sums[tops[:-1]] + 1), gains[tops], last)


@dataclass(frozen=True, eq=False)
class Separable:
    """The inequality that the addends' gains reach `level`, which allows for rounding errors."""

    addends: tuple[Addend, ...]
    level: float
    exactly: Callable[[Ints], Bools] | None = None
    """The test in the library's own steps, if those are monotone in the sums. It decides ties."""

    @cached_property
    def weights(self) -> Ints:
        """A row for each node, and a column for each addend."""
        return np.column_stack([addend.weights for addend in self.addends])

    def sums(self, leaves: Ints) -> Ints:
        """Return the addends' sums, given one leaf of each tree."""
        return np.asarray(self.weights[leaves].sum(axis=0))

    def possible(self, sums: Ints) -> Bools:
        """Tell, for each row of sums, whether the real inequality can hold there.

        If it cannot, then it cannot at any lower sums either.
        """
        if self.exactly is not None:
            return self.exactly(sums)
        gains = (
            addend.gain(addend_sums)
            for addend, addend_sums in zip(self.addends, sums.T, strict=True)
        )
        return np.asarray(sum(gains) >= self.level)

    def corner(self, sums: Ints) -> Ints:
        """Raise sums at which the inequality fails about as far as it still fails.

        The result is the upper corner of a box of sums that can all be ruled out at once.
        """
        most = np.array([addend.most for addend in self.addends])
        # They rise together first, and then each alone, along any level stretch of its gain.
        for direction in (most, *np.diag(most)):
            for round_ in range(3):
                strides = np.arange(_TRIALS_PER_ROUND + 1)[:, None] / _TRIALS_PER_ROUND ** (
                    round_ + 1
                )
                tried = np.minimum(sums + (strides * direction).astype(np.int64), most)
                sums = tried[np.flatnonzero(~self.possible(tried))[-1]]
        return sums
