"""Count the features that pass some tests, as the size of an instance and a distance do.

A test looks at one feature's *pattern*, which is the cell that each term gives that feature. For
example, `|x|` counts the features at which `x` is defined, and `Hamming(x, y)` those at which both
are defined and not alike. Sets of features and of cells are bit masks, in which -1 is the set of
all.

A *term* is a variable or a constant, and two terms are *alike* at a feature if both give it the
same cell.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from xailogic.backends.oracle import FeatureSet
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.features.space import CellSet


class Test(NamedTuple):
    """A test of one feature: that a term has one of some cells there, or another term's cell."""

    term: str
    other: str = ""
    """If this names a term, the test is that both terms define the feature with the same cell."""
    cells: CellSet = -1
    """Otherwise the test is that the term has one of these cells. By default any cell will do."""
    expected: bool = True
    """False turns the test into its negation."""

    @property
    def negation(self) -> "Test":
        return self._replace(expected=not self.expected)

    def on_pattern(self, pattern: Mapping[str, int]) -> bool:
        """Say whether the test passes on a pattern, which maps each term to its cell."""
        cell = pattern[self.term]
        passes = cell != UNDEFINED and (
            cell == pattern[self.other] if self.other else self.cells >> cell & 1 > 0
        )
        return passes == self.expected

    def among(self, features: FeatureSet, values: Mapping[str, Any]) -> FeatureSet:
        """Return those of the features that pass the test, given each term's partial instance.

        A test for certain cells is only ever applied to a single feature.
        """
        term, other, cells, expected = self
        value: Partial = values[term]
        passing = value.alike(values[other]) if other else value.defined
        if cells != -1 and passing & features:
            cell = value.cells[features.bit_length() - 1]
            if not cells >> cell & 1:
                passing = 0
        return features & passing if expected else features & ~passing


class Cardinality(NamedTuple):
    """A weight times the number of those `features` whose pattern passes all the tests."""

    tests: tuple[Test, ...]
    features: FeatureSet
    weight: int = 1

    def __hash__(self) -> int:
        # Python hashes integers modulo 2**61 - 1, so all masks of one run share a few hashes.
        masks = self.features, *[test.cells for test in self.tests]
        return hash((*self, *map(int.bit_length, masks), *map(int.bit_count, masks)))


def total(counts: Iterable[Cardinality], values: Mapping[str, Partial]) -> int:
    """Evaluate a sum of counts, given each term's partial instance."""
    amount = 0
    for tests, features, weight in counts:
        for test in tests:
            if features:
                features = test.among(features, values)
        amount += weight * features.bit_count()
    return amount


def scaled(counts: Iterable[Cardinality], factor: int) -> tuple[Cardinality, ...]:
    """Multiply a sum of counts by a whole number."""
    return tuple(count._replace(weight=count.weight * factor) for count in counts)


def merged(counts: Iterable[Cardinality]) -> tuple[Cardinality, ...]:
    """Return a sum in canonical form: sorted, with like counts added up and empty ones dropped."""
    weights: dict[tuple[tuple[Test, ...], FeatureSet], int] = {}
    for tests, features, weight in counts:
        plain = {test._replace(other="") if test.term == test.other else test for test in tests}
        if features and not any(test.negation in plain for test in plain):
            key = tuple(sorted(plain)), features
            weights[key] = weights.get(key, 0) + weight
    return tuple(Cardinality(*key, weight) for key, weight in sorted(weights.items()) if weight)


def alike(first: str, second: str, expected: bool = True) -> Test:
    """Return the test that two terms give a feature the same cell, or its negation."""
    return Test(min(first, second), max(first, second), expected=expected)


def size(term: str, features: FeatureSet) -> tuple[Cardinality, ...]:
    """Return the count of the features that a term defines, which is written `|x|`."""
    return (Cardinality((Test(term),), features),)


def clashes(first: str, second: str, features: FeatureSet) -> tuple[Cardinality, ...]:
    """Return the count of the features that both terms define differently: `Hamming(x, y)`."""
    return (Cardinality((Test(first), Test(second), alike(first, second, False)), features),)


def surplus(first: str, second: str, features: FeatureSet) -> tuple[Cardinality, ...]:
    """Return the count of the features that only the first term defines: `Extra(x, y)`."""
    return (Cardinality((Test(first), Test(second, expected=False)), features),)
