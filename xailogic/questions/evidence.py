"""What an audit finds: a proof or witnesses, and the rows of the population that it affects."""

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
from xailogic.population.population import Population
from xailogic.solvers.deadline import Deadline, OutOfTime

Witnesses = list[list[Any]]
"""Instances that refute a property, as the user's values."""


class Evidence(NamedTuple):
    """Whether a property holds, with what shows it."""

    holds: bool | None
    """`None` if time ran out."""
    witnesses: Witnesses
    details: dict[str, Any]
    """The fields of a `PropertyResult` that count the rows affected."""

    @property
    def extent(self) -> str:
        """A sentence on the rows affected, for the end of a summary. It may be empty."""
        count = self.details.get("rows_affected")
        if count is None or self.holds:
            return ""
        rows = counted(count, "row")
        if "rows_not_checked" in self.details:
            rows = f"at least {rows}"
        return f" In the data, it affects {rows} ({self.details['share_affected']:.1%})."


def gather(invariant: Invariant, search: Callable[[], Witnesses], deadline: Deadline) -> Evidence:
    """Decide an invariant, and count the rows that break it.

    `search` gives witnesses from among all instances, or none if it proves the invariant.
    """
    population = invariant.workspace.population
    if population is not None and population.has_rows:
        return _with_rows(invariant, population, search, deadline)
    details = {} if population is None else {"rows_not_kept": True}
    try:
        witnesses = search()
    except OutOfTime:
        return Evidence(None, [], details)
    return Evidence(not witnesses, witnesses, details)


def _with_rows(
    invariant: Invariant,
    population: Population,
    search: Callable[[], Witnesses],
    deadline: Deadline,
) -> Evidence:
    """Check the rows first, for at most half of the time, since they may settle the question."""
    workspace = invariant.workspace
    broken, unchecked, example = survey(invariant, population, deadline.share(1 / 2))
    details = population.affected(broken)
    if unchecked:
        details["rows_not_checked"] = unchecked

    def refuted(points: Floats) -> Evidence:
        return Evidence(False, [workspace.decoded(point) for point in points.tolist()], details)

    points = lifelike_witnesses(invariant, population, broken, deadline.share(1 / 2))
    if points is not None:
        return refuted(points)
    try:
        witnesses = search()
    except OutOfTime:
        if example is None:
            return Evidence(None, [], details)
        witnesses = []
    if witnesses:
        points = workspace.model.inner.columns.table(witnesses)
    elif example is not None:
        # Time ran out, or the row has a missing value or a category that the search leaves out.
        points = disguised(invariant, example)
    else:
        return Evidence(True, [], details)
    return refuted(drawn_towards(invariant, population, points, deadline))
