"""Finding a box that holds many wanted rows, and in which every instance has one class.

The search drafts one box after another. Each draft is peeled around one wanted row, its *seed*
(`peeling.py`), and is then widened until no condition can take another cell. The first drafts start
from the whole space, and later ones from the best box so far, less a few of its conditions.

A proof can cost a thousand times as much as a *quick look* for a counterexample, so drafts trust
the quick look. Only a draft that beats the best box so far is proved. If it holds a counterexample
after all, it is peeled further.

The effort is counted in questions to the judges, and never in seconds. So unless a deadline cuts
it short, the search always finds the same box.
"""

import numpy as np

from xailogic.algorithms.covering.judges import Judge, Judges
from xailogic.algorithms.covering.peeling import Peeling
from xailogic.algorithms.covering.selection import BoxSearch
from xailogic.algorithms.covering.table import Table, point_box
from xailogic.algorithms.inflation import inflations
from xailogic.arrays import Bools, Ints
from xailogic.backends.oracle import ALL_FEATURES, Empty, Found, Region
from xailogic.encode.knowledge import Box
from xailogic.population.population import SMALLEST_GROUP
from xailogic.solvers.deadline import Deadline, OutOfTime

_QUESTIONS, _DRAFTS = 2500, 40
"""The usual effort for one box ends after so many questions, or after so many drafts."""
_PROOF_COST = 20
"""A proof counts as so many more questions."""
_UNSCORED_COST = 5
"""Judges with no scores have no quick look either, so a question to them counts so many times."""
_STARTS = 16
"""Before a proof, the quick look is repeated from so many rows that lack the class."""
_FEW_ROWS = 30
"""While the best box holds fewer wanted rows, most drafts start by joining neighbours."""
_SCATTERED = 10
"""The wanted rows count as scattered if the best box holds under one in so many."""
_PROMISING = 0.6
"""Joined rows are widened only if they have this share of the best merit so far."""
_NEIGHBOURS = 20
"""How many of the nearest rows may join a seed."""
_SEED_DRAWS = 6
"""Two seeds in three are the row that lies deepest in its class among so many."""

_Counterexample = tuple[Judge, Ints]
"""An instance of another class, after the judge that found it."""


