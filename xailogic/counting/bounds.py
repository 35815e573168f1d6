"""Proved bounds on a count, which tighten for as long as the search runs.

The instances are split into boxes. A settled box is counted exactly. Each other box is *open*, and
adds its size times the bounds on the event's chance in it (see `events`). The search always splits
the open boxes that leave the most instances in doubt. If none is left, the count is exact.

A *box* is a set of cells for each feature. The *event* is the property that is counted, and its
*chance* is the share of a box in which it holds. A box is *settled* if the event is proved to
hold in all of it, or in none of it.
"""

import math
import random
import time
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.counting.boxes import NO_SPLIT, Boxes, Grid
from xailogic.counting.events import Event
from xailogic.features.space import CellSet, members
from xailogic.solvers.deadline import Deadline

_MOST_WORDS = 1 << 24
"""The search ends when its open boxes take about this many words of memory, which is 128 MiB."""
_LEAST_A_ROUND = 16
"""A round splits a quarter of the open boxes, and at least this many."""
_BATCH_SECONDS = 0.02
"""Batches of boxes grow until they take this long. The deadline is checked between them."""
_SAMPLES = 200
_ROUNDING = Fraction(1, 1 << 24)
"""A bound on the relative error of a total that is worked out through logarithms."""


class Bounds(NamedTuple):
    """The least and the most that a count can be."""

    at_least: int
    at_most: int


class _Open(NamedTuple):
    """Some open boxes, with the logarithm of each one's size and the fields of its `Chance`."""

    boxes: Boxes
    log_size: Floats
    low: Floats
    high: Floats
    split: Ints

    def only(self, rows: Ints) -> "_Open":
        """Return some of the boxes."""
        return _Open._make(field[rows] for field in self)


class BoundSearch:
    """Bounds how many instances of a starting box have an event. It can be stopped and resumed."""

    def __init__(self, grid: Grid, start: Sequence[CellSet], event: Event) -> None:
        self._grid, self._event = grid, event
        self._settled, self._batch = 0, 1
        self.bounds = Bounds(0, math.prod(cells.bit_count() for cells in start))
        """The best bounds so far."""
        self._start, first = start, grid.box(start)
        self._open = self._judged(first if all(start) else first[:0])
        self._update_bounds()

    @property
    def is_exact(self) -> bool:
        """Whether the two bounds have met."""
        return self.bounds.at_least == self.bounds.at_most

    @property
    def finished(self) -> bool:
        """Whether more time would not help: no split can tell more, or the memory is used up."""
        boxes = self._open.boxes
        words = boxes.size + len(boxes) * len(_Open._fields)
        return self.is_exact or words > _MOST_WORDS or bool((self._open.split == NO_SPLIT).all())

    def estimate(self) -> int:
        """Guess the count from a few random instances. The guess is 0 if the event is rare."""
        if not all(self._start):
            return 0
        rng, choices = random.Random(0), [list(members(cells)) for cells in self._start]
        instances = ([1 << rng.choice(cells) for cells in choices] for _ in range(_SAMPLES))
        chance = self._event(np.concatenate(list(map(self._grid.box, instances))))
        return math.prod(map(len, choices)) * int((chance.low == 1).sum()) // _SAMPLES

    def run(self, deadline: Deadline) -> Bounds:
        """Tighten the bounds until the deadline, or until the search is finished."""
        while deadline.remaining and not self.finished:
            self.split_round(deadline)
        return self.bounds

    def split_round(self, deadline: Deadline) -> None:
        """Split the boxes that leave the most in doubt, as far as the deadline allows."""
        boxes, log_size, low, high, split = self._open
        rows = np.flatnonzero(split != NO_SPLIT)
        # The slack is squared, because a split gains little where the bounds are already close.
        doubt = log_size[rows] + 2 * np.log2(high[rows] - low[rows])
        chosen = rows[np.argsort(-doubt, kind="stable")[: max(_LEAST_A_ROUND, len(rows) // 4)]]
        parts, done = [], 0
        while done < len(chosen) and deadline.remaining:
            batch, started = chosen[done : done + self._batch], time.monotonic()
            parts.append(self._judged(self._grid.halves(boxes[batch], split[batch])))
            done += len(batch)
            if len(batch) == self._batch and time.monotonic() - started < _BATCH_SECONDS:
                self._batch *= 2
        kept = self._open.only(np.delete(np.arange(len(boxes)), chosen[:done]))
        self._open = _Open._make(map(np.concatenate, zip(kept, *parts, strict=True)))
        self._update_bounds()

    def _judged(self, boxes: Boxes) -> _Open:
        """Count the new boxes in which the event always holds, and return the open ones."""
        chance, sides = self._event(boxes), self._grid.sides(boxes)
        self._settled += sum(map(math.prod, sides[chance.low == 1].tolist()))
        judged = _Open(boxes, np.log2(sides).sum(axis=1), *chance)
        return judged.only(np.flatnonzero((chance.low < 1) & (chance.high > 0)))

    def _update_bounds(self) -> None:
        """Add up the boxes. A split can loosen a bound a little, so the best one is kept."""
        _, log_size, low, high, _ = self._open
        at_least = self._settled + math.ceil(_total(log_size, low) * (1 - _ROUNDING))
        at_most = self._settled + math.floor(_total(log_size, high) * (1 + _ROUNDING))
        self.bounds = Bounds(max(at_least, self.bounds.at_least), min(at_most, self.bounds.at_most))


def _total(log_size: Floats, chance: Floats) -> Fraction:
    """Add up the boxes' sizes times their chances. The sizes may be far too large for floats."""
    logs = log_size[chance > 0] + np.log2(chance[chance > 0])
    if not len(logs):
        return Fraction(0)
    exponent = int(logs.max())
    return Fraction(np.exp2(logs - exponent).sum()) * Fraction(2) ** exponent
