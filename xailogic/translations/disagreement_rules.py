"""Build rules on all of which two models differ.

A rule is a *box*, which is a set of cells for each of some features, on which each model keeps one
class. It starts from a witness, or around as many real rows as one rule can hold. It is then
widened until no feature can take one more cell. Each model's own oracle proves every step.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.inflation import inflations
from xailogic.arrays import Bools, Ints
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.oracle import CellOracle, Empty, Found, Region, pack
from xailogic.encode.knowledge import Box
from xailogic.features.space import Space
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.proofs.miter import Miter

_EFFORT = 3000
"""How many boxes the search for one rule may send to the oracles."""
_TRIALS = 20 * _EFFORT
"""How many boxes it may try in all. Most are refuted by a point that is already known."""
_TIES = 12
"""How many boxes that hold equally many rows are widened, to choose the widest."""
_NEIGHBOURS = 200
"""How many of the nearest rows may join the row that a rule starts from."""


class DisagreementRule(NamedTuple):
    """A box on which the two models keep two different classes."""

    box: Box
    anchor: Ints
    """The cells of one instance in the box."""
    widest: bool
    """Whether widening was finished in time."""


class Disagreements:
    """Proves that two models each keep one class on a box. It holds oracles, so close it."""

    def __init__(self, miter: Miter) -> None:
        self.space, self._models = miter.space, (miter.left, miter.right)
        self._oracles: list[CellOracle] = []

    def close(self) -> None:
        for oracle in self._oracles:
            oracle.close()

    def classes(self, rows: Ints) -> Ints:
        """Return, for each row of cells, the index of the class that each model gives it."""
        return np.column_stack(
            [model.inner.decide(self.space.point(rows)) for model in self._models]
        )

    def obstacle(self, region: Region, classes: Ints, deadline: Deadline) -> Found | Empty:
        """Find a point of the region on which a model does not give its entry of `classes`."""
        if not self._oracles:
            self._oracles = [fastest_oracle(model, self.space) for model in self._models]
        for model, oracle, label in zip(self._models, self._oracles, classes.tolist(), strict=True):
            deadline.check()
            answer = oracle.find(region, model.inner.classes_but(label), deadline)
            if isinstance(answer, Found):
                break
        return answer

    def widened(self, box: Box, anchor: Ints, deadline: Deadline) -> DisagreementRule:
        """Widen a proved box as far as the deadline allows.

        First the features that it can do without are dropped, and then each of the rest is
        inflated.
        """
        axes, classes = self.space.axes, self.classes(anchor[None])[0]
        read = {feature for model in self._models for feature in model.inner.features_read.tolist()}
        box, widest = {feature: cells for feature, cells in box.items() if feature in read}, False

        def obstacle(region: Region) -> Found | Empty:
            return self.obstacle(region, classes, deadline)

        with suppress(OutOfTime):
            for feature in list(box):
                others = {other: cells for other, cells in box.items() if other != feature}
                if isinstance(obstacle(Region(anchor, 0, others)), Empty):
                    box = others
            for wider in inflations(self.space, anchor, box, obstacle):
                box = wider
            widest = True
        box = {
            feature: cells for feature, cells in box.items() if cells != axes[feature].everything
        }
        return DisagreementRule(box, anchor, widest)


def point_box(cells: Ints) -> Box:
    """Return the box that holds just one instance's cells."""
    return {feature: 1 << cell for feature, cell in enumerate(cells.tolist())}


