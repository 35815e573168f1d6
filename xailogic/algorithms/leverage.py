"""How far each feature alone can move a row's score."""

from collections.abc import Iterable

import numpy as np

from xailogic.arrays import Bools, Ints
from xailogic.backends.oracle import unpack
from xailogic.backends.workspace import Case
from xailogic.encode.knowledge import Knowledge
from xailogic.features.space import members
from xailogic.solvers.deadline import Deadline

_BATCH = 1 << 18
"""How many numbers one batch of scores holds."""


def leverage(
    case: Case, features: Iterable[int], target: int | None, deadline: Deadline
) -> dict[int, float]:
    """For each feature, the most that it can move the score from the row's class, or to `target`.

    It ranges over every cell that holds a value within the population's range and that the
    knowledge admits, so it is exact. No value becomes missing.
    """
    model, space, allowed = case.model, case.space, _allowed(case, features)
    label, sign = (case.label, -1) if target is None else (target, 1)
    wanted = case.others if target is None else frozenset({target})
    if (singles := case.oracle.single_changes(case.cells, wanted, deadline)) is None:
        runs = _runs(case)
    else:
        scores, runs = np.where(allowed, singles.scores, singles.scores.min()), singles.runs
        least = np.maximum.reduceat(scores, space.offsets[:-1], axis=1) - singles.error
        allowed &= (scores >= least.repeat(space.sizes, axis=1)).any(axis=0)
    places = allowed.nonzero()[0]
    # The first is the row's own, which moves nothing.
    places = np.append(case.cells[:1], places[np.diff(runs[places], prepend=-1) > 0])
    most, start = np.zeros(len(space)), None
    step = max(16, _BATCH // max(model.body.width, len(space)))
    for first in range(0, len(places), step):
        deadline.check()
        moved, points = space.moved(case.cells, places[first : first + step])
        margins = model.body.margin(model.table.on(space.point(points)), label)
        start = margins[0] if start is None else start
        np.maximum.at(most, moved, sign * (margins - start))
    return dict(enumerate(abs(most).tolist()))


def _runs(case: Case) -> Ints:
    """For each cell, a number that rises where the score can change as one feature moves."""
    model, space = case.model, case.space
    if model.tree_body is None:
        return np.arange(space.offsets[-1])
    holds = model.table.on(case.row.point[None]).matrix()[0]
    starts = np.zeros(space.offsets[-1] + 1, dtype=bool)
    starts[space.offsets] = True
    for number in model.tree_body.trees.detours(holds, model.table.feature).tolist():
        feature = (condition := model.conditions[number]).feature
        starts[space.offsets[feature] :][space.axes[feature].flips(condition)] = True
    return starts.cumsum()


def _allowed(case: Case, features: Iterable[int]) -> Bools:
    """For each cell, whether one of some features may take it."""
    space, population = case.space, case.workspace.population
    knowledge, home = Knowledge(space, case.workspace.constraints), case.cells.tolist()
    allowed = 0
    for feature in features:
        axis = space.axes[feature]
        cells = axis.present if population is None else population.cells(feature, axis)
        cells &= knowledge.within.get(feature, -1)
        for cell in members(cells) if knowledge.tangled else ():
            if knowledge.objection([*home[:feature], cell, *home[feature + 1 :]]) is not None:
                cells ^= 1 << cell
        allowed |= cells << space.offsets.item(feature)
    return unpack(allowed, space.offsets.item(-1))
