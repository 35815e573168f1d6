"""Weights of leaves as facts for `staircase.lp`: the steps between each tree's sorted weights."""

import numpy as np

from xailogic.arrays import Array, Ints
from xailogic.models.trees import Trees


class Staircases:
    """Sums that rank a tree's leaves alike share its steps. `name` formats a staircase's number."""

    def __init__(self, trees: Trees, name: str = "{}") -> None:
        self._leaves, self._name = trees.leaves_by_tree, name
        self._numbers: dict[tuple[int, bytes], int] = {}
        self._facts: list[str] = []

    def steps(self, trees: Ints, weights: Array) -> tuple[list[tuple[int, str]], int]:
        """Some trees' weights as (rise, step), and what the trees add up to below those steps."""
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
        """The `xl_rank` facts for the steps given out since the last call."""
        facts, self._facts = self._facts, []
        return facts
