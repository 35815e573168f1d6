"""The current box, and what is left of the trees inside it."""

from xailogic.kernel.memory import (
    NONE,
    UNLIMITED,
    Memory,
)


def is_open(m: Memory, first: int, end: int) -> bool:
    return m.opened[end] > m.opened[first]


def is_allowed(m: Memory, cell: int) -> bool:
    return not m.closed[cell >> 6] >> (cell & 63) & 1


def admits(m: Memory, feature: int, cell: int) -> bool:
    """Whether a cell is open. Unlike `is_open`, it does not wait for `open_cells`."""
    return (
        m.first[feature] <= cell < m.end[feature]
        and is_allowed(m, cell)
        and m.cost[cell] - m.cost[m.home[feature]] <= m.spare
    )


def add_to_cells(m: Memory, feature: int, first: int, end: int, amount: int) -> None:
    """Add to a run of `sums`, which holds the differences between the box's cells."""
    first = max(first, m.first[feature])
    if first < min(end, m.end[feature]):
        m.sums[first] += amount
        if end < m.end[feature]:
            m.sums[end] -= amount


def _is_cheaper(m: Memory, cell: int, other: int, anchor: int) -> bool:
    """Than a cell before it. Ties go to the nearer to the anchor."""
    if m.cost[cell] != m.cost[other]:
        return m.cost[cell] < m.cost[other]
    if m.true_cost[cell] != m.true_cost[other]:
        return m.true_cost[cell] < m.true_cost[other]
    return cell <= anchor


def find_homes(m: Memory) -> bool:
    """Find each feature's cheapest cell in the box. False if no point is within the budget."""
    spare = m.budget
    for feature in range(m.features):
        anchor = home = m.anchor[feature] + m.offsets[feature]
        if not (
            m.first[feature] <= home < m.end[feature]
            and is_allowed(m, home)
            and m.cost[home] + m.true_cost[home] == 0
        ):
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


def open_cells(m: Memory) -> None:
    """Count the cells that the box and the budget leave."""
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
            _set_tolls(m, m.home[feature], first, 1)
            _set_tolls(m, m.home[feature], end - 1, -1)


def _set_tolls(m: Memory, home: int, outermost: int, step: int) -> None:
    least = UNLIMITED
    for distance in range((home - outermost) * step + 1):
        cell = outermost + distance * step
        if is_allowed(m, cell):
            least = min(least, m.cost[cell] - m.cost[home])
        m.toll[cell] = least


def _enters(m: Memory, node: int, child: int, limited: bool) -> bool:
    """Whether some point of the box goes on to a child, without its path costing too much."""
    toll = UNLIMITED
    for span in range(m.spans[child], m.spans[child + 1]):
        first, end = m.span_first_cell[span], m.span_end_cell[span]
        if is_open(m, first, end):
            if not limited:
                return True
            toll = min(toll, m.toll[min(max(m.home[m.feature[node]], first), end - 1)])
    if toll == UNLIMITED:
        return False
    m.edge_toll[child] = toll
    m.path_toll[child] = m.path_toll[node] + toll - m.edge_toll[m.above[child]]
    return m.path_toll[child] <= m.spare


def reduce_trees(m: Memory) -> int:
    """Rebuild the live nodes. Returns the sum of each tree's best leaf."""
    limited = m.budget != UNLIMITED
    live, trees, constant, optimum = 0, 0, 0, 0
    for tree in range(m.trees):
        root, waiting = live, 1
        m.pending[0], m.placed[0], m.parent[root], m.outer[root] = m.roots[tree], root, NONE, NONE
        live += 1
        while waiting:
            waiting -= 1
            node, place = m.pending[waiting], m.placed[waiting]
            while m.slot[node] != NONE:
                child = m.child[node]
                low, high = _enters(m, node, child, limited), _enters(m, node, child + 1, limited)
                outer = m.nearest[m.above[child]]
                if low and high:
                    m.left[place], m.tests[place] = live, m.slot[node]
                    for side in range(2):
                        m.parent[live + side], m.outer[live + side] = place, outer
                        m.edge[live + side], m.nearest[child + side] = child + side, live + side
                    m.pending[waiting], m.placed[waiting] = child + 1, live + 1
                    node, place, waiting, live = child, live, waiting + 1, live + 2
                else:
                    feature = m.feature[node]
                    m.core[feature >> 6] |= 1 << (feature & 63)
                    node = child + high
                    m.nearest[node] = outer
            m.left[place], m.gain[place] = NONE, m.weight[node]
        optimum += _merge_equal_leaves(m, root, live)
        if m.left[root] == NONE:
            constant, live = constant + m.gain[root], root
        else:
            m.live_roots[trees] = root
            trees += 1
    m.live, m.live_trees, m.constant = live, trees, constant
    return optimum


def _merge_equal_leaves(m: Memory, root: int, end: int) -> int:
    """Returns the tree's best weight. In the rounding band, equal weights may hide a difference."""
    for node in range(end - 1, root - 1, -1):
        left = m.left[node]
        if left != NONE:
            m.gain[node] = max(m.gain[left], m.gain[left + 1])
            leaves = m.left[left] == NONE and m.left[left + 1] == NONE
            if leaves and m.gain[left] == m.gain[left + 1] and not m.careful:
                m.left[node] = NONE
    return m.gain[root]


def index_forks(m: Memory) -> None:
    """List the features with forks, the slots of each, and each slot's forks, deepest first."""
    for node in range(m.live):
        if m.left[node] != NONE:
            m.first_fork[m.tests[node]] = NONE
    for feature in range(m.features):
        m.first_slot[feature] = NONE
    count = 0
    for node in range(m.live):
        if m.left[node] != NONE:
            slot = m.tests[node]
            if m.first_fork[slot] == NONE:
                feature = m.slot_feature[slot]
                if m.first_slot[feature] == NONE:
                    m.live_features[count] = feature
                    count += 1
                m.next_slot[slot], m.first_slot[feature] = m.first_slot[feature], slot
            m.next_fork[node], m.first_fork[slot] = m.first_fork[slot], node
    m.live_feature_count = count
