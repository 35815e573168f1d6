"""Counterfactuals: the nearest instance of another class, and what blocks it if there is none."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from xailogic.algorithms.deletion import shrink
from xailogic.algorithms.neighbourhood import Neighbourhood, Placed
from xailogic.arrays import Floats, Ints
from xailogic.backends.oracle import Cheapest, Empty, Found, Region, pack
from xailogic.backends.workspace import Case
from xailogic.encode.distances import FAR, check_near
from xailogic.encode.weights import whole_numbers
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline, OutOfTime

_FEW_SHARE = 0.5
"""Of the time that is left, for each search that shows no instance if it is cut short."""
_TIE_BITS = 24
"""Moves that only break ties cost, in all, at least 2 to minus this of the changes themselves."""
_TIE_SECONDS, _TIE_FACTOR = 5.0, 10
"""Under a time limit, ties get so long, or so many times what the fewest changes took."""


class Nearest(NamedTuple):
    """The best instance found, if any, and a proved lower bound on the distance of every one."""

    found: Placed | None
    bound: float
    final: bool
    solver: str
    least_moves: bool
    """For L0, whether it is proved too that no instance as near moves less."""


def nearest(around: Neighbourhood, scales: Floats, deadline: Deadline) -> Nearest:
    """The nearest portable instance, or failing any, the nearest of all.

    For L0, it has the least L1 distance under `scales` among those with the fewest changes.
    """
    found: Placed | None
    started, least = time.monotonic(), True
    for portable in (True, False):
        with replace(around, portable=portable) as attempt:
            if isinstance(few := _few_changes(attempt, scales, deadline), Placed):
                return Nearest(few, few.cost, True, attempt.oracle.name, least_moves=True)
            cells, bound, final = few if few.final else attempt.nearest(deadline)
            if bound < few.bound:
                bound, final = (
                    few.bound,
                    cells is not None and attempt.metric.to(cells) == few.bound,
                )
            if cells is not None and final and around.norm == "l0":
                soon = _for_ties(deadline, time.monotonic() - started)
                found, least = _smallest_moves(attempt, cells, scales, soon)
            else:
                found = None if cells is None else attempt.answer(cells, deadline)
            best = Nearest(found, bound, final, attempt.oracle.name, least)
        if found or not final:
            break
    return best


def moves_of(case: Case, instance: list[Any], scales: Floats) -> Floats:
    """Each feature's scaled move. A change that is not between two numbers is one unit."""
    before, after = case.row.point, case.model.columns.row(instance).point
    numeric = np.array([feature.kind == "numeric" for feature in case.model.features], dtype=bool)
    with np.errstate(over="ignore", invalid="ignore"):
        moves = np.where(numeric & np.isfinite(before), abs(after - before).clip(max=FAR), 1.0)
    return np.where(np.isclose(before, after, 0, 0, equal_nan=True), 0.0, moves * scales)


def _for_ties(deadline: Deadline, spent: float) -> Deadline:
    seconds = max(_TIE_SECONDS, _TIE_FACTOR * spent)
    return deadline if math.isinf(deadline.at) else deadline.within(seconds)


def _few_changes(around: Neighbourhood, scales: Floats, deadline: Deadline) -> Placed | Cheapest:
    """The answer for L0, if changes cost alike and the oracle can try one, then two, and so on.

    Failing that, what has been proved of the count.
    """
    tolls, oracle, floor = around.metric.weights, around.oracle, 0.0
    alike = len(set(tolls.tolist())) == 1 and 0 < tolls[0] < FAR / len(tolls)
    if around.norm != "l0" or not (alike and around.by_cells) or around.case.label in around.wanted:
        return Cheapest(None, floor, final=False)
    moves = around.measured("l1", scales, np.zeros(len(tolls))).metric
    find = partial(oracle.find_few, around.region, around.wanted)
    with suppress(OutOfTime):
        for most in range(1, len(tolls) - around.frozen.bit_count() + 1):
            floor = most * tolls.item(0)
            try:
                best = find(most, moves.costs, _for_ties(deadline.share(_FEW_SHARE), 0))
            except OutOfTime:
                if isinstance(best := find(most, None, deadline.share(_FEW_SHARE)), Found):
                    return Cheapest(best.cells, floor, final=True)
            if best is None:
                break
            if isinstance(best, Found):
                return Placed(moves.instance(best.cells), floor, best.changed, around.portable)
    return Cheapest(None, floor, final=False)


def _smallest_moves(
    around: Neighbourhood, best: Ints, scales: Floats, deadline: Deadline
) -> tuple[Placed, bool]:
    """From cells with the fewest changes, the instance that moves least; and if that is proved.

    Each change keeps its cost as a toll. Moves are added at so low a rate that those of the best
    instance so far cannot pay for the least difference in tolls.
    """
    tolls, home = around.metric.weights, around.case.cells
    moves = around.measured("l1", scales, np.zeros(len(tolls)))
    cost, total, final = around.metric.to(best), moves.distance(best, deadline), True
    check_near(cost)
    allowance = max(0.9 * float(whole_numbers(tolls)[1]), cost * 2.0**-_TIE_BITS)
    # The same features go first, since a small total leaves the full search few cells to try.
    kept = pack(best == home)
    while total and final:
        both = around.measured("l1", scales * min(allowance / total, FAR), tolls)
        cells, _, final = both.nearest(deadline, both.within(tolls + allowance * 1.001, kept))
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
    instance = moves.place(best, deadline)[0]
    return Placed(instance, cost, pack(best != home), around.portable), final


def blocking(around: Neighbourhood, deadline: Deadline) -> tuple[list[int], bool]:
    """Limits that together leave an empty neighbourhood empty, and whether each is needed.

    They are then a minimal unsatisfiable subset (MUS). The frozen features are numbered first, then
    the parts of `where`, then the domain and last the margin.
    """
    width, count = len(around.origin.space), len(around.where)
    features = (1 << width) - 1
    domain, margin = 1 << width + count, 2 << width + count

    def test(chosen: int) -> Found | Empty:
        with replace(
            around,
            frozen=chosen & features,
            where=[part for n, part in enumerate(around.where) if chosen >> width + n & 1],
            domain=around.domain if chosen & domain else None,
            margin=around.margin if chosen & margin else None,
        ) as freer:
            cells, _, final = freer.inside(math.inf, deadline)
        if cells is not None:
            return Found(cells, ~chosen)
        if not final:
            raise OutOfTime
        return Empty(chosen)

    needed = around.frozen | domain - features - 1
    needed |= domain * bool(around.domain) | margin * bool(around.margin)
    try:
        for needed in shrink(test, needed, list(members(needed))):  # noqa: B007, B020
            pass
    except OutOfTime:
        return list(members(needed)), False
    return list(members(needed)), True


def farthest(case: Case, deadline: Deadline) -> Cheapest:
    """The point of the row's class that changes the most cells, and an upper bound on how many."""
    costs = 1 - case.space.changes(case.cells)
    best = case.oracle.cheapest(Region(case.cells), frozenset({case.label}), costs, deadline)
    cells = case.cells if best.cells is None else best.cells
    return Cheapest(cells, len(case.space) - math.ceil(best.bound), best.final)
