"""`plot`: the picture that suits a result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from xailogic.batch import Batch
from xailogic.batch.harms import swarms_by_class
from xailogic.errors import DataError, QueryError
from xailogic.features.extents import plain
from xailogic.features.feature import Feature
from xailogic.importers.load import load
from xailogic.report.bars import draw_attribution, draw_frequencies, draw_ranking
from xailogic.report.images import draw_image
from xailogic.report.ranges import draw_counterfactual, draw_reason
from xailogic.report.swarms import draw_swarms
from xailogic.report.tree_paths import draw_tree
from xailogic.results import AttributionResult, PrincipalReasonsResult, Result
from xailogic.rows import Columns
from xailogic.rows.given import has_marked_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_SWARM_GROUPS = 18


def plot(
    result: Result | Batch,
    data: Any = None,
    *,
    shape: Sequence[int] | None = None,
    tree: Any = None,
    number: int = 0,
    row: Any = None,
    variable: str | None = None,
    by: Any = None,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw a result, or the summary of a batch.

    A reason or a counterfactual is drawn over the range of each feature. An attribution, principal
    reasons and a batch get a bar for each feature, but a batch with harms gets a beeswarm. With
    `shape` or `tree`, the answer is marked on an image or on a tree, which also works for the
    answer to a query.

    Parameters
    ----------
    result : Result or Batch
        What to draw.
    data : table, optional
        A data frame or a matrix, whose ranges and histograms go behind the answer.
    shape : tuple of (int, int), optional
        The height and the width of an image whose pixels are the features.
    tree : Model or estimator, optional
        The model on whose tree the answer's paths are marked.
    number : int, default 0
        Which tree of an ensemble to draw.
    row : row, optional
        With `shape` or `tree`, the instance under the answer. By default it is the result's row.
    variable : str, optional
        Which of a query's solved variables to draw, if there are several.
    by : str or sequence, optional
        What groups the rows of a batch, as in `Batch.summary`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default a new figure is made.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that holds the plot.

    Raises
    ------
    QueryError
        If the result has no answer to draw, or the options do not fit it.
    DataError
        If `data` or `row` does not fit the result's features.
    XailogicError
        If matplotlib is not installed.

    Examples
    --------
    >>> import xailogic as xl
    >>> from xailogic.examples import loan_applicants, loan_model
    >>> reason = xl.Explainer(loan_model()).reason([30, 50, 10, 0])
    >>> figure = xl.plot(reason, loan_applicants())
    >>> len(figure.axes)
    1
    """
    if isinstance(result, Batch):
        return cast("Figure", _draw_batch(result, by, ax).figure)
    if not isinstance(result, Result):
        raise QueryError(f"plot draws one Result or a Batch, not a {type(result).__name__}")
    if not (result.holds and (result.indices or result.values or result.outcome)):
        raise QueryError(f"there is no answer to draw: {result.summary}")
    if result.scope.after and data is not None and not has_marked_rows(data):
        raise DataError("a plot cannot run a Pipeline's steps, so give model.transform(data)")
    answer = (
        result.instance if variable is None and not result.values else _solved(result, variable)
    )
    if tree is not None:
        model = load(tree)
        values = result.row if row is None else model.inner.given.row(row).values
        ax = draw_tree(result, model, number, values, answer, ax)
    elif shape is not None:
        pixels = Columns(tuple(Feature(name, accepts_missing=True) for name in result.names))
        values = result.row if row is None else pixels.row(row).values
        ax = draw_image(result, shape, values, answer, data, ax)
    elif isinstance(result, AttributionResult):
        ax = draw_attribution(result, result.shares, ax)
    elif isinstance(result, PrincipalReasonsResult):
        ax = draw_ranking(result, ax)
    elif result.instance is not None:
        ax = draw_counterfactual(result, data, ax)
    elif result.is_rule:
        ax = draw_reason(result, data, ax)
    else:
        raise QueryError(f"to draw a result of kind {result.kind}, give shape or tree")
    return cast("Figure", ax.figure)


def _draw_batch(batch: Batch, by: Any, ax: "Axes | None") -> "Axes":
    """Draw the harms of a batch that has them, and otherwise how often each feature occurs."""
    tallies, groups = batch.tallies(by), {}
    for group, tally in tallies.items():
        for name, swarms in swarms_by_class(tally.results).items():
            is_named = by is not None and not (isinstance(by, str) and by == "prediction")
            groups[f"{plain(group)}, {name}" if is_named else name] = swarms
    if not groups:
        return draw_frequencies(tallies, by, ax)
    if len(groups) > _MOST_SWARM_GROUPS:
        raise QueryError(
            f"a plot shows at most {_MOST_SWARM_GROUPS} groups or classes, not {len(groups)}"
        )
    return draw_swarms(groups, ax)


def _solved(result: Result, variable: str | None) -> list[Any]:
    """Return the instance that a query found for a variable, or for its only one."""
    names = list(result.values) if variable is None else [variable]
    if len(names) != 1 or names[0] not in result.values:
        raise QueryError(f"variable must be one of those solved for: {list(result.values)}")
    return result.values[names[0]]
