"""Deletion: a subset-minimal set with a property that supersets share.

Both functions end on the set that plain deletion leaves. Cores, earlier points, chunks and guesses
only skip calls whose outcome is implied, so every oracle gives the same set.
"""

from collections.abc import Callable, Iterator, Sequence

from xailogic.search.oracle import Classes, Empty, FeatureSet, Found, Oracle, Region
from xailogic.solvers.deadline import Deadline, OutOfTime

_BOLD = 0.75
"""The share of the time that goes to guessing, before deletion turns to proving step by step."""


def shrink(
    test: Callable[[FeatureSet], Found | Empty],
    kept: FeatureSet,
    order: Sequence[int],
    core: FeatureSet = -1,
    contrasts: list[FeatureSet] | None = None,
) -> Iterator[FeatureSet]:
    """Ever smaller sets on which `test` finds nothing, from `kept`, which must be one.

    `contrasts` holds the changes of the points that are known, and gains those that are found.
    """
    pending = [1 << feature for feature in order if kept >> feature & 1]
    contrasts = [] if contrasts is None else contrasts
    position, run = 0, 0
    while position < len(pending):
        if not core & pending[position]:
            kept ^= pending[position]
            position += 1
            continue
        # Only a long run of deletions makes a chunk worth the risk of a wasted call.
        chunk = pending[position : position + max(1, run // 2)]
        rest = kept - sum(chunk)
        if all(map(rest.__and__, contrasts)):
            yield kept
            if isinstance(answer := test(rest), Empty):
                kept, core = rest, answer.core
                position, run = position + len(chunk), run + len(chunk)
                continue
            contrasts.append(answer.changed)
        position, run = (position + 1, 0) if len(chunk) == 1 else (position, run // 4)
    yield kept


def shrink_reason(
    oracle: Oracle,
    region: Region,
    wanted: Classes,
    order: Sequence[int],
    core: FeatureSet,
    deadline: Deadline,
) -> Iterator[FeatureSet]:
    """`shrink` on the kept features of a region that holds no wanted point.

    Where a glance settles nothing, guess that the deletion is sound. One proof for the last set then
    covers every guess. If it finds a point instead, go back to the last guess that the point leaves.
    """
    anchor, proved = region.anchor, region.kept
    contrasts: list[FeatureSet] = []
    guesses: list[FeatureSet] = []
    limit = deadline

    def guess(kept: FeatureSet) -> Found | Empty:
        nonlocal limit
        answer = oracle.glance(Region(anchor, kept), wanted, limit)
        if answer is None:
            limit = limit if limit is not deadline else deadline.within(deadline.remaining * _BOLD)
            guesses.append(kept)
            return Empty(kept)
        if isinstance(answer, Empty):
            guesses.clear()
        return answer

    def test(kept: FeatureSet) -> Found | Empty:
        return oracle.find(Region(anchor, kept), wanted, limit)

    try:
        while True:
            for kept in shrink(guess, proved, order, guesses[-1] if guesses else core, contrasts):
                if not guesses:
                    yield (proved := kept)
            if not guesses:
                return
            if isinstance(answer := test(kept), Empty):
                yield kept
                return
            contrasts.append(answer.changed)
            guesses[:], core = [hope for hope in guesses if all(map(hope.__and__, contrasts))], -1
    except OutOfTime:
        if limit is deadline:
            raise
    limit = deadline
    yield from shrink(test, proved, order, contrasts=contrasts)
