"""Kinds of patterns (atomic types, in model theory), which quantifier elimination counts.

A *pattern* holds the cells that some terms give one feature. Its kind says which of them are equal
and which undefined. An atomic formula sees only how many features have each kind. Where it asks for
certain cells of a feature, each of that feature's patterns is a kind of its own.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xailogic.backends.oracle import FeatureSet
from xailogic.dtfoil.language.cardinalities import Cardinality, Test, alike
from xailogic.dtfoil.language.formulas import Tally
from xailogic.dtfoil.language.partials import UNDEFINED
from xailogic.features.space import Space, members

MAX_PATTERNS = 20_000

Pattern = tuple[int, ...]

Options = tuple[tuple[int, ...], ...]
"""What one pattern can add to each of some tallies, for each way of filling it."""

Weigher = Callable[[Mapping[Options, int]], list[Cardinality]]
"""Turns a weight for each set of options into counts of the patterns that have them."""


class TooManyPatterns(Exception):
    """Counting patterns would cost more than it saves."""


@dataclass(frozen=True)
class Group:
    """Features that some tallies cannot tell apart."""

    features: FeatureSet
    cells: int
    named: bool
    """Whether its cells matter, and not only which of them are equal."""

    def patterns(self, width: int, start: Pattern = ()) -> list[Pattern]:
        """One pattern of each kind that goes on from `start` by `width` more values."""
        patterns = [start]
        for _ in range(width):
            patterns = [(*pattern, cell) for pattern in patterns for cell in self._next(pattern)]
            if len(patterns) > MAX_PATTERNS:
                raise TooManyPatterns
        return patterns

    def _next(self, pattern: Pattern) -> range:
        first_unused = max(pattern, default=UNDEFINED) + 1
        return range(UNDEFINED, self.cells if self.named else min(self.cells, first_unused + 1))

    def kind(self, pattern: Pattern) -> Pattern:
        """The pattern that stands for this one's kind."""
        order = [cell for cell in dict.fromkeys(pattern) if cell != UNDEFINED]
        return pattern if self.named else tuple(c if c < 0 else order.index(c) for c in pattern)

    def weigh(self, tally: Tally, pattern: Mapping[str, int]) -> int:
        """What one of its features adds to a tally."""
        return sum(
            weight
            for tests, features, weight in tally.counts
            if features & self.features and all(test.on_pattern(pattern) for test in tests)
        )

    def counts(self, terms: Sequence[str], weights: Mapping[Pattern, int]) -> Iterator[Cardinality]:
        """A weight for each kind as few counts: the leaves of a greedy decision tree."""
        tests = [Test(term) for term in terms]
        tests += [alike(*pair) for pair in itertools.combinations(terms, 2)]
        tests += [
            Test(t, cells=(2 << c) - 1) for t in terms for c in range(self.cells * self.named)
        ]
        rows = [(dict(zip(terms, kind, strict=True)), weight) for kind, weight in weights.items()]
        waiting: list[tuple[tuple[Test, ...], list[tuple[dict[str, int], int]]]] = [((), rows)]
        while waiting:
            path, rows = waiting.pop()
            if len({weight for _, weight in rows}) > 1:
                best = min(tests, key=lambda test: _impurity(test, rows))
                for test in (best, best.negation):
                    waiting.append(((*path, test), [r for r in rows if test.on_pattern(r[0])]))
            elif rows:
                yield Cardinality(path, self.features, rows[0][1])


def _impurity(test: Test, rows: Sequence[tuple[Mapping[str, int], int]]) -> float:
    cases = Counter((test.on_pattern(pattern), weight) for pattern, weight in rows)
    sides = [sum(n for (passed, _), n in cases.items() if passed == side) for side in (False, True)]
    if not all(sides):
        return math.inf
    return round(sum(n * math.log(sides[passed] / n) for (passed, _), n in cases.items()), 9)


def feature_groups(tallies: Sequence[Tally], space: Space, width: int) -> list[Group]:
    """The features, grouped for patterns of `width` values."""
    counts = [count for tally in tallies for count in tally.counts]
    masks = list(dict.fromkeys(count.features for count in counts))
    named = {
        feature
        for count in counts
        if any(test.cells != -1 for test in count.tests)
        for feature in members(count.features)
    }
    found: dict[tuple[int, bool, tuple[int, ...]], FeatureSet] = {}
    for feature, size in enumerate(space.sizes.tolist()):
        cells = size if feature in named else min(size, width)
        key = cells, feature in named, tuple(mask >> feature & 1 for mask in masks)
        found[key] = found.get(key, 0) | 1 << feature
    return [Group(features, cells, named) for (cells, named, _), features in found.items()]
