"""Finding a box that holds many wanted rows, and in which every instance has one class.

The search *peels*, as PRIM does (Friedman and Fisher, "Bump hunting in high-dimensional data",
1999), but it is steered by counterexamples. While the box holds one, it climbs to the instance with
the greatest lead. It then cuts off the cells that lower this lead most for each row that is lost. A
*seed* is a wanted row that is never cut off, so that peeling ends, at the seed's own cells at the
latest. The box is then widened until no condition can take another cell.

That is repeated from several seeds, and from the best box with a few of its conditions dropped.
Where boxes hold few rows, peeling is too coarse, and a seed is also joined with its neighbours.
Each attempt first trusts a quick search. Only if its box beats the best so far is that proved, and
if the proof fails, the attempt goes on with a proof at every step.
"""

import time

import numpy as np

from xailogic.algorithms.covering.judges import Judge, Judges
from xailogic.algorithms.covering.selection import CONDITION_COST, BoxSearch
from xailogic.algorithms.covering.table import Table, point_box
from xailogic.algorithms.inflation import inflations
from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.backends.oracle import ALL_FEATURES, Empty, Found, Region
from xailogic.encode.knowledge import Box
from xailogic.population.population import SMALLEST_GROUP
from xailogic.solvers.deadline import Deadline, OutOfTime

_QUESTIONS = 2000
"""After so many questions to the judges, no further attempt at a new box is begun.

A box that is only being improved gets a third of that.
"""
_ATTEMPTS = 40
_SECONDS = 0.5
"""So much processor time ends the attempts too. Only large models need it, such as deep forests."""
_FEW_ROWS = 30
"""While the best box holds fewer wanted rows, most attempts start by joining neighbours."""
_SCATTERED = 10
"""The wanted rows count as scattered if the best box holds under one in so many."""
_PROMISING = 0.6
"""Joined rows are widened only if they have this share of the best merit so far."""
_NEIGHBOURS = 20
"""How many of the nearest rows may join a seed."""
_SEED_DRAWS = 6
"""Two seeds in three are the row that lies deepest in its class among so many."""
_STEP_COST = 0.002
"""Each cut counts as losing this share of the rows too, so that large cuts come first."""


