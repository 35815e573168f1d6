"""The live leaves of all the trees as one vector of bits, and what is lost when some are cleared.

A tree's leaves lie side by side, best first, as in QuickScorer. Its worst leaves share a last bit,
which is never cleared. Subtracting each tree's first bit then sets just the bits before its best
remaining leaf, in every tree at once. Each of those bits costs a *step*: how far the next leaf
falls short of its own.
"""

from xailogic.kernel.bits import lowest_bit
from xailogic.kernel.memory import NONE, UNLIMITED, Memory

WIDTH = 63
"""The bits in a word, which leaves out the sign."""
FULL = (1 << WIDTH) - 1

_STARTS, _UNIT, _DIGITS, _SCALE = 0, 1, 2, 6
"""A word's scale: its trees' first bits, and its steps rounded down to four binary digits of a
unit, with a mask for each digit."""
_MOST_UNITS = 15


def rank_leaves(m: Memory, gap: int, paid_gap: int) -> None:
    """Give the leaves their bits.

    Unless `paid_gap` is NONE, `prove` has just run, and each leaf gets a second bit, in the words
    from `plain_words` on, for its weight after payments.
    """
    for node in range(m.live):
        m.worth[node] = m.gain[node]
    m.words = 0
    _rank_trees(m, gap)
    m.plain_words = m.words
    if paid_gap != NONE:
        _subtract_payments(m)
        _rank_trees(m, paid_gap)


def _subtract_payments(m: Memory) -> None:
    for node in range(m.live):
        parent, outer = m.parent[node], m.outer[node]
        before = 0 if parent == NONE else m.gain[parent] - m.worth[parent]
        refund = 0 if outer == NONE else m.exact_piece[outer]
        m.worth[node] = m.gain[node] - before - m.exact_piece[node] + refund


def _rank_trees(m: Memory, gap: int) -> None:
    """Add words for the trees, with `worth` as the leaves' weights."""
    bit = m.words * WIDTH
    for tree in range(m.live_trees):
        end = m.live_roots[tree + 1] if tree + 1 < m.live_trees else m.live
        bit = _rank_tree(m, m.live_roots[tree], end, gap, bit)
    while bit % WIDTH:
        m.ranked[bit], m.step[bit], bit = NONE, 0, bit + 1
    for word in range(m.words, bit // WIDTH):
        _set_scale(m, word)
    m.words = bit // WIDTH


def _rank_tree(m: Memory, root: int, end: int, gap: int, first: int) -> int:
    """The last bit stands for the leaves that lose most, or more than `gap`. Returns its end."""
    best, worst, leaves = -UNLIMITED, UNLIMITED, first
    for node in range(root + 1, end):
        # Merging equal leaves left some nodes behind.
        m.ranked[leaves] = node
        leaves += (m.left[m.parent[node]] != NONE) & (m.left[node] == NONE)
    for bit in range(first, leaves):
        best, worst = max(best, m.worth[m.ranked[bit]]), min(worst, m.worth[m.ranked[bit]])
    worst, last = max(worst, best - gap - 1), first
    for bit in range(first, leaves):
        m.ranked[last] = m.ranked[bit]
        last += m.worth[m.ranked[bit]] > worst
    _sort_by_worth(m, first, last)
    m.ranked[last], m.step[last] = NONE, 0
    below = worst
    for bit in range(last - 1, first - 1, -1):
        worth = m.worth[m.ranked[bit]]
        m.step[bit], m.stake[bit], below = worth - below, (worth - worst) / (bit - first + 1), worth
    return last + 1


def _sort_by_worth(m: Memory, first: int, end: int) -> None:
    """Shell's sort of some of `ranked`, best first."""
    stride = 1
    while stride < (end - first) // 4:
        stride = 3 * stride + 1
    while stride:
        for index in range(first + stride, end):
            leaf, place = m.ranked[index], index
            while place >= first + stride and m.worth[m.ranked[place - stride]] < m.worth[leaf]:
                m.ranked[place] = m.ranked[place - stride]
                place -= stride
            m.ranked[place] = leaf
        stride //= 3


def _set_scale(m: Memory, word: int) -> None:
    first, most, starts = word * WIDTH, 0, 0
    for bit in range(first, first + WIDTH):
        most = max(most, m.step[bit])
        starts |= int(bit == 0 or m.ranked[bit - 1] == NONE) << bit - first
    unit, at = max(1, most // _MOST_UNITS), word * _SCALE
    m.scales[at + _STARTS], m.scales[at + _UNIT] = starts, unit
    for digit in range(_SCALE - _DIGITS):
        m.scales[at + _DIGITS + digit] = 0
    for bit in range(first, first + WIDTH):
        units = min(m.step[bit] // unit, _MOST_UNITS)
        for digit in range(_SCALE - _DIGITS):
            m.scales[at + _DIGITS + digit] |= (units >> digit & 1) << bit - first


def least_loss(m: Memory, alive: int, mask: int, first: int, end: int) -> int:
    """No more than some words would lose if they kept only the leaves of a mask in the heap.

    `alive` is where a frame has its leaves. Its steps that are not yet taken follow them.
    """
    loss, borrow, untaken = 0, 0, alive + m.words
    for word in range(first, end):
        left, at, units = m.frames[alive + word] & m.heap[mask + word], word * _SCALE, 0
        less = left - m.scales[at + _STARTS] + borrow
        taken, borrow = less & ~left & m.frames[untaken + word], less >> WIDTH
        for digit in range(_SCALE - 1, _DIGITS - 1, -1):
            units = 2 * units + (taken & m.scales[at + digit]).bit_count()
        loss += units * m.scales[at + _UNIT]
    return loss


def strike(m: Memory, alive: int, mask: int, first: int, end: int) -> int:
    """Keep only the leaves of a mask in some words. Returns just what they lose."""
    loss, borrow, untaken = 0, 0, alive + m.words
    for word in range(first, end):
        left = m.frames[alive + word] & m.heap[mask + word]
        less = left - m.scales[word * _SCALE + _STARTS] + borrow
        taken, borrow = less & ~left & m.frames[untaken + word], less >> WIDTH
        m.frames[alive + word] = left
        m.frames[untaken + word] ^= taken
        while taken:
            loss += m.step[word * WIDTH + lowest_bit(taken)]
            taken &= taken - 1
    return loss
