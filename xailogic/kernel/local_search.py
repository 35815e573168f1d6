"""Local search: hill climbing on the score, by moves of one feature to another cell.

It walks the whole trees, and so can find a point before they are cut down to the box. Failing to
find one proves nothing.

All the moves of a point are scored in one pass. A move changes a tree's leaf only if it leaves the
point's path at a test of the moved feature. Such a branch is a *detour*. From there it follows the
point's other values, to a leaf, or to another test of the same feature, where it becomes two
detours. The leaf's gain goes to all the cells of the detour's edge.
"""

import math

from xailogic.kernel.boxes import add_to_cells, is_allowed, is_open
from xailogic.kernel.memory import (
    NONE,
    POOL_SIZE,
    POSSIBLE,
    QUICK,
    STARTS_RUN,
    SURE,
    UNLIMITED,
    Ints,
    Longs,
    Memory,
)

_TURN_LENGTH = 1.5
"""A turn of iterated search takes this times the geometric mean of all work and one climb's."""


def climb(m: Memory) -> None:
    """Bring `point` into the box and the budget, and raise `score` until it is sure or stuck.

    In a search for a record, it always climbs until it is stuck.
    """
    _enter_box(m)
    previous = -UNLIMITED
    while True:
        unspent, m.score = _unspent(m), score_point(m)
        if unspent >= 0:
            if (m.score >= m.sure and not m.seeks_record) or m.score <= previous:
                return
            previous = m.score
        score_moves(m)
        feature, cell = _best_move(m, unspent)
        if feature == NONE:
            return
        m.point[feature] = cell


def _enter_box(m: Memory) -> None:
    """Send home each feature of `point` that lies outside the box."""
    for feature in range(m.features):
        if not is_open(m, feature, m.point[feature]):
            m.point[feature] = m.home[feature]


def beats_record(m: Memory) -> bool:
    """Bring `point` into the box, and say whether the model's own sum there is above `record`."""
    _enter_box(m)
    m.score = score_point(m)
    total = m.first_addend
    for tree in range(m.trees):
        total += m.addend[m.reached[tree]]
        if m.adds_singles:
            # A float64 has over twice the digits, so rounding twice gives the float32 sum.
            m.single[0] = total
            total = m.single[0]
    return total > m.record


def _unspent(m: Memory) -> int:
    """Return what the point leaves of the budget. A deficit is clipped, so it cannot overflow."""
    unspent = m.spare
    for feature in range(m.features):
        unspent = max(unspent - m.cost[m.point[feature]] + m.cost[m.home[feature]], -UNLIMITED)
    return unspent


def _best_move(m: Memory, unspent: int) -> tuple[int, int]:
    """Return the feature and the cell of the best move, or NONE for both.

    Within the budget, the best move gains most for its cost. Over it, the best move loses least for
    what it saves.
    """
    best, best_feature, best_cell = -1e300, NONE, NONE
    # In a quick search, a gain past what is needed is worth no more, so ties go towards home.
    enough = m.sure - m.score if m.mode == QUICK else UNLIMITED
    for feature in range(m.features):
        cost, gain, home = m.cost[m.point[feature]], 0, m.home[feature]
        for cell in range(m.first[feature], m.end[feature]):
            gain += m.sums[cell]
            extra = m.cost[cell] - cost
            if unspent < 0:
                if extra >= 0 or not is_allowed(m, cell):
                    continue
                # A saving of over four times the deficit is worth no more.
                merit = gain / min(-1.0 * extra, -4.0 * unspent)
            else:
                if gain <= 0 or extra > unspent or not is_allowed(m, cell):
                    continue
                merit = min(gain, enough) / (max(extra, 0) + 1e-3)
            if merit > best or (merit == best and feature == best_feature and cell <= home):
                best, best_feature, best_cell = merit, feature, cell
    return best_feature, best_cell


def _follow_point(m: Memory) -> None:
    """Bring `holds` and `movable` up to date. Only the conditions that a move passes can change."""
    for feature in range(m.features):
        cell, before = m.point[feature], m.holds_at[feature]
        for place in range(m.flips[min(cell, before) + 1], m.flips[max(cell, before) + 1]):
            m.holds[m.flipped[place]] ^= 1
        m.holds_at[feature] = cell
        m.movable[feature] = m.end[feature] - m.first[feature] > 1


