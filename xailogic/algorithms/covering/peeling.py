"""Shrinking a box until the counterexamples that are found in it are cut off.

This is the peeling of PRIM (Friedman and Fisher, "Bump hunting in high-dimensional data", 1999),
but steered by counterexamples. From one counterexample it climbs, one feature at a time, to the
instance with the greatest lead. It then cuts off the cells that lower this lead most for each
wanted row that is lost. The *seed* is a row that is never cut off, so peeling ends, at the seed's
own cells at the latest.
"""

import numpy as np

from xailogic.algorithms.covering.judges import Judge
from xailogic.algorithms.covering.selection import CONDITION_COST
from xailogic.algorithms.covering.table import Table
from xailogic.arrays import Array, Bools, Floats, Ints
from xailogic.encode.knowledge import Box
from xailogic.solvers.deadline import Deadline

_STEP_COST = 0.002
"""Each cut counts as losing this share of the rows too, so that large cuts come first."""


class Peeling:
    """A box that shrinks around a seed, with the wanted rows that it still holds."""

    def __init__(
        self, table: Table, box: Box, seed: Ints, wanted: Bools, random: np.random.Generator
    ) -> None:
        self._table, self._seed = table, seed
        self._allowed, self._is_limited = table.flags(box), np.zeros(len(seed), dtype=bool)
        self._is_limited[list(box)] = True
        self._rows = np.flatnonzero(wanted & table.inside(box))
        self._counts = table.histogram(self._rows)
        """How many of the wanted rows in the box lie in each cell."""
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
        """With `_above`, the cells of numbers on each side of the seed."""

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
            # Moving the first feature to its own cell changes nothing, so that is the present lead.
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
            # The scores led to no cut, so the one that loses the fewest rows is made.
            self._cut(first, np.zeros(self._table.shape))

    def _cut(self, cells: Ints, leads: Floats) -> int:
        """Make the best cut that takes away one of a counterexample's cells. Return its feature.

        A cut removes all the cells of a feature whose lead is above some level. Numbers that lie
        beyond such a cell, as seen from the seed, go with it.
        """
        lines, allowed = self._lines, self._allowed
        # A cell's height is how much moving the counterexample to it would add to the lead.
        heights = np.where(allowed, leads - leads[0, cells[0]], -np.inf)
        # Among cells with equal leads, the counterexample's own goes first.
        heights[lines, cells] = 1e-9 * max(1.0, -heights.min(where=allowed, initial=0.0))
        heights = self._rising_outwards(heights)
        heights[~allowed] = -np.inf
        # From here on, column n stands for the cut that removes a feature's n + 1 highest cells.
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
