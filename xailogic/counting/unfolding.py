"""Unfold sums of trees into one decision tree that is exact in the models' own arithmetic.

A *box* is a set of cells for each feature. The whole space is split along the trees' own tests
until, in each box, the least and greatest sums that remain settle the class. The splits are the new
tree, and the settled boxes are its leaves.

A box is stored as a row of flags that say which of the ensemble's leaves it can still reach. That
lets NumPy judge and split thousands of boxes at once.

A *way* to a class is a set of inequalities on the sums, its *needs*, which together give that
class.
"""

from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import NamedTuple, cast

import numpy as np

from xailogic.arrays import Bools, Ints
from xailogic.counting.effort import Effort, TooHard
from xailogic.features.conditions import Condition
from xailogic.features.space import CellSet, Space
from xailogic.models.combinations.separable_forest import SeparableForest
from xailogic.models.model import Model, altered
from xailogic.models.sums import Inequality, TreeSum, Vote
from xailogic.models.trees import LEAF, DecisionTree, Trees
from xailogic.solvers.deadline import Deadline

_BITS = 29
"""The precision to which leaf values are rounded, outwards, as whole weights."""
_PLACE_BITS = 24
"""The low bits of a weight hold its leaf's index, so that a maximum also says which leaf it is."""
_PLACE_MASK = (1 << _PLACE_BITS) - 1
_FAR = 1 << 60
"""A number larger than any weight with its index."""
_BATCH = 1 << 20
"""About how many flags, over all boxes, are handled at once."""
_LARGEST_TABLE = 1 << 28
"""The most entries in the table of which cells reach which nodes."""
_PROBES = 64
"""How many random descents estimate the size of the tree."""
_MARGIN = 2
"""By what factor that estimate must pass the limit for the unfolding to be refused at once."""


class Wanted(NamedTuple):
    """The requirement that a model gives one of some classes, which are listed by their indices."""

    model: Model
    classes: Collection[int]


def one_tree(
    wanted: Sequence[Wanted],
    space: Space,
    deadline: Deadline,
    effort: Effort,
    box: Sequence[CellSet] | None = None,
) -> Model:
    """Return a decision tree that gives 1 where every model gives a wanted class, and 0 elsewhere.

    Each model must be a single tree or a trained ensemble. With `box`, the tree is only right
    inside it. Raises `TooHard` past the effort or the memory, and `OutOfTime` at the deadline.
    """
    parts = [_Outcomes.of(as_sum(part)) for part in wanted]
    conditions, tree = _unfolded(parts, space, deadline, effort, box)
    return Model(wanted[0].model.features, (0, 1), conditions, tree)


def class_tree(model: Model, space: Space, deadline: Deadline, effort: Effort) -> Model:
    """Return a decision tree that gives every instance the class that a trained ensemble does.

    It raises what `one_tree` does.
    """
    own_classes = _Outcomes(model, np.arange(len(model.classes)))
    _, tree = _unfolded([own_classes], space, deadline, effort, None)
    return altered(model, body=tree)


class _Outcomes(NamedTuple):
    """An ensemble, and the label that the unfolded tree gives for each of its classes."""

    model: Model
    labels: Ints

    @classmethod
    def of(cls, wanted: Wanted) -> "_Outcomes":
        """Label the wanted classes 1, and the others 0."""
        is_wanted = [label in wanted.classes for label in range(len(wanted.model.classes))]
        return cls(wanted.model, np.array(is_wanted, np.int64))


def _unfolded(
    parts: Sequence[_Outcomes],
    space: Space,
    deadline: Deadline,
    effort: Effort,
    box: Sequence[CellSet] | None,
) -> tuple[tuple[Condition, ...], DecisionTree]:
    """Return the conditions and the tree that give the product of some ensembles' labels."""
    try:
        splitter = _Splitter(parts, space, box or [axis.everything for axis in space.axes])
        return splitter.conditions, _unfold(splitter, deadline, effort)
    except MemoryError:
        raise TooHard("there is too little memory to unfold the sum of trees") from None


def _unfold(splitter: "_Splitter", deadline: Deadline, effort: Effort) -> DecisionTree:
    """Split boxes in batches until all are settled, and return the tree of the splits."""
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
        # The two children of each split box take the next two node numbers.
        low = count + 2 * (split.cumsum() - 1)
        made.append(np.stack([nodes, test, low, label]))
        count += 2 * int(split.sum())
        if count > most:
            raise TooHard("the sum of trees has too many boxes")
        children = np.concatenate([low[split], low[split] + 1])
        halves, batch = splitter.halves(reached[split], test[split]), 1 + _BATCH // width
        for start in range(0, len(children), batch):
            waiting.append((children[start : start + batch], halves[start : start + batch]))
    table = np.concatenate(made, axis=1)
    _, test, low, label = table[:, table[0].argsort()]
    trees, old = Trees.build(np.zeros(1, np.int64), test, low, low + 1)
    return DecisionTree(trees, label[old])