class ProvedSearch(BoxSearch):
    """Finds boxes in which no judge finds a counterexample.

    `effort` multiplies the number of questions for each box. While the wanted rows seem scattered,
    so that only small boxes are found, it is multiplied by `patience` too.
    """

    def __init__(
        self,
        table: Table,
        target: Bools,
        judges: Judges,
        fewest_rows: int = SMALLEST_GROUP,
        patience: int = 1,
        effort: float = 1.0,
    ) -> None:
        super().__init__(table, target, fewest_rows)
        self._judges, self._patience, self._effort = judges, patience, effort
        self._random = np.random.default_rng(0)
        self._questions = 0
        """How many questions the judges have been asked about the current box."""
        self._has_scores = True
        """Whether some judge has scored the last seed's changes."""

    def best(self, wanted: Bools, start: Box | None, deadline: Deadline) -> Box | None:
        # A row with an unseen category meets no condition on that feature, so it is no seed.
        can_seed = wanted & self.table.is_nameable.take(self.table.spots).all(axis=1)
        best, untried, self._questions = start, can_seed.copy(), 0
        try:
            for attempt in range(2 * int(can_seed.sum())):
                deserved = self._effort_deserved(best, wanted, is_new=start is None)
                spent = self._effort_spent(attempt) / deserved
                if spent >= 1:
                    break
                box, seeds = {}, untried if untried.any() else can_seed
                if best is not None and (start is not None or spent > 1 / 2):
                    inside = can_seed & self.table.inside(best)
                    if inside.any():
                        box, seeds = self._loosened(best), inside
                seed = self._seed(seeds, 1 if attempt % 3 == 2 else _SEED_DRAWS, deadline)
                untried &= (self.table.cells != seed).any(axis=1)
                if self._look(point_box(seed), seed, deadline):
                    # The cells of a linear model's row can reach across the boundary.
                    continue
                record = self.merit(best, wanted)
                if not box and record < _FEW_ROWS and attempt % 4:
                    # Peeling is too coarse for boxes of so few rows.
                    box = self._joined(seed, can_seed, deadline)
                    if self.merit(box, wanted) < _PROMISING * record:
                        continue
                elif not box and not self._has_scores:
                    # With no scores to steer the peeling, the seed's own cells are a better start.
                    box = point_box(seed)
                box = self._peeled(box, seed, wanted, deadline)
                box = self._widened(box, seed, wanted, deadline)
                better = self._proved(box, seed, wanted, record, deadline)
                best = best if better is None else better
        except OutOfTime:
            self.was_cut_short = True
        return best if self.is_large_enough(best) else None

    def _effort_spent(self, attempts: int) -> float:
        """Return the effort that has gone into the current box, as a multiple of the usual."""
        questions = self._questions * (1 if self._has_scores else _UNSCORED_COST)
        return max(questions / (_QUESTIONS * self._effort), attempts / _DRAFTS)

    def _effort_deserved(self, best: Box | None, wanted: Bools, is_new: bool) -> float:
        """Return the effort that the current box deserves, as a multiple of the usual."""
        if best is None or not self.is_large_enough(best):
            # To give up here would end the whole list of rules.
            return max(2, self._patience)
        held, everyone = (
            np.count_nonzero(own) for own in (wanted & self.table.inside(best), wanted)
        )
        if not is_new or held == everyone:
            return 1 / 3
        is_scattered = held < _FEW_ROWS and held * _SCATTERED < everyone
        return self._patience if is_scattered else 1

    def _loosened(self, box: Box) -> Box:
        """Drop a few of a box's conditions, chosen at random."""
        dropped = self._random.permutation(list(box))[: self._random.integers(1, 4)].tolist()
        return {feature: cells for feature, cells in box.items() if feature not in dropped}

    def _seed(self, rows: Bools, draws: int, deadline: Deadline) -> Ints:
        """Draw some rows, and return the cells of the one with the least lead."""

        def lead(cells: Ints) -> float:
            scored = (judge.leads(cells, deadline) for judge in self._judges)
            leads = [own.leads[cells[0]] for own in scored if own is not None]
            self._has_scores = bool(leads)
            return max(leads, default=0.0)

        drawn = self._random.choice(np.flatnonzero(rows), draws)
        return np.asarray(min(self.table.cells[drawn], key=lead))

    def _joined(self, seed: Ints, wanted: Bools, deadline: Deadline) -> Box:
        """Grow the seed's cells by each of the nearest rows that brings in no counterexample."""
        table, box, rows = self.table, point_box(seed), np.flatnonzero(wanted)
        for cells in table.cells[rows[table.distances(rows, seed).argsort()[:_NEIGHBOURS]]]:
            wider = table.including(box, cells)
            if wider != box and not self._look(wider, seed, deadline):
                box = wider
        return box

    def _look(self, box: Box, start: Ints, deadline: Deadline) -> _Counterexample | None:
        """Look quickly for a counterexample in a box, from an instance that need not lie in it."""
        deadline.check()
        for judge in self._judges:
            self._questions += 1
            if (cells := judge.quick_counterexample(Region(start, 0, box), deadline)) is not None:
                return judge, cells
        return None

    def _counterexample(self, box: Box, seed: Ints, deadline: Deadline) -> _Counterexample | None:
        """Find a counterexample in a box, or prove that there is none."""
        others = np.flatnonzero(~self.target)
        if self._has_scores and len(others):
            for start in self.table.cells[self._random.choice(others, _STARTS)]:
                if found := self._look(box, start, deadline):
                    return found
            self._questions += _PROOF_COST
        for judge in self._judges:
            if (cells := judge.counterexample(Region(seed, 0, box), deadline)) is not None:
                return judge, cells
        return None

    def _peeled(self, box: Box, seed: Ints, wanted: Bools, deadline: Deadline) -> Box:
        """Cut cells off a box until the quick look finds no counterexample in it."""
        peeling = Peeling(self.table, box, seed, wanted, self._random)
        while found := self._look(peeling.box, seed, deadline):
            peeling.exclude(*found, deadline)
        self._questions += peeling.steps
        return peeling.box

    def _proved(
        self, box: Box, seed: Ints, wanted: Bools, record: float, deadline: Deadline
    ) -> Box | None:
        """Peel a draft until it is proved, but give up once its merit is not above `record`."""
        peeling = None
        while self.merit(box, wanted) > record:
            if (found := self._counterexample(box, seed, deadline)) is None:
                return box
            peeling = peeling or Peeling(self.table, box, seed, wanted, self._random)
            peeling.exclude(*found, deadline)
            box = peeling.box
        return None

    def _widened(self, box: Box, seed: Ints, wanted: Bools, deadline: Deadline) -> Box:
        """Drop the needless conditions and widen the rest, first those that keep most rows out."""
        table = self.table

        def find(region: Region) -> Found | Empty:
            found = self._look(dict(region.within), seed, deadline)
            return Empty(ALL_FEATURES) if found is None else Found(found[1], ALL_FEATURES)

        near = wanted & (table.failures(box) == 1)
        order = sorted(box, key=lambda f: -np.count_nonzero(near & ~table.meets(f, box[f])))
        for feature in order:
            others = {other: cells for other, cells in box.items() if other != feature}
            if not self._look(others, seed, deadline):
                box = others
                continue
            for wider in inflations(table.space, seed, box, find, [feature]):
                box = wider
            box = {**box, feature: box[feature] & table.nameable(feature)}
        return box
