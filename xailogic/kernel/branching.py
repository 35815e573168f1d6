"""Splitting a box in two, and coming back for the second half."""

from xailogic.kernel.boxes import is_open
from xailogic.kernel.memory import (
    DIALS,
    NONE,
    Memory,
)
from xailogic.kernel.message_passing import NOTHING, shares


def _tensions(m: Memory, feature: int) -> float:
    """Set `falling` to how much a cut before each cell would settle. Returns the total.

    A cut counts where the relaxed point straddles it and the trees' messages differ across it.
    Only cuts with open cells on both sides get a tension, and each of those gets some.
    """
    shares(m, feature)
    for cell in range(m.first[feature], m.end[feature]):
        m.falling[cell] = 0.0
    slot, total = m.first_slot[feature], 0.0
    while slot != NONE:
        before = NOTHING
        for interval in range(m.intervals[slot], m.intervals[slot + 1]):
            cut = m.interval_first[interval]
            if is_open(m, cut, m.interval_end[interval]):
                if before != NOTHING:
                    step = abs(m.message[interval] - before) + m.temperature / 10
                    tension = step * (min(m.rising[cut - 1], 1 - m.rising[cut - 1]) + 0.01)
                    m.falling[cut] += tension
                    total += tension
                before = m.message[interval]
        slot = m.next_slot[slot]
    return total


def _choose_cut(m: Memory) -> tuple[int, int]:
    """The feature under most tension, and the median of its cuts."""
    best, best_feature, best_cut = 0.0, NONE, NONE
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        total = _tensions(m, feature)
        if total > best:
            best, best_feature, passed = total, feature, 0.0
            for cut in range(m.first[feature] + 1, m.end[feature]):
                if m.falling[cut] > 0 and passed * 2 < total:
                    best_cut = cut
                passed += m.falling[cut]
    return best_feature, best_cut


def _cut_on_path(m: Memory) -> tuple[int, int]:
    """A cut that the point's own path makes, or NONE for one.

    Any other would leave the leaves of a refused point in both halves, to be refused again in each.
    """
    fork = m.live_roots[0]
    feature = m.slot_feature[m.tests[fork]]
    for node in range(m.left[fork], m.left[fork] + 2):
        for span in range(m.spans[m.edge[node]], m.spans[m.edge[node] + 1]):
            first, end = m.span_first_cell[span], m.span_end_cell[span]
            if first <= m.point[feature] < end:
                return feature, end if is_open(m, end, m.end[feature]) else first
    return feature, NONE


def _exchange(m: Memory, depth: int, restore: bool) -> None:
    """Save a box's messages and dials as a start for its second half, or restore them."""
    if depth >= m.saves:
        return
    size = m.intervals[m.slots]
    start = depth * (size + DIALS)
    dials = start + size
    if restore:
        for interval in range(size):
            m.message[interval] = m.saved[start + interval]
        m.temperature, m.rate, m.stride = m.saved[dials], m.saved[dials + 1], m.saved[dials + 2]
    else:
        for interval in range(size):
            m.saved[start + interval] = m.message[interval]
        m.saved[dials], m.saved[dials + 1], m.saved[dials + 2] = m.temperature, m.rate, m.stride


def descend(m: Memory) -> None:
    """Split the box, and enter the half that holds the last point."""
    feature, cut = _cut_on_path(m)
    if cut == NONE or m.score < m.bound:
        feature, cut = _choose_cut(m)
    depth = m.depth
    m.decision_feature[depth], m.decision_cut[depth] = feature, cut
    m.decision_first[depth], m.decision_end[depth] = m.first[feature], m.end[feature]
    _exchange(m, depth, False)
    if m.point[feature] < cut:
        m.end[feature] = cut
    else:
        m.first[feature] = cut
    m.depth = depth + 1


def backtrack(m: Memory) -> bool:
    """Enter the next half that is waiting. False if there is none."""
    while m.depth:
        depth = m.depth - 1
        feature, cut = m.decision_feature[depth], m.decision_cut[depth]
        was_lower = m.end[feature] == cut
        m.first[feature], m.end[feature] = m.decision_first[depth], m.decision_end[depth]
        if cut != NONE or depth == 0:
            _exchange(m, depth, True)
        if cut != NONE:
            if was_lower:
                m.first[feature] = cut
            else:
                m.end[feature] = cut
            m.decision_cut[depth] = NONE
            return True
        m.depth = depth
    return False
