"""The search's own proof that a box holds no point whose weights reach a bound.

It is the tree of splits, with the integer payments that close each of its leaves. Checking it takes
only the trees and integer arithmetic.

In a leaf's box, a feature's *open* cells are those of the box. Under a budget, let a cell's *extra*
be its cost above the feature's cheapest open cell, and `spare` the budget less those cheapest
costs. A box with no open cell for some feature, or with a negative `spare`, is empty. Cells whose
extra is over `spare` are not open. A tree's leaf is *live* if its path leaves each feature an open
cell, and the least extras of those cells add up to at most `spare`. Then no point of the box has
more weight than the sum of:

- for each tree, the most over its live leaves of the weight less, for each feature, the least that
  the tree pays for an open cell that the leaf's path leaves;
- for each feature, the most over its open cells of all that it is paid there, less `rate * extra`;
- `rate * spare`.

A `Closed` step claims that this sum, in exact arithmetic, is under the bound.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import BITS, Goal
from xailogic.backends.oracle import Found, Region
from xailogic.kernel.dual_bound import CAP
from xailogic.kernel.memory import FOUND, NONE, OPEN, REFUSED, Memory
from xailogic.models.sums import Comparison
from xailogic.models.trees import Trees
from xailogic.solvers.deadline import Deadline


class Split(NamedTuple):
    """The proofs of two halves follow: the cells under `cell`, and the rest."""

    feature: int
    cell: int
    lower_first: bool


class Closed(NamedTuple):
    """A box whose bound is too low."""

    payments: Ints
    """Rows of a tree, a feature, a first cell, an end cell, and what the tree pays for each cell
    from the first up to but not including the end. The runs of a tree and feature are disjoint,
    and other cells are paid nothing."""
    rate: float


class Refused(NamedTuple):
    """A box whose points within the budget all reach, in the comparison's trees, the leaves that
    these cells reach, which `accepts` refused."""

    cells: Ints


Step = Split | Closed | Refused


def refutation(
    driver: Driver,
    trees: Trees,
    comparison: Comparison,
    region: Region,
    accepts: Callable[[Ints], bool],
    deadline: Deadline,
    costs: Ints | None = None,
    budget: int = 0,
) -> Iterator[Step | Found]:
    """The proof's steps in pre-order. If it is false, they end with a point.

    The comparison is taken as it is, and is searched best if the trees' largest weights add up to
    about `2**BITS`. `accepts` settles the points of its rounding band. With `costs`, laid out by
    `space.offsets`, only points that cost at most `budget` count. The driver must do nothing else
    until the last step.
    """
    if int(np.maximum.reduceat(abs(comparison.weights), trees.roots).sum()) >> BITS + 1:
        raise ValueError(f"the weights of a proof must add up to less than 2**{BITS + 1}")
    laid, offsets = driver.memory, driver.space.offsets
    goal = Goal(0, comparison, trees, laid, accepts, narrow=False)
    slot_tree = np.zeros(laid.slots, np.int64)
    slot_tree[np.asarray(laid.slot)[trees.inner]] = trees.tree[trees.inner]
    slots = np.repeat(np.arange(laid.slots), np.diff(laid.intervals))
    features = np.asarray(laid.slot_feature)[slots]
    ends = [laid.interval_first - offsets[features], laid.interval_end - offsets[features]]
    runs = np.column_stack([slot_tree[slots], features, *ends])
    for outcome in driver.steps(region, goal, costs, budget, deadline):
        if outcome == FOUND:
            yield Found.at(goal.point - offsets[:-1], region.anchor)
        elif outcome == OPEN:
            feature, cut = laid.decision_feature[laid.depth - 1], laid.decision_cut[laid.depth - 1]
            yield Split(feature, cut - offsets.item(feature), laid.end[feature] == cut)
        elif outcome == REFUSED:
            yield Refused(goal.point - offsets[:-1])
        elif laid.paid:
            yield Closed(_payments(laid, slots, runs), laid.rate)
        else:
            yield Closed(np.zeros((0, 5), np.int64), 0.0)


def _payments(laid: Memory, slots: Ints, runs: Ints) -> Ints:
    """Those of the slots with forks, for the intervals with open cells."""
    forked = np.zeros(laid.slots, bool)
    forked[np.asarray(laid.tests[: laid.live])[np.asarray(laid.left[: laid.live]) != NONE]] = True
    message, opened = np.asarray(laid.message), np.asarray(laid.opened)
    paying = np.flatnonzero(forked[slots] & (message >= 1))
    first, end = np.asarray(laid.interval_first)[paying], np.asarray(laid.interval_end)[paying]
    paying = paying[opened[end] > opened[first]]
    return np.column_stack([runs[paying], np.minimum(message[paying], CAP).astype(np.int64)])
