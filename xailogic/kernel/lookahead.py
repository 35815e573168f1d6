"""Depth-first search inside one box, on the plain bound: the sum of each tree's best leaf.

That bound is weak, but on bit vectors it is thousands of times cheaper than one from messages. At
each node the search tries the parts of each feature's range, as a look-ahead SAT solver does. If
all but one fail, that one is entered. The feature whose parts lose most is branched on.

The plain bound knows nothing of a budget. So under one, a second bound of the same kind runs beside
it, on the weights after the box's payments.
"""

import math

from xailogic.kernel.bitvectors import FULL, least_loss, rank_leaves, strike
from xailogic.kernel.local_search import wander_when_due
from xailogic.kernel.memory import EXHAUSTED, FOUND, NONE, OPEN, Memory
from xailogic.kernel.ranges import EXTRA, FORGONE, MASK, PART_COUNT, PARTS, covers, grow_ranges

_GAP, _PAID_GAP, _UNSPENT, _ALIVE = range(4)
"""A frame, for one node: what it may still lose of the weights, of the weights after payments and
of the budget; its leaves; its steps not yet taken; and each live feature's range and last merit."""

_FAILS, _SETTLED = 9.0, -1.0
"""More than any harm or merit, and the merit of a range with no parts."""
_LEAST_HARM, _PAID_SHARE = 0.03, 0.3
"""In a merit: what is added to each part's harm, and the weight of the second bound."""
_HOPELESS, _FINE = 0.25, 1e6
"""A feature whose last merit is under this share of the parent's waits. Frames keep millionths."""
_PROMISE, _MOST_WORK = 40, 30_000_000
"""A search on course may take this many times its first allowance, and 0.1 s or so at most."""
_DEEPEST = 300
"""How many decisions may be nested, which keeps the recursion within Python's limit."""


def look_ahead(m: Memory, gap: int, paid_gap: int, allowance: int) -> int:
    """Find a point that loses at most `gap`, or show that there is none. OPEN if it is too hard."""
    m.begun, m.allowance, m.settled = m.work, allowance, 0.0
    rank_leaves(m, gap, paid_gap)
    if not grow_ranges(m):
        return OPEN
    m.frames[_GAP], m.frames[_PAID_GAP], m.frames[_UNSPENT] = gap, max(0, paid_gap), m.spare
    for word in range(2 * m.words):
        m.frames[_ALIVE + word] = FULL
    for index in range(m.live_feature_count):
        at, whole, m.order[index] = _place(m, 0, index), index * (MASK + m.words), index
        m.frames[at], m.frames[at + 1] = whole, int(_FINE)
        if m.words > m.plain_words:
            m.frames[_PAID_GAP] -= m.heap[whole + FORGONE]
        if not _enter(m, 0, index, whole):
            return EXHAUSTED
    return _explore(m, 0, 1.0, 0.0, 0)


def _place(m: Memory, frame: int, index: int) -> int:
    """Where a frame has a live feature's range."""
    return frame + _ALIVE + 2 * (m.words + index)


def _enter(m: Memory, frame: int, index: int, part: int) -> bool:
    """Narrow a feature's range. False if the frame cannot afford it."""
    whole, alive = m.frames[_place(m, frame, index)], frame + _ALIVE
    m.frames[_place(m, frame, index)] = part
    m.frames[frame + _UNSPENT] -= m.heap[part + EXTRA] - m.heap[whole + EXTRA]
    m.frames[frame + _GAP] -= strike(m, alive, part + MASK, 0, m.plain_words)
    if m.words > m.plain_words:
        loss = strike(m, alive, part + MASK, m.plain_words, m.words)
        m.frames[frame + _PAID_GAP] -= loss + m.heap[part + FORGONE] - m.heap[whole + FORGONE]
    m.work += m.words + 10
    return min(m.frames[frame + _GAP], m.frames[frame + _PAID_GAP], m.frames[frame + _UNSPENT]) >= 0


def _harm(m: Memory, frame: int, whole: int, part: int) -> float:
    """The share of the gaps that a part of a range would use up, or `_FAILS`."""
    if m.heap[part + EXTRA] - m.heap[whole + EXTRA] > m.frames[frame + _UNSPENT]:
        return _FAILS
    m.work += m.words + 3
    loss, gap = least_loss(m, frame + _ALIVE, part + MASK, 0, m.plain_words), m.frames[frame + _GAP]
    harm = _FAILS if loss > gap else loss / (gap + 1)
    if m.words == m.plain_words or harm == _FAILS:
        return harm
    loss = least_loss(m, frame + _ALIVE, part + MASK, m.plain_words, m.words)
    loss, gap = loss + m.heap[part + FORGONE] - m.heap[whole + FORGONE], m.frames[frame + _PAID_GAP]
    return _FAILS if loss > gap else harm + _PAID_SHARE * loss / (gap + 1)


