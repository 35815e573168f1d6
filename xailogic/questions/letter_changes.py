"""The changes that a letter of principal reasons may show, and how one is chosen and worded.

A letter's changes obey the Explainer's actions, and never give a special code. Within that, a
*witness* keeps to the data's values if it can, and is the nearest that does.
"""

import operator
from dataclasses import replace
from itertools import compress, count
from typing import Any

import numpy as np

from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.algorithms.problem import ExplanationProblem, Problem
from xailogic.arrays import Floats
from xailogic.backends.limited import LimitedOracle
from xailogic.backends.oracle import FeatureSet, Found, Region
from xailogic.backends.workspace import Case
from xailogic.encode.domain import Domain
from xailogic.encode.knowledge import holds
from xailogic.features.extents import just_inside, plain, rounded_inwards
from xailogic.features.space import CellSet, mask_of, members
from xailogic.linear.oracle import LinearOracle
from xailogic.linear.workspace import LinearCase
from xailogic.solvers.deadline import Deadline


def advisable(around: Neighbourhood) -> ExplanationProblem:
    """Return the row's problem, without the values that must never be advised.

    It is the row's own case if there are none. Frozen features are left to the caller.
    """
    case = around.origin
    if isinstance(case, LinearCase):
        return _advisable_numbers(case, around.limits, around.domain)
    allowed = _advisable_cells(case, around.limits, around.domain)
    if not allowed:
        return case
    return Problem.like(case, lambda: LimitedOracle(case.oracle, allowed))


def _advisable_cells(
    case: Case, limits: Floats | None, domain: Domain | None
) -> dict[int, CellSet]:
    """Return the cells that each feature may take, leaving out the features that may take all."""
    axes, allowed = case.space.axes, {}
    if limits is not None:
        for side, feature in np.argwhere(~np.isnan(limits)).tolist():
            own = case.cells.item(feature)
            allowed[feature] = (2 << own) - 1 if side else axes[feature].present >> own << own
    if domain is None:
        return allowed
    for feature in domain.special:
        axis = axes[feature]
        special = (
            cell for cell in members(axis.present) if _is_special(case, domain, feature, cell)
        )
        closed = mask_of(special) & ~(1 << case.cells.item(feature))
        if closed:
            allowed[feature] = allowed.get(feature, axis.everything) & ~closed
    return allowed


def _is_special(case: Case, domain: Domain, feature: int, cell: int) -> bool:
    """Tell whether a cell holds only special codes and the values beside them."""
    low, high = case.space.axes[feature].ends(cell)
    if not (domain.is_special(feature, low) and domain.is_special(feature, high)):
        return False
    edges = [end for hole in domain.holes.get(feature, ()) for end in hole]
    edges += domain.numbers.get(feature, ())[:2]
    return not any(low <= edge <= high for edge in edges)


def _advisable_numbers(case: LinearCase, limits: Floats | None, domain: Domain | None) -> Case:
    """Return a linear model's case, with a box that has only the values which may be advised."""
    if limits is None and not (domain and domain.special):
        return case
    own, pieces = case.closed_forms, case.box.cells
    if domain and domain.special:
        is_coded = np.isin(pieces.owner, list(domain.special))
        pieces = pieces.taken(~is_coded).joined(pieces.taken(is_coded).inside(domain))
    if limits is not None:
        one_way = np.flatnonzero(~np.isnan(limits).all(axis=0)).tolist()
        pieces = pieces.within(limits).present(one_way)
    box = replace(case.box, cells=own.home.joined(pieces))
    return replace(case, closed_forms=LinearOracle(box, own.point, own.shares))


