"""How a result reads, as text and as HTML. Both show the same parts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

from xailogic.features.extents import Extent, plain
from xailogic.findings import Findings

_LONG = 12
"""In a table with more lines than this, features on which all instances agree are left out."""
_LISTED = 8
_WIDTH = 94
_SHOWN = 50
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

Remark = tuple[str, str | list[tuple[str, str]]]
"""A name, with a value or with named values."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rule_lines(result: Findings) -> list[tuple[str, str]]:
    """Each line's keyword and text; empty unless the result is a rule."""
    if not result.is_rule:
        return []
    first, *rest = result.conditions() or ["anything"]
    return [("IF", first), *(("AND", text) for text in rest), ("THEN", result.outcome)]


def ranking(result: Findings) -> list[tuple[str, str]]:
    """Each ranked feature, or its group's wording, with its sentence."""
    entries = result.details.get("ranking", ())
    return [(plain(entry.get("group", entry["feature"])), entry["sentence"]) for entry in entries]


def table(result: Findings) -> list[list[str]]:
    """The instances of the answer, side by side under a header; empty if it has none."""
    names, row = result.names, result.row
    if result.instance is not None and row is not None:
        changes = [[names[i], row[i], result.instance[i]] for i in result.indices]
        return [["feature", "from", "to"], *([*map(plain, change)] for change in changes)]
    columns = {
        plain(name): list(map(_cell, result.values[name], result.cells[name]))
        for name in result.cells
    }
    if result.witnesses and row is not None and row not in result.witnesses:
        columns["row"] = list(map(plain, row))
    for number, witness in enumerate(result.witnesses, 1):
        name = "witness" if len(result.witnesses) == 1 else f"witness {number}"
        columns[name] = list(map(plain, witness))
    lines = [
        [plain(name), *texts]
        for name, *texts in zip(names, *columns.values(), strict=False)
        if set(texts) - {"_"}
    ]
    return [["feature", *columns], *lines] if lines else []


def _cell(value: Any, extent: Extent | None) -> str:
    if extent is None:
        return "_"
    cuts = [end for interval in extent.intervals for end in interval if math.isfinite(end)]
    binary = len(cuts) == 1 and 0 <= cuts[0] < 1 and value in (0, 1)
    return plain(value) if binary or not cuts else f"{plain(value)}  [{extent.describe(value)}]"


def _differs(line: Sequence[str]) -> bool:
    return len(set(line[1:])) > 1


def _parted(result: Findings) -> tuple[list[str], list[list[str]], list[list[str]]]:
    """The table's header, the lines to show, and those on which its witnesses agree if many."""
    if result.is_rule and len(result.cells) < 2:
        return [], [], []
    header, *lines = table(result) or [[]]
    if result.witnesses and len(lines) > _LONG and any(map(_differs, lines)):
        return header, [*filter(_differs, lines)], [line for line in lines if not _differs(line)]
    return header, lines, []


def remarks(result: Findings) -> list[Remark]:
    """What the result says besides its rule or table, and what it rests on."""
    found: list[Remark] = []
    if result.features and not (result.rule or result.details or table(result)):
        found.append(("features", brief(result.features)))
    found += [
        (name, "undefined everywhere")
        for name, cells in result.cells.items()
        if not (any(cells) or result.is_rule or table(result))
    ]
    for key, detail in result.details.items():
        name = plain(key).replace("_", " ")
        if key in ("ranking", "share affected"):
            continue
        if key == "row positions":
            found += [(name, _first(detail))] * bool(detail)
        elif key == "outcome rates":
            found.append((name, [(plain(group), _rates(**of)) for group, of in detail.items()]))
        elif isinstance(detail, Mapping) and detail:
            found.append((name, [(plain(part), brief(value)) for part, value in detail.items()]))
        else:
            found.append((name, brief(detail)))
    if result.possibly_missing:
        found.append(("possibly missing", _first(result.possibly_missing)))
    return found + [("assuming", plain(assumption)) for assumption in result.assumptions]


def _rates(rows: int, **shares: float) -> str:
    return f"{rows:,} rows: " + ", ".join(f"{share:.1%} {name}" for name, share in shares.items())


def _first(items: Sequence[Any]) -> str:
    more = len(items) - _LISTED
    return brief(items[:_LISTED]) + f" and {more:,} more" * (more > 0)


