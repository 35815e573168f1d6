"""The HTML report: one page about a model and its results, with no scripts and nothing to fetch.

Each entry gets a *card*, which shows it in full. Once the page nears its size limit, each further
row gets only a line in a table.
"""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from html import escape
from importlib import metadata, resources
from typing import Any, NamedTuple

from xailogic import display
from xailogic.batch import Batch
from xailogic.batch.summary import FeatureCounts
from xailogic.certificates.document import model_hash
from xailogic.display import Layout, brief, cells, enumerated, pairs, tag
from xailogic.errors import QueryError
from xailogic.features.extents import plain
from xailogic.features.feature import Feature
from xailogic.importers.load import load
from xailogic.models.decisions import threshold
from xailogic.models.model import Model
from xailogic.models.output_names import regressor_name
from xailogic.population.population import SMALLEST_GROUP
from xailogic.report.canvas import clipped
from xailogic.report.wording import LANGUAGES, LIMITS, Standing, meaning, standing
from xailogic.results import Enumeration, Result
from xailogic.results.saving import NOT_READ

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_MOST_BYTES = 1_900_000
_FEWEST_CARDS = 10
"""So many rows get a card whatever their size."""
_COMMONEST = 25
"""How many features a summary shows."""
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
    """Write a report on a model and its results, as one HTML page.

    The page has no scripts and nothing to fetch. It describes the model, says how far each result
    can be relied on, and shows the audits and then the rows. It holds the values of those rows in
    the columns that the model reads.

    Parameters
    ----------
    model : Model, estimator or path
        The model that the results are about.
    entries : Batch or iterable
        Each entry is a Result, an Enumeration, a list of Results, or the error of a row that
        failed. A pair `(label, entry)` gives it a heading.
    title : str, optional
        The page's title.

    Returns
    -------
    str
        The text of the page, to be saved as UTF-8.

    Raises
    ------
    QueryError
        If an entry is none of these, or is about other features than the model's.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_model
    >>> ex = xl.Explainer(loan_model())
    >>> entries = [("Ann", ex.reason([30, 50, 10, 0])), ex.fairness(["age"])]
    >>> "No direct effect" in xl.html_report(ex.model, entries, title="Loans")
    True
    """
    model = load(model)
    given = [entries] if isinstance(entries, Result | Enumeration) else entries
    if isinstance(given, Batch):
        given = [(row.label, row.answer) for row in given.rows]
    parsed = [_entry(number, entry) for number, entry in enumerate(given)]
    results = [result for entry in parsed for result in entry.results]
    if any(result.names not in ((), tuple(model.inner.columns.names)) for result in results):
        raise QueryError("a result is about other features than this model's")
    title = escape(title or "Explanations and audits")
    rows = [entry for entry in parsed if entry.about_a_row]
    unread = _unread(model)
    sections = {
        "How often each feature occurs": _frequencies(rows),
        "What is proved, and what is not": _overview(parsed),
        "The model": _model(model, unread),
        "Assumptions": _assumptions(results),
        "Audits": "".join(_card(entry, unread) for entry in parsed if not entry.about_a_row),
    }
    room = _MOST_BYTES - sum(len(section.encode()) for section in sections.values())
    sections["Rows"] = _rows(rows, room, unread)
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
    """Read one of the user's entries, and give it a heading and a standing."""
    named = isinstance(entry, tuple) and len(entry) == 2 and not isinstance(entry[0], Result)
    label, entry = entry if named else (None, entry)
    heading = (
        plain(label) if isinstance(label, str) else f"Row {number if label is None else label}"
    )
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


def _card(entry: _Entry, unread: Set[str]) -> str:
    """Write an entry in full, without the row's values in the columns that are `unread`."""
    parts = [tag("header", cells("h3", [entry.label]) + _badge(entry.standing))]
    if opening := entry.note or meaning(entry.results[0]):
        parts.append(cells("p", [opening]))
    parts.append("<hr>".join(display.html(_layout(result, unread)) for result in entry.results))
    for first in entry.results[:1]:
        if options := _options(first, unread):
            parts.append(_folded("The question's options", options))
        if first.row is not None:
            values = zip(map(plain, first.names), map(plain, first.row), strict=True)
            parts.append(_folded("The row", (pair for pair in values if pair[0] not in unread)))
    return tag("article", "".join(parts)) + "\n"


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


def _unread(model: Model) -> set[str]:
    """Return the printed names of the features that no test of the model reads."""
    read = set(model.inner.features_read.tolist())
    return {plain(f.name) for index, f in enumerate(model.features) if index not in read}


