"""Running the kernel's search for hitting sets, and growing its arrays as sets are added.

A hitting set shares a feature with each of some given sets. The search itself is a compiled branch
and bound. It stores each set as a bit mask in 64-bit *words*, and a *level* is a depth in its
search tree.
"""

from collections.abc import Sequence

import numpy as np

from xailogic.backends.oracle import FeatureSet
from xailogic.kernel import extension
from xailogic.kernel.memory import EXHAUSTED, FOUND, Sets, Words
from xailogic.solvers.deadline import Deadline

WEIGHT_LIMIT = 1 << 62
"""The weights must total less than this."""

_EFFORT = 5_000 if extension.PROBLEM else 500_000
"""About how many sets the kernel reads between two checks of the deadline."""


class HittingSearch:
    """One search tree, to which sets may be added while it is being searched."""

    def __init__(self, weights: Sequence[int]) -> None:
        self._state = state = extension.Sets()
        state.words, levels = len(weights) // 64 + 1, len(weights) + 2
        # This length suits every array by level or by element.
        length = max(levels, 256) * state.words
        for name, element_type in extension.element_types(Sets).items():
            setattr(state, name, np.zeros(length, element_type).data)
        np.asarray(state.weight)[: len(weights)] = weights
        self._grow()

    def add(self, features: FeatureSet) -> None:
        """Require every later answer to have one of these features."""
        state = self._state
        self._write(state.sets, state.count, features)
        state.count += 1
        if state.count.bit_count() == 1:
            # The number of sets has doubled, so restart with better branches. The elements that
            # the top level has chosen or banned stay so.
            state.level = 0

    def block(self, features: FeatureSet) -> None:
        """Forbid every later answer to have all of these features."""
        self._write(self._state.blocked, self._state.blocks, features)
        self._state.blocks += 1

    def lighter_than(self, ceiling: int, deadline: Deadline) -> FeatureSet | None:
        """Find a hitting set that weighs under `ceiling`, which may only fall from call to call."""
        state = self._state
        state.ceiling = ceiling
        while True:
            deadline.check()
            state.effort = _EFFORT
            outcome = extension.search_sets(state)
            if outcome == EXHAUSTED:
                return None
            if outcome == FOUND:
                start = state.level * state.words
                return int.from_bytes(state.chosen[start : start + state.words], "little")
            if state.effort > 0:
                # It paused for lack of memory.
                self._grow()

    def _write(self, table: Words, number: int, features: FeatureSet) -> None:
        """Store a set in a row of a table, and make sure that there is room for the next."""
        width = 8 * self._state.words
        table.cast("B")[number * width : (number + 1) * width] = features.to_bytes(width, "little")
        if number + 2 >= len(self._state.sizes):
            self._grow()

    def _grow(self) -> None:
        """Make room for twice the present sets, and for twice the present lists of unhit sets."""
        state = self._state
        count = 2 * max(state.count, state.blocks) + 256
        state.capacity = 2 * state.unhit_start[state.level] + 16 * count
        lengths = {
            "sets": count * state.words,
            "blocked": count * state.words,
            "sizes": count,
            "by_size": count,
            "unhit": state.capacity,
        }
        for name, length in lengths.items():
            old = np.asarray(getattr(state, name))[:length]
            setattr(state, name, np.concatenate([old, np.zeros(length - len(old), old.dtype)]).data)
