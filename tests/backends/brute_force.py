"""Checks each call of a cell oracle against a table of every point's class."""

import itertools
import math
from collections import Counter

import numpy as np

from xailogic.backends.oracle import (
    Empty,
    FewChanges,
    Found,
    NearSearch,
    QuickSearch,
    ReasonByDeletion,
    Region,
    SingleChanges,
    Undecided,
)
from xailogic.features.space import members
from xailogic.solvers.deadline import NEVER


class Table:
    """Every point of a model's space, with its class."""

    def __init__(self, model):
        self.space = model.inner.space
        self.cells = np.array(list(itertools.product(*map(range, self.space.sizes))))
        self.labels = model.inner.decide(self.space.point(self.cells))

    def row(self, cells):
        return np.ravel_multi_index(cells.T, self.space.sizes)

    def good(self, region, wanted, limited=-1):
        """Flag the wanted points of a region, of whose limits only some may count."""
        flags = np.isin(self.labels, list(wanted))
        limits = {**region.within, **{f: 1 << int(region.anchor[f]) for f in members(region.kept)}}
        for feature, allowed in limits.items():
            if limited >> feature & 1:
                flags &= (allowed >> self.cells[:, feature] & 1).astype(bool)
        return flags

    def totals(self, costs, flags):
        return [math.fsum(row) for row in costs[self.space.places(self.cells[flags])].tolist()]


def check_against_brute_force(rng, model, oracle, questions):
    """Ask random questions, and count the checked answers by call, answer and the oracle's name."""
    table, space, checked = Table(model), model.inner.space, Counter()
    for _ in range(questions):
        anchor = table.cells[position := rng.randrange(len(table.cells))].copy()
        wanted = frozenset(model.classes) - {table.labels[position]}
        if rng.random() < 0.3:
            wanted = frozenset({rng.choice(model.classes)})
        share = rng.choice([0.2, 0.6])
        kept = sum(1 << f for f in range(len(space)) if rng.random() < share)
        free = [f for f in range(len(space)) if not kept >> f & 1]
        within = {f: rng.randint(1, space.axes[f].everything) for f in free if rng.random() < 0.3}
        region = Region(anchor, kept, within)
        for check in (_check_points, _check_optima, _check_single_changes, _check_deletion):
            for call, answer in check(rng, table, oracle, region, wanted):
                checked[call, answer, oracle.name] += 1
    return checked


def _check_points(rng, table, oracle, region, wanted):
    good = table.good(region, wanted)
    for request in (None, rng.choice([QuickSearch(), NearSearch()])):
        if request is None:
            call, answer = "find", oracle.find(region, wanted, NEVER)
        else:
            call, answer = type(request).__name__, oracle.shortcut(request, region, wanted, NEVER)
        if isinstance(answer, Found):
            assert good[table.row(answer.cells)]
            assert [*members(answer.changed)] == np.flatnonzero(
                answer.cells != region.anchor
            ).tolist()
        elif isinstance(answer, Empty):
            assert not good.any()
            assert not table.good(region, wanted, limited=answer.core).any()
        else:
            assert call == "QuickSearch" if isinstance(answer, Undecided) else call != "find"
        yield call, type(answer).__name__


def _check_optima(rng, table, oracle, region, wanted):
    space, good = table.space, table.good(region, wanted)
    prices = rng.choice([[1.0], [0.1, 0.2, 0.3, 1e-3 / 3], [1e-9, 1.0, math.pi, 1e12], None])
    costs = np.array(
        [rng.choice(prices) if prices else rng.random() for _ in range(space.offsets[-1])]
    )
    if rng.random() >= 0.2:
        costs[space.places(region.anchor)] = 0
    best = oracle.cheapest(region, wanted, costs, NEVER)
    assert best.final
    assert best.bound == min(table.totals(costs, good), default=math.inf)
    if good.any():
        assert good[table.row(best.cells)]
        assert math.fsum(costs[space.places(best.cells)]) == best.bound
    yield "cheapest", "Found" if good.any() else "Empty"

    most = rng.randint(1, 4)
    few = good & ((table.cells != region.anchor).sum(axis=1) <= most)
    costs[space.places(region.anchor)] = 0
    for priced in (None, costs):
        answer = oracle.shortcut(FewChanges(most, priced), region, wanted, NEVER)
        if isinstance(answer, Found):
            assert few[table.row(answer.cells)]
            if priced is not None:
                assert math.fsum(costs[space.places(answer.cells)]) == min(table.totals(costs, few))
        elif answer is not None:
            assert not few.any()
        yield "FewChanges", type(answer).__name__


def _check_single_changes(rng, table, oracle, region, wanted):
    changes = oracle.shortcut(SingleChanges(), region, wanted, NEVER)
    if changes is not None:
        features, moved = table.space.moved(region.anchor, np.arange(table.space.offsets[-1]))
        moved[region.kept >> features & 1 == 1] = region.anchor
        assert (changes.wanted == np.isin(table.labels[table.row(moved)], list(wanted))).all()
    yield "SingleChanges", type(changes).__name__


def _check_deletion(rng, table, oracle, region, wanted):
    anchor, order = region.anchor, rng.sample(range(len(table.space)), len(table.space))
    kept = table.space.everything
    if table.good(Region(anchor, kept), wanted).any():
        return
    within = {f: cells | 1 << anchor.item(f) for f, cells in region.within.items()}
    answer = oracle.shortcut(ReasonByDeletion(order), Region(anchor, 0, within), wanted, NEVER)
    if answer is not None:
        for feature in order:
            if not table.good(Region(anchor, kept ^ 1 << feature, within), wanted).any():
                kept ^= 1 << feature
        assert answer == kept
    yield "ReasonByDeletion", type(answer).__name__
