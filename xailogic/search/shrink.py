"""Deletion: a subset-minimal set with a property that supersets share."""

from collections.abc import Callable, Iterator, Sequence

from xailogic.search.oracle import Empty, FeatureSet, Found


def shrink(
    test: Callable[[FeatureSet], Found | Empty],
    kept: FeatureSet,
    order: Sequence[int],
    core: FeatureSet = -1,
) -> Iterator[FeatureSet]:
    """Ever smaller sets on which `test` finds nothing, from `kept`, which must be one.

    The last is what plain deletion of the features in `order` leaves. Cores, earlier points and
    deleting in chunks only skip calls whose outcome they imply, so every oracle gives the same set.
    """
    pending = [1 << feature for feature in order if kept >> feature & 1]
    contrasts: list[FeatureSet] = []
    position, run = 0, 0
    while position < len(pending):
        bit = pending[position]
        if not core & bit:
            kept ^= bit
            position += 1
        elif any(contrast & kept == bit for contrast in contrasts):
            position += 1
        else:
            yield kept
            # Only a long run of deletions makes a chunk worth the risk of a wasted call.
            chunk = pending[position : position + max(1, run // 2)]
            answer = test(kept - sum(chunk))
            if isinstance(answer, Empty):
                kept, core = kept - sum(chunk), answer.core
                position, run = position + len(chunk), run + len(chunk)
            elif len(chunk) > 1:
                contrasts.append(answer.changed)
                run //= 4
            else:
                position, run = position + 1, 0
    yield kept