def score_point(m: Memory) -> int:
    """Return the point's score, and list the detours that branch off its paths."""
    _follow_point(m)
    # All the trees take a step together, so that the processor overlaps their loads. `pending`
    # lists the trees that are still walking.
    walking, count = m.trees, 0
    for tree in range(m.trees):
        m.pending[tree], m.reached[tree] = tree, m.roots[tree]
    while walking:
        m.work += walking
        listed, walking = walking, 0
        for index in range(listed):
            tree = m.pending[index]
            node = m.reached[tree]
            child, side, feature = m.child[node], m.holds[m.test[node]], m.feature[node]
            m.reached[tree] = child + side
            # Each entry is always written, and is kept only if its list's count then grows.
            m.pending[walking] = tree
            walking += child != node
            m.detour_edge[count] = child + 1 - side
            m.detour_tree[count], m.detour_feature[count] = tree, feature
            count += m.movable[feature]
    m.detours, score = count, 0
    for tree in range(m.trees):
        score += m.weight[m.reached[tree]]
    return score


def score_moves(m: Memory) -> int:
    """Write every move's gain to the difference array `sums`. `score_point` must have just run.

    Return the number of all the detours, with those that branch off other detours.
    """
    for feature in range(m.features):
        for cell in range(m.first[feature], m.end[feature]):
            m.sums[cell] = 0
        m.work += (m.end[feature] - m.first[feature]) // 2
    first, end = 0, m.detours
    while first < end:
        # Walk these detours together, each to a leaf or to another test of its feature.
        walking = end - first
        for index in range(walking):
            m.pending[index] = first + index
            m.detour_node[first + index] = m.detour_edge[first + index]
        while walking:
            m.work += walking
            listed, walking = walking, 0
            for index in range(listed):
                detour = m.pending[index]
                node = m.detour_node[detour]
                ahead = m.child[node] + m.holds[m.test[node]]
                goes_on = (ahead != node) & (m.feature[node] != m.detour_feature[detour])
                # This is `ahead` if it goes on and otherwise `node`, without a branch.
                m.detour_node[detour] = node + goes_on * (ahead - node)
                m.pending[walking] = detour
                walking += goes_on
        first, end = end, _end_detours(m, first, end)
    return end


def _end_detours(m: Memory, first: int, end: int) -> int:
    """Credit the detours that reached a leaf, and split the others. Return the list's new end."""
    count = end
    m.work += 2 * (end - first)
    for detour in range(first, end):
        node, feature, tree = m.detour_node[detour], m.detour_feature[detour], m.detour_tree[detour]
        if m.child[node] == node:
            gain, edge = m.weight[node] - m.weight[m.reached[tree]], m.detour_edge[detour]
            for span in range(m.spans[edge], m.spans[edge + 1]):
                add_to_cells(m, feature, m.span_first_cell[span], m.span_end_cell[span], gain)
        else:
            for child in range(m.child[node], m.child[node] + 2):
                m.detour_edge[count] = child
                m.detour_tree[count], m.detour_feature[count] = tree, feature
                count += 1
    return count


def score_changes(m: Memory, scores: Longs, flags: Ints) -> bool:
    """Write, for every cell, the score of the anchor with that one feature moved there.

    The cells of a kept feature get the anchor's own score. Flags are added to those that a cell
    has. Return whether some score lies in the rounding band.
    """
    for feature in range(m.features):
        m.first[feature], m.end[feature] = m.offsets[feature], m.offsets[feature + 1]
        m.point[feature] = m.offsets[feature] + m.anchor[feature]
        if m.kept[feature >> 6] >> (feature & 63) & 1:
            m.first[feature], m.end[feature] = m.point[feature], m.point[feature] + 1
    score, in_band = score_point(m), 0
    detours = score_moves(m)
    for feature in range(m.features):
        total, movable = score, m.movable[feature]
        flags[m.offsets[feature]] |= STARTS_RUN
        for cell in range(m.offsets[feature], m.offsets[feature + 1]):
            total += movable * m.sums[cell]
            scores[cell] = total
            flags[cell] |= POSSIBLE * (total >= m.bound) + SURE * (total >= m.sure)
            in_band |= m.bound <= total < m.sure
    for detour in range(detours):
        edge = m.detour_edge[detour]
        for span in range(m.spans[edge], m.spans[edge + 1]):
            flags[m.span_first_cell[span]] |= STARTS_RUN
            flags[m.span_end_cell[span]] |= STARTS_RUN
    return bool(in_band)