def _looks_larger(splitter: "_Splitter", nodes: int) -> bool:
    """Return whether the unfolded tree seems to have more than `nodes` nodes.

    This is Knuth's (1975) estimate of a search tree's size from random descents. It is usually too
    low, so it seldom refuses a tree that would fit.
    """
    rng, reached = np.random.default_rng(0), np.ones((_PROBES, splitter.width), bool)
    estimate, share = 0.0, 1 / _PROBES
    while len(reached):
        estimate += share * len(reached)
        if estimate > nodes:
            return True
        _, test = splitter.judge(reached)
        going = np.flatnonzero(test != LEAF)
        sides = np.arange(len(going)) + len(going) * rng.integers(2, size=len(going))
        reached, share = splitter.halves(reached[going], test[going])[sides], 2 * share
    return False


class _Splitter:
    """Judges and splits boxes for several models at once.

    A box is one row of `width` flags, for the leaves of all the models in turn. Tests are indices
    into `conditions`, which joins the conditions of all the models.
    """

    def __init__(self, parts: Sequence[_Outcomes], space: Space, box: Sequence[CellSet]) -> None:
        self._sums = [_Sum(part, space, box) for part in parts]
        self.conditions = tuple(c for model, _ in parts for c in model.inner.conditions)
        self._firsts = np.cumsum([0, *(len(model.inner.conditions) for model, _ in parts)])
        *self._ends, self.width = np.cumsum([len(part.leaves) for part in self._sums]).tolist()
        self.work = sum(part.work for part in self._sums)
        self._compatible = cache(self._leaves_on_each_side)

    def _leaves_on_each_side(self, test: int) -> Bools:
        """Return two rows of flags: the leaves that allow a test to be false, and to be true."""
        return np.hstack([part.meeting(self.conditions[test]) for part in self._sums])

    def halves(self, reached: Bools, tests: Ints) -> Bools:
        """Split each box on its test. Return all the false halves, and then all the true halves."""
        if not len(tests):
            return reached
        distinct, which = np.unique(tests, return_inverse=True)
        sides = np.stack([self._compatible(test) for test in distinct.tolist()], axis=1)
        return np.concatenate([reached & side[which] for side in sides])

    def judge(self, reached: Bools) -> tuple[Ints, Ints]:
        """Return each box's label and the test to split it on, which is `LEAF` if it is settled.

        The label is the product of the models' labels, so one that is settled at 0 settles the box.
        """
        labels, tests = np.ones(len(reached), np.int64), np.full(len(reached), LEAF)
        shares = np.split(reached, self._ends, axis=1)
        for part, its_leaves, first in zip(self._sums, shares, self._firsts, strict=False):
            label, test = part.judge(its_leaves)
            labels *= np.where(test == LEAF, label, 1)
            tests = np.where((tests == LEAF) & (test != LEAF), first + test, tests)
        return labels, np.where(labels == 0, LEAF, tests)


def as_sum(wanted: Wanted) -> Wanted:
    """Rewrite a single tree as a vote of one tree, which is positive on the wanted classes."""
    model, classes = wanted
    if not model.inner.body.is_one_tree:
        return wanted
    tree = cast(DecisionTree, model.inner.body)
    votes = np.where(np.isin(tree.label, list(classes)), 1, -1).astype(object)
    return Wanted(altered(model, classes=(0, 1), body=Vote(tree.trees, "rf", votes, (1,))), {1})


class _Test(NamedTuple):
    """One inequality of a model's decision rule, over one or more sums of trees."""

    sums: list[tuple[Ints, Ints]]
    """For each sum, the trees that it adds and the whole weight of each node."""
    possible: Callable[[Ints], Bools]
    """Given each box's greatest sums, whether the inequality may hold in it."""
    sure: Callable[[Ints], Bools]
    """Given each box's least sums, whether it must hold. This only guides the choice of a split."""


def _test(body: TreeSum | SeparableForest, need: Inequality) -> _Test:
    """Return the test for one inequality, with weights rounded so that no solution is lost."""
    if isinstance(body, TreeSum):
        rounded = body.comparison(need, _BITS)
        return _Test(
            [(rounded.trees, rounded.weights)],
            possible=lambda totals: totals[:, 0] >= rounded.bound,
            sure=lambda totals: totals[:, 0] >= rounded.sure,
        )
    separable, every = body.separable(need, _BITS), np.arange(len(body.trees))
    sums = [(every, addend.weights) for addend in separable.addends]
    return _Test(sums, separable.possible, separable.possible)


