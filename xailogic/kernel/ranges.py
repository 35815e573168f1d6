"""The choices of the look-ahead search: each live feature's cells as a tree of nested ranges.

A *run* is a stretch of cells that no live edge tells apart. Its *mask* has the bits of the leaves
that stay reachable when the feature lies in it (see `bitvectors.py`). A run is dropped if a
neighbour *dominates* it, by keeping all its leaves at no greater cost.

The runs that are left are the smallest *ranges*. A larger range is split into *parts*, as a rule
two, and its mask is the union of theirs. Each range is a record in `Memory.ranges`, and goes by its
position there. The parts of a range are adjacent records.
"""

from xailogic.kernel.bitvectors import FULL_WORD, WORD_BITS
from xailogic.kernel.boxes import any_open
from xailogic.kernel.memory import NONE, UNLIMITED, Memory

EXTRA_COST, REGRET, PARTS, PART_COUNT, MASK = range(5)
"""The fields of a range's record.

EXTRA_COST, REGRET: the least of each among its cells. For regret, see `dual_bound.py`.
PARTS: the position of its first part. A single run has no parts, and keeps its cell here.
PART_COUNT: the number of its parts.
MASK: the first of the `words` words of its mask.
"""

_IMPORTANCE_BONUS = 2.0
"""How far from the middle of a range its split may lie, in multiples of the split's importance."""


def range_size(m: Memory) -> int:
    """Return the length of a range's record."""
    return MASK + m.words


def build_ranges(m: Memory) -> bool:
    """Build all the ranges, and say whether the memory and the allowance of work sufficed.

    The first records are the whole ranges of the live features, in their order.
    """
    runs, size = _number_runs(m), range_size(m)
    m.work += 8 * m.live
    if 2 * runs * size > min(m.arena_size, 8 * m.allowance):
        return False
    m.work += runs * m.words
    _toggle_leaves(m, runs)
    m.ranges_end = m.live_feature_count * size
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        _fill_range(m, index * size, feature, 0, _choose_runs(m, feature))
    return True


def _number_runs(m: Memory) -> int:
    """Set each cell's `run`, numbering through all the live features. Return the number of runs."""
    # Mark where the runs start, and then count the marks.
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
    """Write to `frames`, for each run, the bits in which its mask differs from the previous run's.

    A feature's first run is compared with a full mask. A leaf thus costs two toggles for each span
    on its path, however many runs the span covers.
    """
    for place in range(runs * m.words):
        m.frames[place] = 0
    for run in range(runs):
        m.run_importance[run] = 1.0
    for feature in range(m.features):
        m.marked[feature] = NONE
    for bit in range(m.words * WORD_BITS):
        node = m.leaf_of_bit[bit]
        while node != NONE and m.parent[node] != NONE:
            # A path's last edge on a feature says all that the path says about it.
            feature = m.slot_feature[m.live_slot[m.parent[node]]]
            if m.marked[feature] != bit:
                m.marked[feature] = bit
                _toggle_edge(m, feature, m.edge[node], bit)
            node = m.parent[node]


def _toggle_edge(m: Memory, feature: int, edge: int, bit: int) -> None:
    """Switch a leaf's bit off for a whole feature, and on again over the spans of its edge."""
    first, end = m.first[feature], m.end[feature]
    _toggle(m, first, bit)
    for span in range(m.spans[edge], m.spans[edge + 1]):
        since, until = max(first, m.span_first_cell[span]), m.span_end_cell[span]
        if since < min(until, end):
            _toggle(m, since, bit)
            if until < end:
                _toggle(m, until, bit)