def lower_cost(m: Memory) -> None:
    """Make `point` cheaper by greedy moves, while its score stays sure."""
    while True:
        m.score = score_point(m)
        score_moves(m)
        best, best_feature, best_cell = 0.0, NONE, NONE
        for feature in range(m.features):
            cost, score = m.cost[m.point[feature]], m.score
            for cell in range(m.first[feature], m.end[feature]):
                score += m.sums[cell]
                if m.cost[cell] < cost and score >= m.sure and is_allowed(m, cell):
                    # The added share of the margin favours large savings over free but tiny ones.
                    loss = max(0, m.score - score) + (m.score - m.sure) / 8 + 1
                    merit = (cost - m.cost[cell]) / loss
                    if merit > best:
                        best, best_feature, best_cell = merit, feature, cell
        if best_feature == NONE:
            return
        m.point[best_feature] = best_cell


def undo_changes(m: Memory) -> None:
    """Move features of `point` back home, while its score stays sure.

    When none can go home, a feature that has changed anyway moves to raise the score.
    """
    while True:
        m.score = score_point(m)
        score_moves(m)
        undone, undo_gain = NONE, m.sure - m.score - 1
        raised, raised_cell, raise_gain = NONE, NONE, 0
        for feature in range(m.features):
            gain = 0
            if m.point[feature] != m.home[feature]:
                for cell in range(m.first[feature], m.end[feature]):
                    gain += m.sums[cell]
                    if cell == m.home[feature] and gain > undo_gain:
                        undone, undo_gain = feature, gain
                    if gain > raise_gain and is_allowed(m, cell):
                        raised, raised_cell, raise_gain = feature, cell, gain
        if undone != NONE:
            m.point[undone] = m.home[undone]
        elif raised != NONE:
            m.point[raised] = raised_cell
        else:
            return


def remember(m: Memory) -> None:
    """Add `point` to the pool of starts for later searches, in place of the oldest."""
    for place in range((1 + POOL_SIZE) * m.features - 1, m.features - 1, -1):
        m.point[place] = m.point[place - m.features]


def climb_from_remembered(m: Memory) -> bool:
    """Climb from each remembered point in turn, and say whether one reached the bound."""
    for age in range(1, 1 + POOL_SIZE):
        if m.score < m.bound and m.features and m.point[age * m.features] != NONE:
            for feature in range(m.features):
                m.previous_point[feature] = m.point[feature]
                m.point[feature] = m.point[age * m.features + feature]
            _climb_or_revert(m)
    return m.score >= m.bound


def iterate_when_due(m: Memory) -> bool:
    """Run iterated local search if its turn has come, and say whether it reached the bound.

    Each iteration moves a few features at random, and climbs again. A search for a proof is slow to
    come upon a point, so it gives way to this each time that its work has doubled.
    """
    if m.work < m.local_search_due:
        return False
    start, movable = m.work, 0
    climb(m)
    end = m.work + int(_TURN_LENGTH * math.sqrt(float(start) * (m.work - start)))
    for feature in range(m.features):
        movable += m.movable[feature]
    # The record's own point reaches the bound, and is of no use.
    enough = m.sure if m.seeks_record else m.bound
    while m.score < enough and m.work < end and movable > 1:
        for feature in range(m.features):
            m.previous_point[feature] = m.point[feature]
            if m.movable[feature] and _random(m, movable) < 2 + movable // 6:
                m.point[feature] = m.first[feature] + _random(m, m.end[feature] - m.first[feature])
        _climb_or_revert(m)
    # This work is not charged to the look-ahead search.
    m.lookahead_start += m.work - start
    m.local_search_due = 2 * m.work
    return m.score >= m.bound and (not m.seeks_record or beats_record(m))


def _climb_or_revert(m: Memory) -> None:
    """Climb from `point`. If it ends below `score`, go back to `previous_point`."""
    previous_score = m.score
    climb(m)
    if m.score < previous_score:
        m.score = previous_score
        for feature in range(m.features):
            m.point[feature] = m.previous_point[feature]


def _random(m: Memory, count: int) -> int:
    """Return a number below `count`, from Park and Miller's minimal standard generator."""
    m.seed = m.seed * 48271 % 2147483647
    return m.seed % count
