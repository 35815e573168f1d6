"""What an audit finds: a proof or witnesses, and the population's rows that it affects."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from xailogic.algorithms.breaches import (
    Invariant,
    disguised,
    drawn_towards,
    lifelike_witnesses,
    survey,
)
from xailogic.arrays import Floats
from xailogic.counting import Effort, TooHard, count_instances
from xailogic.display import counted
from xailogic.solvers.deadline import Deadline, OutOfTime

Witnesses = list[list[Any]]

_COUNTING = Effort(nodes=1 << 18, visits=1 << 25)
_MOST_BITS, _MOST_TESTS, _MOST_WORK = 1000, 1 << 12, 1 << 16
"""Past these, a count is not tried: the bits of the number of cells; and the tests of one tree, or
for any other model its tests times those bits."""


class Evidence(NamedTuple):
    holds: bool | None
    """`None` if time ran out."""
    witnesses: Witnesses
    details: dict[str, Any]

    @property
    def extent(self) -> str:
        """A sentence on the rows affected, for the end of a summary."""
        if (count := self.details.get("rows affected")) is None or self.holds:
            return ""
        least = "at least " * ("rows not checked" in self.details)
        share = self.details["share affected"]
        return f" In the data, it affects {least}{counted(count, 'row')} ({share:.1%})."


def gather(invariant: Invariant, search: Callable[[], Witnesses], deadline: Deadline) -> Evidence:
    """`search` gives witnesses from among all instances, or none if it proves the property."""
    evidence = _settled(invariant, search, deadline)
    if evidence.holds is False:
        with suppress(TooHard, OutOfTime):
            evidence.details.update(_cells_affected(invariant, deadline))
    return evidence


def _cells_affected(invariant: Invariant, deadline: Deadline) -> dict[str, Any]:
    """The exact share of the feature space, where that takes a fraction of a second."""
    workspace, body = invariant.workspace, invariant.workspace.model.body
    bits, tests = float(np.log2(workspace.space.sizes).sum()), len(body.reads)
    small = tests <= _MOST_TESTS if body.is_one_tree else tests * bits <= _MOST_WORK
    if bits > _MOST_BITS or not small:
        return {}
    broken, space = invariant.count(deadline, _COUNTING)
    total = count_instances(space, (), workspace.constraints, None, deadline, _COUNTING)
    return {"cells affected": broken, "cells": total, "share of cells": broken / total}


def _settled(invariant: Invariant, search: Callable[[], Witnesses], deadline: Deadline) -> Evidence:
    """The population's rows get at most half of the time, and come first: they may settle it."""
    workspace = invariant.workspace
    details: dict[str, Any] = {}

    def refuted(points: Floats) -> Evidence:
        return Evidence(False, [workspace.decoded(point) for point in points.tolist()], details)

    if (population := workspace.population) is not None:
        early = deadline.share(1 / 2)
        broken, unchecked = survey(invariant, population, early)
        details |= population.affected(broken) | (
            {"rows not checked": unchecked} if unchecked else {}
        )
        if (points := lifelike_witnesses(invariant, population, broken, deadline)) is not None:
            return refuted(points)
    try:
        witnesses = search()
        if population is not None and witnesses:
            return refuted(
                drawn_towards(invariant, population, workspace.model.columns.table(witnesses))
            )
        if population is not None and broken.any():
            # A row can have a gap or a category that the search does not range over.
            points = disguised(invariant, population.points[broken.argmax()], deadline)
            return refuted(drawn_towards(invariant, population, points))
    except OutOfTime:
        return Evidence(None, [], details)
    return Evidence(not witnesses, witnesses, details)
