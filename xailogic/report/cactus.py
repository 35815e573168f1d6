"""A cactus plot: how many trials each solver finished, against the time that they took."""

from itertools import accumulate, cycle
from typing import TYPE_CHECKING, cast

from xailogic.comparison import Benchmark
from xailogic.report.canvas import PALE, entitle, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def cactus(comparison: Benchmark, ax: "Axes | None" = None) -> "Figure":
    """Draw a cactus plot of a comparison of solvers.

    Each solver gets a line: the trials that it finished, quickest first, against their total time.
    The further right and the lower that a line ends, the better.

    Parameters
    ----------
    comparison : Benchmark
        What `bench` returned.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the plot.

    Raises
    ------
    XailogicError
        If matplotlib is not installed.

    Examples
    --------
    >>> import xailogic as xl
    >>> figure = xl.cactus(xl.bench("majority:n=3", "reason", rows=2, solvers="clingo"))
    >>> [line.get_label() for line in figure.axes[0].lines]
    ['clingo (2 of 2)']
    """
    ax = new_axes(ax, 8, 4.2)
    ax.set_axis_on()
    times = comparison.times()
    total = len(comparison.trials) // len(times)
    for (solver, seconds), marker in zip(times.items(), cycle("os^Dv<>P")):
        label = f"{solver} ({len(seconds)} of {total})"
        counts, spacing = range(1, len(seconds) + 1), max(1, total // 25)
        ax.plot(
            counts, list(accumulate(seconds)), marker=marker, markevery=spacing, ms=4, label=label
        )
    if any(times.values()):
        ax.set_yscale("log")
    ax.set(xlabel="trials finished, quickest first", ylabel="seconds in total")
    ax.set_xlim(0, total * 1.03)
    ax.locator_params(axis="x", integer=True)
    ax.grid(color=PALE)
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    entitle(ax, "Solvers on the same queries")
    return cast("Figure", ax.figure)
