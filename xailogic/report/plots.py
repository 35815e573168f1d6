"""`plot`: the picture that suits a result."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from xailogic.batch import Batch
from xailogic.errors import QueryError
from xailogic.features.feature import Feature
from xailogic.importers.load import load
from xailogic.report.bars import draw_attribution, draw_frequencies, draw_ranking
from xailogic.report.images import draw_image
from xailogic.report.ranges import draw_counterfactual, draw_reason
from xailogic.report.tree_paths import draw_tree
from xailogic.results import AttributionResult, PrincipalReasonsResult, Result
from xailogic.rows import Columns

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
    """Draw a reason, a counterfactual or an attribution, over the ranges of `data` if given.

    With `shape`, a height and a width, the features are the pixels of an image. With `tree`, a
    model, the answer's paths are marked on it, or on tree `number` of an ensemble. A query's answer
    can be drawn in those two ways: `variable` chooses among several, and `row` goes under it.

    A batch is drawn as its `summary(by)`.
    """
    if isinstance(result, Batch):
        return cast("Figure", draw_frequencies(result.tallies(by), by, ax).figure)
    if not isinstance(result, Result):
        raise QueryError(f"plot draws one Result or a Batch, not a {type(result).__name__}")
    if not (result.holds and (result.indices or result.values or result.outcome)):
        raise QueryError(f"there is no answer to draw: {result.summary}")
    answer = (
        result.instance if variable is None and not result.values else _solved(result, variable)
    )
    if tree is not None:
        model = load(tree)
        values = result.row if row is None else model.columns.row(row).values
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


def _solved(result: Result, variable: str | None) -> list[Any]:
    names = list(result.values) if variable is None else [variable]
    if len(names) != 1 or names[0] not in result.values:
        raise QueryError(f"variable must be one of those solved for: {list(result.values)}")
    return result.values[names[0]]
