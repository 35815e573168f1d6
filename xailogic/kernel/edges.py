"""Working out the cells of every edge, once, when the trees are laid out.

An *edge* leads from a node to a child, and has that child's number. Its cells are the values of the
tested feature that can get there. They are stored as *spans*, which are runs of adjacent cells.

An edge's cells are those of the previous edge on the same feature that pass its own test. So all
the edges take time about linear in the nodes. `memory.py` describes the arrays of `m`.
"""

from xailogic.kernel.memory import NONE, Ints, Longs, Memory


def link_edges(m: Memory, nodes: int, parent: Longs) -> None:
    """Set `above[edge]` to the previous edge of its path on the same feature.

    Where there is none it gets `nodes`, the number of nodes, which is no edge. A depth-first walk
    keeps each feature's latest edge in `marked`.
    """
    for feature in range(m.features):
        m.marked[feature] = nodes
    for tree in range(m.trees):
        root, waiting = m.roots[tree], 1
        m.above[root], m.pending[0] = nodes, root
        while waiting:
            waiting -= 1
            node = m.pending[waiting]
            if node < 0:
                # The entry `~node` says that the walk has left that node's subtree.
                m.marked[m.feature[parent[~node]]] = m.above[~node]
                continue
            if node != root:
                m.marked[m.feature[parent[node]]] = node
                m.pending[waiting] = ~node
                waiting += 1
            if m.slot[node] != NONE:  # It is not a leaf.
                for child in range(m.child[node], m.child[node] + 2):
                    m.above[child], m.pending[waiting] = m.marked[m.feature[node]], child
                    waiting += 1


def span_edges(
    m: Memory, nodes: int, parent: Longs, starts: Longs, flips: Ints, capacity: int
) -> int:
    """Set the spans of every edge. Return how many there are, or NONE if more than `capacity`.

    Condition `c` is false before a feature's first cell, and changes its truth at each of the cells
    `flips[starts[c] : starts[c + 1]]`.
    """
    count = 0
    for node in range(nodes):
        m.spans[node] = count
        tester, previous = parent[node], m.above[node]
        if tester == NONE:
            continue
        feature, side = m.feature[tester], node - m.child[tester]
        flip, end_flip, truth = starts[m.test[tester]], starts[m.test[tester] + 1], 0
        # With no previous edge on the feature, all its cells are one span.
        inherited = 1 if previous == nodes else m.spans[previous + 1] - m.spans[previous]
        for index in range(inherited):
            first, end = m.offsets[feature], m.offsets[feature + 1]
            if previous != nodes:
                first = m.span_first_cell[m.spans[previous] + index]
                end = m.span_end_cell[m.spans[previous] + index]
            while first < end:
                while flip < end_flip and flips[flip] <= first:
                    flip, truth = flip + 1, truth ^ 1
                stop = min(end, flips[flip]) if flip < end_flip else end
                if truth == side:
                    if count == capacity:
                        return NONE
                    m.span_first_cell[count], m.span_end_cell[count] = first, stop
                    count += 1
                first = stop
    m.spans[nodes] = count
    return count
