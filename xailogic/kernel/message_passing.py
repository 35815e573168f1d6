"""Choosing the messages that make the dual bound low. Nothing here needs to be exact.

This is block coordinate descent on the dual of the linear relaxation (see `dual_bound.py`), as in
MPLP (Globerson and Jaakkola, NIPS 2007). For one feature at a time, it sets the messages so that
every tree values that feature's cells alike.

Coordinate descent can stall on a maximum, so each maximum is smoothed to a log-sum-exp, at a
*temperature* that falls as the bound improves (Meshi, Jaakkola and Globerson, NIPS 2012). Values
are held in units of the temperature, so they are logarithms of unnormalised probabilities. Those
probabilities make up the *relaxed point*, a distribution over each feature's cells.
"""

import math

from xailogic.kernel.boxes import any_open
from xailogic.kernel.memory import NONE, SOFTPLUS_RANGE, SOFTPLUS_STEPS, UNLIMITED, Memory

LOG_ZERO = -1e30
"""The value of something impossible. Unlike minus infinity, it can be subtracted from itself."""
_OVER_RELAXATION = 1.3
"""Each message goes a little past its best value, which speeds the descent."""


def set_soft_values(m: Memory) -> None:
    """Compute every edge's penalty and every node's value afresh, at the current temperature."""
    inverse_temperature = 1 / m.temperature
    for index in range(m.live_feature_count):
        slot = m.first_slot[m.live_features[index]]
        while slot != NONE:
            _set_penalties(m, slot, inverse_temperature)
            slot = m.next_slot[slot]
    for node in range(m.live - 1, -1, -1):
        if m.left[node] == NONE:
            m.soft_value[node] = m.best_weight[node] * inverse_temperature
        else:
            _revalue(m, node)


def sweep(m: Memory) -> None:
    """Update the messages of every live feature once, and then the budget's multiplier."""
    inverse_temperature = 1 / m.temperature
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        _set_beliefs(m, feature)
        slot = m.first_slot[feature]
        while slot != NONE:
            _update_messages(m, feature, slot)
            _set_penalties(m, slot, inverse_temperature)
            fork = m.first_fork[slot]
            while fork != NONE:
                _revalue(m, fork)
                _revalue_above(m, fork)
                fork = m.next_fork[fork]
            slot = m.next_slot[slot]
    if m.budget != UNLIMITED:
        _adjust_rate(m)


def _soft_max(m: Memory, a: float, b: float) -> float:
    """Return about `log(exp(a) + exp(b))`."""
    apart = abs(a - b)
    clipped = apart if apart < SOFTPLUS_RANGE else SOFTPLUS_RANGE
    return max(a, b) + m.softplus[int(clipped * SOFTPLUS_STEPS)]


def _revalue(m: Memory, fork: int) -> None:
    """Compute a fork's value from those of its children."""
    left = m.left[fork]
    low = m.soft_value[left] - m.edge_penalty[left]
    high = m.soft_value[left + 1] - m.edge_penalty[left + 1]
    m.soft_value[fork] = _soft_max(m, low, high)


def _revalue_above(m: Memory, node: int) -> float:
    """Carry a change of a node's value up to its root, and return the penalties on the way."""
    penalties = 0.0
    while m.parent[node] != NONE:
        penalties += m.edge_penalty[node]
        node = m.parent[node]
        _revalue(m, node)
    return penalties


def _set_penalties(m: Memory, slot: int, inverse_temperature: float) -> None:
    """Turn a slot's messages into penalties on its live edges. This overwrites `marginal`.

    An edge's penalty is what its term loses against the previous edge on the feature. So along a
    path the penalties telescope, and only the last edge counts.
    """
    whole_term = LOG_ZERO
    for interval in range(m.intervals[slot], m.intervals[slot + 1]):
        possible = any_open(m, m.interval_first[interval], m.interval_end[interval])
        m.marginal[interval] = -m.message[interval] * inverse_temperature if possible else LOG_ZERO
        whole_term = _soft_max(m, whole_term, m.marginal[interval])
    fork = m.first_fork[slot]
    while fork != NONE:
        for node in range(m.left[fork], m.left[fork] + 2):
            term, edge = LOG_ZERO, m.edge[node]
            for span in range(m.spans[edge], m.spans[edge + 1]):
                for interval in range(m.span_first[span], m.span_end[span]):
                    term = _soft_max(m, term, m.marginal[interval])
            m.edge_term[node] = term
        fork = m.next_fork[fork]
    fork = m.first_fork[slot]
    while fork != NONE:
        left = m.left[fork]
        previous = whole_term if m.outer[left] == NONE else m.edge_term[m.outer[left]]
        m.edge_penalty[left] = previous - m.edge_term[left]
        m.edge_penalty[left + 1] = previous - m.edge_term[left + 1]
        fork = m.next_fork[fork]


