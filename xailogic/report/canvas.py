"""What all plots share: matplotlib, the colours, and text that stays text."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xailogic.errors import XailogicError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, YELLOW = "#0072b2", "#56b4e9", "#d55e00", "#f0e442"
INK, GREY, PALE = "#1b1f24", "#6a737d", "#e6e9ed"
SHADES = BLUE, SKY, "#b39ddb", "#e69f00", ORANGE
"""The colours of a feature's values, from its lowest to its highest."""
MOST_LINES = 40
"""How many features get a line of their own in one plot."""


def new_axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    """Return axes without a frame: the caller's own, or those of a new figure, sized in inches."""
    if ax is None:
        try:
            pyplot = import_module("matplotlib.pyplot")
        except ImportError:
            raise XailogicError("plots need matplotlib: pip install matplotlib") from None
        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    ax.set_axis_off()
    return ax


def write(ax: "Axes", x: float, y: float, text: str, **style: Any) -> None:
    """Write text at a point, literally: matplotlib would read `$` as the start of a formula."""
    style = {"ha": "center", "va": "center", "color": INK, "size": 9, **style}
    ax.text(x, y, text, parse_math=False, usetex=False, **style)


def entitle(ax: "Axes", title: str, width: int = 80) -> None:
    """Put a title over the axes, or over the whole figure if they are alone in it."""
    wrapped = "\n".join(textwrap.fill(line, width) for line in title.splitlines())
    figure = ax.figure
    place = figure.suptitle if len(figure.axes) == 1 else ax.set_title
    place(wrapped, parse_math=False, usetex=False, color=INK, size=10)


def caption(ax: "Axes", text: str) -> None:
    """Put a key to the marks under the axes."""
    write(ax, 0.5, -0.01, text, va="top", color=GREY, size=8, transform=ax.transAxes)


def feature_lines(
    ax: "Axes | None", title: str, labels: Sequence[str], key: str, step: float, beside: float = 0.0
) -> "Axes":
    """Set up axes with a labelled line for each feature, `step` inches apart.

    Line `n` lies at `y = n`, counted from the top, and runs from `x = 0` to `x = 1`. A new
    figure has `beside` inches more for what stands to the right, such as a legend.
    """
    shown = [clipped(label) for label in labels[:MOST_LINES]]
    width = 5.2 + beside + 0.07 * max(map(len, shown), default=0)
    ax = new_axes(ax, width, 1 + step * max(1, len(shown)))
    ax.set(xlim=(-0.02, 1.02), ylim=(max(1, len(shown)) - 0.3, -0.5))
    for line, label in enumerate(shown):
        write(ax, -0.03, line, label, ha="right")
    entitle(ax, title)
    hidden = len(labels) - len(shown)
    caption(ax, f"{key}\n{hidden} more features are not drawn." if hidden else key)
    return ax


def shade_colours(shades: Iterable[float]) -> list[str]:
    """Give a colour to each rank from 0 to 1. NaN is grey."""
    last = len(SHADES) - 1
    return [GREY if math.isnan(shade) else SHADES[round(shade * last)] for shade in shades]


def round_numbers(low: float, high: float) -> list[float]:
    """Choose from two to six round numbers between two ends, for the marks on a scale."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) < 6)
    return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def clipped(text: str, length: int = 64) -> str:
    """Shorten long text by cutting out its middle, since a condition ends in its bound."""
    half = length // 2
    return text if len(text) <= length else f"{text[: half - 1]}…{text[-half:]}"
