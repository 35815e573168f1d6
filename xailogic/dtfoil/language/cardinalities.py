"""How many features pass some tests: the size of an instance, the distance of two, and the like.

A test looks at one feature's *pattern*, which is the cell that each term gives that feature.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from xailogic.backends.oracle import FeatureSet
from xailogic.dtfoil.language.partials import UNDEFINED, Partial
from xailogic.features.space import CellSet


class Test(NamedTuple):
    """Something that is true or false of one feature's pattern."""

    term: str
    other: str = ""
    """If given, the test is that both terms have the same cell."""
    cells: CellSet = -1
    """Otherwise it is that the term has one of these cells."""
    expected: bool = True

    @property
    def negation(self) -> "Test":
        return self._replace(expected=not self.expected)

    def on_pattern(self, pattern: Mapping[str, int]) -> bool:
        cell = pattern[self.term]
        found = cell != UNDEFINED and (
            cell == pattern[self.other] if self.other else self.cells >> cell & 1 > 0
        )
        return found == self.expected

    def among(self, features: FeatureSet, values: Mapping[str, Any]) -> FeatureSet:
        """The features whose patterns pass. Only a single feature is tested for certain cells."""
        term, other, cells, expected = self
        value: Partial = values[term]
        found = value.alike(values[other]) if other else value.defined
        if cells != -1 and found & features:
            found *= cells >> value.cells[features.bit_length() - 1] & 1
        return features & found if expected else features & ~found


class Cardinality(NamedTuple):
    """A weight for each of some features whose pattern passes all the tests."""

    tests: tuple[Test, ...]
    features: FeatureSet
    weight: int = 1

    def __hash__(self) -> int:
        # Python hashes integers modulo 2**61 - 1, so all masks of one run share a few hashes.
        masks = self.features, *[test.cells for test in self.tests]
        return hash((*self, *map(int.bit_length, masks), *map(int.bit_count, masks)))


def total(counts: Iterable[Cardinality], values: Mapping[str, Partial]) -> int:
    found = 0
    for tests, features, weight in counts:
        for test in tests:
            features = features and test.among(features, values)
        found += weight * features.bit_count()
    return found


def scaled(counts: Iterable[Cardinality], factor: int) -> tuple[Cardinality, ...]:
    return tuple(count._replace(weight=count.weight * factor) for count in counts)


def merged(counts: Iterable[Cardinality]) -> tuple[Cardinality, ...]:
    """The same sum in a standard form."""
    weights: dict[tuple[tuple[Test, ...], FeatureSet], int] = {}
    for tests, features, weight in counts:
        plain = {test._replace(other="") if test.term == test.other else test for test in tests}
        if features and not any(test.negation in plain for test in plain):
            key = tuple(sorted(plain)), features
            weights[key] = weights.get(key, 0) + weight
    return tuple(Cardinality(*key, weight) for key, weight in sorted(weights.items()) if weight)


def alike(first: str, second: str, expected: bool = True) -> Test:
    return Test(min(first, second), max(first, second), expected=expected)


def size(term: str, features: FeatureSet) -> tuple[Cardinality, ...]:
    return (Cardinality((Test(term),), features),)


def clashes(first: str, second: str, features: FeatureSet) -> tuple[Cardinality, ...]:
    """The features that both define, differently."""
    return (Cardinality((Test(first), Test(second), alike(first, second, False)), features),)


def surplus(first: str, second: str, features: FeatureSet) -> tuple[Cardinality, ...]:
    """The features that only the first defines."""
    return (Cardinality((Test(first), Test(second, expected=False)), features),)
