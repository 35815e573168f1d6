"""Draw the map as the paper's Figure 1: a Hasse diagram, with more succinct languages higher."""

import math
from itertools import pairwise

from xailogic.translations.map import LANGUAGES, route

_PLACES = {
    "bmp": (70, 40),
    "th": (200, 40),
    "th-small": (330, 40),
    "th-unit": (460, 40),
    "bnn": (590, 40),
    "brt": (70, 130),
    "bt": (200, 130),
    "rf": (200, 220),
    "dnnf": (390, 220),
    "cnf": (130, 310),
    "dnf": (290, 310),
    "dt": (210, 400),
}
"""The centre of each language's box in the SVG picture."""
_CAPTION = "A → B: A translates into B in polynomial time, and B not into A. A ↔ B: both ways."


def hasse_edges() -> list[tuple[str, str, bool]]:
    """Return the diagram's edges as (source, target, whether it goes both ways).

    Languages that translate into each other form a group, whose neighbours are joined both ways.
    One group points to another if it translates into it and no third group lies between them.
    """

    def into(source: str, target: str) -> bool:
        return route(source, target).polynomial

    groups: dict[str, list[str]] = {}
    for language in LANGUAGES:
        first = next(
            other for other in LANGUAGES if into(other, language) and into(language, other)
        )
        groups.setdefault(first, []).append(language)
    rows = [sorted(group, key=_PLACES.__getitem__) for group in groups.values()]
    both = [(left, right, True) for row in rows for left, right in pairwise(row)]
    # Exactly two groups lie between neighbours: the two themselves.
    return both + [
        (low, high, False)
        for low in groups
        for high in groups
        if sum(into(low, between) and into(between, high) for between in groups) == 2
    ]


def dot() -> str:
    """Return the diagram in Graphviz's DOT language."""
    lines = ["digraph translations {", f'  rankdir=BT; label="{_CAPTION}";']
    lines.append("  node [shape=box, style=rounded];")
    for source, target, both in hasse_edges():
        edge = f'"{source}" -> "{target}"'
        lines.append(f"  {{ rank=same; {edge} [dir=both]; }}" if both else f"  {edge};")
    return "\n".join([*lines, "}", ""])


def svg() -> str:
    """Return the diagram as an SVG picture, which needs no other program to lay it out."""
    lines = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 470" width="660" height="470"'
        ' font-family="sans-serif" font-size="15" text-anchor="middle">',
        "<title>Polynomial translations between model languages</title>",
        '<defs><marker id="tip" viewBox="0 0 10 10" refX="10" refY="5" markerWidth="8"'
        ' markerHeight="8" orient="auto-start-reverse"><path d="M0 0L10 5L0 10z"/></marker></defs>',
        '<rect width="660" height="470" fill="white"/>',
    ]
    for source, target, both in hasse_edges():
        (x1, y1), (x2, y2) = _PLACES[source], _PLACES[target]
        dx, dy = x2 - x1, y2 - y1
        # The share of the line that each box hides.
        hidden = min(44 / abs(dx) if dx else math.inf, 19 / abs(dy) if dy else math.inf)
        tips = 'marker-end="url(#tip)"'
        if both:
            tips += ' marker-start="url(#tip)"'
        lines.append(
            f'<line x1="{x1 + dx * hidden:.0f}" y1="{y1 + dy * hidden:.0f}"'
            f' x2="{x2 - dx * hidden:.0f}" y2="{y2 - dy * hidden:.0f}" stroke="black" {tips}/>'
        )
    for language, (x, y) in _PLACES.items():
        lines.append(
            f'<rect x="{x - 41}" y="{y - 16}" width="82" height="32" rx="8" fill="#eef3fa"'
            f' stroke="#35557d"/><text x="{x}" y="{y + 5}">{language}</text>'
        )
    lines.append(f'<text x="330" y="452" font-size="13">{_CAPTION}</text>')
    return "\n".join([*lines, "</svg>", ""])
