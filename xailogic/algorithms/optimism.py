"""Growing a region step by step, with one proof for many steps.

Deletion and inflation each take a step unless it lets a wanted point in. A proof that it does not
costs far more than a point, and the proof for the last step covers all before it. So a step is
taken on a guess when a glance finds no point. If the result holds a point after all, steps are
taken back while they do, and the growth goes on from there. Each step that is refused has a point
to show, so the result is the one that a proof at each step would give.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

from xailogic.backends.oracle import Classes, Empty, Found, Oracle, Region
from xailogic.solvers.deadline import Deadline, OutOfTime

_FIRST_SHARE = 0.1
"""If a proof takes more than this share of the time, shorter steps are proved on the way to it, so
that there is an answer when time runs out."""
_REACH, _WIDE = 120, 64
"""The more features there are, the more often a guess is wrong, and the less a proof costs beside a
glance. So after a wrong guess, a proof is tried within the reach over their number, and as many
more guesses as still stand. On a wide model, the first proof comes as soon."""

State = TypeVar("State")
Find = Callable[[Region], Found | Empty]
"""Looks in a region for a point that it must not hold."""


class Optimist:
    """For regions around one anchor."""

    def __init__(self, oracle: Oracle, wanted: Classes, deadline: Deadline) -> None:
        self._oracle, self._wanted, self._deadline = oracle, wanted, deadline
        self._missed: list[Found] = []
        """The points that showed guesses wrong."""
        self._guessed = False

    def grown(
        self,
        proved: State,
        grow: Callable[[State, Find], Iterator[State]],
        region_of: Callable[[State], Region],
    ) -> Iterator[State]:
        """Some of the states that `grow` gives when `Find` is exact, and the last of them.

        It must be able to go on from any of its own states.
        """
        least = max(1, _REACH // max(1, width := len(self._oracle.space)))
        guesses, reach, pressed = list[State](), least if width > _WIDE else math.inf, False
        while True:
            self._guessed, before = bool(guesses), len(guesses)
            for state in grow(last := guesses[-1] if guesses else proved, self._hope):
                if not self._guessed:
                    yield (proved := state)
                elif state != last:
                    guesses.append(state)
                    if len(guesses) - before >= reach:
                        break
                last = state
            if not guesses:
                return
            finished = len(guesses) - before < reach
            if pressed and len(guesses) > 1:
                guesses, finished = guesses[: (len(guesses) + 1) // 2], False
            share = 1 if pressed or len(guesses) == 1 else _FIRST_SHARE
            if (answer := self._within(share, region_of(guesses[-1]))) is None:
                pressed = True
            elif isinstance(answer, Empty):
                yield (proved := guesses[-1])
                if finished:
                    return
                guesses, reach = [], 2 * reach
            else:
                self._take_back(guesses, answer, region_of)
                reach = max(0, len(guesses) - before) + least

    def _hope(self, region: Region) -> Found | Empty:
        for point in self._missed:
            if region.holds(point):
                return point
        answer = self._oracle.glance(region, self._wanted, self._deadline)
        self._guessed |= answer is None
        return answer or Empty(-1)

    def _take_back(
        self, guesses: list[State], point: Found, region_of: Callable[[State], Region]
    ) -> None:
        """Drop the last guess, which holds a point, and those before it that are seen to."""
        self._missed.append(point)
        guesses.pop()
        while guesses and isinstance(earlier := self._hope(region_of(guesses[-1])), Found):
            if earlier is not point:
                self._missed.append(point := earlier)
            guesses.pop()

    def _within(self, share: float, region: Region) -> Found | Empty | None:
        """An exact answer, if a share of the time that is left suffices."""
        try:
            return self._oracle.find(region, self._wanted, self._deadline.share(share))
        except OutOfTime:
            if share == 1:
                raise
            return None
