"""The range, mean and variance of a sum of trees on a random point of a box.

`counting/` turns these into bounds on the share of a box in which the sum reaches a level. The
point takes each feature's cell uniformly and independently, so the chance of a leaf is a product
over the features on its path, and two leaves are correlated only through features that they share.

A *box* is a bit vector of cells, in which each feature starts a new word. A *literal* says that one
feature lies in a set of cells, and a leaf is a conjunction of literals about different features. A
literal is *open* in a box if it holds on some of the box's cells and not on all. An *occurrence* is
an open literal of a leaf that the box reaches.

The range is computed in integers. The *excess* is the sum less the least that it can be. Its mean
and its variance are floats, so each is returned as an interval that allows for rounding.
"""

from __future__ import annotations

import math

from xailogic.kernel.bits import lowest_bit
from xailogic.kernel.memory import NONE, Doubles, Longs, Words

MOMENT_COUNT = 6
"""A box gets its least and greatest sum, then intervals for its mean excess and its variance."""
_ROUNDING = 2.0**-26
"""A bound on the relative error of a chain of float operations. It allows for 2**26 of them."""
_NEGLIGIBLE = 1e-100
"""A leaf with a smaller chance is left out of covariances, where the allowance covers it."""
_MOST_PAIRS = 1 << 25
"""With more pairs of occurrences than this, the variance is only bounded from above."""
_INTERACTION = 0.3
"""How much the spread of a literal's own leaves counts towards splitting on it."""


class LeafTable:
    """A sum of trees as a table of leaves, with room to work on one box."""

    # The sum, written by the caller. An array of starts has one more entry, for the last end.
    feature_total: int
    tree_total: int
    feature_words: Longs
    """Where each feature's words start in a box."""
    feature_literals: Longs
    """Where each feature's literals start. Literals are numbered feature by feature."""
    feature_occurrences: Longs
    """Where each feature's room starts in the arrays of occurrences."""
    literal_feature: Longs
    literal_words: Longs
    """Where each literal's words start in `literal_cells`."""
    literal_cells: Words
    tree_leaves: Longs
    """Where each tree's leaves start."""
    leaf_weight: Longs
    leaf_paths: Longs
    """Where each leaf's literals start in `path_literals`."""
    path_literals: Longs

    # What is known of the current box.
    feature_size: Doubles
    """How many cells each feature has in the box."""
    occurrence_ends: Longs
    """Where each feature's occurrences end. They are in the order of their trees."""
    occurrence_leaf: Longs
    occurrence_literal: Longs
    literal_chance: Doubles
    literal_rarity: Doubles
    """One over each open literal's chance."""
    literal_pull: Doubles
    """The total `leaf_pull` of the leaves in which each literal occurs."""
    literal_spread: Doubles
    """What those leaves add to the variances of their trees."""
    leaf_chance: Doubles
    """The chance of each leaf, or `NONE` if the box does not reach it."""
    leaf_pull: Doubles
    """Each leaf's chance, times the amount by which its weight exceeds its tree's mean."""
    leaf_given: Doubles
    """Each leaf's pull, given that the point reaches one leaf of another tree."""
    cell_effect: Doubles
    """For one feature, how the mean depends on its cell."""


def measure_boxes(
    table: LeafTable, boxes: Words, count: int, moments: Doubles, splits: Longs
) -> None:
    """Write the moments of each of `count` boxes, and the literal on which to split it.

    That literal is `NONE` if the box reaches only one leaf of each tree.
    """
    for index in range(count):
        box, row = index * table.feature_words[table.feature_total], index * MOMENT_COUNT
        _weigh_literals(table, boxes, box)
        least, width, excess, variance, deviations = 0, 0, 0.0, 0.0, 0.0
        for tree in range(table.tree_total):
            lightest, heaviest = _weigh_leaves(table, tree)
            own_excess, own_variance = _centre_leaves(table, tree, lightest)
            least += lightest
            width += heaviest - lightest
            excess += own_excess
            variance += own_variance
            deviations += math.sqrt(own_variance)
        slack = _ROUNDING * width
        moments[row], moments[row + 1] = least, least + width
        moments[row + 2], moments[row + 3] = excess - slack, excess + slack
        if _pair_count(table) > _MOST_PAIRS:
            # Minkowski's inequality: the deviation of a sum is at most the sum of the deviations.
            moments[row + 4], moments[row + 5] = 0.0, deviations * deviations + slack * width
        else:
            covariance, magnitude = _covariances(table, boxes, box)
            error = slack * width + 2 * _ROUNDING * magnitude
            moments[row + 4] = variance + 2 * covariance - error
            moments[row + 5] = variance + 2 * covariance + error
        splits[index] = _most_telling_literal(table, boxes, box)


