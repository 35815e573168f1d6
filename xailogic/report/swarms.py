"""A batch's harms as a beeswarm plot: a line for each feature, and on it a dot for each row."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from xailogic.batch.harms import Swarm, harm_range
from xailogic.display import counted
from xailogic.features.extents import plain
from xailogic.report.canvas import (
    GREY,
    MOST_LINES,
    PALE,
    clipped,
    feature_lines,
    round_numbers,
    shade_colours,
    write,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FEATURES = 15
_MOST_DOTS = 1000
_WIDTH = 0.6
"""The share of a line that the dots take. The words for the direction take the rest."""
_KEY = (
    "A dot is a row. Right of 0 the value held it in its class, and left of 0 it pulled away.\n"
    "Blue: a low value. Orange: a high one. Grey: a category, a special code, or missing."
)


def draw_swarms(groups: Mapping[str, Sequence[Swarm]], ax: "Axes | None") -> "Axes":
    """Draw the features of greatest harm for each group of rows, all on one scale."""
    most = max(1, min(_MOST_FEATURES, (MOST_LINES - 1) // len(groups) - 1))
    lines: list[str | Swarm] = []
    for name, swarms in groups.items():
        shown = f", {most} of {len(swarms)} features" if len(swarms) > most else ""
        lines += [f"{clipped(name, 48)}: {counted(len(swarms[0].harms), 'row')}{shown}"]
        lines += swarms[:most]
    labels = [clipped(plain(own.feature), 40) if isinstance(own, Swarm) else "" for own in lines]
    longest = max((len(own.direction) for own in lines if isinstance(own, Swarm)), default=0)
    beside = 0.07 * min(longest, 40)
    # The last line is empty, and holds the numbers of the scale.
    ax = feature_lines(ax, "Each feature's harm to the score", [*labels, ""], _KEY, 0.32, beside)
    low, high = harm_range(own for own in lines if isinstance(own, Swarm))
    scale = _WIDTH / (high - low)
    for tick in round_numbers(low, high):
        write(ax, (tick - low) * scale, len(lines), f"{tick:g}", color=GREY, size=8)
        ax.vlines((tick - low) * scale, 0.5, len(lines) - 0.4, PALE if tick else GREY, lw=0.8)
    for line, own in enumerate(lines):
        if isinstance(own, str):
            paper = {"facecolor": "white", "edgecolor": "none", "pad": 3}
            write(ax, 0, line, own, ha="left", weight="bold", bbox=paper)
            continue
        rows, heights = own.dots(low, high, _MOST_DOTS)
        places = (own.harms[rows] - low) * scale, line + 0.38 * heights
        colours = np.array(shade_colours(own.shades[rows]))
        ax.scatter(*places, s=9, c=colours, linewidths=0, zorder=3)
        write(ax, _WIDTH + 0.02, line, clipped(own.direction, 40), ha="left", color=GREY, size=8)
    return ax
