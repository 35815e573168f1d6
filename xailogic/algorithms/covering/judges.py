"""Judges, which decide whether every instance in a box has one class.

An instance of another class is a *counterexample*. Its *lead* is the amount by which the model's
score favours that other class, in any unit.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.oracle import (
    CellOracle,
    Classes,
    Found,
    QuickSearch,
    Region,
    SingleChanges,
)
from xailogic.solvers.deadline import Deadline


class Leads(NamedTuple):
    """What each change of one feature does to an instance, laid out by `Space.offsets`."""

    leads: Floats
    is_counterexample: Bools


class Judge(ABC):
    """Finds the counterexamples of one model. Instances are given by their cells."""

    @abstractmethod
    def counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        """Find a counterexample in a region, or prove that there is none."""

    def quick_counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        """Look for a counterexample briefly. Finding none proves nothing."""
        return self.counterexample(region, deadline)

    @abstractmethod
    def leads(self, cells: Ints, deadline: Deadline) -> Leads | None:
        """Score every single change of an instance, if the model has scores. They only steer."""


class OracleJudge(Judge):
    """Judges by an oracle, for which `others` are the classes of counterexamples.

    `scorer` is an oracle over the same cells that knows no constraints, and so can score changes.
    """

    def __init__(self, oracle: CellOracle, others: Classes, scorer: CellOracle) -> None:
        self._oracle, self._others, self._scorer = oracle, others, scorer

    def counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        if not self._others:
            return None
        found = self._oracle.find(region, self._others, deadline)
        return found.cells if isinstance(found, Found) else None

    def quick_counterexample(self, region: Region, deadline: Deadline) -> Ints | None:
        if not self._others:
            return None
        found = self._oracle.shortcut(QuickSearch(), region, self._others, deadline)
        if found is None:
            return self.counterexample(region, deadline)
        return found.cells if isinstance(found, Found) else None

    def leads(self, cells: Ints, deadline: Deadline) -> Leads | None:
        if not self._others:
            return None
        changes = self._scorer.shortcut(SingleChanges(), Region(cells), self._others, deadline)
        if changes is None:
            return None
        return Leads(changes.scores.max(axis=0).astype(np.float64), changes.wanted)


Judges = Sequence[Judge]
"""A judge for each model that a rule speaks of. The rule must satisfy them all."""
