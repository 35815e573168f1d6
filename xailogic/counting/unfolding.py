"""A sum of trees as one decision tree, exact in the model's own arithmetic.

The space is split along the trees' own tests until bounds on the sums settle the class of each box.
Many boxes are split at once, each as the row of leaves that it can still reach.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from xailogic.arrays import Bools, Ints
from xailogic.counting.effort import Effort, TooHard
from xailogic.features.conditions import Condition
from xailogic.features.space import CellSet, Space
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.model import Model
from xailogic.models.sums import Inequality, TreeSum, Vote
from xailogic.models.trees import LEAF, DecisionTree, Trees
from xailogic.solvers.deadline import Deadline

_BITS = 29
_PLACE_BITS = 24
"""A leaf's place is kept in the low bits of its weight, so that a maximum says where it was."""
_FAR = 1 << 60
_BATCH = 1 << 20
"""About how many leaves of all boxes are handled at once."""
_LARGEST_TABLE = 1 << 28
_PROBES = 64
_MARGIN = 2


class Wanted(NamedTuple):
    """That a model gives one of some classes."""

    model: Model
    classes: Collection[int]


def one_tree(
    wanted: Sequence[Wanted],
    space: Space,
    deadline: Deadline,
    effort: Effort,
    box: Sequence[CellSet] | None = None,
) -> Model:
    """A tree that gives 1 where all are as wanted and 0 elsewhere, in a box.

    Each of the models is a single tree or a sum of floats.
    """
    splitter = _Splitter(wanted, space, box or [axis.everything for axis in space.axes])
    width, count = splitter.width, 1
    most = min(effort.nodes, effort.visits // splitter.work)
    if _looks_larger(splitter, _MARGIN * most):
        raise TooHard("the sum of trees has too many boxes")
    waiting = [(np.zeros(1, np.int64), np.ones((1, width), bool))]
    made: list[Ints] = []
    while waiting:
        deadline.check()
        nodes, reached = waiting.pop()
        label, test = splitter.judge(reached)
        split = test != LEAF
        low = count + 2 * (split.cumsum() - 1)
        made.append(np.stack([nodes, test, low, label]))
        if (count := count + 2 * int(split.sum())) > most:
            raise TooHard("the sum of trees has too many boxes")
        nodes = np.concatenate([low[split], low[split] + 1])
        reached, step = splitter.halves(reached[split], test[split]), 1 + _BATCH // width
        waiting += [
            (nodes[i : i + step], reached[i : i + step]) for i in range(0, len(nodes), step)
        ]
    table = np.concatenate(made, axis=1)
    _, test, low, label = table[:, table[0].argsort()]
    trees, old = Trees.build(np.zeros(1, np.int64), test, low, low + 1)
    return Model(
        wanted[0].model.features, (0, 1), splitter.conditions, DecisionTree(trees, label[old])
    )


def _looks_larger(splitter: "_Splitter", nodes: int) -> bool:
    """By Knuth's estimate of a search tree's size from random descents, which is mostly too low."""
    rng, reached = np.random.default_rng(0), np.ones((_PROBES, splitter.width), bool)
    estimate, share = 0.0, 1 / _PROBES
    while len(reached) and (estimate := estimate + share * len(reached)) <= nodes:
        _, test = splitter.judge(reached)
        going = np.flatnonzero(test != LEAF)
        sides = np.arange(len(going)) + len(going) * rng.integers(2, size=len(going))
        reached, share = splitter.halves(reached[going], test[going])[sides], 2 * share
    return estimate > nodes


class _Splitter:
    """Several sums side by side: a box is one row over the leaves of them all."""

    def __init__(self, wanted: Sequence[Wanted], space: Space, box: Sequence[CellSet]) -> None:
        self._sums = [_Sum(_as_sum(part), space, box) for part in wanted]
        self.conditions = tuple(c for model, _ in wanted for c in model.conditions)
        self._firsts = np.cumsum([0, *(len(model.conditions) for model, _ in wanted)])
        *self._ends, self.width = np.cumsum([len(part.leaves) for part in self._sums]).tolist()
        self.work = sum(part.work for part in self._sums)
        self._compatible = cache(self._meeting)

    def _meeting(self, test: int) -> Bools:
        return np.hstack([part.meeting(self.conditions[test]) for part in self._sums])

    def halves(self, reached: Bools, tests: Ints) -> Bools:
        """The boxes where each one's test is false, followed by those where it is true."""
        if not len(tests):
            return reached
        distinct, which = np.unique(tests, return_inverse=True)
        sides = np.stack([self._compatible(test) for test in distinct.tolist()], axis=1)
        return np.concatenate([reached & side[which] for side in sides])

    def judge(self, reached: Bools) -> tuple[Ints, Ints]:
        """For each box, whether all are as wanted, or the condition to split it on."""
        refuted, tests = np.zeros(len(reached), bool), np.full(len(reached), LEAF)
        shares = np.split(reached, self._ends, axis=1)
        for part, own, first in zip(self._sums, shares, self._firsts, strict=False):
            wanted, test = part.judge(own)
            refuted |= (test == LEAF) & (wanted == 0)
            tests = np.where((tests == LEAF) & (test != LEAF), first + test, tests)
        return (~refuted).astype(np.int64), np.where(refuted, LEAF, tests)


def _as_sum(wanted: Wanted) -> Wanted:
    model, classes = wanted
    if not model.body.is_one_tree:
        return wanted
    tree = cast(DecisionTree, model.body)
    votes = np.where(np.isin(tree.label, list(classes)), 1, -1).astype(object)
    return Wanted(replace(model, classes=(0, 1), body=Vote(tree.trees, "rf", votes, (1,))), {1})


class _Test(NamedTuple):
    """An inequality as some sums, each with its trees and weights, and tests on rows of those."""

    sums: list[tuple[Ints, Ints]]
    possible: Callable[[Ints], Bools]
    sure: Callable[[Ints], Bools]
    """It only guides the choice of a split."""


def _test(body: TreeSum | SeparableForest, need: Inequality) -> _Test:
    if isinstance(body, TreeSum):
        own = body.comparison(need, _BITS)
        sums = [(own.trees, own.weights)]
        return _Test(sums, lambda s: s[:, 0] >= own.bound, lambda s: s[:, 0] >= own.sure)
    separable, every = body.separable(need, _BITS), np.arange(len(body.trees))
    sums = [(every, addend.weights) for addend in separable.addends]
    return _Test(sums, separable.possible, separable.possible)


class _Ranked:
    """Some trees' leaves in the order of their weights, as a table with a column for each tree.

    A maximum over small ranks, along the table's rows, is many times faster than one over each
    tree's own run of weights. A short column repeats its last leaf.
    """

    def __init__(self, places: Ints, owners: Ints, weights: Ints) -> None:
        self.size = len(places)
        _, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
        slots = np.arange(sizes.max(initial=1))[:, None]
        table = np.lexsort([places, weights, owners])[starts + np.minimum(slots, sizes - 1)]
        self._places = places[table]
        self._ranks = (slots + 1).astype(np.min_scalar_type(len(slots)))[..., None]
        marked = (weights[table] << _PLACE_BITS) + self._places
        # The rank 0 stands for a tree in which no leaf is reached.
        self._rising = np.insert(marked, 0, -_FAR, axis=0).T.ravel()
        self._falling = np.insert(marked[::-1], 0, _FAR, axis=0).T.ravel()
        self._columns = np.arange(len(starts))[:, None] * (len(slots) + 1)

    def extremes(self, by_leaf: Bools) -> Ints:
        """For each tree and box, the greatest weight that it reaches; and below that, the least."""
        reached = by_leaf[self._places].view(np.uint8)
        last, first = ((own * self._ranks).max(axis=0) for own in (reached, reached[::-1]))
        most = self._rising.take(last + self._columns)
        return np.stack([most, self._falling.take(first + self._columns)])


class _Sum:
    """One sum of trees, on the leaves that can be reached in a box."""

    def __init__(self, wanted: Wanted, space: Space, box: Sequence[CellSet]) -> None:
        self._model, self._space, self._classes = wanted.model, space, list(wanted.classes)
        self._body = body = cast(TreeSum | SeparableForest, wanted.model.body)
        trees = body.trees
        if len(trees.test) * int(space.offsets[-1]) > _LARGEST_TABLE:
            raise TooHard("the sum of trees is too large to unfold")
        cells = self._cells_at_leaves(box)
        live = np.logical_or.reduceat(cells, space.offsets[:-1], axis=1).all(axis=1)
        self.leaves, self._cells = trees.leaves[live], cells[live]
        owner = trees.tree[self.leaves]
        self._starts = np.searchsorted(owner, np.arange(len(trees)))
        self._ways = body.ways()
        needs = dict.fromkeys(need for way in self._ways for need in way.needs)
        self._tests = {need: _test(body, need) for need in needs}
        self._sums = {
            need: [self._ranked(*own) for own in test.sums] for need, test in self._tests.items()
        }
        self.work = 1 + sum(own.size for sums in self._sums.values() for own in sums)
        """The leaves that are looked at for each box."""

    def _ranked(self, trees: Ints, weights: Ints) -> _Ranked:
        owner = self._body.trees.tree[self.leaves]
        places = np.flatnonzero(np.isin(owner, trees))
        return _Ranked(places, owner[places], weights[self.leaves[places]].astype(np.int64))

    def _mask(self, feature: int, cells: CellSet) -> Bools:
        """Over all cells laid in a row, those that this set of one feature's leaves possible."""
        start, end = self._space.offsets[feature : feature + 2].tolist()
        mask = np.ones(self._space.offsets[-1], bool)
        mask[start:end] = [cells >> cell & 1 for cell in range(end - start)]
        return mask

    def _sides(self, condition: Condition) -> Bools:
        cells = self._space.axes[condition.feature].cells(condition)
        return np.stack([self._mask(condition.feature, side) for side in (~cells, cells)])

    def _cells_at_leaves(self, box: Sequence[CellSet]) -> Bools:
        trees, sides = self._body.trees, cache(self._sides)
        cells = np.empty((len(trees.test), self._space.offsets[-1]), bool)
        cells[trees.roots] = np.all([self._mask(*entry) for entry in enumerate(box)], axis=0)
        for node in trees.inner.tolist():
            low = trees.low[node]
            cells[low : low + 2] = cells[node] & sides(self._model.conditions[trees.test[node]])
        return cells[trees.leaves]

    def meeting(self, condition: Condition) -> Bools:
        """The leaves that can be reached where a condition is false, and where it is true."""
        own = slice(*self._space.offsets[condition.feature : condition.feature + 2])
        return np.asarray((self._cells[:, own] & self._sides(condition)[:, None, own]).any(axis=2))

    def judge(self, reached: Bools) -> tuple[Ints, Ints]:
        """For each box, whether its class is wanted, or the condition to split it on."""
        rows = np.arange(len(reached))
        widest, ends = np.zeros(len(rows), np.int64), np.zeros((2, len(rows)), np.int64)
        possible, by_leaf = {}, np.ascontiguousarray(reached.T)
        for need, sums in self._sums.items():
            ranges = [own.extremes(by_leaf) for own in sums]
            highs, lows = np.stack([(each >> _PLACE_BITS).sum(axis=1) for each in ranges], axis=2)
            possible[need] = self._tests[need].possible(highs)
            unsettled = possible[need] & ~self._tests[need].sure(lows)
            for each in (each for each in ranges if each.size):
                pair = each[:, (each[0] - each[1]).argmax(axis=0), rows]
                spread = pair[0] - pair[1]
                spread += _FAR * (unsettled & (spread > 0))
                ends = np.where(spread > widest, pair & (1 << _PLACE_BITS) - 1, ends)
                widest = np.maximum(widest, spread)
        may = np.zeros((2, len(rows)), bool)
        for label, needs in self._ways:
            may[int(label in self._classes)] |= np.all([possible[need] for need in needs], axis=0)
        # Sets of categories can leave a box empty, and then its class does not matter.
        both = may.all(axis=0) & np.logical_or.reduceat(reached, self._starts, axis=1).all(axis=1)
        wanted, tests = may[1].astype(np.int64), np.full(len(rows), LEAF)
        if (tied := both & (widest == 0)).any():
            leaves = np.maximum.reduceat(reached[tied] * self.leaves, self._starts, axis=1)
            wanted[tied] = np.isin(self._body.label(leaves), self._classes)
        split = both & ~tied
        tests[split] = self._parting(*self.leaves[ends[:, split]])
        return wanted, tests

    def _parting(self, first: Ints, second: Ints) -> Ints:
        """The condition at which the paths to two leaves of one tree part."""
        trees = self._body.trees
        while (apart := first != second).any():
            first, second = np.minimum(first, second), np.maximum(first, second)
            second = np.where(apart, trees.parent[second], second)
        return trees.test[first]
