"""Fold a Pipeline's steps into the linear model at its end, so that it reads the original columns.

The steps are first run backwards, as for trees, which shows the inputs' kinds, categories and bins.
They are then followed forwards (`linear_steps.py`), which gives each input's curve and its points.

An input's *curve* is the function that the steps apply to its number, and its *points* are what
each of its cells adds to the score.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from xailogic.arrays import Floats
from xailogic.errors import ModelError
from xailogic.features.conditions import Condition
from xailogic.features.space import Axis, Space, mask_of
from xailogic.importers.context import Context
from xailogic.importers.differential import source_table
from xailogic.importers.imported import Imported, Source
from xailogic.importers.linear_steps import Column, SingleInput, Walk, without_last_affine_steps
from xailogic.importers.pipeline_intake import with_intake
from xailogic.importers.steps import Float32Steps, before_step, input_names
from xailogic.importers.tested_columns import EVERY_VALUE, TestedColumn, columns_of, with_columns
from xailogic.models.linear import Curve, Linear, Number
from xailogic.models.model import Model, altered, constant_model


@dataclass(frozen=True)
class Unfolded(Imported):
    """A linear model inside a Pipeline, with one term for each column that its `steps` give it."""

    steps: tuple[Any, ...] = ()


class _Term(NamedTuple):
    """One term of a `Linear` body. Without a curve, it adds its weights where its test holds."""

    test: Condition
    weights: Floats
    sizes: Floats
    curve: Curve | None = None


def folded(last: Unfolded, steps: list[Any], source: Source, context: Context) -> Imported:
    """Import some steps followed by a linear model. `source` runs them all."""
    steps, core = [*steps, *last.steps], last.model
    if context.value_tables is not None:
        # An outer Pipeline folds these steps together with its own.
        return Unfolded(core, source, steps=tuple(steps))
    if any(test.cuts for test in core.inner.conditions) and steps:
        raise ModelError("a linear model in a Pipeline must take NaN as its missing value")

    def inputs(core: Model, in_float32: Float32Steps) -> Model:
        return _inputs(core, steps, in_float32)

    imported = Imported(core, source)
    if steps:
        dense = [column.with_intake(absent="zero") for column in columns_of(core)]
        imported = with_intake(steps, with_columns(core, dense), inputs, source, context.data)
    dropped = [
        index
        for index, input_column in enumerate(columns_of(imported.model))
        if not input_column.tests
    ]
    skeleton = context.narrowed(imported.model, dropped)
    model = _weighted(core, steps, skeleton, source)
    columns = [column.without_placeholders() for column in columns_of(model)]
    return replace(imported, model=with_columns(model, columns), dropped=frozenset(dropped))


def _inputs(core: Model, steps: list[Any], in_float32: Float32Steps) -> Model:
    """Return a model of the steps' inputs whose conditions only mark where their cells end."""
    columns = [
        TestedColumn(feature, {place: EVERY_VALUE}) for place, feature in enumerate(core.features)
    ]
    for step in reversed(steps):
        columns = before_step(step, columns, in_float32)
    named = zip(columns, input_names(steps[0]), strict=True)
    blank = constant_model(replace(column.feature, name=name) for column, name in named)
    tests = [
        test._replace(feature=index)
        for index, column in enumerate(columns)
        for test in column.tests.values()
    ]
    return altered(blank, conditions=tuple(tests))


