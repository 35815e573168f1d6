"""The entries of a report: the results that a user gives it, each with a heading and a standing."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from xailogic.batch import Batch
from xailogic.display import enumerated
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.report.wording import Standing, standing
from xailogic.results import Enumeration, Result
from xailogic.results.rules import RulesResult

_CHECKS_OF_A_ROW = ("fairness", "monotonicity", "robustness")


class Entry(NamedTuple):
    """An answer, the answers of an enumeration, or a failure."""

    label: str
    results: tuple[Result, ...]
    standing: Standing
    note: str = ""
    in_batch: bool = False

    @property
    def has_rules(self) -> bool:
        """Whether it holds the rules for a class."""
        return bool(self.results) and isinstance(self.results[0], RulesResult)

    @property
    def is_check(self) -> bool:
        """Whether it tests the model, and does not explain a row.

        A property of one row is a check too, unless it is among the many rows of a batch.
        """
        if self.in_batch or self.has_rules or not self.results:
            return False
        first = self.results[0]
        if first.property_name is not None or first.kind in _CHECKS_OF_A_ROW:
            return True
        # The result of a row that failed, or that has no answers, names no features at all.
        return first.row is None and bool(first.names)


def read_entries(given: Any) -> Iterator[Entry]:
    """Read what a user gives a report. Each row of a batch becomes an entry of its own."""
    items: Iterable[Any] = [given] if isinstance(given, Result | Enumeration | Batch) else given
    for number, item in enumerate(items):
        is_named = isinstance(item, tuple) and len(item) == 2 and not isinstance(item[0], Result)
        label, answer = item if is_named else (None, item)
        if not isinstance(answer, Batch):
            yield _entry(number, label, answer)
            continue
        for row in answer.rows:
            own = row.label if label is None else f"{plain(label)}, {row.label}"
            yield _entry(row.number, own, row.answer)._replace(in_batch=True)


def _entry(number: int, label: Any, entry: Any) -> Entry:
    """Read one of the user's entries, and give it a heading and a standing."""
    heading = (
        plain(label) if isinstance(label, str) else f"Row {number if label is None else label}"
    )
    if isinstance(entry, str | Exception):
        return Entry(heading, (), Standing.FAILED, str(entry) or repr(entry))
    results = tuple(entry) if isinstance(entry, Iterable) else (entry,)
    if odd := [result for result in results if not isinstance(result, Result)]:
        raise QueryError(f"a report shows results and errors, not a {type(odd[0]).__name__}")
    if label is None and results and (results[0].row is None or results[0].property_name):
        heading = _heading(results[0])
    standings = list(map(standing, results))
    note = "" if isinstance(entry, Result) else f"{len(results)} found."
    if isinstance(entry, Enumeration):
        note += " There are no more." if entry.complete else " There may be more."
        standings.append(Standing.PROVED if entry.complete else Standing.PARTIAL)
    worst = max(standings, key=list(Standing).index, default=Standing.UNKNOWN)
    return Entry(heading, results, worst, note)


def _heading(result: Result) -> str:
    """Name a result about the whole model by its property, or by its kind and its subject."""
    if result.property_name:
        return plain(result.property_name)
    if isinstance(result, RulesResult):
        return f"Rules for {result.outcome}"
    asked = result.question
    within = f", within {plain(asked['gap'])}" if "gap" in asked else ""
    if result.kind == "fairness":
        # "Fairness" beside the verdict "proved" would claim more than was checked.
        protected = [*asked.get("features", ()), *asked.get("columns", ())]
        return f"No direct effect of {enumerated(protected)}{within}"
    if result.kind == "monotonicity" and "feature" in asked:
        direction = "Increasing" if asked.get("increasing", True) else "Decreasing"
        return f"{direction} in {plain(asked['feature'])}{within}"
    kind = result.kind.replace("-", " ").capitalize()
    return f"{kind}: {plain(asked['when'])}" if asked.get("when") else kind
