"""Reasons and counterfactuals, drawn over the range of each feature.

Each feature gets a *track*: a horizontal bar that spans its values, with the data's histogram
inside it. A track shows no one's own value: its ends are rounded outwards, and a category that only
the data names must be common there. A skewed column's scale is stretched where most rows lie, and
squeezed in its tail. Special codes, such as 99999 for "unknown", are left out of the histogram.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from xailogic.arrays import Array, Floats
from xailogic.errors import DataError
from xailogic.features import dates
from xailogic.features.extents import Extent, plain
from xailogic.features.feature import Feature, is_missing
from xailogic.population.population import SMALLEST_GROUP, rounded_outwards
from xailogic.population.special_codes import special_codes_in
from xailogic.report.canvas import (
    BLUE,
    GREY,
    INK,
    MOST_LINES,
    ORANGE,
    PALE,
    SKY,
    clipped,
    feature_lines,
    write,
)
from xailogic.results import Result
from xailogic.rows import Columns
from xailogic.rows.frames import Frame, is_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 8
"""With more categories than this, only those of the answer are named."""
_SKEWED = 0.3
"""A column is skewed if the middle 80% of its rows fill less than this share of its track."""
_SHORTEST_ARROW = 0.04
_HALF = 0.2
"""Half the height of a track, where lines are 1 apart."""


def table_of(data: Any, names: Sequence[str]) -> Array:
    """Return a frame or a matrix as an array of objects, with its columns in the model's order."""
    columns = Columns(tuple(map(Feature, names)))
    if is_frame(data):
        frame = Frame(data)
        return np.array(list(map(frame.values, columns.match(frame.header))), dtype=object).T
    table = np.asarray(() if data is None else columns.dense(data), dtype=object)
    if table.size and table.shape[1:] != (len(names),):
        raise DataError(f"the data must be a table with the model's {len(names)} features")
    return table.reshape(-1, len(names))


@dataclass(frozen=True)
class _Scale:
    """Places one feature's values from 0 to 1: numbers by size, categories side by side."""

    low: float = 0.0
    high: float = 1.0
    categories: tuple[Hashable, ...] = ()
    time: str = ""
    """If the numbers count the units of a date or a duration, its type."""
    bulk: tuple[float, float] | None = None
    """For a skewed column, the centre and the width of the part in which most rows lie."""
    codes: tuple[float, ...] = ()
    """The data's special codes, which are not counted in the histogram."""

    @classmethod
    def over(
        cls,
        shown: Sequence[Any],
        column: Iterable[Any],
        categorical: bool,
        time: str = "",
        bounds: Sequence[float] = (),
    ) -> "_Scale":
        """Make a scale that holds the values that an answer shows, and a column of the data.

        It holds a rule's `bounds` too, unless they only part the data from its special codes.
        """
        shown = [_counted(value, time) for value in shown if not is_missing(value)]
        data = [_counted(value, time) for value in column if not is_missing(value)]
        if categorical or any(isinstance(value, str) for value in [*shown, *data]):
            common = [value for value, rows in Counter(data).items() if rows >= SMALLEST_GROUP]
            return cls(categories=tuple(dict.fromkeys([*shown, *common])))
        numbers = np.array([float(value) for value in data if math.isfinite(value)])
        codes = () if time else special_codes_in(Feature("column"), numbers)
        numbers = numbers[~np.isin(numbers, codes)]
        shown += [] if codes else bounds
        finite = [float(value) for value in [*shown, *numbers] if math.isfinite(value)]
        low, high = min(finite, default=0.0), max(finite, default=1.0)
        if not data:
            room = max((high - low) / 2, abs(high) / 10) or 1.0
            low, high = low - room, high + room
        low, high = rounded_outwards(low, high)
        return cls(low, high, time=time, bulk=_bulk(numbers, high - low), codes=codes)

    def _stretched(self, number: float) -> float:
        """Map a number so that equal steps are equal lengths of the track.

        For a skewed column that is the inverse hyperbolic sine, which is straight near the centre
        and logarithmic far from it.
        """
        if self.bulk is None:
            return number
        centre, width = self.bulk
        return math.asinh((number - centre) / width)

    def marks(self) -> list[float]:
        """Choose round numbers to label between the ends of a stretched scale."""
        if self.bulk is None or self.time:
            return []
        (centre, width), marks = self.bulk, []
        first, last = self._stretched(self.low), self._stretched(self.high)
        for place in (0.25, 0.5, 0.75):
            exact = centre + width * math.sinh(first + place * (last - first))
            roundings = (float(f"{exact:.{digits}g}") for digits in range(1, 17))
            marks.append(next((n for n in roundings if abs(self(n) - place) < 0.05), exact))
        return marks

    def __call__(self, value: Any) -> float:
        """Return a value's place, or NaN if it is missing or is a category that is not shown."""
        if is_missing(value) or (self.categories and value not in self.categories):
            return math.nan
        if self.categories:
            return (self.categories.index(value) + 0.5) / len(self.categories)
        value = _counted(value, self.time)
        if self.high == self.low:
            return 0.5 if value == self.low else float(value > self.low)
        first, last, own = map(self._stretched, (self.low, self.high, float(value)))
        return min(1.0, max(0.0, (own - first) / (last - first)))

    def label(self, end: float) -> str:
        """Write a number of the scale. A date is written as its day."""
        if not self.time:
            return f"{end:,.0f}" if 1000 <= abs(end) < 1e9 else f"{end:.4g}"
        text = plain(dates.time_at(round(end), self.time))
        return text[:10] if self.time.startswith("datetime") else text


