"""Choosing boxes that together cover many target rows.

This is the greedy algorithm for maximum coverage, known in rule learning as sequential covering:
each box is fitted to the target rows that the earlier ones leave. Afterwards each box is fitted
again, to the rows that all the others leave.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.covering.table import Table
from xailogic.arrays import Bools
from xailogic.encode.knowledge import Box
from xailogic.population.population import SMALLEST_GROUP
from xailogic.solvers.deadline import Deadline, OutOfTime

CONDITION_COST = 0.005
"""A further condition must win a box at least this share more rows."""


class BoxSearch(ABC):
    """Finds single boxes that may serve as rules for the `target` rows of a table."""

    def __init__(self, table: Table, target: Bools, fewest_rows: int = SMALLEST_GROUP) -> None:
        self.table, self.target, self.fewest_rows = table, target, fewest_rows
        self.was_cut_short = False
        """Whether a deadline has ended any of its searches."""

    @abstractmethod
    def best(self, wanted: Bools, start: Box | None, deadline: Deadline) -> Box | None:
        """Find a box of high merit, or None. Given a box to start from, return none that is worse.

        When the deadline passes, it returns the best box so far.
        """

    def is_large_enough(self, box: Box | None) -> bool:
        """Tell whether a box holds so many rows that it singles nobody out."""
        return box is not None and self.table.inside(box).sum() >= self.fewest_rows

    def merit(self, box: Box | None, wanted: Bools) -> float:
        """Count the wanted rows in a box, less a little for each condition.

        A box that is too small ranks below all others, but may be a step towards one of them.
        """
        if box is None:
            return 0.0
        inside = self.table.inside(box)
        count = int(np.count_nonzero(inside & wanted)) * (1 - CONDITION_COST) ** len(box)
        return count if np.count_nonzero(inside) >= self.fewest_rows else count / 1000


class Cover(NamedTuple):
    """Some boxes, each of which adds no more target rows than the one before it."""

    boxes: list[Box]
    final: bool
    """Whether the search ran to its end."""


def cover(search: BoxSearch, limit: int, deadline: Deadline) -> Cover:
    """Find at most `limit` boxes that together hold many of the target rows."""
    boxes: list[Box] = []
    final = False
    with suppress(OutOfTime):
        while len(boxes) < limit and (wanted := _left(search, boxes)).any():
            # The first boxes matter most, so each may take a good part of the time that is left.
            soon = deadline.share(1 / min(3, limit - len(boxes)))
            box = search.best(wanted, None, soon)
            if box is None and not soon.remaining:
                box = search.best(wanted, None, deadline)
            if box is None:
                break
            boxes.append(box)
        for place, start in enumerate(boxes):
            deadline.check()
            wanted = _left(search, boxes[:place] + boxes[place + 1 :])
            better = search.best(wanted, start, deadline) if wanted.any() else None
            boxes[place] = start if better is None else better
        final = not search.was_cut_short
    held = [search.table.inside(box) & search.target for box in boxes]
    return Cover([boxes[place] for place in in_order_of_gain(held)], final)


def in_order_of_gain(held: Sequence[Bools]) -> list[int]:
    """Order some sets of rows so that each adds the most, and leave out those that add none."""
    order = []
    while gains := [np.count_nonzero(rows) for rows in held]:
        if not max(gains):
            break
        order.append(gains.index(max(gains)))
        held = [rows & ~held[order[-1]] for rows in held]
    return order


def _left(search: BoxSearch, boxes: Sequence[Box]) -> Bools:
    """Mark the target rows that lie in none of some boxes."""
    left = search.target.copy()
    for box in boxes:
        left &= ~search.table.inside(box)
    return left
