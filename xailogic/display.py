"""Laying out an answer as text and as HTML.

A result says what it has to show in a `Layout`. The functions here know nothing of results: they
turn a layout into lines for a terminal, or into elements for a notebook or a report.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from xailogic.features.extents import plain

_MOST_LISTED = 8
"""How many items a list in a sentence names before it counts the rest."""
_MOST_ALIKE = 40
"""How many of the features on which witnesses agree the text shows."""
_WIDTH = 94
_MOST_SHOWN = 50
"""How many results of an enumeration a notebook shows."""

STYLE = """
.xl { overflow-wrap: anywhere; }
.xl ol { margin: .4em 0; padding-left: 1.4em; }
.xl p { margin: .4em 0; }
.xl table { border-collapse: collapse; margin: .4em 0; font-variant-numeric: tabular-nums; }
.xl table th, .xl table td { text-align: left; vertical-align: top; padding: .2em 1em .2em 0; }
.xl table th { overflow-wrap: normal; font-weight: 600; }
.xl .xl-values td, .xl .xl-rule td { overflow-wrap: normal; }
.xl .xl-values tr { border-bottom: 1px solid #8884; }
.xl .xl-rule th, .xl .xl-note { opacity: .75; font-size: .9em; }
.xl .xl-rule th { line-height: 1.7; }
.xl .xl-differs td { font-weight: 600; }
"""

Note = tuple[str, str | list[tuple[str, str]]]
"""A name, with one value or with a list of named values."""


@dataclass(frozen=True)
class Layout:
    """The parts of an answer, in the order in which they are shown. Any may be empty."""

    summary: str
    rule: Sequence[tuple[str, str]] = ()
    """Each line of a rule: its keyword (IF, AND or THEN) and its text."""
    ranking: Sequence[tuple[str, str]] = ()
    """Each item of a numbered list: its name and its sentence."""
    table: Sequence[Sequence[str]] = ()
    """A header, and then a line for each feature."""
    compares: bool = False
    """Whether the table compares instances, so that the lines on which they differ stand out."""
    alike: Sequence[tuple[str, str]] = ()
    """The features left out of the table because all its instances agree, with their values."""
    notes: Sequence[Note] = ()


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, as in "1 row" and "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def enumerated(items: Sequence[Any]) -> str:
    """Write items as in a sentence: "a, b and c". A long list ends with a count of the rest."""
    texts = [plain(item) for item in items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        texts.append(f"{len(items) - _MOST_LISTED:,} more")
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} and {texts[-1]}"


def brief(value: Any) -> str:
    """Write a JSON value on one line."""
    if isinstance(value, Mapping):
        value = [f"{plain(key)} {brief(item)}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        texts = (f"({brief(v)})" if isinstance(v, list | tuple) else brief(v) for v in value)
        return ", ".join(texts) or "none"
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return f"{value:.6g}" if isinstance(value, float) else plain(value)


def note(name: str, value: Any) -> Note:
    """Make a note of a JSON value. A mapping gets a line for each of its keys."""
    if isinstance(value, Mapping) and value:
        return name, [(plain(key), brief(item)) for key, item in value.items()]
    return name, brief(value)


def differs(line: Sequence[str]) -> bool:
    """Tell whether the values in a table's line, after the feature's name, are not all the same."""
    return len(set(line[1:])) > 1


def in_columns(lines: Sequence[Sequence[str]]) -> list[str]:
    """Pad the cells of a table so that its columns line up."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def note_lines(notes: Iterable[Note]) -> list[str]:
    """Write each note as one line, or as a heading over an indented table."""
    lines = []
    for name, value in notes:
        if isinstance(value, str):
            lines.append(f"{name}: {value}")
        else:
            lines += [f"{name}:", *(f"  {line}" for line in in_columns(value))]
    return lines


def _wrapped(start: str, items: Sequence[str]) -> list[str]:
    """Join items with commas, into lines that break only between items."""
    lines = [f"{start} {items[0]}"]
    for item in items[1:]:
        if len(lines[-1]) + len(item) < _WIDTH:
            lines[-1] += f", {item}"
        else:
            lines[-1] += ","
            lines.append(f"  {item}")
    return lines


def text(layout: Layout) -> str:
    """Write the summary, with the other parts indented under it."""
    body = [f"{keyword:4} {line}" for keyword, line in layout.rule]
    body += [f"{n}. {name}: {sentence}" for n, (name, sentence) in enumerate(layout.ranking, 1)]
    body += in_columns(layout.table)
    if layout.alike:
        alike = [f"{name} = {value}" for name, value in layout.alike[:_MOST_ALIKE]]
        if len(layout.alike) > _MOST_ALIKE:
            alike.append(f"and {len(layout.alike) - _MOST_ALIKE:,} more")
        body += _wrapped("alike in:", alike)
    body += note_lines(layout.notes)
    return "\n".join([layout.summary, *(f"  {line}" for line in body)])


def tag(name: str, content: str, style: str = "") -> str:
    """Wrap content that is already HTML in an element, with `style` as its class."""
    return f'<{name} class="{style}">{content}</{name}>' if style else f"<{name}>{content}</{name}>"


def cells(name: str, texts: Iterable[str]) -> str:
    """Escape each text, and wrap each in an element of its own."""
    return "".join(tag(name, escape(text)) for text in texts)


def pairs(lines: Iterable[tuple[str, str]], style: str = "") -> str:
    """Make an HTML table with a heading at the start of each line."""
    rows = (tag("tr", cells("th", [name]) + cells("td", [value])) for name, value in lines)
    return tag("table", "".join(rows), style)


def grid(header: Sequence[str], lines: Sequence[Sequence[str]], compares: bool = False) -> str:
    """Make an HTML table under a header. With `compares`, lines whose values differ are bold."""
    rows = [tag("tr", cells("th", header))]
    for line in lines:
        rows.append(
            tag("tr", cells("td", line), "xl-differs" if compares and differs(line) else "")
        )
    return tag("table", "".join(rows), "xl-values")


def html(layout: Layout) -> str:
    """Write the same parts as `text`, as elements that `STYLE` lays out."""
    parts = [cells("p", [layout.summary])]
    if layout.rule:
        parts.append(pairs(layout.rule, "xl-rule"))
    if layout.ranking:
        items = (f"{cells('strong', [f'{name}:'])} {escape(said)}" for name, said in layout.ranking)
        parts.append(tag("ol", "".join(tag("li", item) for item in items)))
    if layout.table:
        parts.append(grid(layout.table[0], layout.table[1:], layout.compares))
    if layout.alike:
        heading = tag("summary", f"Alike in {len(layout.alike)} features")
        parts.append(tag("details", heading + grid(["feature", "value"], layout.alike)))
    for name, value in layout.notes:
        if isinstance(value, str):
            parts.append(tag("p", escape(f"{name}: {value}"), "xl-note"))
        else:
            parts.append(grid([name, ""], value))
    return tag("div", "".join(parts), "xl")


def notebook(layouts: Sequence[Layout], heading: str = "") -> str:
    """Write some answers for a notebook's cell, with their style sheet."""
    if len(layouts) > _MOST_SHOWN:
        heading += f"; the first {_MOST_SHOWN} are shown"
    content = tag("style", STYLE) + (cells("p", [heading]) if heading else "")
    content += "<hr>".join(map(html, layouts[:_MOST_SHOWN]))
    # Jupyter would otherwise typeset whatever stands between two dollar signs in a name.
    return tag("div", content, "tex2jax_ignore mathjax_ignore")
