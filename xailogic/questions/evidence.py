"""What an audit finds: a proof or witnesses, and the population's rows that it affects."""

from collections.abc import Callable
from typing import Any, NamedTuple

from xailogic.algorithms.breaches import (
    Invariant,
    disguised,
    drawn_towards,
    lifelike_witnesses,
    survey,
)
from xailogic.arrays import Floats
from xailogic.display import counted
from xailogic.solvers.deadline import Deadline, OutOfTime

Witnesses = list[list[Any]]


class Evidence(NamedTuple):
    holds: bool | None
    """`None` if time ran out."""
    witnesses: Witnesses
    details: dict[str, Any]

    @property
    def extent(self) -> str:
        """A sentence on the rows affected, for the end of a summary."""
        if (count := self.details.get("rows_affected")) is None or self.holds:
            return ""
        least = "at least " * ("rows_not_checked" in self.details)
        share = self.details["share_affected"]
        return f" In the data, it affects {least}{counted(count, 'row')} ({share:.1%})."


def gather(invariant: Invariant, search: Callable[[], Witnesses], deadline: Deadline) -> Evidence:
    """`search` gives witnesses from among all instances, or none if it proves the property.

    The population's rows get at most half of the time, and come first: they may settle it.
    """
    workspace = invariant.workspace
    details: dict[str, Any] = {}

    def refuted(points: Floats) -> Evidence:
        return Evidence(False, [workspace.decoded(point) for point in points.tolist()], details)

    if (population := workspace.population) is not None:
        early = deadline.share(1 / 2)
        broken, unchecked = survey(invariant, population, early)
        details |= population.affected(broken) | (
            {"rows_not_checked": unchecked} if unchecked else {}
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
