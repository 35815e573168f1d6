"""An answer over an image, as in Figure 1 of the DT-FOIL paper (Arenas et al., KR 2024)."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from xailogic.arrays import Bools, Floats
from xailogic.errors import QueryError
from xailogic.population.population import SMALLEST_GROUP
from xailogic.report.canvas import BLUE, ORANGE, YELLOW, caption, entitle, new_axes
from xailogic.report.ranges import table_of
from xailogic.results import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_image(
    result: Result,
    shape: Sequence[int],
    row: Sequence[Any] | None,
    answer: Sequence[Any] | None,
    data: Any,
    ax: "Axes | None",
) -> "Axes":
    """Draw an image, and colour the pixels of an answer.

    `answer` is a full or partial instance. Without one, the result's features are marked. The image
    is the row, or a full answer. With no row it is the mean of `data`, if that has enough rows to
    be nobody's own image.
    """
    if np.shape(shape) != (2,) or min(shape) < 1 or math.prod(shape) != len(result.names):
        raise QueryError(
            f"shape must be a height and a width that hold {len(result.names)} pixels, not {shape}"
        )
    marked: Bools = np.isin(np.arange(len(result.names)), result.indices)
    if answer is not None:
        marked = np.array([value is not None for value in answer])
    layers: list[tuple[Bools, str]]
    if row is None:
        table = _pixels(table_of(data, result.names))
        has_mean = len(table) >= SMALLEST_GROUP
        picture = np.nan_to_num(table).mean(axis=0) if has_mean else np.zeros(len(marked))
        layers, key = [(marked, YELLOW)], f"Yellow: the {marked.sum()} pixels of the answer."
    elif answer is not None and marked.all():
        picture, before = _pixels(answer), _pixels(row)
        layers = [(picture > before, ORANGE), (picture < before, BLUE)]
        key = "Orange: {} made lighter. Blue: {} made darker."
    else:
        picture = _pixels(row)
        light = picture > (np.nanmin(picture) + np.nanmax(picture)) / 2
        layers = [(marked & light, ORANGE), (marked & ~light, BLUE)]
        key = "Orange: {} light pixels kept. Blue: {} dark ones."
    ax = new_axes(ax, 3.8, 4.3)
    ax.imshow(picture.reshape(shape), cmap="gray", interpolation="nearest")
    for chosen, colour in layers:
        ys, xs = np.nonzero(chosen.reshape(shape))
        ax.bar(xs, 1, 1, ys - 0.5, color=colour, linewidth=0)
    ax.set(xlim=(-0.5, shape[1] - 0.5), ylim=(shape[0] - 0.5, -0.5))
    entitle(ax, result.summary, 44)
    caption(ax, key.format(*(chosen.sum() for chosen, _ in layers)))
    return ax


def _pixels(values: Any) -> Floats:
    try:
        return np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise QueryError("only features that are numbers can be drawn as an image") from None