def _try_halves(m: Memory, frame: int, whole: int) -> float:
    """The merit of branching, with the more hopeful half in `part`; `_SETTLED` if it is enough."""
    low = m.heap[whole + PARTS]
    high, alive = low + MASK + m.words, frame + _ALIVE
    lower, upper = _harm(m, frame, whole, low), _harm(m, frame, whole, high)
    m.part, m.lean = high if upper < lower else low, min(0.4, abs(upper - lower))
    if max(lower, upper) == _FAILS:
        return _FAILS if lower == upper else _SETTLED
    if lower == 0 and covers(m, alive, low, high):
        return _SETTLED
    if upper == 0 and covers(m, alive, high, low):
        m.part = high
        return _SETTLED
    return (lower + _LEAST_HARM) * (upper + _LEAST_HARM)


def _try_parts(m: Memory, frame: int, whole: int) -> float:
    """As `_try_halves`, with the merit that halves would need to do as much for each doubling."""
    count, product, least, m.lean = 0, 1.0, _FAILS, 0.0
    for number in range(m.heap[whole + PART_COUNT]):
        part = m.heap[whole + PARTS] + number * (MASK + m.words)
        harm = _harm(m, frame, whole, part)
        if harm < least:
            least, m.part = harm, part
        if harm != _FAILS:
            count, product = count + 1, product * (harm + _LEAST_HARM)
    if count < 2:
        return _SETTLED if count else _FAILS
    harm = math.exp(math.log(product) / count) / math.log2(count)
    return harm * harm


def _try_feature(m: Memory, frame: int, index: int) -> float:
    """Narrow a range as far as is forced, and return the merit of branching on it."""
    at = _place(m, frame, index)
    while m.heap[m.frames[at] + PART_COUNT]:
        whole = m.frames[at]
        halved = m.heap[whole + PART_COUNT] == 2
        merit = _try_halves(m, frame, whole) if halved else _try_parts(m, frame, whole)
        if merit != _SETTLED:
            m.frames[at + 1] = int(merit * _FINE)
            return merit
        if not _enter(m, frame, index, m.part):
            return _FAILS
    return _SETTLED


def _explore(m: Memory, frame: int, share: float, bar: float, depth: int) -> int:
    """`share` estimates this node's part of the whole search, and `bar` is its parent's merit."""
    chosen, part, best, lean = NONE, NONE, _SETTLED, 0.0
    for position in range(m.live_feature_count):
        index = m.order[position]
        last = _place(m, frame, index) + 1
        if chosen != NONE and m.frames[last] < _HOPELESS * _FINE * bar:
            m.frames[last] += m.frames[last] // 2
            continue
        merit = _try_feature(m, frame, index)
        if merit == _FAILS:
            _try_first(m, position)
            m.settled += share
            return EXHAUSTED
        if merit > best:
            chosen, part, best, lean = index, m.part, merit, m.lean
    if chosen == NONE:
        for index in range(m.live_feature_count):
            m.point[m.live_features[index]] = m.heap[m.frames[_place(m, frame, index)] + PARTS]
        return FOUND
    if wander_when_due(m):
        return FOUND
    # The part that loses least comes first, and is thought to be more of the work.
    whole, stride = m.frames[_place(m, frame, chosen)], MASK + m.words
    count, inner = m.heap[whole + PART_COUNT], _place(m, frame, m.live_feature_count)
    for turn in range(count):
        if _is_spent(m) or depth == _DEEPEST or 2 * inner - frame > m.heap_size:
            return OPEN
        for place in range(frame, inner):
            m.frames[inner - frame + place] = m.frames[place]
        portion = share * (1 / count + (-lean if turn else lean))
        if _enter(m, inner, chosen, part):
            outcome = _explore(m, inner, portion, best, depth + 1)
            if outcome != EXHAUSTED:
                return outcome
        else:
            m.settled += portion
        part += stride
        part -= count * stride * (part == m.heap[whole + PARTS] + count * stride)
    return EXHAUSTED


def _is_spent(m: Memory) -> bool:
    """Whether the work is not on course to suffice."""
    return m.work - m.begun > min(m.allowance * (1 + _PROMISE * m.settled), _MOST_WORK)


def _try_first(m: Memory, position: int) -> None:
    """A feature that has failed is tried first from now on."""
    index = m.order[position]
    for place in range(position, 0, -1):
        m.order[place] = m.order[place - 1]
    m.order[0] = index
