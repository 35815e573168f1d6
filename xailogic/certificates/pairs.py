"""Properties of pairs that hold tree by tree, as under a monotone constraint. No search is needed.

Adding floats never reverses an order, so a score cannot move in a way that none of its trees does.
"""

import numpy as np

from xailogic.certificates.absences import NoPair
from xailogic.certificates.splits import Forest, forest_of
from xailogic.features.space import CellSet


def holds_tree_by_tree(pair: NoPair) -> bool:
    """Whether no tree gives the first instance a leaf that favours a later class."""
    if (body := pair.model.tree_body) is None:
        return False
    forest = forest_of(pair.model, pair.space)
    reading = np.unique(body.trees.tree[np.isin(forest.feature, pair.features)]).tolist()
    for heights in body.levers(pair.clashes):
        ends = (body.trees.upward(heights, join).tolist() for join in (np.maximum, np.minimum))
        highest, lowest = ends
        if any(_falls(pair, forest, forest.roots[tree], highest, lowest) for tree in reading):
            return False
    return True


def _falls(pair: NoPair, forest: Forest, root: int, highest: list[int], lowest: list[int]) -> bool:
    """Walk both instances down one tree. They share their cells of all the other features."""
    axes = pair.space.axes
    waiting: list[tuple[int, int, dict[tuple[int, int], CellSet]]] = [(root, root, {})]
    while waiting:
        *nodes, cells = waiting.pop()
        if highest[nodes[0]] <= lowest[nodes[1]] or not _is_ordered(pair, cells):
            continue
        if not (inner := [side for side in (0, 1) if forest.feature[nodes[side]] >= 0]):
            return True
        side = min(inner, key=nodes.__getitem__)
        feature = forest.feature[node := nodes[side]]
        key = feature, side if feature in pair.features else 0
        own = cells.get(key, axes[feature].everything)
        true = own & forest.holds[node]
        for child, part in ((forest.low[node], own ^ true), (forest.high[node], true)):
            if part:
                nodes[side] = child
                waiting.append((nodes[0], nodes[1], {**cells, key: part}))
    return False


def _is_ordered(pair: NoPair, cells: dict[tuple[int, int], CellSet]) -> bool:
    """Whether the feature can lie in a later cell on the side that the direction names."""
    if not pair.direction:
        return True
    (feature,) = pair.features
    present = pair.space.axes[feature].present
    lower, upper = (cells.get((feature, side), -1) & present for side in (0, 1)[:: pair.direction])
    return 0 < (lower & -lower).bit_length() < upper.bit_length()
