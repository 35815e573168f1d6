"""Finding a half-space that holds all the good sums of a box, and none of some known bad sums.

A combination's class depends on several sums of trees, its *addends*. Each adds a non-decreasing
function of its sum, its *gain*, to one inequality. A vector of sums is *good* if it meets every
inequality, and the *bad* vectors are those of points that turned out to have an unwanted class.

This is the separation problem of a cutting-plane method, for the search in `spatial.py`. It is a
small linear program, solved by the revised simplex method with column generation. That part is in
floats and need not be right, since `Gains.least` proves the half-space's level separately.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints

_MOST_PIVOTS = 300
_TOLERANCE = 0.25
"""The simplex method stops once it is within this share of the greatest depth."""
_GENERATED = -1
"""Stands in the basis for any column that is not one of the fixed ones."""


@dataclass(frozen=True, eq=False)
class Gains:
    """The addends' gains over a box, as a table with a row for each addend."""

    sums: Floats
    gains: Floats
    """The scaled sums at which each gain steps up, and the gain from there on. Both rows rise."""
    need: Ints
    """For each addend, the inequality to which it belongs."""
    levels: Floats
    """For each inequality, what the gains of its addends must add up to."""

    def lagrangian(self, shares: Floats, multipliers: Floats) -> Floats:
        """Return each entry's share of its sum, less its inequality's multiple of its gain."""
        return shares[:, None] * self.sums - multipliers[self.need][:, None] * self.gains

    def least(self, shares: Floats, multipliers: Floats) -> float:
        """Return a lower bound on `shares @ sums` over the sums that meet every inequality.

        This is the Lagrangian dual, so it is valid for any multipliers that are not negative.
        """
        least_terms = self.lagrangian(shares, multipliers).min(axis=1)
        return float(least_terms.sum() + multipliers @ self.levels)


class Separation(NamedTuple):
    """The half-space `shares @ sums >= least`, and how well it separates."""

    shares: Floats
    """A weight for each addend. They total 1 at most."""
    least: float
    depth: float
    """How far the half-space lies from the bad sums. Unless this is positive, it holds some."""
    mixture: Floats
    """A weight for each bad vector. Their mean is the one deepest in the good sums' convex hull."""
    relaxed_gains: Floats
    """The gain that the convex hull credits to each addend there. The true gain may be less."""


def separate(table: Gains, bad: Floats) -> Separation:
    """Find the half-space that lies furthest from some bad vectors of sums, one in each row.

    The program chooses a mixture of the bad vectors, and for each addend a mixture of its table's
    entries, whose gains must meet the inequalities. It maximises the amount `t` by which the first
    exceeds the second in every sum. The shares and the multipliers are its dual solution.

    Its rows are one for each addend's sum, one for each addend's mixture, one for each inequality,
    and a last one for the mixture of bad vectors. The *fixed* columns are a slack for each sum, a
    surplus for each inequality, and the bad vectors. The entries' columns are generated as needed.
    """
    addends, needs = len(table.need), len(table.levels)
    size, slacks = 2 * addends + needs + 1, addends + needs
    sum_rows, mixture_rows = slice(addends), slice(addends, 2 * addends)
    need_rows = slice(2 * addends, -1)

    def entry_column(addend: int, place: int) -> Floats:
        """Return the program's column for one entry of an addend's row of the table."""
        column = np.zeros(size)
        column[addend], column[addends + addend] = table.sums[addend, place], 1.0
        column[2 * addends + table.need[addend]] = table.gains[addend, place]
        return column

    fixed = np.zeros((size, slacks + len(bad)))
    fixed[sum_rows, :addends] = np.eye(addends)
    fixed[need_rows, addends:slacks] = -np.eye(needs)
    fixed[sum_rows, slacks:], fixed[-1, slacks:] = -bad.T, 1.0

    # The first basis has `t`, which stays first, the latest bad vector, and the greatest sums.
    tightest = (table.sums[:, -1] - bad[-1]).argmax()
    first_fixed = [*(n for n in range(slacks) if n != tightest), fixed.shape[1] - 1]
    t_column = np.zeros(size)
    t_column[sum_rows] = 1.0
    greatest = [entry_column(addend, -1) for addend in range(addends)]
    basis = np.column_stack([t_column, fixed[:, first_fixed], *greatest])
    basic = [_GENERATED, *first_fixed] + [_GENERATED] * addends
    inverse = np.linalg.inv(basis)
    values = inverse @ np.concatenate([np.zeros(addends), np.ones(addends), table.levels, [1.0]])

    for _ in range(_MOST_PIVOTS):
        # Price each addend's best entry, and every fixed column.
        duals = inverse[0]
        terms = table.lagrangian(duals[sum_rows], -duals[need_rows])
        places = terms.argmin(axis=1)
        entry_costs = terms[np.arange(addends), places] + duals[mixture_rows]
        fixed_costs = duals @ fixed
        possible_rise = -entry_costs.sum() - min(0.0, fixed_costs[slacks:].min())
        is_near_optimum = possible_rise <= _TOLERANCE * abs(values[0]) + 1e-13
        if fixed_costs[:slacks].min() > -1e-12 and is_near_optimum:
            break
        addend, entering = int(entry_costs.argmin()), int(fixed_costs.argmin())
        if entry_costs[addend] < fixed_costs[entering]:
            column, entering = entry_column(addend, places[addend]), _GENERATED
        else:
            column = fixed[:, entering]
        # Choose the leaving variable by the ratio test, and pivot.
        change = inverse @ column
        ratios = np.where(change > 1e-11, values.clip(0) / change.clip(1e-11), np.inf)
        leaving = int(ratios[1:].argmin()) + 1
        if not np.isfinite(ratios[leaving]):
            break
        row, amount = inverse[leaving] / change[leaving], ratios[leaving]
        inverse, values = inverse - np.outer(change, row), values - amount * change
        inverse[leaving], values[leaving] = row, amount
        basis[:, leaving], basic[leaving] = column, entering

    shares, multipliers = inverse[0, sum_rows].clip(0), (-inverse[0, need_rows]).clip(0)
    total = max(1.0, float(shares.sum()))
    shares, multipliers = shares / total, multipliers / total
    least = table.least(shares, multipliers)
    # The values of the generated columns fall into a spare last place.
    fixed_values = np.zeros(fixed.shape[1] + 1)
    fixed_values[basic] = values.clip(0)
    mixture = fixed_values[slacks:-1] + 1e-300
    relaxed_gains = (basis[mixture_rows] * basis[need_rows].sum(axis=0)) @ values
    depth = least - float((bad @ shares).max())
    return Separation(shares, least, depth, mixture / mixture.sum(), relaxed_gains)
