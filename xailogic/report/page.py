"""One HTML page about a model and its results, with no scripts and nothing to fetch."""

from collections import Counter
from collections.abc import Iterable
from html import escape
from importlib import metadata, resources
from typing import Any, NamedTuple

from xailogic import display
from xailogic.batch import Batch
from xailogic.batch.summary import FeatureCounts
from xailogic.display import brief, cells, pairs, tag
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.importers.load import load
from xailogic.models.decisions import threshold
from xailogic.models.model import Model
from xailogic.models.storage import model_hash
from xailogic.report.canvas import clipped
from xailogic.report.wording import LANGUAGES, LIMITS, Standing, meaning, standing
from xailogic.results import Enumeration, Result

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_BYTES = 1_900_000
_FEWEST_CARDS = 10
_COMMONEST = 25
_BRIEF = 160
"""The most characters of a row's features, where it gets a line and no card."""


class _Entry(NamedTuple):
    """One card: an answer, the answers of an enumeration, or a failure."""

    label: str
    results: tuple[Result, ...]
    standing: Standing
    note: str = ""

    @property
    def about_a_row(self) -> bool:
        return not self.results or self.results[0].row is not None


def html_report(model: Any, entries: Iterable[Any], title: str | None = None) -> str:
    """The page's text.

    `entries` may be a Batch. An entry is a Result, an Enumeration, a list of Results, or the
    error of a row that failed. A pair `(label, entry)` gives it a heading. Results that are about
    no row come as audits.
    """
    model = load(model)
    given = [entries] if isinstance(entries, Result | Enumeration) else entries
    if isinstance(given, Batch):
        given = [(row.label, row.answer) for row in given.rows]
    read = [_entry(number, entry) for number, entry in enumerate(given)]
    results = [result for entry in read for result in entry.results]
    if any(result.names not in ((), tuple(model.columns.names)) for result in results):
        raise QueryError("a result is about other features than this model's")
    title = escape(title or "Explanations and audits")
    rows = [entry for entry in read if entry.about_a_row]
    sections = {
        "How often each feature occurs": _frequencies(rows),
        "What is proved, and what is not": _overview(read),
        "The model": _model(model),
        "Assumptions": _assumptions(results),
        "Audits": "".join(_card(entry) for entry in read if not entry.about_a_row),
    }
    sections["Rows"] = _rows(rows, _MOST_BYTES - sum(len(s.encode()) for s in sections.values()))
    style = display.STYLE + resources.files(__package__).joinpath("page.css").read_text("utf-8")
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            tag("title", title),
            tag("style", style),
            tag("h1", title),
            *(tag("section", tag("h2", name) + body) for name, body in sections.items() if body),
            tag("p", f"Written by xailogic {metadata.version('xailogic')}.", "meaning"),
            "</html>\n",
        ]
    )


def _entry(number: int, entry: Any) -> _Entry:
    named = isinstance(entry, tuple) and len(entry) == 2 and not isinstance(entry[0], Result)
    label, entry = entry if named else (None, entry)
    heading = f"Row {number if label is None else label}"
    heading = plain(label) if isinstance(label, str) else heading
    if isinstance(entry, str | Exception):
        return _Entry(heading, (), Standing.FAILED, str(entry) or repr(entry))
    results = tuple(entry) if isinstance(entry, Iterable) else (entry,)
    if odd := [result for result in results if not isinstance(result, Result)]:
        raise QueryError(f"a report shows results and errors, not a {type(odd[0]).__name__}")
    if label is None and results and results[0].row is None:
        kind = results[0].kind.replace("-", " ").capitalize()
        heading = plain(results[0].property_name or kind)
    standings = list(map(standing, results))
    note = "" if isinstance(entry, Result) else f"{len(results)} found."
    if isinstance(entry, Enumeration):
        note += " There are no more." if entry.complete else " There may be more."
        standings.append(Standing.PROVED if entry.complete else Standing.PARTIAL)
    worst = max(standings, key=list(Standing).index, default=Standing.UNKNOWN)
    return _Entry(heading, results, worst, note)


def _badge(standing: Standing) -> str:
    return tag("span", standing.word, standing.style)


def _card(entry: _Entry) -> str:
    parts = [tag("header", cells("h3", [entry.label]) + _badge(entry.standing))]
    opening = entry.note or meaning(entry.results[0])
    parts += [
        cells("p", [opening] * bool(opening)),
        "<hr>".join(display.html(r.layout()) for r in entry.results),
    ]
    for first in entry.results[:1]:
        if asked := [(k, brief(value)) for k, value in first.question.items() if k != "assume"]:
            parts.append(_folded("The question's options", asked))
        if first.row is not None:
            values = zip(map(plain, first.names), map(plain, first.row), strict=True)
            parts.append(_folded("The row", values))
    return tag("article", "".join(parts)) + "\n"


