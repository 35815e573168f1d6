"""Counterfactuals: the nearest instance of another class, and what blocks it if there is none.

Under the L0 norm many instances have the fewest changes. The search is then lexicographic: first
the fewest changes, and among those the smallest total move.
"""

import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from xailogic.algorithms.deletion import shrink
from xailogic.algorithms.neighbourhood import Neighbourhood, Placed
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import Cheapest, Empty, FeatureSet, FewChanges, Found, Region, pack
from xailogic.backends.workspace import Case
from xailogic.encode.distances import FAR, check_near
from xailogic.encode.weights import whole_numbers
from xailogic.features.space import mask_of, members
from xailogic.solvers.deadline import Deadline, OutOfTime

_FEW_SHARE = 0.5
"""The share of the remaining time for each search that shows no instance if it is cut short."""
_TIE_BITS = 24
"""The moves that break ties may cost, in all, at least 2**-24 of what the changes cost."""
_TIE_SECONDS, _TIE_FACTOR = 5.0, 10
"""Under a time limit, ties get so many seconds, or so many times what the fewest changes took."""


class Nearest(NamedTuple):
    """The outcome of a search for the nearest instance."""

    found: Placed | None
    """The best instance that was found, if any."""
    bound: float
    """A proved lower bound on the distance of every instance."""
    final: bool
    """Whether `found` is proved nearest, or it is proved that there is none."""
    solver: str
    least_moves: bool = True
    """For L0, whether it is proved too that no instance with as few changes moves less."""


def nearest(around: Neighbourhood, scales: Floats, deadline: Deadline) -> Nearest:
    """Find the nearest instance of a neighbourhood, and close the neighbourhood.

    For L0, it has the least L1 distance under `scales` among those with the fewest changes.
    """
    started = time.monotonic()
    with around:
        solver = around.oracle.name
        few = _few_changes(around, scales, deadline)
        if isinstance(few, Placed):
            return Nearest(few, few.least, True, solver)
        cells, bound, final = few if few.final else around.nearest(deadline)
        if bound < few.bound:
            bound = few.bound
            final = cells is not None and around.metric.to(cells) == bound
        if cells is None:
            return Nearest(None, bound, final, solver)
        if final and around.norm == "l0":
            for_ties = _time_for_ties(deadline, time.monotonic() - started)
            found, least_moves = _smallest_moves(around, cells, scales, for_ties)
            return Nearest(found, found.least, True, solver, least_moves)
        found = around.answer(cells, deadline)
        check_near(found.cost)
        return Nearest(found, found.least if final else bound, final, solver)


def moves_of(case: Case, instance: list[Any], scales: Floats) -> Floats:
    """Return each feature's scaled move. A change that is not between two numbers is one unit."""
    before, after = case.row.point, case.model.inner.columns.row(instance).point
    numeric = np.array([feature.kind == "numeric" for feature in case.model.features], dtype=bool)
    between_numbers = numeric & np.isfinite(before) & ~np.isnan(after)
    with np.errstate(over="ignore", invalid="ignore"):
        moves = np.where(between_numbers, abs(after - before).clip(max=FAR), 1.0)
    return np.where(np.isclose(before, after, 0, 0, equal_nan=True), 0.0, moves * scales)


def _time_for_ties(deadline: Deadline, spent: float) -> Deadline:
    seconds = max(_TIE_SECONDS, _TIE_FACTOR * spent)
    return deadline if math.isinf(deadline.at) else deadline.within(seconds)


def _few_changes(around: Neighbourhood, scales: Floats, deadline: Deadline) -> Placed | Cheapest:
    """Try one change, then two, and so on, for as long as the oracle has a shortcut for that.

    This applies to L0 where all changes cost the same. It returns the whole answer if it finds
    that, and otherwise what it has proved of the number of changes.
    """
    weights, floor = around.metric.weights, 0.0
    all_alike = len(set(weights.tolist())) == 1 and 0 < weights[0] < FAR / len(weights)
    applies = around.norm == "l0" and all_alike and around.by_cells
    if not applies or around.case.label in around.wanted:
        return Cheapest(None, floor, final=False)
    moves = around.measured("l1", scales, np.zeros(len(weights)))

    def find(request: FewChanges, until: Deadline) -> Found | Empty | None:
        return around.oracle.shortcut(request, around.region, around.wanted, until)

    with suppress(OutOfTime):
        for most in range(1, len(weights) - around.frozen.bit_count() + 1):
            floor = most * weights.item(0)
            try:
                until = _time_for_ties(deadline.share(_FEW_SHARE), 0)
                best = find(FewChanges(most, moves.metric.costs), until)
            except OutOfTime:
                # Any point with so few changes settles the count, if not the ties.
                best = find(FewChanges(most), deadline.share(_FEW_SHARE))
                if isinstance(best, Found):
                    return Cheapest(best.cells, floor, final=True)
            if best is None:
                break
            if isinstance(best, Found):
                return _counted(moves, best.cells, floor, deadline)
    return Cheapest(None, floor, final=False)