def _set_marginals(m: Memory, slot: int) -> None:
    """Set `marginal` to the tree's value in each interval of a slot, without the slot's messages.

    The best interval gets 0. The slot's penalties, and the values of its forks and of the nodes
    above them, are left wrong for `sweep` to restore.
    """
    fork = m.first_fork[slot]
    while fork != NONE:
        m.edge_penalty[m.left[fork]] = m.edge_penalty[m.left[fork] + 1] = 0.0
        fork = m.next_fork[fork]
    for interval in range(m.intervals[slot], m.intervals[slot + 1]):
        m.marginal[interval] = LOG_ZERO
    root = fork = m.first_fork[slot]
    while fork != NONE:
        # Forks come deepest first, and each is hidden from the nodes above it. So a child's value
        # covers just the leaves whose last edge on the feature is the child's own.
        m.soft_value[fork] = LOG_ZERO
        penalties = _revalue_above(m, fork)
        for node in range(m.left[fork], m.left[fork] + 2):
            value, edge = m.soft_value[node] - penalties, m.edge[node]
            for span in range(m.spans[edge], m.spans[edge + 1]):
                for interval in range(m.span_first[span], m.span_end[span]):
                    m.marginal[interval] = _soft_max(m, m.marginal[interval], value)
        root, fork = fork, m.next_fork[fork]
    while m.parent[root] != NONE:
        root = m.parent[root]
    # The root now has the leaves that never test the feature, which suit every interval.
    best = LOG_ZERO
    for interval in range(m.intervals[slot], m.intervals[slot + 1]):
        m.marginal[interval] = _soft_max(m, m.marginal[interval], m.soft_value[root])
        best = max(best, m.marginal[interval])
    for interval in range(m.intervals[slot], m.intervals[slot + 1]):
        m.marginal[interval] = max(m.marginal[interval] - best, -1e4)


def _set_beliefs(m: Memory, feature: int) -> None:
    """Set each cell's `belief`, and the running maxima of the beliefs from both ends.

    A belief is the sum of the trees' marginals, less the cell's cost, over the number of trees.
    """
    first, end = m.first[feature], m.end[feature]
    # At first `belief` holds the differences between adjacent cells.
    for cell in range(first, end):
        m.belief[cell] = 0.0
    slot, slots = m.first_slot[feature], 0
    while slot != NONE:
        _set_marginals(m, slot)
        previous = 0.0
        for interval in range(m.intervals[slot], m.intervals[slot + 1]):
            if m.interval_first[interval] < end and m.interval_end[interval] > first:
                m.belief[max(m.interval_first[interval], first)] += m.marginal[interval] - previous
                previous = m.marginal[interval]
        slot, slots = m.next_slot[slot], slots + 1
    total, best, rate, share = 0.0, LOG_ZERO, m.rate / m.temperature, 1 / slots
    for cell in range(first, end):
        total += m.belief[cell]
        charge = rate * (m.cost[cell] - m.cost[m.home[feature]])
        m.belief[cell] = (total - charge) * share if any_open(m, cell, cell + 1) else LOG_ZERO
        m.prefix_max[cell] = best = max(best, m.belief[cell])
    best = LOG_ZERO
    for cell in range(end - 1, first - 1, -1):
        m.suffix_max[cell] = best = max(best, m.belief[cell])


def _best_belief(m: Memory, feature: int, first: int, end: int) -> float:
    """Return the greatest belief among a range of a feature's cells."""
    if first <= m.first[feature]:
        return m.prefix_max[min(end, m.end[feature]) - 1]
    if end >= m.end[feature]:
        return m.suffix_max[first]
    best = LOG_ZERO
    for cell in range(first, end):
        best = max(best, m.belief[cell])
    return best


def _update_messages(m: Memory, feature: int, slot: int) -> None:
    """Move a slot's messages so that its tree agrees with the beliefs, and make the least one 0."""
    least, temperature = abs(LOG_ZERO), m.temperature
    for interval in range(m.intervals[slot], m.intervals[slot + 1]):
        first, end = m.interval_first[interval], m.interval_end[interval]
        if any_open(m, first, end):
            target = (m.marginal[interval] - _best_belief(m, feature, first, end)) * temperature
            m.message[interval] += _OVER_RELAXATION * (target - m.message[interval])
            least = min(least, m.message[interval])
    for interval in range(m.intervals[slot], m.intervals[slot + 1]):
        if any_open(m, m.interval_first[interval], m.interval_end[interval]):
            m.message[interval] -= least


def set_cumulative(m: Memory, feature: int) -> None:
    """Set `cumulative` for a feature, from the beliefs of the last sweep."""
    first, end = m.first[feature], m.end[feature]
    # Many cells with one belief are one option to the trees. So the share below a cut comes from
    # the best belief on each side, and not from a sum.
    for cell in range(first, end - 1):
        log_odds = m.prefix_max[cell] - m.suffix_max[cell + 1]
        m.cumulative[cell] = 1 / (1 + math.exp(-max(-30.0, min(30.0, log_odds))))
    m.cumulative[end - 1] = 1.0


def _adjust_rate(m: Memory) -> None:
    """Raise the rate if the relaxed point spends more than the budget, and lower it if less."""
    spent = 0.0
    for index in range(m.live_feature_count):
        feature = m.live_features[index]
        set_cumulative(m, feature)
        below = 0.0
        for cell in range(m.first[feature], m.end[feature]):
            if any_open(m, cell, cell + 1):
                spent += (m.cumulative[cell] - below) * (m.cost[cell] - m.cost[m.home[feature]])
                below = m.cumulative[cell]
    excess = (spent - m.spare) / (spent + m.spare + 1e-9)
    # The step grows while the excess keeps its sign, and shrinks when the sign turns.
    factor = 1.5 if excess * m.rate_step > 0 else 0.5
    step = min(max(abs(m.rate_step) * factor, 0.3), 1.0)
    m.rate_step = step if excess > 0 else -step
    m.rate *= math.exp(step * excess)
