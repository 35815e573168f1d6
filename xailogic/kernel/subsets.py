"""The search among points with few changes: one box for each subset of features that may suffice.

Features are picked depth first, one on each *level*, by a branch and bound of its own. A level's
*base score* is the simple bound when only the features picked so far may change.

An *improving leaf* weighs more than its tree adds to the base score, by its *gain*, but needs some
more features to change. Those features share the gain equally. A feature's *gain bound* is the sum
over the trees of its largest share in each. No set of features can raise the base score by more
than their gain bounds together. So a level is left once the best of them cannot reach the bound.

A feature that the region forces to change counts as a change, and is never picked.
"""

from xailogic.kernel.boxes import find_homes, is_allowed, live_end, open_cells, reduce_trees
from xailogic.kernel.memory import MOST_CHANGES, NONE, UNLIMITED, Memory

_TREE, _GAIN, _NEED_COUNT, _NEEDS = range(4)
"""The fields of an improving leaf's record. The features that it needs start at `_NEEDS`.

A level's records are adjacent in `Memory.improving`, and grouped by tree.
"""
LEAF_RECORD = _NEEDS + MOST_CHANGES
"""The length of such a record."""


def start_subsets(m: Memory) -> None:
    """Set up the first level, from the current box, which is the whole region.

    If there is nothing to pick, `level` stays NONE, and the box becomes the only one to search.
    """
    if not find_homes(m):
        return
    open_cells(m)
    m.picks = m.most_changes
    for feature in range(m.features):
        m.region_first[feature], m.region_end[feature] = m.first[feature], m.end[feature]
        m.gain_bound[feature] = NONE
        forced = _is_forced(m, feature)
        if forced:
            m.picks -= 1
        for cell in range(m.first[feature], m.end[feature]):
            m.extra_cost[cell] = 0 if forced or cell == m.home[feature] else 1
    if m.picks < 0:
        _empty_box(m)
        return
    # With these costs a path's cost is its number of changes, so those with too many are cut off.
    m.spare = m.picks
    reduce_trees(m, True, False)
    m.work += 8 * m.live
    _list_improving_leaves(m)
    candidates = 0
    for feature in range(m.features):
        if m.gain_bound[feature] != NONE:
            candidates += 1
    m.picks = min(m.picks, candidates)
    if m.picks:
        m.level = 0
        _empty_box(m)
        _set_gain_bounds(m)
    else:
        _enter_subset(m)


def next_subset(m: Memory) -> bool:
    """Take one step among the subsets, and say whether any step was left.

    A step that completes a subset enters its box. Any other leaves an empty box, which the main
    loop dismisses at once. That gives the loop a chance to pause.
    """
    if m.level == NONE or m.budget < 0:
        return False
    _empty_box(m)
    feature = _best_candidate(m)
    if feature == NONE:
        m.level -= 1
        return True
    # All the subsets with this feature lie below, so this level never picks it again.
    m.picked[m.level], m.gain_bound[m.level * m.features + feature] = feature, NONE
    if m.level + 1 == m.picks:
        _enter_subset(m)
    else:
        _pick(m, feature)
    return True


def _empty_box(m: Memory) -> None:
    m.end[0] = m.first[0]


def _is_forced(m: Memory, feature: int) -> bool:
    """Say whether the region leaves out the anchor's cell of a feature."""
    cell = m.offsets[feature] + m.anchor[feature]
    return not (m.region_first[feature] <= cell < m.region_end[feature] and is_allowed(m, cell))


def _enter_subset(m: Memory) -> None:
    """Enter the box in which only the picked and the forced features may change."""
    for feature in range(m.features):
        m.first[feature], m.end[feature] = m.region_first[feature], m.region_end[feature]
        if not _is_forced(m, feature):
            m.first[feature] = m.offsets[feature] + m.anchor[feature]
            m.end[feature] = m.first[feature] + 1
    for level in range(m.picks):
        feature = m.picked[level]
        m.first[feature], m.end[feature] = m.region_first[feature], m.region_end[feature]


