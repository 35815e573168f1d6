"""Depth-first search over boxes. It can stop after any box and resume."""

from xailogic.kernel.boxes import (
    find_homes,
    index_forks,
    is_allowed,
    open_cells,
    reduce_trees,
)
from xailogic.kernel.branching import backtrack, descend
from xailogic.kernel.dual_bound import CAP, prove
from xailogic.kernel.local_search import climb, economise, recall, remember, undo_changes
from xailogic.kernel.lookahead import look_ahead
from xailogic.kernel.memory import (
    CLOSED,
    EXHAUSTED,
    FOUND,
    FRUGAL,
    HASTY,
    LEAVE,
    NONE,
    OPEN,
    PAUSED,
    REFUSED,
    REJECT,
    START,
    UNLIMITED,
    Memory,
)
from xailogic.kernel.message_passing import sweep, warm
from xailogic.kernel.subsets import next_subset, start_subsets

_FEW_FEATURES, _LEAST_ALLOWANCE = 20, 40
"""Past so many features, bit vectors seldom pay and get less. Under the least, they get nothing."""
_FIRST_HEAT, _COOLING, _COLDEST = 0.025, 0.7, 1e-3
"""The temperature starts at a share of each tree's part of the gap, and cools as the gap closes."""
_FIRST_RATE, _LEAST_RATE = 1e-2, 1e-4
"""Shares of the steepest rate."""
_HEAD_START = 50
"""The work on bit vectors, for each live node, before local search gets a second turn."""
_HORIZON, _ROOT_HORIZON = 5, 8
"""A round is slow if this many more like it would not close the gap."""


def _start(m: Memory) -> None:
    m.work = m.floor = 0
    for feature in range(m.features):
        first, end = m.offsets[feature], m.offsets[feature + 1]
        if m.kept[feature >> 6] >> (feature & 63) & 1:
            first += m.anchor[feature]
            end = first + 1
        while first < end and not is_allowed(m, first):
            first += 1
        while first < end and not is_allowed(m, end - 1):
            end -= 1
        m.first[feature], m.end[feature] = first, end
        if m.budget != UNLIMITED:
            m.point[feature] = NONE
        m.core[feature >> 6] = 0
    m.level = NONE
    if m.most_changes != NONE:
        start_subsets(m)
    _start_box(m)


def _start_box(m: Memory) -> None:
    m.glance_gap = m.search_gap = UNLIMITED
    m.depth = m.careful = m.muted = 0
    m.due, m.seed = UNLIMITED, 1
    m.rate = m.stride = 0.0


def _next_box(m: Memory) -> bool:
    if backtrack(m):
        return True
    _start_box(m)
    return next_subset(m)


def _offers(m: Memory) -> bool:
    """Climb from the last point, and say whether to offer the result."""
    climb(m)
    # After a refusal, a point of the rounding band is offered only once its box is down to it.
    return not m.muted and m.score >= (m.sure if m.careful else m.bound)


def _offers_relaxed(m: Memory) -> bool:
    """As `_offers`, from the cells that the messages favour."""
    for feature in range(m.features):
        cell = m.home[feature]
        if m.first_slot[feature] != NONE:
            for other in range(m.first[feature], m.end[feature]):
                cell = other if m.belief[other] > m.belief[cell] else cell
        m.point[feature] = cell
    return _offers(m)


