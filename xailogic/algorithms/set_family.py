"""A growing family of feature sets, indexed for questions about subsets and hitting sets."""

from collections.abc import Sequence
from itertools import pairwise

from xailogic.backends.oracle import FeatureSet
from xailogic.features.space import members

_COUNTED = 6
"""`smallest_missed` treats all sizes from this one up as equal."""


class SetFamily:
    """A list of feature sets with an inverted index.

    The index has a bit mask for each feature, in which bit `n` says that `sets[n]` contains it.
    One operation on such masks treats all the sets at once.
    """

    def __init__(self) -> None:
        self.sets: list[FeatureSet] = []
        self._containing: dict[int, int] = {}

    def add(self, features: FeatureSet) -> None:
        for feature in members(features):
            self._containing[feature] = self._containing.get(feature, 0) | (1 << len(self.sets))
        self.sets.append(features)

    def count(self, feature: int) -> int:
        """Count the sets that contain a feature."""
        return self._containing.get(feature, 0).bit_count()

    def subset_of(self, features: FeatureSet) -> FeatureSet | None:
        """Return the newest set that is a subset of these features, if there is one."""
        candidates = (1 << len(self.sets)) - 1
        for feature, containing in self._containing.items():
            if not features >> feature & 1:
                candidates &= ~containing
        return self._newest(candidates) if candidates else None

    def smallest_missed(self, hit: FeatureSet, ignored: FeatureSet) -> FeatureSet | None:
        """Return a set that is disjoint from `hit`, with the fewest features outside `ignored`."""
        missed = (1 << len(self.sets)) - 1
        for feature in members(hit):
            missed &= ~self._containing.get(feature, 0)
        if not missed:
            return None
        # A unary counter for each set: `at_least[k]` marks the missed sets with k features so far.
        at_least = [missed] + [0] * _COUNTED
        for feature, containing in self._containing.items():
            if containing & missed and not ignored >> feature & 1:
                at_least[1:] = [more | (fewer & containing) for fewer, more in pairwise(at_least)]
        by_size = (fewer & ~more for fewer, more in pairwise([*at_least, 0]))
        return self._newest(next(sets for sets in by_size if sets))

    def minimal_hitting(self, features: Sequence[int]) -> FeatureSet:
        """Delete features in order from a hitting set, and return the minimal one that is left."""
        # A stack, whose top is the sets that the features not yet tried can hit.
        hit_by_later = [0]
        for feature in reversed(features):
            hit_by_later.append(hit_by_later[-1] | self._containing.get(feature, 0))
        all_sets, hit_by_kept, kept = hit_by_later.pop(), 0, 0
        for feature in features:
            if hit_by_kept | hit_by_later.pop() != all_sets:
                hit_by_kept |= self._containing[feature]
                kept |= 1 << feature
        return kept

    def _newest(self, positions: int) -> FeatureSet:
        return self.sets[positions.bit_length() - 1]
