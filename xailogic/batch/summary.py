"""How often each feature is in an answer, and its harm, over many rows and for groups of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xailogic.batch.harms import NO_TREND, swarms, swarms_by_class
from xailogic.display import in_columns
from xailogic.errors import DataError
from xailogic.features.extents import plain
from xailogic.features.feature import fold, is_missing
from xailogic.formats.layout import find_layout
from xailogic.models.model import Model, altered
from xailogic.population.small_groups import pool_small_groups
from xailogic.results import PrincipalReasonsResult, Result, Status
from xailogic.rows.frames import is_frame

MOST_GROUPS = 100

Answers = Sequence[Result]
"""The results of one row. There is at least one."""


_WRITERS: dict[str, Callable[[Any], str]] = {
    "feature": plain,
    "rows": "{:,}".format,
    "share": "{:.1%}".format,
    "first": "{:,}".format,
    "harm": lambda harm: f"{float(f'{harm:.3g}'):+,g}",
    "size": lambda size: f"{float(f'{size:.3g}'):,g}",
    "hurt": "{:.0%}".format,
    "direction": str,
}
"""How each column of a summary is written as text."""


class Count(NamedTuple):
    """How often one feature is in an answer."""

    feature: str
    rows: int
    """The number of rows whose answer has the feature."""
    share: float
    """Their share of the rows that were answered."""
    first: int
    """The number of rows whose principal reasons rank it first."""


@dataclass(frozen=True)
class FeatureCounts:
    """The features in the answers of some rows, the commonest first. A row counts each once."""

    rows: int
    """How many rows were answered."""
    counts: tuple[Count, ...]
    results: tuple[Result, ...] = field(default=(), compare=False, repr=False)
    """The first result of each row that was answered."""

    @classmethod
    def of(cls, rows: Iterable[Answers]) -> "FeatureCounts":
        """Count some rows, leaving out those that have no answer or needed none."""
        answered = list(filter(_is_answered, rows))
        used = Counter(name for answers in answered for name in _features(answers))
        first = Counter(
            result.features[0]
            for result, *_ in answered
            if isinstance(result, PrincipalReasonsResult) and result.ranking
        )
        counts = [Count(name, n, n / len(answered), first[name]) for name, n in used.items()]
        counts.sort(key=lambda count: (-count.rows, -count.first, count.feature))
        return cls(len(answered), tuple(counts), tuple(answers[0] for answers in answered))

    @property
    def ranked(self) -> bool:
        """Whether the answers rank their features, so that `first` means something."""
        return any(count.first for count in self.counts)

    def records(self) -> list[dict[str, Any]]:
        """List the figures of each feature by name.

        If the answers measure harm, every feature that they measure is listed, the largest first.
        """
        counts = {count.feature: count for count in self.counts}
        records, directions = [], self._directions()
        for swarm in swarms(self.results):
            count = counts.pop(swarm.feature, Count(swarm.feature, 0, 0.0, 0))
            harm = {
                "harm": float(swarm.harms.mean()),
                "size": swarm.size,
                "hurt": float((swarm.harms > 0).mean()),
                "direction": "; ".join(directions[swarm.feature]),
            }
            records.append(count._asdict() | harm)
        records += (count._asdict() for count in counts.values())
        if not self.ranked:
            return [{key: own[key] for key in own if key != "first"} for own in records]
        return records

    def _directions(self) -> dict[str, list[str]]:
        """Say which of each feature's values hurt. Each class that shows a trend has a phrase."""
        directions: dict[str, list[str]] = defaultdict(list)
        for own in swarms_by_class(self.results).values():
            for swarm in own:
                if swarm.direction not in ("", NO_TREND, *directions[swarm.feature]):
                    directions[swarm.feature].append(swarm.direction)
        return directions

    def table(self) -> list[list[str]]:
        """Write the records as text, under a header."""
        records = self.records()
        header = list(records[0]) if records else ["feature", "rows", "share"]
        lines = (
            [_WRITERS[key](own[key]) if key in own else "" for key in header] for own in records
        )
        return [header, *lines]

    def __str__(self) -> str:
        return "\n  ".join([f"{self.rows:,} answered", *in_columns(self.table())])


def _is_answered(answers: Answers) -> bool:
    """Tell whether a row counts. It does not if time ran out, or if it had nothing to explain."""
    first = answers[0]
    wanted = first.question.get("target", first.question.get("against"))
    has_its_target = wanted is not None and wanted == first.prediction and not first.features
    return first.status is not Status.UNKNOWN and not has_its_target


def _features(answers: Answers) -> set[str]:
    """Return the names of the features that any of a row's answers has."""
    return {name for result in answers for name in result.features}