def _visit_box(m: Memory) -> int:
    """Try each way to settle the box, from cheap to dear."""
    m.work += m.trees + m.features + 1
    m.paid = 0
    if not find_homes(m):
        return EXHAUSTED
    # Most subsets hold no point, and their trees are soon cut down.
    if m.depth == 0 and not m.careful and m.most_changes == NONE and _offers(m):
        return FOUND
    if m.manner == HASTY:
        return FOUND if not m.careful and recall(m) else OPEN
    open_cells(m)
    gap = reduce_trees(m) - m.bound
    if gap < 0:
        return EXHAUSTED
    index_forks(m)
    m.work += 8 * (m.live + m.trees)
    if not m.live:
        # Every point of the box has the same leaves.
        _offers_relaxed(m)
        return FOUND
    if m.depth == 0:
        m.due = m.work + _HEAD_START * m.live
    # Bit vectors leave no proof, and cannot step past a refused point.
    plain = not (m.careful or m.stepping)
    if plain and gap < m.glance_gap:
        # The plain bound knows nothing of a budget.
        outcome = _try_bits(m, gap, NONE, m.glance_allowance // (1 if m.budget == UNLIMITED else 4))
        m.glance_gap = _next_gap(m.glance_gap, gap, outcome)
        if outcome != OPEN:
            return outcome
    else:
        m.glance_gap += min(gap, m.glance_gap) // 100
    if m.budget != UNLIMITED:
        share = _LEAST_RATE if m.rate else _FIRST_RATE
        m.rate = max(m.rate, share * CAP / max(m.spare, 1))
    outcome = _tighten(m)
    if outcome == OPEN and plain and gap < m.search_gap:
        outcome = _try_bits(
            m, gap, NONE if m.budget == UNLIMITED else prove(m) - m.bound, m.search_allowance
        )
        m.search_gap = _next_gap(m.search_gap, gap, outcome)
    elif outcome == OPEN and plain:
        m.search_gap += m.search_gap // 100
    return outcome


def _try_bits(m: Memory, gap: int, paid_gap: int, allowance: int) -> int:
    crowding = max(1.0, m.live_feature_count / _FEW_FEATURES)
    allowance = int(allowance / (crowding * crowding))
    if allowance < _LEAST_ALLOWANCE:
        return OPEN
    outcome = look_ahead(m, gap, paid_gap, allowance * m.live)
    return OPEN if outcome == FOUND and not _offers(m) else outcome


def _next_gap(limit: int, gap: int, outcome: int) -> int:
    """After a failure, only boxes with smaller gaps are tried. Skipped ones raise it slowly."""
    return gap - gap // 7 if outcome == OPEN else max(limit, gap + gap // 10)


def _tighten(m: Memory) -> int:
    """Improve the messages until they prove the box empty, or progress is slow."""
    root, trees, m.paid = m.depth == 0, m.live_trees, 1
    gap = prove(m) - m.bound + 1
    if gap <= 0:
        return EXHAUSTED
    if root:
        spread = gap + m.bound - m.score
        m.temperature = max(_COLDEST, _FIRST_HEAT * spread / trees)
    patience, horizon = (3, _ROOT_HORIZON) if root else (1, _HORIZON)
    # Few rounds on a large box keep the caller's deadline in reach.
    for done in range(max(1, min(200, 500_000 // m.live))):
        warm(m)
        for _ in range(2):
            sweep(m)
        m.work += 50 * m.live
        before, gap = gap, prove(m) - m.bound + 1
        if gap <= 0:
            return EXHAUSTED
        if root and m.rate > 0 and m.most_changes == NONE:
            # Each unit of budget that a point leaves unspent lowers its bound by the rate.
            unspent = int(min(gap / m.rate * (1 + 1e-9) + 1, UNLIMITED))
            m.floor = max(m.floor, m.budget - unspent)
        if root and done & (done + 1) == 0 and _offers_relaxed(m):
            return FOUND
        heat = m.temperature
        m.temperature = max(_COLDEST, heat * _COOLING, min(heat, gap / trees))
        patience -= (before - gap) * horizon < gap
        if not patience:
            break
    return FOUND if _offers_relaxed(m) else OPEN


def _note_changes(m: Memory) -> None:
    for feature in range(m.features):
        if feature & 63 == 0:
            m.changed[feature >> 6] = 0
        if m.point[feature] != m.offsets[feature] + m.anchor[feature]:
            m.changed[feature >> 6] |= 1 << (feature & 63)


def search_boxes(m: Memory, order: int) -> int:
    """Search until a point is found, no box is left, or the effort is spent."""
    if order == START:
        _start(m)
    elif order == REJECT:
        # The refused point stands for its whole box only if that is one combination of leaves.
        if m.careful and not m.live:
            if m.stepping:
                return REFUSED
            order = LEAVE
        m.careful = m.muted = 1
    if order == LEAVE and not _next_box(m):
        return EXHAUSTED
    pause = m.work + m.effort
    while True:
        outcome = _visit_box(m)
        m.muted = 0
        if outcome == FOUND:
            if m.budget != UNLIMITED and m.score >= m.sure:
                economise(m)
            elif m.manner == FRUGAL and m.score >= m.sure:
                undo_changes(m)
            if m.due != UNLIMITED:
                remember(m)
            _note_changes(m)
            return FOUND
        if outcome == OPEN:
            if m.manner == HASTY:
                return OPEN
            descend(m)
        if m.stepping:
            return OPEN if outcome == OPEN else CLOSED
        if outcome != OPEN and not _next_box(m):
            return EXHAUSTED
        if m.work >= pause:
            return PAUSED
