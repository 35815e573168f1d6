"""Each live feature's cells as a tree of *ranges*, each with the bits of the leaves that it meets.

A *run* is some cells that no live edge tells apart. A run is dropped if a neighbour meets all its
leaves and costs no more, and those that are left are the smallest ranges.
"""

from xailogic.kernel.bitvectors import FULL, WIDTH
from xailogic.kernel.boxes import is_open
from xailogic.kernel.memory import NONE, UNLIMITED, Memory

EXTRA, FORGONE, PARTS, PART_COUNT, MASK = range(5)
"""A range in the heap: the least extra cost and forgone payment among its runs, where its parts
lie, and their number. One run has no parts, and in their place the cell that stands for it."""

_FEW_CATEGORIES = 20
"""Most leaves have categories in both halves of a range, so up to so many are each a part."""
_POPULARITY = 2.0
"""How far from the middle a cut may lie, as a multiple of what is at stake on it."""


def grow_ranges(m: Memory) -> bool:
    """The heap then starts with each live feature's whole range. False if they are too large."""
    runs, stride = _number_runs(m), MASK + m.words
    m.work += 8 * m.live
    if 2 * runs * stride > min(m.heap_size, 8 * m.allowance):
        return False
    m.work += runs * m.words
    _toggle_leaves(m, runs)
    m.used = m.live_feature_count * stride
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        _fill_range(m, index * stride, feature, 0, _choose_runs(m, feature))
    return True


def _number_runs(m: Memory) -> int:
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        for cell in range(m.first[feature], m.end[feature]):
            m.run[cell] = cell == m.first[feature]
    for node in range(m.live):
        if m.parent[node] != NONE:
            for span in range(m.spans[m.edge[node]], m.spans[m.edge[node] + 1]):
                m.run[m.span_first_cell[span]] = m.run[m.span_end_cell[span]] = 1
    count = 0
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        for cell in range(m.first[feature], m.end[feature]):
            count += m.run[cell]
            m.run[cell] = count - 1
    return count


def _toggle_leaves(m: Memory, runs: int) -> None:
    """Leave in `frames` the bits in which each run differs from the last, and add up stakes."""
    for place in range(runs * m.words):
        m.frames[place] = 0
    for run in range(runs):
        m.run_stake[run] = 1.0
    for feature in range(m.features):
        m.marked[feature] = NONE
    for bit in range(m.words * WIDTH):
        node = m.ranked[bit]
        while node != NONE and m.parent[node] != NONE:
            # A path's last edge on a feature says all that the path does.
            feature = m.slot_feature[m.tests[m.parent[node]]]
            if m.marked[feature] != bit:
                m.marked[feature] = bit
                _toggle_edge(m, feature, m.edge[node], bit)
            node = m.parent[node]


def _toggle_edge(m: Memory, feature: int, edge: int, bit: int) -> None:
    first, end = m.first[feature], m.end[feature]
    _toggle(m, first, bit)
    for span in range(m.spans[edge], m.spans[edge + 1]):
        since, until = max(first, m.span_first_cell[span]), m.span_end_cell[span]
        if since < min(until, end):
            _toggle(m, since, bit)
            if until < end:
                _toggle(m, until, bit)


def _toggle(m: Memory, cell: int, bit: int) -> None:
    m.frames[m.run[cell] * m.words + bit // WIDTH] ^= 1 << bit % WIDTH
    m.run_stake[m.run[cell]] += m.stake[bit]


def _choose_runs(m: Memory, feature: int) -> int:
    """List the runs that no neighbour dominates, and add up their masks and stakes."""
    cell, count, words = m.first[feature], 0, m.words
    while cell < m.end[feature]:
        run, is_first = m.run[cell], cell == m.first[feature]
        for place in range(run * words, (run + 1) * words):
            m.frames[place] ^= FULL if is_first else m.frames[place - words]
        m.run_stake[run] = 0.0 if is_first else m.run_stake[run] + m.run_stake[run - 1]
        cell, chosen = _choose_cell(m, feature, cell)
        if chosen != NONE and not (count and _dominates(m, m.chosen[count - 1], chosen)):
            while count and _dominates(m, chosen, m.chosen[count - 1]):
                count -= 1
            m.chosen[count] = chosen
            count += 1
    return count


def _choose_cell(m: Memory, feature: int, first: int) -> tuple[int, int]:
    """The end of a run, and its cheapest open cell or NONE. Ties go to the nearest to home."""
    end, best, home = first, NONE, m.home[feature]
    while end < m.end[feature] and m.run[end] == m.run[first]:
        if is_open(m, end, end + 1) and (
            best == NONE or m.cost[end] < m.cost[best] + (end <= home)
        ):
            best = end
        end += 1
    return end, best


def _dominates(m: Memory, cell: int, other: int) -> bool:
    own, theirs, lacking = m.run[cell] * m.words, m.run[other] * m.words, 0
    for word in range(m.plain_words):
        lacking |= m.frames[theirs + word] & ~m.frames[own + word]
    return not lacking and m.cost[cell] <= m.cost[other]


def _fill_range(m: Memory, at: int, feature: int, first: int, end: int) -> None:
    """The range of some of the `chosen` cells, and all those inside it."""
    words, stride = m.words, MASK + m.words
    if end - first == 1:
        cell = m.heap[at + PARTS] = m.chosen[first]
        m.heap[at + EXTRA] = m.cost[cell] - m.cost[m.home[feature]]
        m.heap[at + FORGONE], m.heap[at + PART_COUNT] = m.forgone[cell], 0
        for word in range(words):
            m.heap[at + MASK + word] = m.frames[m.run[cell] * words + word]
        return
    each = m.unordered[feature] and end - first <= _FEW_CATEGORIES
    count, parts = end - first if each else 2, m.used
    m.heap[at + PARTS], m.heap[at + PART_COUNT], m.used = parts, count, parts + count * stride
    m.heap[at + EXTRA] = m.heap[at + FORGONE] = UNLIMITED
    for number in range(count):
        part, last = parts + number * stride, number == count - 1
        cut = end if last else first + 1 if each else _choose_boundary(m, first, end)
        _fill_range(m, part, feature, first, cut)
        for field in range(PARTS):
            m.heap[at + field] = min(m.heap[at + field], m.heap[part + field])
        for field in range(MASK, stride):
            m.heap[at + field] = m.heap[part + field] | (m.heap[at + field] if number else 0)
        first = cut


def _choose_boundary(m: Memory, first: int, end: int) -> int:
    """Near the middle of the stakes, and where many leaves begin or end."""
    before = m.run_stake[m.run[m.chosen[first]]]
    middle, best, cut = (before + m.run_stake[m.run[m.chosen[end - 1]]]) / 2, -1e300, NONE
    for place in range(first + 1, end):
        after = m.run_stake[m.run[m.chosen[place]]]
        merit = _POPULARITY * (after - before) - abs((before + after) / 2 - middle)
        if merit > best:
            best, cut = merit, place
        before = after
    return cut


def covers(m: Memory, alive: int, half: int, other: int) -> bool:
    """Whether the run of a half that is next to the other does all that the other can."""
    stride, run, lacking = MASK + m.words, half, 0
    while m.heap[run + PART_COUNT]:
        run = m.heap[run + PARTS] + (half < other) * (m.heap[run + PART_COUNT] - 1) * stride
    for word in range(m.plain_words):
        lacking |= m.frames[alive + word] & m.heap[other + MASK + word] & ~m.heap[run + MASK + word]
    return not lacking and m.heap[run + EXTRA] <= m.heap[other + EXTRA]
