"""Rules on all of which two models differ: boxes of cells where each keeps one class.

A rule is grown from a witness, or around as many real rows as one rule can hold. It is then
widened until no feature can take one more cell. Each model's own oracle proves every step.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.inflation import inflations
from xailogic.arrays import Bools, Ints
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.oracle import Empty, Found, Oracle, Region, pack
from xailogic.encode.knowledge import Box
from xailogic.features.space import Space
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.proofs.miter import Miter

_EFFORT = 3000
"""How many boxes the search for one rule may have proved or refuted by the oracles."""
_TRIALS = 20 * _EFFORT
"""How many it may try in all. Most are refuted by a point that is already known."""
_TIES = 12
"""How many boxes that hold equally many rows are widened, to choose the widest."""
_NEIGHBOURS = 200
"""How many of the nearest rows may join the row that a rule starts from."""


class DisagreementRule(NamedTuple):
    box: Box
    anchor: Ints
    """Cells in the box."""
    widest: bool
    """Whether widening was finished in time."""


class Disagreements:
    """Proves boxes for one pair of models. Close it after use."""

    def __init__(self, miter: Miter) -> None:
        self.space, self._models = miter.space, (miter.left, miter.right)
        self._oracles: list[Oracle] = []

    def close(self) -> None:
        for oracle in self._oracles:
            oracle.close()

    def classes(self, rows: Ints) -> Ints:
        """For each row of cells, the class of each model."""
        return np.column_stack([model.decide(self.space.point(rows)) for model in self._models])

    def obstacle(self, region: Region, classes: Ints, deadline: Deadline) -> Found | Empty:
        """A point of the region on which a model does not give its class."""
        self._oracles = self._oracles or [fastest_oracle(m, self.space) for m in self._models]
        for model, oracle, label in zip(self._models, self._oracles, classes.tolist(), strict=True):
            deadline.check()
            if isinstance(answer := oracle.find(region, model.classes_but(label), deadline), Found):
                break
        return answer

    def widened(self, box: Box, anchor: Ints, deadline: Deadline) -> DisagreementRule:
        """First without the features that it can spare, and then with each of the rest inflated."""
        axes, classes = self.space.axes, self.classes(anchor[None])[0]
        read = {feature for model in self._models for feature in model.features_read.tolist()}
        box, widest = {feature: cells for feature, cells in box.items() if feature in read}, False

        def obstacle(region: Region) -> Found | Empty:
            return self.obstacle(region, classes, deadline)

        with suppress(OutOfTime):
            for feature in list(box):
                others = {f: cells for f, cells in box.items() if f != feature}
                if isinstance(obstacle(Region(anchor, 0, others)), Empty):
                    box = others
            for wider in inflations(self.space, anchor, box, obstacle):
                box = wider
            widest = True
        return DisagreementRule(
            {f: c for f, c in box.items() if c != axes[f].everything}, anchor, widest
        )


def point_box(cells: Ints) -> Box:
    return {feature: 1 << cell for feature, cell in enumerate(cells.tolist())}


class Covering:
    """Finds the proved box that holds the most of some rows, by branch and bound over their hulls.

    A hull is a flag for each cell of each feature, laid out by `Space.offsets`. Only hulls of rows
    need trying, since any other box that holds the same rows contains theirs.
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
        self._note(first := int(self._counts.argmax()), self._alone(first), self._counts[first])
        self.optimal = True
        """Whether no proved box holds more of the rows than those that `best` gave."""

    def best(self) -> list[tuple[Box, Ints]]:
        """Some boxes that tie, each with one of its rows.

        Each row in turn starts a search among those after it.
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
        """How many rows a box must hold to be of interest."""
        return self._most + (len(self._best) == _TIES)

    def _note(self, seed: int, hull: Bools, held: int) -> None:
        if held > self._most:
            self._most, self._best = held, {}
        if held >= self._needed:
            self._best[hull.tobytes()] = self._box(hull), self._rows[seed]

    def _effort(self) -> float:
        return max(self._calls / _EFFORT, self._trials / _TRIALS)

    def _search_from(self, seed: int, others: Ints, share: float) -> None:
        """Depth first, with the largest gain first. After one descent it keeps to its share."""
        if len(others) > _NEIGHBOURS:
            gaps = abs(self._rows[others] - self._rows[seed]) / self._space.sizes
            others, self.optimal = others[np.argsort(gaps.sum(axis=1))[:_NEIGHBOURS]], False
        allowed = self._effort() + share * (1 - self._effort())
        path = [self._extensions(seed, self._alone(seed), others)]
        while path:
            if (step := next(path[-1], None)) is not None:
                path.append(self._extensions(seed, *step))
            elif path.pop() and path and self._effort() > allowed:
                self.optimal = False
                return

    def _extensions(self, seed: int, hull: Bools, others: Ints) -> Iterator[tuple[Bools, Ints]]:
        """Each proved hull with one more row, and the rows that may join it after that."""
        inside = self._inside(hull)
        held = int(self._counts[inside].sum())
        self._note(seed, hull, held)
        others = others[~inside[others]]
        if held + self._counts[others].sum() < self._needed:
            return
        grown = {row: self._joined(hull, [row]) for row in others.tolist()}
        rows = [row for row, wider in grown.items() if self._is_proved(wider, seed)]
        if len(rows) > 1 and self._is_proved(whole := self._joined(hull, rows), seed):
            yield whole, others[:0]
            return
        rows.sort(key=lambda row: -self._counts[self._inside(grown[row])].sum())
        for place, row in enumerate(rows):
            if held + self._counts[rows[place:]].sum() >= self._needed:
                yield grown[row], np.array(rows[place + 1 :], dtype=np.int64)

    def _inside(self, hull: Bools) -> Bools:
        return np.asarray(hull[self._places].all(axis=1))

    def _alone(self, row: int) -> Bools:
        return self._joined(np.zeros(len(self._ordered), dtype=bool), [row])

    def _joined(self, hull: Bools, rows: list[int]) -> Bools:
        """With these rows, and with each numeric feature's cells made one interval."""
        hull, offsets, sizes = hull.copy(), self._space.offsets, self._space.sizes
        hull[self._places[rows]] = True
        before = np.concatenate([[0], np.cumsum(hull & self._ordered)])
        above_one = before[:-1] > before[offsets[:-1]].repeat(sizes)
        below_one = before[1:] < before[offsets[1:]].repeat(sizes)
        return np.asarray(hull | (above_one & below_one))

    def _box(self, hull: Bools) -> Box:
        return dict(enumerate(map(pack, np.split(hull, self._space.offsets[1:-1]))))

    def _is_proved(self, hull: Bools, seed: int) -> bool:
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
    """Which cells are intervals of numbers."""
    flags = [
        axis.feature.kind == "numeric" and cell <= len(axis.cuts)
        for axis in space.axes
        for cell in range(axis.size)
    ]
    return np.array(flags, dtype=bool)
