"""The gains of groups of features, which add up in a linear model.

A *unit* is a group, or a feature that is in none. `oracle.py` says what a gain is.
"""

import math

import numpy as np

from xailogic.algorithms.grouping import Bounds, FewestMore
from xailogic.backends.oracle import Classes, FeatureSet, unpack
from xailogic.encode.policy import Units
from xailogic.linear.oracle import Gains
from xailogic.linear.workspace import LinearCase


def unit_gains(row: Gains, units: Units, frozen: FeatureSet) -> Gains:
    """Add up the gains of each unit's features that are not frozen. The codes mean nothing then."""
    has = np.array([unpack(mask & ~frozen, len(row.gains)) for mask in units.masks])
    return row._replace(gains=has @ row.gains)


def fewest_more(row: Gains) -> FewestMore:
    """Return a lower bound for `ContrastTree`: the fewest of the largest gains that could do."""
    count, lacks = len(row.gains), -row.leads - 2 * row.bands

    def bound(free: FeatureSet, available: FeatureSet) -> float:
        lacking = lacks - unpack(free, count) @ row.gains
        if (lacking <= 0).any():
            return 0
        totals = (-np.sort(-row.gains[unpack(available, count)], axis=0)).cumsum(axis=0)
        enough = np.flatnonzero((totals >= lacking).any(axis=1))
        return enough.item(0) + 1 if len(enough) else math.inf

    return bound


def bounds_for(problem: object, units: Units, frozen: FeatureSet = 0) -> Bounds:
    """Return the bounds of a search over units. Only a linear model's case has any."""

    def bounds(wanted: Classes) -> FewestMore | None:
        row = problem.closed_forms.gains(wanted) if isinstance(problem, LinearCase) else None
        return None if row is None else fewest_more(unit_gains(row, units, frozen))

    return bounds
