"""Import the wrappers that only regressors have, and a scorecard as a regressor of its points."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.feature import Feature
from xailogic.importers.context import Context
from xailogic.importers.imported import Imported, Source, require_fitted
from xailogic.importers.output_choice import POINTS
from xailogic.importers.pipelines import read_chain, read_scorecard
from xailogic.importers.target_transforms import inverse_steps, require_domains
from xailogic.models.linear import Linear
from xailogic.models.model import Model, altered
from xailogic.models.outputs import REGRESSION, scored
from xailogic.models.sums import Ensemble, Link, ScoredTree
from xailogic.models.trees import Trees


def _several_outputs(wrapper: Any, context: Context) -> Imported:
    """Import a MultiOutputRegressor, as the member that gives the chosen output."""
    position = context.output.position(len(wrapper.estimators_))
    imported = context.read(wrapper.estimators_[position]).inside(wrapper)
    assert imported.source is not None
    source = replace(imported.source, labelling=lambda outputs: np.asarray(outputs)[:, position])
    return replace(imported, source=source)


def _transformed_target(wrapper: Any, context: Context) -> Imported:
    """Import a TransformedTargetRegressor, by adding its inverse transform to the link."""
    imported = context.read(wrapper.regressor_).inside(wrapper)
    model = imported.model
    body = scored(model.inner.body) or model.inner.body
    if not (isinstance(body, Ensemble | Linear) and model.inner.is_regressor):
        raise ModelError(
            "a transformed target is supported for trees that make one sum and for linear models,"
            f" and not for this {type(wrapper.regressor_).__name__}; load its regressor_ to explain"
            " the transformed target"
        )
    steps = inverse_steps(wrapper.transformer_, context.output.column, body.base.itemsize == 4)
    if isinstance(body, Ensemble):
        low, high = body.link(_extreme_scores(body)[:, None])[:, 0].tolist()
        require_domains(steps, low, high, body.base.dtype.type)
    else:
        require_domains(steps, -math.inf, math.inf, float)
    body = replace(body, link=replace(body.link, target_steps=body.link.target_steps + steps))
    if isinstance(model.inner.body, ScoredTree) and isinstance(body, Ensemble):
        body = ScoredTree.of(body)
    return replace(imported, model=altered(model, body=body))


def _extreme_scores(body: Ensemble) -> Floats:
    """Add up each tree's lowest leaf, and each tree's highest."""
    trees = body.trees
    leaves = trees.leaves[np.lexsort((body.values[trees.leaves, 0], trees.tree[trees.leaves]))]
    starts = np.flatnonzero(np.diff(trees.tree[leaves], prepend=-1))
    return body.scores(leaves[np.array([starts, np.append(starts[1:], len(leaves)) - 1])])[:, 0]


def _scorecard(scorecard: Any, context: Context) -> Imported:
    """Import optbinning's Scorecard as it predicts, or if its points are wanted, as it scores."""
    is_classifier = hasattr(scorecard.estimator_, "classes_")
    if context.output.key != POINTS and not (is_classifier and context.output.has_large_cutoff):
        return read_scorecard(scorecard, context)
    require_fitted(scorecard, scorecard.estimator_ is not None)
    context.output.found = "score"
    binning = copy.copy(scorecard.binning_process_)
    given_metrics = binning.binning_transform_params or {}
    by_bin = {"metric": "indices", "metric_special": "empirical", "metric_missing": "empirical"}
    binning.binning_transform_params = {
        name: by_bin | given_metrics.get(name, {}) for name in binning.variable_names
    }
    table = scorecard.table()
    names = [str(name) for name in binning.get_support(names=True)]
    points = [table.loc[table["Variable"] == name, "Points"].to_numpy(float) for name in names]
    summed = Imported(_points_model(names, points, float(scorecard.intercept_)), Source(np.asarray))
    scoring = SimpleNamespace(predict=scorecard.score)
    return read_chain(scoring, [binning], None, replace(context, importer=lambda *_: summed))


def _points_model(names: list[str], points: list[Floats], intercept: float) -> Model:
    """Build the regressor that looks up the points of each variable's bin, by the bin's number.

    An unknown category has the number -1, which takes the last bin's points.
    """
    numbers: dict[Condition, int] = {}
    Bins = tuple[int, int, int]  # A variable, with its first and last bin.

    def split(bins: Bins) -> tuple[int, Bins, Bins] | None:
        """Halve a run of bins. Return the test and the two halves, or None for a single bin."""
        variable, first, last = bins
        if first == last:
            return None
        middle = (first + last) // 2
        test = numbers.setdefault(Condition(variable, (middle + 0.5,), True), len(numbers))
        return test, (variable, middle + 1, last), (variable, first, middle)

    trees, parts = Trees.unfold(
        [(n, -1, len(by_bin) - 1) for n, by_bin in enumerate(points)], split
    )
    values = np.array([[points[variable][first]] for variable, first, _ in parts])
    group, link = np.zeros(len(trees), np.int64), Link(offsets=(intercept,))
    body = Ensemble(trees, values, group, np.zeros(1), link)
    return Model(tuple(map(Feature, names)), REGRESSION, tuple(numbers), body)


READERS: dict[str, Callable[[Any, Context], Imported]] = {
    "MultiOutputRegressor": _several_outputs,
    "TransformedTargetRegressor": _transformed_target,
    "Scorecard": _scorecard,
}
"""The importers, by the name of the class that an estimator derives from."""
