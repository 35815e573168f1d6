"""A model's classes and the background knowledge, as events whose chances can be bounded.

An *event* is a property of an instance, and its *chance* is the share of a box in which it holds
(see `events`).
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.counting.boxes import NO_SPLIT, Boxes, Grid, Leaf, SumOfTrees
from xailogic.counting.effort import TooHard
from xailogic.counting.events import (
    ALLOWANCE,
    Chance,
    Event,
    conjunction,
    disjunction,
    negation,
    reaching,
    unknown,
)
from xailogic.counting.relations import admitted_cells
from xailogic.counting.unfolding import Wanted, as_sum
from xailogic.encode.knowledge import Knowledge, evaluate
from xailogic.features.conditions import Condition
from xailogic.features.space import CellSet, Space, members
from xailogic.kernel import extension
from xailogic.models.combinations.separable import Separable
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.model import Model
from xailogic.models.sums import Inequality, TreeSum
from xailogic.models.sums.tree_sum import TERM_BITS
from xailogic.models.trees import LEAF
from xailogic.solvers.deadline import Deadline

_MOST_LEAVES_UNCOMPILED = 1_000
"""Without the compiled kernel, one box of a larger model would overrun the deadline."""
_DEVIATIONS = (32, 16, 11, 8, 6, 4.5, 3.5, 2.8, 2.2, 1.7, 1.3, 1)
"""How many standard deviations above their means a separable inequality's sums are tried."""


def has_class(grid: Grid, space: Space, wanted: Wanted, deadline: Deadline) -> Event:
    """Return the event that a model gives a wanted class. It is unknown unless made of trees."""
    model, classes = as_sum(wanted)
    if not isinstance(model.inner.body, TreeSum | SeparableForest):
        return unknown
    if extension.PROBLEM and len(model.inner.body.trees.leaves) > _MOST_LEAVES_UNCOMPILED:
        return unknown
    return _ClassEvent(grid, space, model, classes, deadline)


class _ClassEvent:
    """The event that an ensemble gives one of some classes."""

    def __init__(
        self, grid: Grid, space: Space, model: Model, classes: Collection[int], deadline: Deadline
    ) -> None:
        body = model.inner.body
        assert isinstance(body, TreeSum | SeparableForest)
        self._grid, self._space, self._deadline = grid, space, deadline
        self._model, self._body, self._classes = model, body, list(classes)
        self._paths = _leaf_paths(model, body, space, deadline)
        others = set(range(len(model.classes))) - set(classes)
        inequality = cache(self._inequality)

        def some_way(labels: Collection[int]) -> Event:
            ways = body.ways(labels) if labels else []
            return disjunction([conjunction(list(map(inequality, way.needs))) for way in ways])

        # A separable inequality only has an upper bound, so it takes the other classes' for a
        # lower one. Otherwise the side with fewer classes has fewer inequalities.
        if isinstance(body, SeparableForest):
            self._descriptions = [some_way(classes), negation(some_way(others))]
        elif len(classes) <= len(others):
            self._descriptions = [some_way(classes)]
        else:
            self._descriptions = [negation(some_way(others))]

    def __call__(self, boxes: Boxes) -> Chance:
        """Take the best bounds of the descriptions, and leave near ties to the model itself."""
        low, high, split = unknown(boxes)
        for description in self._descriptions:
            chance = description(boxes)
            low, high = np.maximum(low, chance.low), np.minimum(high, chance.high)
            split = np.where(split == NO_SPLIT, chance.split, split)
        near_ties = np.flatnonzero((split == NO_SPLIT) & (low < 1) & (high > 0))
        if len(near_ties):
            _, split[near_ties] = self._every_tree.measure(boxes[near_ties])
            constant = near_ties[split[near_ties] == NO_SPLIT]
            low[constant] = high[constant] = np.isin(self._labels(boxes[constant]), self._classes)
        return Chance.of(low, high, split)

    def _labels(self, boxes: Boxes) -> Ints:
        """Return the class of one instance of each box."""
        points = np.empty((len(boxes), len(self._space)))
        for row, box in enumerate(boxes):
            cells = [next(members(allowed)) for allowed in self._grid.cells(box)]
            points[row] = self._space.point(np.array(cells))
        return self._model.inner.decide(points)

    @cached_property
    def _every_tree(self) -> SumOfTrees:
        """A sum that has a split to offer until a box reaches one leaf of every tree."""
        leaves = [[Leaf(path, 0) for path in tree_paths.values()] for tree_paths in self._paths]
        return SumOfTrees(self._grid, leaves)

    def _trees(self, trees: Ints, weights: Array) -> list[list[Leaf]]:
        """Return the leaves of some trees, given a weight for every node."""
        self._deadline.check()
        return [
            [Leaf(path, int(weights[node])) for node, path in self._paths[tree].items()]
            for tree in trees.tolist()
        ]

    def _inequality(self, need: Inequality) -> Event:
        """Return the event that one inequality between the model's scores holds."""
        if isinstance(self._body, TreeSum):
            rounded = self._body.comparison(need, TERM_BITS)
            trees = self._trees(rounded.trees, rounded.weights)
            return reaching(self._grid, trees, rounded.bound, rounded.sure)
        separable = self._body.separable(need, TERM_BITS)
        sums = [SumOfTrees(self._grid, self._trees(a.trees, a.weights)) for a in separable.addends]
        return lambda boxes: _separable_chance(separable, sums, boxes)


