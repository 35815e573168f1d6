"""Predicting: the leaves that points reach, and their sums."""

from xailogic.kernel.memory import NONE, Doubles, Longs, Singles

_ABREAST = 16
"""This many walks are made together, so that the processor overlaps their steps."""


def add_parities(
    values: Doubles, points: int, width: int, count: int, read: Longs, starts: Longs, cuts: Doubles
) -> None:
    """Set each point's last `count` values to the parity of some cuts below one of its others."""
    for point in range(points):
        for index in range(count):
            value, passed = values[point * width + read[index]], 0
            for place in range(starts[index], starts[index + 1]):
                passed += cuts[place] < value
            values[(point + 1) * width - count + index] = passed & 1 if value == value else value


def walk(
    roots: Longs,
    trees: int,
    test: Longs,
    low: Longs,
    column: Longs,
    cut: Doubles,
    truths: Longs,
    values: Doubles,
    points: int,
    width: int,
    reached: Longs,
) -> None:
    """Fill `reached` with each point's leaf in each tree, tree by tree.

    Condition `c` compares `values[column[c + 1]]` with `cut[c + 1]`. The bits of `truths[c + 1]`
    say if it holds above the cut, up to it, and on NaN. The first entries serve the leaves, which
    are their own low children, and must never hold.
    """
    together = max(1, _ABREAST // max(1, points))
    for group in range((trees + together - 1) // together):
        first_tree, end_tree = group * together, min((group + 1) * together, trees)
        for tree in range(first_tree, end_tree):
            for point in range(points):
                reached[tree * points + point] = roots[tree]
        for first in range(0, points, _ABREAST):
            end, going = min(first + _ABREAST, points), 1
            while going:
                going = 0
                for tree in range(first_tree, end_tree):
                    for point in range(first, end):
                        node = reached[tree * points + point]
                        asked = test[node] + 1
                        value = values[point * width + column[asked]]
                        side = int(value <= cut[asked]) + 2 * int(value != value)
                        reached[tree * points + point] = low[node] + (truths[asked] >> side & 1)
                        going |= asked


def descend_from(
    leaves: Longs, trees: int, parent: Longs, depths: Longs, path: Longs, room: int
) -> int:
    """Start `path` with the nodes below the roots on the way to each tree's leaf, depth by depth.

    Returns how many they are. There must be room for a node of each tree at each depth.
    """
    for place in range(room):
        path[place] = NONE
    for tree in range(trees):
        node = leaves[tree]
        for level in range(depths[node] - 1, -1, -1):
            path[level * trees + tree], node = node, parent[node]
    count = 0
    for place in range(room):
        path[count] = path[place]
        count += path[place] != NONE
    return count


def add_doubles(
    trees: Longs, count: int, reached: Longs, points: int, values: Doubles, sums: Doubles
) -> None:
    """Add to each point's sum the values of its leaves in some trees, strictly in order."""
    for index in range(count):
        for point in range(points):
            sums[point] += values[reached[trees[index] * points + point]]


def add_singles(
    trees: Longs, count: int, reached: Longs, points: int, values: Singles, sums: Singles
) -> None:
    """As `add_doubles`, with each sum rounded to single precision."""
    for index in range(count):
        for point in range(points):
            sums[point] += values[reached[trees[index] * points + point]]
