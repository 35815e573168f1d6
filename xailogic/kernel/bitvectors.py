"""The live leaves of all the trees as one bit vector, on which the simple bound is cheap to update.

The idea is that of QuickScorer (Lucchese and others, SIGIR 2015). Each tree's leaves are adjacent
bits, the best first, and a bit is set while its leaf is *alive*, which means still reachable.
Narrowing a feature is an AND with a mask. The *loss* is how far that lowers the simple bound.

A tree's worst leaves share one last bit, which is never cleared. So subtracting each tree's first
bit from the vector never borrows from the next tree, and `(alive - firsts) & ~alive` has just the
bits before each tree's best leaf that is alive. Each of those bits loses its *drop*, the difference
in weight from its leaf to the next. For one tree, with its first bit on the left:

    weight                  9  7  4  0
    drop                    2  3  4  0
    alive                   0  0  1  1
    (alive - 1) & ~alive    1  1  0  0    The loss is 2 + 3, from weight 9 to weight 4.

Under a budget, the vector has a second part, from `simple_words` on. It does the same for the dual
bound, with each leaf's weight taken after its path's messages.
"""

from xailogic.kernel.bits import lowest_bit
from xailogic.kernel.boxes import live_end
from xailogic.kernel.memory import NONE, UNLIMITED, Memory

WORD_BITS = 63
"""The bits that a word uses. The sign bit is left to show a borrow."""
FULL_WORD = (1 << WORD_BITS) - 1

_FIRSTS, _UNIT, _PLANES, _INFO_SIZE = 0, 1, 2, 6
"""The fields of a word's record in `word_info`, and its size.

_FIRSTS: the mask of the bits at which a tree starts.
_UNIT: the word's drops are rounded down to multiples of this.
_PLANES: four masks, one for each binary digit of those multiples.
"""
_MOST_UNITS = 15


def rank_leaves(m: Memory, slack: int, dual_slack: int) -> None:
    """Give each live leaf its bit.

    Unless `dual_slack` is NONE, `dual_bound` has just run, and each leaf gets a second bit.
    """
    for node in range(m.live):
        m.ranking_weight[node] = m.best_weight[node]
    m.words = 0
    _rank_trees(m, slack)
    m.simple_words = m.words
    if dual_slack != NONE:
        _subtract_messages(m)
        _rank_trees(m, dual_slack)


def _subtract_messages(m: Memory) -> None:
    """Rank each live node by its weight less the messages on its path."""
    for node in range(m.live):
        parent, outer = m.parent[node], m.outer[node]
        inherited = 0 if parent == NONE else m.best_weight[parent] - m.ranking_weight[parent]
        replaced = 0 if outer == NONE else m.edge_message[outer]
        m.ranking_weight[node] = m.best_weight[node] - inherited - m.edge_message[node] + replaced


