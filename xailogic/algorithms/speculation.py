"""Speculative greedy search: take many steps unproved, and then prove them all at once.

Deletion and inflation both grow a *region* of instances around a row step by step. They refuse any
step that lets in a point of a *wanted* class, which is a class that the explanation must rule out.
Finding such a point is usually easy, but proving that there is none is hard. Since the region only
grows, the proof for the last step covers all the steps before it.

So a step is taken as a *guess* whenever a quick search finds no point. If the final region holds a
point after all, the wrong guesses are undone, and the growth goes on from there. No step is refused
without a real point, so the result is the one that a proof at every step would give.
"""

import math
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from xailogic.backends.oracle import (
    ALL_FEATURES,
    Classes,
    Empty,
    FeatureOracle,
    Found,
    QuickSearch,
    Region,
    Undecided,
)
from xailogic.solvers.deadline import Deadline, OutOfTime

_FIRST_SHARE = 0.1
"""The share of the remaining time that a proof of several guesses gets at first.

If that is too little, fewer guesses are proved at a time, so that there is some answer when time
runs out.
"""
_BATCH_TIMES_FEATURES = 120
"""After a wrong guess, the next batch of guesses has at least this many over the feature count.

With more features, a guess is wrong more often, and a proof costs less beside a quick search.
"""
_MANY_FEATURES = 64
"""With more features than this, even the first batch of guesses is limited."""

State = TypeVar("State")
Find = Callable[[Region], Found | Empty]
"""Looks in a region for a point that it must not hold."""


class SpeculativeSearch(Generic[State]):
    """Runs one greedy search speculatively.

    `grow` yields the search's states, from any state that it has given before, and tests each step
    with the function that it is handed. `region_of` returns the region that a state claims to be
    free of wanted points. All the regions have the same anchor.
    """

    def __init__(
        self,
        oracle: FeatureOracle,
        wanted: Classes,
        grow: Callable[[State, Find], Iterator[State]],
        region_of: Callable[[State], Region],
        deadline: Deadline,
    ) -> None:
        self._oracle, self._wanted, self._deadline = oracle, wanted, deadline
        self._grow, self._region_of = grow, region_of
        self._counterexamples: list[Found] = []
        """The points that showed guesses to be wrong."""
        self._is_guessing = False
        """Whether the current state rests on a step that is not proved."""

    def proved_states(self, proved: State) -> Iterator[State]:
        """Yield ever larger proved states, ending with the one that an exact search would reach."""
        feature_count = len(self._region_of(proved).anchor)
        least_batch = max(1, _BATCH_TIMES_FEATURES // max(1, feature_count))
        batch = least_batch if feature_count > _MANY_FEATURES else math.inf
        guesses: list[State] = []
        short_of_time = False
        while True:
            self._is_guessing, earlier_guesses = bool(guesses), len(guesses)
            last = guesses[-1] if guesses else proved
            for state in self._grow(last, self._find_or_guess):
                if not self._is_guessing:
                    proved = state
                    yield proved
                elif state != last:
                    guesses.append(state)
                    if len(guesses) - earlier_guesses >= batch:
                        break
                last = state
            if not guesses:
                return

            finished = len(guesses) - earlier_guesses < batch
            if short_of_time and len(guesses) > 1:
                guesses, finished = guesses[: (len(guesses) + 1) // 2], False
            share = 1 if short_of_time or len(guesses) == 1 else _FIRST_SHARE
            answer = self._prove(guesses[-1], share)
            if answer is None:
                short_of_time = True
            elif isinstance(answer, Empty):
                proved = guesses[-1]
                yield proved
                if finished:
                    return
                guesses, batch = [], 2 * batch
            else:
                self._undo(guesses, answer)
                surviving = max(0, len(guesses) - earlier_guesses)
                batch = surviving + least_batch

    def _find_or_guess(self, region: Region) -> Found | Empty:
        """Look for a point quickly. If that settles nothing, guess that the region is empty."""
        for point in self._counterexamples:
            if region.holds(point):
                return point
        answer = self._oracle.shortcut(QuickSearch(), region, self._wanted, self._deadline)
        if answer is None:
            return self._oracle.find(region, self._wanted, self._deadline)
        if isinstance(answer, Undecided):
            self._is_guessing = True
            return Empty(ALL_FEATURES)
        return answer

    def _undo(self, guesses: list[State], point: Found) -> None:
        """Drop the last guess, which holds `point`, and earlier ones that are seen to hold any."""
        self._counterexamples.append(point)
        guesses.pop()
        while guesses:
            answer = self._find_or_guess(self._region_of(guesses[-1]))
            if isinstance(answer, Empty):
                return
            if answer is not point:
                point = answer
                self._counterexamples.append(point)
            guesses.pop()

    def _prove(self, state: State, share: float) -> Found | Empty | None:
        """Decide a state exactly. Return `None` if a share of the remaining time is too little."""
        region = self._region_of(state)
        try:
            return self._oracle.find(region, self._wanted, self._deadline.share(share))
        except OutOfTime:
            if share == 1:
                raise
            return None
