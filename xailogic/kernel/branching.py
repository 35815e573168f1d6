"""Splitting a box in two, and coming back for the second half.

As in integer programming, the search branches where the relaxation is most fractional. A *cut* goes
by the first cell above it. Its *tension* is high if the relaxed point lies on both of its sides,
and the trees' messages differ across it.
"""

from xailogic.kernel.boxes import any_open
from xailogic.kernel.memory import NONE, SAVED_PARAMETERS, Memory
from xailogic.kernel.message_passing import LOG_ZERO, set_cumulative


def descend(m: Memory) -> None:
    """Split the box, push the decision, and enter the half that holds the current point."""
    feature, cut = _cut_on_path(m)
    # A point that reaches the bound in a box that stays open is one of the rounding band.
    if cut == NONE or m.score < m.bound:
        feature, cut = _choose_cut(m)
    depth = m.depth
    m.decision_feature[depth], m.decision_cut[depth] = feature, cut
    m.decision_first[depth], m.decision_end[depth] = m.first[feature], m.end[feature]
    if depth < m.saved_boxes:
        _save_messages(m, depth)
    if m.point[feature] < cut:
        m.end[feature] = cut
    else:
        m.first[feature] = cut
    m.depth = depth + 1


def backtrack(m: Memory) -> bool:
    """Enter the innermost half that is waiting, and say whether there was one."""
    while m.depth:
        depth = m.depth - 1
        feature, cut = m.decision_feature[depth], m.decision_cut[depth]
        was_lower = m.end[feature] == cut
        m.first[feature], m.end[feature] = m.decision_first[depth], m.decision_end[depth]
        # The root's messages are restored too, as the best start for the caller's next region.
        if (cut != NONE or depth == 0) and depth < m.saved_boxes:
            _restore_messages(m, depth)
        if cut != NONE:
            if was_lower:
                m.first[feature] = cut
            else:
                m.end[feature] = cut
            m.decision_cut[depth] = NONE
            return True
        m.depth = depth
    return False


def _choose_cut(m: Memory) -> tuple[int, int]:
    """Return the feature under most tension, and the median of its cuts by tension."""
    most, best_feature, best_cut = 0.0, NONE, NONE
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        total = _set_tensions(m, feature)
        if total > most:
            most, best_feature, passed = total, feature, 0.0
            for cut in range(m.first[feature] + 1, m.end[feature]):
                if m.tension[cut] > 0 and passed * 2 < total:
                    best_cut = cut
                passed += m.tension[cut]
    return best_feature, best_cut


def _set_tensions(m: Memory, feature: int) -> float:
    """Set the tension of each cut of a feature, and return their total.

    A cut has a positive tension exactly if a tree makes it between open cells. So a live feature
    always has a cut to choose, and neither half is empty.
    """
    set_cumulative(m, feature)
    for cell in range(m.first[feature], m.end[feature]):
        m.tension[cell] = 0.0
    slot, total = m.first_slot[feature], 0.0
    while slot != NONE:
        previous = LOG_ZERO
        for interval in range(m.intervals[slot], m.intervals[slot + 1]):
            cut = m.interval_first[interval]
            if any_open(m, cut, m.interval_end[interval]):
                if previous != LOG_ZERO:
                    jump = abs(m.message[interval] - previous) + m.temperature / 10
                    fractionality = min(m.cumulative[cut - 1], 1 - m.cumulative[cut - 1]) + 0.01
                    m.tension[cut] += jump * fractionality
                    total += jump * fractionality
                previous = m.message[interval]
        slot = m.next_slot[slot]
    return total


def _cut_on_path(m: Memory) -> tuple[int, int]:
    """Return a feature and a cut that the current point's own path makes. The cut may be NONE.

    Any other cut would leave the leaves of a refused point in both halves, to be refused twice.
    """
    fork = m.live_roots[0]
    feature = m.slot_feature[m.live_slot[fork]]
    for node in range(m.left[fork], m.left[fork] + 2):
        for span in range(m.spans[m.edge[node]], m.spans[m.edge[node] + 1]):
            first, end = m.span_first_cell[span], m.span_end_cell[span]
            if first <= m.point[feature] < end:
                return feature, end if any_open(m, end, m.end[feature]) else first
    return feature, NONE


def _save_messages(m: Memory, depth: int) -> None:
    size = m.intervals[m.slots]
    start = depth * (size + SAVED_PARAMETERS)
    for interval in range(size):
        m.saved[start + interval] = m.message[interval]
    end = start + size
    m.saved[end], m.saved[end + 1], m.saved[end + 2] = m.temperature, m.rate, m.rate_step


def _restore_messages(m: Memory, depth: int) -> None:
    size = m.intervals[m.slots]
    start = depth * (size + SAVED_PARAMETERS)
    for interval in range(size):
        m.message[interval] = m.saved[start + interval]
    end = start + size
    m.temperature, m.rate, m.rate_step = m.saved[end], m.saved[end + 1], m.saved[end + 2]
