"""The linear relaxation of a search, solved by column generation (Dantzig and Wolfe, 1960).

Given a multiplier for each inequality, every feature can choose its best value alone. That choice
is a *column*, and its value is a Lagrangian lower bound on the cost, which holds for any
multipliers. A revised simplex method finds the cheapest mixture of columns that meets the
inequalities, and its duals are the next multipliers. So the simplex method's own rounding can
weaken a bound, but cannot make it wrong.
"""

import math
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats, Ints
from xailogic.linear.pieces import Pieces, are_equal
from xailogic.linear.problem import Cost

_MOST_STEPS = 400
_CONVERGED = 1e-9
_NOISE = 2.0**-51
"""A bound on the relative error of each term of a Lagrangian bound."""


class Column(NamedTuple):
    """A value for each feature, with its piece."""

    chosen: Ints
    codes: Floats
    cost: float
    sums: Floats
    """The value of each inequality, divided by its size."""


class Mixture(NamedTuple):
    """Columns with shares that add up to 1, and the multipliers for which they are best."""

    columns: list[Column]
    shares: Floats
    multipliers: Floats
    is_feasible: bool


class Relaxation:
    """Minimises a cost over some pieces, such that each sum of their lines is not negative."""

    def __init__(
        self, pieces: Pieces, levels: Floats, slopes: Floats, offsets: Floats, cost: Cost
    ) -> None:
        owner, anchor = pieces.owner, cost.anchor[pieces.owner]
        self.pieces, self.power = pieces, cost.power
        self.low, self.high = np.nan_to_num(pieces.low), np.nan_to_num(pieces.high)
        self.wish = np.where(np.isfinite(anchor), anchor, 0.0)
        self.near = self.wish.clip(self.low, self.high)
        is_home = are_equal(pieces.low, anchor) & are_equal(pieces.high, anchor)
        is_measured = cost.is_number[owner] & ~np.isnan(pieces.low) & ~is_home
        self.rates = cost.rates[owner] * is_measured
        unit_moves = cost.rates[owner] ** cost.power * ~is_measured
        self.fixed = (cost.tolls[owner] + unit_moves) * ~is_home
        largest = abs(levels) + abs(slopes) * np.maximum(abs(self.low), abs(self.high))[:, None]
        sizes = np.maximum.reduceat(largest, pieces.starts).sum(axis=0) + abs(offsets)
        sizes[sizes == 0] = 1.0
        self.sizes = sizes
        self.levels, self.slopes, self.offsets = levels / sizes, slopes / sizes, offsets / sizes
        self.bound = 0.0
        """A lower bound on the cost of every instance. It is infinite if there is none."""

    def costs(self, chosen: Ints, codes: Floats) -> Floats:
        """Return what some codes cost in their pieces."""
        moves = self.rates[chosen] * abs(codes - self.wish[chosen])
        return np.asarray(self.fixed[chosen] + moves**self.power)

    def sums(self, chosen: Ints, codes: Floats) -> Floats:
        """Return what some codes add to each inequality in their pieces."""
        return np.asarray(self.levels[chosen] + self.slopes[chosen] * codes[:, None])

    def _best(self, multipliers: Floats, with_cost: bool) -> Column:
        """Return the column whose cost, less its multiplied sums, is least."""
        pull = self.slopes @ multipliers
        rates = self.rates if with_cost else 0.0
        if with_cost and self.power == 2:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                ideal = self.wish + np.where(pull != 0, pull / (2 * self.rates**2), 0.0)
            ideal, scale = ideal.clip(self.low, self.high), self.pieces.scale
            codes = np.divide(np.round(ideal * scale), scale, out=ideal, where=scale > 0)
        else:
            codes = np.where(pull > rates, self.high, np.where(-pull > rates, self.low, self.near))
        costs = self.fixed + (self.rates * abs(codes - self.wish)) ** self.power
        gains = self.levels @ multipliers + pull * codes
        chosen = self.pieces.least(costs - gains if with_cost else -gains)
        codes = codes[chosen]
        sums = self.levels[chosen].sum(axis=0) + codes @ self.slopes[chosen] + self.offsets
        return Column(chosen, codes, float(costs[chosen].sum()), sums)

    def _between(self, short: Column, ample: Column, slack: float, cutoff: float) -> Mixture | None:
        """Solve for one inequality, given a column that falls short of it and one that meets it.

        The basis is then always two such columns, and the multiplier is the slope between them. So
        the simplex method needs no matrix.
        """
        for _ in range(_MOST_STEPS):
            low, high = short.sums.item(), ample.sums.item()
            multiplier = max(0.0, (ample.cost - short.cost) / (high - low))
            column = self._best(np.array([multiplier]), with_cost=True)
            own, noise = column.sums.item(), _NOISE * multiplier
            self.bound = max(self.bound, column.cost - multiplier * own - noise)
            if self.bound >= cutoff:
                return None
            value = short.cost - multiplier * (low - slack)
            if column.cost - multiplier * (own - slack) >= value - _CONVERGED * value - 4 * noise:
                break
            short, ample = (column, ample) if own < slack else (short, column)
        share = (slack - short.sums.item()) / (ample.sums.item() - short.sums.item())
        if share >= 1:
            return Mixture([ample], np.ones(1), np.array([multiplier]), True)
        return Mixture([short, ample], np.array([1 - share, share]), np.array([multiplier]), True)

    def solve(self, slack: Floats, cutoff: float, with_cost: bool) -> Mixture | None:
        """Find the cheapest mixture whose sums reach `slack`, or None if `bound` reaches a cutoff.

        The first phase drives out an artificial column that meets every inequality. If it cannot,
        the mixture is the one that comes closest.
        """
        count = len(slack)
        first = self._best(np.zeros(count), with_cost=True)
        self.bound = max(self.bound, first.cost)
        if (first.sums >= slack).all():
            return Mixture([first], np.ones(1), np.zeros(count), True)
        if count == 1 and with_cost:
            most = self._best(np.ones(1), with_cost=False)
            if most.sums.item() > slack.item():
                return self._between(first, most, slack.item(), cutoff)
        # The program's variables are a surplus for each inequality, the artificial column, and the
        # real ones. Its last equation says that the shares add up to 1.
        columns, fixed = [first], count + 1
        matrix = np.zeros((fixed, fixed + _MOST_STEPS + 1))
        matrix[:count, :count], matrix[:, count] = -np.eye(count), 1.0
        matrix[:, fixed] = *(first.sums - slack), 1.0
        costs, penalties = np.zeros((2, matrix.shape[1]))
        costs[fixed], penalties[count] = first.cost, 1.0
        basis, multipliers = list(range(fixed)), np.zeros(count)
        inverse = np.linalg.inv(matrix[:, basis])
        for _ in range(_MOST_STEPS):
            is_feasible = count not in basis
            if is_feasible and not with_cost:
                break
            objective, used = costs if is_feasible else penalties, fixed + len(columns)
            duals = objective[basis] @ inverse
            multipliers, value = duals[:count].clip(0), duals.item(count)
            reduced = objective[:used] - duals @ matrix[:, :used]
            reduced[[count, *basis]] = 0
            entering, enough = int(reduced.argmin()), _CONVERGED * abs(value)
            if reduced[entering] >= -enough - _NOISE * abs(duals).sum():
                column = self._best(multipliers, is_feasible)
                gain = float(multipliers @ column.sums)
                noise = _NOISE * float(multipliers.sum())
                if is_feasible:
                    self.bound = max(self.bound, column.cost - gain - noise)
                elif gain + noise < 0:
                    self.bound = math.inf
                if self.bound >= cutoff:
                    return None
                entering = used
                matrix[:, used], costs[used] = (*(column.sums - slack), 1.0), column.cost
                if objective[used] - duals @ matrix[:, used] >= -enough - 4 * noise:
                    break
                columns.append(column)
            direction = inverse @ matrix[:, entering]
            can_leave = direction > 1e-11 * abs(direction).max()
            if not can_leave.any():
                break
            ratios = np.where(
                can_leave, inverse[:, count].clip(0) / np.where(can_leave, direction, 1), math.inf
            )
            leaving = int(ratios.argmin())
            pivot_row = inverse[leaving] / direction[leaving]
            inverse = inverse - direction[:, None] * pivot_row
            inverse[leaving], basis[leaving] = pivot_row, entering
        shares = {
            v - fixed: s
            for v, s in zip(basis, inverse[:, count], strict=True)
            if v >= fixed and s > 0
        }
        shares = shares or {len(columns) - 1: 1.0}
        weights = np.array(list(shares.values()))
        mixed = [columns[number] for number in shares]
        return Mixture(mixed, weights / weights.sum(), multipliers, count not in basis)
