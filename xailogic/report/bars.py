"""Attributions, principal reasons and a batch's summary, drawn with a bar for each feature."""

import textwrap
from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from xailogic.batch.summary import FeatureCounts
from xailogic.display import counted
from xailogic.errors import QueryError
from xailogic.features.extents import plain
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
from xailogic.results import PrincipalReasonsResult, Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = BLUE, ORANGE, "#009e73", "#cc79a7", SKY, "#e69f00", GREY, INK


def draw_attribution(result: Result, shares: Mapping[str, float], ax: "Axes | None") -> "Axes":
    """Draw each feature's share of the minimal reasons, the largest first."""
    ranked = [(name, share) for name, share in Counter(shares).most_common() if share]
    key = "The share of the minimal reasons that keep each feature."
    ax = feature_lines(ax, result.summary, [plain(name) for name, _ in ranked], key, 0.26)
    ax.set_xlim(-0.02, 1.1)
    for line, (_, share) in enumerate(ranked[:MOST_LINES]):
        ax.barh(line, 1, 0.65, color=PALE)
        ax.barh(line, share, 0.65, color=BLUE)
        write(ax, 1.1, line, f"{100 * share:.3g}%", ha="right", size=8)
    return ax


def draw_ranking(result: PrincipalReasonsResult, ax: "Axes | None") -> "Axes":
    """Draw the principal reasons in order, each with its sentence and its effect on the score."""
    entries, named = result.ranking[:MOST_LINES], result.layout().ranking
    harms = [entry.harm for entry in entries]
    if None in harms:
        sizes = [entry.score_change for entry in entries]
        key = "Bar: how far the feature alone can move the score."
    else:
        sizes = [harm or 0.0 for harm in harms]
        key = "Bar: the feature's harm. Orange hurt the row, and blue helped it."
    labels = [f"{place}. {name}" for place, (name, _) in enumerate(named, 1)]
    ax = feature_lines(ax, result.summary, labels, key, 0.7)
    longest = max(map(abs, sizes)) or 1.0
    ax.set_xlim(-0.02, 1.25)
    for line, (entry, size, (_, sentence)) in enumerate(zip(entries, sizes, named, strict=False)):
        has_hurt = size > 0 and None not in harms
        ax.barh(line, 1, 0.25, color=PALE)
        ax.barh(line, abs(size) / longest, 0.25, color=ORANGE if has_hurt else BLUE)
        if entry.changes:
            write(ax, 1.25, line, counted(entry.changes, "change"), ha="right")
        words = textwrap.fill(sentence, 88, max_lines=3, placeholder=" …")
        write(ax, 0, line + 0.17, words, ha="left", va="top", color=GREY, size=7)
    return ax


def draw_frequencies(
    groups: Mapping[Hashable, FeatureCounts], by: Any, ax: "Axes | None"
) -> "Axes":
    """Draw a batch's summary: a line for each feature, and within it a bar for each group."""
    if len(groups) > len(_COLOURS):
        raise QueryError(f"a plot shows at most {len(_COLOURS)} groups, not {len(groups)}")
    totals: Counter[str] = Counter()
    for tally in groups.values():
        totals.update({count.feature: count.rows for count in tally.counts})
    features = [feature for feature, _ in totals.most_common()]
    if not features:
        raise QueryError("there is nothing to draw: no answer names a feature")
    rows = sum(tally.rows for tally in groups.values())
    title = f"How often each feature is in an answer, over {rows:,} rows"
    key = "The share of the rows." if by is None else "The share of each group's rows."
    names = [clipped(plain(name), 40) for name in [*groups, by if isinstance(by, str) else ""]]
    beside = 0.0 if by is None else 1.1 + 0.07 * max(map(len, names))
    ax = feature_lines(ax, title, [*map(plain, features)], key, 0.12 + 0.14 * len(groups), beside)
    ax.set_xlim(-0.02, 1.1)
    height = 0.75 / len(groups)
    for number, (group, tally) in enumerate(groups.items()):
        shares = {count.feature: count.share for count in tally.counts}
        widths = [shares.get(feature, 0.0) for feature in features[:MOST_LINES]]
        places = [line - 0.375 + (number + 0.5) * height for line in range(len(widths))]
        # The space keeps matplotlib from hiding a label that starts with an underscore.
        label = f"{clipped(plain(group), 40)} ({tally.rows:,})"
        ax.barh(places, widths, height, color=_COLOURS[number], label=f" {label}")
        for place, width in zip(places, widths, strict=True):
            write(ax, width + 0.01, place, f"{width:.0%}", ha="left", size=7)
    if by is not None:
        # The legend stands beside the axes, since a bar may reach any place inside them.
        heading = clipped(plain(by), 40) if isinstance(by, str) else None
        legend = ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title=heading)
        for text in (*legend.get_texts(), legend.get_title()):
            text.set(parse_math=False, usetex=False, fontsize=8)
    return ax
