"""A feature's leverage: how far a change of that feature alone can move a row's score.

Principal reasons use it to order features that are equally responsible.

The score is the *margin*, which says how far a point is on the side of a class. A `Case` is the
row, placed in the model's *cells*: the ranges of values that the model does not tell apart. A
*place* is a cell's position when the cells of all the features are listed end to end.
"""

from collections.abc import Iterable

import numpy as np

from xailogic.arrays import Bools, Floats, Ints
from xailogic.backends.oracle import Region, SingleChanges, unpack
from xailogic.backends.workspace import Case
from xailogic.encode.knowledge import Knowledge
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline

_BATCH = 1 << 18
"""About how many numbers one batch of predictions may hold."""


def leverage(
    case: Case, features: Iterable[int], target: int | None, deadline: Deadline
) -> dict[int, float]:
    """Return the most that each feature can lower the row's margin, or raise that of `target`.

    The maximum is exact. It is taken over every cell that the knowledge admits and that holds a
    value within the population's range. No value becomes missing.
    """
    space = case.space
    label, sign = (case.label, -1) if target is None else (target, 1)
    places = _candidates(case, features, target, deadline)
    moved, codes = codes_at(case, places)
    greatest_move = np.zeros(len(space))
    rises = margin_rises(case, moved, codes, label, deadline)
    np.maximum.at(greatest_move, moved, sign * rises)
    # `abs` turns a negative zero into zero.
    return dict(enumerate(abs(greatest_move).tolist()))


def codes_at(case: Case, places: Ints) -> tuple[Ints, Floats]:
    """Return the feature of each place, and a code that lies in its cell."""
    return case.space.owners[places], case.space.tops[places]


def margin_rises(
    case: Case, features: Ints, codes: Floats, label: int, deadline: Deadline
) -> Floats:
    """Return how much a class's margin rises when one feature of the row takes one code.

    `features` and `codes` list those single changes side by side.
    """
    inner, row = case.model.inner, case.row.point
    # A change that moves nothing goes first, and gives the baseline.
    features, codes = np.concatenate([[0], features]), np.concatenate([row[:1], codes])
    batch, margins = max(16, _BATCH // max(inner.body.width, len(row))), []
    for first in range(0, len(codes), batch):
        deadline.check()
        own = slice(first, first + batch)
        points = row[None].repeat(len(codes[own]), axis=0)
        points[np.arange(len(points)), features[own]] = codes[own]
        margins.append(inner.body.margin(inner.table.on(points), label))
    found = np.concatenate(margins)
    return np.asarray(found[1:] - found[0])


def _candidates(
    case: Case, features: Iterable[int], target: int | None, deadline: Deadline
) -> Ints:
    """List the cells, as places in `space.offsets`, that could give a feature its best score."""
    space, allowed = case.space, _allowed(case, features)
    wanted = case.others if target is None else frozenset({target})
    changes = case.oracle.shortcut(SingleChanges(), Region(case.cells), wanted, deadline)
    if changes is None:
        runs = runs_of(case)
    else:
        # The oracle's scores are rounded, so keep every cell within their error of the best.
        scores, runs = np.where(allowed, changes.scores, changes.scores.min()), changes.runs
        least = np.maximum.reduceat(scores, space.offsets[:-1], axis=1) - changes.error
        allowed &= (scores >= least.repeat(space.sizes, axis=1)).any(axis=0)
    places = allowed.nonzero()[0]
    is_first_of_run, runs = np.ones(len(places), dtype=bool), runs[places]
    is_first_of_run[1:] = runs[1:] > runs[:-1]
    return places[is_first_of_run]


def runs_of(case: Case) -> Ints:
    """Number the cells, so that adjacent ones share a number if they give the row one score."""
    model, space = case.model, case.space
    if model.inner.tree_body is None:
        return np.arange(space.offsets[-1])
    holds = model.inner.table.on(case.row.point[None]).matrix()[0]
    starts_run = np.zeros(space.offsets[-1] + 1, dtype=bool)
    starts_run[space.offsets] = True
    for number in model.inner.tree_body.trees.tests_after_one_change(
        holds, model.inner.table.feature
    ).tolist():
        condition = model.inner.conditions[number]
        feature_starts_run = starts_run[space.offsets[condition.feature] :]
        feature_starts_run[space.axes[condition.feature].flips(condition)] = True
    return starts_run.cumsum()


def _allowed(case: Case, features: Iterable[int]) -> Bools:
    """Flag the cells of some features that the row may move to, laid out by `space.offsets`."""
    space, population = case.space, case.workspace.population
    knowledge, row_cells = Knowledge(space, case.workspace.constraints), case.cells.tolist()
    allowed = 0
    for feature in features:
        axis = space.axes[feature]
        cells = axis.present if population is None else population.cells(feature, axis)
        cells &= knowledge.within.get(feature, axis.everything)
        if knowledge.tangled:
            for cell in members(cells):
                if (
                    knowledge.objection([*row_cells[:feature], cell, *row_cells[feature + 1 :]])
                    is not None
                ):
                    cells ^= 1 << cell
        allowed |= cells << space.offsets.item(feature)
    return unpack(allowed, space.offsets.item(-1))
