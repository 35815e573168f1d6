"""How often each feature is a reason or a change, over many rows."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from xailogic.display import in_columns
from xailogic.errors import DataError
from xailogic.features.extents import plain
from xailogic.features.feature import fold, is_missing
from xailogic.formats.tables import find_layout
from xailogic.models.model import Model
from xailogic.results import PrincipalReasonsResult, Result, Status

MOST_GROUPS = 100


class Count(NamedTuple):
    feature: str
    rows: int
    """The rows whose answer has the feature."""
    share: float
    """Of the rows that were answered."""
    first: int
    """The rows for which a ranking puts it first."""


@dataclass(frozen=True)
class FeatureCounts:
    """The counts of some rows, the commonest feature first. A row counts a feature once."""

    rows: int
    counts: tuple[Count, ...]

    @classmethod
    def of(cls, rows: Iterable[Sequence[Result]]) -> "FeatureCounts":
        """Rows that failed, or ran out of time with nothing, are left out."""
        answered = [results for results in rows if results[0].status is not Status.UNKNOWN]
        used = Counter(name for results in answered for name in _features(results))
        first = Counter(
            r[0].features[0]
            for r in answered
            if isinstance(r[0], PrincipalReasonsResult) and r[0].ranking
        )
        counts = (Count(name, n, n / len(answered), first[name]) for name, n in used.items())
        return cls(
            len(answered), tuple(sorted(counts, key=lambda c: (-c.rows, -c.first, c.feature)))
        )

    @property
    def ranked(self) -> bool:
        return any(count.first for count in self.counts)

    def table(self) -> list[list[str]]:
        """As text, under a header."""
        lines = [
            [plain(c.feature), f"{c.rows:,}", f"{c.share:.1%}", f"{c.first:,}"] for c in self.counts
        ]
        return [line[: 3 + self.ranked] for line in (list(Count._fields), *lines)]

    def __str__(self) -> str:
        return "\n  ".join([f"{self.rows:,} answered", *in_columns(self.table())])


def _features(results: Sequence[Result]) -> set[str]:
    return {name for result in results for name in result.features}


class Origin(NamedTuple):
    """The table or the file that a batch's rows came from."""

    source: Any
    model: Model

    def column(self, name: str) -> list[Any]:
        """A value for each row. The column need not be one of the model's features."""
        layout = find_layout(self.source, self.model)
        header = list(map(fold, layout.header))
        if fold(name) not in header:
            raise DataError(f"the rows have no column {name!r} to group by")
        place = header.index(fold(name))
        rows = (row if isinstance(row, list) else [] for row in layout.sheet.rows)
        cells = (row[place] if place < len(row) else None for row in rows)
        return [cell.strip() if isinstance(cell, str) else cell for cell in cells]


def tallies(
    rows: Mapping[int, Sequence[Result]], by: Any, origin: Origin | None
) -> dict[Hashable, FeatureCounts]:
    """A tally for each value of `by`: a column's name, "prediction", or a value for each row."""
    if by is None:
        return {None: FeatureCounts.of(rows.values())}
    answered = {n: each for n, each in rows.items() if each[0].status is not Status.UNKNOWN}
    groups: dict[Any, list[Sequence[Result]]] = defaultdict(list)
    for results, value in zip(answered.values(), _values(answered, by, origin), strict=True):
        groups["missing" if is_missing(value) or value == "" else value].append(results)
    if len(groups) > MOST_GROUPS:
        raise DataError(f"a summary has at most {MOST_GROUPS} groups, not {len(groups):,}")
    order = sorted(groups, key=lambda value: (isinstance(value, str), value))
    return {value: FeatureCounts.of(groups[value]) for value in order}


def _values(rows: Mapping[int, Sequence[Result]], by: Any, origin: Origin | None) -> list[Any]:
    firsts = [results[0] for results in rows.values()]
    if not isinstance(by, str):
        column = list(by) if isinstance(by, Iterable) else []
    elif all(first.row and by in first.names for first in firsts):
        return [first.row[first.names.index(by)] for first in firsts if first.row]
    elif by == "prediction":
        return [first.prediction for first in firsts]
    else:
        column = origin.column(by) if origin else []
    if len(column) <= max(rows, default=-1):
        raise DataError("by must be a column's name, or hold a value for each row")
    return [column[number] for number in rows]


def summary_text(groups: Mapping[Hashable, FeatureCounts], by: str | None) -> str:
    return "\n\n".join(
        f"{'All rows' if by is None else f'{plain(by)} = {plain(group)}'}: {tally}"
        for group, tally in groups.items()
    )
