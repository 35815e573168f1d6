"""Stating a combination for SMT solvers. It shares no encoding with the ASP rules, on purpose.

A separable inequality has several *addends*, each a sum of trees with a non-decreasing function
called its *gain*, and the gains must add up to a level. Each gain is rounded up to a step function,
whose steps are its *rungs*. A *term* is a node of a Boolean circuit, given by its number.
"""

import math
from collections.abc import Sequence

from xailogic.arrays import Ints
from xailogic.models.combinations.separable import Addend, Separable
from xailogic.models.semantics.terms import Terms
from xailogic.models.sums.tree_sum import value_steps
from xailogic.models.trees import Trees

_MOST_LEAVES_LISTED = 50_000
"""About how many leaves one inequality may list. Each rung lists all those of its addend."""
_FEWEST_RUNGS, _MOST_RUNGS = 2, 32
_GAIN_BITS = 10


class SeparableTerms:
    """Builds the terms of separable inequalities. `inputs` are the terms of the conditions."""

    def __init__(self, terms: Terms, trees: Trees, inputs: Sequence[int]) -> None:
        self._terms, self._trees, self._inputs = terms, trees, inputs

    def _reaching(self, addend: Addend, bounds: Sequence[int]) -> list[int]:
        """Build, for each bound, the term that an addend's sum reaches it."""
        steps, floor = value_steps(self._terms, self._trees, addend.weights, self._inputs)
        return [self._terms.at_least(steps, bound - floor) for bound in bounds]

    def possible(self, separable: Separable) -> int:
        """Build a term that holds wherever the inequality does, with the gains rounded up."""
        count = min(_MOST_RUNGS, max(_FEWEST_RUNGS, _MOST_LEAVES_LISTED // len(self._trees.leaves)))
        ladders = [a.rungs(0, a.most, count) for a in separable.addends]
        span = sum(rungs.gains[-1] - rungs.gains[0] for rungs in ladders)
        scale, still_needed = 2.0 ** (_GAIN_BITS - math.frexp(span)[1]), separable.level
        weighted: list[tuple[int, int]] = []
        for addend, (starts, gains, _) in zip(separable.addends, ladders, strict=True):
            rises = [math.ceil(rise * scale) for rise in gains[1:] - gains[:-1]]
            weighted += zip(rises, self._reaching(addend, starts[1:].tolist()), strict=True)
            still_needed -= gains[0]
        return self._terms.at_least(weighted, math.floor(still_needed * scale))

    def at_most(self, separable: Separable, corner: Ints) -> int:
        """Build the term that no addend's sum lies above a corner."""
        limits = zip(separable.addends, corner.tolist(), strict=True)
        return self._terms.all_of([-self._reaching(a, [limit + 1])[0] for a, limit in limits])
