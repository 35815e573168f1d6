"""Drives the kernel's search for hitting sets."""

from collections.abc import Sequence

import numpy as np

from xailogic.backends.oracle import FeatureSet
from xailogic.kernel import extension
from xailogic.kernel.memory import EXHAUSTED, FOUND, Sets, Words
from xailogic.solvers.deadline import Deadline

_PATIENCE = 5_000 if extension.PROBLEM else 500_000
"""About how many sets the kernel reads between two looks at the clock."""


class HittingSearch:
    """One search tree, which sets may join as it goes. The weights must total less than 2**62."""

    def __init__(self, weights: Sequence[int]) -> None:
        self._sets = sets = extension.Sets()
        sets.words, levels = len(weights) // 64 + 1, len(weights) + 2
        for name, kind in extension.element_types(Sets).items():
            setattr(sets, name, np.zeros(max(levels, 256) * sets.words, kind).data)
        np.asarray(sets.weight)[: len(weights)] = weights
        self._reserve()

    def _reserve(self) -> None:
        """Make room for twice the sets that there are, and twice the lists."""
        sets = self._sets
        count = 2 * max(sets.count, sets.blocks) + 256
        sets.room = 2 * sets.listed[sets.level] + 16 * count
        sizes = {"sizes": count, "ranked": count, "unhit": sets.room}
        sizes.update(dict.fromkeys(["sets", "blocked"], count * sets.words))
        for name, size in sizes.items():
            old = np.asarray(getattr(sets, name))[:size]
            setattr(sets, name, np.concatenate([old, np.zeros(size - len(old), old.dtype)]).data)

    def _write(self, table: Words, number: int, features: FeatureSet) -> None:
        width = 8 * self._sets.words
        table.cast("B")[number * width : (number + 1) * width] = features.to_bytes(width, "little")
        if number + 2 >= len(self._sets.sizes):
            self._reserve()

    def add(self, features: FeatureSet) -> None:
        sets = self._sets
        self._write(sets.sets, sets.count, features)
        sets.count += 1
        if sets.count.bit_count() == 1:
            # The first branches were chosen on half the evidence. What the top level settled stays.
            sets.level = 0

    def block(self, features: FeatureSet) -> None:
        self._write(self._sets.blocked, self._sets.blocks, features)
        self._sets.blocks += 1

    def lighter_than(self, ceiling: int, deadline: Deadline) -> FeatureSet | None:
        """A hitting set that weighs less than `ceiling`, which may only fall from call to call."""
        sets = self._sets
        sets.ceiling = ceiling
        while True:
            deadline.check()
            sets.patience = _PATIENCE
            outcome = extension.search_sets(sets)
            if outcome == EXHAUSTED:
                return None
            if outcome == FOUND:
                start = sets.level * sets.words
                return int.from_bytes(sets.chosen[start : start + sets.words], "little")
            if sets.patience > 0:
                self._reserve()