def _toggle(m: Memory, cell: int, bit: int) -> None:
    m.frames[m.run[cell] * m.words + bit // WORD_BITS] ^= 1 << (bit % WORD_BITS)
    m.run_importance[m.run[cell]] += m.importance[bit]


def _choose_runs(m: Memory, feature: int) -> int:
    """List in `run_cells` a cell of each run that no neighbour dominates, and return their number.

    On the way, this accumulates the runs' toggles into masks, and their importance into totals.
    """
    cell, count, words = m.first[feature], 0, m.words
    while cell < m.end[feature]:
        run, is_first = m.run[cell], cell == m.first[feature]
        for place in range(run * words, (run + 1) * words):
            m.frames[place] ^= FULL_WORD if is_first else m.frames[place - words]
        if is_first:
            m.run_importance[run] = 0.0
        else:
            m.run_importance[run] += m.run_importance[run - 1]
        cell, chosen = _choose_cell(m, feature, cell)
        if chosen != NONE and not (count and _dominates(m, m.run_cells[count - 1], chosen)):
            while count and _dominates(m, chosen, m.run_cells[count - 1]):
                count -= 1
            m.run_cells[count] = chosen
            count += 1
    return count


def _choose_cell(m: Memory, feature: int, first: int) -> tuple[int, int]:
    """Return the end of the run that starts at a cell, and its cheapest open cell or NONE."""
    cell, best, home = first, NONE, m.home[feature]
    while cell < m.end[feature] and m.run[cell] == m.run[first]:
        if any_open(m, cell, cell + 1) and (
            best == NONE
            or m.cost[cell] < m.cost[best]
            # Ties go towards home.
            or (m.cost[cell] == m.cost[best] and cell <= home)
        ):
            best = cell
        cell += 1
    return cell, best


def _dominates(m: Memory, cell: int, other: int) -> bool:
    """Say whether a cell keeps every leaf that another cell keeps, and costs no more."""
    own, theirs, lacking = m.run[cell] * m.words, m.run[other] * m.words, 0
    for word in range(m.simple_words):
        lacking |= m.frames[theirs + word] & ~m.frames[own + word]
    return not lacking and m.cost[cell] <= m.cost[other]


def _fill_range(m: Memory, record: int, feature: int, first: int, end: int) -> None:
    """Write the record of the range over a slice of `run_cells`, and those of all ranges in it."""
    words, size = m.words, range_size(m)
    if end - first == 1:
        cell = m.run_cells[first]
        m.ranges[record + PARTS], m.ranges[record + PART_COUNT] = cell, 0
        m.ranges[record + EXTRA_COST] = m.cost[cell] - m.cost[m.home[feature]]
        m.ranges[record + REGRET] = m.regret[cell]
        for word in range(words):
            m.ranges[record + MASK + word] = m.frames[m.run[cell] * words + word]
        return
    # Each category is a part of its own, as most leaves would survive in both of two halves.
    one_each = m.unordered[feature]
    count, parts = end - first if one_each else 2, m.ranges_end
    m.ranges_end += count * size
    m.ranges[record + PARTS], m.ranges[record + PART_COUNT] = parts, count
    m.ranges[record + EXTRA_COST] = m.ranges[record + REGRET] = UNLIMITED
    for field in range(MASK, size):
        m.ranges[record + field] = 0
    for number in range(count):
        if number == count - 1:
            split = end
        elif one_each:
            split = first + 1
        else:
            split = _choose_split(m, first, end)
        part = parts + number * size
        _fill_range(m, part, feature, first, split)
        for field in range(EXTRA_COST, REGRET + 1):
            m.ranges[record + field] = min(m.ranges[record + field], m.ranges[part + field])
        for field in range(MASK, size):
            m.ranges[record + field] |= m.ranges[part + field]
        first = split


def _choose_split(m: Memory, first: int, end: int) -> int:
    """Split a slice of `run_cells` near its middle by importance, where leaves begin or end."""
    before = m.run_importance[m.run[m.run_cells[first]]]
    middle = (before + m.run_importance[m.run[m.run_cells[end - 1]]]) / 2
    best, split = -1e300, NONE
    for place in range(first + 1, end):
        after = m.run_importance[m.run[m.run_cells[place]]]
        merit = _IMPORTANCE_BONUS * (after - before) - abs((before + after) / 2 - middle)
        if merit > best:
            best, split = merit, place
        before = after
    return split


def half_dominates(m: Memory, alive: int, half: int, other: int) -> bool:
    """Say whether one half of a range makes the other needless, given the leaves that are alive.

    It does if its run next to the other half keeps every such leaf that the other half keeps, and
    costs no more.
    """
    run, lacking = half, 0
    while m.ranges[run + PART_COUNT]:
        adjacent = m.ranges[run + PART_COUNT] - 1 if half < other else 0
        run = m.ranges[run + PARTS] + adjacent * range_size(m)
    for word in range(m.simple_words):
        kept_by_other = m.frames[alive + word] & m.ranges[other + MASK + word]
        lacking |= kept_by_other & ~m.ranges[run + MASK + word]
    return not lacking and m.ranges[run + EXTRA_COST] <= m.ranges[other + EXTRA_COST]
