"""An upper bound on the score in a box, by Lagrangian relaxation (dual decomposition).

The simple bound lets each tree choose its own point. To make the trees agree, each interval of each
slot has a Lagrange multiplier, its *message*. A tree subtracts the messages of the intervals that
it chooses, and a feature adds those of all the intervals that hold the cell that it chooses. At a
real point the two cancel. So if every tree and every feature maximises on its own, the total is at
least the score of every point, whatever the messages are. See Sontag, Globerson and Jaakkola,
"Introduction to dual decomposition for inference", 2011.

A budget is relaxed in the same way. Each feature subtracts `rate` times its extra cost, and `rate`
times the spare budget is added once.

The messages are floats, but the bound is computed from their integer parts, and so is exact.
"""

from xailogic.kernel.boxes import add_to_cells, any_open
from xailogic.kernel.memory import NONE, UNLIMITED, Memory

MESSAGE_CAP = float(1 << 38)
"""Messages are clipped to this, so that no sum of them overflows."""


def dual_bound(m: Memory) -> int:
    """Return an upper bound on the score of every point of the box that is within the budget."""
    m.rate = min(m.rate, MESSAGE_CAP / max(m.spare, 1))
    total = m.constant
    if m.rate > 0:
        # This is rounded up, and the features' charges down, by more than their float error.
        total += int(m.rate * m.spare) + 2
    for index in range(m.live_feature_count):
        total += _feature_term(m, m.live_features[index])
    return total + _tree_terms(m)


def _feature_term(m: Memory, feature: int) -> int:
    """Return what a feature adds in its best open cell, and set each cell's `regret`."""
    for cell in range(m.first[feature], m.end[feature]):
        m.sums[cell] = 0
    slot = m.first_slot[feature]
    while slot != NONE:
        for interval in range(m.intervals[slot], m.intervals[slot + 1]):
            first, end = m.interval_first[interval], m.interval_end[interval]
            add_to_cells(m, feature, first, end, _whole_message(m, interval))
        slot = m.next_slot[slot]
    messages, best, rate = 0, -UNLIMITED, m.rate
    for cell in range(m.first[feature], m.end[feature]):
        messages += m.sums[cell]
        value = -UNLIMITED
        if any_open(m, cell, cell + 1):
            value = messages - int(rate * (m.cost[cell] - m.cost[m.home[feature]]))
        m.regret[cell], best = -value, max(best, value)
    for cell in range(m.first[feature], m.end[feature]):
        m.regret[cell] += best
    return best


def _tree_terms(m: Memory) -> int:
    """Return the sum over the live trees of the best leaf's weight less its path's messages.

    For a feature that a path does not test, nothing is subtracted. No message is negative, so that
    only raises the bound.
    """
    for node in range(m.live):
        m.edge_message[node] = 0 if m.parent[node] == NONE else _least_message(m, m.edge[node])
    total = 0
    for node in range(m.live - 1, -1, -1):
        left = m.left[node]
        if left == NONE:
            best = m.best_weight[node]
        else:
            best = max(m.subtree_bound[left], m.subtree_bound[left + 1])
        # Only a path's last edge on a feature counts, so it replaces the one before it.
        replaced = 0 if m.outer[node] == NONE else m.edge_message[m.outer[node]]
        m.subtree_bound[node] = best - m.edge_message[node] + replaced
        if m.parent[node] == NONE:
            total += best
    return total


def _whole_message(m: Memory, interval: int) -> int:
    """Return an interval's message as an integer from 0 to the cap."""
    message = m.message[interval]
    return int(min(message, MESSAGE_CAP)) if message > 0 else 0


def _least_message(m: Memory, edge: int) -> int:
    """Return the least message among the intervals of an edge that have an open cell."""
    least = UNLIMITED
    for span in range(m.spans[edge], m.spans[edge + 1]):
        for interval in range(m.span_first[span], m.span_end[span]):
            if any_open(m, m.interval_first[interval], m.interval_end[interval]):
                least = min(least, _whole_message(m, interval))
    return least
