"""Preparing the current box: its open cells, and the trees as cut down to it.

`memory.py` defines the terms. For each box, the search calls `find_homes`, `open_cells`,
`reduce_trees` and `index_forks`, in that order.
"""

from xailogic.kernel.memory import NONE, UNLIMITED, Memory


def is_allowed(m: Memory, cell: int) -> bool:
    """Say whether the caller's region allows a cell."""
    return not m.closed[cell >> 6] >> (cell & 63) & 1


def is_open(m: Memory, feature: int, cell: int) -> bool:
    """Say whether a cell is open. This needs only `find_homes` to have run."""
    return (
        m.first[feature] <= cell < m.end[feature]
        and is_allowed(m, cell)
        and m.cost[cell] - m.cost[m.home[feature]] <= m.spare
    )


def any_open(m: Memory, first: int, end: int) -> bool:
    """Say whether a range of cells has an open one. This needs `open_cells` to have run."""
    return m.opened[end] > m.opened[first]


def add_to_cells(m: Memory, feature: int, first: int, end: int, amount: int) -> None:
    """Add an amount to the cells of a range that lie in the box, in constant time.

    `sums` is a difference array: a cell's value is the total from the feature's first cell to it.
    """
    first = max(first, m.first[feature])
    if first < min(end, m.end[feature]):
        m.sums[first] += amount
        if end < m.end[feature]:
            m.sums[end] -= amount


def live_end(m: Memory, tree: int) -> int:
    """Return the end of a live tree's range of live nodes."""
    return m.live_roots[tree + 1] if tree + 1 < m.live_trees else m.live


def find_homes(m: Memory) -> bool:
    """Set `home` and `spare`, and say whether the box has any point within the budget."""
    spare = m.budget
    for feature in range(m.features):
        anchor = home = m.anchor[feature] + m.offsets[feature]
        in_box = m.first[feature] <= anchor < m.end[feature] and is_allowed(m, anchor)
        if not in_box or m.cost[anchor] + m.true_cost[anchor] != 0:
            home = NONE
            for cell in range(m.first[feature], m.end[feature]):
                if is_allowed(m, cell) and (home == NONE or _is_cheaper(m, cell, home, anchor)):
                    home = cell
        if home == NONE or m.cost[home] > spare:
            return False
        m.home[feature] = home
        spare -= m.cost[home]
    m.spare = spare
    return True


def _is_cheaper(m: Memory, cell: int, earlier: int, anchor: int) -> bool:
    """Say whether a cell is cheaper than an earlier one. Ties go towards the anchor."""
    if m.cost[cell] != m.cost[earlier]:
        return m.cost[cell] < m.cost[earlier]
    if m.true_cost[cell] != m.true_cost[earlier]:
        return m.true_cost[cell] < m.true_cost[earlier]
    return cell <= anchor


def open_cells(m: Memory) -> None:
    """Set the running count `opened`, and under a budget, `extra_cost`."""
    count = 0
    for feature in range(m.features):
        first, end, most = m.first[feature], m.end[feature], m.spare + m.cost[m.home[feature]]
        for cell in range(m.offsets[feature], first):
            m.opened[cell + 1] = count
        for cell in range(first, end):
            count += is_allowed(m, cell) & (m.cost[cell] <= most)
            m.opened[cell + 1] = count
        for cell in range(end, m.offsets[feature + 1]):
            m.opened[cell + 1] = count
        if m.budget != UNLIMITED:
            _set_extra_costs(m, m.home[feature], first, 1)
            _set_extra_costs(m, m.home[feature], end - 1, -1)


def _set_extra_costs(m: Memory, home: int, outermost: int, step: int) -> None:
    """Walk from one end of a feature's range to its home, keeping the least extra cost so far."""
    least = UNLIMITED
    for distance in range((home - outermost) * step + 1):
        cell = outermost + distance * step
        if is_allowed(m, cell):
            least = min(least, m.cost[cell] - m.cost[home])
        m.extra_cost[cell] = least


