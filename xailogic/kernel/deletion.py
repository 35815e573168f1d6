"""Guessing what the deletion algorithm leaves of a reason, by one long local search.

Deletion frees features in a given order, and keeps each one whose freeing lets in a *wanted* point,
which has a class that the reason must rule out. Here a feature is kept only when such a point is in
hand, and is otherwise freed as a *guess*. So if the caller proves that the kept features are a
reason, they are just what deletion would leave.

A wanted point among the free features shows that some guess was wrong. The last feature that it
changes is then kept, and those after it in the order are *pending* again.
"""

from xailogic.kernel.boxes import is_allowed
from xailogic.kernel.local_search import score_moves, score_point
from xailogic.kernel.memory import NONE, Memory

_TRUSTED_SHARE = 0.5
"""Moves are made together, as if their gains added up, until they close this share of the gap."""


def guess_reason(m: Memory, count: int, decided: int, starts_wanted: bool) -> int:
    """Decide the `count` features of `deletion_order`. The first `decided` are done already.

    On entry, `kept` has the kept and the pending features, and on return it has the answer.
    `starts_wanted` says that `point` is wanted. Return how many features are decided, which is all
    of them unless the effort is spent.
    """
    for feature in range(m.features):
        cell = m.point[feature]
        if cell == NONE or _is_kept(m, feature) or not is_allowed(m, cell):
            m.point[feature] = _anchor_cell(m, feature)
    if starts_wanted:
        decided = _take_back(m, count)
    m.work = 0
    while m.work < m.effort:
        _fix_decided(m, decided)
        gap = m.sure - score_point(m)
        if gap <= 0:
            decided = _take_back(m, count)
            continue
        score_moves(m)
        gained = _move_best_free(m)
        if not gained and decided == count:
            break
        while decided < count and gained < _TRUSTED_SHARE * gap:
            feature = m.deletion_order[decided]
            decided += 1
            cell, gain = _best_cell(m, feature)
            # If this move alone closes the gap, it gives a wanted point, and the feature is kept.
            if gain < gap:
                m.kept[feature >> 6] ^= 1 << (feature & 63)
                m.point[feature] = cell
                gained += gain
    return decided


def _is_kept(m: Memory, feature: int) -> bool:
    return bool(m.kept[feature >> 6] >> (feature & 63) & 1)


def _anchor_cell(m: Memory, feature: int) -> int:
    return m.offsets[feature] + m.anchor[feature]


def _fix_decided(m: Memory, decided: int) -> None:
    """Enter the box in which the free and the pending features can move."""
    for feature in range(m.features):
        m.first[feature], m.end[feature] = m.offsets[feature], m.offsets[feature + 1]
    for position in range(decided):
        feature = m.deletion_order[position]
        if _is_kept(m, feature):
            m.first[feature] = _anchor_cell(m, feature)
            m.end[feature] = m.first[feature] + 1


def _best_cell(m: Memory, feature: int) -> tuple[int, int]:
    """Return the allowed cell to which a feature can move with the greatest gain, and that gain."""
    best, best_gain, gain = m.point[feature], 0, 0
    for cell in range(m.first[feature], m.end[feature]):
        # `sums` has the differences between adjacent cells, so the running total is the gain.
        gain += m.sums[cell]
        if gain > best_gain and is_allowed(m, cell):
            best, best_gain = cell, gain
    return best, best_gain


def _move_best_free(m: Memory) -> int:
    """Make the best move of a free feature, and return its gain, which is 0 if there is none."""
    best, best_cell, best_gain = NONE, NONE, 0
    for feature in range(m.features):
        if not _is_kept(m, feature):
            cell, gain = _best_cell(m, feature)
            if gain > best_gain:
                best, best_cell, best_gain = feature, cell, gain
    if best != NONE:
        m.point[best] = best_cell
    return best_gain


def _take_back(m: Memory, count: int) -> int:
    """Keep the last feature that the wanted `point` changes. Return how many are now decided."""
    for position in range(count - 1, -1, -1):
        feature = m.deletion_order[position]
        m.kept[feature >> 6] |= 1 << (feature & 63)
        if m.point[feature] != _anchor_cell(m, feature):
            m.point[feature] = _anchor_cell(m, feature)
            return position + 1
    return 0
