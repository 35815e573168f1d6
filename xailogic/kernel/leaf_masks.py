"""The search of a box in which only a few features can move, on masks that are built once.

The fewest changes and principal reasons search hundreds of such boxes for one row. Each is easy, so
cutting the trees down to it would cost far more than the search. Here nothing is set up for a box.

Every leaf of the goal's trees has a bit. Each tree starts a new word, with its best leaf first. The
*mask* of a range of one feature's cells has the bits of the leaves that can be reached from some
cell of the range. The leaves of a box are then the AND of one mask for each feature, and the simple
bound adds up the weight of each tree's lowest bit.

Masks are stored for each feature's whole range, for its two halves, for their halves, and so on
down to single cells. The search follows those halvings, one movable feature after another.
"""

from xailogic.kernel.bits import lowest_bit
from xailogic.kernel.boxes import any_open, open_cells
from xailogic.kernel.memory import (
    EXHAUSTED,
    FOUND,
    MOST_CHANGES,
    NONE,
    OPEN,
    UNLIMITED,
    Longs,
    Memory,
    Words,
)

_MOST_HALVES = 500
"""After trying so many halves, the search leaves the box to the general one."""


def fill_masks(m: Memory, leaves: Longs, parent: Longs) -> None:
    """Write all the masks, which must start as zeros. `leaves` has each bit's leaf, or NONE.

    A single cell's row first gets the bits in which it differs from the cell before. A leaf thus
    costs two toggles for each span on its path, however many cells the span covers.
    """
    for feature in range(m.features):
        m.marked[feature] = NONE
    for bit in range(64 * m.mask_words):
        node = leaves[bit]
        while node != NONE and parent[node] != NONE:
            # An edge's spans allow for the edges above it, so only a feature's last edge counts.
            feature = m.feature[parent[node]]
            if m.marked[feature] != bit:
                m.marked[feature] = bit
                _toggle_mask(m, feature, m.offsets[feature], bit)
                for span in range(m.spans[node], m.spans[node + 1]):
                    _toggle_mask(m, feature, m.span_first_cell[span], bit)
                    _toggle_mask(m, feature, m.span_end_cell[span], bit)
            node = parent[node]
    for feature in range(m.features):
        first, end = m.offsets[feature], m.offsets[feature + 1]
        # A running XOR, which starts from all ones, turns the differences into masks.
        for place in range(first * m.mask_words, end * m.mask_words):
            is_first_cell = place < (first + 1) * m.mask_words
            m.masks[place] ^= m.every_leaf[0] if is_first_cell else m.masks[place - m.mask_words]
        _join_halves(m, first, end)


def _toggle_mask(m: Memory, feature: int, cell: int, bit: int) -> None:
    if cell < m.offsets[feature + 1]:
        m.masks[cell * m.mask_words + (bit >> 6)] ^= 1 << (bit & 63)


def _join_halves(m: Memory, first: int, end: int) -> None:
    """Write the masks of a range and of its parts, from those of its single cells."""
    if end - first > 1:
        middle = (first + end) // 2
        _join_halves(m, first, middle)
        _join_halves(m, middle, end)
        whole, low, high = _mask(m, first, end), _mask(m, first, middle), _mask(m, middle, end)
        for word in range(m.mask_words):
            m.masks[whole + word] = m.masks[low + word] | m.masks[high + word]


def _mask(m: Memory, first: int, end: int) -> int:
    """Return a range's offset in `masks`. Wider ranges follow the cells, by their middle cell."""
    row = first if end - first == 1 else m.offsets[m.features] + (first + end) // 2
    return row * m.mask_words


def search_by_masks(m: Memory) -> int:
    """Find a point of the box, which is the cheapest unless the search gives up after finding one.

    Return FOUND, EXHAUSTED, or OPEN if it gives up with none. It does so if too many features can
    move, if it takes too long, or if it meets the rounding band. `find_homes` must have set each
    feature's *home*, which is its cheapest cell.
    """
    # The fields that start with `few_` describe the movable features and their current ranges.
    m.few_count = 0
    for feature in range(m.features):
        if m.end[feature] - m.first[feature] > 1:
            if m.few_count == MOST_CHANGES:
                return OPEN
            m.few_feature[m.few_count] = feature
            m.few_first[m.few_count] = m.offsets[feature]
            m.few_end[m.few_count] = m.offsets[feature + 1]
            m.few_count += 1
    words = m.mask_words
    for word in range(words):
        m.alive[word] = m.every_leaf[0]
    for feature in range(m.features):
        if m.end[feature] - m.first[feature] == 1:
            _intersect(m.alive, 0, 0, m.masks, m.first[feature] * words, words)
    m.work += m.features * words // 8
    if not m.few_count:
        return OPEN
    open_cells(m)
    m.few_spare, m.halves_left, m.few_outcome = m.spare, _MOST_HALVES, EXHAUSTED
    _halve(m, 0, 0, 0)
    return m.few_outcome


