"""Prediction: the leaves that points reach, and the sums of those leaves.

These loops take their arrays as arguments, and use nothing of `Memory`. Tables are flat, row by
row.
"""

from xailogic.kernel.memory import NONE, Doubles, Longs, Singles

_GROUP_SIZE = 16
"""This many walks are interleaved, so that the processor overlaps their steps."""
_SHORT_RANGE = 16
TASK_SIZE = 5
"""How many numbers describe one task on the stack of `add_along`."""


def add_parities(
    values: Doubles, points: int, width: int, count: int, read: Longs, starts: Longs, cuts: Doubles
) -> None:
    """Fill in the last `count` of each point's `width` values, for conditions with several cuts.

    Such a condition depends on whether an odd number of its cuts lie below a value. That parity
    becomes a value of its own, so that `walk` needs one comparison for any condition. Parity `i`
    reads column `read[i]`, and has the cuts from `starts[i]` up to `starts[i + 1]`. NaN stays NaN.
    """
    for point in range(points):
        for index in range(count):
            value = values[point * width + read[index]]
            passed = _cuts_below(cuts, starts[index], starts[index + 1], value)
            is_nan = value != value
            values[(point + 1) * width - count + index] = value if is_nan else passed & 1


def _cuts_below(cuts: Doubles, first: int, end: int, value: float) -> int:
    """Count the cuts of an increasing range that lie below a value."""
    low = first
    # Bisect a long range. A short one is quicker to count through, with no branch.
    while end - low > _SHORT_RANGE:
        middle = (low + end) // 2
        if cuts[middle] < value:
            low = middle + 1
        else:
            end = middle
    count = low - first
    for place in range(low, end):
        count += cuts[place] < value
    return count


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
    """Write each point's leaf in each tree to `reached`, which has a row for each tree.

    A node with condition `c` compares the point's value in column `column[c + 1]` with `cut[c +
    1]`. Bits 0, 1 and 2 of `truths[c + 1]` say whether it holds above the cut, up to the cut, and
    on NaN. A leaf has condition -1, which must never hold, and is its own `low` child. So a walk
    that has arrived stays where it is, while the others in its group go on.
    """
    trees_at_once = max(1, _GROUP_SIZE // max(1, points))
    for group in range((trees + trees_at_once - 1) // trees_at_once):
        first_tree, end_tree = group * trees_at_once, min((group + 1) * trees_at_once, trees)
        for tree in range(first_tree, end_tree):
            for point in range(points):
                reached[tree * points + point] = roots[tree]
        for first in range(0, points, _GROUP_SIZE):
            end, any_walking = min(first + _GROUP_SIZE, points), 1
            while any_walking:
                any_walking = 0
                for tree in range(first_tree, end_tree):
                    for point in range(first, end):
                        node = reached[tree * points + point]
                        condition = test[node] + 1
                        value = values[point * width + column[condition]]
                        side = int(value <= cut[condition]) + 2 * int(value != value)
                        reached[tree * points + point] = low[node] + (truths[condition] >> side & 1)
                        any_walking |= condition


def add_credit(
    reached: Longs,
    trees: int,
    point: int,
    points: int,
    parent: Longs,
    test: Longs,
    feature: Longs,
    support: Doubles,
    credit: Doubles,
) -> None:
    """Add up, by feature, the `support` of each step on one point's way to its leaves.

    `reached` is what `walk` wrote. Node `n` tests the feature `feature[test[n]]`.
    """
    for tree in range(trees):
        node = reached[tree * points + point]
        while parent[node] != NONE:
            credit[feature[test[parent[node]]]] += support[node]
            node = parent[node]


def add_doubles(
    chosen: Longs, count: int, reached: Longs, points: int, values: Doubles, sums: Doubles
) -> None:
    """Add to each point's sum the values of its leaves in the `count` trees of `chosen`.

    The trees are added strictly in order, so that the rounding is that of the model's library.
    """
    for index in range(count):
        for point in range(points):
            sums[point] += values[reached[chosen[index] * points + point]]


def add_singles(
    chosen: Longs, count: int, reached: Longs, points: int, values: Singles, sums: Singles
) -> None:
    """Do as `add_doubles` does, rounding to single precision after each addition."""
    for index in range(count):
        for point in range(points):
            sums[point] += values[reached[chosen[index] * points + point]]


def add_along(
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
    starts: Longs,
    flips: Longs,
    cells: int,
    order: Longs,
    stack: Longs,
    in_singles: int,
    single_addend: Singles,
    singles: Singles,
    double_addend: Doubles,
    doubles: Doubles,
) -> None:
    """Add up the leaves of each point with one feature moved to each of its `cells` cells.

    The arguments up to `width` are those of `walk`. Condition `c` on that feature starts false, and
    changes its truth at each of the cells `flips[starts[c]:starts[c + 1]]`. Other conditions have
    no flips. The sums are `singles` or `doubles`, with a row for each point. Trees are added in
    order.

    All the points go down a tree together. A *task* is a node, with a range of `order`, which lists
    the points, and a range of cells. A test of the moved feature divides the cells, and any other
    test divides the points. `stack` needs room for a task for each cell and each level of a tree.
    """
    for tree in range(trees):
        top = _push_task(stack, 0, roots[tree], 0, points, 0, cells)
        while top:
            top -= TASK_SIZE
            node, first, end = stack[top], stack[top + 1], stack[top + 2]
            first_cell, end_cell, condition = stack[top + 3], stack[top + 4], test[node]
            if low[node] == node:
                for index in range(first, end):
                    row = order[index] * cells
                    if in_singles:
                        for place in range(row + first_cell, row + end_cell):
                            singles[place] += single_addend[node]
                    else:
                        for place in range(row + first_cell, row + end_cell):
                            doubles[place] += double_addend[node]
            elif starts[condition] < starts[condition + 1]:
                holds = 0
                for flip in range(starts[condition], starts[condition + 1]):
                    cell = min(max(flips[flip], first_cell), end_cell)
                    top = _push_task(stack, top, low[node] + holds, first, end, first_cell, cell)
                    first_cell, holds = cell, 1 - holds
                top = _push_task(stack, top, low[node] + holds, first, end, first_cell, end_cell)
            else:
                # Move the points on which the test fails to the front, without a branch. Reordering
                # is safe, since a waiting task has either all of these points or none of them.
                read, level = column[condition + 1], cut[condition + 1]
                middle, fails = first, ~truths[condition + 1]
                for index in range(first, end):
                    point = order[index]
                    value = values[point * width + read]
                    order[index] = order[middle]
                    order[middle] = point
                    middle += fails >> (int(value <= level) + 2 * int(value != value)) & 1
                top = _push_task(stack, top, low[node], first, middle, first_cell, end_cell)
                top = _push_task(stack, top, low[node] + 1, middle, end, first_cell, end_cell)


def _push_task(
    stack: Longs, top: int, node: int, first: int, end: int, first_cell: int, end_cell: int
) -> int:
    """Put a task on the stack, unless it has no point or no cell, and return the new top."""
    if first == end or first_cell == end_cell:
        return top
    stack[top], stack[top + 1], stack[top + 2] = node, first, end
    stack[top + 3], stack[top + 4] = first_cell, end_cell
    return top + TASK_SIZE
