"""The deletion algorithm: drop each element in turn unless it is needed, to leave a minimal set.

It is the usual way to extract a minimal unsatisfiable subset (MUS). Ignatiev, Narodytska and
Marques-Silva (AAAI 2019) use it for a minimal *reason* (an abductive explanation, or AXp): features
whose values alone rule out the wanted classes. The dual is a minimal *contrast* (a contrastive
explanation, or CXp): features whose change can reach a wanted class.

The *wanted* classes are those that the oracle looks for, usually all but the row's own. The
*anchor* is the row, and a *core* is the part of the kept features on which a proof of emptiness
relied. Sets of features are bit masks.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from xailogic.algorithms.speculation import Find, SpeculativeSearch
from xailogic.arrays import Array
from xailogic.backends.oracle import (
    ALL_FEATURES,
    Classes,
    Empty,
    FeatureOracle,
    FeatureSet,
    Found,
    Region,
)
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import Deadline


def shrink(
    test: Callable[[FeatureSet], Found | Empty], kept: FeatureSet, order: Sequence[int]
) -> Iterator[FeatureSet]:
    """Yield ever smaller subsets of `kept` on which `test` finds nothing, as it must on `kept`.

    The last is what plain deletion of the features in `order` leaves. Three refinements skip calls
    whose outcome they imply, so every oracle gives the same set. A feature outside the last core is
    dropped untested. A set that misses an earlier point's changes is refused untested. After a run
    of deletions, several features are tried at once.
    """
    pending = [1 << feature for feature in order if kept >> feature & 1]
    contrasts: list[FeatureSet] = []
    position, streak, core = 0, 0, ALL_FEATURES
    while position < len(pending):
        if not core & pending[position]:
            kept ^= pending[position]
            position += 1
            continue
        # Only a long streak of deletions makes a chunk worth the risk of a wasted call.
        chunk = pending[position : position + max(1, streak // 2)]
        rest = kept - sum(chunk)
        hits_every_contrast = all(map(rest.__and__, contrasts))
        if hits_every_contrast:
            yield kept
            answer = test(rest)
            if isinstance(answer, Empty):
                kept, core = rest, answer.core
                position += len(chunk)
                streak += len(chunk)
                continue
            contrasts.append(answer.changed)
        if len(chunk) == 1:
            position, streak = position + 1, 0
        else:
            streak //= 4
    yield kept


def reasons_by_deletion(
    oracle: FeatureOracle, anchor: Array, wanted: Classes, order: Sequence[int], deadline: Deadline
) -> Iterator[FeatureSet]:
    """Yield ever smaller reasons, down to a minimal one. The features of `order` must be one."""

    def deletions(kept: FeatureSet, find: Find) -> Iterator[FeatureSet]:
        """Go on deleting from the reason `kept`, where an earlier run left off."""
        # The features before the last one that was deleted have been tried already.
        deleted = (place for place, feature in enumerate(order) if not kept >> feature & 1)
        untried = order[max(deleted, default=0) :]
        return shrink(lambda rest: find(Region(anchor, rest)), kept, untried)

    search = SpeculativeSearch(oracle, wanted, deletions, partial(Region, anchor), deadline)
    return search.proved_states(mask_of(order))


def minimal_reason(
    oracle: FeatureOracle, anchor: Array, wanted: Classes, order: Sequence[int], deadline: Deadline
) -> FeatureSet:
    """Return the minimal reason that deletion leaves of `order`, which must be a reason."""
    *_, reason = reasons_by_deletion(oracle, anchor, wanted, order, deadline)
    return reason


def minimal_contrast(
    oracle: FeatureOracle, anchor: Array, wanted: Classes, found: Found, deadline: Deadline
) -> Found:
    """Return a wanted point whose changes are a minimal contrast among the changes of `found`.

    Each step goes on from the oracle's latest point. That is quicker than `shrink`, but different
    oracles may end at different contrasts.
    """
    everything = (1 << len(anchor)) - 1
    for feature in reversed(list(members(found.changed))):
        if found.changed >> feature & 1:
            kept = (everything & ~found.changed) | (1 << feature)
            answer = oracle.find(Region(anchor, kept), wanted, deadline)
            if isinstance(answer, Found):
                found = answer
    return found
