"""Deletion: drop each element in turn if it is not needed, which leaves a subset-minimal set.

It is the usual way to a minimal unsatisfiable subset (MUS). A minimal reason (an abductive
explanation, or AXp) is one, and a minimal contrast (a contrastive explanation, or CXp) is its dual.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from xailogic.algorithms.optimism import Find, Optimist
from xailogic.arrays import Ints
from xailogic.backends.oracle import Classes, Empty, FeatureSet, Found, Oracle, Region
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import Deadline


def shrink(
    test: Callable[[FeatureSet], Found | Empty], kept: FeatureSet, order: Sequence[int]
) -> Iterator[FeatureSet]:
    """Ever smaller sets on which `test` finds nothing, from `kept`, which must be one.

    The last is what plain deletion of the features in `order` leaves. Cores, earlier points and
    deleting in chunks only skip calls whose outcome they imply, so every oracle gives the same set.
    """
    pending = [1 << feature for feature in order if kept >> feature & 1]
    contrasts: list[FeatureSet] = []
    position, run, core = 0, 0, -1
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


def reasons_by_deletion(
    oracle: Oracle, anchor: Ints, wanted: Classes, order: Sequence[int], deadline: Deadline
) -> Iterator[FeatureSet]:
    """As `shrink`, for features that together rule out the wanted classes."""

    def deletions(kept: FeatureSet, find: Find) -> Iterator[FeatureSet]:
        # The features before the last one that was deleted are done.
        last = next((n for n in reversed(range(len(order))) if not kept >> order[n] & 1), 0)
        return shrink(lambda rest: find(Region(anchor, rest)), kept, order[last:])

    optimist = Optimist(oracle, wanted, deadline)
    return optimist.grown(mask_of(order), deletions, partial(Region, anchor))


def minimal_reason(
    oracle: Oracle, anchor: Ints, wanted: Classes, order: Sequence[int], deadline: Deadline
) -> FeatureSet:
    """What deletion leaves of some features that together rule out the wanted classes."""
    *_, reason = reasons_by_deletion(oracle, anchor, wanted, order, deadline)
    return reason


def minimal_contrast(
    oracle: Oracle, anchor: Ints, wanted: Classes, found: Found, deadline: Deadline
) -> Found:
    """A wanted point whose changes to the anchor are a subset-minimal part of those of `found`.

    It follows the oracle's points, which is quicker than `shrink`, so oracles may differ in it.
    """
    everything = (1 << len(anchor)) - 1
    for feature in reversed(list(members(found.changed))):
        if found.changed >> feature & 1:
            kept = everything & ~found.changed | 1 << feature
            if isinstance(answer := oracle.find(Region(anchor, kept), wanted, deadline), Found):
                found = answer
    return found