class Covering:
    """Finds the proved box that holds the most of some rows, by branch and bound.

    The *hull* of some rows is the smallest box that holds them. It is stored as a flag for each
    cell of each feature, laid out by `Space.offsets`. Only hulls need trying, since any other box
    that holds the same rows contains their hull. A *seed* is the row from which a hull is grown.
    """

    def __init__(self, disagreements: Disagreements, rows: Ints, deadline: Deadline) -> None:
        self._disagreements, self._deadline = disagreements, deadline
        self._space = space = disagreements.space
        self._rows, self._counts = np.unique(rows, axis=0, return_counts=True)
        self._places = self._rows + space.offsets[:-1]
        self._classes = disagreements.classes(self._rows)
        self._ordered = _ordered_cells(space)
        self._obstacles: dict[bytes, Ints] = {}
        self._proved: set[bytes] = set()
        self._calls = self._trials = 0
        self._most = 0
        self._best: dict[bytes, tuple[Box, Ints]] = {}
        commonest = int(self._counts.argmax())
        self._note(commonest, self._alone(commonest), self._counts[commonest])
        self.optimal = True
        """Whether no proved box holds more of the rows than those that `best` gave."""

    def best(self) -> list[tuple[Box, Ints]]:
        """Return some boxes that tie for the most rows, each with one of its rows.

        The rows are shuffled, and each in turn is the seed of a search among those after it.
        """
        order = np.random.default_rng(0).permutation(len(self._rows))
        try:
            for place, seed in enumerate(order.tolist()):
                later = order[place + 1 :]
                alike = later[(self._classes[later] == self._classes[seed]).all(axis=1)]
                if self._counts[seed] + self._counts[alike].sum() >= self._needed:
                    self._search_from(seed, alike, max(1 / 16, 1 / (len(order) - place)))
                if self._effort() > 1:
                    raise OutOfTime
        except OutOfTime:
            self.optimal = False
        return list(self._best.values())

    @property
    def _needed(self) -> int:
        """How many rows a box must hold to be kept: as many as the best, or more if ties abound."""
        return self._most + 1 if len(self._best) == _TIES else self._most

    def _note(self, seed: int, hull: Bools, held: int) -> None:
        """Keep a proved hull that holds `held` rows, if it is among the best so far."""
        if held > self._most:
            self._most, self._best = held, {}
        if held >= self._needed:
            self._best[hull.tobytes()] = self._box(hull), self._rows[seed]

    def _effort(self) -> float:
        """Return the share of the fixed effort that has been used."""
        return max(self._calls / _EFFORT, self._trials / _TRIALS)

    def _search_from(self, seed: int, others: Ints, share: float) -> None:
        """Grow the seed's hull by the `others`, depth first and with the largest gain first.

        After one full descent, it stops once it has used `share` of the effort that was left.
        """
        if len(others) > _NEIGHBOURS:
            distances = abs(self._rows[others] - self._rows[seed]) / self._space.sizes
            others, self.optimal = others[np.argsort(distances.sum(axis=1))[:_NEIGHBOURS]], False
        allowed = self._effort() + share * (1 - self._effort())
        path = [self._extensions(seed, self._alone(seed), others)]
        while path:
            step = next(path[-1], None)
            if step is not None:
                path.append(self._extensions(seed, *step))
                continue
            path.pop()
            if path and self._effort() > allowed:
                self.optimal = False
                return

    def _extensions(self, seed: int, hull: Bools, others: Ints) -> Iterator[tuple[Bools, Ints]]:
        """Yield each proved hull with one more row, and the rows that may still join it."""
        inside = self._inside(hull)
        held = int(self._counts[inside].sum())
        self._note(seed, hull, held)
        others = others[~inside[others]]
        if held + self._counts[others].sum() < self._needed:
            return
        grown = {row: self._joined(hull, [row]) for row in others.tolist()}
        rows = [row for row, wider in grown.items() if self._is_proved(wider, seed)]
        # If all the rows that can join alone can also join together, nothing does better.
        if len(rows) > 1 and self._is_proved(whole := self._joined(hull, rows), seed):
            yield whole, others[:0]
            return
        rows.sort(key=lambda row: -self._counts[self._inside(grown[row])].sum())
        for place, row in enumerate(rows):
            if held + self._counts[rows[place:]].sum() >= self._needed:
                yield grown[row], np.array(rows[place + 1 :], dtype=np.int64)

    def _inside(self, hull: Bools) -> Bools:
        """Return which of the rows lie in a hull."""
        return np.asarray(hull[self._places].all(axis=1))

    def _alone(self, row: int) -> Bools:
        """Return the hull of one row."""
        return self._joined(np.zeros(len(self._ordered), dtype=bool), [row])

    def _joined(self, hull: Bools, rows: list[int]) -> Bools:
        """Return a hull with more rows in it, in which each numeric feature is one interval."""
        hull, offsets, sizes = hull.copy(), self._space.offsets, self._space.sizes
        hull[self._places[rows]] = True
        # Fill in each cell that has a flagged cell of its feature both below and above it.
        before = np.concatenate([[0], np.cumsum(hull & self._ordered)])
        above_one = before[:-1] > before[offsets[:-1]].repeat(sizes)
        below_one = before[1:] < before[offsets[1:]].repeat(sizes)
        return np.asarray(hull | (above_one & below_one))

    def _box(self, hull: Bools) -> Box:
        return dict(enumerate(map(pack, np.split(hull, self._space.offsets[1:-1]))))

    def _is_proved(self, hull: Bools, seed: int) -> bool:
        """Return whether both models keep the seed's classes on a hull.

        The oracles are asked only if no obstacle that they found earlier lies in the hull.
        """
        self._deadline.check()
        self._trials += 1
        classes, offsets = self._classes[seed], self._space.offsets[:-1]
        known = self._obstacles.get(classes.tobytes(), self._places[:0])
        if hull.tobytes() in self._proved or hull[known].all(axis=1).any():
            return hull.tobytes() in self._proved
        self._calls += 1
        region = Region(self._rows[seed], 0, self._box(hull))
        answer = self._disagreements.obstacle(region, classes, self._deadline)
        if isinstance(answer, Found):
            self._obstacles[classes.tobytes()] = np.vstack([known, answer.cells + offsets])
        else:
            self._proved.add(hull.tobytes())
        return isinstance(answer, Empty)


def _ordered_cells(space: Space) -> Bools:
    """Return a flag for each cell of each feature: whether it is an interval of numbers."""
    flags = [
        axis.feature.kind == "numeric" and cell <= len(axis.cuts)
        for axis in space.axes
        for cell in range(axis.size)
    ]
    return np.array(flags, dtype=bool)
