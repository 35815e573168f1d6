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
from xailogic.features.floats import LARGEST
from xailogic.linear.pieces import Pieces, nearest_on_grid
from xailogic.linear.problem import Cost

_MOST_STEPS = 400
_CONVERGED = 1e-9
_NOISE = 2.0**-51
"""A bound on the relative error of each term of a Lagrangian bound."""


class Column(NamedTuple):
    """One instance, as a column of the linear program."""

    chosen: Ints
    """The position of each feature's piece."""
    codes: Floats
    cost: float
    sums: Floats
    """The value of each inequality, divided by its size."""


class Mixture(NamedTuple):
    """A convex combination of columns, and the multipliers for which each of them is best."""

    columns: list[Column]
    shares: Floats
    multipliers: Floats
    is_feasible: bool
    """Whether it meets the inequalities. If not, it is the mixture that comes closest."""


class Relaxation:
    """Minimises a cost over some pieces, such that no inequality is negative.

    A piece adds `level + slope * code` to each inequality, which starts at its offset. Each
    inequality is divided by its `sizes`, so that its terms add up to at most 1 in absolute value.
    """

    def __init__(
        self, pieces: Pieces, levels: Floats, slopes: Floats, offsets: Floats, cost: Cost
    ) -> None:
        owner, anchor, is_missing = pieces.owner, cost.anchor[pieces.owner], np.isnan(pieces.low)
        self.pieces, self.power = pieces, cost.power
        # A missing value has no slope and no rate, so 0 can stand in for its code.
        self.low = np.where(is_missing, 0.0, pieces.low).clip(-LARGEST, LARGEST)
        self.high = np.where(is_missing, 0.0, pieces.high).clip(-LARGEST, LARGEST)
        self.origin = np.where(np.isfinite(anchor), anchor, 0.0)
        """For each piece, the code from which its moves are measured."""
        self._nearest = self.origin.clip(self.low, self.high)
        is_change = ~pieces.holding_only(cost.anchor)
        is_measured = cost.is_number[owner] & ~is_missing & is_change
        self.rates = cost.rates[owner] * is_measured
        # A change with no distance, as of a category, counts as a move of one unit.
        unit_moves = cost.rates[owner] ** cost.power * ~is_measured
        self._fixed_costs = (cost.fixed_costs[owner] + unit_moves) * is_change
        largest = abs(levels) + abs(slopes) * np.maximum(abs(self.low), abs(self.high))[:, None]
        sizes = pieces.maxima(largest).sum(axis=0) + abs(offsets)
        sizes[sizes == 0] = 1.0
        self.sizes = sizes
        self.levels, self.slopes, self.offsets = levels / sizes, slopes / sizes, offsets / sizes
        self.bound = 0.0
        """A lower bound on the cost of every instance. It is infinite if there is none."""

    def costs(self, chosen: Ints, codes: Floats) -> Floats:
        """Return what some codes cost, each in the piece that is chosen for it."""
        moves = self.rates[chosen] * abs(codes - self.origin[chosen])
        return np.asarray(self._fixed_costs[chosen] + moves**self.power)

    def sums(self, chosen: Ints, codes: Floats) -> Floats:
        """Return what some codes add to each inequality, each in the piece chosen for it."""
        return np.asarray(self.levels[chosen] + self.slopes[chosen] * codes[..., None])

    def ideal_codes(self, pulls: Floats, with_cost: bool = True) -> Floats:
        """Return the code in each piece whose cost, less `pull * code`, is least, off any grid."""
        if with_cost and self.power == 2:
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                moves = np.where(pulls != 0, pulls / (2 * self.rates**2), 0.0)
            return np.asarray(np.minimum(np.maximum(self.origin + moves, self.low), self.high))
        rates = self.rates if with_cost else 0.0
        return np.where(pulls > rates, self.high, np.where(-pulls > rates, self.low, self._nearest))

    def _best_column(self, multipliers: Floats, with_cost: bool) -> Column:
        """Solve the pricing problem: find the column of the least cost less multiplied sums."""
        pulls = self.slopes @ multipliers
        codes = self.ideal_codes(pulls, with_cost)
        if with_cost and self.power == 2:
            codes = nearest_on_grid(codes, self.pieces.scale)
        costs = self._fixed_costs + (self.rates * abs(codes - self.origin)) ** self.power
        gains = self.levels @ multipliers + pulls * codes
        chosen = self.pieces.least(costs - gains if with_cost else -gains)
        codes = codes[chosen]
        sums = self.levels[chosen].sum(axis=0) + codes @ self.slopes[chosen] + self.offsets
        return Column(chosen, codes, float(costs[chosen].sum()), sums)

    def _solve_one(
        self, short: Column, ample: Column, margin: float, cutoff: float
    ) -> Mixture | None:
        """Solve for one inequality, given a column that falls short of it and one that meets it.

        The basis is then always two such columns, and the multiplier is the slope between them. So
        the simplex method needs no matrix.
        """
        for _ in range(_MOST_STEPS):
            low, high = short.sums.item(), ample.sums.item()
            multiplier = max(0.0, (ample.cost - short.cost) / (high - low))
            column = self._best_column(np.array([multiplier]), with_cost=True)
            reached, noise = column.sums.item(), _NOISE * multiplier
            self.bound = max(self.bound, column.cost - multiplier * reached - noise)
            if self.bound >= cutoff:
                return None
            value = short.cost - multiplier * (low - margin)
            if (
                column.cost - multiplier * (reached - margin)
                >= value - _CONVERGED * value - 4 * noise
            ):
                break
            short, ample = (column, ample) if reached < margin else (short, column)
        share = (margin - short.sums.item()) / (ample.sums.item() - short.sums.item())
        if share >= 1:
            return Mixture([ample], np.ones(1), np.array([multiplier]), True)
        return Mixture([short, ample], np.array([1 - share, share]), np.array([multiplier]), True)

    def solve(self, margin: Floats, cutoff: float, with_cost: bool) -> Mixture | None:
        """Find the cheapest mixture whose sums reach `margin`, or None if `bound` reaches a cutoff.

        Without `with_cost`, any mixture that reaches `margin` will do.
        """
        count = len(margin)
        first = self._best_column(np.zeros(count), with_cost=True)
        self.bound = max(self.bound, first.cost)
        if (first.sums >= margin).all():
            return Mixture([first], np.ones(1), np.zeros(count), True)
        if count == 1 and with_cost:
            most = self._best_column(np.ones(1), with_cost=False)
            if most.sums.item() > margin.item():
                return self._solve_one(first, most, margin.item(), cutoff)
        return self._simplex(first, margin, cutoff, with_cost)

    def _simplex(
        self, first: Column, margin: Floats, cutoff: float, with_cost: bool
    ) -> Mixture | None:
        """Do the work of `solve` by the two-phase revised simplex method, generating columns.

        The variables are a surplus for each inequality, then one artificial column that meets every
        inequality, and then the real columns. The last equation says that the shares add up to 1.
        The first phase drives the artificial column out of the basis, and the second minimises.
        """
        count = artificial = len(margin)
        # The real columns are the variables from `start` on.
        columns, start = [first], count + 1
        matrix = np.zeros((start, start + _MOST_STEPS + 1))
        matrix[:count, :count], matrix[:, artificial] = -np.eye(count), 1.0
        matrix[:, start] = *(first.sums - margin), 1.0
        costs, penalties = np.zeros((2, matrix.shape[1]))
        costs[start], penalties[artificial] = first.cost, 1.0
        basis, multipliers = list(range(start)), np.zeros(count)
        inverse = np.linalg.inv(matrix[:, basis])
        for _ in range(_MOST_STEPS):
            is_feasible = artificial not in basis
            if is_feasible and not with_cost:
                break
            objective, used = costs if is_feasible else penalties, start + len(columns)
            duals = objective[basis] @ inverse
            multipliers, value = duals[:count].clip(0), duals.item(count)
            reduced = objective[:used] - duals @ matrix[:, :used]
            reduced[[artificial, *basis]] = 0
            entering, enough = int(reduced.argmin()), _CONVERGED * abs(value)
            if reduced[entering] >= -enough - _NOISE * abs(duals).sum():
                # No known column improves the objective, so a new one is generated.
                column = self._best_column(multipliers, is_feasible)
                gain = float(multipliers @ column.sums)
                noise = _NOISE * float(multipliers.sum())
                if is_feasible:
                    self.bound = max(self.bound, column.cost - gain - noise)
                elif gain + noise < 0:
                    # Even the best instance makes this sum of the inequalities negative (Farkas).
                    self.bound = math.inf
                if self.bound >= cutoff:
                    return None
                entering = used
                matrix[:, used], costs[used] = (*(column.sums - margin), 1.0), column.cost
                if objective[used] - duals @ matrix[:, used] >= -enough - 4 * noise:
                    break
                columns.append(column)
            direction = inverse @ matrix[:, entering]
            can_leave = direction > 1e-11 * abs(direction).max()
            if not can_leave.any():
                break
            # The right-hand side is (0, ..., 0, 1), so the inverse's last column is the solution.
            ratios = np.where(
                can_leave, inverse[:, count].clip(0) / np.where(can_leave, direction, 1), math.inf
            )
            leaving = int(ratios.argmin())
            pivot_row = inverse[leaving] / direction[leaving]
            inverse = inverse - direction[:, None] * pivot_row
            inverse[leaving], basis[leaving] = pivot_row, entering
        shares = {
            variable - start: share
            for variable, share in zip(basis, inverse[:, count], strict=True)
            if variable >= start and share > 0
        }
        shares = shares or {len(columns) - 1: 1.0}
        weights = np.array(list(shares.values()))
        mixed = [columns[number] for number in shares]
        return Mixture(mixed, weights / weights.sum(), multipliers, artificial not in basis)
