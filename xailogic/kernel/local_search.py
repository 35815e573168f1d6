"""Local search: move one feature at a time towards the bound.

It walks the whole trees, and so can settle a region before any of them is cut down.
"""

import math

from xailogic.kernel.boxes import add_to_cells, admits, is_allowed
from xailogic.kernel.memory import HASTY, NONE, POOL, UNLIMITED, Memory

_SHARE = 1.5
"""A turn's work is this times the geometric mean of all the work so far, and that of one climb."""


def _follow_point(m: Memory) -> None:
    """Bring `holds` up to date. A condition changes at each of its flips that a move passes."""
    for feature in range(m.features):
        cell, before = m.point[feature], m.followed[feature]
        for place in range(m.flips[min(cell, before) + 1], m.flips[max(cell, before) + 1]):
            m.holds[m.flipped[place]] ^= 1
        m.followed[feature] = cell
        m.movable[feature] = m.end[feature] - m.first[feature] > 1


def _score(m: Memory) -> int:
    """The point's score. Leaves in `placed` the turns that a single move could take instead."""
    _follow_point(m)
    # All the trees take a step together, so that the processor overlaps them.
    going, count = m.trees, 0
    for tree in range(m.trees):
        m.pending[tree], m.reached[tree] = tree, m.roots[tree]
    while going:
        before, going, m.work = going, 0, m.work + going
        for index in range(before):
            tree = m.pending[index]
            node = m.reached[tree]
            child, side, feature = m.child[node], m.holds[m.test[node]], m.feature[node]
            m.reached[tree], m.pending[going] = child + side, tree
            going += child != node
            m.placed[count], m.walker[count], m.mover[count] = child + 1 - side, tree, feature
            count += m.movable[feature]
    m.turns, score = count, 0
    for tree in range(m.trees):
        score += m.weight[m.reached[tree]]
    return score


def _weigh_moves(m: Memory) -> int:
    """Leave in `sums` what each single move would gain, as differences between cells.

    Returns how many turns it took.
    """
    for feature in range(m.features):
        for cell in range(m.first[feature], m.end[feature]):
            m.sums[cell] = 0
        m.work += (m.end[feature] - m.first[feature]) // 2
    first, end = 0, m.turns
    while first < end:
        # Each turn leads on to a leaf, or to another test of its feature.
        going = end - first
        for index in range(going):
            m.pending[index], m.arrived[first + index] = first + index, m.placed[first + index]
        while going:
            before, going, m.work = going, 0, m.work + going
            for index in range(before):
                turn = m.pending[index]
                node = m.arrived[turn]
                ahead = m.child[node] + m.holds[m.test[node]]
                goes = (ahead != node) & (m.feature[node] != m.mover[turn])
                m.arrived[turn], m.pending[going] = node + goes * (ahead - node), turn
                going += goes
        first, end = end, _end_turns(m, first, end)
    return end


def _end_turns(m: Memory, first: int, end: int) -> int:
    """Count the leaves that some turns led to, and list the further turns. Returns their end."""
    count, m.work = end, m.work + 2 * (end - first)
    for turn in range(first, end):
        node, feature, tree = m.arrived[turn], m.mover[turn], m.walker[turn]
        if m.child[node] == node:
            gain, edge = m.weight[node] - m.weight[m.reached[tree]], m.placed[turn]
            for span in range(m.spans[edge], m.spans[edge + 1]):
                add_to_cells(m, feature, m.span_first_cell[span], m.span_end_cell[span], gain)
        else:
            for child in range(m.child[node], m.child[node] + 2):
                m.placed[count], m.walker[count], m.mover[count] = child, tree, feature
                count += 1
    return count


def score_changes(m: Memory) -> None:
    """Leave in `sums` the anchor's score after each single change.

    `run` marks the cells at which the leaves may differ from those of the cell before.
    """
    for feature in range(m.features):
        m.first[feature], m.end[feature] = m.offsets[feature], m.offsets[feature + 1]
        m.point[feature] = m.offsets[feature] + m.anchor[feature]
    score = _score(m)
    turns = _weigh_moves(m)
    for feature in range(m.features):
        total = score
        for cell in range(m.first[feature], m.end[feature]):
            total += m.sums[cell]
            m.sums[cell], m.run[cell] = total, cell == m.first[feature]
    for turn in range(turns):
        for span in range(m.spans[m.placed[turn]], m.spans[m.placed[turn] + 1]):
            m.run[m.span_first_cell[span]] = m.run[m.span_end_cell[span]] = 1


def _room(m: Memory) -> int:
    """What the point leaves of the budget. Negative if it is over, but never far enough to wrap."""
    room = m.spare
    for feature in range(m.features):
        room = max(room - m.cost[m.point[feature]] + m.cost[m.home[feature]], -UNLIMITED)
    return room