def _weighted(core: Model, steps: list[Any], skeleton: Model, source: Source) -> Model:
    """Build the linear model of the steps' inputs, by following the steps forwards.

    `core` is the linear model of the steps' outputs, and `skeleton` has the inputs and their cells.
    """
    body, space = cast(Linear, core.inner.body), skeleton.inner.whole_space
    # Each step acts on one column at a time, or is linear, so all inputs are probed at once.
    depth = int(space.sizes.max())
    probes = np.array([np.resize(_probes(axis), depth) for axis in space.axes])
    columns: list[Column] = []
    for index, (feature, codes) in enumerate(zip(skeleton.features, probes, strict=True)):
        values = np.array([_number(feature.decode(code)) for code in codes.tolist()])
        columns.append(
            SingleInput(index, Curve() if feature.kind == "numeric" else None, values, abs(values))
        )
    walk = Walk()
    if steps:
        columns = walk.through(steps, columns, source_table(skeleton, source, probes.T))
    scores = walk.mixed(columns, body.weights.T, body.base, body.base_sizes)
    weights = np.array([score.weights for score in scores]).T
    sizes = np.array([score.sizes for score in scores]).T
    by_feature: defaultdict[int, list[tuple[SingleInput, Floats, Floats]]] = defaultdict(list)
    for single, single_weights, single_sizes in zip(
        walk.singles, weights[1:], sizes[1:], strict=True
    ):
        if single_sizes.any():
            by_feature[single.feature].append((single, single_weights, single_sizes))
    base, base_sizes, terms = weights[0].copy(), sizes[0].copy(), []
    for index, uses in sorted(by_feature.items()):
        for term in _terms(space, index, uses):
            if term.curve is None and space.axes[index].size == 1:
                base, base_sizes = base + term.weights, base_sizes + term.sizes
            else:
                terms.append(term)
    # A `Linear` body lists its weighted numbers first.
    terms.sort(key=lambda term: term.curve is None)
    shape = (len(terms), len(base))
    body = replace(
        body,
        tests=np.arange(len(terms)),
        numbers=tuple(Number(term.curve) for term in terms if term.curve is not None),
        weights=np.reshape([term.weights for term in terms], shape),
        sizes=np.reshape([term.sizes for term in terms], shape),
        base=base,
        base_sizes=base_sizes,
        roundings=max(body.roundings, walk.roundings),
        arithmetic="float32" if walk.is_float32 else body.arithmetic,
    )
    return Model(skeleton.features, core.classes, tuple(term.test for term in terms), body)


def _probes(axis: Axis) -> list[float]:
    """Return a code in each cell of a feature."""
    if axis.size == 1 and not axis.feature.categories:
        # Unlike 0, this number is in the domain of a logarithm.
        return [1.0]
    return [*map(axis.typical, range(axis.size))]


def _number(value: Any) -> float:
    return float(value) if isinstance(value, int | float) else np.nan


def _terms(
    space: Space, feature: int, uses: list[tuple[SingleInput, Floats, Floats]]
) -> list[_Term]:
    """Return the terms of one feature, from the columns that it gives and their weights."""
    axis, count = space.axes[feature], len(uses[0][1])
    sloped = np.array([_is_interval(axis, cell) for cell in range(axis.size)])
    points, point_sizes = np.zeros((2, axis.size, count))
    slope, slope_sizes, curves = np.zeros(count), np.zeros(count), set()
    for single, weights, sizes in uses:
        # gblinear, which alone takes NaN, leaves such a column out.
        values, value_sizes = (
            np.nan_to_num(array[: axis.size], posinf=0, neginf=0)
            for array in (single.values, single.sizes)
        )
        if single.curve is not None:
            curve, scale, shift, shift_size = without_last_affine_steps(single.curve)
            curves.add(curve)
            slope, slope_sizes = slope + scale * weights, slope_sizes + abs(scale) * sizes
            values[sloped], value_sizes[sloped] = shift, shift_size
        points += np.outer(values, weights)
        point_sizes += np.outer(value_sizes, sizes)
    if len(curves) > 1:
        raise ModelError(
            f"the linear model weighs {axis.feature.name!r} through {len(curves)} different curves,"
            " and their sum need not be monotone; keep one, or give each as a column of its own"
        )
    gate = space.condition(feature, mask_of(np.flatnonzero(sloped).tolist()))
    terms = [_Term(gate, slope, slope_sizes, curve) for curve in curves]
    # Cells that add the same points share a term.
    alike = defaultdict(list)
    for cell in np.flatnonzero(point_sizes.any(axis=1)).tolist():
        alike[points[cell].tobytes()].append(cell)
    for cells in alike.values():
        test = space.condition(feature, mask_of(cells))
        terms.append(_Term(test, points[cells[0]], point_sizes[cells].max(axis=0)))
    return terms


def _is_interval(axis: Axis, cell: int) -> bool:
    """Tell whether a cell is a stretch of numbers, and not a number that marks a missing value."""
    if axis.feature.kind != "numeric" or cell > len(axis.cuts):
        return False
    low, high = axis.bounds(cell)
    return not np.isfinite([low, high]).all() or high - low > 1e-14 * abs(high) + 1e-300