class ProvedSearch(BoxSearch):
    """Finds boxes in which no judge finds a counterexample."""

    def __init__(
        self,
        table: Table,
        target: Bools,
        judges: Judges,
        fewest_rows: int = SMALLEST_GROUP,
        patience: int = 1,
    ) -> None:
        super().__init__(table, target, fewest_rows)
        self._patience = patience
        """By how many times the effort grows while the best box is small."""
        self._judges, self._random = judges, np.random.default_rng(0)
        self._questions = 0
        """How many questions the judges have been asked about the current box."""
        self._started = 0.0
        """The processor time at which the search for the current box began."""
        self._is_exact = False
        """Whether the current attempt has stopped trusting the quick search."""

    def best(self, wanted: Bools, start: Box | None, deadline: Deadline) -> Box | None:
        # A row with an unseen category meets no condition on that feature, so it is no seed.
        can_seed = wanted & self.table.is_nameable.take(self.table.spots).all(axis=1)
        best, untried, self._questions = start, can_seed.copy(), 0
        self._started = time.thread_time()
        try:
            for attempt in range(2 * int(can_seed.sum())):
                spent = self._effort_spent(attempt, best, wanted, is_new=start is None)
                if spent >= 1:
                    break
                box, seeds = {}, untried if untried.any() else can_seed
                if best is not None and (start is not None or spent > 1 / 2):
                    inside = can_seed & self.table.inside(best)
                    if inside.any():
                        box, seeds = self._loosened(best), inside
                seed = self._seed(seeds, 1 if attempt % 3 == 2 else _SEED_DRAWS, deadline)
                untried &= (self.table.cells != seed).any(axis=1)
                record, self._is_exact = self.merit(best, wanted), False
                if self._objection(Region(seed, 0, point_box(seed)), deadline):
                    # The cells of a linear model's row can reach across the boundary.
                    continue
                if not box and record < _FEW_ROWS and attempt % 4:
                    box = self._joined(seed, can_seed, deadline)
                    if self.merit(box, wanted) < _PROMISING * record:
                        continue
                better = self._beating(record, box, seed, wanted, deadline)
                best = best if better is None else better
        except OutOfTime:
            self.was_cut_short = True
        return best if self.is_large_enough(best) else None

    def _effort_spent(self, attempts: int, best: Box | None, wanted: Bools, is_new: bool) -> float:
        """Return the share that has been used of the effort which a box deserves."""
        seconds = time.thread_time() - self._started
        spent = max(self._questions / _QUESTIONS, attempts / _ATTEMPTS)
        if seconds > _SECONDS / 3:
            spent = max(spent, seconds / _SECONDS)
        if best is not None and self.is_large_enough(best):
            held = np.count_nonzero(wanted & self.table.inside(best))
            if not is_new or held == np.count_nonzero(wanted):
                return 3 * spent
            if held >= _FEW_ROWS or held * _SCATTERED >= np.count_nonzero(wanted):
                return spent
            return spent / self._patience
        # Giving up ends the whole list of rules.
        return spent / max(2, self._patience)

    def _loosened(self, box: Box) -> Box:
        """Drop a few of a box's conditions, chosen at random."""
        dropped = self._random.permutation(list(box))[: self._random.integers(1, 4)].tolist()
        return {feature: cells for feature, cells in box.items() if feature not in dropped}

    def _seed(self, rows: Bools, draws: int, deadline: Deadline) -> Ints:
        """Draw some rows, and return the cells of the one with the least lead."""

        def lead(cells: Ints) -> float:
            scored = (judge.leads(cells, deadline) for judge in self._judges)
            return max((own.leads[cells[0]] for own in scored if own is not None), default=0.0)

        drawn = self._random.choice(np.flatnonzero(rows), draws)
        return np.asarray(min(self.table.cells[drawn], key=lead))

    def _joined(self, seed: Ints, wanted: Bools, deadline: Deadline) -> Box:
        """Grow the seed's cells by each of the nearest rows that brings in no counterexample."""
        table, box, rows = self.table, point_box(seed), np.flatnonzero(wanted)
        for cells in table.cells[rows[table.distances(rows, seed).argsort()[:_NEIGHBOURS]]]:
            wider = table.including(box, cells)
            if wider != box and not self._objection(Region(seed, 0, wider), deadline):
                box = wider
        return box

    def _beating(
        self, record: float, box: Box, seed: Ints, wanted: Bools, deadline: Deadline
    ) -> Box | None:
        """Peel and widen a box, and return it if it is proved and has more merit than `record`."""
        if not box and all(judge.leads(seed, deadline) is None for judge in self._judges):
            # With no scores to steer by, the seed's own widest rule is the better start.
            box = point_box(seed)
        while True:
            box = self._widened(self._peeled(box, seed, wanted, deadline), seed, wanted, deadline)
            if self.merit(box, wanted) <= record:
                return None
            if self._is_exact:
                return box
            self._is_exact = True
            if self._objection(Region(seed, 0, box), deadline) is None:
                return box

    def _objection(self, region: Region, deadline: Deadline) -> tuple[Judge, Ints] | None:
        """Look for a counterexample in a region, and return it with its judge."""
        deadline.check()
        for judge in self._judges:
            self._questions += 1
            find = judge.counterexample if self._is_exact else judge.quick_counterexample
            if (cells := find(region, deadline)) is not None:
                return judge, cells
        return None

    def _peeled(self, box: Box, seed: Ints, wanted: Bools, deadline: Deadline) -> Box:
        """Cut cells off a box until no counterexample is found in it."""
        peeling = _Peeling(self.table, box, seed, wanted, self._random)
        while objection := self._objection(Region(seed, 0, peeling.box), deadline):
            peeling.exclude(*objection, deadline)
        self._questions += peeling.steps
        return peeling.box

    def _widened(self, box: Box, seed: Ints, wanted: Bools, deadline: Deadline) -> Box:
        """Drop the needless conditions and widen the rest, first those that keep most rows out."""
        table = self.table

        def find(region: Region) -> Found | Empty:
            objection = self._objection(region, deadline)
            return Empty(ALL_FEATURES) if objection is None else Found(objection[1], ALL_FEATURES)

        near = wanted & (table.failures(box) == 1)
        order = sorted(box, key=lambda f: -np.count_nonzero(near & ~table.meets(f, box[f])))
        for feature in order:
            others = {other: cells for other, cells in box.items() if other != feature}
            if isinstance(find(Region(seed, 0, others)), Empty):
                box = others
                continue
            for wider in inflations(table.space, seed, box, find, [feature]):
                box = wider
            box = {**box, feature: box[feature] & table.nameable(feature)}
        return box


