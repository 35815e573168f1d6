"""Kinds of patterns (atomic types, in model theory), which quantifier elimination counts.

A *pattern* holds the cells that some terms give one feature. Its *kind* says which of those cells
are equal, and which are undefined. A formula that never looks at a model sees only how many
features have each kind of pattern. Where it asks for certain cells of a feature, each pattern of
that feature is a kind of its own.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xailogic.backends.oracle import FeatureSet
from xailogic.dtfoil.language.cardinalities import Cardinality, Test, alike
from xailogic.dtfoil.language.formulas import CountConstraint
from xailogic.dtfoil.language.partials import UNDEFINED
from xailogic.features.space import Space, mask_of, members

MAX_PATTERNS = 20_000

Pattern = tuple[int, ...]
"""The cell that each of some terms gives one feature."""

Options = tuple[tuple[int, ...], ...]
"""For each way of completing a pattern, what it then adds to each of some sums."""

Weigher = Callable[[Mapping[Options, int]], list[Cardinality]]
"""A function from a weight for each set of options to counts of the patterns that have it."""


class TooManyPatterns(Exception):
    """Counting patterns would cost more than it saves, so the caller should use a solver."""


@dataclass(frozen=True)
class Group:
    """A set of features that some count constraints cannot tell apart."""

    features: FeatureSet
    cells: int
    """How many different cells a pattern of these features can use."""
    named: bool
    """Whether it matters which cells a pattern has, and not only which of them are equal."""

    def patterns(self, width: int, start: Pattern = ()) -> list[Pattern]:
        """List one pattern of each kind that extends `start` by `width` more cells."""
        patterns = [start]
        for _ in range(width):
            patterns = [(*pattern, cell) for pattern in patterns for cell in self._next(pattern)]
            if len(patterns) > MAX_PATTERNS:
                raise TooManyPatterns
        return patterns

    def _next(self, pattern: Pattern) -> range:
        """Return the cells that can extend a pattern. Of the unused cells, one stands for all."""
        first_unused = max(pattern, default=UNDEFINED) + 1
        return range(UNDEFINED, self.cells if self.named else min(self.cells, first_unused + 1))

    def kind(self, pattern: Pattern) -> Pattern:
        """Return the pattern for this one's kind, with cells numbered as they first occur."""
        order = [cell for cell in dict.fromkeys(pattern) if cell != UNDEFINED]
        return pattern if self.named else tuple(c if c < 0 else order.index(c) for c in pattern)

    def weigh(self, constraint: CountConstraint, pattern: Mapping[str, int]) -> int:
        """Return what a feature of the group adds to a constraint's sum, given its pattern."""
        return sum(
            weight
            for tests, features, weight in constraint.counts
            if features & self.features and all(test.on_pattern(pattern) for test in tests)
        )

    def counts(self, terms: Sequence[str], weights: Mapping[Pattern, int]) -> Iterator[Cardinality]:
        """Express a weight for each kind of pattern as a few counts.

        It grows a decision tree over the tests greedily, and yields one count for each leaf.
        """
        tests = [Test(term) for term in terms]
        tests += [alike(*pair) for pair in itertools.combinations(terms, 2)]
        if self.named:
            up_to = [mask_of(range(cell + 1)) for cell in range(self.cells)]
            tests += [Test(term, cells=cells) for term in terms for cells in up_to]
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
    """Return the entropy of the weights that a test leaves, or infinity if it splits nothing."""
    cases = Counter((test.on_pattern(pattern), weight) for pattern, weight in rows)
    sides = [sum(n for (passed, _), n in cases.items() if passed == side) for side in (False, True)]
    if not all(sides):
        return math.inf
    return round(sum(n * math.log(sides[passed] / n) for (passed, _), n in cases.items()), 9)


def feature_groups(constraints: Sequence[CountConstraint], space: Space, width: int) -> list[Group]:
    """Group the features that these constraints treat alike, for patterns of `width` terms."""
    counts = [count for constraint in constraints for count in constraint.counts]
    masks = list(dict.fromkeys(count.features for count in counts))
    named = {
        feature
        for count in counts
        if any(test.cells != -1 for test in count.tests)
        for feature in members(count.features)
    }
    groups: dict[tuple[int, bool, tuple[int, ...]], FeatureSet] = {}
    for feature, size in enumerate(space.sizes.tolist()):
        cells = size if feature in named else min(size, width)
        key = cells, feature in named, tuple(mask >> feature & 1 for mask in masks)
        groups[key] = groups.get(key, 0) | 1 << feature
    return [Group(features, cells, named) for (cells, named, _), features in groups.items()]