def _counted(moves: Neighbourhood, cells: Ints, cost: float, deadline: Deadline) -> Placed:
    """Return the instance that moves least in some cells, at the cost of its changes."""
    return moves.answer(cells, deadline)._replace(cost=cost, least=cost)


def _smallest_moves(
    around: Neighbourhood, best: Ints, scales: Floats, deadline: Deadline
) -> tuple[Placed, bool]:
    """Given cells with the fewest changes, find the instance with as few that moves least.

    The flag says whether that is proved. Both objectives go into one sum, in which each change
    keeps its cost. Moves are added at so low a rate that those of the best instance so far come to
    an *allowance*, which is less than the least difference between two costs of changes.
    """
    weights, home = around.metric.weights, around.case.cells
    moves = around.measured("l1", scales, np.zeros(len(weights)))
    cost, total, final = around.metric.to(best), moves.distance(best, deadline), True
    check_near(cost)
    allowance = max(0.9 * float(whole_numbers(weights)[1]), cost * 2.0**-_TIE_BITS)
    # The same features go first, since a small total leaves the full search few cells to try.
    kept = pack(best == home)
    while total and final:
        both = around.measured("l1", scales * min(allowance / total, FAR), weights)
        cells, _, final = both.nearest(deadline, both.within(weights + allowance * 1.001, kept))
        if cells is not None and around.metric.to(cells) > cost:
            # The weights differ by less than the allowance, which must then be smaller.
            allowance /= 2**8
            continue
        before = total
        if cells is not None and (less := moves.distance(cells, deadline)) < total:
            best, total = cells, less
        # A far smaller total is worth another look, at a rate that resolves it.
        if not kept and total > before * 2.0**-16:
            break
        kept = 0
    return _counted(moves, best, cost, deadline), final


class Blockers(NamedTuple):
    """Limits that together leave a neighbourhood without any instance."""

    frozen: FeatureSet
    where: list[int]
    """The positions of some parts of `where`."""
    domain: bool
    margin: bool
    minimal: bool
    """Whether it is proved that none of them can be left out."""


def blocking(around: Neighbourhood, deadline: Deadline) -> Blockers:
    """Find a minimal unsatisfiable subset (MUS) of the limits of an empty neighbourhood.

    It is found by deletion. A set of limits is a bit mask, in which the frozen features come first,
    then the parts of `where`, then the domain and last the margin.
    """
    width = len(around.origin.space)
    where_bits = range(width, width + len(around.where))
    domain_bit, margin_bit = where_bits.stop, where_bits.stop + 1

    def limits(chosen: int, minimal: bool = False) -> Blockers:
        return Blockers(
            frozen=chosen & around.origin.everything,
            where=[number for number, bit in enumerate(where_bits) if chosen >> bit & 1],
            domain=bool(chosen >> domain_bit & 1),
            margin=bool(chosen >> margin_bit & 1),
            minimal=minimal,
        )

    def test(chosen: int) -> Found | Empty:
        kept = limits(chosen)
        with replace(
            around,
            frozen=kept.frozen,
            where=[around.where[number] for number in kept.where],
            domain=around.domain if kept.domain else None,
            margin=around.margin if kept.margin else None,
        ) as freer:
            cells, _, final = freer.inside(math.inf, deadline)
        if cells is not None:
            return Found(cells, ~chosen)
        if not final:
            raise OutOfTime
        return Empty(chosen)

    bits = [*members(around.frozen), *where_bits]
    if around.domain:
        bits.append(domain_bit)
    if around.margin:
        bits.append(margin_bit)
    needed = mask_of(bits)
    try:
        for fewer in shrink(test, needed, bits):
            needed = fewer
    except OutOfTime:
        return limits(needed)
    return limits(needed, minimal=True)


def farthest(case: Case, deadline: Deadline) -> Cheapest:
    """Find the point of the row's class that changes the most cells.

    The answer's bound is an upper bound on that number.
    """
    costs = 1 - case.space.changes(case.cells)
    best = case.oracle.cheapest(Region(case.cells), frozenset({case.label}), costs, deadline)
    cells = case.cells if best.cells is None else best.cells
    return Cheapest(cells, len(case.space) - math.ceil(best.bound), best.final)
