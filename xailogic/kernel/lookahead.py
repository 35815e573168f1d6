"""A depth-first search inside one box on the simple bound, after look-ahead SAT solvers.

The simple bound is weak, but on bit vectors it is thousands of times cheaper than the dual bound.
At each node the search tries every part of every feature's range (see `ranges.py`). A part *fails*
if it would lose more than the slack. If all but one fail, that one is entered without branching,
like a failed literal (Heule and van Maaren, "Look-ahead based SAT solvers", 2009).

A part's *harm* is the share of the slack that it would lose. A feature's *merit* is the product of
its two parts' harms, and the search branches on the feature of greatest merit.

The simple bound knows nothing of a budget. So under one, the dual bound is updated beside it, with
the messages held fixed.

The search estimates what share of its tree is done, and gives up unless it is on course to finish.
"""

import math

from xailogic.kernel.bitvectors import FULL_WORD, apply_mask, least_loss, rank_leaves
from xailogic.kernel.local_search import beats_record, iterate_when_due
from xailogic.kernel.memory import EXHAUSTED, FOUND, NONE, OPEN, Memory
from xailogic.kernel.ranges import (
    EXTRA_COST,
    MASK,
    PART_COUNT,
    PARTS,
    REGRET,
    build_ranges,
    half_dominates,
    range_size,
)

_SLACK, _DUAL_SLACK, _UNSPENT, _ALIVE = range(4)
"""The fields of a frame, which holds one node of the search. It goes by its position in `frames`.

_SLACK, _DUAL_SLACK, _UNSPENT: what is left to lose of the two bounds, and of the budget.
_ALIVE: the first word of the two bit vectors that `apply_mask` updates.

Two entries for each live feature follow: its current range, and its last merit.
"""

_FAILS = 9.0
"""The harm of a part that fails, and the merit of a range whose parts all do. Others are less."""
_NO_CHOICE = -1.0
"""The merit of a range with just one part worth entering, or with no parts."""
_LEAST_HARM = 0.03
"""This is added to each harm in a merit, so that one harmless part does not hide the other."""
_DUAL_SHARE = 0.3
"""The weight of the dual bound in a harm."""
_MERIT_SCALE = 1e6
"""Frames hold integers, so merits are stored in millionths."""
_SKIPPED_BELOW = 0.25
"""A feature is not tried if its last merit is under this share of the parent node's best."""
_EXTENSION, _MOST_WORK = 40, 30_000_000
"""A search on course may take this many times its first allowance, and about 0.1 s at most."""
_DEEPEST = 300
"""How many decisions may be nested. It keeps the uncompiled recursion within Python's limit."""


def look_ahead(m: Memory, slack: int, dual_slack: int, allowance: int) -> int:
    """Find a point of the box that loses at most the slack. Return FOUND, EXHAUSTED or OPEN.

    `dual_slack` is NONE if the dual bound is not to be used.
    """
    m.lookahead_start, m.allowance, m.progress = m.work, allowance, 0.0
    rank_leaves(m, slack, dual_slack)
    if not build_ranges(m):
        return OPEN
    m.frames[_SLACK], m.frames[_DUAL_SLACK], m.frames[_UNSPENT] = slack, max(0, dual_slack), m.spare
    for word in range(2 * m.words):
        m.frames[_ALIVE + word] = FULL_WORD
    for index in range(m.live_feature_count):
        entry, whole = _entry(m, 0, index), index * range_size(m)
        m.order[index] = index
        m.frames[entry], m.frames[entry + 1] = whole, int(_MERIT_SCALE)
        if m.words > m.simple_words:
            m.frames[_DUAL_SLACK] -= m.ranges[whole + REGRET]
        if not _enter(m, 0, index, whole):
            return EXHAUSTED
    return _explore(m, 0, 1.0, 0.0, 0)


def _entry(m: Memory, frame: int, index: int) -> int:
    """Return where a frame holds the range of a live feature. Its last merit comes next."""
    return frame + _ALIVE + 2 * (m.words + index)


def _explore(m: Memory, frame: int, share: float, parent_merit: float, depth: int) -> int:
    """Search below one node, which is thought to be a given share of the whole search."""
    chosen, part, best, imbalance = NONE, NONE, _NO_CHOICE, 0.0
    for position in range(m.live_feature_count):
        index = m.order[position]
        last_merit = _entry(m, frame, index) + 1
        if chosen != NONE and m.frames[last_merit] < _SKIPPED_BELOW * _MERIT_SCALE * parent_merit:
            # Its stored merit grows, so that it is tried again a few levels down.
            m.frames[last_merit] += m.frames[last_merit] // 2
            continue
        merit = _try_feature(m, frame, index)
        if merit == _FAILS:
            _move_to_front(m, position)
            m.progress += share
            return EXHAUSTED
        if merit > best:
            chosen, part, best, imbalance = index, m.best_part, merit, m.imbalance
    if chosen == NONE:
        # Every feature is down to one run.
        for index in range(m.live_feature_count):
            m.point[m.live_features[index]] = m.ranges[m.frames[_entry(m, frame, index)] + PARTS]
        if m.seeks_record and not beats_record(m):
            m.progress += share
            return EXHAUSTED
        return FOUND
    if iterate_when_due(m):
        return FOUND

    # The least harmful part comes first, and is thought to be more of the work.
    whole, size = m.frames[_entry(m, frame, chosen)], range_size(m)
    first_part, count = m.ranges[whole + PARTS], m.ranges[whole + PART_COUNT]
    frame_size = _entry(m, 0, m.live_feature_count)
    child = frame + frame_size
    for turn in range(count):
        if _is_off_course(m) or depth == _DEEPEST or child + frame_size > m.arena_size:
            return OPEN
        for field in range(frame_size):
            m.frames[child + field] = m.frames[frame + field]
        portion = share * (1 / count + (imbalance if turn == 0 else -imbalance))
        if _enter(m, child, chosen, part):
            outcome = _explore(m, child, portion, best, depth + 1)
            if outcome != EXHAUSTED:
                return outcome
        else:
            m.progress += portion
        part += size
        if part == first_part + count * size:
            part = first_part
    return EXHAUSTED