def _intersect(alive: Words, target: int, source: int, masks: Words, mask: int, words: int) -> None:
    """Write to one bit vector of `alive` the bits of another that a mask has too."""
    for word in range(words):
        alive[target + word] = alive[source + word] & masks[mask + word]


def _best_leaves(m: Memory, alive_at: int, mask: int) -> int:
    """Return the simple bound over the leaves that are both alive and in a mask."""
    total = 0
    for tree in range(m.trees):
        word = m.tree_word[tree]
        # Some leaf of every tree is reachable, so this stays within the tree's own words.
        while not m.alive[alive_at + word] & m.masks[mask + word]:
            word += 1
        bit = lowest_bit(m.alive[alive_at + word] & m.masks[mask + word])
        total += m.bit_weight[64 * word + bit]
    return total


def _halve(m: Memory, alive_at: int, turn: int, spent: int) -> None:
    """Search both halves of the next range that has several cells, the one nearer home first.

    `alive_at` is where the leaves of the current ranges start, and `spent` their least extra cost.
    """
    while m.few_end[turn] - m.few_first[turn] == 1:
        turn = (turn + 1) % m.few_count
    feature, first, end = m.few_feature[turn], m.few_first[turn], m.few_end[turn]
    middle = (first + end) // 2
    for attempt in range(2):
        is_upper = (m.home[feature] >= middle) != (attempt == 1)
        half_first, half_end = middle if is_upper else first, end if is_upper else middle
        if not any_open(m, half_first, half_end):
            continue
        cost = (
            spent
            + _least_extra(m, feature, half_first, half_end)
            - _least_extra(m, feature, first, end)
        )
        if cost > m.few_spare:
            continue
        if not m.halves_left:
            _give_up(m)
            break
        m.halves_left -= 1
        m.work += m.trees // 4 + 1
        bound = _best_leaves(m, alive_at, _mask(m, half_first, half_end))
        if bound >= m.bound:
            m.few_first[turn], m.few_end[turn] = half_first, half_end
            if _is_one_point(m):
                _take_point(m, bound, cost)
            else:
                words = m.mask_words
                _intersect(
                    m.alive,
                    alive_at + words,
                    alive_at,
                    m.masks,
                    _mask(m, half_first, half_end),
                    words,
                )
                # Most leaves survive in both halves of a set of categories, so it keeps its turn.
                following = turn if m.unordered[feature] else (turn + 1) % m.few_count
                _halve(m, alive_at + words, following, cost)
    m.few_first[turn], m.few_end[turn] = first, end


def _least_extra(m: Memory, feature: int, first: int, end: int) -> int:
    """Return a lower bound on what a range costs more than home. It is exact for a single cell."""
    if m.budget == UNLIMITED:
        return 0
    if end - first == 1:
        return m.cost[first] - m.cost[m.home[feature]]
    return m.extra_cost[min(max(m.home[feature], first), end - 1)]


def _is_one_point(m: Memory) -> bool:
    cells = 0
    for index in range(m.few_count):
        cells += m.few_end[index] - m.few_first[index]
    return cells == m.few_count


def _take_point(m: Memory, score: int, cost: int) -> None:
    """Make the current cells the answer, and from now on look only for cheaper ones."""
    if score < m.sure:
        _give_up(m)
        return
    for feature in range(m.features):
        m.point[feature] = m.first[feature]
    for index in range(m.few_count):
        m.point[m.few_feature[index]] = m.few_first[index]
    m.score, m.few_outcome, m.few_spare = score, FOUND, cost - 1


def _give_up(m: Memory) -> None:
    """End the search. A point that it has found stands, though it may not be the cheapest."""
    # A negative allowance makes every remaining half too dear.
    m.few_spare = -1
    if m.few_outcome == EXHAUSTED:
        m.few_outcome = OPEN
