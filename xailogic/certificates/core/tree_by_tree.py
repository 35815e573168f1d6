"""Shows that no pair of instances moves the wrong way, by looking at one tree at a time.

Adding floats never reverses an order, so a score cannot move in a way that none of its trees does.
That settles a model which was trained under a monotone constraint.
"""

from itertools import product

import numpy as np

from xailogic.certificates.core.absences import Absence, NoFall, NoPair
from xailogic.certificates.core.bodies import Array, Sums, Tree
from xailogic.certificates.core.features import CellSet
from xailogic.certificates.core.forest import LEAF, CellForest, Forest, over_cells

_Cells = dict[tuple[int, int], CellSet]
"""The cells that are left, by feature and instance. A feature that both share is the first's."""


def holds(pair: Absence) -> bool:
    """Return whether no tree puts a pair's first instance higher than its second by any ranking."""
    if not isinstance(pair, NoPair) or (found := _rankings(pair)) is None:
        return False
    forest, rankings = found
    _, tested, *_ = trees = over_cells(forest, pair.space)
    roots = forest.roots[np.unique(forest.tree[np.isin(tested, pair.features)])].tolist()
    for heights in (ranking.tolist() for ranking in rankings):
        highest, lowest = forest.upward(heights, max), forest.upward(heights, min)
        if any(_falls(pair, trees, root, highest, lowest) for root in roots):
            return False
    return True


def _rankings(pair: NoPair) -> tuple[Forest, list[Array]] | None:
    """Return the trees, and several *rankings*, each of which gives every leaf a height.

    A pair that the claim rules out has a tree whose first leaf is the higher by some ranking.
    """
    body, sums = pair.model.body, pair.model.sums
    if isinstance(pair, NoFall):
        # An output's own score is the one ranking, if the output depends on it alone.
        if sums is None or sums.link.function == "softmax":
            return None
        return sums.forest, [sums.added(pair.output)]
    if body is None:
        return pair.model.library.clash_rankings(pair.clashes)
    if not isinstance(body, Sums):
        return body.forest, [body.labels if isinstance(body, Tree) else body.added]
    if body.cutoffs is not None:
        bands = product(enumerate(body.cutoffs.labels), repeat=2)
        signs = {1 if i > j else -1 for (i, a), (j, b) in bands if a - b > pair.gap}
        pulls = {(body.cutoffs.output, sign) for sign in signs}
    elif body.link.function == "softmax":
        # Every score bears on how a near tie of two others rounds.
        pulls = set(product(range(len(body.base)), (1, -1)))
    else:
        pulls = {pull for a, b in pair.clashes for pull in ((a, 1), (b, -1))}
    return body.forest, [sign * body.added(score) for score, sign in pulls]


def _falls(pair: NoPair, trees: CellForest, root: int, most: list[int], least: list[int]) -> bool:
    """Walk both instances down one tree, in search of leaves of which the first is higher."""
    _, tested, true_cells, low = trees
    first_box, second_box = pair.boxes
    start = {(feature, 0): cells for feature, cells in first_box.items()}
    start |= {(feature, 1): cells for feature, cells in second_box.items()}
    waiting: list[tuple[int, int, _Cells]] = [(root, root, start)]
    while waiting:
        *nodes, cells = waiting.pop()
        if most[nodes[0]] <= least[nodes[1]] or not _can_be_ordered(pair, cells):
            continue
        if not (inner := [which for which in (0, 1) if tested[nodes[which]] != LEAF]):
            return True
        which = min(inner, key=nodes.__getitem__)
        node, feature = nodes[which], tested[nodes[which]]
        key = feature, which if feature in pair.features else 0
        own = cells.get(key, pair.space.axes[feature].everything)
        for side, part in enumerate((own & ~true_cells[node], own & true_cells[node])):
            if part:
                nodes[which] = low[node] + side
                waiting.append((nodes[0], nodes[1], {**cells, key: part}))
    return False


def _can_be_ordered(pair: NoPair, cells: _Cells) -> bool:
    """Return whether the feature can lie in a later cell where the direction says it must."""
    if not pair.direction:
        return True
    (feature,) = pair.features
    present = pair.space.axes[feature].present
    first, second = (cells.get((feature, which), present) & present for which in (0, 1))
    lower, upper = (first, second) if pair.direction > 0 else (second, first)
    return 0 < (lower & -lower).bit_length() < upper.bit_length()