def _rank_trees(m: Memory, slack: int) -> None:
    """Append the bits of all the live trees to the vector, and pad it to a whole word."""
    bit = m.words * WORD_BITS
    for tree in range(m.live_trees):
        bit = _rank_tree(m, m.live_roots[tree], live_end(m, tree), slack, bit)
    while bit % WORD_BITS:
        m.leaf_of_bit[bit], m.drop[bit] = NONE, 0
        bit += 1
    for word in range(m.words, bit // WORD_BITS):
        _set_word_info(m, word)
    m.words = bit // WORD_BITS


def _rank_tree(m: Memory, root: int, end: int, slack: int, first: int) -> int:
    """Give one tree's leaves the bits from `first` on, and return the end of those bits.

    The last bit stands for the worst leaves, and for all that would lose more than the slack.
    """
    # List the leaves, without those that merging left behind.
    listed = first
    for node in range(root + 1, end):
        m.leaf_of_bit[listed] = node
        listed += (m.left[m.parent[node]] != NONE) & (m.left[node] == NONE)
    best, worst = -UNLIMITED, UNLIMITED
    for bit in range(first, listed):
        weight = m.ranking_weight[m.leaf_of_bit[bit]]
        best, worst = max(best, weight), min(worst, weight)
    # Keep the leaves that need a bit of their own.
    worst, last = max(worst, best - slack - 1), first
    for bit in range(first, listed):
        m.leaf_of_bit[last] = m.leaf_of_bit[bit]
        last += m.ranking_weight[m.leaf_of_bit[bit]] > worst
    _sort_leaves(m, first, last)
    m.leaf_of_bit[last], m.drop[last] = NONE, 0
    next_weight = worst
    for bit in range(last - 1, first - 1, -1):
        weight = m.ranking_weight[m.leaf_of_bit[bit]]
        m.drop[bit] = weight - next_weight
        m.importance[bit] = (weight - worst) / (bit - first + 1)
        next_weight = weight
    return last + 1


def _sort_leaves(m: Memory, first: int, end: int) -> None:
    """Sort a range of `leaf_of_bit` by falling weight, with Shell's sort."""
    stride = 1
    while stride < (end - first) // 4:
        stride = 3 * stride + 1
    while stride:
        for index in range(first + stride, end):
            leaf, place = m.leaf_of_bit[index], index
            while (
                place >= first + stride
                and m.ranking_weight[m.leaf_of_bit[place - stride]] < m.ranking_weight[leaf]
            ):
                m.leaf_of_bit[place] = m.leaf_of_bit[place - stride]
                place -= stride
            m.leaf_of_bit[place] = leaf
        stride //= 3


def _set_word_info(m: Memory, word: int) -> None:
    """Fill in a word's record, from the leaves and drops of its bits."""
    first, largest, firsts = word * WORD_BITS, 0, 0
    for bit in range(first, first + WORD_BITS):
        largest = max(largest, m.drop[bit])
        starts_tree = bit == 0 or m.leaf_of_bit[bit - 1] == NONE
        firsts |= starts_tree << (bit - first)
    unit, info = max(1, largest // _MOST_UNITS), word * _INFO_SIZE
    m.word_info[info + _FIRSTS], m.word_info[info + _UNIT] = firsts, unit
    for digit in range(_INFO_SIZE - _PLANES):
        m.word_info[info + _PLANES + digit] = 0
    for bit in range(first, first + WORD_BITS):
        units = min(m.drop[bit] // unit, _MOST_UNITS)
        for digit in range(_INFO_SIZE - _PLANES):
            m.word_info[info + _PLANES + digit] |= (units >> digit & 1) << (bit - first)


def apply_mask(m: Memory, alive: int, mask: int, first: int, end: int) -> int:
    """Keep only the leaves of a mask in a range of words, and return the exact loss.

    `mask` is a position in `ranges`, and `alive` one in `frames`. The vector there is followed by a
    second, of the bits whose drops have not been counted yet.
    """
    loss, borrow, uncounted = 0, 0, alive + m.words
    for word in range(first, end):
        survivors = m.frames[alive + word] & m.ranges[mask + word]
        difference = survivors - m.word_info[word * _INFO_SIZE + _FIRSTS] + borrow
        lost = difference & ~survivors & m.frames[uncounted + word]
        # A tree may go on in the next word. The borrow is 0 or -1.
        borrow = difference >> WORD_BITS
        m.frames[alive + word] = survivors
        m.frames[uncounted + word] ^= lost
        while lost:
            loss += m.drop[word * WORD_BITS + lowest_bit(lost)]
            lost &= lost - 1
    return loss


def least_loss(m: Memory, alive: int, mask: int, first: int, end: int) -> int:
    """Return a lower bound on what `apply_mask` would lose, and change nothing.

    It adds the rounded drops, with one population count for each binary digit and no branch.
    """
    loss, borrow, uncounted = 0, 0, alive + m.words
    for word in range(first, end):
        survivors, info = m.frames[alive + word] & m.ranges[mask + word], word * _INFO_SIZE
        difference = survivors - m.word_info[info + _FIRSTS] + borrow
        lost = difference & ~survivors & m.frames[uncounted + word]
        borrow = difference >> WORD_BITS
        units = 0
        for plane in range(_INFO_SIZE - 1, _PLANES - 1, -1):
            units = 2 * units + (lost & m.word_info[info + plane]).bit_count()
        loss += units * m.word_info[info + _UNIT]
    return loss
