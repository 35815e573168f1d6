"""Build rules on all of which two models differ.

A rule is a *box*, which is a set of cells for each of some features, on which each model keeps one
class. It starts from a witness, or from the box of real rows that `algorithms/covering` finds. It
is then widened until no feature can take one more cell. Each model's own oracle proves every step.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from xailogic.algorithms.covering.judges import Judge, Judges, OracleJudge
from xailogic.algorithms.covering.proved import ProvedSearch
from xailogic.algorithms.covering.table import Table
from xailogic.algorithms.inflation import inflations
from xailogic.arrays import Ints
from xailogic.backends.auto import fastest_oracle
from xailogic.backends.oracle import CellOracle, Empty, Found, Region
from xailogic.encode.knowledge import Box
from xailogic.models.model import Model
from xailogic.solvers.deadline import Deadline, OutOfTime
from xailogic.translations.proofs.miter import Miter

_PATIENCE = 8
"""Differences can be thin and scattered, and a rule then gets this many times the usual effort."""
_BRIEF_EFFORT = 0.2
"""The share of the usual effort that goes to the one rule which comes with a verdict."""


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
        for model, oracle, label in self._each_model(classes):
            deadline.check()
            answer = oracle.find(region, model.inner.classes_but(label), deadline)
            if isinstance(answer, Found):
                break
        return answer

    def _each_model(self, classes: Ints) -> Iterator[tuple[Model, CellOracle, int]]:
        """Yield each model with its oracle and its entry of `classes`."""
        if not self._oracles:
            self._oracles = [fastest_oracle(model, self.space) for model in self._models]
        return zip(self._models, self._oracles, classes.tolist(), strict=True)

    def judges(self, classes: Ints) -> Judges:
        """Return judges that together accept the boxes on which the models give `classes`."""
        if any(model.inner.linear is not None for model in self._models):
            return [_PairJudge(self, classes)]
        return [
            OracleJudge(oracle, model.inner.classes_but(label), oracle)
            for model, oracle, label in self._each_model(classes)
        ]

    def fitted(self, rows: Ints, deadline: Deadline, is_brief: bool) -> DisagreementRule | None:
        """Find a rule that holds many of some rows on which the models differ, if time allows."""
        table, classes = Table(self.space, self.space.point(rows)), self.classes(rows)
        changes, counts = np.unique(classes, axis=0, return_counts=True)
        best, most = None, 0
        patience, effort = (1, _BRIEF_EFFORT) if is_brief else (_PATIENCE, 1.0)
        for place in np.argsort(-counts, kind="stable").tolist():
            if counts[place] <= most:
                break
            target = (classes == changes[place]).all(axis=1)
            judges = self.judges(changes[place])
            search = ProvedSearch(
                table, target, judges, fewest_rows=1, patience=patience, effort=effort
            )
            box = search.best(target, None, deadline.share(1 / 2))
            if box is not None and (inside := table.inside(box)).sum() > most:
                best, most = (box, rows[inside][0]), inside.sum()
        return None if best is None else self.widened(*best, deadline)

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


class _PairJudge(Judge):
    """Judges both models at once, by their obstacles, and has no scores to steer by."""

    def __init__(self, disagreements: Disagreements, classes: Ints) -> None:
        self._disagreements, self._classes = disagreements, classes

    def counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        found = self._disagreements.obstacle(region, self._classes, deadline)
        return found.cells if isinstance(found, Found) else None

    def leads(self, cells: Ints, deadline: Deadline) -> None:
        return None