def brief(detail: Any) -> str:
    """A JSON value on one line."""
    if isinstance(detail, Mapping):
        detail = [f"{plain(key)} {brief(value)}" for key, value in detail.items()]
    if isinstance(detail, list | tuple):
        nested = (f"({brief(d)})" if isinstance(d, list | tuple) else brief(d) for d in detail)
        return ", ".join(nested) or "none"
    if detail is None or isinstance(detail, bool):
        return {None: "none", True: "yes", False: "no"}[detail]
    return f"{detail:.6g}" if isinstance(detail, float) else plain(detail)


def remark_lines(result: Findings) -> list[str]:
    lines = []
    for name, value in remarks(result):
        if isinstance(value, str):
            lines.append(f"{name}: {value}")
        else:
            lines += [f"{name}:", *(f"  {line}" for line in in_columns(value))]
    return lines


def in_columns(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def _wrapped(start: str, items: Sequence[str]) -> list[str]:
    """Lines that break only between items."""
    lines = [f"{start} {items[0]}"]
    for item in items[1:]:
        fits = len(lines[-1]) + len(item) < _WIDTH
        lines[-1:] = [f"{lines[-1]}, {item}"] if fits else [f"{lines[-1]},", f"  {item}"]
    return lines


def text(result: Findings) -> str:
    header, lines, alike = _parted(result)
    body = [f"{keyword:4} {line}" for keyword, line in rule_lines(result)]
    body += [f"{n}. {name}: {sentence}" for n, (name, sentence) in enumerate(ranking(result), 1)]
    body += in_columns([header, *lines]) if lines else []
    if alike:
        body += _wrapped("alike in:", [f"{name} = {value}" for name, value, *_ in alike])
    return "\n".join([result.summary, *(f"  {line}" for line in body + remark_lines(result))])


def one_line(result: Findings) -> str:
    """The answer without its summary, for one cell of a table; empty if it has no such part."""
    if result.rule and result.instance is None:
        return " AND ".join(result.conditions())
    if ranked := ranking(result):
        return " | ".join(f"{name}: {sentence}" for name, sentence in ranked)
    joint = ", " if result.instance is None else " -> "
    return " | ".join(f"{name}: {joint.join(values)}" for name, *values in table(result)[1:])


def tag(name: str, content: str, style: str = "") -> str:
    """An element around content that is HTML already."""
    return f'<{name} class="{style}">{content}</{name}>' if style else f"<{name}>{content}</{name}>"


def cells(name: str, texts: Iterable[str]) -> str:
    return "".join(tag(name, escape(text)) for text in texts)


def pairs(lines: Iterable[tuple[str, str]], style: str = "") -> str:
    """A table with a heading at the start of each line."""
    rows = (tag("tr", cells("th", [name]) + cells("td", [value])) for name, value in lines)
    return tag("table", "".join(rows), style)


def grid(header: Sequence[str], lines: Sequence[Sequence[str]], contrasted: bool = False) -> str:
    rows = (tag("tr", cells("td", x), "xl-differs" * (contrasted and _differs(x))) for x in lines)
    return tag("table", tag("tr", cells("th", header)) + "".join(rows), "xl-values")


def html(result: Findings) -> str:
    """The result as elements that `STYLE` lays out."""
    parts = [cells("p", [result.summary])]
    if result.is_rule:
        parts.append(pairs(rule_lines(result), "xl-rule"))
    if ranked := ranking(result):
        items = (cells("strong", [f"{name}:"]) + " " + escape(words) for name, words in ranked)
        parts.append(tag("ol", "".join(tag("li", item) for item in items)))
    header, lines, alike = _parted(result)
    if lines:
        parts.append(grid(header, lines, contrasted=bool(result.witnesses)))
    if alike:
        rest = grid(["feature", "value"], [line[:2] for line in alike])
        parts.append(tag("details", tag("summary", f"Alike in {len(alike)} features") + rest))
    for name, value in remarks(result):
        if isinstance(value, str):
            parts.append(tag("p", escape(f"{name}: {value}"), "xl-note"))
        else:
            parts.append(grid([name, ""], value))
    return tag("div", "".join(parts), "xl")


def notebook(results: Sequence[Findings], note: str = "") -> str:
    shown = "<hr>".join(map(html, results[:_SHOWN]))
    note += f"; the first {_SHOWN} are shown" * (len(results) > _SHOWN)
    # Jupyter would otherwise typeset whatever stands between two dollar signs in a name.
    content = tag("style", STYLE) + cells("p", [note] * bool(note)) + shown
    return tag("div", content, "tex2jax_ignore mathjax_ignore")
