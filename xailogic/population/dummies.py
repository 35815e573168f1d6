"""Groups of dummy columns, found in data.

A table that was one-hot encoded before training has a 0/1 column, or *dummy*, for each category:
`city_east`, `city_north` and so on. To the model these are independent features, but no real row
lives in two cities. Counterfactuals and witnesses therefore keep to the groups that the data shows.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xailogic.arrays import Bools, Floats
from xailogic.features.conditions import Condition
from xailogic.features.constraints import AllOf, AnyOf, Constraint, Not
from xailogic.features.feature import Feature
from xailogic.features.float32_safe import as_written

_PREFIX_END = re.compile(r"(?<=.)[\W_]+(?=.)|(?<=\w[a-z])(?=[A-Z0-9])")
"""Where a prefix may end: after a separator, or inside a name such as `cityNorth` or `Soil12`."""


@dataclass(frozen=True)
class DummyGroup:
    """Features that are each 0 or 1, and of which at most one is 1."""

    prefix: str
    """What all their names start with, such as `city_`."""
    features: tuple[int, ...]
    exactly_one: bool
    """Whether one of them must be 1. If not, all zeros stand for a category that was dropped."""

    def holds(self, points: Floats) -> Bools:
        """Tell whether a point, or each row of a matrix of points, keeps to the group."""
        values = points[..., list(self.features)]
        ones = (values == 1).sum(axis=-1)
        only_zeros_and_ones = ones + (values == 0).sum(axis=-1) == len(self.features)
        return np.asarray(only_zeros_and_ones & (ones == 1 if self.exactly_one else ones <= 1))

    @property
    def conditions(self) -> list[Condition]:
        """The conditions whose cuts give 0 and 1 a cell each, in every one of the features."""
        return [Condition.exactly(feature, code) for feature in self.features for code in (0, 1)]

    @property
    def constraint(self) -> Constraint:
        """The group as an ordinary constraint, for solvers. Its size is about `n log n`."""
        zeros = [Condition.exactly(feature, 0) for feature in self.features]
        ones = [Condition.exactly(feature, 1) for feature in self.features]
        parts: list[Constraint] = [AnyOf(pair) for pair in zip(zeros, ones, strict=True)]
        parts += _at_most_one(ones)
        if self.exactly_one:
            parts.append(AnyOf(tuple(ones)))
        return AllOf(tuple(parts))


def _at_most_one(tests: Sequence[Condition]) -> list[Constraint]:
    """Return constraints that at most one test holds: not in both halves, and so on in each."""
    if len(tests) < 2:
        return []
    left, right = tuple(tests[: len(tests) // 2]), tuple(tests[len(tests) // 2 :])
    return [Not(AllOf((AnyOf(left), AnyOf(right)))), *_at_most_one(left), *_at_most_one(right)]


def groups_kept_by(groups: Sequence[DummyGroup], point: Floats) -> tuple[DummyGroup, ...]:
    """Return the groups that apply to the changes of one row.

    A row must be allowed to stay as it is. So a group in which it has only zeros needs no 1, and a
    group that it breaks in any other way is left out.
    """
    kept = []
    for group in groups:
        if group.holds(point):
            kept.append(group)
        elif (weaker := replace(group, exactly_one=False)).holds(point):
            kept.append(weaker)
    return tuple(kept)


def dummy_groups(features: Sequence[Feature], points: Floats) -> tuple[DummyGroup, ...]:
    """Find the groups of 0/1 columns that share a prefix and never have two 1s in one row.

    No feature is in two groups. A row with a missing value in a column says nothing against it.
    """
    ones: dict[int, int] = {}
    missing: dict[int, int] = {}
    by_prefix: dict[str, list[int]] = {}
    for index, feature in enumerate(features):
        prefixes, column = _prefixes(feature.name), as_written(feature, points[:, index])
        if prefixes and _holds_zeros_and_ones(feature, column):
            ones[index], missing[index] = _row_set(column == 1), _row_set(np.isnan(column))
            for prefix in prefixes:
                by_prefix.setdefault(prefix, []).append(index)
    columns = _Columns(ones, missing, every_row=(1 << len(points)) - 1)
    groups = sorted(columns.groups(by_prefix), key=lambda group: group.features)
    return tuple(_with_longest_prefix(group, features, by_prefix) for group in groups)


def _with_longest_prefix(
    group: DummyGroup, features: Sequence[Feature], by_prefix: Mapping[str, list[int]]
) -> DummyGroup:
    """Name a group by all that its columns share: `online_backup_`, and not just `online_`."""
    prefixes = _prefixes(features[group.features[0]].name)
    shared = [prefix for prefix in prefixes if set(group.features).issubset(by_prefix[prefix])]
    return replace(group, prefix=shared[-1])


def _prefixes(name: str) -> list[str]:
    """List the prefixes of a name, the shortest first."""
    return [name[: end.end()] for end in _PREFIX_END.finditer(name)]


def _holds_zeros_and_ones(feature: Feature, column: Floats) -> bool:
    """Tell whether a column has no other values, and its codes are those values themselves."""
    if feature.categories not in ((), (0, 1)):
        return False
    return bool(((column == 0) | (column == 1) | np.isnan(column)).all())


def _row_set(chosen: Bools) -> int:
    """Pack a flag for each row into a bit mask."""
    return int.from_bytes(np.packbits(chosen, bitorder="little").tobytes(), "little")


@dataclass(frozen=True)
class _Columns:
    """The 0/1 columns of a table. Each set of rows is a bit mask."""

    ones: Mapping[int, int]
    missing: Mapping[int, int]
    every_row: int

    def groups(self, by_prefix: Mapping[str, list[int]]) -> Iterator[DummyGroup]:
        """Yield disjoint groups, given the columns that have each prefix.

        One name can be the prefix of another, as with `plan_` and `plan_type_`. So the groups with
        the strongest evidence, a 1 in every row, take their columns first. The columns that are
        left under a prefix are tried again whenever others have been taken.
        """
        prefixes = sorted((p for p in by_prefix if len(by_prefix[p]) > 1), key=len)
        taken: set[int] = set()
        for prefix in prefixes:
            free = [column for column in by_prefix[prefix] if column not in taken]
            for group in self._complete_groups(prefix, free):
                taken.update(group.features)
                yield group
        # The second pass, in reverse, tries again the prefixes that have since lost columns.
        for prefix in [*prefixes, *reversed(prefixes)]:
            free = [column for column in by_prefix[prefix] if column not in taken]
            if (rest := self._group(prefix, free)) is not None:
                taken.update(free)
                yield rest

    def _group(self, prefix: str, columns: Sequence[int]) -> DummyGroup | None:
        """Return these columns as a group, or `None` if the data does not show one."""
        with_one = with_missing = 0
        for column in columns:
            if with_one & self.ones[column]:
                return None
            with_one |= self.ones[column]
            with_missing |= self.missing[column]
        if len(columns) < 2 or not with_one:
            return None
        return DummyGroup(prefix, tuple(columns), with_one | with_missing == self.every_row)

    def _complete_groups(self, prefix: str, columns: Sequence[int]) -> Iterator[DummyGroup]:
        """Yield the runs of neighbouring columns in which every row has exactly one 1.

        That finds `contract_monthly` and `contract_yearly` beside a flag `contract_renewed`.
        """
        start = 0
        while start < len(columns):
            end, with_one = start, 0
            while end < len(columns) and not with_one & self.ones[columns[end]]:
                with_one |= self.ones[columns[end]]
                end += 1
            group = self._group(prefix, columns[start:end])
            if group is not None and group.exactly_one:
                yield group
                start = end
            elif end == len(columns):
                return
            else:
                start += 1
