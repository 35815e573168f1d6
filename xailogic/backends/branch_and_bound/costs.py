"""Costs as the kernel's integers, rounded so that no cheaper point is ever ruled out."""

import math
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats
from xailogic.kernel.memory import Memory

_COST_BITS = 59


class Unit(NamedTuple):
    """The cost that one of the kernel's integers stands for: `whole / 2**exponent`."""

    whole: int
    exponent: int

    def budget_below(self, paid: list[float]) -> int:
        """A budget that admits every point whose costs have a smaller `math.fsum` than these."""
        total = math.fsum(paid)
        ratios = [cost.as_integer_ratio() for cost in (total, math.nextafter(total, -1), *paid)]
        shared = max(bottom for _, bottom in ratios)
        upper, lower, *parts = (top * (shared // bottom) for top, bottom in ratios)
        times, over = 1 << max(0, self.exponent), shared * self.whole << max(0, -self.exponent)
        # Below the middle of the two floats, a sum rounds to the lower.
        return min((upper + lower) * times // (2 * over), (sum(parts) * times - 1) // over)

    def least_cost(self, count: int) -> float:
        """No more than so many units cost."""
        return math.ldexp(count * self.whole * (1 - 1e-9), -self.exponent)


def rescale(laid: Memory, costs: Floats, ceiling: float) -> Unit:
    """Round costs down to integers that resolve totals up to `ceiling`. Returns their unit."""
    exponent = min(1000, _COST_BITS - math.frexp(ceiling)[1])
    whole = np.ldexp(np.minimum(costs, 2 * ceiling), exponent).astype(np.int64)
    common = int(np.gcd.reduce(whole)) or 1
    np.asarray(laid.cost)[:-1] = whole // common
    laid.budget = (1 << _COST_BITS) // common
    return Unit(common, exponent)
