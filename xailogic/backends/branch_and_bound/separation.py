"""A half-space that holds every good vector of sums in a box, and none of some known bad ones.

It is a small linear program, solved by the revised simplex method with column generation. That
part is in floats and need not be right: `Gains.least` proves the half-space's bound separately.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints

_PIVOTS = 300
_ENOUGH = 0.25
"""The search stops within this share of the best depth."""


@dataclass(frozen=True, eq=False)
class Gains:
    """For each addend, a row of sums and their gains, both rising. Each need adds some addends'."""

    sums: Floats
    gains: Floats
    need: Ints
    """The need of each addend."""
    levels: Floats
    """What each need's gains must reach."""

    def priced(self, shares: Floats, prices: Floats) -> Floats:
        return shares[:, None] * self.sums - prices[self.need][:, None] * self.gains

    def least(self, shares: Floats, prices: Floats) -> float:
        """A lower bound on `shares @ sums` where every need is met, given a price on each need.

        Any prices from 0 will do: this is the Lagrangian dual.
        """
        return float(self.priced(shares, prices).min(axis=1).sum() + prices @ self.levels)


class Separation(NamedTuple):
    shares: Floats
    least: float
    """The half-space is where `shares @ sums` reaches this. The shares total 1 at most."""
    depth: float
    """How far the half-space lies from the bad sums. If not positive, it fails to shut them out."""
    mixture: Floats
    """A weight for each bad vector. Their mean is the deepest in the good sums' convex hull."""
    hoped: Floats
    """The gain of each addend that the hull allows there."""


def separate(table: Gains, bad: Floats) -> Separation:
    """Maximise t, with a mixture of bad vectors at least t above a mixture of each addend's sums.

    The rows are one for each addend's sum, one for each addend's mixture, one for each need, and
    one for the mixture of bad vectors. The shares and prices are the dual solution.
    """
    count, needs = len(table.need), len(table.levels)
    size, addends = 2 * count + needs + 1, np.arange(count)
    of_sums, of_mixtures, of_needs = slice(count), slice(count, 2 * count), slice(2 * count, -1)

    def entry(addend: int, place: int) -> Floats:
        column = np.zeros(size)
        column[addend], column[count + addend] = table.sums[addend, place], 1.0
        column[2 * count + table.need[addend]] = table.gains[addend, place]
        return column

    fixed = np.zeros((size, count + needs + len(bad)))
    fixed[of_sums, :count], fixed[of_needs, count : count + needs] = np.eye(count), -np.eye(needs)
    fixed[of_sums, count + needs :], fixed[-1, count + needs :] = -bad.T, 1.0
    # It starts from the latest bad vector and the greatest sums. The first variable is t.
    tightest = (table.sums[:, -1] - bad[-1]).argmax()
    owners = [-1, *(n for n in range(count + needs) if n != tightest), fixed.shape[1] - 1]
    depth = np.zeros(size)
    depth[of_sums] = 1.0
    basis = np.column_stack([depth, fixed[:, owners[1:]], *(entry(k, -1) for k in range(count))])
    owners += [-1] * count
    inverse = np.linalg.inv(basis)
    values = inverse @ np.concatenate([np.zeros(count), np.ones(count), table.levels, [1.0]])
    for _ in range(_PIVOTS):
        duals = inverse[0]
        priced = table.priced(duals[of_sums], -duals[of_needs])
        places = priced.argmin(axis=1)
        costs, others = priced[addends, places] + duals[of_mixtures], duals @ fixed
        best, other = int(costs.argmin()), int(others.argmin())
        gap = -costs.sum() - min(0.0, others[count + needs :].min())
        if others[: count + needs].min() > -1e-12 and gap <= _ENOUGH * abs(values[0]) + 1e-13:
            break
        generated = costs[best] < others[other]
        column = entry(best, places[best]) if generated else fixed[:, other]
        change = inverse @ column
        ratios = np.where(change > 1e-11, values.clip(0) / change.clip(1e-11), np.inf)
        if not np.isfinite(ratios[leaving := int(ratios[1:].argmin()) + 1]):
            break
        row, amount = inverse[leaving] / change[leaving], ratios[leaving]
        inverse, values = inverse - np.outer(change, row), values - amount * change
        inverse[leaving], values[leaving] = row, amount
        basis[:, leaving], owners[leaving] = column, -1 if generated else other
    shares, prices = inverse[0, of_sums].clip(0), (-inverse[0, of_needs]).clip(0)
    mixture = np.zeros(fixed.shape[1] + 1)
    mixture[owners] = values.clip(0)
    mixture = mixture[count + needs : -1] + 1e-300
    hoped = basis[of_mixtures] * basis[of_needs].sum(axis=0) @ values
    total = max(1.0, float(shares.sum()))
    shares, least = shares / total, table.least(shares / total, prices / total)
    return Separation(
        shares, least, least - float((bad @ shares).max()), mixture / mixture.sum(), hoped
    )