def _bulk(numbers: Floats, span: float) -> tuple[float, float] | None:
    """Return the centre and the width of most rows, if they fill only a little of a track's span.

    Both are rounded, since a quantile is one person's value.
    """
    if len(numbers) < SMALLEST_GROUP or not math.isfinite(span):
        return None
    first, median, last = np.quantile(numbers, [0.1, 0.5, 0.9]).tolist()
    distances = abs(numbers[numbers != median] - median)
    if last - first >= _SKEWED * span or not distances.size:
        return None
    width = float(f"{np.median(distances):.1g}")
    return round(median / width) * width, width


def _counted(value: Any, time: str) -> Any:
    """Return a date or a duration as a count of units, and any other value unchanged."""
    found = dates.as_time(value) if time else None
    return (
        value if found is None else float(found.astype(dates.without_zone(time)).astype(np.int64))
    )


def _track(ax: "Axes", line: int, scale: _Scale, column: Array, named: Sequence[Any]) -> None:
    """Draw a feature's track. Of many categories, only those in `named` get a label."""
    ax.barh(line, 1, 2 * _HALF, color=PALE)
    bins = len(scale.categories) or 40
    ordinary = (value for value in column if is_missing(value) or value not in scale.codes)
    places = [place for place in map(scale, ordinary) if not math.isnan(place)]
    if places:
        counts, edges = np.histogram(places, bins, (0, 1))
        # With square roots, one very common value does not flatten all the others.
        heights = -2 * _HALF * np.sqrt(counts / counts.max())
        ax.bar(edges[:-1], heights, 1 / bins, line + _HALF, align="edge", color=GREY, alpha=0.4)
    small: dict[str, Any] = {"va": "top", "color": GREY, "size": 7}
    if not scale.categories:
        write(ax, 0, line + _HALF + 0.05, scale.label(scale.low), ha="left", **small)
        write(ax, 1, line + _HALF + 0.05, scale.label(scale.high), ha="right", **small)
        for mark in scale.marks():
            write(ax, scale(mark), line + _HALF + 0.05, scale.label(mark), **small)
            ax.vlines(scale(mark), line + _HALF, line + _HALF + 0.04, GREY, lw=0.6)
        return
    ax.vlines(np.arange(1, bins) / bins, line - _HALF, line + _HALF, color="white")
    for category in scale.categories:
        if bins <= _MOST_NAMED or category in named:
            text = clipped(plain(category), 72 // min(bins, _MOST_NAMED))
            write(ax, scale(category), line + _HALF + 0.05, text, **small)


def _band(ax: "Axes", line: int, scale: _Scale, extent: Extent) -> None:
    """Shade the values that one condition of a reason allows."""
    # An interval leaves out its lower end. Among whole numbers, shading from halfway shows that.
    shift = 0.5 if extent.feature.integer else 0.0
    ends = ((scale(low + shift), scale(high + shift)) for low, high in extent.intervals)
    spans = [(left, right - left) for left, right in ends]
    for category in scale.categories:
        if category in extent:
            width = 1 / len(scale.categories)
            spans.append((scale(category) - width / 2, width))
    ax.broken_barh(spans, (line - _HALF, 2 * _HALF), facecolor=f"{SKY}88", edgecolor=BLUE)


def draw_reason(result: Result, data: Any, ax: "Axes | None") -> "Axes":
    """Draw each condition of a reason on its feature's track, with a dot for the row."""
    table = table_of(data, result.names)
    key = _key("Blue: the values that the reason allows. Dot: the row.", table)
    premises = "condition and assumption" if result.assumptions else "condition"
    scope = f" ({result.scope_line})" if result.scope_line else ""
    title = f"{result.summary}\nWherever every {premises} holds, {result.outcome}{scope}."
    ax = feature_lines(ax, title, result.conditions(), key, 0.48)
    for line, (index, extent) in enumerate(
        zip(result.indices[:MOST_LINES], result.rule, strict=False)
    ):
        feature, value = extent.feature, result.row[index] if result.row else None
        if feature.kind == "numeric":
            ends = [end for interval in extent.intervals for end in interval]
            time = feature.intake.time
            column = table[:, index] if time else _numbers(table[:, index], feature.name)
            scale = _Scale.over([value], column, False, time, ends)
        else:
            scale = _Scale.over([*(feature.categories or (0, 1)), value], table[:, index], True)
        _track(ax, line, scale, table[:, index], [value])
        _band(ax, line, scale, extent)
        ax.plot(scale(value), line, "o", color=INK, markersize=5)
    return ax


def _key(marks: str, table: Array) -> str:
    return f"{marks} Grey: the data." if len(table) else marks


def _numbers(column: Array, name: str) -> list[float]:
    return list(map(Feature(name, accepts_missing=True).encode, column))


def draw_counterfactual(result: Result, data: Any, ax: "Axes | None") -> "Axes":
    """Draw each changed feature on its track, with an arrow from the old value to the new."""
    assert result.row is not None and result.instance is not None
    table = table_of(data, result.names)
    labels = [f"{name}: {before} → {after}" for name, before, after in result.table()[1:]]
    key = _key("Black: the row. Orange: the counterfactual.", table)
    ax = feature_lines(ax, result.summary, labels, key, 0.48)
    for line, index in enumerate(result.indices[:MOST_LINES]):
        ends = [result.row[index], result.instance[index]]
        moment = None if isinstance(ends[0], str) else dates.as_time(ends[0])
        time = "" if moment is None else np.dtype(f"{moment.dtype.kind}8[us]").name
        scale = _Scale.over(ends, table[:, index], False, time)
        _track(ax, line, scale, table[:, index], ends)
        before, after = map(scale, ends)
        if abs(after - before) > _SHORTEST_ARROW:
            arrow = {"arrowstyle": "-|>", "color": ORANGE, "shrinkA": 3, "shrinkB": 3}
            ax.annotate("", (after, line), (before, line), arrowprops=arrow)
        ax.plot(after, line, "o", color=ORANGE, markersize=8)
        ax.plot(before, line, "o", color=INK, markersize=5)
    return ax