def _weigh_literals(table: LeafTable, boxes: Words, box: int) -> None:
    """Work out the chance of each literal in a box, and forget the last box's occurrences."""
    for feature in range(table.feature_total):
        first = box + table.feature_words[feature]
        words = table.feature_words[feature + 1] - table.feature_words[feature]
        size = 0
        for word in range(words):
            size += boxes[first + word].bit_count()
        table.feature_size[feature] = size
        table.occurrence_ends[feature] = table.feature_occurrences[feature]
        for literal in range(table.feature_literals[feature], table.feature_literals[feature + 1]):
            cells, inside = table.literal_words[literal], 0
            for word in range(words):
                inside += (boxes[first + word] & table.literal_cells[cells + word]).bit_count()
            table.literal_chance[literal] = inside / size
            table.literal_rarity[literal] = size / max(inside, 1)
            table.literal_pull[literal], table.literal_spread[literal] = 0.0, NONE


def _weigh_leaves(table: LeafTable, tree: int) -> tuple[int, int]:
    """Work out the chance of each leaf of a tree. Return the least and greatest weight reached."""
    lightest, heaviest = 1 << 62, -(1 << 62)
    for leaf in range(table.tree_leaves[tree], table.tree_leaves[tree + 1]):
        chance = 1.0
        for step in range(table.leaf_paths[leaf], table.leaf_paths[leaf + 1]):
            factor = table.literal_chance[table.path_literals[step]]
            if factor == 0:
                chance = NONE
                break
            chance *= factor
        table.leaf_chance[leaf] = chance
        if chance != NONE:
            lightest = min(lightest, table.leaf_weight[leaf])
            heaviest = max(heaviest, table.leaf_weight[leaf])
    return lightest, heaviest


def _centre_leaves(table: LeafTable, tree: int, lightest: int) -> tuple[float, float]:
    """Record a tree's pulls and occurrences. Return its mean less `lightest`, and its variance."""
    excess, variance = 0.0, 0.0
    for leaf in range(table.tree_leaves[tree], table.tree_leaves[tree + 1]):
        if table.leaf_chance[leaf] != NONE:
            excess += table.leaf_chance[leaf] * (table.leaf_weight[leaf] - lightest)
    for leaf in range(table.tree_leaves[tree], table.tree_leaves[tree + 1]):
        if table.leaf_chance[leaf] == NONE:
            continue
        deviation = (table.leaf_weight[leaf] - lightest) - excess
        pull = table.leaf_chance[leaf] * deviation
        table.leaf_pull[leaf], table.leaf_given[leaf] = pull, pull
        variance += pull * deviation
        for step in range(table.leaf_paths[leaf], table.leaf_paths[leaf + 1]):
            literal = table.path_literals[step]
            if table.literal_chance[literal] == 1:
                continue
            table.literal_pull[literal] += pull
            spread = max(table.literal_spread[literal], 0.0)
            table.literal_spread[literal] = spread + pull * deviation
            if table.leaf_chance[leaf] > _NEGLIGIBLE:
                feature = table.literal_feature[literal]
                place = table.occurrence_ends[feature]
                table.occurrence_leaf[place], table.occurrence_literal[place] = leaf, literal
                table.occurrence_ends[feature] = place + 1
    return excess, variance


def _pair_count(table: LeafTable) -> int:
    """Return about how many pairs of occurrences share a feature."""
    pairs = 0
    for feature in range(table.feature_total):
        count = table.occurrence_ends[feature] - table.feature_occurrences[feature]
        pairs += count * count // 2
    return pairs


