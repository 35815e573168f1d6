"""Recording the kernel's search as a proof that no point of a box reaches a bound.

The proof is the tree of splits, with the Lagrange multipliers that close each of its leaves.
Checking it takes only the trees and integer arithmetic. Certificates call a multiplier a *payment*,
from a tree to a feature, for a cell.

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

A `Closed` step claims that this sum, in exact arithmetic, is under the bound. It is the bound that
`kernel/dual_bound.py` computes.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Ints
from xailogic.backends.branch_and_bound.driver import Driver
from xailogic.backends.branch_and_bound.goals import BITS, Goal
from xailogic.backends.oracle import Found, Region
from xailogic.kernel.dual_bound import MESSAGE_CAP
from xailogic.kernel.memory import FOUND, NONE, OPEN, REFUSED, Memory
from xailogic.models.sums import Comparison
from xailogic.models.trees import Trees
from xailogic.solvers.deadline import Deadline


class Split(NamedTuple):
    """A split of a feature into the cells under `cell` and the rest. The two proofs follow."""

    feature: int
    cell: int
    lower_first: bool


class Closed(NamedTuple):
    """A box whose dual bound, under these multipliers, is too low."""

    payments: Ints
    """Rows of a tree, a feature, a first cell, an end cell, and what the tree pays for each cell
    from the first up to but not including the end. The ranges of a tree and feature are disjoint,
    and other cells are paid nothing."""
    rate: float


class Refused(NamedTuple):
    """A box that holds only a near tie which the model decides the other way.

    All its points within the budget reach the same leaves as `cells` in the comparison's trees, and
    `accepts` has refused `cells`.
    """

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
    """Yield the steps of the proof in pre-order. If the claim is false, end with a point.

    The comparison is not rescaled, and is searched best if the trees' largest weights add up to
    about `2**BITS`. `accepts` settles the points of its rounding band. With `costs`, laid out by
    `space.offsets`, only points that cost at most `budget` count. The driver must do nothing else
    until the last step.
    """
    if int(np.maximum.reduceat(abs(comparison.weights), trees.roots).sum()) >> (BITS + 1):
        raise ValueError(f"the weights of a proof must add up to less than 2**{BITS + 1}")
    memory, offsets = driver.memory, driver.space.offsets
    goal = Goal(0, comparison, trees, memory, accepts, narrow=False)
    slot_tree = np.zeros(memory.slots, np.int64)
    slot_tree[np.asarray(memory.slot)[trees.inner]] = trees.tree[trees.inner]
    # A slot is a tree with one feature that it tests. An interval is a run of that feature's cells
    # which share one payment from the tree.
    # For each interval: its slot, and a row of its tree, its feature, and its first and end cell.
    slots = np.repeat(np.arange(memory.slots), np.diff(memory.intervals))
    features = np.asarray(memory.slot_feature)[slots]
    ends = [memory.interval_first - offsets[features], memory.interval_end - offsets[features]]
    intervals = np.column_stack([slot_tree[slots], features, *ends])
    for outcome in driver.steps(region, goal, costs, budget, deadline):
        if outcome == FOUND:
            yield Found.at(goal.point - offsets[:-1], region.anchor)
        elif outcome == OPEN:
            feature, cut = (
                memory.decision_feature[memory.depth - 1],
                memory.decision_cut[memory.depth - 1],
            )
            yield Split(feature, cut - offsets.item(feature), memory.end[feature] == cut)
        elif outcome == REFUSED:
            yield Refused(goal.point - offsets[:-1])
        elif memory.used_messages:
            yield Closed(_payments(memory, slots, intervals), memory.rate)
        else:
            yield Closed(np.zeros((0, 5), np.int64), 0.0)


def _payments(memory: Memory, slots: Ints, intervals: Ints) -> Ints:
    """Return the rows of `Closed.payments`: the positive messages that the box's bound has used."""
    forked = np.zeros(memory.slots, bool)
    is_fork = np.asarray(memory.left[: memory.live]) != NONE
    forked[np.asarray(memory.live_slot[: memory.live])[is_fork]] = True
    message, opened = np.asarray(memory.message), np.asarray(memory.opened)
    paying = np.flatnonzero(forked[slots] & (message >= 1))
    first, end = np.asarray(memory.interval_first)[paying], np.asarray(memory.interval_end)[paying]
    paying = paying[opened[end] > opened[first]]
    return np.column_stack(
        [intervals[paying], np.minimum(message[paying], MESSAGE_CAP).astype(np.int64)]
    )