class _Ranked:
    """Finds the heaviest and the lightest leaf that each box reaches in each tree of one sum.

    The leaves form a table with a column for each tree, sorted by weight. A short column repeats
    its last leaf. Taking the greatest reached rank down each column is many times faster than
    taking a maximum over each tree's own run of weights.

    `places` are the leaves' indices in a box's row, `owners` their trees, and `weights` their
    weights.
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
        """Return the greatest and the least reached weights, as an array of 2 × trees × boxes.

        `by_leaf` has a row for each leaf and a column for each box. Each weight that is returned
        carries its leaf's index in its low bits.
        """
        reached = by_leaf[self._places].view(np.uint8)
        last, first = ((flags * self._ranks).max(axis=0) for flags in (reached, reached[::-1]))
        most = self._rising.take(last + self._columns)
        return np.stack([most, self._falling.take(first + self._columns)])


class _Sum:
    """One model's sums of trees, restricted to the leaves that the starting box can reach."""

    def __init__(self, part: _Outcomes, space: Space, box: Sequence[CellSet]) -> None:
        self._model, self._space, self._labels = part.model, space, part.labels
        self._body = body = cast(TreeSum | SeparableForest, part.model.inner.body)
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
        """How many leaves are looked at to judge one box."""

    def _ranked(self, trees: Ints, weights: Ints) -> _Ranked:
        """Return the table of the reachable leaves of some trees, under some weights."""
        owner = self._body.trees.tree[self.leaves]
        places = np.flatnonzero(np.isin(owner, trees))
        return _Ranked(places, owner[places], weights[self.leaves[places]].astype(np.int64))

    def _mask(self, feature: int, cells: CellSet) -> Bools:
        """Return a flag for each cell of each feature, false only for one feature's other cells."""
        start, end = self._space.offsets[feature : feature + 2].tolist()
        mask = np.ones(self._space.offsets[-1], bool)
        mask[start:end] = [cells >> cell & 1 for cell in range(end - start)]
        return mask

    def _sides(self, condition: Condition) -> Bools:
        """Return two such rows of flags: for a condition being false, and for it being true."""
        cells = self._space.axes[condition.feature].cells(condition)
        return np.stack([self._mask(condition.feature, side) for side in (~cells, cells)])

    def _cells_at_leaves(self, box: Sequence[CellSet]) -> Bools:
        """Return, for each leaf, flags for the cells of the box that its path allows."""
        trees, sides = self._body.trees, cache(self._sides)
        cells = np.empty((len(trees.test), self._space.offsets[-1]), bool)
        cells[trees.roots] = np.all([self._mask(*entry) for entry in enumerate(box)], axis=0)
        for node in trees.inner.tolist():
            low = trees.low[node]
            cells[low : low + 2] = cells[node] & sides(
                self._model.inner.conditions[trees.test[node]]
            )
        return cells[trees.leaves]

    def meeting(self, condition: Condition) -> Bools:
        """Return two rows of flags: the leaves that allow a condition to be false, and true."""
        feature_cells = slice(*self._space.offsets[condition.feature : condition.feature + 2])
        return np.asarray(
            (self._cells[:, feature_cells] & self._sides(condition)[:, None, feature_cells]).any(
                axis=2
            )
        )

    def judge(self, reached: Bools) -> tuple[Ints, Ints]:
        """Return each box's label, and the condition to split it on, or `LEAF`.

        A box that may hold several labels is split in the tree whose reachable
        leaves differ the most, between its heaviest leaf and its lightest.
        """
        rows = np.arange(len(reached))
        widest, ends = np.zeros(len(rows), np.int64), np.zeros((2, len(rows)), np.int64)
        possible, by_leaf = {}, np.ascontiguousarray(reached.T)
        for need, sums in self._sums.items():
            ranges = [ranked.extremes(by_leaf) for ranked in sums]
            highs, lows = np.stack([(each >> _PLACE_BITS).sum(axis=1) for each in ranges], axis=2)
            possible[need] = self._tests[need].possible(highs)
            unsettled = possible[need] & ~self._tests[need].sure(lows)
            for extremes in ranges:
                if not extremes.size:
                    continue
                widest_tree = (extremes[0] - extremes[1]).argmax(axis=0)
                heaviest, lightest = pair = extremes[:, widest_tree, rows]
                spread = heaviest - lightest
                # A tree of an inequality that is still unsettled goes before all others.
                spread[unsettled & (spread > 0)] += _FAR
                ends = np.where(spread > widest, pair & _PLACE_MASK, ends)
                widest = np.maximum(widest, spread)
        # Each row says whether one label is still possible.
        may = np.zeros((self._labels.max() + 1, len(rows)), bool)
        for label, needs in self._ways:
            may[self._labels[label]] |= np.all([possible[need] for need in needs], axis=0)
        # Sets of categories can leave a box empty, and then its class does not matter.
        inhabited = np.logical_or.reduceat(reached, self._starts, axis=1).all(axis=1)
        mixed = (may.sum(axis=0) > 1) & inhabited
        labels, tests = may.argmax(axis=0), np.full(len(rows), LEAF)
        # With one leaf left in each tree, only rounding is in doubt: ask the model's arithmetic.
        tied = mixed & (widest == 0)
        if tied.any():
            leaves = np.maximum.reduceat(reached[tied] * self.leaves, self._starts, axis=1)
            labels[tied] = self._labels[self._body.label(leaves)]
        split = mixed & ~tied
        tests[split] = self._parting(*self.leaves[ends[:, split]])
        return labels, tests

    def _parting(self, first: Ints, second: Ints) -> Ints:
        """Return, for each pair of leaves of one tree, the condition at which their paths part."""
        trees = self._body.trees
        # A parent has a lower number than its children, so the higher of the two climbs.
        while (apart := first != second).any():
            first, second = np.minimum(first, second), np.maximum(first, second)
            second = np.where(apart, trees.parent[second], second)
        return trees.test[first]
