"""Turning float costs into the kernel's integers, so that no cheaper point is ever ruled out.

The *kernel* is the compiled branch and bound. It considers only the points whose total cost is
within an integer *budget*. Costs are rounded down, so a point within the budget may turn out to
cost too much, and `driver.py` then rejects it.
"""

import math
from typing import NamedTuple

import numpy as np

from xailogic.arrays import Floats
from xailogic.kernel.memory import Memory

_COST_BITS = 59


class Unit(NamedTuple):
    """The cost that 1 stands for in the kernel, which is `whole / 2**exponent`."""

    whole: int
    exponent: int

    def budget_below(self, terms: list[float]) -> int:
        """Return a budget that admits every point whose `math.fsum` is below that of `terms`."""
        total = math.fsum(terms)
        # Put all the floats over one denominator, so that the rest is exact.
        ratios = [cost.as_integer_ratio() for cost in (total, math.nextafter(total, -1), *terms)]
        denominator = max(bottom for _, bottom in ratios)
        rounded, next_lower, *exact = (top * (denominator // bottom) for top, bottom in ratios)
        # Such a numerator, times `multiplier` and over `divisor`, is a number of units.
        multiplier = 1 << max(0, self.exponent)
        divisor = (denominator * self.whole) << max(0, -self.exponent)
        # A sum that rounds to a lower float is at most midway to the next one down.
        up_to_midpoint = (rounded + next_lower) * multiplier // (2 * divisor)
        below_exact_sum = (sum(exact) * multiplier - 1) // divisor
        return min(up_to_midpoint, below_exact_sum)

    def least_cost(self, count: int) -> float:
        """Return the cost of a number of units, rounded safely down."""
        return math.ldexp(count * self.whole * (1 - 1e-9), -self.exponent)


def rescale(memory: Memory, costs: Floats, ceiling: float) -> Unit:
    """Write costs to the memory as integers that resolve totals up to `ceiling`. Return their unit.

    The budget is set to admit at least the ceiling.
    """
    _, ceiling_exponent = math.frexp(ceiling)
    exponent = min(1000, _COST_BITS - ceiling_exponent)
    integer_costs = np.ldexp(np.minimum(costs, 2 * ceiling), exponent).astype(np.int64)
    divisor = int(np.gcd.reduce(integer_costs)) or 1
    np.asarray(memory.cost)[:-1] = integer_costs // divisor
    memory.budget = (1 << _COST_BITS) // divisor
    return Unit(divisor, exponent)
