"""The oracle on a named solver (clingo, Z3, PySAT or an outside one), which does all the reasoning.

The model's rules are grounded once for each set of wanted classes, and each region arrives as
assumptions. Leaf weights are rounded outwards for the solver, so every point that it finds is
replayed on the model, and excluded if it is an artefact of rounding.

A `Point` holds the literals of one instance in a solver's session. Each feature lies in one of
finitely many *cells*: `point.at[feature][cell]` says which, and `point.ladders` has the same in the
order encoding. An encoding is *banded* if it is a relaxation, which can give artefacts.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.backends.cache import ClosingCache
from xailogic.backends.oracle import (
    CellOracle,
    Cheapest,
    Classes,
    Empty,
    Found,
    Hit,
    LightestReason,
    Region,
    Shortcut,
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
_ENOUGH_BITS = 12
"""If the rounded optimum has fewer bits than this, it is minimised again at a finer scale."""


class _SessionPoint(Point):
    """The only point of its session, so closing the point closes the session."""

    def close(self) -> None:
        self.session.close()


class SolverOracle(CellOracle):
    """Answers with one solver, under some constraints that every point must satisfy."""

    def __init__(
        self, model: Model, space: Space, solver: str, constraints: Sequence[Constraint] = ()
    ) -> None:
        self.model, self.space, self.name, self.constraints = model, space, solver, constraints
        self._sessions = ClosingCache(_OPEN_SESSIONS)

    def close(self) -> None:
        self._sessions.close()

    def point(self, wanted: Classes, deadline: Deadline) -> Point:
        """Return the literals of an instance, in a session that gives it a wanted class."""

        def ground() -> _SessionPoint:
            encoding = Encoding(self.model, self.space, wanted, self.constraints)
            facts = (f"xl_wanted({label})." for label in sorted(wanted))
            return self._open(encoding, [rules("wanted.lp"), *facts], deadline)

        return self._sessions.obtain(wanted, ground)

    def _open(self, encoding: Encoding, lines: list[str], deadline: Deadline) -> _SessionPoint:
        """Open a session on an encoding and some further rules, and return its instance."""
        program = "\n".join([encoding.program, *lines])
        return _SessionPoint(encoding, open_session(program, self.name, deadline), "p")

    def _semantics(self, deadline: Deadline) -> Semantics:
        """Return the independent check that cross-validation applies to each proved answer."""

        def build() -> Semantics:
            return Semantics(self.model, Knowledge(self.space, self.constraints), deadline)

        return self._sessions.obtain("semantics", build)

    def find(self, region: Region, wanted: Classes, deadline: Deadline) -> Found | Empty:
        """Solve under the region's assumptions, and turn the solver's core into features."""
        point = self.point(wanted, deadline)
        assumed = list(_assumptions(point, region))
        answer = _solve(point, wanted, [literal for literal, _ in assumed], deadline)
        if answer.satisfiable:
            return Found.at(_cells(answer), region.anchor)
        core_literals = set(answer.core)
        core = mask_of(feature for literal, feature in assumed if literal in core_literals)
        if is_confirming():
            within = {f: cells for f, cells in region.within.items() if core >> f & 1}
            wider = Region(region.anchor, region.kept & core, within)
            self._semantics(deadline).confirm_empty(wider, wanted, deadline)
        return Empty(core)

    def cheapest(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Cheapest:
        """Return the last improvement that the solver makes before the deadline."""
        best = Cheapest(None, 0.0, final=False)
        with contextlib.suppress(OutOfTime):
            for found in self._improvements(region, wanted, costs, deadline):
                if found.final and is_confirming():
                    self._confirm(found, region, wanted, costs, deadline)
                best = found
        return best

    def shortcut(
        self, request: Shortcut[Any], region: Region, wanted: Classes, deadline: Deadline
    ) -> Any:
        """Serve `LightestReason` for a single tree without constraints, and nothing else."""
        is_plain_tree = self.model.inner.body.is_one_tree and not (
            self.constraints or region.within
        )
        if isinstance(request, LightestReason) and is_plain_tree:
            return self._lightest_reason(request, region.anchor, wanted, deadline)
        return None

    def _lightest_reason(
        self, request: LightestReason, anchor: Ints, wanted: Classes, deadline: Deadline
    ) -> Hit:
        """Find a minimum reason of a single tree with one call to the solver.

        Features are a reason if they close every path to a wanted leaf. That is a matter of
        reachability, so it needs no second level of search, and one program serves every row.
        """

        def ground() -> _SessionPoint:
            classes_below, goal = Paths.of(self.model, self.space).classes, mask_of(wanted)
            lines = [rules("open_paths.lp"), *tested_facts(self.model)]
            lines += [f"xl_leads({n})." for n, below in enumerate(classes_below) if below & goal]
            return self._open(Encoding(self.model, self.space), lines, deadline)

        point = self._sessions.obtain(("open paths", wanted), ground)
        keeps = [point.session.atoms("xl_keep", 1)[f,] for f in range(len(self.space))]
        assumed = [at[cell] for at, cell in zip(point.at, anchor.tolist(), strict=True)]
        assumed += [-keep for f, keep in enumerate(keeps) if not request.allowed >> f & 1]
        terms = list(zip(request.weights, keeps, strict=True))
        answer = point.session.minimize([terms], assumed, [[keep] for keep in keeps], deadline)
        return Hit(mask_of(f for f, kept in enumerate(answer.values) if kept), answer.bounds[0])

    def _confirm(
        self, best: Cheapest, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> None:
        """Check a final answer of `cheapest` against the model's SMT semantics."""
        semantics = self._semantics(deadline)
        if best.cells is None:
            semantics.confirm_empty(region, wanted, deadline)
        else:
            exact_costs, _ = whole_numbers(costs)
            least = sum(exact_costs[place] for place in self.space.places(best.cells).tolist())
            semantics.confirm_least(region, wanted, exact_costs, least, deadline)

    def _improvements(
        self, region: Region, wanted: Classes, costs: Floats, deadline: Deadline
    ) -> Iterator[Cheapest]:
        """Yield ever cheaper points and higher bounds. The last is final unless time runs out.

        As exact integers, the costs can be too wide for a solver's optimiser. So they are first
        minimised with their low bits dropped, and a linear search then settles the near ties.
        """
        point = self.point(wanted, deadline)
        assumed = [literal for literal, _ in _assumptions(point, region)]
        exact_costs, unit = whole_numbers(costs)

        def total(cells: Ints) -> int:
            return sum(exact_costs[place] for place in self.space.places(cells).tolist())

        answer = _solve(point, wanted, assumed, deadline)
        if not answer.satisfiable:
            yield Cheapest(None, math.inf, final=True)
            return
        best, lower_bound = _cells(answer), 0
        yield Cheapest(best, 0.0, final=False)

        while True:
            # No cell dearer than the best point matters, so a much better point buys a finer scale.
            ceiling = total(best)
            shift = max(0, min(ceiling, max(exact_costs, default=0)).bit_length() - _COST_BITS)
            terms, constant = point.objective([min(cost, ceiling) >> shift for cost in exact_costs])
            minimize = partial(point.session.minimize, [terms], assumed, point.ladders, deadline)
            answer = _replayed(point, wanted, minimize)
            best = min(best, _cells(answer), key=total)
            lower_bound = max(lower_bound, (answer.bounds[0] + constant) << shift)
            is_optimal, was_cut_short = lower_bound >= total(best), answer.bounds != answer.costs
            yield Cheapest(best, float(lower_bound * unit), final=is_optimal)
            if is_optimal or was_cut_short:
                return
            if total(best) >> shift > 1 << _ENOUGH_BITS:
                break

        while answer.satisfiable:
            selector, budget = point.session.new_literal(), total(best) - 1
            try:
                # The rounded bound is implied, and propagates better than the exact one.
                for dropped_bits in (shift, 0):
                    scaled = [min(cost, budget + 1) >> dropped_bits for cost in exact_costs]
                    terms, constant = point.objective(scaled)
                    negated = [(-weight, literal) for weight, literal in terms]
                    least = constant - (budget >> dropped_bits)
                    point.session.add_at_least(negated, least, when=selector)
                answer = _solve(point, wanted, [*assumed, selector], deadline)
            finally:
                point.session.add_clause([-selector])
            if answer.satisfiable:
                best = _cells(answer)
                yield Cheapest(best, float(lower_bound * unit), final=False)
        yield Cheapest(best, float(total(best) * unit), final=True)


def _cells(answer: Answer) -> Ints:
    return np.array(answer.values, dtype=np.int64)


def _assumptions(point: Point, region: Region) -> Iterator[tuple[int, int]]:
    """Yield the literals that confine a point to a region, each with the feature that it limits."""
    anchor = region.anchor.tolist()
    for feature in members(region.kept):
        if point.ladders[feature]:
            yield point.at[feature][anchor[feature]], feature
    for feature, cells in region.within.items():
        for literal in point.within(feature, cells):
            yield literal, feature


def _replayed(point: Point, wanted: Classes, ask: Callable[[], Answer]) -> Answer:
    """Ask until the answer is not an artefact of rounding. A failed replay excludes its point."""
    while (answer := ask()).satisfiable and not point.replay(answer.values, wanted):
        if not point.encoding.banded:
            raise Disagreement(f"{point.session.name} found a point that the model contradicts")
    return answer


def _solve(point: Point, wanted: Classes, assumed: Sequence[int], deadline: Deadline) -> Answer:
    """Solve under some assumed literals, for a point that the model confirms."""
    return _replayed(point, wanted, partial(point.session.solve, assumed, point.ladders, deadline))