def _list_improving_leaves(m: Memory) -> None:
    """Set the first level's base score and improving leaves, from the live trees.

    Each feature that some live path changes becomes a candidate, with a gain bound of 0.
    """
    record, m.base_score[0] = 0, m.constant
    for tree in range(m.live_trees):
        first, end, base = m.live_roots[tree] + 1, live_end(m, tree), -UNLIMITED
        for node in range(first, end):
            if m.edge_cost[m.edge[node]]:
                m.gain_bound[m.slot_feature[m.live_slot[m.parent[node]]]] = 0
            if m.left[node] == NONE and m.path_cost[m.edge[node]] == 0:
                base = max(base, m.best_weight[node])
        m.base_score[0] += base
        for node in range(first, end):
            if m.left[node] == NONE and m.best_weight[node] > base:
                m.improving[record + _TREE] = tree
                m.improving[record + _GAIN] = m.best_weight[node] - base
                _list_needs(m, record, node)
                record += LEAF_RECORD
    m.improving_start[0], m.improving_start[1] = 0, record


def _list_needs(m: Memory, record: int, node: int) -> None:
    """Write to a record the features that the path to a live leaf changes, each once."""
    count = 0
    while m.parent[node] != NONE:
        if m.edge_cost[m.edge[node]] > m.edge_cost[m.above[m.edge[node]]]:
            m.improving[record + _NEEDS + count] = m.slot_feature[m.live_slot[m.parent[node]]]
            count += 1
        node = m.parent[node]
    m.improving[record + _NEED_COUNT] = count


def _set_gain_bounds(m: Memory) -> None:
    """Add the shares of this level's improving leaves to the gain bounds, which start at 0."""
    row = m.level * m.features
    for feature in range(m.features):
        m.marked[feature] = NONE
    for record in range(m.improving_start[m.level], m.improving_start[m.level + 1], LEAF_RECORD):
        tree, count = m.improving[record + _TREE], m.improving[record + _NEED_COUNT]
        share = (m.improving[record + _GAIN] + count - 1) // count
        for place in range(record + _NEEDS, record + _NEEDS + count):
            feature = m.improving[place]
            counted = m.best_share[feature] if m.marked[feature] == tree else 0
            m.marked[feature], m.best_share[feature] = tree, max(counted, share)
            m.gain_bound[row + feature] += max(0, share - counted)


def _best_candidate(m: Memory) -> int:
    """Return the feature of greatest gain bound, or NONE if no picks left can reach the bound."""
    row, total = m.level * m.features, m.base_score[m.level]
    # A key orders features by gain bound, and then by number. It is negative for no candidate.
    greatest, previous = NONE, UNLIMITED
    for _ in range(m.picks - m.level):
        best = NONE
        for feature in range(m.features):
            key = m.gain_bound[row + feature] * m.features + feature
            best = key if best < key < previous else best
        if best == NONE:
            return NONE
        total += best // m.features
        greatest, previous = max(greatest, best), best
    return greatest % m.features if total >= m.bound else NONE


def _pick(m: Memory, picked: int) -> None:
    """Go down a level, to what is left of the improving leaves once a feature may change."""
    level = m.level = m.level + 1
    row = level * m.features
    for feature in range(m.features):
        m.gain_bound[row + feature] = NONE if m.gain_bound[row - m.features + feature] < 0 else 0
    record, end = m.improving_start[level - 1], m.improving_start[level]
    m.base_score[level], m.improving_start[level + 1] = m.base_score[level - 1], end
    m.work += end - record
    while record < end:
        # Each tree gains its best leaf that needed only the picked feature.
        first, gained = record, 0
        while record < end and m.improving[record + _TREE] == m.improving[first + _TREE]:
            if m.improving[record + _NEED_COUNT] == 1 and m.improving[record + _NEEDS] == picked:
                gained = max(gained, m.improving[record + _GAIN])
            record += LEAF_RECORD
        m.base_score[level] += gained
        for leaf in range(first, record, LEAF_RECORD):
            if m.improving[leaf + _GAIN] > gained:
                _carry_down(m, leaf, picked, gained)
    _set_gain_bounds(m)


def _carry_down(m: Memory, leaf: int, picked: int, gained: int) -> None:
    """Copy an improving leaf to the new level, unless the picks that are left cannot reach it."""
    record, count = m.improving_start[m.level + 1], 0
    for place in range(leaf + _NEEDS, leaf + _NEEDS + m.improving[leaf + _NEED_COUNT]):
        feature = m.improving[place]
        if feature != picked:
            if count == m.picks - m.level or m.gain_bound[m.level * m.features + feature] < 0:
                return
            m.improving[record + _NEEDS + count] = feature
            count += 1
    m.improving[record + _TREE] = m.improving[leaf + _TREE]
    m.improving[record + _GAIN] = m.improving[leaf + _GAIN] - gained
    m.improving[record + _NEED_COUNT] = count
    m.improving_start[m.level + 1] = record + LEAF_RECORD
