"""Pooling groups of rows that are too small to be given figures of their own.

A rate over a few people tells what happened to each of them. Leaving their group out is not enough,
since it follows from the total less the other groups. So small groups are pooled, and a pool that
is still small takes in the smallest of the others. Statistical agencies call that complementary
suppression.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xailogic.population.population import SMALLEST_GROUP


class Pooling(NamedTuple):
    """Which groups stand alone, and which share their figures. Groups are known by position."""

    alone: list[int]
    pooled: list[int]
    """No groups, or groups that together have enough rows, unless all the rows are too few."""
    host: int | None
    """The one large group that was added to the pool to give it enough rows, if there is one."""


def pool_small_groups(sizes: Sequence[int], most: int | None = None) -> Pooling:
    """Pool the groups with too few rows, and all but the `most` largest of the others."""
    by_size = sorted(range(len(sizes)), key=lambda group: -sizes[group])
    alone = [group for group in by_size if sizes[group] >= SMALLEST_GROUP][:most]
    rows_pooled = sum(sizes) - sum(sizes[group] for group in alone)
    host = alone.pop() if alone and 0 < rows_pooled < SMALLEST_GROUP else None
    return Pooling(sorted(alone), sorted(by_size[len(alone) :]), host)