def _rows(entries: list[_Entry], room: int, unread: Set[str]) -> str:
    """Write a card for each row as far as `room` bytes allow, and a line for each of the others."""
    lines = list(map(_line, entries))
    room -= sum(len(line.encode()) for line in lines)
    cards: list[str] = []
    for entry, line in zip(entries, lines, strict=True):
        card = _card(entry, unread)
        room -= len(card.encode()) - len(line.encode())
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
    """Write an entry as one line of a table."""
    prediction = plain(entry.results[0].prediction) if entry.results else ""
    names = dict.fromkeys(plain(name) for result in entry.results for name in result.features)
    words = clipped(", ".join(names) if entry.results else entry.note, _BRIEF)
    return tag("tr", cells("td", [entry.label, prediction, entry.standing.word, words])) + "\n"


def _frequencies(entries: list[_Entry]) -> str:
    """Write a summary for each class that has enough rows, if all were asked one question."""
    answered = [entry.results for entry in entries if entry.results]
    if len({results[0].kind for results in answered}) != 1:
        return ""
    parts = []
    groups: dict[str, list[Sequence[Result]]] = {}
    for results in answered:
        group = results[0].side or f"class {plain(results[0].prediction)}"
        groups.setdefault(group, []).append(results)
    for group, members in groups.items():
        tally = FeatureCounts.of(members)
        if tally.counts and tally.rows >= SMALLEST_GROUP:
            header, *lines = tally.table()
            bars = (f'<td><meter value="{count.share:.3f}"></meter></td>' for count in tally.counts)
            body = "".join(
                tag("tr", cells("td", line) + bar)
                for line, bar in zip(lines[:_COMMONEST], bars, strict=False)
            )
            more = f" The {_COMMONEST} commonest are shown." if len(lines) > _COMMONEST else ""
            kind = answered[0][0].kind.replace("-", " ")
            words = f"Over the {tally.rows:,} rows of {group} ({kind}).{more}"
            table = tag("table", tag("tr", cells("th", header)) + body, "xl-values")
            parts.append(cells("p", [words]) + tag("div", table, "xl"))
    return "".join(parts)


def _folded(heading: str, lines: Iterable[tuple[str, str]]) -> str:
    """Write a table of names and values that opens on a click."""
    return tag("details", cells("summary", [heading]) + pairs(lines), "xl")


def _overview(entries: list[_Entry]) -> str:
    """Count the entries of each standing, and say what a proof does not show."""
    counts = Counter(entry.standing for entry in entries)
    lines = (
        tag("tr", tag("th", f"{counts[s]}&nbsp;{_badge(s)}") + cells("td", [s.explanation]))
        for s in Standing
        if counts[s]
    )
    limits = tag("ul", cells("li", LIMITS), "meaning")
    return tag("div", tag("table", "".join(lines)), "xl") + limits


def _model(model: Model, unread: Set[str]) -> str:
    """Describe the model: its kind, its classes, its hash and its features."""
    language = LANGUAGES[model.language]
    if body := model.inner.tree_body:
        trees = "" if len(body.trees) == 1 else f"{len(body.trees):,} trees, "
        language += f": {trees}{len(body.trees.leaves):,} leaves"
    kinds = Counter(feature.kind for feature in model.features)
    name = regressor_name(model.classes)
    facts = [
        ("Kind", language),
        ("Predicts", name) if name else ("Classes", ", ".join(map(plain, model.classes))),
        *([("Threshold", decision)] if (decision := threshold(model)) else []),
        ("Features", ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())),
        ("SHA-256", model_hash(model)),
    ]
    features = (
        (plain(feature.name), "not read" if plain(feature.name) in unread else _values(feature))
        for feature in model.features
    )
    return tag("div", pairs(facts), "xl") + _folded("The features", features)


def _values(feature: Feature) -> str:
    if feature.categories:
        return enumerated(feature.categories)
    return "integer" if feature.integer else feature.kind


def _assumptions(results: list[Result]) -> str:
    """List the background knowledge that any of the results rests on."""
    stated = dict.fromkeys(text for result in results for text in result.assumptions)
    if not stated:
        words = "Nothing is assumed beyond the scope that an answer states."
        return cells("p", [f"{words} Every combination of values counts, however unlikely."])
    words = "An answer that names one of these speaks only of the instances that satisfy it:"
    return cells("p", [words]) + tag("ul", cells("li", map(plain, stated)))
