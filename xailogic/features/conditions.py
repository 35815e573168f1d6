"""Conditions, which are the Boolean inputs of a model. Each tests one feature.

A condition is about the feature's *codes*, which are its values as floats: a number is itself, a
category is its position in the feature's list, and a missing value is NaN. So one form serves for
thresholds on numbers, sets of categories and missing values. A *cut* is a number at which a
condition's truth changes. A model's *body* turns the truth of its conditions into a class.
"""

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
    """A test on one feature, given as the set of codes on which it holds.

    It has the truth value `below` up to and including the first cut, and flips just above each cut.
    So `Condition(f, (40.0,))` is `x <= 40`. Cuts are finite and increasing, and are compared in
    float64: an importer moves a library's own rounding into them.
    """

    feature: int
    cuts: tuple[float, ...] = ()
    below: bool = True
    missing: bool = False
    """Its truth value where the feature is missing."""

    @classmethod
    def is_one(cls, feature: int) -> "Condition":
        """Return the condition that a Boolean feature is 1."""
        return cls(feature, (0.0,), below=False)

    @classmethod
    def exactly(cls, feature: int, code: float) -> "Condition":
        """Return the condition that a feature equals one finite number."""
        return cls(feature, (math.nextafter(code, -math.inf), code), below=False)

    @classmethod
    def among(cls, feature: int, codes: Iterable[int], missing: bool = False) -> "Condition":
        """Return the condition that a feature has one of the categories with these codes."""
        chosen = set(codes)
        up_to_last = range(max(chosen, default=-1) + 1)
        flips = [code for code in up_to_last if (code in chosen) != (code + 1 in chosen)]
        return cls(feature, tuple(map(float, flips)), 0 in chosen, missing)

    def holds(self, code: float) -> bool:
        """Tell whether the condition is true where its feature has this code."""
        if math.isnan(code):
            return self.missing
        return self.below == (bisect_left(self.cuts, code) % 2 == 0)

    def negated(self) -> "Condition":
        return self._replace(below=not self.below, missing=not self.missing)


def check_cuts(cuts: Sequence[float], owner: str) -> None:
    """Refuse cuts that do not increase. `owner` names them in the error."""
    if not all(low < high for low, high in pairwise(cuts)) or any(map(math.isnan, cuts)):
        raise ModelError(f"the cuts of {owner} must be numbers that increase")


class ConditionTable:
    """Conditions as arrays, so that they can be evaluated on many points at once.

    Each condition becomes one comparison `column <= cut`. One with several cuts gets an extra
    column, after the `width` columns of the features, which holds 1 where an odd number of its cuts
    lie below the value, and 0 elsewhere.
    """

    def __init__(self, conditions: Sequence[Condition], width: int) -> None:
        self.conditions = conditions
        self.feature = np.array([c.feature for c in conditions], dtype=np.int64)
        self.column = self.feature.copy()
        self.cut = np.array([c.cuts[0] if c.cuts else math.inf for c in conditions], dtype=float)
        self.below = np.array([c.below for c in conditions], dtype=bool)
        self.missing = np.array([c.missing for c in conditions], dtype=bool)
        has_several_cuts = np.array([len(c.cuts) > 1 for c in conditions], dtype=bool)
        cuts = [c.cuts for c in conditions if len(c.cuts) > 1]
        self._extra_columns, self.width = len(cuts), width + len(cuts)
        self.column[has_several_cuts] = range(width, self.width)
        self.cut[has_several_cuts] = 0.0
        starts = np.cumsum([0, *map(len, cuts)])
        self._parities = self.feature[has_several_cuts], starts, np.fromiter(chain(*cuts), float)

    @cached_property
    def for_walking(self) -> tuple[Ints, Floats, Ints]:
        """Each condition's column, cut and truth values, as the kernel's `walk` takes them.

        The truth values are three bits: above the cut, up to the cut, and missing. Entry 0 is for
        leaves, so condition `k` is at `k + 1`.
        """
        truths = ~self.below + 2 * self.below + 4 * self.missing
        return np.append(0, self.column), np.append(math.nan, self.cut), np.append(0, truths)

    def on(self, points: Floats) -> "Truth":
        """Return the truth of the conditions on a matrix that has a row for each point."""
        if not self._extra_columns:
            columns = np.ascontiguousarray(points, float)
        else:
            columns = np.empty((len(points), self.width))
            columns[:, : self.width - self._extra_columns] = points
            shape = len(points), self.width, self._extra_columns
            read, starts, cuts = map(view, self._parities)
            extension.add_parities(view(columns.ravel()), *shape, read, starts, cuts)
        return Truth(self, columns)


@dataclass(frozen=True)
class Truth:
    """Which conditions hold on which points. Each is computed only when a body asks for it."""

    table: ConditionTable
    columns: Floats

    def __len__(self) -> int:
        return len(self.columns)

    def at(self, points: Ints, conditions: Ints) -> Bools:
        """Tell, for each pair of a point and a condition, whether the condition holds there.

        Both are given by their indices, in two arrays that broadcast against each other.
        """
        table = self.table
        values = self.columns.take(points * self.columns.shape[1] + table.column.take(conditions))
        holds: Bools = (values <= table.cut.take(conditions)) == table.below.take(conditions)
        is_missing = np.isnan(values)
        if is_missing.any():
            return np.where(is_missing, table.missing.take(conditions), holds)
        return holds

    def matrix(self) -> Bools:
        """Return the truth of every condition on every point, with a row for each point."""
        return self.at(np.arange(len(self))[:, None], np.arange(len(self.table.cut))[None, :])
