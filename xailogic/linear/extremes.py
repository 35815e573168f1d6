"""The least and the greatest output of a linear model, which lie at corners of its box."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from xailogic.algorithms.extremes import End
from xailogic.arrays import Floats
from xailogic.features.constraints import Constraint
from xailogic.features.float32_safe import copies
from xailogic.features.floats import LARGEST
from xailogic.features.space import Space
from xailogic.linear.box import EXACT, WithinRounding, with_short_numbers
from xailogic.linear.oracle import NAME
from xailogic.linear.search import Node, Search, free_cost
from xailogic.linear.workspace import LinearWorkspace
from xailogic.models.linear import Way
from xailogic.models.regression import Output
from xailogic.solvers.deadline import Deadline, OutOfTime

_PRECISION = 1e-10
"""A bisection stops within this share of the size of the score's terms."""


class LinearExtremes:
    """Finds both ends of an output's range, up to rounding error, among some instances.

    An end that lies within rounding error of one of the `limits` leaves that limit undecided.
    """

    solver = NAME

    def __init__(
        self,
        workspace: LinearWorkspace,
        output: Output,
        space: Space,
        constraints: Sequence[Constraint],
        limits: Sequence[float],
    ) -> None:
        self._workspace, self._output, self._limits = workspace, output, limits
        self._box = workspace.box(space)
        self._node, self.is_empty = self._box.node.under(constraints), False

    @cached_property
    def _precision(self) -> float:
        """How near to an end a bisection comes. It does not depend on the source's number type."""
        sums = self._box.weighted_scores(np.ones((1, 1)))
        sizes = abs(sums.at_ends(self._box.unconstrained)).max(axis=0)
        return _PRECISION * float(sizes.sum() + abs(sums.offsets).sum())

    def ends(self, deadline: Deadline) -> tuple[End, End]:
        """Return the lower end and the upper end."""
        direction = self._output.direction
        return self._end(-direction, deadline), self._end(direction, deadline)

    def _score(self, point: Floats, sign: int) -> float:
        return sign * self._box.form.scores(point).item()

    def _highest(self, sign: int, deadline: Deadline) -> tuple[Floats, float] | None:
        """Find the instance whose score, times `sign`, is greatest, with an upper bound on that.

        Return None if there is no instance.
        """
        box, node = self._box, self._node

        def above(among: Node, level: float) -> Floats | None:
            return box.first(among, [Way.beyond(level, sign)], EXACT, box.centre, deadline)

        if (corner := above(Node(node.pieces), -LARGEST)) is None:
            return None
        bound = self._score(corner, sign)
        if node.is_product:
            return corner, bound
        # Constraints across features can rule out the corner, so the level is bisected.
        if (point := box.any_instance(node, deadline)) is None:
            return None
        while bound - self._score(point, sign) > self._precision:
            middle = (bound + self._score(point, sign)) / 2
            try:
                found = above(node, middle)
            except WithinRounding:
                # The greatest score is then this very level, so the bound stays clear of it.
                found, middle = None, (bound + middle) / 2
            point, bound = (point, middle) if found is None else (found, bound)
        # A bisection stops just short of a round number, which is at least as extreme.
        as_high = box.goal(Way.beyond(self._score(point, sign), sign), EXACT)
        point = with_short_numbers(
            point, node.pieces, Search(node, as_high, free_cost(point)).accepts
        )
        return point, max(bound, self._score(point, sign))

    def _end(self, sign: int, deadline: Deadline) -> End:
        """Find the end of the range at which the score, times `sign`, is greatest."""
        box, output, found = self._box, self._output, None
        with suppress(OutOfTime):
            found = self._highest(sign, deadline)
            self.is_empty |= found is None
        if found is None:
            return End(None, sign * output.direction * math.inf, None)
        point, bound = found
        spread = np.array([self._score(point, sign) - box.band.item(), bound + box.band.item()])
        least, most = sorted(output.of_scores(sign * spread).tolist())
        if least < most and any(least <= limit <= most for limit in self._limits):
            raise WithinRounding("an end of the range lies within rounding error of the limit")
        reached = output.at(np.vstack([point, copies(output.model.features, point)])).item(0)
        return End(reached, reached, self._workspace.decoded(point.tolist()))
