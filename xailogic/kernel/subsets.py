"""A search among points with few changes: one box for each subset of features that may suffice.

A *hope* is a leaf that beats its tree's best so far, and needs only some more features to change.
Those features share its gain, and a feature's *promise* is the sum of its best share in each tree.
Features are picked depth first, while the best promises can still reach the bound.
"""

from xailogic.kernel.boxes import find_homes, is_allowed, open_cells, reduce_trees
from xailogic.kernel.memory import MOST_CHANGES, NONE, UNLIMITED, Memory

_OWNER, _LIFT, _LACKING, _NEEDS = range(4)
"""A hope: its tree, its gain, and how many features it needs, which follow."""
HOPE = _NEEDS + MOST_CHANGES


def start_subsets(m: Memory) -> None:
    """List the hopes of the region, which is the current box. `level` starts as NONE."""
    if not find_homes(m):
        return
    open_cells(m)
    m.picks = m.most_changes
    for feature in range(m.features):
        m.whole_first[feature], m.whole_end[feature] = m.first[feature], m.end[feature]
        forced = _is_forced(m, feature)
        m.picks, m.promise[feature] = m.picks - forced, NONE
        for cell in range(m.first[feature], m.end[feature]):
            m.toll[cell] = cell != m.home[feature] and not forced
    if m.picks < 0:
        m.end[0] = m.first[0]
        return
    # With these tolls, a budget counts changes. Equal leaves must stay apart.
    budget, m.budget, m.spare, m.careful = m.budget, m.picks, m.picks, 1
    reduce_trees(m)
    m.budget, m.careful, m.work = budget, 0, m.work + 8 * m.live
    _list_hopes(m)
    tested = 0
    for feature in range(m.features):
        tested += m.promise[feature] != NONE
    m.picks = min(m.picks, tested)
    if m.picks:
        m.level, m.end[0] = 0, m.first[0]
        _weigh_promises(m)
    else:
        _enter_subset(m)


def _is_forced(m: Memory, feature: int) -> bool:
    """Whether the region lacks the anchor's cell."""
    cell = m.offsets[feature] + m.anchor[feature]
    return not (m.whole_first[feature] <= cell < m.whole_end[feature] and is_allowed(m, cell))


def _list_hopes(m: Memory) -> None:
    """From the live leaves. Each feature that a path may change gets a promise of 0."""
    at, m.assured[0] = 0, m.constant
    for tree in range(m.live_trees):
        end, base = m.live_roots[tree + 1] if tree + 1 < m.live_trees else m.live, -UNLIMITED
        for node in range(m.live_roots[tree] + 1, end):
            if m.edge_toll[m.edge[node]]:
                m.promise[m.slot_feature[m.tests[m.parent[node]]]] = 0
            if m.left[node] == NONE and not m.path_toll[m.edge[node]]:
                base = max(base, m.gain[node])
        m.assured[0] += base
        for node in range(m.live_roots[tree] + 1, end):
            if m.left[node] == NONE and m.gain[node] > base:
                m.hopes[at + _OWNER], m.hopes[at + _LIFT] = tree, m.gain[node] - base
                _list_needs(m, at, node)
                at += HOPE
    m.listed[0], m.listed[1] = 0, at


def _list_needs(m: Memory, at: int, node: int) -> None:
    count = 0
    while m.parent[node] != NONE:
        if m.edge_toll[m.edge[node]] > m.edge_toll[m.above[m.edge[node]]]:
            m.hopes[at + _NEEDS + count] = m.slot_feature[m.tests[m.parent[node]]]
            count += 1
        node = m.parent[node]
    m.hopes[at + _LACKING] = count


def _weigh_promises(m: Memory) -> None:
    row = m.level * m.features
    for feature in range(m.features):
        m.marked[feature] = NONE
    for at in range(m.listed[m.level], m.listed[m.level + 1], HOPE):
        tree, count = m.hopes[at + _OWNER], m.hopes[at + _LACKING]
        share = (m.hopes[at + _LIFT] + count - 1) // count
        for place in range(at + _NEEDS, at + _NEEDS + count):
            feature = m.hopes[place]
            had = m.best_share[feature] if m.marked[feature] == tree else 0
            m.marked[feature], m.best_share[feature] = tree, max(had, share)
            m.promise[row + feature] += max(0, share - had)


def _most_promising(m: Memory) -> int:
    """A feature to pick, or NONE if the picks that are left cannot reach the bound."""
    row, total, last, first = m.level * m.features, m.assured[m.level], UNLIMITED, NONE
    for _ in range(m.picks - m.level):
        best = NONE
        for feature in range(m.features):
            rank = m.promise[row + feature] * m.features + feature
            best = rank if best < rank < last else best
        if best == NONE:
            return NONE
        total, last, first = total + best // m.features, best, max(first, best)
    return first % m.features if total >= m.bound else NONE


def _pick(m: Memory, picked: int) -> None:
    """Go down a level, with the hopes that are left once a feature may change."""
    level = m.level = m.level + 1
    row, at, end = level * m.features, m.listed[level - 1], m.listed[level]
    for feature in range(m.features):
        m.promise[row + feature] = min(0, m.promise[row - m.features + feature])
    m.assured[level], m.listed[level + 1] = m.assured[level - 1], end
    m.work += end - at
    while at < end:
        first, lift = at, 0
        while at < end and m.hopes[at + _OWNER] == m.hopes[first + _OWNER]:
            if m.hopes[at + _LACKING] == 1 and m.hopes[at + _NEEDS] == picked:
                lift = max(lift, m.hopes[at + _LIFT])
            at += HOPE
        m.assured[level] += lift
        for hope in range(first, at, HOPE):
            if m.hopes[hope + _LIFT] > lift:
                _carry_hope(m, hope, picked, lift)
    _weigh_promises(m)


def _carry_hope(m: Memory, hope: int, picked: int, lift: int) -> None:
    at, count = m.listed[m.level + 1], 0
    for place in range(hope + _NEEDS, hope + _NEEDS + m.hopes[hope + _LACKING]):
        if m.hopes[place] != picked:
            if count == m.picks - m.level or m.promise[m.level * m.features + m.hopes[place]] < 0:
                return
            m.hopes[at + _NEEDS + count] = m.hopes[place]
            count += 1
    m.hopes[at + _OWNER], m.hopes[at + _LIFT] = m.hopes[hope + _OWNER], m.hopes[hope + _LIFT] - lift
    m.hopes[at + _LACKING], m.listed[m.level + 1] = count, at + HOPE


def _enter_subset(m: Memory) -> None:
    for feature in range(m.features):
        m.first[feature], m.end[feature] = m.whole_first[feature], m.whole_end[feature]
        if not _is_forced(m, feature):
            m.first[feature] = m.offsets[feature] + m.anchor[feature]
            m.end[feature] = m.first[feature] + 1
    for level in range(m.picks):
        feature = m.picked[level]
        m.first[feature], m.end[feature] = m.whole_first[feature], m.whole_end[feature]


def next_subset(m: Memory) -> bool:
    """Enter another subset's box. False if none is left.

    So that the search can pause, a step that ends short of a subset leaves an empty box.
    """
    if m.level == NONE or m.budget < 0:
        return False
    feature, m.end[0] = _most_promising(m), m.first[0]
    if feature == NONE:
        m.level -= 1
        return True
    m.picked[m.level], m.promise[m.level * m.features + feature] = feature, NONE
    if m.level + 1 == m.picks:
        _enter_subset(m)
    else:
        _pick(m, feature)
    return True
