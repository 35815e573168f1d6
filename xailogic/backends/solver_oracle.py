"""The oracle on a named solver, which does all the reasoning."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.cache import ClosingCache
from xailogic.backends.oracle import (
    Cheapest,
    Classes,
    Empty,
    FeatureSet,
    Found,
    Hit,
    Oracle,
    Region,
)
from xailogic.backends.paths import Paths
from xailogic.backends.semantics import Semantics, is_confirming
from xailogic.encode.encoding import Encoding, Point, tested_facts
from xailogic.encode.knowledge import Knowledge
from xailogic.encode.weights import whole_numbers
from xailogic.errors import Disagreement
from xailogic.features.constraints import Constraint
from xailogic.features.space import Space, mask_of, members
from xailogic.models.model import Model
from xailogic.solvers import open_session
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.solvers.interface import Answer
from xailogic.solvers.rules import rules

_OPEN_SESSIONS = 16
_COST_BITS = 20
"""The precision at which costs are first minimised, before the exact ones settle near ties."""


class _OwnPoint(Point):
    """The one point of a session."""

    def close(self) -> None:
        self.session.close()


class SolverOracle(Oracle):
    """Grounds once for each set of wanted classes. Regions arrive as assumptions."""

    def __init__(
        self, model: Model, space: Space, solver: str, constraints: Sequence[Constraint] = ()
    ) -> None:
        self.model, self.space, self.name, self.constraints = model, space, solver, constraints
        self._points = ClosingCache(_OPEN_SESSIONS)

    def point(self, wanted: Classes, deadline: Deadline) -> Point:
        """The point of the session whose answers have a wanted class."""

        def ground() -> _OwnPoint:
            encoding = Encoding(self.model, self.space, wanted, self.constraints)
            facts = (f"xl_wanted({label})." for label in sorted(wanted))
            return self._opened(encoding, [rules("wanted.lp"), *facts], deadline)

        return self._points.obtain(wanted, ground)

    def _opened(self, encoding: Encoding, lines: list[str], deadline: Deadline) -> _OwnPoint:
        program = "\n".join([encoding.program, *lines])
        return _OwnPoint(encoding, open_session(program, self.name, deadline), "p")

    def lightest_reason(
        self,
        anchor: Ints,
        wanted: Classes,
        allowed: FeatureSet,
        weights: Sequence[int],
        deadline: Deadline,
    ) -> Hit | None:
        """On one tree, sufficiency is reachability, so one program serves every row."""
        model, goal = self.model, mask_of(wanted)
        if not model.body.is_one_tree or self.constraints:
            return None

        def ground() -> _OwnPoint:
            below = enumerate(Paths.of(model, self.space).classes)
            lines = [rules("open_paths.lp"), *tested_facts(model)]
            lines += [f"xl_leads({node})." for node, classes in below if classes & goal]
            return self._opened(Encoding(model, self.space), lines, deadline)

        point = self._points.obtain(("open paths", wanted), ground)
        keeps = [point.session.atoms("xl_keep", 1)[f,] for f in range(len(self.space))]
        assumed = [at[cell] for at, cell in zip(point.at, anchor.tolist(), strict=True)]
        assumed += [-keep for feature, keep in enumerate(keeps) if not allowed >> feature & 1]
        terms = list(zip(weights, keeps, strict=True))
        answer = point.session.minimize([terms], assumed, [[keep] for keep in keeps], deadline)
        return Hit(sum(value << f for f, value in enumerate(answer.values)), answer.bounds[0])

    def close(self) -> None:
        self._points.close()

    def _semantics(self, deadline: Deadline) -> Semantics:
        knowledge = partial(Knowledge, self.space, self.constraints)
        return self._points.obtain(
            "semantics", lambda: Semantics(self.model, knowledge(), deadline)
        )

    @staticmethod
    def _assumptions(point: Point, region: Region) -> Iterator[tuple[int, int]]:
        """The region's literals, each with its feature."""
        anchor = region.anchor.tolist()
        yield from ((point.at[f][anchor[f]], f) for f in members(region.kept) if point.ladders[f])
        for feature, cells in region.within.items():
            yield from ((literal, feature) for literal in point.within(feature, cells))

    @staticmethod
    def _replayed(point: Point, wanted: Classes, ask: Callable[[], Answer]) -> Answer:
        """Ask until the answer is not an artefact of rounding."""
        while (answer := ask()).satisfiable and not point.replay(answer.values, wanted):
            if not point.encoding.banded:
                raise Disagreement(f"{point.session.name} found a point that the model contradicts")
        return answer

    def _solve(
        self, point: Point, wanted: Classes, assumed: Sequence[int], deadline: Deadline
    ) -> Answer:
        return self._replayed(
            point, wanted, partial(point.session.solve, assumed, point.ladders, deadline)
        )

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        point = self.point(wanted, deadline)
        assumed = list(self._assumptions(point, region))
        answer = self._solve(point, wanted, [literal for literal, _ in assumed], deadline)
        if answer.satisfiable:
            return Found.at(np.array(answer.values, dtype=np.int64), region.anchor)
        core = set(answer.core)
        needed = mask_of(feature for literal, feature in assumed if literal in core)
        if is_confirming():
            within = {f: cells for f, cells in region.within.items() if needed >> f & 1}
            wider = Region(region.anchor, region.kept & needed, within)
            self._semantics(deadline).confirm_empty(wider, wanted, deadline)
        return Empty(needed)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        best = Cheapest(None, 0.0, final=False)
        with contextlib.suppress(OutOfTime):
            for found in self._improvements(region, wanted, costs, deadline):
                if found.final and is_confirming():
                    self._confirm(found, region, wanted, costs, deadline)
                best = found
        return best

    def _confirm(
        self, best: Cheapest, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> None:
        semantics = self._semantics(deadline)
        if best.cells is None:
            semantics.confirm_empty(region, wanted, deadline)
        else:
            exact, _ = whole_numbers(costs)
            least = sum(exact[at] for at in self.space.places(best.cells).tolist())
            semantics.confirm_least(region, wanted, exact, least, deadline)

    def _improvements(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Iterator[Cheapest]:
        """Minimise costs rounded down, then ask for anything truly cheaper until there is none."""
        point = self.point(wanted, deadline)
        assumed = [literal for literal, _ in self._assumptions(point, region)]
        exact, unit = whole_numbers(costs)

        def total(cells: Ints) -> int:
            return sum(exact[index] for index in self.space.places(cells).tolist())

        answer = self._solve(point, wanted, assumed, deadline)
        if not answer.satisfiable:
            yield Cheapest(None, math.inf, final=True)
            return
        best, floor = np.array(answer.values, dtype=np.int64), 0
        yield Cheapest(best, 0.0, final=False)
        while True:
            # No cell dearer than the best point matters, so a much better point buys a finer scale.
            ceiling = total(best)
            shift = max(0, min(ceiling, max(exact, default=0)).bit_length() - _COST_BITS)
            terms, constant = point.objective([min(c, ceiling) >> shift for c in exact])
            minimize = partial(point.session.minimize, [terms], assumed, point.ladders, deadline)
            answer = self._replayed(point, wanted, minimize)
            best = min(best, np.array(answer.values, dtype=np.int64), key=total)
            floor = max(floor, (answer.bounds[0] + constant) << shift)
            yield Cheapest(best, float(floor * unit), final=floor >= total(best))
            if floor >= total(best) or answer.bounds != answer.costs:
                return
            if total(best) >> shift > 1 << (_COST_BITS - 8):
                break
        while answer.satisfiable:
            switch, most = point.session.new_literal(), total(best) - 1
            try:
                # The rounded bound is implied, and propagates better than the exact one.
                for scale in (shift, 0):
                    terms, constant = point.objective([min(c, most + 1) >> scale for c in exact])
                    negated = [(-weight, literal) for weight, literal in terms]
                    point.session.add_at_least(negated, constant - (most >> scale), when=switch)
                answer = self._solve(point, wanted, [*assumed, switch], deadline)
            finally:
                point.session.add_clause([-switch])
            if answer.satisfiable:
                best = np.array(answer.values, dtype=np.int64)
                yield Cheapest(best, float(floor * unit), final=False)
        yield Cheapest(best, float(total(best) * unit), final=True)
