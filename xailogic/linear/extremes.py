"""The least and the greatest output of a linear model, which lie at corners of its box."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from xailogic.algorithms.extremes import End
from xailogic.arrays import Floats
from xailogic.features.constraints import Constraint
from xailogic.features.float32_safe import copies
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
        sums = self._box.sums(Way(np.ones((1, 1)), np.zeros(1)))
        sizes = abs(sums.at_ends(self._box.unconstrained)).max(axis=0)
        return _PRECISION * float(sizes.sum() + abs(sums.offsets).sum())

    def ends(self, deadline: Deadline) -> tuple[End, End]:
        """Return the lower end and the upper end."""
        direction = self._output.direction
        return self._end(-direction, deadline), self._end(direction, deadline)

    def _end(self, sign: int, deadline: Deadline) -> End:
        """Find the instance whose score, times `sign`, is greatest."""
        box, output, point = self._box, self._output, None
        unbounded = End(None, sign * output.direction * math.inf, None)

        def above(node: Node, level: float) -> Floats | None:
            way = Way(np.array([[float(sign)]]), np.array([level]))
            return box.first(node, [way], EXACT, box.centre, deadline)

        def score(own: Floats) -> float:
            return sign * box.form.scores(own).item()

        try:
            corner = above(Node(self._node.pieces), -np.finfo(float).max)
            if corner is not None:
                # Constraints across features can rule out the corner, so the level is bisected.
                high, opposite = score(corner), Way(np.zeros((1, 0)), np.zeros(0))
                point = (
                    corner
                    if self._node.is_product
                    else box.first(self._node, [opposite], EXACT, box.centre, deadline)
                )
            while point is not None and high - score(point) > self._precision:
                middle = (high + score(point)) / 2
                try:
                    found = above(self._node, middle)
                except WithinRounding:
                    found, middle = None, (high + middle) / 2
                point, high = (point, middle) if found is None else (found, high)
        except OutOfTime:
            return unbounded
        if point is None:
            self.is_empty = True
            return unbounded
        if not self._node.is_product:
            # A bisection stops just short of a round number, which is at least as extreme.
            way = Way(np.array([[float(sign)]]), np.array([score(point)]))
            search = Search(self._node, box.goal(way, EXACT), free_cost(point))
            point = with_short_numbers(point, self._node.pieces, search.accepts)
            high = max(high, score(point))
        spread = np.array([score(point) - box.band.item(), high + box.band.item()])
        least, most = sorted(output.of_scores(sign * spread).tolist())
        if least < most and any(least <= limit <= most for limit in self._limits):
            raise WithinRounding("an end of the range lies within rounding error of the limit")
        reached = output.at(np.vstack([point, copies(output.model.features, point)])).item(0)
        return End(reached, reached, self._workspace.decoded(point.tolist()))