def reduce_trees(m: Memory, with_costs: bool, merge: bool) -> int:
    """Rebuild the live nodes, and return the simple bound: the sum of each tree's best leaf.

    `with_costs` also cuts off each path whose extra cost is over `spare`. `merge` replaces a fork
    between two leaves of equal weight with one leaf.
    """
    live, trees, constant, total = 0, 0, 0, 0
    for tree in range(m.trees):
        root, waiting = live, 1
        m.pending[0], m.pending_live[0] = m.roots[tree], root
        m.parent[root] = m.outer[root] = NONE
        live += 1
        while waiting:
            # Walk down from a node to a leaf. `place` is the live node that is being filled in.
            waiting -= 1
            node, place = m.pending[waiting], m.pending_live[waiting]
            while m.slot[node] != NONE:
                child = m.child[node]
                low = _can_enter(m, node, child, with_costs)
                high = _can_enter(m, node, child + 1, with_costs)
                outer = m.live_edge[m.above[child]]
                if low and high:
                    # A fork gets two new live nodes. The second waits on the stack.
                    m.left[place], m.live_slot[place] = live, m.slot[node]
                    for side in range(2):
                        m.parent[live + side], m.outer[live + side] = place, outer
                        m.edge[live + side], m.live_edge[child + side] = child + side, live + side
                    m.pending[waiting], m.pending_live[waiting] = child + 1, live + 1
                    node, place = child, live
                    waiting += 1
                    live += 2
                else:
                    # The box decides this test, so the proof relies on the feature's limits.
                    feature = m.feature[node]
                    m.core[feature >> 6] |= 1 << (feature & 63)
                    node = child + high
                    m.live_edge[node] = outer
            m.left[place], m.best_weight[place] = NONE, m.weight[node]
        _set_best_weights(m, root, live, merge)
        total += m.best_weight[root]
        if m.left[root] == NONE:
            constant += m.best_weight[root]
            live = root
        else:
            m.live_roots[trees] = root
            trees += 1
    m.live, m.live_trees, m.constant = live, trees, constant
    return total


def _can_enter(m: Memory, node: int, child: int, with_costs: bool) -> bool:
    """Say whether a point of the box can go on from a node to its child, within the budget."""
    least = UNLIMITED
    for span in range(m.spans[child], m.spans[child + 1]):
        first, end = m.span_first_cell[span], m.span_end_cell[span]
        if any_open(m, first, end):
            if not with_costs:
                return True
            nearest_home = min(max(m.home[m.feature[node]], first), end - 1)
            least = min(least, m.extra_cost[nearest_home])
    if least == UNLIMITED:
        return False
    # A path pays for each feature once, so this edge's cost replaces that of the edge above it.
    m.edge_cost[child] = least
    m.path_cost[child] = m.path_cost[node] + least - m.edge_cost[m.above[child]]
    return m.path_cost[child] <= m.spare


def _set_best_weights(m: Memory, root: int, end: int, merge: bool) -> None:
    """Carry the best weights up one live tree.

    The two leaves of a merged fork stay in the arrays. They can be told by their parent's `left`.
    """
    for node in range(end - 1, root - 1, -1):
        left = m.left[node]
        if left != NONE:
            m.best_weight[node] = max(m.best_weight[left], m.best_weight[left + 1])
            both_leaves = m.left[left] == NONE and m.left[left + 1] == NONE
            if both_leaves and m.best_weight[left] == m.best_weight[left + 1] and merge:
                m.left[node] = NONE


def index_forks(m: Memory) -> None:
    """List the live features, and link each feature's slots and each slot's forks."""
    for node in range(m.live):
        if m.left[node] != NONE:
            m.first_fork[m.live_slot[node]] = NONE
    for feature in range(m.features):
        m.first_slot[feature] = NONE
    count = 0
    for node in range(m.live):
        if m.left[node] != NONE:
            slot = m.live_slot[node]
            if m.first_fork[slot] == NONE:
                feature = m.slot_feature[slot]
                if m.first_slot[feature] == NONE:
                    m.live_features[count] = feature
                    count += 1
                m.next_slot[slot], m.first_slot[feature] = m.first_slot[feature], slot
            m.next_fork[node], m.first_fork[slot] = m.first_fork[slot], node
    m.live_feature_count = count
