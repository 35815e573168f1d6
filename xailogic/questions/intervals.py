"""The interval over which each changed number of a plan keeps the plan's class.

A model need not be monotone, so going further than advised can lose the class again. An interval
is for one number at a time, while every other value is as advised. It is proved by going through
the cells on both sides of the advised value, until one of them gives another class.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from xailogic.algorithms.neighbourhood import Neighbourhood
from xailogic.arrays import Bools, Floats
from xailogic.backends.oracle import FeatureSet, Region, SingleChanges
from xailogic.backends.workspace import Case
from xailogic.encode.domain import Domain
from xailogic.encode.knowledge import conditions_in, holds, relations_in
from xailogic.features.constraints import Constraint
from xailogic.features.dates import roundest, time_at
from xailogic.features.extents import rounded_inwards
from xailogic.features.feature import Feature
from xailogic.features.floats import LARGEST, decimal
from xailogic.features.space import Axis, Space, members
from xailogic.linear.workspace import LinearCase
from xailogic.results.advice import Intervals
from xailogic.solvers.deadline import NEVER

Interval = tuple[float, float]
"""A least and a greatest value, both of which belong to it."""

_BISECTIONS = 40
_INSIDE = 1e-9
"""An end stops short of the boundary by this share of its distance from the advised value."""
_BATCH = 256
"""How many cells are predicted at once."""


def working_intervals(
    around: Neighbourhood, instance: list[Any], changed: FeatureSet, label: int
) -> Intervals:
    """Return an interval for each changed number of an instance that has the class `label`.

    It keeps to the domain, the actions and the constraints, and its ends are rounded inwards.
    """
    case = around.origin
    features = case.model.features
    numbers = [feature for feature in members(changed) if features[feature].kind == "numeric"]
    if not numbers:
        return {}
    point = case.workspace.point_of(instance)
    numbers = [feature for feature in numbers if math.isfinite(point[feature])]
    widest: _LinearSearch | _CellSearch
    if isinstance(case, LinearCase):
        widest = _LinearSearch(case, point, label)
    else:
        widest = _CellSearch(case, point, label, changed)
    constraints, intervals = [*case.workspace.constraints, *around.where], {}
    for feature in numbers:
        value = point.item(feature)
        least, most, places = _allowed(case, feature, value, around.domain)
        if constraints:
            first, last = _within_constraints(
                constraints, point, feature, features[feature].integer
            )
            least, most = max(least, first), min(most, last)
        # With decimal places, rounding picks each end. Otherwise it must be float32-safe.
        low, high = widest(feature, exact=places is not None)
        ends = min(value, max(low, least)), max(value, min(high, most))
        low, high = (_readable(features[feature], end, value, places) for end in ends)
        intervals[case.workspace.names[feature]] = low, high
    return intervals


def _readable(feature: Feature, end: float, value: float, places: int | None) -> Any:
    """Round an interval's end towards the advised value, and give it the feature's own type."""
    if math.isinf(end):
        return end
    end = rounded_inwards(end, value, places)
    if unit := feature.intake.time:
        return time_at(roundest(end, value, unit), unit)
    return int(end) if feature.integer else end


def _allowed(
    case: Case, feature: int, value: float, domain: Domain | None
) -> tuple[float, float, int | None]:
    """Return the ends of the values that may be advised around one, and their decimal places."""
    least, most, places = -math.inf, math.inf, None
    if domain is not None and feature in domain.numbers:
        least, most, places = domain.numbers[feature]
        for start, end in domain.holes.get(feature, ()):
            least, most = (max(least, end), most) if end <= value else (least, min(most, start))
    if (actions := case.workspace.actions) is not None:
        own = case.row.point.item(feature)
        least = max(least, own) if actions.up >> feature & 1 else least
        most = min(most, own) if actions.down >> feature & 1 else most
    return least, most, 0 if case.model.features[feature].integer else places


def _within_constraints(
    constraints: list[Constraint], point: Floats, feature: int, is_whole: bool
) -> Interval:
    """Return how far one number of a point can go each way while some constraints still hold.

    Their truth changes only at a condition's cut, or where a relation becomes an equality. So it is
    enough to try each such number, and the value on each side of it.
    """
    breakpoints = [
        cut for own in conditions_in(constraints) if own.feature == feature for cut in own.cuts
    ]
    for relation in relations_in(constraints):
        factor = sum(factor for f, factor in relation.terms if f == feature)
        if factor and np.isfinite(point[relation.features]).all():
            rest = sum(other * decimal(point[f]) for f, other in relation.terms if f != feature)
            if abs(root := Fraction(relation.bound - rest, factor)) < LARGEST:
                breakpoints.append(float(root))
    if is_whole:
        beside = [float(math.floor(number) + step) for number in breakpoints for step in (-1, 0, 1)]
    else:
        beside = [
            math.nextafter(number, side)
            for number in breakpoints
            for side in (-LARGEST, number, LARGEST)
        ]
    trials = sorted(set(beside))
    value, moved = point.item(feature), point.copy()

    def reach(outwards: list[float], limit: float) -> float:
        for last, number in pairwise([value, *outwards]):
            moved[feature] = number
            if not all(holds(part, moved) for part in constraints):
                return last
        return limit

    below, above = [n for n in trials if n < value], [n for n in trials if n > value]
    return reach(below[::-1], -math.inf), reach(above, math.inf)


def _ends(axis: Axis, cell: int, exact: bool) -> Interval:
    """Return the ends of a cell. Unless they are to be `exact`, they are float32-safe."""
    low, high = axis.ends(cell) if exact or not axis.cuts else axis.usable(cell)
    return low if cell else -math.inf, high if cell < len(axis.cuts) else math.inf


class _CellSearch:
    """Finds the run of cells around a point's own in which the model keeps a class."""

    def __init__(self, case: Case, point: Floats, label: int, changed: FeatureSet) -> None:
        self._inner, self._point, self._label = case.model.inner, point, label
        self._space: Space = case.space.admitting(point)
        self._keeping: Bools | None = None
        """Whether each single change keeps the class, if the oracle can say so in one pass."""
        if self._space is not case.space or case.has_knowledge:
            return
        # With one changed feature, these are the row's own single changes, which are known.
        region = Region(case.cells)
        if changed.bit_count() > 1:
            region = Region(case.space.cells(point), case.everything & ~changed)
        ask = partial(case.oracle.shortcut, SingleChanges(), region)
        if (changes := ask(frozenset({label}), NEVER)) is not None:
            self._keeping = changes.wanted
        elif (changes := ask(self._inner.classes_but(label), NEVER)) is not None:
            self._keeping = ~changes.wanted

    def __call__(self, feature: int, exact: bool) -> Interval:
        axis = self._space.axes[feature]
        own, keeps = axis.cell(self._point.item(feature)), self._keeps_class(feature).tobytes()
        # Find the nearest failing cell, a zero byte, on each side. The added zero ends the scan.
        first, last = keeps.rfind(0, 0, own) + 1, (keeps + b"\0").find(0, own + 1) - 1
        return _ends(axis, first, exact)[0], _ends(axis, last, exact)[1]

    def _keeps_class(self, feature: int) -> Bools:
        """Mark the cells of one feature in which the point has the class."""
        cuts, start = self._space.axes[feature].cuts, self._space.offsets.item(feature)
        if self._keeping is not None:
            return self._keeping[start : start + len(cuts) + 1]
        # A cut belongs to the cell below it, and infinity stands for the last cell.
        codes, labels = [*cuts, math.inf], []
        for first in range(0, len(codes), _BATCH):
            some = codes[first : first + _BATCH]
            points = self._point[None].repeat(len(some), axis=0)
            points[:, feature] = some
            labels.append(self._inner.decide(points))
        return np.asarray(np.concatenate(labels) == self._label)