class Origin:
    """The table or the file that a batch's rows came from. A pickle of it holds neither."""

    def __init__(self, source: Any, model: Model) -> None:
        self._source, self.model = source, model
        self._index = _pandas_index(source) if is_frame(source) else None
        self._has_lost_index = False

    def __reduce__(self) -> tuple[Any, ...]:
        had_index = self._has_lost_index or self._index is not None
        # A Pipeline's own steps may hold training rows, so they are left out.
        return Origin, (None, altered(self.model, preparation=None)), {"_has_lost_index": had_index}

    def column(self, name: str) -> list[Any]:
        """Return each row's value in a column, which need not be one of the model's features."""
        if self._source is None:
            raise DataError(f"a pickled batch has no column {name!r}: give a value for each row")
        layout = find_layout(self._source, self.model)
        header = list(map(fold, layout.header))
        if fold(name) not in header:
            raise DataError(f"the rows have no column {name!r}")
        place = header.index(fold(name))
        rows = (row if isinstance(row, list) else [] for row in layout.sheet.rows)
        cells = (row[place] if place < len(row) else None for row in rows)
        return [cell.strip() if isinstance(cell, str) else cell for cell in cells]

    def index_at(self, numbers: Sequence[int]) -> Any:
        """Return the pandas index of some rows, or None if the rows came with no index."""
        return None if self._index is None else self._index.take(list(numbers))

    def aligned(self, values: Iterable[Any], option: str = "by") -> list[Any]:
        """Return a value for each row. A Series is matched to a pandas frame by their indexes."""
        theirs, ours = _pandas_index(values), self._index
        if theirs is not None and self._has_lost_index:
            raise DataError("a pickled batch has no index: give by as a list, in the rows' order")
        if theirs is None or ours is None or theirs.equals(ours):
            return list(values)
        if not theirs.is_unique:
            raise DataError(
                f"{option} has an index with repeats, so it cannot be matched to the rows"
            )
        places, listed = theirs.get_indexer(ours), list(values)
        if (places < 0).any():
            raise DataError(
                f"{option} has no value for the row with the index {plain(ours[places.argmin()])};"
                " to match the rows by position, give a list"
            )
        return [listed[place] for place in places]


def _pandas_index(given: Any) -> Any:
    """Return the index of a pandas frame or Series, and `None` for anything else."""
    index = getattr(given, "index", None)
    return index if hasattr(index, "get_indexer") else None


def tallies(
    rows: Mapping[int, Answers], by: Any, origin: Origin | None
) -> dict[Hashable, FeatureCounts]:
    """Count the features for each group of some numbered rows. Small groups are pooled.

    `by` is a column's name, "prediction", a value for each row, or `None` for one group.
    """
    if by is None:
        return {None: FeatureCounts.of(rows.values())}
    answered = {number: answers for number, answers in rows.items() if _is_answered(answers)}
    groups: dict[Any, list[Answers]] = defaultdict(list)
    for answers, value in zip(answered.values(), _group_values(answered, by, origin), strict=True):
        groups["missing" if is_missing(value) or value == "" else value].append(answers)
    if len(groups) > MOST_GROUPS:
        raise DataError(f"a summary has at most {MOST_GROUPS} groups, not {len(groups):,}")
    values = sorted(groups, key=lambda value: (isinstance(value, str), value))
    if isinstance(by, str) and by == "prediction" and not _has_column(answered, by):
        # A class is the model's own output, and tells nothing of who is in its group.
        return {value: FeatureCounts.of(groups[value]) for value in values}
    alone, pooled, host = pool_small_groups([len(groups[value]) for value in values])
    found = {values[group]: FeatureCounts.of(groups[values[group]]) for group in alone}
    if pooled:
        name = "(small groups)" if host is None else f"{plain(values[host])} (with small groups)"
        found[name] = FeatureCounts.of(row for group in pooled for row in groups[values[group]])
    return found


def _has_column(rows: Mapping[int, Answers], name: str) -> bool:
    """Say whether one of the model's features has this name."""
    return any(name in answers[0].names for answers in rows.values())


def _group_values(rows: Mapping[int, Answers], by: Any, origin: Origin | None) -> list[Any]:
    """Return the value of `by` for each of some rows."""
    results = [answers[0] for answers in rows.values()]
    if not isinstance(by, str):
        given = by if isinstance(by, Iterable) else []
        column = origin.aligned(given) if origin else list(given)
    elif all(r.row and by in r.names for r in results) and not _is_dropped(by, origin):
        return [result.row[result.names.index(by)] for result in results if result.row]
    elif by == "prediction":
        return [result.side or result.prediction for result in results]
    else:
        column = origin.column(by) if origin else []
    if len(column) <= max(rows, default=-1):
        raise DataError("by must be a column's name, or hold a value for each row")
    return [column[number] for number in rows]


def _is_dropped(name: str, origin: Origin | None) -> bool:
    """Say whether the source drops a column, so that the results hold none of its values."""
    features = origin.model.features if origin else ()
    return any(f.name == name and (f.is_ignored or f.intake.dropped) for f in features)


def summary_text(groups: Mapping[Hashable, FeatureCounts], by: str | None) -> str:
    """Write the counts of each group as a table under a heading."""
    tables = []
    for group, tally in groups.items():
        heading = "All rows" if by is None else f"{plain(by)} = {plain(group)}"
        tables.append(f"{heading}: {tally}")
    return "\n\n".join(tables)