def _covariances(table: LeafTable, boxes: Words, box: int) -> tuple[float, float]:
    """Return the total covariance of all pairs of trees, and the total magnitude of its terms.

    A tree's covariance with the earlier ones is the sum, over its leaves, of the leaf's pull times
    the change that reaching it makes to their mean.
    """
    covariance, magnitude = 0.0, 0.0
    for tree in range(1, table.tree_total):
        first_leaf = table.tree_leaves[tree]
        for leaf in range(first_leaf, table.tree_leaves[tree + 1]):
            if table.leaf_chance[leaf] <= _NEGLIGIBLE:
                continue
            for step in range(table.leaf_paths[leaf], table.leaf_paths[leaf + 1]):
                literal = table.path_literals[step]
                if table.literal_chance[literal] < 1:
                    change, size = _condition_on(table, boxes, box, literal, first_leaf)
                    covariance += table.leaf_pull[leaf] * change
                    magnitude += abs(table.leaf_pull[leaf]) * size
            for step in range(table.leaf_paths[leaf], table.leaf_paths[leaf + 1]):
                literal = table.path_literals[step]
                if table.literal_chance[literal] < 1:
                    _forget_condition(table, table.literal_feature[literal], first_leaf)
    return covariance, magnitude


def _condition_on(
    table: LeafTable, boxes: Words, box: int, literal: int, end_leaf: int
) -> tuple[float, float]:
    """Update `leaf_given`, for the leaves before `end_leaf`, on learning that a literal holds.

    Return the total change, and the total magnitude of the numbers that went into it.
    """
    feature, cells = table.literal_feature[literal], table.literal_words[literal]
    first = box + table.feature_words[feature]
    words = table.feature_words[feature + 1] - table.feature_words[feature]
    first_word = boxes[first] & table.literal_cells[cells]
    share_of_cell = table.literal_rarity[literal] / table.feature_size[feature]
    change, magnitude = 0.0, 0.0
    for place in range(table.feature_occurrences[feature], table.occurrence_ends[feature]):
        leaf, other = table.occurrence_leaf[place], table.occurrence_literal[place]
        if leaf >= end_leaf:
            break
        others = table.literal_words[other]
        shared = (first_word & table.literal_cells[others]).bit_count()
        for word in range(1, words):
            both = table.literal_cells[cells + word] & table.literal_cells[others + word]
            shared += (boxes[first + word] & both).bit_count()
        before = table.leaf_given[leaf]
        after = before * (shared * share_of_cell * table.literal_rarity[other])
        table.leaf_given[leaf] = after
        change += after - before
        magnitude += abs(after + before)
    return change, magnitude


def _forget_condition(table: LeafTable, feature: int, end_leaf: int) -> None:
    """Undo `_condition_on` for the leaves that read a feature."""
    for place in range(table.feature_occurrences[feature], table.occurrence_ends[feature]):
        leaf = table.occurrence_leaf[place]
        if leaf >= end_leaf:
            break
        table.leaf_given[leaf] = table.leaf_pull[leaf]


def _most_telling_literal(table: LeafTable, boxes: Words, box: int) -> int:
    """Return the occurring literal that explains the most variance, or `NONE` if none occurs.

    A literal that matters only together with others explains none by itself, so the spread of its
    own leaves counts a little too.
    """
    best, best_score = NONE, -1.0
    for feature in range(table.feature_total):
        first, end = table.feature_literals[feature], table.feature_literals[feature + 1]
        words = table.feature_words[feature + 1] - table.feature_words[feature]
        for cell in range(64 * words):
            table.cell_effect[cell] = 0.0
        mean = 0.0
        for literal in range(first, end):
            if table.literal_spread[literal] != NONE:
                mean += table.literal_pull[literal]
                effect = table.literal_pull[literal] * table.literal_rarity[literal]
                _add_effect(table, boxes, box, literal, effect)
        for literal in range(first, end):
            if table.literal_spread[literal] != NONE:
                chance = table.literal_chance[literal]
                total = _add_effect(table, boxes, box, literal, 0.0)
                covariance = total / table.feature_size[feature] - chance * mean
                score = covariance * covariance / (chance * (1 - chance))
                score += _INTERACTION * table.literal_spread[literal] * (1 - chance)
                if score > best_score:
                    best, best_score = literal, score
    return best


def _add_effect(table: LeafTable, boxes: Words, box: int, literal: int, effect: float) -> float:
    """Add to the effect of each cell that a literal has in a box, and return their total effect."""
    feature, total = table.literal_feature[literal], 0.0
    first = table.feature_words[feature]
    for word in range(table.feature_words[feature + 1] - first):
        cells = boxes[box + first + word] & table.literal_cells[table.literal_words[literal] + word]
        while cells:
            cell = 64 * word + lowest_bit(cells)
            table.cell_effect[cell] += effect
            total += table.cell_effect[cell]
            cells &= cells - 1
    return total
