"""Conditions: the Boolean inputs of a model's body, each about one feature."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.errors import ModelError
from xailogic.kernel import extension
from xailogic.kernel.extension import view


class Condition(NamedTuple):
    """A set of one feature's codes.

    It has the truth value `below` up to and including the first cut, and flips just above each
    cut. So `Condition(f, (40.0,))` is `x <= 40`. Cuts are finite and increase, and compare in
    float64: an importer moves a library's own rounding into them.
    """

    feature: int
    cuts: tuple[float, ...] = ()
    below: bool = True
    missing: bool = False
    """Its truth value on NaN."""

    @classmethod
    def is_one(cls, feature: int) -> "Condition":
        """A Boolean feature as it is."""
        return cls(feature, (0.0,), below=False)

    @classmethod
    def exactly(cls, feature: int, code: float) -> "Condition":
        """One finite number."""
        return cls(feature, (math.nextafter(code, -math.inf), code), below=False)

    @classmethod
    def among(cls, feature: int, codes: Iterable[int], missing: bool = False) -> "Condition":
        """The categories with these codes."""
        chosen = set(codes)
        flips = [
            c for c in range(max(chosen, default=-1) + 1) if (c in chosen) != (c + 1 in chosen)
        ]
        return cls(feature, tuple(map(float, flips)), 0 in chosen, missing)

    def holds(self, code: float) -> bool:
        if math.isnan(code):
            return self.missing
        return self.below == (bisect_left(self.cuts, code) % 2 == 0)

    def negated(self) -> "Condition":
        return self._replace(below=not self.below, missing=not self.missing)


def check_cuts(cuts: Sequence[float], owner: str) -> None:
    if not all(low < high for low, high in pairwise(cuts)) or any(map(math.isnan, cuts)):
        raise ModelError(f"the cuts of {owner} must be numbers that increase")


class ConditionTable:
    """Conditions as arrays, to be evaluated on many points at once.

    Each becomes one comparison `column <= cut`. A condition with several cuts gets a column of
    its own, which holds the parity of the cuts below the value.
    """

    def __init__(self, conditions: Sequence[Condition], width: int) -> None:
        self.conditions = conditions
        self.feature = np.array([c.feature for c in conditions], dtype=np.int64)
        self.column = self.feature.copy()
        self.cut = np.array([c.cuts[0] if c.cuts else math.inf for c in conditions], dtype=float)
        self.below = np.array([c.below for c in conditions], dtype=bool)
        self.missing = np.array([c.missing for c in conditions], dtype=bool)
        several = np.array([len(c.cuts) > 1 for c in conditions], dtype=bool)
        cuts = [c.cuts for c in conditions if len(c.cuts) > 1]
        self._several, self.width = len(cuts), width + len(cuts)
        self.column[several], self.cut[several] = range(width, self.width), 0.0
        starts = np.cumsum([0, *map(len, cuts)])
        self._parities = self.feature[several], starts, np.fromiter(chain(*cuts), float)

    @cached_property
    def for_walking(self) -> tuple[Ints, Floats, Ints]:
        """Each condition's column, cut and truths, as the kernel's `walk` takes them."""
        truths = ~self.below + 2 * self.below + 4 * self.missing
        return np.append(0, self.column), np.append(math.nan, self.cut), np.append(0, truths)

    def on(self, points: Floats) -> "Truth":
        """The conditions' truth on a matrix of codes, one row for each point."""
        if not self._several:
            columns = np.ascontiguousarray(points, float)
        else:
            columns = np.empty((len(points), self.width))
            columns[:, : self.width - self._several] = points
            shape = len(points), self.width, self._several
            read, starts, cuts = map(view, self._parities)
            extension.add_parities(view(columns.ravel()), *shape, read, starts, cuts)
        return Truth(self, columns)


@dataclass(frozen=True)
class Truth:
    """Which conditions hold on which points, computed only where a body asks."""

    table: ConditionTable
    columns: Floats

    def __len__(self) -> int:
        return len(self.columns)

    def at(self, points: Ints, conditions: Ints) -> Bools:
        """Whether each condition holds on the point beside it. The two arrays broadcast."""
        table = self.table
        values = self.columns.take(points * self.columns.shape[1] + table.column.take(conditions))
        holds: Bools = (values <= table.cut.take(conditions)) == table.below.take(conditions)
        if (gaps := np.isnan(values)).any():
            return np.where(gaps, table.missing.take(conditions), holds)
        return holds

    def matrix(self) -> Bools:
        """Every condition on every point."""
        return self.at(np.arange(len(self))[:, None], np.arange(len(self.table.cut))[None, :])