class _Peeling:
    """A box that shrinks around a seed, with the wanted rows that it still holds."""

    def __init__(
        self, table: Table, box: Box, seed: Ints, wanted: Bools, random: np.random.Generator
    ) -> None:
        self._table, self._seed = table, seed
        self._allowed, self._is_limited = table.flags(box), np.zeros(len(seed), dtype=bool)
        self._is_limited[list(box)] = True
        self._rows = np.flatnonzero(wanted & table.inside(box))
        self._counts = table.histogram(self._rows)
        self.steps = 0
        """How many instances it has had scored."""
        self._lines = np.arange(len(seed))
        self._bias = random.lognormal(sigma=0.25, size=(len(seed), 1))
        """A random preference among the features, so that restarts take different paths."""
        # From a seed whose value is missing, the numbers are cut off from the rarer end.
        commonest = (self._counts * table.is_ordered + self._allowed * table.is_ordered).argmax(1)
        pivots = np.where(table.is_ordered[self._lines, seed], seed, commonest)[:, None]
        columns = np.arange(table.shape[1])
        self._above = table.is_ordered & (columns >= pivots)
        self._below = table.is_ordered & (columns <= pivots)

    @property
    def box(self) -> Box:
        return self._table.box(self._allowed)

    def exclude(self, judge: Judge, cells: Ints, deadline: Deadline) -> None:
        """Cut off a counterexample, and then each one that can be reached by climbing from it."""
        first, cells_before = cells, self._allowed.sum()
        while (scored := judge.leads(cells, deadline)) is not None:
            deadline.check()
            self.steps += 1
            leads = np.where(self._allowed, self._table.grid(scored.leads), -np.inf)
            feature, cell = divmod(int(leads.argmax()), leads.shape[1])
            if leads[feature, cell] <= leads[0, cells[0]]:
                if not scored.is_counterexample[cells[0]]:
                    break
                # Lowering the lead beyond where the class changes would gain nothing.
                enough = scored.leads.max(where=~scored.is_counterexample, initial=-np.inf)
                feature = self._cut(cells, np.maximum(leads, min(enough, leads[feature, cell])))
                cell = int(np.where(self._allowed[feature], leads[feature], -np.inf).argmax())
            cells = cells.copy()
            cells[feature] = cell
        if self._allowed.sum() == cells_before:
            self._cut(first, np.zeros(self._table.shape))

    def _cut(self, cells: Ints, leads: Floats) -> int:
        """Make the best cut that takes away one of a counterexample's cells. Return its feature.

        A cut removes all the cells of a feature whose lead is above some level. Numbers that lie
        beyond such a cell, as seen from the seed, go with it.
        """
        lines, allowed = self._lines, self._allowed
        heights = np.where(allowed, leads - leads[0, cells[0]], -np.inf)
        # Among cells with equal leads, the counterexample's own goes first.
        heights[lines, cells] = 1e-9 * max(1.0, -heights.min(where=allowed, initial=0.0))
        heights = self._rising_outwards(heights)
        heights[~allowed] = -np.inf
        order = np.argsort(-heights, axis=1)
        falling = heights[lines[:, None], order]
        lost = self._counts[lines[:, None], order].cumsum(axis=1)[:, :-1]
        level = falling[:, 1:]
        is_cut = (level < falling[:, :-1]) & (level >= heights[lines, self._seed][:, None])
        costs = _STEP_COST + CONDITION_COST * ~self._is_limited[:, None] + self._loss(lost)
        worth = np.where(is_cut, (falling[:, :1] - level) * self._bias / costs, -1.0)
        feature, count = divmod(int(worth.argmax()), worth.shape[1])
        allowed[feature, order[feature, : count + 1]] = False
        allowed[feature] &= self._table.is_nameable[feature]
        self._is_limited[feature] = True
        stays = allowed[feature].take(self._table.cells[self._rows, feature])
        self._counts -= self._table.histogram(self._rows[~stays])
        self._rows = self._rows[stays]
        return int(feature)

    def _loss(self, lost: Array) -> Floats:
        """Measure a loss of rows on a logarithmic scale, on which successive cuts add up."""
        return np.asarray(-np.log1p(-lost / (len(self._rows) + 1)))

    def _rising_outwards(self, heights: Floats) -> Floats:
        """Raise each cell of numbers to the highest that lies between it and the seed."""
        upwards = np.maximum.accumulate(np.where(self._above, heights, -np.inf), axis=1)
        reverse = np.where(self._below, heights, -np.inf)[:, ::-1]
        downwards = np.maximum.accumulate(reverse, axis=1)[:, ::-1]
        return np.where(self._above, upwards, np.where(self._below, downwards, heights))