def _best_move(m: Memory, room: int) -> tuple[int, int]:
    """The move that gains most for its cost; over the budget, that loses least for its saving."""
    best, best_feature, best_cell = -1e300, NONE, NONE
    enough = m.sure - m.score if room >= 0 and m.manner == HASTY else UNLIMITED
    for feature in range(m.features):
        paid, gain, home = m.cost[m.point[feature]], 0, m.home[feature]
        for cell in range(m.first[feature], m.end[feature]):
            gain += m.sums[cell]
            extra = m.cost[cell] - paid
            if (extra < 0 if room < 0 else gain > 0 and extra <= room) and is_allowed(m, cell):
                # A saving far past what is needed is worth no more.
                merit = min(gain, enough) / (
                    min(-1.0 * extra, -4.0 * room) if room < 0 else max(extra, 0) + 1e-3
                )
                if merit > best or (merit == best and feature == best_feature and cell <= home):
                    best, best_feature, best_cell = merit, feature, cell
    return best_feature, best_cell


def economise(m: Memory) -> None:
    """Make `point` cheaper by single moves, while its score stays sure."""
    while True:
        m.score = _score(m)
        _weigh_moves(m)
        best, best_feature, best_cell = 0.0, NONE, NONE
        for feature in range(m.features):
            paid, score = m.cost[m.point[feature]], m.score
            for cell in range(m.first[feature], m.end[feature]):
                score += m.sums[cell]
                if m.cost[cell] < paid and score >= m.sure and is_allowed(m, cell):
                    price = max(0, m.score - score) + (m.score - m.sure) / 8 + 1
                    merit = (paid - m.cost[cell]) / price
                    if merit > best:
                        best, best_feature, best_cell = merit, feature, cell
        if best_feature == NONE:
            return
        m.point[best_feature] = best_cell


def undo_changes(m: Memory) -> None:
    """Send features of `point` home while its score stays sure, and let the rest make up for it."""
    while True:
        m.score = _score(m)
        _weigh_moves(m)
        least, undone, most, best_feature, best_cell = m.sure - m.score - 1, NONE, 0, NONE, NONE
        for feature in range(m.features):
            gain = 0
            if m.point[feature] != m.home[feature]:
                for cell in range(m.first[feature], m.end[feature]):
                    gain += m.sums[cell]
                    if cell == m.home[feature] and gain > least:
                        least, undone = gain, feature
                    if gain > most and is_allowed(m, cell):
                        most, best_feature, best_cell = gain, feature, cell
        if undone != NONE:
            m.point[undone] = m.home[undone]
        elif best_feature != NONE:
            m.point[best_feature] = best_cell
        else:
            return


def climb(m: Memory) -> None:
    """Bring `point` into the box and the budget, and improve its `score` until sure or stuck."""
    for feature in range(m.features):
        if not admits(m, feature, m.point[feature]):
            m.point[feature] = m.home[feature]
    previous = -UNLIMITED
    while True:
        room, m.score = _room(m), _score(m)
        if room >= 0:
            if m.score >= m.sure or m.score <= previous:
                return
            previous = m.score
        _weigh_moves(m)
        feature, cell = _best_move(m, room)
        if feature == NONE:
            return
        m.point[feature] = cell


def _random(m: Memory, count: int) -> int:
    """Park and Miller's generator."""
    m.seed = m.seed * 48271 % 2147483647
    return m.seed % count


def _climb_or_return(m: Memory) -> None:
    """Climb from `point`, and go back to `before`, which has the `score`, if that was better."""
    best = m.score
    climb(m)
    if m.score < best:
        m.score = best
        for feature in range(m.features):
            m.point[feature] = m.before[feature]


def remember(m: Memory) -> None:
    """Keep a point that was hard to find, as a start for later searches."""
    for place in range((1 + POOL) * m.features - 1, m.features - 1, -1):
        m.point[place] = m.point[place - m.features]


def recall(m: Memory) -> bool:
    """Climb from each point that is kept. Says whether one reached the bound."""
    for age in range(1, 1 + POOL):
        if m.score < m.bound and m.features and m.point[age * m.features] != NONE:
            for feature in range(m.features):
                m.before[feature] = m.point[feature]
                m.point[feature] = m.point[age * m.features + feature]
            _climb_or_return(m)
    return m.score >= m.bound


def wander_when_due(m: Memory) -> bool:
    """Iterated local search: kick a few features, and climb again. Says if it reached the bound.

    A search for a proof is slow to come upon a point, so it gives this a falling share of its work.
    """
    if m.work < m.due:
        return False
    start, movable = m.work, 0
    climb(m)
    end = m.work + int(_SHARE * math.sqrt(float(start) * (m.work - start)))
    for feature in range(m.features):
        movable += m.movable[feature]
    while m.score < m.bound and m.work < end and movable > 1:
        for feature in range(m.features):
            m.before[feature] = m.point[feature]
            if m.movable[feature] and _random(m, movable) < 2 + movable // 6:
                m.point[feature] = m.first[feature] + _random(m, m.end[feature] - m.first[feature])
        _climb_or_return(m)
    m.begun, m.due = m.begun + m.work - start, 2 * m.work
    return m.score >= m.bound
