"""A report's cards, each of which shows one entry in full.

Once the page nears its size limit, each further row gets only a line in a table.
"""

from collections.abc import Iterable, Set
from dataclasses import replace
from typing import Any

from xailogic import display
from xailogic.display import Layout, brief, cells, pairs, tag
from xailogic.features.extents import plain
from xailogic.report.canvas import clipped
from xailogic.report.entries import Entry
from xailogic.report.wording import Standing, meaning
from xailogic.results import Result
from xailogic.results.saving import NOT_READ

_FEWEST_CARDS = 10
"""So many rows get a card whatever their size."""
_BRIEF = 160
"""The most characters of a row's features, where it gets a line and no card."""


def badge(standing: Standing) -> str:
    """Write a standing as a coloured word."""
    return tag("span", standing.word, standing.style)


def card(entry: Entry, unread: Set[str]) -> str:
    """Write an entry in full, without the row's values in the columns that are `unread`."""
    parts = [tag("header", cells("h3", [entry.label]) + badge(entry.standing))]
    if opening := entry.note or meaning(entry.results[0]):
        parts.append(cells("p", [opening]))
    parts.append("<hr>".join(display.html(_layout(result, unread)) for result in entry.results))
    for first in entry.results[:1]:
        if options := _options(first, unread):
            parts.append(folded("The question's options", options))
        if first.row is not None:
            values = zip(map(plain, first.names), map(plain, first.row), strict=True)
            parts.append(folded("The row", (pair for pair in values if pair[0] not in unread)))
    return tag("article", "".join(parts), "check" if entry.is_check else "") + "\n"


def _options(result: Result, unread: Set[str]) -> list[tuple[str, str]]:
    """Write a question's options. A row that is bound in a query loses its unread values."""
    options = {key: value for key, value in result.question.items() if key != "assume"}
    is_shown = [plain(name) not in unread for name in result.names]

    def blanked(value: Any) -> Any:
        if not (isinstance(value, list) and len(value) == len(is_shown)):
            return value
        return [own if shown else NOT_READ for own, shown in zip(value, is_shown, strict=True)]

    if "bindings" in options:
        options["bindings"] = {name: blanked(row) for name, row in options["bindings"].items()}
    return [(key, brief(value)) for key, value in options.items()]


def _layout(result: Result, unread: Set[str]) -> Layout:
    """Lay out a result, without the lines on which its instances may repeat a row's unread values.

    A line stays if the instances differ in it, or if the question names its feature.
    """
    layout = result.layout()
    if result.row is None and not result.question.get("bindings"):
        return layout
    asked = " ".join(value for value in result.question.values() if isinstance(value, str))
    hidden = {name for name in unread if name not in asked}
    header, lines = layout.table[:1], layout.table[1:]
    kept = [line for line in lines if line[0] not in hidden or display.differs(line)]
    alike = [(name, value) for name, value in layout.alike if name not in hidden]
    return replace(layout, table=[*header, *kept], alike=alike)


def row_cards(entries: list[Entry], room: int, unread: Set[str]) -> str:
    """Write a card for each row as far as `room` bytes allow, and a line for each of the others."""
    lines = list(map(_line, entries))
    room -= sum(len(line.encode()) for line in lines)
    cards: list[str] = []
    for entry, line in zip(entries, lines, strict=True):
        own = card(entry, unread)
        room -= len(own.encode()) - len(line.encode())
        if room < 0 and len(cards) >= _FEWEST_CARDS:
            break
        cards.append(own)
    if len(cards) == len(entries):
        return "".join(cards)
    words = (
        f"The other {len(entries) - len(cards):,} rows, in brief. A batch file holds them in full."
    )
    header = tag("tr", cells("th", ["row", "class", "answer", "features"]))
    table = tag("table", header + "".join(lines[len(cards) :]), "xl-values")
    return "".join(cards) + cells("p", [words]) + tag("div", table, "xl")


def _line(entry: Entry) -> str:
    """Write an entry as one line of a table."""
    prediction = plain(entry.results[0].prediction) if entry.results else ""
    names = dict.fromkeys(plain(name) for result in entry.results for name in result.features)
    words = clipped(", ".join(names) if entry.results else entry.note, _BRIEF)
    return tag("tr", cells("td", [entry.label, prediction, entry.standing.word, words])) + "\n"


def folded(heading: str, lines: Iterable[tuple[str, str]]) -> str:
    """Write a table of names and values that opens on a click."""
    return tag("details", cells("summary", [heading]) + pairs(lines), "xl")