def _separable_chance(separable: Separable, sums: Sequence[SumOfTrees], boxes: Boxes) -> Chance:
    """Bound from above the chance of an inequality that rises with each of several sums.

    If it fails with every sum k deviations above its mean, then it needs some sum to lie higher
    still. By Cantelli's inequality, each does with a chance of at most 1 / (1 + k²).
    """
    low, high, split = unknown(boxes)
    if not len(boxes):
        return Chance(low, high, split)
    moments, splits = zip(*(total.measure(boxes) for total in sums), strict=True)
    least, most, _, mean, _, variance = np.array(moments).transpose(1, 2, 0)
    for deviations in reversed(_DEVIATIONS):
        raised = np.minimum(least + np.ceil(mean + deviations * np.sqrt(variance)), most)
        tail = len(sums) / (1 + deviations**2) + ALLOWANCE
        high[~separable.possible(raised.astype(np.int64))] = min(tail, 1)
    high[~separable.possible(most.astype(np.int64))] = 0
    widest = np.full(len(boxes), -np.inf)
    for addend, sum_moments, sum_split in zip(separable.addends, moments, splits, strict=True):
        spread = addend.gain(sum_moments.most.astype(np.int64)) - addend.gain(
            sum_moments.least.astype(np.int64)
        )
        better = (sum_split != NO_SPLIT) & (spread > widest)
        split[better], widest[better] = sum_split[better], spread[better]
    return Chance.of(low, high, split)


def _leaf_paths(
    model: Model, body: TreeSum | SeparableForest, space: Space, deadline: Deadline
) -> list[dict[int, Mapping[int, CellSet]]]:
    """For each tree, map each leaf that an instance reaches to the cells that its path allows."""
    tests, lows = body.trees.test.tolist(), body.trees.low.tolist()
    passing = [(c.feature, space.axes[c.feature].cells(c)) for c in model.inner.conditions]
    by_tree = []
    for root in body.trees.roots.tolist():
        deadline.check()
        leaves: dict[int, Mapping[int, CellSet]] = {}
        waiting: list[tuple[int, dict[int, CellSet]]] = [(root, {})]
        while waiting:
            node, path = waiting.pop()
            if tests[node] == LEAF:
                leaves[node] = path
                continue
            feature, cells = passing[tests[node]]
            allowed = path.get(feature, space.axes[feature].everything)
            for child, left in ((lows[node], allowed & ~cells), (lows[node] + 1, allowed & cells)):
                if left:
                    waiting.append((child, path | {feature: left}))
        by_tree.append(leaves)
    return by_tree


def admissible(grid: Grid, knowledge: Knowledge, deadline: Deadline) -> list[Event]:
    """Return the events that together say that an instance keeps the knowledge across features."""
    axes = knowledge.space.axes

    def holds(test: object) -> Event:
        assert isinstance(test, Condition)
        return within(grid, test.feature, axes[test.feature].cells(test))

    events = [
        evaluate(part, holds, negation, conjunction, disjunction)
        for part in knowledge.tangled
        if part not in knowledge.relational
    ]
    try:
        tables = admitted_cells(knowledge, deadline)
    except TooHard:
        return [*events, unknown]
    return events + [reaching(grid, [table], 1) for table in tables]


def within(grid: Grid, feature: int, cells: CellSet) -> Event:
    """Return the event that a feature lies in some cells."""
    weights = [cells >> cell & 1 for cell in range(grid.sizes[feature])]
    return reaching(grid, [stump(feature, weights)], 1)


def stump(feature: int, weights: Iterable[int]) -> list[Leaf]:
    """Return the tree that reads one feature, and gives each of its cells a weight."""
    cells: dict[int, CellSet] = {}
    for cell, weight in enumerate(weights):
        cells[weight] = cells.get(weight, 0) | 1 << cell
    return [Leaf({feature: cell_set}, weight) for weight, cell_set in cells.items()]
