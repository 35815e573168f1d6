"""What the path to each node says about a feature, in time linear in the nodes."""

from xailogic.kernel.memory import NONE, Ints, Longs, Memory


def link_edges(m: Memory, nodes: int) -> None:
    """Set `above`, by a depth-first walk that keeps each feature's latest edge in `home`."""
    for feature in range(m.features):
        m.home[feature] = nodes
    for tree in range(m.trees):
        m.above[m.roots[tree]], m.pending[0], waiting = nodes, m.roots[tree], 1
        while waiting:
            waiting -= 1
            entry = m.pending[waiting]
            # A negative entry marks the end of a subtree.
            node = entry if entry >= 0 else ~entry
            if node != m.roots[tree]:
                m.home[m.tests[node]] = node if entry >= 0 else m.above[node]
            if entry < 0:
                continue
            m.pending[waiting] = ~node
            waiting += 1
            if m.slot[node] != NONE:
                for child in range(m.child[node], m.child[node] + 2):
                    m.tests[child] = m.feature[node]
                    m.above[child], m.pending[waiting] = m.home[m.tests[child]], child
                    waiting += 1


def span_edges(m: Memory, nodes: int, parent: Longs, starts: Longs, flips: Ints, room: int) -> int:
    """Set each edge's runs of cells. Returns how many there are, or NONE if more than `room`.

    A condition starts false, and changes at each of its `flips`, which begin at its `starts`.
    """
    count = 0
    for node in range(nodes):
        m.spans[node] = count
        fork, before = parent[node], m.above[node]
        if fork == NONE:
            continue
        feature, wanted = m.feature[fork], node - m.child[fork]
        flip, last, truth = starts[m.test[fork]], starts[m.test[fork] + 1], 0
        for index in range(1 if before == nodes else m.spans[before + 1] - m.spans[before]):
            first, end = m.offsets[feature], m.offsets[feature + 1]
            if before != nodes:
                first = m.span_first_cell[m.spans[before] + index]
                end = m.span_end_cell[m.spans[before] + index]
            while first < end:
                while flip < last and flips[flip] <= first:
                    flip, truth = flip + 1, truth ^ 1
                stop = min(end, flips[flip]) if flip < last else end
                if truth == wanted:
                    if count == room:
                        return NONE
                    m.span_first_cell[count], m.span_end_cell[count] = first, stop
                    count += 1
                first = stop
    m.spans[nodes] = count
    return count