def _enter(m: Memory, frame: int, index: int, part: int) -> bool:
    """Narrow a live feature to a part of its range, and say whether the frame can afford that."""
    whole, alive = m.frames[_entry(m, frame, index)], frame + _ALIVE
    m.frames[_entry(m, frame, index)] = part
    m.frames[frame + _UNSPENT] -= m.ranges[part + EXTRA_COST] - m.ranges[whole + EXTRA_COST]
    m.frames[frame + _SLACK] -= apply_mask(m, alive, part + MASK, 0, m.simple_words)
    if m.words > m.simple_words:
        loss = apply_mask(m, alive, part + MASK, m.simple_words, m.words)
        m.frames[frame + _DUAL_SLACK] -= loss + m.ranges[part + REGRET] - m.ranges[whole + REGRET]
    m.work += m.words + 10
    slack = min(m.frames[frame + _SLACK], m.frames[frame + _DUAL_SLACK])
    return min(slack, m.frames[frame + _UNSPENT]) >= 0


def _try_feature(m: Memory, frame: int, index: int) -> float:
    """Narrow a feature's range as far as is forced, and return the merit of branching on it."""
    entry = _entry(m, frame, index)
    while m.ranges[m.frames[entry] + PART_COUNT]:
        whole = m.frames[entry]
        if m.ranges[whole + PART_COUNT] == 2:
            merit = _try_halves(m, frame, whole)
        else:
            merit = _try_parts(m, frame, whole)
        if merit != _NO_CHOICE:
            m.frames[entry + 1] = int(merit * _MERIT_SCALE)
            return merit
        if not _enter(m, frame, index, m.best_part):
            return _FAILS
    return _NO_CHOICE


def _try_halves(m: Memory, frame: int, whole: int) -> float:
    """Return the merit of a range with two parts, and set `best_part` and `imbalance`."""
    low = m.ranges[whole + PARTS]
    high, alive = low + range_size(m), frame + _ALIVE
    low_harm, high_harm = _harm(m, frame, whole, low), _harm(m, frame, whole, high)
    m.best_part = high if high_harm < low_harm else low
    m.imbalance = min(0.4, abs(high_harm - low_harm))
    if max(low_harm, high_harm) == _FAILS:
        return _FAILS if low_harm == high_harm else _NO_CHOICE
    if low_harm == 0 and half_dominates(m, alive, low, high):
        return _NO_CHOICE
    if high_harm == 0 and half_dominates(m, alive, high, low):
        m.best_part = high
        return _NO_CHOICE
    return (low_harm + _LEAST_HARM) * (high_harm + _LEAST_HARM)


def _try_parts(m: Memory, frame: int, whole: int) -> float:
    """Do as `_try_halves` does, for a range with more than two parts."""
    viable, product, least, m.imbalance = 0, 1.0, _FAILS, 0.0
    for number in range(m.ranges[whole + PART_COUNT]):
        part = m.ranges[whole + PARTS] + number * range_size(m)
        harm = _harm(m, frame, whole, part)
        if harm < least:
            least, m.best_part = harm, part
        if harm != _FAILS:
            viable, product = viable + 1, product * (harm + _LEAST_HARM)
    if viable < 2:
        return _NO_CHOICE if viable else _FAILS
    # Branching n ways is like log2(n) halvings, which share the geometric mean of the harms.
    harm = math.exp(math.log(product) / viable) / math.log2(viable)
    return harm * harm


def _harm(m: Memory, frame: int, whole: int, part: int) -> float:
    """Return the share of the slacks that entering a part of a range would lose, or `_FAILS`."""
    if m.ranges[part + EXTRA_COST] - m.ranges[whole + EXTRA_COST] > m.frames[frame + _UNSPENT]:
        return _FAILS
    m.work += m.words + 3
    loss = least_loss(m, frame + _ALIVE, part + MASK, 0, m.simple_words)
    slack = m.frames[frame + _SLACK]
    if loss > slack:
        return _FAILS
    harm = loss / (slack + 1)
    if m.words == m.simple_words:
        return harm
    loss = least_loss(m, frame + _ALIVE, part + MASK, m.simple_words, m.words)
    loss += m.ranges[part + REGRET] - m.ranges[whole + REGRET]
    slack = m.frames[frame + _DUAL_SLACK]
    return _FAILS if loss > slack else harm + _DUAL_SHARE * loss / (slack + 1)


def _is_off_course(m: Memory) -> bool:
    """Say whether the search has done more work than its progress justifies."""
    justified = min(m.allowance * (1 + _EXTENSION * m.progress), _MOST_WORK)
    return m.work - m.lookahead_start > justified


def _move_to_front(m: Memory, position: int) -> None:
    """Have a feature that failed tried first from now on."""
    index = m.order[position]
    for place in range(position, 0, -1):
        m.order[place] = m.order[place - 1]
    m.order[0] = index
