"""Writing a sum of trees as facts for `encodings/staircase.lp`, in an order encoding.

A tree's *staircase* is its distinct leaf weights in increasing order. The atom `step(R, J)` says
that the leaf reached is on step J of staircase R or higher, and counts for the rise from the step
before. With sums over such atoms, propagation alone bounds each tree by its best remaining leaf.
"""

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.models.trees import Trees


class Staircases:
    """Hands out steps. Sums that rank a tree's leaves in the same order share one staircase.

    `name` is the format in which a staircase's number is written.
    """

    def __init__(self, trees: Trees, name: str = "{}") -> None:
        self._leaves, self._name = trees.leaves_by_tree, name
        self._numbers: dict[tuple[int, bytes], int] = {}
        self._facts: list[str] = []

    def steps(self, trees: Ints, weights: Array) -> tuple[list[tuple[int, str]], int]:
        """Return some trees' steps as (rise, atom), and the sum of those trees' lowest weights."""
        steps, floor = [], 0
        for tree in trees.tolist():
            heights, places = np.unique(weights[self._leaves[tree]], return_inverse=True)
            count = len(self._numbers)
            number = self._numbers.setdefault((tree, places.tobytes()), count)
            name = self._name.format(number)
            if number == count:
                placed = zip(self._leaves[tree].tolist(), places.tolist(), strict=True)
                self._facts += [f"xl_rank({name},{leaf},{j})." for leaf, j in placed if j]
            floor += int(heights[0])
            rises = enumerate(np.diff(heights).tolist(), 1)
            steps += [(rise, f"step({name},{j})") for j, rise in rises]
        return steps, floor

    def new_facts(self) -> list[str]:
        """Return the `xl_rank` facts of the staircases that are new since the last call."""
        facts, self._facts = self._facts, []
        return facts
