"""Properties of an instance, with proved bounds on the share of a box in which they hold.

Such a property is an *event*, and the share is its *chance* on a uniformly random instance of the
box. The basic event is that a sum of trees reaches a level. Its chance is bounded from the sum's
range, mean and variance, by the inequalities of Markov, Cantelli and Selberg (1940). Events are
joined by the inequalities of Fréchet (1935), which hold however they depend on each other.

A box is *settled* if the event is proved to hold in all of it, or in none of it. Only then are the
bounds both 1 or both 0: any other bound is moved outwards by more than its rounding error.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.counting.boxes import NO_SPLIT, Boxes, Grid, Leaf, Moments, SumOfTrees

ALLOWANCE = 2.0**-40
"""What is added to an upper bound on a chance, to cover the rounding of a few float operations."""
_MOST_BITS = 40
"""Sums with more bits than this are rounded outwards, so that floats hold them exactly."""


class Chance(NamedTuple):
    """For each box, bounds on an event's chance, and the literal on which to split the box."""

    low: Floats
    high: Floats
    split: Ints
    """It is `NO_SPLIT` where the box is settled, or no split would tell more."""

    @classmethod
    def of(cls, low: Floats, high: Floats, split: Ints) -> "Chance":
        """Build the bounds, and drop the splits of the settled boxes."""
        return cls(low, high, np.where((low == 1) | (high == 0), NO_SPLIT, split))


Event = Callable[[Boxes], Chance]
"""An event is the function that bounds its chance in each of some boxes."""


def unknown(boxes: Boxes) -> Chance:
    """Bound an event of which nothing is known."""
    return Chance(np.zeros(len(boxes)), np.ones(len(boxes)), np.full(len(boxes), NO_SPLIT))


def negation(event: Event) -> Event:
    """Return the event that another does not hold."""

    def chance(boxes: Boxes) -> Chance:
        low, high, split = event(boxes)
        return Chance(1 - high, 1 - low, split)

    return chance


def conjunction(parts: Sequence[Event]) -> Event:
    """Return the event that all the parts hold. A box is split for its least likely part."""

    def chance(boxes: Boxes) -> Chance:
        failing, high, split = unknown(boxes)
        least_likely = np.full(len(boxes), np.inf)
        for part in parts:
            rows = np.flatnonzero(high)
            part_chance = part(boxes[rows])
            failing[rows] += 1 - part_chance.low
            high[rows] = np.minimum(high[rows], part_chance.high)
            likelihood = np.where(
                part_chance.split == NO_SPLIT, np.inf, part_chance.low + part_chance.high
            )
            better = likelihood < least_likely[rows]
            split[rows[better]], least_likely[rows[better]] = (
                part_chance.split[better],
                likelihood[better],
            )
        return Chance.of(np.maximum(1 - failing, 0), high, split)

    return parts[0] if len(parts) == 1 else chance


def disjunction(parts: Sequence[Event]) -> Event:
    """Return the event that at least one of the parts holds."""
    return negation(conjunction([negation(part) for part in parts]))


def reaching(
    grid: Grid, trees: Sequence[Sequence[Leaf]], bound: int, sure: int | None = None
) -> Event:
    """Return the event that a sum of trees is at least `bound`.

    With `sure`, the event fails below `bound`, holds from `sure` on, and is unknown in between.
    """
    sure = bound if sure is None else sure
    magnitude = sum(max(abs(leaf.weight) for leaf in tree) for tree in trees)
    # A level that no sum reaches, or that every sum does, is brought close to the sums.
    bound, sure = (min(max(level, -magnitude), magnitude + 1) for level in (bound, sure))
    if (shift := magnitude.bit_length() - _MOST_BITS) > 0:
        trees = [[Leaf(path, weight >> shift) for path, weight in tree] for tree in trees]
        bound, sure = (bound >> shift) - len(trees), (sure >> shift) + 1
    total = SumOfTrees(grid, trees)

    def chance(boxes: Boxes) -> Chance:
        moments, split = total.measure(boxes)
        return Chance.of(1 - _tail(moments.negated(), 1 - sure), _tail(moments, bound), split)

    return chance


def _tail(moments: Moments, level: int) -> Floats:
    """Return an upper bound on the chance that a sum is at least `level`, in each box."""
    least, most, mean_low, mean_high, variance_low, variance_high = moments
    # The floors only keep the divisions defined in boxes that the range settles.
    width, needed = np.maximum(most - least, 1), np.maximum(level - least, 1)
    variance = np.maximum(variance_high, ALLOWANCE)
    markov = mean_high / needed
    cantelli = variance / (variance + np.maximum(needed - mean_high, 0) ** 2)
    # This is the mean of the parabola that is 0 at the least sum, and 1 at `level` and the most.
    mean_square = variance_low + np.maximum(mean_low, 0) ** 2
    selberg = (mean_high * (width + needed) - mean_square) / (width * needed)
    tail = np.minimum(np.minimum.reduce([markov, cantelli, selberg]) + ALLOWANCE, 1)
    return np.select([most < level, least >= level], [0.0, 1.0], tail)