class _LinearSearch:
    """Finds the numbers around a point's own at which a linear model's class stays certain.

    Within a cell, each inequality of the class is monotone in the number. So if they all hold at
    two numbers, they hold between them.
    """

    def __init__(self, case: Case, point: Floats, label: int) -> None:
        assert isinstance(case, LinearCase)
        box = case.box.widened(point)
        self._form, self._ranges, self._point = box.form, box.ranges, point
        self._shares = box.form.shares(point)
        scores = self._shares.sum(axis=0) + box.form.body.base
        # The band that also covers float32 rows is tried first.
        slacks = (
            (way.factors, way.leads(scores) - way.bands(band))
            for band in (np.maximum(box.band, box.float32_band), box.band)
            for way in box.form.ways([label])
        )
        self._inequalities = next((own for own in slacks if (own[1] > 0).all()), None)
        """The factors of the inequalities that the point meets, and its slack in each."""

    def __call__(self, feature: int, exact: bool) -> Interval:
        value = self._point.item(feature)
        if self._inequalities is None:
            return value, value
        return self._reach(feature, 0, exact), self._reach(feature, 1, exact)

    def _lines(self, feature: int, cell: int) -> "_Lines":
        """Return the inequalities of the class, for a number that lies in one cell."""
        assert self._inequalities is not None
        form, (factors, slacks) = self._form, self._inequalities
        place = form.space.offsets.item(feature) + cell
        offsets = slacks + (form.points[place] - self._shares[feature]) @ factors
        slopes = form.slopes[place] @ factors
        terms = list(zip(offsets.tolist(), slopes.tolist(), strict=True))
        return _Lines(terms, form.curves.get(feature))

    def _reach(self, feature: int, side: int, exact: bool) -> float:
        """Return how far the number can go down, for side 0, or up, for side 1."""
        axis, reached = self._form.space.axes[feature], self._point.item(feature)
        own, nearer = axis.cell(reached), min if side else max
        limit = self._ranges.item(side, feature)
        if math.isnan(limit):
            limit = math.inf if side else -math.inf
        for cell in range(own, len(axis.cuts) + 1) if side else range(own, -1, -1):
            lines = self._lines(feature, cell)
            good = reached if cell == own else axis.ends(cell)[1 - side]
            if nearer(good, limit) != good or not lines.hold(good):
                break
            end = nearer(_ends(axis, cell, exact)[side], limit)
            if not lines.hold(end):
                return lines.furthest(good, end)
            reached = end
        return reached


class _Lines(NamedTuple):
    """Inequalities in one number, each of the form `offset + slope * curve(number) > 0`."""

    terms: list[tuple[float, float]]
    curve: Callable[[Floats], Floats] | None

    def hold(self, number: float) -> bool:
        curved = number if self.curve is None else self.curve(np.array([number])).item()
        return all(
            offset + slope * curved > 0 if slope else offset > 0 for offset, slope in self.terms
        )

    def furthest(self, good: float, bad: float) -> float:
        """Go from a number at which they hold towards one at which they do not, while they hold."""
        if self.curve is None:
            roots = [-offset / slope for offset, slope in self.terms if slope * (bad - good) < 0]
            root = min(roots, key=lambda root: abs(root - good), default=good)
            inside = root + _INSIDE * (good - root)
            if self.hold(inside):
                return inside
        for _ in range(_BISECTIONS):
            middle = (good + bad) / 2
            good, bad = (middle, bad) if self.hold(middle) else (good, middle)
        return good