def _rows(entries: list[_Entry], room: int) -> str:
    """A card for each row as far as the room allows, and a line for each of the others."""
    lines = list(map(_line, entries))
    room -= sum(len(line.encode()) for line in lines)
    cards: list[str] = []
    for entry, line in zip(entries, lines, strict=True):
        room -= len((card := _card(entry)).encode()) - len(line.encode())
        if room < 0 and len(cards) >= _FEWEST_CARDS:
            break
        cards.append(card)
    if len(cards) == len(entries):
        return "".join(cards)
    words = (
        f"The other {len(entries) - len(cards):,} rows, in brief. A batch file holds them in full."
    )
    header = tag("tr", cells("th", ["row", "class", "answer", "features"]))
    table = tag("table", header + "".join(lines[len(cards) :]), "xl-values")
    return "".join(cards) + cells("p", [words]) + tag("div", table, "xl")


def _line(entry: _Entry) -> str:
    about = [plain(result.prediction) for result in entry.results[:1]] or [""]
    names = dict.fromkeys(plain(name) for result in entry.results for name in result.features)
    words = clipped(", ".join(names) if entry.results else entry.note, _BRIEF)
    return tag("tr", cells("td", [entry.label, *about, entry.standing.word, words])) + "\n"


def _frequencies(entries: list[_Entry]) -> str:
    """For each class, where many rows were asked one question."""
    answered = [entry.results for entry in entries if entry.results]
    if len(answered) < _FEWEST_CARDS or len({results[0].kind for results in answered}) > 1:
        return ""
    parts = []
    for label in dict.fromkeys(results[0].prediction for results in answered):
        tally = FeatureCounts.of(results for results in answered if results[0].prediction == label)
        if tally.counts:
            header, *lines = tally.table()
            bars = (f'<td><meter value="{count.share:.3f}"></meter></td>' for count in tally.counts)
            body = "".join(
                tag("tr", cells("td", x) + bar)
                for x, bar in zip(lines[:_COMMONEST], bars, strict=False)
            )
            more = f" The {_COMMONEST} commonest are shown." * (len(lines) > _COMMONEST)
            kind = answered[0][0].kind.replace("-", " ")
            words = f"Over the {tally.rows:,} rows of class {plain(label)} ({kind}).{more}"
            table = tag("table", tag("tr", cells("th", header)) + body, "xl-values")
            parts.append(cells("p", [words]) + tag("div", table, "xl"))
    return "".join(parts)


def _folded(heading: str, lines: Iterable[tuple[str, str]]) -> str:
    return tag("details", cells("summary", [heading]) + pairs(lines), "xl")


def _overview(entries: list[_Entry]) -> str:
    counts = Counter(entry.standing for entry in entries)
    lines = (
        tag("tr", tag("th", f"{counts[s]}&nbsp;{_badge(s)}") + cells("td", [s.explanation]))
        for s in Standing
        if counts[s]
    )
    limits = tag("ul", cells("li", LIMITS), "meaning")
    return tag("div", tag("table", "".join(lines)), "xl") + limits


def _model(model: Model) -> str:
    language = f"{LANGUAGES[model.language]} ({model.language})"
    if body := model.tree_body:
        trees = f"{len(body.trees):,} trees, " * (len(body.trees) != 1)
        language += f": {trees}{len(body.trees.leaves):,} leaves"
    kinds = Counter(feature.kind for feature in model.features)
    facts = [
        ("Kind", language),
        ("Classes", ", ".join(map(plain, model.classes))),
        *([("Threshold", decision)] if (decision := threshold(model)) else []),
        ("Features", ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())),
        ("SHA-256", model_hash(model)),
    ]
    features = (
        (plain(f.name), brief(f.categories) if f.categories else "integer" if f.integer else f.kind)
        for f in model.features
    )
    return tag("div", pairs(facts), "xl") + _folded("The features", features)


def _assumptions(results: list[Result]) -> str:
    stated = dict.fromkeys(text for result in results for text in result.assumptions)
    optional = dict.fromkeys(name for result in results for name in result.possibly_missing)
    if stated:
        words = "An answer that names one of these speaks only of the instances that satisfy it:"
        knowledge = cells("p", [words]) + tag("ul", cells("li", map(plain, stated)))
    else:
        words = "Nothing is assumed: every combination of values counts, however unlikely."
        knowledge = cells("p", [words])
    if optional:
        return knowledge + cells("p", [f"Taken as possibly missing: {brief(list(optional))}."])
    return knowledge + cells("p", ["No value is taken as possibly missing."])