def witness(
    around: Neighbourhood, problem: ExplanationProblem, contrast: FeatureSet, deadline: Deadline
) -> list[Any] | None:
    """Return the nearest values within the data's that change just a contrast, or else any.

    It is None if the values that were found must not be advised after all.
    """
    case = around.origin
    cells = around.changing(contrast, deadline)
    if cells is not None:
        instance = around.answer(cells, deadline).instance
        return instance if isinstance(case, LinearCase) else _readable(around, instance, contrast)
    region = Region(case.anchor, case.everything ^ contrast)
    found = problem.oracle.find(region, around.wanted, deadline)
    assert isinstance(found, Found)
    point = np.where([contrast >> f & 1 for f in range(len(case.anchor))], found.point, case.anchor)
    instance = case.workspace.instance(case.space, point, case.row)
    if around.domain and not isinstance(case, LinearCase):
        _leave_special_codes(case, around.domain, instance, contrast)
    return instance if _may_be_advised(around, instance) else None


def _leave_special_codes(
    case: Case, domain: Domain, instance: list[Any], changed: FeatureSet
) -> None:
    """Move each changed number that is beside a special code to an ordinary one in its cell."""
    for feature in domain.special.keys() & domain.numbers.keys() & set(members(changed)):
        axis, value = case.space.axes[feature], instance[feature]
        if domain.is_special(feature, value):
            edges = [end for hole in domain.holes.get(feature, ()) for end in hole]
            edges += domain.numbers[feature][:2]
            inside = [edge for edge in edges if axis.cell(edge) == axis.cell(value)]
            nearest = min(inside, key=lambda edge: abs(edge - value), default=value)
            instance[feature] = axis.feature.decode(nearest)


def _may_be_advised(around: Neighbourhood, instance: list[Any]) -> bool:
    """Check values that were chosen freely, since knowledge can move them inside their cells."""
    case, domain = around.origin, around.domain
    point = case.model.inner.columns.row(instance).point
    changed = changed_features(case, instance)
    if changed & around.frozen:
        return False
    if domain and any(domain.is_special(f, point.item(f)) for f in members(changed)):
        return False
    if not all(holds(part, point) for part in case.workspace.constraints):
        return False
    return (
        around.limits is None or not ((point < around.limits[0]) | (point > around.limits[1])).any()
    )


def changed_features(case: Case, instance: list[Any]) -> FeatureSet:
    """Return the features in which an instance reads differently from the row."""
    row = case.row.values
    replaced = compress(count(), map(operator.is_not, instance, row))
    return mask_of([f for f in replaced if plain(instance[f]) != plain(row[f])])


def changes_text(case: Case, instance: list[Any], features: list[int]) -> str:
    """Write some changes, as in "debt 20 in place of 35 and owner 1 in place of 0"."""
    names, row = case.workspace.names, case.row.values
    *first, last = (
        f"{plain(names[feature])} {plain(instance[feature])} in place of {plain(row[feature])}"
        for feature in features
    )
    return f"{', '.join(first)} and {last}" if first else last


def _readable(around: Neighbourhood, instance: list[Any], contrast: FeatureSet) -> list[Any]:
    """Round each changed number that has no precision from the data to about four digits.

    It is rounded away from the row's value and stays in its cell, so the class stays too.
    """
    case, domain = around.origin, around.domain
    rounded = list(instance)
    for feature in members(contrast):
        axis, value = case.space.axes[feature], instance[feature]
        is_exact = axis.feature.discrete or (domain and feature in domain.steps)
        if is_exact or value is case.row.values[feature]:
            continue
        least, most = axis.ends(axis.cell(value))
        if domain and feature in domain.numbers:
            low, high, _ = domain.numbers[feature]
            least, most = max(least, low), min(most, high)
        for start, end in domain.holes.get(feature, ()) if domain else ():
            least, most = (max(least, end), most) if end <= value else (least, min(most, start))
        if least <= value <= most:
            far = least if value < case.row.point[feature] else most
            rounded[feature] = rounded_inwards(just_inside(value, far), far, None)
    if not case.workspace.constraints:
        return rounded
    point = case.model.inner.columns.row(rounded).point
    return rounded if all(holds(part, point) for part in case.workspace.constraints) else instance
